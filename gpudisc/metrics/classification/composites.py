"""Likelihood ratios and the other measures that combine several rates, with their intervals.

A table of plain rows at a fixed threshold gets the textbook interval wherever that covers. Any
other gets one propagated from the intervals of its sensitivity, specificity and prevalence, which
already allow for weights, clusters, empty cells and a chosen threshold.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpudisc.metrics.classification.proportions import clopper_pearson
from gpudisc.metrics.estimates import Estimate, normal_quantile

RATIOS = "lr_positive", "lr_negative", "odds_ratio"
MIN_KAPPA_CELL = 5  # With fewer rows in a cell, Wald's interval for kappa is too narrow.

# Each measure from TN, FP, FN and TP.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "lr_positive": lambda tn, fp, fn, tp: tp / (tp + fn) / (fp / (fp + tn)),
    "lr_negative": lambda tn, fp, fn, tp: fn / (tp + fn) / (tn / (fp + tn)),
    "odds_ratio": lambda tn, fp, fn, tp: tp / fn / (fp / tn),
    "f1": lambda tn, fp, fn, tp: 2 * tp / (2 * tp + fp + fn),
    "balanced_accuracy": lambda tn, fp, fn, tp: (tp / (tp + fn) + tn / (fp + tn)) / 2,
    "kappa": lambda tn, fp, fn, tp: (
        2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    ),
}


def chance_agreement(matrix: np.ndarray) -> float:
    """The accuracy of decisions that keep the table's margins but ignore the truth."""
    shares = matrix / matrix.sum()
    return float(shares.sum(axis=0) @ shares.sum(axis=1))


def textbook(name: str, cells: np.ndarray, matrix: np.ndarray, level: float) -> tuple | None:
    """The ends, standard error and method for plain rows; None where that method does not cover."""
    z, (tn, fp, fn, tp) = normal_quantile(level), cells.astype(float)
    if name in RATIOS and cells.all():
        variance = {
            "lr_positive": 1 / tp - 1 / (tp + fn) + 1 / fp - 1 / (fp + tn),
            "lr_negative": 1 / fn - 1 / (tp + fn) + 1 / tn - 1 / (fp + tn),
            "odds_ratio": 1 / tn + 1 / fp + 1 / fn + 1 / tp,
        }[name]
        value, se = COMPOSITES[name](tn, fp, fn, tp), np.sqrt(variance)
        method = "Woolf" if name == "odds_ratio" else "Simel's log method"
        return value * np.exp(-z * se), value * np.exp(z * se), value * se, method
    if name == "f1" and (rows := tp + fp + fn).all():
        # F1 is 2J / (1 + J), where J is the share of true positives among these rows.
        low, high, se = clopper_pearson(share := tp / rows, rows, level)
        return (
            2 * low / (1 + low),
            2 * high / (1 + high),
            2 * se / (1 + share) ** 2,
            "Clopper–Pearson",
        )
    if name == "kappa" and cells.min() >= MIN_KAPPA_CELL:
        shares = matrix / matrix.sum()
        true, called = shares.sum(axis=1), shares.sum(axis=0)
        chance = chance_agreement(matrix)
        kappa = (shares.trace() - chance) / (1 - chance)
        influence = np.eye(len(matrix)) - (1 - kappa) * np.add.outer(called, true)
        spread = (shares * (influence - (shares * influence).sum()) ** 2).sum()
        se = np.sqrt([spread / matrix.sum()]) / (1 - chance)
        return (kappa - z * se).clip(-1), (kappa + z * se).clip(max=1), se, "Fleiss–Cohen–Everitt"
    return None


@np.errstate(all="ignore")
def propagated(name: str, rates: Sequence[Estimate]) -> tuple:
    """From the sensitivity, specificity and prevalence, by Zou and Donner's (2008) MOVER.

    Each rate moves in turn to the ends of its interval, and the effects add in squares. Those of
    a ratio add on the log scale.
    """
    value, low, high, se = (
        np.array([np.atleast_1d(getattr(rate, field)) for rate in rates], float)
        for field in ("value", "low", "high", "se")
    )
    if name in RATIOS:  # A rate of 0 or 1 moves about half a row inwards, to keep the log finite.
        value = np.where(value == 0, high / 7, np.where(value == 1, 1 - (1 - low) / 7, value))

    def measure(moved: int = 0, to: np.ndarray = value) -> np.ndarray:
        tpr, tnr, share = (to[k] if k == moved else value[k] for k in range(3))
        cells = tnr * (1 - share), (1 - tnr) * (1 - share), (1 - tpr) * share, tpr * share
        return np.log(COMPOSITES[name](*cells)) if name in RATIOS else COMPOSITES[name](*cells)

    centre, moving = measure(), range(3 if name in ("f1", "kappa") else 2)
    effects = np.array([[measure(k, low), measure(k, high)] for k in moving]) - centre
    below, above = (
        np.linalg.norm((sign * effects).max(axis=1).clip(0), axis=0) for sign in (-1, 1)
    )
    slopes = np.array([measure(k, value + 1e-6 * se) - centre for k in moving]) * 1e6
    ends, error = np.array([centre - below, centre + above]), np.linalg.norm(slopes, axis=0)
    if name in RATIOS:
        return *np.exp(ends), np.exp(centre) * error, "MOVER"
    return *ends.clip(-1 if name == "kappa" else 0, 1), error, "MOVER"
