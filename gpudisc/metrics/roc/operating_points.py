"""Operating points: the confusion matrix at a threshold, at a target rate, or of least cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.inputs.cards import on_own_card
from gpudisc.metrics.bootstrap.statistics import Bootstrap, checked_settings
from gpudisc.metrics.classification.confusion import Confusion, tallied
from gpudisc.metrics.estimates import (
    Estimate,
    normal_cdf,
    normal_quantile,
    quietly,
    warn_unreliable,
)
from gpudisc.metrics.roc.measures import (
    RATE_TOLERANCE,
    Best,
    BestVertex,
    Proportion,
    TargetRate,
    budgets,
    probe_request,
)
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.metrics.uncertainty import SELECTION


@on_own_card
@dataclass(frozen=True)
class ChosenPoint:
    """The intervals at a point that `rule` chose from the data."""

    curve: Ranked
    rule: TargetRate | Best
    attained: TargetRate | None = None  # the point's own rate, if it exceeds the target at no cost

    def __call__(
        self,
        name: str,
        fixed: Callable[[float], Estimate],
        level: float,
        n_resamples: int,
        rng: Any,
    ) -> Estimate:
        """`fixed` gives the interval, at any level, of a threshold that was set beforehand."""
        bootstrap = Bootstrap(**checked_settings(n_resamples, rng=rng), _curve=self.curve)
        exact = fixed(level)
        if isinstance(self.rule, Best):
            # The choice flatters every rate, but may move the share of flagged rows either way.
            with quietly():
                wide = fixed(min(2 * normal_cdf(normal_quantile(level) + SELECTION) - 1, 1 - 1e-15))
            high = wide.high if name == "detection_prevalence" else exact.high
            method = f"{exact.method}, allowing for the choice of threshold"
            return replace(exact, low=wide.low, high=high, method=method)
        # Every replicate meets the target rate. What is unknown is the true rate at the threshold,
        # and as the threshold is an order statistic, the exact interval holds for that.
        if name == self.rule.held:
            return exact
        rules = [self.rule]
        if self.attained and name not in ("sensitivity", "specificity"):
            rules.append(self.attained)  # so that the interval holds at the target and at the point
        found = [bootstrap._estimate(Proportion(name, rule), "auto", level) for rule in rules]
        low, high = np.fmin(found[0].low, found[-1].low), np.fmax(found[0].high, found[-1].high)
        return replace(found[-1], value=exact.value, low=float(low), high=float(high))


def at_vertex(curve: Ranked, vertex: int, threshold: Any) -> Confusion:
    """The confusion matrix at a vertex, which reports `threshold` as its own."""
    tally, sample = curve.tally(vertex), curve.sample
    matrix = tally.rows.reshape(2, 2).astype(np.int64) if sample is None else tallied(tally, sample)
    return Confusion(matrix, curve.classes, threshold, tally)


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


def at_top(curve: Ranked, top: Any) -> Confusion:
    """The most rows that a budget allows. The outcomes have no say in the threshold."""
    vertex = int(curve.traces.before(probe_request(budgets(top, curve.total), "flagged"))[0, 0])
    return at_vertex(curve, vertex, curve.threshold(vertex))


def at_precision(curve: Ranked, precision: float) -> Confusion:
    """The best recall that meets a precision, with as few false positives as it can have."""
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    meets = tp * (1 + RATE_TOLERANCE) >= precision * (tp + fp)
    vertex = int(tp.searchsorted((tp * meets).max(keepdims=True))[0])
    if not vertex:
        warn_unreliable(
            f"No threshold reaches a precision of {precision:g}, so no row is called positive."
        )
    return at_vertex(curve, vertex, curve.threshold(vertex))
