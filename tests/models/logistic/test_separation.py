import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.models.samples import check_optimum, risky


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
