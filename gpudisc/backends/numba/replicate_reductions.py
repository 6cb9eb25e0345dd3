"""Precision, best vertices and probes, by tracing segments again from their corners.

The corners say which segments can hold a best vertex or a probe, and only those are visited.
Each reduction is a kernel of its own, so a call compiles only what it asks for. The terms and
layouts are those of `replicate_curves`.
"""

from typing import Any

import numpy as np

from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.replicate_curves import AREA, FP, SEGMENT, TP, at_vertex, slot, sum_rows
from gpudisc.backends.numba.replicate_lanes import (
    LANES,
    any_lane,
    load,
    spread,
    store,
    where,
)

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
