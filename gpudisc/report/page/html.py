"""The report of `evaluate` and `roc`: the finding, the curves and one table, then the details."""

import math
import os
from collections.abc import Iterator
from typing import Any

from gpudisc import __version__
from gpudisc.metrics.estimates import Estimate, percent, quietly
from gpudisc.models.summaries import LogisticSummary
from gpudisc.report import text
from gpudisc.report.findings import Assessment, Findings
from gpudisc.report.page.curves import ScoreCurves, score_curves
from gpudisc.report.page.features import shown_classes, summarise_features
from gpudisc.report.page.pictures import gallery
from gpudisc.report.page.rendering import MOST_COLUMNS, figure, write_page
from gpudisc.report.plots.style import COLOURS
from gpudisc.report.text import TextTable
from gpudisc.text import cell

MOST_MODELS = 12  # whose coefficients are shown

_CALIBRATION: dict[Any, str] = {
    "brier": "Brier score",
    "intercept": "intercept (ideally 0)",
    "slope": "slope (ideally 1)",
}


def write_report(findings: Findings, path: str | os.PathLike[str]) -> None:
    """Write the findings as one HTML file."""
    drawn, assessments = score_curves(findings), findings.overall.assessments
    fitted = [one for one in assessments if one.model]
    tables = text.tables(findings)
    bootstrapped = tables["aucs"] if findings.setting.replicates else []
    content = {
        "findings": findings,
        "setting": findings.setting,
        "headline": text.headline(findings),
        "used": dict(text.used(findings)) | {"Version": f"gpudisc {__version__}"},
        "results": [_ranking_table(findings), *tables["tests"], *tables["optimism"]],
        "pooled": any(
            one.curve and abs(one.auc.value - one.curve.auc) > 1e-9 for one in assessments
        ),
        "remarks": text.remarks(findings),
        "gallery": gallery(findings, drawn),
        "segments": tables["segments"],
        "decisions": tables["decisions"],
        "curve_tables": [*bootstrapped, *_curve_tables(findings, drawn)],
        "features": summarise_features(findings),
        "classes": shown_classes(findings),
        "colours": COLOURS,
        "models": [table for one in fitted[:MOST_MODELS] for table in _model_tables(one)],
        "model_count": len(fitted),
        "most_models": MOST_MODELS,
    }
    write_page("page.html", content, path)


def _ranking_table(findings: Findings) -> TextTable:
    """The AUC, Gini and KS of each model or score. Of many classes there is only the AUC."""
    level, rows = findings.setting.level, []
    for one in findings.overall.assessments:
        auc = one.auc.value, one.auc.low, one.auc.high
        row: list[Any] = [one.label, _over_interval(*auc)]
        if one.curve:
            with quietly():
                ks = one.curve.interval("ks", level)
            low = math.nan if math.isnan(one.auc.low) else ks.low  # as with too few clusters
            gini = (2 * end - 1 for end in auc)
            row += [_over_interval(*gini), _over_interval(ks.value, low, ks.high)]
        rows.append(row)
    names = ["AUC", "Gini", "KS"][: len(rows[0]) - 1]
    title = f"{'AUC, Gini and KS' if len(names) > 1 else 'AUC'}, with {percent(level)} intervals"
    return TextTable(title, ["model" if findings.has_models else "score", *names], rows)


def _over_interval(value: float, low: float, high: float) -> tuple[str, str]:
    return f"{value:.4f}", f"{low:.4f} to {high:.4f}" * math.isfinite(high - low)


def _interval(estimate: Estimate) -> str:
    value, low, high = estimate.value, estimate.low, estimate.high
    return figure(value) + f" ({cell(low)} to {cell(high)})" * math.isfinite(high - low)


def _model_tables(one: Assessment) -> Iterator[TextTable]:
    """What `summary()` prints, but for the class means, which the table of features has."""
    assert one.model is not None
    summary: Any = one.model.summary()
    if isinstance(summary, LogisticSummary):
        error = "sandwich s.e." if summary.sandwich else "std. error"
        columns = summary.estimates, summary.standard_errors, summary.z, summary.pvalues
        rows = [
            [term, b, se, z, text.pvalue(p)] if se < math.inf else [term, "dropped", *[None] * 3]
            for term, b, se, z, p in zip(summary.terms, *columns, strict=True)
        ]
        title = "log-odds of {1} against {0}".format(*summary.classes.tolist())
        yield TextTable(f"{one.name}: {title}", ["", "estimate", error, "z", "p"], rows)
        fit = [summary.null_deviance, summary.deviance, summary.aic]
        yield TextTable(f"{one.name}: fit", ["null deviance", "residual deviance", "AIC"], [fit])
        return
    labels = [str(label) for label in summary.classes.tolist()]
    yield TextTable(f"{one.name}: priors", ["", *labels], [["prior", *summary.priors]])
    if summary.scalings is not None:
        scalings = zip(summary.features, summary.scalings[:, :MOST_COLUMNS].tolist(), strict=True)
        rows = [[feature, *row] for feature, row in scalings]
        axes = [f"LD{axis + 1}" for axis in range(summary.scalings.shape[1])]
        shares = [["proportion of trace", *summary.explained_variance_ratio]] * (len(axes) > 1)
        yield TextTable(f"{one.name}: linear discriminants", ["", *axes], shares + rows)


def _curve_tables(findings: Findings, drawn: list[ScoreCurves]) -> Iterator[TextTable]:
    best = max(drawn, key=lambda one: one.curve.auc)
    subject = "class" if best.assessment is None else "model" if findings.has_models else "score"
    group = findings.overall
    rows = [
        [one.name, *(_interval(group.shown(one.calibration.interval(k))) for k in _CALIBRATION)]
        for one in drawn
        if one.calibration
    ]
    if rows:
        level = percent(findings.setting.level)
        title = "Calibration" + f", with {level} intervals" * group.intervals
        yield TextTable(title, [subject, *_CALIBRATION.values()], rows)
    if best.assessment:
        gains = best.gains
        columns = gains.depth, gains.rows, gains.positives, gains.rate, gains.lift, gains.gain
        rows = [
            [f"{depth:.1%}", size, positives, f"{rate:.2%}", f"{lift:.2f}", f"{gain:.1%}"]
            for depth, size, positives, rate, lift, gain in zip(*columns, strict=True)
        ]
        header = ["top share of rows", "rows", "positives", "rate", "lift", "found so far"]
        yield TextTable(f"Gains of {best.name}, in tenths of the rows", header, rows)
