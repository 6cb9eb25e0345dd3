import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.backends import numpy as plain
from tests.models.samples import MODELS, blobs, class_covariances


def test_class_moments_and_their_merging(backend):
    X, y = blobs(classes=3)
    means, own, pooled = class_covariances(X, y)
    first = (y == 2) & (X[:, 0] > 0)
    parts = [gd.class_moments(X[rows], y[rows], backend=backend) for rows in (first, ~first)]
    for moments in gd.class_moments(X, y, backend=backend), pickle.loads(pickle.dumps(sum(parts))):
        assert moments.classes.tolist() == [0, 1, 2] and moments.counts.tolist() == [40] * 3
        assert_allclose(moments.means, means, rtol=1e-12)
        assert_allclose(moments.covariances, own, rtol=1e-12)
        assert_allclose(moments.to_dict()["pooled"], pooled, rtol=1e-12)
        assert "count" in str(moments)


def test_a_count_is_the_larger_of_weight_and_rows_after_merging(backend):
    X, y = blobs(40)
    weights = np.where(y, 0.01, np.where(np.arange(40) < 20, 0.5, 3.0))
    halves = (gd.class_moments(X[s], y[s], weights[s], backend=backend) for s in np.s_[:20, 20:])
    moments, sizes = sum(halves), np.array([weights[y == 0].sum(), 20])
    own = [
        np.cov(X[y == k].T, aweights=weights[y == k], ddof=0) * n / (n - 1)
        for k, n in enumerate(sizes)
    ]
    pooled = np.average(own, axis=0, weights=sizes - 1)
    assert_allclose(moments.counts, sizes)
    assert_allclose(moments.covariances, own, rtol=1e-12)
    assert_allclose(moments.pooled, pooled, rtol=1e-12)
    model = gd.LDA(backend=backend).fit(X, y, weights)
    assert_allclose(model.covariance_, pooled, rtol=1e-12)
    assert_allclose(model.priors_, np.bincount(y, weights) / weights.sum())


def test_the_covariance_of_one_row_is_undefined():
    with pytest.warns(UserWarning, match='class "b"'):
        covariances = gd.class_moments([[0], [2], [5]], list("aab")).covariances
    assert covariances[0, 0, 0] == pytest.approx(2) and np.isnan(covariances[1, 0, 0])


def test_a_small_identifier_is_refused_before_any_sums(monkeypatch):
    monkeypatch.setattr(plain, "moments", None)
    with pytest.raises(gd.InputError, match='"id" looks like an identifier'):
        gd.QDA(backend="numpy").fit(pd.DataFrame({"id": np.arange(90).astype(str)}), [0, 1] * 45)


def test_the_pooled_covariance_of_more_classes_than_fit_in_memory():
    rng, y = np.random.default_rng(0), np.arange(3000) % 1000
    X = rng.normal(size=(3000, 384))
    centred = X - X.reshape(3, 1000, -1).mean(axis=0)[y]
    moments = gd.class_moments(X, y, backend="numpy")
    assert_allclose(moments.pooled, centred.T @ centred / 2000, atol=1e-12)
    assert moments.to_dict()["covariances"] is None
    with pytest.raises(gd.InputError, match="only the pooled one was kept"):
        moments.covariances  # noqa: B018


def test_a_model_too_large_for_memory_is_refused_at_once():
    with pytest.raises(gd.InputError, match=r"50,000 features take 18\.6 GiB, and the limit is 1"):
        gd.LDA().fit(np.zeros((4, 50_000)), [0, 0, 1, 1])
    frame = pd.DataFrame({"x": np.arange(3000.0), "shop": (np.arange(3000) % 999).astype(str)})
    with pytest.raises(gd.InputError, match=r'"shop" alone has 999 levels.* each of 200 classes'):
        gd.QDA().fit(frame, np.arange(3000) % 200)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("weight", [1, 1e-200, 1e200])
def test_a_column_of_any_magnitude_is_fitted_rightly_or_refused(real_backend, kind, weight):
    x, y = blobs()
    model, weights = kind(backend=real_backend), np.full(len(y), weight)
    expected, refused = model.fit(x, y, weights).predict_proba(x), []
    for power in -200, -161, -155, -139, -60, 53, 149, 152, 153, 154:
        scaled = x * [10.0**power, 1, 1]
        try:
            assert_allclose(model.fit(scaled, y, weights).predict_proba(scaled), expected, 1e-8)
        except gd.InputError as error:
            assert "Rescale" in str(error)
            refused.append(power)
    assert weight != 1 or refused == [-200, -161, -155, 152, 153, 154]


def test_a_spread_too_small_to_square_in_one_class():
    x, y = blobs()
    x[y == 1, 0] *= 1e-161
    for call in lambda: gd.QDA().fit(x, y), lambda: gd.class_moments(x, y).covariances:
        with pytest.raises(gd.InputError, match="column 0 are too small to square in some class"):
            call()
    assert gd.LDA().fit(x, y).score(x, y) > 0.5
