"""The rows that a statistic is about: their classes, counts, sampling weights and clusters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import eq, mul
from typing import Any

import numpy as np

from gpudisc.errors import InputError, argument, quoted
from gpudisc.inputs.arrays import (
    Array,
    as_vector,
    missing_objects,
    namespace,
    on_device,
    refuse_missing,
    refuse_rows,
    subject,
    to_device_of,
    to_host,
)
from gpudisc.inputs.deterministic_sums import FEW_CODES, occurrences, totals_along, totals_by
from gpudisc.inputs.labels.classes import binary, encode
from gpudisc.inputs.labels.numbers import extremes, number_on_device
from gpudisc.inputs.stretches import DealtRows, is_long, looked_up, mapped, over, rows_where, summed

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
        return product(self.counts, self.sampling)

    @cached_property
    def squares(self) -> Array | None:
        """Count × sampling weight², by which a row enters a variance."""
        return product(self.weights, self.sampling)

    @cached_property
    def members(self) -> list[Array]:
        """The row numbers of each class."""
        return [rows_where(partial(eq, k), self.codes) for k in range(len(self.classes))]

    def by_class(self, values: Array | None) -> list[Any]:
        return [None if values is None else looked_up(values, rows) for rows in self.members]

    def class_totals(self, values: Array | None) -> np.ndarray:
        """Each class's sum of the values, or its rows, on the host."""
        xp, k = namespace(self.codes), len(self.classes)
        if k != 2:
            return to_host(totals_by(self.codes, values, k))
        if values is None:
            positives = int(summed(xp.count_nonzero, self.codes))
            return np.array([len(self.codes) - positives, positives])

        def sums(codes: Array, part: Array) -> np.ndarray:
            positive = part * codes
            return to_host(xp.stack([(part - positive).sum(), positive.sum()]))

        return summed(sums, self.codes, values)

    @cached_property
    def sizes(self) -> list[int]:
        """The rows that each class stands for."""
        return [int(total) for total in self.class_totals(self.counts)]

    @cached_property
    def class_weights(self) -> list[float]:
        if self.sampling is None:
            return [float(size) for size in self.sizes]
        return self.class_totals(self.weights).tolist()

    @cached_property
    def _class_squares(self) -> list[float]:
        return self.class_totals(self.squares).tolist()

    @cached_property
    def _totals_by_cell(self) -> Callable[[Array | None], Array]:
        size = len(self.classes) * self.n_clusters
        dtype = np.int32 if size < 2**31 else np.int64
        cells = mapped(
            lambda k, c: k.astype(dtype) * self.n_clusters + c, self.codes, self.clusters
        )
        if size > FEW_CODES and is_long(cells):
            return DealtRows(cells, size).totals
        return partial(totals_along, cells, size=size)

    def cluster_totals(self, values: Array | None) -> Array:
        """Of shape (classes, clusters): the sum of the values, or the number of rows.

        On a device `values` may have several lines, and the result then has a first axis for them.
        """
        totals = self._totals_by_cell(values).astype(float, copy=False)
        return totals.reshape(*totals.shape[:-1], -1, self.n_clusters)

    @cached_property
    def _cluster_sums(self) -> np.ndarray:
        """By class, the clusters that hold it, and the sum of its squared weights in them."""

        def sums(part: Array) -> np.ndarray:
            return np.array([to_host(v.sum(axis=1)) for v in (part.T > 0, part.T * part.T)])

        return summed(sums, self.cluster_totals(self.weights).T)

    @cached_property
    def units(self) -> list[int]:
        """The independent units, rows or clusters, that hold each class."""
        return self.sizes if self.clusters is None else [int(n) for n in self._cluster_sums[0]]

    @cached_property
    def effective_units(self) -> list[float]:
        """`units`, or Kish's effective rows where unequal sampling weights make those fewer."""
        if self.sampling is None:
            return list(self.units)
        sums = zip(self.units, self.class_weights, self._class_squares, strict=True)
        # Rounded, so that equal weights give the rows exactly.
        return [min(n, round(weight**2 / square, 6)) for n, weight, square in sums]

    @cached_property
    def shares(self) -> tuple[list[float], list[float]]:
        """Σ weight² / (Σ weight)² in each class that has rows: over them, and over its units."""
        present, weights = [k for k, size in enumerate(self.sizes) if size], self.class_weights
        rows = [1 / self.sizes[k] for k in present]
        if self.sampling is not None:
            rows = [self._class_squares[k] / weights[k] ** 2 for k in present]
        if self.clusters is None:
            return rows, rows
        return rows, [float(self._cluster_sums[1, k]) / weights[k] ** 2 for k in present]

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
        return replace(self, codes=_copy(self.codes))


def product(a: Array | None, b: Array | None) -> Array | None:
    """Row by row, where None stands for ones."""
    return b if a is None else a if b is None else mapped(mul, a, b)


def _copy(values: Array) -> Array:
    return mapped(lambda part: part.copy(), values)


def _total(values: Array) -> float:
    return summed(lambda part: float(part.sum()), values)


def weighted_sum(values: Array, weights: Array | None) -> float:
    return float(values.sum() if weights is None else (values * weights).sum())


