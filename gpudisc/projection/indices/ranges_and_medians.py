"""The median and Huber indices of two classes, and the range and ball indices of any number.

The first two are Huber's (1985) robust gaps between centres. The others look at tuples that hold
one projection from each class.
"""

import math
from collections.abc import Iterator

import numpy as np

from gpudisc.projection.indices.directions import Tuples, by_directions
from gpudisc.projection.rows import ClassRows, ratio

MOST_TUPLES = 200_000


def median_gap(groups: ClassRows, directions: np.ndarray, within: bool) -> np.ndarray:
    """|med z₁ − med z₂| over the MAD of all z, or, if `within`, of z less its class's median."""

    def values(z: np.ndarray) -> np.ndarray:
        first, second = (z[:, part] for part in groups.slices)
        centres = median(first), median(second)
        if within:
            first -= centres[0][:, None]
            second -= centres[1][:, None]
        else:
            z -= median(z)[:, None]
        # The pooled residuals have median 0, as each class's have.
        return ratio(abs(centres[0] - centres[1]), median(np.abs(z, out=z)))

    return by_directions(values, groups.rows, directions)


def median(z: np.ndarray) -> np.ndarray:
    """The median of each row, which is reordered. One partition is SIMD; `np.median` makes two."""
    half = z.shape[1] // 2
    z.partition(half)
    return z[:, half].copy() if z.shape[1] % 2 else (z[:, :half].max(axis=1) + z[:, half]) / 2


def common_overlap(groups: ClassRows, directions: np.ndarray, width: float) -> np.ndarray:
    """The integral of the product of all the classes' box densities, by one sweep.

    A box's edge carries its class and side in its lowest bits, so that a plain SIMD sort, five
    times faster than `argsort`, orders the edges. That costs under 1e-13 of an edge's value.
    """
    sizes = groups.sizes
    opens = 2 * np.repeat(np.arange(len(sizes)), sizes)
    tags = np.concatenate([opens, opens + 1])
    mask = (1 << int(tags[-1]).bit_length()) - 1
    steps = np.kron(np.eye(len(sizes), dtype=np.int32), np.array([1, -1], np.int32))

    def values(z: np.ndarray) -> np.ndarray:
        edges = np.concatenate([z - width / 2, z + width / 2], axis=1)
        bits = edges.view(np.int64)
        bits &= ~mask
        bits |= tags
        edges.sort()
        order = bits[:, :-1] & mask
        bits &= ~mask
        area = np.diff(edges)
        for step, size in zip(steps, sizes, strict=True):
            area *= step.take(order).cumsum(axis=1, dtype=np.int32) * (1 / (size * width))
        return area.sum(axis=1)

    return by_directions(values, groups.rows, directions)


def one_from_each(groups: ClassRows, rng: np.random.Generator) -> Tuples:
    """Every tuple of one row from each class, or `MOST_TUPLES` of them drawn at random."""
    sizes = groups.sizes.tolist()
    if (count := math.prod(sizes)) <= MOST_TUPLES:
        members = np.arange(count) // np.cumprod([1, *sizes[:-1]])[:, None] % groups.sizes[:, None]
    else:
        members = np.array([rng.integers(size, size=MOST_TUPLES) for size in sizes])
    members += groups.bounds[:-1, None]
    return Tuples(groups.rows, members, np.full(members.shape[1], 1 / members.shape[1]))


def ball_share(tuples: Tuples, directions: np.ndarray, width: float) -> np.ndarray:
    """The share of tuples t whose radius, √(2 Σ (t − mean t)²), is at most `width`."""
    classes = len(tuples.members)

    def term(gaps: Iterator[np.ndarray], weights: np.ndarray) -> np.ndarray:
        total, squares = np.zeros((2, len(weights), len(directions)))
        for gap in gaps:
            t = gap @ directions.T
            total += t
            squares += np.square(t, out=t)
        # Free of division, so that whole numbers on the boundary are counted exactly.
        squares *= classes
        squares -= np.square(total, out=total)
        return weights @ (squares <= classes * width**2 / 2)

    return tuples.total(term, 2 * len(directions))
