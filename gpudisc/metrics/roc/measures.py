"""Each statistic of a curve, as arithmetic on the reductions that a backend returns.

A `Measure` says which reductions it needs and turns them into values of shape (replicates,
orderings, values). The sample is the replicate in which every row is drawn once, so one formula
gives both an estimate and its replicates. A `PointRule` picks points on the curve for a measure,
and gives their FP and TP, each of shape (replicates, orderings, points).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.shared.resampling import CurveQuery, Reductions
from gpudisc.errors import InputError, argument
from gpudisc.inputs.options import flag, non_negative, numbers, only_one, proportions
from gpudisc.metrics.roc.delong import auc_of
from gpudisc.metrics.roc.ranked import Ranked

# In floating point 1 − 0.9 is under 0.1, yet 1 false positive in 10 meets a specificity of 0.9.
RATE_TOLERANCE = 1e-12
# True positives are valued this much less, so that a tie in cost goes to the first point even
# where rounding has broken it.
TIE_BREAK = 1e-9


def budgets(top: Any, rows: float) -> np.ndarray:
    """One or more numbers of rows, as shares of `rows` that rounding cannot leave short."""
    counts = [non_negative(count, "top") for count in numbers(top, "top")]
    if fractions := [count for count in counts if 0 < count < 1 < rows]:
        raise InputError(
            f"top is {fractions[0]:g}, but it counts rows. For that share of them, give "
            f"top={fractions[0] * rows:.0f}."
        )
    return np.minimum(counts, rows) / rows * (1 + RATE_TOLERANCE)


def probe_request(probes: np.ndarray, axis: Any) -> CurveQuery:
    """A request for the vertices on either side of each probe."""
    return CurveQuery(probes=np.sort(probes).astype(float), axis=axis)


def probed_vertices(reductions: Reductions, probes: np.ndarray) -> np.ndarray:
    """Those vertices in the order of `probes`: (side, value, replicates, orderings, probes)."""
    found, steps = reductions.probes, probes[1:] - probes[:-1]
    if steps.max(initial=0) <= 0:  # a grid that falls or rises needs no copy
        found = found[:, :, ::-1]
    elif steps.min() < 0:
        found = found.take(probes.argsort().argsort(), axis=2)
    return found.transpose(3, 4, 0, 1, 2)


def interpolated(
    before: np.ndarray, after: np.ndarray, axis: int, target: np.ndarray
) -> np.ndarray:
    """FP and TP where the step between two vertices reaches `target` along `axis`."""
    step = np.subtract(after[:2], before[:2], order="C")
    share = (target - before[axis]) / np.where(step[axis] > 0, step[axis], 1)
    step *= share.clip(0, 1, out=share)
    return np.add(step, before[:2], out=step)


@dataclass(frozen=True)
class FixedThresholds:
    """Thresholds that were fixed beforehand."""

    vertices: np.ndarray

    @property
    def request(self) -> CurveQuery:
        return probe_request(self.vertices, "vertex")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return probed_vertices(reductions, self.vertices)[0, :2]


@dataclass(frozen=True)
class TargetRate:
    """The points where one rate is highest while the other, `held`, is at least each of `rates`."""

    held: str  # "specificity" or "sensitivity"
    rates: np.ndarray
    interpolate: bool

    @property
    def axis(self) -> int:
        """0 if the target limits the false positives, and 1 if it is for the true positives."""
        return int(self.held == "sensitivity")

    @property
    def shares(self) -> np.ndarray:
        return self.rates if self.axis else 1 - self.rates

    @property
    def _probes(self) -> np.ndarray:
        return np.maximum(self.shares + (-RATE_TOLERANCE if self.axis else RATE_TOLERANCE), 0)

    @property
    def request(self) -> CurveQuery:
        return probe_request(self._probes, "tp" if self.axis else "fp")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        before, after = probed_vertices(reductions, self._probes)
        if self.interpolate:
            target = self.shares * reductions.totals[..., self.axis, None]
            point = interpolated(before, after, self.axis, target)
        else:
            point = (after if self.axis else before)[:2]
        # The origin meets a sensitivity of zero.
        return point * (self.rates > 0) if self.axis else point


@dataclass(frozen=True)
class Best:
    """The least cost of errors or, without costs, the greatest sensitivity + specificity."""

    costs: tuple[float, float] | None  # of a false negative and of a false positive
    exact: bool  # whether weights and costs are whole numbers, so that ties in cost are exact

    @classmethod
    def checked(cls, cost_fp: Any, cost_fn: Any, weighted: bool = False) -> "Best":
        if cost_fp is None and cost_fn is None:
            return cls(None, not weighted)
        given = {"cost_fn": cost_fn, "cost_fp": cost_fp}
        fn, fp = (1.0 if v is None else non_negative(v, name) for name, v in given.items())
        if fn == fp == 0:
            both = f"{argument('cost_fp')} and {argument('cost_fn')}"
            raise InputError(f"{both} are both zero. Give one a positive cost.")
        # Scaling by a power of two keeps the products in range, and ties exact.
        costs = tuple(np.ldexp([fn, fp], -np.frexp(max(fn, fp))[1]).tolist())
        return cls(costs, not weighted and fn.is_integer() and fp.is_integer())

    @property
    def request(self) -> CurveQuery:
        gain, cost = self.costs or (1.0, 1.0)
        gain *= 1 if self.exact else 1 - TIE_BREAK
        return CurveQuery(objectives=((gain, cost),), rates=self.costs is None)

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return reductions.best[..., :2].transpose(3, 0, 1, 2)


PointRule: TypeAlias = FixedThresholds | TargetRate | Best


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


class Measure(ABC):
    """A statistic: the reductions that it needs, and what it makes of them."""

    bounds = 0.0, 1.0

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def request(self) -> CurveQuery:
        return CurveQuery()

    @property
    def depends_on_prevalence(self) -> bool:
        return False

    @abstractmethod
    def __call__(self, reductions: Reductions) -> np.ndarray: ...

    def of(self, curve: Ranked) -> np.ndarray:
        """The statistic's values in the sample itself."""
        with np.errstate(invalid="ignore"):
            return self(curve.reduce(self.request))[0, 0]

    def row_step(self, curve: Ranked) -> np.ndarray:
        """How far one row of the sample could move each value, as a share of its range."""
        return np.array([max(curve.row_shares)])


