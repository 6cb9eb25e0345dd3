"""Close pairs of projections: project, sort each class, and merge.

For sorted classes x and z, the pairs within a width w of x[i] are the z between the places of
x[i] − w and x[i] + w. Those places, and that of x[i] itself, come from three merges without
branches. A merge waits on its own loads and comparisons, so the three share one loop, and compare
integer keys, which answer in half the time of floats. Each class is followed by +inf, which ends
its merges with no test of bounds. The sorting is NumPy's, which uses SIMD and releases the
interpreter lock.
"""

from itertools import pairwise

import numpy as np

from gpudisc.backends.numba.jit import kernel
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import parallel_map, spans, thread_count

SPAN_ROWS = 2**15  # for one matrix product
TASK_CELLS = 2**16  # projections for a task: they stay in L2, and take well over its overhead
GROUP_DIRECTIONS = 8  # at least this many directions share a read of the block ...
MOST_CELLS = 2**23  # ... if the projections of all threads fit in 64 MB


@one_blas_thread()
def close_pairs(
    block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    block, bounds, directions = to_host(block), np.array(bounds, np.int64), to_host(directions)
    rows, classes, threads = len(block), len(bounds) - 1, thread_count()
    sums = np.empty((len(directions), classes * (classes - 1) // 2, 2))

    def run(group: slice) -> None:
        _group_sums(block, bounds, directions[group], float(width), sums[group])

    held = max(1, MOST_CELLS // rows)
    if min(held, len(directions)) >= GROUP_DIRECTIONS * threads:
        parallel_map(run, spans(len(directions), max(GROUP_DIRECTIONS, TASK_CELLS // rows)))
    else:  # the threads share each group instead
        for group in spans(len(directions), held):
            run(group)
    return sums[..., 0], sums[..., 1]


def _group_sums(block: Array, bounds: Array, directions: Array, width: float, sums: Array) -> None:
    classes = list(enumerate(pairwise(bounds.tolist())))
    z = np.empty((len(directions), len(block) + len(classes)))
    z[:, bounds[1:] + np.arange(len(classes))] = np.inf
    homes = [(block[start:stop], z[:, start + k : stop + k]) for k, (start, stop) in classes]
    pieces = [
        (rows[span].T, home[:, span])
        for rows, home in homes
        for span in spans(len(rows), SPAN_ROWS)
    ]
    parallel_map(lambda piece: np.matmul(directions, piece[0], out=piece[1]), pieces)
    parts = spans(len(z), max(1, TASK_CELLS // len(block)))
    parallel_map(np.ndarray.sort, [home[part] for part in parts for _, home in homes])
    room = int(np.diff(bounds).max()) + 1

    def merge(part: slice) -> None:
        # NumPy asks for huge pages, where a kernel's own arrays would fault at every 4 kB.
        scratch = np.empty((3, room), np.uint32), np.empty((4, room), np.int64), np.empty(room)
        _window_sums(z[part], bounds, width, *scratch, sums[part])

    parallel_map(merge, parts)


@kernel()
def _window_sums(
    z: Array, bounds: Array, width: float, places: Array, keys: Array, prefix: Array, sums: Array
) -> None:
    """sums[a, pair] = (count, hinge) of each pair of the sorted classes in z[a]."""
    classes = len(bounds) - 1
    for a in range(len(z)):
        for j in range(1, classes):
            second = z[a, bounds[j] + j : bounds[j + 1] + j + 1]
            _prefix_sums(second, prefix)
            _keys(second, 0.0, keys[3])
            for i in range(j):
                first = z[a, bounds[i] + i : bounds[i + 1] + i + 1]
                for side in range(3):
                    _keys(first, (side - 1) * width, keys[side])
                _merge(keys, len(first) + len(second) - 2, places)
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
def _keys(x: Array, shift: float, keys: Array) -> None:
    """Integers in the order of x + shift, with −0 equal to 0."""
    for i in range(len(x)):
        bits = np.float64(x[i] + shift).view(np.int64)
        keys[i] = -(bits & 0x7FFF_FFFF_FFFF_FFFF) if bits < 0 else bits


@kernel()
def _merge(keys: Array, steps: int, places: Array) -> None:
    """For each x, how many z are under x − width, under x, and at most x + width."""
    left, x, right, z = keys[0], keys[1], keys[2], keys[3]
    low, middle, high = places[0], places[1], places[2]
    one = np.uint64(1)
    i = j = k = p = q = r = np.uint64(0)
    for _ in range(steps):
        low[i], middle[j], high[k] = p, q, r
        a, b, c = np.uint64(z[p] < left[i]), np.uint64(z[q] < x[j]), np.uint64(z[r] <= right[k])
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
        count += int(below + above)
        hinge += under + over
    return count, hinge
