"""Tests of differences between AUCs.

The reference distribution of the joint test, whose covariance may rest on few units.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array
from gpudisc.inputs.options import as_level, non_negative, one_of
from gpudisc.inputs.sample import Sample
from gpudisc.metrics.estimates import (
    LEAST_GAP,
    LEAST_SE,
    Estimate,
    chi2_pvalue,
    normal_cdf,
    normal_quantile,
    percent,
    quietly,
    read_only,
    warn,
    with_clusters,
)
from gpudisc.metrics.roc import delong
from gpudisc.results import Result
from gpudisc.text import cell, table

AMPLE = 20  # units of the scarcer class for each degree of freedom, from which χ² is adequate


@dataclass(frozen=True)
class Support:
    """What a covariance of AUCs was estimated from."""

    scarcer: float  # the independent units of the class that has fewer
    degrees: float  # of freedom of the covariance
    clusters: int

    @classmethod
    def of(cls, sample: Sample, means: int = 1) -> "Support":
        """Welch's degrees of freedom, for classes whose placements vary alike about `means`."""
        units, degrees = sample.effective_units, 0.0
        if min(units) > means:
            degrees = sum(1 / n for n in units) ** 2 / sum(1 / (n * n * (n - means)) for n in units)
        if sample.n_clusters:  # the classes may share theirs
            degrees = min(degrees, sample.n_clusters - means)
        return cls(min(units) - (means - 1), degrees, sample.n_clusters)

    def denominator(self, rank: int, differences: int) -> float | None:
        """The degrees of freedom of Hotelling's F: None if χ² will do, and NaN if too few."""
        # So high a rank may be all that the units can show, and not the scores' own.
        if differences > 1 and rank > 0 and self.degrees < rank + 1:
            return math.nan
        return None if rank < 2 or self.scarcer >= AMPLE * rank else self.degrees - rank + 1


def joint_pvalue(statistic: float, rank: int, denominator: float | None) -> float:
    """The tail of Wald's statistic, as χ² or as Hotelling's (1931) T²."""
    if denominator is None or not math.isfinite(statistic):
        return chi2_pvalue(statistic, rank)
    if math.isnan(denominator):
        warn(
            "The joint test is undefined, so its p-value is NaN: a class has too few rows or "
            "clusters for so many scores. Compare fewer scores, or test them in pairs."
        )
        return math.nan
    from scipy.special import fdtrc

    return float(
        fdtrc(rank, denominator, statistic * denominator / (denominator + rank - 1) / rank)
    )


CANCELLED = 1e-5  # a difference's variance under this share of its terms' is summed afresh
RANK_TOLERANCE = 1e-9  # on the correlation scale


@dataclass(frozen=True, repr=False, eq=False)
class Difference(Result):
    """The statistic of score `a` less that of `b`, with its test and two-sided interval."""

    a: Any
    b: Any
    difference: float
    low: float
    high: float
    se: float
    statistic: float
    pvalue: float
    alternative: str
    margin: float
    level: float
    name: str
    method: str
    df: float | None = None  # of the t reference; None for a normal one
    _clusters: int = 0

    def __str__(self) -> str:
        claim = {
            "two-sided": "difference ≠ 0",
            "greater": f"difference > {0 - self.margin:g}",
            "less": f"difference < {self.margin:g}",
        }[self.alternative]
        rows = [
            ("difference", self.difference),
            (f"{percent(self.level)} interval", f"{cell(self.low)} to {cell(self.high)}"),
            ("z" if self.df is None else f"t, {self.df:,.1f} degrees of freedom", self.statistic),
            (f"p-value, {claim}", self.pvalue),
        ]
        method = with_clusters(self.method, self._clusters)
        title = f"{self.name} of {quoted(self.a)} less that of {quoted(self.b)} ({method})"
        return f"{cell(title)}\n{table(rows)}"


@dataclass(frozen=True)
class Hypothesis:
    alternative: str
    margin: float

    @classmethod
    def checked(cls, alternative: Any, margin: Any) -> "Hypothesis":
        one_of(alternative, "alternative", ["two-sided", "greater", "less"])
        if (margin := non_negative(margin, "margin")) and alternative == "two-sided":
            raise InputError(
                'A margin needs a one-sided test. Set alternative="greater" or "less".'
            )
        return cls(alternative, margin)

    def test(self, a: Any, b: Any, gap: Estimate, df: float | None = None) -> Difference:
        """The test of an estimated difference, by the normal distribution or Student's."""
        distance = gap.value + (self.margin if self.alternative == "greater" else -self.margin)
        if gap.se < LEAST_SE:
            z = math.copysign(math.inf, distance) if abs(distance) > LEAST_GAP else 0.0
            if abs(gap.value) > LEAST_GAP:
                warn("The difference shows no variance, so its test overstates the evidence.")
        else:
            z = distance / gap.se
        tail = {"two-sided": -abs(z), "greater": -z, "less": z}[self.alternative]
        if df is None:
            pvalue = normal_cdf(tail)
        else:
            from scipy.special import stdtr

            pvalue = float(stdtr(df, tail))
        pvalue *= 2 if self.alternative == "two-sided" else 1
        ends = gap.value, gap.low, gap.high, gap.se, z, pvalue
        how = gap.level, gap.name, gap.method, df, gap._clusters
        return Difference(a, b, *ends, self.alternative, self.margin, *how)


