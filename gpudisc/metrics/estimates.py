"""An estimate with its interval, and the distributions and wording that all results share."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gpudisc.errors import quietly as quietly
from gpudisc.errors import warn
from gpudisc.results import Columns, Result, TableResult
from gpudisc.text import table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Between areas or rates, a difference or a standard error under these is only rounding error.
MIN_DIFFERENCE, MIN_SE = 1e-12, 1e-14


def warn_unreliable(message: str) -> None:
    """Warn that a value is undefined or not to be trusted."""
    warn(message, RuntimeWarning)


@lru_cache(16)
def normal_quantile(level: float) -> float:
    """The z for which ±z holds that share of the normal distribution."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def logit(probability: float) -> float:
    """The log-odds. SciPy has this function and the next, but is slow to import."""
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


@np.errstate(over="ignore")
def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


def chi2_pvalue(statistic: float, df: int) -> float:
    if df < 2:  # This form needs no SciPy, and reaches further into the tail.
        return math.erfc(math.sqrt(statistic / 2))
    from scipy.special import chdtrc

    return float(chdtrc(df, statistic))


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def with_clusters(text: str, clusters: int) -> str:
    return f"{text}, {clusters:,} clusters" if clusters else text


def read_only(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


class ReadOnly(Result):
    """The base of the results whose arrays are frozen along with their fields."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(ReadOnly, TableResult):
    """A value with its confidence interval and its standard error.

    Attributes
    ----------
    value, low, high, se : float
        The estimate, the ends of its confidence interval, and its standard error.
    level : float
        The confidence level.
    name, method : str
        What was estimated, and how the interval was made.

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> estimate = curve.delong()
    >>> estimate.name, estimate.method, round(estimate.value, 4), round(estimate.se, 4)
    ('AUC', 'DeLong', 0.8889, 0.1571)
    """

    value: Any
    low: Any
    high: Any
    se: Any
    level: float = 0.95
    name: str = "estimate"
    method: str = ""
    _clusters: int = 0
    _is_threshold: bool = False  # A threshold is printed in full.

    def _row_names(self) -> tuple[str, list[Any]]:
        return "", [self.name]

    def _keys(self) -> Columns:
        """The column that names each row of the frame."""
        return {"name": self._row_names()[1]}

    def _columns(self) -> Columns:
        figures = {key: np.atleast_1d(getattr(self, key)) for key in ("value", "low", "high", "se")}
        return {**self._keys(), **figures}

    def _label_columns(self) -> list[str]:
        return [*self._keys(), *["value"] * self._is_threshold]

    def _caption(self) -> str:
        return f"{percent(self.level)} interval: {with_clusters(self.method, self._clusters)}"

    def __str__(self) -> str:
        corner, names = self._row_names()
        columns = [np.atleast_1d(v).tolist() for v in (self.value, self.low, self.high, self.se)]
        if self._is_threshold:
            columns[0] = list(map(str, columns[0]))
        body = table(zip(names, *columns, strict=True), [corner, "value", "low", "high", "se"])
        return f"{body}\n{self._caption()}"


AnyEstimate = TypeVar("AnyEstimate", bound=Estimate)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ByClass(Estimate):
    """An `Estimate` of a rate for each class against the rest, made by `Confusion.interval`.

    Attributes
    ----------
    classes : ndarray of shape (K,)
        The class of each entry.
    value, low, high, se : ndarray of shape (K,)
        The rates, the ends of their confidence intervals, and their standard errors.
    level : float
        The confidence level.
    name, method : str
        What was estimated, and how the interval was made.

    Examples
    --------
    >>> import gpudisc as gd
    >>> estimate = gd.confusion(list("aabbcc"), list("abbbcc")).interval("sensitivity")
    >>> estimate.classes.tolist(), estimate.value.tolist()
    (['a', 'b', 'c'], [0.5, 1.0, 1.0])
    """

    classes: np.ndarray

    def _row_names(self) -> tuple[str, list[Any]]:
        return self.name, [str(label) for label in self.classes.tolist()]

    def _keys(self) -> Columns:
        return {"name": [self.name] * len(self.classes), "class": self.classes}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ByMeasure(Estimate):
    """An `Estimate` of several measures of one confusion matrix, made by `Confusion.interval`.

    Attributes
    ----------
    measures : list of str
        The measure of each entry.
    value, low, high, se : ndarray of shape (measures,)
        The estimates, the ends of their confidence intervals, and their standard errors.
    level : float
        The confidence level.
    name, method : str
        The word "estimate", and the methods by which the intervals were made.

    Examples
    --------
    >>> import gpudisc as gd
    >>> table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[80, 20, 10, 30])
    >>> estimate = table.interval(["sensitivity", "specificity"])
    >>> estimate.measures, estimate.value.tolist()
    (['sensitivity', 'specificity'], [0.75, 0.8])
    """

    measures: list[str]

    @classmethod
    def _of(cls, estimates: dict[str, Estimate]) -> ByMeasure:
        each = list(estimates.values())
        value, low, high, se = np.array([[e.value, e.low, e.high, e.se] for e in each]).T
        method = "; ".join(dict.fromkeys(one.method for one in each))
        level, clusters = each[0].level, each[0]._clusters
        return cls(
            value, low, high, se, level, method=method, _clusters=clusters, measures=[*estimates]
        )

    def _row_names(self) -> tuple[str, list[Any]]:
        return "", self.measures


class Replicated(Result):
    """The base of the results that keep their bootstrap replicates."""

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python data, with `n_resamples` in place of the replicates.

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.auc().to_dict()["n_resamples"]
        200
        """
        fields = super().to_dict()
        return {"n_resamples": len(fields.pop("replicates"))} | fields


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootstrapEstimate(Replicated, Estimate):
    """An `Estimate` with its replicates, made by the methods of `Bootstrap`.

    Attributes
    ----------
    value, low, high, se : float
        The estimate, the ends of its confidence interval, and its standard error.
    level : float
        The confidence level.
    name, method : str
        What was estimated, and how the interval was made.
    replicates : ndarray of shape (n_resamples,)
        The statistic in each replicate.
    redrawn : int
        How many replicates were drawn again because the statistic was undefined in them.

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
    >>> bootstrap = curve.bootstrap(200, rng=0)
    >>> estimate = bootstrap.auc()
    >>> estimate.value, estimate.replicates.shape
    (0.875, (200,))
    """

    replicates: np.ndarray
    redrawn: int

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the histogram of the replicates, with the estimate and its interval.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            This picture has none.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.auc().plot().get_ylabel()
        'replicates'
        """
        from gpudisc.report import plots

        return plots.replicates(self, ax, **options)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Band(BootstrapEstimate):
    """A rate with its bootstrap interval at several points of a curve.

    `Bootstrap.sensitivity`, `specificity` and `precision` make it from an array of points.

    Attributes
    ----------
    grid : ndarray of shape (points,)
        The points, as they were given.
    axis : {"specificity", "sensitivity", "threshold", "recall", "top"}
        What the points are.
    value, low, high, se : ndarray of shape (points,)
        The rate at each point, the ends of its interval, and its standard error.
    simultaneous : bool
        Whether the band holds at all the points together.
    level : float
        The confidence level.
    name, method : str
        What was estimated, and how the interval was made.
    replicates : ndarray of shape (n_resamples, points)
        The rates in each replicate.
    redrawn : int
        How many replicates were drawn again because the statistic was undefined in them.

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
    >>> bootstrap = curve.bootstrap(200, rng=0)
    >>> band = bootstrap.sensitivity(specificity=[0.7, 0.9])
    >>> band.axis, band.value.tolist(), band.replicates.shape
    ('specificity', [0.8, 0.6], (200, 2))
    """

    axis: str
    grid: np.ndarray
    simultaneous: bool

    def _row_names(self) -> tuple[str, list[Any]]:
        points = self.grid.astype(str) if self.axis == "threshold" else self.grid
        return f"{self.name} at {self.axis}", points.tolist()

    def _keys(self) -> Columns:
        return {"name": [self.name] * len(self.grid), self.axis: self.grid}

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the rate within its band, in the ROC plane or against its other kind of point.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `label` for the legend, ``x="specificity"`` to reverse the axis, and properties of the
            line, such as `color`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0] * 10 + [1] * 10, [*range(10), *range(5, 15)])
        >>> bootstrap = curve.bootstrap(200, rng=0)
        >>> bootstrap.sensitivity(specificity=[0.5, 0.7, 0.9]).plot().get_ylabel()
        'sensitivity'
        """
        from gpudisc.report import plots

        return plots.band(self, ax, **options)


def as_gini(area: AnyEstimate) -> AnyEstimate:
    """An estimate of the AUC, with any replicates, on the scale of 2 AUC − 1."""
    names = {"value", "low", "high", "replicates"} & vars(area).keys()
    scaled = {name: 2 * getattr(area, name) - 1 for name in names}
    return replace(area, **scaled, se=2 * area.se, name="Gini")
