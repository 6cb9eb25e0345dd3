"""The ROC curve and the area under it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gpudisc.errors import quoted
from gpudisc.inputs import options
from gpudisc.inputs.arrays import Array, check_aligned, is_dask, like_input
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.sample import binary_sample
from gpudisc.inputs.scores import as_scores, named_columns
from gpudisc.metrics.bootstrap.statistics import Bootstrap, measured
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.classification.gains import Gains, gains_table
from gpudisc.metrics.estimates import Estimate, percent, quietly, read_only, with_clusters
from gpudisc.metrics.roc import measures, operating_points
from gpudisc.metrics.roc.delong import auc_estimate, auc_of, method_name
from gpudisc.metrics.roc.measures import Best, Demand
from gpudisc.metrics.roc.ranked import Ranked, Ranking, directions, is_lower, rank
from gpudisc.results import Result, plain
from gpudisc.text import cell, table


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Roc(Result):
    """A ROC curve, made by `roc`. It has a point for the origin and for each distinct score."""

    auc: float
    _ranking: Ranking
    _like: Any  # an empty array of the kind that the scores came in

    _TITLE: ClassVar = "ROC curve"
    _STATISTICS: ClassVar = {"gini": "Gini", "ks": "KS", "average_precision": "average precision"}

    @classmethod
    def of(cls, ranked: Ranked, auc: float, score: Any) -> "Roc":
        return cls(auc, ranked, like_input(np.empty(0), score))

    @property
    def _ranked(self) -> Ranked:
        return self._ranking.whole()

    @property
    def classes(self) -> np.ndarray:
        """The negative label and the positive one."""
        return self._ranking.classes.copy()

    @property
    def direction(self) -> str:
        return "lower" if self._ranking.lower else "higher"

    @property
    def n_negative(self) -> int:
        """The negative rows, with their counts but not their sampling weights."""
        return self._ranking.sizes[0]

    @property
    def n_positive(self) -> int:
        return self._ranking.sizes[1]

    @property
    def gini(self) -> float:
        """2 AUC − 1, also called Somers' D or the accuracy ratio."""
        return 2 * self.auc - 1

    @cached_property
    def ks(self) -> float:
        """The Kolmogorov–Smirnov distance between the classes: the greatest |TPR − FPR|."""
        return measured(self._ranked, measures.KolmogorovSmirnov()).item()

    @cached_property
    def average_precision(self) -> float:
        """The mean, over the positives, of the precision at their own scores."""
        return measured(self._ranked, measures.AveragePrecision()).item()

    @cached_property
    def fpr(self) -> Array:
        """The false positive rate at each of `thresholds`."""
        fp = self._ranked.traces.fp[0]
        return read_only(like_input(fp / fp[-1], self._like))

    @cached_property
    def tpr(self) -> Array:
        """The true positive rate at each of `thresholds`."""
        tp = self._ranked.traces.tp[0]
        return read_only(like_input(tp / tp[-1], self._like))

    @cached_property
    def thresholds(self) -> Array:
        """Infinity for the origin, and then the distinct scores from the highest rank down."""
        values = self._ranked.thresholds()
        return read_only(values if values.dtype == object else like_input(values, self._like))

    def delong(self, scale: str = "auc", *, level: float = 0.95) -> Estimate:
        """The AUC with the interval of DeLong et al. (1988); with clusters, Obuchowski's (1997).

        `scale="logit"` makes it on the logit scale, which covers better for an AUC near 1.
        """
        ranking = self._ranking
        method, clusters = method_name(ranking.sample), ranking.n_clusters
        return auc_estimate(self.auc, ranking.variance, level, scale, method, clusters=clusters)

    def at(
        self,
        threshold: Any = None,
        *,
        specificity: float | None = None,
        sensitivity: float | None = None,
        interpolate: bool = False,
    ) -> Confusion:
        """The decisions at a threshold, or at the best point that meets a demanded rate.

        With `interpolate` the demand is met exactly, on the line between two points.
        """
        interpolate = options.flag(interpolate, "interpolate")
        name, value = options.only_one(
            threshold=threshold, specificity=specificity, sensitivity=sensitivity
        )
        number = options.exact_number(value, name)
        if name == "threshold":
            return self._at_threshold(value, number)
        demand = Demand(name, options.proportions(value, name), interpolate)
        return operating_points.at_demand(self._ranked, demand)

    def _at_threshold(self, given: Any, number: Any) -> Confusion:
        return operating_points.at_vertex(self._ranked, self._ranked.vertex(given), number)

    def best(self, cost_fp: float | None = None, cost_fn: float | None = None) -> Confusion:
        """The decisions of least `cost_fp` × FP + `cost_fn` × FN, a cost left out being 1.

        With neither, Youden's (1950) point. Of equally good points, the one that flags fewest.
        """
        rule = Best.checked(cost_fp, cost_fn, self._ranked.weighted)
        return operating_points.at_best(self._ranked, rule)

    def partial_auc(
        self, specificity: Any = None, sensitivity: Any = None, standardize: bool = False
    ) -> float:
        """The area over a range of specificity, by default (0.8, 1.0), or of sensitivity.

        `standardize` rescales it so that chance has 1/2 and a perfect score 1 (McClish, 1989).
        """
        measure = measures.PartialArea.checked(specificity, sensitivity, standardize)
        return measured(self._ranked, measure).item()

    def gains(self, bins: int = 10) -> Gains:
        """The gains and lift table."""
        return gains_table(self._ranked, bins)

    def bootstrap(
        self,
        n_resamples: int = 2000,
        *,
        rng: Any = None,
        stratified: bool | None = None,
        executor: Any = None,
        progress: Any = False,
    ) -> Bootstrap:
        """A seeded bootstrap, whose methods give intervals.

        It is stratified by class, except with clusters and for statistics that depend on
        prevalence. `executor`, a Dask client or a `concurrent.futures` executor, spreads the
        replicates. `progress` is True for a bar on the terminal, or a function of (done, total).
        """
        settings = Bootstrap.checked(n_resamples, rng, stratified, executor, progress)
        return Bootstrap(*settings, self._ranked)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain Python data, without the points of the curve."""
        names = "auc", *self._STATISTICS, "classes", "direction"
        return {name: plain(getattr(self, name)) for name in (*names, "n_negative", "n_positive")}

    def __str__(self) -> str:
        with quietly():
            interval = self.delong()
        negative, positive = (cell(quoted(label)) for label in self.classes.tolist())
        rows = [
            (f"positives ({positive})", self.n_positive),
            (f"negatives ({negative})", self.n_negative),
            ("AUC", self.auc),
            (
                f"{percent(interval.level)} interval ({interval.method})",
                f"{cell(interval.low)} to {cell(interval.high)}",
            ),
            *((label, getattr(self, name)) for name, label in self._STATISTICS.items()),
        ]
        title = f"{self._TITLE}, {self.direction} scores positive"
        return f"{with_clusters(title, self._ranking.n_clusters)}\n{table(rows)}"

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The curve."""
        from gpudisc.report import plots

        return plots.roc(self, ax, **options)