def gap_estimate(
    gap: float,
    variance: float,
    level: float,
    method: str,
    df: float | None = None,
    clusters: int = 0,
) -> Estimate:
    """The symmetric interval of a difference of AUCs, clipped to [−1, 1]."""
    level, se = as_level(level), math.sqrt(variance)
    if math.isnan(se):
        delong.warn_of_too_few()
    if df is None:
        reach = normal_quantile(level) * se
    else:
        from scipy.special import stdtrit

        reach = float(stdtrit(df, (1 + level) / 2)) * se
    low, high = np.clip([gap - reach, gap + reach], -1, 1).tolist()
    return Estimate(gap, low, high, se, level, "AUC", method, clusters)


def spreads(
    sample: Sample, influences: Sequence[Sequence[Array]], means: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The covariance of AUCs, and the variance of the difference of each two."""
    covariance = delong.covariance(sample, influences, means)
    terms = np.add.outer(covariance.diagonal(), covariance.diagonal())
    gaps = terms - 2 * covariance
    for a, b in combinations(range(len(gaps)), 2):
        if gaps[a, b] < CANCELLED * terms[a, b]:
            apart = [u - v for u, v in zip(influences[a], influences[b], strict=True)]
            gaps[a, b] = gaps[b, a] = delong.covariance(sample, [apart], means).item()
    return read_only(covariance), np.where(gaps < LEAST_SE**2, 0, gaps)


@dataclass(frozen=True, repr=False, eq=False)
class PairedAucs(Result):
    """The AUCs of scores of the same rows, with their covariance, in the order of `names`."""

    names: tuple[Any, ...]
    aucs: np.ndarray
    covariance: np.ndarray
    _gaps: np.ndarray  # the variance of each difference
    method: str
    _lower: tuple[bool, ...]  # for each score, whether its low values point to the positive class
    _support: Support

    def _place(self, name: Any) -> int:
        if name not in self.names:
            raise InputError(
                f"There is no score {quoted(name)}. The scores are {listed(self.names)}."
            )
        return self.names.index(name)

    def auc(self, name: Any, scale: str = "auc", *, level: float = 0.95) -> Estimate:
        """One score's AUC with its interval, as from `Roc.delong`."""
        k = self._place(name)
        auc, variance = float(self.aucs[k]), float(self.covariance[k, k])
        clusters = self._support.clusters
        return delong.auc_estimate(auc, variance, level, scale, self.method, clusters=clusters)

    def pair(
        self,
        a: Any,
        b: Any,
        alternative: str = "two-sided",
        margin: float = 0.0,
        *,
        level: float = 0.95,
    ) -> Difference:
        """DeLong's paired test of a − b.

        "greater" tests a − b > −`margin`, that `a` is not inferior, and "less" a − b < `margin`.
        """
        hypothesis = Hypothesis.checked(alternative, margin)
        i, j = self._place(a), self._place(b)
        value, variance = float(self.aucs[i] - self.aucs[j]), float(self._gaps[i, j])
        gap = gap_estimate(value, variance, level, self.method, clusters=self._support.clusters)
        return hypothesis.test(a, b, gap)

    def _joint(self) -> tuple[float, int]:
        """Wald's χ² for the differences from the first score, and the rank of their covariance."""
        gaps, variances = self.aucs[1:] - self.aucs[0], self._gaps[0, 1:]
        if np.isnan(variances).any():
            delong.warn_of_too_few()
            return math.nan, len(gaps)
        if ((self._gaps == 0) & (self.aucs - self.aucs[:, None] > LEAST_GAP)).any():
            warn("A difference shows no variance, so the joint test overstates the evidence.")
            return math.inf, len(gaps)
        covariance = (np.add.outer(variances, variances) - self._gaps[1:, 1:]) / 2
        scale = np.sqrt(np.where(variances > 0, variances, 1))
        values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
        kept = values > RANK_TOLERANCE
        along = (gaps / scale) @ vectors[:, kept]
        return float((along**2 / values[kept]).sum()), len(along)

    @property
    def statistic(self) -> float:
        """Wald's statistic of the joint test: χ², or Hotelling's T² with `denominator_df`."""
        return self._joint()[0]

    @property
    def df(self) -> int:
        """Its degrees of freedom: the scores that rank differently, less one."""
        return self._joint()[1]

    @property
    def denominator_df(self) -> float | None:
        """Of the F reference that few rows or clusters call for; None for the χ² one."""
        return self._support.denominator(self.df, len(self.names) - 1)

    @property
    def pvalue(self) -> float:
        """Of the joint test that all the AUCs are equal."""
        statistic, rank = self._joint()
        return joint_pvalue(statistic, rank, self._support.denominator(rank, len(self.names) - 1))

    def to_dict(self) -> dict[str, Any]:
        """The AUCs, their covariance and the joint test, as plain Python data."""
        with quietly():
            names = "statistic", "df", "denominator_df", "pvalue"
            return super().to_dict() | {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        with quietly():
            each = [(str(name), self.auc(name)) for name in self.names]
            statistic, df, rest = cell(self.statistic), self.df, self.denominator_df
            joint = f"χ² = {statistic}, df = {df}"
            if rest is not None:
                joint = (
                    f"T² = {statistic}, df = {df} and {rest:,.1f}"
                    if rest > 0
                    else "too many scores"
                )
            joint += f", p = {cell(self.pvalue)}"
        rows = [[name, e.value, e.low, e.high, e.se] for name, e in each]
        header = ["score", "AUC", "low", "high", "se"]
        if any(self._lower):
            header.append("direction")
            for row, lower in zip(rows, self._lower, strict=True):
                row.append("lower" if lower else "higher")
        method = with_clusters(self.method, self._support.clusters)
        return f"{table(rows, header)}\n95% intervals: {method}\nAll AUCs equal: {joint}"
