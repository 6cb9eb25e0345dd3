"""Totals by cluster, and the few sums of them on which a variance depends.

There may be nearly as many clusters as rows, so their totals stay where the rows live.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.cards import on_own_card
from gpudisc.inputs.deterministic_sums import totals_along, totals_by
from gpudisc.inputs.groups import pair_codes, pair_numbers
from gpudisc.inputs.sample import Sample, product
from gpudisc.inputs.score_columns import WORKING_CELLS
from gpudisc.inputs.stretches import is_long, looked_up, summed
from gpudisc.threads import spans

SMALL_TABLE = 2**14  # totals, up to which a dense table is the quicker however few the rows
_BITS = 1.0 * (np.arange(16) >> np.arange(4)[:, None] & 1)  # of each number of four bits


class ClusterUnits:
    """The *units* of clustered rows: what each cluster has in each segment."""

    def __init__(self, sample: Sample, segment: Array | None, n_segments: int) -> None:
        self._sample, self._n_segments = sample, n_segments
        self.segment, self.cluster, self._of_rows = _units(sample, segment, n_segments)

    @cached_property
    def _cells(self) -> Array:
        return pair_numbers(self._sample.codes, self._of_rows, len(self.segment))

    @cached_property
    def weights(self) -> Array:
        """By class and unit."""
        return self.by_cell(self._sample.codes, len(self._sample.classes), self._sample.weights)

    def by_cell(self, cells: Array, size: int, values: Array | None) -> Array:
        """Of shape (size, units): the sum of the rows' values, or their number, in each cell."""
        units = len(self.segment)
        totals = totals_by(pair_numbers(cells, self._of_rows, units), values, size * units)
        return totals.reshape(size, units).astype(float, copy=False)

    def by_segment(self, values: Array) -> np.ndarray:
        """Totals along the last axis, which has an entry for each unit."""
        return to_host(totals_along(self.segment, values, self._n_segments))

    def by_cluster(self, values: Array) -> Array:
        """Likewise."""
        return totals_along(self.cluster, values, self._sample.n_clusters)

    @cached_property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """In each segment, the units that hold each class, and those that hold any."""
        held = self.weights > 0
        return self.by_segment(held * 1.0), self.by_segment(held.any(axis=0) * 1.0)

    @cached_property
    def shares(self) -> np.ndarray:
        """By class and segment, Σ weight² / (Σ weight)² over the units."""
        return self.by_segment(self.weights**2) / self.by_segment(self.weights) ** 2

    @cached_property
    def squares(self) -> np.ndarray:
        """By segment, Σ weight² over the units."""
        return self.by_segment(self.weights.sum(axis=0) ** 2)

    def squares_by_row(self, cells: Array, size: int) -> Array:
        """Each row's part of the square of its unit's weight in its cell."""
        places, weights = pair_numbers(self._of_rows, cells, size), self._sample.weights
        return product(
            looked_up(totals_by(places, weights, size * len(self.segment)), places), weights
        )

    def totals(self, influences: Array) -> Array:
        """Each unit's influence through each class, of shape (scores, classes, units)."""
        if self._sample.weights is not None:
            influences = influences * self._sample.weights
        totals = totals_along(self._cells, influences, self.weights.size)
        return totals.reshape(-1, *self.weights.shape)

    def sums(self, totals: Array) -> list["ClusterSums"]:
        """Each segment's sums, from its units' `totals` by cell."""
        size, count = len(totals), self._n_segments
        if is_long(self._of_rows) and len(self.segment) == count * self._sample.n_clusters:
            return [ClusterSums.of(own) for own in np.split(totals, count, axis=1)]

        def of_stretch(segment: Array, part: Array) -> np.ndarray:
            part = part.T
            products = totals_along(segment, part[:, None] * part, count).reshape(-1, count)
            sets = totals_by(pair_numbers(_sets_held(part), segment, count), None, count << size)
            return to_host(namespace(part).vstack([products, sets.reshape(-1, count)]))

        found = summed(of_stretch, self.segment, totals.T).T
        return [ClusterSums.unpacked(self._sample.n_clusters, own, size) for own in found]