@on_data_card
def roc(
    y: Any,
    score: Any,
    *,
    positive: Any = None,
    direction: str = "higher",
    sample_weight: Any = None,
    counts: Any = None,
    cluster: Any = None,
    backend: str = "auto",
) -> Roc:
    """The ROC curve of a score, with its statistics and their intervals (Pepe, 2003).

    A row is called positive when `score >= threshold`, or `<=` with `direction="lower"`.
    `positive` names the positive label, unless it is plain, as in 0/1 or yes/no. `counts` says
    that a row stands for that many rows, `sample_weight` is a sampling weight of any scale, and
    rows with the same `cluster` are taken as dependent.

    >>> curve = roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> round(curve.auc, 4), round(curve.delong().low, 4), curve.best().threshold
    (0.8889, 0.5809, 5)
    """
    check_aligned(y=y, score=score, sample_weight=sample_weight, counts=counts, cluster=cluster)
    if is_dask(y, score, sample_weight, counts):
        from gpudisc.distributed.curve import dask_roc

        return dask_roc(y, score, direction, backend, positive, sample_weight, counts, cluster)
    sample = binary_sample(y, positive, sample_weight, counts, cluster)
    sample = sample if sample.plain else sample.owned()
    ranked = rank(sample, as_scores(score, "score", sample.rows), is_lower(direction), backend)
    return Roc.of(ranked, auc_of(ranked.sums), score)


@on_data_card
def auc(
    y: Any,
    score: Any,
    *,
    positive: Any = None,
    direction: Any = "higher",
    sample_weight: Any = None,
    counts: Any = None,
    cluster: Any = None,
    backend: str = "auto",
) -> Any:
    """The chance that a positive outranks a negative, ties counting half (Bamber, 1975).

    The options are those of `roc`. A 2-D array or a frame gives an array, with one AUC for each
    column, and `direction` may then be a mapping by column.

    >>> auc([0, 0, 1, 1], [1, 3, 2, 4])
    0.75
    >>> auc([0, 0, 1, 1], [[1, 5], [3, 5], [2, 5], [4, 5]]).tolist()
    [0.75, 0.5]
    """
    check_aligned(y=y, score=score, sample_weight=sample_weight, counts=counts, cluster=cluster)
    scores = score.values() if isinstance(score, Mapping) else [score]
    if is_dask(y, *scores, sample_weight, counts):
        from gpudisc.distributed.curve import dask_auc

        return dask_auc(y, score, direction, backend, positive, sample_weight, counts, cluster)
    sample = binary_sample(y, positive, sample_weight, counts, cluster)

    def area(column: Any, name: str, lower: bool) -> float:
        return auc_of(rank(sample, as_scores(column, name, sample.rows), lower, backend).sums)

    columns = named_columns(score, "score", sample.rows)
    if columns is None:
        return area(score, "score", is_lower(direction))
    lower = directions(direction, columns)
    return np.array([area(c, f"score {quoted(name)}", lower[name]) for name, c in columns.items()])
