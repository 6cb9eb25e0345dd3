"""Σ 1 / (1 + (x − z)²) over all between-class pairs, in O(n log n) and exact to rounding.

This is the interpolating fast multipole method (Fong and Darve, 2009) on a line. The points in a
cell are replaced by weights at its Chebyshev nodes, which give the same sum against any function
that is smooth over the cell. Cells a half unit wide are smooth enough against their neighbours.
Then the cells are merged in twos, and each pair of cells is summed at the last size at which a
whole cell lies between them.
"""

from functools import cache
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from numpy.polynomial import chebyshev

NODES = 18  # the error falls 5.8-fold with each node
FINEST = 0.5

Cells: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The occupied cells' numbers, rising, and the (cells, NODES) Chebyshev moments of their points."""


def cauchy_sums(classes: list[np.ndarray]) -> float:
    """The sum over every pair of points from two different classes."""
    cells = [_cells(points / FINEST) for points in classes]
    return sum(map(_between, accumulate(cells[:-1], _joined), cells[1:]))


def _between(x: Cells, z: Cells) -> float:
    size = FINEST
    total = sum(_at_offset(x, z, offset, size) for offset in (-1, 0, 1))
    while max(x[0][-1], z[0][-1]) - min(x[0][0], z[0][0]) > 1:
        total += sum(_at_offset(x, z, offset, size) for offset in (-3, -2, 2, 3))
        x, z, size = _merged(x), _merged(z), 2 * size
    return total


def _cells(points: np.ndarray) -> Cells:
    points = np.sort(points)
    numbers = np.floor(points)
    starts = _starts(numbers)
    t = 2 * (points - numbers) - 1
    moments = np.empty((len(starts), NODES))
    before, current = t, np.ones_like(t)
    for degree in range(NODES):
        moments[:, degree] = np.add.reduceat(current, starts)
        before, current = current, 2 * t * current - before
    return numbers[starts], moments


def _starts(numbers: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], numbers[1:] != numbers[:-1]]))


def _summed(numbers: np.ndarray, moments: np.ndarray) -> Cells:
    starts = _starts(numbers)
    return numbers[starts], np.add.reduceat(moments, starts)


def _joined(x: Cells, z: Cells) -> Cells:
    numbers, moments = np.concatenate([x[0], z[0]]), np.concatenate([x[1], z[1]])
    order = numbers.argsort(kind="stable")
    return _summed(numbers[order], moments[order])


def _merged(cells: Cells) -> Cells:
    """The same points in cells of twice the size."""
    numbers, moments = cells
    lifted = np.empty_like(moments)
    for side in 0, 1:
        half = numbers % 2 == side
        lifted[half] = moments[half] @ _lift(side)
    return _summed(numbers // 2, lifted)


def _at_offset(x: Cells, z: Cells, offset: int, size: float) -> float:
    """The sum over cells of z that lie `offset` cells above one of x."""
    places = np.minimum(z[0].searchsorted(x[0] + offset), len(z[0]) - 1)
    met = z[0][places] - x[0] == offset
    if abs(offset) == 3:  # the others' parents are not neighbours, and are summed later
        met &= x[0] % 2 == (offset < 0)
    if not met.any():
        return 0.0
    return float(np.vdot(x[1][met].T @ z[1][places[met]], _coupling(offset, size)))


@cache
def _interpolation() -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and the matrix from a function's values there to its Chebyshev coefficients."""
    nodes = chebyshev.chebpts1(NODES)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, NODES - 1))


@cache
def _lift(side: int) -> np.ndarray:
    """From the moments of a cell's lower or upper half to those of the cell."""
    nodes, fit = _interpolation()
    return fit @ chebyshev.chebvander((nodes - 1) / 2 + side, NODES - 1)


@cache
def _coupling(offset: int, size: float) -> np.ndarray:
    """The Chebyshev coefficients of the kernel between two cells."""
    nodes, fit = _interpolation()
    gaps = size * (offset + (nodes - nodes[:, None]) / 2)
    return fit @ np.hypot(1, gaps) ** -2.0 @ fit.T
