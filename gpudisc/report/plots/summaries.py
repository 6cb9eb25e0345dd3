"""Plots of small results: calibration, gains, confusion, replicates and intervals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, PercentFormatter

from gpudisc.inputs.options import flag
from gpudisc.metrics.classification.calibration import Calibration
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.classification.gains import Gains
from gpudisc.metrics.classification.net_benefit import NetBenefit
from gpudisc.metrics.estimates import BootstrapEstimate, percent
from gpudisc.report.plots import style
from gpudisc.report.plots.style import bin_edges

MOST_MARKERS = 25  # on a line; more would hide it
MOST_WRITTEN = 10  # classes whose counts fit in the cells of a matrix
MOST_NAMED = 30  # classes whose names fit along its sides
_ROOT_TICKS = np.array([0, 0.0001, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1])


def calibration(
    result: Calibration,
    ax: Axes | None = None,
    *,
    label: Any = None,
    root: bool = False,
    **line: Any,
) -> Axes:
    """Observed against expected. `root` spreads out small probabilities, on square-root axes."""
    root = flag(root, "root")
    ax = style.axes(ax, "predicted probability", "observed share of positives")
    top = min(1, 1.1 * np.nanmax([result.expected, result.observed, result.high]))
    top = max(top, ax.dataLim.x1)
    style.diagonal(ax, [0, 1])
    name = "" if label is None else f"{style.plain_label(label)}: "
    name, marked = f"{name}Brier {result.brier:#.3g}", len(result.rows) <= MOST_MARKERS
    order = result.expected.argsort()  # grades may be in any order
    drawn = style.series(ax, result.expected[order], result.observed[order], name, marked, **line)
    drawn.set_clip_on(False)
    ax.vlines(result.expected, result.low, result.high, drawn.get_color(), lw=1, alpha=0.5)
    if root:
        for scale, axis in (ax.set_xscale, ax.xaxis), (ax.set_yscale, ax.yaxis):
            scale("function", functions=(_signed_root, lambda v: v * np.abs(v)))
            axis.set_major_locator(FixedLocator(_spaced(_ROOT_TICKS, np.sqrt(top) / 10)))
            axis.set_major_formatter("{x:g}")
    style.square(ax, top, margin=0)
    style.legend(ax, "upper left")
    return ax


def _signed_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def _spaced(ticks: np.ndarray, gap: float) -> list[float]:
    kept = [0.0]
    for tick in ticks.tolist():
        kept += [tick] * bool(tick**0.5 - kept[-1] ** 0.5 >= gap)
    return kept


def net_benefit(
    result: NetBenefit, ax: Axes | None = None, *, label: Any = "model", **line: Any
) -> Axes:
    """A decision curve with its intervals, beside treating all and treating none."""
    ax, order = style.axes(ax, "threshold probability", "net benefit"), result.thresholds.argsort()
    cuts, everyone = result.thresholds[order], result.treat_all[order]
    if not any(drawn.get_gid() == "treat-all" for drawn in ax.lines):
        look: Any = {"color": style.GREY, "linewidth": 1}
        ax.plot(cuts, everyone, linestyle="--", label="treat all", gid="treat-all", **look)
        ax.axhline(0, label="treat none", **look)
    name, marked = style.plain_label(label), len(cuts) <= MOST_MARKERS
    colour = style.series(ax, cuts, result.net_benefit[order], name, marked, **line).get_color()
    ax.fill_between(cuts, result.low[order], result.high[order], color=colour, alpha=0.15, lw=0)
    top = 1.1 * max(result.high.max(), everyone.max(), 1e-6)
    ax.set_ylim(-top / 4, top)  # The curves plunge far below the range that matters.
    style.legend(ax)
    return ax


def gains(result: Gains, ax: Axes | None = None, *, label: Any = None, **line: Any) -> Axes:
    """The share of the positives found against the share of the rows, highest ranks first."""
    ax = style.axes(ax, "share of rows, highest ranks first", "share of positives found")
    style.diagonal(ax, [0, 1])
    name = None if label is None else style.plain_label(label)
    depth, gain = np.append(0, result.depth), np.append(0, result.gain)
    style.series(ax, depth, gain, name, len(depth) <= MOST_MARKERS, **line)
    style.square(ax)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    style.legend(ax, "lower right")
    return ax


def confusion(result: Confusion, ax: Axes | None = None) -> Axes:
    """The matrix, each cell shaded by its share of the true class."""
    ax = style.axes(ax, "predicted", "truth", grid=False)
    matrix, size = result.matrix, len(result.classes)
    totals = matrix.sum(axis=1, keepdims=True)
    shares = matrix / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", origin="upper")
    places = range(0, size, -(-size // MOST_NAMED))
    names = style.plain_labels(result.classes[places], 16)
    ax.set_xticks(places, names)
    ax.set_yticks(places, names)
    if len(names) > MOST_WRITTEN:
        ax.tick_params(labelsize="xx-small")
        ax.tick_params("x", labelrotation=90)
    elif len(names) * max(map(len, names)) > 40:
        for name in ax.get_xticklabels():
            name.set(rotation=45, ha="right", rotation_mode="anchor")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    for row, column in np.ndindex(matrix.shape if size <= MOST_WRITTEN else (0, 0)):
        count, share = matrix[row, column], shares[row, column]
        text = f"{count:,.0f}" if count % 1 == 0 or count >= 100 else f"{count:.3g}"
        look: dict[str, Any] = {"size": "medium" if size <= 4 else "xx-small", "ha": "center"}
        colour = "white" if share > 0.55 else "black"
        ax.text(column, row, text + f"\n{share:.1%}" * (size <= 4), c=colour, va="center", **look)
    return ax


def replicates(result: BootstrapEstimate, ax: Axes | None = None) -> Axes:
    """The histogram of the replicates, with the estimate and its interval."""
    ax, values = style.axes(ax, result.name, "replicates"), result.replicates
    edges = bin_edges(values, len(values))
    counts = np.histogram(values[np.isfinite(values)], edges)[0]
    missing = len(values) - counts.sum()
    label = f"{missing:,} more are off the axis" if missing else None
    ax.stairs(counts, edges, fill=True, color=style.colour(0), alpha=0.55, label=label)
    ax.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.02 * max(counts.max(), 1)))
    interval = f"{percent(result.level)} interval {result.low:.4g} to {result.high:.4g}"
    ends = np.clip([result.low, result.high], edges[0], edges[-1])
    height = ax.get_ylim()
    ax.fill_betweenx(height, *ends, color=style.GREY, alpha=0.15, lw=0, label=interval, zorder=0)
    ax.plot([result.value] * 2, height, c=style.colour(1), label=f"estimate {result.value:.4g}")
    style.legend(ax, "top")
    return ax
