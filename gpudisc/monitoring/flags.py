"""Which of many tests are more than chance."""

import numpy as np


def holm(pvalues: np.ndarray, level: float) -> np.ndarray:
    """Which tests Holm's (1979) method rejects. One whose p-value is NaN was not made.

    If every null hypothesis is true, it rejects any with a chance of at most 1 − level, however
    the tests depend on each other.
    """
    order = np.argsort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    small = pvalues[order] * np.arange(len(order), 0, -1) <= 1 - level
    rejected = np.zeros(len(pvalues), bool)
    rejected[order] = np.logical_and.accumulate(small)
    return rejected
