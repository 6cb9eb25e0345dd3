"""Five scenes in which Fisher's direction, or Sammon's second, misses what tells classes apart."""

import numpy as np
from scipy.linalg import subspace_angles


def scene(name, seed, rows=2000, columns=5):
    """Two classes of standard normal rows, changed in their first one or two columns."""
    rng = np.random.default_rng(seed)
    first, second = (rng.standard_normal((rows // 2, columns)) for _ in range(2))
    h = np.resize([1, -1], rows // 2)
    if name == "outliers":
        second[:, 0] += 3
        second[: rows // 20, :2] += -25, 10
    elif name == "sandwich":
        first[:, 0] *= 0.5
        second[:, 0] = 0.5 * second[:, 0] + 3 * h
    elif name == "equal means":
        second[:, 0] *= 3
    elif name == "xor":
        first[:, :2] += np.outer(h, [2, 2])
        second[:, :2] += np.outer(h, [2, -2])
    else:
        second[:, 0] += 2
        second[:, 1] *= 3
    return np.vstack([first, second]), np.repeat([1, 2], rows // 2)


def angle(found, truth):
    """The largest principal angle, in degrees, between the spans of two sets of rows."""
    return np.degrees(subspace_angles(np.atleast_2d(found).T, np.atleast_2d(truth).T).max())


def miss(name, components):
    """How far the components lie from what they should find in that scene, in degrees."""
    rows = {"xor": slice(2), "second vector": slice(1, 2)}.get(name, slice(1))
    return angle(components[rows], np.eye(components.shape[1])[rows])


def disguise(X, seed):
    """X rotated, rescaled and shifted, and the matrix that takes its components back."""
    rng = np.random.default_rng(1000 + seed)
    columns = X.shape[1]
    change = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    scales = 10 ** rng.uniform(-6, 6, columns)
    return (X @ change + rng.uniform(-1e4, 1e4, columns)) * scales, (change * scales).T
