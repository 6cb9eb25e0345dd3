"""Many scores, or many groups of rows, ranked at once by the backends' `rank_segments`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.costs import Work
from gpudisc.backends.protocol import Backend, NotFinite
from gpudisc.backends.shared.segments import Segments, SegmentSums, Wanted
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.groups import pair_numbers
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.score_columns import LONG, ScoreColumns
from gpudisc.inputs.stretches import stretches
from gpudisc.metrics.roc.ranked import directions, is_lower
from gpudisc.threads import parallel_map

SHORT = 2**12  # rows up to which NumPy ranks a column in cache


@dataclass(frozen=True)
class Segmented:
    """A sample whose rows are in segments, within each of which a score is ranked alone."""

    sample: Sample
    segment: Array | None = None  # of each of the sample's rows, where its codes live
    n_segments: int = 1

    @classmethod
    def of(cls, sample: Sample, codes: Array | None, n_segments: int) -> "Segmented":
        """From a code for each row as given, those of no weight included."""
        segment = None if codes is None else to_device_of(sample.codes, sample.select(codes))
        return cls(sample, segment, n_segments)

    def ranked(
        self,
        scores: ScoreColumns,
        direction: Any,
        wanted: Wanted,
        backend: str,
        positive: Callable[[np.ndarray], Array] | None = None,
    ) -> Iterator[tuple[np.ndarray, SegmentSums]]:
        """The sums of a batch of scores at a time, each after the places of those scores.

        `positive` gives the classes for those places, if they are not the sample's own two.
        Placements are where the sample lives.
        """
        sample = self.sample
        if isinstance(direction, Mapping):
            lower = np.array(list(directions(direction, dict.fromkeys(scores.names)).values()))
        else:
            lower = np.full(len(scores.names), is_lower(direction))
        counts, sampling = (w if w is None else w[None] for w in (sample.counts, sample.sampling))
        simple = sample.weights is None and self.segment is None
        simple = simple and not (wanted.curve or wanted.placements)
        engines: dict[tuple[Work, Any], Backend] = {}
        for places, given in scores.batches():
            batch = given
            if sample.kept is not None:
                scores.refuse_missing(places, given)
                batch = given.take(to_device_of(given, sample.kept), axis=1)
            classes = sample.positive[None] if positive is None else positive(places)
            rows = Segments(
                batch, classes, self.segment, self.n_segments, counts, sampling, lower[places]
            )
            # A long, plain column on the host is sorted faster alone, without its row numbers.
            alone = simple and batch.shape[1] > LONG and namespace(batch) is np
            work: Work = "rank" if alone else "rank_segments"
            if (work, batch.dtype) not in engines:
                size = len(lower) * batch.shape[1]
                data = sample.codes if on_device(sample.codes) else batch[0]
                # NumPy is far quicker on columns that stay in cache, and slower with segments.
                intensity = 0.2 if batch.shape[1] <= SHORT else 1 + (self.segment is not None)
                engines[work, batch.dtype] = choose(backend, work, size, data, intensity)
            engine = engines[work, batch.dtype]
            try:
                sums = _one_by_one(engine, rows) if alone else engine.rank_segments(rows, wanted)
            except NotFinite:
                scores.refuse_missing(places, given)
                raise
            yield places, replace(sums, placements=to_device_of(sample.codes, sums.placements))

    def aucs(self, scores: ScoreColumns, direction: Any, backend: str) -> np.ndarray:
        """Of shape (scores, segments), with NaN where a class is absent."""
        aucs = np.empty((len(scores.names), self.n_segments))
        for places, sums in self.ranked(scores, direction, Wanted(), backend):
            aucs[places] = sums.auc
        return aucs

    @cached_property
    def cells(self) -> Array:
        """For each row, its segment times the number of classes, plus its class."""
        if self.segment is None:
            return self.sample.codes
        cells = self.segment.astype(np.int32)
        cells *= len(self.sample.classes)
        cells += self.sample.codes
        return cells

    @cached_property
    def class_weights(self) -> Array:
        """The weight in each of `cells`."""
        size = self.n_segments * len(self.sample.classes)
        return totals_by(self.cells, self.sample.weights, size)

    @cached_property
    def clusters(self) -> "ClusterUnits":
        return ClusterUnits(self)

    def influences(self, sums: SegmentSums) -> Array:
        """How far a unit of each row's weight moves its segment's AUC, for each score of a batch.

        They are written over the placements, and are 0 in a segment that lacks a class.
        """
        placed: Array = sums.placements
        cells = self.cells
        means, scales = (
            to_device_of(placed, np.moveaxis(by_class, 0, -1).reshape(len(sums.wins), -1))
            for by_class in centres_and_scales(sums)
        )

        def centre(rows: slice) -> None:
            own = cells[rows].astype(np.intp) if namespace(cells) is np else cells[rows]
            placed[:, rows] -= means.take(own, axis=1)
            placed[:, rows] *= scales.take(own, axis=1)

        parallel_map(centre, stretches(cells, len(cells)))
        return placed


def _one_by_one(engine: Backend, rows: Segments) -> SegmentSums:
    columns = zip(rows.scores, rows.reversed_in(slice(None)).tolist(), strict=True)
    orderings = (engine.rank(column, rows.positive[0], lower, False) for column, lower in columns)
    return SegmentSums.of_curves([engine.placement_sums(ordering) for ordering in orderings])


def centres_and_scales(sums: SegmentSums) -> tuple[np.ndarray, np.ndarray]:
    """By class, what turns a placement u into an influence: (u − centre) × scale."""
    pairs = sums.weight[0] * sums.weight[1]
    centres = np.array([pairs - sums.wins, sums.wins]) / np.where(pairs > 0, sums.weight, np.inf)
    scale = 1 / np.where(pairs > 0, pairs, np.inf)
    return centres, np.array([-scale, scale])


class ClusterUnits:
    """The *units* of clustered rows: what each cluster has in each segment.

    Arrays with an entry for each unit or cluster stay where the rows live.
    """

    def __init__(self, rows: Segmented) -> None:
        self._sample, self._n_segments = rows.sample, rows.n_segments
        self.segment, self._cluster, unit = _units(rows)
        shape = len(rows.sample.classes), len(self.segment)
        self._cells = pair_numbers(rows.sample.codes, unit, shape[1])
        weights = totals_by(self._cells, rows.sample.weights, shape[0] * shape[1])
        self.weights = weights.reshape(shape).astype(float, copy=False)  # by class and unit

    def by_segment(self, values: Array) -> np.ndarray:
        """Totals along the last axis, which has an entry for each unit."""
        return to_host(_totals_along(self.segment, values, self._n_segments))

    def by_cluster(self, values: Array) -> Array:
        """Likewise."""
        return _totals_along(self._cluster, values, self._sample.n_clusters)

    @cached_property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """In each segment, the units that hold each class, and those that hold any."""
        held = self.weights > 0
        return self.by_segment(held * 1.0), self.by_segment(held.any(axis=0) * 1.0)

    @cached_property
    def shares(self) -> np.ndarray:
        """By class and segment, Σ weight² / (Σ weight)² over the units."""
        return self.by_segment(self.weights**2) / self.by_segment(self.weights) ** 2

    def totals(self, influences: Array) -> Array:
        """Each unit's influence through each class, of shape (scores, classes, units)."""
        if self._sample.weights is not None:
            influences = influences * self._sample.weights
        totals = _totals_along(self._cells, influences, self.weights.size)
        return totals.reshape(-1, *self.weights.shape)


def _units(rows: Segmented) -> tuple[Array, Array, Array]:
    """The segment and the cluster of each pair of them that occurs, and each row's pair."""
    clusters, size, xp = rows.sample.clusters, rows.sample.n_clusters, namespace(rows.sample.codes)
    segment = xp.zeros(size, np.int32)
    if rows.segment is not None:
        segment[clusters] = rows.segment
    if rows.segment is None or (segment.take(clusters) == rows.segment).all():
        return segment, xp.arange(size), clusters
    pairs = pair_numbers(rows.segment, clusters, size)
    if xp is np:
        numbers, unit = vars(encode(pairs)).values()
    else:  # `encode` would bring a number for each pair to the host
        numbers, unit = xp.unique(pairs, return_inverse=True)
    return numbers // size, numbers % size, unit


def _totals_along(codes: Array, values: Array, size: int) -> Array:
    """`totals_by` along the last axis of `values`, for all of its other axes at once."""
    lines, xp = values.size // len(codes), namespace(codes)
    if lines > 1:
        codes = (codes + size * xp.arange(lines)[:, None]).ravel()
    return totals_by(codes, values.ravel(), lines * size).reshape(*values.shape[:-1], size)
