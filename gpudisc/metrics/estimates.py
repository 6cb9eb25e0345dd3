"""Estimates with their intervals.

Between probabilities and log-odds. SciPy has both, but is slow to import.
"""

import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from gpudisc.results import Result
from gpudisc.text import table


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


@np.errstate(over="ignore")
def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))


# Of areas and rates: a smaller difference, or standard error, is rounding alone.
LEAST_GAP, LEAST_SE = 1e-12, 1e-14

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_quiet = ContextVar("quiet", default=False)


def warn(message: str) -> None:
    """Warn, at the caller's own line, that a value is undefined or not to be trusted."""
    if _quiet.get():
        return
    frame: Any = sys._getframe()
    depth = 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, RuntimeWarning, stacklevel=depth)


@contextmanager
def quietly() -> Iterator[None]:
    """Withhold `warn` in this thread, for a summary that shows every value, defined or not."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def normal_quantile(level: float) -> float:
    """The z for which ±z holds that share of the normal distribution."""
    return -NormalDist().inv_cdf((1 - level) / 2)


def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


def chi2_pvalue(statistic: float, df: int) -> float:
    if df < 2:  # which needs no SciPy, and reaches further into the tail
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


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Result):
    """A value, its confidence interval and its standard error.

    Each is a float, or an array where there is one for each class or each point of a band.
    """

    value: Any
    low: Any
    high: Any
    se: Any
    level: float = 0.95
    name: str = "estimate"
    method: str = ""
    _clusters: int = 0
    _exact: bool = False  # whether the values are thresholds, which are printed in full

    def __post_init__(self) -> None:
        for value in vars(self).values():
            read_only(value)

    def _row_names(self) -> tuple[str, list[Any]]:
        return "", [self.name]

    def __str__(self) -> str:
        corner, names = self._row_names()
        columns = [np.atleast_1d(v).tolist() for v in (self.value, self.low, self.high, self.se)]
        if self._exact:
            columns[0] = list(map(str, columns[0]))
        body = table(zip(names, *columns, strict=True), [corner, "value", "low", "high", "se"])
        method = with_clusters(self.method, self._clusters)
        return f"{body}\n{percent(self.level)} interval: {method}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ByClass(Estimate):
    """An estimate for each of `classes` against the rest."""

    classes: np.ndarray

    def _row_names(self) -> tuple[str, list[Any]]:
        return self.name, [str(label) for label in self.classes.tolist()]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootstrapEstimate(Estimate):
    """An estimate with its `replicates`, of which `redrawn` replaced ones that lacked a class."""

    replicates: np.ndarray
    redrawn: int

    def to_dict(self) -> dict[str, Any]:
        """The public fields as plain Python data, with the number of replicates alone."""
        fields = super().to_dict()
        return {"n_resamples": len(fields.pop("replicates"))} | fields

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The histogram of the replicates, with the interval."""
        from gpudisc.report import plots

        return plots.replicates(self, ax, **options)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Band(BootstrapEstimate):
    """The rate `name` at each point of `grid`, which holds values of `axis`."""

    axis: str  # "specificity", "sensitivity" or "threshold"
    grid: np.ndarray
    simultaneous: bool

    def _row_names(self) -> tuple[str, list[Any]]:
        points = self.grid.tolist()
        return f"{self.name} at {self.axis}", [
            *map(str, points)
        ] if self.axis == "threshold" else points

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The curve within its band."""
        from gpudisc.report import plots

        return plots.band(self, ax, **options)
