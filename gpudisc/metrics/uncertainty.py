"""The default interval of a statistic that lies in [0, 1], as arithmetic on a few sums.

A sample's variance shows only the errors that it happened to meet, and a few positives often meet
none. So, as in Wilson's (1927) interval, each candidate value θ below the estimate A is judged by
the variance that the statistic would have if θ were true. Such a population is the sample's with
some badly ranked units mixed in, which gives

    V(θ) = variance × θ/A + UNSEEN × step × θ (A − θ)

The lower end solves (A − θ)² = t² V(θ), a quadratic, and the upper end mirrors it. The second term
moves an end by about 1/n, so large samples give the textbook's interval. The constants were set by
simulation; `benchmarks/coverage` measures the result.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.metrics.estimates import MIN_DIFFERENCE, MIN_SE, normal_quantile

UNSEEN = 0.6  # how badly an unseen unit is ranked, where 1 is below the whole other class
ALL_OR_NOTHING = 1.4  # the step of a rate over that of an AUC: its rows are wholly right or wrong
CLUSTERED_ERRORS = 15.0  # with this many clusters, a rate owes them twice what the sample shows
STEP_IN_CONTRAST = 2 / 3  # unseen units seldom harm one score and help the other too
SECOND_ORDER = 2.0  # the weight of what pairs of clusters add to the variance
MIN_CLUSTER_STEP = 0.3  # as a share of the geometric mean of a row's step and a cluster's
REFITS = 1.5  # the most that refitting adds to a cross-validated variance, as a multiple of it
LEVERAGE = 4.0  # the variance that heavy rows hide, for each unit of their excess share
SELECTION = 0.8  # added to z on the side where picking the best threshold flatters a statistic
MAX_EXPONENT = 60.0  # in Student's quantile, which then has no power that overflows

_GRID = np.linspace(0, 1, 385)  # on which two rounds usually find a test's z


def student_quantile(z: Any, df: Any) -> Any:
    """The t that leaves the same tail as z, by Wallace's (1959) formula, which errs wide."""
    df = _at_least(df, 1.0)
    exponent = (z + 2 * z / (8 * df + 1)) ** 2 / df
    if isinstance(exponent, float):  # NumPy takes microseconds over a single number
        return math.sqrt(df * math.expm1(min(exponent, MAX_EXPONENT)))
    return np.sqrt(df * np.expm1(np.minimum(exponent, MAX_EXPONENT)))


def normal_deviate(t: Any, df: Any) -> Any:
    """The inverse of `student_quantile`."""
    df = _at_least(df, 1.0)
    return (8 * df + 1) / (8 * df + 3) * (df * np.log1p(t * t / df)) ** 0.5


def rate_step(step: Any, row_step: Any, share: Any) -> Any:
    """The step of a rate, from an AUC's with and without clusters, and the clusters' share."""
    raised = step + CLUSTERED_ERRORS * share * (step - row_step)
    return ALL_OR_NOTHING * np.minimum(raised, np.maximum(share, row_step))


def leverage(share: Any, rows: Any, groups: float = math.inf) -> Any:
    """The factor on a weighted statistic's variance, from a class's share and rows.

    A heavy row pulls the statistic toward itself, which hides its error. One AUC's few degrees of
    freedom make up for that, but not in a mean over several `groups` or a bootstrapped difference.
    """
    return 1 + LEVERAGE * (1 - 1 / groups) * np.maximum(share - 1 / rows, 0)


def _at_least(values: Any, floor: float) -> Any:
    """`np.maximum`, without its microsecond for each single number. NaN stays NaN."""
    return max(values, floor) if isinstance(values, float) else np.maximum(values, floor)


