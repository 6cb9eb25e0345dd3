"""Sampled rows as points: in a plane, and in every pair of a few features.

A sample of labelled rows that is small enough to draw, and in which no class is rare.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.labels.numbers import each_chunk
from gpudisc.report.plots import style
from gpudisc.report.plots.style import bin_edges, limits

MOST_ROWS = 100_000  # enough for smooth histograms
MOST_CELLS = 2**22
POINTS = 2400  # in a scatter plot, where more would only hide each other
FEW_VALUES = 6  # a feature with no more is jittered, and is the last to be chosen


def sample_size(width: int) -> int:
    return max(POINTS, min(MOST_ROWS, MOST_CELLS // max(width, 1)))


def sample(
    codes: np.ndarray, weights: np.ndarray | None, classes: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, shared equally between the classes, and the weight that each stands for.

    Within a class a row's chance follows its weight (Poisson sampling). The draws are seeded.
    """

    def tally(rows: slice) -> np.ndarray:
        if weights is None:
            return np.array([np.bincount(codes[rows], minlength=classes)] * 2)
        parts = weights[rows] > 0, weights[rows]
        return np.array([np.bincount(codes[rows], part, classes) for part in parts])

    counts, totals = sum(each_chunk(tally, len(codes)), np.zeros((2, classes)))
    quota = max(size // max(int(np.count_nonzero(counts)), 1), 1)
    # The weight that one drawn row stands for; none in a class that is kept whole.
    strides = np.where(counts > quota, totals / quota, 0)

    def draw(rows: slice) -> np.ndarray:
        luck = np.random.default_rng([size, rows.start]).random(rows.stop - rows.start)
        luck *= strides.take(codes[rows])
        return rows.start + np.flatnonzero(luck < (1 if weights is None else weights[rows]))

    kept = np.concatenate(each_chunk(draw, len(codes)))
    return kept, np.maximum(1.0 if weights is None else weights[kept], strides[codes[kept]])


@dataclass(frozen=True)
class Scene:
    """The sampled rows. A class keeps its place, and so its colour, even if it has none."""

    features: list[str]
    values: np.ndarray  # (rows, features)
    classes: list[Any]
    codes: np.ndarray
    weights: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.classes))

    @cached_property
    def balanced(self) -> np.ndarray:
        """Each row's share of its class's weight. By these, no rare class is an outlier."""
        return self.weights / np.bincount(self.codes, self.weights)[self.codes]

    @cached_property
    def few(self) -> "Scene":
        """The rows that a scatter plot shows."""
        rows, weights = sample(self.codes, self.weights, len(self.classes), POINTS)
        return replace(self, values=self.values[rows], codes=self.codes[rows], weights=weights)

    def of_classes(self, classes: list[Any]) -> "Scene":
        """The rows of those classes, coded by their places there."""
        if classes == self.classes:
            return self
        places = {label: place for place, label in enumerate(classes)}
        codes = np.array([places.get(label, -1) for label in self.classes])[self.codes]
        kept = codes >= 0
        return Scene(self.features, self.values[kept], classes, codes[kept], self.weights[kept])

    def shares(self, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """(classes, bins): each class's share in each of some equal bins."""
        bins, inside = len(edges) - 1, (values >= edges[0]) & (values < edges[-1])
        places = ((values[inside] - edges[0]) / (edges[-1] - edges[0]) * bins).astype(int)
        cells = self.codes[inside].astype(int) * bins + places.clip(0, bins - 1)
        return np.bincount(cells, self.balanced[inside], len(self.classes) * bins).reshape(-1, bins)

    def chosen(self, features: Sequence[Any] | None, count: int) -> list[int]:
        """The places of `features`, or else of the `count` that best part the classes alone."""
        if features is None:
            return np.argsort(-self.few._separations, kind="stable")[:count].tolist()
        if isinstance(features, str) or not np.iterable(features):
            raise InputError(f"features is {quoted(features)}. Give a list of names or places.")
        return [self._place(feature) for feature in features]

    def _place(self, feature: Any) -> int:
        if isinstance(feature, str) and feature in self.features:
            return self.features.index(feature)
        if isinstance(feature, int | np.integer) and 0 <= feature < len(self.features):
            return int(feature)
        raise InputError(
            f"There is no feature {quoted(feature)}. Give one of {listed(self.features)}, "
            "or its place from 0."
        )

    @cached_property
    def _separations(self) -> np.ndarray:
        """The share of each feature's variance in rank that lies between the classes.

        To that, 1 is added if the feature varies at all, and 1 more if it has many values.
        """
        share, separations = self.balanced, np.zeros(len(self.features))
        for place, column in enumerate(self.values.T):
            _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
            if len(counts) > 1:
                ranks = (counts.cumsum() - counts / 2)[levels]
                ranks -= np.average(ranks, weights=share)
                means = np.bincount(self.codes, share * ranks)
                separations[place] = means @ means / (share @ ranks**2) + 1
                separations[place] += len(counts) > FEW_VALUES
        return separations


def jittered(values: np.ndarray, seed: int) -> np.ndarray:
    """The values, spread a little if they are so few that the points would lie on each other."""
    levels = np.unique(values[np.isfinite(values)])
    if not 1 < len(levels) <= min(FEW_VALUES, len(values) // 4):
        return values
    reach = 0.15 * np.diff(levels).min()
    return values + reach * np.random.default_rng(seed).uniform(-1, 1, len(values))


PAIRED = 4  # features in a pairs plot, unless they are named
MOST_PAIRED = 8
_GAP = 0.04  # on each side of a panel, as a share of its cell
_LINE = 56  # characters of the names along a side


class _Side(NamedTuple):
    """A feature's name and ticks, beside its row and under its column."""

    name: str
    places: np.ndarray
    texts: list[str]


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
    few, sides, spots = scene.few, [], []
    ax = style.axes(ax, grid=False, size=(6.4, 6.0))
    for cell, place in enumerate(places):
        values = jittered(few.values[:, place], place)
        span = limits(values, few.balanced)
        spots.append(np.where(values == values.clip(*span), _within(values, span), np.nan))
        sides.append(_side(scene.features[place], few.values[:, place], span, count))
        _histograms(ax, scene, place, span, (cell, count - 1 - cell))
    below = [(column, row) for row in range(count) for column in range(row)]
    if below:
        x = np.array([column + spots[column] for column, _ in below])
        y = np.array([count - 1 - row + spots[row] for _, row in below])
        points(ax, few, x, y, 18 / count)
    _frame(ax, sides)
    style.legend(ax, handles=keys(scene))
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
    lines = [style.literal(name[:width], 4 * width), style.literal(name[width:], width)]
    if len(marks) > 1 and np.ptp(marks) < np.abs(marks[0]) / 200:  # they differ in a late figure
        lines = [style.literal(name, width), f"from {marks[0]:.12g}"]
        marks = marks - marks[0]
    return _Side("\n".join(filter(None, lines)), places, list(map(_short, marks.tolist())))


def _short(mark: float) -> str:
    text = f"{mark + 0:.4g}"
    for unit, letter in (1e3, "k"), (1e6, "M"):
        if max(unit, 1e4) <= abs(mark) < 1000 * unit:
            text = f"{mark / unit:.4g}{letter}"
    return text.replace("-", "−")


def _histograms(
    ax: Axes, scene: Scene, place: int, span: tuple[float, float], corner: tuple[int, int]
) -> None:
    shown = np.flatnonzero(scene.sizes)
    rows = min(int(scene.sizes[shown].min()), 500)
    edges = bin_edges(scene.few.values[:, place], rows, scene.few.balanced)
    if len(edges) <= FEW_VALUES + 1:  # whole numbers, whose wide bars would fill the cell
        edges = np.linspace(*span, 12)
    shares = scene.shares(scene.values[:, place], edges)[shown]
    heights = np.pad((0.85 * shares / (shares.max() or 1)).repeat(2, axis=1), ((0, 0), (1, 1)))
    x = corner[0] + _within(edges, span).repeat(2)
    colours = [style.colour(k) for k in shown.tolist()]
    outlines = [np.column_stack([x, corner[1] + _GAP + height]) for height in heights]
    fills = [(colour, 0.2) for colour in colours]
    shapes = PolyCollection(outlines, facecolors=fills, edgecolors=colours, lw=1)
    ax.add_collection(shapes).set_rasterized(len(shown) > style.LOOKS)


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
