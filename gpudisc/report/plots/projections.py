"""The classes as a projection shows them. Only the sample kept by the fit is drawn."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpudisc.files import replacing
from gpudisc.report.plots.style import GREY, SIZE, axes, colour, dashes, legend, marker, plain_label

if TYPE_CHECKING:
    from gpudisc.projection.result import Projection

BINS = 50
KEY_SIZE = 30  # of a marker in the legend: the points' own are too faint to match
TAIL = 0.02  # of each class, on each side, that may lie outside the picture if it is far off


def projection(result: "Projection", ax: Axes | None = None, **options: Any) -> Axes:
    """The classes on the first two components, or their histograms if there is only one.

    `options` go to matplotlib's `scatter` or `stairs`.
    """
    view = [points[:, :2] for points in result.view]
    labels = [plain_label(label) for label in result.classes.tolist()]
    low, high = _limits(view)
    inside = [points[((low <= points) & (points <= high)).all(axis=1)] for points in view]
    if len(low) == 1:
        ax = axes(ax, _axis(result, 0), "share of the class", grid=False)
        edges = np.histogram_bin_edges([], BINS, (low[0], high[0]))
        for k, points in enumerate(view):
            look = {"color": colour(k), "linestyle": dashes(k), "linewidth": 1.6}
            look["label"] = labels[k]
            ax.stairs(np.histogram(points, edges)[0] / len(points), edges, **look | options)
    else:
        ax = axes(ax, _axis(result, 0), _axis(result, 1), grid=False)
        size = np.clip(12_000 / sum(map(len, view)), 7, 24)
        for k, points in enumerate(inside):
            look = {"color": colour(k), "marker": marker(k), "s": size, "label": labels[k]}
            # Rare classes lie on top.
            look |= {"alpha": 0.6, "linewidths": 0, "zorder": 1 + 1 / result.counts[k]}
            ax.scatter(*points.T, **look | options)
    ax.set_title(f"{result.index} index {result.index_values[0]:.3g}", fontsize="medium")
    if hidden := sum(map(len, view)) - sum(map(len, inside)):
        note = f"{hidden:,} far point{'s' * (hidden > 1)} not shown"
        ax.text(0.01, 0.99, note, transform=ax.transAxes, va="top", color=GREY, fontsize="x-small")
    legend(ax, "best")
    if (key := ax.get_legend()) and len(low) == 2:
        for handle in filter(None, key.legend_handles):
            handle.update({"sizes": [KEY_SIZE], "alpha": 1})
    return ax


def write_views(results: Sequence["Projection"], path: str | os.PathLike[str]) -> None:
    """Draw the projections side by side, in the format that the path's ending names."""
    figure = Figure((SIZE[0] * len(results), SIZE[1]), layout="constrained")
    for place, result in enumerate(results, 1):
        projection(result, figure.add_subplot(1, len(results), place))
    with replacing(path) as draft, rc_context({"svg.fonttype": "none"}):
        figure.savefig(draft, format=os.fspath(path).rpartition(".")[2].lower(), dpi=100)


def _limits(view: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The range of the points, less any so far off that they would squeeze the rest to a dot."""
    bulk = np.vstack([np.quantile(points, [TAIL, 1 - TAIL], axis=0) for points in view])
    reach = np.where(np.ptp(bulk, axis=0) > 0, np.ptp(bulk, axis=0), np.inf)
    points = np.vstack(view)
    near = (bulk.min(axis=0) - reach <= points) & (points <= bulk.max(axis=0) + reach)
    return points.min(0, where=near, initial=np.inf), points.max(0, where=near, initial=-np.inf)


def _axis(result: "Projection", j: int) -> str:
    if result.index in ("fisher", "t") and j >= len(result.classes) - 1:
        return f"component {j + 1}, arbitrary: two classes have one axis"
    best_assessments = result.features[abs(result.standardized[j]).argmax()]
    return f"component {j + 1}, led by {plain_label(best_assessments)}"
