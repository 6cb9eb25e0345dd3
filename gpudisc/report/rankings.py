"""The scores that the report draws, each with its curve, gains and calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.metrics.curve import Roc, roc
from gpudisc.metrics.estimates import quietly
from gpudisc.metrics.gains import Gains
from gpudisc.metrics.odds import expit
from gpudisc.metrics.reliability import Calibration, calibration
from gpudisc.report.findings import Assessment, Findings
from gpudisc.report.plots.style import COLOURS
from gpudisc.threads import parallel_map

MOST_RANKINGS = len(COLOURS)


@dataclass(frozen=True)
class Ranking:
    """A model's or a column's scores; or, of many classes, the best model's for one of them."""

    name: str
    curve: Roc
    gains: Gains
    calibration: Calibration | None  # None where the scores are not probabilities
    assessment: Assessment | None  # None for one class against the rest


def leading(findings: Findings, count: int) -> list[Assessment]:
    """The assessments of highest AUC, in their own order."""
    assessments = findings.overall.assessments
    best = sorted(assessments, key=lambda one: -one.auc.value)[:count]
    return [one for one in assessments if one in best]


def rankings(findings: Findings) -> list[Ranking]:
    setting, held = findings.setting, findings.evaluated
    rows = slice(None) if held is None else np.flatnonzero(held)
    given = {"sample_weight": findings.weights, "counts": findings.counts}
    given["cluster"] = findings.clusters
    how: dict[str, Any] = {name: None if v is None else v[rows] for name, v in given.items()}
    how["backend"] = findings.backend
    classes, codes = findings.labels.classes.tolist(), findings.labels.codes[rows]

    def ranking(name: str, curve: Roc, y: Any, p: Any, one: Assessment | None = None) -> Ranking:
        with quietly():  # the tables say what is undefined
            reliability = None if p is None else calibration(y, p, level=setting.level, **how)
        return Ranking(name, curve, curve.gains(), reliability, one)

    if setting.positive is not None:
        y = codes == classes.index(setting.positive)
        best = leading(findings, MOST_RANKINGS)
        return parallel_map(lambda a: ranking(a.name, a.curve, y, _probabilities(a), a), best)
    (one,) = leading(findings, 1)
    assert one.model is not None and one.probabilities is not None
    known, found = one.model.classes.tolist(), []
    weight = np.prod([v[rows] for v in (findings.weights, findings.counts) if v is not None], 0)
    sizes = np.bincount(codes, np.broadcast_to(weight, codes.shape))
    for code in sorted(np.argsort(-sizes, kind="stable")[:MOST_RANKINGS].tolist()):
        if sizes[code]:
            y, p = codes == code, one.probabilities[:, known.index(classes[code])].copy()
            found.append(ranking(str(classes[code]), roc(y, p, **how), y, p))
    return found


def _probabilities(one: Assessment) -> np.ndarray | None:
    assert one.scores is not None
    if one.model:
        return expit(one.scores)
    return one.scores if not one.lower and 0 <= one.scores.min() <= one.scores.max() <= 1 else None
