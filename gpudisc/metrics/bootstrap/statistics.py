"""Bootstrap intervals for the statistics of a curve.

From a seed to an estimate: what the plain and the paired bootstrap share.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.shared.resampling import Plan
from gpudisc.errors import InputError, quoted
from gpudisc.inputs import options
from gpudisc.inputs.arrays import as_array, to_device_of, to_host
from gpudisc.inputs.cards import on_own_card
from gpudisc.metrics.bootstrap import intervals
from gpudisc.metrics.bootstrap.bca import acceleration
from gpudisc.metrics.bootstrap.replicates import (
    Job,
    make_plan,
    replicate,
    seed_of_draws,
    walked_rows,
)
from gpudisc.metrics.estimates import LEAST_GAP, LEAST_SE, Band, BootstrapEstimate, warn
from gpudisc.metrics.roc import measures
from gpudisc.metrics.roc.delong import auc_of, warn_of_too_few
from gpudisc.metrics.roc.measures import AtVertices, Best, Demand, Measure, Rule
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.results import Result
from gpudisc.text import table

MAX_RESAMPLES = 10**8
MAX_VALUES = 2**28  # replicates × points of a band: 2 GB


def measured(curve: Ranked, measure: Measure) -> np.ndarray:
    """A statistic's values in the sample itself."""
    if isinstance(measure, measures.Area):  # known without the table
        return np.array([auc_of(curve.sums)])
    with np.errstate(invalid="ignore"):
        return measure(curve.reduce(measure.request))[0, 0]


@dataclass(frozen=True, repr=False, eq=False)
class Resampler(Result):
    """A seed and a number of replicates. Each statistic asked of it sees the same draws."""

    n_resamples: int
    seed: int  # drawn from `rng`
    stratified: bool | None  # None leaves it to the statistic
    _executor: Any
    _progress: Any

    @staticmethod
    def checked(
        n_resamples: Any, rng: Any, stratified: Any, executor: Any, progress: Any
    ) -> tuple[int, int, bool | None, Any, Any]:
        """The fields, from the arguments of a `bootstrap` method."""
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(
                f"executor is {quoted(executor)}. Give a Dask client or a concurrent.futures one."
            )
        return (
            options.whole(n_resamples, "n_resamples", 2, MAX_RESAMPLES),
            options.as_seed(rng),
            None if stratified is None else options.flag(stratified, "stratified"),
            executor,
            progress
            if progress is None or callable(progress)
            else options.flag(progress, "progress"),
        )

    def __getstate__(self) -> dict[str, Any]:
        # Workers and callbacks belong to this process, and change no replicate.
        return vars(self) | {"_executor": None, "_progress": None}

    def __str__(self) -> str:
        stratified = "as suits each statistic" if self.stratified is None else self.stratified
        return f"Bootstrap\n{table([('replicates', self.n_resamples), ('stratified', stratified)])}"

    def _estimate(
        self,
        curves: list[Ranked],
        measure: Measure,
        method: str,
        level: float,
        jointly: bool = False,
    ) -> dict[str, Any]:
        """The fields of an estimate of one curve's statistic, or of the first less the second's."""
        level = options.as_level(level)
        options.one_of(method, "method", intervals.METHODS)
        values = np.array([measured(curve, measure) for curve in curves])
        plan, replicates, redrawn = self._replicates(curves, measure, values.size)
        low, high = measure.bounds
        if len(curves) == 2:
            value, replicates = values[0] - values[1], replicates[:, 0] - replicates[:, 1]
            low, high = low - high, high - low
        else:
            value, replicates = values[0], replicates[:, 0]
        slack = LEAST_GAP
        if isinstance(measure, measures.BestVertex):
            value, replicates = (_thresholds(curves[0], v) for v in (value, replicates))
            slack = 0
        ends, se = np.full((2, len(value)), np.nan), np.full(len(value), np.nan)
        if min(curves[0].units) < 2:
            warn_of_too_few()
        elif len(replicates) < self.n_resamples:
            warn(f"The {measure.name} is undefined in most replicates, so its interval is NaN.")
        else:
            each = intervals.pointwise_level(replicates, level) if jointly else level
            if method == "bca":
                speed = acceleration(plan, curves, measure)
                ends = intervals.bca(replicates, each, value, speed, slack)
            elif method == "basic":
                ends = intervals.basic(replicates, each, value)
            else:
                ends = intervals.percentile(replicates, each)
            if jointly:
                ends = _widened(ends, value, curves[0], measure.name, level)
            se = _deviation(replicates)
        low, high = np.clip(ends, low, high)
        kind = "stratified " * plan.sampling.stratified + "bootstrap"
        return {
            **{"value": value, "low": low, "high": high, "se": se, "replicates": replicates},
            **{"level": level, "name": measure.name, "redrawn": redrawn},
            "_clusters": curves[0].n_clusters,
            "method": f"{'simultaneous, ' * jointly}{intervals.METHODS[method]}, {kind} of "
            f"{self.n_resamples:,} replicates",
        }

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
            clustered = first.sample is not None and first.sample.clusters is not None
            stratified = not (clustered or measure.depends_on_prevalence)
        plan = make_plan(curves, stratified)
        size = walked_rows(plan) * self.n_resamples
        job = Job(plan, measure, seed_of_draws(self.seed, first, plan), first.backend, size)
        return plan, *replicate(job, self.n_resamples, self._executor, self._progress)


