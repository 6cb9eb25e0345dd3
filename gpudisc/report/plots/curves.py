"""ROC curves, alone or overlaid, with their bands and operating points."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.options import one_of
from gpudisc.metrics.bootstrap.statistics import Bootstrap, Resampler
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.comparison.compare import Comparison
from gpudisc.metrics.estimates import Band, percent
from gpudisc.metrics.roc.binormal import Binormal
from gpudisc.metrics.roc.curve import Roc
from gpudisc.report.plots import style
from gpudisc.report.plots.thresholds import ThinnedCurve, densities, tradeoff

BAND_REPLICATES = 1000  # for `band=True`
# False positive rates, closest where a curve is steepest and where a log axis stretches it.
_BAND_GRID = np.linspace(0, 1, 61) ** 2
_BAND_TAIL = np.geomspace(1e-8, 2e-3, 22)
_X_LABELS = {"fpr": "false positive rate (1 − specificity)", "specificity": "specificity"}
_BAND_LABELS = {
    "threshold": ("threshold", "rate"),
    "recall": ("recall", "precision"),
    "top": ("rows called positive", "precision"),
}


def roc(curve: Roc, ax: Axes | None = None, *, kind: str = "roc", **options: Any) -> Axes:
    """A curve's picture of that `kind`: "roc", "precision_recall", "threshold" or "density"."""
    kinds: Any = {**_OVERLAID, "threshold": tradeoff, "density": densities}
    return kinds[one_of(kind, "kind", kinds)](curve, ax, **options)


def comparison(
    result: Comparison,
    ax: Axes | None = None,
    *,
    kind: str = "roc",
    point: Any = None,
    **options: Any,
) -> Axes:
    """Every curve, with the options of one. `point` may also be a mapping by name."""
    curves, draw = result.curves, _OVERLAID[one_of(kind, "kind", _OVERLAID)]
    points = point if isinstance(point, Mapping) else dict.fromkeys(curves, point)
    if unknown := [name for name in points if name not in curves]:
        raise InputError(
            f"point names {listed(unknown)}, but the scores are {listed(curves)}. Use their names."
        )
    for name, curve in curves.items():
        ax = draw(curve, ax, label=name, point=points.get(name), **options)
    assert ax is not None
    return ax


def band(
    result: Band, ax: Axes | None = None, *, x: str = "fpr", label: Any = None, **line: Any
) -> Axes:
    """A bootstrapped rate within its band: in the ROC plane, or against what its grid holds."""
    order = result.grid.argsort()
    grid, *rates = (
        v[order].astype(float) for v in (result.grid, result.value, result.low, result.high)
    )
    labels = _BAND_LABELS.get(result.axis)
    ax = _plane(ax, x) if labels is None else style.axes(ax, *labels)
    if result.axis == "sensitivity":
        rates = [_across(rate, x) for rate in rates]
        fill, points = ax.fill_betweenx, (rates[0], grid)
    else:
        grid = grid if labels else _across(grid, x)
        fill, points = ax.fill_between, (grid, rates[0])  # type: ignore[assignment]
    name = result.name if label is None else style.plain_label(label)
    name += f", {percent(result.level)} {'simultaneous' if result.simultaneous else 'pointwise'}"
    drawn = style.series(ax, *points, name, False, **line)
    fill(grid, rates[1], rates[2], color=drawn.get_color(), alpha=0.18, linewidth=0)
    style.legend(ax, "best" if labels else "lower right")
    return ax


def binormal(
    result: Binormal, ax: Axes | None = None, *, x: str = "fpr", label: Any = None, **line: Any
) -> Axes:
    """The smooth curve in the ROC plane."""
    from scipy.special import ndtr

    deviates, ax = np.array([-np.inf, *np.linspace(-6, 6, 241), np.inf]), _plane(ax, x)
    name = f"{'binormal' if label is None else style.plain_label(label)}: AUC {result.auc:.4f}"
    points = _across(ndtr(-deviates), x), ndtr(result.a + result.b * deviates)
    style.series(ax, *points, name, False, **line)
    style.legend(ax, "lower right")
    return ax


