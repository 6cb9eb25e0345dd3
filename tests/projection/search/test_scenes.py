"""The scenes that defeat Fisher's direction, each judged by its median angle over 20 seeds."""

import numpy as np
import pytest

import gpudisc as gd
from tests.projection.scenes import disguise, miss, scene

SEEDS = range(20)

# A lower limit confirms that the scene defeats the baseline.
LIMITS = [
    ("outliers", "fisher", "stepwise", 55, 90),
    ("outliers", "huber", "stepwise", 0, 15),
    ("outliers", "overlap", "stepwise", 0, 8),
    ("sandwich", "fisher", "stepwise", 70, 90),
    ("sandwich", "overlap", "stepwise", 0, 6),
    ("equal means", "fisher", "stepwise", 55, 90),
    ("equal means", "kullback", "stepwise", 0, 8),
    ("equal means", "bhattacharyya", "stepwise", 0, 8),
    ("xor", "overlap", "stepwise", 0, 9),
    ("xor", "overlap", "frame", 0, 11),
    ("xor", "repulsion", "stepwise", 0, 8),
    ("second vector", "kullback", "stepwise", 0, 9),
    ("second vector", "bhattacharyya", "stepwise", 0, 9),
]


def missed(name, X, y, index, search="stepwise", back=None):
    count = 2 if name in ("xor", "second vector") else 1
    model = gd.ProjectionPursuit(index, count, search=search, backend="numba").fit(X, y)
    return miss(name, model.components_ if back is None else model.components_ @ back)


@pytest.mark.parametrize(("name", "index", "search", "low", "high"), LIMITS)
def test_scene(name, index, search, low, high):
    assert low < np.median([missed(name, *scene(name, s), index, search) for s in SEEDS]) < high


@pytest.mark.parametrize(("name", "index", "search", "low", "high"), LIMITS)
def test_scene_rotated_rescaled_and_shifted(name, index, search, low, high):
    angles = []
    for seed in SEEDS:
        X, y = scene(name, seed)
        X, back = disguise(X, seed)
        angles.append(missed(name, X, y, index, search, back))
    assert low < np.median(angles) < high


def test_sammons_second_vector_ignores_unequal_spread():
    name = "second vector"
    assert np.median([missed(name, *scene(name, s), "sammon") for s in SEEDS]) > 60


@pytest.mark.parametrize(
    ("name", "index"), [("sandwich", "overlap"), ("xor", "overlap"), ("outliers", "huber")]
)
def test_a_scene_is_found_among_forty_mixed_columns(name, index):
    X, y = scene(name, 0, rows=12_000, columns=40)
    X, back = disguise(X, 0)
    assert missed(name, X, y, index, back=back) < 15


def test_large_data_is_polished_beyond_what_a_sample_can_tell():
    X, y = scene("sandwich", 0, rows=300_000, columns=10)
    X, back = disguise(X, 0)
    # The search's sample of about 8,000 rows is alone good for a degree or two.
    assert missed("sandwich", X, y, "overlap", back=back) < 0.6


def test_a_rare_class_is_not_lost_in_sampling():
    X = np.random.default_rng(0).standard_normal((200_000, 5))
    y = np.arange(len(X)) % 2000 == 0
    X[y, 0] = 0.3 * X[y, 0] + np.resize([3, -3], y.sum())
    assert missed("sandwich", X, y, "overlap") < 10
