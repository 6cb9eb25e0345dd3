"""Newton's method to the end: telling separation from a few huge values, such as fill values.

Huge values drag the centre so far that the other rows lose their digits. And while they alone give
a column curvature, the loss falls just as it does under separation. Rounding can also hide true
separation from Newton's method. So a doubtful fit is judged by the rows that it does not predict
perfectly: the estimates are finite only if those rows determine every slope.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from gpudisc.backends.newton import Optimum, solve
from gpudisc.backends.sums import LogisticSums, Moments
from gpudisc.models.factors import collinear, correlation, whiten
from gpudisc.models.standard import Standard
from gpudisc.models.within import is_constant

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
