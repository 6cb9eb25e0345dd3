"""A score that has been sorted once. What else is needed of it is computed on demand, and kept.

A vertex is a point of the curve, by number: 0 is the origin, and vertex g calls the rows with the
g highest-ranking distinct scores positive.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.choice import load, resolve
from gpudisc.backends.compiling import WITH_ROWS
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.ordering import (
    CumulativeCounts,
    Ordering,
    PlacementSums,
    sorted_weights,
)
from gpudisc.backends.shared.resampling import CurveQuery, Reductions, Traces
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.cards import on_own_card
from gpudisc.inputs.deterministic_sums import running_total
from gpudisc.inputs.options import one_of
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.scores import Scores, read_threshold
from gpudisc.inputs.stretches import stretches
from gpudisc.metrics.classification.proportions import Tally
from gpudisc.metrics.roc import delong
from gpudisc.metrics.uncertainty import Uncertainty
from gpudisc.threads import parallel_map


class Ranking(ABC):
    """What a curve knows from its placement sums, whether its rows are in memory or on Dask."""

    classes: np.ndarray  # the negative label and the positive one
    lower: bool  # whether low scores point to the positive class
    sample: Sample | None
    sums: PlacementSums

    @abstractmethod
    def whole(self) -> "Ranked":
        """The full ordering, which every statistic but the AUC and its variance needs."""

    @property
    def variation(self) -> tuple[float, Uncertainty]:
        """The AUC's `variance` and `uncertainty`."""
        variance = delong.variance_of(self.sums)
        return variance, Uncertainty.of_rows(variance, max(self.row_shares))

    @property
    def variance(self) -> float:
        """The AUC's, by DeLong or Obuchowski."""
        return self.variation[0]

    @property
    def uncertainty(self) -> Uncertainty:
        """The AUC's, from which its default interval follows."""
        return self.variation[1]

    @property
    def row_shares(self) -> tuple[float, float]:
        """Each class's Σ weight² / (Σ weight)², which is 1/n for n equal rows."""
        negative, positive = self.sums.negative, self.sums.positive
        return negative.square / negative.weight**2, positive.square / positive.weight**2

    @property
    def n_clusters(self) -> int:
        return 0 if self.sample is None else self.sample.n_clusters

    @property
    def sizes(self) -> list[int]:
        """The rows that each class stands for."""
        return [int(self.sums.negative.count), int(self.sums.positive.count)]

    @property
    def units(self) -> list[int]:
        """The independent units that hold each class."""
        return self.sizes if self.sample is None else self.sample.units


