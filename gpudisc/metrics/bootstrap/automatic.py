"""What `method="auto"` does for each statistic of a curve.

The percentile interval fails where replicates cannot vary as new samples would: with few
positives, at a maximum, and beyond the last row of a class. Each remedy here builds on
`uncertainty`, and fades as the sample grows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpudisc.inputs.arrays import to_host
from gpudisc.metrics.bootstrap import intervals
from gpudisc.metrics.classification.proportions import Tally
from gpudisc.metrics.estimates import MIN_SE, normal_quantile
from gpudisc.metrics.roc import measures
from gpudisc.metrics.roc.measures import Best, Measure, TargetRate
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.metrics.uncertainty import (
    SECOND_ORDER,
    SELECTION,
    Contrast,
    Uncertainty,
    leverage,
    rate_step,
    student_quantile,
)

BIAS = 1.5  # replicates show only part of the bias of a statistic that is not smooth
MISSED_PEAK = 0.5826  # how far a random walk's maximum is under Brownian motion's, in steps
FEW_GRADES = 50  # up to which a threshold moves in jumps
KS_METHOD = "score interval, allowing for the choice of threshold"


class Peak(NamedTuple):
    """A curve's greatest gap. At its threshold, (1 + KS)/2 is the mean of the two classes' rates.

    The choice of that threshold biases it upward, by a share of its standard error that falls as
    the cube root of KS's distance from chance.
    """

    ks: float
    vertex: int
    se: float
    uncertainty: Uncertainty  # of that mean
    selection: float  # that share

    @classmethod
    def of(cls, curve: Ranked) -> "Peak":
        reductions = curve.reduce(measures.KolmogorovSmirnov.request)
        best, (negatives, positives) = reductions.best[0, 0], reductions.totals[0, 0]
        gaps = abs(best[:, 1] / positives - best[:, 0] / negatives)
        ks, vertex = float(gaps.max()), int(best[gaps.argmax(), 2])
        return cls.at(ks, curve.tally(vertex), vertex)

    @classmethod
    def at(cls, ks: float, tally: Tally, vertex: int = 0) -> "Peak":
        """From the confusion table at its threshold."""
        rates = [measures.PROPORTIONS[name](*np.eye(4)) for name in ("sensitivity", "specificity")]
        variance, uncertainty = tally.uncertainty(rates)
        nearness = min(uncertainty.step**0.5 / ks, 1.0) if ks else 1.0
        return cls(ks, vertex, 2 * variance**0.5, uncertainty, SELECTION * nearness ** (1 / 3))

    def bounds(self, level: float) -> tuple[float, float]:
        """The ends of KS's interval. The lower one is at a greater z."""
        ks, _, _, uncertainty, selection = self
        z, mean = normal_quantile(level) + selection, (1 + ks) / 2
        low = ks - 2 * uncertainty.reach(mean, student_quantile(z, uncertainty.df))
        high = 2 * uncertainty.bounds(mean, level)[1] - 1
        return float(np.maximum(low, 0.0)), float(high)


def ks_interval(curve: Ranked, level: float) -> tuple[float, float, float, float]:
    """KS, the ends of its interval, and its standard error."""
    peak = Peak.of(curve)
    return peak.ks, *peak.bounds(level), peak.se


def is_graded(curve: Ranked) -> bool:
    """Whether the score is in a few grades, which hold several rows each."""
    return len(curve.table.scores) <= min(FEW_GRADES, sum(curve.sizes) / 2)


def band_level(curve: Ranked, pointwise: float, level: float, points: int) -> float:
    """The level of each point. Bonferroni's is enough, and a grade's jumps need all of it."""
    bonferroni = 1 - (1 - level) / points
    return bonferroni if is_graded(curve) else min(pointwise, bonferroni)


def _unequal_selection(curves: list[Ranked]) -> float:
    """How much more the choice of threshold flatters the first curve's KS than the second's.

    A score in a few grades has few chances to peak. What it misses of a continuous score's bias
    grows with the noise of the gap across a grade, until it is all of that bias.
    """
    peaks, missed = [Peak.of(curve) for curve in curves], []
    for curve, peak in zip(curves, peaks, strict=True):
        around = slice(max(peak.vertex - 1, 0), peak.vertex + 2)
        steps = [
            np.diff(to_host(t[around] / t[-1])) for t in (curve.traces.fp[0], curve.traces.tp[0])
        ]
        missed.append(MISSED_PEAK * np.sqrt(np.dot(curve.row_shares, steps).mean()))
    first, second = (peak.selection * peak.se for peak in peaks)
    return float(np.clip(missed[1] - missed[0], -second, first))


def plausible_vertices(curve: Ranked, rule: Best, best: int, level: float) -> np.ndarray:
    """The first and the last vertex that is not significantly worse than the best.

    Two thresholds differ only on the rows between them. Half a row of each class is added to
    those, since a stretch that holds no positive in the sample may hold some in the population.
    """
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    gain, cost = rule.costs or (1 / float(tp[-1]), 1 / float(fp[-1]))
    negative, positive = curve.row_weights * [cost, gain] * curve.design_effect
    won, lost = gain * (tp - tp[best]), cost * (fp - fp[best])
    variance = abs(won) * positive + abs(lost) * negative + (positive**2 + negative**2) / 2
    t = float(student_quantile(normal_quantile(level), curve.uncertainty.df))
    plausible = ((lost - won) ** 2 <= t * t * variance).nonzero()[0]
    return np.concatenate([to_host(plausible[:1]), to_host(plausible[-1:])])


