"""Rules that pick points on a curve, from the reductions of the sample or of its replicates.

Each gives FP and TP with the shape (replicates, orderings, points).
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.resampling import Reductions, Request
from gpudisc.errors import InputError
from gpudisc.inputs.options import non_negative

# Rounding makes 1 − 0.9 less than a tenth, yet 1 false positive in 10 meets a specificity of 0.9.
NUDGE = 1e-12
# Nor is 3 × 0.1 quite 0.3. Rating true positives this much lower leaves a tie to the first point.
TILT = 1e-9


def probing(probes: np.ndarray, axis: Any) -> Request:
    return Request(probes=np.sort(probes).astype(float), axis=axis)


def probed(reductions: Reductions, probes: np.ndarray) -> np.ndarray:
    """What `probing` found, back in the order of `probes`, as (side, value, R, W, probes)."""
    found, steps = reductions.probes, np.diff(probes)
    if (steps <= 0).all():  # a grid that falls or rises needs no copy
        found = found[:, :, ::-1]
    elif (steps < 0).any():
        found = found.take(probes.argsort().argsort(), axis=2)
    return np.moveaxis(found, (3, 4), (0, 1))


def on_the_line(before: np.ndarray, after: np.ndarray, axis: int, target: np.ndarray) -> np.ndarray:
    """FP and TP where the step between two vertices reaches `target` along `axis`."""
    step = np.subtract(after[:2], before[:2], order="C")
    share = (target - before[axis]) / np.where(step[axis] > 0, step[axis], 1)
    step *= share.clip(0, 1, out=share)
    return np.add(step, before[:2], out=step)


@dataclass(frozen=True)
class AtVertices:
    """Thresholds that were fixed beforehand."""

    vertices: np.ndarray

    @property
    def request(self) -> Request:
        return probing(self.vertices, "vertex")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return probed(reductions, self.vertices)[0, :2]


@dataclass(frozen=True)
class Demand:
    """The best that one rate can be while the other, `held`, is at least each of `rates`."""

    held: str  # "specificity" or "sensitivity"
    rates: np.ndarray
    interpolate: bool

    @property
    def axis(self) -> int:
        return int(self.held == "sensitivity")

    @property
    def shares(self) -> np.ndarray:
        return self.rates if self.axis else 1 - self.rates

    @property
    def _probes(self) -> np.ndarray:
        return np.maximum(self.shares - NUDGE, 0) if self.axis else self.shares + NUDGE

    @property
    def request(self) -> Request:
        return probing(self._probes, "tp" if self.axis else "fp")

    def __call__(self, reductions: Reductions) -> np.ndarray:
        before, after = probed(reductions, self._probes)
        if self.interpolate:
            target = self.shares * reductions.totals[..., self.axis, None]
            point = on_the_line(before, after, self.axis, target)
        else:
            point = (after if self.axis else before)[:2]
        # The origin meets a sensitivity of zero.
        return point * (self.rates > 0) if self.axis else point


@dataclass(frozen=True)
class Best:
    """The least cost of errors or, without costs, the greatest sensitivity + specificity."""

    costs: tuple[float, float] | None  # of a false negative and of a false positive
    exact: bool  # whether weights and costs are whole numbers, whose ties no rounding breaks

    @classmethod
    def checked(cls, cost_fp: Any, cost_fn: Any, weighted: bool = False) -> "Best":
        if cost_fp is None and cost_fn is None:
            return cls(None, not weighted)
        given = {"cost_fn": cost_fn, "cost_fp": cost_fp}
        fn, fp = (1.0 if v is None else non_negative(v, name) for name, v in given.items())
        if fn == fp == 0:
            raise InputError("cost_fp and cost_fn are both zero. Give one a positive cost.")
        # A power of two keeps ties exact, and the products in range.
        costs = tuple(np.ldexp([fn, fp], -np.frexp(max(fn, fp))[1]).tolist())
        return cls(costs, not weighted and fn.is_integer() and fp.is_integer())

    @property
    def request(self) -> Request:
        gain, cost = self.costs or (1.0, 1.0)
        gain *= 1 if self.exact else 1 - TILT
        return Request(objectives=((gain, cost),), rates=self.costs is None)

    def __call__(self, reductions: Reductions) -> np.ndarray:
        return np.moveaxis(reductions.best[..., :2], -1, 0)


Rule: TypeAlias = AtVertices | Demand | Best
