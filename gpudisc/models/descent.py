"""A start for a wide logistic fit, from passes that leave out the Hessian.

On wide rows a Hessian costs as much as many gradients. So limited-memory BFGS (Nocedal, 1980) goes
first, guided by the covariance that is already factorised, and leaves Newton's method little to do.
"""

from collections.abc import Callable

import numpy as np

from gpudisc.backends.newton import LOSS_ROUNDING, TOLERANCE

LEAST_COLUMNS = 256  # under which the Hessians that it saves cost less than its own passes
MOST_STEPS = 25
SEPARATING = 1e-3  # of the first loss: what follows is for Newton's method to judge


@np.errstate(all="ignore")
def descend(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    whitener: np.ndarray,
    weight: float,
) -> np.ndarray:
    """Coefficients no worse than `start`. `evaluate` gives their loss and its gradient.

    `whitener` is that of the standardized columns, and `weight` is the rows' total.
    """

    def guide(gradient: np.ndarray) -> np.ndarray:
        """The inverse Hessian's product, were every probability a half."""
        return np.concatenate([gradient[:1], whitener @ gradient[1:] @ whitener]) * (4 / weight)

    point, (loss, gradient) = start, evaluate(start)
    floor, length = SEPARATING * loss, 1.0
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(MOST_STEPS):
        step = -length * _solve(gradient, history, guide)
        if not -(gradient @ step) > TOLERANCE * loss / 10:
            break
        lower, slope = evaluate(point + step)
        if lower < floor:
            break
        if not lower <= loss * (1 + LOSS_ROUNDING):
            length /= 4
            continue
        if step @ (change := slope - gradient) > 0:
            history.append((step, change))
        point, loss, gradient, length = point + step, lower, slope, 1.0
    return point


def _solve(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, np.ndarray]],
    guide: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The two-loop recursion, over the earlier steps and their changes to the gradient."""
    rest, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(step @ rest / (step @ change))
        rest -= shares[-1] * change
    result = guide(rest)
    for step, change in history[-1:]:
        result *= step @ change / (change @ guide(change))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        result += (share - change @ result / (step @ change)) * step
    return result