def _units(sample: Sample, of_rows: Array | None, n_segments: int) -> tuple[Array, Array, Array]:
    """The segment and the cluster of each pair of them that may occur, and each row's pair."""
    clusters, size, xp = sample.clusters, sample.n_clusters, namespace(sample.codes)
    segment = xp.zeros(size, np.int32)
    if of_rows is not None:
        segment[clusters] = of_rows
    if of_rows is None or (segment.take(clusters) == of_rows).all():
        return segment, xp.arange(size), clusters
    if is_long(clusters) and n_segments * size <= len(of_rows):
        numbers, unit = np.arange(n_segments * size), pair_numbers(of_rows, clusters, size)
    else:
        numbers, unit = pair_codes(of_rows, clusters, size)
    return numbers // size, numbers % size, unit


def _sets_held(totals: Array) -> Array:
    """For each cluster, a number with a bit for each cell in which it has weight."""
    bits = to_device_of(totals, np.array([[1], [2], [4], [8]], np.uint8)[: len(totals)])
    return ((totals > 0) * bits).sum(axis=0, dtype=np.uint8)


@dataclass(frozen=True)
class ClusterSums:
    """What the rates of a table of up to four cells need of its clusters. It is on the host."""

    count: int  # of the sample's clusters
    products: np.ndarray  # (cells, cells): Σ a b over the clusters' weights in each two cells
    sets: np.ndarray  # the clusters that hold just the cells whose bits are set in the index

    @classmethod
    def of(cls, totals: Array) -> "ClusterSums":
        """From the weights, of shape (cells, clusters)."""
        xp, size = namespace(totals), len(totals)

        def of_stretch(part: Array) -> np.ndarray:
            products = xp.einsum("ni,nj->ij", part, part).ravel()
            sets = totals_by(_sets_held(part.T), None, 1 << size)
            return np.concatenate([to_host(products), to_host(sets)])

        return cls.unpacked(totals.shape[1], summed(of_stretch, totals.T), size)

    @classmethod
    def unpacked(cls, count: int, sums: np.ndarray, size: int) -> "ClusterSums":
        return cls(count, sums[: size * size].reshape(size, size), sums[size * size :])

    def holding(self, cells: np.ndarray) -> np.ndarray:
        """The clusters that have weight in a set of cells, or in each of several sets."""
        return np.sign(cells.dot(_BITS[: len(self.products), : len(self.sets)])).dot(self.sets)

    def scatter(self, values: np.ndarray) -> np.ndarray:
        return scatter(self.products, values)


