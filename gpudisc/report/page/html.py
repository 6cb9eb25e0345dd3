"""The HTML report: one file that needs nothing else, and runs no script."""

import math
import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from gpudisc.files import replacing
from gpudisc.metrics.estimates import Estimate, percent
from gpudisc.models.summaries import LogisticSummary
from gpudisc.report import text
from gpudisc.report.findings import Assessment, Findings
from gpudisc.report.page.curves import ScoreCurves, score_curves
from gpudisc.report.page.features import shown_classes, summarise_features
from gpudisc.report.page.pictures import gallery
from gpudisc.report.plots.style import COLOURS
from gpudisc.report.text import TextTable
from gpudisc.text import cell, printable, shortened

MOST_BYTES = 2_900_000
MOST_ITEMS = 4096  # in any table or list; cut by a third until the page is small enough
MOST_COLUMNS = 24
MOST_MODELS = 12  # whose coefficients are shown

_CALIBRATION: dict[Any, str] = {
    "brier": "Brier score",
    "intercept": "intercept (ideally 0)",
    "slope": "slope (ideally 1)",
}
_TEMPLATES = Environment(
    loader=PackageLoader("gpudisc.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(cell=cell, printable=printable)


def write_report(findings: Findings, path: str | os.PathLike[str]) -> None:
    """Write the findings as a page of under 3 MB. The page says what it leaves out to fit."""
    drawn = score_curves(findings)
    fitted = [one for one in findings.overall.assessments if one.model]
    content = {
        "findings": findings,
        "setting": findings.setting,
        "headline": text.headline(findings),
        "used": text.used(findings),
        "remarks": text.remarks(findings),
        "features": summarise_features(findings),
        "classes": shown_classes(findings),
        "colours": COLOURS,
        "models": [(one, list(_model_tables(one))) for one in fitted[:MOST_MODELS]],
        "model_count": len(fitted),
        "tables": [*text.tables(findings), *_curve_tables(findings, drawn)],
        "gallery": gallery(findings, drawn),
    }
    most = MOST_ITEMS
    while (page := _rendered(content, most)) is None:
        most = most * 2 // 3
    with replacing(path) as draft:
        draft.write_bytes(page)


def _rendered(content: dict[str, Any], most: int) -> bytes | None:
    """The page with at most `most` items in each list, or None as soon as it grows too large."""
    template, page = _TEMPLATES.get_template("page.html"), bytearray()
    name = partial(_shortened, most=min(120, 20 + most))
    sentence = partial(_shortened, most=min(1500, 200 + 10 * most))
    limits = {"most": most, "columns": min(MOST_COLUMNS, 4 + most)}
    for part in template.generate(content | limits, name=name, sentence=sentence):
        page += part.encode(errors="backslashreplace")
        if len(page) > MOST_BYTES and most:
            return None
    return bytes(page)


def _shortened(value: Any, most: int) -> str:
    shown = printable(shortened(value, most)) if isinstance(value, str) else _figure(value)
    return shortened(shown, most)


def _figure(value: Any) -> str:
    """A value as the terminal shows it, but with no more decimals than a reader wants."""
    if not isinstance(value, float):
        return cell(value)
    if math.isnan(value):
        return "undefined"
    if value.is_integer() and abs(value) < 1e15:
        return cell(int(value))
    return f"{value:.2f}" if 10 <= abs(value) < 1000 else cell(value)


def _interval(estimate: Estimate) -> str:
    value, low, high = estimate.value, estimate.low, estimate.high
    return _figure(value) + f" ({cell(low)} to {cell(high)})" * math.isfinite(high - low)


def _model_tables(one: Assessment) -> Iterator[TextTable]:
    """What `summary()` prints."""
    assert one.model is not None
    summary: Any = one.model.summary()
    if isinstance(summary, LogisticSummary):
        error = "sandwich s.e." if summary.sandwich else "std. error"
        columns = summary.estimates, summary.standard_errors, summary.z, summary.pvalues
        rows = [
            [term, b, se, z, text.pvalue(p)] if se < math.inf else [term, "dropped", *[None] * 3]
            for term, b, se, z, p in zip(summary.terms, *columns, strict=True)
        ]
        title = "Log-odds of {1} against {0}".format(*summary.classes.tolist())
        yield TextTable(title, ["", "estimate", error, "z", "p"], rows)
        fit = [summary.null_deviance, summary.deviance, summary.aic]
        yield TextTable("Fit", ["null deviance", "residual deviance", "AIC"], [fit])
        return
    labels = [str(label) for label in summary.classes.tolist()]
    rows = [["prior", *summary.priors], *_named(summary.features, summary.means.T)]
    yield TextTable("Priors and class means", ["", *labels], rows)
    if summary.scalings is not None:
        rows = _named(summary.features, summary.scalings)
        axes = [f"LD{axis + 1}" for axis in range(summary.scalings.shape[1])]
        shares = [["proportion of trace", *summary.explained_variance_ratio]] * (len(axes) > 1)
        yield TextTable("Coefficients of the linear discriminants", ["", *axes], shares + rows)


def _named(names: list[str], values: np.ndarray) -> list[list[Any]]:
    return [[n, *row] for n, row in zip(names, values[:, :MOST_COLUMNS].tolist(), strict=True)]


def _curve_tables(findings: Findings, drawn: list[ScoreCurves]) -> Iterator[TextTable]:
    best = max(drawn, key=lambda one: one.curve.auc)
    subject = "class" if best.assessment is None else "model" if findings.has_models else "score"
    rows = [
        [one.name, *(_interval(one.calibration.interval(key)) for key in _CALIBRATION)]
        for one in drawn
        if one.calibration
    ]
    if rows:
        title = f"Calibration, with {percent(findings.setting.level)} intervals"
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
