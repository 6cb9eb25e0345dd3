"""Newton's method where a few huge values, such as fill values, dwarf the rest of a column.

They do two kinds of harm. They drag the centre so far that the other rows lose their digits. And
while they alone give the column curvature, the loss falls just as it does under separation.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from gpudisc.backends.newton import Optimum
from gpudisc.backends.sums import LogisticSums
from gpudisc.models.factors import correlation, inverse_factor
from gpudisc.models.standard import Standard

Objective: TypeAlias = Callable[[Standard], Callable[[np.ndarray], LogisticSums]]

MOST_RESTARTS = 4
MOST_CENTRINGS = 4  # each recovers about 15 digits
SATURATING = 1000  # Newton steps, each of which adds about 1 to a separated row's log-odds
NO_CURVATURE = 1e-200


def minimise_past_outliers(
    objective: Objective, minimise: Callable[..., Optimum], standard: Standard, start: np.ndarray
) -> tuple[Standard, Optimum]:
    """The optimum, and the scale that it is on."""
    optimum, doubted = minimise(objective(standard), start), False
    for _restart in range(MOST_RESTARTS):
        if optimum.separated:
            if (better := _scale_of_the_rest(objective, standard, optimum)) is None:
                break
            minimise, doubted = partial(minimise, bounded=True), True
        else:
            better, _ = _centred(objective, standard, optimum.coefficients, optimum.sums)
            if better is standard and (optimum.converged or not doubted):
                break
        start = better.carried(optimum.coefficients, standard)
        standard, optimum = better, minimise(objective(better), start)
    return standard, replace(optimum, separated=not optimum.converged) if doubted else optimum


def _scale_of_the_rest(
    objective: Objective, standard: Standard, optimum: Optimum
) -> Standard | None:
    """A scale for the rows that are not predicted perfectly, if they determine every slope.

    Under true separation they do not: they lie in one plane, or there are none.
    """
    far = optimum.coefficients + SATURATING * optimum.step
    sums = objective(standard)(far)
    if not sums.loss <= optimum.sums.loss * (1 + 1e-6):
        return None
    standard, sums = _centred(objective, standard, far, sums)
    curvature = sums.hessian.diagonal()
    if curvature.min() < NO_CURVATURE:
        return None
    singular = inverse_factor(correlation(sums.hessian, np.sqrt(curvature))) is None
    return None if singular else standard


def _centred(
    objective: Objective, standard: Standard, point: np.ndarray, sums: LogisticSums
) -> tuple[Standard, LogisticSums]:
    """The scale centred on the rows that matter at `point`, and the sums there."""
    for _ in range(MOST_CENTRINGS):
        if (better := standard.recentred(sums.hessian)) is standard:
            break
        standard, point = better, better.carried(point, standard)
        sums = objective(standard)(point)
    return standard, sums
