"""Operating points: the confusion matrix at a threshold, at a target rate, or of least cost."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.inputs.cards import on_own_card
from gpudisc.metrics.bootstrap.statistics import Bootstrap, checked_settings
from gpudisc.metrics.classification.confusion import Confusion, tallied
from gpudisc.metrics.classification.proportions import Tally
from gpudisc.metrics.estimates import MIN_DIFFERENCE, Estimate
from gpudisc.metrics.roc.measures import RATE_TOLERANCE, Best, BestVertex, Proportion, TargetRate
from gpudisc.metrics.roc.ranked import Ranked


@on_own_card
@dataclass(frozen=True)
class ChosenPoint:
    """Bootstrap intervals at a point that `rule` chose, which is chosen again in each replicate."""

    curve: Ranked
    rule: TargetRate | Best
    attained: TargetRate | None = None  # the point's own rate, if it exceeds the target at no cost

    def __call__(
        self, name: str, value: float, level: float, n_resamples: int, rng: Any
    ) -> Estimate | None:
        """The interval of a proportion, or None where the exact interval is the right one."""
        # Every replicate meets the target rate. What is unknown is the true rate at the threshold,
        # and as the threshold is an order statistic, the exact interval holds for that.
        if name == "prevalence" or (isinstance(self.rule, TargetRate) and name == self.rule.held):
            return None
        rule = self.rule if name in ("sensitivity", "specificity") else self.attained or self.rule
        bootstrap = Bootstrap(**checked_settings(n_resamples, rng=rng), _curve=self.curve)
        estimate = bootstrap._scalar([self.curve], Proportion(name, rule), "percentile", level)
        # If the replicates all agree, as under full separation, the exact interval says more.
        width = estimate.high - estimate.low
        return None if width < MIN_DIFFERENCE else replace(estimate, value=value)


def at_vertex(curve: Ranked, vertex: int, threshold: Any) -> Confusion:
    """The confusion matrix at a vertex, which reports `threshold` as its own."""
    sample = curve.sample
    if sample is None or sample.plain:
        ends = curve.table.negatives, curve.table.positives
        flagged = [int(end[vertex - 1]) if vertex else 0 for end in ends]
        matrix = [[size - part, part] for size, part in zip(curve.sizes, flagged, strict=True)]
        return Confusion(np.array(matrix), curve.classes, threshold, Tally.of_counts(matrix))
    tally = Tally.of(2 * sample.codes + curve.flagged(vertex), 4, sample)
    return Confusion(tallied(tally, sample), curve.classes, threshold, tally)


def _chosen_vertex(curve: Ranked, vertex: int, rule: TargetRate | Best) -> Confusion:
    return replace(
        at_vertex(curve, vertex, curve.threshold(vertex)), _chosen=ChosenPoint(curve, rule)
    )


def at_best(curve: Ranked, rule: Best) -> Confusion:
    """The confusion matrix at the best point."""
    vertex = int(BestVertex(rule).of(curve).item())
    return _chosen_vertex(curve, vertex, rule)


def at_target(curve: Ranked, rule: TargetRate) -> Confusion:
    """The confusion matrix at the best point that meets a target rate."""
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    before = int(curve.traces.before(rule.request)[0, 0])
    # From the nearest vertex that meets the target, go on while only that rate improves.
    if rule.axis:
        meets = min(before + 1, len(fp) - 1) if rule.rates[0] > 0 else 0
        vertex = int(fp.searchsorted(fp[meets : meets + 1], "right")[0]) - 1
    else:
        meets, vertex = before, int(tp.searchsorted(tp[before : before + 1])[0])
    if rule.interpolate:
        return _between_vertices(curve, rule, meets)
    result = _chosen_vertex(curve, vertex, rule)
    if vertex == meets:
        return result
    attained = replace(rule, rates=np.array([getattr(result, rule.held)]))
    return replace(result, _chosen=ChosenPoint(curve, rule, attained))


def _between_vertices(curve: Ranked, rule: TargetRate, nearest: int) -> Confusion:
    result = _chosen_vertex(curve, nearest, rule)
    if abs(getattr(result, rule.held) - rule.rates[0]) <= RATE_TOLERANCE:
        return result
    reductions = curve.reduce(rule.request)
    flagged = rule(reductions).ravel()
    matrix = np.column_stack([reductions.totals[0, 0] - flagged, flagged]) * curve.unit
    return replace(result, matrix=matrix, threshold=None)
