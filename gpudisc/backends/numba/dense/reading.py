"""Reads a few rows of a block into cache, as doubles, in the order that a kernel wants.

Kernels are given addresses and strides rather than arrays. Type, layout and flags are then
decided at run time, once for each vector, and each kernel is compiled once for them all. The gaps
of a `Filled` block are filled and marked here too, while its rows are in cache.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types

from gpudisc.backends.numba.jit import inlined
from gpudisc.backends.numba.simd import (
    INDEX,
    INT32,
    LANES,
    Vector,
    alike,
    at,
    call,
    first_lanes,
    instruction,
    keep_rolled,
    load,
    nothing,
    place,
    pointer,
    store,
    suffix,
    touch,
    transposed,
    zeros,
)
from gpudisc.backends.numba.tasks import address
from gpudisc.inputs.blocks import Filled

BlockLayout: TypeAlias = tuple[int, int, int, int, int, int, tuple[int, int, int, int]]
"""A block's address, its strides between rows and between columns, its columns, a cell's bytes,
the bytes by which to prefetch ahead, and its gaps. Those are the columns that are stored, the
addresses of their fills (or 0) and of the marked ones, and how many of the first are all marked."""

LabelAddresses: TypeAlias = tuple[int, int, int]
"""The codes' address, a code's bytes, and the weights' address or 0."""

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_VECTOR = Vector(types.float64, LANES)

# Prefetching runs ahead by what memory delivers during its own latency, and by at least so many
# rows. A block stored by columns needs more, since the processor cannot follow so many streams.
AHEAD_BYTES, AHEAD_ROWS, AHEAD_ROWS_BY_COLUMN = 8192, 32, 96


