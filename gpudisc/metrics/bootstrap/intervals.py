"""Intervals from replicates. Arrays are (replicates, values), or one number for each value."""

from statistics import NormalDist

import numpy as np

from gpudisc.metrics.estimates import normal_cdf, normal_quantile, warn

METHODS = {"percentile": "percentile", "bca": "BCa", "basic": "basic"}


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
    return quantiles(replicates, np.array([[1 - level], [1 + level]]) / 2)


@np.errstate(invalid="ignore")
def basic(replicates: np.ndarray, level: float, value: np.ndarray) -> np.ndarray:
    """The percentile interval reflected about the estimate; about an infinite one, unbounded."""
    ends = 2 * value - percentile(replicates, level)[::-1]
    return np.where(np.isinf(value), [[-np.inf], [np.inf]], ends)


@np.errstate(invalid="ignore", divide="ignore")
def bca(
    replicates: np.ndarray, level: float, value: np.ndarray, speed: np.ndarray, slack: float
) -> np.ndarray:
    """Efron's (1987) bias-corrected interval with the acceleration `speed`.

    Replicates within `slack` of the estimate tie with it, and count half.
    """
    tied = (replicates == value) | (abs(replicates - value) <= slack)
    below = ((replicates < value) & ~tied).mean(axis=0) + tied.mean(axis=0) / 2
    least = 0.5 / len(replicates)
    bias = np.array([NormalDist().inv_cdf(share) for share in below.clip(least, 1 - least)])
    z = bias + normal_quantile(level) * np.array([[-1], [1]])
    return quantiles(replicates, np.vectorize(normal_cdf)(bias + z / np.maximum(1 - speed * z, 0)))


def pointwise_level(replicates: np.ndarray, level: float) -> float:
    """The level at which the pointwise intervals hold that share of the replicates entire.

    This is the rank method of Mandel and Betensky (2008).
    """
    n = len(replicates)
    depth = np.full(n, n)  # the fewest replicates that are as extreme at some point, itself too
    for column in np.ascontiguousarray(replicates.T):
        order = column.argsort()
        starts = np.flatnonzero(np.diff(column[order], prepend=np.nan))  # of each run of ties
        ties = np.diff(starts, append=n)
        depth[order] = np.minimum(depth[order], np.minimum(starts + ties, n - starts).repeat(ties))
    spared = np.quantile(depth, 1 - level, method="lower") - 1
    if not spared:
        warn(f"{n:,} replicates are too few for so many points: the band may be too narrow.")
    return max(level, 1 - 2 * max(spared, 1e-6) / (n - 1))


def wilson(share: np.ndarray, size: float, level: float) -> np.ndarray:
    """Wilson's (1927) interval for a proportion of that many independent rows."""
    pull = normal_quantile(level) ** 2 / size
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 + reach * np.array([[-1], [1]])) / (1 + pull)
