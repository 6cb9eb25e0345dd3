"""The ROC curve, gains and calibration of each score that the report draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.metrics.classification.calibration import Calibration, calibration
from gpudisc.metrics.classification.gains import Gains
from gpudisc.metrics.estimates import expit, quietly
from gpudisc.metrics.roc.curve import Roc, roc
from gpudisc.report.findings import Assessment, Findings
from gpudisc.report.plots.style import COLOURS
from gpudisc.threads import parallel_map

MOST_CURVES = len(COLOURS)


@dataclass(frozen=True)
class ScoreCurves:
    """The curves of a model or a column of scores. With many classes, those of one class."""

    name: str
    curve: Roc
    gains: Gains
    calibration: Calibration | None  # None where the scores are not probabilities
    assessment: Assessment | None  # None for one class against the rest


def best_assessments(findings: Findings, count: int) -> list[Assessment]:
    """The assessments of highest AUC, in their own order."""
    assessments = findings.overall.assessments
    best = sorted(assessments, key=lambda one: -one.auc.value)[:count]
    return [one for one in assessments if one in best]


def score_curves(findings: Findings) -> list[ScoreCurves]:
    """The curves of the best scores or, with many classes, of the best model's largest classes."""
    setting, held = findings.setting, findings.evaluated
    rows = slice(None) if held is None else np.flatnonzero(held)
    given = {"sample_weight": findings.weights, "counts": findings.counts}
    given["cluster"] = findings.clusters if findings.overall.intervals else None
    how: dict[str, Any] = {name: None if v is None else v[rows] for name, v in given.items()}
    how["backend"] = findings.backend
    classes, codes = findings.labels.classes.tolist(), findings.labels.codes[rows]

    def curves_of(
        name: str, curve: Roc, y: Any, p: Any, one: Assessment | None = None
    ) -> ScoreCurves:
        with quietly():  # the tables say what is undefined
            reliability = None if p is None else calibration(y, p, level=setting.level, **how)
        reliability = reliability and findings.overall.shown(reliability)
        return ScoreCurves(name, curve, curve.gains(), reliability, one)

    if setting.positive is not None:
        y = codes == classes.index(setting.positive)
        best = best_assessments(findings, MOST_CURVES)
        return parallel_map(lambda a: curves_of(a.name, a.curve, y, _probabilities(a), a), best)
    (one,) = best_assessments(findings, 1)
    assert one.model is not None and one.probabilities is not None
    known, found = one.model.classes.tolist(), []
    weights = findings.row_weights
    sizes = np.bincount(codes, None if weights is None else weights[rows])
    for code in sorted(np.argsort(-sizes, kind="stable")[:MOST_CURVES].tolist()):
        if sizes[code]:
            y, p = codes == code, one.probabilities[:, known.index(classes[code])].copy()
            found.append(curves_of(str(classes[code]), roc(y, p, **how), y, p))
    return found


def _probabilities(one: Assessment) -> np.ndarray | None:
    assert one.scores is not None
    if one.model:
        return expit(one.scores)
    return one.scores if not one.lower and 0 <= one.scores.min() <= one.scores.max() <= 1 else None
