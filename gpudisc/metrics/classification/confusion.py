"""The confusion matrix, with every rate and test of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.choice import choose
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import check_aligned, is_dask
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.labels.classes import as_decisions
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, as_sample
from gpudisc.metrics.classification import composites
from gpudisc.metrics.classification.composites import COMPOSITES
from gpudisc.metrics.classification.proportions import (
    Tally,
    against_the_rest,
    binomial_pvalue,
    proportion_intervals,
)
from gpudisc.metrics.estimates import (
    ByClass,
    ByMeasure,
    Estimate,
    ReadOnly,
    percent,
    quietly,
    read_only,
    warn_unreliable,
    with_clusters,
)
from gpudisc.metrics.parameter_types import Seed
from gpudisc.metrics.roc.measures import PROPORTIONS
from gpudisc.results import Columns, TableResult, columns_by_label, plain
from gpudisc.text import cell, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    "lr_positive": "positive likelihood ratio",
    "lr_negative": "negative likelihood ratio",
    "odds_ratio": "diagnostic odds ratio",
}
_ALIASES = {"recall": "sensitivity", "precision": "ppv"}
WIDEST = 12  # classes in a printed matrix

PerClass = float | np.ndarray  # a number for the positive one of two classes, or one for each class


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Confusion(ReadOnly, TableResult):
    """A confusion matrix with its rates and tests, made by `confusion`, `Roc.at` or `Roc.best`.

    With two classes, the counts and rates are numbers, for the positive class. With more, they
    are arrays, for each class against the rest. A share of no rows is NaN, with a warning.

    Attributes
    ----------
    matrix : ndarray of shape (K, K)
        The total weight in each cell, with the truth in rows and the predictions in columns.
    classes : ndarray of shape (K,)
        The order of the rows and columns. Of two classes, the negative one comes first.
    threshold : number or None
        For a point of a curve, the score from which a row is called positive. It is None for
        predicted labels, and for a point between two thresholds.

    Examples
    --------
    >>> import gpudisc as gd
    >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
    >>> table.matrix.tolist(), table.accuracy
    ([[50, 10], [10, 30]], 0.8)
    """

    matrix: np.ndarray
    classes: np.ndarray
    threshold: Any
    _tally: Tally
    # If the data chose the threshold, this gives the intervals that allow for the choice.
    _chosen: Callable[..., Estimate] | None = None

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
            warn_unreliable(f"The {name}{which} is a share of no rows, so it is NaN.")
        return self._reported(part / np.where(whole > 0, whole, np.nan))

    def _proportion(self, name: str) -> PerClass:
        return self._ratio(name, *PROPORTIONS[name](*self._cells))

    @property
    def tn(self) -> PerClass:
        """The true negatives.

        Returns
        -------
        int, float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.tn
        50
        """
        return self._reported(self._cells[0])

    @property
    def fp(self) -> PerClass:
        """The false positives.

        Returns
        -------
        int, float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.fp
        10
        """
        return self._reported(self._cells[1])

    @property
    def fn(self) -> PerClass:
        """The false negatives.

        Returns
        -------
        int, float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.fn
        10
        """
        return self._reported(self._cells[2])

    @property
    def tp(self) -> PerClass:
        """The true positives.

        Returns
        -------
        int, float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.tp
        30
        """
        return self._reported(self._cells[3])

    @property
    def sensitivity(self) -> PerClass:
        """The sensitivity or recall, TP / (TP + FN).

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.sensitivity
        0.75
        """
        return self._proportion("sensitivity")

    @property
    def specificity(self) -> PerClass:
        """The specificity, TN / (TN + FP).

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(table.specificity, 4)
        0.8333
        """
        return self._proportion("specificity")

    @property
    def ppv(self) -> PerClass:
        """The positive predictive value or precision, TP / (TP + FP).

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.ppv
        0.75
        """
        return self._proportion("ppv")

    @property
    def npv(self) -> PerClass:
        """The negative predictive value, TN / (TN + FN).

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(table.npv, 4)
        0.8333
        """
        return self._proportion("npv")

    @property
    def prevalence(self) -> PerClass:
        """The share of rows that are positive.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.prevalence
        0.4
        """
        return self._proportion("prevalence")

    @property
    def detection_rate(self) -> PerClass:
        """The share of rows that are true positives.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.detection_rate
        0.3
        """
        return self._proportion("detection_rate")

    @property
    def detection_prevalence(self) -> PerClass:
        """The share of rows that are called positive.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.detection_prevalence
        0.4
        """
        return self._proportion("detection_prevalence")

    recall, precision = sensitivity, ppv

    @property
    def f1(self) -> PerClass:
        """The F1 score, 2 TP / (2 TP + FP + FN).

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.f1
        0.75
        """
        _, fp, fn, tp = self._cells
        return self._ratio("F1", 2 * tp, 2 * tp + fp + fn)

    @property
    def balanced_accuracy(self) -> PerClass:
        """The mean of sensitivity and specificity.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(table.balanced_accuracy, 4)
        0.7917
        """
        return (self.sensitivity + self.specificity) / 2

    @np.errstate(divide="ignore", invalid="ignore")
    def _rate_ratio(self, name: str) -> PerClass:
        values = COMPOSITES[name](*self._cells)
        if np.isnan(values).any():
            warn_unreliable(f"The {_BY_CLASS[name]} is zero over zero, so it is NaN.")
        return self._reported(values)

    @property
    def lr_positive(self) -> PerClass:
        """The positive likelihood ratio, sensitivity / (1 − specificity). It may be infinite.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> result = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(result.lr_positive, 4)
        4.5
        """
        return self._rate_ratio("lr_positive")

    @property
    def lr_negative(self) -> PerClass:
        """The negative likelihood ratio, (1 − sensitivity) / specificity.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> result = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(result.lr_negative, 4)
        0.3
        """
        return self._rate_ratio("lr_negative")

    @property
    def odds_ratio(self) -> PerClass:
        """The diagnostic odds ratio, (TP × TN) / (FP × FN). It may be infinite.

        Returns
        -------
        float or ndarray of shape (K,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> result = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(result.odds_ratio, 4)
        15.0
        """
        return self._rate_ratio("odds_ratio")

    @property
    def accuracy(self) -> float:
        """The share of rows that are predicted correctly.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.accuracy
        0.8
        """
        return min(float(self.matrix.trace() / self.matrix.sum()), 1.0)

    @property
    def no_information_rate(self) -> float:
        """The accuracy of always predicting the largest class.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.no_information_rate
        0.6
        """
        return float(self.matrix.sum(axis=1).max() / self.matrix.sum())

    @property
    def kappa(self) -> float:
        """Cohen's (1960) kappa: the agreement beyond chance.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> round(table.kappa, 4)
        0.5833
        """
        chance = composites.chance_agreement(self.matrix)
        if chance >= 1:
            warn_unreliable(
                "Kappa is undefined, so it is NaN: all rows and decisions are of one class."
            )
            return math.nan
        return (self.accuracy - chance) / (1 - chance)

    @property
    def accuracy_pvalue(self) -> float:
        """The p-value of the binomial test that accuracy exceeds the no-information rate.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.accuracy_pvalue < 0.001
        True
        """
        ((tally, part, whole),) = self._sources("accuracy")
        rows = tally.effective_rows(part, whole)
        return binomial_pvalue(self.accuracy, rows, self.no_information_rate)

    @property
    def mcnemar_pvalue(self) -> float:
        """The p-value of McNemar's test that errors go equally often each way.

        With more than two classes it is Bowker's test of symmetry.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.mcnemar_pvalue
        1.0
        """
        pvalue = self._tally.symmetry_pvalue(len(self.classes))
        if math.isnan(pvalue):
            warn_unreliable(
                "McNemar's test is undefined, so its p-value is NaN: some two classes are never "
                "confused, or there are too few clusters."
            )
        return pvalue

    def _sources(self, name: str) -> list[tuple[Tally, np.ndarray, np.ndarray]]:
        """For each value of a proportion, its tally and the cells of its part and its whole."""
        k = len(self.classes)
        if name == "accuracy":
            return [self._tally.agreement(k)]
        tallies = [self._tally] if k == 2 else self._tally.each_class(k)
        return [(tally, *PROPORTIONS[name](*np.eye(4))) for tally in tallies]

    def interval(
        self,
        name: str | Sequence[str] = "accuracy",
        level: float = 0.95,
        *,
        n_resamples: int = 2000,
        rng: Seed = 0,
    ) -> Estimate:
        """A measure with its interval, which allows for a threshold that the data chose.

        At a fixed threshold it is Clopper and Pearson's (1934), or with weights or clusters Korn
        and Graubard's (1998), widened where few units carry the errors. At the best threshold its
        lower end is lowered. At a target rate, a bootstrap finds the threshold in every replicate.

        Parameters
        ----------
        name : str or list of str, default="accuracy"
            "accuracy", "sensitivity" or "recall", "specificity", "ppv" or "precision", "npv",
            "prevalence", "detection_rate", "detection_prevalence", "f1", "balanced_accuracy",
            "kappa", "lr_positive", "lr_negative" or "odds_ratio". With two classes, a list of them
            gives one table.
        level : float, default=0.95
            The confidence level.
        n_resamples : int, default=2000
            The number of replicates, if there is a bootstrap.
        rng : int or numpy.random.Generator, default=0
            Its seed.

        Returns
        -------
        Estimate, ByClass or ByMeasure
            A `ByClass` for a rate of each of more than two classes, and a `ByMeasure` for a list.

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> estimate = table.interval("sensitivity")
        >>> round(estimate.low, 3), round(estimate.high, 3)
        (0.588, 0.873)
        """
        rate = partial(self.interval, level=level, n_resamples=n_resamples, rng=rng)
        if isinstance(name, list | tuple) and name:
            if len(self.classes) > 2:
                raise InputError("With more than two classes, ask for one measure at a time.")
            return ByMeasure._of({each: rate(each) for each in name})
        name = str(one_of(name, "The measure", [*PROPORTIONS, *_ALIASES, *COMPOSITES]))
        name = _ALIASES.get(name, name)
        level, value = as_level(level), getattr(self, name)
        if name in COMPOSITES:
            return self._estimate(name, value, level, *self._composite(name, level, rate))
        fixed = partial(self._at_fixed_threshold, name, value)
        if self._chosen is None or name == "prevalence" or math.isnan(value):
            return fixed(level)
        return self._chosen(name, fixed, level, n_resamples, rng)

    def _composite(self, name: str, level: float, rate: Callable[[str], Estimate]) -> tuple:
        """The ends, standard error and method of a measure that is not a proportion."""
        is_plain = self._tally.plain and self._chosen is None
        table = self._tally.rows.reshape(self.matrix.shape)
        cells = table.reshape(4, 1) if len(table) == 2 else against_the_rest(table)
        if is_plain and (found := composites.textbook(name, cells, table, level)):
            return found
        if name == "kappa" and len(table) > 2:
            chance, accuracy = composites.chance_agreement(self.matrix), rate("accuracy")
            ends = np.array([[accuracy.low - chance], [accuracy.high - chance], [accuracy.se]])
            return *(ends / (1 - chance)).clip(-1), f"{accuracy.method}, from the accuracy"
        rates = [rate(each) for each in ("sensitivity", "specificity", "prevalence")]
        return composites.propagated(name, rates)

    def _at_fixed_threshold(self, name: str, value: Any, level: float) -> Estimate:
        share = np.atleast_1d(value)
        *ends, method = proportion_intervals(share, self._sources(name), level)
        if (np.isnan(ends[0]) & ~np.isnan(share)).any():
            warn_unreliable(
                f"The rows of the {name} lie in a single cluster, so its interval is NaN."
            )
        return self._estimate(name, value, level, *ends, method)

    def _estimate(self, name: str, value: Any, level: float, *found: Any) -> Estimate:
        *ends, method = found
        low, high, se = (self._reported(np.where(np.isnan(value), np.nan, end)) for end in ends)
        kind = partial(ByClass, classes=self.classes) if np.ndim(value) else Estimate
        clusters = self._tally.n_clusters
        return kind(value, low, high, se, level=level, name=name, method=method, _clusters=clusters)

    def to_dict(self) -> dict[str, Any]:
        """The matrix, and every count, rate and test, as plain Python data.

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.to_dict()["tp"]
        30
        """
        with quietly():
            names = "tp", "fp", "tn", "fn", *_OVERALL, *_BY_CLASS
            return super().to_dict() | {name: plain(getattr(self, name)) for name in names}

    def _columns(self) -> Columns:
        return {"truth": self.classes, **columns_by_label("predicted", self.classes, self.matrix.T)}

    def _label_columns(self) -> list[str]:
        return ["truth"]

    def _caption(self) -> str:
        title = "Confusion matrix"
        if len(self.classes) == 2:
            title += f", positive class {cell(str(self.classes.tolist()[1]))}"
        if self.threshold is not None:
            title += f", threshold {self.threshold}"
        return with_clusters(title, self._tally.n_clusters)

    def _other_tables(self) -> list[tuple[list[Any], list[Any]]]:
        labels, values = [str(label) for label in self.classes.tolist()], self.to_dict()
        overall = [[text, values[name]] for name, text in _OVERALL.items()]
        if self._chosen is None:  # printing never starts a bootstrap
            with quietly():
                exact = self.interval("accuracy")
            ends = f"{cell(exact.low)} to {cell(exact.high)}"
            overall.insert(1, [f"{percent(exact.level)} interval", ends])
        if len(labels) == 2:
            return [([], overall + [[text, values[name]] for name, text in _BY_CLASS.items()])]
        if len(labels) <= WIDEST:
            rates = [[text, *values[name]] for name, text in _BY_CLASS.items()]
            return [([], overall), (["class", *labels], rates)]
        rows = zip(labels, *(values[name] for name in _BY_CLASS), strict=True)
        return [([], overall), (["class", *_BY_CLASS], list(rows))]

    def __str__(self) -> str:
        labels, tables = [str(label) for label in self.classes.tolist()], self._other_tables()
        if len(labels) <= WIDEST:
            counts = [[k, *row] for k, row in zip(labels, self.matrix.tolist(), strict=True)]
            tables.insert(0, (["truth \\ predicted", *labels], counts))
        return "\n\n".join([self._caption(), *(table(rows, header) for header, rows in tables)])

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the matrix, with each cell shaded by its share of the true class.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            This picture has none.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
        >>> table.plot().get_xlabel()
        'predicted'
        """
        from gpudisc.report import plots

        return plots.confusion(self, ax, **options)


@on_data_card
def confusion(
    y: ArrayLike,
    predicted: ArrayLike,
    *,
    positive: Hashable = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> Confusion:
    """The confusion matrix of predicted labels, with the statistics of caret's (Kuhn, 2008).

    The rows are counted where `y` lives, whichever backend is named.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    predicted : array-like of shape (n,)
        Predicted labels, written as those of `y` are. Dask collections are accepted. For a score
        and a threshold, use `Roc.at`.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    sample_weight : array-like of shape (n,), optional
        Sampling weights. Their scale changes no rate and no interval.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Confusion

    Examples
    --------
    >>> import gpudisc as gd
    >>> table = gd.confusion([0, 0, 0, 1, 1], [0, 1, 0, 1, 0])
    >>> table.matrix.tolist(), table.sensitivity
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
