"""Quadratic discriminant analysis, from the class moments."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from gpudisc.backends.scorers import Quadratic
from gpudisc.errors import InputError, quoted
from gpudisc.models.factors import correlation, inverse_factor, involved, oas, shrink, whiten
from gpudisc.models.gaussian import GaussianModel, common_fields
from gpudisc.models.moments import ClassMoments
from gpudisc.models.options import Options
from gpudisc.models.within import examine, indicator_hint, is_constant
from gpudisc.threads import spans

GROUP_CELLS = 2**17  # small matrices are factorised together, and large ones one at a time


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuadraticModel(GaussianModel):
    name = "QDA"

    scorer: Quadratic

    @property
    def distances(self) -> Quadratic:
        return self.scorer


def fit_qda(moments: ClassMoments, options: Options | None = None) -> QuadraticModel:
    """`moments` must hold each class's scatter: see `summarise`."""
    if moments.summed:
        raise ValueError("QDA needs moments that were summarised with pooled=False.")
    options = options or Options()
    fields = common_fields(moments, options, "QDA", "pooling")
    means, covariances = fields["means"], moments.class_covariances(options.lost)
    k, d = means.shape
    if options.pooling or options.shrinkage or d == 0:  # which would hide a leak
        pooled = moments.pooled_covariance(options.lost)
        examine(moments, pooled, "QDA")
        covariances *= 1 - options.pooling
        covariances += options.pooling * pooled
    sd = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), 0))
    if (flat := is_constant(sd, means).any(axis=1)).any():
        _refuse(moments, options, covariances, int(flat.argmax()))

    amounts = np.zeros(k)
    for c in range(k if options.shrinkage else 0):
        if options.is_auto:
            amounts[c] = oas(correlation(covariances[c], sd[c]), moments.sizes[c])
        else:
            amounts[c] = options.shrinkage
        shrink(covariances[c], amounts[c])

    factors = np.empty((k, d, d))
    for group in spans(k, max(1, GROUP_CELLS // d**2)):
        correlations = correlation(covariances[group], sd[group])
        if (standard := inverse_factor(correlations)) is None:
            singular = [inverse_factor(matrix) is None for matrix in correlations]
            _refuse(moments, options, covariances, group.start + singular.index(True))
        np.divide(standard, sd[group, None, :], out=factors[group])
    offsets = np.log(fields["priors"]) + np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    scorer = Quadratic(means.copy(), factors, offsets)
    return QuadraticModel(**fields, covariance=covariances, shrinkage=amounts, scorer=scorer)


def _refuse(moments: ClassMoments, options: Options, covariances: np.ndarray, c: int) -> NoReturn:
    """Say why class `c` is singular; but a leak of the label is the greater fault."""
    within = examine(moments, moments.pooled_covariance(options.lost), "QDA")
    schema, rows = moments.final.schema, int(moments.sums.count[c])
    sd = np.sqrt(np.maximum(covariances[c].diagonal(), 0))
    flat = np.flatnonzero(is_constant(sd, moments.final.sums.mean[c]))
    if len(everywhere := np.setdiff1d(flat, within.varying)):
        cause = f"there is no variance in {schema.describe(everywhere)}, in this class or any other"
        remedy = "Drop what is constant, or use LDA."
    elif rows == 1:
        cause, remedy = "it has one row", "Give it more rows, set pooling above 0, or use LDA."
    elif len(flat):
        cause = f"there is no variance in {schema.describe(flat)} within it"
        remedy = "Drop what is constant, or set pooling above 0."
    else:
        null = whiten(correlation(covariances[c], sd))[1]
        cause = f"{schema.describe(involved(null))} are collinear within it"
        hint = indicator_hint(moments, involved(null))
        remedy = f'Drop one of them, or set shrinkage="auto".{hint}'
        if rows <= len(sd):
            cause += f", as it has only {rows:,} rows for {len(sd):,} columns"
            remedy = 'Use fewer columns, or set shrinkage="auto".'
    raise InputError(
        f"QDA cannot fit class {quoted(moments.classes.tolist()[c])}: {cause}. {remedy}"
    )
