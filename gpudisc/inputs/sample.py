"""The rows that a statistic is about: their classes, counts, sampling weights and clusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.errors import InputError, argument, quoted
from gpudisc.inputs.arrays import (
    Array,
    as_vector,
    missing_objects,
    namespace,
    refuse_missing,
    refuse_rows,
    subject,
    to_device_of,
    to_host,
)
from gpudisc.inputs.labels.classes import binary, encode
from gpudisc.inputs.labels.numbers import each_chunk, extremes

MAX_COUNT = 2**53  # past it, float64 no longer counts one by one
NEGLIGIBLE = 1e-50  # of the largest weight: a lighter class's variance would underflow


@dataclass(frozen=True)
class Sample:
    """Rows of positive weight. All arrays live in one place."""

    classes: np.ndarray  # of two, the negative one first
    codes: Array  # may share memory with the caller's labels: see `owned`
    rows: int  # as given, with those of no weight
    kept: Array | None = None  # which of the given rows these are, if not all
    counts: Array | None = None
    sampling: Array | None = None  # sampling weights, in multiples of `unit`
    unit: float = 1.0
    clusters: Array | None = None  # int32, with no number left out
    n_clusters: int = 0

    @property
    def plain(self) -> bool:
        return self.counts is None and self.sampling is None and self.clusters is None

    @property
    def positive(self) -> Array:
        """Which rows are positive, when there are two classes."""
        return self.codes.view(np.bool_)

    @cached_property
    def weights(self) -> Array | None:
        """Count × sampling weight."""
        return _product(self.counts, self.sampling)

    @cached_property
    def squares(self) -> Array | None:
        """Count × sampling weight², by which a row enters a variance."""
        return _product(self.weights, self.sampling)

    @cached_property
    def members(self) -> list[Array]:
        """The row numbers of each class."""
        return [(self.codes == k).nonzero()[0] for k in range(len(self.classes))]

    def by_class(self, values: Array | None) -> list[Any]:
        return [None if values is None else values.take(rows) for rows in self.members]

    @cached_property
    def sizes(self) -> list[int]:
        """The rows that each class stands for."""
        if self.counts is None:
            return [len(rows) for rows in self.members]
        return [int(counts.sum()) for counts in self.by_class(self.counts)]

    @cached_property
    def units(self) -> list[int]:
        """The independent units, rows or clusters, that hold each class."""
        if self.clusters is None:
            return self.sizes
        return [int(namespace(self.codes).count_nonzero(w)) for w in self.cluster_weights]

    @cached_property
    def cluster_weights(self) -> list[Array]:
        """For each class, its weight in each cluster."""
        parts = zip(self.by_class(self.clusters), self.by_class(self.weights), strict=True)
        return [namespace(self.codes).bincount(c, w, self.n_clusters) * 1.0 for c, w in parts]

    @cached_property
    def effective_units(self) -> list[float]:
        """`units`, or Kish's effective rows where unequal sampling weights make those fewer."""
        if self.sampling is None:
            return list(self.units)
        sums = zip(
            self.units, self.by_class(self.weights), self.by_class(self.squares), strict=True
        )
        # Rounded, so that equal weights give the rows exactly.
        return [min(n, round(float(w.sum()) ** 2 / float(q.sum()), 6)) for n, w, q in sums]

    @cached_property
    def shares(self) -> tuple[list[float], list[float]]:
        """Σ weight² / (Σ weight)² in each class that has rows: over them, and over its units."""
        present = [k for k, size in enumerate(self.sizes) if size]
        rows = [1 / self.sizes[k] for k in present]
        if self.sampling is not None:
            squares, weights = self.by_class(self.squares), self.by_class(self.weights)
            rows = [float(squares[k].sum() / weights[k].sum() ** 2) for k in present]
        if self.clusters is None:
            return rows, rows
        totals = [self.cluster_weights[k] for k in present]
        return rows, [float((each * each).sum() / each.sum() ** 2) for each in totals]

    def select(self, values: Array) -> Array:
        """Of a value for each given row, those of the rows that count."""
        return values if self.kept is None else values[to_device_of(values, self.kept)]

    def to_device_of(self, other: Array) -> "Sample":
        if namespace(other) is namespace(self.codes):
            return self
        names = "codes", "kept", "counts", "sampling", "clusters"
        return replace(self, **{name: to_device_of(other, getattr(self, name)) for name in names})

    def owned(self) -> "Sample":
        """A sample that later changes to the caller's labels cannot reach."""
        return replace(self, codes=self.codes.copy())


