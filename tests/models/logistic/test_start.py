import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.models.logistic import fit as logistic
from gpudisc.models.logistic.fit import LEAST_COLUMNS
from tests.models.samples import check_optimum, risky


def wide(rows=2500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, LEAST_COLUMNS + 5))
    X[:, 1:] += X[:, :-1]
    return X, rng.logistic(size=rows) < X[:, :9].sum(axis=1) / 5 - 1


def by_newton_alone(monkeypatch, fit):
    with monkeypatch.context() as patch:
        patch.setattr(logistic, "LEAST_COLUMNS", np.inf)
        return fit()


CHANGES = {
    "plain": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "other units": lambda X: X * np.logspace(-20, 20, X.shape[1]),
}


@pytest.mark.parametrize("intercept", [-1, -8])
@pytest.mark.parametrize("ordered", [False, True])
def test_large_data_takes_three_passes(real_backend, intercept, ordered):
    X, y = risky(400_000, intercept)
    order = np.lexsort([X[:, 0], y]) if ordered else slice(None)
    model = gd.Logistic(backend=real_backend).fit(X[order], y[order])
    assert model.n_iter_ <= 3
    check_optimum(model, X, y, rtol=1e-5)


def test_a_level_too_rare_for_the_starting_sample(real_backend):
    X, y = risky(400_000)
    X[:, 2] = 0
    X[[*np.flatnonzero(y)[:3], np.flatnonzero(y == 0)[0]], 2] = 1
    check_optimum(gd.Logistic(backend=real_backend).fit(X, y), X, y, rtol=1e-3)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize(("l2", "weighted"), [(0.0, False), (3.0, True)])
def test_a_wide_fit_needs_fewer_hessians_for_the_same_answer(monkeypatch, change, l2, weighted):
    X, y = wide()
    X, weights = change(X), np.arange(len(y)) % 4 / 2 if weighted else None

    def fit():
        return gd.Logistic(l2=l2, backend="numpy").fit(X, y, sample_weight=weights).model_

    ours, plain = fit(), by_newton_alone(monkeypatch, fit)
    assert ours.converged and ours.passes < plain.passes
    assert_allclose(ours.summary().z, plain.summary().z, atol=1e-7)
    assert_allclose(ours.standard_errors, plain.standard_errors, rtol=1e-7)


def test_a_wide_fit_keeps_its_digits_far_from_the_origin():
    X, y = wide()
    X = (X * 256).round()
    near, far = (gd.Logistic(backend="numpy").fit(X + shift, y) for shift in (0, 2.0**45))
    assert_allclose(far.coef_, near.coef_, atol=1e-11)


@pytest.mark.parametrize("rows", [300, 2500], ids=["complete", "one rare level"])
def test_a_wide_fit_still_finds_separation(rows):
    X, y = wide(rows)
    X[:, 7] = y & (np.arange(rows) < 30)
    with pytest.warns(UserWarning, match="separation"):
        assert not gd.Logistic(backend="numpy").fit(X, y).model_.converged
