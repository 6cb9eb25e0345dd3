"""Newton's method for the logistic loss, over any source of `LogisticSums`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpudisc.backends.sums import LogisticSums

MOST_PASSES = 100
# Near a finite optimum each step squares the gain that remains. Under separation the gain only
# falls by a factor of e, so a gain this small that still falls this slowly marks separation.
_FLAT, _SLOW = 1e-12, 0.05
_LOSS_ROUNDING = 1e-10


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
    tolerance: float = 1e-18,
    scale: float = 0.0,
) -> Optimum:
    """Damped Newton steps from `start`, with one call of `evaluate(coefficients)` for each.

    Stops when a step promises to gain under `tolerance` of the loss. The coefficients should be
    those of roughly standardized columns. `scale` is the loss of the null model, which is needed
    only if `start` is far better than that.
    """
    point, sums = start, evaluate(start)
    scale, before, length = max(scale, sums.loss), np.inf, 1.0
    step = -solve(sums.hessian, sums.gradient)
    for _ in range(MOST_PASSES - 1):
        gain = -float(sums.gradient @ step)
        if gain <= _FLAT * scale and gain >= _SLOW * before:
            moving = bool(np.abs(step).max() > 1e-6 * (1 + np.abs(point).max()))
            return Optimum(point, sums, step, not moving, moving)
        if gain <= tolerance * sums.loss:
            return Optimum(point + step, sums, step, sums.loss > 0, sums.loss == 0)
        trial = evaluate(point + length * step)
        rise = trial.loss - sums.loss
        if rise <= _LOSS_ROUNDING * sums.loss:
            point, sums, before, length = point + length * step, trial, gain, 1.0
            step = -solve(sums.hessian, sums.gradient)
        else:  # to the lowest point of the parabola through what is known
            length *= max(0.01, length * gain / (2 * (rise + length * gain)))
    return Optimum(point, sums, step, False, False)


def solve(hessian: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`hessian`⁻¹ `right`, finite even where separation has left no curvature."""
    steadied = hessian.copy()
    steadied.flat[:: len(hessian) + 1] = hessian.diagonal() * (1 + 1e-15) + 1e-290
    try:
        return np.linalg.solve(steadied, right)
    except np.linalg.LinAlgError:
        return np.linalg.lstsq(steadied, right)[0]
