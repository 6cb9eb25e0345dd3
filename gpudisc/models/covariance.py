"""Covariance matrices: factorising and shrinking them, and finding what makes them singular.

Rank is always judged on the correlation scale, so the columns' units do not matter. The pooled
covariance shows which columns are constant or collinear, and which leak the label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpudisc.errors import InputError, argument
from gpudisc.inputs.arrays import Array, namespace
from gpudisc.inputs.schema import MISSING, Schema
from gpudisc.models.moments import ClassSums

COLLINEAR = 1e-12  # of the largest eigenvalue
_LOADING = 1e-4  # a column with less weight than this in a null direction is no part of it
_LEAF = 32  # triangles this small are inverted by LAPACK, and larger ones by matrix products
_MANY_COLUMNS = 512  # from which it pays to look for a low rank before any eigenvectors
EPSILON = float(np.finfo(float).eps)
MANY_DIRECTIONS, MOST_REPEATS = 8, 20  # see `PooledCovariance.few_rows`


def correlation(covariance: np.ndarray, sd: np.ndarray) -> np.ndarray:
    result = covariance / sd[..., None, :]
    result /= sd[..., :, None]
    return result


def inverse_factor(correlations: np.ndarray) -> np.ndarray | None:
    """The inverse of each Cholesky factor, or None if any matrix has a collinear direction."""
    try:
        factor = _invert_lower(np.linalg.cholesky(correlations))
    except np.linalg.LinAlgError:
        return None
    # d × trace(R⁻¹) bounds the condition number, so the eigenvalues are seldom needed.
    if np.einsum("...ij,...ij->...", factor, factor).max() * factor.shape[-1] < 1 / COLLINEAR:
        return factor
    values = np.linalg.eigvalsh(correlations)
    return factor if (values[..., 0] > COLLINEAR * values[..., -1]).all() else None


def _invert_lower(lower: np.ndarray) -> np.ndarray:
    d = lower.shape[-1]
    if d <= _LEAF:  # an upper triangle is never pivoted, so its zeros stay exact
        return np.ascontiguousarray(np.linalg.inv(lower.mT).mT)
    half, inverse = d // 2, np.zeros(lower.shape)
    top = inverse[..., :half, :half] = _invert_lower(lower[..., :half, :half])
    bottom = inverse[..., half:, half:] = _invert_lower(lower[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ (lower[..., half:, :half] @ top)
    return inverse


def whiten(correlations: np.ndarray, singular: bool = False) -> np.ndarray:
    """W, (rank, d), with W R W′ = I. If the rank is under d, the rows of W are orthogonal.

    `singular` says that R is known to be so, which saves trying a Cholesky factor.
    """
    factor = None if singular else inverse_factor(correlations)
    if factor is not None:
        return factor
    values, vectors = _spectrum(correlations)
    kept = values > COLLINEAR * values.max()
    return vectors.T[kept] / np.sqrt(values[kept])[:, None]


def _spectrum(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and eigenvectors, of which those with a negligible value may be left out."""
    if len(correlations) >= _MANY_COLUMNS:
        from scipy.linalg.lapack import dpstrf

        # A pivoted Cholesky factor has as many columns as the rank, and the same eigenvectors.
        lower, pivots, rank, _ = dpstrf(correlations.T, tol=COLLINEAR / 10, lower=True)
        if 2 * rank < len(correlations):
            factor = np.tril(lower[:, :rank])[pivots.argsort()]
            vectors, roots, _ = np.linalg.svd(factor, full_matrices=False)
            return roots**2, vectors
    return np.linalg.eigh(correlations)


def span(whitener: np.ndarray) -> np.ndarray:
    """The directions that a whitener of deficient rank keeps, as orthonormal rows."""
    return whitener / np.linalg.norm(whitener, axis=1, keepdims=True)


def involved(loadings: np.ndarray) -> np.ndarray:
    """The columns whose loading is not negligible beside the largest."""
    return np.flatnonzero(loadings > _LOADING * loadings.max(initial=0))


def collinear(whitener: np.ndarray) -> np.ndarray:
    """The columns that take part in any direction that `whitener` leaves out."""
    if len(whitener) == whitener.shape[1]:
        return np.arange(0)
    return involved(np.sqrt(np.abs(1 - (span(whitener) ** 2).sum(axis=0))))


def aliased(whitener: np.ndarray) -> list[int]:
    """The columns that are combinations of earlier ones, which are those that R's glm drops."""
    columns, vectors = collinear(whitener), np.ascontiguousarray(span(whitener).T)
    rank = len(columns) - (whitener.shape[1] - len(whitener))
    basis, found, dropped = np.empty((rank, len(whitener))), 0, []
    for column in columns.tolist():
        if found < rank:
            rest = vectors[column] - (basis[:found] @ vectors[column]) @ basis[:found]
            if (length := np.linalg.norm(rest)) > _LOADING:
                basis[found], found = rest / length, found + 1
                continue
        dropped.append(column)
    return dropped


