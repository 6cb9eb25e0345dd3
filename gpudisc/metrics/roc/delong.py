"""DeLong's method: the variance and interval of an AUC, from the rows' placements.

A positive's placement is the share of negatives that it outranks, and a negative's is the share of
positives that outrank it. In either class the mean placement is the AUC (DeLong, DeLong and
Clarke-Pearson, 1988). A row's influence is how far a unit of its weight moves the AUC.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.backends.shared.ordering import ClassPlacements, PlacementSums
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, product, weighted_sum
from gpudisc.inputs.score_columns import stacked, working_batches
from gpudisc.inputs.stretches import is_long, looked_up, over, summed
from gpudisc.metrics.estimates import (
    MIN_DIFFERENCE,
    MIN_SE,
    Estimate,
    normal_quantile,
    warn_unreliable,
)
from gpudisc.metrics.uncertainty import Uncertainty


def weighted_sums(placements: Array, sample: Sample) -> PlacementSums:
    """The sums of a backend's `placements`, for rows with weights or counts."""
    parts = over(_stretch_sums, placements, sample.codes, sample.counts, sample.sampling)
    return reduce(_joined, parts)


def _stretch_sums(
    placed: Array, codes: Array, counts: Array | None, sampling: Array | None
) -> PlacementSums:
    spreads = []
    for k in range(2):
        rows = (codes == k).nonzero()[0]
        u, c, w = (None if a is None else a.take(rows) for a in (placed, counts, sampling))
        weights = product(c, w)
        count = len(rows) if c is None else int(c.sum())
        spreads.append(_class_spread(u, weights, product(weights, w), count))
    return PlacementSums(spreads[0], spreads[1], weighted_sum(u, weights))


def _joined(a: PlacementSums, b: PlacementSums) -> PlacementSums:
    return PlacementSums(
        a.negative.joined(b.negative, 0), a.positive.joined(b.positive, 0), a.wins + b.wins
    )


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
        total += unbiased(spread.count) * scatter
    return total / pairs / pairs


def unbiased(units: Any, means: int = 1) -> Any:
    """The factor that makes a sum of squares about so many estimated means unbiased, or NaN."""
    if isinstance(units, np.ndarray):
        return units / np.where(units > means, units - means, np.nan)
    return units / (units - means) if units > means else math.nan


def obuchowski_factors(holding: Any, clusters: Any, means: int = 1) -> tuple[Any, Any]:
    """The weights in Obuchowski's (1997) variance, given the clusters that hold each class.

    The first is for the squares of the clusters' influences through each class, and the second for
    the squares of their whole influences.
    """
    overall = unbiased(clusters, means)
    return unbiased(holding, means) - overall, overall


def influences(placed: Array, sample: Sample) -> tuple[float, Array]:
    """The AUC and each row's influence on it, which is written over a backend's placements."""
    negatives, positives = sample.class_weights
    wins = summed(lambda u, y, w: weighted_sum(u * y, w), placed, sample.codes, sample.weights)
    pairs = negatives * positives
    centres = to_device_of(placed, np.array([(pairs - wins) / negatives, wins / positives]))
    scales = to_device_of(placed, np.array([-1 / pairs, 1 / pairs]))

    def centre(u: Array, codes: Array) -> None:
        own = codes.astype(np.intp) if namespace(codes) is np else codes
        u -= looked_up(centres, own)
        u *= looked_up(scales, own)

    over(centre, placed, sample.codes)
    return min(wins / pairs, 1.0), placed


def covariance(sample: Sample, columns: Sequence[Array], means: int = 1) -> np.ndarray:
    """The covariance of statistics, given each row's influence on each.

    With clusters it is Obuchowski's (1997). `means` is the number of means that were estimated
    within each class, such as one for each fold.
    """
    if sample.clusters is not None:
        return _of_clusters(sample, columns, means)[0]
    xp = namespace(sample.codes)
    factors = to_device_of(sample.codes, np.sqrt([unbiased(n, means) for n in sample.units]))

    def of_rows(codes: Array, squares: Array | None, *parts: Array) -> np.ndarray:
        matrix = xp.stack(parts)
        matrix *= looked_up(factors, codes)
        if squares is not None:
            matrix *= xp.sqrt(squares)
        return to_host(matrix.dot(matrix.T))

    return _summed_products(of_rows, sample.codes, sample.squares, *columns)