def _unsent(value: Any) -> Any:
    return value


def as_sample(
    classes: np.ndarray,
    codes: Array,
    sample_weight: Any,
    counts: Any,
    cluster: Any,
    send: Callable[[Any], Any] = _unsent,
) -> Sample:
    """Check weights, counts and clusters against coded labels, and drop rows of no weight.

    `send` may move the host's arrays to a GPU, which then does the checking.
    """
    rows, codes = len(codes), send(codes)
    if on_device(codes):
        sample_weight, counts, cluster = map(send, (sample_weight, counts, cluster))
    sampling, unit = _rescaled(
        to_device_of(codes, as_weights(sample_weight, "sample_weight", rows))
    )
    counts = to_device_of(codes, as_counts(counts, rows))
    if counts is not None:
        if extremes(counts)[1] > MAX_COUNT or _total(counts) > MAX_COUNT:
            raise InputError(
                f"{argument('counts')} add up to more than 2^53. "
                f"Pass them as {argument('sample_weight')}."
            )
        counts = _copy(counts)
    clusters = None if cluster is None else to_device_of(codes, _cluster_codes(cluster, rows))
    weights, kept = product(counts, sampling), None
    if weights is not None and math.isinf(unit * _total(weights)):
        raise InputError(
            f"{argument('sample_weight')} adds up to more than float64 can hold. Scale it down."
        )
    if weights is not None and not extremes(weights)[0] > 0:
        kept = rows_where(lambda part: part > 0, weights)
        if not len(kept):
            raise InputError("Every row has a weight or count of zero. Give some a positive one.")
        codes, counts, sampling, clusters = (
            None if column is None else looked_up(column, kept)
            for column in (codes, counts, sampling, clusters)
        )
    return Sample(classes, codes, rows, kept, counts, sampling, unit, *_numbered(clusters, kept))


def _cluster_codes(cluster: Any, rows: int) -> Array:
    if on_device(cluster) and (values := as_vector(cluster, "cluster", rows)).dtype.kind in "iuf":
        if values.dtype.kind == "f":
            refuse_missing(values != values, "cluster")
        return number_on_device(values)
    return encode(cluster, "cluster", rows).codes


def _rescaled(weights: Array | None) -> tuple[Array | None, float]:
    """Weights near 1, whose powers cannot overflow. A power of two rescales them exactly."""
    if weights is None:
        return None, 1.0
    unit = math.ldexp(1, math.frexp(extremes(weights)[1])[1] - 1)
    return mapped(lambda part: part / unit, weights), unit


def _numbered(clusters: Array | None, kept: Array | None) -> tuple[Array | None, int]:
    if clusters is None:
        return None, 0
    if kept is not None:  # some clusters may have lost all their rows
        clusters = looked_up((occurrences(clusters) > 0).cumsum() - 1, clusters)
    if (count := extremes(clusters)[1] + 1) < 2:
        raise InputError(
            f"{argument('cluster')} puts every row in a single cluster, which leaves no variance "
            f"to estimate. Give two clusters or more, or leave {argument('cluster')} out."
        )
    return clusters.astype(np.int32, copy=False), count


def refuse_weightless_class(sample: Sample) -> None:
    weights = sample.sampling
    if sample.kept is None and (weights is None or extremes(weights)[0] >= NEGLIGIBLE):
        return
    if light := sample.classes[sample.class_totals(weights) < NEGLIGIBLE].tolist():
        raise InputError(
            f"Every row of class {quoted(light[0])} has a weight or count of zero, or under "
            f"{NEGLIGIBLE:g} of the largest. Give each class some weight."
        )


def binary_sample(
    y: Any,
    positive: Any,
    sample_weight: Any,
    counts: Any,
    cluster: Any,
    send: Callable[[Any], Any] = _unsent,
) -> Sample:
    """A sample of two classes, both of some weight."""
    mask, classes = binary(y, positive)
    sample = as_sample(classes, mask.view(np.uint8), sample_weight, counts, cluster, send)
    refuse_weightless_class(sample)
    return sample


def as_weights(value: Any, name: str, rows: int) -> Array | None:
    """Finite, non-negative float64 weights, one for each row; None stays None.

    They may share memory with `value`: copy them before keeping them.
    """
    if value is None:
        return None
    weights = _as_floats(as_vector(value, name, rows), name)
    if not _in_range(weights):
        refuse_missing(weights != weights, name)
        refuse_rows(weights < 0, name, "negative", "Weights must be zero or more.")
        refuse_rows(weights == np.inf, name, "infinite", "Weights must be finite.")
    return weights


def as_counts(value: Any, rows: int) -> Array | None:
    """Whole numbers, as float64, that say how many rows each row stands for."""
    counts = as_weights(value, "counts", rows)
    if counts is not None and any(over(lambda part: _fractional(part).any(), counts)):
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


def _in_range(weights: Array) -> bool:
    low, high = extremes(weights) if len(weights) else (0, 0)
    return low >= 0 and high < np.inf


def _fractional(counts: Array) -> Array:
    return counts != namespace(counts).floor(counts)