def lower_triangle(whitener: np.ndarray) -> np.ndarray:
    """A lower triangular F, (d, d), with F′F = W′W."""
    rank, d = whitener.shape
    if rank == d and not np.triu(whitener, 1).any():
        return whitener
    upper = np.zeros((d, d))
    upper[:rank] = np.linalg.qr(whitener[:, ::-1], mode="r")
    return np.ascontiguousarray(upper[::-1, ::-1])


def oas(correlations: np.ndarray, rows: float) -> float:
    squares = np.einsum("ij,ij->", correlations, correlations)
    return float(oas_amount(squares, len(correlations), rows))


def oas_amount(squares: Array, d: Array, rows: Array) -> Array:
    """The oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).

    `squares` is the sum of d × d squared correlations. As in scikit-learn, the terms in 2/d are
    left out.
    """
    top = squares + d * d
    return top / namespace(squares).maximum((rows + 1) * (squares - d), top)


def shrink(matrix: np.ndarray, amount: float) -> np.ndarray:
    """Move `matrix` toward its diagonal, in place."""
    if amount:
        diagonal = matrix.diagonal().copy()
        matrix *= 1 - amount
        np.fill_diagonal(matrix, diagonal)
    return matrix


@dataclass(frozen=True)
class PooledCovariance:
    """The pooled covariance of the features that vary, as standard deviations and correlations."""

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

        The moments cannot count repeated rows, as from oversampling. Their sign is many collinear
        directions that involve every column, with few rows for each remaining direction.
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


def varying_features(moments: ClassSums, sd: np.ndarray, model: str) -> np.ndarray:
    """The features whose pooled `sd` is more than rounding. No other may differ between classes."""
    schema, means = moments.coded.schema, moments.coded.sums.mean
    size = np.abs(means).max(axis=0)
    flat = is_constant(sd, size)
    if flat.any() and len(leaks := np.flatnonzero(flat & (np.ptp(means, 0) > 8 * EPSILON * size))):
        raise _leak(model, "each of " * (len(leaks) > 1) + schema.describe(leaks))
    if flat.all():
        raise InputError(
            f"{model} cannot fit: every column of {argument('X')} is constant. Give one that "
            "varies."
        )
    return np.flatnonzero(~flat)


def examine_pooled(moments: ClassSums, covariance: np.ndarray, model: str) -> PooledCovariance:
    """Find the features that vary in the pooled `covariance`, and refuse a leak of the label."""
    schema, means = moments.coded.schema, moments.coded.sums.mean
    sd = np.sqrt(np.maximum(covariance.diagonal(), 0))
    if len(varying := varying_features(moments, sd, model)) < len(sd):
        covariance, means, sd = covariance[np.ix_(varying, varying)], means[:, varying], sd[varying]
    degrees = int(moments.sums.count.sum()) - len(means)
    within = PooledCovariance(varying, sd, correlation(covariance, sd), degrees)
    if not within.few_rows and within.is_singular:
        gaps, kept = (means - means[0]) / sd, span(within.whitener)
        beyond = gaps - gaps @ kept.T @ kept
        # A collinear direction may keep a little variance, and the means then differ a little.
        if (beyond**2).sum() > 100 * COLLINEAR * (len(sd) + (gaps**2).sum()):
            columns = varying[involved(np.linalg.norm(beyond, axis=0))]
            leak = _leak(model, f"a combination of {schema.describe(columns)}")
            leak.combination = columns.tolist()
            raise leak
    return within


class Leak(InputError):
    """Some features tell the class exactly."""

    combination: Sequence[int] = ()  # their places, unless each does so alone


def _leak(model: str, what: str) -> Leak:
    return Leak(
        f"{model} cannot fit: {what} is constant within each class but differs between them, "
        "so it leaks the label. Drop what was derived from the label."
    )


def collinear_hint(moments: ClassSums, columns: np.ndarray) -> str:
    """A sentence on what else may make those features collinear, and how to correct it."""
    sums = moments.coded.sums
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
    if not (schema.has_text or schema.gaps):
        return [f"{phrase} (constant)" for phrase in phrases]
    phrases = [f"{phrase} (constant)" for phrase in phrases]
    for j, seen in enumerate(schema.levels):
        if seen == (MISSING,):
            phrases.append(f"{schema.column(j)} (every value is missing)")
        elif {(j, None), (j, MISSING)} <= schema.omitted:
            phrases.append(f"{schema.column(j)} (it holds one value at most)")
        elif seen and not seen[1:]:
            phrases.append(f"{schema.column(j)} (constant)")
        elif seen and all((j, level) in schema.merged for level in seen):
            phrases.append(f"{schema.column(j)} (every level is rare)")
    return phrases
