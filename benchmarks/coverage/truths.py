"""The true value of each statistic in a cell, and other populations that share one of them."""

from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq

from benchmarks.coverage.cells import Cell, Population, population

BAND = np.arange(1, 20) / 20  # specificities
TOP = 0.15  # the share of the rows that a budget allows


def _values(population: Population, prevalence: float) -> dict[str, Any]:
    thresholds, fpr, tpr = population.curve
    flagged = prevalence * tpr + (1 - prevalence) * fpr
    precision = prevalence * tpr[1:] / flagged[1:]
    at_specificity = fpr.searchsorted(1 - BAND + 1e-9, "right") - 1
    return {
        "auc": population.auc,
        "ks": abs(tpr - fpr).max(),
        "best": thresholds[(tpr - fpr).argmax()],
        "fixed": thresholds[(tpr >= 0.9).argmax()],
        "average precision": precision @ np.diff(tpr),
        "partial": 0.2 * np.interp((np.arange(20_000) + 0.5) / 100_000, fpr, tpr).mean(),
        "band": tpr[at_specificity],
        "sensitivity": tpr[at_specificity[-2]],
        "ppv": precision[at_specificity[-2] - 1] if at_specificity[-2] else np.nan,
        "specificity": 1 - fpr[(tpr >= 0.9 - 1e-9).argmax()],
        "top": precision[max(flagged.searchsorted(TOP, "right") - 2, 0)],
    }


@cache
def truths(cell: Cell) -> dict[str, Any]:
    return _values(cell.population, cell.prevalence)


@cache
def rival(shape: str, auc: float, prevalence: float, key: str) -> Population:
    """A population that shares one statistic with that one, but whose positives spread otherwise.

    Where none has that value, as with a KS below what unequal spreads alone give, it is the same.
    """
    other, least = "narrow" if shape == "wide" else "wide", 0.5 if key == "ks" else 0.1
    wanted = _values(population(shape, auc), prevalence)[key]

    def excess(separation: float) -> float:
        return _values(Population(other, separation), prevalence)[key] - wanted

    if excess(least) * excess(0.9999) >= 0:
        return Population(shape, auc)
    return Population(other, brentq(excess, least, 0.9999, xtol=1e-6))
