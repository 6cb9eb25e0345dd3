"""Slow, obvious twins of the projection indices: each is its definition, over every pair."""

from itertools import combinations

import numpy as np


def split(z, y):
    return [z[y == label] for label in np.unique(y)]


def mad(z):
    return np.median(abs(z - np.median(z)))


def differences(Z, y, penalty=None):
    """Every between-class difference of the rows of Z, and its weight."""
    classes, gaps, weights = split(Z, y), [], []
    for (i, a), (j, b) in combinations(enumerate(classes), 2):
        pairs = len(a) * len(b)
        gaps.append((a[:, None] - b).reshape(pairs, *Z.shape[1:]))
        weight = pairs if penalty is None else penalty[i][j] + penalty[j][i]
        weights.append(np.full(pairs, weight / pairs))
    return np.concatenate(gaps), np.concatenate(weights)


def kernel(name, distance, L):
    if name == "collision":
        return distance <= L
    return np.maximum(L - distance, 0) / L**2 if name == "overlap" else L**2 / (L**2 + distance**2)


def tuples(z, y):
    """Every choice of one projection from each class, as (tuples, K)."""
    classes = split(z, y)
    return np.stack(np.meshgrid(*classes), axis=-1).reshape(-1, len(classes))


def normal_distance(name, E, s1, s2, p1):
    if name == "mahalanobis":
        return E / (p1 * s1 + (1 - p1) * s2)
    if name == "kullback":
        return (s1 / s2 + s2 / s1 - 2 + E * (1 / s1 + 1 / s2)) / 2
    return E / (4 * (s1 + s2)) + np.log((s1 + s2) / (2 * np.sqrt(s1 * s2))) / 2


def index(name, z, y, L=0.5, penalty=None):
    """That index of the projections z."""
    classes = split(z, y)
    a, b = classes[:2]
    if name in ("collision", "overlap", "repulsion"):
        gaps, weights = differences(z, y, penalty)
        return np.average(kernel(name, abs(gaps), L), weights=weights)
    if name == "range":
        return np.maximum(L - np.ptp(tuples(z, y), axis=1), 0).mean() / L ** len(classes)
    if name == "ball":
        t = tuples(z, y)
        squares = sum((u - v) ** 2 for u, v in combinations(t.T, 2))  # K Σ (t − mean t)²
        return (2 * squares <= len(classes) * L**2).mean()
    if name in ("fisher", "sammon"):
        between = sum(len(c) * (c.mean() - z.mean()) ** 2 for c in classes)
        return between / sum(len(c) * c.var() for c in classes)
    if name == "t":
        return abs(a.mean() - b.mean()) / z.std()
    if name in ("median", "huber"):
        residuals = np.concatenate([a - np.median(a), b - np.median(b)])
        return abs(np.median(a) - np.median(b)) / mad(z if name == "median" else residuals)
    return normal_distance(name, (a.mean() - b.mean()) ** 2, a.var(), b.var(), len(a) / len(z))


def stepwise(name, Z, y, L=0.5, penalty=None):
    """The index of Z's last column over the pairs that its other columns leave unresolved."""
    gaps, weights = differences(Z, y, penalty)
    close = (np.linalg.norm(gaps[:, :-1], axis=1) < L) & (weights > 0)
    if close.any():
        gaps, weights = gaps[close], weights[close]
    return np.average(kernel(name, abs(gaps[:, -1]), L), weights=weights)


def joint(name, Z, y, L=0.5, penalty=None):
    """The index of all of Z's columns together."""
    gaps, weights = differences(Z, y, penalty)
    return np.average(kernel(name, np.linalg.norm(gaps, axis=1), L), weights=weights)


def conditional(name, Z, y):
    """The mean distance of Z's last column given the others, by a regression in each class."""
    design = np.column_stack([np.ones(len(Z)), Z[:, :-1]])
    fits, spreads = [], []
    for rows, z in zip(split(design, y), split(Z[:, -1], y), strict=True):
        slopes = np.linalg.lstsq(rows, z)[0]
        fits.append(design @ slopes)
        spreads.append((z - rows @ slopes).var())
    return normal_distance(name, np.mean((fits[0] - fits[1]) ** 2), *spreads, np.mean(y == y.min()))


def trimmed_covariance(X, y):
    """The matrix in which searched components are orthonormal."""
    from scipy.stats import chi2

    e = np.vstack([rows - np.median(rows, axis=0) for rows in split(X, y)])
    p = X.shape[1]
    V = start = np.diag([(1.4826 * mad(column)) ** 2 for column in e.T])
    q = chi2.ppf(0.975, p)
    for _ in range(10):
        kept = e[np.einsum("ij,jk,ik->i", e, np.linalg.inv(V), e) <= q]
        V = kept.T @ kept / len(kept) * 0.975 / chi2.cdf(q, p + 2) + 1e-9 * start
    return V


def pooled(X, y):
    return sum(len(rows) * np.cov(rows.T, bias=True) for rows in split(X, y)) / len(X)
