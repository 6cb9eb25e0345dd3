"""The ROC curves of a pack of replicates: their areas, precisions, best vertices and probes.

Every replicate walks the same rows in the same order, so with one replicate in each lane of a
vector, a prefix sum is one addition for each row and one cache miss serves the whole pack. No
operation is fused, so a replicate's result is the same in any lane and on any machine.

A *segment* is a stretch of vertices with few enough rows for their prefix sums to stay in L1, or
else one vertex with any number of rows. One pass finds each segment's own FP, TP and area, and
adding those up gives the *corners*: the curve at the segments' ends. That is all that the area
needs. The other reductions trace segments again from their corners, and visit only those that can
hold a best vertex or a probe. Each is a separate kernel, so a call compiles only what it asks for.

A *side* is the tuple (units, first, weights, ends) of a `Side`, in which `units` is None for a
range that starts at `first`. A *walk* is the tuple (negatives, positives, cuts), in which segment
s runs from vertex `cuts[s]` to vertex `cuts[s + 1]`. Corners are (3, segments + 1, PACK) for
each pack, with FP, TP and the area first. The scratch `sums` are (3, SEGMENT + 2, PACK) alike.
"""

from typing import Any

import numpy as np

from gpudisc.backends.numba.bootstrap.counts import PACK
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    any_less,
    as_doubles,
    if_less,
    load,
    pointer,
    prefetch,
    store,
    zeros,
)

# The most rows and vertices in a segment, whose sums then take 16 kB. It is also the mask that
# folds the rows of one long vertex into the same space, where only the last sum is read.
SEGMENT = 127
AHEAD = 128  # rows: enough to hide a trip to memory, and to bridge the other side's turn
FP, TP, AREA = range(3)
VERTEX, FLAGGED = 2, 3
AXES = {"fp": FP, "tp": TP, "vertex": VERTEX, "flagged": FLAGGED}
# For each lane: its next probe's coordinate, what its probes are shares of, and its segment's end.
TARGET, SCALE, REACH = range(3)


@inlined
def _load_row(array: np.ndarray, row: int) -> Any:
    """`array[row]` of a C-ordered (rows, PACK) array, as a vector."""
    return load(pointer(array, array), np.int64(row) * PACK, PACK)


@inlined
def _store_row(array: np.ndarray, row: int, value: Any) -> None:
    store(pointer(array, array), row * PACK, value)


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
    _store_row(sums, 0, total)
    start = pointer(counts, counts)
    for step in range(high - low):
        row = np.uint64(low + step)
        if units is None:
            unit = first + low + step
            later = unit + AHEAD
        else:
            unit, later = units[row], units[np.uint64(min(low + step + AHEAD, len(units) - 1))]
        prefetch(start, later * PACK)
        drawn = as_doubles(load(start, unit * PACK, PACK))
        total = total + (drawn if weights is None else drawn * weights[row])
        _store_row(sums, (step + 1) & SEGMENT, total)


@inlined
def _sum_rows(
    sums: np.ndarray, total: Any, counts: np.ndarray, side: tuple, start: int, stop: int
) -> tuple[np.ndarray, int]:
    """Add up a side's rows between two vertices, from `total` on, for `_at_vertex` to read."""
    units, first, weights, ends = side
    low = ends[start - 1] if start else 0
    _prefix_sums(sums, total, counts, low, ends[stop - 1], units, first, weights)
    return ends[start:stop], low


@inlined
def _slot(rows: tuple[np.ndarray, int], step: int) -> int:
    """Where a side's sum is after that step of the segment, counted from 0."""
    ends, low = rows
    # The ends are read in bursts too short for the hardware to follow.
    prefetch(pointer(ends, ends), np.int64(step) + 4 * SEGMENT)
    return (ends[step] - low) & SEGMENT


@inlined
def _at_vertex(sums: np.ndarray, rows: tuple[np.ndarray, int], step: Any) -> Any:
    return _load_row(sums, _slot(rows, step))


@bare_kernel
def sum_segments(
    corners: np.ndarray,  # written: in place of each corner, the segment that ends there
    counts: np.ndarray,  # (packs, units, PACK)
    walk: tuple,
    start: int,  # the jobs to do; each is one segment of one pack
    stop: int,
    sums: np.ndarray,  # (3, SEGMENT + 2, PACK), scratch
) -> None:
    negatives, positives, cuts = walk
    fps, tps = sums[FP], sums[TP]
    for job in range(start, stop):
        pack, segment = job // (len(cuts) - 1), job % (len(cuts) - 1)
        first, last = cuts[segment], cuts[segment + 1]
        fp = tp = area = zeros(pointer(sums, sums), PACK)
        negative_rows = _sum_rows(fps, fp, counts[pack], negatives, first, last)
        positive_rows = _sum_rows(tps, tp, counts[pack], positives, first, last)
        for step in range(last - first):
            next_fp, next_tp = (
                _at_vertex(fps, negative_rows, step),
                _at_vertex(tps, positive_rows, step),
            )
            area = area + (next_fp - fp) * (next_tp + tp)
            fp, tp = next_fp, next_tp
        _store_row(corners[pack, FP], segment + 1, fp)
        _store_row(corners[pack, TP], segment + 1, tp)
        _store_row(corners[pack, AREA], segment + 1, area * 0.5)


