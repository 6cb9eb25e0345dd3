"""Tests of differences between AUCs: of two scores, and of several scores jointly."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array
from gpudisc.inputs.options import as_level, exact_number, non_negative, one_of, proportions
from gpudisc.inputs.sample import Sample
from gpudisc.metrics.estimates import (
    MIN_DIFFERENCE,
    MIN_SE,
    Estimate,
    ReadOnly,
    Replicated,
    chi2_pvalue,
    normal_cdf,
    normal_quantile,
    percent,
    quietly,
    warn_unreliable,
    with_clusters,
)
from gpudisc.metrics.parameter_types import Alternative, Scale, TestMethod
from gpudisc.metrics.roc import delong
from gpudisc.metrics.uncertainty import REFITS, Contrast, Uncertainty, student_quantile
from gpudisc.results import Columns, TableResult
from gpudisc.text import cell, table

# With this many units of the scarcer class for each degree of freedom, χ² is adequate.
AMPLE = 20
# A difference's variance under this share of its terms' has lost digits, and is summed afresh.
CANCELLED = 1e-5
RANK_TOLERANCE = 1e-9  # on the correlation scale


@dataclass(frozen=True, repr=False, eq=False)
class Difference(TableResult):
    """The difference between two scores' AUCs, with its test and its interval.

    Attributes
    ----------
    a, b : hashable
        The names of the scores. They are "a" and "b" for independent samples.
    difference, low, high, se : float
        The statistic of a less that of b, its two-sided interval, and its standard error.
    statistic, pvalue : float
        The test statistic, z or t, and its p-value.
    df : float or None
        The degrees of freedom of t, for independent samples. None for a z test.
    alternative, margin
        The hypothesis that was tested, as it was given.
    level : float
        The confidence level.
    name, method : str
        What was compared, and how.

    Examples
    --------
    >>> import gpudisc as gd
    >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
    >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
    >>> test = both.pair("new", "old")
    >>> test.difference, test.method
    (0.25, 'adjusted DeLong')
    """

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

    @property
    def _claim(self) -> str:
        return {
            "two-sided": "difference ≠ 0",
            "greater": f"difference > {0 - self.margin:g}",
            "less": f"difference < {self.margin:g}",
        }[self.alternative]

    def _columns(self) -> Columns:
        names = "a", "b", "difference", "low", "high", "se", "statistic", "pvalue"
        return {name: [getattr(self, name)] for name in names}

    def _caption(self) -> str:
        method = with_clusters(self.method, self._clusters)
        interval = f"{percent(self.level)} interval: {method}"
        return f"{self.name} of a less that of b. {interval}. The p-value is for {self._claim}."

    def __str__(self) -> str:
        rows = [
            ("difference", self.difference),
            (f"{percent(self.level)} interval", f"{cell(self.low)} to {cell(self.high)}"),
            ("z" if self.df is None else f"t, {self.df:,.1f} degrees of freedom", self.statistic),
            (f"p-value, {self._claim}", self.pvalue),
        ]
        method = with_clusters(self.method, self._clusters)
        title = f"{self.name} of {quoted(self.a)} less that of {quoted(self.b)} ({method})"
        return f"{cell(title)}\n{table(rows)}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootstrapDifference(Replicated, Difference):
    """A `Difference` with its replicates, made by `PairedBootstrap.pair`.

    Attributes
    ----------
    a, b : hashable
        The names of the scores. They are "a" and "b" for independent samples.
    difference, low, high, se : float
        The statistic of a less that of b, its two-sided interval, and its standard error.
    statistic, pvalue : float
        The test statistic, z or t, and its p-value.
    df : float or None
        The degrees of freedom of t, for independent samples. None for a z test.
    alternative, margin
        The hypothesis that was tested, as it was given.
    level : float
        The confidence level.
    name, method : str
        What was compared, and how.
    replicates : ndarray of shape (n_resamples,)
        The difference in each replicate.
    redrawn : int
        How many replicates were drawn again because the statistic was undefined in them.

    Examples
    --------
    >>> import gpudisc as gd
    >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
    >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
    >>> test = both.bootstrap(200, rng=0).pair("new", "old")
    >>> test.difference, test.replicates.shape
    (0.25, (200,))
    """

    replicates: np.ndarray
    redrawn: int


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AucTest(Estimate):
    """An AUC with its default interval and its test against a fixed value, made by `Roc.test`.

    Attributes
    ----------
    value, low, high, se : float
        The AUC, its two-sided interval, and its standard error.
    level : float
        The confidence level.
    name, method : str
        What was estimated, and how.
    null : float
        The value that it was tested against.
    alternative : str
        The hypothesis that was tested, as it was given.
    statistic, pvalue : float
        The z at which the interval just reaches `null`, and its p-value.

    Examples
    --------
    >>> import gpudisc as gd
    >>> test = gd.roc([0] * 40 + [1] * 40, [*range(40), *range(20, 60)]).test(0.5)
    >>> test.value, test.null, test.pvalue < 0.001
    (0.875, 0.5, True)
    """

    null: float
    alternative: str
    statistic: float
    pvalue: float

    @classmethod
    def of(cls, auc: Estimate, uncertainty: Uncertainty, null: Any, alternative: Any) -> AucTest:
        hypothesis = Hypothesis.checked(alternative, 0.0)
        null = float(proportions(exact_number(null, "value"), "value").item())
        z = uncertainty.deviate(auc.value, null)
        pvalue = hypothesis.pvalue(z)
        return cls(**vars(auc), null=null, alternative=alternative, statistic=z, pvalue=pvalue)

    def _columns(self) -> Columns:
        return {**super()._columns(), "null": [self.null], "pvalue": [self.pvalue]}

    def _caption(self) -> str:
        sign = {"two-sided": "≠", "greater": ">", "less": "<"}[self.alternative]
        return f"{super()._caption()}\np-value, AUC {sign} {self.null:g}: {cell(self.pvalue)}"


@dataclass(frozen=True)
class Hypothesis:
    """What a test of a difference is to show."""

    alternative: str
    margin: float

    @classmethod
    def checked(cls, alternative: Any, margin: Any) -> Hypothesis:
        one_of(alternative, "alternative", ["two-sided", "greater", "less"])
        if (margin := non_negative(margin, "margin")) and alternative == "two-sided":
            raise InputError(
                'A margin needs a one-sided test. Set alternative="greater" or "less".'
            )
        return cls(alternative, margin)

    def pvalue(self, z: float, df: float | None = None) -> float:
        """By the normal distribution or, given its degrees of freedom, Student's."""
        tail = {"two-sided": -abs(z), "greater": -z, "less": z}[self.alternative]
        if df is None:
            pvalue = normal_cdf(tail)
        else:
            from scipy.special import stdtr

            pvalue = float(stdtr(df, tail))
        return pvalue * (2 if self.alternative == "two-sided" else 1)

    def test(
        self, a: Any, b: Any, gap: Estimate, df: float | None = None, by: Contrast | None = None
    ) -> Difference:
        """The test of an estimated difference, by the normal distribution or Student's.

        Given the contrast that made the interval, the test is that interval's inverse.
        """
        null = -self.margin if self.alternative == "greater" else self.margin
        distance = gap.value - null
        if by is not None:
            z = by.deviate(null)
        elif gap.se < MIN_SE:
            z = math.copysign(math.inf, distance) if abs(distance) > MIN_DIFFERENCE else 0.0
            if abs(gap.value) > MIN_DIFFERENCE:
                warn_unreliable(
                    "The difference shows no variance, so its test overstates the evidence."
                )
        else:
            z = distance / gap.se
        pvalue = self.pvalue(z, df)
        shared = "low", "high", "se", "level", "name", "method", "_clusters"
        fields = vars(self) | {name: getattr(gap, name) for name in shared}
        return Difference(
            a=a, b=b, difference=gap.value, statistic=z, pvalue=pvalue, df=df, **fields
        )


