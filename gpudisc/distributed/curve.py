"""`roc` and `auc` on Dask collections: what follows from placement sums, and from counting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import numpy as np

from gpudisc.backends.shared.ordering import PlacementSums
from gpudisc.distributed.rows import DaskRows
from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import is_a
from gpudisc.inputs.scores import named_columns
from gpudisc.metrics.classification.confusion import Confusion, tallied
from gpudisc.metrics.roc.curve import Roc
from gpudisc.metrics.roc.delong import auc_of
from gpudisc.metrics.roc.ranked import Ranking, directions, is_lower


@dataclass(frozen=True)
class _DaskRanking(Ranking):
    classes: np.ndarray
    lower: bool
    sums: PlacementSums
    sample: None = None

    def whole(self) -> NoReturn:
        raise InputError(
            "This needs the whole curve on one machine, and these rows are in Dask collections. "
            "They give auc, gini, their intervals and at(threshold). For the rest, put y and the "
            "score in one frame, call .compute() on it or on a sample of it, and give its columns "
            "to roc."
        )


@dataclass(frozen=True, repr=False, eq=False)
class DaskRoc(Roc):
    """A `Roc` of Dask collections, which has its sums but not the points of its curve."""

    _rows: DaskRows

    _TITLE: ClassVar = "ROC statistics on Dask"
    _STATISTICS: ClassVar = {"gini": "Gini"}

    def _at_threshold(self, given: Any, number: Any) -> Confusion:
        tally = self._rows.tally("score", given, self._ranking.lower)
        return Confusion(tallied(tally, self._rows.whole), self.classes, number, tally)


def dask_roc(y: Any, score: Any, direction: str, backend: str, *sample: Any) -> DaskRoc:
    """`sample` is the positive class, sampling weights, counts and clusters."""
    lower = is_lower(direction)
    rows = DaskRows.checked(y, {"score": score}, *sample)
    (sums,) = rows.sums({"score": lower}, backend)
    return DaskRoc(auc_of(sums), _DaskRanking(rows.whole.classes, lower, sums), None, rows)


def dask_auc(y: Any, score: Any, direction: Any, backend: str, *sample: Any) -> Any:
    """The arguments are those of `dask_roc`. Several scores share their passes over the rows."""
    columns = _columns(score)
    if columns is None:
        return dask_roc(y, score, direction, backend, *sample).auc
    names = {name: f"score {quoted(name)}" for name in columns}
    lower = {names[name]: flag for name, flag in directions(direction, columns).items()}
    rows = DaskRows.checked(y, {names[name]: c for name, c in columns.items()}, *sample)
    return np.array([auc_of(sums) for sums in rows.sums(lower, backend)])


def _columns(score: Any) -> Mapping[Any, Any] | None:
    if is_a(score, "dask.array", "Array") and score.ndim == 2:
        score = {place: score[:, place] for place in range(score.shape[1])}
    return named_columns(score, "score")
