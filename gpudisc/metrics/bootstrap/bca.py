"""Efron's (1987) bias-corrected and accelerated (BCa) interval.

The acceleration is a sixth of the skewness of the statistic's linear part: Σ U³ / 6 (Σ U²)^1.5,
over the influences U of the units that are drawn. A row's influence depends only on its class and
its place on the curve, so it has a closed form, and no jackknife is needed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gpudisc.backends.shared.resampling import Plan, Side
from gpudisc.inputs.arrays import to_host
from gpudisc.metrics.bootstrap.intervals import quantiles
from gpudisc.metrics.estimates import normal_cdf, normal_quantile
from gpudisc.metrics.roc import measures
from gpudisc.metrics.roc.measures import RATE_TOLERANCE, FixedThresholds, TargetRate
from gpudisc.metrics.roc.ranked import Ranked


@np.errstate(invalid="ignore", divide="ignore")
def bca(
    replicates: np.ndarray, level: float, value: np.ndarray, *, a: np.ndarray, tolerance: float
) -> np.ndarray:
    """The ends of the interval about `value`, given the acceleration `a`.

    Replicates within `tolerance` of the estimate tie with it, and count half toward the bias.
    """
    tied = (replicates == value) | (abs(replicates - value) <= tolerance)
    below = ((replicates < value) & ~tied).mean(axis=0) + tied.mean(axis=0) / 2
    least = 0.5 / len(replicates)
    bias = np.array([NormalDist().inv_cdf(share) for share in below.clip(least, 1 - least)])
    z = bias + normal_quantile(level) * np.array([[-1], [1]])
    return quantiles(replicates, np.vectorize(normal_cdf)(bias + z / np.maximum(1 - a * z, 0)))


@dataclass(frozen=True)
class Influence:
    """For each class, the influence of a unit of weight in each stretch of the curve."""

    values: tuple[np.ndarray, np.ndarray]  # (statistic's values, stretches)
    cuts: np.ndarray | None = None  # the vertices that bound the stretches; None for all


def acceleration(plan: Plan, curves: Sequence[Ranked], measure: measures.Measure) -> np.ndarray:
    """The acceleration of one curve's statistic, or of the first curve's less the second's."""
    if isinstance(measure, measures.BestVertex):  # an argmax has no linear part
        return np.zeros(1)
    influences = [_influence(curve, measure) for curve in curves]
    sample = curves[0].sample
    if len(curves) == 1 and (sample is None or sample.clusters is None):
        sums = np.array(list(_row_sums(plan, influences[0])))
    else:
        sums = np.stack(list(_unit_sums(plan, influences)), axis=-1)
    if not plan.sampling.stratified:
        sums = sums.sum(axis=0, keepdims=True)
    n, first, second, third = np.moveaxis(sums, 1, 0)
    mean = first / n
    spread = (second - mean * first).sum(axis=0)
    skew = (third - 3 * mean * second + 2 * mean**2 * first).sum(axis=0)
    return skew / (6 * np.where(spread > 0, spread, np.inf) ** 1.5)


def _bounds(side: Side, influence: Influence) -> np.ndarray:
    """The rows before each stretch, and after the last."""
    bounds = np.concatenate([[0], to_host(side.ends)])
    return bounds if influence.cuts is None else bounds[influence.cuts]


def _units(side: Side) -> np.ndarray:
    units = side.units
    return np.arange(units.start, units.stop) if isinstance(units, range) else to_host(units)


def _row_sums(plan: Plan, influence: Influence) -> Iterator[list[np.ndarray]]:
    """For each class, the sums of U⁰ to U³, where the rows are the units."""
    groups = plan.sampling.groups
    for side, values in zip(plan.walks[0], influence.values, strict=True):
        bounds, weights = _bounds(side, influence), to_host(side.weights)
        rows = None if groups is None else groups[_units(side)].astype(float)
        powers, sums = np.ones_like(values), []
        for _ in range(4):
            mass = bounds if rows is None else np.concatenate([[0], rows.cumsum()])[bounds]
            sums.append(powers @ np.diff(mass).astype(float))
            powers *= values
            if weights is not None:
                rows = weights if rows is None else rows * weights
        yield sums


def _unit_sums(plan: Plan, influences: Sequence[Influence]) -> Iterator[np.ndarray]:
    """For each value, the sums of U⁰ to U³ in each run, where U adds up a unit's rows."""
    sampling = plan.sampling
    sides = [
        (sign, values, np.diff(_bounds(side, influence)), _units(side), to_host(side.weights))
        for sign, walk, influence in zip((1, -1), plan.walks, influences, strict=False)
        for side, values in zip(walk, influence.values, strict=True)
    ]
    starts = np.cumsum(sampling.runs) - sampling.runs
    groups = np.ones(sampling.units) if sampling.groups is None else sampling.groups
    for column in range(len(influences[0].values[0])):
        total = np.zeros(sampling.units)
        for sign, values, lengths, units, weights in sides:
            rows = np.repeat(values[column], lengths)
            total += sign * np.bincount(
                units, rows if weights is None else rows * weights, len(total)
            )
        powers = groups, groups * total, groups * total * total, groups * total * total * total
        yield np.stack([np.add.reduceat(power, starts) for power in powers], axis=1)


