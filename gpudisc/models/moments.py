"""Each class's count, mean and scatter, which is all that LDA and QDA need from the rows.

Moments merge with `+`, so one pass over batches, files or Dask partitions gives those of all rows.
The limits on a model's size are checked here, before the work starts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.choice import Work, choose, resolve
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.dense import Moments
from gpudisc.errors import InputError, argument, listed, warn
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.sample import MAX_COUNT
from gpudisc.inputs.schema import MISSING, Key, Schema, identifier
from gpudisc.inputs.sources import Batch, BatchSource, Data, as_source
from gpudisc.models import gaps
from gpudisc.models.options import AS_GIVEN, Treatment
from gpudisc.results import Columns, TableResult, columns_by_label, plain
from gpudisc.text import table

MOST_CLASSES = 10_000
MOST_CELLS = 2**27  # in the covariance matrices: 1 GiB, of which fitting holds a few copies
FEW_LEVELS = 20  # up to this many values never count as an identifier or a continuous target
# Up to this many numbers, LDA may keep each class's scatter, in case a later batch has weights.
SMALL_CELLS = 2**20
QUICK_CELLS = 2**17  # in the rows and scatters together, under which keeping them costs nothing
SMALLEST, LARGEST = 1e-140, 1e150  # between which squares, and sums of them, keep all their digits


def check_size(schema: Schema, classes: np.ndarray, layers: int) -> None:
    """Refuse too many classes, and covariance matrices that would not fit in memory."""
    if len(classes) > FEW_LEVELS and classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise InputError(
            f"{argument('y')} looks continuous: it has {len(classes):,} values, such as "
            f"{listed(classes[:3].tolist())}. Give class labels, or cut it into bands."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{argument('y')} has at least {len(classes):,} classes, and the limit is "
            f"{MOST_CLASSES:,}. Check that it is the label and not an identifier, or merge classes."
        )
    cells = layers * schema.width**2
    if cells > MOST_CELLS:
        sizes = [len(levels or ()) for levels in schema.levels]
        widest = sizes.index(max(sizes))
        cause = f" ({schema.column(widest)} alone has {max(sizes):,} levels)" * schema.has_text
        each = f" in each of {layers:,} classes" * (layers > 1)
        raise InputError(
            f"The model is too large for memory: the covariances of {schema.width:,} features"
            f"{cause}{each} take {cells / 2**27:,.1f} GiB, and the limit is "
            f"{MOST_CELLS / 2**27:g} GiB. Use fewer columns, levels or classes."
        )


def check_identifiers(schema: Schema, rows: float) -> None:
    """Refuse a text column with under two rows for each level."""
    for place, seen in enumerate(schema.levels):
        levels = [level for level in seen or () if (place, level) not in schema.merged]
        if len(levels) > max(FEW_LEVELS, rows / 2):
            evidence = f"{len(levels):,} levels in {rows:,.0f} rows, under two rows for each"
            raise identifier(schema.column(place), evidence)


def class_sizes(weight: Array, count: Array) -> Array:
    """Each class's count: its weight, or its rows of positive weight if they are more."""
    return namespace(weight).maximum(weight, count)


def class_shares(sizes: Array, weight: Array, lost: int) -> Array:
    """What turns each class's scatter into its covariance, with divisors n_k − `lost`."""
    return sizes / weight / namespace(sizes).where(sizes > lost, sizes - lost, 1)


def pooled_shares(sizes: Array, weight: Array, lost: int) -> Array:
    """What pools the scatters of the classes along the last axis, with divisor n − K × `lost`."""
    return sizes / weight / (sizes.sum(axis=-1, keepdims=True) - lost * sizes.shape[-1])


