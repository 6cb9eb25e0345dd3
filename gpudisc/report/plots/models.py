"""Plots of a fitted model with labelled rows: densities, the canonical plane and regions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gpudisc.backends.choice import choose
from gpudisc.backends.shared.dense import Linear
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import to_host
from gpudisc.inputs.options import one_of
from gpudisc.inputs.sources import Data
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import LinearModel, fit_lda
from gpudisc.models.options import Options
from gpudisc.models.scoring import Model, score_rows
from gpudisc.report.plots import scatters, style
from gpudisc.report.plots.sampling import POINTS, PlotSample, balanced_sample, sample_size
from gpudisc.report.plots.scatters import jittered
from gpudisc.report.plots.style import bin_edges, limits
from gpudisc.report.plots.thresholds import histograms

KINDS = "density", "canonical", "regions", "pairs"
GRID = 120  # points along each side; the boundaries are interpolated between them
MOST_CELLS = 2**22  # points × classes
_CERTAIN = 1e6  # log-odds for a threshold of 0 or 1, since contours need finite values


def model(
    fitted: Model,
    X: Any,
    y: Any,
    kind: str | None = None,
    ax: Axes | None = None,
    *,
    features: Sequence[Any] | None = None,
    threshold: float | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    backend: str = "auto",
) -> Axes:
    """One of `KINDS`; by default the densities of two classes, or the canonical plane of more."""
    if kind is None:
        kind = "density" if 1 in (len(fitted.classes) - 1, fitted.schema.width) else "canonical"
    if one_of(kind, "kind", KINDS) in KINDS[:2] and features is not None:
        raise InputError('features is for kind="regions" and kind="pairs". Name one of those.')
    if threshold is not None or positive is not None:
        positive = fitted.positive if positive is None else positive
        fitted = fitted.deciding(positive, fitted.threshold if threshold is None else threshold)
    data = Data(X, y, sample_weight, counts, schema=fitted.schema, owner=fitted.name)
    # Scoring refuses a bad row wherever it is, and not only if it happens to be sampled.
    width = fitted.schema.width
    total = Linear(np.zeros(width), np.ones((1, width)), np.zeros(1))
    score_rows(X, fitted.schema, total, "raw", backend=backend, owner=fitted.name)
    sample = _sample(fitted, data)
    if kind == "pairs":
        return scatters.pairs(sample, ax, features)
    if kind == "regions":
        return regions(fitted, sample, ax, features)
    return density(fitted, sample, ax) if kind == "density" else canonical(fitted, sample, ax)


def _sample(fitted: Model, data: Data) -> PlotSample:
    """A sample of the rows, with the model's features and classes."""
    classes, size, parts = fitted.classes.tolist(), sample_size(fitted.schema.width), []
    for _, batch in data.batches():
        labels, codes = batch.labels.classes.tolist(), to_host(batch.labels.codes)
        share = max(POINTS, size * len(codes) // data.features.rows)
        rows, weights = balanced_sample(codes, to_host(batch.weights), len(labels), share)
        values = to_host(batch.design.under(fitted.schema).block(rows)).astype(float)
        part = PlotSample(fitted.features, values, labels, codes[rows], weights)
        if unknown := sorted({labels[k] for k in np.flatnonzero(part.sizes)} - set(classes)):
            raise InputError(
                f"y has {listed(unknown)}, but {fitted.name} was fitted to {listed(classes)}. "
                "Give rows of those classes."
            )
        parts.append((values, part.of_classes(classes).codes, weights))
    values, codes, weights = map(np.concatenate, zip(*parts, strict=True))
    if len(codes) == 0:
        raise InputError("Every row has a weight of zero. Give some a positive weight.")
    return PlotSample(fitted.features, values, classes, codes, weights)


def density(fitted: Model, sample: PlotSample, ax: Axes | None = None) -> Axes:
    """Each class on the log-odds, with the cut-off; more than two on the first canonical axis."""
    cutoff = None
    if len(fitted.classes) == 2:
        place = 1 if fitted.positive is None else sample.classes.index(fitted.positive)
        engine = choose("auto", "score", sample.values.size, sample.values)
        values = engine.score(sample.values, fitted.scorer, "log_odds", np.dtype(float))
        values, cutoff = to_host(values) * (1 if place else -1), cutoff_of(fitted)
        name = f"log-odds of {style.plain_label(sample.classes[place])}"
    else:
        lda = _linear(fitted)
        values, name = (sample.values - lda.scorer.centre) @ lda.scalings[:, 0], _axis_name(lda, 0)
    sizes = sample.sizes
    edges = bin_edges(values, int(sizes[sizes > 0].min()), sample.balanced)
    shares = sample.shares(values, edges)
    classes = [(sample.classes[k], style.colour(k), shares[k]) for k in sizes.nonzero()[0].tolist()]
    return histograms(style.axes(ax, name, "density"), edges, classes, cutoff)


def canonical(fitted: Model, sample: PlotSample, ax: Axes | None = None) -> Axes:
    """The rows and the fitted centroids on the first two canonical axes."""
    lda, thinned = _linear(fitted), sample.thinned
    if len(lda.whitener) < 2:
        raise InputError('A plane needs two independent features. Use kind="density".')
    axes, second = lda.scalings[:, :2], "largest remaining component"
    if axes.shape[1] == 1:
        axes = np.column_stack([axes, _remaining(lda)])
    else:
        second = _axis_name(lda, 1)
    (x, y), centroids = (((v - lda.scorer.centre) @ axes).T for v in (thinned.values, lda.means))
    x, y = jittered(x, 0), jittered(y, 1)
    ax = style.axes(ax, _axis_name(lda, 0), second)
    scatters.points(ax, thinned, x, y)
    look: dict[str, Any] = {"marker": "X", "edgecolors": "black", "zorder": 3}
    colours = [style.colour(k) for k in range(len(lda.means))]
    area = 130 if len(colours) <= style.MOST_ENTRIES else 50
    ax.scatter(centroids[0], centroids[1], area, colours, **look)
    shares = np.append(thinned.balanced, np.ones(len(colours)))
    ax.set_xlim(limits(np.append(x, centroids[0]), shares))
    ax.set_ylim(limits(np.append(y, centroids[1]), shares))
    centroid = Line2D([], [], ls="", marker="X", ms=9, c="white", mec="black", label="centroid")
    keys = scatters.legend_handles(thinned)
    style.legend(ax, "top", [*keys, centroid], total=len(keys))
    return ax


def regions(
    fitted: Model, sample: PlotSample, ax: Axes | None = None, features: Sequence[Any] | None = None
) -> Axes:
    """The region of each class under the rows, with any other features held at their means."""
    pair = sample.choose_features(features, 2)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError('Decision regions need two features. Give two, or use kind="density".')
    thinned = sample.thinned
    x, y = (jittered(thinned.values[:, place], place) for place in pair)
    side = min(GRID, int((MOST_CELLS / len(fitted.classes)) ** 0.5))
    across, up = (np.linspace(*limits(values, thinned.balanced), side) for values in (x, y))
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    scores = class_scores(fitted, pair, grid).reshape(-1, side, side)
    xlabel, ylabel = (style.plain_label(sample.features[place], 36) for place in pair)
    ax = style.axes(ax, xlabel, ylabel, grid=False)
    second, best = np.partition(scores, -2, axis=0)[-2:]
    areas = np.bincount(scores.argmax(axis=0).ravel())
    shaded = int(np.count_nonzero(areas))
    for k in np.argsort(-areas)[: min(shaded, style.STYLES)].tolist():
        lead = scores[k] - np.where(scores[k] == best, second, best)
        region = ax.contourf(across, up, lead, [0, np.inf], colors=[(style.colour(k), 0.14)])
        region.set(edgecolor="#444444", linewidth=0.9, antialiased=True, zorder=1.5)
    scatters.points(ax, thinned, x, y)
    # The regions' outer edges fall just outside the view, leaving only the boundaries between them.
    ax.set(xlim=across[[1, -2]], ylim=up[[1, -2]])
    keys = scatters.legend_handles(thinned)
    note = f"; the {style.STYLES} largest regions are shaded" if shaded > style.STYLES else ""
    style.legend(ax, "best" if len(keys) <= len(style.COLOURS) else "top", keys, note=note)
    return ax


def cutoff_of(fitted: Model) -> float:
    """The log-odds from which the model calls a row positive."""
    threshold = 0.5 if fitted.threshold is None else fitted.threshold
    with np.errstate(divide="ignore"):
        return float(np.log(threshold) - np.log1p(-threshold))


def class_scores(fitted: Model, pair: list[int], grid: np.ndarray) -> np.ndarray:
    """Scores of shape (classes, points). At each point the model predicts the highest class.

    The model is first restricted to the plane, so that the work does not grow with the features.
    """
    scorer, means = fitted.scorer, fitted.means
    origin = means[0] + np.average(means - means[0], axis=0, weights=fitted.counts)
    steps = np.vstack([(grid - origin[pair]).T, np.ones(len(grid))])
    if isinstance(scorer, Linear):
        at_origin = scorer.weights @ (origin - scorer.centre) + scorer.offsets
        scores = np.column_stack([scorer.weights[:, pair], at_origin]) @ steps
        scores = np.vstack([np.zeros(len(grid)), scores]) if len(scores) == 1 else scores
    else:
        at_origin = scorer.factors @ (origin - scorer.centres)[:, :, None]
        roots = np.linalg.qr(np.concatenate([scorer.factors[:, :, pair], at_origin], axis=2), "r")
        scores = scorer.offsets[:, None] - ((roots @ steps) ** 2).sum(axis=1) / 2
    if fitted.threshold is not None:
        place = fitted.classes.tolist().index(fitted.positive)
        others = np.delete(scores, place, axis=0)
        lead = scores[place] - np.logaddexp.reduce(others) - cutoff_of(fitted)
        scores[place] = others.max(axis=0) + lead.clip(-_CERTAIN, _CERTAIN)
    return scores


def _linear(fitted: Model) -> LinearModel:
    """The LDA, with all its axes, of the rows that a model was fitted to."""
    if not isinstance(fitted, GaussianModel):
        raise InputError(f"{fitted.name} has no canonical axes. Use LDA or QDA for this picture.")
    if isinstance(fitted, LinearModel) and fitted.parameters["n_components"] is None:
        return fitted
    shrinkage, covariance = fitted.parameters["shrinkage"], fitted.parameters["covariance"]
    return fit_lda(fitted.moments, Options(fitted.priors, shrinkage, covariance))


def _axis_name(lda: LinearModel, axis: int) -> str:
    share = f" ({lda.explained[axis]:.1%} of the separation)"
    return f"LD{axis + 1}" + share * (len(lda.explained) > 1)


def _remaining(lda: LinearModel) -> np.ndarray:
    """The first principal axis of the standardized features with LD1 removed, at unit variance."""
    covariance, first = lda.covariance, lda.scalings[:, 0]
    scale = np.where(lda.whitener.any(axis=0), np.sqrt(np.abs(covariance.diagonal())), math.inf)
    along = covariance @ first
    left = (covariance - np.outer(along, along)) / scale / scale[:, None]
    best_assessments = np.linalg.eigh(left).eigenvectors[:, -1]
    axis = best_assessments * np.sign(best_assessments[np.abs(best_assessments).argmax()]) / scale
    axis -= first * (along @ axis)
    return axis / np.sqrt(axis @ covariance @ axis)
