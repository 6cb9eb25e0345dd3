"""The variation within classes: which columns have any, and which give the label away."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.schema import Schema
from gpudisc.models.factors import COLLINEAR, collinear, correlation, involved, span, whiten
from gpudisc.models.moments import ClassMoments

EPSILON = float(np.finfo(float).eps)
MANY_DIRECTIONS, MOST_REPEATS = 8, 20  # see `Within.few_rows`


@dataclass(frozen=True)
class Within:
    """The pooled covariance taken apart. All but `varying` cover the varying features only."""

    varying: np.ndarray  # the places of the features that are not constant
    sd: np.ndarray
    correlations: np.ndarray
    degrees: int  # of freedom: the rows less the classes

    @cached_property
    def whitener(self) -> np.ndarray:
        """The whitener of the correlations; see `whiten`."""
        return whiten(self.correlations, self.degrees < len(self.sd))

    @property
    def is_singular(self) -> bool:
        return self.few_rows or len(self.whitener) < len(self.sd)

    @cached_property
    def few_rows(self) -> bool:
        """Whether there are too few different rows for full rank.

        Repeated rows, as from oversampling, cannot be counted. They show as many collinear
        directions that take in every column, with not many rows for each direction that is left.
        """
        if self.degrees < len(self.sd):
            return True
        rank, d = self.whitener.shape
        if d - rank < MANY_DIRECTIONS or self.degrees > MOST_REPEATS * rank:
            return False
        return len(collinear(self.whitener)) == d


def is_constant(sd: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Whether the spread is no more than the rounding of the values."""
    return sd <= EPSILON * np.abs(mean)


def examine(moments: ClassMoments, covariance: np.ndarray, model: str) -> Within:
    """Take the pooled `covariance` apart, and refuse a leak of the label."""
    schema, means = moments.final.schema, moments.final.sums.mean
    sd, size = np.sqrt(np.maximum(covariance.diagonal(), 0)), np.abs(means).max(axis=0)
    flat = is_constant(sd, size)
    varying = np.flatnonzero(~flat)
    if len(varying) < len(sd):
        if len(leaks := np.flatnonzero(flat & (np.ptp(means, axis=0) > 8 * EPSILON * size))):
            raise _leak(model, "each of " * (len(leaks) > 1) + schema.describe(leaks))
        covariance, means, sd = covariance[np.ix_(varying, varying)], means[:, varying], sd[varying]
    if len(varying) == 0:
        raise InputError(
            f"{model} cannot fit: every column of X is constant. Give one that varies."
        )
    degrees = int(moments.sums.count.sum()) - len(means)
    within = Within(varying, sd, correlation(covariance, sd), degrees)
    if not within.few_rows and within.is_singular:
        gaps, kept = (means - means[0]) / sd, span(within.whitener)
        beyond = gaps - gaps @ kept.T @ kept
        # A collinear direction may keep a little variance, and the means then differ a little.
        if (beyond**2).sum() > 100 * COLLINEAR * (len(sd) + (gaps**2).sum()):
            columns = varying[involved(np.linalg.norm(beyond, axis=0))]
            raise _leak(model, f"a combination of {schema.describe(columns)}")
    return within


def _leak(model: str, what: str) -> InputError:
    return InputError(
        f"{model} cannot fit: {what} is constant within each class but differs between them, "
        "so it leaks the label. Drop what was derived from the label."
    )


def collinear_hint(moments: ClassMoments, columns: np.ndarray) -> str:
    """A sentence on what else may make those features collinear, and how to correct it."""
    sums = moments.final.sums
    share, means = sums.weight / sums.weight.sum(), sums.mean[:, columns]
    spread = sums.scatter[:, columns, columns].sum(axis=0) / sums.weight.sum()
    # A column of zeros and ones is its own square, and each full set of them adds up to 1.
    sets = means[:, np.isclose(spread + share @ means**2, share @ means)].sum(axis=1)
    if sets[0] > 0.5 and np.allclose(sets, sets[0].round()):
        return ' For a full set of indicators, use OneHotEncoder(drop="first").'
    return (
        " If they are powers or products of a column, centre it before making them; if some rows "
        "hold huge fill values, drop or correct those."
    )


def constant_columns(schema: Schema, varying: np.ndarray) -> list[str]:
    """Phrases that name the constant columns, among them text of one level; or none."""
    phrases = []
    if len(varying) < schema.width:
        phrases.append(schema.describe(np.setdiff1d(np.arange(schema.width), varying)))
    if schema.has_text:
        phrases += [
            schema.column(j) for j, seen in enumerate(schema.levels) if seen and not seen[1:]
        ]
    return [f"{phrase} (constant)" for phrase in phrases]
