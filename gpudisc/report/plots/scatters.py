"""Scatter plots of sampled rows, and the pairs plot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gpudisc.errors import InputError
from gpudisc.report.plots import style
from gpudisc.report.plots.sampling import FEW_VALUES, PlotSample
from gpudisc.report.plots.style import bin_edges, limits

PAIRED = 4  # features in a pairs plot, unless they are named
MOST_PAIRED = 8
_GAP = 0.04  # on each side of a panel, as a share of its cell
_LINE = 56  # characters of the names along a side


def jittered(values: np.ndarray, seed: int) -> np.ndarray:
    """The values, spread a little if they are so few that the points would lie on each other."""
    levels = np.unique(values[np.isfinite(values)])
    if not 1 < len(levels) <= min(FEW_VALUES, len(values) // 4):
        return values
    reach = 0.15 * np.diff(levels).min()
    return values + reach * np.random.default_rng(seed).uniform(-1, 1, len(values))


class _Side(NamedTuple):
    """A feature's name and ticks, beside its row and under its column."""

    name: str
    places: np.ndarray
    texts: list[str]


def points(ax: Axes, sample: PlotSample, x: np.ndarray, y: np.ndarray, area: float = 16) -> None:
    """Draw each row as a marker, sized by its weight. `x` and `y` may hold several panels."""
    rows, sizes = len(sample.codes), sample.sizes
    x, y = x.reshape(-1, rows), y.reshape(-1, rows)
    areas = area * (sample.balanced * sizes[sample.codes]).clip(0.2, 10)
    looks = sample.codes % style.STYLES
    counts = np.bincount(looks)
    # The largest class goes underneath, so that it hides no other.
    for place in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        own = looks == place
        # Markers of one size are stamped from one image, which is many times quicker.
        size = areas[own][:1] if np.ptp(areas[own]) < 1e-6 else np.tile(areas[own], len(x))
        look: dict[str, Any] = {"color": style.colour(place), "marker": style.marker(place)}
        alpha, scale = (0.45, 1) if counts[place] > 300 or rows > 10 * counts.max() else (0.8, 1.7)
        ax.scatter(x[:, own], y[:, own], scale * size, alpha=alpha, lw=0, rasterized=True, **look)


def legend_handles(sample: PlotSample) -> list[Line2D]:
    """The legend's entry for each class that has rows."""
    return [
        Line2D(
            [], [], ls="", marker=style.marker(k), c=style.colour(k), label=style.plain_label(name)
        )
        for k in np.flatnonzero(sample.sizes).tolist()
        for name in sample.classes[k : k + 1]
    ]


def pairs(
    sample: PlotSample, ax: Axes | None = None, features: Sequence[Any] | None = None
) -> Axes:
    """Each class's histograms on the diagonal, and below it each pair of features.

    The panels are cells of a single Axes, which is many times quicker to draw than one for each.
    """
    places = sample.choose_features(features, PAIRED)
    if not 1 <= (count := len(places)) <= MOST_PAIRED:
        raise InputError(f"features has {count:,} names. Give 1 to {MOST_PAIRED}.")
    thinned, sides, spots = sample.thinned, [], []
    ax = style.axes(ax, grid=False, size=(6.4, 6.0))
    for cell, place in enumerate(places):
        values = jittered(thinned.values[:, place], place)
        span = limits(values, thinned.balanced)
        spots.append(np.where(values == values.clip(*span), _within(values, span), np.nan))
        sides.append(_side(sample.features[place], thinned.values[:, place], span, count))
        _histograms(ax, sample, place, span, (cell, count - 1 - cell))
    below = [(column, row) for row in range(count) for column in range(row)]
    if below:
        x = np.array([column + spots[column] for column, _ in below])
        y = np.array([count - 1 - row + spots[row] for _, row in below])
        points(ax, thinned, x, y, 18 / count)
    _frame(ax, sides)
    style.legend(ax, handles=legend_handles(sample))
    return ax


