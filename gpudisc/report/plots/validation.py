"""The picture of a cross-validation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpudisc.errors import InputError, quietly
from gpudisc.inputs.options import numbers
from gpudisc.metrics.estimates import percent
from gpudisc.report.plots import style
from gpudisc.validation.cross_validation import CrossValidation

ALARM = 0.05  # the adjusted p-value up to which a problem is marked
MOST_MARKERS = 25


def cross_validation(result: CrossValidation, ax: Axes | None, times: Any) -> Axes:
    if np.ndim(result.auc):
        return _along_problems(result, ax, times)
    if times is not None:
        raise InputError("times is for a stack of problems. Leave it out.")
    return _one_problem(result, ax)


def _along_problems(result: CrossValidation, ax: Axes | None, times: Any) -> Axes:
    count = len(result.auc)
    x = np.arange(count) if times is None else np.array(numbers(times, "times"), float)
    if len(x) != count:
        raise InputError(f"times has {len(x):,} values for {count:,} problems. Give one for each.")
    with quietly():
        interval = result.interval()
    ax = style.axes(ax, "problem" if times is None else "time", "cross-validated AUC")
    ax.axhline(0.5, color=style.GREY, linewidth=0.8)
    label = f"{result.model}, with {percent(interval.level)} intervals"
    colour = style.series(ax, x, result.auc, label, count <= MOST_MARKERS).get_color()
    ax.fill_between(x, interval.low, interval.high, color=colour, alpha=0.18, linewidth=0)
    if result.null is not None and (found := result.adjusted_pvalue <= ALARM).any():
        low = np.full(found.sum(), min(np.nanmin(interval.low), 0.5) - 0.02)
        ax.plot(x[found], low, "s", color=colour, markersize=3, label=f"adjusted p ≤ {ALARM}")
    style.legend(ax, "top")
    return ax


def _one_problem(result: CrossValidation, ax: Axes | None) -> Axes:
    with quietly():
        interval = result.interval()
    ax, colour = style.axes(ax, "cross-validated AUC", "", grid=False), style.colour(0)
    if result.null is not None:
        heights, edges = np.histogram(result.null[~np.isnan(result.null)], "auto")
        label = f"permutations, p = {result.pvalue:.2g}"
        ax.stairs(
            heights / heights.max(), edges, fill=True, color=style.GREY, alpha=0.4, label=label
        )
    ax.axvline(0.5, color=style.GREY, linewidth=0.8)
    ax.plot(
        result.fold_aucs, np.full(len(result.fold_aucs), 0.25), "|", color=colour, label="folds"
    )
    ax.plot([interval.low, interval.high], [0.5, 0.5], color=colour)
    label = f"{result.model}, with its {percent(interval.level)} interval"
    ax.plot([result.auc], [0.5], "o", color=colour, label=label)
    ax.set(yticks=[], ylim=(0, 1.05))
    ax.spines["left"].set_visible(False)
    style.legend(ax, "top")
    return ax
