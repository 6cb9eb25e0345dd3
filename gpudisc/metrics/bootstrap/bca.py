"""Efron's (1987) bias-corrected and accelerated (BCa) interval.

The acceleration is a sixth of the skewness of the statistic's linear part: Σ U³ / 6 (Σ U²)^1.5,
over the influences U of the units that are drawn. A row's influence depends only on its class and
its place on the curve, so it has a closed form, and no jackknife is needed. Whatever has an entry
for each row or vertex stays where the curve is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from operator import mul
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from gpudisc.backends.shared.resampling import Plan, Side
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import running_total, totals_along
from gpudisc.inputs.sample import product, weighted_sum
from gpudisc.inputs.score_columns import working_batches
from gpudisc.inputs.stretches import mapped, over, stretches, summed
from gpudisc.metrics.bootstrap.intervals import quantiles
from gpudisc.metrics.estimates import normal_cdf, normal_quantile
from gpudisc.metrics.roc import measures
from gpudisc.metrics.roc.measures import RATE_TOLERANCE, FixedThresholds, TargetRate
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.threads import parallel_map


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
    """For each class, the influence of a unit of weight in each step of the curve."""

    values: tuple[Array, Array]  # (statistic's values, steps), on the host or where the curve is
    cuts: np.ndarray | None = None  # the vertices that bound the steps, on the host; None for all


def acceleration(plan: Plan, curves: Sequence[Ranked], measure: measures.Measure) -> np.ndarray:
    """The acceleration of one curve's statistic, or of the first curve's less the second's."""
    if isinstance(measure, measures.BestVertex):  # an argmax has no linear part
        return np.zeros(1)
    influences = [_influence(curve, measure) for curve in curves]
    sample = curves[0].sample
    if len(curves) == 1 and (sample is None or sample.clusters is None):
        sums = np.array(list(_row_sums(plan, influences[0])))
    else:
        sums = np.dstack(list(_unit_sums(plan, influences)))
    if not plan.sampling.stratified:
        sums = sums.sum(axis=0, keepdims=True)
    n, first, second, third = np.moveaxis(sums, 1, 0)
    mean = first / n
    spread = (second - mean * first).sum(axis=0)
    skew = (third - 3 * mean * second + 2 * mean**2 * first).sum(axis=0)
    return skew / (6 * np.where(spread > 0, spread, np.inf) ** 1.5)


def _at(trace: Array, vertices: Any) -> np.ndarray:
    """A few entries of an array that may be on a device."""
    return to_host(trace[to_device_of(trace, np.asarray(vertices))])


def _search(rising: Array, values: Any, side: Literal["left", "right"] = "left") -> np.ndarray:
    return to_host(rising.searchsorted(to_device_of(rising, np.asarray(values, float)), side))


def _interpolated(x: Any, along: Array, other: Array) -> np.ndarray:
    """`np.interp`, from the vertices on either side of each x alone."""
    after = _search(along, x, "right").ravel()
    near = np.unique(np.clip([after - 1, after], 0, len(along) - 1))
    return np.interp(x, _at(along, near), _at(other, near))


def _bounds(side: Side, influence: Influence, steps: slice) -> Array:
    """The rows before each of those steps, and after the last."""
    if influence.cuts is not None:
        cuts = to_device_of(side.ends, influence.cuts[steps.start : steps.stop + 1])
        return side.ends[cuts - 1] * (cuts > 0)
    if steps.start:
        return side.ends[steps.start - 1 : steps.stop]
    xp = namespace(side.ends)
    return xp.concatenate([xp.zeros(1, np.int64), side.ends[: steps.stop]])


def _units(side: Side, rows: slice = slice(None)) -> Array:
    units = side.units[rows]
    return (
        namespace(side.ends).arange(units.start, units.stop) if isinstance(units, range) else units
    )


