"""DeLong's method: the variance and interval of an AUC, from the rows' placements.

A positive's placement is the share of negatives that it outranks, and a negative's is the share of
positives that outrank it. In either class the mean placement is the AUC (DeLong, DeLong and
Clarke-Pearson, 1988). A row's influence is how far a unit of its weight moves the AUC.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.backends.shared.deterministic_sums import totals_by
from gpudisc.backends.shared.ordering import ClassPlacements, PlacementSums
from gpudisc.backends.shared.resampling import stretches
from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, weighted_sum
from gpudisc.metrics.estimates import (
    MIN_DIFFERENCE,
    MIN_SE,
    Estimate,
    normal_quantile,
    warn_unreliable,
)
from gpudisc.metrics.uncertainty import Uncertainty
from gpudisc.threads import parallel_map


def weighted_sums(placements: Array, sample: Sample) -> PlacementSums:
    """The sums of a backend's `placements`, for rows with weights or counts."""
    placed, weights = sample.by_class(placements), sample.by_class(sample.weights)
    squares = weights if sample.sampling is None else sample.by_class(sample.squares)
    negative, positive = map(_class_spread, placed, weights, squares, sample.sizes)
    return PlacementSums(negative, positive, weighted_sum(placed[1], weights[1]))


def _class_spread(placed: Array, weights: Array, squares: Array, count: int) -> ClassPlacements:
    square = float(squares.sum())
    mean = weighted_sum(placed, squares) / square if square else 0.0
    scatter = weighted_sum((placed - mean) ** 2, squares)
    return ClassPlacements(count, float(weights.sum()), square, mean, scatter)


def auc_of(sums: PlacementSums) -> float:
    return min(sums.wins / (sums.negative.weight * sums.positive.weight), 1.0)


def variance_of(sums: PlacementSums) -> float:
    """DeLong's variance for independent rows; NaN if a class has only one."""
    pairs = sums.negative.weight * sums.positive.weight
    total = 0.0
    for spread, wins in (sums.negative, pairs - sums.wins), (sums.positive, sums.wins):
        scatter = spread.scatter + spread.square * (spread.mean - wins / spread.weight) ** 2
        total += _correction(spread.count) * scatter
    return total / pairs / pairs


def _correction(units: float, means: int = 1) -> float:
    """The factor that makes a sum of squares unbiased, when that many means were estimated."""
    return units / (units - means) if units > means else math.nan


def influences(placed: Sequence[Array], weights: Sequence[Any]) -> tuple[float, list[Array]]:
    """The AUC, and the influences of the negatives and of the positives.

    `placed` holds each class's part of a backend's `placements`, and is overwritten.
    """
    totals = [len(u) if w is None else float(w.sum()) for u, w in zip(placed, weights, strict=True)]
    pairs = totals[0] * totals[1]
    wins = weighted_sum(placed[1], weights[1])
    negative, positive = placed
    negative -= (pairs - wins) / totals[0]
    negative *= -1 / pairs
    positive -= wins / totals[1]
    positive *= 1 / pairs
    return min(wins / pairs, 1.0), [negative, positive]


def covariance(sample: Sample, columns: Sequence[Sequence[Array]], means: int = 1) -> np.ndarray:
    """The covariance of statistics, given each one's influences on the rows of each class.

    With clusters it is Obuchowski's (1997). `means` is the number of means that were estimated
    within each class, such as one for each fold.
    """
    return _covariance_and_apart(sample, columns, means)[0]