def _product(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a * b


def weighted_sum(values: Array, weights: Array | None) -> float:
    return float(values.sum() if weights is None else (values * weights).sum())


def as_sample(
    classes: np.ndarray, codes: Array, sample_weight: Any, counts: Any, cluster: Any
) -> Sample:
    """Check weights, counts and clusters against coded labels, and drop rows of no weight."""
    rows = len(codes)
    sampling, unit = _rescaled(
        to_device_of(codes, as_weights(sample_weight, "sample_weight", rows))
    )
    counts = to_device_of(codes, as_counts(counts, rows))
    if counts is not None:
        if float(counts.max()) > MAX_COUNT or float(counts.sum()) > MAX_COUNT:
            raise InputError(
                f"{argument('counts')} add up to more than 2^53. "
                f"Pass them as {argument('sample_weight')}."
            )
        counts = counts.copy()
    clusters = (
        None if cluster is None else to_device_of(codes, encode(cluster, "cluster", rows).codes)
    )
    weights, kept = _product(counts, sampling), None
    if weights is not None and math.isinf(unit * float(weights.sum())):
        raise InputError(
            f"{argument('sample_weight')} adds up to more than float64 can hold. Scale it down."
        )
    if weights is not None and not weights.min() > 0:
        kept = weights.nonzero()[0]
        if not len(kept):
            raise InputError("Every row has a weight or count of zero. Give some a positive one.")
        codes, counts, sampling, clusters = (
            None if column is None else column[kept]
            for column in (codes, counts, sampling, clusters)
        )
    return Sample(classes, codes, rows, kept, counts, sampling, unit, *_numbered(clusters))


def _rescaled(weights: Array | None) -> tuple[Array | None, float]:
    """Weights near 1, whose powers cannot overflow. A power of two rescales them exactly."""
    if weights is None:
        return None, 1.0
    unit = math.ldexp(1, math.frexp(float(weights.max()))[1] - 1)
    return weights / unit, unit


def _numbered(clusters: Array | None) -> tuple[Array | None, int]:
    if clusters is None:
        return None, 0
    xp = namespace(clusters)
    numbers = (xp.bincount(clusters) > 0).cumsum()
    if int(numbers[-1]) < 2:
        raise InputError(
            f"{argument('cluster')} puts every row in a single cluster, which leaves no variance "
            f"to estimate. Give two clusters or more, or leave {argument('cluster')} out."
        )
    return (numbers - 1).astype(np.int32).take(clusters), int(numbers[-1])


def refuse_weightless_class(sample: Sample) -> None:
    weights = sample.sampling
    if sample.kept is None and (weights is None or weights.min() >= NEGLIGIBLE):
        return
    totals = namespace(sample.codes).bincount(sample.codes, weights, len(sample.classes))
    if light := sample.classes[to_host(totals) < NEGLIGIBLE].tolist():
        raise InputError(
            f"Every row of class {quoted(light[0])} has a weight or count of zero, or under "
            f"{NEGLIGIBLE:g} of the largest. Give each class some weight."
        )


def binary_sample(y: Any, positive: Any, sample_weight: Any, counts: Any, cluster: Any) -> Sample:
    """A sample of two classes, both of some weight."""
    mask, classes = binary(y, positive)
    sample = as_sample(classes, mask.view(np.uint8), sample_weight, counts, cluster)
    refuse_weightless_class(sample)
    return sample


def as_weights(value: Any, name: str, rows: int) -> Array | None:
    """Finite, non-negative float64 weights, one for each row; None stays None.

    They may share memory with `value`: copy them before keeping them.
    """
    if value is None:
        return None
    weights = _as_floats(as_vector(value, name, rows), name)
    if not _everywhere(_in_range, weights):
        refuse_missing(weights != weights, name)
        refuse_rows(weights < 0, name, "negative", "Weights must be zero or more.")
        refuse_rows(weights == np.inf, name, "infinite", "Weights must be finite.")
    return weights


def as_counts(value: Any, rows: int) -> Array | None:
    """Whole numbers, as float64, that say how many rows each row stands for."""
    counts = as_weights(value, "counts", rows)
    if counts is not None and not _everywhere(lambda part: not _fractional(part).any(), counts):
        remedy = f"Counts are whole numbers; pass other weights as {argument('sample_weight')}."
        refuse_rows(_fractional(counts), "counts", "fractional", remedy)
    return counts


def _as_floats(values: Array, name: str) -> Array:
    try:
        if values.dtype.kind == "O":
            refuse_missing(missing_objects(values), name)
        if values.dtype.kind not in "biufO" or _holds_text(values):
            raise TypeError(values.dtype)
        return namespace(values).ascontiguousarray(values, dtype=np.float64)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{subject(name)} is not numeric. Give one number for each row."
        ) from error


def _holds_text(values: Array) -> bool:
    """NumPy would read "1_0" as ten, where a column of text is more likely a mistake."""
    return values.dtype.kind == "O" and any(isinstance(item, str | bytes) for item in values)


def _everywhere(holds: Callable[[Array], bool], values: Array) -> bool:
    if isinstance(values, np.ndarray):
        return all(each_chunk(lambda rows: holds(values[rows]), len(values)))
    return holds(values)


def _in_range(weights: Array) -> bool:
    low, high = extremes(weights)
    return low >= 0 and high < np.inf


def _fractional(counts: Array) -> Array:
    return counts != namespace(counts).floor(counts)