def _of_clusters(sample: Sample, columns: Sequence[Array], means: int) -> tuple[Any, ...]:
    """The covariance, and each statistic's sums of squares by cluster and class, and by row."""
    xp, each, rows = namespace(sample.codes), [], []
    factors = [obuchowski_factors(units, sample.n_clusters, means) for units in sample.units]
    by_class, overall = (
        to_device_of(sample.codes, np.array([f[:1] for f in factors])),
        factors[0][1],
    )

    def of_rows(u: Array, squares: Array | None) -> np.ndarray:
        terms = u * u if squares is None else u * u * squares
        return to_host(terms.sum(axis=-1, keepdims=True))

    def of_clusters(*parts: Array) -> np.ndarray:
        totals = xp.concatenate([part.T[None] for part in parts])
        flat, whole = totals.reshape(len(parts), -1), totals.sum(axis=1)
        within = (totals * by_class).reshape(flat.shape).dot(flat.T)
        return np.array([to_host(m) for m in (within, whole.dot(whole.T), flat.dot(flat.T))])

    for batch in working_batches(len(columns), sample.codes):
        influences = stacked(columns[batch])
        totals = sample.cluster_totals(product(influences, sample.weights))
        each += [totals.T] if totals.ndim == 2 else [own.T for own in totals]
        rows += summed(of_rows, influences, sample.squares).ravel().tolist()
    within, whole, squares = _summed_products(of_clusters, *each)
    return (within + within.T) / 2 + overall * whole, squares.diagonal(), rows


def variation(
    sample: Sample,
    columns: Sequence[Array],
    means: int = 1,
    counted: Sample | None = None,
    between: np.ndarray | None = None,
) -> tuple[np.ndarray, Uncertainty]:
    """The covariance of AUCs, as from `covariance`, and the uncertainty of each.

    For means over groups of rows, `counted` is the sample with the weights that the mean gives
    its rows, and `between` is a covariance to add, which the influences do not show.
    """
    row_shares, shares = (counted or sample).shares
    # A row that is taken for another of K classes moves a mean of AUCs by 1/(K − 1) of its share.
    part, row_share, share = 1 / (len(shares) - 1), max(row_shares), max(shares)
    if sample.clusters is None:
        matrix = covariance(sample, columns, means) + (0 if between is None else between)
        df = (1 / share - means) * max(sum(shares) / (2 * share), 1)
        return matrix, Uncertainty(matrix.diagonal(), part * share, df)
    matrix, apart, rows = _of_clusters(sample, columns, means)
    if between is not None:
        matrix, apart = matrix + between, apart + between.diagonal()
    each = zip(matrix.diagonal().tolist(), apart.tolist(), rows, strict=True)
    found = [Uncertainty.of_clusters(*own, row_share, share) for own in each]
    variances, steps = np.array([(one.variance, part * one.step) for one in found]).T
    return matrix, Uncertainty(variances, steps, found[0].df)


def differences(columns: Sequence[Array], pairs: Sequence[Sequence[int]]) -> Iterator[Array]:
    """For each pair of places, the first column less the second, as matrices of a few at a time."""
    for batch in working_batches(len(pairs), columns[0]):
        a, b = (stacked([columns[pair[side]] for pair in pairs[batch]]) for side in (0, 1))
        yield (a - b).reshape(-1, len(columns[0]))


def _summed_products(function: Callable[..., np.ndarray], *arrays: Any) -> np.ndarray:
    if not is_long(arrays[0]):
        return function(*arrays)
    with one_blas_thread():
        return summed(function, *arrays)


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
