"""The look that the plots share, and their axis limits and bins. No global setting is changed."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gpudisc.errors import InputError
from gpudisc.text import printable, short_names

# Okabe and Ito's palette, which stays distinct under colour blindness, without its faint yellow.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"
MARKERS = "o", "^", "s", "D", "v", "P"
DASHES = "-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2))
STYLES = len(COLOURS) * len(MARKERS)  # classes that can be told apart
GREY = "#7a7f87"  # for reference lines, and seen on light and dark alike
SIZE = 5.6, 4.4  # inches
MOST_ENTRIES = 12  # in a legend
_LINE = 64  # characters across a legend
TAIL = 0.003  # the share at either end that may be left out, if it lies far from the rest
LARGEST = 1e300  # matplotlib's arithmetic overflows on larger limits
NARROWEST = 1e-280  # matplotlib takes a narrower range for a single point
# Places along a segment, closest at its ends, where a log or logit axis stretches it most.
_NEAR_ENDS = np.geomspace(1e-9, 0.1, 65)
_ALONG = np.unique(np.concatenate([_NEAR_ENDS, np.linspace(0, 1, 41), 1 - _NEAR_ENDS]))


class _Segments(Line2D):
    """A line whose segments are straight in the data's units, even on axes that are not linear.

    matplotlib joins points by straight lines on the page, so on a log axis the segment from the
    origin would run flat at its full height.
    """

    def draw(self, renderer: Any) -> None:
        points, ax = np.asarray(self.get_xydata()), self.axes
        if ax is None or {ax.get_xscale(), ax.get_yscale()} == {"linear"} or len(points) < 2:
            return super().draw(renderer)
        sloped = np.flatnonzero(np.diff(points, axis=0).all(axis=1))
        places = np.union1d(np.arange(len(points)), sloped[:, None] + _ALONG)
        fine = copy.copy(self)
        fine.stale_callback = None
        fine.set_data(*(np.interp(places, np.arange(len(points)), values) for values in points.T))
        if self.get_markevery() is None:
            fine.set_markevery(places % 1 == 0)
        Line2D.draw(fine, renderer)


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def marker(place: int) -> str:
    return MARKERS[place % len(MARKERS)]


def dashes(place: int) -> Any:
    """A dash pattern. With `colour`, these tell 28 lines apart, even where they overlap."""
    return DASHES[place % len(DASHES)]


def line(place: int) -> dict[str, Any]:
    return {"color": colour(place), "linestyle": dashes(place), "linewidth": 1.7}


def series(ax: Axes, x: Any, y: Any, label: str | None, marked: bool, **own: Any) -> Line2D:
    """Add a line in the next unused style on `ax`. `own` overrides its properties."""
    place = sum(str(drawn.get_gid()).startswith("series-") for drawn in ax.lines)
    look = line(place)
    look.update(marker=marker(place), markersize=4.5, markevery=None if marked else [])
    drawn = ax.add_line(_Segments(x, y, label=label, gid=f"series-{place}", **look))
    drawn.set(**own)
    ax.autoscale_view()
    return drawn


def diagonal(ax: Axes, across: Any) -> None:
    """The line of chance, or of perfect calibration, unless `ax` has it already."""
    if not any(drawn.get_gid() == "diagonal" for drawn in ax.lines):
        x = np.interp(_ALONG, [0, 1], across)
        # As a plain artist, it does not affect the limits.
        ax.add_artist(Line2D(x, _ALONG, color=GREY, linewidth=0.8, zorder=1, gid="diagonal"))


def span(ax: Axes, low: float, high: float) -> None:
    """Show `low` to `high` across, in a way that survives a change to a log scale."""
    ax.update_datalim([(low, 0), (high, 0)], updatey=False)
    ax.margins(x=0)
    ax.autoscale(axis="x")


def square(ax: Axes, top: float = 1, margin: float = 0.02) -> None:
    """Show 0 to `top` on both axes. Fixed limits would not survive a change to a log scale."""
    ax.update_datalim([(0, 0), (top, top)])
    ax.margins(margin)
    ax.autoscale()


def plain_label(value: Any, most: int = 28) -> str:
    """A user's name or label, shortened, in a form that matplotlib draws as it stands."""
    return plain_labels([value], most)[0]


