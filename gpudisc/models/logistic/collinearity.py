"""Columns that only look collinear, such as the cube of a year beside its square.

A covariance matrix holds squares, so it cannot tell a residual of a millionth from none. The rows
can. Each such column is replaced by its residual on the others, which spans the same model, and
the estimates are mapped back afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.shared.dense import Linear
from gpudisc.inputs.arrays import Array, to_device_of, to_host
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import Batch, Source
from gpudisc.models.covariance import correlation, whiten
from gpudisc.models.logistic.standardization import Standardization, total_covariance
from gpudisc.models.moments import ClassSums, summarise

LEAST_RESIDUAL = 1e-11  # of the column's own size: the tolerance of R's glm
DOUBLE_ROUNDING, SINGLE_ROUNDING = 1e-14, 2e-7


@dataclass(frozen=True)
class Residuals:
    """A source whose features are (x − centre) @ mixing."""

    source: Source
    schema: Schema  # of the original features
    centre: np.ndarray
    mixing: np.ndarray  # (d, d): the identity, except in the `replaced` columns
    replaced: np.ndarray

    @property
    def remote(self) -> bool:
        return getattr(self.source, "remote", False)

    def fold(self, function: Callable[[Batch], Any]) -> Any:
        change = self.schema, self.centre, self.mixing[:, self.replaced], self.replaced
        return self.source.fold(partial(_fold_residuals, function, *change))

    def original(self, scorer: Linear) -> Linear:
        """The same log-odds, from the original features."""
        offsets = scorer.offsets - scorer.weights @ scorer.centre
        return Linear(self.centre, scorer.weights @ self.mixing.T, offsets)

    def errors(self, scale: Standardization, variance: np.ndarray) -> np.ndarray:
        """The standard errors of the original terms, from the standardized `variance`."""
        slopes = self.mixing[:, scale.kept] / scale.sd
        intercept = -scale.centre[scale.kept] / scale.sd - self.centre @ slopes
        terms = np.column_stack([np.eye(len(slopes) + 1, 1), np.vstack([intercept, slopes])])
        errors = np.sqrt(np.abs(((terms @ variance) * terms).sum(axis=1)))
        return np.where(terms.any(axis=1), errors, np.inf)


def _fold_residuals(
    function: Callable[[Batch], Any],
    schema: Schema,
    centre: np.ndarray,
    mixing: np.ndarray,
    replaced: np.ndarray,
    batch: Batch,
) -> Any:
    plain = Schema(schema.names and tuple(schema.features), (None,) * schema.width)

    def apply(block: Array, rows: slice) -> Any:
        block = block - to_device_of(block, centre)
        block[:, to_device_of(block, replaced)] = block @ to_device_of(block, mixing)
        labels = Labels(batch.labels.classes, batch.labels.codes[rows])
        weights = (None if w is None else w[rows] for w in (batch.sample_weight, batch.counts))
        return function(Batch(Design(plain, len(block), block, []), labels, *weights))

    return batch.design.under(schema, True).fold_blocks(apply, schema.width**2)


def residuals(
    source: Source, moments: ClassSums, scale: Standardization, backend: str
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

    return batch.design.under(schema, True).fold_blocks(count, schema.width)
