"""Many small symmetric systems, solved by Cholesky's method.

Each lane holds a different system, so the textbook's left-looking algorithm runs on whole vectors.
What is taken from a matrix stands before each line of its factor, and the right-hand sides stand
below the factor, so that one loop does the subtraction, the factor and the first substitution.
"""

from typing import Any

import numpy as np

from gpudisc.backends.numba.fits.tile import SIDE, gathered, tile
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    INDEX,
    LANES,
    at,
    fma,
    if_less,
    instruction,
    keep_rolled,
    load,
    nothing,
    padded,
    place,
    pointer,
    sqrt,
    store,
    zeros,
)
from gpudisc.backends.numba.tasks import Scratch, address, keeping_alive, task_count
from gpudisc.backends.shared.stacks import Systems
from gpudisc.threads import parallel_map, spans


@instruction(nothing)
def _eliminate(builder: Any, left: Any, right: Any, gap: Any, length: Any) -> None:
    """From the tile that follows `length` vectors of the lines at `left`, take their products."""
    sums = tile(builder, left, right, gap, length, SIDE)
    for number, product in enumerate(sums):
        column = builder.mul(builder.add(length, INDEX(number % SIDE)), INDEX(LANES))
        index = builder.add(builder.mul(gap, INDEX(number // SIDE)), column)
        target = place(builder, left, index, LANES)
        builder.store(builder.fsub(builder.load(target, align=8), product), target, align=8)


@inlined
def _factor(lines: Any, gap: int, m: int, width: int, height: int, inverses: Any) -> None:
    """Cholesky's factor, in place, of `width` lines that begin with m vectors to take away.

    The further lines, up to `height`, are right-hand sides, which come out whitened. The pivots
    stay on the diagonal, and the inverses of their roots go to `inverses`.
    """
    for j in range(0, width, SIDE):
        for i in range(j, height, SIDE):
            _eliminate(at(lines, i * gap), at(lines, j * gap), gap, m + j)
            for row in range(i, i + SIDE):
                keep_rolled()
                own = at(lines, row * gap + (m + j) * LANES)
                for c in range(SIDE):
                    other = at(lines, (j + c) * gap + (m + j) * LANES)
                    value = load(own, c * LANES, LANES)
                    for k in range(c):
                        value = value - load(own, k * LANES, LANES) * load(other, k * LANES, LANES)
                    if row == j + c:
                        store(own, c * LANES, value)
                        store(inverses, row * LANES, 1 / sqrt(value))
                        break
                    store(own, c * LANES, value * load(inverses, (j + c) * LANES, LANES))


@inlined
def _substitute(x: Any, lower: Any, gap: int, d: int, inverses: Any) -> None:
    """Turn x into L′⁻¹ x."""
    for i in range(d - 1, -1, -1):
        value = load(x, i * LANES, LANES) * load(inverses, i * LANES, LANES)
        store(x, i * LANES, value)
        for k in range(0, i * LANES, LANES):
            keep_rolled()
            store(x, k, load(x, k, LANES) - value * load(lower, i * gap + k, LANES))


@bare_kernel
def _solve(
    matrices: tuple[int, int, int, int],  # the address and strides
    shape: tuple[int, int, int, int],  # S, m, d and the right-hand sides
    span: tuple[int, int],  # of the M × S systems
    whiten: bool,
    given: tuple[int, int, int, int],  # the addresses of taken, kept, diagonal and right
    addresses: tuple[int, int, int],  # of the solutions, the pivots and scratch
) -> None:
    sharing, m, d, sides = shape
    width = (d + SIDE - 1) // SIDE * SIDE
    height, gap = width + (sides + SIDE - 1) // SIDE * SIDE, ((m + width) | 1) * LANES
    kept = pointer(addresses[2], np.float64)
    offsets, inverses = pointer(at(kept, LANES), np.int64), at(kept, 6 * LANES)
    numbers, of_taken = at(offsets, LANES), at(offsets, 2 * LANES)
    of_diagonal, of_right = at(offsets, 3 * LANES), at(offsets, 4 * LANES)
    lines = at(inverses, width * LANES)
    lower = at(lines, m * LANES)
    for first in range(span[0], span[1], LANES):
        for lane in range(LANES):
            keep_rolled()
            number = min(first + lane, span[1] - 1)
            offsets[lane], numbers[lane] = number // sharing * matrices[1], number * 8
            of_taken[lane], of_diagonal[lane] = number * m * d * 8, number * d * 8
            of_right[lane] = number * sides * d * 8
        share = gathered(pointer(given[1], np.float64), numbers)
        root = sqrt(share)
        for i in range(d):
            diagonal = gathered(at(pointer(given[2], np.float64), i), of_diagonal)
            for k in range(m):
                keep_rolled()
                taken = root * gathered(at(pointer(given[0], np.float64), k * d + i), of_taken)
                store(lines, i * gap + k * LANES, taken)
                diagonal = fma(taken, taken, diagonal)
            for j in range(i):
                keep_rolled()
                cell = pointer(matrices[0] + i * matrices[2] + j * matrices[3], np.float64)
                store(lower, i * gap + j * LANES, share * gathered(cell, offsets))
            store(lower, i * gap + i * LANES, diagonal)
        for i in range(d, height):  # the padding is part of an identity matrix
            for j in range(-m, width):
                keep_rolled()
                value = zeros(lines, LANES) + (1.0 if i == j else 0.0)
                if 0 <= j < d and width <= i < width + sides:
                    cell = at(pointer(given[3], np.float64), (i - width) * d + j)
                    value = gathered(cell, of_right)
                store(lower, i * gap + j * LANES, value)
        _factor(lines, gap, m, width, height, inverses)
        least = zeros(lines, LANES) + 1
        for i in range(d):
            keep_rolled()
            diagonal = gathered(at(pointer(given[2], np.float64), i), of_diagonal)
            pivot = load(lower, i * gap + i * LANES, LANES) / diagonal
            least = if_less(0, pivot, if_less(pivot, least, pivot, least), 0)
        store(kept, 0, least)
        for side in range(0 if whiten else sides):
            _substitute(at(lower, (width + side) * gap), lower, gap, d, inverses)
        for lane in range(min(LANES, span[1] - first)):
            pointer(addresses[1], np.float64)[first + lane] = kept[lane]
            for side in range(sides):
                out = at(pointer(addresses[0], np.float64), ((first + lane) * sides + side) * d)
                for j in range(d):
                    keep_rolled()
                    out[j] = lower[(width + side) * gap + j * LANES + lane]


def solve_systems(
    systems: Systems, right: np.ndarray, whiten: bool
) -> tuple[np.ndarray, np.ndarray]:
    _, sharing, m, d = systems.taken.shape
    sides, width = right.shape[2], padded(d, SIDE)
    given = [
        np.ascontiguousarray(a) for a in (systems.taken, systems.kept, systems.diagonal, right)
    ]
    solution, pivots = np.empty(right.shape), np.empty(systems.kept.shape)
    scratch = Scratch((6 + width + (width + padded(sides, SIDE)) * (m + width + 1)) * LANES)
    fixed = (address(systems.matrices), *systems.matrices.strides), (sharing, m, d, sides)
    inputs, outputs = tuple(map(address, given)), (address(solution), address(pivots))
    tasks = task_count(pivots.size * d * d * (d + 3 * sides) // 48)

    def task(span: slice) -> None:
        _solve(*fixed, (span.start, span.stop), whiten, inputs, (*outputs, scratch.address))

    step = padded(-(-pivots.size // tasks))
    parallel_map(keeping_alive(task, systems, given, solution, pivots), spans(pivots.size, step))
    return solution, pivots
