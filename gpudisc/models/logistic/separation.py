"""Telling separation from a few huge values, such as fill values, and fitting past those.

While huge values alone give a column curvature, the loss falls just as it does under separation.
They also drag the centre so far that the other rows lose their digits. And rounding can hide true
separation from Newton's method. So a doubtful fit is judged by the rows that it does not predict
perfectly: the estimates are finite only if those rows determine every slope.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gpudisc.backends.shared.dense import Moments
from gpudisc.errors import argument
from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.schema import MISSING, RARE
from gpudisc.models.covariance import collinear, correlation, is_constant, whiten
from gpudisc.models.logistic.likelihood import Likelihood
from gpudisc.models.logistic.newton import Optimum, solve
from gpudisc.models.logistic.standardization import Standardization
from gpudisc.models.moments import ClassSums, with_counted_rows

MOST_RESTARTS = 5
OFF_CENTRE = 1e3  # standard deviations from the centre, at which sums of squares lose six digits
MEDIAN_ROWS = 2**12
DOUBTFUL = 1e6  # a fit is doubtful if a standardized variance times the total weight exceeds this
EXPECTED_ROWS = 3  # where fewer are expected, finding none has a chance of over 5%


def is_lacked_by_chance(sizes: Array, shares: Array, rare: int) -> Array:
    """Which indicators (..., d) a class lacks, from the classes' rows (..., 2) and their means."""
    xp, sizes = namespace(shares), sizes[..., None]
    rows = (sizes * shares).sum(axis=-2).round()
    lacking = xp.where(shares[..., 0, :] <= shares[..., 1, :], sizes[..., 0, :], sizes[..., 1, :])
    expected = rows * lacking / sizes.sum(axis=-2)
    return (shares.min(axis=-2) < 1e-13) & ((rows < rare) | (expected < EXPECTED_ROWS))


def without_chance_separators(moments: ClassSums) -> tuple[ClassSums, list[str]]:
    """Under `rare`, leave out the indicators of gaps and rare levels that a class lacks by chance.

    Their coefficients would be infinite, on the evidence of next to no rows. Also gives a warning.
    """
    if not (rare := moments.treatment.rare):
        return moments, []
    schema, shares = moments.coded.schema, moments.coded.sums.mean
    sizes = with_counted_rows(moments).sums.count
    weak = is_lacked_by_chance(sizes, shares, rare)
    found = [j for j in np.flatnonzero(weak) if schema.keys[j][1] in (MISSING, RARE)]
    if not 0 < len(found) < schema.width:
        return moments, []
    return moments.without(schema.keys[j] for j in found), [
        f"Logistic left out {schema.describe(found)}: the few such rows are all of one class, so "
        f"they count as the mean or the first level. To keep them, set {argument('l2')} above 0."
    ]


def minimise_past_outliers(
    likelihood: Likelihood,
    newton: Callable[..., Optimum],
    scale: Standardization,
    start: np.ndarray,
) -> tuple[Standardization, Optimum, np.ndarray, np.ndarray]:
    """The final scale, the optimum on it, the inverse Hessian, and the features that separate."""
    totals, bounded = likelihood.moments.sums, likelihood.penalty.any()
    optimum = newton(partial(likelihood.sums, scale), start, bounded=bounded)
    for restart in range(MOST_RESTARTS + 1):
        variance, free = solve(optimum.sums.hessian), scale.kept[:0]
        if optimum.converged and abs(variance).max() < DOUBTFUL / totals.weight.sum():
            break
        model = scale.scorer(optimum.coefficients)
        rest = likelihood.undecided(model, scale.scorer(optimum.step))
        free = free if bounded else _undetermined(rest, scale.kept)
        centre = scale.centre if rest is None else _recentred(scale.centre, rest)
        settled = optimum.converged and (centre == scale.centre)[scale.kept].all()
        if len(free) or settled or restart == MOST_RESTARTS:
            break
        if not (restart or optimum.converged):  # the rest may still hold smaller outliers
            sample = likelihood.sample(np.full(2, max(1, totals.count.sum() / MEDIAN_ROWS)))
            centre = np.median(to_host(sample[0]), axis=0).astype(float)
        better, start = replace(scale, centre=centre), optimum.coefficients.copy()
        start[0] += model.weights[0] @ (centre - scale.centre)
        scale, optimum = better, newton(partial(likelihood.sums, better), start, bounded=True)
    return scale, optimum, variance, free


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


def _recentred(centre: np.ndarray, rows: Moments) -> np.ndarray:
    """The centre, moved to the mean of the `rows` in each column where they lie far from it."""
    sd = np.sqrt(np.abs(rows.scatter[0].diagonal()) / rows.weight[0])
    return np.where(np.abs(rows.mean[0] - centre) > OFF_CENTRE * sd, rows.mean[0], centre)