def _row_sums(plan: Plan, influence: Influence) -> Iterator[np.ndarray]:
    """For each class, the sums of U⁰ to U³, where the rows are the units."""
    like = plan.walks[0][0].ends
    xp, groups = namespace(like), to_device_of(like, plan.sampling.groups)

    def sums(side: Side, values: Array, steps: slice) -> np.ndarray:
        bounds, found = _bounds(side, influence, steps), []
        rows = slice(*to_host(xp.stack([bounds[0], bounds[-1]])).tolist())
        counts = None if groups is None else groups[_units(side, rows)].astype(float)
        own = to_device_of(like, values[:, steps])
        for power, powers in enumerate(accumulate([xp.ones((len(own), 1)), own, own, own], mul)):
            if power and side.weights is not None:
                counts = product(counts, side.weights[rows])
            if not power or side.weights is not None:
                so_far = bounds if counts is None else running_total(counts)[bounds - rows.start]
                mass = xp.diff(so_far).astype(float, copy=False)
            found.append((powers * mass).sum(axis=1))
        return to_host(xp.stack(found))

    for side, values in zip(plan.walks[0], influence.values, strict=True):
        parts = parallel_map(partial(sums, side, values), stretches(like, values.shape[1]))
        yield np.sum(parts, axis=0)


def _unit_sums(plan: Plan, influences: Sequence[Influence]) -> Iterator[np.ndarray]:
    """The sums of U⁰ to U³ in each run, for a few values at a time. U adds up a unit's rows."""
    sampling, like = plan.sampling, plan.walks[0][0].ends
    xp, groups = namespace(like), to_device_of(like, sampling.groups)
    sides = [
        (sign * to_device_of(like, values), _steps(side, influence), _units(side), side.weights)
        for sign, walk, influence in zip((1, -1), plan.walks, influences, strict=False)
        for side, values in zip(walk, influence.values, strict=True)
    ]
    runs = [slice(*ends) for ends in pairwise([0, *accumulate(sampling.runs)])]

    def powers(u: Array, counts: Array | None) -> np.ndarray:
        ones = xp.ones(u.shape) if counts is None else xp.broadcast_to(counts * 1.0, u.shape)
        terms = accumulate([ones, u, u, u], mul)
        return to_host(xp.stack([term.sum(axis=-1) for term in terms]))

    def unit_totals(lines: int | slice, side: tuple) -> Array:
        values, steps, units, weights = side
        by_row = product(values[lines].take(steps, axis=-1), weights)
        return totals_along(units, by_row, sampling.units)

    longest = max((steps for _, steps, _, _ in sides), key=len)
    for batch in working_batches(len(influences[0].values[0]), longest):
        lines = batch if batch.stop > batch.start + 1 else batch.start
        total = mapped(lambda *u: sum(u), *parallel_map(partial(unit_totals, lines), sides))
        yield np.array(
            [summed(powers, total[..., r], None if groups is None else groups[r]) for r in runs]
        )


def _steps(side: Side, influence: Influence) -> Array:
    """The step that each of a side's rows is in."""
    bounds = _bounds(side, influence, slice(0, influence.values[0].shape[1]))
    xp = namespace(bounds)
    if xp is np:
        return np.arange(len(bounds) - 1).repeat(np.diff(bounds))
    return bounds[1:].searchsorted(xp.arange(len(side.units)), "right")  # `repeat` takes no array


def _influence(curve: Ranked, measure: measures.Measure) -> Influence:
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    if isinstance(measure, measures.AveragePrecision):
        return _of_precision(fp, tp)
    if isinstance(measure, measures.KolmogorovSmirnov):
        best = curve.reduce(measure.request).best[0, 0]
        gaps = best[:, 1] / float(tp[-1]) - best[:, 0] / float(fp[-1])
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


def _of_area(fp: Array, tp: Array, axis: int, low: float, high: float) -> Influence:
    """The influences on an area: placements, clipped to the part of the curve that it covers."""
    traces, totals = (fp, tp), (float(fp[-1]), float(tp[-1]))
    # Start just inside the range, so that rounding cannot pick the far end of a step on its limit.
    inside = np.array([low + RATE_TOLERANCE, high - RATE_TOLERANCE]) * totals[axis]
    across = _interpolated(inside, traces[axis], traces[1 - axis]).tolist()
    limits = {axis: [low * totals[axis], high * totals[axis]], 1 - axis: across}

    def of_class(own: int, sign: int) -> Array:
        placed, trace = _clipped_means(traces[1 - own], *limits[1 - own]), traces[own]
        area = summed(lambda u, a, b: weighted_sum(u, b - a), placed, trace[:-1], trace[1:])

        def centre(u: Array) -> None:
            u -= area / totals[own]
            u *= sign / totals[0] / totals[1]

        over(centre, placed)
        return placed[None]

    return Influence((of_class(0, 1), of_class(1, -1)))


