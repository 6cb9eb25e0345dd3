"""The median and Huber indices of two classes, and the range and ball indices of any number.

The first two are Huber's (1985) robust gaps between centres. The others look at tuples that hold
one projection from each class.
"""

import math
from collections.abc import Iterator

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.projection.indices.directions import GROUP_CELLS, Tuples, by_directions
from gpudisc.projection.rows import ClassRows, ratio
from gpudisc.threads import spans

MOST_TUPLES = 200_000


def median_gap(groups: ClassRows, directions: np.ndarray, within: bool) -> np.ndarray:
    """|med z₁ − med z₂| over the MAD of all z, or, if `within`, of z less its class's median."""

    def values(z: Array) -> np.ndarray:
        first, second = (z[:, part] for part in groups.slices)
        centres = median(first), median(second)
        if within:
            first -= centres[0][:, None]
            second -= centres[1][:, None]
        else:
            z -= median(z)[:, None]
        # The pooled residuals have median 0, as each class's have.
        return ratio(to_host(abs(centres[0] - centres[1])), to_host(median(np.abs(z, out=z))))

    return by_directions(values, groups.rows, directions)


def median(z: Array) -> Array:
    """The median of each row, which it may reorder. One partition is SIMD; `np.median` has two."""
    half = z.shape[1] // 2
    if on_device(z):  # where only contiguous arrays can be reordered in place
        z = namespace(z).sort(z)
    else:
        z.partition(half)
    return z[:, half].copy() if z.shape[1] % 2 else (z[:, :half].max(axis=1) + z[:, half]) / 2


def common_overlap(groups: ClassRows, directions: np.ndarray, width: float) -> np.ndarray:
    """The integral of the product of all the classes' box densities, by one sweep.

    A box's edge carries its class and side in its lowest bits, so that a plain SIMD sort, five
    times faster than `argsort`, orders the edges. That costs under 1e-13 of an edge's value.
    """
    xp, sizes, opens = namespace(groups.rows), groups.sizes, 2 * groups.codes
    tags = xp.concatenate([opens, opens + 1])
    mask = (1 << (2 * len(sizes) - 1).bit_length()) - 1
    steps = np.kron(np.eye(len(sizes), dtype=np.int32), np.array([1, -1], np.int32))
    steps, heights = (to_device_of(tags, a) for a in (steps, 1 / (sizes[:, None, None] * width)))

    def values(z: Array) -> np.ndarray:
        edges = xp.concatenate([z - width / 2, z + width / 2], axis=1)
        bits = edges.view(np.int64)
        bits &= ~mask
        bits |= tags
        edges.sort()
        order = bits[:, :-1] & mask
        bits &= ~mask
        area = xp.diff(edges)
        for some in spans(len(sizes), max(1, GROUP_CELLS // z.size) if on_device(z) else 1):
            boxes = steps[some].take(order, axis=1).cumsum(axis=2, dtype=np.int32) * heights[some]
            area *= boxes[0] if len(boxes) == 1 else boxes.prod(axis=0)
        return to_host(area.sum(axis=1))

    return by_directions(values, groups.rows, directions)


def one_from_each(groups: ClassRows, rng: np.random.Generator) -> Tuples:
    """Every tuple of one row from each class, or `MOST_TUPLES` of them drawn at random."""
    sizes = groups.sizes.tolist()
    if (count := math.prod(sizes)) <= MOST_TUPLES:
        members = np.arange(count) // np.cumprod([1, *sizes[:-1]])[:, None] % groups.sizes[:, None]
    else:
        members = np.array([rng.integers(size, size=MOST_TUPLES) for size in sizes])
    members += groups.bounds[:-1, None]
    return Tuples.of(groups.rows, members, np.full(members.shape[1], 1 / members.shape[1]))


def ball_share(tuples: Tuples, directions: np.ndarray, width: float) -> np.ndarray:
    """The share of tuples t whose radius, √(2 Σ (t − mean t)²), is at most `width`."""
    xp, classes = namespace(tuples.rows), len(tuples.members)
    columns = to_device_of(tuples.rows, directions).T

    def summed(t: Array) -> Array:
        return t if t.ndim == 2 else t.sum(axis=0)

    def term(gaps: Iterator[Array], weights: Array) -> Array:
        total, squares = xp.zeros((2, len(weights), len(directions)))
        for gap in gaps:
            t = gap @ columns
            total += summed(t)
            squares += summed(np.square(t, out=t))
        # Free of division, so that whole numbers on the boundary are counted exactly.
        squares *= classes
        squares -= np.square(total, out=total)
        return weights @ (squares <= classes * width**2 / 2)

    return tuples.total(term, 2 * len(directions))
