"""Filling gaps and merging rare levels, as linear maps of the class moments.

A numeric column x with gaps is summed with some fill f in them, beside their indicator m. Another
fill g gives the column x + (g − f) m, so the rows need not be read again once their mean is known.
A pass starts from a value that the column holds, which keeps g − f small in data far from zero.
Likewise, the indicator of a merged level is the sum of its levels' indicators.
"""

from dataclasses import replace

import numpy as np

from gpudisc.backends.shared.dense import Moments
from gpudisc.inputs.schema import MISSING, RARE, Key, Schema

CANCELLED = 1e-13  # a sum of squares under this share of its terms is only their rounding
REDUNDANT = 1e-10  # the share of its variance under which an indicator adds nothing to the others


def observed_means(sums: Moments, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the weight and the mean of the numbers that it holds; zeros if none."""
    columns, values = schema.numeric
    gaps, marks = list(schema.gaps), slice(schema.width - len(schema.gaps), None)
    weight, origin, total = np.zeros((3, len(schema.levels)))
    weight[columns], origin[columns] = sums.weight.sum(), sums.mean[sums.weight.argmax(), values]
    if gaps:
        weight[gaps] = sums.weight @ (1 - sums.mean[:, marks])
        origin[gaps] = np.take(schema.fills, gaps)  # from which the gaps add nothing to the total
    total[columns] = sums.weight @ (sums.mean[:, values] - origin[columns])
    return weight, np.where(weight > 0, origin + total / np.where(weight > 0, weight, 1), 0)


def joint_means(*parts: np.ndarray) -> np.ndarray:
    """The means of two sets of rows together, from the `observed_means` of each."""
    (weight, mean), (added, other) = parts
    share = added / np.where(added > 0, weight + added, 1)
    return np.where(weight > 0, mean + share * (other - mean), other)


@np.errstate(over="ignore", invalid="ignore")  # which `check_magnitudes` refuses
def refilled(sums: Moments, schema: Schema, change: np.ndarray) -> Moments:
    """The moments after each column's fill has moved by its `change`."""
    columns, places = schema.numeric
    values, step = places[np.searchsorted(columns, schema.gaps)], change[list(schema.gaps)]
    marks = slice(schema.width - len(values), None)
    mean, squares = sums.mean.copy(), sums.scatter.diagonal(0, 1, 2)
    mean[:, values] += mean[:, marks] * step
    # The scatter gains H + H′. The products of two steps belong half to each.
    rows, half = sums.scatter[:, marks] * step[:, None], np.zeros(sums.scatter.shape)
    half[:, values] = rows
    half[:, values[:, None], values] += rows[:, :, marks] * (step / 2)
    scatter = half + half.mT
    scatter += sums.scatter
    _clear_cancelled(scatter, values, squares[:, values] + squares[:, marks] * step**2)
    return replace(sums, mean=mean, scatter=scatter)


def _clear_cancelled(scatter: np.ndarray, features: np.ndarray, terms: np.ndarray) -> None:
    """Zero what only rounding kept from zero, so that constant features are seen to be constant."""
    layers, found = np.nonzero(np.abs(scatter[:, features, features]) < CANCELLED * terms)
    scatter[layers, features[found]] = scatter[layers, :, features[found]] = 0


def with_levels_merged(sums: Moments, schema: Schema, merged: Schema) -> Moments:
    """The moments of the features of `merged`, given those of every level in `schema`."""
    mapping = merged.sums_of(schema)
    scatter, squares = mapping.T @ sums.scatter @ mapping, sums.scatter.diagonal(0, 1, 2)
    rare = np.array([j for j, (_, level) in enumerate(merged.keys) if level is RARE], int)
    _clear_cancelled(scatter, rare, squares @ mapping[:, rare])
    return replace(sums, mean=sums.mean @ mapping, scatter=(scatter + scatter.mT) / 2)


@np.errstate(over="ignore", invalid="ignore")
def redundant(sums: Moments, schema: Schema) -> frozenset[Key]:
    """The features that gaps and merging have made, and that say nothing new.

    They are a filled column that is constant, and an indicator that other features of zeros and
    ones add up to, as when two columns are missing together. The first of those is kept.
    """
    share = sums.weight / sums.weight.sum()
    mean = sums.mean[0] + share @ (sums.mean - sums.mean[0])
    between = (sums.mean - mean) * np.sqrt(share)[:, None]
    covariance = sums.scatter.sum(axis=0) / sums.weight.sum() + between.T @ between
    variance, keys = covariance.diagonal(), schema.keys
    flat = variance <= (np.finfo(float).eps * mean) ** 2
    found = {keys[j] for j in np.flatnonzero(flat) if keys[j][0] in schema.gaps}
    made = np.array([level in (MISSING, RARE) for _, level in keys], bool)
    binary = ~flat & (np.abs(variance - mean * (1 - mean)) < 1e-6 * variance)
    order = np.r_[np.flatnonzero(binary & ~made), np.flatnonzero(made & ~flat)]
    if len(order) < sums.count.sum():  # with fewer rows, some would add up to others by chance
        repeats = order[_dependent(covariance[np.ix_(order, order)])]
        found |= {keys[j] for j in repeats if made[j]}
    return frozenset(found)


def _dependent(covariance: np.ndarray) -> np.ndarray:
    """Which features are combinations of earlier ones, by a Cholesky factor that skips them."""
    least = REDUNDANT * covariance.diagonal()
    try:
        if (np.linalg.cholesky(covariance).diagonal() ** 2 > least).all():
            return np.zeros(len(covariance), bool)
    except np.linalg.LinAlgError:
        pass
    lower = np.zeros(covariance.shape)
    for j in range(len(covariance)):
        rest = covariance[j:, j] - lower[j:, :j] @ lower[j, :j]
        if rest[0] > least[j]:
            lower[j:, j] = rest / np.sqrt(rest[0])
    return lower.diagonal() == 0