def plain_labels(values: Iterable[Any], most: int = 28) -> list[str]:
    """`plain_label` for each of some names, which stay distinct."""
    texts = short_names((printable(str(value)) for value in values), most)
    # Dollars would start a formula, and a legend would hide a label that starts with "_".
    return ["\u200b" * text.startswith("_") + text.replace("$", r"\$") for text in texts]


def axes(
    ax: Axes | None,
    xlabel: str = "",
    ylabel: str = "",
    grid: bool = True,
    size: tuple[float, float] = SIZE,
) -> Axes:
    """`ax`, or that of a new pyplot figure, labelled and in the shared look."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise InputError(f"ax is of type {type(ax).__name__}. Give one matplotlib Axes, or None.")
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")
    if grid:
        ax.grid(color=GREY, alpha=0.18, linewidth=0.6)
    return ax


def legend(
    ax: Axes,
    place: Any = "upper right",
    handles: Sequence[Any] | None = None,
    total: int = 0,
    note: str = "",
) -> None:
    """Add a legend of `handles`, or else of everything labelled on `ax`.

    The `place` "top" makes room above the data and lays the entries out in rows. If there are too
    many entries, the title gives their `total` and then `note`.
    """
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    if not handles:
        return
    total = total or len(handles)
    title = f"first {MOST_ENTRIES} of {total:,}{note}" if total > MOST_ENTRIES else None
    handles, columns = handles[:MOST_ENTRIES], 1
    if place == "top":
        widest = max(len(str(handle.get_label())) for handle in handles)
        rows = math.ceil(len(handles) / max(_LINE // (widest + 7), 2))
        columns, (low, high) = math.ceil(len(handles) / rows), ax.get_ylim()
        ax.set_ylim(low, low + (high - low) / (0.97 - 0.06 * (rows + bool(title))))
    key = ax.legend(
        handles=handles,
        loc="upper center" if place == "top" else place,
        ncols=columns,
        columnspacing=1.2,
        handletextpad=0.5,
        title=title,
        fontsize="small" if len(handles) <= MOST_ENTRIES // 2 else "x-small",
        title_fontsize="x-small",
        edgecolor="none",
        framealpha=0.85,
    )
    key.set_in_layout(False)


def limits(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """Axis limits that cover the finite values with a margin, leaving out far outliers."""
    finite = np.abs(values) < LARGEST
    if not finite.any():
        return -1.0, 1.0
    values, weights = values[finite], None if weights is None else weights[finite]
    low, high = np.quantile(values, [TAIL, 1 - TAIL], method="inverted_cdf", weights=weights)
    least, most = values.min(), values.max()
    if high > low:
        least, most = max(least, low - (high - low) / 4), min(most, high + (high - low) / 4)
    if least == most:
        margin = max(abs(most) / 10, 0.5)
    else:
        margin = max((most - least) * 0.03, abs(most) * 1e-10, NARROWEST)
    return float(least - margin), float(most + margin)


def bin_edges(values: np.ndarray, rows: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Equal bins over `limits`. Their number suits a class with `rows` rows."""
    bins = int(np.clip(4.5 * rows ** (1 / 3), 16, 80))
    low, high = limits(values, weights)
    if max(-low, high) < 2**40 and (values == np.round(values)).all():
        # Each bin must hold as many whole numbers as the next, or the heights alternate.
        first, last = math.ceil(low), math.floor(high)
        width = max(1, round((last - first) / bins))
        return np.arange(first - 0.5, last + width, width)
    return np.linspace(low, high, bins + 1)
