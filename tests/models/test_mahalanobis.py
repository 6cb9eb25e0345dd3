import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import gpudisc as gd
from gpudisc.models import scoring
from tests import naive
from tests.models.samples import ROWS, blobs


@pytest.fixture
def expanded(monkeypatch):
    """Let a few rows take the way that many take under one covariance."""
    monkeypatch.setattr(scoring, "FEW_ROWS", 10)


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


def test_named_means_and_covariances_are_matched_to_each_other():
    frame = pd.DataFrame(ROWS, columns=["a", "b"])
    found = gd.mahalanobis(ROWS, frame.mean(), frame[["b", "a"]].cov())
    assert_allclose(found, naive.mahalanobis(ROWS, ROWS.mean(axis=0)[None], np.cov(ROWS.T)))
