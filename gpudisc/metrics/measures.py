"""Each statistic of a curve, as arithmetic on reductions.

The sample is the replicate whose counts are all 1, so one formula gives both the estimate and
its replicates, with the shape (replicates, orderings, values).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.resampling import Reductions, Request
from gpudisc.errors import InputError
from gpudisc.inputs.options import flag, only_one, proportions
from gpudisc.metrics.points import Best, Rule, on_the_line, probed, probing

# The numerator and denominator of each proportion.
PROPORTIONS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "accuracy": lambda tn, fp, fn, tp: (tp + tn, tp + tn + fp + fn),
    "sensitivity": lambda tn, fp, fn, tp: (tp, tp + fn),
    "specificity": lambda tn, fp, fn, tp: (tn, tn + fp),
    "ppv": lambda tn, fp, fn, tp: (tp, tp + fp),
    "npv": lambda tn, fp, fn, tp: (tn, tn + fn),
    "prevalence": lambda tn, fp, fn, tp: (tp + fn, tp + tn + fp + fn),
    "detection_rate": lambda tn, fp, fn, tp: (tp, tp + tn + fp + fn),
    "detection_prevalence": lambda tn, fp, fn, tp: (tp + fp, tp + tn + fp + fn),
}


def _totals(reductions: Reductions) -> tuple[np.ndarray, np.ndarray]:
    return reductions.totals[..., :1], reductions.totals[..., 1:]


class Measure:
    """A statistic: the reductions that it needs, and what it makes of them."""

    bounds = 0.0, 1.0

    @property
    def name(self) -> str:
        raise NotImplementedError

    @property
    def request(self) -> Request:
        return Request()

    @property
    def depends_on_prevalence(self) -> bool:
        return False

    def __call__(self, reductions: Reductions) -> np.ndarray:
        raise NotImplementedError


class Area(Measure):
    name = "AUC"

    def __call__(self, reductions: Reductions) -> np.ndarray:
        negatives, positives = _totals(reductions)
        return reductions.area[..., None] / (negatives * positives)


class KolmogorovSmirnov(Measure):
    name = "KS"
    request = Request(objectives=((1.0, 1.0), (-1.0, -1.0)), rates=True)

    def __call__(self, reductions: Reductions) -> np.ndarray:
        negatives, positives = _totals(reductions)
        gaps = reductions.best[..., 1] / positives - reductions.best[..., 0] / negatives
        return np.abs(gaps).max(axis=-1, keepdims=True)


class AveragePrecision(Measure):
    name = "average precision"
    request = Request(precision=True)
    depends_on_prevalence = True

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return reductions.precision[..., None] / _totals(reductions)[1]


@dataclass(frozen=True)
class PartialArea(Measure):
    """The integral of one rate over a range of the other, `held`."""

    held: str
    low: float
    high: float
    standardize: bool

    @classmethod
    def checked(cls, specificity: Any, sensitivity: Any, standardize: Any) -> "PartialArea":
        if specificity is None and sensitivity is None:
            specificity = 0.8, 1.0
        held, span = only_one(specificity=specificity, sensitivity=sensitivity)
        ends = sorted(proportions(span, held).tolist())
        if len(ends) != 2 or ends[0] == ends[1]:
            raise InputError(f"{held} is {span}. Give the two ends of a range, as in (0.8, 1.0).")
        return cls(held, ends[0], ends[1], flag(standardize, "standardize"))

    @property
    def name(self) -> str:
        kind = "standardized " * self.standardize
        return f"{kind}partial AUC, {self.held} {self.low:g} to {self.high:g}"

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        return self._scaled(0.0), self._scaled(self.high - self.low)

    @property
    def axis(self) -> int:
        return int(self.held == "sensitivity")

    @property
    def shares(self) -> np.ndarray:
        return np.array([self.low, self.high] if self.axis else [1 - self.high, 1 - self.low])

    @property
    def request(self) -> Request:
        return probing(self.shares, "tp" if self.axis else "fp")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        totals = _totals(reductions)
        before, after = probed(reductions, self.shares)
        fp, tp = on_the_line(before, after, self.axis, self.shares * totals[self.axis])
        area = before[2] + (fp - before[0]) * (tp + before[1]) / 2
        if self.axis:  # what lies to the right of the curve and below the point
            area += (totals[0] - fp) * tp
        return self._scaled(np.diff(area) / (totals[0] * totals[1]))

    def _scaled(self, area: Any) -> Any:
        """McClish's (1989) scale, on which chance has 1/2 and a perfect score 1."""
        if not self.standardize:
            return area
        perfect = self.high - self.low
        chance = perfect * (1 - (self.low + self.high) / 2)
        return (1 + (area - chance) / (perfect - chance)) / 2


@dataclass(frozen=True)
class Proportion(Measure):
    """One of `PROPORTIONS` at the points that a rule picks."""

    proportion: str
    rule: Rule

    @property
    def name(self) -> str:
        return self.proportion

    @property
    def request(self) -> Request:
        return self.rule.request

    @property
    def depends_on_prevalence(self) -> bool:
        costed = isinstance(self.rule, Best) and self.rule.costs is not None
        return costed or self.proportion not in ("sensitivity", "specificity")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        negatives, positives = _totals(reductions)
        fp, tp = self.rule(reductions)
        part, whole = PROPORTIONS[self.proportion](negatives - fp, fp, positives - tp, tp)
        return part / whole


@dataclass(frozen=True)
class BestVertex(Measure):
    """The number of the best vertex, which stands for its threshold."""

    rule: Best
    name = "best threshold"
    bounds = -np.inf, np.inf

    @property
    def request(self) -> Request:
        return self.rule.request

    @property
    def depends_on_prevalence(self) -> bool:
        return self.rule.costs is not None

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return reductions.best[..., 2]
