"""The steps before a search: whitening the rows, clustering them, and guessing directions.

Whitening uses a trimmed covariance, so that neither units nor outliers matter. Clustering replaces
each class by a few k-means prototypes. Guesses are needed because, among many columns, a random
direction shows almost nothing.
"""

import numpy as np
from scipy.special import chdtr, chdtri

from gpudisc.inputs.arrays import to_host
from gpudisc.models.covariance import COLLINEAR
from gpudisc.projection.indices.normal import NormalClasses
from gpudisc.projection.indices.ranges_and_medians import median
from gpudisc.projection.rows import ClassRows, draw
from gpudisc.projection.search.sphere import complement
from gpudisc.threads import spans

SAMPLE_ROWS = 2**15  # enough to put each whitened spread within about 1%
ROWS_PER_COLUMN = 100  # with many columns, enough to put it within about 10%
MAD_TO_SD = 1.4826
KEPT, ROUNDS, RIDGE = 0.975, 10, 1e-9
CLUSTERED_ROWS = 2**14  # of a class: hundreds to a cluster at the usual number of centres
ROWS_PER_CENTRE = 8
K_MEANS_ROUNDS = 20
PIECE_CELLS = 2**18
MOST_CLASSES = 8  # the largest, each of which gives its own guesses
EXTREMES = 2  # eigenvectors taken from each end of a spectrum


def whitening(groups: ClassRows, covariance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An (r, d) basis of the directions in which rows vary, orthonormal in a trimmed covariance.

    `covariance` is that of all rows together. Constant columns get weight 0.
    """
    variance = covariance.diagonal()
    varies = np.flatnonzero(variance > 0)
    if not len(varies):
        return np.empty((0, len(variance)))
    sample = groups.sample(max(SAMPLE_ROWS, ROWS_PER_COLUMN * len(varies)), rng, floor=0).placed()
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


def cluster(groups: ClassRows, most: int, basis: np.ndarray, rng: np.random.Generator) -> ClassRows:
    """At most `most` centres for each class, by distances in the coordinates of `basis`."""
    centres, shares, size = [], [], max(CLUSTERED_ROWS, ROWS_PER_CENTRE * most)
    # The classes that need no sampling are fetched from a GPU together.
    small = np.flatnonzero(groups.sizes <= size)
    places = [np.arange(*groups.bounds[k : k + 2]) for k in small]
    fetched = to_host(groups.take(np.concatenate([np.empty(0, int), *places])))
    whole = iter(np.split(fetched, groups.sizes[small].cumsum()))
    for start, n in zip(groups.bounds.tolist(), groups.sizes.tolist(), strict=False):
        rows = next(whole) if n <= size else to_host(groups.take(start + draw(n, size, rng)))
        nearest = np.arange(len(rows)) if len(rows) <= most else _lloyd(rows @ basis.T, most, rng)
        means, sizes = _means(rows, nearest)
        centres.append(means)
        shares.append(sizes / len(rows))
    return ClassRows.of(centres, np.concatenate(shares))


def _lloyd(points: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's cluster."""
    points = points - np.median(points, axis=0)
    nearest = _nearest(points, _seeds(points, most, rng))
    for _ in range(K_MEANS_ROUNDS):
        before, nearest = nearest, _nearest(points, _means(points, nearest)[0])
        if (before == nearest).all():
            break
    return nearest


def _seeds(points: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++ (Arthur and Vassilvitskii, 2007), which stops when no distinct point is left."""
    seeds = [points[rng.integers(len(points))]]
    squares = np.full(len(points), np.inf)
    while len(seeds) < most:
        gaps = points - seeds[-1]
        squares = np.minimum(squares, np.einsum("ij,ij->i", gaps, gaps))
        if not squares.any():
            break
        seeds.append(points[rng.choice(len(points), p=squares / squares.sum())])
    return np.array(seeds)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    half = np.square(centres).sum(axis=1) / 2
    parts = spans(len(points), max(1, PIECE_CELLS // len(centres)))
    return np.concatenate([(points[part] @ centres.T - half).argmax(axis=1) for part in parts])


def _means(points: np.ndarray, nearest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and sizes of the clusters that are not empty."""
    sizes = np.bincount(nearest)
    totals = np.column_stack([np.bincount(nearest, column) for column in points.T])
    return totals[sizes > 0] / sizes[sizes > 0, None], sizes[sizes > 0]


def guesses(sample: ClassRows, normals: NormalClasses, basis: np.ndarray) -> np.ndarray:
    """Where classes differ in centre, spread or tails, and each column, as `basis` coordinates."""
    largest = np.argsort(-sample.sizes, kind="stable")[:MOST_CLASSES]
    shares = sample.sizes[largest] / sample.sizes[largest].sum()
    columns = [basis @ sample.classes[k].T for k in largest]
    medians = np.array([median(x.copy()) for x in columns])
    means = normals.means[largest] @ basis.T
    covariances = basis @ normals.covariances[largest] @ basis.T
    pooled = np.tensordot(shares, covariances, 1)
    spreads = [*(covariances - pooled), *map(_tails, columns)]
    return np.vstack(
        [
            medians - shares @ medians,
            means - shares @ means,
            *(extremes(np.linalg.eigh(spread)[1].T) for spread in spreads),
            _single_columns(basis),
        ]
    )


def extremes(vectors: np.ndarray) -> np.ndarray:
    """Of eigenvectors as rows, in the order of their values, the first few and the last few."""
    return np.vstack([vectors[:EXTREMES], vectors[EXTREMES:][-EXTREMES:]])


def _tails(x: np.ndarray) -> np.ndarray:
    """The spread of the rows' bearings from their class's centre: it is wide along a split."""
    x = x - median(x.copy())[:, None]
    x /= np.maximum(np.linalg.norm(x, axis=0), 1e-100)
    return x @ x.T


def _single_columns(basis: np.ndarray) -> np.ndarray:
    scale = abs(basis).max(axis=0)
    return np.linalg.pinv(basis[:, scale > 0] / scale[scale > 0])
