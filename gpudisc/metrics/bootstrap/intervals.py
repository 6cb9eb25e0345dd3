"""The percentile and basic intervals, and simultaneous bands. BCa has its own module.

Replicates have the shape (replicates, values), and an interval's ends have the shape (2, values).
"""

from bisect import bisect_right

import numpy as np

from gpudisc.metrics.estimates import normal_quantile, warn_unreliable


@np.errstate(invalid="ignore")
def quantiles(replicates: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Hyndman and Fan's type 7, at each column's own shares. Infinite replicates are allowed."""
    ordered = np.sort(replicates, axis=0)
    place = (shares * (len(ordered) - 1)).round(9)  # so that a whole place gives its replicate
    columns = np.arange(ordered.shape[1])
    low, high = (ordered[index.astype(int), columns] for index in (np.floor(place), np.ceil(place)))
    between = low + (place - np.floor(place)) * (high - low)
    return np.where(np.isinf(low), low, np.where(np.isinf(high), high, between))


def percentile(replicates: np.ndarray, level: float) -> np.ndarray:
    """The central quantiles of the replicates."""
    return quantiles(replicates, np.array([[1 - level], [1 + level]]) / 2)


@np.errstate(invalid="ignore")
def basic(replicates: np.ndarray, level: float, value: np.ndarray) -> np.ndarray:
    """The percentile interval reflected about the estimate. It is unbounded if that is infinite."""
    ends = 2 * value - percentile(replicates, level)[::-1]
    return np.where(np.isinf(value), [[-np.inf], [np.inf]], ends)


@np.errstate(invalid="ignore")
def standard_error(replicates: np.ndarray) -> np.ndarray:
    return np.where(np.isinf(replicates).any(axis=0), np.inf, replicates.std(axis=0, ddof=1))


def pointwise_level(replicates: np.ndarray, level: float) -> float:
    """The level at which pointwise intervals hold that share of the replicates at every point.

    This is the rank method of Mandel and Betensky (2008).
    """
    n, points = len(replicates), np.ascontiguousarray(replicates.T)
    ordered = np.sort(points)

    def outside(trimmed: int) -> int:
        """The replicates that leave the band which drops that many from each end of each point."""
        beyond = (points < ordered[:, trimmed, None]) | (points > ordered[:, -1 - trimmed, None])
        return int(np.count_nonzero(beyond.any(axis=0)))

    spared = bisect_right(range(n), int((n - 1) * (1 - level)), key=outside) - 1
    if not spared:
        warn_unreliable(
            f"{n:,} replicates are too few for so many points: the band may be too narrow."
        )
    return max(level, 1 - 2 * max(spared, 1e-6) / (n - 1))


def at_least_wilson(
    ends: np.ndarray, rates: np.ndarray, rows: np.ndarray, level: float
) -> np.ndarray:
    """The intervals, widened to hold Wilson's (1927) for proportions of that many rows.

    Near a rate of 0 or 1 the replicates barely vary, so their own interval is too narrow.
    """
    rates, pull = rates.clip(0, 1), normal_quantile(level) ** 2 / rows
    reach = np.sqrt(pull * rates * (1 - rates) + pull**2 / 4)
    low, high = (rates + pull / 2 + reach * np.array([[-1], [1]])) / (1 + pull)
    return np.array([np.minimum(ends[0], low), np.maximum(ends[1], high)])
