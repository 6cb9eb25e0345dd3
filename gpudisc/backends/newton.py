"""Newton's method for the logistic loss, over any source of `LogisticSums`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpudisc.backends.sums import LogisticSums

MOST_PASSES = 100
TOLERANCE = 1e-18
# Near a finite optimum each step squares the gain that remains. Under separation the gain only
# falls by a factor of e, so a gain this small that still falls this slowly marks separation.
_FLAT, _SLOW = 1e-12, 0.05
# A slope that rests on few rows adds little to the gain, however far it has still to go. It shows
# in a gain that does not yet fall this fast.
_FAST = 1e-5
# Such a slope, or one under separation, grows by about a hundredth of itself or more at each step.
_CREEPING = 1e-3
_SMALL = 1e-2  # a coefficient near zero is measured against this instead
LOSS_ROUNDING = 1e-10
_MOST_TRIES = 30  # along one step
_LONGEST = 100  # times the coefficients: saturated probabilities propose steps that overflow


@dataclass(frozen=True)
class Optimum:
    coefficients: np.ndarray  # intercept first
    sums: LogisticSums  # from the last pass, a negligible step short of `coefficients`
    step: np.ndarray  # that step; under separation, a direction that separates
    converged: bool
    separated: bool  # the loss has no minimum, and `converged` is false


def minimise(
    evaluate: Callable[[np.ndarray], LogisticSums],
    start: np.ndarray,
    tolerance: float = TOLERANCE,
    scale: float = 0.0,
    bounded: bool = False,
) -> Optimum:
    """Damped Newton steps from `start`, with one call of `evaluate(coefficients)` for each.

    Stops when a step promises to gain under `tolerance` of the loss. The coefficients should be
    those of roughly standardized columns. `scale` is the loss of the null model, which is needed
    only if `start` is far better than that. With `bounded`, a minimum is taken to exist, and slow
    progress is no sign of separation.
    """
    point, sums, passes = start, evaluate(start), 1
    scale, before = max(scale, sums.loss), np.inf
    while True:
        step = -solve(sums.hessian, sums.gradient)
        gain = -float(sums.gradient @ step)
        stride = float((np.abs(step) / (_SMALL + np.abs(point))).max())
        if _SLOW * before <= gain <= _FLAT * scale and not (bounded and stride > _CREEPING):
            return Optimum(point, sums, step, stride <= _CREEPING, stride > _CREEPING)
        if gain <= min(tolerance * sums.loss, _FAST * before) and stride <= _CREEPING:
            return Optimum(point + step, sums, step, sums.loss > 0, sums.loss == 0)
        if passes >= MOST_PASSES:
            return Optimum(point, sums, step, False, False)
        step *= min(1, _LONGEST * (1 + np.abs(point).max()) / np.abs(step).max())
        length, sums, tries = _search(evaluate, point, step, sums)
        point, passes = point + length * step, passes + tries
        before = gain if length == 1 else np.inf


def _search(
    evaluate: Callable[[np.ndarray], LogisticSums],
    point: np.ndarray,
    step: np.ndarray,
    start: LogisticSums,
) -> tuple[float, LogisticSums, int]:
    """How much of `step` to take, the sums there, and the passes that it took to find out.

    An outlier puts a corner in the loss that halving would creep up on. The tangents on either
    side meet at it, and once Newton's method can see its curvature the search is over.
    """
    low, high, below, above = 0.0, 1.0, start, evaluate(point + step)
    highest = start.loss * (1 + LOSS_ROUNDING)
    if above.loss <= highest:
        return 1.0, above, 1
    for tries in range(2, _MOST_TRIES + 1):
        down, up, width = float(below.gradient @ step), float(above.gradient @ step), high - low
        meeting = (below.loss - above.loss + up * width) / (up - down) if up > down else 0
        length = low + (meeting if 0 < meeting < width else width / 2)
        trial = evaluate(point + length * step)
        slope = float(trial.gradient @ step)
        room = high - length if slope < 0 else length - low
        if trial.loss <= highest and abs(slope) <= room * (step @ trial.hessian @ step):
            return length, trial, tries
        if slope < 0:
            low, below = length, trial
        else:
            high, above = length, trial
    return low, below, _MOST_TRIES


def solve(hessian: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`hessian`⁻¹ `right`, finite even where separation has left no curvature."""
    # Pivoting would lose a slope whose curvature is far smaller than the others'.
    scale = (np.abs(hessian.diagonal()) + 1e-290) ** -0.5
    steadied = hessian * scale * scale[:, None]
    steadied.flat[:: len(hessian) + 1] = 1 + 1e-15
    scaled = (right.T * scale).T
    try:
        solution = np.linalg.solve(steadied, scaled)
    except np.linalg.LinAlgError:
        solution = np.linalg.lstsq(steadied, scaled)[0]
    return (solution.T * scale).T
