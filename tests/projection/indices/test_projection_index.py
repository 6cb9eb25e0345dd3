"""`projection_index` against values worked by hand, its definitions, and two identities."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.projection.options import INDICES
from tests.projection import naive

X2, Y2 = np.array([[0.0], [1], [2], [2], [4], [6]]), [1, 1, 1, 2, 2, 2]
X3, Y3 = np.vstack([X2, [[1], [3]]]), [*Y2, 3, 3]
TWO = {
    "fisher": 27 / 20,
    "sammon": 27 / 20,
    "t": np.sqrt(108 / 47),
    "median": 2,
    "huber": 3,
    "collision": 4 / 9,
    "ball": 4 / 9,
    "overlap": 1 / 12,
    "range": 1 / 12,
    "repulsion": 1569 / 3770,
    "mahalanobis": 27 / 5,
    "kullback": 153 / 16,
    "bhattacharyya": 27 / 40 + np.log(5 / 4) / 2,
}
THREE = {
    "fisher": 37 / 32,
    "collision": 4 / 7,
    "overlap": 11 / 84,
    "range": 1 / 48,
    "ball": 1 / 3,
    "repulsion": 20936 / 39585,
}

whole_classes = st.lists(
    st.lists(st.integers(-6, 6), min_size=1, max_size=7), min_size=2, max_size=4
)


def shuffled(sizes, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.standard_normal((len(y), columns)) * (1 + y[:, None] / 3) + y[:, None] / 2
    return X, y, rng.standard_normal((4, columns))


def one_column(classes):
    y = np.repeat(np.arange(len(classes)), [len(rows) for rows in classes])
    return np.concatenate(classes).astype(float), y


def value(z, y, index, resolution=0.5, backend="auto"):
    return gd.projection_index(np.reshape(z, (-1, 1)), y, [[1]], index, resolution, backend)[0]


@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("index", INDICES)
def test_worked_example(backend, index, shift):
    values = gd.projection_index(X2 + shift, Y2, [[1], [-7]], index, 2, backend)
    assert_allclose(values, [TWO[index]] * 2, rtol=1e-13)


@pytest.mark.parametrize("index", THREE)
def test_worked_example_with_a_third_class(backend, index):
    assert value(X3, Y3, index, 2, backend) == pytest.approx(THREE[index], rel=1e-13)


@pytest.mark.parametrize(
    ("index", "sizes"),
    [(index, sizes) for index in INDICES for sizes in [(61, 40), (30, 30)]]
    + [(index, sizes) for index in THREE for sizes in [(20, 31, 9), (7, 5, 9, 2, 6)]],
)
def test_equals_its_definition(backend, index, sizes):
    X, y, directions = shuffled(sizes)
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    expected = [naive.index(index, X @ a, y, 1.5) for a in units]
    assert_allclose(gd.projection_index(X, y, directions, index, 1.5, backend), expected, 1e-10)


@given(classes=whole_classes, L=st.integers(1, 8))
@pytest.mark.parametrize("index", ["collision", "overlap", "range", "ball", "repulsion"])
def test_ties_and_gaps_of_exactly_the_resolution(backend, index, classes, L):
    z, y = one_column(classes)
    assert value(z, y, index, L, backend) == pytest.approx(naive.index(index, z, y, L), rel=1e-12)


@given(classes=whole_classes, L=st.integers(1, 5))
def test_overlap_is_the_integral_of_collision(backend, classes, L):
    z, y = one_column(classes)
    # Whole numbers collide only at whole gaps, so the midpoint rule is exact.
    integral = sum(value(z, y, "collision", t + 0.5, backend) for t in range(L))
    assert L**2 * value(z, y, "overlap", L, backend) == pytest.approx(integral)


@given(classes=whole_classes, L=st.integers(1, 8))
def test_range_is_the_integral_of_the_share_of_narrow_tuples(backend, classes, L):
    z, y = one_column(classes)
    ranges = np.ptp(naive.tuples(z, y), axis=1)
    integral = sum(np.mean(ranges <= t + 0.5) for t in range(L))
    assert L ** len(classes) * value(z, y, "range", L, backend) == pytest.approx(integral)


def test_small_resolutions_estimate_the_integral_of_the_densities():
    z, L = np.random.default_rng(0).standard_normal(90_000), 0.2
    y = np.arange(len(z))
    two, three = 1 / np.sqrt(4 * np.pi), 1 / (2 * np.pi * np.sqrt(3))
    assert value(z, y % 2, "overlap", L) == pytest.approx(two, rel=0.02)
    assert value(z, y % 2, "collision", L) / (2 * L) == pytest.approx(two, rel=0.02)
    assert value(z, y % 3, "range", L) == pytest.approx(three, rel=0.03)
    disc = np.sqrt(3) * np.pi * L**2 / 2
    assert value(z, y % 3, "ball", L) / disc == pytest.approx(three, rel=0.06)


def test_a_sampled_ball_is_repeatable_and_shared_by_all_directions():
    X, y, directions = shuffled((100, 90, 80))
    values = gd.projection_index(X, y, directions, "ball", 2)
    assert values[1] == pytest.approx(gd.projection_index(X, y, directions[1], "ball", 2)[0])
    exact = naive.index("ball", X @ directions[1] / np.linalg.norm(directions[1]), y, 2)
    assert values[1] == pytest.approx(exact, abs=0.005)


@pytest.mark.parametrize("resolution", [1e-9, 1e-3, 0.5, 1e4])
def test_repulsion_is_exact_at_every_scale(resolution):
    z, y = np.random.default_rng(0).standard_cauchy(900), np.arange(900) % 3
    z[:3] = 1e19, 1e19, -1e17
    expected = naive.index("repulsion", z, y, resolution)
    assert value(z, y, "repulsion", resolution) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("index", ["collision", "overlap", "range", "median", "huber"])
def test_a_gross_outlier_costs_no_precision(backend, index):
    X, y, _ = shuffled((40, 30), 1)
    X[0] = -1e18
    assert value(X, y, index, 0.5, backend) == pytest.approx(naive.index(index, X[:, 0], y))


@pytest.mark.parametrize("index", ["median", "huber", "overlap", "fisher"])
def test_long_columns_and_many_directions_are_taken_in_pieces(real_backend, index):
    X, y, _ = shuffled((20_000, 30))
    directions = np.tile(np.eye(3), (150, 1))
    expected = [naive.index(index, z, y) for z in X.T] * 150
    assert_allclose(gd.projection_index(X, y, directions, index, backend=real_backend), expected)


@pytest.mark.parametrize(
    "index", [i for i in INDICES if i not in ("collision", "overlap", "range", "ball", "repulsion")]
)
def test_zero_over_zero_is_zero_and_more_is_infinite(backend, index):
    X = np.array([[0.1, 0], [0.1, 0], [0.1, 0], [0.1, 1], [0.1, 1]])
    values = gd.projection_index(X, [0, 0, 0, 1, 1], np.eye(2), index, backend=backend)
    assert values.tolist() == [0, pytest.approx(1 / np.sqrt(0.24) if index == "t" else np.inf)]


@pytest.mark.parametrize("index", ["fisher", "t", "mahalanobis", "kullback", "bhattacharyya"])
def test_a_collinear_direction_scores_zero(backend, index):
    X, y, _ = shuffled((50, 50), 2)
    X = np.column_stack([X, X.sum(axis=1)])
    assert gd.projection_index(X, y, [1, 1, -1], index, backend=backend).tolist() == [0]


@pytest.mark.parametrize("index", ["overlap", "huber", "kullback"])
def test_any_layout_or_frame_gives_the_same_and_is_left_unchanged(index):
    X, y, directions = shuffled((30, 40))
    X = X.astype(np.float32).astype(float)
    X.flags.writeable = False
    expected = gd.projection_index(X, y, directions, index)
    for other in np.asfortranarray(X), X.astype(np.float32), pd.DataFrame(X), X.tolist():
        labels = np.array(["no", "yes"])[y]
        assert_allclose(gd.projection_index(other, labels, directions, index), expected)


def test_the_length_of_a_direction_is_ignored():
    X, y, directions = shuffled((30, 40))
    scaled = directions[:1] * [[1], [1e-300], [-1e300]]
    assert_allclose(*gd.projection_index(X, y, scaled)[[[0, 0], [1, 2]]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"index": "entropy"}, 'index is "entropy". The choices are .*"bhattacharyya"'),
        ({"index": "huber"}, "compares two classes, and y has 3"),
        ({"index": "kullback"}, "compares two classes"),
        ({"y": [1] * 8}, "only one class"),
        ({"y": [1, 2]}, "2 values for 8 rows"),
        ({"resolution": 0}, "resolution is 0"),
        ({"resolution": -1.0}, "resolution is -1.0"),
        ({"resolution": np.nan}, "resolution is nan"),
        ({"resolution": "1"}, "resolution is '1'"),
        ({"directions": [[1], [0]]}, "Row 1 of directions is zero"),
        ({"directions": [[1, 2]]}, r"shape \(1, 2\), and X has 1"),
        ({"directions": np.empty((0, 1))}, "directions has shape"),
        ({"directions": [[np.inf]]}, "NaN or infinite"),
        ({"directions": [["a"]]}, "Give real numbers"),
        ({"X": np.where(X3 == 4, np.nan, X3)}, "missing .* at row 4, in column 0"),
        ({"X": np.where(X3 == 4, np.inf, X3), "index": "fisher"}, "infinite value, at row 4"),
        ({"X": X3 * 1e200}, "so large"),
        ({"X": np.zeros((300, 1)), "y": np.arange(300)}, "300 classes.* at most 100"),
        ({"backend": "fortran", "index": "range"}, 'no backend "fortran"'),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(gd.InputError, match=message):
        gd.projection_index(**{"X": X3, "y": Y3, "directions": [[1]], **change})
