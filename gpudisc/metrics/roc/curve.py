"""`roc` and `auc`: the ROC curve and the area under it."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.compiling import WITH_ROWS
from gpudisc.backends.sending import Sender
from gpudisc.errors import InputError, quoted
from gpudisc.inputs import options
from gpudisc.inputs.arrays import Array, as_array, check_aligned, is_dask, like_input, to_host
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.sample import Sample, binary_sample
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.inputs.scores import Scores, as_scores
from gpudisc.metrics.bootstrap import automatic
from gpudisc.metrics.bootstrap.statistics import Bootstrap, checked_settings
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.classification.gains import Gains, gains_table
from gpudisc.metrics.comparison.differences import AucTest
from gpudisc.metrics.estimates import Estimate, as_gini, percent, quietly, read_only, with_clusters
from gpudisc.metrics.parameter_types import (
    Alternative,
    Columns,
    CurveStatistic,
    Direction,
    Directions,
    Progress,
    Scale,
    Seed,
    Threshold,
)
from gpudisc.metrics.roc import measures, operating_points
from gpudisc.metrics.roc.binormal import Binormal, fit_binormal
from gpudisc.metrics.roc.delong import (
    auc_estimate,
    auc_of,
    default_estimate,
    method_name,
    warn_of_too_few,
)
from gpudisc.metrics.roc.measures import Best, TargetRate
from gpudisc.metrics.roc.ranked import Ranked, Ranking, is_lower, rank
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.results import Columns as TableColumns
from gpudisc.results import TableResult, plain
from gpudisc.text import cell, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Roc(TableResult):
    """A ROC curve, made by `roc`.

    It has a point for the origin and one for each distinct score. Its arrays live where the
    scores did: on the host, or on the GPU.

    Attributes
    ----------
    auc : float
        The area under the curve.

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> round(curve.auc, 4), curve.thresholds.tolist()
    (0.8889, [inf, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0])
    """

    auc: float
    _ranking: Ranking
    _like: Any  # an empty array of the kind that the scores came in

    _TITLE: ClassVar = "ROC curve"
    _STATISTICS: ClassVar = {"gini": "Gini", "ks": "KS", "average_precision": "average precision"}

    @property
    def _ranked(self) -> Ranked:
        return self._ranking.whole()

    @property
    def classes(self) -> np.ndarray:
        """The negative label and the positive one.

        Returns
        -------
        ndarray of shape (2,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc(["bad", "good"], [2, 1], positive="bad").classes.tolist()
        ['good', 'bad']
        """
        return self._ranking.classes.copy()

    @property
    def direction(self) -> str:
        """Which scores point to the positive class, as it was given.

        Returns
        -------
        {"higher", "lower"}

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.direction
        'higher'
        """
        return "lower" if self._ranking.lower else "higher"

    @property
    def n_negative(self) -> int:
        """The number of negative rows, with their counts but not their sampling weights.

        Returns
        -------
        int

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 1], [1, 2], counts=[90, 10]).n_negative
        90
        """
        return self._ranking.sizes[0]

    @property
    def n_positive(self) -> int:
        """The number of positive rows, with their counts but not their sampling weights.

        Returns
        -------
        int

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 1], [1, 2], counts=[90, 10]).n_positive
        10
        """
        return self._ranking.sizes[1]

    @property
    def gini(self) -> float:
        """The Gini coefficient, 2 AUC − 1, also called Somers' D or the accuracy ratio.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> round(curve.gini, 4)
        0.7778
        """
        return 2 * self.auc - 1

    @cached_property
    def ks(self) -> float:
        """The Kolmogorov–Smirnov distance between the classes: the greatest |TPR − FPR|.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> round(curve.ks, 4)
        0.6667
        """
        return measures.KolmogorovSmirnov().of(self._ranked).item()

    @cached_property
    def average_precision(self) -> float:
        """The mean, over the positives, of the precision at their own scores.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> round(curve.average_precision, 4)
        0.9167
        """
        return measures.AveragePrecision().of(self._ranked).item()

    @cached_property
    def fpr(self) -> Array:
        """The false positive rate at each of `thresholds`.

        Returns
        -------
        array of shape (points,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 0, 1, 1], [1, 3, 2, 4]).fpr.tolist()
        [0.0, 0.0, 0.5, 0.5, 1.0]
        """
        fp = self._ranked.traces.fp[0]
        return read_only(like_input(fp / fp[-1], self._like))

    @cached_property
    def tpr(self) -> Array:
        """The true positive rate at each of `thresholds`.

        Returns
        -------
        array of shape (points,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 0, 1, 1], [1, 3, 2, 4]).tpr.tolist()
        [0.0, 0.5, 0.5, 1.0, 1.0]
        """
        tp = self._ranked.traces.tp[0]
        return read_only(like_input(tp / tp[-1], self._like))

    @property
    def recall(self) -> Array:
        """The recall at each of `thresholds`, which is another name for `tpr`.

        Returns
        -------
        array of shape (points,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 0, 1, 1], [1, 3, 2, 4]).recall.tolist()
        [0.0, 0.5, 0.5, 1.0, 1.0]
        """
        return self.tpr

    @cached_property
    def precision(self) -> Array:
        """The precision at each of `thresholds`. At the origin, which flags no row, it is 1.

        Returns
        -------
        array of shape (points,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 0, 1, 1], [1, 3, 2, 4]).precision.round(2).tolist()
        [1.0, 1.0, 0.5, 0.67, 0.5]
        """
        fp, tp = self._ranked.traces.fp[0], self._ranked.traces.tp[0]
        precision = fp + tp
        precision[1:], precision[0] = tp[1:] / precision[1:], 1
        return read_only(like_input(precision, self._like))

    @cached_property
    def thresholds(self) -> Array:
        """Infinity for the origin, and then the distinct scores from the highest rank down.

        Returns
        -------
        array of shape (points,)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc([0, 0, 1, 1], [1, 3, 2, 4]).thresholds.tolist()
        [inf, 4.0, 3.0, 2.0, 1.0]
        """
        values = self._ranked.thresholds()
        return read_only(values if values.dtype == object else like_input(values, self._like))

    def interval(
        self,
        name: CurveStatistic = "auc",
        level: float = 0.95,
        *,
        n_resamples: int = 2000,
        rng: Seed = 0,
    ) -> Estimate:
        """A statistic with its default interval, which covers in small samples too.

        In large samples the AUC's agrees with DeLong's. docs/statistics.md defines each interval.

        Parameters
        ----------
        name : {"auc", "gini", "ks", "average_precision"}, default="auc"
            The statistic.
        level : float, default=0.95
            The confidence level.
        n_resamples : int, default=2000
            The number of bootstrap replicates, which only the average precision needs.
        rng : int or numpy.random.Generator, default=0
            Their seed.

        Returns
        -------
        Estimate
            Its ends are NaN, with a warning, if a class has one row or lies in one cluster.

        Examples
        --------
        >>> import gpudisc as gd
        >>> separated = gd.roc([0] * 300 + [1] * 30, range(330))
        >>> estimate = separated.interval()
        >>> estimate.value, round(estimate.low, 3), estimate.high
        (1.0, 0.923, 1.0)
        """
        options.one_of(name, "The statistic", ["auc", "gini", "ks", "average_precision"])
        if name == "average_precision":
            return self.bootstrap(n_resamples, rng=rng).average_precision(level=level)
        ranking, clusters = self._ranking, self._ranking.n_clusters
        if name == "ks":
            level, method = options.as_level(level), automatic.KS_METHOD
            ks, low, high, se = automatic.ks_interval(self._ranked, level)
            if math.isnan(se):
                warn_of_too_few()
            return Estimate(
                ks, low, high, se, level=level, name="KS", method=method, _clusters=clusters
            )
        method = method_name(ranking.sample)
        area = default_estimate(
            self.auc, *ranking.variation, level, method=method, clusters=clusters
        )
        return area if name == "auc" else as_gini(area)

    def test(
        self, value: float, alternative: Alternative = "two-sided", *, level: float = 0.95
    ) -> AucTest:
        """The test of the AUC against a fixed value, such as a published one.

        It is the inverse of `interval`: p is under 0.05 just when the 95% interval omits the value.

        Parameters
        ----------
        value : float
            The AUC under the null hypothesis, from 0 to 1. It is taken as known without error.
        alternative : {"two-sided", "greater", "less"}, default="two-sided"
            "greater" tests that the true AUC is above `value`.
        level : float, default=0.95
            The confidence level of the result's interval.

        Returns
        -------
        AucTest

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 40 + [1] * 40, [*range(40), *range(20, 60)])
        >>> curve.auc, curve.test(0.75, "greater").pvalue < 0.05, curve.test(0.8).pvalue < 0.05
        (0.875, True, False)
        """
        estimate = self.interval("auc", level)
        return AucTest.of(estimate, self._ranking.uncertainty, value, alternative)

    def delong(self, scale: Scale = "auc", *, level: float = 0.95) -> Estimate:
        """The AUC with the interval of DeLong et al. (1988), or with clusters Obuchowski's (1997).

        It is too narrow with few positives, a high AUC or few clusters; `interval` is not.

        Parameters
        ----------
        scale : {"auc", "logit"}, default="auc"
            The scale on which the interval is symmetric. "logit" covers better for an AUC near 1.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> estimate = curve.delong()
        >>> round(estimate.low, 4), estimate.high
        (0.5809, 1.0)
        """
        variance, clusters = self._ranking.variance, self._ranking.n_clusters
        method = method_name(self._ranking.sample)
        return auc_estimate(
            self.auc, variance, level, scale=scale, method=method, clusters=clusters
        )

    def at(
        self,
        threshold: Threshold | None = None,
        *,
        specificity: float | None = None,
        sensitivity: float | None = None,
        precision: float | None = None,
        top: float | None = None,
        interpolate: bool = False,
    ) -> Confusion:
        """The confusion matrix at a threshold, or at the best point that meets a target or budget.

        Give exactly one of `threshold`, `specificity`, `sensitivity`, `precision` and `top`.

        Parameters
        ----------
        threshold : number, optional
            The score from which a row is called positive. A Python number is read in the scores'
            type, as NumPy reads it, so 0.7 meets a float32 0.7.
        specificity, sensitivity : float, optional
            The least that this rate may be. The other rate is made as high as it can be.
        precision : float, optional
            The least that the precision may be. The recall is made as high as it can be. If no
            threshold reaches it, no row is called positive, with a warning.
        top : number, optional
            The most rows that may be called positive, with their counts and sampling weights. A
            tie is never split, so there may be fewer.
        interpolate : bool, default=False
            Meet a specificity or sensitivity exactly, on the line between two points, which has
            no threshold.

        Returns
        -------
        Confusion

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.at(4).matrix.tolist()
        [[2, 1], [1, 2]]
        >>> curve.at(sensitivity=1.0).threshold, curve.at(precision=0.8).threshold
        (3, 5)
        >>> curve.at(top=4).ppv
        0.75
        """
        interpolate = options.flag(interpolate, "interpolate")
        name, value = options.only_one(
            threshold=threshold,
            specificity=specificity,
            sensitivity=sensitivity,
            precision=precision,
            top=top,
        )
        number = options.exact_number(value, name)
        if name == "threshold":
            return self._at_threshold(value, number)
        if interpolate and name in ("precision", "top"):
            raise InputError(f"interpolate goes with specificity or sensitivity, not with {name}.")
        if name == "top":
            return operating_points.at_top(self._ranked, number)
        if name == "precision":
            return operating_points.at_precision(
                self._ranked, options.proportions(value, name).item()
            )
        target = TargetRate(name, options.proportions(value, name), interpolate)
        return operating_points.at_target(self._ranked, target)

    def _at_threshold(self, given: Any, number: Any) -> Confusion:
        return operating_points.at_vertex(self._ranked, self._ranked.vertex(given), number)

    def best(self, cost_fp: float | None = None, cost_fn: float | None = None) -> Confusion:
        """The confusion matrix at the threshold of least cost, or without costs at Youden's.

        Of equally good points, it takes the one that calls the fewest rows positive.

        Parameters
        ----------
        cost_fp, cost_fn : float, optional
            The costs of a false positive and of a false negative. If only one is given, the other
            is 1. With neither, the point is Youden's (1950), of greatest sensitivity + specificity.

        Returns
        -------
        Confusion

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.best().threshold, curve.best(cost_fn=5).threshold
        (5, 3)
        """
        rule = Best.checked(cost_fp, cost_fn, self._ranked.weighted)
        return operating_points.at_best(self._ranked, rule)

    def partial_auc(
        self,
        specificity: ArrayLike | None = None,
        sensitivity: ArrayLike | None = None,
        standardize: bool = False,
    ) -> float:
        """The area over a range of specificity, by default (0.8, 1.0), or of sensitivity.

        Parameters
        ----------
        specificity : pair of floats, optional
            The range of specificity over which to integrate the sensitivity.
        sensitivity : pair of floats, optional
            The range of sensitivity over which to integrate the specificity. Give at most one
            range.
        standardize : bool, default=False
            Rescale the area so that chance has 1/2 and a perfect score 1 (McClish, 1989).

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> round(curve.partial_auc(specificity=(0.8, 1.0)), 4)
        0.1333
        """
        measure = measures.PartialArea.checked(specificity, sensitivity, standardize)
        return measure.of(self._ranked).item()

    def binormal(self) -> Binormal:
        """The smooth binormal curve through these points, as pROC's `smooth` fits it.

        Returns
        -------
        Binormal

        Examples
        --------
        >>> import gpudisc as gd
        >>> round(gd.roc([0, 0, 1, 0, 1, 0, 1, 1], range(8)).binormal().b, 4)
        2.0
        """
        return fit_binormal(self._ranked)

    def gains(self, bins: int = 10) -> Gains:
        """The gains and lift table.

        Parameters
        ----------
        bins : int, default=10
            The number of bins of about equal weight. Tied rows stay together, so there may be
            fewer.

        Returns
        -------
        Gains

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.gains(3).lift.tolist()
        [2.0, 1.0, 0.0]
        """
        return gains_table(self._ranked, bins)

    def bootstrap(
        self,
        n_resamples: int = 2000,
        *,
        rng: Seed = None,
        stratified: bool | None = None,
        executor: Executor | None = None,
        progress: Progress = False,
    ) -> Bootstrap:
        """A seeded bootstrap, whose methods give intervals for the curve's statistics.

        The curves of one comparison draw the same rows. Curves of different data draw
        independently, even with the same seed.

        Parameters
        ----------
        n_resamples : int, default=2000
            The number of replicates, from 2 to 100 million.
        rng : int or numpy.random.Generator, optional
            The seed. It gives the same replicates on every backend and for any number of threads.
            By default one is drawn now, and kept.
        stratified : bool, optional
            Whether each class keeps its size. By default it does, except with clusters and for
            statistics that depend on the prevalence.
        executor : Dask client or concurrent.futures.Executor, optional
            Workers to spread the replicates over.
        progress : bool or callable, default=False
            True shows a bar if standard error is a terminal. A function is called with the
            replicates done and their total.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.auc().replicates.shape
        (200,)
        """
        settings = checked_settings(
            n_resamples, rng=rng, stratified=stratified, executor=executor, progress=progress
        )
        return Bootstrap(**settings, _curve=self._ranked)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain Python data, without the points of the curve.

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.to_dict()["n_positive"]
        3
        """
        names = "auc", *self._STATISTICS, "classes", "direction", "n_negative", "n_positive"
        return {name: plain(getattr(self, name)) for name in names}

    def _columns(self) -> TableColumns:
        names = {"threshold": "thresholds", "fpr": "fpr", "tpr": "tpr", "precision": "precision"}
        return {key: to_host(as_array(getattr(self, name), name)) for key, name in names.items()}

    def _shown(self) -> tuple[list[str], list[list[Any]], list[str]]:
        """The summary, which is of more use than a few of the points."""
        with quietly():
            interval = self.interval()
        negative, positive = (cell(quoted(label)) for label in self.classes.tolist())
        ends = f"{cell(interval.low)} to {cell(interval.high)}"
        rows = [
            (f"positives ({positive})", self.n_positive),
            (f"negatives ({negative})", self.n_negative),
            ("AUC", self.auc),
            (f"{percent(interval.level)} interval ({interval.method})", ends),
            *((label, getattr(self, name)) for name, label in self._STATISTICS.items()),
        ]
        title = f"{self._TITLE}, {self.direction} scores positive"
        return [with_clusters(title, self._ranking.n_clusters), ""], list(map(list, rows)), []

    def __str__(self) -> str:
        (title, _), rows, _ = self._shown()
        return f"{title}\n{table(rows)}"

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the curve, or with `kind` its precision and recall, rates or densities.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `kind` is "roc", "precision_recall", "threshold" or "density". `point` marks a threshold
            or a `Confusion`. For the first two, `band=True` adds a bootstrap band at `level`, and
            `label` names the curve. The page "Pictures and the report" has the rest.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.plot(point=curve.best()).get_ylabel()
        'sensitivity'
        """
        from gpudisc.report import plots

        return plots.roc(self, ax, **options)


@on_data_card
def roc(
    y: ArrayLike,
    score: ArrayLike,
    *,
    positive: Hashable = None,
    direction: Direction = "higher",
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> Roc:
    """The ROC curve of a score, with its statistics and their intervals (Pepe, 2003).

    A row is called positive when ``score >= threshold``, or ``<=`` with ``direction="lower"``.
    On Dask collections the result has the curve's statistics, the AUC's interval and `at` a
    threshold, but not its points.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    score : array-like of shape (n,)
        Real numbers, which are compared exactly, or ordered categories.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    direction : {"higher", "lower"}, default="higher"
        Which scores point to the positive class. It is never guessed.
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
    Roc

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> round(curve.auc, 4), round(curve.delong().low, 4), curve.best().threshold
    (0.8889, 0.5809, 5)
    """
    check_aligned(y=y, score=score, sample_weight=sample_weight, counts=counts, cluster=cluster)
    if is_dask(y, score, sample_weight, counts):
        from gpudisc.distributed.curve import dask_roc

        return dask_roc(y, score, direction, backend, positive, sample_weight, counts, cluster)
    sample = _sample(y, positive, sample_weight, counts, cluster, backend)
    sample = sample if sample.plain else sample.owned()
    ranked = rank(sample, as_scores(score, "score", sample.rows), is_lower(direction), backend)
    return Roc(auc_of(ranked.sums), ranked, like_input(np.empty(0), score))


@on_data_card
def auc(
    y: ArrayLike,
    score: Columns,
    *,
    positive: Hashable = None,
    direction: Directions = "higher",
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> float | np.ndarray:
    """The area under the ROC curve: the chance that a positive outranks a negative.

    Ties count one half (Bamber, 1975). For an interval, use `roc`.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    score : array-like of shape (n,) or (n, m), frame or mapping
        One score, or a column for each of m scores. Dask collections are accepted.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    direction : {"higher", "lower"} or mapping, default="higher"
        Which scores point to the positive class. It is never guessed. A mapping gives it by the
        score's name, and a score that it leaves out has "higher".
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
    float or ndarray of shape (m,)
        The AUC, or one for each column.

    Examples
    --------
    >>> import gpudisc as gd
    >>> gd.auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    >>> gd.auc([0, 0, 1, 1], [[1, 5], [3, 5], [2, 5], [4, 5]]).tolist()
    [0.75, 0.5]
    """
    check_aligned(y=y, score=score, sample_weight=sample_weight, counts=counts, cluster=cluster)
    scores = score.values() if isinstance(score, Mapping) else [score]
    if is_dask(y, *scores, sample_weight, counts):
        from gpudisc.distributed.curve import dask_auc

        return dask_auc(y, score, direction, backend, positive, sample_weight, counts, cluster)
    sample = _sample(y, positive, sample_weight, counts, cluster, backend)
    columns = ScoreColumns.of(score, "score", sample.rows)
    if not columns.single:
        return Segmented(sample).aucs(columns, direction, backend)[:, 0]
    values = Scores("score", columns.columns[0])
    return auc_of(rank(sample, values, is_lower(direction), backend).sums)


def _sample(
    y: Any, positive: Any, sample_weight: Any, counts: Any, cluster: Any, backend: str
) -> Sample:
    """Plain rows are read once, by the backend. Others are sent to a GPU first, if that pays."""
    if sample_weight is None and counts is None and cluster is None:
        return binary_sample(y, positive, None, None, None)
    send = Sender(backend, "rank", WITH_ROWS)
    return binary_sample(y, positive, sample_weight, counts, cluster, send)
