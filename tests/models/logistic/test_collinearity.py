import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.models.samples import blobs, risky


def powers_of_years():
    """Sixty rows for each year, as counts of each class."""
    year = np.tile(np.arange(2010, 2025), 2)
    events = np.array([5, 14, 26, 33, 37, 36, 33, 30, 27, 24, 23, 27, 34, 46, 55])
    X = pd.DataFrame({"year": year, "square": year**2, "cube": year**3})
    return X, np.repeat([1, 0], 15), np.r_[events, 60 - events]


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


@pytest.mark.filterwarnings("ignore:Logistic")
def test_wide_logistic_keeps_the_first_columns(real_backend):
    X, y = blobs(40, 600)
    model = gd.Logistic(backend=real_backend).fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == [*range(39)] and model.score(X, y) == 1