def _curve(
    curve: Roc,
    ax: Axes | None,
    *,
    label: Any = None,
    x: str = "fpr",
    band: Any = False,
    level: float = 0.95,
    point: Any = None,
    **line: Any,
) -> Axes:
    decisions = point if point is None or isinstance(point, Confusion) else curve.at(point)
    limits = None if band is False or band is None else _band_of(curve, band, level)
    ax, outline = _plane(ax, x), ThinnedCurve.of(curve._ranked)
    name = ("" if label is None else f"{style.plain_label(label)}: ") + f"AUC {curve.auc:.4f}"
    drawn = style.series(ax, _across(1 - outline.fpr, x), outline.tpr, name, False, **line)
    colour = drawn.get_color()
    if limits is not None:
        across = _across(limits.grid, x)
        ax.fill_between(across, limits.low, limits.high, color=colour, alpha=0.13, linewidth=0)
    if decisions is not None:
        place = _across(decisions.specificity, x), decisions.sensitivity
        ax.plot(*place, marker=drawn.get_marker(), color=colour, ms=9, mec="white", zorder=3)
    style.legend(ax, "lower right")
    return ax


def _precision_recall(
    curve: Roc,
    ax: Axes | None,
    *,
    label: Any = None,
    band: Any = False,
    level: float = 0.95,
    point: Any = None,
    **line: Any,
) -> Axes:
    """Drawn in steps, whose area is the average precision. A straight line would overstate it."""
    decisions = point if point is None or isinstance(point, Confusion) else curve.at(point)
    limits: Any = None
    if band is not False and band is not None:
        limits = _bootstrap_of(curve, band).precision(np.linspace(0, 1, 51), level=level)
    ax, outline = style.axes(ax, "recall", "precision"), ThinnedCurve.of(curve._ranked)
    found = outline.prevalence * outline.tpr[1:]
    precision = found / (found + (1 - outline.prevalence) * outline.fpr[1:])
    if not any(drawn.get_gid() == "chance" for drawn in ax.lines):
        ax.axhline(outline.prevalence, color=style.GREY, linewidth=0.8, zorder=1, gid="chance")
    name = "" if label is None else f"{style.plain_label(label)}: "
    name += f"average precision {curve.average_precision:.4f}"
    heights = np.append(precision[0], precision)
    drawn = style.series(ax, outline.tpr, heights, name, False, **{"drawstyle": "steps-pre"} | line)
    colour = drawn.get_color()
    if limits is not None:
        ax.fill_between(limits.grid, limits.low, limits.high, color=colour, alpha=0.13, linewidth=0)
    if decisions is not None:
        place = decisions.sensitivity, decisions.ppv
        ax.plot(*place, marker=drawn.get_marker(), color=colour, ms=9, mec="white", zorder=3)
    style.square(ax)
    style.legend(ax, "best")
    return ax


_OVERLAID: dict[str, Any] = {"roc": _curve, "precision_recall": _precision_recall}


def _bootstrap_of(curve: Roc, band: Any) -> Bootstrap:
    if band is True:
        band = curve.bootstrap(BAND_REPLICATES, rng=0)
    if not isinstance(band, Resampler):
        raise InputError(f"band is {quoted(band)}. Give True, or the result of bootstrap().")
    draws = band.n_resamples, band.seed, band.stratified, band._executor
    return Bootstrap(*draws, None, curve._ranked)


def _band_of(curve: Roc, band: Any, level: float) -> Any:
    grid = np.union1d(_BAND_GRID, _BAND_TAIL[_BAND_TAIL * curve.n_negative > 0.1])
    return _bootstrap_of(curve, band).sensitivity(1 - grid, interpolate=True, level=level)


def _across(specificity: Any, x: str) -> Any:
    return specificity if x == "specificity" else 1 - specificity


def _plane(ax: Axes | None, x: str) -> Axes:
    xlabel = _X_LABELS[one_of(x, "x", _X_LABELS)]
    ax = style.axes(ax, xlabel, "sensitivity")
    style.square(ax)
    ax.xaxis.set_inverted(x == "specificity")
    style.diagonal(ax, _across(np.array([1, 0]), x))
    return ax
