"""Figures over time, and a grid of grades by period."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from gpudisc.report.plots import style

MOST_TICKS = 13  # periods that are named along the axis
MOST_GRADE_TICKS = 24
FLAG = {"marker": "o", "ms": 11, "mfc": "none", "mec": "#b3001b", "mew": 1.6, "ls": "none"}
_SHADES = LinearSegmentedColormap.from_list("excess", [style.colour(0), "#f7f7f7", style.colour(1)])


def name_places(ax: Axes, names: Sequence[str], most: int = MOST_TICKS) -> None:
    """Name the whole numbers across, or some of them at even steps back from the last."""
    places = range(len(names) - 1, -1, -math.ceil(len(names) / most))
    labels = style.plain_labels([names[place] for place in places], 12)
    crowded = len(labels) * max(map(len, labels)) > 50
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(places, labels, **slant)
    ax.set_xlim(-0.5, len(names) - 0.5)


def over_time(
    ax: Axes,
    place: int,
    label: str,
    figures: Sequence[np.ndarray],
    flagged: np.ndarray | None = None,
    reference: Sequence[float] = (),
) -> None:
    """A value for each period with its interval, and the reference's as a line within a band.

    `figures` and `reference` each hold the value and the two ends. NaN leaves a gap.
    """
    value, low, high = figures
    colour, across = (
        style.colour(place),
        np.arange(len(value)) + 0.12 * ((place + 1) // 2 * (-1) ** place),
    )
    ax.vlines(across, low, high, colour, lw=1.1, alpha=0.6)
    size = 4.5 if len(value) <= 60 else 2
    name = style.plain_label(label, 36)
    ax.plot(across, value, marker=style.marker(place), ms=size, color=colour, lw=1.3, label=name)
    if len(reference) and np.isfinite(reference).all():
        ax.axhspan(*reference[1:], color=colour, alpha=0.1, lw=0)
        ax.axhline(reference[0], color=colour, lw=0.9, ls=style.dashes(1))
    if flagged is not None:
        ax.plot(across[flagged], value[flagged], **FLAG)  # type: ignore[arg-type]


def grid(ax: Axes, ratios: np.ndarray, flagged: np.ndarray, grades: Sequence[str]) -> None:
    """Observed over expected, of shape (grades, periods), shaded from a half to double."""
    shades = np.log2(ratios.clip(0.5, 2))
    image = ax.imshow(
        shades, _SHADES, vmin=-1, vmax=1, aspect="auto", origin="lower", interpolation="none"
    )
    down, across = flagged.nonzero()
    ax.plot(across, down, "x", color="black", ms=min(6, 200 / max(ratios.shape)), mew=1.3)
    places = range(0, len(grades), math.ceil(len(grades) / MOST_GRADE_TICKS))
    ax.set_yticks(places, style.plain_labels([grades[place] for place in places], 8))
    bar = ax.figure.colorbar(image, ax=ax, fraction=0.04, pad=0.02)
    bar.set_ticks([-1, 0, 1], labels=["½", "1", "2"], fontsize="small")
    bar.outline.set_visible(False)
