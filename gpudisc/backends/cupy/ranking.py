"""Orderings and placements, by `kernels/rank.cu` and CuPy's radix sort."""

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.kernels import c_type
from gpudisc.backends.cupy.transfer import upload
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.ordering import (
    CumulativeCounts,
    Ordering,
    PlacementSums,
    sorted_weights,
)
from gpudisc.inputs.arrays import Array
from gpudisc.inputs.deterministic_sums import running_total

THREADS = 256
SPLIT_ROWS = 1024


def _blocks(threads: int) -> int:
    return -(-threads // THREADS)


def rank(gpu: Device, scores: Array, positive: Array, reverse: bool, rows: bool) -> Ordering:
    xp, dtype, n = gpu.xp, scores.dtype, len(scores)
    key = np.dtype(f"u{dtype.itemsize}")
    bits, mask = upload(gpu, scores).view(key), upload(gpu, positive).view(np.uint8)
    counts = xp.zeros(n // SPLIT_ROWS + 1, np.int64)
    grid = _blocks(32 * len(counts))
    gpu.launch("count_positives", grid, THREADS, mask, n, counts)
    through = counts.cumsum()
    negatives = n - int(gpu.fetch(through[-1:])[0])

    infinity = np.array(np.inf, dtype).view(key) if dtype.kind == "f" else 0
    keys, numbers = xp.empty(n, key), xp.empty(n, np.int64) if rows else None
    not_a_number = xp.zeros(1, np.int32)
    given = bits, bits.strides[0] // key.itemsize, mask, n, through, negatives, infinity, reverse
    gpu.launch(f"split<{c_type(key)}>", grid, THREADS, *given, keys, numbers, not_a_number)
    del bits, given  # the sort can use the memory of uploaded scores
    sides = slice(0, negatives), slice(negatives, n)
    for side in sides:
        if numbers is None:
            keys[side].sort()
        else:
            order = keys[side].argsort()
            keys[side], numbers[side] = keys[side][order], numbers[side][order]
    if gpu.fetch(not_a_number)[0]:
        raise NotFinite
    kept = None if numbers is None else (numbers[sides[0]], numbers[sides[1]])
    return Ordering((keys[sides[0]], keys[sides[1]]), kept, dtype, reverse)


def _search(gpu: Device, name: str, keys: Array, others: Array) -> tuple[str, int, Array]:
    """The kernel that looks up each key among the others, its grid, and where it should look."""
    kernel, tiles = f"{name}<{c_type(keys.dtype)}>", _blocks(len(keys))
    windows = gpu.xp.empty((tiles, 2), np.int64)
    finder = f"find_windows<{c_type(keys.dtype)}>"
    gpu.launch(finder, _blocks(tiles), THREADS, keys, len(keys), others, len(others), windows)
    return kernel, min(tiles, gpu.resident_blocks(kernel, THREADS)), windows


def placement_sums(gpu: Device, ordering: Ordering) -> PlacementSums:
    started = []
    for keys, others in ordering.keys, ordering.keys[::-1]:
        kernel, grid, windows = _search(gpu, "placement_sums", keys, others)
        sums = gpu.xp.empty((grid, 3), np.uint64)
        gpu.launch(kernel, grid, THREADS, keys, len(keys), others, len(others), windows, sums)
        started.append(sums)
    sizes = [len(keys) for keys in ordering.keys]
    (_, low), (wins, high) = map(_total_and_scatter, map(gpu.fetch, started), sizes)
    return PlacementSums.of_rows(sizes[0], sizes[1], wins, (low, high))


def _total_and_scatter(sums: np.ndarray, count: int) -> tuple[float, float]:
    """A class's total placement and its scatter, from sums of twice the placements."""
    if count == 0:
        return 0.0, 0.0
    total, centre = sum(sums[:, 0].tolist()), int(sums[0, 1])
    squares = float(sums[:, 2].view(np.float64).sum())
    return total / 2, max(0.0, squares - (total - count * centre) ** 2 / count) / 4


def placements(gpu: Device, ordering: Ordering, weights: Array | None) -> Array:
    assert ordering.rows is not None
    result = gpu.xp.empty(sum(map(len, ordering.keys)))
    ranked = None if weights is None else sorted_weights(ordering, upload(gpu, weights))
    for own, other in (0, 1), (1, 0):
        keys, others = ordering.keys[own], ordering.keys[other]
        cumulative = None if ranked is None else running_total(ranked[other])
        kernel, grid, windows = _search(gpu, "placements", keys, others)
        given = keys, len(keys), others, windows, ordering.rows[own], cumulative
        gpu.launch(kernel, grid, THREADS, *given, result)
    return result


def table(gpu: Device, ordering: Ordering) -> CumulativeCounts:
    xp = gpu.xp
    distinct = xp.unique(xp.concatenate(ordering.keys))[::-1].copy()
    negatives, positives = (len(keys) - xp.searchsorted(keys, distinct) for keys in ordering.keys)
    keys = ~distinct if ordering.reverse else distinct
    sign = keys.dtype.type(1 << 8 * keys.itemsize - 1)
    bits = keys ^ sign
    if ordering.dtype.kind == "f":
        bits = xp.where(keys < sign, (sign - keys) | sign, bits)
    return CumulativeCounts(bits.view(ordering.dtype), negatives, positives)
