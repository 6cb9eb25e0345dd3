"""Scores, a strip of rows at a time.

A strip is transposed into cache with one row in each lane, so that the products, the squares and
the softmax all run on whole vectors, however few the columns or classes.
"""

from typing import Any, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpudisc.backends.numba.dense.reading import BlockLayout, layout_of, read_columns
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    INDEX,
    LANES,
    STRIP,
    Vector,
    at,
    exp,
    fma,
    fused,
    head,
    if_less,
    instruction,
    load,
    log1p,
    padded,
    place,
    pointer,
    shuffle,
    store,
    strip_rows,
    total,
    touch,
    zeros,
)
from gpudisc.backends.numba.tasks import MOST_CYCLES, Scratch, address, keeping_alive, task_count
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.dense import Linear, Output, Scorer, result_layout
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import parallel_map, spans

HEIGHT = 6  # rows of a matrix multiplied at once, which takes three quarters of the registers

OUTPUTS = get_args(Output)
RAW, LOG_ODDS, PROBA, LABEL = (
    OUTPUTS.index(name) for name in ("raw", "log_odds", "proba", "label")
)


def _strips(matrix: Any, _: Any, __: Any, strip: Any, ___: Any, lanes: Any, height: Any) -> Any:
    return types.UniTuple(Vector(strip.dtype, lanes.literal_value), height.literal_value)


@instruction(_strips)
def _multiply(
    builder: Any,
    matrix: Any,
    stride: Any,
    rows: Any,
    strip: Any,
    depth: Any,
    lanes: Any,
    height: Any,
) -> Any:
    """The first `rows` × `depth` of a matrix times the strip; more strips fill up to `height`."""
    kind = ir.VectorType(strip.type.pointee, lanes.constant)
    sums, starts = [], []
    for i in map(INDEX, range(height.constant)):
        row = builder.select(builder.icmp_signed("<", i, rows), i, INDEX(0))
        starts.append(builder.gep(matrix, [builder.mul(row, stride)]))
        sums.append(cgutils.alloca_once_value(builder, kind(None)))
    with cgutils.for_range(builder, depth) as loop:
        column = place(builder, strip, builder.mul(loop.index, lanes), lanes.constant)
        vector = builder.load(column, align=4)
        if height.constant > 1:
            # The rows to be multiplied next are too short for the processor to prefetch itself.
            below = builder.add(rows, builder.and_(loop.index, INDEX(7)))
            touch(builder, matrix, builder.add(builder.mul(below, stride), loop.index))
        for start, running in zip(starts, sums, strict=True):
            cell = builder.load(builder.gep(start, [loop.index]))
            builder.store(fused(builder, cell, vector, builder.load(running)), running)
    return [builder.load(running) for running in sums]


