"""`roc` and `auc` on Dask collections: what follows from placement sums, and from counting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gpudisc.errors import InputError, quoted
from gpudisc.inputs import options
from gpudisc.inputs.arrays import is_a
from gpudisc.inputs.scores import named_columns
from gpudisc.metrics.decisions import Confusion, tallied
from gpudisc.metrics.delong import auc_estimate, auc_of, variance_of
from gpudisc.metrics.estimates import Estimate, percent, quietly
from gpudisc.metrics.ranked import directions, is_lower
from gpudisc.metrics.scattered import Scattered
from gpudisc.results import Result, plain
from gpudisc.text import cell, table


def _refuse(what: str) -> NoReturn:
    raise InputError(
        f"{what} needs the whole curve on one machine, and these rows are in Dask collections. "
        "They give auc, gini, delong() and at(threshold). For the rest, put y and the score in "
        "one frame, call .compute() on it or on a sample of it, and give its columns to roc."
    )


def _of_whole_curve(name: str) -> Any:
    return lambda self, *arguments, **options: _refuse(name)


class _Summed(NamedTuple):
    """What is known of a `Ranked` from its sums alone."""

    sizes: list[int]
    variance: float
    sample: None = None


@dataclass(frozen=True, repr=False, eq=False)
class PartitionedRoc(Result):
    """What `roc` gives for Dask collections: a `Roc` without the points of its curve."""

    auc: float
    direction: str
    _ranked: _Summed
    _rows: Scattered

    ks = property(_of_whole_curve("ks"))
    average_precision = property(_of_whole_curve("average_precision"))
    fpr = property(_of_whole_curve("fpr"))
    tpr = property(_of_whole_curve("tpr"))
    thresholds = property(_of_whole_curve("thresholds"))
    best = _of_whole_curve("best")
    partial_auc = _of_whole_curve("partial_auc")
    gains = _of_whole_curve("gains")
    bootstrap = _of_whole_curve("bootstrap")
    plot = _of_whole_curve("plot")

    @property
    def classes(self) -> np.ndarray:
        """The negative label and the positive one."""
        return self._rows.whole.classes.copy()

    @property
    def n_negative(self) -> int:
        return self._ranked.sizes[0]

    @property
    def n_positive(self) -> int:
        return self._ranked.sizes[1]

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    def delong(self, scale: str = "auc", *, level: float = 0.95) -> Estimate:
        """The AUC with DeLong's interval, as in `Roc.delong`. It reads no row again."""
        return auc_estimate(self.auc, self._ranked.variance, level, scale)

    def at(
        self,
        threshold: Any = None,
        *,
        specificity: float | None = None,
        sensitivity: float | None = None,
        interpolate: bool = False,
    ) -> Confusion:
        """The decisions at a threshold, counted in one pass over the collections."""
        options.flag(interpolate, "interpolate")
        name, value = options.only_one(
            threshold=threshold, specificity=specificity, sensitivity=sensitivity
        )
        if name != "threshold":
            _refuse(f"at({name}=...)")
        value = options.exact_number(value, name)
        tally = self._rows.tally("score", threshold, self.direction == "lower")
        return Confusion(tallied(tally, self._rows.whole), self.classes, value, tally)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain Python data."""
        names = "auc", "gini", "classes", "direction", "n_negative", "n_positive"
        return {name: plain(getattr(self, name)) for name in names}

    def __str__(self) -> str:
        with quietly():
            interval = self.delong()
        negative, positive = (cell(quoted(label)) for label in self.classes.tolist())
        ends = f"{cell(interval.low)} to {cell(interval.high)}"
        rows = [
            (f"positives ({positive})", self.n_positive),
            (f"negatives ({negative})", self.n_negative),
            ("AUC", self.auc),
            (f"{percent(interval.level)} interval ({interval.method})", ends),
            ("Gini", self.gini),
        ]
        return f"ROC statistics on Dask, {self.direction} scores positive\n{table(rows)}"


def roc(y: Any, score: Any, direction: str, backend: str, *sample: Any) -> PartitionedRoc:
    """`sample` is the positive class, sampling weights, counts and clusters."""
    lower = is_lower(direction)
    rows = Scattered.checked(y, {"score": score}, *sample)
    (sums,) = rows.sums({"score": lower}, backend)
    summed = _Summed([int(sums.negative.count), int(sums.positive.count)], variance_of(sums))
    return PartitionedRoc(auc_of(sums), direction, summed, rows)


def auc(y: Any, score: Any, direction: Any, backend: str, *sample: Any) -> Any:
    """The arguments are those of `roc`. Several scores share their passes over the rows."""
    columns = _columns(score)
    if columns is None:
        return roc(y, score, direction, backend, *sample).auc
    names = {name: f"score {quoted(name)}" for name in columns}
    lower = {names[name]: flag for name, flag in directions(direction, columns).items()}
    rows = Scattered.checked(y, {names[name]: c for name, c in columns.items()}, *sample)
    return np.array([auc_of(sums) for sums in rows.sums(lower, backend)])


def _columns(score: Any) -> Mapping[Any, Any] | None:
    if is_a(score, "dask.array", "Array") and score.ndim == 2:
        score = {place: score[:, place] for place in range(score.shape[1])}
    return named_columns(score, "score")