def _within(values: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Where values lie in a cell, from 0 to 1."""
    return _GAP + (1 - 2 * _GAP) * (values.clip(*span) - span[0]) / (span[1] - span[0])


def _side(name: str, values: np.ndarray, span: tuple[float, float], cells: int) -> _Side:
    marks = np.unique(values)
    if len(marks) > 3:
        marks = np.asarray(MaxNLocator(4, steps=[1, 2, 5]).tick_values(*span))
    marks = marks[np.abs(_within(marks, span) - 0.5) < 0.44]
    places, width = _within(marks, span), _LINE // max(cells, 2)
    lines = [style.plain_label(name[:width], 4 * width), style.plain_label(name[width:], width)]
    if len(marks) > 1 and np.ptp(marks) < np.abs(marks[0]) / 200:  # they differ in a late figure
        lines = [style.plain_label(name, width), f"from {marks[0]:.12g}"]
        marks = marks - marks[0]
    return _Side("\n".join(filter(None, lines)), places, list(map(_short, marks.tolist())))


def _short(mark: float) -> str:
    text = f"{mark + 0:.4g}"
    for unit, letter in (1e3, "k"), (1e6, "M"):
        if max(unit, 1e4) <= abs(mark) < 1000 * unit:
            text = f"{mark / unit:.4g}{letter}"
    return text.replace("-", "−")


def _histograms(
    ax: Axes, sample: PlotSample, place: int, span: tuple[float, float], corner: tuple[int, int]
) -> None:
    shown = np.flatnonzero(sample.sizes)
    rows = min(int(sample.sizes[shown].min()), 500)
    edges = bin_edges(sample.thinned.values[:, place], rows, sample.thinned.balanced)
    if len(edges) <= FEW_VALUES + 1:  # whole numbers, whose wide bars would fill the cell
        edges = np.linspace(*span, 12)
    shares = sample.shares(sample.values[:, place], edges)[shown]
    heights = np.pad((0.85 * shares / (shares.max() or 1)).repeat(2, axis=1), ((0, 0), (1, 1)))
    x = corner[0] + _within(edges, span).repeat(2)
    colours = [style.colour(k) for k in shown.tolist()]
    outlines = [np.column_stack([x, corner[1] + _GAP + height]) for height in heights]
    fills = [(colour, 0.2) for colour in colours]
    shapes = PolyCollection(outlines, facecolors=fills, edgecolors=colours, lw=1)
    ax.add_collection(shapes).set_rasterized(len(shown) > style.STYLES)


def _frame(ax: Axes, sides: list[_Side]) -> None:
    count = len(sides)
    box = np.array([(0, 0), (0, 1), (1, 1), (1, 0), (0, 0)]) * (1 - 2 * _GAP) + _GAP
    boxes = [box + np.array([x, y]) for x in range(count) for y in range(count - x)]
    ax.add_collection(LineCollection(boxes, colors=style.GREY, linewidths=0.6, alpha=0.6))
    ax.spines[:].set_visible(False)
    # The top row holds only a histogram, whose height is not on the feature's scale.
    for axis, shown in (ax.xaxis, sides), (ax.yaxis, sides[:0:-1]):
        places = [cell + place for cell, side in enumerate(shown) for place in side.places]
        axis.set_ticks(places, [text for side in shown for text in side.texts], size="x-small")
    size = "small" if count < PAIRED else "x-small"
    look: dict[str, Any] = {"textcoords": "offset points", "size": size, "ha": "center"}
    upright: dict[str, Any] = look | {"rotation": 90, "rotation_mode": "anchor", "va": "bottom"}
    for cell, side in enumerate(sides):
        ax.annotate(side.name, (cell + 0.5, _GAP), (0, -20), va="top", **look)
        if cell:
            ax.annotate(side.name, (_GAP, count - cell - 0.5), (-36, 0), **upright)
    ax.set(xlim=(_GAP * 0.9, count), ylim=(_GAP * 0.9, count))
