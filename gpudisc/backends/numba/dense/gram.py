"""Sums of z z′ over rows z, which both the moments and the logistic Hessian are.

Rows wait in a *buffer* of panels. A panel holds LANES columns, as one vector for each row,
and one spare so that the panels fall in different cache sets. The sum is kept as the upper
triangle of a grid of square *tiles*, one for each pair of panels.

The rows of a block are cut into *shards*, each with tiles of its own, which are added in order at
the end. The cuts depend on the shape alone, so the number of threads cannot change a result. Where
memory allows too few shards, threads share one by taking different tiles, which changes no sum.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    INDEX,
    LANES,
    at,
    fused,
    instruction,
    load,
    nothing,
    padded,
    place,
    pointer,
    store,
    touch,
    zeros,
)
from gpudisc.backends.numba.tasks import (
    LEAST_CYCLES,
    MOST_CYCLES,
    address,
    keeping_alive,
    task_count,
)
from gpudisc.threads import parallel_map, spans, thread_count

TILE = LANES * LANES
DEPTH = 96  # rows in a buffer: enough to pay for a visit to every tile
SWEEP = 3  # tiles summed at once, which takes three quarters of the registers

SHARD_BYTES = 40 * 2**20  # for all the shards' sums and buffers


def tile_cells(columns: int) -> int:
    panels = padded(columns) // LANES
    return panels * (panels + 1) // 2 * TILE


def _cycles(columns: int) -> int:
    """Roughly, for a row: its own handling, its cells' way from memory, and their products."""
    return 20 + 2 * columns + columns**2 // 32


def shard_count(rows: int, columns: int, layers: int, cells: int) -> int:
    """For `layers` triangles and `cells` doubles in each shard. A power of two shares out well."""
    room = max(2, SHARD_BYTES // (8 * cells))
    worthwhile = min(task_count(rows * _cycles(columns)), rows // (256 * layers))
    return 1 << max(min(room, worthwhile), 1).bit_length() - 1


def part_count(rows: int, columns: int, shards: int) -> int:
    """The parts into which to split each shard's tiles, if the threads outnumber the shards."""
    products = rows // shards * columns**2 // 32  # the cycles that parts divide rather than repeat
    return max(1, min(products // (4 * LEAST_CYCLES), -(-thread_count() // shards)))


def run_shards(
    task: Callable[[tuple[Any, ...]], None],
    arguments: Callable[[int, int, tuple[int, int]], tuple[Any, ...]],
    rows: int,
    columns: int,
    shards: int,
    parts: int,
) -> None:
    """Run `task(arguments(shard, part, span))` over all rows, in rounds of a fraction of a second.

    The arguments are made beforehand, since Python is slow once a task has emptied the caches.
    """
    rounds = -(-rows // (shards * max(MOST_CYCLES // _cycles(columns), DEPTH)))
    cuts = [rows * i // (rounds * shards) for i in range(rounds * shards + 1)]
    for first in range(0, rounds * shards, shards):
        tasks = [
            arguments(shard, part, (cuts[first + shard], cuts[first + shard + 1]))
            for shard in range(shards)
            for part in range(parts)
        ]
        parallel_map(task, tasks)


@instruction(nothing)
def _add_tiles(builder: Any, tiles: Any, left: Any, top: Any, gap: Any, rows: Any, n: Any) -> None:
    """To n adjacent tiles, add the products of the panel `left` with n panels from `top` on."""
    kind = ir.VectorType(ir.DoubleType(), LANES)
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(n.constant * LANES)]
    panels = [builder.gep(top, [builder.mul(gap, INDEX(p))]) for p in range(n.constant)]
    for cell in range(0, n.constant * TILE, 8):
        touch(builder, tiles, INDEX(cell))
    with cgutils.for_range(builder, rows) as loop:
        row = builder.mul(loop.index, INDEX(LANES))
        vectors = [builder.load(place(builder, panel, row, LANES), align=8) for panel in panels]
        for i in range(LANES):
            cell = builder.load(builder.gep(left, [builder.add(row, INDEX(i))]))
            for vector, running in zip(vectors, sums[i::LANES], strict=True):
                builder.store(fused(builder, cell, vector, builder.load(running)), running)
    for i, running in enumerate(sums):
        target = place(builder, tiles, INDEX(i * LANES), LANES)
        updated = builder.fadd(builder.load(target, align=8), builder.load(running))
        builder.store(updated, target, align=8)


@inlined
def _tile(panels: int, i: int, j: int) -> int:
    return (i * panels - i * (i + 1) // 2 + j) * TILE


@inlined
def add_products(
    tiles: Any, buffer: Any, panels: int, gap: int, rows: int, band: tuple[int, int]
) -> None:
    """Add z z′ for the buffer's rows, whose panels are `gap` apart, to one band of the tiles.

    Band (b, n) is the b-th of every n sweeps of columns, counted from the right.
    """
    for end in range(panels - band[0] * SWEEP, 0, -band[1] * SWEEP):
        for i in range(end):
            j = max(i, end - SWEEP)
            out = at(tiles, _tile(panels, i, j))
            left, top = at(buffer, i * gap), at(buffer, j * gap)
            if end - j == SWEEP:
                _add_tiles(out, left, top, gap, rows, SWEEP)
            elif end - j == 2:
                _add_tiles(out, left, top, gap, rows, 2)
            else:
                _add_tiles(out, left, top, gap, rows, 1)


@bare_kernel
def _unpack(tiles: int, shards: int, layers: int, d: int, out: int, first: int, last: int) -> None:
    """Sum and mirror the rows of tiles `first` to `last`, numbered through all the layers."""
    panels = (d + LANES - 1) // LANES
    cells = _tile(panels, panels, panels)
    for number in range(first, last):
        layer, i = number // panels, number % panels
        matrix = at(pointer(out, np.float64), layer * d * d)
        for j in range(i, panels):
            tile = at(pointer(tiles, np.float64), layer * cells + _tile(panels, i, j))
            summed = zeros(tile, TILE)
            for shard in range(shards):
                summed = summed + load(tile, shard * layers * cells, TILE)
            store(tile, 0, summed)
            for cell in range(TILE):
                row, column = i * LANES + cell // LANES, j * LANES + cell % LANES
                if row <= column < d:
                    matrix[row * d + column] = matrix[column * d + row] = tile[cell]


def matrices(tiles: np.ndarray, d: int) -> np.ndarray:
    """(layers, d, d), the sums of `tiles` (shards, layers, cells), which this uses up."""
    shards, layers, _ = tiles.shape
    result = np.empty((layers, d, d))
    fixed = address(tiles), shards, layers, d, address(result)
    step = max(1, LEAST_CYCLES // (LANES * d * (shards + 4) // 2))
    tasks = spans(layers * padded(d) // LANES, step)
    parallel_map(
        keeping_alive(lambda span: _unpack(*fixed, span.start, span.stop), tiles, result), tasks
    )
    return result
