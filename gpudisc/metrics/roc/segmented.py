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
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.score_columns import LONG, ScoreColumns
from gpudisc.inputs.stretches import stretches
from gpudisc.metrics.clusters import ClusterUnits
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
        labels = sample.positive[None]
        for places, given in scores.batches():
            batch = given
            if sample.kept is not None:
                scores.refuse_missing(places, given)
                batch = given.take(to_device_of(given, sample.kept), axis=1)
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
            if simple and hasattr(engine, "send") and not on_device(labels):
                labels = engine.send(labels)  # once, and not with each batch
            classes = labels if positive is None else positive(places)
            rows = Segments(
                batch, classes, self.segment, self.n_segments, counts, sampling, lower[places]
            )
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
    def members(self) -> list[Array]:
        """The row numbers of each segment."""
        assert self.segment is not None
        small = self.segment.astype(
            np.min_scalar_type(self.n_segments)
        )  # NumPy sorts it by counting
        order, sizes = small.argsort(kind="stable"), totals_by(self.segment, None, self.n_segments)
        ends = to_host(sizes).cumsum()
        return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def clusters(self) -> ClusterUnits:
        return ClusterUnits(self.sample, self.segment, self.n_segments)

    def repeated(self, times: int) -> "Segmented":
        """The rows again for each of so many scores, each time in segments of their own."""
        if times == 1:
            return self
        xp, names = namespace(self.sample.codes), ("codes", "counts", "sampling", "clusters")
        given = {name: getattr(self.sample, name) for name in names}
        tiled: Any = {name: xp.tile(v, times) for name, v in given.items() if v is not None}
        sample = replace(self.sample, rows=len(tiled["codes"]), kept=None, **tiled)
        firsts = xp.arange(0, times * self.n_segments, self.n_segments, dtype=np.int32)
        return Segmented(sample, (firsts[:, None] + self.segment).ravel(), times * self.n_segments)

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
