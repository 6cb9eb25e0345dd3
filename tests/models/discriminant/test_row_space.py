"""With shrinkage and fewer rows than columns, LDA still gives the ordinary fit's model."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import gpudisc as gd

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(48, 130)) + RNG.normal(size=(48, 1)) + 1e4) * np.geomspace(1e-3, 1e3, 130)
WEIGHTS = {
    "sample_weight": RNG.random(48) * (np.arange(48) > 2),
    "counts": RNG.integers(3, size=48),
}
ATTRIBUTES = [
    "coef_",
    "means_",
    "scalings_",
    "explained_variance_ratio_",
    "shrinkage_",
    "covariance_",
]


def assert_ordinary(model, X, y, **weights):
    """`partial_fit` always takes the ordinary way."""
    found, expected = clone(model).fit(X, y, **weights), clone(model).partial_fit(X, y, **weights)
    assert callable(vars(found.model_)["covariance"])
    for method in "decision_function", "transform", "mahalanobis":
        assert_allclose(getattr(found, method)(X), getattr(expected, method)(X), 1e-8, 1e-8)
    for name in ATTRIBUTES:
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6, err_msg=name)
    assert found.model_.warnings == expected.model_.warnings
    return found, expected


@pytest.mark.parametrize("names", [(), ["counts"], ["sample_weight"], WEIGHTS], ids="+".join)
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (gd.LDA(shrinkage="auto"), 2),
        (gd.LDA(shrinkage=0.01, priors=[0.2, 0.3, 0.5], covariance="mle"), 3),
        (gd.LDA(shrinkage=1.0, n_components=2, missing="indicator"), 4),
    ],
    ids=str,
)
def test_it_equals_the_ordinary_fit_and_takes_more_batches(model, classes, names):
    y, weights = np.arange(48) % classes, {name: WEIGHTS[name] for name in names}
    pair = assert_ordinary(model, X, y, **weights)
    more = np.roll(X, 12, axis=0) * 1.0001  # Each row keeps its class, so the gaps do not cancel.
    found, expected = (one.partial_fit(more, y, **weights).coef_ for one in pair)
    assert_allclose(found, expected, rtol=1e-6)


def test_text_and_constant_columns_are_treated_alike():
    frame = pd.DataFrame(X).add_prefix("x").assign(flat=0.1, site=list("abc") * 16)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_ordinary(gd.LDA(shrinkage="auto"), frame, np.arange(48) % 2)
    assert ['"flat" (constant)' in str(warning.message) for warning in caught] == [True, True]


@pytest.mark.parametrize(("value", "message"), [(np.nan, "missing"), (None, "leaks the label")])
def test_what_the_ordinary_fit_refuses_is_refused(value, message):
    bad, y = X.copy(), np.arange(48) % 2
    bad[:, 7] = y if value is None else np.where(np.arange(48) == 5, value, bad[:, 7])
    with pytest.raises(gd.InputError, match=message):
        gd.LDA(shrinkage=0.5).fit(bad, y)


def test_it_is_saved_and_pickled_whole(tmp_path):
    model = gd.LDA(shrinkage="auto").fit(X, np.arange(48) % 2)
    copy = pickle.loads(pickle.dumps(model))
    model.save(tmp_path / "model.json")
    for other in copy, gd.load(tmp_path / "model.json"):
        assert_allclose(other.predict_proba(X), model.predict_proba(X))
        assert_allclose(other.covariance_, model.covariance_)


def test_memory_grows_with_the_cells_and_not_with_the_square_of_the_columns():
    wide, y = RNG.normal(size=(40, 20_000)), np.arange(40) % 2
    tracemalloc.start()
    model = gd.LDA(shrinkage="auto").fit(wide, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * wide.nbytes
    assert (model.predict(wide) == y).all()
    with pytest.raises(gd.InputError, match="too large for memory"):
        model.covariance_  # noqa: B018