def difference_estimate(
    gap: float,
    variance: float,
    level: float,
    *,
    method: str,
    clusters: int,
    df: float | None = None,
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
    return Estimate(gap, low, high, se, level=level, name="AUC", method=method, _clusters=clusters)


def first_less_second(aucs: Any, terms: Uncertainty, variances: Any, variance: float) -> Contrast:
    """The difference of two AUCs, from their own variances and that of the difference."""
    return Contrast(np.array([1.0, -1.0]), np.array(aucs), terms, np.array(variances), variance)


def contrast_estimate(contrast: Contrast, level: float, *, method: str, clusters: int) -> Estimate:
    """The default interval of a difference of AUCs, which builds on the textbook `method`."""
    gap = difference_estimate(
        contrast.value, contrast.variance, level, method=delong.adjusted(method), clusters=clusters
    )
    low, high = np.clip(contrast.bounds(gap.level), -1, 1).tolist()
    return replace(gap, low=low, high=high)


def is_textbook(method: Any) -> bool:
    return one_of(method, "method", ["auto", "delong"]) == "delong"


def paired_fields(
    sample: Sample,
    lower: dict[Any, bool],
    aucs: Any,
    influences: list[Array],
    means: int = 1,
    counted: Sample | None = None,
    between: np.ndarray | None = None,
) -> dict[str, Any]:
    """The fields of a `PairedAucs` other than its method, from each score's AUC and influences.

    For means over groups of rows, `counted` is as in `delong.variation`, and the products of the
    rows of `between`, one for each score, are added to the covariance.
    """
    between = np.zeros((len(aucs), 0)) if between is None else between
    added = between @ between.T
    covariance, uncertainty = delong.variation(sample, influences, means, counted, added)
    terms = np.add.outer(covariance.diagonal(), covariance.diagonal())
    variances = terms - 2 * covariance
    cancelled = variances < CANCELLED * terms
    pairs = [pair for pair in combinations(range(len(aucs)), 2) if cancelled[pair]]
    batches = delong.differences(influences, pairs)
    within = (v for apart in batches for v in delong.covariance(sample, [*apart], means).diagonal())
    for (a, b), variance in zip(pairs, within, strict=True):
        variances[a, b] = variances[b, a] = variance + np.square(between[a] - between[b]).sum()
    return {
        "names": tuple(lower),
        "aucs": np.array(aucs),
        "covariance": covariance,
        "_variances": np.where(variances < MIN_SE**2, 0, variances),
        "_lower": tuple(lower.values()),
        "_freedom": DegreesOfFreedom.of(sample.effective_units, sample.n_clusters, means),
        "_uncertainty": uncertainty,
    }


@dataclass(frozen=True)
class DegreesOfFreedom:
    """How much data a covariance of AUCs rests on, which decides the joint test's reference."""

    scarcer: float  # the independent units of the class that has fewer of them
    degrees: float  # of freedom of the covariance
    clusters: int

    @classmethod
    def of(cls, units: list[float], clusters: int = 0, means: int = 1) -> DegreesOfFreedom:
        """Welch's degrees of freedom, for classes whose placements vary alike about `means`."""
        degrees = 0.0
        if min(units) > means:
            degrees = sum(1 / n for n in units) ** 2 / sum(1 / (n * n * (n - means)) for n in units)
        if clusters:  # A cluster may hold both classes.
            degrees = min(degrees, clusters - means)
        return cls(min(units) - (means - 1), degrees, clusters)

    def denominator(self, rank: int, differences: int) -> float | None:
        """The degrees of freedom of Hotelling's F: None if χ² is adequate, and NaN if too few."""
        # A rank this high may be limited by the number of units, and not by the scores.
        if differences > 1 and rank > 0 and self.degrees < rank + 1:
            return math.nan
        return None if rank < 2 or self.scarcer >= AMPLE * rank else self.degrees - rank + 1


def joint_pvalue(statistic: float, rank: int, denominator: float | None) -> float:
    """The tail of Wald's statistic, as χ² or as Hotelling's (1931) T²."""
    if denominator is None or not math.isfinite(statistic):
        return chi2_pvalue(statistic, rank)
    if math.isnan(denominator):
        warn_unreliable(
            "The joint test is undefined, so its p-value is NaN: a class has too few rows or "
            "clusters for so many scores. Compare fewer scores, or test them in pairs."
        )
        return math.nan
    from scipy.special import fdtrc

    f = statistic * denominator / (denominator + rank - 1) / rank
    return float(fdtrc(rank, denominator, f))


@dataclass(frozen=True, repr=False, eq=False)
class PairedAucs(ReadOnly, TableResult):
    """The AUCs of scores of the same rows, with their covariance, in the order of `names`."""

    names: tuple[Any, ...]
    aucs: np.ndarray
    covariance: np.ndarray
    _variances: np.ndarray  # (m, m): the variance of the difference of each two AUCs
    method: str
    _lower: tuple[bool, ...]  # for each score, whether its low values point to the positive class
    _freedom: DegreesOfFreedom
    _uncertainty: Uncertainty  # of each AUC
    # The slopes of each model that was refitted, fold by fold, to make its score.
    _parameters: Any = field(default=0, kw_only=True)
    _name: str = field(default="AUC", kw_only=True)

    @property
    def _refits(self) -> np.ndarray:
        """What refitting the models adds to each AUC's variance."""
        return self._uncertainty.refit_variance(self.aucs, self._parameters)

    def _place(self, name: Any) -> int:
        if name not in self.names:
            raise InputError(
                f"There is no score {quoted(name)}. The scores are {listed(self.names)}."
            )
        return self.names.index(name)

    def auc(self, name: Hashable, scale: Scale | None = None, *, level: float = 0.95) -> Estimate:
        """One score's AUC with its interval, as from `Roc.interval`.

        Parameters
        ----------
        name : hashable
            The score's name.
        scale : {"auc", "logit"}, optional
            Give DeLong's interval instead, symmetric on that scale.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.auc("new").value
        0.875
        """
        k = self._place(name)
        auc, variance = float(self.aucs[k]), float(self.covariance[k, k])
        how: dict[str, Any] = {"method": self.method, "name": self._name}
        how["clusters"] = self._freedom.clusters
        if scale is not None:
            return delong.auc_estimate(auc, variance, level, scale=scale, **how)
        refits, own = float(self._refits[k]), self._uncertainty[k]
        own = replace(own, variance=own.variance + refits)
        return delong.default_estimate(auc, variance + refits, own, level, **how)

    def _contrast(self, weights: np.ndarray, variance: float) -> Contrast:
        """A weighted sum of the AUCs, whose variance without the refits is given."""
        refits = min(REFITS * variance, float(abs(weights) @ np.sqrt(self._refits)) ** 2)
        own = self.covariance.diagonal()
        return Contrast(weights, self.aucs, self._uncertainty, own, variance + refits)

    def _difference(self, i: int, j: int) -> Contrast:
        places = np.arange(len(self.names))
        return self._contrast(1.0 * (places == i) - (places == j), float(self._variances[i, j]))

    def pair(
        self,
        a: Hashable,
        b: Hashable,
        alternative: Alternative = "two-sided",
        margin: float = 0.0,
        *,
        method: TestMethod = "auto",
        level: float = 0.95,
    ) -> Difference:
        """The paired test of the AUC of score a less that of score b.

        Parameters
        ----------
        a, b : hashable
            The names of the two scores.
        alternative : {"two-sided", "greater", "less"}, default="two-sided"
            "greater" tests a − b > −margin, that a is not inferior. "less" tests a − b < margin.
        margin : float, default=0.0
            The margin of a one-sided test, zero or more.
        method : {"auto", "delong"}, default="auto"
            "delong" is the textbook's test, as in pROC. "auto" agrees with it in large samples,
            and holds its size with few positives, high AUCs and few clusters too.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        Difference

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.pair("new", "old").difference
        0.25
        >>> both.pair("new", "old", "greater", margin=0.2, method="delong").pvalue < 0.05
        True
        """
        hypothesis = Hypothesis.checked(alternative, margin)
        i, j = self._place(a), self._place(b)
        how: dict[str, Any] = {"method": self.method, "clusters": self._freedom.clusters}
        if is_textbook(method):
            value, variance = float(self.aucs[i] - self.aucs[j]), float(self._variances[i, j])
            return hypothesis.test(a, b, difference_estimate(value, variance, level, **how))
        contrast = self._difference(i, j)
        return hypothesis.test(a, b, contrast_estimate(contrast, level, **how), by=contrast)

    @property
    def _certain_gap(self) -> bool:
        """Whether two AUCs differ, and yet their difference shows no variance."""
        return bool(
            ((self._variances == 0) & (self.aucs - self.aucs[:, None] > MIN_DIFFERENCE)).any()
        )

    def _wald(self) -> tuple[float, int, np.ndarray]:
        """Wald's χ², the rank of the differences' covariance, and the contrast that attains it."""
        gaps, variances = self.aucs[1:] - self.aucs[0], self._variances[0, 1:]
        covariance = (np.add.outer(variances, variances) - self._variances[1:, 1:]) / 2
        scale = np.sqrt(np.where(variances > 0, variances, 1))
        values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
        kept = values > RANK_TOLERANCE
        along = (gaps / scale) @ vectors[:, kept]
        weights = vectors[:, kept] @ (along / values[kept]) / scale
        return float((along**2 / values[kept]).sum()), len(along), np.r_[-weights.sum(), weights]

    def _joint(self) -> tuple[float, int]:
        """Wald's χ² for the differences from the first score, and the rank of their covariance."""
        if np.isnan(self._variances).any():
            delong.warn_of_too_few()
            return math.nan, len(self.names) - 1
        if self._certain_gap:
            warn_unreliable(
                "A difference shows no variance, so the joint test overstates the evidence."
            )
            return math.inf, len(self.names) - 1
        return self._wald()[:2]

    @property
    def statistic(self) -> float:
        """Wald's statistic of the joint test that all the AUCs are equal.

        For `delong_pvalue` it is referred to χ², or as Hotelling's T² to F if there is a
        `denominator_df`.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> z = both.pair("new", "old", method="delong").statistic
        >>> round(both.statistic, 9) == round(z**2, 9)
        True
        """
        return self._joint()[0]

    @property
    def df(self) -> int:
        """The joint test's degrees of freedom: the scores that rank differently, less one.

        Returns
        -------
        int

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.df
        1
        """
        return self._joint()[1]

    @property
    def denominator_df(self) -> float | None:
        """The second degrees of freedom of the F reference of `delong_pvalue`, or None for χ².

        Returns
        -------
        float or None

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.denominator_df is None
        True
        """
        return self._freedom.denominator(self.df, len(self.names) - 1)

    @property
    def pvalue(self) -> float:
        """The p-value of the default joint test that all the AUCs are equal.

        With two scores it is that of `pair`. In large samples it agrees with `delong_pvalue`.

        Returns
        -------
        float
            NaN, with a warning, if a class has too few rows or clusters for so many scores.

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> round(both.pvalue, 9) == round(both.pair("new", "old").pvalue, 9)
        True
        """
        if np.isnan(self._variances).any():
            delong.warn_of_too_few()
            return math.nan
        if len(self.names) == 2 or self._certain_gap:  # Bonferroni's bound
            pairs = list(combinations(range(len(self.names)), 2))
            most = max(abs(self._difference(i, j).deviate(0.0)) for i, j in pairs)
            return min(2 * normal_cdf(-most) * len(pairs), 1.0)
        statistic, rank, weights = self._wald()
        df = float(self._uncertainty[0].df)
        if statistic > MIN_DIFFERENCE:
            # The statistic is the squared z of the most significant contrast. It is lowered by as
            # much as that contrast's default interval is wider than Student's.
            z = normal_quantile(0.95)
            reach = float(self._contrast(weights, statistic).reach(z))
            statistic *= statistic * float(student_quantile(z, df) / reach) ** 2
        if rank == 0:
            return 1.0
        return joint_pvalue(statistic, rank, df - rank + 1 if df >= rank + 1 else math.nan)

    @property
    def delong_pvalue(self) -> float:
        """The p-value of DeLong's joint test, or of Hotelling's if there is a `denominator_df`.

        Returns
        -------
        float
            NaN, with a warning, if a class has too few rows or clusters for so many scores.

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> paired = both.pair("new", "old", method="delong")
        >>> round(both.delong_pvalue, 9) == round(paired.pvalue, 9)
        True
        """
        statistic, rank = self._joint()
        return joint_pvalue(statistic, rank, self._freedom.denominator(rank, len(self.names) - 1))

    def to_dict(self) -> dict[str, Any]:
        """The AUCs, their covariance and the joint test, as plain Python data.

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.to_dict()["aucs"]
        [0.875, 0.625]
        """
        with quietly():
            names = "statistic", "df", "denominator_df", "delong_pvalue", "pvalue"
            return super().to_dict() | {name: getattr(self, name) for name in names}

    def _columns(self) -> Columns:
        with quietly():
            each = [self.auc(name) for name in self.names]
        ends = {f"auc_{key}": [getattr(e, key) for e in each] for key in ("low", "high", "se")}
        directions = ["lower" if lower else "higher" for lower in self._lower]
        return {"score": self.names, "auc": self.aucs, **ends, "direction": directions}

    def _caption(self) -> str:
        with quietly():
            pvalue = self.pvalue
        joint = f"p = {cell(pvalue)}"
        if math.isnan(pvalue):
            units = "clusters" if self._freedom.clusters else "rows of a class"
            joint = f"not tested, as there are too many scores for so few {units}"
        method = with_clusters(delong.adjusted(self.method), self._freedom.clusters)
        return f"95% intervals: {method}\nAll AUCs equal: {joint}"

    def __str__(self) -> str:
        header = ["score", "AUC", "low", "high", "se", *["direction"] * any(self._lower)]
        _, *columns = list(self._columns().values())[: len(header)]
        rows = zip(map(str, self.names), *columns, strict=True)
        return f"{table(rows, header)}\n{self._caption()}"
