"""Sums and scores over a stack of problems, and the draws of its bootstrap replicates.

A block of a part's rows is gathered into cache by columns, with a row in each lane. It then serves
every member, so the rows are read once however many members there are.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.numba.draws import stream_word
from gpudisc.backends.numba.fits.tile import DOUBLES, SIDE, gathered, tile
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    INDEX,
    LANES,
    STRIP,
    at,
    exp,
    fma,
    if_less,
    instruction,
    keep_rolled,
    load,
    nothing,
    padded,
    place,
    pointer,
    prefetch,
    same,
    shuffle,
    store,
    total,
    touch,
    transposed,
    zeros,
)
from gpudisc.backends.numba.tasks import Scratch, address, keeping_alive, task_count
from gpudisc.backends.shared.stacks import Stack
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import parallel_map

BLOCK = 128  # rows gathered at a time
GAP = BLOCK + LANES  # between the block's columns, which keeps them in different cache sets
AHEAD = 2 * LANES  # entries by which prefetching leads
LONG_STRIP = 2 * STRIP  # to hide the latency of the series in `exp`
SHARD_CELLS = 2**20  # in all the shards' sums

Cells: TypeAlias = tuple[int, int, int, int, int, int, int]
"""The cells' address, their three strides, a cell's bytes, and the addresses of centre and rows."""

Cuts: TypeAlias = tuple[int, int, int, int]
"""The bounds' address; the pieces into which every part is cut; and the range of those to take.

The rows of a part usually ascend, so the same piece of each part lies in the same stretch of X,
which is then read from memory once.
"""


def _lane_totals(builder: Any, vectors: list[Any]) -> Any:
    """A vector of each vector's sum, by adding neighbouring lanes until one is left of each."""
    count = len(vectors)
    while len(vectors) > 1 or vectors[0].type.count > count:
        lanes = vectors[0].type.count * min(len(vectors), 2)
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        vectors = [
            builder.fadd(*(shuffle(builder, a, b, range(odd, lanes, 2)) for odd in (0, 1)))
            for a, b in pairs
        ]
    return vectors[0]


@instruction(nothing)
def _add_dots(
    builder: Any, out: Any, pitch: Any, left: Any, right: Any, length: Any, height: Any
) -> None:
    """Add to out[i pitch + j] the dot product of the block's columns left[i] and right[j]."""
    sums = tile(builder, left, right, INDEX(GAP), length, height.constant)
    for i in range(height.constant):
        target = place(builder, out, builder.mul(pitch, INDEX(i)), SIDE)
        dots = _lane_totals(builder, sums[i * SIDE : (i + 1) * SIDE])
        builder.store(builder.fadd(builder.load(target, align=8), dots), target, align=8)


@instruction(nothing)
def _square(builder: Any, start: Any, offsets: Any, centre: Any, out: Any) -> None:
    """As `gathered` for LANES adjacent columns of doubles, less their centres, stored GAP apart."""
    middle, rows = builder.load(place(builder, centre, INDEX(0), LANES), align=8), []
    for lane in range(LANES):
        now, later = (builder.load(builder.gep(offsets, [INDEX(lane + i)])) for i in (0, AHEAD))
        touch(builder, start, later)
        row = builder.inttoptr(builder.add(start, now), DOUBLES.as_pointer())
        rows.append(builder.fsub(builder.load(row, align=1), middle))
    for j, column in enumerate(transposed(builder, rows)):
        builder.store(column, place(builder, out, INDEX(j * GAP), LANES), align=8)


@instruction(same)
def _load_like(builder: Any, start: Any, index: Any, like: Any) -> Any:
    return builder.load(place(builder, start, index, like.type.count), align=8)


