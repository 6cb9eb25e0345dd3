"""Searched components: what they optimise, what they report, and awkward columns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.projection.indices import pairwise
from gpudisc.projection.rows import ClassRows
from gpudisc.projection.search.preparation import cluster
from tests.projection import naive
from tests.projection.scenes import angle, miss, scene

SEARCHED = ["overlap", "collision", "repulsion", "range", "ball", "median", "huber"]
PENALTY = [[9, 1, 0], [2, 9, 0], [5, 0, 9]]


def fit(X, y, index="overlap", count=2, **options):
    return gd.ProjectionPursuit(index, count, **options).fit(X, y)


def blobs(sizes, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = 0.6 * rng.standard_normal((len(sizes), columns))
    return (rng.standard_normal((len(y), columns)) + centres[y]) @ rng.random((columns,) * 2), y


@pytest.mark.parametrize("index", SEARCHED)
def test_components_are_orthonormal_in_the_trimmed_covariance(index):
    X, y = blobs((150, 101))
    A = fit(X, y, index, 4).components_
    assert_allclose(A @ naive.trimmed_covariance(X, y) @ A.T, np.eye(4), atol=1e-8)


@pytest.mark.parametrize("penalty", [None, PENALTY])
@pytest.mark.parametrize("index", ["overlap", "collision"])
def test_later_values_are_over_the_unresolved_pairs(index, penalty):
    X, y = blobs((90, 60, 70))
    model = fit(X, y, index, 3, penalty=penalty, resolution=0.8)
    Z = model.transform(X)
    expected = [naive.stepwise(index, Z[:, : j + 1], y, 0.8, penalty) for j in range(3)]
    assert_allclose(model.index_values_, expected, atol=1e-12)


def test_all_pairs_are_used_once_none_is_unresolved():
    X, y = blobs((40, 40))
    X[:, 0] += 100 * y
    model = fit(X, y)
    assert model.index_values_[0] == 0
    assert model.index_values_[1] == pytest.approx(
        naive.index("overlap", model.transform(X)[:, 1], y)
    )


@pytest.mark.parametrize(
    ("index", "sizes"),
    [("median", (50, 41)), ("huber", (50, 41))]
    + [(index, sizes) for index in ("range", "ball") for sizes in [(50, 41), (20, 25, 15)]],
)
def test_other_indices_keep_all_rows(index, sizes):
    X, y = blobs(sizes)
    model = fit(X, y, index, resolution=1.0)
    expected = [naive.index(index, z, y, 1.0) for z in model.transform(X).T]
    assert_allclose(model.index_values_, expected, atol=1e-12)


@pytest.mark.parametrize("penalty", [None, PENALTY])
@pytest.mark.parametrize(
    ("index", "search"), [("repulsion", "stepwise"), ("repulsion", "frame"), ("overlap", "frame")]
)
def test_joint_values_are_those_of_the_leading_rows(index, search, penalty):
    X, y = blobs((30, 25, 32))
    model = fit(X, y, index, 3, search=search, penalty=penalty, resolution=1.5)
    Z, A = model.transform(X), model.components_
    expected = [naive.joint(index, Z[:, : j + 1], y, 1.5, penalty) for j in range(3)]
    assert_allclose(model.index_values_, expected)
    assert_allclose(A @ naive.trimmed_covariance(X, y) @ A.T, np.eye(3), atol=1e-7)


@pytest.mark.parametrize("index", ["overlap", "repulsion"])
def test_the_frame_search_ends_below_the_stepwise_one_at_a_local_minimum(index):
    X, y = blobs((32, 32, 32), 5)
    stepwise, frame = (fit(X, y, index, search=s, resolution=2) for s in ("stepwise", "frame"))
    value = naive.joint(index, frame.transform(X), y, 2)
    assert value < naive.joint(index, stepwise.transform(X), y, 2)
    V, rng = naive.trimmed_covariance(X, y), np.random.default_rng(0)
    for _ in range(20):
        A = frame.components_ + 0.02 * rng.standard_normal((2, 5)) @ np.linalg.inv(
            np.linalg.cholesky(V)
        )
        A = np.linalg.solve(np.linalg.cholesky(A @ V @ A.T), A)
        assert value < naive.joint(index, X @ A.T, y, 2) * (1 + 1e-3)


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
@pytest.mark.parametrize(("index", "sign"), [("overlap", 1), ("huber", -1)])
def test_in_a_plane_the_search_matches_a_fine_grid(index, sign, seed):
    X, y = blobs((120, 100), 2, seed)
    white = np.linalg.solve(np.linalg.cholesky(naive.trimmed_covariance(X, y)), X.T).T
    turn = np.linspace(0, np.pi, 720)
    grid = sign * gd.projection_index(
        white, y, np.column_stack([np.cos(turn), np.sin(turn)]), index
    )
    assert sign * fit(X, y, index, 1).index_values_[0] <= grid.min() + 0.002 * abs(grid.min())


def test_a_penalty_turns_the_view_to_the_classes_that_matter():
    y = np.arange(1500) % 3
    X = np.random.default_rng(0).standard_normal((1500, 3)) + 2.5 * np.eye(3)[y] * [0, 1, 1]
    for column in 1, 2:
        penalty = np.zeros((3, 3))
        penalty[column, 0] = 1
        assert angle(fit(X, y, count=1, penalty=penalty).components_, np.eye(3)[column]) < 12


@pytest.mark.parametrize("index", ["overlap", "collision"])
def test_prototypes_stand_in_for_the_rows(index):
    assert miss("sandwich", fit(*scene("sandwich", 0), index, 1, prototypes=200).components_) < 15


@pytest.mark.parametrize("index", ["overlap", "collision", "repulsion"])
def test_prototypes_are_weighted_by_their_rows(index):
    X, y = blobs((12, 10))
    repeats = np.random.default_rng(0).integers(1, 9, len(y))
    X, y = X.repeat(repeats, axis=0), y.repeat(repeats)
    model = fit(X, y, index, prototypes=15, resolution=2)  # so that the centres are the rows
    twin = naive.joint if index == "repulsion" else naive.stepwise
    Z = model.transform(X)
    assert_allclose(model.index_values_, [twin(index, Z[:, :j], y, 2) for j in (1, 2)], atol=1e-12)


def test_k_means_finds_separate_clusters():
    rng, sizes = np.random.default_rng(0), [10, 30, 60]
    rows = np.repeat([[0.0], [50], [100]], sizes, axis=0) + rng.standard_normal((100, 1))
    found = cluster(ClassRows.of([rows]), 3, np.eye(1), rng)
    order = found.rows[:, 0].argsort()
    assert_allclose(found.rows[order, 0], [part.mean() for part in np.split(rows, [10, 40])])
    assert_allclose(found.shares[order], [0.1, 0.3, 0.6])


def test_a_long_pair_list_is_sampled_without_bias(monkeypatch):
    monkeypatch.setattr(pairwise, "MOST_PAIRS", 20_000)
    monkeypatch.setattr(pairwise, "MOST_CANDIDATES", 80_000)
    X, y = blobs((900, 40, 800))
    model = fit(X, y, count=3, penalty=PENALTY, resolution=1.5)
    Z = model.transform(X)
    expected = [naive.stepwise("overlap", Z[:, : j + 1], y, 1.5, PENALTY) for j in range(3)]
    assert_allclose(model.index_values_, expected, rtol=0.03)


@pytest.mark.parametrize("index", ["overlap", "collision"])
def test_every_backend_finds_the_same_components(real_backend, index):
    X, y = scene("xor", 0, rows=300)
    ours, plain = (fit(X, y, index, backend=name) for name in (real_backend, "numpy"))
    assert_allclose(ours.components_, plain.components_, atol=1e-9)
    assert_allclose(ours.index_values_, plain.index_values_)


def test_the_thread_count_changes_nothing(monkeypatch):
    X, y = scene("xor", 0, rows=20_000)
    components = []
    for threads in "1", "3":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        components.append(fit(X, y).components_)
    assert_allclose(*components, atol=1e-12)


@pytest.mark.parametrize("index", ["overlap", "huber", "repulsion"])
def test_shifting_and_rescaling_columns_changes_no_projection(index):
    X, y = blobs((150, 120))
    moved = (X + 1e3) * [1e-8, 1, 1e8, 7]
    Z, W = (fit(data, y, index).transform(data) for data in (X, moved))
    assert_allclose(W - W[0], Z - Z[0], atol=1e-6)


@pytest.mark.parametrize("index", ["overlap", "huber"])
def test_constant_and_collinear_columns_do_no_harm(index):
    X, y = scene("outliers", 0)
    model = fit(np.column_stack([X, np.full(len(X), 0.1), X[:, 1], X.sum(axis=1)]), y, index)
    A = model.components_
    assert not A[:, 5].any()
    assert abs(A).max() < 10
    assert miss("outliers", A[:, :5] + A[:, [6]] * np.eye(5)[1] + A[:, [7]]) < 15


def test_a_rare_indicator_is_not_mistaken_for_structure():
    X, y = scene("sandwich", 0)
    flags = np.random.default_rng(1).random((len(X), 3)) < 0.05
    A = fit(np.column_stack([X, flags]), y).components_
    assert miss("sandwich", A * [*[1] * 5, *flags.std(axis=0)]) < 8
    assert abs(A).max() < 10


def test_a_column_that_gives_the_class_away_is_found():
    X, y = blobs((60, 60))
    model = fit(np.column_stack([X, y]), y)
    assert model.index_values_[0] == 0
    assert abs(model.summary().standardized[0]).argmax() == 4


def test_a_row_of_missing_value_codes_hides_no_direction():
    X, y = scene("xor", 0)
    X[7] = 999_999_999_999
    assert miss("xor", fit(X, y).components_) < 9


@pytest.mark.parametrize("index", SEARCHED)
def test_more_columns_than_rows_and_a_class_of_one_row(index):
    X = np.random.default_rng(0).standard_normal((8, 12))
    model = fit(X, np.arange(8) == 0, index)
    assert np.isfinite(model.components_).all()
    assert not np.isnan(model.index_values_).any()
    Z = model.transform(X)[:, 0]
    assert abs(Z[0] - np.median(Z[1:])) > 0.5