def _influence(curve: Ranked, measure: measures.Measure) -> Influence:
    fp, tp = to_host(curve.traces.fp[0]), to_host(curve.traces.tp[0])
    if isinstance(measure, measures.AveragePrecision):
        return _of_precision(fp, tp)
    if isinstance(measure, measures.KolmogorovSmirnov):
        best = curve.reduce(measure.request).best[0, 0]
        gaps = best[:, 1] / tp[-1] - best[:, 0] / fp[-1]
        side = np.abs(gaps).argmax(keepdims=True)
        return _of_rates(
            fp, tp, best[side, 2].astype(int), -np.sign(gaps[side]), np.sign(gaps[side])
        )
    if isinstance(measure, measures.Proportion):
        return _of_proportion(curve, fp, tp, measure)
    if isinstance(measure, measures.Precision):
        return _of_precision_at(curve, fp, tp, measure)
    if isinstance(measure, measures.PartialArea):
        return _of_area(fp, tp, measure.axis, *measure.shares)
    return _of_area(fp, tp, 0, 0.0, 1.0)


def _of_area(fp: np.ndarray, tp: np.ndarray, axis: int, low: float, high: float) -> Influence:
    """The influences on an area: placements, clipped to the part of the curve that it covers."""
    rates = fp / fp[-1], tp / tp[-1]
    # Start just inside the range, so that rounding cannot pick the far end of a step on its limit.
    across = np.interp([low + RATE_TOLERANCE, high - RATE_TOLERANCE], rates[axis], rates[1 - axis])
    limits = {axis: (low, high), 1 - axis: across}
    values = []
    for own, sign, total in (0, 1, fp[-1]), (1, -1, tp[-1]):
        placed = _clipped_means(rates[1 - own], *limits[1 - own])
        placed -= placed @ np.diff(rates[own])
        placed *= sign / total
        values.append(placed[None])
    return Influence((values[0], values[1]))


def _clipped_means(rising: np.ndarray, low: float, high: float) -> np.ndarray:
    """The mean, along each step, of the value clipped to [low, high]."""
    means = ((rising[1:] + rising[:-1]) / 2).clip(low, high)
    for after in rising.searchsorted([low, high]):
        if after:  # the step that crosses a limit
            start, stop = rising[after - 1 : after + 1]
            a, b = np.clip([low, high], start, stop)
            total = low * (a - start) + (a + b) / 2 * (b - a) + high * (stop - b)
            means[after - 1] = total / (stop - start)
    return means


def _of_precision(fp: np.ndarray, tp: np.ndarray) -> Influence:
    """The influences on average precision. A row changes it at its own score and all lower ones."""
    flagged = (fp + tp)[1:]
    precision, gained = tp[1:] / flagged, np.diff(tp) / tp[-1]
    pull = gained / flagged
    negative = -(pull * precision)[::-1].cumsum()[::-1]
    positive = pull[::-1].cumsum()[::-1] + negative + (precision - precision @ gained) / tp[-1]
    return Influence((negative[None], positive[None]))


def _of_proportion(
    curve: Ranked, fp: np.ndarray, tp: np.ndarray, measure: measures.Proportion
) -> Influence:
    """The influences on a rate. At a target the threshold moves too, by the slope of a secant."""
    rule, own = measure.rule, int(measure.name == "sensitivity")
    if isinstance(rule, FixedThresholds):
        vertices, slope = rule.vertices, np.zeros(len(rule.vertices))
    else:
        assert isinstance(rule, TargetRate)
        held, free = (tp, fp) if rule.axis else (fp, tp)
        shares, n = rule.shares, curve.units[rule.axis]
        vertices = held.searchsorted((shares + RATE_TOLERANCE) * held[-1], "right") - 1
        reach = np.sqrt(shares * (1 - shares)) / n ** (1 / 3) + 1 / n
        ends = np.clip([shares - reach, shares + reach], 0, 1)
        rise = np.interp(ends * held[-1], held, free) / free[-1]
        slope = (rise[1] - rise[0]) / (ends[1] - ends[0])
    ones = np.ones(len(vertices))
    return _of_rates(fp, tp, vertices, *((-slope, ones) if own else (-ones, slope)))


def _of_precision_at(
    curve: Ranked, fp: np.ndarray, tp: np.ndarray, measure: measures.Precision
) -> Influence:
    """The influences on a precision. The threshold moves too, to keep the recall or budget."""
    top, flagged = measure.held == "top", fp + tp
    held, n = (flagged, sum(curve.units)) if top else (tp, curve.units[1])
    shares = measure.shares.clip(1 / n, 1)
    vertices = held.searchsorted((shares - RATE_TOLERANCE) * held[-1]).clip(1, len(fp) - 1)
    reach = np.sqrt(shares * (1 - shares)) / n ** (1 / 3) + 1 / n
    ends = np.clip([shares - reach, shares + reach], 0, 1) * held[-1]
    passed = [np.diff(np.interp(ends, held, trace), axis=0).T for trace in (tp, flagged)]
    local, precision = passed[0] / passed[1], (tp[vertices] / flagged[vertices])[:, None]
    cuts = np.unique([0, *vertices, len(fp) - 1])
    inside = cuts[1:] <= vertices[:, None]
    # What moving the threshold gains, for each unit by which a row leaves the target unmet.
    gain = (local - precision) * (1 if top else 1 / local) * (shares[:, None] - inside)
    negative, positive = top * gain - inside * precision, gain + inside * (1 - precision)
    return Influence((negative / flagged[vertices, None], positive / flagged[vertices, None]), cuts)


def _of_rates(
    fp: np.ndarray, tp: np.ndarray, vertices: np.ndarray, a: np.ndarray, b: np.ndarray
) -> Influence:
    """The influences on a·FPR + b·TPR at each vertex."""
    cuts = np.unique([0, *vertices, len(fp) - 1])
    flagged = cuts[1:] <= vertices[:, None]
    negative, positive = (
        (flagged - trace[vertices, None] / trace[-1]) * factor[:, None] / trace[-1]
        for trace, factor in ((fp, a), (tp, b))
    )
    return Influence((negative, positive), cuts)
