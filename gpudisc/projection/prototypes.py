"""Each class replaced by a few k-means centres, weighted by the sizes of their clusters."""

import numpy as np

from gpudisc.projection.groups import Groups, draw
from gpudisc.threads import spans

SAMPLE_ROWS = 2**14  # of a class: hundreds to a cluster at the usual number of centres
ROWS_PER_CENTRE = 8
ROUNDS = 20
PIECE_CELLS = 2**18


def cluster(groups: Groups, most: int, basis: np.ndarray, rng: np.random.Generator) -> Groups:
    """At most `most` centres for each class, by distances in the coordinates of `basis`."""
    centres, shares = [], []
    for rows in groups.classes:
        rows = rows[draw(len(rows), max(SAMPLE_ROWS, ROWS_PER_CENTRE * most), rng)]
        nearest = np.arange(len(rows)) if len(rows) <= most else _lloyd(rows @ basis.T, most, rng)
        means, sizes = _means(rows, nearest)
        centres.append(means)
        shares.append(sizes / len(rows))
    return Groups.of(centres, np.concatenate(shares))


def _lloyd(points: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Each point's cluster."""
    points = points - np.median(points, axis=0)
    nearest = _nearest(points, _seeds(points, most, rng))
    for _ in range(ROUNDS):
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
