"""A start so near the optimum that Newton's method needs few passes over all the rows.

Long data is first fitted on a sample. On wide data a Hessian costs as much as many gradients, so
SciPy's L-BFGS goes first, on columns whitened by the covariance that is already factorised.
"""

from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.shared.dense import LogisticSums
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.models.logistic.likelihood import PICKED_ROWS, Likelihood, penalised
from gpudisc.models.logistic.newton import LOSS_ROUNDING, TOLERANCE, minimise
from gpudisc.models.logistic.standardization import Standardization
from gpudisc.threads import parallel_map, spans

COLUMNS_PER_STEP = 10  # a Hessian of d columns costs about as much as d / 10 gradients
SEPARATING = 1e-3  # a loss under this share of the first is left for Newton's method to judge


def from_sample(
    likelihood: Likelihood, scale: Standardization, start: np.ndarray, size: int
) -> np.ndarray:
    """The coefficients from about `size` rows, half from each class where it has so many."""
    totals = likelihood.moments.sums
    if not (sample := likelihood.sample(np.maximum(1, totals.count / (size / 2)))):
        return start
    block, codes, weights = sample
    if not (drawn := np.bincount(codes, weights, 2)).all():
        return start
    weights *= (totals.weight / drawn)[codes]
    # A level that is absent from the sample, or pure in it, must not send its slope to infinity.
    # So each slope is penalised, by a small fraction of a row at the far end of its column.
    pieces = spans(len(block), len(block) if on_device(block) else PICKED_ROWS)
    ends = np.vstack(parallel_map(_ends, [block[rows] for rows in pieces]))
    reach = np.maximum(np.abs(ends - scale.centre).max(axis=0)[scale.kept] / scale.sd, 1)
    lightest = weights.min(where=weights > 0, initial=np.inf)
    penalty = likelihood.penalty + np.r_[0, 0.02 * lightest * reach**2]
    # The sample is fitted here, where the backend of a cluster's workers may be missing.
    backend = "auto" if getattr(likelihood.source, "remote", False) else likelihood.backend
    engine = choose(backend, "logistic", totals.count.sum() * block.shape[1], block)

    codes, weights = to_device_of(block, codes), to_device_of(block, weights)

    def evaluate(point: np.ndarray) -> LogisticSums:
        sums = engine.logistic(block, codes, weights, scale.scorer(point), False)
        return penalised(scale.rescaled(sums), point, penalty)

    return minimise(evaluate, start, 1e-5).coefficients


def _ends(block: Array) -> np.ndarray:
    return to_host(namespace(block).stack([block.min(axis=0), block.max(axis=0)]))


@np.errstate(all="ignore")
def from_lbfgs(likelihood: Likelihood, scale: Standardization, start: np.ndarray) -> np.ndarray:
    """Coefficients no worse than `start`, from passes that compute no Hessian."""
    from scipy.optimize import minimize

    def whitened(vector: np.ndarray, matrix: Any) -> np.ndarray:
        return vector if matrix is None else np.concatenate([vector[:1], vector[1:] @ matrix])

    whitener, weight = scale.whitener, likelihood.moments.sums.weight.sum()
    first, gradient = likelihood.gradient(scale, start)
    back = None if whitener is None else whitener.T
    # SciPy's first step has length 1. This unit makes it Newton's, were every probability a half.
    unit = 4 * np.linalg.norm(whitened(gradient, back)) / weight
    last: list[Any] = [start, first, gradient, 0.0]  # a point, its loss and gradient, the change

    def objective(shift: np.ndarray) -> tuple[float, np.ndarray]:
        point = start + unit * whitened(shift, whitener)
        loss, gradient = likelihood.gradient(scale, point) if shift.any() else last[1:3]
        change = loss - last[1]
        if abs(change) < LOSS_ROUNDING * loss:  # the loss has run out of digits, but not its slope
            change = (gradient + last[2]) @ (point - last[0]) / 2
        last[:] = point, loss, gradient, last[3] + change
        return last[3] / first, whitened(gradient, back) * (unit / first)

    def check(_: np.ndarray) -> None:
        if last[1] < SEPARATING * first and not likelihood.penalty.any():
            raise StopIteration

    least = unit * np.sqrt(TOLERANCE * weight / first / 40 / len(start))
    options = {"ftol": 0, "gtol": least, "maxfun": len(start) // COLUMNS_PER_STEP, "maxcor": 25}
    origin = np.zeros(len(start))
    found = minimize(
        objective, origin, method="L-BFGS-B", jac=True, callback=check, options=options
    )
    return start + unit * whitened(found.x, whitener) if found.fun < 0 else start
