"""`Bootstrap`, which gives a curve's statistics their intervals, and its base, `Resampler`."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.shared.resampling import Plan
from gpudisc.errors import InputError
from gpudisc.inputs import options
from gpudisc.inputs.arrays import as_array, to_device_of, to_host
from gpudisc.inputs.cards import on_own_card
from gpudisc.metrics.bootstrap import automatic, intervals
from gpudisc.metrics.bootstrap.bca import acceleration, bca
from gpudisc.metrics.bootstrap.replicates import (
    Job,
    make_plan,
    replicate,
    seed_of_draws,
    walked_rows,
)
from gpudisc.metrics.estimates import (
    MIN_DIFFERENCE,
    MIN_SE,
    Band,
    BootstrapEstimate,
    as_gini,
    warn_unreliable,
)
from gpudisc.metrics.long_runs import check_run
from gpudisc.metrics.parameter_types import Method, Progress, Seed
from gpudisc.metrics.roc import measures
from gpudisc.metrics.roc.delong import warn_of_too_few
from gpudisc.metrics.roc.measures import Best, FixedThresholds, Measure, PointRule, TargetRate
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.results import Result
from gpudisc.text import table

MAX_RESAMPLES = 10**8
MAX_VALUES = 2**28  # replicates × points of a band: 2 GB
METHODS = {"auto": "adjusted", "percentile": "percentile", "bca": "BCa", "basic": "basic"}


def checked_settings(
    n_resamples: int,
    *,
    rng: Seed,
    stratified: bool | None = None,
    executor: Executor | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """The fields of a `Resampler`, from the arguments of a `bootstrap` method."""
    check_run(executor, progress)
    return {
        "n_resamples": options.whole(n_resamples, "n_resamples", 2, MAX_RESAMPLES),
        "seed": options.as_seed(rng),
        "stratified": None if stratified is None else options.flag(stratified, "stratified"),
        "_executor": executor,
        "_progress": progress,
    }


@dataclass(frozen=True, repr=False, eq=False)
class Resampler(Result):
    """A seed and a number of replicates. Each statistic asked of it sees the same draws."""

    n_resamples: int
    seed: int  # drawn from `rng`
    stratified: bool | None  # None leaves it to the statistic
    _executor: Any
    _progress: Any

    def __getstate__(self) -> dict[str, Any]:
        # Workers and callbacks belong to this process, and change no replicate.
        return vars(self) | {"_executor": None, "_progress": None}

    def __str__(self) -> str:
        stratified = "as suits each statistic" if self.stratified is None else self.stratified
        return f"Bootstrap\n{table([('replicates', self.n_resamples), ('stratified', stratified)])}"

    def _scalar(
        self, curves: list[Ranked], measure: Measure, method: str, level: float
    ) -> BootstrapEstimate:
        """The estimate of a statistic that has one value."""
        return scalar(self._fields(curves, measure, method, level))

    def _fields(
        self,
        curves: list[Ranked],
        measure: Measure,
        method: str,
        level: float,
        simultaneous: bool = False,
    ) -> dict[str, Any]:
        """The fields of an estimate of one curve's statistic, or of the first less the second's.

        For a difference by "auto", there is also its `Contrast`, under "contrast".
        """
        level, first = options.as_level(level), curves[0]
        options.one_of(method, "method", METHODS)
        values = np.array([measure.of(curve) for curve in curves])
        plan, each, redrawn = self._replicates(curves, measure, values.size)
        low, high = measure.bounds
        if len(curves) == 2:
            value, replicates = values[0] - values[1], each[:, 0] - each[:, 1]
            low, high = low - high, high - low
        else:
            value, replicates = values[0], each[:, 0]
        if is_threshold := isinstance(measure, measures.BestVertex):
            value, replicates = _thresholds(first, value), _thresholds(first, replicates)

        ends, se = np.full((2, len(value)), np.nan), np.full(len(value), np.nan)
        kind, extra = METHODS[method] + ",", {}
        if min(first.units) < 2:
            warn_of_too_few()
        elif len(replicates) < self.n_resamples:
            warn_unreliable(
                f"The {measure.name} is undefined in most replicates, so its interval is NaN."
            )
        else:
            pointwise = intervals.pointwise_level(replicates, level) if simultaneous else level
            if method == "auto" and len(curves) == 2:
                extra["contrast"] = automatic.contrast(curves, measure, values, each)
                ends = np.array(extra["contrast"].bounds(level))[:, None]
            elif method == "auto":
                if simultaneous:
                    pointwise = automatic.band_level(first, pointwise, level, len(value))
                ends, name = _automatic(first, measure, values[0], replicates, pointwise)
                kind = f"{name}; se from a" if name else kind
            elif method == "bca":
                a = acceleration(plan, curves, measure)
                tolerance = 0 if is_threshold else MIN_DIFFERENCE
                ends = bca(replicates, pointwise, value, a=a, tolerance=tolerance)
            elif method == "basic":
                ends = intervals.basic(replicates, pointwise, value)
            else:
                ends = intervals.percentile(replicates, pointwise)
            if simultaneous:
                ends = intervals.at_least_wilson(ends, value, 1 / measure.row_step(first), level)
            se = intervals.standard_error(replicates)
        low, high = np.clip(ends, low, high)

        kind = "simultaneous, " * simultaneous + kind
        draws = "stratified " * plan.sampling.stratified + "bootstrap"
        description = f"{kind} {draws} of {self.n_resamples:,} replicates"
        return (
            {"value": value, "low": low, "high": high, "se": se, "level": level}
            | {"name": measure.name, "method": description, "_clusters": first.n_clusters}
            | {"replicates": replicates, "redrawn": redrawn, "_is_threshold": is_threshold}
            | extra
        )

    def _replicates(
        self, curves: list[Ranked], measure: Measure, width: int
    ) -> tuple[Plan, np.ndarray, int]:
        if width * self.n_resamples > MAX_VALUES:
            raise InputError(
                f"{self.n_resamples:,} replicates of {width:,} values are more than the limit of "
                f"{MAX_VALUES:,}. Ask for fewer points or replicates."
            )
        first, stratified = curves[0], self.stratified
        if stratified is None:
            stratified = not (first.n_clusters or measure.depends_on_prevalence)
        plan = make_plan(curves, stratified)
        seed, size = seed_of_draws(self.seed, first, plan), walked_rows(plan) * self.n_resamples
        job = Job(plan=plan, measure=measure, seed=seed, backend=first.backend, size=size)
        return plan, *replicate(job, self.n_resamples, self._executor, self._progress)


def scalar(fields: dict[str, Any]) -> BootstrapEstimate:
    """The estimate of a statistic that has one value, from its fields."""
    numbers = {name: fields[name].item() for name in ("value", "low", "high", "se")}
    return BootstrapEstimate(**fields | numbers | {"replicates": fields["replicates"][:, 0]})


def _automatic(
    curve: Ranked, measure: Measure, value: np.ndarray, replicates: np.ndarray, level: float
) -> tuple[np.ndarray, str | None]:
    """The ends for `method="auto"`, and the method's name if they owe nothing to replicates."""
    if isinstance(measure, measures.KolmogorovSmirnov):
        return np.array(automatic.ks_interval(curve, level))[1:3, None], automatic.KS_METHOD
    if isinstance(measure, measures.BestVertex):
        vertices = automatic.plausible_vertices(curve, measure.rule, int(value.item()), level)
        ends = np.sort(_thresholds(curve, vertices))
        return ends[:, None], "the thresholds not significantly worse than the best"
    return automatic.from_replicates(curve, measure, value, replicates, level), None


