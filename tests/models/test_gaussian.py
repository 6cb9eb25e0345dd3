"""Moments, distances, axes, shrinkage and leave-one-out against their obvious twins."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.covariance import oas

import gpudisc as gd
from tests import naive
from tests.models.samples import GAUSSIAN, MODELS, accounts, blobs, class_covariances, posteriors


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


@pytest.mark.parametrize("columns", [1, 3, 70])
def test_mahalanobis(backend, columns):
    X, y = blobs(300, columns, 3)
    moments = gd.class_moments(X, y)
    for kind, covariances in (gd.LDA, moments.pooled), (gd.QDA, moments.covariances):
        expected = naive.mahalanobis(X, moments.means, covariances)
        distances = gd.mahalanobis(X, moments.means, covariances, backend=backend)
        assert_allclose(distances, expected, rtol=1e-9)
        assert_allclose(kind(backend=backend).fit(X, y).mahalanobis(X), expected, rtol=1e-9)


def test_mahalanobis_matches_pandas_objects_by_name():
    frame = pd.DataFrame(blobs()[0], columns=list("abc"))
    expected = naive.mahalanobis(frame, [frame.mean().to_numpy()], frame.cov().to_numpy())
    assert_allclose(gd.mahalanobis(frame[list("cab")], frame.mean(), frame.cov()), expected)


@pytest.mark.parametrize(
    ("means", "covariances", "message"),
    [
        ([[0, 0, 0]], np.eye(2), "means has shape"),
        ([[0, 0]], np.ones((3, 2, 2)), "covariances has shape"),
        ([[0, np.nan]], np.eye(2), "means holds a NaN"),
        ([[0, 0]], [[1, 1], [1, 1]], "singular.*columns 0 and 1"),
        ([[0, 0]], [[1, 2], [2, 1]], "not positive definite"),
        ([[0, 0]] * 2, [np.eye(2), [[1, 0], [0, 0]]], r"covariances\[1\] is singular.*column 1"),
        ([[0, 0]], [[1, 0], [0.5, 1]], "not symmetric"),
    ],
)
def test_mahalanobis_refuses(means, covariances, message):
    with pytest.raises(gd.InputError, match=message):
        gd.mahalanobis([[1, 2]], means, covariances)


@pytest.mark.parametrize(("columns", "classes", "axes"), [(5, 4, 3), (2, 5, 2)])
def test_axes(backend, columns, classes, axes):
    X, y = blobs(200, columns, classes)
    X *= 10.0 ** np.arange(columns)
    model = gd.LDA(backend=backend).fit(X, y)
    means, _, pooled = class_covariances(model.transform(X), y)
    assert_allclose(pooled, np.eye(axes), atol=1e-12)
    between = means.T * model.priors_ @ means
    assert_allclose(between / between.trace(), np.diag(model.explained_variance_ratio_), atol=1e-12)
    loadings = model.scalings_ * np.sqrt(model.covariance_.diagonal())[:, None]
    assert (loadings.max(axis=0) > -loadings.min(axis=0)).all()
    first = gd.LDA(n_components=1, backend=backend).fit(X, y)
    assert_allclose(first.transform(X), (X - model.xbar_) @ model.scalings_[:, :1], atol=1e-12)
    assert_allclose(first.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_every_output_agrees_with_the_densities(backend, kind):
    X, y = blobs(150, 4, 3)
    means, own, pooled = class_covariances(X, y)
    expected = posteriors(X, means, pooled if kind is gd.LDA else own, [0.2, 0.3, 0.5])
    model = kind(priors=[0.2, 0.3, 0.5], backend=backend).fit(X, 10 * y)
    assert_allclose(model.predict_proba(X), expected, rtol=1e-10)
    assert_allclose(model.predict_log_proba(X), np.log(expected), rtol=1e-9)
    assert_allclose(softmax(model.decision_function(X), axis=1), expected, rtol=1e-10)
    assert model.predict(X).tolist() == (10 * expected.argmax(axis=1)).tolist()


@pytest.mark.parametrize(("rows", "columns"), [(120, 4), (18, 30)])
def test_shrinkage_and_pooling(backend, rows, columns):
    X, y = blobs(rows, columns, 3)
    means, own, pooled = class_covariances(X, y)
    for model, blend in [
        (gd.LDA(shrinkage=0.3), pooled),
        (gd.QDA(shrinkage=0.3), own),
        (gd.QDA(shrinkage=0.3, pooling=0.4), 0.6 * own + 0.4 * pooled),
    ]:
        expected = 0.7 * blend + 0.3 * blend * np.eye(columns)
        model.set_params(backend=backend).fit(X, y)
        assert_allclose(model.covariance_, expected, rtol=1e-10)
        assert_allclose(model.predict_proba(X), posteriors(X, means, expected, [1 / 3] * 3), 1e-8)


def test_pooling_rescues_a_column_that_is_constant_in_one_class(backend):
    X, y = blobs()
    X[y == 1, 0] = 0
    whole = gd.QDA(pooling=1, backend=backend).fit(X, y).predict_proba(X)
    assert_allclose(whole, gd.LDA().fit(X, y).predict_proba(X), rtol=1e-10)


def test_automatic_shrinkage_is_oas_on_the_correlations(backend):
    X, y = blobs(200, 8)
    X *= 10.0 ** np.arange(8)
    residuals = X - class_covariances(X, y)[0][y]
    lda, qda = (kind(shrinkage="auto", backend=backend).fit(X, y) for kind in GAUSSIAN)
    expected = [
        oas(r / r.std(axis=0))[1] for r in (residuals, residuals[y == 0], residuals[y == 1])
    ]
    assert 0 < min(expected) < max(expected) < 1
    assert_allclose([lda.shrinkage_, *qda.shrinkage_], expected, rtol=1e-10)


@pytest.mark.parametrize("kind", GAUSSIAN)
@pytest.mark.parametrize("covariance", ["unbiased", "mle"])
def test_leave_one_out_equals_refitting(backend, kind, covariance):
    X, y = blobs(31, 3, 3)
    refit = kind(priors=np.bincount(y) / 31, covariance=covariance, backend="numpy")
    others = ~np.eye(31, dtype=bool)
    expected = [refit.fit(X[rest], y[rest]).predict_proba(X[~rest])[0] for rest in others]
    model = kind(covariance=covariance, backend=backend)
    before = dict(vars(model))
    assert_allclose(model.leave_one_out(X, y), expected, rtol=1e-9)
    assert vars(model) == before


def test_leave_one_out_refuses_where_its_form_is_wrong():
    X, y = blobs()
    for model in gd.LDA(shrinkage="auto"), gd.QDA(shrinkage=0.1), gd.QDA(pooling=0.1):
        with pytest.raises(gd.InputError, match="no closed form"):
            model.leave_one_out(X, y)
    with pytest.raises(gd.InputError, match="fewer in 2"):
        gd.LDA().leave_one_out(X, np.r_[2, y[1:]])
    frame, labels = accounts()
    frame.loc[7, "region"] = "south"
    with pytest.raises(gd.InputError, match="Row 7 cannot be left out"):
        gd.LDA().leave_one_out(frame, labels)


@pytest.mark.parametrize("kind", MODELS)
def test_single_precision_scoring_centres_first(backend, kind):
    X, y = blobs()
    single, double = (kind(dtype=t, backend=backend).fit(X + 1e9, y) for t in ("float32", float))
    assert single.predict_proba(X + 1e9).dtype == np.float32
    assert_allclose(single.predict_proba(X + 1e9), double.predict_proba(X + 1e9), atol=2e-6)
    assert double.predict_proba(X.astype(np.float32) + 1e9).dtype == np.float64
