"""The smooth binormal curve, fitted to the points of an empirical one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.stretches import summed
from gpudisc.metrics.estimates import normal_cdf
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.results import Result
from gpudisc.text import table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Binormal(Result):
    """The smooth curve TPR = Φ(a + b Φ⁻¹(FPR)), made by `Roc.binormal`.

    Attributes
    ----------
    a, b : float
        The gap between the class means and the negatives' spread, both in units of the positives'.
    auc : float
        The area under it, Φ(a / √(1 + b²)).

    Examples
    --------
    >>> import gpudisc as gd
    >>> round(gd.roc([0, 0, 1, 0, 1, 0, 1, 1], range(8)).binormal().auc, 4)
    0.7268
    """

    a: float
    b: float
    auc: float

    def __str__(self) -> str:
        return "Binormal ROC curve\n" + table([("a", self.a), ("b", self.b), ("AUC", self.auc)])

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the smooth curve, alone or over the axes of `Roc.plot`.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `label` and `x`, as in `Roc.plot`, and properties of the line, such as `color`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 1, 0, 1, 0, 1, 1], range(8))
        >>> len(curve.binormal().plot(curve.plot()).get_legend().get_texts())
        2
        """
        from gpudisc.report.plots.curves import binormal

        return binormal(self, ax, **options)


def fit_binormal(curve: Ranked) -> Binormal:
    """Regress the normal deviates of the FPR on those of the TPR, as pROC does."""
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    xp = namespace(fp)
    ndtri = import_module("scipy.special" if xp is np else "cupyx.scipy.special").ndtri

    def moments(true: Array, false: Array) -> np.ndarray:
        deviates = xp.stack([ndtri(true / tp[-1]), ndtri(false / fp[-1])])
        inner = xp.isfinite(deviates).all(axis=0)
        terms = xp.vstack([inner, xp.where(inner, deviates, 0)])
        return to_host(xp.einsum("in,jn->ij", terms, terms))

    sums = summed(moments, tp, fp)
    means = sums[0] / max(sums[0, 0], 1)
    scatter = sums - np.outer(means, sums[0])
    if not scatter[1, 2] > 1e-12 * sums[0, 0]:
        raise InputError(
            "The curve has too few distinct points away from its edges to be smoothed: the score "
            "has very few values, or nearly separates the classes. Use the empirical curve."
        )
    b = float(scatter[1, 1] / scatter[1, 2])
    a = float(means[1] - b * means[2])
    return Binormal(a, b, normal_cdf(a / math.hypot(1, b)))