@inlined
def _gather(cells: Cells, problem: int, d: int, first: int, count: int, stop: int, z: Any) -> None:
    """Put x − centre of entry `first` + r at z[j GAP + r]. Spare lanes repeat a row of the part."""
    start, between, stride, step, size = cells[0], cells[1], cells[2], cells[3], cells[4]
    centre, rows = at(pointer(cells[5], np.float64), problem * d), pointer(cells[6], np.int64)
    offsets = pointer(at(z, -2 * GAP), np.int64)
    listed = min(count + AHEAD, stop - first)
    for r in range(listed):
        offsets[r] = problem * between + rows[first + r] * stride
    for r in range(listed, count + LANES + AHEAD):
        offsets[r] = offsets[listed - 1]
    squares = d - d % LANES if step == size == 8 else 0
    for r in range(0, count, LANES):
        for j in range(0, squares, LANES):
            keep_rolled()
            _square(start + 8 * j, at(offsets, r), at(centre, j), at(z, j * GAP + r))
        for j in range(squares, d):
            keep_rolled()
            column = start + j * step
            prefetch(column, offsets[r + AHEAD + j % LANES])
            if size == 8:
                x = gathered(pointer(column, np.float64), at(offsets, r))
            else:
                x = gathered(pointer(column, np.float32), at(offsets, r))
            store(z, j * GAP + r, x - centre[j])


@inlined
def _piece(cuts: Cuts, part: int, piece: int) -> tuple[int, int]:
    bounds = pointer(cuts[0], np.int64)
    start, length = bounds[part], bounds[part + 1] - bounds[part]
    size = (length + cuts[1] * BLOCK - 1) // (cuts[1] * BLOCK) * BLOCK
    return start + size * piece, start + min(size * (piece + 1), length)


@inlined
def _line(z: Any, d: int, coefficients: Any, value: Any) -> Any:
    """The coefficients' product with each z of a strip, added to `value`, which sets its length."""
    value = value + coefficients[0]
    for j in range(d):
        keep_rolled()
        value = fma(_load_like(z, j * GAP, value), coefficients[j + 1], value)
    return value


@inlined
def _copy(source: Any, target: Any, count: int) -> None:
    """Members take turns too quickly for the processor to fetch each one's next block itself."""
    for r in range(0, count - LANES + 1, LANES):
        keep_rolled()
        prefetch(source, r + BLOCK)
        prefetch(target, r + BLOCK)
        store(target, r, load(source, r, LANES))
    for r in range(count - count % LANES, count):
        keep_rolled()
        target[r] = source[r]


@inlined
def _respond(z: Any, d: int, count: int, model: Any, signs: Any, w: Any, residuals: Any) -> None:
    """Put w (p − y) in `residuals`, and turn `w` into w p (1 − p)."""
    for r in range(0, count, LONG_STRIP):
        sign, weight = load(signs, r, LONG_STRIP), load(w, r, LONG_STRIP)
        against = sign * _line(at(z, r), d, model, zeros(z, LONG_STRIP))
        small = exp(if_less(against, 0, against, 0 - against))
        large = 1 / (1 + small)
        store(residuals, r, weight * sign * large * if_less(against, 0, small, 1))
        store(w, r, weight * small * large * large)


@inlined
def _add_weighted(out: Any, w: Any, z: Any, d: int, length: int) -> None:
    """Add Σ w z to `out`."""
    running = zeros(w, LANES)
    for k in range(length):
        keep_rolled()
        running = running + load(w, k * LANES, LANES)
    out[0] += total(running)
    for j in range(0, d, SIDE):
        _add_dots(at(out, 1 + j), 0, w, at(z, j * GAP), length, 1)


@inlined
def _add_products(out: Any, terms: int, w: Any, z: Any, scaled: Any, length: int) -> None:
    """Add Σ w z z′ to the upper triangle of `out`."""
    _add_weighted(out, w, z, terms - 1, length)
    for i in range(0, terms - 1, SIDE):
        for r in range(0, length * LANES, LANES):
            keep_rolled()
            for k in range(SIDE):
                store(scaled, k * GAP + r, load(z, (i + k) * GAP + r, LANES) * load(w, r, LANES))
        for j in range(i, terms - 1, SIDE):
            _add_dots(at(out, (1 + i) * terms + 1 + j), terms, scaled, at(z, j * GAP), length, SIDE)


