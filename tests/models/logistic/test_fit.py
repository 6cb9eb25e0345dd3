import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import gpudisc as gd
from gpudisc.models.logistic import newton
from tests.models.samples import blobs, risky, score_and_information


def test_a_two_by_two_table_by_hand(backend):
    model = gd.Logistic(backend=backend).fit(
        [[0], [0], [1], [1]], [0, 1, 0, 1], counts=[8, 2, 3, 6]
    )
    assert_allclose([*model.intercept_, *model.coef_[0]], np.log([2 / 8, 8]))
    assert_allclose(model.standard_errors_**2, [1 / 8 + 1 / 2, 1 / 8 + 1 / 2 + 1 / 3 + 1 / 6])


@pytest.mark.parametrize(("rows", "columns"), [(120, 3), (12, 20)])
def test_l2_penalises_the_standardized_slopes_only(backend, rows, columns):
    X, y = blobs(rows, columns)
    X, y = X[3:] * 10.0 ** (np.arange(columns) % 5), y[3:]
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = LogisticRegression(C=1 / 4, solver="newton-cholesky", tol=1e-13).fit(Z, y)
    model = gd.Logistic(l2=4, backend=backend).fit(X, y)
    assert_allclose(model.decision_function(X), peer.decision_function(Z), atol=1e-8)
    assert model.deviance_ == pytest.approx(-2 * model.predict_log_proba(X)[range(len(y)), y].sum())


def test_sampling_weights_give_sandwich_errors_whatever_their_scale(backend):
    X, y = risky(300)
    weights = np.random.default_rng(1).uniform(0.2, 5, 300)
    for scale in 1, 1e-9, 1e9, 1e-200, 1e200:
        model = gd.Logistic(backend=backend).fit(X, y, weights * scale)
        scores, information = score_and_information(model, X, y, weights)
        influence = np.linalg.solve(information, scores.T)
        assert_allclose(influence.sum(axis=1), 0, atol=1e-10)
        assert_allclose(model.standard_errors_, np.linalg.norm(influence, axis=1), rtol=1e-8)


def test_intervals_cover_when_the_good_accounts_are_sampled_one_in_twenty():
    covered = []
    for seed in range(400):
        X, y = risky(20_000, -4, seed)
        kept = (y == 1) | (np.random.default_rng([seed, 1]).random(len(y)) < 0.05)
        model = gd.Logistic().fit(X[kept], y[kept], np.where(y[kept], 1, 20))
        gaps = model.summary().estimates - [-4, 1, -0.5, 0]
        covered.append(np.abs(gaps) < 1.96 * model.standard_errors_)
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.035)  # three standard errors


def test_failure_to_converge_warns(monkeypatch):
    monkeypatch.setattr(newton, "MOST_PASSES", 1)
    with pytest.warns(UserWarning, match="did not converge"):
        assert not gd.Logistic().fit(*risky(200)).converged_


def test_three_classes_are_refused():
    with pytest.raises(gd.InputError, match="3 classes: 0, 1 and 2"):
        gd.Logistic().fit(*blobs(classes=3))


def test_a_wide_penalised_fit_has_the_errors_of_its_hessian():
    X, y = blobs(40, 1500)
    Z = np.c_[np.ones(40), (X - X.mean(axis=0)) / X.std(axis=0)]
    model, penalty = gd.Logistic(l2=3, backend="numpy").fit(Z[:, 1:], y), np.r_[0, [3] * 1500]
    p = model.predict_proba(Z[:, 1:])[:, 1]
    assert_allclose(Z.T @ (y - p), penalty * model.summary().estimates, atol=1e-9)
    variance = np.linalg.inv(Z.T * (p * (1 - p)) @ Z + np.diag(penalty))
    assert_allclose(model.standard_errors_**2, variance.diagonal(), rtol=1e-6)


def test_a_small_frame_is_coded_once_for_all_of_newtons_passes(monkeypatch):
    import pandas as pd

    from gpudisc.inputs.blocks import Design

    X, y = blobs(300, 2)
    level = np.arange(300) % 7 < 2
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(g=np.where(level, "v", "u"))
    expected, coded, block = gd.Logistic().fit(np.c_[X, level], y), [], Design.block

    def counted(self, rows):
        coded.append(self.matrix is None)
        return block(self, rows)

    monkeypatch.setattr(Design, "block", counted)
    model = gd.Logistic().fit(frame, y)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-10)
    assert sum(coded) == 2 <= model.n_iter_  # for the moments, and for Newton's method
