"""Close pairs of projections, by sorting and prefix sums."""

from itertools import combinations, pairwise

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.threads import spans

GROUP_CELLS = 2**16  # projections made and sorted in one call, so that short rows share its cost


def close_pairs(
    block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    block = to_host(block)
    sums = []
    for part in spans(len(directions), max(1, GROUP_CELLS // len(block))):
        classes = [np.sort(directions[part] @ block[a:b].T) for a, b in pairwise(bounds)]
        sums.append([_window_sums(x, z, width) for x, z in combinations(classes, 2)])
    counts, hinges = np.concatenate(sums, axis=-1).transpose(1, 2, 0)
    return counts, hinges


def _window_sums(x: np.ndarray, z: np.ndarray, width: float) -> np.ndarray:
    """The count and the hinge for each row of `x` against the same row of `z`, both sorted."""
    left, right = x - width, x + width
    low, middle, high = _places(z, left, "left"), _places(z, x, "left"), _places(z, right, "right")
    prefix = prefix_sums(z).ravel()
    at_middle = prefix[middle]
    under = at_middle - prefix[low] - (middle - low) * left
    over = (high - middle) * right - (prefix[high] - at_middle)
    return np.array([(high - low).sum(axis=1), (under + over).sum(axis=1)])


def _places(z: np.ndarray, keys: np.ndarray, side: str) -> np.ndarray:
    """Where each row's keys fall in that row of `z`, as places in the flattened prefix sums."""
    places = np.array([row.searchsorted(key, side) for row, key in zip(z, keys, strict=True)])
    return places + (z.shape[1] + 1) * np.arange(len(z))[:, None]


def prefix_sums(z: Array) -> Array:
    """Sums that grow outward from zero, so that a far outlier spoils none but its own."""
    xp = namespace(z)
    prefix = xp.zeros((len(z), z.shape[1] + 1))
    prefix[:, 1:] = xp.maximum(z, 0).cumsum(axis=1)
    prefix[:, :-1] -= xp.minimum(z, 0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    return prefix
