"""The columns on which a logistic model is fitted, and the way back to the original ones.

Columns are standardized, and constant or collinear ones are dropped. Some only look collinear, such
as the cube of a year beside its square: a covariance matrix holds squares, so it cannot tell a
residual of a millionth from none. The rows can. Each such column is replaced by its residual on
the others, which gives the same model.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpudisc.backends.shared.dense import Linear, LogisticSums
from gpudisc.errors import argument
from gpudisc.inputs.arrays import Array, to_device_of, to_host
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import Batch, BatchSource
from gpudisc.models.covariance import (
    aliased,
    collinear,
    collinear_hint,
    constant_columns,
    correlation,
    examine_pooled,
    whiten,
)
from gpudisc.models.moments import ClassSums, summarise

LEAST_RESIDUAL = 1e-11  # of the column's own size: the tolerance of R's glm
DOUBLE_ROUNDING, SINGLE_ROUNDING = 1e-14, 2e-7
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

    def errors(self, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The original terms' standard errors and correlations, from a standardized `variance`."""
        terms, sd = self._terms
        origin = np.concatenate([[1], -self.centre[self.kept] / self.sd])
        size = np.abs(origin).max()  # kept out of the product, which separation would overflow
        moved = variance.copy()
        moved[0] = moved[:, 0] = (origin / size) @ variance
        moved[0, 0] = moved[0] @ (origin / size)
        errors, correlations = _errors_and_correlations(moved, terms, len(self.centre) + 1)
        errors[terms] /= sd
        errors[0] *= size
        return errors, correlations


@np.errstate(all="ignore")
def _errors_and_correlations(
    variance: np.ndarray, terms: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Of all `size` terms. One that is not among `terms` has an infinite error."""
    errors = np.full(size, np.inf)
    errors[terms] = np.sqrt(np.abs(variance.diagonal()))
    correlations = found = correlation(variance, errors[terms])
    found[~np.isfinite(found)] = 0
    if len(terms) < size:
        correlations = np.eye(size)
        correlations[np.ix_(terms, terms)] = found
    return errors, correlations


def total_covariance(moments: ClassSums) -> np.ndarray:
    """The covariance of both classes together."""
    sums = moments.coded.sums
    share, gap = sums.weight / sums.weight.sum(), sums.mean[1] - sums.mean[0]
    return sums.scatter.sum(axis=0) / sums.weight.sum() + share.prod() * np.outer(gap, gap)


def start_trust(distance: Array, l2: float, lightest: Array) -> Array:
    """The share of LDA's slopes to start from, given the means' distance and a class's weight."""
    return FARTHEST_START / distance.clip(FARTHEST_START) / (1 + 4 * l2 / lightest)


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
        distance = np.linalg.norm(whitened)
        trust = start_trust(distance, l2, sums.weight.min())
        start[0] += trust * distance**2 * (share[1] - 0.5)
        start[1:] = trust * (whitened @ whitener)
    scale = Standardization(sums.mean[0] + share[1] * gap, kept, sd[kept], whitener, aliases)
    message = f"Logistic dropped {', and '.join(phrases)}. {remedy}"
    return scale, start, [message] * bool(phrases)


@dataclass(frozen=True)
class Residuals:
    """A source whose features are (x − centre) @ mixing."""

    source: Any  # the `BatchSource` of the original features
    schema: Schema  # of the original features
    centre: np.ndarray
    mixing: np.ndarray  # (d, d): the identity, except in the `replaced` columns
    replaced: np.ndarray

    @property
    def remote(self) -> bool:
        return getattr(self.source, "remote", False)

    def fold(self, function: Callable[[Batch], Any]) -> Any:
        # Dask pickles the function, which must not carry the rows along.
        return self.source.fold(partial(replace(self, source=None)._fold_batch, function))

    def _fold_batch(self, function: Callable[[Batch], Any], batch: Batch) -> Any:
        schema, mixing = self.schema, self.mixing[:, self.replaced]
        plain = Schema(schema.names and tuple(schema.features), (None,) * schema.width)

        def apply(block: Array, rows: slice) -> Any:
            block = block - to_device_of(block, self.centre)
            block[:, to_device_of(block, self.replaced)] = block @ to_device_of(block, mixing)
            labels = Labels(batch.labels.classes, batch.labels.codes[rows])
            weights = (None if w is None else w[rows] for w in (batch.sample_weight, batch.counts))
            return function(Batch(Design(plain, len(block), block, []), labels, *weights))

        return batch.under(schema).fold_blocks(apply, schema.width**2)

    def original(self, scorer: Linear) -> Linear:
        """The same log-odds, from the original features."""
        offsets = scorer.offsets - scorer.weights @ scorer.centre
        return Linear(self.centre, scorer.weights @ self.mixing.T, offsets)

    def errors(self, scale: Standardization, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The original terms' standard errors and correlations, from a standardized `variance`."""
        slopes = self.mixing[:, scale.kept] / scale.sd
        intercept = -scale.centre[scale.kept] / scale.sd - self.centre @ slopes
        terms = np.column_stack([np.eye(len(slopes) + 1, 1), np.vstack([intercept, slopes])])
        kept = np.flatnonzero(terms.any(axis=1))
        return _errors_and_correlations(terms[kept] @ variance @ terms[kept].T, kept, len(terms))


def residuals(
    source: BatchSource, moments: ClassSums, scale: Standardization, backend: str
) -> Residuals | None:
    """A source in which the aliased features that are more than rounding can be fitted, if any."""
    if (aliases := scale.aliases) is None:
        return None
    schema, kept, covariance = moments.coded.schema, scale.kept, total_covariance(moments)
    mixing = np.eye(schema.width)
    mixing[np.ix_(kept, aliases)] = -_regression(covariance, kept, aliases)
    trial = Residuals(source, schema, scale.centre, mixing, aliases)

    # The slopes above carry rounding errors, so a second regression takes out what they left.
    after = total_covariance(summarise(trial, True, backend))
    explained = (after[np.ix_(kept, aliases)] * _regression(after, kept, aliases)).sum(axis=0)
    left = np.sqrt(np.abs(after.diagonal()[aliases] - explained))
    size = np.hypot(scale.centre, np.sqrt(covariance.diagonal()))
    if not (real := left > LEAST_RESIDUAL * size[aliases]).any():
        return None
    counts = source.fold(partial(_precision, schema))
    assert counts is not None
    rounding = np.where((counts[0] == 0) & (counts[1] > 0), SINGLE_ROUNDING, DOUBLE_ROUNDING)
    real &= left > (rounding * size) @ np.abs(mixing[:, aliases])
    mixing[np.ix_(kept, aliases[~real])] = 0
    return replace(trial, replaced=aliases[real]) if real.any() else None


def _regression(covariance: np.ndarray, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The (given, wanted) least-squares slopes."""
    sd = np.sqrt(covariance.diagonal()[given])
    whitener = whiten(correlation(covariance[np.ix_(given, given)], sd)) / sd
    return whitener.T @ (whitener @ covariance[np.ix_(given, wanted)])


def _precision(schema: Schema, batch: Batch) -> np.ndarray:
    """For each feature, how many values float32 cannot hold, and how many it may have rounded."""

    @np.errstate(over="ignore")
    def count(block: Array, _: slice) -> np.ndarray:
        double, inexact = block.astype(np.float32) != block, (block % 1 != 0) | (abs(block) > 2**24)
        return np.array([to_host(double.sum(axis=0)), to_host(inexact.sum(axis=0))])

    return batch.under(schema).fold_blocks(count, schema.width)