@bare_kernel
def join_segments(
    corners: np.ndarray,  # from `sum_segments`, turned into corners
    start: int,  # the packs to do
    stop: int,
    totals: np.ndarray,  # as in `Reductions`, written
    areas: np.ndarray,
    ordering: int,
    keep: bool,  # whether any corner but the last is wanted
) -> None:
    for pack in range(start, stop):
        fps, tps, swept = corners[pack, FP], corners[pack, TP], corners[pack, AREA]
        fp = tp = area = zeros(pointer(fps, fps), PACK)
        for corner in range(len(fps)):
            if corner:
                area = area + (_load_row(swept, corner) + _load_row(fps, corner) * tp)
                fp, tp = fp + _load_row(fps, corner), tp + _load_row(tps, corner)
            if keep or corner == len(fps) - 1:
                _store_row(fps, corner, fp)
                _store_row(tps, corner, tp)
                _store_row(swept, corner, area)
        for lane in range(min(PACK, len(areas) - pack * PACK)):
            replicate = pack * PACK + lane
            totals[replicate, ordering, FP] = fps[-1, lane]
            totals[replicate, ordering, TP] = tps[-1, lane]
            areas[replicate, ordering] = swept[-1, lane]


@inlined
def _revisit(
    sums: np.ndarray, corners: np.ndarray, counts: np.ndarray, walk: tuple, segment: int
) -> tuple[Any, Any]:
    """Both sides' sums through a segment, from its corner on."""
    negatives, positives, cuts = walk
    first, last = cuts[segment], cuts[segment + 1]
    return (
        _sum_rows(sums[FP], _load_row(corners[FP], segment), counts, negatives, first, last),
        _sum_rows(sums[TP], _load_row(corners[TP], segment), counts, positives, first, last),
    )


@bare_kernel
def sum_precision(
    parts: np.ndarray,  # (packs, segments, PACK), written
    corners: np.ndarray,
    counts: np.ndarray,
    walk: tuple,
    start: int,  # the jobs to do; each is one segment of one pack
    stop: int,
    sums: np.ndarray,  # scratch
    rises: np.ndarray,  # (SEGMENT + 1,) int64, scratch
) -> None:
    fps, tps, zero = sums[FP], sums[TP], zeros(pointer(sums, sums), PACK)
    for job in range(start, stop):
        pack, segment = job // parts.shape[1], job % parts.shape[1]
        negative_rows, positive_rows = _revisit(sums, corners[pack], counts[pack], walk, segment)
        # Division is the cost, so it is kept for the steps that have a positive row.
        (ends, end), found = positive_rows, np.uint64(0)
        for step in range(len(ends)):
            rises[found] = step
            found += np.uint64(ends[step] > end)
            end = ends[step]
        tp, total = _load_row(corners[pack, TP], segment), zero
        for rise in range(found):
            place = np.uint64(rises[rise])
            fp, next_tp = (
                _at_vertex(fps, negative_rows, place),
                _at_vertex(tps, positive_rows, place),
            )
            term = (next_tp - tp) * (next_tp / (next_tp + fp))
            total = total + if_less(zero, next_tp, term, zero)
            tp = next_tp
        _store_row(parts[pack], segment, total)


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
    found: np.ndarray,  # (3, PACK), scratch
) -> None:
    cuts, zero = walk[2], zeros(pointer(sums, sums), PACK)
    segments = len(cuts) - 1
    for job in range(start, stop):
        pack, number = job // len(objectives), job % len(objectives)
        fps, tps = corners[pack, FP], corners[pack, TP]
        gain, cost = zero + objectives[number, 0], zero + objectives[number, 1]
        if rates:
            gain, cost = gain * _load_row(fps, segments), cost * _load_row(tps, segments)
        floor = top = best_fp = best_tp = best_vertex = zero
        for corner in range(segments + 1):
            value = gain * _load_row(tps, corner) - cost * _load_row(fps, corner)
            floor = if_less(floor, value, value, floor)
        for segment in range(segments):
            # Rounding is monotone, so no vertex of the segment can exceed this.
            most = if_less(zero, gain, _load_row(tps, segment + 1), _load_row(tps, segment))
            least = if_less(zero, cost, _load_row(fps, segment), _load_row(fps, segment + 1))
            ceiling = gain * most - cost * least
            if not any_less(top, if_less(ceiling, floor, top, ceiling)):
                continue
            negative_rows, positive_rows = _revisit(
                sums, corners[pack], counts[pack], walk, segment
            )
            for step in range(cuts[segment + 1] - cuts[segment]):
                fp = _at_vertex(sums[FP], negative_rows, step)
                tp = _at_vertex(sums[TP], positive_rows, step)
                value = gain * tp - cost * fp
                best_fp = if_less(top, value, fp, best_fp)
                best_tp = if_less(top, value, tp, best_tp)
                best_vertex = if_less(top, value, cuts[segment] + step + 1, best_vertex)
                top = if_less(top, value, value, top)
        _store_row(found, FP, best_fp)
        _store_row(found, TP, best_tp)
        _store_row(found, VERTEX, best_vertex)
        for lane in range(min(PACK, len(best) - pack * PACK)):
            for part in range(3):
                best[pack * PACK + lane, ordering, number, part] = found[part, lane]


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
        _store_row(sums[part], SEGMENT + 1, _load_row(corners[part], segment))
    fps, tps, areas = sums[FP], sums[TP], sums[AREA]
    fp, tp, area = (
        _load_row(fps, SEGMENT + 1),
        _load_row(tps, SEGMENT + 1),
        _load_row(areas, SEGMENT + 1),
    )
    for step in range(len(negative_rows[0])):
        fp_slot, tp_slot = _slot(negative_rows, step), _slot(positive_rows, step)
        next_fp, next_tp = _load_row(fps, fp_slot), _load_row(tps, tp_slot)
        area = area + (next_fp - fp) * (next_tp + tp) * 0.5
        fp, tp = next_fp, next_tp
        _store_row(areas, step, area)
        slots[FP, step + 1], slots[TP, step + 1], slots[AREA, step + 1] = fp_slot, tp_slot, step