def uncertainty_of(curve: Ranked, measure: Measure, variance: np.ndarray) -> Uncertainty:
    """Of each of a statistic's values, from their replicates' variance on a scale of [0, 1]."""
    area = curve.uncertainty
    if isinstance(measure, measures.Area):  # which keeps what few clusters add to the textbook's
        added = area.variance - curve.variance
        return replace(area, variance=variance * (1 + 1 / max(area.df, 1)) + added)
    row_step = measure.row_step(curve)
    share = 1 / (1 + area.df) if curve.n_clusters else 0.0
    df = np.maximum(1 / np.maximum(row_step, share) - 1, 1)
    factor = (1 + 1 / df) * (1 + SECOND_ORDER * max(share - max(curve.row_shares), 0))
    step = rate_step(row_step * curve.design_effect, row_step, share)
    return Uncertainty(variance * factor, step, df)


def contrast(
    curves: list[Ranked], measure: Measure, values: np.ndarray, replicates: np.ndarray
) -> Contrast:
    """The first curve's statistic less the second's, from replicates (replicates, 2, 1)."""
    least, most = measure.bounds
    variances = replicates.var(axis=0, ddof=1) / (most - least) ** 2
    raised = variances * leverage(max(curves[0].row_shares), min(curves[0].sizes))
    bias = hidden = 0.0
    if isinstance(measure, measures.Proportion) and isinstance(measure.rule, TargetRate):
        # Replicates cannot show a threshold past the last row, and a wrong grade is a bias.
        ends = np.array([_over_thresholds(c, measure, measure.rule, 0.95)[:, 0] for c in curves])
        jumps = np.array([max(own, key=abs) for own in values - ends])
        raised = np.maximum(raised, (jumps[:, None] / normal_quantile(0.95)) ** 2)
        bias = float(jumps @ [is_graded(curves[0]), -is_graded(curves[1])])
    terms = [uncertainty_of(c, measure, v)[0] for c, v in zip(curves, raised, strict=True)]
    gaps = replicates[:, 0] - replicates[:, 1]
    variance = float(gaps.var(ddof=1))
    if not variance >= MIN_SE**2:
        variance = 0.0
    if isinstance(measure, measures.KolmogorovSmirnov):
        bias = _unequal_selection(curves)
        if variance:  # The best threshold hides about one row's error from the replicates.
            hidden = max(curves[0].row_shares) ** 2
    elif isinstance(measure, measures.AveragePrecision):
        bias = BIAS * float(gaps.mean() - (values[0, 0] - values[1, 0]))
        # A negative that outranks every positive lowers the precision at each of them.
        positive = curves[0].row_shares[1]
        step = positive * np.log1p(1 / positive)
        terms = [replace(term, step=max(term.step, step)) for term in terms]
    return Contrast(
        weights=np.array([1.0, -1.0]) * (most - least),
        values=((values[:, 0] - least) / (most - least)).clip(0, 1),
        terms=Uncertainty.stacked(terms),
        variances=variances[:, 0],
        variance=variance,
        bias=bias,
        hidden=hidden,
    )


def from_replicates(
    curve: Ranked, measure: Measure, value: np.ndarray, replicates: np.ndarray, level: float
) -> np.ndarray:
    """The hull of the percentile interval and of the score interval, with and without the bias."""
    least, most = measure.bounds
    uncertainty = uncertainty_of(
        curve, measure, replicates.var(axis=0, ddof=1) / (most - least) ** 2
    )
    if isinstance(measure, measures.Area):  # which has no bias
        scaled = (value - least) / (most - least)
        return least + (most - least) * np.array(uncertainty.bounds(scaled, level))
    unbiased = value - BIAS * (replicates.mean(axis=0) - value)
    centres = ((np.array([value, unbiased]) - least) / (most - least)).clip(0, 1)
    scored = np.concatenate(uncertainty.bounds(centres, level))
    candidates = [least + (most - least) * scored, intervals.percentile(replicates, level)]
    if isinstance(measure, measures.Proportion) and isinstance(measure.rule, TargetRate):
        candidates.append(_over_thresholds(curve, measure, measure.rule, level))
    stacked = np.concatenate(candidates)
    return np.array([np.fmin.reduce(stacked), np.fmax.reduce(stacked)])


def _over_thresholds(
    curve: Ranked, measure: measures.Proportion, rule: TargetRate, level: float
) -> np.ndarray:
    """The statistic at the strictest and the laxest threshold that may truly meet the target.

    That threshold is a quantile of one class, which its order statistics bound. If too few rows
    are expected beyond it, they do not, and the interval runs to the end of the range.
    """
    share = curve.row_shares[rule.axis]
    clustered = share * curve.design_effect
    reach = normal_quantile(level) * np.sqrt(rule.rates * (1 - rule.rates) * clustered)
    ends = []
    for rates, beyond, limit in (
        (rule.rates + reach, rule.rates, 0.0),
        (rule.rates - reach - share, 1 - rule.rates, 1.0),
    ):
        moved = replace(measure, rule=replace(rule, rates=rates.clip(0, 1)))
        found = moved.of(curve)
        unbounded = beyond ** (1 / share) > 1 - level
        # The other rate falls as the target rises. A predictive value may go either way.
        limits = [limit] if measure.name in ("sensitivity", "specificity") else [0.0, 1.0]
        ends += [np.where(unbounded, end, found) for end in limits]
    return np.array(ends)