@dataclass(frozen=True)
class Uncertainty:
    """What a sample says about the error of a statistic in [0, 1].

    Each field is a number, or an array with an entry for each statistic. NaN passes through
    silently. A class's *share* is Σ weight² / (Σ weight)² over its units: 1/n for n equal ones.
    """

    variance: Any
    step: Any  # how far one more independent unit could move the statistic
    df: Any  # the degrees of freedom of the variance

    @classmethod
    def of_rows(cls, variance: Any, share: Any) -> "Uncertainty":
        """For independent rows, from the textbook variance and the largest class share."""
        return cls(variance, share, 1 / share - 1)

    @classmethod
    def of_clusters(
        cls, variance: Any, apart: Any, row_variance: Any, row_share: Any, share: Any
    ) -> "Uncertainty":
        """For clusters, from Obuchowski's variance and the largest class share of clusters.

        `apart` is Σ a² + Σ b² over the clusters' influences through each class. A shift of all
        of a cluster's scores cancels in a + b, but still moves the statistic when clusters are
        few. `row_variance`, which is Σ c w² u², and `row_share` take the rows as independent.
        """
        variance = variance + SECOND_ORDER * _at_least(share - row_share, 0.0) * apart
        design_effect = variance / _at_least(row_variance, MIN_SE**2)
        # A sample with few errors cannot show that they come in clusters, hence the floor.
        floor = row_share * _at_least(MIN_CLUSTER_STEP * (share / row_share) ** 0.5, 1.0)
        step = np.minimum(np.maximum(row_share * design_effect, floor), share)
        return cls(variance, step, 1 / share - 1)

    @classmethod
    def stacked(cls, each: "list[Uncertainty]") -> "Uncertainty":
        """Of several statistics, with each field as an array."""
        return cls(*np.array([[one.variance, one.step, one.df] for one in each], float).T)

    def __getitem__(self, index: int) -> "Uncertainty":
        """The uncertainty of one of the statistics. A single number stands for them all."""
        fields = self.variance, self.step, self.df
        return Uncertainty(*(float(f if isinstance(f, float) else f[index]) for f in fields))

    def mean(self, weights: np.ndarray) -> "Uncertainty":
        """Of the mean of independent statistics, with weights that add up to 1."""
        steps = weights**2 * self.step
        df = steps.sum() ** 2 / (steps**2 / np.maximum(self.df, 1.0)).sum()  # Satterthwaite's
        return Uncertainty(float(weights**2 @ self.variance), float(steps.sum()), float(df))

    def refit_variance(self, auc: Any, parameters: Any) -> Any:
        """What fitting a model of that many parameters adds to a cross-validated AUC's variance.

        Each two rows meet twice, as each helps to fit the model that scores the other. On pure
        noise that doubles the variance. The addition falls with the share of the fitted direction
        that is noise, p/(p + λ), where the held-out AUC lies z standard errors above 1/2 and
        z² = λ²/(p + λ). Here z is taken two units lower than it was found.
        """
        z = (auc - 0.5) / np.sqrt(self.variance + (self.step / 2) ** 2)
        squared = np.maximum(z - 2, 0) ** 2
        signal = (squared + np.sqrt(squared * (squared + 4 * parameters))) / 2
        return REFITS * self.variance * parameters / np.maximum(parameters + signal, 1)

    def reach(self, value: Any, t: Any) -> Any:
        """How far below `value` the interval goes, at a quantile t of Student's distribution."""
        value = _at_least(value, 1e-30)
        pull, spread = t * t * UNSEEN * self.step, t * t * self.variance
        half = (pull * value - spread / value) / 2
        large = abs(half) + (half * half + (1 + pull) * spread) ** 0.5 + 1e-300
        # Of the two forms of a quadratic's root, this takes the one that does not cancel.
        return (half > 0) * large / (1 + pull) + (half <= 0) * spread / large

    def bounds(self, value: Any, level: float = 0.95) -> tuple[Any, Any]:
        """The ends of the interval about `value`."""
        t = student_quantile(normal_quantile(level), self.df)
        low, above = value - self.reach(value, t), 1 - value - self.reach(1 - value, t)
        return _at_least(low, 0.0), 1 - _at_least(above, 0.0)

    def deviate(self, value: float, null: float) -> float:
        """The z, with its sign, at which the interval about `value` just reaches `null`."""
        distance = value - null
        if value < null:
            value, null = 1 - value, 1 - null
        variance = null * (self.variance / max(value, 1e-30) + UNSEEN * self.step * abs(distance))
        if variance == 0:
            return float(np.copysign(np.inf, distance)) if distance else 0.0
        return float(np.copysign(normal_deviate(distance / variance**0.5, self.df), distance))


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of statistics in [0, 1], such as the difference of two AUCs.

    Each term's interval reaches some way in the direction that lowers the sum. Those reaches are
    added as independent errors are, and then scaled by how much the terms' errors cancel.
    """

    weights: np.ndarray
    values: np.ndarray
    terms: Uncertainty
    variances: np.ndarray  # of each term, by the textbook
    variance: float  # of the sum, likewise
    bias: float = 0.0  # how much the sum may be overstated, which moves one end of its interval
    hidden: float = 0.0  # what `variance` may miss, which widens the least interval

    @property
    def value(self) -> float:
        return float(self.weights @ self.values)

    def reach(self, z: Any, side: int = -1) -> Any:
        """How far the interval goes below the sum or, with `side=1`, above it, at each z."""
        t = student_quantile(np.asarray(z, float)[..., None], self.terms.df)
        terms = Uncertainty(self.terms.variance, self.terms.step * STEP_IN_CONTRAST, self.terms.df)
        each = terms.reach(np.where(self.weights * side < 0, self.values, 1 - self.values), t)
        independent = float(self.weights**2 @ self.variances)
        # A variance of zero is believed only of scores that vary, and that rank alike.
        unknown = independent < MIN_SE**2 or (
            self.variance == 0 and abs(self.value) > MIN_DIFFERENCE
        )
        uncancelled = 1.0 if unknown else self.variance / independent
        reach = np.sqrt(uncancelled * (each**2 @ self.weights**2))
        return np.maximum(reach, t.min(axis=-1) * (self.variance + self.hidden) ** 0.5)

    def bounds(self, level: float) -> tuple[float, float]:
        z = normal_quantile(level)
        low, high = sorted([self.value, self.value - self.bias])
        return low - float(self.reach(z)), high + float(self.reach(z, 1))

    def deviate(self, null: float) -> float:
        """The z, with its sign, at which the interval just reaches `null`."""
        distance = sorted([self.value - null, self.value - self.bias - null, 0.0])[1]
        if np.isnan(self.variance) or abs(distance) <= MIN_DIFFERENCE:
            return self.variance * 0.0
        side, low = -1 if distance > 0 else 1, 0.0
        high = 1.001 * abs(distance) / self.variance**0.5 if self.variance else 40.0
        while high - low > 3e-5 * high:  # which leaves an error of 1e-10 after interpolating
            grid = low + (high - low) * _GRID
            reaches = self.reach(grid, side)
            if reaches[-1] < abs(distance) and not low:
                return -side * np.inf
            after = min(max(int(reaches.searchsorted(abs(distance))), 1), len(grid) - 1)
            low, high = grid[after - 1], grid[after]
        return -side * float(np.interp(abs(distance), reaches, grid))
