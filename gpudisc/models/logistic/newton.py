"""Newton's method for the logistic loss, over any function that gives `LogisticSums`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpudisc.backends.shared.dense import LogisticSums

MOST_PASSES = 100
TOLERANCE = 1e-18
# Long data stops one pass sooner. The estimates are then good to about this tolerance, and the
# standard errors to its square root.
LARGE_TOLERANCE = 1e-12
# The gain is the fall in the loss that a step promises. Near a finite optimum each step squares it,
# but under separation each step only divides it by e. So the method stops at a gain under _FLAT of
# the null loss that is still over _SLOW of the previous gain.
_FLAT, _SLOW = 1e-12, 0.05
# A slope that rests on few rows adds little to the gain, however far it is from its optimum. So
# convergence also requires the gain to have fallen by this factor in the last step.
_FAST = 1e-5
_CREEPING = 1e-3  # a coefficient that changes by more than this share of itself has not converged
_SMALL = 1e-2  # the least size against which a coefficient's change is measured
LOSS_ROUNDING = 1e-10
_SATURATING = 1000  # log-odds at which the wrong class's probability underflows to zero
_MANY_TERMS = 1500  # from which a Cholesky factor saves more time than importing SciPy takes
_MOST_TRIES = 30  # in one line search
_LONGEST = 100  # times the coefficients, since a step from saturated probabilities may overflow


@dataclass(frozen=True)
class Optimum:
    coefficients: np.ndarray  # intercept first
    sums: LogisticSums  # from the last pass, a negligible step short of `coefficients`
    step: np.ndarray  # that step; under separation, a direction that separates
    converged: bool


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
            # Under complete separation each step promises to gain the whole loss.
            settled = stride <= _CREEPING and (bounded or gain < _SLOW * sums.loss)
            return Optimum(point, sums, step, settled)
        if gain <= min(tolerance * sums.loss, _FAST * before) and stride <= _CREEPING:
            return Optimum(point + step, sums, step, sums.loss > 0)
        if passes >= MOST_PASSES:
            return Optimum(point, sums, step, False)
        step *= min(1, _LONGEST * (1 + np.abs(point).max()) / np.abs(step).max())
        length, sums, tries = _line_search(evaluate, point, step, sums)
        if bounded and length == 1 and _SLOW * before <= gain <= _FLAT * scale:
            length, sums, tries = _stretch(evaluate, point, step, sums)
        point, passes = point + length * step, passes + tries
        before = gain if length == 1 else np.inf


def _line_search(
    evaluate: Callable[[np.ndarray], LogisticSums],
    point: np.ndarray,
    step: np.ndarray,
    start: LogisticSums,
) -> tuple[float, LogisticSums, int]:
    """How much of `step` to take, the sums there, and the passes that it took to find out.

    An outlier puts a sharp corner in the loss, which halving the step would approach slowly. The
    tangents on either side meet at the corner, so the search goes there. It ends once the
    curvature is large enough for Newton's method to take over.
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


def _stretch(
    evaluate: Callable[[np.ndarray], LogisticSums],
    point: np.ndarray,
    step: np.ndarray,
    sums: LogisticSums,
) -> tuple[float, LogisticSums, int]:
    """As `_line_search`, but past a whole step, whose `sums` are given, while the loss falls.

    A whole step adds only about 1 to the log-odds of an outlier, which may need hundreds.
    """
    length, tries = 1.0, 1
    while length < _SATURATING:
        trial, tries = evaluate(point + 4 * length * step), tries + 1
        if not (trial.gradient @ step <= 0 and trial.loss <= sums.loss * (1 + LOSS_ROUNDING)):
            break
        length, sums = 4 * length, trial
    return length, sums, tries


def solve(hessian: np.ndarray, right: np.ndarray | None = None) -> np.ndarray:
    """`hessian`⁻¹ `right`, or the inverse itself. Finite even where there is no curvature."""
    # Pivoting would lose a slope whose curvature is far smaller than the others'.
    scale = (np.abs(hessian.diagonal()) + 1e-290) ** -0.5
    steadied = hessian * scale
    steadied *= scale[:, None]
    steadied.flat[:: len(hessian) + 1] = 1 + 1e-15
    if len(hessian) >= _MANY_TERMS:
        from scipy.linalg import lapack

        factor, failed = lapack.dpotrf(steadied.T)
        if not failed and right is not None:
            return (lapack.dpotrs(factor, (right.T * scale).T)[0].T * scale).T
        if not failed:
            upper = lapack.dpotri(factor, overwrite_c=True)[0] * scale * scale[:, None]
            return upper + np.triu(upper, 1).T
    scaled = np.diag(scale) if right is None else (right.T * scale).T
    try:
        solution = np.linalg.solve(steadied, scaled)
    except np.linalg.LinAlgError:
        solution = np.linalg.lstsq(steadied, scaled)[0]
    return (solution.T * scale).T
