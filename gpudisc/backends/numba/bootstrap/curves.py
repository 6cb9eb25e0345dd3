"""Precision, best vertices and probes, by tracing segments again from their corners.

The corners say which segments can hold a best vertex or a probe, and only those are visited.
Each reduction is a kernel of its own, so a call compiles only what it asks for. The terms and
layouts are those of `replicate_curves`.

The curves of a pack of replicates, traced a segment at a time.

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

from gpudisc.backends.numba.bootstrap.lanes import (
    LANES,
    any_lane,
    load,
    prefetch,
    spread,
    store,
    where,
)
from gpudisc.backends.numba.jit import bare_kernel, inlined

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


VERTEX = 2
AXES = {"fp": FP, "tp": TP, "vertex": VERTEX}
# For each lane: its next probe's coordinate, what its probes are shares of, and its segment's end.
TARGET, SCALE, REACH = range(3)


@inlined
def _revisit(
    sums: np.ndarray, corners: np.ndarray, counts: np.ndarray, walk: tuple, segment: int
) -> tuple[Any, Any]:
    """Both sides' sums through a segment, from its corner on."""
    negatives, positives, cuts = walk
    first, last = cuts[segment], cuts[segment + 1]
    return (
        sum_rows(sums[FP], load(corners[FP], segment), counts, negatives, first, last),
        sum_rows(sums[TP], load(corners[TP], segment), counts, positives, first, last),
    )


