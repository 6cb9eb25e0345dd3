"""Bootstrap intervals for the statistics of a curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.inputs import options
from gpudisc.inputs.arrays import as_array, to_host
from gpudisc.inputs.cards import on_own_card
from gpudisc.metrics import measures
from gpudisc.metrics.estimates import LEAST_SE, Band, BootstrapEstimate, warn
from gpudisc.metrics.measures import Measure
from gpudisc.metrics.points import AtVertices, Best, Demand, Rule
from gpudisc.metrics.ranked import Ranked
from gpudisc.metrics.resampler import Resampler, single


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
