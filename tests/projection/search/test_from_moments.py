"""Components that come from the class moments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, null_space
from scipy.optimize import minimize

import gpudisc as gd
from tests.data import dataset
from tests.projection import naive
from tests.projection.scenes import angle, scene

DISTANCES = ["mahalanobis", "kullback", "bhattacharyya"]


@pytest.fixture
def unequal():
    """Two classes that differ in mean and in covariance, with W, d and u = W⁻¹d."""
    rng = np.random.default_rng(0)
    first = rng.standard_normal((300, 4)) @ rng.standard_normal((4, 4))
    second = rng.standard_normal((200, 4)) @ rng.standard_normal((4, 4)) + [2, 1, 0, -1]
    X, y = np.vstack([first, second]), np.repeat([0, 1], [300, 200])
    W, d = naive.pooled(X, y), first.mean(axis=0) - second.mean(axis=0)
    return X, y, W, d, np.linalg.solve(W, d)


def test_fishers_rows_solve_the_eigenproblem(backend):
    iris = dataset("iris")
    X, y = iris.iloc[:, :4].to_numpy(), iris["Species"].to_numpy()
    model, W = gd.ProjectionPursuit("fisher", 4, backend=backend).fit(X, y), naive.pooled(X, y)
    values, vectors = eigh(np.cov(X.T, bias=True) - W, W)
    assert_allclose(abs(model.components_[:2]), abs(vectors.T[:1:-1]))
    assert_allclose(model.index_values_, [values[3], values[2], 0, 0])
    assert_allclose(model.components_ @ W @ model.components_.T, np.eye(4), atol=1e-12)


def test_t_has_fishers_rows(unequal):
    X, y, *_, u = unequal
    t, fisher = (gd.ProjectionPursuit(index).fit(X, y) for index in ("t", "fisher"))
    assert_allclose(t.components_, fisher.components_)
    assert angle(t.components_[0], u) < 1e-6
    f = fisher.index_values_
    assert_allclose(t.index_values_**2, f / (0.6 * 0.4 * (1 + f)))


def test_sammons_rows(backend, unequal):
    X, y, W, d, u = unequal
    model = gd.ProjectionPursuit("sammon", 4, backend=backend).fit(X, y)
    A, back = model.components_, np.linalg.solve(W, u)
    Q = null_space(A[:2])
    expected = u, back - (u @ back) / (u @ u) * u, Q @ np.linalg.solve(Q.T @ W @ Q, Q.T @ d)
    assert max(map(angle, A, expected)) < 1e-6
    assert_allclose(A @ A.T, np.eye(4), atol=1e-12)
    assert_allclose(model.index_values_, [naive.index("fisher", X @ a, y) for a in A])


def test_sammons_rows_stay_orthogonal_when_units_are_far_apart(unequal):
    X, y = unequal[0] * [1e7, 1e-7, 1e2, 1e-2], unequal[1]
    model = gd.ProjectionPursuit("sammon", 4).fit(X, y)
    A = model.components_
    assert_allclose(A @ A.T, np.eye(4), atol=1e-12)
    assert_allclose(model.index_values_, [naive.index("fisher", X @ a, y) for a in A])


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize("index", ["fisher", "t", "sammon", *DISTANCES])
def test_spherical_classes_still_get_orthogonal_rows(index, gap):
    cross = np.vstack([np.eye(3), -np.eye(3)]).repeat(10, axis=0)
    X, y = np.vstack([cross, cross + np.array([gap, 0, 0])]), np.repeat([0, 1], 60)
    model = gd.ProjectionPursuit(index, 3).fit(X, y)
    products = model.components_ @ model.components_.T
    assert_allclose(products / products[0, 0], np.eye(3), atol=1e-12)
    assert_allclose(model.index_values_[1:], 0, atol=1e-12)


@pytest.mark.parametrize("index", DISTANCES)
def test_later_values_are_mean_conditional_distances(backend, unequal, index):
    X, y, W, _, u = unequal
    model = gd.ProjectionPursuit(index, 4, backend=backend).fit(X, y)
    A, Z = model.components_, model.transform(X)
    assert angle(A[0], u) < 1e-6
    assert_allclose(A @ W @ A.T, np.eye(4), atol=1e-10)
    assert_allclose(
        model.index_values_, [naive.conditional(index, Z[:, :j], y) for j in (1, 2, 3, 4)]
    )


@pytest.mark.parametrize("index", DISTANCES)
def test_no_second_row_has_a_greater_conditional_distance(unequal, index):
    X, y, *_, u = unequal

    def loss(v):
        return -naive.conditional(index, X @ np.column_stack([u, v]), y)

    best = min(minimize(loss, start).fun for start in np.eye(4))
    assert gd.ProjectionPursuit(index).fit(X, y).index_values_[1] == pytest.approx(-best, rel=1e-5)


def test_the_second_mahalanobis_row_in_closed_form(unequal):
    X, y, W, _, u = unequal
    first, second = (np.cov(rows.T, bias=True) for rows in naive.split(X, y))
    v = np.linalg.solve(W, (first - second) @ u)
    v -= (v @ W @ u) / (u @ W @ u) * u
    assert angle(gd.ProjectionPursuit("mahalanobis").fit(X, y).components_[1], v) < 1e-6


@pytest.mark.parametrize("index", DISTANCES[1:])
def test_equal_centres_order_the_rows_by_their_ratio_of_variances(index):
    X, y = scene("equal means", 0)
    X[y == 1, 1] *= 5
    model = gd.ProjectionPursuit(index, 3).fit(X, y)
    ratios, vectors = eigh(*(np.cov(rows.T, bias=True) for rows in naive.split(X, y)))
    assert max(map(angle, model.components_, vectors.T[np.argsort(-ratios - 1 / ratios)])) < 1e-6
    assert_allclose(model.index_values_, [naive.index(index, z, y) for z in model.transform(X).T])


@pytest.mark.parametrize("index", ["fisher", "t", "sammon", *DISTANCES])
def test_a_singular_pooled_covariance_is_refused_by_column(unequal, index):
    X, y, *_ = unequal
    for extra, message in (X[:, 1], "columns 1 and 4 are collinear"), (y, "column 4 is constant"):
        with pytest.raises(gd.InputError, match=message):
            gd.ProjectionPursuit(index).fit(np.column_stack([X, extra]), y)


def test_a_singular_class_is_refused_only_where_it_is_inverted(unequal):
    X, y, *_ = unequal
    X[y == 1, 2] = 0.3
    for index in DISTANCES[1:]:
        with pytest.raises(gd.InputError, match="column 2 is constant within class 1"):
            gd.ProjectionPursuit(index).fit(X, y)
    assert np.isfinite(gd.ProjectionPursuit("mahalanobis").fit(X, y).index_values_).all()
    X[y == 1] = 5
    with pytest.raises(gd.InputError, match="singular covariance"):
        gd.ProjectionPursuit("mahalanobis").fit(X, y)