def layout_of(block: np.ndarray | Filled) -> BlockLayout:
    if isinstance(block, Filled):
        start, stride, step, stored, size, ahead, _ = layout_of(block.values)
        leading = int((block.marked == np.arange(len(block.marked))).sum())
        gaps = stored, address(block.fills), address(block.marked), leading
        return start, stride, step, block.shape[1], size, ahead, gaps
    assert block.dtype in (np.float64, np.float32)
    (stride, step), columns, size = block.strides, block.shape[1], block.itemsize
    least = AHEAD_ROWS if abs(stride) > abs(step) else AHEAD_ROWS_BY_COLUMN
    ahead = stride * max(least, AHEAD_BYTES // (columns * size))
    return address(block), stride, step, columns, size, ahead, (columns, 0, 0, 0)


def label_addresses(codes: np.ndarray, weights: np.ndarray | None) -> LabelAddresses:
    assert codes.itemsize in (1, 4) and codes.flags.c_contiguous
    assert weights is None or (weights.dtype == np.float64 and weights.flags.c_contiguous)
    return address(codes), codes.itemsize, 0 if weights is None else address(weights)


@inlined
def code_of(labels: LabelAddresses, row: int) -> Any:
    codes, size, _ = labels
    if size == 1:
        return np.int64(pointer(codes, np.uint8)[row])
    return np.int64(pointer(codes, np.int32)[row])


@inlined
def weight_of(labels: LabelAddresses, row: int) -> float:
    return pointer(labels[2], np.float64)[row] if labels[2] else 1.0


def _either(builder: Any, condition: Any, emit: Any) -> list[Any]:
    """Branch to `emit(True)` or `emit(False)`, each of which gives a list of vectors."""
    branches = []
    with builder.if_else(condition) as cases:
        for case, holds in zip(cases, (True, False), strict=True):
            with case:
                branches.append((emit(holds), builder.block))
    merged = [builder.phi(_DOUBLES) for _ in branches[0][0]]
    for values, block in branches:
        for phi, value in zip(merged, values, strict=True):
            phi.add_incoming(value, block)
    return merged


def _widened(builder: Any, size: Any, emit: Any) -> list[Any]:
    """The vectors `emit(kind)`, as doubles, where `kind` is a vector of cells of that size."""

    def of_type(double: bool) -> list[Any]:
        vectors = emit(_DOUBLES if double else ir.VectorType(ir.FloatType(), LANES))
        return [builder.fpext(vector, _DOUBLES) for vector in vectors]

    return _either(builder, builder.icmp_signed("==", size, INDEX(8)), of_type)


def _runs(builder: Any, starts: list[Any], count: Any, size: Any) -> list[Any]:
    """The adjacent cells at each address. Those after the first `count` are zero, and not read."""

    def run(start: Any, kind: Any, whole: bool) -> Any:
        start = builder.inttoptr(start, kind.as_pointer())
        if whole:
            return builder.load(start, align=1)
        mask, name = first_lanes(builder, count, LANES), f"llvm.masked.load.{suffix(kind)}.p0"
        return call(builder, name, kind, start, INT32(1), mask, kind(None))

    def runs(whole: bool) -> list[Any]:
        return _widened(builder, size, lambda kind: [run(start, kind, whole) for start in starts])

    return _either(builder, builder.icmp_signed(">=", count, INDEX(LANES)), runs)


def _steps(builder: Any, start: Any, stride: Any, count: Any) -> list[Any]:
    """An address for each lane. Lanes after the first `count` repeat the first."""
    inside = (builder.icmp_signed("<", INDEX(i), count) for i in range(LANES))
    offsets = (builder.mul(stride, INDEX(i)) for i in range(LANES))
    pairs = zip(inside, offsets, strict=True)
    return [builder.add(start, builder.select(ok, offset, INDEX(0))) for ok, offset in pairs]


@instruction(lambda *_: _VECTOR)
def _adjacent(builder: Any, start: Any, count: Any, size: Any, ahead: Any) -> Any:
    touch(builder, start, ahead)
    return _runs(builder, [start], count, size)[0]


@instruction(lambda *_: _VECTOR)
def _scattered(builder: Any, start: Any, stride: Any, count: Any, size: Any, ahead: Any) -> Any:
    steps = _steps(builder, start, stride, count)

    def gathered(kind: Any) -> list[Any]:
        vector = kind(None)
        for lane, step in enumerate(steps):
            cell = builder.load(builder.inttoptr(step, kind.element.as_pointer()), align=1)
            vector = builder.insert_element(vector, cell, INT32(lane))
        return [vector]

    for step in steps:
        touch(builder, step, ahead)
    return _widened(builder, size, gathered)[0]


@instruction(nothing)
def _transpose(
    builder: Any,
    start: Any,
    stride: Any,
    runs: Any,
    count: Any,
    size: Any,
    ahead: Any,
    out: Any,
    gap: Any,
) -> None:
    """Turn `runs` runs of `count` adjacent cells into LANES vectors, stored `gap` apart."""
    starts = _steps(builder, start, stride, runs)
    for step in starts:
        touch(builder, step, ahead)
    square = _runs(builder, starts, count, size)
    for i, vector in enumerate(transposed(builder, square)):
        builder.store(vector, place(builder, out, builder.mul(gap, INDEX(i)), LANES), align=8)


@inlined
def _copy(start: int, size: int, ahead: int, lines: Any, along: Any, out: Any) -> None:
    """Copy lines of cells as vectors along each line, filling the last vector with finite values.

    `lines` and `along` are each a count, a stride in the block and a gap in `out`: between lines,
    and between a line's vectors. `out` needs room for a multiple of LANES lines.
    """
    (count, line_stride, line_gap), (length, stride, gap) = lines, along
    vectors = (length + LANES - 1) // LANES
    if stride == size:
        for line in range(count):
            for v in range(vectors):
                cell = start + line * line_stride + v * LANES * size
                store(
                    out, line * line_gap + v * gap, _adjacent(cell, length - v * LANES, size, ahead)
                )
    elif line_stride == size:
        for v in range(vectors):
            for line in range(0, count, LANES):
                cell, left = start + line * size + v * LANES * stride, length - v * LANES
                target = at(out, line * line_gap + v * gap)
                _transpose(cell, stride, left, count - line, size, ahead, target, line_gap)
    else:
        for line in range(count):
            for v in range(vectors):
                cell, left = start + line * line_stride + v * LANES * stride, length - v * LANES
                store(out, line * line_gap + v * gap, _scattered(cell, stride, left, size, ahead))


@instruction(lambda *_: _VECTOR)
def _if_nan(builder: Any, values: Any, then: Any, otherwise: Any) -> Any:
    values, then, otherwise = alike(builder, values, then, otherwise)
    return builder.select(builder.fcmp_unordered("uno", values, values), then, otherwise)


@inlined
def _fill_rows(layout: BlockLayout, rows: int, out: Any, gap: int, panel_gap: int) -> None:
    """Put the indicators after the columns that `read_rows` has copied, and fill those columns."""
    columns, (stored, fills, marked, leading) = layout[3], layout[6]
    panels, last = (stored + LANES - 1) // LANES, (columns - 1) // LANES
    if last >= panels:
        for r in range(rows):
            store(out, r * gap + last * panel_gap, zeros(out, LANES))
    # A panel's indicators are stored as one vector if they lie together in `out`.
    whole = leading // LANES if panel_gap == LANES or stored % LANES == 0 else 0
    for i in range(whole * LANES, columns - stored):
        j, k = pointer(marked, np.int64)[i], stored + i
        source = at(out, j // LANES * panel_gap + j % LANES)
        target = at(out, k // LANES * panel_gap + k % LANES)
        for r in range(rows):
            keep_rolled()
            target[r * gap] = source[r * gap] != source[r * gap]
    marks = at(out, stored // LANES * panel_gap + stored % LANES)
    for p in range(panels - 1, -1, -1):
        fill = _adjacent(fills + 8 * LANES * p, stored - LANES * p, 8, 0)
        for r in range(rows):
            cell = r * gap + p * panel_gap
            values = load(out, cell, LANES)
            store(out, cell, _if_nan(values, fill, values))
            if p < whole:
                store(marks, cell, _if_nan(values, 1.0, 0.0))


@inlined
def _fill_columns(layout: BlockLayout, rows: int, out: Any, gap: int) -> None:
    """As `_fill_rows`, for the columns that `read_columns` has copied."""
    columns, (stored, fills, marked, _) = layout[3], layout[6]
    for i in range(columns - stored):
        source, target = at(out, pointer(marked, np.int64)[i] * gap), at(out, (stored + i) * gap)
        for r in range(0, rows, LANES):
            store(target, r, _if_nan(load(source, r, LANES), 1.0, 0.0))
    for j in range(stored):
        for r in range(0, rows, LANES):
            values = load(out, j * gap + r, LANES)
            store(out, j * gap + r, _if_nan(values, pointer(fills, np.float64)[j], values))


@inlined
def read_rows(
    layout: BlockLayout, first: int, rows: int, out: Any, gap: int, panel_gap: int
) -> None:
    """Put columns LANES p and on of row `first` + r in the vector at out[r gap + p panel_gap]."""
    start, stride, step, _, size, ahead, (columns, fills, _, _) = layout
    lines, along = (rows, stride, gap), (columns, step, panel_gap)
    _copy(start + first * stride, size, ahead, lines, along, out)
    if fills:
        _fill_rows(layout, rows, out, gap, panel_gap)


@inlined
def view_rows(layout: BlockLayout, first: int, rows: int, stop: int, spare: Any, width: int) -> Any:
    """A pointer to the rows as doubles, the cells between rows, and the cells to prefetch ahead.

    Each row may be read on to `width`, which is why the last few before `stop` are always copied.
    """
    start, stride, step, _, size, ahead, (_, fills, _, _) = layout
    plain = not fills and step == size == 8 and stride > 0 and stride % 8 == 0
    if plain and first + rows + LANES <= stop:
        return pointer(start + first * stride, np.float64), stride // 8, ahead // 8
    read_rows(layout, first, rows, spare, width, LANES)
    return spare, width, 0


@inlined
def read_columns(layout: BlockLayout, first: int, rows: int, out: Any, gap: int) -> None:
    """Put column j of row `first` + r at out[j gap + r]."""
    start, stride, step, _, size, ahead, (columns, fills, _, _) = layout
    lines, along = (columns, step, gap), (rows, stride, LANES)
    _copy(start + first * stride, size, ahead, lines, along, out)
    if fills:
        _fill_columns(layout, rows, out, gap)
