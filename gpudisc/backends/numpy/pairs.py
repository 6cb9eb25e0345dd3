"""Close pairs of projections, by sorting and prefix sums."""

from itertools import combinations, pairwise

import numpy as np

from gpudisc.inputs.arrays import Array, to_host


def close_pairs(
    block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    block = to_host(block)
    sums = []
    for direction in directions:
        classes = [np.sort(block[start:stop] @ direction) for start, stop in pairwise(bounds)]
        sums.append([_window_sums(x, z, width) for x, z in combinations(classes, 2)])
    counts, hinges = np.moveaxis(np.array(sums), -1, 0)
    return counts, hinges


def _window_sums(x: np.ndarray, z: np.ndarray, width: float) -> tuple[float, float]:
    prefix = np.concatenate([[0], z.cumsum()])
    low, middle = z.searchsorted(x - width), z.searchsorted(x)
    high = z.searchsorted(x + width, "right")
    under = prefix[middle] - prefix[low] - (middle - low) * (x - width)
    over = (high - middle) * (x + width) - (prefix[high] - prefix[middle])
    return float((high - low).sum()), float((under + over).sum())