@bare_kernel
def _accumulate(
    cells: Cells,
    cuts: Cuts,
    shape: tuple[int, int, int, int],  # P, G, B and d
    weights: tuple[int, int, int],  # their address or 0, and the strides of problems and members
    logistic: tuple[int, int],  # the addresses of the labels and the coefficients, or zeros
    addresses: tuple[int, int, int],  # of the totals, the products or 0, and scratch
) -> None:
    problems, parts, members, d = shape
    terms, w = 1 + (d + SIDE - 1) // SIDE * SIDE, pointer(addresses[2], np.float64)
    residuals, signs, scaled, z = at(w, GAP), at(w, 2 * GAP), at(w, 3 * GAP), at(w, 9 * GAP)
    for p in range(problems):
        for turn in range(cuts[2] * parts, cuts[3] * parts):
            g = turn % parts
            start, stop = _piece(cuts, g, turn // parts)
            for first in range(start, stop, BLOCK):
                count = min(BLOCK, stop - first)
                length = (count + LANES - 1) // LANES
                _gather(cells, p, d, first, count, stop, z)
                for r in range(count if logistic[0] else 0):
                    signs[r] = 1.0 - 2.0 * pointer(logistic[0], np.uint8)[first + r]
                for b in range(members):
                    member = (p * parts + g) * members + b
                    model = at(pointer(logistic[1], np.float64), member * (d + 1))
                    if logistic[1] and model[0] != model[0]:
                        continue
                    if weights[0]:
                        own = pointer(weights[0] + p * weights[1] + b * weights[2], np.float64)
                        _copy(at(own, first), w, count)
                    else:
                        store(w, 0, zeros(w, BLOCK) + 1)
                    store(w, count, zeros(w, LANES))
                    if logistic[1]:
                        _respond(z, d, count, model, signs, w, residuals)
                    out = at(pointer(addresses[0], np.float64), member * terms)
                    _add_weighted(out, residuals if logistic[1] else w, z, d, length)
                    if addresses[1]:
                        out = at(pointer(addresses[1], np.float64), member * terms * terms)
                        _add_products(out, terms, w, z, scaled, length)
        for member in range(p * parts * members, (p + 1) * parts * members if addresses[1] else 0):
            out = at(pointer(addresses[1], np.float64), member * terms * terms)
            for i in range(terms):
                for j in range(i):
                    keep_rolled()
                    out[i * terms + j] = out[j * terms + i]


@bare_kernel
def _score(
    cells: Cells,
    cuts: Cuts,
    shape: tuple[int, int, int, int, int, int],  # P, G, B, the lines of a member, d and N
    squared: bool,
    addresses: tuple[int, int, int],  # of the coefficients, the result and scratch
) -> None:
    problems, parts, members, lines, d, entries = shape
    coefficients, out = pointer(addresses[0], np.float64), pointer(addresses[1], np.float64)
    values = pointer(addresses[2], np.float64)
    z = at(values, 9 * GAP)
    for p in range(problems):
        for turn in range(cuts[2] * parts, cuts[3] * parts):
            g = turn % parts
            start, stop = _piece(cuts, g, turn // parts)
            for first in range(start, stop, BLOCK):
                count = min(BLOCK, stop - first)
                _gather(cells, p, d, first, count, stop, z)
                for b in range(members):
                    model = at(coefficients, ((p * parts + g) * members + b) * lines * (d + 1))
                    for r in range(0, count, STRIP):
                        running = zeros(z, STRIP)
                        for line in range(lines):
                            value = _line(at(z, r), d, at(model, line * (d + 1)), zeros(z, STRIP))
                            running = fma(value, value, running) if squared else value
                        store(values, r, running)
                    _copy(values, at(out, (p * members + b) * entries + first), count)


def _shards(stack: Stack, cycles: int, most: int) -> list[Cuts]:
    """At most `most` ranges of pieces, cut by the shape alone, for so many `cycles` an entry."""
    problems, _, d = stack.cells.shape
    pieces = max(1, int(np.diff(stack.bounds).max()) // (2 * BLOCK))
    count = max(1, min(task_count(problems * len(stack.rows) * (cycles + d)), pieces, most))
    ends = [pieces * shard // count for shard in range(count + 1)]
    return [(address(stack.bounds), pieces, ends[s], ends[s + 1]) for s in range(count)]


def _run(task: Callable[[Cells, int, int], None], stack: Stack, count: int, *arrays: Any) -> None:
    """Call `task(cells, shard, scratch)` for each shard. The kernel reads `arrays` by address."""
    x, scratch = stack.cells, Scratch((9 + padded(stack.cells.shape[2], SIDE)) * GAP)
    cells: Any = address(x), *x.strides, x.itemsize, address(stack.centre), address(stack.rows)
    each = keeping_alive(lambda shard: task(cells, shard, scratch.address), stack, *arrays)
    parallel_map(each, range(count))


def resident(cells: Array) -> AbstractContextManager[np.ndarray]:
    return nullcontext(to_host(cells))


def stack_moments(
    stack: Stack, weights: np.ndarray | None, second: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    return _sums(stack, weights, second, ())


def stack_logistic(
    stack: Stack,
    positive: np.ndarray,
    weights: np.ndarray | None,
    coefficients: np.ndarray,
    second: bool,
) -> tuple[np.ndarray, np.ndarray | None]:
    return _sums(stack, weights, second, (positive, np.ascontiguousarray(coefficients)))


def _sums(
    stack: Stack, weights: np.ndarray | None, second: bool, model: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray | None]:
    (problems, _, d), members = stack.cells.shape, 1 if weights is None else weights.shape[1]
    terms, batch = 1 + padded(d, SIDE), (problems, len(stack.bounds) - 1, members)
    size = batch[0] * batch[1] * members * terms ** (1 + second)
    cuts = _shards(stack, members * (3 + d // 8 + second * d * d // 20), SHARD_CELLS // size)
    totals = np.zeros((len(cuts), *batch, terms))
    products = np.zeros((len(cuts), *batch, terms, terms * second))
    weighting = 0, 0, 0
    if weights is not None:
        weighting = address(weights), weights.strides[0] * (len(weights) > 1), weights.strides[1]
    logistic = tuple(map(address, model)) or (0, 0)
    outputs = [(address(t), second * address(p)) for t, p in zip(totals, products, strict=True)]

    def task(cells: Cells, shard: int, scratch: int) -> None:
        _accumulate(
            cells, cuts[shard], (*batch, d), weighting, logistic, (*outputs[shard], scratch)
        )

    _run(task, stack, len(cuts), weights, model, totals, products)
    with np.errstate(all="ignore"):
        totals, products = (a[0] if len(a) == 1 else a.sum(axis=0) for a in (totals, products))
    return totals[..., : d + 1], products[..., : d + 1, : d + 1] if second else None


def stack_scores(stack: Stack, coefficients: np.ndarray, squared: bool) -> np.ndarray:
    coefficients = np.ascontiguousarray(coefficients)
    problems, parts, members, lines, terms = coefficients.shape
    result = np.empty((problems, members, len(stack.rows)))
    shape = problems, parts, members, lines, terms - 1, len(stack.rows)
    cuts = _shards(stack, members * (1 + lines * terms // 8), len(stack.rows))
    arrays = address(coefficients), address(result)

    def task(cells: Cells, shard: int, scratch: int) -> None:
        _score(cells, cuts[shard], shape, squared, (*arrays, scratch))

    _run(task, stack, len(cuts), coefficients, result)
    return result


@bare_kernel
def _draw(keys: np.ndarray, tally: np.ndarray, picks: np.ndarray, counts: np.ndarray) -> None:
    """Picks are made ahead in a loop that vectorises, and counted in bytes that stay in cache."""
    units = len(tally)
    for replicate in range(len(keys)):
        key, own = keys[replicate], counts[replicate]
        for first in range(0, units, len(picks)):
            for j in range(len(picks)):
                fraction = np.int64(stream_word(key, first + j) >> np.uint64(12))
                picks[j] = np.int64(fraction * (units / 2**52))
            for j in range(min(len(picks), units - first)):
                tally[picks[j]] += 1
        for unit in range(units):
            own[unit], tally[unit] = tally[unit], 0


def draw_counts(keys: np.ndarray, units: int) -> np.ndarray:
    counts = np.empty((len(keys), units))
    _draw(keys, np.zeros(units, np.uint8), np.empty(BLOCK, np.uint64), counts)
    return counts
