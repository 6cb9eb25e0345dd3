"""Plots along a score's own axis: the rates at each threshold, and each class's density.

They are drawn from a `ThinnedCurve`, as the ROC plots are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import to_device_of, to_host
from gpudisc.inputs.options import exact_number, flag
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.estimates import expit
from gpudisc.metrics.roc.curve import Roc
from gpudisc.metrics.roc.measures import Best
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.report.plots import style
from gpudisc.report.plots.style import LARGEST, bin_edges, limits

STEPS = 1000  # a thinned curve is within one such step of the whole, which is under a pixel
# Where a class is rare, all the decisions worth making lie in the first of those steps.
_SHARES = np.union1d(np.linspace(0, 1, STEPS + 1), np.geomspace(1e-8, 0.05, 200))


@dataclass(frozen=True)
class ThinnedCurve:
    """A ROC curve of any length as a few thousand of its own points, on the host.

    The points start at the origin, which has no score, so `scores` is one shorter than the rates.
    """

    fpr: np.ndarray
    tpr: np.ndarray
    scores: np.ndarray
    prevalence: float

    @classmethod
    def of(cls, curve: Ranked) -> "ThinnedCurve":
        """The points on both sides of each step in either rate, so long segments stay exact."""
        traces = curve.traces.fp[0], curve.traces.tp[0]
        after = np.concatenate(
            [to_host(t.searchsorted(to_device_of(t, _SHARES) * t[-1])) for t in traces]
        )
        last = len(traces[0]) - 1
        vertices = np.unique(np.concatenate([after - 1, after, [last]]).clip(0, last))
        totals = [float(trace[-1]) for trace in traces]
        return cls(*rates(curve, vertices), _scores(curve, vertices[1:]), totals[1] / sum(totals))

    @property
    def typical(self) -> np.ndarray:
        """Scores at even steps through both classes: a sample in which neither is rare."""
        steps = (np.arange(STEPS) + 0.5) / STEPS
        return np.concatenate(
            [self.scores[r[1:].searchsorted(steps)] for r in (self.fpr, self.tpr)]
        )


def rates(curve: Ranked, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positive rate at those vertices."""
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    places = to_device_of(fp, vertices)
    return to_host(fp[places] / fp[-1]), to_host(tp[places] / tp[-1])


def _scores(curve: Ranked, vertices: np.ndarray) -> np.ndarray:
    scores = to_host(curve.table.scores[to_device_of(curve.table.scores, vertices - 1)])
    if curve.levels is not None:
        scores = np.array([min(max(s, -LARGEST), LARGEST) for s in curve.levels[scores].tolist()])
    return scores.astype(float).clip(-LARGEST, LARGEST)


def tradeoff(
    curve: Roc,
    ax: Axes | None,
    *,
    point: Any = None,
    cost_fp: float | None = None,
    cost_fn: float | None = None,
    log_odds: bool = False,
) -> Axes:
    """Sensitivity, specificity and the mean cost of a row. `log_odds` shows probabilities."""
    priced = Best.checked(cost_fp, cost_fn).costs is not None
    costs = [1.0 if cost is None else float(cost) for cost in (cost_fp, cost_fn)]
    outline, cutoff = ThinnedCurve.of(curve._ranked), _threshold(point)
    if flag(log_odds, "log_odds"):
        scores, (low, high) = expit(outline.scores), (0.0, 1.0)
        cutoff = None if cutoff is None else float(expit(cutoff))
    else:
        scores, (low, high) = outline.scores, limits(outline.typical)
    # A point's rates hold for every threshold from its score to just short of the next one.
    ends = (low, high) if curve.direction == "lower" else (high, low)
    across = np.concatenate([ends[:1], scores.clip(low, high), ends[1:]])
    fpr, tpr = np.append(outline.fpr, 1), np.append(outline.tpr, 1)
    cost = costs[0] * (1 - outline.prevalence) * fpr + costs[1] * outline.prevalence * (1 - tpr)
    # The axis ends at twice the cost of giving every row the same class.
    top = min(cost.max(), 2 * min(cost[0], cost[-1])) or cost.max()

    ax = style.axes(ax, "threshold" + " (probability)" * log_odds, "sensitivity and specificity")
    name = "cost per row" if priced else "error rate"
    lines = {"sensitivity": tpr, "specificity": 1 - fpr, name: cost / top}
    for place, (label, values) in enumerate(lines.items()):
        ax.plot(across, values, label=label, drawstyle="steps-post", **style.line(place))
    ax.lines[-1].set_clip_path(Rectangle((0, -1), 1, 2.02, transform=ax.get_yaxis_transform()))
    style.span(ax, low, high)
    ax.set(ylim=(-0.02, 1.02), yticks=np.linspace(0, 1, 6))
    right = ax.secondary_yaxis("right", (lambda v: v * top, lambda v: v / top), ylabel=name)
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, top))
    right.set_ticks(ticks[ticks <= 1.02 * top])
    right.spines["right"].set_color(style.GREY)
    right.tick_params(color=style.GREY, labelsize="small")
    _mark(ax, cutoff, "threshold")
    style.legend(ax, "top")
    return ax