@dataclass(frozen=True, eq=False)
class ClassSums:
    """The moments of each class. `a + b` merges two, by label, column name and level.

    Gaps are filled with the means of the rows summed so far, and levels are merged only in `coded`.
    """

    classes: np.ndarray  # sorted; only those with weight
    schema: Schema  # with an indicator for every level, so that any may become the baseline
    sums: Moments
    summed: bool  # whether only the sum of the classes' scatters is kept
    _sampled: bool  # whether `sums.count` allows for counts, as it does under sampling weights
    treatment: Treatment = AS_GIVEN
    tally: Counter[tuple[str, Any]] | None = None  # `level_rows`, where the weights do not tell

    @cached_property
    def coded(self) -> ClassSums:
        """These moments as a model uses them: without baselines, and with rare levels merged."""
        schema, treatment = self.schema, self.treatment
        if schema.baseline or not (schema.has_text or schema.gaps or treatment.fills):
            return self
        schema = replace(schema, baseline=True)
        if treatment.fills and not schema.gaps:
            schema = replace(schema, fills=tuple(self._observed[1].tolist()))
        if treatment.rare and (merged := self._rare_levels()):
            schema = replace(schema, merged=merged)
            sums = gaps.with_levels_merged(self.sums, self.schema, schema)
            coded = replace(self, schema=schema, sums=sums)
        elif schema.has_text:
            coded = self._select(slice(None), schema)
        else:
            coded = replace(self, schema=schema)
        made = schema.gaps or schema.merged or any(map(schema.takes_gaps, schema.indicators))
        if made and (omitted := gaps.redundant(coded.sums, schema)):
            return coded._select(slice(None), replace(schema, omitted=omitted))
        return coded

    def without(self, features: Iterable[Key]) -> ClassSums:
        """The `coded` moments, with some of the indicators of gaps and rare levels left out."""
        schema = self.coded.schema
        schema = replace(schema, omitted=schema.omitted.union(features))
        return self.coded._select(slice(None), schema)

    @property
    def level_rows(self) -> Counter[tuple[str, Any]]:
        """The rows of positive weight, times their counts, by column name and level."""
        if self.tally is not None:
            return self.tally
        names, totals = self.schema.column_names, (self.sums.weight @ self.sums.mean).tolist()
        return Counter(
            {
                (names[j], level): round(total)
                for (j, level), total in zip(self.schema.keys, totals, strict=True)
                if self.schema.levels[j]
            }
        )

    def _rare_levels(self) -> frozenset[tuple[int, Any]]:
        rows, names = self.level_rows, self.schema.column_names
        return frozenset(
            (j, level)
            for j, levels in enumerate(self.schema.levels)
            for level in levels or ()
            if rows[names[j], level] < self.treatment.rare
        )

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def _observed(self) -> tuple[np.ndarray, np.ndarray]:
        return gaps.observed_means(self.sums, self.schema)

    @cached_property
    def sizes(self) -> np.ndarray:
        return class_sizes(self.sums.weight, self.sums.count)

    @property
    def means(self) -> np.ndarray:
        """(K, d)."""
        return self.coded.sums.mean.copy()

    def class_covariances(self, lost: int) -> np.ndarray:
        """With divisors n_k − `lost`; zero for a class of one row."""
        factor = class_shares(self.sizes, self.sums.weight, lost)
        return self.coded.sums.scatter * factor[:, None, None]

    def pooled_covariance(self, lost: int) -> np.ndarray:
        """Pooled by counts, with divisor n − K × `lost`."""
        scatter, rows = self.coded.sums.scatter, self.sizes.sum()
        if self.summed:
            return scatter[0] * (rows / self.sums.weight.sum() / (rows - lost * len(self.classes)))
        return np.einsum("k,kij->ij", pooled_shares(self.sizes, self.sums.weight, lost), scatter)

    def __add__(self, other: ClassSums) -> ClassSums:
        self, other = self._typed_like(other.schema), other._typed_like(self.schema)
        schema, classes = self.schema | other.schema, merged_classes(self.classes, other.classes)
        summed = self.summed or other.summed or len(classes) * schema.width**2 > MOST_CELLS
        check_size(schema, classes, 1 if summed else len(classes))
        sampled = self._sampled or other._sampled
        ours, theirs = (with_counted_rows(part) if sampled else part for part in (self, other))
        tallied = self.tally is not None or other.tally is not None
        tally = self.level_rows + other.level_rows if tallied else None
        with np.errstate(over="ignore", invalid="ignore"):  # which `check_magnitudes` refuses
            if schema.gaps:
                parts = (
                    np.array(p._observed)[:, schema.columns_in(p.schema)] for p in (self, other)
                )
                schema = replace(schema, fills=tuple(gaps.joint_means(*parts).tolist()))
            sums = ours._within(classes, schema, summed) + theirs._within(classes, schema, summed)
        return ClassSums(classes, schema, sums, summed, sampled, other.treatment, tally)

    def _typed_like(self, other: Schema) -> ClassSums:
        """These moments, where a numeric column of gaps alone is text if it is in `other`."""
        if not (self.schema.gaps and other.has_text):
            return self
        text = {other.column_names[j] for j in other.indicators}
        names, levels = self.schema.column_names, list(self.schema.levels)
        for j in self.schema.gaps:
            if names[j] in text and not self._observed[0][j]:
                levels[j] = (MISSING,)
        left = tuple(j for j in self.schema.gaps if levels[j] is None)
        if left == self.schema.gaps:
            return self
        return self._select(slice(None), replace(self.schema, levels=tuple(levels), gaps=left))

    def _within(self, classes: np.ndarray, schema: Schema, summed: bool) -> Moments:
        """The sums laid out as by `_widened`, with the fills of `schema`."""
        sums = self._widened(classes, schema, summed)
        if not schema.gaps:
            return sums
        # A column that was taken for text, since it had only gaps, has been filled with zeros.
        fills = np.array(self.schema.fills or [0.0] * len(schema.levels))
        fills[list(self.schema.indicators)] = 0
        return gaps.refilled(sums, schema, schema.fills - fills[schema.columns_in(self.schema)])

    def _widened(self, classes: np.ndarray, schema: Schema, summed: bool) -> Moments:
        """The sums laid out for more classes, levels and gaps, whose places hold zeros."""
        sums = self.sums
        if summed and not self.summed:
            sums = replace(sums, scatter=sums.scatter.sum(axis=0, keepdims=True))
        if len(classes) == len(self.classes) and schema == self.schema:
            return sums
        place = {label: k for k, label in enumerate(classes.tolist())}
        rows = np.array([place[label] for label in self.classes.tolist()], int)
        columns = np.array(self.schema.places(schema), int)
        k, d = len(classes), schema.width
        wider = Moments(
            np.zeros(k, np.int64),
            np.zeros(k),
            np.zeros((k, d)),
            np.zeros((1 if summed else k, d, d)),
        )
        wider.count[rows], wider.weight[rows] = sums.count, sums.weight
        wider.mean[np.ix_(rows, columns)] = sums.mean
        wider.scatter[np.ix_(np.arange(1) if summed else rows, columns, columns)] = sums.scatter
        return wider

    def _select(self, classes: Any, schema: Schema) -> ClassSums:
        """The moments of some classes and some features."""
        sums, columns = self.sums, np.array(schema.places(self.schema), int)
        scatter = sums.scatter if self.summed else sums.scatter[classes]
        mean = sums.mean[classes].take(columns, axis=1)
        scatter = scatter.take(columns, axis=1).take(columns, axis=2)
        sums = Moments(sums.count[classes], sums.weight[classes], mean, scatter)
        return replace(self, classes=self.classes[classes], schema=schema, sums=sums)

    def without_weightless(self) -> ClassSums:
        """Without the classes, levels and gaps that no row of any weight has, and filled anew."""
        keys = {self.schema.keys[j] for j in np.flatnonzero(self.sums.mean.any(axis=0))}
        levels = tuple(
            seen and tuple(level for level in seen if (column, level) in keys)
            for column, seen in enumerate(self.schema.levels)
        )
        marked = tuple(column for column in self.schema.gaps if (column, MISSING) in keys)
        schema, kept = replace(self.schema, levels=levels, gaps=marked), self
        if schema != self.schema or not self.sums.weight.all():
            kept = self._select(self.sums.weight > 0, schema)
        if not marked:
            return kept
        schema = replace(schema, fills=tuple(kept._observed[1].tolist()))
        return replace(kept, schema=schema, sums=kept._within(kept.classes, schema, kept.summed))

    def check_usable(self, model: str) -> None:
        """Refuse what no model can be fitted to."""
        if len(self.classes) < 2:
            raise InputError(
                f"{model} needs two classes or more, and {argument('y')} has only one class with "
                f"any weight, {listed(self.classes.tolist())}. Give rows of another class."
            )
        if self.schema.has_text:
            check_identifiers(self.coded.schema, self.sizes.sum())
        self.check_magnitudes()

    @cached_property
    def _is_moderate(self) -> bool:
        """A quick test that every magnitude is far inside the limits."""
        values = np.concatenate([self.sums.scatter.diagonal(0, 1, 2).ravel(), self.sums.weight])
        return bool(values.min() > 1e-100 and np.abs(self.sums.mean).max() + values.max() < 1e100)

    def check_magnitudes(self, by_class: bool = False) -> None:
        """Refuse features whose squares underflow or overflow, in all rows or in any one class."""
        if self._is_moderate:
            return
        schema, sums = self.coded.schema, self.coded.sums
        squares, size = np.abs(sums.scatter.diagonal(0, 1, 2)), np.abs(sums.mean)
        weight = sums.weight[:, None]
        if not by_class:
            squares, size, weight = squares.max(axis=0), size.max(axis=0), weight.sum()
        sd = np.sqrt(squares) / np.sqrt(weight)
        # Where the squares have underflowed to zero, only the mean still shows the magnitude.
        least = np.where(squares > 0, sd, size * np.sqrt(np.minimum(weight, 1)))
        small = (size + sd > 0) & (least < SMALLEST) | (squares > 0) & (squares < 1e-300)
        large = ~((np.maximum(size, sd) <= LARGEST) & (squares <= 1e303))
        for bad, fault in (small, "too small"), (large, "too large"):
            if bad.any():
                columns = schema.describe(np.flatnonzero(np.atleast_2d(bad).any(axis=0)))
                raise InputError(
                    f"The values in {columns} are {fault} to square{' in some class' * by_class}. "
                    f"Rescale them, or any weights, to lie between {SMALLEST:g} and {LARGEST:g}."
                )


