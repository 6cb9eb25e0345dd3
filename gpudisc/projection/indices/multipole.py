"""Σ 1 / (1 + (x − z)²) over all between-class pairs, in O(n log n) and exact to rounding.

This is the interpolating fast multipole method (Fong and Darve, 2009) on a line. The points in a
cell are replaced by weights at its Chebyshev nodes, which give the same sum against any function
that is smooth over the cell. Cells a half unit wide are smooth enough against their neighbours.
Then the cells are merged in twos, and each pair of cells is summed at the last size at which a
whole cell lies between them.

Two classes first differ in one bit of their numbers. So the sum splits into problems of two sides,
one for each bit and each value of the higher bits. All problems of all directions share one table.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import deterministically, totals_by
from gpudisc.projection.indices.directions import order_within
from gpudisc.projection.rows import ClassRows

NODES = 18  # the error falls 5.8-fold with each node
FINEST = 0.5
FAR = 4  # cells this far apart are not summed against each other at this size


@dataclass(frozen=True)
class _Cells:
    """The occupied cells of each side of each problem, in the order of their keys."""

    problems: Array
    numbers: Array  # along the line, as floats
    keys: Array  # twice the place, with every gap cut to `FAR`, plus the side
    moments: Array  # (cells, NODES): the Chebyshev moments of their points

    def merged(self) -> "_Cells":
        """The same points in cells of twice the size."""
        xp = namespace(self.keys)
        numbers = xp.floor(self.numbers / 2)
        keys, order = _keys(self.problems, numbers, self.keys & 1)
        is_first = _changes(keys)
        firsts, seconds = xp.flatnonzero(is_first), xp.flatnonzero(~is_first)
        lifted = (self.moments @ to_device_of(keys, _lifts())).reshape(-1, NODES)
        rows = 2 * order + (self.numbers > 2 * numbers)[order]
        moments = lifted.take(rows[firsts], axis=0)
        moments[seconds - xp.arange(1, len(seconds) + 1)] += lifted.take(rows[seconds], axis=0)
        return _Cells(self.problems[order[firsts]], numbers[order[firsts]], keys[firsts], moments)

    def are_neighbours(self) -> bool:
        """Whether no problem has a whole cell between two of its own."""
        firsts = namespace(self.keys).flatnonzero(_changes(self.problems))
        lasts = _lasts(firsts, len(self.keys))
        return bool((self.numbers[lasts] - self.numbers[firsts]).max() <= 1)

    def at_offset(self, offset: int, size: float) -> tuple[Array, Array]:
        """The problem and the sum of each cell that has one of the other side `offset` above it."""
        xp, wanted = namespace(self.keys), (self.keys ^ 1) + 2 * offset
        places = xp.minimum(self.keys.searchsorted(wanted), len(wanted) - 1)
        met = (self.keys[places] == wanted) & (wanted > self.keys)
        if offset == 3:  # the others' parents are not neighbours, and are summed later
            met &= xp.floor(self.numbers / 2) * 2 == self.numbers
        lower = xp.flatnonzero(met)
        sums = self.moments.take(lower, axis=0) @ to_device_of(met, _coupling(offset, size))
        sums *= self.moments.take(places[lower], axis=0)
        return self.problems[lower], sums @ xp.ones(NODES)


def cauchy_sums(z: Array, groups: ClassRows) -> np.ndarray:
    """For each row of `z`, the sum over every pair of its points from two different classes."""
    xp, k = namespace(z), len(groups.sizes)
    runs, numbers, moments = _finest(z / FINEST, groups)
    directions, classes = runs // k, runs % k
    bits = xp.arange((k - 1).bit_length())[:, None]
    problems = ((directions * len(bits) + bits) * k + (classes >> (bits + 1))).ravel()
    order = xp.argsort(xp.tile(numbers, len(bits)), kind="stable")
    order = order[xp.argsort(problems[order], kind="stable")]
    rows, sides = order % len(numbers), ((classes >> bits) & 1).ravel()[order]
    keys, by_key = _keys(problems := problems[order], numbers[rows], sides)
    rows, firsts = rows[by_key], xp.flatnonzero(_changes(keys))
    moments = _run_sums(moments.take(rows, axis=0), firsts)
    cells, size = _Cells(problems[firsts], numbers[rows[firsts]], keys[firsts], moments), FINEST
    found = [cells.at_offset(offset, size) for offset in (0, 1)]
    while not cells.are_neighbours():
        found += [cells.at_offset(offset, size) for offset in (2, 3)]
        cells, size = cells.merged(), 2 * size
    problems, sums = (xp.concatenate(parts) for parts in zip(*found, strict=True))
    return to_host(totals_by(problems // (len(bits) * k), sums, len(z)))


def _finest(z: Array, groups: ClassRows) -> tuple[Array, Array, Array]:
    """Each occupied cell's direction × K + class, its number and its moments. `z` is reordered."""
    xp = namespace(z)
    firsts = (z.shape[1] * np.arange(len(z))[:, None] + groups.bounds[:-1]).ravel()
    if on_device(z):
        z = z.ravel()[order_within(z.ravel(), np.append(firsts, z.size))]
    else:
        for part in groups.slices:
            z[:, part].sort()
    points, firsts = z.ravel(), to_device_of(z, firsts)
    is_start = _changes(numbers := xp.floor(points))
    is_start[firsts] = True
    starts, t = xp.flatnonzero(is_start), 2 * (points - numbers) - 1
    moments = xp.empty((len(starts), NODES))
    before, current, twice = t, xp.ones_like(t), 2 * t
    for degree in range(NODES):
        moments[:, degree] = _run_sums(current, starts)
        before, current = current, twice * current - before
    return firsts.searchsorted(starts, "right") - 1, numbers[starts], moments


