"""Sampled rows as points: in a plane, and in every pair of a few features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gpudisc.errors import InputError
from gpudisc.report.plots import style
from gpudisc.report.plots.ranges import bin_edges, limits
from gpudisc.report.plots.scene import FEW_VALUES, Scene, jittered

PAIRED = 4  # features in a pairs plot, unless they are named
MOST_PAIRED = 8
_GAP = 0.04  # on each side of a panel, as a share of its cell


def points(ax: Axes, scene: Scene, x: np.ndarray, y: np.ndarray, area: float = 16) -> None:
    """A marker for each row, or for each in every line of `x` and `y`; larger for more weight."""
    rows, sizes = len(scene.codes), scene.sizes
    x, y = x.reshape(-1, rows), y.reshape(-1, rows)
    areas = area * (scene.balanced * sizes[scene.codes]).clip(0.2, 10)
    looks = scene.codes % style.LOOKS
    counts = np.bincount(looks)
    # The largest class goes underneath, so that it hides no other.
    for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        own = looks == place
        # Markers of one size are stamped from one image, which is many times quicker.
        size = areas[own][:1] if np.ptp(areas[own]) < 1e-6 else np.tile(areas[own], len(x))
        look: dict[str, Any] = {"color": style.colour(place), "marker": style.marker(place)}
        alpha, scale = (0.45, 1) if counts[place] > 300 or rows > 10 * counts.max() else (0.8, 1.7)
        ax.scatter(x[:, own], y[:, own], scale * size, alpha=alpha, lw=0, rasterized=True, **look)


def keys(scene: Scene) -> list[Line2D]:
    """The legend's entry for each class that has rows."""
    return [
        Line2D([], [], ls="", marker=style.marker(k), c=style.colour(k), label=style.literal(name))
        for k in np.flatnonzero(scene.sizes).tolist()
        for name in scene.classes[k : k + 1]
    ]


def pairs(scene: Scene, ax: Axes | None = None, features: Sequence[Any] | None = None) -> Axes:
    """Each class's histograms on the diagonal, and below it each pair of features.

    The panels are cells of a single Axes, which is many times quicker to draw than one for each.
    """
    places = scene.chosen(features, PAIRED)
    if not 1 <= (count := len(places)) <= MOST_PAIRED:
        raise InputError(f"features has {count:,} names. Give 1 to {MOST_PAIRED}.")
    few, ticks, spots = scene.few, [], []
    ax = style.axes(ax, grid=False, size=(6.4, 6.0))
    for cell, place in enumerate(places):
        values = jittered(few.values[:, place], place)
        span = limits(values, few.balanced)
        spots.append(
            np.where((values < span[0]) | (values > span[1]), np.nan, _within(values, span))
        )
        _histograms(ax, scene, scene.values[:, place], span, (cell, count - 1 - cell))
        marks = np.unique(few.values[:, place])
        if len(marks) > 3:
            marks = np.asarray(MaxNLocator(4, steps=[1, 2, 5]).tick_values(*span))
        marks = marks[np.abs(_within(marks, span) - 0.5) < 0.44]
        ticks.append((_within(marks, span), _short(marks)))
    below = [(column, row) for row in range(count) for column in range(row)]
    if below:
        x = np.array([column + spots[column] for column, _ in below])
        y = np.array([count - 1 - row + spots[row] for _, row in below])
        points(ax, few, x, y, 18 / count)
    _frame(ax, [scene.features[place] for place in places], ticks)
    style.legend(ax, handles=keys(scene))
    return ax


def _within(values: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Where values lie in a cell, from 0 to 1."""
    return _GAP + (1 - 2 * _GAP) * (values.clip(*span) - span[0]) / (span[1] - span[0])


def _short(marks: np.ndarray) -> list[str]:
    """The ticks in the fewest figures that tell them apart."""
    for figures in range(3, 18):
        texts = [
            f"{mark / 1000:.{figures}g}k"
            if 1e4 <= abs(mark) < 1e6
            else f"{mark + 0:.{figures + 1}g}"
            for mark in marks.tolist()
        ]
        if len(set(texts)) == len(texts):
            break
    return [text.replace("-", "−") for text in texts]


def _histograms(
    ax: Axes, scene: Scene, values: np.ndarray, span: tuple[float, float], corner: tuple[int, int]
) -> None:
    shown = np.flatnonzero(scene.sizes)[: style.LOOKS]
    edges = bin_edges(values, min(int(scene.sizes[shown].min()), 500), scene.balanced)
    if len(edges) <= FEW_VALUES + 1:  # whole numbers, whose wide bars would fill the cell
        edges = np.linspace(*span, 12)
    shares = scene.shares(values, edges)[shown]
    heights = np.pad((0.85 * shares / (shares.max() or 1)).repeat(2, axis=1), ((0, 0), (1, 1)))
    x = corner[0] + _within(edges, span).repeat(2)
    colours = [style.colour(k) for k in shown]
    outlines = [np.column_stack([x, corner[1] + _GAP + height]) for height in heights]
    fills = [(colour, 0.2) for colour in colours]
    ax.add_collection(PolyCollection(outlines, facecolors=fills, edgecolors=colours, lw=1))


def _frame(ax: Axes, names: list[str], ticks: list[tuple[np.ndarray, list[str]]]) -> None:
    count = len(names)
    box = np.array([(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)]) * (1 - 2 * _GAP) + _GAP
    boxes = [box + np.array([x, y]) for x in range(count) for y in range(count - x)]
    ax.add_collection(LineCollection(boxes, colors=style.GREY, linewidths=0.6, alpha=0.6))
    ax.spines[:].set_visible(False)
    names = [style.literal(name, 72 // max(count, 2)) for name in names]
    # The top row holds only a histogram, whose height is not on the feature's scale.
    for axis, cells in (ax.xaxis, range(count)), (ax.yaxis, range(1, count)):
        starts = {cell: cell if axis is ax.xaxis else count - 1 - cell for cell in cells}
        axis.set_ticks(
            [start + mark for cell, start in starts.items() for mark in ticks[cell][0]],
            [text for cell in cells for text in ticks[cell][1]],
            size="x-small",
        )
    look: dict[str, Any] = {"textcoords": "offset points", "size": "small", "ha": "center"}
    for cell, name in enumerate(names):
        ax.annotate(name, (cell + 0.5, _GAP), (0, -30), **look)
        if cell:
            ax.annotate(
                name, (_GAP, count - cell - 0.5), (-42, 0), rotation=90, va="center", **look
            )
    ax.set(xlim=(_GAP * 0.9, count), ylim=(_GAP * 0.9, count))
