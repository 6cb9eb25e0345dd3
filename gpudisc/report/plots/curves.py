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
from gpudisc.metrics.roc.curve import Roc
from gpudisc.report.plots import style
from gpudisc.report.plots.thresholds import ThinnedCurve, densities, tradeoff

BAND_REPLICATES = 1000  # for `band=True`
# False positive rates, closest where a curve is steepest and where a log axis stretches it.
_BAND_GRID = np.linspace(0, 1, 61) ** 2
_BAND_TAIL = np.geomspace(1e-8, 2e-3, 22)
_X_LABELS = {"fpr": "false positive rate (1 − specificity)", "specificity": "specificity"}


def roc(curve: Roc, ax: Axes | None = None, *, kind: str = "roc", **options: Any) -> Axes:
    """A curve's picture of that `kind`: "roc", "threshold" or "density"."""
    kinds: Any = {"roc": _curve, "threshold": tradeoff, "density": densities}
    return kinds[one_of(kind, "kind", kinds)](curve, ax, **options)


def comparison(
    result: Comparison, ax: Axes | None = None, *, point: Any = None, **options: Any
) -> Axes:
    """Every curve, with the options of one. `point` may also be a mapping by name."""
    curves = result.curves
    points = point if isinstance(point, Mapping) else dict.fromkeys(curves, point)
    if unknown := [name for name in points if name not in curves]:
        raise InputError(
            f"point names {listed(unknown)}, but the scores are {listed(curves)}. Use their names."
        )
    for name, curve in curves.items():
        ax = _curve(curve, ax, label=name, point=points.get(name), **options)
    assert ax is not None
    return ax


def band(
    result: Band, ax: Axes | None = None, *, x: str = "fpr", label: Any = None, **line: Any
) -> Axes:
    """A bootstrapped rate within its band: in the ROC plane, or against the threshold."""
    order = result.grid.argsort()
    grid, *rates = (
        v[order].astype(float) for v in (result.grid, result.value, result.low, result.high)
    )
    ax = style.axes(ax, "threshold", "rate") if result.axis == "threshold" else _plane(ax, x)
    if result.axis == "sensitivity":
        rates = [_across(rate, x) for rate in rates]
        fill, points = ax.fill_betweenx, (rates[0], grid)
    else:
        grid = grid if result.axis == "threshold" else _across(grid, x)
        fill, points = ax.fill_between, (grid, rates[0])  # type: ignore[assignment]
    name = result.name if label is None else style.plain_label(label)
    name += f", {percent(result.level)} {'simultaneous' if result.simultaneous else 'pointwise'}"
    drawn = style.series(ax, *points, name, False, **line)
    fill(grid, rates[1], rates[2], color=drawn.get_color(), alpha=0.18, linewidth=0)
    style.legend(ax, "best" if result.axis == "threshold" else "lower right")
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


def _band_of(curve: Roc, band: Any, level: float) -> Any:
    if band is True:
        band = curve.bootstrap(BAND_REPLICATES, rng=0)
    if not isinstance(band, Resampler):
        raise InputError(f"band is {quoted(band)}. Give True, or the result of bootstrap().")
    draws = band.n_resamples, band.seed, band.stratified, band._executor
    bootstrap = Bootstrap(*draws, None, curve._ranked)
    grid = np.union1d(_BAND_GRID, _BAND_TAIL[_BAND_TAIL * curve.n_negative > 0.1])
    return bootstrap.sensitivity(1 - grid, interpolate=True, level=level)


def _across(specificity: Any, x: str) -> Any:
    return specificity if x == "specificity" else 1 - specificity


def _plane(ax: Axes | None, x: str) -> Axes:
    xlabel = _X_LABELS[one_of(x, "x", _X_LABELS)]
    ax = style.axes(ax, xlabel, "sensitivity")
    style.square(ax)
    ax.xaxis.set_inverted(x == "specificity")
    style.diagonal(ax, _across(np.array([1, 0]), x))
    return ax
