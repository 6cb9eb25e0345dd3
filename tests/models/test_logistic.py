import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import gpudisc as gd
from gpudisc.models.logistic import newton
from tests.models.samples import blobs, score_and_information


def risky(rows, intercept=-1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, (rng.random(rows) < expit(X @ [1, -0.5, 0] + intercept)).astype(int)


def check_optimum(model, X, y, rtol):
    """One more exact Newton step would move nothing, and the errors are the information's."""
    scores, information = score_and_information(model, X, y)
    variance = np.linalg.inv(information)
    errors = np.sqrt(variance.diagonal())
    assert model.converged_
    assert np.abs(variance @ scores.sum(axis=0) / errors).max() < 1e-6
    assert_allclose(model.standard_errors_, errors, rtol=rtol)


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


def test_later_collinear_columns_are_dropped_as_glm_drops_them(backend):
    X, y = risky(200)
    wider = pd.DataFrame(
        {"a": X[:, 0], "one": 1, "b": X[:, 1], "sum": X[:, :2].sum(1), "c": X[:, 2]}
    )
    with pytest.warns(UserWarning, match=r'"one" \(constant\), and column "sum"') as caught:
        model = gd.Logistic(backend=backend).fit(wider, y)
    plain = gd.Logistic().fit(X, y)
    assert len(caught) == 1 and model.aic_ == pytest.approx(plain.aic_)
    assert_allclose(model.coef_[0], np.insert(plain.coef_[0], [1, 2], 0))
    assert_allclose(model.standard_errors_, np.insert(plain.standard_errors_, [2, 3], np.inf))
    assert str(model.summary()).count("dropped") == 3  # two rows, and the warning


def test_complete_separation_warns_and_stays_finite(backend):
    X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    with pytest.warns(UserWarning, match="separation along column 0"):
        model = gd.Logistic(backend=backend).fit(X, y)
    assert model.predict(X).tolist() == y and not model.converged_
    assert np.isfinite(model.standard_errors_).all()
    assert gd.Logistic(l2=0.1, backend=backend).fit(X, y).converged_


@pytest.mark.parametrize("rows", [300, 300_000])
@pytest.mark.parametrize("level", ["a", "z"])
def test_a_pure_level_is_separation(real_backend, rows, level):
    X, y = risky(rows)
    group = np.where(X[:, 2] > 0, "m", "n")
    group[np.flatnonzero(y)[:3]] = level
    with pytest.warns(UserWarning, match='separation along columns? "g='):
        model = gd.Logistic(backend=real_backend).fit(pd.DataFrame({"x": X[:, 0], "g": group}), y)
    rest = gd.Logistic().fit(np.c_[X[:, 0], group == "n"][group != level], y[group != level])
    assert model.coef_[0, 0] == pytest.approx(rest.coef_[0, 0], rel=1e-7)


def test_separation_of_rows_with_unequal_counts(backend):
    X = np.array([[8.5, 2.8], [-131, 191], [-0.6, -3.9], [-10, 97], [1790, 224], [-2, 6.4]])
    with pytest.warns(UserWarning, match="separation"):
        model = gd.Logistic(backend=backend).fit(X, X[:, 0] > 0, counts=[1, 1, 50, 50, 50, 500])
    assert not model.converged_


@pytest.mark.parametrize("seed", range(25))
def test_rows_of_both_classes_on_the_separating_plane(seed):
    rng = np.random.default_rng(seed)
    apart, tied = (np.round(20 * rng.standard_cauchy((rows, 3))) for rows in (15, 4))
    tied[:, 0] = 0
    X = np.r_[apart, tied, tied] @ np.tril(rng.integers(1, 3, (3, 3)))
    y = np.r_[apart[:, 0] > 0, [0] * 4, [1] * 4]
    with pytest.warns(UserWarning, match="separation"):
        model = gd.Logistic(backend="numpy").fit(X, y, counts=rng.choice([1, 50, 10**5], len(y)))
    assert not model.converged_


@pytest.mark.parametrize("seed", range(6))
def test_many_fill_values_of_different_magnitudes_are_no_separation(real_backend, seed):
    X, y = risky(200)
    rng = np.random.default_rng(seed)
    fills = np.eye(3)[rng.integers(0, 2, 6)] * rng.choice([-1, 1], (6, 1))
    fills *= 10 ** rng.uniform(6, 90, (6, 1))
    model = gd.Logistic(backend=real_backend).fit(np.r_[X, fills], np.r_[y, fills @ [1, -1, 0] > 0])
    assert model.converged_ and not model.summary().warnings
    assert_allclose(model.coef_, gd.Logistic().fit(X, y).coef_, atol=1e-8)


def test_a_fill_value_does_not_hide_separation(backend):
    X = np.r_[risky(40)[0], [[1e20, 0, 0]]]
    with pytest.warns(UserWarning, match="separation"):
        model = gd.Logistic(backend=backend).fit(X, X[:, 0] > X[:, 1])
    assert (model.predict(X) == (X[:, 0] > X[:, 1])).all()


def powers_of_years():
    """Sixty rows for each year, as counts of each class."""
    year = np.tile(np.arange(2010, 2025), 2)
    events = np.array([5, 14, 26, 33, 37, 36, 33, 30, 27, 24, 23, 27, 34, 46, 55])
    X = pd.DataFrame({"year": year, "square": year**2, "cube": year**3})
    return X, np.repeat([1, 0], 15), np.r_[events, 60 - events]


def test_the_cube_of_a_year_is_fitted_as_glm_fits_it(backend):
    X, y, counts = powers_of_years()
    model = gd.Logistic(backend=backend).fit(X, y, counts=counts)
    assert model.converged_ and not model.summary().warnings
    assert model.deviance_ == pytest.approx(1098.41822864, abs=1e-4)  # R's, as are these
    estimates = [-1.00921609860e08, 1.50107013374e05, -7.44210537101e01, 1.22989677264e-02]
    errors = [1.16613791127e07, 1.73447016809e04, 8.59927183672, 1.42113208417e-03]
    assert_allclose(model.summary().estimates, estimates, rtol=1e-6)
    assert_allclose(model.standard_errors_, errors, rtol=1e-6)
    centred = (X[["year"]].to_numpy() - 2017) ** [1, 2, 3]
    expected = gd.Logistic().fit(centred, y, counts=counts).predict_proba(centred)
    assert_allclose(model.predict_proba(X), expected, atol=1e-8)


def test_a_true_copy_is_dropped_beside_a_cube_that_is_kept():
    X, y, counts = powers_of_years()
    X = X.assign(twice=2 * X.year, era=np.where(X.year % 4, "plain", "leap"))
    with pytest.warns(UserWarning, match='dropped column "twice"'):
        model = gd.Logistic().fit(X, y, sample_weight=counts)
    centred = np.c_[(X[["year"]].to_numpy() - 2017) ** [1, 2, 3], X.year % 4 > 0]
    expected = gd.Logistic().fit(centred, y, sample_weight=counts)
    assert_allclose(model.summary().z[[3, 5]], expected.summary().z[3:], rtol=1e-6)
    assert model.standard_errors_[4] == np.inf


def test_a_row_of_fill_values_does_not_make_columns_collinear(backend):
    X, y = risky(200)
    model = gd.Logistic(backend=backend).fit(np.r_[X, [[999_999_999] * 3]], np.r_[y, 1])
    assert_allclose(model.coef_, gd.Logistic().fit(X, y).coef_, atol=1e-6)


def test_a_sum_rounded_to_single_precision_is_still_collinear():
    X, y = risky(200)
    with pytest.warns(UserWarning, match='dropped column "3"'):
        gd.Logistic().fit(pd.DataFrame(np.c_[X, X.sum(axis=1)], dtype="float32"), y)


@pytest.mark.parametrize("kind", [gd.LDA, gd.QDA])
@pytest.mark.filterwarnings("error")
def test_discriminants_advise_centring_a_year_before_taking_its_powers(kind):
    X, y, counts = powers_of_years()
    with pytest.raises((UserWarning, gd.InputError), match="centre it"):
        kind().fit(X, y, counts=counts)


def test_failure_to_converge_warns(monkeypatch):
    monkeypatch.setattr(newton, "MOST_PASSES", 1)
    with pytest.warns(UserWarning, match="did not converge"):
        assert not gd.Logistic().fit(*risky(200)).converged_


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


@pytest.mark.parametrize("rows", [200, 300_000])
@pytest.mark.parametrize(("value", "label"), [(1e6, 0), (999_999_999, 0), (999_999_999, 1)])
def test_one_huge_value_neither_stalls_the_fit_nor_costs_precision(
    real_backend, rows, value, label
):
    X, y = risky(rows)
    X[np.flatnonzero(y == label)[0], 0] = value
    check_optimum(gd.Logistic(backend=real_backend).fit(X, y), X, y, rtol=1e-3)


@pytest.mark.parametrize("rows", [200, 300_000])
@pytest.mark.parametrize("values", [[1e12], [1e16], [9.97e36], [1e15, -1e22]])
def test_fill_values_that_agree_with_the_slope_change_nothing(real_backend, rows, values):
    X, y = risky(rows)
    rest = gd.Logistic().fit(X, y)
    X, y = np.r_[X, np.outer(values, [1, 0, 0])], np.r_[y, np.greater(values, 0)]
    model = gd.Logistic(backend=real_backend).fit(X, y)
    assert model.converged_ and not model.summary().warnings
    assert_allclose(model.summary().estimates, rest.summary().estimates, atol=1e-8)
    assert_allclose(model.standard_errors_, rest.standard_errors_, rtol=1e-3)


@pytest.mark.parametrize("value", [1e14, 1e30])
def test_a_fill_value_against_the_slope_flattens_it_and_is_no_separation(backend, value):
    X, y = risky(200)
    model = gd.Logistic(backend=backend).fit(np.r_[X, [[value, 0, 0]]], np.r_[y, 0])
    assert model.converged_ and not model.summary().warnings
    assert_allclose(model.coef_[0], [0, *gd.Logistic().fit(X[:, 1:], y).coef_[0]], atol=1e-9)


def test_any_penalty_rules_out_separation():
    model = gd.Logistic(l2=1e-15).fit([[1], [2], [3], [4]], [0, 0, 1, 1])
    assert model.converged_ and not model.summary().warnings


def test_separation_far_from_the_origin_leaves_finite_errors(backend):
    with pytest.warns(UserWarning, match="separation") as caught:
        model = gd.Logistic(backend=backend).fit(np.c_[[1, 2, 2, 4]] + 1e12, [0, 0, 1, 1])
    assert len(caught) == 1 and np.isfinite(model.standard_errors_).all()


def test_three_classes_are_refused():
    with pytest.raises(gd.InputError, match="3 classes: 0, 1 and 2"):
        gd.Logistic().fit(*blobs(classes=3))


@pytest.mark.filterwarnings("ignore:Logistic")
@pytest.mark.parametrize("positive", range(3))
def test_weights_and_repeats_drop_the_same_columns(backend, positive):
    rng = np.random.RandomState(42)
    X, y, weights = rng.rand(15, 30), rng.randint(0, 3, 15) == positive, rng.randint(0, 5, 15)
    order = rng.permutation(15)
    repeated = gd.Logistic(backend=backend).fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = gd.Logistic(backend=backend).fit(X[order], y[order], sample_weight=weights[order])
    for model in repeated, weighted:
        assert np.flatnonzero(model.coef_).tolist() == [*range(np.count_nonzero(weights) - 1)]
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)