def _covariance_and_apart(
    sample: Sample, columns: Sequence[Sequence[Array]], means: int
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance and, with clusters, each statistic's sum of their squared class totals."""
    by_class, apart = list(zip(*columns, strict=True)), np.zeros(len(columns))
    corrections = [_correction(units, means) for units in sample.units]
    if sample.clusters is None:
        squares = sample.by_class(sample.squares)
        return np.tensordot(corrections, list(map(_gram, by_class, squares)), 1), apart
    xp, overall = namespace(sample.codes), _correction(sample.n_clusters, means)
    parts = zip(by_class, *map(sample.by_class, (sample.clusters, sample.weights)), strict=True)
    whole = xp.zeros((len(columns), sample.n_clusters))
    result = np.zeros((len(columns), len(columns)))
    for correction, (part, clusters, w) in zip(corrections, parts, strict=True):
        totals = [totals_by(clusters, u if w is None else u * w, sample.n_clusters) for u in part]
        whole += xp.stack(totals)
        products = _gram(totals)
        result += (correction - overall) * products
        apart += products.diagonal()
    return result + overall * _gram(whole), apart


def variation(
    sample: Sample,
    columns: Sequence[Sequence[Array]],
    means: int = 1,
    counted: Sample | None = None,
    between: np.ndarray | None = None,
) -> tuple[np.ndarray, Uncertainty]:
    """The covariance of AUCs, as from `covariance`, and the uncertainty of each.

    For means over groups of rows, `counted` is the sample with the weights that the mean gives
    its rows, and `between` is a covariance to add, which the influences do not show.
    """
    matrix, apart = _covariance_and_apart(sample, columns, means)
    if between is not None:
        matrix, apart = matrix + between, apart + between.diagonal()
    row_shares, shares = (counted or sample).shares
    # A row that is taken for another of K classes moves a mean of AUCs by 1/(K − 1) of its share.
    part, row_share, share = 1 / (len(shares) - 1), max(row_shares), max(shares)
    if sample.clusters is None:
        df = (1 / share - means) * max(sum(shares) / (2 * share), 1)
        return matrix, Uncertainty(matrix.diagonal(), part * share, df)
    squares = sample.by_class(sample.squares)
    rows = np.array([sum(map(weighted_sum, (u * u for u in c), squares)) for c in columns])
    found = Uncertainty.of_clusters(matrix.diagonal(), apart, rows, row_share, share)
    return matrix, Uncertainty(found.variance, part * found.step, found.df)


def _gram(columns: Sequence[Array], weights: Array | None = None) -> np.ndarray:
    xp = namespace(columns[0])

    def products(rows: slice) -> np.ndarray:
        matrix = xp.stack([column[rows] for column in columns])
        if weights is not None:
            matrix *= xp.sqrt(weights[rows])
        return to_host(matrix @ matrix.T)

    parts = stretches(columns[0], len(columns[0]))
    if len(parts) < 2:
        return products(slice(None))
    with one_blas_thread():
        return reduce(np.add, parallel_map(products, parts))


def warn_of_too_few() -> None:
    warn_unreliable(
        "The interval is undefined, so it is NaN: a class has too few rows or clusters to "
        "show how it varies. It needs at least two of them, and more with folds."
    )


def auc_estimate(
    auc: float,
    variance: float,
    level: float = 0.95,
    *,
    scale: str = "auc",
    method: str = "DeLong",
    name: str = "AUC",
    clusters: int = 0,
) -> Estimate:
    """The normal interval of an AUC, clipped to [0, 1] or made on the logit scale."""
    level, se = as_level(level), math.sqrt(variance)
    logit = one_of(scale, "scale", ["auc", "logit"]) == "logit"
    reach = normal_quantile(level) * se
    low = high = math.nan
    if math.isnan(se):
        warn_of_too_few()
    elif not logit:
        if se < MIN_SE:
            warn_unreliable(
                "The interval has no width, as the classes are fully separated or all scores "
                "tie. That understates the uncertainty."
            )
        low, high = max(auc - reach, 0.0), min(auc + reach, 1.0)
    elif se >= MIN_SE or MIN_DIFFERENCE < auc < 1 - MIN_DIFFERENCE:
        shrink = math.exp(-reach / (auc * (1 - auc)))
        low, high = auc * shrink / (auc * shrink + 1 - auc), auc / (auc + (1 - auc) * shrink)
    else:
        warn_unreliable(f"An AUC of {auc:g} has no logit, so the interval is NaN.")
    method += ", logit scale" * logit
    return Estimate(auc, low, high, se, level=level, name=name, method=method, _clusters=clusters)


def default_estimate(
    auc: float,
    variance: float,
    uncertainty: Uncertainty,
    level: float = 0.95,
    *,
    method: str = "DeLong",
    name: str = "AUC",
    clusters: int = 0,
) -> Estimate:
    """An AUC with its default interval, and the standard error of the textbook `method`."""
    level, se, method = as_level(level), math.sqrt(variance), adjusted(method)
    if math.isnan(se):
        warn_of_too_few()
    low, high = map(float, uncertainty.bounds(auc, level))
    return Estimate(auc, low, high, se, level=level, name=name, method=method, _clusters=clusters)


def adjusted(method: str) -> str:
    """The name of the default interval or test that builds on a textbook one."""
    return f"adjusted {method}"


def method_name(sample: Sample | None) -> str:
    return "DeLong" if sample is None or sample.clusters is None else "Obuchowski"
