"""Centres that lie far apart, and rows that are fewer than they seem."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gpudisc as gd
from gpudisc.backends import numpy as plain
from gpudisc.models import scoring
from tests.models.samples import blobs


@pytest.fixture
def expanded(monkeypatch):
    """Let a few rows take the way that many take under one covariance."""
    monkeypatch.setattr(scoring, "FEW_ROWS", 10)


@pytest.mark.parametrize("apart", [1, 30, 1e8])
def test_shared_distances_stay_accurate_beside_far_centres(backend, expanded, apart):
    noise, y = blobs(300, 17, 6)
    centres = 1e9 + apart * np.random.default_rng(1).normal(size=(6, 17))
    X, covariance = np.r_[centres, centres + 1e-4, centres[y] + noise], np.cov(noise.T)
    expected = cdist(X, centres, "mahalanobis", VI=np.linalg.inv(covariance)) ** 2
    assert_allclose(gd.mahalanobis(X, centres, covariance, backend=backend), expected, rtol=1e-11)


def test_shared_distances_in_single_precision(backend, expanded):
    X, y = blobs(300, 17, 6)
    X += 50 * y[:, None]
    found = gd.LDA(dtype="float32", backend=backend).fit(X, y).mahalanobis(pd.DataFrame(X))
    assert found.dtype == np.float32
    assert_allclose(found, gd.LDA().fit(X, y).mahalanobis(X), rtol=1e-4)


@pytest.mark.parametrize(("dtype", "far", "atol"), [("float64", 1e7, 1e-8), ("float32", 1e3, 1e-4)])
def test_a_far_class_does_not_blur_the_near_ones(backend, dtype, far, atol):
    X, y = blobs(90, 4, 3)
    near = gd.LDA().fit(X, y).predict_proba(X)[:, :2]
    model = gd.LDA(dtype=dtype, backend=backend).fit(X + far * (y == 2)[:, None], y)
    assert_allclose(model.predict_proba(X)[:, :2], near / near.sum(1, keepdims=True), atol=atol)


def test_leaving_one_out_beside_a_far_class(backend):
    X, y = blobs(60, 3, 3)
    near = gd.LDA().leave_one_out(X + 1e3 * (y == 2)[:, None], y)
    far = gd.LDA(backend=backend).leave_one_out(X + 1e7 * (y == 2)[:, None], y)
    assert_allclose(far, near, atol=1e-7)


@pytest.mark.parametrize(
    "model", [gd.LDA(shrinkage="auto"), gd.QDA(shrinkage=0.2), gd.Logistic(l2=1)], ids=repr
)
def test_oversampled_wide_data_is_no_leak(model):
    X, y = blobs(20, 60)
    weighted = model.fit(X, y, counts=np.full(20, 4)).decision_function(X)
    assert_allclose(model.fit(X.repeat(4, axis=0), y.repeat(4)).decision_function(X), weighted)


@pytest.mark.parametrize(("rows", "redundant"), [(30, 2), (400, 12)])
def test_a_leak_among_redundant_columns_is_still_refused(rows, redundant):
    X, y = blobs(rows, 6)
    mixtures = X @ np.random.default_rng(1).normal(size=(6, redundant))
    mixtures[:, 0] += y
    with pytest.raises(gd.InputError, match="leaks the label"):
        gd.LDA().fit(np.c_[X, mixtures], y)


def test_a_small_identifier_is_refused_before_any_sums(monkeypatch):
    monkeypatch.setattr(plain, "moments", None)
    with pytest.raises(gd.InputError, match='"id" looks like an identifier'):
        gd.QDA(backend="numpy").fit(pd.DataFrame({"id": np.arange(90).astype(str)}), [0, 1] * 45)


def test_qda_refuses_very_wide_data_before_any_sums(monkeypatch):
    monkeypatch.setattr(plain, "moments", None)
    with pytest.raises(gd.InputError, match=r"only 100 rows for 5,000 columns.*shrinkage"):
        gd.QDA(backend="numpy").fit(np.zeros((100, 5000)), [0, 1] * 50)


def test_wide_lda_inverts_the_correlations_that_the_rows_span():
    X, y = blobs(40, 600)
    with pytest.warns(UserWarning, match="562 collinear directions"):
        model = gd.LDA().fit(X, y)
    sd = np.sqrt(model.covariance_.diagonal())
    inverse = np.linalg.pinv(model.covariance_ / np.outer(sd, sd), 1e-10, hermitian=True)
    assert_allclose(model.coef_[0], inverse @ (np.diff(model.means_, axis=0)[0] / sd) / sd, 1e-7)


@pytest.mark.filterwarnings("ignore:Logistic")
def test_wide_logistic_keeps_the_first_columns(real_backend):
    X, y = blobs(40, 600)
    model = gd.Logistic(backend=real_backend).fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == [*range(39)] and model.score(X, y) == 1


def test_a_wide_penalised_fit_has_the_errors_of_its_hessian():
    X, y = blobs(40, 1500)
    Z = np.c_[np.ones(40), (X - X.mean(axis=0)) / X.std(axis=0)]
    model, penalty = gd.Logistic(l2=3, backend="numpy").fit(Z[:, 1:], y), np.r_[0, [3] * 1500]
    p = model.predict_proba(Z[:, 1:])[:, 1]
    assert_allclose(Z.T @ (y - p), penalty * model.summary().estimates, atol=1e-9)
    variance = np.linalg.inv(Z.T * (p * (1 - p)) @ Z + np.diag(penalty))
    assert_allclose(model.standard_errors_**2, variance.diagonal(), rtol=1e-6)


def test_the_pooled_covariance_of_more_classes_than_fit_in_memory():
    rng, y = np.random.default_rng(0), np.arange(3000) % 1000
    X = rng.normal(size=(3000, 384))
    centred = X - X.reshape(3, 1000, -1).mean(axis=0)[y]
    moments = gd.class_moments(X, y, backend="numpy")
    assert_allclose(moments.pooled, centred.T @ centred / 2000, atol=1e-12)
    assert moments.to_dict()["covariances"] is None
    with pytest.raises(gd.InputError, match="only the pooled one was kept"):
        moments.covariances  # noqa: B018
