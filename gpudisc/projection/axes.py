"""Components from the class moments alone: Fisher's, Sammon's and the conditional ones."""

import numpy as np

from gpudisc.errors import InputError, quoted
from gpudisc.models.factors import collinear, correlation, whiten
from gpudisc.models.linear import fit_lda
from gpudisc.models.moments import ClassMoments
from gpudisc.models.options import Options
from gpudisc.models.within import is_constant
from gpudisc.projection.conditional import conditional_frame, sammon_frame
from gpudisc.projection.normals import Normals
from gpudisc.projection.search import complement, unit


def normal_axes(
    moments: ClassMoments, index: str, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` components in the columns' units, and the value reached by each."""
    normals = Normals.of(moments.final.sums)
    _require_regular(normals.within, moments, index, "the classes")
    if index in ("fisher", "t"):
        return fisher_axes(moments, index, count)
    if index in ("kullback", "bhattacharyya"):
        for label, covariance in zip(moments.classes.tolist(), normals.covariances, strict=True):
            _require_regular(covariance, moments, index, f"class {quoted(label)}")
    basis = fit_lda(moments, Options(covariance="mle")).whitener
    whitened = normals.seen_in(basis)
    if index == "sammon":
        frame = sammon_frame(whitened, basis, count)
        return _orthonormal(frame @ basis), whitened.index(index, frame)
    frame, values = conditional_frame(whitened, index, count, rng)
    return frame @ basis, values


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Gram–Schmidt, for what rounding leaves when the columns' units are far apart.

    A QR factorisation would lose the tiny loadings of the large columns.
    """
    for j in range(len(rows)):
        for _ in range(2):
            rows[j] = unit(rows[j] - rows[:j] @ rows[j] @ rows[:j])
    return rows


def fisher_axes(moments: ClassMoments, index: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """LDA's axes and then, up to `count` or the rank, others on which the means are all equal."""
    model = fit_lda(moments, Options(covariance="mle"))
    axes = model.scalings.T[:count]
    rest = complement(axes @ model.covariance @ model.whitener.T)[: count - len(axes)]
    values = Normals.of(moments.final.sums).index(index, axes)
    return np.vstack([axes, rest @ model.whitener]), np.append(values, np.zeros(len(rest)))


def _require_regular(covariance: np.ndarray, moments: ClassMoments, index: str, where: str) -> None:
    sd = np.sqrt(abs(covariance.diagonal()))
    columns, fault = np.flatnonzero(is_constant(sd, abs(moments.means).max(axis=0))), "constant"
    if not len(columns):
        columns, fault = collinear(whiten(correlation(covariance, sd))), "collinear"
    if len(columns):
        named = moments.final.schema.describe(columns)
        raise InputError(
            f'The index "{index}" cannot invert a singular covariance: {named} '
            f"{'are' if len(columns) > 1 else 'is'} {fault} within {where}. "
            'Drop what is redundant, or choose "overlap".'
        )
