"""The rows that are monitored, checked and put in cells: one for each segment and period."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.errors import InputError, argument
from gpudisc.inputs.arrays import (
    Array,
    as_vector,
    is_a,
    missing_objects,
    namespace,
    to_device_of,
)
from gpudisc.inputs.groups import Groups
from gpudisc.inputs.labels.classes import Labels, binary
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.score_columns import ScoreColumns, working_batches
from gpudisc.metrics.classification.proportions import cell_sums
from gpudisc.metrics.roc.segmented import Segmented

MOST_CELLS = 50_000

Table = dict[str, np.ndarray]


@dataclass(frozen=True)
class Outcomes:
    """Which rows are positive, and which have no outcome yet."""

    positive: Array  # False where the outcome is missing
    classes: np.ndarray  # the negative one first
    missing: Array | None = None

    @classmethod
    def of(cls, y: Any, positive: Any) -> "Outcomes":
        if is_a(y, "numpy.ma", "MaskedArray"):
            y = y.tolist()  # which has None for what is masked
        try:
            return cls(*binary(y, positive, allow_one=True))
        except InputError:  # which is rare enough that only then are missing outcomes looked for
            values = as_vector(np.array(y, object) if isinstance(y, list | tuple) else y, "y")
            if hasattr(y, "isna") and values.ndim == y.ndim:
                missing = np.asarray(y.isna())
            else:
                missing = missing_objects(values) if values.dtype == object else values != values
            if not missing.any():
                raise
        mask, classes = namespace(values).zeros(len(values), bool), np.array([None, positive])
        if not missing.all():
            mask[~missing], classes = binary(values[~missing], positive, allow_one=True)
        return cls(mask, classes, missing)


@dataclass(frozen=True)
class Rows(Segmented):
    """Rows of some weight in cells, with their scores and whatever else is known of them."""

    segment: Array = None  # each row's cell
    scores: ScoreColumns = field(kw_only=True)
    probability: Array | None = None
    grades: Labels | None = None

    def take(self, rows: Array, cells: Array, n_cells: int) -> "Rows":
        """Some of these rows, in other cells. Their clusters keep their numbers."""
        names = "codes", "counts", "sampling", "clusters"
        own: Any = {name: _taken(getattr(self.sample, name), rows) for name in names}
        sample = replace(self.sample, rows=len(rows), **own)
        probability = _taken(self.probability, rows)
        return Rows(sample, cells, n_cells, probability, scores=self.scores.take(rows))

    def batches(self, like: Array) -> Iterator[tuple[np.ndarray, Segmented, Array]]:
        """A few scores at a time, end to end: their places, the rows `repeated`, and the values.

        They are as many as suit vectors as long as `like`.
        """
        for places, scores in self.scores.batches():
            for batch in working_batches(len(places), like):
                yield places[batch], self.repeated(len(places[batch])), scores[batch].reshape(-1)


def _taken(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]


@dataclass(frozen=True)
class Portfolio:
    """The cell of segment s and period t is number s × periods + t."""

    rows: Rows
    periods: np.ndarray  # in the order of time
    reference_periods: list[int]
    keys: dict[str, np.ndarray]  # of the segments, by column
    pending: np.ndarray  # by period, the rows that have no outcome
    sizes: np.ndarray  # by cell, the rows as given, of any weight
    lower: dict[Any, bool]  # by score, whether low values mean positive
    apart: bool  # whether the first period is a reference sample, which is not itself monitored

    @classmethod
    def of(
        cls,
        sample: Sample,
        columns: dict[str, Any],
        periods: Labels,
        segments: Groups,
        missing: Array | None,
        **fields: Any,
    ) -> "Portfolio":
        """From arrays with an entry for each given row. `columns` are those of `Rows`."""
        count, place = len(periods.classes), sample.codes
        if count * len(segments) > MOST_CELLS:
            raise InputError(
                f"{len(segments):,} segments in {count:,} periods make more than {MOST_CELLS:,} "
                f"curves. Give {argument('by')} fewer values, or use longer periods."
            )
        period = to_device_of(place, periods.codes)
        cells = period.astype(np.int32)
        if segments.codes is not None:
            cells += count * to_device_of(place, segments.codes).astype(np.int32)
        pending = np.zeros(count, np.int64)
        if missing is not None:
            pending = cell_sums(period[to_device_of(place, missing)], None, count)
            # The outcomes that come early are not typical, so such a period counts as one class.
            matured = sample.select(to_device_of(place, pending == 0)[period])
            sample = replace(sample, codes=sample.codes * matured)

        def counted(values: Any) -> Any:
            if isinstance(values, dict):
                return {name: counted(each) for name, each in values.items()}
            if isinstance(values, ScoreColumns):
                scores = values.mapped(lambda batch: to_device_of(place, batch))
                return scores if sample.kept is None else scores.take(sample.kept)
            if isinstance(values, Labels):
                return Labels(values.classes, counted(values.codes))
            return None if values is None else sample.select(to_device_of(place, values))

        whole = replace(sample, kept=None, rows=len(sample.codes))
        rows = Rows(whole, counted(cells), count * len(segments), **counted(columns))
        sizes = cell_sums(cells, None, rows.n_segments)
        return cls(
            rows, periods.classes, keys=segments.keys, pending=pending, sizes=sizes, **fields
        )

    @cached_property
    def period_of(self) -> np.ndarray:
        """Each cell's period, as a place among `periods`."""
        return np.arange(len(self.sizes)) % len(self.periods)

    @cached_property
    def segment_of(self) -> np.ndarray:
        return np.arange(len(self.sizes)) // len(self.periods)

    @property
    def n_segments(self) -> int:
        return len(self.sizes) // len(self.periods)

    @cached_property
    def in_reference(self) -> np.ndarray:
        """Which cells belong to the reference."""
        return np.isin(self.period_of, self.reference_periods)

    def shown(self, matured: bool) -> np.ndarray:
        """The cells that the tables show: all that have rows, or only those that have matured."""
        wanted = (self.sizes > 0) & ~(self.in_reference & self.apart)
        return np.flatnonzero(wanted & ~((self.pending[self.period_of] > 0) & matured))

    def names_of(self, cells: np.ndarray) -> Table:
        """The columns that name those cells."""
        keys = {name: values[self.segment_of[cells]] for name, values in self.keys.items()}
        return keys | {"period": self.periods[self.period_of[cells]]}

    @property
    def score_names(self) -> np.ndarray:
        return np.fromiter(self.lower, object)

    def by_score(self, cells: np.ndarray, figures: Table) -> Table:
        """A row for each of those cells and each score, from figures of shape (scores, cells)."""
        table = self.names_of(cells.repeat(len(self.lower)))
        table["score"] = np.tile(self.score_names, len(cells))
        return table | {name: values.T.ravel() for name, values in figures.items()}

    def pooled(self, cells: np.ndarray) -> Rows:
        """The rows of the cells in a mask, with a cell for each segment."""
        rows = to_device_of(self.rows.segment, cells)[self.rows.segment].nonzero()[0]
        return self.rows.take(rows, self.rows.segment[rows] // len(self.periods), self.n_segments)

    @cached_property
    def reference(self) -> Rows:
        """The reference's rows, with a cell for each segment."""
        return self.pooled(self.in_reference)

    @cached_property
    def matured_reference(self) -> Rows:
        """Those of them that are in periods that have matured."""
        if not self.pending[self.reference_periods].any():
            return self.reference
        return self.pooled(self.in_reference & (self.pending[self.period_of] == 0))
