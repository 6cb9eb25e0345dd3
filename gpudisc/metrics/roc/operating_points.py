"""Operating points: the decisions at one place on a curve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.inputs.cards import on_own_card
from gpudisc.metrics.bootstrap.statistics import Bootstrap, measured, single
from gpudisc.metrics.classification.confusion import Confusion, tallied
from gpudisc.metrics.classification.proportions import Tally
from gpudisc.metrics.estimates import LEAST_GAP, Estimate
from gpudisc.metrics.roc.measures import NUDGE, Best, BestVertex, Demand, Proportion
from gpudisc.metrics.roc.ranked import Ranked


@on_own_card
@dataclass(frozen=True)
class Chosen:
    """The intervals at a point that the data chose by `rule`."""

    curve: Ranked
    rule: Demand | Best
    attained: Demand | None = None  # what the point meets, where that beats the demand for free

    def __call__(
        self, name: str, value: float, level: float, n_resamples: int, rng: Any
    ) -> Estimate | None:
        # A demanded rate is the same in every replicate. What is unknown is the true rate at the
        # threshold, an order statistic, for which the exact interval holds.
        if name == "prevalence" or (isinstance(self.rule, Demand) and name == self.rule.held):
            return None
        rule = self.rule if name in ("sensitivity", "specificity") else self.attained or self.rule
        bootstrap = Bootstrap(*Bootstrap.checked(n_resamples, rng, None, None, None), self.curve)
        estimate = single(
            bootstrap._estimate([self.curve], Proportion(name, rule), "percentile", level)
        )
        # Replicates that agree, as under full separation, say less than the exact interval does.
        return None if estimate.high - estimate.low < LEAST_GAP else replace(estimate, value=value)


def at_vertex(curve: Ranked, vertex: int, threshold: Any) -> Confusion:
    sample = curve.sample
    if sample is None or sample.plain:
        ends = curve.table.negatives, curve.table.positives
        flagged = [int(end[vertex - 1]) if vertex else 0 for end in ends]
        matrix = [[size - part, part] for size, part in zip(curve.sizes, flagged, strict=True)]
        return Confusion.of_counts(matrix, curve.classes, threshold)
    tally = Tally.of(2 * sample.codes + curve.flagged(vertex), 4, sample)
    return Confusion(tallied(tally, sample), curve.classes, threshold, tally)


def at_best(curve: Ranked, rule: Best) -> Confusion:
    vertex = int(measured(curve, BestVertex(rule)).item())
    return replace(at_vertex(curve, vertex, curve.threshold(vertex)), _chosen=Chosen(curve, rule))


def at_demand(curve: Ranked, rule: Demand) -> Confusion:
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    before = int(curve.traces.before(rule.request)[0, 0])
    if rule.axis:
        meets = min(before + 1, len(fp) - 1) if rule.rates[0] > 0 else 0
        vertex = int(fp.searchsorted(fp[meets : meets + 1], "right")[0]) - 1
    else:
        meets, vertex = before, int(tp.searchsorted(tp[before : before + 1])[0])
    if rule.interpolate:
        return _on_the_line(curve, rule, meets)
    result = at_vertex(curve, vertex, curve.threshold(vertex))
    attained = replace(rule, rates=np.array([getattr(result, rule.held)]))
    return replace(result, _chosen=Chosen(curve, rule, None if vertex == meets else attained))


def _on_the_line(curve: Ranked, rule: Demand, nearest: int) -> Confusion:
    result = replace(
        at_vertex(curve, nearest, curve.threshold(nearest)), _chosen=Chosen(curve, rule)
    )
    if abs(getattr(result, rule.held) - rule.rates[0]) <= NUDGE:
        return result
    reductions = curve.reduce(rule.request)
    flagged = rule(reductions).ravel()
    matrix = np.column_stack([reductions.totals[0, 0] - flagged, flagged]) * curve.unit
    return replace(result, matrix=matrix, threshold=None)
