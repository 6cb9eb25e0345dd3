"""A start for a wide logistic fit, from passes that leave out the Hessian.

On wide rows a Hessian costs as much as many gradients. So SciPy's L-BFGS goes first, on columns
whitened by the covariance that is already factorised, and leaves Newton's method little to do.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpudisc.backends.newton import LOSS_ROUNDING, TOLERANCE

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
