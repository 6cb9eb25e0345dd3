"""`close_pairs` against a loop over every pair."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpudisc.backends.choice import load


def every_pair(block, bounds, directions, width):
    classes = [directions @ block[start:stop].T for start, stop in pairwise(bounds)]
    gaps = [abs(x[:, :, None] - z[:, None, :]) for x, z in combinations(classes, 2)]
    counts = [(gap <= width).sum(axis=(1, 2)) for gap in gaps]
    hinges = [np.maximum(width - gap, 0).sum(axis=(1, 2)) for gap in gaps]
    return np.transpose(counts), np.transpose(hinges)


def check(backend, block, sizes, directions, width):
    arguments = np.array(block, float), np.cumsum([0, *sizes]), np.array(directions, float)
    for argument in arguments:
        argument.flags.writeable = False
    counts, hinges = load(backend).close_pairs(*arguments, width)
    expected_counts, expected_hinges = every_pair(*arguments, width)
    assert counts.dtype == hinges.dtype == np.float64
    assert counts.shape == hinges.shape == expected_counts.shape
    assert_array_equal(counts, expected_counts)
    assert_allclose(hinges, expected_hinges, rtol=1e-10, atol=1e-11 * width)


def test_by_hand(backend):
    block = np.array([0.0, 1, 2, 2, 4, 6, 1, 3])[:, None] - 2
    counts, hinges = load(backend).close_pairs(block, np.array([0, 3, 6, 8]), np.ones((1, 1)), 2.0)
    assert counts.tolist() == [[4, 5, 3]]
    assert hinges.tolist() == [[3, 5, 3]]


@pytest.mark.parametrize(
    ("sizes", "columns", "directions"),
    [
        ((1, 1), 1, 1),
        ((1, 300), 2, 3),
        ((257, 1), 3, 2),
        ((128, 129), 4, 9),
        ((700, 1300), 7, 3),
        ((40, 3, 90, 17), 5, 6),
        ((5, 6), 70, 70),
        ((3,) * 12, 2, 2),
    ],
)
def test_equals_every_pair(backend, sizes, columns, directions):
    rng = np.random.default_rng(0)
    block = rng.standard_normal((sum(sizes), columns))
    check(backend, block, sizes, rng.standard_normal((directions, columns)), 0.5)


@given(
    classes=st.lists(st.lists(st.integers(-4, 4), min_size=1, max_size=12), min_size=2, max_size=4),
    width=st.sampled_from([0.5, 1.0, 2.0, 100.0]),
)
def test_ties_and_gaps_of_exactly_the_width_count(backend, classes, width):
    block = np.concatenate(classes)[:, None]
    check(backend, block, [len(rows) for rows in classes], [[1], [-1], [0.5], [0]], width)


def test_classes_far_apart_have_no_pairs(backend):
    block = np.random.default_rng(1).random((50, 1)) + np.repeat([-5, 5], 25)[:, None]
    sums = load(backend).close_pairs(block, np.array([0, 25, 50]), np.array([[1.0], [-1]]), 0.5)
    assert not np.any(sums)


def test_a_far_outlier_costs_the_other_rows_no_precision(backend):
    block = np.random.default_rng(2).standard_normal((200, 1))
    block[[0, 1, 100, 101], 0] = -1e18, 1e17, -1e16, 1e19
    check(backend, block, (100, 100), [[1], [-1]], 0.5)


def test_more_directions_than_are_held_at_once(real_backend):
    rng = np.random.default_rng(3)
    check(real_backend, rng.standard_normal((3003, 2)), (3000, 3), rng.random((800, 2)), 0.25)


def test_counts_pass_32_bits(real_backend):
    n = 100_000
    block = np.tile([-0.25, 0.25], n)[:, None]
    sums = load(real_backend).close_pairs(block, np.array([0, n, 2 * n]), np.ones((1, 1)), 1.0)
    assert np.ravel(sums).tolist() == [n * n, 0.75 * n * n]
