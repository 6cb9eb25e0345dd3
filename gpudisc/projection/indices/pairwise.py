"""The indices of pairs of rows from different classes: collision, overlap and repulsion.

For one direction they follow from sorting, without listing the pairs. Later directions depend on
each pair's distance along the earlier ones, so they use a list of pairs, sampled if it is long.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpudisc.backends.protocol import Backend
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.projection.indices.directions import (
    GROUP_CELLS,
    Tuples,
    by_directions,
    order_within,
    project,
)
from gpudisc.projection.indices.multipole import cauchy_sums
from gpudisc.projection.rows import ClassRows, draw, runs
from gpudisc.threads import spans

GROUP_SUMS = 2**21  # directions × pairs of classes asked of the backend at once
MOST_PAIRS = 1_000_000
MOST_CANDIDATES = 4 * MOST_PAIRS  # pairs close on the first direction, tried on the others
MANY_COLUMNS = 64  # from which the gaps between projections are quicker than projecting the gaps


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
    sums = by_directions(lambda z: cauchy_sums(z / width, groups), groups.rows, directions)
    return sums / pair_counts(groups).sum()


@dataclass(frozen=True)
class _Windows:
    """Pairs of places: `first[i]` with each of the `counts[i]` from `low[i]` on."""

    first: Array | slice
    low: Array
    counts: Array
    bounds: np.ndarray  # of the i that belong to each pair of classes

    def totals(self) -> np.ndarray:
        """How many pairs each pair of classes has."""
        if len(self.bounds) == 2:
            return np.array([int(self.counts.sum())])
        ends = self.counts.cumsum()[to_device_of(self.counts, self.bounds[1:] - 1)]
        return np.diff(to_host(ends), prepend=0)

    def draw(
        self, totals: np.ndarray, quotas: np.ndarray, order: Array, rng: np.random.Generator
    ) -> Array:
        """(2, pairs): so many from each pair of classes, as the rows that `order` has there."""
        xp, ends = namespace(self.counts), self.counts.cumsum()
        drawn = [draw(*sizes, rng) for sizes in zip(totals.tolist(), quotas.tolist(), strict=True)]
        for part, before in zip(drawn[1:], totals.cumsum(), strict=False):
            part += before
        places = to_device_of(ends, drawn[0] if len(drawn) == 1 else np.concatenate(drawn))
        if on_device(ends):
            i = ends.searchsorted(places, "right")
        else:
            i = runs(ends, np.append(0, places.searchsorted(ends)))
        places += (self.low + self.counts - ends)[i]
        return xp.stack([order[self.first][i], order[places]])


def _windows(groups: ClassRows, z: Array, width: float) -> Callable[[np.ndarray], _Windows]:
    """From (2, pairs) classes to their places within `width`, given `z` sorted within each class.

    The host takes one pair of classes at a time. A GPU searches every class at once, by keys that
    hold a row's class and its rank among all rows.
    """
    slices = groups.slices

    def of_one(classes: np.ndarray) -> _Windows:
        a, b = slices[classes[0, 0]], slices[classes[1, 0]]
        low, high = z[b].searchsorted(z[a] - width), z[b].searchsorted(z[a] + width, "right")
        return _Windows(a, b.start + low, high - low, np.array([0, len(low)]))

    if not on_device(z):
        return of_one
    xp, pooled = namespace(z), namespace(z).sort(z)
    keys = groups.codes * len(z) + pooled.searchsorted(z)
    under, over = pooled.searchsorted(z - width), pooled.searchsorted(z + width, "right")

    def of_many(classes: np.ndarray) -> _Windows:
        bounds = np.append(0, groups.sizes[classes[0]].cumsum())
        table = np.array([groups.bounds[classes[0]] - bounds[:-1], classes[1] * len(z)])
        shift, key = to_device_of(z, table).take(runs(z, bounds), axis=1)
        first = xp.arange(len(key)) + shift
        low, high = (keys.searchsorted(key + rank[first]) for rank in (under, over))
        return _Windows(first, low, high - low, bounds)

    return of_many


def all_pairs(groups: ClassRows, weights: np.ndarray, rng: np.random.Generator) -> Tuples:
    """Every between-class pair, sampled down to `MOST_PAIRS`; `weights` are the classes'."""
    xp, n = namespace(groups.rows), len(groups.rows)
    members, each = _listed(groups, weights, xp.zeros(n), xp.arange(n), 1, MOST_PAIRS, rng)
    return Tuples.of(groups.rows, members, each / each.sum())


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
    order = order_within(z[0], groups.bounds)
    members, each = _listed(groups, weights, z[0][order], order, width, most, rng)
    squares = sum(np.square(row[members[0]] - row[members[1]]) for row in z)
    close = namespace(z).flatnonzero(squares < width**2)
    if not len(close):
        return all_pairs(groups, weights, rng)
    close = close[to_device_of(close, draw(len(close), MOST_PAIRS, rng))]
    each = each[to_host(close)]
    return Tuples.of(groups.rows, members[:, close], each / each.sum())


def _listed(
    groups: ClassRows,
    weights: np.ndarray,
    z: Array,
    order: Array,
    width: float,
    most: int,
    rng: np.random.Generator,
) -> tuple[Array, np.ndarray]:
    """About `most` of the pairs within `width` on `z`, or all, and their weights on the host.

    `z` has the rows in that `order`, which sorts it within each class.
    """
    windows, classes = _windows(groups, z, width), np.array(np.triu_indices(len(groups.sizes), 1))
    step = max(1, GROUP_CELLS // int(groups.sizes.max())) if on_device(z) else 1
    # The windows are found twice, as those of many classes would not fit in memory together.
    batches = spans(len(weights), step)
    totals = np.concatenate([windows(classes[:, batch]).totals() for batch in batches])
    counts = totals * (weights > 0)
    mass, quotas = counts * weights / pair_counts(groups), counts
    if counts.sum() > most:
        quotas = np.minimum(counts, np.ceil(most * mass / mass.sum()).astype(int))
    drawn = [windows(classes[:, b]).draw(totals[b], quotas[b], order, rng) for b in batches]
    members = drawn[0] if len(drawn) == 1 else namespace(z).hstack(drawn)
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
    directions, earlier = (to_device_of(pairs.rows, a) for a in (directions, earlier))
    if projected:
        pairs = replace(pairs, rows=pairs.rows @ namespace(earlier).vstack([directions, earlier]).T)

    def term(gaps: Iterator[Array], weights: Array) -> Array:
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