def _clipped_means(rising: Array, low: float, high: float) -> Array:
    """The mean, along each step, of the value clipped to [low, high]."""
    means = mapped(lambda a, b: ((a + b) / 2).clip(low, high), rising[:-1], rising[1:])
    for after in _search(rising, [low, high]).tolist():
        if 0 < after < len(rising):  # the step that crosses a limit
            start, stop = _at(rising, [after - 1, after])
            a, b = np.clip([low, high], start, stop)
            total = low * (a - start) + (a + b) / 2 * (b - a) + high * (stop - b)
            means[after - 1] = float(total / (stop - start))
    return means


def _of_precision(fp: Array, tp: Array) -> Influence:
    """The influences on average precision. A row changes it at its own score and all lower ones."""
    flagged = (fp + tp)[1:]
    precision, gained = tp[1:] / flagged, namespace(tp).diff(tp) / tp[-1]
    pull = gained / flagged
    negative = -running_total((pull * precision)[::-1])[:0:-1]
    positive = running_total(pull[::-1])[:0:-1] + negative
    positive += (precision - weighted_sum(precision, gained)) / tp[-1]
    return Influence((negative[None], positive[None]))


def _of_proportion(curve: Ranked, fp: Array, tp: Array, measure: measures.Proportion) -> Influence:
    """The influences on a rate. At a target the threshold moves too, by the slope of a secant."""
    rule, own = measure.rule, int(measure.name == "sensitivity")
    if isinstance(rule, FixedThresholds):
        vertices, slope = rule.vertices, np.zeros(len(rule.vertices))
    else:
        assert isinstance(rule, TargetRate)
        held, free = (tp, fp) if rule.axis else (fp, tp)
        shares, n = rule.shares, curve.units[rule.axis]
        vertices = _search(held, (shares + RATE_TOLERANCE) * float(held[-1]), "right") - 1
        reach = np.sqrt(shares * (1 - shares)) / n ** (1 / 3) + 1 / n
        ends = np.clip([shares - reach, shares + reach], 0, 1)
        rise = _interpolated(ends * float(held[-1]), held, free) / float(free[-1])
        slope = (rise[1] - rise[0]) / (ends[1] - ends[0])
    ones = np.ones(len(vertices))
    return _of_rates(fp, tp, vertices, *((-slope, ones) if own else (-ones, slope)))


def _of_precision_at(curve: Ranked, fp: Array, tp: Array, measure: measures.Precision) -> Influence:
    """The influences on a precision. The threshold moves too, to keep the recall or budget."""
    top, flagged = measure.held == "top", fp + tp
    held, n = (flagged, sum(curve.units)) if top else (tp, curve.units[1])
    shares = measure.shares.clip(1 / n, 1)
    vertices = _search(held, (shares - RATE_TOLERANCE) * float(held[-1])).clip(1, len(fp) - 1)
    reach = np.sqrt(shares * (1 - shares)) / n ** (1 / 3) + 1 / n
    ends = np.clip([shares - reach, shares + reach], 0, 1) * float(held[-1])
    passed = [np.diff(_interpolated(ends, held, trace), axis=0).T for trace in (tp, flagged)]
    called = _at(flagged, vertices)[:, None]
    local, precision = passed[0] / passed[1], _at(tp, vertices)[:, None] / called
    cuts = np.unique([0, *vertices, len(fp) - 1])
    inside = cuts[1:] <= vertices[:, None]
    # What moving the threshold gains, for each unit by which a row leaves the target unmet.
    gain = (local - precision) * (1 if top else 1 / local) * (shares[:, None] - inside)
    negative, positive = top * gain - inside * precision, gain + inside * (1 - precision)
    return Influence((negative / called, positive / called), cuts)


def _of_rates(
    fp: Array, tp: Array, vertices: np.ndarray, a: np.ndarray, b: np.ndarray
) -> Influence:
    """The influences on a·FPR + b·TPR at each vertex."""
    cuts = np.unique([0, *vertices, len(fp) - 1])
    flagged = cuts[1:] <= vertices[:, None]
    negative, positive = (
        (flagged - _at(trace, vertices)[:, None] / total) * factor[:, None] / total
        for trace, total, factor in ((fp, float(fp[-1]), a), (tp, float(tp[-1]), b))
    )
    return Influence((negative, positive), cuts)
