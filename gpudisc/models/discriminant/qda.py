"""Quadratic discriminant analysis, from the class moments."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from gpudisc.backends.shared.dense import Quadratic
from gpudisc.errors import InputError, argument, keyword, quoted
from gpudisc.models.covariance import (
    collinear,
    collinear_hint,
    correlation,
    examine_pooled,
    inverse_factor,
    is_constant,
    oas,
    shrink,
    whiten,
)
from gpudisc.models.discriminant.gaussian import GaussianModel, common_fields
from gpudisc.models.moments import ClassSums, check_size
from gpudisc.models.options import Options
from gpudisc.threads import spans

GROUP_CELLS = 2**17  # small matrices are factorised together, and large ones one at a time
MANY_COLUMNS = 1000  # from this many, too few rows are refused before the moments are computed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuadraticModel(GaussianModel):
    name = "QDA"

    scorer: Quadratic

    @property
    def distances(self) -> Quadratic:
        return self.scorer


def check_enough_rows(rows: int, columns: int, options: Options) -> None:
    """Refuse wide data before its moments are computed, if some class must have too few rows."""
    if columns >= max(MANY_COLUMNS, rows / 2) and not (options.pooling or options.shrinkage):
        raise InputError(
            f"QDA cannot fit: {argument('X')} has only {rows:,} rows for {columns:,} columns, and "
            "each class needs more rows than columns. Use fewer columns, or set "
            f"{keyword('shrinkage', 'auto')}."
        )


def fit_qda(moments: ClassSums, options: Options | None = None) -> QuadraticModel:
    """`moments` must hold each class's scatter: see `summarise`."""
    check_size(moments.schema, moments.classes, len(moments.classes))
    assert not moments.summed
    options = options or Options()
    fields = common_fields(moments, options, "QDA")
    moments.check_magnitudes(by_class=not options.pooling)
    means, covariances = fields["means"], moments.class_covariances(options.lost)
    k, d = means.shape
    if options.pooling or options.shrinkage or d == 0:  # regularising would hide a leak
        pooled = moments.pooled_covariance(options.lost)
        examine_pooled(moments, pooled, "QDA")
        covariances *= 1 - options.pooling
        covariances += options.pooling * pooled
    sd = np.sqrt(np.maximum(covariances.diagonal(axis1=1, axis2=2), 0))
    if (flat := is_constant(sd, means).any(axis=1)).any():
        _refuse(moments, options, covariances, int(flat.argmax()))

    amounts = np.full(k, 0 if options.is_auto else options.shrinkage, float)
    for c in range(k if options.shrinkage else 0):
        if options.is_auto:
            amounts[c] = oas(correlation(covariances[c], sd[c]), moments.sizes[c])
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


def _refuse(moments: ClassSums, options: Options, covariances: np.ndarray, c: int) -> NoReturn:
    """Raise an error that says why class `c` is singular, or that a column leaks the label."""
    within = examine_pooled(moments, moments.pooled_covariance(options.lost), "QDA")
    schema, rows = moments.coded.schema, int(moments.sums.count[c])
    sd = np.sqrt(np.maximum(covariances[c].diagonal(), 0))
    flat = np.flatnonzero(is_constant(sd, moments.coded.sums.mean[c]))
    if len(everywhere := np.setdiff1d(flat, within.varying)):
        cause = f"there is no variance in {schema.describe(everywhere)}, in this class or any other"
        remedy = "Drop what is constant, or use LDA."
    elif rows == 1:
        cause = "it has one row"
        remedy = f"Give it more rows, set {argument('pooling')} above 0, or use LDA."
    elif len(flat):
        cause = f"there is no variance in {schema.describe(flat)} within it"
        remedy = f"Drop what is constant, or set {argument('pooling')} above 0."
        if rows <= len(sd) and not options.shrinkage:
            remedy += f" With so few rows, also set {keyword('shrinkage', 'auto')}."
    elif rows <= len(sd):
        cause = f"it has only {rows:,} rows for {len(sd):,} columns"
        remedy = f"Use fewer columns, or set {keyword('shrinkage', 'auto')}."
    else:
        columns = collinear(whiten(correlation(covariances[c], sd)))
        cause = f"{schema.describe(columns)} are collinear within it"
        remedy = f"Drop one of them, or set {keyword('shrinkage', 'auto')}."
        remedy += collinear_hint(moments, columns)
    raise InputError(
        f"QDA cannot fit class {quoted(moments.classes.tolist()[c])}: {cause}. {remedy}"
    )
