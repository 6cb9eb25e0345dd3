"""Newton's method to the end: telling separation from a few huge values, such as fill values.

Huge values drag the centre so far that the other rows lose their digits. And while they alone give
a column curvature, the loss falls just as it does under separation. Rounding can also hide true
separation from Newton's method. So a doubtful fit is judged by the rows that it does not predict
perfectly: the estimates are finite only if those rows determine every slope.

A start for a wide logistic fit, from passes that leave out the Hessian.

On wide rows a Hessian costs as much as many gradients. So SciPy's L-BFGS goes first, on columns
whitened by the covariance that is already factorised, and leaves Newton's method little to do.

Newton's method for the logistic loss, over any source of `LogisticSums`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.shared.dense import LogisticSums, Moments
from gpudisc.models.covariance import collinear, correlation, is_constant, whiten
from gpudisc.models.logistic.standardization import Standard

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
_SATURATING = 1000  # log-odds at which the wrong class's probability underflows to zero
_MANY_TERMS = 1500  # from which a Cholesky factor saves more time than importing SciPy takes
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
            # Under complete separation each step promises to gain the whole loss.
            settled = stride <= _CREEPING and (bounded or gain < _SLOW * sums.loss)
            return Optimum(point, sums, step, settled, not settled)
        if gain <= min(tolerance * sums.loss, _FAST * before) and stride <= _CREEPING:
            return Optimum(point + step, sums, step, sums.loss > 0, sums.loss == 0)
        if passes >= MOST_PASSES:
            return Optimum(point, sums, step, False, False)
        step *= min(1, _LONGEST * (1 + np.abs(point).max()) / np.abs(step).max())
        length, sums, tries = _search(evaluate, point, step, sums)
        if bounded and length == 1 and _SLOW * before <= gain <= _FLAT * scale:
            length, sums, tries = _stretch(evaluate, point, step, sums)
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


def _stretch(
    evaluate: Callable[[np.ndarray], LogisticSums],
    point: np.ndarray,
    step: np.ndarray,
    sums: LogisticSums,
) -> tuple[float, LogisticSums, int]:
    """As `_search`, but beyond a whole step, whose `sums` are given, while the loss still falls.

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


LEAST_COLUMNS = 256  # under which the Hessians that it saves cost less than its own passes
COLUMNS_PER_STEP = 10  # a Hessian of d columns costs about as much as d / 10 gradients
SEPARATING = 1e-3  # a loss under this share of the first is left for Newton's method to judge


@np.errstate(all="ignore")
def descend(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    whitener: np.ndarray | None,
    weight: float,
    bounded: bool,
) -> np.ndarray:
    """Coefficients no worse than `start`. `evaluate` gives their loss and its gradient.

    `whitener` is that of the standardized columns, and `weight` is the rows' total. With `bounded`,
    a minimum is known to exist.
    """
    from scipy.optimize import minimize

    def turned(vector: np.ndarray, matrix: Any) -> np.ndarray:
        return vector if matrix is None else np.concatenate([vector[:1], vector[1:] @ matrix])

    first, gradient = evaluate(start)
    back = None if whitener is None else whitener.T
    # SciPy's first step has length 1. This unit makes it Newton's, were every probability a half.
    unit = 4 * np.linalg.norm(turned(gradient, back)) / weight
    last: list[Any] = [start, first, gradient, 0.0]

    def objective(shift: np.ndarray) -> tuple[float, np.ndarray]:
        point = start + unit * turned(shift, whitener)
        loss, gradient = evaluate(point) if shift.any() else last[1:3]
        change = loss - last[1]
        if abs(change) < LOSS_ROUNDING * loss:  # the gradients still hold the digits that it lacks
            change = (gradient + last[2]) @ (point - last[0]) / 2
        last[:] = point, loss, gradient, last[3] + change
        return last[3] / first, turned(gradient, back) * (unit / first)

    def check(_: np.ndarray) -> None:
        if last[1] < SEPARATING * first and not bounded:
            raise StopIteration

    least = unit * np.sqrt(TOLERANCE * weight / first / 40 / len(start))
    options = {"ftol": 0, "gtol": least, "maxfun": len(start) // COLUMNS_PER_STEP, "maxcor": 25}
    origin = np.zeros(len(start))
    found = minimize(
        objective, origin, method="L-BFGS-B", jac=True, callback=check, options=options
    )
    return start + unit * turned(found.x, whitener) if found.fun < 0 else start


Objective: TypeAlias = Callable[[Standard], Callable[[np.ndarray], LogisticSums]]

MOST_RESTARTS = 5
MOST_CENTRINGS = 4  # each recovers about 15 digits
DOUBTFUL = 1e6  # a standardized variance, times the total weight, that calls for a look at the rows


def minimise_past_outliers(
    objective: Objective,
    minimise: Callable[..., Optimum],
    undecided: Callable[[Standard, Optimum], Moments | None] | None,
    medians: Callable[[], np.ndarray],
    standard: Standard,
    start: np.ndarray,
    weight: float,
) -> tuple[Standard, Optimum, np.ndarray, np.ndarray]:
    """The scale, the optimum on it, the inverse Hessian, and the features that separate.

    `undecided` gives the moments of the rows that are not predicted perfectly. It is None under a
    penalty, which rules separation out. `medians` gives a centre that huge values do not drag.
    """
    optimum = minimise(objective(standard), start)
    for restart in range(MOST_RESTARTS + 1):
        variance, free = solve(optimum.sums.hessian), standard.kept[:0]
        if undecided and not (optimum.converged and abs(variance).max() < DOUBTFUL / weight):
            free = _undetermined(undecided(standard, optimum), standard.kept)
        if len(free) or restart == MOST_RESTARTS:
            break
        if restart or optimum.converged:
            better = _centred(objective, standard, optimum.coefficients, optimum.sums)
        else:
            better = replace(standard, centre=medians())
        if better is standard and optimum.converged:
            break
        start = better.carried(optimum.coefficients, standard)
        standard, optimum = better, minimise(objective(better), start, bounded=True)
    return standard, replace(optimum, converged=False) if len(free) else optimum, variance, free


def _undetermined(rows: Moments | None, features: np.ndarray) -> np.ndarray:
    """Those of the `features` that are constant or collinear in the `rows`."""
    if rows is None:
        return features
    covariance = rows.scatter[0][np.ix_(features, features)] / rows.weight[0]
    sd = np.sqrt(np.abs(covariance.diagonal()))
    free = is_constant(sd, rows.mean[0, features])
    if len(rest := np.flatnonzero(~free)):
        free[rest[collinear(whiten(correlation(covariance[np.ix_(rest, rest)], sd[rest])))]] = True
    return features[free]


def _centred(
    objective: Objective, standard: Standard, point: np.ndarray, sums: LogisticSums
) -> Standard:
    """The scale centred on the rows that matter at `point`."""
    for _ in range(MOST_CENTRINGS):
        if (better := standard.recentred(sums.hessian)) is standard:
            break
        standard, point = better, better.carried(point, standard)
        sums = objective(standard)(point)
    return standard
