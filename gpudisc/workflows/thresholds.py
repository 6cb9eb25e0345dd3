"""The threshold that costs least on the training rows, and the probability that stands for it."""

from dataclasses import replace
from decimal import ROUND_FLOOR, Context

import numpy as np

from gpudisc.inputs.arrays import Array
from gpudisc.metrics.estimates import expit
from gpudisc.metrics.roc.curve import roc
from gpudisc.workflows.dataset import Dataset


def least_cost_cutoff(
    y: Array, log_odds: Array, rows: Dataset, costs: tuple[float, float], backend: str
) -> float:
    """The log-odds from which to call `rows` positive, at those costs of the two errors."""
    curve = roc(y, log_odds, backend=backend, **replace(rows, clusters=None).weighting)
    return float(curve.best(*costs).threshold)


def as_probability(cutoff: float, log_odds: np.ndarray) -> float | None:
    """A short probability that flags the same rows as `cutoff` does, if there is one.

    The cutoff is some row's own score, so it is rounded down: that row is then flagged whichever
    way its probability rounds.
    """
    if np.isinf(cutoff):
        return float(cutoff > 0)
    below = log_odds.max(where=log_odds < cutoff, initial=-np.inf)
    low, high = float(expit(below)) * (1 + 1e-13), float(expit(cutoff)) * (1 - 1e-13)
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(high)) for digits in range(8, 16))
    return next((threshold for threshold in rounded if threshold > low), None)
