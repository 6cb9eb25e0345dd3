"""Overall measures of predicted probabilities, each with its variance."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.newton import minimise, solve
from gpudisc.backends.scorers import Linear
from gpudisc.backends.steady import totals_by
from gpudisc.backends.sums import LogisticSums
from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.counting import each_chunk, extremes
from gpudisc.inputs.sample import Sample
from gpudisc.metrics.estimates import warn

PILOT_ROWS = 2**15  # a fit to this many rows starts the full one two steps from its end


def chunked(function: Callable[[slice], Any], rows: Array) -> Any:
    """The sum of the function over chunks of the rows; on a device they are all one chunk."""
    return sum(each_chunk(function, len(rows))) if namespace(rows) is np else function(slice(None))


def _totals(sample: Sample, terms: Callable[[slice], Array]) -> tuple[np.ndarray, np.ndarray]:
    """The weighted total of the rows' terms, and the unbiased scatter of the units' totals."""
    xp, weights, squares = namespace(sample.codes), sample.weights, sample.squares

    @np.errstate(divide="ignore", invalid="ignore")
    def part(rows: slice) -> np.ndarray:
        values = weighted = terms(rows)
        if weights is not None:
            weighted = values * weights[rows]
        if sample.clusters is not None:
            values = weighted = xp.stack([totals_by(sample.clusters, row) for row in weighted])
        other = values if squares is None or sample.clusters is not None else values * squares[rows]
        scatter = xp.einsum("in,jn->ij", values, other)
        return to_host(xp.vstack([weighted.sum(axis=1), scatter]))

    sums = part(slice(None)) if sample.n_clusters else chunked(part, sample.codes)
    units = sample.n_clusters or (len(sample.codes) if sample.counts is None else sum(sample.sizes))
    return sums[0], sums[1:] * (units / (units - 1) if units > 1 else math.nan)


@np.errstate(invalid="ignore")
def mean_losses(sample: Sample, p: Array) -> tuple[list[float], list[float]]:
    """The Brier score and the log loss, and their variances."""
    xp = namespace(p)

    def terms(rows: slice) -> Array:
        chunk, y = p[rows], sample.codes[rows]
        values = xp.ones((3, len(chunk)))
        xp.square(xp.subtract(chunk, y, out=values[1], dtype=float), out=values[1])
        xp.abs(xp.subtract(chunk, 1 - y, out=values[2], dtype=float), out=values[2])
        xp.negative(xp.log(values[2], out=values[2]), out=values[2])
        return values

    totals, scatter = _totals(sample, terms)
    means = totals[1:] / totals[0]
    if math.isinf(means[1]):
        warn(
            "Some probability is exactly 0 or 1, and wrong. The log loss is infinite, and the "
            "slope and intercept leave such rows out."
        )
    about = scatter.diagonal()[1:] - 2 * means * scatter[0, 1:] + means**2 * scatter[0, 0]
    return means.tolist(), (np.maximum(about, 0) / totals[0] ** 2).tolist()


def calibration_line(sample: Sample, p: Array, backend: str) -> tuple[list[float], list[float]]:
    """The intercept and slope, and their variances: sandwich ones with weights or clusters."""
    xp = namespace(p)
    logit, finite = xp.empty_like(p, dtype=float), xp.empty_like(p, dtype=bool)

    @np.errstate(divide="ignore")
    def fill(rows: slice) -> int:
        chunk = p[rows].astype(float, copy=False)
        xp.log(chunk / (1 - chunk), out=logit[rows])
        return int(xp.count_nonzero(xp.isfinite(logit[rows], out=finite[rows])))

    kept = slice(None) if chunked(fill, p) == len(p) else finite
    weights = None if sample.weights is None else sample.weights[kept]
    fit = _regression(logit[kept], sample.codes[kept], weights, backend)
    if fit is None:
        warn(
            "The calibration slope and intercept are undefined, so they are NaN: the "
            "probabilities are all equal or separate the classes fully, or y has one class."
        )
        return [math.nan] * 2, [math.nan] * 2
    line, covariance = fit
    if sample.sampling is not None or sample.clusters is not None:
        logit[~finite] = 0

        def scores(rows: slice) -> Array:
            fitted = (1 + xp.tanh((line[0] + line[1] * logit[rows]) / 2)) / 2
            residuals = (sample.codes[rows] - fitted) * finite[rows]
            return xp.stack([residuals, residuals * logit[rows]])

        covariance = covariance @ _totals(sample, scores)[1] @ covariance
    return line, np.maximum(covariance.diagonal(), 0).tolist()


def _regression(
    x: Array, y: Array, weights: Array | None, backend: str
) -> tuple[list[float], np.ndarray] | None:
    """The coefficients of y on x, and the inverse Hessian; None if there is no single best fit."""
    if len(x) == 0 or len(set(extremes(y))) < 2 or len(set(extremes(x))) < 2:
        return None
    start = [0.0, 1.0]
    if step := len(x) // PILOT_ROWS // 2 * 2:
        few = [None if a is None else a[:: step + 1].copy() for a in (x, y, weights)]
        if pilot := _regression(few[0], few[1], few[2], backend):
            start = pilot[0]
    centre, engine = x.mean(keepdims=True), choose(backend, "logistic", len(x), x)
    uncentre = np.array([[1, -centre.item()], [0, 1]])

    def evaluate(point: np.ndarray) -> LogisticSums:
        model = Linear(to_host(centre), point[None, 1:].copy(), point[:1].copy())
        return engine.logistic(x[:, None], y, weights, model, False)

    fit = minimise(evaluate, np.linalg.solve(uncentre, start))
    if not fit.converged:
        return None
    inverse = uncentre @ solve(fit.sums.hessian, uncentre.T)
    return (uncentre @ fit.coefficients).tolist(), inverse