@on_own_card
@dataclass(frozen=True, eq=False)
class Ranked(Ranking):
    """A score's ordering in memory, with the rows that it orders."""

    ordering: Ordering
    ranker: str  # the backend that made the ordering; no other can read it
    backend: str  # as the caller named it, perhaps "auto"
    classes: np.ndarray
    levels: np.ndarray | None  # see `Scores`
    sample: Sample | None  # None for plain rows that are not paired with another score's
    float_type: str | None = None  # see `Scores`
    comparison: int | None = None  # a fingerprint of the comparison that the score is part of

    def whole(self) -> "Ranked":
        return self

    @property
    def lower(self) -> bool:  # type: ignore[override]
        return self.ordering.reverse

    @property
    def weights(self) -> Array | None:
        return None if self.sample is None else self.sample.weights

    @property
    def weighted(self) -> bool:
        """Whether there are sampling weights, whose sums are rounded."""
        return self.sample is not None and self.sample.sampling is not None

    @property
    def unit(self) -> float:
        return 1.0 if self.sample is None else self.sample.unit

    @property
    def total(self) -> float:
        """The weight of all rows, in the user's units."""
        return (self.sums.negative.weight + self.sums.positive.weight) * self.unit

    def placements(self) -> Array:
        return load(self.ranker).placements(self.ordering, self.weights)

    def influences(self) -> tuple[float, Array]:
        """The AUC and each row's influence on it."""
        assert self.sample is not None
        return delong.influences(self.placements(), self.sample)

    @cached_property
    def sums(self) -> PlacementSums:  # type: ignore[override]
        if self.sample is None or self.weights is None:
            return load(self.ranker).placement_sums(self.ordering)
        return delong.weighted_sums(self.placements(), self.sample)

    @cached_property
    def variation(self) -> tuple[float, Uncertainty]:
        if self.sample is None or self.sample.clusters is None:
            return super().variation
        covariance, uncertainty = delong.variation(self.sample, [self.influences()[1]])
        return covariance.item(), uncertainty[0]

    @property
    def row_weights(self) -> np.ndarray:
        """The typical weight of a row of each class: Σ weight² / Σ weight."""
        return np.array([s.square / s.weight for s in (self.sums.negative, self.sums.positive)])

    @property
    def design_effect(self) -> float:
        """How many rows are worth one independent one, as far as the AUC shows."""
        return float(self.uncertainty.step / max(self.row_shares))

    @cached_property
    def table(self) -> CumulativeCounts:
        return load(self.ranker).table(self.ordering)

    @cached_property
    def traces(self) -> Traces:
        """The sample's own curve: the replicate in which each row is drawn once."""
        ends = self.table.negatives, self.table.positives
        xp = namespace(ends[0])
        curve = xp.zeros((2, 1, len(ends[0]) + 1))
        totals = None
        if self.weights is not None:
            totals = [running_total(w[::-1]) for w in sorted_weights(self.ordering, self.weights)]

        def fill(steps: slice) -> None:
            for k, end in enumerate(ends):
                curve[k, 0, 1:][steps] = end[steps] if totals is None else totals[k][end[steps]]

        parallel_map(fill, stretches(ends[0], len(ends[0])))
        return Traces(curve[0], curve[1])

    def reduce(self, request: CurveQuery) -> Reductions:
        result = Reductions.zeros(1, 1, request)
        self.traces.reduce(request, result, 0)
        return result

    def threshold(self, vertex: int) -> Any:
        """The score at a vertex, as a Python number."""
        if vertex == 0:
            origin = -math.inf if self.ordering.reverse else math.inf
            # No score is beyond an infinite one, but none compares with NaN either.
            return math.nan if self.threshold(1) == origin else origin
        score = self.table.scores[vertex - 1].item()
        return score if self.levels is None else self.levels.item(score)

    def thresholds(self) -> Array:
        """The score at every vertex, in a type that holds both it and the origin's infinity."""
        scores = self.table.scores
        if self.levels is not None:
            scores = self.levels[to_host(scores)]
        if scores.dtype.kind in "iu":
            fits = max(abs(int(scores[0])), abs(int(scores[-1]))) <= 2**53
            scores = scores.astype(float) if fits else to_host(scores).astype(object)
        origin = to_device_of(scores, np.array([self.threshold(0)], scores.dtype))
        return namespace(scores).concatenate([origin, scores])

    def vertex(self, threshold: Any) -> int:
        """The vertex that flags just the rows at or beyond a threshold."""
        rounded = read_threshold(threshold, self.float_type)

        def spared(vertex: int) -> bool:
            score = self.threshold(vertex)
            limit = rounded if self.levels is None else read_threshold(threshold, None, score)
            return score > limit if self.ordering.reverse else score < limit

        return bisect_left(range(1, len(self.table.scores) + 1), True, key=spared)

    def tally(self, vertex: int) -> Tally:
        """TN, FP, FN and TP at a vertex."""
        if self.sample is not None and not self.sample.plain:
            return Tally.of(2 * self.sample.codes + self.flagged(vertex), 4, self.sample)
        ends = self.table.negatives, self.table.positives
        flagged = [int(end[vertex - 1]) if vertex else 0 for end in ends]
        cells = [[size - part, part] for size, part in zip(self.sizes, flagged, strict=True)]
        return Tally.of_counts(np.array(cells))

    def flagged(self, vertex: int) -> Array:
        """Which of the sample's rows are called positive at a vertex."""
        assert self.sample is not None and self.ordering.rows is not None
        flags = namespace(self.sample.codes).zeros_like(self.sample.codes)
        if vertex:
            ends = self.table.negatives, self.table.positives
            for rows, end in zip(self.ordering.rows, ends, strict=True):
                flags[rows[len(rows) - int(end[vertex - 1]) :]] = 1
        return flags


@on_own_card
@dataclass(frozen=True, eq=False)
class Deferred(Ranking):
    """A score of a comparison, which is sorted by itself only if its own curve is asked for."""

    sample: Sample
    scores: Scores
    lower: bool
    backend: str
    comparison: int

    def __post_init__(self) -> None:
        vars(self).update(classes=self.sample.classes, _on_card=self.scores.values)

    @cached_property
    def _ranked(self) -> Ranked:
        return rank(self.sample, self.scores, self.lower, self.backend, self.comparison)

    def whole(self) -> Ranked:
        return self._ranked

    @property
    def sums(self) -> PlacementSums:  # type: ignore[override]
        return self._ranked.sums

    @property
    def variation(self) -> tuple[float, Uncertainty]:
        return self._ranked.variation


def is_lower(direction: Any) -> bool:
    return one_of(direction, "direction", ["higher", "lower"]) == "lower"


def directions(direction: Any, names: Collection[Any]) -> dict[Any, bool]:
    """`is_lower` for each name, from one direction or a mapping, in which "higher" is implied."""
    if not isinstance(direction, Mapping):
        return dict.fromkeys(names, is_lower(direction))
    if unknown := [name for name in direction if name not in names]:
        raise InputError(
            f"direction names {listed(unknown)}, but the scores are {listed(names)}. "
            "Use their names."
        )
    return {name: is_lower(direction.get(name, "higher")) for name in names}


def rank(
    sample: Sample, scores: Scores, lower: bool, backend: str, comparison: int | None = None
) -> Ranked:
    """Rank a score of the given rows. Only weights, clusters and pairing need row numbers."""
    if sample.kept is not None:
        scores.complete()
    values = sample.select(scores.values)
    rows = comparison is not None or not sample.plain
    ranker = resolve(backend, "rank", len(values), values, WITH_ROWS if rows else 1)
    try:
        ordering = load(ranker).rank(values, sample.positive, lower, rows)
    except NotFinite:
        scores.complete()
        raise
    kept = None if ordering.rows is None else sample.to_device_of(ordering.rows[0])
    return Ranked(
        ordering=ordering,
        ranker=ranker,
        backend=backend,
        classes=sample.classes,
        levels=scores.levels,
        sample=kept if rows else None,
        float_type=scores.float_type,
        comparison=comparison,
    )