def scatter(products: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Σ total² over the clusters, for a value of each cell, or for each line of such values."""
    return np.maximum((values.dot(products) * values).sum(axis=-1), 0)


def cell_products(cells: Array, size: int, sample: Sample, weights: Array | None) -> np.ndarray:
    """`ClusterSums.products` for many cells, of which each cluster may hold only a few."""
    xp = namespace(cells)
    if xp is np and size * sample.n_clusters <= max(2 * len(cells), SMALL_TABLE):
        totals = totals_by_cluster(cells, size, sample, weights)
        return totals.dot(totals.T)
    if xp is np:
        from scipy.sparse import csc_array

        values = np.ones(len(cells)) if weights is None else weights
        totals = csc_array((values, (sample.clusters, cells)), (sample.n_clusters, size))
        return (totals.T @ totals).toarray()
    entries, own = pair_codes(sample.clusters, cells, size)
    totals, cluster, cell = totals_by(own, weights, len(entries)), entries // size, entries % size
    # Each entry meets itself and the earlier ones of its cluster. Those meetings are numbered.
    ends = (xp.arange(1, len(entries) + 1) - cluster.searchsorted(cluster)).cumsum()
    lower = xp.zeros(size * size)
    for batch in spans(int(ends[-1]), max(len(cells), WORKING_CELLS)):
        numbers = xp.arange(batch.start + 1, batch.stop + 1)
        later = ends.searchsorted(numbers)
        earlier = later - (ends[later] - numbers)
        products = totals[later].astype(float, copy=False) * totals[earlier]
        lower += totals_by(cell[later] * size + cell[earlier], products, size * size)
    lower = to_host(lower).reshape(size, size)
    return lower + np.tril(lower, -1).T


@on_own_card
class ClusteredDecisions:
    """The clustered rows of a K × K table, which has too many cells for `ClusterSums`.

    The sums of its smaller tables are taken when they are first needed.
    """

    def __init__(self, sample: Sample) -> None:
        """The sample's codes are the rows' cells."""
        self._sample, self._on_card, self.count = sample, sample.codes, sample.n_clusters

    def _truth_and_call(self) -> tuple[Array, Array]:
        cells, k = self._sample.codes, len(self._sample.classes)
        return cells // k, cells % k

    @cached_property
    def agreement(self) -> ClusterSums:
        """Of the wrong and the right decisions."""
        true, called = self._truth_and_call()
        right = (true == called).view(np.uint8)
        return ClusterSums.of(totals_by_cluster(right, 2, self._sample, self._sample.weights))

    @cached_property
    def by_class(self) -> list[ClusterSums]:
        """Of each class's TN, FP, FN and TP."""
        sample, (true, called) = self._sample, self._truth_and_call()
        xp, wrong = namespace(true), (true != called).nonzero()[0]

        def again(values: Array) -> Array:
            """A wrong row enters the table of its true class, and that of the class called."""
            return None if values is None else xp.concatenate([values, values[wrong]])

        cells = xp.concatenate([(true == called) + np.uint8(2), xp.ones(len(wrong), np.uint8)])
        entries = replace(sample, codes=cells, clusters=again(sample.clusters))
        units = ClusterUnits(entries, xp.concatenate([true, called[wrong]]), len(sample.classes))
        totals = rows = units.by_cell(cells, 4, None)
        weights = sizes = totals_by(sample.clusters, None, self.count) * 1.0
        if sample.weights is not None:
            totals = units.by_cell(cells, 4, again(sample.weights))
            weights = totals_by(sample.clusters, sample.weights, self.count)
        # A cluster's other rows are true negatives. Their number says exactly if there are any.
        own, others = weights[units.cluster], sizes[units.cluster] > rows.sum(axis=0)
        totals[0] = xp.maximum(own - totals.sum(axis=0), 0) * others
        found = units.sums(totals)
        # So are all the rows of a cluster that has no unit in the class.
        beyond = float((weights**2).sum()) - units.by_segment(own**2)
        for sums, squares in zip(found, beyond.clip(0), strict=True):
            if absent := self.count - sums.sets.sum():
                sums.products[0, 0] += squares
                sums.sets[1] += absent
        return found

    @cached_property
    def asymmetry(self) -> np.ndarray:
        """The products of the clusters' differences between each two classes' errors."""
        sample, k = self._sample, len(self._sample.classes)
        pairs, signs = np.zeros((k, k), np.int32), np.sign(np.arange(k) - np.arange(k)[:, None])
        pairs[np.triu_indices(k, 1)] = np.arange(size := k * (k - 1) // 2)
        pair, sign = (
            looked_up(to_device_of(sample.codes, table.ravel()), sample.codes)
            for table in (pairs + pairs.T, signs * 1.0)
        )
        return cell_products(pair, size, sample, product(sign, sample.weights))


def totals_by_cluster(cells: Array, size: int, sample: Sample, values: Array | None) -> Array:
    """Of shape (size, clusters): the sum of the rows' values, or their number, in each cell."""
    return replace(sample, classes=np.arange(size), codes=cells).cluster_totals(values)