def densities(
    curve: Roc,
    ax: Axes | None,
    *,
    point: Any = None,
    labels: Sequence[Any] | None = None,
    colors: Sequence[Any] = style.COLOURS[:2],
) -> Axes:
    """The density of each class's scores. In `labels` and `colors` the negative comes first."""
    ranked, cutoff = curve._ranked, _threshold(point)
    labels = curve.classes.tolist() if labels is None else labels
    for name, pair in ("labels", labels), ("colors", colors):
        if np.shape(pair)[:1] != (2,):
            raise InputError(f"{name} is {quoted(pair)}. Give two, the negative class's first.")
    edges = bin_edges(ThinnedCurve.of(ranked).typical, min(ranked.sizes))
    beyond = rates(ranked, np.array([ranked.vertex(edge) for edge in edges.tolist()]))
    classes = list(zip(labels, colors, np.abs(np.diff(beyond)), strict=True))
    return histograms(style.axes(ax, "score", "density"), edges, classes, cutoff)


def histograms(
    ax: Axes, edges: np.ndarray, classes: list[tuple[Any, Any, np.ndarray]], cutoff: float | None
) -> Axes:
    """Each class's outline, from its label, its colour and its shares in the bins."""
    opacity = 0.22 if len(classes) <= len(style.COLOURS) else 0.04
    for place, (label, colour, shares) in enumerate(classes[: style.STYLES]):
        missing = 1 - shares.sum()
        name = style.plain_label(label) + f" ({missing:.0%} off the axis)" * bool(missing >= 0.01)
        look = {"ec": colour, "fc": (colour, opacity), "lw": 1.3, "label": name}
        dashes = style.dashes(place // len(style.COLOURS))
        ax.stairs(shares / np.diff(edges), edges, fill=True, ls=dashes, **look)
    if rest := classes[style.STYLES :]:  # as one image, since there may be thousands
        heights = [(shares / np.diff(edges)).repeat(2) for *_, shares in rest]
        outlines = [np.column_stack([edges.repeat(2)[1:-1], height]) for height in heights]
        colours = [colour for _, colour, _ in rest]
        ax.add_collection(LineCollection(outlines, colors=colours, lw=1.3, rasterized=True))
        ax.autoscale_view()
    style.span(ax, edges[0], edges[-1])
    ax.set_ylim(0, None)
    _mark(ax, cutoff, "cut-off")
    style.legend(ax, "top", total=len(classes))
    return ax


def _threshold(point: Any) -> float | None:
    threshold = point.threshold if isinstance(point, Confusion) else point
    if threshold is None or (isinstance(point, Confusion) and threshold != threshold):
        return None
    value = exact_number(threshold, "point")
    return float(value) if abs(value) < LARGEST else math.inf if value > 0 else -math.inf


def _mark(ax: Axes, value: float | None, name: str) -> None:
    """Draw a line at a threshold. The axis is extended to reach it only if it is near."""
    if value is None:
        return
    low, high = ax.get_xlim()
    if (shown := low - (high - low) <= value <= high + (high - low)) and not low <= value <= high:
        style.span(ax, min(low, value - (high - low) / 30), max(high, value + (high - low) / 30))
    label = f"{name} {value:.4g}" + ", off the axis" * (not shown)
    ends = [value if shown else np.nan] * 2, ax.get_ylim()
    ax.plot(*ends, color="#555b63", linewidth=1.2, label=label, scalex=False, scaley=False)
