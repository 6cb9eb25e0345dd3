"""Directions worth trying first. Among many columns a random direction sees almost nothing."""

import numpy as np

from gpudisc.projection.groups import Groups
from gpudisc.projection.medians import median
from gpudisc.projection.normals import Normals

MOST_CLASSES = 8  # the largest, each of which gives its own guesses
EXTREMES = 2  # eigenvectors taken from each end of a spectrum


def guesses(sample: Groups, normals: Normals, basis: np.ndarray) -> np.ndarray:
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
