"""Vickers and Elkin's (2006) decision curve."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.choice import choose
from gpudisc.errors import InputError
from gpudisc.inputs import options
from gpudisc.inputs.arrays import Array, check_aligned, to_device_of
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.labels.classes import binary
from gpudisc.inputs.sample import Sample, as_sample
from gpudisc.inputs.scores import as_probabilities, read_threshold
from gpudisc.inputs.stretches import mapped
from gpudisc.metrics.bootstrap.intervals import at_least_wilson
from gpudisc.metrics.classification.proportions import Tally
from gpudisc.metrics.clusters import cell_products, scatter
from gpudisc.metrics.estimates import ReadOnly, normal_quantile, percent, with_clusters
from gpudisc.metrics.uncertainty import student_quantile
from gpudisc.results import Columns, TableResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_THRESHOLDS = 1000


@dataclass(frozen=True, repr=False, eq=False)
class NetBenefit(ReadOnly, TableResult):
    """A decision curve, made by `net_benefit`. Treating nobody has a net benefit of 0.

    Attributes
    ----------
    thresholds : ndarray of shape (m,)
        The probabilities from which a row is treated.
    net_benefit, low, high : ndarray of shape (m,)
        TP / n − FP / n × t / (1 − t) at each threshold t, and its pointwise interval.
    treat_all : ndarray of shape (m,)
        The net benefit of treating every row.
    level : float
        The confidence level.

    Examples
    --------
    >>> import gpudisc as gd
    >>> gd.net_benefit([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9], [0.2, 0.5]).treat_all.tolist()
    [0.375, 0.0]
    """

    thresholds: np.ndarray
    net_benefit: np.ndarray
    low: np.ndarray
    high: np.ndarray
    treat_all: np.ndarray
    level: float
    _clusters: int

    def _columns(self) -> Columns:
        figures = {k: getattr(self, k) for k in ("net_benefit", "low", "high", "treat_all")}
        return {"threshold": self.thresholds, **figures}

    def _caption(self) -> str:
        return f"Intervals are pointwise, at {with_clusters(percent(self.level), self._clusters)}."

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the curve and its intervals, beside those of treating all and treating none.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `label` for the legend, and properties of the line, such as `color`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.net_benefit([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9]).plot().get_ylabel()
        'net benefit'
        """
        from gpudisc.report.plots.summaries import net_benefit

        return net_benefit(self, ax, **options)


@on_data_card
def net_benefit(
    y: ArrayLike,
    probability: ArrayLike,
    thresholds: ArrayLike | None = None,
    *,
    positive: Hashable = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    level: float = 0.95,
    backend: str = "auto",
) -> NetBenefit:
    """What treating the rows at or above each probability gains, in true positives for each row.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    probability : array-like of shape (n,)
        The predicted probability of the positive class, from 0 to 1.
    thresholds : float or array-like, optional
        Up to 1,000 probabilities, from 0 to under 1. By default 0.01, 0.02 and so on to 0.99.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    sample_weight : array-like of shape (n,), optional
        Sampling weights. Their scale changes no rate and no interval.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    level : float, default=0.95
        The confidence level.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    NetBenefit

    Examples
    --------
    >>> import gpudisc as gd
    >>> gd.net_benefit([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9], [0.2, 0.5]).net_benefit.tolist()
    [0.4375, 0.25]
    """
    level = options.as_level(level)
    cuts = np.arange(1, 100) / 100 if thresholds is None else _checked(thresholds)
    check_aligned(
        y=y, probability=probability, sample_weight=sample_weight, counts=counts, cluster=cluster
    )
    if backend != "auto":
        choose(backend, "rank", 0, None)
    mask, classes = binary(y, positive, allow_one=True)
    sample = as_sample(classes, mask.view(np.uint8), sample_weight, counts, cluster)
    given = as_probabilities(probability, "probability", sample.rows)
    sample = sample.to_device_of(given.values)
    p = sample.select(given.values)

    # A cell holds one class's rows between two neighbouring thresholds.
    limits = np.array([read_threshold(cut, given.float_type, 0.0) for cut in cuts.tolist()])
    edges, places = np.unique(limits, return_inverse=True)
    find = to_device_of(p, edges).searchsorted
    cells = mapped(lambda x, y: (2 * find(x, "right") + y).astype(np.int16), p, sample.codes)
    tally = Tally.of_rows(cells, 2 * len(edges) + 2, sample)
    between, is_positive = np.divmod(np.arange(len(tally.rows)), 2)
    treated, shares = between > places[:, None], tally.weights / tally.weights.sum()
    hits, alarms, harm = treated * is_positive, treated * (1 - is_positive), cuts / (1 - cuts)
    tp, fp, prevalence = hits @ shares, alarms @ shares, shares @ is_positive
    rows = _effective_rows(tally, sample, cells, hits - harm[:, None] * alarms, level)
    low, high = _interval(tp, fp, harm, rows, level)
    everyone = prevalence - harm * (1 - prevalence)
    return NetBenefit(cuts, tp - harm * fp, low, high, everyone, level, sample.n_clusters)


def _checked(thresholds: ArrayLike) -> np.ndarray:
    cuts = options.proportions(thresholds, "thresholds")
    if len(cuts) > MAX_THRESHOLDS:
        raise InputError(f"thresholds has {len(cuts):,} values. Give at most {MAX_THRESHOLDS:,}.")
    if cuts.max() == 1:
        raise InputError(
            "thresholds holds 1, where a false positive would do infinite harm. Keep all under 1."
        )
    return cuts


def _effective_rows(
    tally: Tally, sample: Sample, cells: Array, gains: np.ndarray, level: float
) -> np.ndarray:
    """How many plain rows would estimate as precisely the mean of each line of `gains` by cell.

    Unlike `Tally.effective_rows` it is for any values, and clusters can only lower it.
    """
    total = tally.weights.sum()
    if tally.plain and sample.clusters is None:
        return np.full(len(gains), total)
    shares = tally.weights / total
    residuals = gains - (gains @ shares)[:, None]
    # Where no row differs, assume that whole units would.
    residuals[residuals**2 @ shares < 1e-24] = 1
    spread = residuals**2 @ tally.squares
    if units := sample.n_clusters:
        z, products = (
            normal_quantile(level),
            cell_products(cells, len(shares), sample, sample.weights),
        )
        widening = units / (units - 1) * (student_quantile(z, units - 1) / z) ** 2
        spread = np.maximum(spread, scatter(products, residuals) * widening)
    return residuals**2 @ shares * total**2 / spread


def _interval(
    tp: np.ndarray, fp: np.ndarray, harm: np.ndarray, rows: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Newcombe's (1998) hybrid of the two shares' Wilson intervals, which holds with few rows."""
    (tp_low, tp_high), (fp_low, fp_high) = (
        np.abs(at_least_wilson(np.array([share, share]), share, rows, level) - share)
        for share in (tp, fp)
    )
    # The shares compete for the same rows, so their errors add up in the difference.
    opposition = np.sqrt(tp * fp / np.maximum((1 - tp) * (1 - fp), 1e-300)).clip(0, 1)
    below, above = (
        np.sqrt(a**2 + b**2 + 2 * opposition * a * b)
        for a, b in [(tp_low, harm * fp_high), (tp_high, harm * fp_low)]
    )
    return tp - harm * fp - below, tp - harm * fp + above