@inlined
def _last_within(
    found: np.ndarray,
    sums: np.ndarray,
    slots: np.ndarray,
    axis: int,
    length: int,
    targets: np.ndarray,
) -> None:
    """For each lane, the last of the first `length` vertices that is within its target, or 0.

    The lanes bisect in step, so that each one's waits overlap with the others'.
    """
    for lane in range(PACK):
        found[lane] = 0
    while length > 1:
        half = length >> 1
        for lane in range(PACK):
            vertex, part = np.uint64(found[lane] + half), np.uint64(axis != FP)
            value = sums[part, slots[part, vertex], lane]
            if axis == FLAGGED:
                value += sums[FP, slots[FP, vertex], lane]
            # The sign bit stands in for a comparison, which would be compiled to a branch.
            spare = np.float64(targets[lane] - value)
            found[lane] += half & ~(spare.view(np.int64) >> 63)
        length -= half


@inlined
def _at_corner(corners: np.ndarray, axis: int, corner: int) -> Any:
    if axis == FLAGGED:
        return _load_row(corners[FP], corner) + _load_row(corners[TP], corner)
    return _load_row(corners[axis], corner)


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
    floats: np.ndarray,  # (3, PACK), scratch
    integers: np.ndarray,  # (2 PACK,) or longer, scratch
) -> None:
    cuts, zero = walk[2], zeros(pointer(sums, sums), PACK)
    targets, scales, reaches = floats[TARGET], floats[SCALE], floats[REACH]
    done, vertices = integers[:PACK], integers[PACK:]
    for pack in range(start, stop):
        lanes, along = min(PACK, len(out) - pack * PACK), corners[pack]
        _store_row(
            floats, SCALE, zero + 1.0 if axis == VERTEX else _at_corner(along, axis, len(cuts) - 1)
        )
        for lane in range(PACK):
            done[lane] = 0
            targets[lane] = probes[0] * scales[lane] if lane < lanes else np.inf
        for segment in range(len(cuts) - 1):
            first, last = cuts[segment], cuts[segment + 1]
            reach = zero + last if axis == VERTEX else _at_corner(along, axis, segment + 1)
            if any_less(_load_row(floats, TARGET), reach):
                _store_row(floats, REACH, reach)
                _trace(sums, slots, corners[pack], counts[pack], walk, segment)
            while any_less(_load_row(floats, TARGET), reach):
                if axis != VERTEX:
                    _last_within(vertices, sums, slots, axis, last - first, targets)
                for lane in range(lanes):
                    if reaches[lane] > targets[lane]:
                        vertex = int(targets[lane]) - first if axis == VERTEX else vertices[lane]
                        pair = out[pack * PACK + lane, ordering, done[lane]]
                        for part in range(3):
                            pair[0, part] = sums[part, slots[part, np.uint64(vertex)], lane]
                            pair[1, part] = sums[part, slots[part, np.uint64(vertex + 1)], lane]
                        done[lane] += 1
                        more = done[lane] < len(probes)
                        targets[lane] = probes[done[lane]] * scales[lane] if more else np.inf
        for lane in range(lanes):
            for probe in range(done[lane], len(probes)):
                pair = out[pack * PACK + lane, ordering, probe]
                for part in range(3):
                    pair[0, part] = pair[1, part] = corners[pack, part, -1, lane]
