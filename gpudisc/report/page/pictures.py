"""The report's pictures with their captions."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gpudisc.errors import InputError
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import Schema
from gpudisc.metrics.estimates import percent
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.scoring import Model
from gpudisc.report import plots
from gpudisc.report.findings import Assessment, Findings
from gpudisc.report.page.curves import ScoreCurves, best_assessments
from gpudisc.report.page.rendering import MARGINS, SIZE, Picture, drawing, picture
from gpudisc.report.plots import groups, models, scatters, style
from gpudisc.report.plots.sampling import PlotSample, balanced_sample, sample_size
from gpudisc.report.segments import SegmentFindings

MOST_SINGLE = 3  # models or scores that have pictures of their own
RARE = 0.15  # prevalence under which calibration is drawn on square-root axes


class Gallery(NamedTuple):
    """The pictures that suit some findings."""

    curves: list[Picture]  # the ROC curves first
    decisions: list[Picture]
    classes: list[Picture]


def gallery(findings: Findings, score_curves: list[ScoreCurves]) -> Gallery:
    with drawing():
        drawn = _overlaid(findings, score_curves), _decisions(findings), _classes(findings)
        return Gallery(*map(list, drawn))


def _overlaid(findings: Findings, score_curves: list[ScoreCurves]) -> Iterator[Picture]:
    setting, total, first = findings.setting, len(findings.overall.assessments), score_curves[0]
    level, which = percent(setting.level), ""
    if first.assessment is None:
        total, name = len(findings.labels.classes), best_assessments(findings, 1)[0].name
        which = f" Each class is set against the rest, by its probability under {name}."
    if len(score_curves) < total:
        order = "of highest AUC" if first.assessment else "largest classes"
        which += f" The {len(score_curves)} {order} are shown, of {total:,}."

    def curves(ax: Axes) -> None:
        for one in score_curves:
            band = one.assessment and one.assessment.bootstrap
            point = one.assessment and one.assessment.confusion
            plots.roc(one.curve, ax, label=one.name, band=band, level=setting.level, point=point)

    caption = "The nearer the top left corner, the better. The diagonal is chance."
    caption += f" Bands are pointwise {level} bootstrap intervals." * bool(setting.replicates)
    if first.assessment and first.assessment.confusion:
        caption += " Dots mark the decisions at the threshold."
    if first.assessment and abs(first.assessment.auc.value - first.curve.auc) > 1e-9:
        caption += " The folds are pooled here, where the tables average their AUCs."
    yield picture("ROC curves", caption + which, curves)
    yield picture(
        "Gains",
        "The share of the positives found by taking the highest-ranked rows first." + which,
        lambda ax: [plots.gains(one.curve.gains(200), ax, label=one.name) for one in score_curves],
    )
    if calibrated := [
        (k, one.name, one.calibration) for k, one in enumerate(score_curves) if one.calibration
    ]:
        root = all(np.average(c.observed, weights=c.rows) < RARE for *_, c in calibrated)
        yield picture(
            "Calibration",
            "What happened against what was predicted, in tenths of the rows"
            + f", with {level} intervals" * findings.overall.intervals
            + ". True probabilities lie on the diagonal."
            + " Both axes are on a square-root scale." * root
            + which,
            lambda ax: [
                plots.calibration(c, ax, label=n, root=root, **style.line(k))
                for k, n, c in calibrated
            ],
        )
    if findings.segments and len(findings.segments.unassessed) < len(findings.segments):
        yield _segments(findings, findings.segments)


def _segments(findings: Findings, segments: SegmentFindings) -> Picture:
    overall = [one.auc for one in findings.overall.assessments]
    caption = f"With {percent(findings.setting.level)} intervals."
    if len(segments.unassessed):
        caption += " An empty line is a segment that could not be assessed."
    if len(segments) > groups.MOST_LINES:
        caption = f"How the AUCs of the {len(segments):,} segments are spread."
    elif len(segments) >= groups.MOST_NAMED:
        caption += f" All {len(segments):,} segments are drawn, and some are named."
    return picture(
        f"AUC by {findings.setting.by}",
        caption,
        lambda ax: plots.roc_table(segments.table, ax, overall=overall),
        (SIZE[0], max(SIZE[1], groups.height(len(segments), len(overall)))),
        margins=None,
    )


def _decisions(findings: Findings) -> Iterator[Picture]:
    if findings.setting.positive is None:
        for one in best_assessments(findings, MOST_SINGLE):
            caption = "The rows of each true class, shaded by the share given each prediction."
            draw = partial(plots.confusion, one.confusion)
            yield picture(f"{one.name}: confusion matrix", caption, draw, margins=None)
        return
    # Models share a scale, so the best stands for all. Each column of scores has its own scale.
    for one in best_assessments(findings, 1 if findings.has_models else MOST_SINGLE):
        yield _densities(one, findings)
        yield _tradeoff(one, findings.setting.costs)


def _densities(one: Assessment, findings: Findings) -> Picture:
    classes, positive = findings.labels.classes.tolist(), findings.setting.positive
    place = classes.index(positive)
    other = len(classes) == 2
    rest = (classes[1 - place], style.colour(1 - place)) if other else ("the rest", style.GREY)
    look = {"labels": (rest[0], positive), "colors": (rest[1], style.colour(place))}
    scale = (
        f"log-odds of {style.plain_label(positive)}"
        if one.model
        else style.plain_label(one.name, 36)
    )
    return picture(
        f"{one.name}: scores by class",
        f"Rows to the {'left' if one.lower else 'right'} of a cut-off are called positive. "
        "Each class has an area of 1, however few its rows.",
        lambda ax: one.curve.plot(ax, kind="density", point=one.cutoff, **look).set_xlabel(scale),
    )


def _tradeoff(one: Assessment, costs: tuple[float, float] | None) -> Picture:
    prices = {"cost_fp": costs[0], "cost_fn": costs[1]} if costs else {}
    return picture(
        f"{one.name}: the choice of threshold",
        f"What each threshold would give. The {'cost per row' if costs else 'error rate'} "
        "is on the right-hand axis.",
        partial(
            one.curve.plot, kind="threshold", point=one.cutoff, log_odds=bool(one.model), **prices
        ),
        margins=(0.62, 0.52, 0.78, 0.16),
    )


def _classes(findings: Findings) -> Iterator[Picture]:
    best = sorted(findings.overall.assessments, key=lambda one: -one.auc.value)
    fitted = [one.model for one in best if one.model]
    sample, positive = _sampler(findings), findings.setting.positive
    gaussian = next((model for model in fitted if isinstance(model, GaussianModel)), None)
    # The features may have too few independent directions for the canonical axes.
    if gaussian and positive is None:
        caption = "The direction that best parts the classes. Each class has an area of 1."
        with suppress(InputError):
            draw = partial(models.density, gaussian, sample(gaussian))
            yield picture("The first discriminant axis", caption, draw)
    if gaussian:
        caption = "The classes and their fitted centres, in standard deviations within a class."
        with suppress(InputError):
            draw = partial(models.canonical, gaussian, sample(gaussian))
            yield picture("The canonical plane", caption, draw)
    for one in best_assessments(findings, MOST_SINGLE):
        if one.model and one.model.schema.width > 1:
            caption = "Shading shows the class that is predicted"
            caption += " when the other features are at their means" * (one.model.schema.width > 2)
            model = one.model if positive is None else one.model.deciding(positive, one.threshold)
            draw = partial(models.regions, model, sample(one.model))
            yield picture(
                f"{one.name}: decision regions", f"{caption}.", draw, margins=(0.86, *MARGINS[1:])
            )
    whole = sample(max(fitted, key=lambda model: model.schema.width, default=None))
    if (count := len(whole.features)) > 1:
        noun = "features" if fitted else "scores"
        caption = f"The {scatters.PAIRED} {noun} that best part the classes alone, of {count:,}. "
        caption = caption * (count > scatters.PAIRED) + "Each one's histograms are on the diagonal."
        draw = partial(scatters.pairs, whole)
        yield picture(f"Pairs of {noun}", caption, draw, (SIZE[0], 4.9), (0.82, 0.62, 0.05, 0.05))


def _sampler(findings: Findings) -> Callable[[Model | None], PlotSample]:
    """A function that gives one sample of the evaluated rows, as a model or else `roc` sees it."""
    held, weights, labels = findings.evaluated, findings.row_weights, findings.labels
    rows = np.arange(len(labels.codes)) if held is None else np.flatnonzero(held)
    width = sum(len(c.classes) if isinstance(c, Labels) else 1 for c in findings.columns.values())
    own = None if weights is None else weights[rows]
    kept, stands_for = balanced_sample(
        labels.codes[rows], own, len(labels.classes), sample_size(width)
    )
    rows, made = rows[kept], {}

    def sample(model: Model | None) -> PlotSample:
        schema = model.schema if model else Schema(tuple(findings.columns), (None,) * width)
        if schema not in made:
            columns = [findings.columns[name] for name in schema.names or ()]
            values = Design(schema, len(labels.codes), None, columns).block(rows)
            classes = labels.classes.tolist()
            made[schema] = PlotSample(
                schema.features, values, classes, labels.codes[rows], stands_for
            )
        return made[schema].of_classes(model.classes.tolist()) if model else made[schema]

    return sample