def _thresholds(curve: Ranked, vertices: np.ndarray) -> np.ndarray:
    """The score at each of those vertices, as a float."""
    scores = curve.table.scores
    found = to_host(scores[to_device_of(scores, np.maximum(vertices.astype(np.int64) - 1, 0))])
    found = found if curve.levels is None else curve.levels[found]
    return np.where(vertices > 0, found.astype(float), -np.inf if curve.lower else np.inf)


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Resampler):
    """Bootstrap intervals for one curve, made by `Roc.bootstrap`.

    It holds a seed and no resamples: each method draws the same replicates again. The named
    intervals are those of Davison and Hinkley (1997), chapter 5.

    Attributes
    ----------
    n_resamples : int
        The number of replicates.
    seed : int
        The 64-bit seed that was drawn from `rng`.
    stratified : bool or None
        Whether each class keeps its size. None leaves it to the statistic.

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
    >>> bootstrap = curve.bootstrap(200, rng=0)
    >>> estimate = bootstrap.auc(method="bca")
    >>> estimate.low < estimate.value < estimate.high
    True
    """

    _curve: Ranked

    def _estimate(self, measure: Measure, method: str, level: float) -> BootstrapEstimate:
        estimate = self._scalar([self._curve], measure, method, level)
        if method != "auto" and estimate.se < MIN_SE:
            warn_unreliable(
                f"The {measure.name} is the same in every replicate, so its interval has no "
                "width. That understates the uncertainty."
            )
        return estimate

    def auc(self, *, method: Method = "auto", level: float = 0.95) -> BootstrapEstimate:
        """The area under the curve, with its interval.

        Parameters
        ----------
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.auc(method="bca").value
        0.875
        """
        return self._estimate(measures.Area(), method, level)

    def gini(self, *, method: Method = "auto", level: float = 0.95) -> BootstrapEstimate:
        """The Gini coefficient, 2 AUC − 1, with its interval.

        Parameters
        ----------
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.gini().value
        0.75
        """
        return as_gini(self.auc(method=method, level=level))

    def ks(self, *, method: Method = "auto", level: float = 0.95) -> BootstrapEstimate:
        """The Kolmogorov–Smirnov distance, with its interval.

        A maximum is biased upward, and its replicates more so. "auto" allows for that, whereas
        the percentile interval lies too high: near an AUC of 1/2 it almost never covers.

        Parameters
        ----------
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> round(bootstrap.ks(method="bca").value, 4)
        0.5
        """
        return self._estimate(measures.KolmogorovSmirnov(), method, level)

    def average_precision(
        self, *, method: Method = "auto", level: float = 0.95
    ) -> BootstrapEstimate:
        """The average precision, with its interval.

        It depends on the prevalence, so by default the replicates are not stratified.

        Parameters
        ----------
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.average_precision().value == curve.average_precision
        True
        """
        return self._estimate(measures.AveragePrecision(), method, level)

    def partial_auc(
        self,
        specificity: ArrayLike | None = None,
        sensitivity: ArrayLike | None = None,
        standardize: bool = False,
        *,
        method: Method = "auto",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The partial AUC of `Roc.partial_auc`, with its interval.

        Parameters
        ----------
        specificity : pair of floats, optional
            The range of specificity over which to integrate the sensitivity.
        sensitivity : pair of floats, optional
            The range of sensitivity over which to integrate the specificity. Give at most one
            range.
        standardize : bool, default=False
            Rescale the area so that chance has 1/2 and a perfect score 1 (McClish, 1989).
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> round(bootstrap.partial_auc(specificity=(0.8, 1.0)).value, 4)
        0.12
        """
        measure = measures.PartialArea.checked(specificity, sensitivity, standardize)
        return self._estimate(measure, method, level)

    def best_threshold(
        self,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        *,
        method: Method = "auto",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The threshold of `Roc.best`, which is chosen again in every replicate.

        Parameters
        ----------
        cost_fp, cost_fn : float, optional
            The costs of a false positive and of a false negative. If only one is given, the other
            is 1. With neither, the point is Youden's (1950), of greatest sensitivity + specificity.
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.best_threshold(cost_fn=5).value
        5.0
        """
        measure = measures.BestVertex(Best.checked(cost_fp, cost_fn, self._curve.weighted))
        return self._scalar([self._curve], measure, method, level)

    def sensitivity(
        self,
        specificity: ArrayLike | None = None,
        *,
        threshold: ArrayLike | None = None,
        interpolate: bool = False,
        simultaneous: bool = False,
        method: Method = "auto",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The sensitivity at a specificity or a threshold, or a band over several of either.

        Parameters
        ----------
        specificity : float or array-like, optional
            The specificities to meet. Their thresholds are chosen again in every replicate.
        threshold : number or array-like, optional
            Fixed thresholds to use instead, read as in `Roc.at`.
        interpolate : bool, default=False
            Meet each rate exactly, on the line between two points of the curve.
        simultaneous : bool, default=False
            Make a band that holds at all the points together, and not only at each.
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate or Band
            A `Band` for an array of points.

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.sensitivity(specificity=0.9).value
        0.6
        >>> bootstrap.sensitivity(threshold=[7, 10]).value.tolist()
        [0.8, 0.5]
        """
        axis, grid = options.only_one(specificity=specificity, threshold=threshold)
        measure = measures.Proportion("sensitivity", self._rule(axis, grid, interpolate))
        return self._rate(measure, axis, grid, simultaneous, method=method, level=level)

    def specificity(
        self,
        sensitivity: ArrayLike | None = None,
        *,
        threshold: ArrayLike | None = None,
        interpolate: bool = False,
        simultaneous: bool = False,
        method: Method = "auto",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The specificity at a sensitivity or a threshold, or a band over several of either.

        Parameters
        ----------
        sensitivity : float or array-like, optional
            The sensitivities to meet. Their thresholds are chosen again in every replicate.
        threshold : number or array-like, optional
            Fixed thresholds to use instead, read as in `Roc.at`.
        interpolate : bool, default=False
            Meet each rate exactly, on the line between two points of the curve.
        simultaneous : bool, default=False
            Make a band that holds at all the points together, and not only at each.
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate or Band
            A `Band` for an array of points.

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.specificity(sensitivity=[0.6, 0.8]).value.tolist()
        [0.9, 0.7]
        """
        axis, grid = options.only_one(sensitivity=sensitivity, threshold=threshold)
        measure = measures.Proportion("specificity", self._rule(axis, grid, interpolate))
        return self._rate(measure, axis, grid, simultaneous, method=method, level=level)

    def precision(
        self,
        recall: ArrayLike | None = None,
        *,
        top: ArrayLike | None = None,
        simultaneous: bool = False,
        method: Method = "auto",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The precision at a recall or within a budget of rows, or a band over several of either.

        The threshold is chosen again in every replicate. Where it would flag no row, the first
        threshold that flags a positive (for a recall) or any row (for a budget) takes its place.

        Parameters
        ----------
        recall : float or array-like, optional
            The precision is that of the first threshold to reach this recall.
        top : number or array-like, optional
            The most rows that may be called positive, as in `Roc.at`. Give this or `recall`.
        simultaneous : bool, default=False
            Make the band hold at all the points together.
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapEstimate or Band
            A `Band` for an array of points.

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.precision(recall=0.5).value
        1.0
        >>> bootstrap.precision(top=[5, 15]).value.round(2).tolist()
        [1.0, 0.67]
        """
        measure = measures.Precision.checked(recall, top, self._curve.total)
        grid = recall if top is None else top
        return self._rate(measure, measure.held, grid, simultaneous, method=method, level=level)

    def _rule(self, axis: str, grid: Any, interpolate: bool) -> PointRule:
        interpolate = options.flag(interpolate, "interpolate")
        if axis != "threshold":
            return TargetRate(axis, options.proportions(grid, axis), interpolate)
        options.numbers(grid, axis)
        # Each threshold keeps the type that it was given in, which decides how it is read.
        if not isinstance(grid, list | tuple):
            grid = to_host(as_array(grid, axis)) if np.ndim(grid) else [grid]
        return FixedThresholds(np.array([self._curve.vertex(point) for point in grid]))

    def _rate(
        self, measure: Measure, axis: str, grid: Any, simultaneous: bool, method: str, level: float
    ) -> BootstrapEstimate:
        simultaneous = options.flag(simultaneous, "simultaneous")
        if not np.ndim(grid):
            return self._estimate(measure, method, level)
        fields = self._fields([self._curve], measure, method, level, simultaneous)
        points = np.array(options.numbers(grid, axis))
        return Band(**fields, axis=axis, grid=points, simultaneous=simultaneous)