def _keys(problems: Array, numbers: Array, sides: Array) -> tuple[Array, Array]:
    """The sorted keys of cells that are in order of problem and number, and what sorts them."""
    xp = namespace(numbers)
    gaps = xp.minimum(numbers[1:] - numbers[:-1], FAR)
    keys = sides.copy()
    keys[1:] += 2 * xp.where(problems[1:] == problems[:-1], gaps, FAR).astype(np.int64).cumsum()
    order = xp.argsort(keys, kind="stable")
    return keys[order], order


def _lasts(firsts: Array, length: int) -> Array:
    """The last place of each run, given the first."""
    xp = namespace(firsts)
    return xp.concatenate([firsts[1:], xp.full(1, length)]) - 1


def _changes(values: Array) -> Array:
    """Which values differ from the one before."""
    xp = namespace(values)
    return xp.concatenate([xp.ones(1, bool), values[1:] != values[:-1]])


def _run_sums(values: Array, starts: Array) -> Array:
    """`add.reduceat`. CuPy's takes differences of running sums, which would lose a small run."""
    if not on_device(values):
        return np.add.reduceat(values, starts)
    xp, lasts = namespace(values), _lasts(starts, len(values))

    def sums(part: Array) -> Array:
        ends = part.cumsum(axis=0)[lasts]
        return xp.concatenate([ends[:1], ends[1:] - ends[:-1]])

    return deterministically(sums, values)


@cache
def _interpolation() -> tuple[np.ndarray, np.ndarray]:
    """The nodes, and the matrix from a function's values there to its Chebyshev coefficients."""
    nodes = chebyshev.chebpts1(NODES)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, NODES - 1))


@cache
def _lifts() -> np.ndarray:
    """From the moments of a cell's lower half to those of the cell, and beside it the upper's."""
    nodes, fit = _interpolation()
    return np.hstack([fit @ chebyshev.chebvander((nodes - 1) / 2 + h, NODES - 1) for h in (0, 1)])


@cache
def _coupling(offset: int, size: float) -> np.ndarray:
    """The Chebyshev coefficients of the kernel between two cells."""
    nodes, fit = _interpolation()
    gaps = size * (offset + (nodes - nodes[:, None]) / 2)
    return fit @ np.hypot(1, gaps) ** -2.0 @ fit.T