def _thresholds(curve: Ranked, vertices: np.ndarray) -> np.ndarray:
    scores = curve.table.scores
    found = to_host(scores[to_device_of(scores, np.maximum(vertices.astype(np.int64) - 1, 0))])
    found = found if curve.levels is None else curve.levels[found]
    return np.where(
        vertices > 0, found.astype(float), -np.inf if curve.ordering.reverse else np.inf
    )


@np.errstate(invalid="ignore")
def _deviation(replicates: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(replicates).any(axis=0), np.inf, replicates.std(axis=0, ddof=1))


def _widened(
    ends: np.ndarray, rates: np.ndarray, curve: Ranked, name: str, level: float
) -> np.ndarray:
    """No narrower than at a known threshold: near 0 and 1, replicates barely vary, or never."""
    rows = curve.sums.positive if name == "sensitivity" else curve.sums.negative
    low, high = intervals.wilson(rates.clip(0, 1), rows.weight**2 / rows.square, level)
    return np.array([np.minimum(ends[0], low), np.maximum(ends[1], high)])


def single(fields: dict[str, Any]) -> BootstrapEstimate:
    """The estimate of a statistic that has one value."""
    numbers = {name: fields[name].item() for name in ("value", "low", "high", "se")}
    return BootstrapEstimate(**fields | numbers | {"replicates": fields["replicates"][:, 0]})


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Resampler):
    """Bootstrap intervals for one curve, made by `Roc.bootstrap`.

    Every method takes `level`, and a `method`: "percentile", "bca" or "basic" (Davison and
    Hinkley, 1997, chapter 5).
    """

    _curve: Ranked

    def _single(self, measure: Measure, method: str, level: float) -> BootstrapEstimate:
        estimate = single(self._estimate([self._curve], measure, method, level))
        if estimate.se < LEAST_SE:
            warn(
                f"The {measure.name} is the same in every replicate, so its interval has no "
                "width. That understates the uncertainty."
            )
        return estimate

    def auc(self, *, method: str = "percentile", level: float = 0.95) -> BootstrapEstimate:
        """The area under the curve."""
        return self._single(measures.Area(), method, level)

    def ks(self, *, method: str = "percentile", level: float = 0.95) -> BootstrapEstimate:
        """The Kolmogorov–Smirnov distance between the classes.

        A maximum is biased upward, and its replicates more so. Prefer `method="bca"`, which takes
        out most of that bias: with 600 rows the percentile interval covers only about 82%.
        """
        return self._single(measures.KolmogorovSmirnov(), method, level)

    def average_precision(
        self, *, method: str = "percentile", level: float = 0.95
    ) -> BootstrapEstimate:
        """The average precision. It depends on prevalence, so classes are drawn together."""
        return self._single(measures.AveragePrecision(), method, level)

    def partial_auc(
        self,
        specificity: Any = None,
        sensitivity: Any = None,
        standardize: bool = False,
        *,
        method: str = "percentile",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The area over a range of specificity or sensitivity, as in `Roc.partial_auc`."""
        measure = measures.PartialArea.checked(specificity, sensitivity, standardize)
        return self._single(measure, method, level)

    def best_threshold(
        self,
        cost_fp: float | None = None,
        cost_fn: float | None = None,
        *,
        method: str = "percentile",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The threshold of `Roc.best`, chosen again in every replicate."""
        measure = measures.BestVertex(Best.checked(cost_fp, cost_fn, self._curve.weighted))
        return single(self._estimate([self._curve], measure, method, level) | {"_exact": True})

    def sensitivity(
        self,
        specificity: Any = None,
        *,
        threshold: Any = None,
        interpolate: bool = False,
        simultaneous: bool = False,
        method: str = "percentile",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The sensitivity at a specificity or a threshold; for several of either, a `Band`."""
        axis, grid = options.only_one(specificity=specificity, threshold=threshold)
        return self._rate("sensitivity", axis, grid, interpolate, simultaneous, method, level)

    def specificity(
        self,
        sensitivity: Any = None,
        *,
        threshold: Any = None,
        interpolate: bool = False,
        simultaneous: bool = False,
        method: str = "percentile",
        level: float = 0.95,
    ) -> BootstrapEstimate:
        """The specificity at a sensitivity or a threshold; for several of either, a `Band`."""
        axis, grid = options.only_one(sensitivity=sensitivity, threshold=threshold)
        return self._rate("specificity", axis, grid, interpolate, simultaneous, method, level)

    def _rate(
        self,
        name: str,
        axis: str,
        grid: Any,
        interpolate: bool,
        jointly: bool,
        method: str,
        level: float,
    ) -> BootstrapEstimate:
        interpolate = options.flag(interpolate, "interpolate")
        points = options.numbers(grid, axis)
        many = np.ndim(grid) > 0
        jointly = options.flag(jointly, "simultaneous") and many
        rule: Rule
        if axis == "threshold":
            # Whether a threshold has a type of its own decides how it is read.
            given = grid if isinstance(grid, list | tuple) else [grid]
            if many and given is not grid:
                given = to_host(as_array(grid, axis))
            rule = AtVertices(np.array([self._curve.vertex(point) for point in given]))
        else:
            rule = Demand(axis, options.proportions(grid, axis), interpolate)
        measure = measures.Proportion(name, rule)
        if not many:
            return self._single(measure, method, level)
        fields = self._estimate([self._curve], measure, method, level, jointly)
        return Band(**fields, axis=axis, grid=np.array(points), simultaneous=jointly)
