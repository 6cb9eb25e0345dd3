"""LDA with shrinkage for fewer rows than columns, without a matrix of columns by columns.

With Z the standardized rows less their class means, the shrunk correlations are (1 − a) Z′Z + a I.
Woodbury's identity inverts that through Z Z′, which has only a row and a column for each row.
The model's large matrices are made by the ordinary fit, if they are ever asked for.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gpudisc.backends.shared.dense import Moments
from gpudisc.errors import quietly
from gpudisc.inputs.arrays import to_host
from gpudisc.inputs.sources import Batch, Data
from gpudisc.models.covariance import correlation, inverse_factor, oas_amount, varying_features
from gpudisc.models.discriminant.gaussian import common_fields
from gpudisc.models.discriminant.lda import LinearModel, fit_lda, linear_fields, warn_of_dropped
from gpudisc.models.moments import ClassSums, check_size, pooled_shares
from gpudisc.models.options import AS_GIVEN, Options, Treatment

FEWEST_COLUMNS = 100  # under which the ordinary fit is as quick
LEAST_SHRINKAGE = 1e-4  # under which the identity cancels too many digits


@dataclass(frozen=True)
class RowSpace:
    """Class moments whose scatters are kept as factors, each with a line for each row."""

    outline: ClassSums  # with only the scatters' diagonals, (K, 1, d)
    factors: list[np.ndarray]  # for each class F, with F′F its scatter
    options: Options

    @cached_property
    def _ordinary(self) -> LinearModel:
        moments = self.outline
        factors = [np.vstack(self.factors)] if not moments._sampled else self.factors
        check_size(moments.schema, moments.classes, len(factors))
        sums = replace(moments.sums, scatter=np.stack([factor.T @ factor for factor in factors]))
        with quietly():  # its warnings have been given
            return fit_lda(replace(moments, sums=sums, summed=len(factors) == 1), self.options)

    def field(self, name: str) -> object:
        """That field of the model that the ordinary fit gives."""
        return getattr(self._ordinary, name)


def fit_in_row_space(data: Data, options: Options, treatment: Treatment) -> LinearModel | None:
    """The model, or None if the ordinary fit is as quick, or is needed to judge the rows."""
    rows, columns = data.features.rows, len(data.features.text)
    if not options.shrinkage or not 0 < rows < columns or columns < FEWEST_COLUMNS:
        return None
    if treatment != AS_GIVEN and any(data.features.text):
        return None
    batches = [batch for _, batch in data.batches()]
    if len(batches) > 1 or (space := _row_space(batches[0], options, treatment)) is None:
        return None
    # The checks read only the scatters' diagonals, so those are repeated without being copied.
    squares = space.outline.sums.scatter
    square = np.broadcast_to(squares, (len(squares), squares.shape[2], squares.shape[2]))
    moments = replace(space.outline, sums=replace(space.outline.sums, scatter=square))
    fields = common_fields(moments, options, "LDA")
    shares = pooled_shares(moments.sizes, moments.sums.weight, options.lost)
    z = np.vstack([f * share**0.5 for f, share in zip(space.factors, shares, strict=True)])
    z = (
        z.take(moments.coded.schema.places(moments.schema), axis=1)
        if moments.schema.has_text
        else z
    )
    sd = np.sqrt(np.einsum("ij,ij->j", z, z))
    varying = varying_features(moments, sd, "LDA")
    if moments.sums.count.sum() - len(shares) >= len(varying):
        return None
    scale = np.zeros(len(sd))
    scale[varying] = 1 / sd[varying]
    z *= scale
    gram, amount = z @ z.T, options.shrinkage
    if options.is_auto:
        amount = oas_amount((gram * gram).sum(), len(varying), moments.sizes.sum())
    if (amount := float(amount)) < LEAST_SHRINKAGE:
        return None
    gaps = (fields["means"][1:] - fields["means"][0]) * scale
    inner = np.linalg.solve((1 - amount) * gram + amount * np.eye(len(z)), z @ gaps.T)
    slopes = (gaps - (1 - amount) * inner.T @ z) / amount
    # Only differences between the means are ever whitened, so a whitener of their span serves.
    distances = slopes @ gaps.T
    if not (lengths := np.sqrt(distances.diagonal())).all():
        return None
    if (factor := inverse_factor(correlation(distances, lengths))) is None or abs(
        factor
    ).max() > 1e3:
        return None
    whitener = (factor / lengths) @ slopes * scale
    fields |= linear_fields(fields["means"], fields["priors"], whitener, sd, options.n_components)
    fields |= {name: partial(space.field, name) for name in ("moments", "covariance", "whitener")}
    return LinearModel(
        **fields, shrinkage=np.array(amount), warnings=warn_of_dropped(moments, varying)
    )


@np.errstate(invalid="ignore", over="ignore")
def _row_space(batch: Batch, options: Options, treatment: Treatment) -> RowSpace | None:
    """None if a value is not finite, or if a class or level may have no weight."""
    design, labels = batch.design, batch.labels
    x, codes = to_host(design.block(slice(0, design.rows))), to_host(labels.codes)
    weights = np.ones(len(x)) if batch.weights is None else to_host(batch.weights)
    k, d, sampled = len(labels.classes), x.shape[1], batch.sample_weight is not None
    weight = np.bincount(codes, weights, k)
    if not weight.all() or (design.schema.has_text and not weights.all()):
        return None
    check_size(design.schema, labels.classes, 0)
    means, squares, factors = np.empty((k, d)), np.empty((k, d)), []
    for c in range(k):
        own, rows = weights[codes == c], x[codes == c].astype(float, copy=False)
        first = rows[(own > 0).argmax()].copy()
        rows -= first  # so that a constant column has exactly its value and no scatter
        gap = own @ rows / weight[c]
        rows -= gap
        rows *= np.sqrt(own)[:, None]
        means[c], squares[c] = first + gap, np.einsum("ij,ij->j", rows, rows)
        if not np.isfinite(gram := rows @ rows.T).all():
            return None
        # The principal axes have the same scatter, and keep the rows out of a pickled model.
        factors.append(np.linalg.eigh(gram)[1].T @ rows)
    copies = to_host(batch.counts) if sampled and batch.counts is not None else 1
    count = np.bincount(codes, (weights > 0) * copies, k).astype(np.int64)
    sums = Moments(count, weight, means, squares[:, None])
    return RowSpace(
        ClassSums(labels.classes.copy(), design.schema, sums, False, sampled, treatment),
        factors,
        options,
    )
