"""Coordinates in which the bulk of the within-class spread is the same in every direction."""

import numpy as np
from scipy.special import chdtr, chdtri

from gpudisc.models.factors import COLLINEAR
from gpudisc.projection.groups import Groups
from gpudisc.projection.medians import median
from gpudisc.projection.search import complement

SAMPLE_ROWS = 2**15  # which put each whitened spread within about a percent ...
ROWS_PER_COLUMN = 100  # ... or, with many columns, within ten
MAD_TO_SD = 1.4826
KEPT, ROUNDS, RIDGE = 0.975, 10, 1e-9


def whitening(groups: Groups, covariance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An (r, d) basis of the directions in which rows vary, orthonormal in a trimmed covariance.

    `covariance` is that of all rows together. Constant columns get weight 0.
    """
    variance = covariance.diagonal()
    varies = np.flatnonzero(variance > 0)
    if not len(varies):
        return np.empty((0, len(variance)))
    sample = groups.sample(max(SAMPLE_ROWS, ROWS_PER_COLUMN * len(varies)), rng, floor=0)
    x = sample.rows.T[varies]
    residuals = np.hstack([x[:, k] - median(x[:, k].copy())[:, None] for k in sample.slices])
    spread = MAD_TO_SD * median(abs(residuals))
    spread = np.where(spread > 0, spread, np.sqrt(variance[varies]))
    scaled = residuals / spread[:, None]
    if len(varies) > 2 * x.shape[1]:
        # With far more columns than rows, work in the directions that the rows span.
        origins = (x[:, sample.bounds[:-1]] - x[:, :1]) / spread[:, None]
        span = np.linalg.qr(np.hstack([scaled, origins]))[0].T
        root = _trimmed_root(span @ scaled, len(varies)) @ span / spread
    else:
        root = _trimmed_root(scaled, len(varies)) / spread
    root = _varying(root @ x, root @ covariance[np.ix_(varies, varies)] @ root.T) @ root
    basis = np.zeros((len(root), len(variance)))
    basis[:, varies] = root
    return basis


def _trimmed_root(residuals: np.ndarray, features: int) -> np.ndarray:
    """The whitener of the second moment of those columns that are not outlying by it.

    The trimming starts from the identity, and allows for so many `features`.
    """
    p, limit = len(residuals), chdtri(features, 1 - KEPT)
    covariance, kept = np.eye(p), np.zeros(residuals.shape[1], bool)
    for _ in range(ROUNDS):
        whitened = np.linalg.inv(np.linalg.cholesky(covariance + RIDGE * np.eye(p))) @ residuals
        before, kept = kept, np.einsum("ij,ij->j", whitened, whitened) <= limit
        if not kept.any() or np.array_equal(before, kept):
            break
        inliers = residuals.compress(kept, axis=1)
        covariance = inliers @ inliers.T * (KEPT / chdtr(features + 2, limit) / kept.sum())
    # Trimming can leave one value of a rare indicator. Stretched by the ridge, such a column would
    # lower every index by splitting the rows, whatever their class; it keeps its first scale.
    values, vectors = np.linalg.eigh(covariance)
    collapsed = vectors[:, values <= COLLINEAR * max(values[-1], 1)]
    covariance = covariance + collapsed @ collapsed.T + RIDGE * np.eye(p)
    return np.linalg.inv(np.linalg.cholesky(covariance))


def _varying(columns: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the directions in which the whitened rows are not all equal.

    One gross outlier makes a covariance look singular, and a sample can miss a rare value, so a
    direction is dropped only if it is null both in the sample's bearings and in the covariance.
    """
    central = abs(columns - median(columns.copy())[:, None]).sum(axis=0).argmin()
    bearings = columns - columns[:, [central]]
    bearings /= np.maximum(abs(bearings).max(axis=0), 1)
    spread = bearings @ bearings.T / columns.shape[1] + covariance / covariance.trace()
    values, vectors = np.linalg.eigh(spread)
    return complement(vectors.T[values <= COLLINEAR * values[-1]])
