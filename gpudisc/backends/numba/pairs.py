"""Close pairs of projections: project, sort each class, and merge.

For sorted classes x and z, the pairs within a width w of x[i] are the z between the places of
x[i] − w and x[i] + w. Those places, and that of x[i] itself, come from three merges without
branches. A merge waits on its own loads, so the three share one loop and run in the time of one.
Each class is followed by +inf, which ends its merges with no test of bounds. The sorting is
NumPy's, which uses SIMD and releases the interpreter lock.
"""

from itertools import pairwise

import numpy as np

from gpudisc.backends.numba.jit import kernel
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import parallel_map, spans, thread_count

TILE_ROWS = 128  # a transposed tile of a few dozen columns stays in L1
TASK_CELLS = 2**15  # projections for a task: a tenth of a millisecond, well over its overhead
GROUP_CELLS = 2**20  # projections held at once, to stay in L3 ...
GROUP_DIRECTIONS = 8  # ... but this many directions share a read of a long block ...
MOST_CELLS = 2**24  # ... if they fit in 128 MB


def close_pairs(
    block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    block, bounds = _frozen(block, np.float64), _frozen(bounds, np.int64)
    directions = _frozen(directions, np.float64)
    rows, classes = len(block), len(bounds) - 1
    sharing = min(max(GROUP_DIRECTIONS, thread_count()), MOST_CELLS // rows)
    group = max(GROUP_CELLS // rows, sharing, 1)
    sums = np.empty((len(directions), classes * (classes - 1) // 2, 2))
    buffer = np.empty((min(group, len(directions)), rows + classes))
    buffer[:, bounds[1:] + np.arange(classes)] = np.inf
    for part in spans(len(directions), group):
        z = buffer[: part.stop - part.start]
        _group_sums(block, bounds, directions[part], float(width), z, sums[part])
    return sums[..., 0], sums[..., 1]


def _frozen(array: Array, dtype: type) -> np.ndarray:
    """A read-only C-ordered view, so that one compiled kernel serves every input."""
    view: np.ndarray = np.ascontiguousarray(to_host(array), dtype).view()
    view.flags.writeable = False
    return view


def _group_sums(
    block: Array, bounds: Array, directions: Array, width: float, z: Array, sums: Array
) -> None:
    classes = list(enumerate(pairwise(bounds.tolist())))
    step = max(TILE_ROWS, 4 * TASK_CELLS // len(z))
    pieces = [
        (first, min(first + step, stop), k)
        for k, (start, stop) in classes
        for first in range(start, stop, step)
    ]
    parallel_map(lambda piece: _project(block, directions, *piece, z), pieces)
    parts = spans(len(z), max(1, TASK_CELLS // len(block)))
    runs = [z[part, start + k : stop + k] for part in parts for k, (start, stop) in classes]
    parallel_map(np.ndarray.sort, runs)
    parallel_map(lambda part: _window_sums(z[part], bounds, width, sums[part]), parts)


@kernel(fastmath={"contract"})
def _project(block: Array, directions: Array, start: int, stop: int, gap: int, z: Array) -> None:
    """z[a, i + gap] = directions[a] · block[i], for rows `start` to `stop`."""
    d = block.shape[1]
    tile = np.empty((d, TILE_ROWS))
    for first in range(start, stop, TILE_ROWS):
        size = min(TILE_ROWS, stop - first)
        for i in range(size):
            row = block[first + i]
            for j in range(d):
                tile[j, i] = row[j]
        for a in range(len(directions)):
            out, v = z[a, first + gap : first + gap + size], directions[a]
            for i in range(size):
                out[i] = 0.0
            for j in range(0, d - 3, 4):
                p, q, r, s = v[j], v[j + 1], v[j + 2], v[j + 3]
                t, u, w, x = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
                for i in range(size):
                    out[i] = out[i] + p * t[i] + q * u[i] + r * w[i] + s * x[i]
            for j in range(d - d % 4, d):
                p, t = v[j], tile[j]
                for i in range(size):
                    out[i] += p * t[i]


@kernel()
def _window_sums(z: Array, bounds: Array, width: float, sums: Array) -> None:
    """sums[a, pair] = (count, hinge) of each pair of the sorted classes in z[a]."""
    classes, longest = len(bounds) - 1, 0
    for k in range(classes):
        longest = max(longest, bounds[k + 1] - bounds[k])
    places = np.empty((3, longest + 1), np.uint32)
    prefix = np.empty(longest + 1)
    for a in range(len(z)):
        for j in range(1, classes):
            second = z[a, bounds[j] + j : bounds[j + 1] + j + 1]
            _prefix_sums(second, prefix)
            for i in range(j):
                first = z[a, bounds[i] + i : bounds[i + 1] + i + 1]
                _merge(first, second, width, places[0], places[1], places[2])
                pair = i * (2 * classes - i - 1) // 2 + j - i - 1
                sums[a, pair, 0], sums[a, pair, 1] = _hinges(first, prefix, width, places)


@kernel()
def _prefix_sums(z: Array, prefix: Array) -> None:
    """Sums that grow outward from zero, so that a far outlier spoils none but its own."""
    n, zero = len(z) - 1, 0
    for j in range(n):
        zero += z[j] < 0
    prefix[zero] = total = 0.0
    for j in range(zero, n):
        total += z[j]
        prefix[j + 1] = total
    total = 0.0
    for j in range(zero - 1, -1, -1):
        total -= z[j]
        prefix[j] = total


@kernel()
def _merge(x: Array, z: Array, width: float, low: Array, middle: Array, high: Array) -> None:
    """For each x, how many z are under x − width, under x, and at most x + width."""
    one = np.uint64(1)
    i = j = k = p = q = r = np.uint64(0)
    for _ in range(len(x) + len(z) - 2):
        low[i], middle[j], high[k] = p, q, r
        a = np.uint64(z[p] < x[i] - width)
        b = np.uint64(z[q] < x[j])
        c = np.uint64(z[r] <= x[k] + width)
        p, q, r = p + a, q + b, r + c
        i, j, k = i + (one - a), j + (one - b), k + (one - c)


@kernel()
def _hinges(x: Array, prefix: Array, width: float, places: Array) -> tuple[int, float]:
    count, hinge = 0, 0.0
    for i in range(len(x) - 1):
        low, middle, high = places[0, i], places[1, i], places[2, i]
        below, above = np.int64(middle) - np.int64(low), np.int64(high) - np.int64(middle)
        under = prefix[middle] - prefix[low] - below * (x[i] - width)
        over = above * (x[i] + width) - (prefix[high] - prefix[middle])
        count += below + above
        hinge += under + over
    return count, hinge