@inlined
def _greater(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


@bare_kernel
def sum_precision(
    parts: np.ndarray,  # (packs, segments, LANES), written
    corners: np.ndarray,
    counts: np.ndarray,
    walk: tuple,
    start: int,  # the jobs to do; each is one segment of one pack
    stop: int,
    sums: np.ndarray,  # scratch
    rises: np.ndarray,  # (SEGMENT + 1,) int64, scratch
) -> None:
    fps, tps, zero = sums[FP], sums[TP], spread(0.0)
    for job in range(start, stop):
        pack, segment = job // parts.shape[1], job % parts.shape[1]
        negative_rows, positive_rows = _revisit(sums, corners[pack], counts[pack], walk, segment)
        # Division is the cost, so it is kept for the steps that have a positive row.
        (ends, end), found = positive_rows, np.uint64(0)
        for step in range(len(ends)):
            rises[found] = step
            found += np.uint64(ends[step] > end)
            end = ends[step]
        tp, total = load(corners[pack, TP], segment), zero
        for rise in range(found):
            place = np.uint64(rises[rise])
            fp, next_tp = at_vertex(fps, negative_rows, place), at_vertex(tps, positive_rows, place)
            total = total + where(next_tp > zero, (next_tp - tp) * (next_tp / (next_tp + fp)), zero)
            tp = next_tp
        store(parts[pack], segment, total)


@bare_kernel
def find_best(
    best: np.ndarray,  # as in `Reductions`, written
    ordering: int,
    objectives: np.ndarray,  # (objectives, 2)
    rates: bool,
    corners: np.ndarray,
    counts: np.ndarray,
    walk: tuple,
    start: int,  # the jobs to do; each is one objective of one pack
    stop: int,
    sums: np.ndarray,  # scratch
    found: np.ndarray,  # (3, LANES), scratch
) -> None:
    cuts, zero = walk[2], spread(0.0)
    segments = len(cuts) - 1
    for job in range(start, stop):
        pack, number = job // len(objectives), job % len(objectives)
        fps, tps = corners[pack, FP], corners[pack, TP]
        gain, cost = spread(objectives[number, 0]), spread(objectives[number, 1])
        if rates:
            gain, cost = gain * load(fps, segments), cost * load(tps, segments)
        floor = top = best_fp = best_tp = best_vertex = zero
        for corner in range(segments + 1):
            floor = _greater(gain * load(tps, corner) - cost * load(fps, corner), floor)
        for segment in range(segments):
            # Rounding is monotone, so no vertex of the segment can exceed this.
            most = where(gain > zero, load(tps, segment + 1), load(tps, segment))
            least = where(cost > zero, load(fps, segment), load(fps, segment + 1))
            ceiling = gain * most - cost * least
            if not any_lane((ceiling >= floor) & (ceiling > top)):
                continue
            negative_rows, positive_rows = _revisit(
                sums, corners[pack], counts[pack], walk, segment
            )
            for step in range(cuts[segment + 1] - cuts[segment]):
                fp = at_vertex(sums[FP], negative_rows, step)
                tp = at_vertex(sums[TP], positive_rows, step)
                value = gain * tp - cost * fp
                better = value > top
                top = where(better, value, top)
                best_fp, best_tp = where(better, fp, best_fp), where(better, tp, best_tp)
                best_vertex = where(better, spread(cuts[segment] + step + 1), best_vertex)
        store(found, FP, best_fp)
        store(found, TP, best_tp)
        store(found, VERTEX, best_vertex)
        for lane in range(min(LANES, len(best) - pack * LANES)):
            for part in range(3):
                best[pack * LANES + lane, ordering, number, part] = found[part, lane]


@inlined
def _trace(
    sums: np.ndarray,
    slots: np.ndarray,
    corners: np.ndarray,
    counts: np.ndarray,
    walk: tuple,
    segment: int,
) -> None:
    """Put FP, TP and the area at a segment's vertex v, from 0, in `sums[part, slots[part, v]]`."""
    negative_rows, positive_rows = _revisit(sums, corners, counts, walk, segment)
    for part in range(3):
        slots[part, 0] = SEGMENT + 1
        store(sums[part], SEGMENT + 1, load(corners[part], segment))
    fps, tps, areas = sums[FP], sums[TP], sums[AREA]
    fp, tp, area = load(fps, SEGMENT + 1), load(tps, SEGMENT + 1), load(areas, SEGMENT + 1)
    for step in range(len(negative_rows[0])):
        fp_slot, tp_slot = slot(negative_rows, step), slot(positive_rows, step)
        next_fp, next_tp = load(fps, fp_slot), load(tps, tp_slot)
        area = area + (next_fp - fp) * (next_tp + tp) * spread(0.5)
        fp, tp = next_fp, next_tp
        store(areas, step, area)
        slots[FP, step + 1], slots[TP, step + 1], slots[AREA, step + 1] = fp_slot, tp_slot, step


@inlined
def _last_within(
    found: np.ndarray, values: np.ndarray, slots: np.ndarray, length: int, targets: np.ndarray
) -> None:
    """For each lane, the last of the first `length` vertices that is within its target, or 0.

    The lanes bisect in step, so that each one's waits overlap with the others'.
    """
    for lane in range(LANES):
        found[lane] = 0
    while length > 1:
        half = length >> 1
        for lane in range(LANES):
            # The sign bit stands in for a comparison, which would be compiled to a branch.
            spare = np.float64(targets[lane] - values[slots[np.uint64(found[lane] + half)], lane])
            found[lane] += half & ~(spare.view(np.int64) >> 63)
        length -= half


@bare_kernel
def read_probes(
    out: np.ndarray,  # `Reductions.probes`, written
    ordering: int,
    probes: np.ndarray,
    axis: int,
    corners: np.ndarray,
    counts: np.ndarray,
    walk: tuple,
    start: int,  # the packs to do
    stop: int,
    sums: np.ndarray,  # scratch
    slots: np.ndarray,  # (3, SEGMENT + 1) uint32, scratch
    floats: np.ndarray,  # (3, LANES), scratch
    integers: np.ndarray,  # (2 LANES,) or longer, scratch
) -> None:
    cuts = walk[2]
    targets, scales, reaches = floats[TARGET], floats[SCALE], floats[REACH]
    done, vertices = integers[:LANES], integers[LANES:]
    for pack in range(start, stop):
        lanes, along = min(LANES, len(out) - pack * LANES), corners[pack, axis]
        store(floats, SCALE, spread(1.0) if axis == VERTEX else load(along, len(cuts) - 1))
        for lane in range(LANES):
            done[lane] = 0
            targets[lane] = probes[0] * scales[lane] if lane < lanes else np.inf
        for segment in range(len(cuts) - 1):
            first, last = cuts[segment], cuts[segment + 1]
            reach = spread(last) if axis == VERTEX else load(along, segment + 1)
            if any_lane(reach > load(floats, TARGET)):
                store(floats, REACH, reach)
                _trace(sums, slots, corners[pack], counts[pack], walk, segment)
            while any_lane(reach > load(floats, TARGET)):
                if axis != VERTEX:
                    _last_within(vertices, sums[axis], slots[axis], last - first, targets)
                for lane in range(lanes):
                    if reaches[lane] > targets[lane]:
                        vertex = int(targets[lane]) - first if axis == VERTEX else vertices[lane]
                        pair = out[pack * LANES + lane, ordering, done[lane]]
                        for part in range(3):
                            pair[0, part] = sums[part, slots[part, np.uint64(vertex)], lane]
                            pair[1, part] = sums[part, slots[part, np.uint64(vertex + 1)], lane]
                        done[lane] += 1
                        more = done[lane] < len(probes)
                        targets[lane] = probes[done[lane]] * scales[lane] if more else np.inf
        for lane in range(lanes):
            for probe in range(done[lane], len(probes)):
                pair = out[pack * LANES + lane, ordering, probe]
                for part in range(3):
                    pair[0, part] = pair[1, part] = corners[pack, part, -1, lane]