class Area(Measure):
    name = "AUC"

    def __call__(self, reductions: Reductions) -> np.ndarray:
        negatives, positives = _totals(reductions)
        return reductions.area[..., None] / (negatives * positives)

    def of(self, curve: Ranked) -> np.ndarray:
        return np.array([auc_of(curve.sums)])  # This needs no table of the distinct scores.


class KolmogorovSmirnov(Measure):
    name = "KS"
    request = CurveQuery(objectives=((1.0, 1.0), (-1.0, -1.0)), rates=True)

    def __call__(self, reductions: Reductions) -> np.ndarray:
        negatives, positives = _totals(reductions)
        gaps = reductions.best[..., 1] / positives - reductions.best[..., 0] / negatives
        return np.abs(gaps).max(axis=-1, keepdims=True)


class AveragePrecision(Measure):
    name = "average precision"
    request = CurveQuery(precision=True)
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
    def request(self) -> CurveQuery:
        return probe_request(self.shares, "tp" if self.axis else "fp")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        totals = _totals(reductions)
        before, after = probed_vertices(reductions, self.shares)
        fp, tp = interpolated(before, after, self.axis, self.shares * totals[self.axis])
        area = before[2] + (fp - before[0]) * (tp + before[1]) / 2
        if self.axis:  # what lies to the right of the curve and below the point
            area += (totals[0] - fp) * tp
        return self._scaled((area[..., 1:] - area[..., :1]) / (totals[0] * totals[1]))

    def row_step(self, curve: Ranked) -> np.ndarray:
        steps = np.array(curve.row_shares)
        steps[self.axis] /= np.sqrt(self.high - self.low)  # only the rows in the range count
        return steps.max(keepdims=True)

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
    rule: PointRule

    @property
    def name(self) -> str:
        return self.proportion

    @property
    def request(self) -> CurveQuery:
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

    def row_step(self, curve: Ranked) -> np.ndarray:
        if self.proportion in ("specificity", "sensitivity"):
            share = curve.row_shares[self.proportion == "sensitivity"]
            return np.full(max(len(self.request.probes), 1), share)
        sample, row_weights = curve.reduce(self.request), curve.row_weights
        (negatives, positives), (fp, tp) = sample.totals[0, 0], self.rule(sample)[:, 0, 0]
        cells = np.array([negatives - fp, fp, positives - tp, tp])
        whole, squares = (
            PROPORTIONS[self.proportion](*sums)[1]
            for sums in (cells, cells * row_weights.repeat(2)[:, None])
        )
        return squares / whole**2


@dataclass(frozen=True)
class Precision(Measure):
    """The precision at the first point that reaches each recall, or the last within each budget.

    Where that point flags nothing, the next one stands in for it, as the limit from there.
    """

    held: str  # "recall" or "top"
    shares: np.ndarray  # of the positives, or of all rows
    name = "precision"
    depends_on_prevalence = True

    @classmethod
    def checked(cls, recall: Any, top: Any, rows: float) -> "Precision":
        """`rows` is the weight of the whole sample, in the user's units."""
        held, points = only_one(recall=recall, top=top)
        return cls(held, proportions(points, held) if top is None else budgets(points, rows))

    @property
    def _probes(self) -> np.ndarray:
        return self.shares if self.held == "top" else np.maximum(self.shares - RATE_TOLERANCE, 0)

    @property
    def request(self) -> CurveQuery:
        return probe_request(self._probes, "flagged" if self.held == "top" else "tp")

    def _points(self, reductions: Reductions) -> np.ndarray:
        found = probed_vertices(reductions, self._probes)
        before, after = found[0, :2], found[1, :2]
        return np.where(before.any(axis=0), before, after) if self.held == "top" else after

    def __call__(self, reductions: Reductions) -> np.ndarray:
        fp, tp = self._points(reductions)
        return tp / (fp + tp)

    def row_step(self, curve: Ranked) -> np.ndarray:
        flagged = self._points(curve.reduce(self.request))[:, 0, 0]
        return curve.row_weights @ flagged / flagged.sum(axis=0) ** 2


@dataclass(frozen=True)
class BestVertex(Measure):
    """The number of the best vertex, which stands for its threshold."""

    rule: Best
    name = "best threshold"
    bounds = -np.inf, np.inf

    @property
    def request(self) -> CurveQuery:
        return self.rule.request

    @property
    def depends_on_prevalence(self) -> bool:
        return self.rule.costs is not None

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return reductions.best[..., 2]