def with_counted_rows(moments: ClassSums) -> ClassSums:
    """The moments with `counts` included in the row counts, as merging with weights needs."""
    if moments._sampled:
        return moments
    count = np.minimum(moments.sums.weight, MAX_COUNT).astype(np.int64)
    return replace(moments, sums=replace(moments.sums, count=count), _sampled=True)


def merged_classes(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The sorted labels that either holds."""
    labels = ours.tolist() + theirs.tolist()
    try:
        sorted(labels)
    except TypeError:
        raise InputError(
            f"The labels {listed(ours.tolist())} and {listed(theirs.tolist())} differ in type. "
            "Give every batch labels of one type."
        ) from None
    return np.unique(np.concatenate([ours, theirs]))


def batch_moments(
    batch: Batch,
    pooled: bool | None,
    backend: str,
    usable_in: int | None = None,
    treatment: Treatment = AS_GIVEN,
) -> ClassSums | None:
    """One batch's moments, or None if it has no weight. `pooled` allows summing the scatters.

    With None they are summed only if those of the classes would not fit in memory.
    `usable_in` is the rows of the whole fit, if known, to refuse an identifier before the work.
    """
    design, weights = batch.design, batch.weights
    if usable_in and weights is None and design.schema.has_text and not treatment.rare:
        check_identifiers(design.schema, usable_in)
    if not treatment.fills:
        moments = _summed(batch, design, pooled, backend)
    else:
        try:
            moments = _summed(batch, design.with_gaps(weights, quick=True), pooled, backend)
        except NotFinite:
            moments = _summed(batch, design.with_gaps(weights), pooled, backend)
    if treatment is not AS_GIVEN:
        tallied = treatment.rare and batch.sample_weight is not None and design.schema.has_text
        moments = replace(moments, treatment=treatment, tally=_tally(batch) if tallied else None)
    if weights is None and not moments.schema.gaps:
        return moments
    return moments.without_weightless() if moments.sums.weight.any() else None


def _tally(batch: Batch) -> Counter[tuple[str, Any]]:
    assert batch.sample_weight is not None
    rows = 1.0 * (batch.sample_weight > 0)
    rows = rows if batch.counts is None else rows * to_device_of(rows, batch.counts)
    tally, design = Counter[tuple[str, Any]](), batch.design
    for j in design.schema.indicators:
        name, column = design.schema.column_names[j], design.columns[j]
        rows = to_device_of(column.codes, rows)
        totals = namespace(rows).bincount(column.codes, rows, len(column.classes)).tolist()
        for level, total in zip(column.classes.tolist(), totals, strict=True):
            tally[name, level] = round(total)
    return tally


def _summed(batch: Batch, design: Design, pooled: bool | None, backend: str) -> ClassSums:
    labels, weights = batch.labels, batch.weights
    k, d = len(labels.classes), design.schema.width
    # Under fractional weights the classes' scatters pool with factors known only at the end.
    sampled, cells = batch.sample_weight is not None, k * d * d
    free = cells <= SMALL_CELLS and (k <= 2 or cells + design.rows * d <= QUICK_CELLS)
    summed = pooled is not False and (cells > MOST_CELLS if sampled or not pooled else not free)
    check_size(design.schema, labels.classes, 1 if summed else k)
    engine = choose(backend, "moments", design.rows * d, design.typical, d / 2)
    sums = design.for_backend(engine).fold(
        lambda block, rows: engine.moments(
            block, labels.codes[rows], k, None if weights is None else weights[rows], summed
        ),
        d * d * (1 if summed else k),
    )
    if batch.counts is not None and batch.sample_weight is not None:
        kept = batch.counts * to_device_of(batch.counts, batch.sample_weight > 0)
        count = namespace(kept).bincount(to_device_of(kept, labels.codes), kept, k)
        sums = replace(sums, count=to_host(count).astype(np.int64))
    return ClassSums(labels.classes.copy(), design.schema, sums, summed, sampled)


def backend_for(source: BatchSource, backend: str, work: Work, width: int | None = None) -> str:
    """The backend for all the passes over rows in memory.

    The name stays as given where the size is not yet known, as for files or unread text columns,
    and for Dask partitions, whose workers may differ.
    """
    if not isinstance(source, Data) or (width is None and any(source.features.text)):
        return backend
    features, d = source.features, width or len(source.features.text)
    typical = features.matrix if features.is_whole else np.empty((0, 0))
    return resolve(backend, work, features.rows * d, typical, d / 2)


def summarise(
    source: BatchSource,
    pooled: bool | None = False,
    backend: str = "auto",
    *,
    final: bool = True,
    treatment: Treatment = AS_GIVEN,
) -> ClassSums:
    """The moments of all the rows, in one pass. `pooled` is enough for LDA and Logistic.

    They are `final` unless more rows may be merged with them.
    """
    backend = backend_for(source, backend, "moments")
    rows = source.features.rows if final and isinstance(source, Data) else None
    moments = source.fold(
        partial(batch_moments, pooled=pooled, backend=backend, usable_in=rows, treatment=treatment)
    )
    if moments is None:
        raise InputError(
            f"{argument('X')} is empty, or all its weights are zero. Give at least one row of "
            "positive weight."
        )
    return moments


@dataclass(frozen=True, repr=False, eq=False)
class ClassMoments(TableResult):
    """The count, mean and covariance of each class. `a + b` merges the moments of two sets of rows.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The sorted labels that have any weight.
    features : list of str
        The names of the d features, indicators included.
    counts : ndarray of shape (K,)
        The larger of each class's total weight and its rows of positive weight.
    means : ndarray of shape (K, d)
        The class means.

    Examples
    --------
    >>> a = class_moments([[0.0], [2.0]], ["x", "x"])
    >>> b = class_moments([[4.0], [5.0], [7.0]], ["x", "y", "y"])
    >>> (a + b).counts.tolist(), (a + b).means.tolist()
    ([3, 2], [[2.0], [6.0]])
    """

    classes: np.ndarray
    features: list[str]
    counts: np.ndarray
    means: np.ndarray
    _sums: ClassSums

    @classmethod
    def _of(cls, sums: ClassSums) -> ClassMoments:
        whole = (sums.sizes % 1 == 0).all() and (sums.sizes < 2**53).all()
        counts = sums.sizes.astype(np.int64 if whole else np.float64)
        return cls(sums.classes.copy(), sums.coded.schema.features, counts, sums.means, sums)

    def __add__(self, other: ClassMoments) -> ClassMoments:
        is_moments = isinstance(other, ClassMoments)
        return self._of(self._sums + other._sums) if is_moments else NotImplemented

    def __radd__(self, other: Any) -> ClassMoments:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    @property
    def covariances(self) -> np.ndarray:
        """Each class's covariance, (K, d, d), with divisors n_k − 1. Refused past 1 GiB."""
        if self._sums.summed:
            raise InputError(
                f"The covariances of {len(self.classes):,} classes and {len(self.features):,} "
                f"features would take over {MOST_CELLS / 2**27:g} GiB, so only the pooled one was "
                "kept. Use pooled, or take the moments of fewer classes at a time."
            )
        self._sums.check_magnitudes(by_class=True)
        covariances, alone = self._sums.class_covariances(1), self._sums.sizes <= 1
        if alone.any():
            warn(f"The covariance of class {listed(self.classes[alone].tolist())} is NaN: one row.")
            covariances[alone] = np.nan
        return covariances

    @property
    def pooled(self) -> np.ndarray:
        """The pooled covariance, (d, d), with divisor n − K."""
        if (self._sums.sizes <= 1).all():
            warn("The pooled covariance is NaN: every class has one row.")
            return np.full((len(self.features),) * 2, np.nan)
        self._sums.check_magnitudes()
        return self._sums.pooled_covariance(1)

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python data."""
        names = "classes", "features", "counts", "means", "covariances", "pooled"
        absent = "covariances" if self._sums.summed else None
        return {name: None if name == absent else plain(getattr(self, name)) for name in names}

    def _columns(self) -> Columns:
        means = columns_by_label("mean", self.features, self.means.T)
        return {"class": self.classes, "count": self.counts, **means}

    def _label_columns(self) -> list[str]:
        return ["class"]

    def __str__(self) -> str:
        columns = self.classes.tolist(), self.counts.tolist(), self.means.tolist()
        rows = [[str(label), count, *mean] for label, count, mean in zip(*columns, strict=True)]
        return "Counts and means by class\n" + table(rows, ["class", "count", *self.features])


@on_data_card
def class_moments(
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    counts: ArrayLike | None = None,
    backend: str = "auto",
) -> ClassMoments:
    """Each class's count, mean and covariance, and the pooled covariance, in one pass.

    Results merge with `+` (Chan, Golub and LeVeque, 1979), even if their classes or levels differ.

    Parameters
    ----------
    X : array-like or table of shape (n, columns)
        The features: an array, or a pandas, polars or Arrow table.
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    sample_weight : array-like of shape (n,), optional
        Sampling weights.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    ClassMoments

    Examples
    --------
    >>> moments = class_moments([[0], [2], [4], [5], [7]], ["x", "x", "x", "y", "y"])
    >>> moments.means.tolist(), moments.covariances.ravel().round(9).tolist()
    ([[2.0], [6.0]], [4.0, 2.0])
    """
    source = as_source(X, y, sample_weight, counts)
    return ClassMoments._of(summarise(source, None, backend, final=False))
