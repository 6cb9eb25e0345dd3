"""Collision, overlap and repulsion over all between-class pairs, without listing the pairs."""

from itertools import combinations

import numpy as np

from gpudisc.backends.protocol import Backend
from gpudisc.projection.batches import by_directions
from gpudisc.projection.groups import Groups
from gpudisc.projection.multipole import cauchy_sums
from gpudisc.threads import spans

GROUP_SUMS = 2**21  # directions × pairs of classes asked of the backend at once


def class_pairs(groups: Groups) -> list[tuple[slice, slice]]:
    """The rows of each pair of classes, in the order of `np.triu_indices`."""
    return list(combinations(groups.slices, 2))


def pair_counts(groups: Groups) -> np.ndarray:
    first, second = np.triu_indices(len(groups.sizes), 1)
    return groups.sizes[first].astype(float) * groups.sizes[second]


def class_weights(groups: Groups, penalty: np.ndarray | None = None) -> np.ndarray:
    """What each pair of classes counts for: its pairs of rows, or its two penalties."""
    if penalty is None:
        weights = pair_counts(groups)
    else:
        first, second = np.triu_indices(len(penalty), 1)
        weights = penalty[first, second] / 2 + penalty[second, first] / 2
    weights /= weights.max()
    return weights / weights.sum()


def by_sorting(
    groups: Groups,
    directions: np.ndarray,
    count: bool,
    width: float,
    weights: np.ndarray,
    backend: Backend,
) -> np.ndarray:
    """The overlap index of each direction or, with `count`, its collision index."""
    values, each = [], weights / pair_counts(groups)
    for part in spans(len(directions), max(1, GROUP_SUMS // len(weights))):
        counts, hinges = backend.close_pairs(groups.rows, groups.bounds, directions[part], width)
        values.append((counts if count else np.maximum(hinges, 0) / width**2) @ each)
    return np.concatenate(values)


def repulsion(groups: Groups, directions: np.ndarray, width: float) -> np.ndarray:
    """The mean of L² / (L² + D²) over all between-class differences D."""

    def values(z: np.ndarray) -> np.ndarray:
        return np.array([cauchy_sums([row[part] / width for part in groups.slices]) for row in z])

    return by_directions(values, groups.rows, directions) / pair_counts(groups).sum()