@instruction(lambda first, _: Vector(first.dtype, 2 * first.lanes))
def _interleave(builder: Any, first: Any, second: Any) -> Any:
    lanes = first.type.count
    return shuffle(builder, first, second, [i // 2 + i % 2 * lanes for i in range(2 * lanes)])


@inlined
def _centre(strip: Any, centre: Any, d: int, out: Any) -> None:
    lanes = strip_rows(out)
    for j in range(d):
        store(out, j * lanes, load(strip, j * lanes, lanes) - centre[j])


@inlined
def _linear(weights: Any, offsets: Any, m: int, d: int, centred: Any, out: Any) -> None:
    lanes = strip_rows(out)
    if m == 1:
        store(out, 0, _multiply(weights, d, 1, centred, d, lanes, 1)[0] + offsets[0])
        return
    for k in range(0, m, HEIGHT):
        products = _multiply(at(weights, k * d), d, m - k, centred, d, lanes, HEIGHT)
        for i in range(HEIGHT):
            if k + i < m:
                store(out, (k + i) * lanes, products[i] + offsets[k + i])


@inlined
def _squared_length(factor: Any, d: int, centred: Any) -> Any:
    lanes = strip_rows(centred)
    squares = zeros(centred, lanes)
    # The short group of rows comes first, where the triangle is narrow.
    for end in range((d - 1) % HEIGHT + 1, d + 1, HEIGHT):
        rows = min(end, HEIGHT)
        products = _multiply(at(factor, (end - rows) * d), d, rows, centred, end, lanes, HEIGHT)
        for i in range(HEIGHT):
            if i < rows:
                squares = fma(products[i], products[i], squares)
    return squares


@inlined
def _are_finite(values: Any, m: int, rows: int) -> bool:
    lanes = strip_rows(values)
    zero_if_finite = zeros(values, lanes)
    for k in range(m):
        zero_if_finite = fma(load(values, k * lanes, lanes), 0, zero_if_finite)
    return total(head(zero_if_finite, rows)) == 0


@inlined
def _finish(scores: Any, classes: int, output: int) -> None:
    """Replace class scores with the output."""
    lanes = strip_rows(scores)
    top, label = load(scores, 0, lanes), zeros(scores, lanes)
    if output == LOG_ODDS:
        store(scores, 0, load(scores, lanes, lanes) - top)
        return
    if output == PROBA and classes == 2:  # the commonest call, which needs only one exp
        gap = load(scores, lanes, lanes) - top
        odds = exp(if_less(gap, 0, gap, 0 - gap))
        likelier = 1 / (1 + odds)
        store(scores, 0, if_less(gap, 0, likelier, odds * likelier))
        store(scores, lanes, if_less(gap, 0, odds * likelier, likelier))
        return
    for k in range(1, classes):
        score = load(scores, k * lanes, lanes)
        top, label = if_less(top, score, score, top), if_less(top, score, k, label)
    if output == LABEL:
        store(scores, 0, label)
        return
    rest = zeros(scores, lanes)
    for k in range(classes):
        gap = load(scores, k * lanes, lanes) - top
        odds = exp(gap)
        rest = rest + if_less(0, (label - k) * (label - k), odds, 0)
        store(scores, k * lanes, odds if output == PROBA else gap)
    scale, shift = 1 / (1 + rest), zeros(scores, lanes)
    if output != PROBA:
        scale, shift = shift + 1, shift - log1p(rest)
    for k in range(classes):
        store(scores, k * lanes, fma(load(scores, k * lanes, lanes), scale, shift))


@inlined
def _write(values: Any, width: int, rows: int, out: Any) -> None:
    lanes = strip_rows(values)
    for k in range(width):
        for r in range(rows):
            out[r * width + k] = values[k * lanes + r]


@bare_kernel
def _score(
    layout: BlockLayout,
    span: tuple[int, int],
    model: tuple[int, int, int],  # the addresses of the centres, matrices and offsets
    m: int,  # raw values
    factors: int,  # none if the scorer is linear
    output: int,
    width: int,  # of the result
    addresses: tuple[int, int],  # of the result, and of scratch
    real: Any,  # a number of the type to compute in
) -> bool:
    """Whether all raw values were finite."""
    (start, stop), d = span, layout[3]
    centres, strip = pointer(model[0], np.float64), pointer(addresses[1], np.float64)
    matrices, offsets = pointer(model[1], real), pointer(model[2], real)
    lanes = strip_rows(matrices)
    centred = pointer(at(strip, (d + LANES) * lanes), real)
    values = at(centred, d * lanes)
    for first in range(start, stop, lanes):
        rows = min(lanes, stop - first)
        read_columns(layout, first, rows, strip, lanes)
        if factors:
            for k in range(m):
                _centre(strip, at(centres, k * d), d, centred)
                factor = at(matrices, (k if factors > 1 else 0) * d * d)
                store(values, k * lanes, _squared_length(factor, d, centred))
        else:
            _centre(strip, centres, d, centred)
            _linear(matrices, offsets, m, d, centred, values)
        if not _are_finite(values, m, rows):
            return False
        if output != RAW:
            if factors:
                for k in range(m):
                    store(values, k * lanes, fma(load(values, k * lanes, lanes), -0.5, offsets[k]))
            elif m == 1:
                store(values, lanes, load(values, 0, lanes))
                store(values, 0, zeros(values, lanes))
            _finish(values, m if factors else max(m, 2), output)
        if output == LABEL:
            _write(values, 1, rows, at(pointer(addresses[0], np.int32), first))
        elif width == 2 and rows == lanes:
            pairs = _interleave(load(values, 0, lanes), load(values, lanes, lanes))
            store(pointer(addresses[0], real), first * 2, pairs)
        else:
            _write(values, width, rows, at(pointer(addresses[0], real), first * width))
    return True


@np.errstate(over="ignore")
def score(block: Array, scorer: Scorer, output: Output, dtype: np.dtype) -> Array:
    block = to_host(block)
    (rows, d), m = block.shape, len(scorer.offsets)
    if isinstance(scorer, Linear):
        centres, matrices, factors, products = scorer.centre, scorer.weights, 0, m * d
    else:
        centres, matrices = scorer.centres, scorer.factors
        factors, products = len(matrices), m * d * d // 2
    arrays = [np.ascontiguousarray(centres, float)]
    arrays += [np.ascontiguousarray(array, dtype) for array in (matrices, scorer.offsets)]
    result = np.empty(*result_layout(rows, scorer, output, dtype))
    settings = tuple(map(address, arrays)), m, factors, OUTPUTS.index(output), result.size // rows
    layout, out, real = layout_of(block), address(result), dtype.type(0)
    lanes = STRIP * 8 // dtype.itemsize
    scratch = Scratch((2 * d + m + LANES + 1) * lanes)

    def task(span: slice) -> None:
        if not _score(layout, (span.start, span.stop), *settings, (out, scratch.address), real):
            raise NotFinite

    cycles = 10 + 2 * d + 4 * m + products // 16  # roughly, for a row
    step = min(rows // task_count(rows * cycles), MOST_CYCLES // cycles)
    parallel_map(keeping_alive(task, block, arrays, result), spans(rows, padded(step + 1, lanes)))
    return result
