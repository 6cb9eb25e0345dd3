"""Factorising covariance matrices. Rank is always judged on the correlation scale."""

import numpy as np

COLLINEAR = 1e-12  # of the largest eigenvalue
_LOADING = 1e-4  # a column with less weight than this in a null direction is no part of it
_LEAF = 32  # triangles this small are inverted by LAPACK, and larger ones by matrix products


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


def whiten(correlations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """W, (rank, d), with W R W′ = I; and the collinear directions, orthonormal, as rows."""
    factor = inverse_factor(correlations)
    if factor is not None:
        return factor, factor[:0]
    values, vectors = np.linalg.eigh(correlations)
    kept = values > COLLINEAR * values[-1]
    return vectors.T[kept] / np.sqrt(values[kept])[:, None], vectors.T[~kept]


def involved(directions: np.ndarray) -> np.ndarray:
    """The columns that take part in any of the `directions`."""
    loading = np.linalg.norm(directions, axis=0)
    return np.flatnonzero(loading > _LOADING * loading.max(initial=0))


def aliased(null: np.ndarray) -> list[int]:
    """The last columns whose removal leaves none of the `null` directions, as R's glm drops."""
    basis = np.empty((len(null), len(null)))
    dropped: list[int] = []
    for column in involved(null)[::-1]:
        spanned = basis[: len(dropped)]
        rest = null[:, column] - (spanned @ null[:, column]) @ spanned
        if len(dropped) < len(null) and (length := np.linalg.norm(rest)) > _LOADING:
            basis[len(dropped)] = rest / length
            dropped.append(int(column))
    return dropped[::-1]


def lower_triangle(whitener: np.ndarray) -> np.ndarray:
    """A lower triangular F, (d, d), with F′F = W′W."""
    rank, d = whitener.shape
    if rank == d and not np.triu(whitener, 1).any():
        return whitener
    upper = np.zeros((d, d))
    upper[:rank] = np.linalg.qr(whitener[:, ::-1], mode="r")
    return np.ascontiguousarray(upper[::-1, ::-1])


def oas(correlations: np.ndarray, rows: float) -> float:
    """The oracle approximating shrinkage of Chen, Wiesel, Eldar and Hero (2010).

    As in scikit-learn, their terms in 2/d are left out.
    """
    d = len(correlations)
    squares = float(np.einsum("ij,ij->", correlations, correlations))
    spread = (rows + 1) * (squares - d)
    return min(1.0, (squares + d * d) / spread) if spread > 0 else 1.0


def shrink(matrix: np.ndarray, amount: float) -> np.ndarray:
    """Move `matrix` toward its diagonal, in place."""
    if amount:
        diagonal = matrix.diagonal().copy()
        matrix *= 1 - amount
        np.fill_diagonal(matrix, diagonal)
    return matrix
