"""A statistic of each of many groups or scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpudisc.metrics.estimates import Estimate, percent
from gpudisc.metrics.roc.table import RocTable
from gpudisc.report.plots import style
from gpudisc.results import label_text

MOST_NAMED = 120  # lines that are each named; of more, every so many are
MOST_LINES = 1000  # of more groups, the histogram of their values is drawn
_NAMES = {"auc": "AUC", "gini": "Gini", "ks": "KS", "average_precision": "average precision"}


def roc_table(
    table: RocTable,
    ax: Axes | None = None,
    statistic: str = "auc",
    overall: Sequence[Estimate] = (),
) -> Axes:
    """A line for each group, or for each score if there are no groups.

    `overall` has each score's estimate on all rows, for a line above those.
    """
    name, values = _NAMES[statistic], table[statistic]
    ends = np.array([table["auc_low"], table["auc_high"]])
    ends = {"auc": ends, "gini": 2 * ends - 1}.get(statistic, ends * np.nan)
    keys = list(table._keys.values()) or [np.fromiter(table.scores, object)]
    series = table.scores if table._keys else [None]
    # By series: the value, the low end and the high end on each line.
    figures = np.vstack([values, ends]).reshape(3, -1, len(series)).transpose(2, 0, 1)
    figures, lines = figures[: len(style.COLOURS)], len(keys[0])
    if lines > MOST_LINES:
        ax = style.axes(ax, name, f"{'groups' if table._keys else 'scores'}, of {lines:,}")
        _histograms(ax, figures[:, 0], series)
    else:
        size = style.SIZE[0], max(style.SIZE[1], height(lines, len(figures)))
        ax = style.axes(ax, name, size=size)
        names = [", ".join(map(label_text, key)) for key in zip(*keys, strict=True)]
        if overall:
            first = np.array([[one.value, one.low, one.high] for one in overall[: len(figures)]])
            figures, names = np.dstack([first, figures]), ["all rows", *names]
        _lines(ax, figures, series, names)
        if statistic in ("auc", "gini"):
            ax.set_xlabel(f"{name}, with {percent(table.level)} intervals")
    if len(series) > 1:
        title = f"first {len(figures)} of {len(series):,}" if len(figures) < len(series) else None
        place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2}
        ax.legend(**place, title=title, fontsize="small", frameon=False)
    return ax


def height(lines: int, series: int) -> float:
    """The inches that give room to every named line."""
    named = 0 if lines > MOST_LINES else min(lines, MOST_NAMED)
    return 1 + (named + 1) * (0.14 + 0.05 * min(series, len(style.COLOURS)))


def _lines(ax: Axes, figures: np.ndarray, series: Sequence[Any], names: list[str]) -> None:
    """Every group keeps its place, since a gap in a run of months would not be noticed."""
    step = -(-len(names) // MOST_NAMED)
    labels = style.plain_labels(series[: len(figures)], 20)
    for place, (label, (value, low, high)) in enumerate(zip(labels, figures, strict=True)):
        down = np.arange(len(names)) + 0.6 * (place - (len(labels) - 1) / 2) / len(labels)
        look: dict[str, Any] = {"color": style.colour(place), "rasterized": step > 1}
        ax.hlines(down, low, high, linewidth=1.3 / step**0.5, **look)
        ax.plot(value, down, style.marker(place), ms=5 / step**0.5, label=label, **look)
    ax.set_yticks(range(0, len(names), step), style.plain_labels(names[::step], 24))
    ax.set_ylim(len(names) - 0.5, -0.5)


def _histograms(ax: Axes, values: np.ndarray, series: Sequence[Any]) -> None:
    edges = np.histogram_bin_edges(values[~np.isnan(values)], 50)
    labels = style.plain_labels(series[: len(values)], 20)
    for place, (label, own) in enumerate(zip(labels, values, strict=True)):
        ax.stairs(np.histogram(own, edges)[0], edges, label=label, **style.line(place))
