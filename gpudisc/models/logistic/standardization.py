"""The standardized columns on which a logistic model is fitted, and the way back from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpudisc.backends.shared.dense import Linear, LogisticSums
from gpudisc.errors import argument
from gpudisc.models.covariance import (
    aliased,
    collinear,
    collinear_hint,
    constant_columns,
    correlation,
    examine_pooled,
    whiten,
)
from gpudisc.models.moments import ClassSums

OFF_CENTRE = 1 - 1e-6  # the squared cosine with the intercept at which six digits are lost
FARTHEST_START = 4.0  # between the class means, in standard deviations within them


@dataclass(frozen=True)
class Standardization:
    """The centre and scale of the features. A point is the intercept and then the kept slopes."""

    centre: np.ndarray  # (d,)
    kept: np.ndarray  # the places of the features that are neither constant nor redundant
    sd: np.ndarray  # of those features, over both classes
    whitener: np.ndarray | None = None  # of their covariance within classes, if it has full rank
    aliases: np.ndarray | None = None  # features that look collinear though there are rows enough

    def scorer(self, coefficients: np.ndarray) -> Linear:
        weights = np.zeros((1, len(self.centre)))
        weights[0, self.kept] = coefficients[1:] / self.sd
        return Linear(self.centre, weights, coefficients[:1].copy())

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([[0], self.kept + 1]), np.concatenate([[1], self.sd])

    def gradient(self, raw: np.ndarray) -> np.ndarray:
        terms, sd = self._terms
        return (raw if len(raw) == len(terms) else raw[terms]) / sd

    def rescaled(self, sums: LogisticSums) -> LogisticSums:
        """A backend's sums, as they would be for the standardized columns."""
        terms, sd = self._terms
        all_kept = len(terms) == len(sums.gradient)
        hessian = sums.hessian if all_kept else sums.hessian[np.ix_(terms, terms)]
        return LogisticSums(sums.loss, self.gradient(sums.gradient), correlation(hessian, sd))

    def recentred(self, hessian: np.ndarray) -> "Standardization":
        """This scale, or if the rows with curvature lie far off its centre, one centred on them.

        A few huge values drag a column's mean away from all the rest, which then look collinear
        with the intercept.
        """
        if not hessian[0, 0] > 0:
            return self
        mean, square = hessian[0, 1:] / hessian[0, 0], hessian.diagonal()[1:] / hessian[0, 0]
        if (mean**2 <= OFF_CENTRE * square).all():
            return self
        centre = self.centre.copy()
        centre[self.kept] += mean * self.sd
        return Standardization(centre, self.kept, self.sd)

    def convert(self, coefficients: np.ndarray, origin: "Standardization") -> np.ndarray:
        """The same model's coefficients on this scale, given those on the scale `origin`."""
        shift = (self.centre - origin.centre)[self.kept] / self.sd
        return np.concatenate([[coefficients[0] + coefficients[1:] @ shift], coefficients[1:]])

    def errors(self, variance: np.ndarray) -> np.ndarray:
        """Standard errors in the columns' own units, from the standardized `variance`."""
        terms, sd = self._terms
        errors = np.full(len(self.centre) + 1, np.inf)
        errors[terms] = np.sqrt(np.abs(variance.diagonal())) / sd
        origin = np.concatenate([[1], -self.centre[self.kept] / self.sd])
        size = np.abs(origin).max()  # kept out of the product, which separation would overflow
        errors[0] = size * np.sqrt(abs((origin / size) @ variance @ (origin / size)))
        return errors


def total_covariance(moments: ClassSums) -> np.ndarray:
    """The covariance of both classes together."""
    sums = moments.coded.sums
    share, gap = sums.weight / sums.weight.sum(), sums.mean[1] - sums.mean[0]
    return sums.scatter.sum(axis=0) / sums.weight.sum() + share.prod() * np.outer(gap, gap)


def standardize(moments: ClassSums, l2: float) -> tuple[Standardization, np.ndarray, list[str]]:
    """The scale, coefficients to start from, and a warning if any column has to be dropped."""
    schema, sums = moments.coded.schema, moments.coded.sums
    share, gap = sums.weight / sums.weight.sum(), sums.mean[1] - sums.mean[0]
    pooled = sums.scatter.sum(axis=0) / sums.weight.sum()
    within = examine_pooled(moments, pooled, "Logistic")
    kept, phrases = within.varying, constant_columns(schema, within.varying)
    sd = np.sqrt(pooled.diagonal() + share.prod() * gap**2)
    remedy, aliases = "Remove what is redundant.", None
    singular = within.is_singular
    if singular and not l2:
        total = correlation(total_covariance(moments)[np.ix_(kept, kept)], sd[kept])
        ranked = whiten(total, singular=True) if within.few_rows else within.whitener
        if redundant := aliased(ranked):
            phrases.append(f"{schema.describe(kept[redundant])} (collinear with earlier columns)")
            remedy += collinear_hint(moments, kept[collinear(ranked)])
            aliases = None if within.few_rows else kept[redundant]
            kept = np.delete(kept, redundant)
        if within.few_rows:
            remedy = f"There are too few rows: set {argument('l2')} for shrinkage."

    # LDA's coefficients are the start, cut back where they would saturate the probabilities.
    start = np.zeros(len(kept) + 1)
    start[0] = np.log(share[1] / share[0])
    whitener = None if singular else within.whitener * (sd[kept] / within.sd)
    if whitener is not None:
        whitened = whitener @ (gap[kept] / sd[kept])
        distance = float(np.linalg.norm(whitened))
        trust = FARTHEST_START / max(distance, FARTHEST_START) / (1 + 4 * l2 / sums.weight.min())
        start[0] += trust * distance**2 * (share[1] - 0.5)
        start[1:] = trust * (whitened @ whitener)
    scale = Standardization(sums.mean[0] + share[1] * gap, kept, sd[kept], whitener, aliases)
    message = f"Logistic dropped {', and '.join(phrases)}. {remedy}"
    return scale, start, [message] * bool(phrases)
