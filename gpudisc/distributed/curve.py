"""`roc`, `auc` and `compare` on Dask collections: what needs no more than sums along a curve."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np

from gpudisc.backends.shared.ordering import PlacementSums
from gpudisc.distributed import sample_sort
from gpudisc.distributed.rows import DaskRows
from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import is_a
from gpudisc.inputs.scores import named_columns
from gpudisc.metrics.classification.confusion import Confusion, tallied
from gpudisc.metrics.comparison.compare import Comparison
from gpudisc.metrics.comparison.differences import DegreesOfFreedom
from gpudisc.metrics.estimates import MIN_SE
from gpudisc.metrics.roc.curve import Roc
from gpudisc.metrics.roc.delong import auc_of
from gpudisc.metrics.roc.ranked import Ranking, directions, is_lower
from gpudisc.metrics.uncertainty import Uncertainty


@dataclass(frozen=True)
class _DaskRanking(Ranking):
    classes: np.ndarray
    lower: bool
    sums: PlacementSums
    sample: None = None

    def whole(self) -> NoReturn:
        raise InputError(
            "This needs the whole curve on one machine, and these rows are in Dask collections. "
            "They give auc and gini with their intervals, ks, average_precision and at(threshold). "
            "For the rest, put y and the score in one frame, call .compute() on it or on a sample "
            "of it, and give its columns to roc."
        )


@dataclass(frozen=True, repr=False, eq=False)
class DaskRoc(Roc):
    """A `Roc` of Dask collections, which has its sums but not the points of its curve."""

    _rows: DaskRows
    _name: str  # of the score, among those rows
    _slots: Mapping[int, PlacementSums]
    _backend: str

    _TITLE: ClassVar = "ROC statistics on Dask"
    _STATISTICS: ClassVar = {"gini": "Gini"}

    @cached_property
    def _along(self) -> tuple[float, float]:
        """KS and the average precision, which share one more pass over the rows."""
        slots, lower = {self._name: self._slots}, {self._name: self._ranking.lower}
        return self._rows.curves(slots, lower, self._backend)[0]

    @cached_property
    def ks(self) -> float:
        return self._along[0]

    @cached_property
    def average_precision(self) -> float:
        return self._along[1]

    def _at_threshold(self, given: Any, number: Any) -> Confusion:
        tally = self._rows.tally(self._name, given, self._ranking.lower)
        return Confusion(tallied(tally, self._rows.whole), self.classes, number, tally)


def dask_roc(y: Any, score: Any, direction: str, backend: str, *sample: Any) -> DaskRoc:
    """`sample` is the positive class, sampling weights, counts and clusters."""
    lower = is_lower(direction)
    rows = DaskRows.checked(y, {"score": score}, *sample)
    return _curves(rows, {"score": lower}, backend)[0]


def dask_auc(y: Any, score: Any, direction: Any, backend: str, *sample: Any) -> Any:
    """The arguments are those of `dask_roc`. Several scores share their passes over the rows."""
    columns = columns_of(score)
    if columns is None:
        return dask_roc(y, score, direction, backend, *sample).auc
    rows, lower = checked_scores(y, columns, direction, *sample)
    return np.array([curve.auc for curve in _curves(rows, lower, backend)])


def dask_compare(
    y: Any, columns: Mapping[Any, Any], direction: Any, backend: str, *sample: Any
) -> Comparison:
    """The arguments are those of `dask_auc`. Each score costs one shuffle of the rows."""
    from gpudisc.distributed.shuffles import influence_products

    rows, lower = checked_scores(y, columns, direction, *sample)
    curves = _curves(rows, lower, backend)
    slots, ranking = {curve._name: curve._slots for curve in curves}, curves[0]._ranking
    corrections = [size / (size - 1) if size > 1 else np.nan for size in ranking.sizes]
    products = influence_products(rows, slots, lower, backend)
    covariance, variances = np.tensordot(corrections, products, 1)
    units = np.minimum(ranking.sizes, np.round(np.reciprocal(ranking.row_shares), 6)).tolist()
    return Comparison(
        names=tuple(columns),
        aucs=np.array([curve.auc for curve in curves]),
        covariance=covariance,
        method="DeLong",
        _variances=np.where(variances < MIN_SE**2, 0, variances),
        _lower=tuple(lower.values()),
        _freedom=DegreesOfFreedom.of(units),
        _uncertainty=Uncertainty.stacked([curve._ranking.uncertainty for curve in curves]),
        _curves=tuple(curves),
    )


def checked_scores(
    y: Any, columns: Mapping[Any, Any], direction: Any, *sample: Any
) -> tuple[DaskRows, dict[str, bool]]:
    """The rows, and whether each score is reversed, by the name that it has among them."""
    names = {name: f"score {quoted(name)}" for name in columns}
    lower = {names[name]: flag for name, flag in directions(direction, columns).items()}
    return DaskRows.checked(y, {names[name]: c for name, c in columns.items()}, *sample), lower


def _curves(rows: DaskRows, lower: Mapping[str, bool], backend: str) -> list[DaskRoc]:
    """The curve of each score, from one pass over the rows."""
    curves = []
    for name, slots in zip(lower, rows.slots(lower, backend), strict=True):
        sums = sample_sort.joined(slots, lower[name])
        ranking = _DaskRanking(rows.whole.classes, lower[name], sums)
        curves.append(DaskRoc(auc_of(sums), ranking, None, rows, name, slots, backend))
    return curves


def columns_of(score: Any) -> Mapping[Any, Any] | None:
    if is_a(score, "dask.array", "Array") and score.ndim == 2:
        score = {place: score[:, place] for place in range(score.shape[1])}
    return named_columns(score, "score")
