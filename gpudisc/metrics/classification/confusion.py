"""The confusion matrix, and every rate and test of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.errors import listed
from gpudisc.inputs.arrays import check_aligned, is_dask
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.labels.classes import as_decisions
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, as_sample
from gpudisc.metrics.classification.proportions import (
    Tally,
    against_the_rest,
    binomial_pvalue,
    clopper_pearson,
)
from gpudisc.metrics.estimates import (
    ByClass,
    Estimate,
    percent,
    quietly,
    read_only,
    warn,
    with_clusters,
)
from gpudisc.metrics.roc.measures import PROPORTIONS
from gpudisc.results import Result, plain
from gpudisc.text import cell, table

_OVERALL = {
    "accuracy": "accuracy",
    "no_information_rate": "no-information rate",
    "accuracy_pvalue": "p-value, accuracy > that rate",
    "kappa": "kappa",
    "mcnemar_pvalue": "p-value, McNemar's test",
}
_BY_CLASS = {
    "sensitivity": "sensitivity (recall)",
    "specificity": "specificity",
    "ppv": "positive predictive value (precision)",
    "npv": "negative predictive value",
    "f1": "F1",
    "prevalence": "prevalence",
    "detection_rate": "detection rate",
    "detection_prevalence": "detection prevalence",
    "balanced_accuracy": "balanced accuracy",
}
_ALIASES = {"recall": "sensitivity", "precision": "ppv"}
WIDEST = 12  # classes in a printed matrix


def _proportion(name: str, doc: str) -> Any:
    return property(lambda self: self._ratio(name, *PROPORTIONS[name](*self._cells)), doc=doc)


def _cell(place: int, doc: str) -> Any:
    return property(lambda self: self._reported(self._cells[place]), doc=doc)


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Confusion(Result):
    """Decisions against the truth: `matrix` has the truth in rows, in the order of `classes`.

    Of two classes the negative comes first, and counts and rates are numbers. With more they
    are arrays, for each class against the rest.
    """

    matrix: np.ndarray
    classes: np.ndarray
    threshold: Any  # None where the decisions came ready made, or lie between two thresholds
    _tally: Tally
    # Where the data chose the threshold: the bootstrap interval of a proportion, if it needs one.
    _chosen: Callable[..., Estimate | None] | None = None

    @classmethod
    def of_counts(cls, matrix: Any, classes: np.ndarray, threshold: Any = None) -> "Confusion":
        """From a table of independent, unweighted rows."""
        return cls(np.array(matrix, np.int64), classes, threshold, Tally.of_counts(matrix))

    def __post_init__(self) -> None:
        read_only(self.matrix)
        read_only(self.classes)

    @cached_property
    def _cells(self) -> np.ndarray:
        """TN, FP, FN and TP: of the positive class alone, or of each class."""
        if len(self.classes) == 2:
            return self.matrix.reshape(4, 1)
        return read_only(against_the_rest(self.matrix))

    def _reported(self, values: np.ndarray) -> Any:
        return values.item() if len(values) == 1 else values

    def _ratio(self, name: str, part: np.ndarray, whole: np.ndarray) -> Any:
        if not whole.all():
            which = f" of {listed(self.classes[whole == 0].tolist())}" if len(whole) > 1 else ""
            warn(f"The {name}{which} is a share of no rows, so it is NaN.")
        return self._reported(part / np.where(whole > 0, whole, np.nan))

    tn = _cell(0, "True negatives.")
    fp = _cell(1, "False positives.")
    fn = _cell(2, "False negatives.")
    tp = _cell(3, "True positives.")
    sensitivity = recall = _proportion("sensitivity", "TP / (TP + FN).")
    specificity = _proportion("specificity", "TN / (TN + FP).")
    ppv = precision = _proportion("ppv", "The positive predictive value, TP / (TP + FP).")
    npv = _proportion("npv", "The negative predictive value, TN / (TN + FN).")
    prevalence = _proportion("prevalence", "The share of rows that are positive.")
    detection_rate = _proportion("detection_rate", "The share that are true positives.")
    detection_prevalence = _proportion("detection_prevalence", "The share called positive.")

    @property
    def f1(self) -> Any:
        """2 TP / (2 TP + FP + FN)."""
        _, fp, fn, tp = self._cells
        return self._ratio("F1", 2 * tp, 2 * tp + fp + fn)

    @property
    def balanced_accuracy(self) -> Any:
        """The mean of sensitivity and specificity."""
        return (self.sensitivity + self.specificity) / 2

    @property
    def accuracy(self) -> float:
        """The share of decisions that are right."""
        return min(float(self.matrix.trace() / self.matrix.sum()), 1.0)

    @property
    def no_information_rate(self) -> float:
        """The accuracy of always naming the largest class."""
        return float(self.matrix.sum(axis=1).max() / self.matrix.sum())

    @property
    def kappa(self) -> float:
        """Cohen's (1960) agreement beyond chance."""
        shares = self.matrix / self.matrix.sum()
        chance = float(shares.sum(axis=0) @ shares.sum(axis=1))
        if chance >= 1:
            warn("Kappa is undefined, so it is NaN: all rows and decisions are of one class.")
            return math.nan
        return (self.accuracy - chance) / (1 - chance)

    @property
    def accuracy_pvalue(self) -> float:
        """Of the one-sided binomial test that accuracy exceeds the no-information rate."""
        return binomial_pvalue(self.accuracy, self._rows("accuracy")[0], self.no_information_rate)

    @property
    def mcnemar_pvalue(self) -> float:
        """Of the test that errors go equally often each way."""
        pvalue = self._tally.symmetry_pvalue(len(self.classes))
        if math.isnan(pvalue):
            warn(
                "McNemar's test is undefined, so its p-value is NaN: some two classes are never "
                "confused, or there are too few clusters."
            )
        return pvalue

    def _rows(self, name: str, level: float = 0.95) -> np.ndarray:
        """The effective number of rows behind a proportion."""
        k = len(self.classes)
        if name == "accuracy":
            return np.array([self._tally.effective_rows(np.eye(k).ravel(), np.ones(k * k), level)])
        part, whole = PROPORTIONS[name](*np.eye(4))
        tallies = [self._tally] if k == 2 else self._tally.each_class(k)
        return np.array([tally.effective_rows(part, whole, level) for tally in tallies])

    def interval(
        self, name: str = "accuracy", level: float = 0.95, *, n_resamples: int = 2000, rng: Any = 0
    ) -> Estimate:
        """A proportion with its interval: Clopper and Pearson's (1934) for fixed decisions.

        With weights or clusters it is Korn and Graubard's (1998). Where the data chose the
        threshold, it is the percentile interval of a bootstrap that chooses again in each of
        `n_resamples` replicates.
        """
        name = _ALIASES.get(one_of(name, "The proportion", [*PROPORTIONS, *_ALIASES]), name)
        level, value = as_level(level), getattr(self, name)
        if self._chosen is not None and not math.isnan(value):
            estimate = self._chosen(name, value, level, n_resamples, rng)
            if estimate is not None:
                return estimate
        share, rows = np.atleast_1d(value), self._rows(name, level)
        if (np.isnan(rows) & ~np.isnan(share)).any():
            warn(f"The rows of the {name} lie in a single cluster, so its interval is NaN.")
        low, high, se = map(self._reported, clopper_pearson(share, rows, level))
        method = "Clopper–Pearson" if self._tally.plain else "Korn–Graubard"
        fields = value, low, high, se, level, name, method, self._tally.n_clusters
        return ByClass(*fields, classes=self.classes) if np.ndim(value) else Estimate(*fields)

    def to_dict(self) -> dict[str, Any]:
        """The matrix, and every count, rate and test, as plain Python data."""
        with quietly():
            names = "tp", "fp", "tn", "fn", *_OVERALL, *_BY_CLASS
            return super().to_dict() | {name: plain(getattr(self, name)) for name in names}

    def __str__(self) -> str:
        labels = [str(label) for label in self.classes.tolist()]
        values = self.to_dict()
        title = "Confusion matrix"
        if len(labels) == 2:
            title += f", positive class {cell(labels[1])}"
        if self.threshold is not None:
            title += f", threshold {self.threshold}"
        counts = [[label, *row] for label, row in zip(labels, values["matrix"], strict=True)]
        overall = [[text, values[name]] for name, text in _OVERALL.items()]
        if self._chosen is None:  # printing never starts a bootstrap
            with quietly():
                exact = self.interval("accuracy")
            ends = f"{cell(exact.low)} to {cell(exact.high)}"
            overall.insert(1, [f"{percent(exact.level)} interval", ends])
        matrix = table(counts, ["truth \\ predicted", *labels]) if len(labels) <= WIDEST else ""
        if len(labels) == 2:
            parts = [matrix, table(overall + [[text, values[n]] for n, text in _BY_CLASS.items()])]
        elif len(labels) <= WIDEST:
            rates = [[text, *values[name]] for name, text in _BY_CLASS.items()]
            parts = [matrix, table(overall), table(rates, ["class", *labels])]
        else:
            rows = zip(labels, *(values[name] for name in _BY_CLASS), strict=True)
            parts = [table(overall), table(rows, ["class", *_BY_CLASS])]
        return "\n\n".join([with_clusters(title, self._tally.n_clusters), *parts])

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The matrix as a shaded grid."""
        from gpudisc.report import plots

        return plots.confusion(self, ax, **options)


@on_data_card
def confusion(
    y: Any,
    predicted: Any,
    *,
    positive: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    cluster: Any = None,
    backend: str = "auto",
) -> Confusion:
    """The confusion matrix of predicted labels, with the statistics of caret's (Kuhn, 2008).

    `positive` names the positive one of two classes. `sample_weight`, `counts` and `cluster`
    are as in `roc`. Counting needs no backend, and is done where `y` lives.

    >>> result = confusion([0, 0, 0, 1, 1], [0, 1, 0, 1, 0])
    >>> result.matrix.tolist(), result.sensitivity
    ([[2, 1], [1, 1]], 0.5)
    """
    check_aligned(
        y=y, predicted=predicted, sample_weight=sample_weight, counts=counts, cluster=cluster
    )
    if is_dask(y, predicted, sample_weight, counts):
        from gpudisc.distributed.rows import tally_of_decisions

        tally, sample = tally_of_decisions(y, predicted, positive, sample_weight, counts, cluster)
        return Confusion(tallied(tally, sample), sample.classes, None, tally)
    if backend != "auto":
        choose(backend, "rank", 0, None)
    classes, cells = as_decisions(y, predicted, positive)
    sample = as_sample(classes, cells, sample_weight, counts, cluster)
    tally = Tally.of(sample.codes, len(classes) ** 2, sample)
    return Confusion(tallied(tally, sample), classes, None, tally)


def tallied(tally: Tally, sample: Sample) -> np.ndarray:
    """The matrix in the caller's units: whole numbers, unless there are sampling weights."""
    matrix = tally.weights.reshape(len(sample.classes), -1)
    return matrix.astype(np.int64) if sample.sampling is None else matrix * sample.unit
