"""What a model decides over the plane of two features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpudisc.backends.scorers import Linear
from gpudisc.errors import InputError
from gpudisc.models.fitted import Model
from gpudisc.report.plots import scatters, style
from gpudisc.report.plots.ranges import limits
from gpudisc.report.plots.scene import Scene, jittered

GRID = 120  # points along each side; the boundaries are interpolated between them
MOST_CELLS = 2**22  # points × classes
_CERTAIN = 1e6  # log-odds for a threshold of 0 or 1, since contours need finite values


def regions(
    fitted: Model, scene: Scene, ax: Axes | None = None, features: Sequence[Any] | None = None
) -> Axes:
    """The region of each class under the rows, with any other features held at their means."""
    pair = scene.chosen(features, 2)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError('Decision regions need two features. Give two, or use kind="density".')
    few = scene.few
    x, y = (jittered(few.values[:, place], place) for place in pair)
    side = min(GRID, int((MOST_CELLS / len(fitted.classes)) ** 0.5))
    across, up = (np.linspace(*limits(values, few.balanced), side) for values in (x, y))
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    scores = class_scores(fitted, pair, grid).reshape(-1, side, side)
    xlabel, ylabel = (style.literal(scene.features[place], 36) for place in pair)
    ax = style.axes(ax, xlabel, ylabel, grid=False)
    second, best = np.partition(scores, -2, axis=0)[-2:]
    areas = np.bincount(scores.argmax(axis=0).ravel())
    for k in np.argsort(-areas)[: min(np.count_nonzero(areas), style.LOOKS)].tolist():
        lead = scores[k] - np.where(scores[k] == best, second, best)
        region = ax.contourf(across, up, lead, [0, np.inf], colors=[(style.colour(k), 0.14)])
        region.set(edgecolor="#444444", linewidth=0.9, antialiased=True, zorder=1.5)
    scatters.points(ax, few, x, y)
    # The regions' outer edges fall just outside the view, leaving only the boundaries between them.
    ax.set(xlim=across[[1, -2]], ylim=up[[1, -2]])
    keys = scatters.keys(few)
    note = f"; the {style.LOOKS} largest regions are shaded" * bool(
        np.count_nonzero(areas) > style.LOOKS
    )
    style.legend(ax, "best" if len(keys) <= len(style.COLOURS) else "top", keys, note=note)
    return ax


def cutoff_of(fitted: Model) -> float:
    """The log-odds from which the model calls a row positive."""
    threshold = 0.5 if fitted.threshold is None else fitted.threshold
    with np.errstate(divide="ignore"):
        return float(np.log(threshold) - np.log1p(-threshold))


def class_scores(fitted: Model, pair: list[int], grid: np.ndarray) -> np.ndarray:
    """(classes, points), of which the greatest is the model's decision.

    The model is first cut down to the plane, so that the work does not grow with the features.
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
