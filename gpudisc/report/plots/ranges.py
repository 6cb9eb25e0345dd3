"""The stretch of an axis that shows the bulk of some values, and its bins."""

import math

import numpy as np

TAIL = 0.003  # the share at either end that may be left out, if it lies far from the rest
LARGEST = 1e300  # past these, matplotlib's own arithmetic overflows or takes a range for a point
NARROWEST = 1e-280


def limits(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """From the least finite value to the greatest, with a margin, but for far outliers."""
    finite = np.abs(values) < LARGEST
    if not finite.any():
        return -1.0, 1.0
    values, weights = values[finite], None if weights is None else weights[finite]
    low, high = np.quantile(values, [TAIL, 1 - TAIL], method="inverted_cdf", weights=weights)
    least, most = values.min(), values.max()
    if high > low:
        least, most = max(least, low - (high - low) / 4), min(most, high + (high - low) / 4)
    if least == most:
        margin = max(abs(most) / 10, 0.5)
    else:
        margin = max((most - least) * 0.03, abs(most) * 1e-10, NARROWEST)
    return float(least - margin), float(most + margin)


def bin_edges(values: np.ndarray, rows: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Equal bins over `limits`, as many as a class of so many `rows` can fill."""
    bins = int(np.clip(4.5 * rows ** (1 / 3), 16, 80))
    low, high = limits(values, weights)
    if max(-low, high) < 2**40 and (values == np.round(values)).all():
        # Each bin must hold as many whole numbers as the next, or the outline is a comb.
        first, last = math.ceil(low), math.floor(high)
        width = max(1, round((last - first) / bins))
        return np.arange(first - 0.5, last + width, width)
    return np.linspace(low, high, bins + 1)
