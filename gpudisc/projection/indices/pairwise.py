"""The indices of pairs of rows from different classes: collision, overlap and repulsion.

For one direction they follow from sorting, without listing the pairs. Later directions depend on
each pair's distance along the earlier ones, so they use a list of pairs, sampled if it is long.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from gpudisc.backends.protocol import Backend
from gpudisc.projection.indices.directions import GROUP_CELLS, Tuples, by_directions, project
from gpudisc.projection.indices.multipole import cauchy_sums
from gpudisc.projection.rows import ClassRows, draw
from gpudisc.threads import spans

GROUP_SUMS = 2**21  # directions × pairs of classes asked of the backend at once
MOST_PAIRS = 1_000_000
MOST_CANDIDATES = 4 * MOST_PAIRS  # pairs close on the first direction, tried on the others
MANY_COLUMNS = 64  # from which the gaps between projections are quicker than projecting the gaps


def class_pairs(groups: ClassRows) -> list[tuple[slice, slice]]:
    """The rows of each pair of classes, in the order of `np.triu_indices`."""
    return list(combinations(groups.slices, 2))


def pair_counts(groups: ClassRows) -> np.ndarray:
    first, second = np.triu_indices(len(groups.sizes), 1)
    return groups.sizes[first].astype(float) * groups.sizes[second]


def class_weights(groups: ClassRows, penalty: np.ndarray | None = None) -> np.ndarray:
    """What each pair of classes counts for: its pairs of rows, or its two penalties."""
    if penalty is None:
        weights = pair_counts(groups)
    else:
        first, second = np.triu_indices(len(penalty), 1)
        weights = penalty[first, second] / 2 + penalty[second, first] / 2
    weights /= weights.max()
    return weights / weights.sum()


def by_sorting(
    groups: ClassRows,
    directions: np.ndarray,
    count: bool,
    width: float,
    weights: np.ndarray,
    backend: Backend,
) -> np.ndarray:
    """The overlap index of each direction or, with `count`, its collision index."""
    values, each = [], weights / pair_counts(groups)
    for part in spans(len(directions), max(1, GROUP_SUMS // len(weights))):
        counts, hinges = backend.close_pairs(groups.rows, groups.bounds, directions[part], width)
        values.append((counts if count else np.maximum(hinges, 0) / width**2) @ each)
    return np.concatenate(values)


def repulsion(groups: ClassRows, directions: np.ndarray, width: float) -> np.ndarray:
    """The mean of L² / (L² + D²) over all between-class differences D."""

    def values(z: np.ndarray) -> np.ndarray:
        return np.array([cauchy_sums([row[part] / width for part in groups.slices]) for row in z])

    return by_directions(values, groups.rows, directions) / pair_counts(groups).sum()


@dataclass(frozen=True)
class _Windows:
    """Pairs of two classes: `first[i]` with each of `second[low[i]:low[i] + counts[i]]`."""

    first: np.ndarray
    second: np.ndarray
    low: np.ndarray
    counts: np.ndarray

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        ends = self.counts.cumsum()
        places = draw(int(ends[-1]), size, rng)
        i = np.repeat(np.arange(len(ends)), np.diff(places.searchsorted(ends), prepend=0))
        return np.array([self.first[i], self.second[places + (self.low + self.counts - ends)[i]]])


def all_pairs(groups: ClassRows, weights: np.ndarray, rng: np.random.Generator) -> Tuples:
    """Every between-class pair, sampled down to `MOST_PAIRS`; `weights` are the classes'."""
    members, each = _listed(groups, weights, np.zeros(len(groups.rows)), 1, MOST_PAIRS, rng)
    return Tuples(groups.rows, members, each / each.sum())


def unresolved_pairs(
    groups: ClassRows,
    weights: np.ndarray,
    earlier: np.ndarray,
    width: float,
    rng: np.random.Generator,
) -> Tuples:
    """The pairs that the `earlier` directions leave under `width` apart; all, if there are none."""
    z = project(groups.rows, earlier)
    most = MOST_PAIRS if len(earlier) == 1 else MOST_CANDIDATES
    members, each = _listed(groups, weights, z[0], width, most, rng)
    squares = sum(np.square(row[members[0]] - row[members[1]]) for row in z)
    close = np.flatnonzero(squares < width**2)
    if not len(close):
        return all_pairs(groups, weights, rng)
    close = close[draw(len(close), MOST_PAIRS, rng)]
    return Tuples(groups.rows, members[:, close], each[close] / each[close].sum())


def _listed(
    groups: ClassRows,
    weights: np.ndarray,
    z: np.ndarray,
    width: float,
    most: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """About `most` of the pairs that are within `width` on `z`, or all, and their weights."""
    order = np.concatenate([part.start + z[part].argsort() for part in groups.slices])
    z = z[order]

    def windows(a: slice, b: slice) -> _Windows:
        low, high = z[b].searchsorted(z[a] - width), z[b].searchsorted(z[a] + width, "right")
        return _Windows(order[a], order[b], low, high - low)

    # The windows are found twice, as those of many classes would not fit in memory together.
    classes = class_pairs(groups)
    counts = np.array([windows(a, b).counts.sum() for a, b in classes]) * (weights > 0)
    mass, quotas = counts * weights / pair_counts(groups), counts
    if counts.sum() > most:
        quotas = np.minimum(counts, np.ceil(most * mass / mass.sum()).astype(int))
    members = np.hstack([windows(*ab).draw(n, rng) for ab, n in zip(classes, quotas, strict=True)])
    each = np.repeat(mass / np.maximum(quotas, 1), quotas)
    if groups.shares is not None:
        each *= (groups.shares * np.repeat(groups.sizes, groups.sizes))[members].prod(axis=0)
    return members, each


def pair_index(
    pairs: Tuples, directions: np.ndarray, index: str, width: float, earlier: np.ndarray
) -> np.ndarray:
    """The index of each direction over the list. Only repulsion takes in the `earlier` ones."""
    n, d = pairs.rows.shape
    count = len(directions)
    projected = d >= MANY_COLUMNS and 2 * n < len(pairs.weights) and n * count <= GROUP_CELLS
    if projected:
        pairs = replace(pairs, rows=pairs.rows @ np.vstack([directions, earlier]).T)

    def term(gaps: Iterator[np.ndarray], weights: np.ndarray) -> np.ndarray:
        gap = next(gaps)
        distance = gap[:, :count] if projected else gap @ directions.T
        np.abs(distance, out=distance)
        if index == "collision":
            return weights @ (distance <= width)
        if index == "overlap":
            np.subtract(width, distance, out=distance)
            return weights @ distance.clip(0, width, out=distance) / width**2
        distance *= distance
        before = gap[:, count:] if projected else gap @ earlier.T
        distance += width**2 + np.square(before).sum(axis=1, keepdims=True)
        return weights @ np.divide(width**2, distance, out=distance)

    return pairs.total(term, count)
