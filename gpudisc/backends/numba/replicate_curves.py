"""The curves of a pack of replicates, traced a segment at a time.

A *segment* is a stretch of vertices with few enough rows for their prefix sums to stay in L1, or
else one vertex with any number of rows. One pass finds each segment's own FP, TP and area, and
adding those up gives the *corners*: the curve at the segments' ends. That is all that the area
needs, and from its corner any segment can be traced again alone (see `replicate_reductions`).

A *side* is the tuple (units, first, weights, ends) of a `Side`, in which `units` is None for a
range that starts at `first`. A *walk* is the tuple (negatives, positives, cuts), in which segment
s runs from vertex `cuts[s]` to vertex `cuts[s + 1]`. Corners are (3, segments + 1, LANES) for
each pack, with FP, TP and the area first. The scratch `sums` are (3, SEGMENT + 2, LANES) alike.
"""

from typing import Any

import numpy as np

from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.replicate_lanes import (
    LANES,
    load,
    prefetch,
    spread,
    store,
)

# The most rows and vertices in a segment, whose sums then take 16 kB. It is also the mask that
# folds the rows of one long vertex into the same space, where only the last sum is read.
SEGMENT = 127
AHEAD = 128  # rows: enough to hide a trip to memory, and to bridge the other side's turn
FP, TP, AREA = range(3)


def most_segments(rows: int, vertices: int) -> int:
    """A bound for `cut_segments`: a segment is full of vertices, or overflows with the next."""
    return (2 * rows + vertices) // SEGMENT + 2


@bare_kernel
def cut_segments(negatives: np.ndarray, positives: np.ndarray, cuts: np.ndarray) -> int:
    """Fill `cuts` after its first 0, given each side's ends, and give the number of segments."""
    segments = vertex = rows = 0
    while vertex < len(negatives):
        last = min(vertex + SEGMENT, len(negatives)) - 1
        while last > vertex and negatives[last] + positives[last] - rows > SEGMENT:
            last -= 1
        vertex, rows = last + 1, negatives[last] + positives[last]
        segments += 1
        cuts[segments] = vertex
    return segments


@inlined
def _prefix_sums(
    sums: np.ndarray,
    total: Any,
    counts: np.ndarray,
    low: int,
    high: int,
    units: Any,
    first: int,
    weights: Any,
) -> None:
    store(sums, 0, total)
    for step in range(high - low):
        row = np.uint64(low + step)
        if units is None:
            prefetch(counts, first + low + step + AHEAD)
            drawn = load(counts, first + low + step)
        else:
            prefetch(counts, units[np.uint64(min(low + step + AHEAD, len(units) - 1))])
            drawn = load(counts, units[row])
        total = total + (drawn if weights is None else drawn * spread(weights[row]))
        store(sums, (step + 1) & SEGMENT, total)


@inlined
def sum_rows(
    sums: np.ndarray, total: Any, counts: np.ndarray, side: tuple, start: int, stop: int
) -> tuple[np.ndarray, int]:
    """Add up a side's rows between two vertices, from `total` on, for `at_vertex` to read."""
    units, first, weights, ends = side
    low = ends[start - 1] if start else 0
    _prefix_sums(sums, total, counts, low, ends[stop - 1], units, first, weights)
    return ends[start:stop], low


@inlined
def slot(rows: tuple[np.ndarray, int], step: int) -> int:
    """Where a side's sum is after that step of the segment, counted from 0."""
    ends, low = rows
    prefetch(ends, step + 4 * SEGMENT)  # read in bursts too short for the hardware to follow
    return (ends[step] - low) & SEGMENT


@inlined
def at_vertex(sums: np.ndarray, rows: tuple[np.ndarray, int], step: Any) -> Any:
    return load(sums, slot(rows, step))


@bare_kernel
def sum_segments(
    corners: np.ndarray,  # written: in place of each corner, the segment that ends there
    counts: np.ndarray,  # (packs, units, LANES)
    walk: tuple,
    start: int,  # the jobs to do; each is one segment of one pack
    stop: int,
    sums: np.ndarray,  # (3, SEGMENT + 2, LANES), scratch
) -> None:
    negatives, positives, cuts = walk
    fps, tps = sums[FP], sums[TP]
    for job in range(start, stop):
        pack, segment = job // (len(cuts) - 1), job % (len(cuts) - 1)
        first, last = cuts[segment], cuts[segment + 1]
        fp = tp = area = spread(0.0)
        negative_rows = sum_rows(fps, fp, counts[pack], negatives, first, last)
        positive_rows = sum_rows(tps, tp, counts[pack], positives, first, last)
        for step in range(last - first):
            next_fp, next_tp = (
                at_vertex(fps, negative_rows, step),
                at_vertex(tps, positive_rows, step),
            )
            area = area + (next_fp - fp) * (next_tp + tp)
            fp, tp = next_fp, next_tp
        store(corners[pack, FP], segment + 1, fp)
        store(corners[pack, TP], segment + 1, tp)
        store(corners[pack, AREA], segment + 1, area * spread(0.5))


@bare_kernel
def join_segments(
    corners: np.ndarray,  # from `sum_segments`, turned into corners
    start: int,  # the packs to do
    stop: int,
    totals: np.ndarray,  # as in `Reductions`, written
    areas: np.ndarray,
    ordering: int,
) -> None:
    for pack in range(start, stop):
        fps, tps, swept = corners[pack, FP], corners[pack, TP], corners[pack, AREA]
        fp = tp = area = spread(0.0)
        for corner in range(len(fps)):
            if corner:
                area = area + (load(swept, corner) + load(fps, corner) * tp)
                fp, tp = fp + load(fps, corner), tp + load(tps, corner)
            store(fps, corner, fp)
            store(tps, corner, tp)
            store(swept, corner, area)
        for lane in range(min(LANES, len(areas) - pack * LANES)):
            replicate = pack * LANES + lane
            totals[replicate, ordering, FP] = fps[-1, lane]
            totals[replicate, ordering, TP] = tps[-1, lane]
            areas[replicate, ordering] = swept[-1, lane]
