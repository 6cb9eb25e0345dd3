"""Slow, obvious twins of the backends' primitives. The tests trust these."""

import numpy as np


def moments(x, codes, n_classes, weights=None):
    """Count, weight, mean and scatter of each class, in extended precision."""
    x = np.asarray(x, np.longdouble)
    w = np.ones(len(x)) if weights is None else np.asarray(weights)
    d = x.shape[1]
    count, weight = np.zeros(n_classes, int), np.zeros(n_classes)
    mean, scatter = np.zeros((n_classes, d)), np.zeros((n_classes, d, d))
    for k in range(n_classes):
        rows, v = x[codes == k], w[codes == k]
        count[k], weight[k] = (v > 0).sum(), v.sum()
        if weight[k] > 0:
            centre = v @ rows / v.astype(np.longdouble).sum()
            mean[k], scatter[k] = centre, (rows - centre).T * v @ (rows - centre)
    return count, weight, mean, scatter


def mahalanobis(x, means, covariances):
    """Squared distances, (rows, K), by solving with each covariance."""
    covariances = np.broadcast_to(covariances, (len(means), *np.shape(covariances)[-2:]))
    gaps = [np.asarray(x, float) - mean for mean in means]
    pairs = zip(gaps, covariances, strict=True)
    return np.column_stack([(g * np.linalg.solve(c, g.T).T).sum(axis=1) for g, c in pairs])


def wins(positives, negatives):
    """(positives, negatives): 1 where the positive scores higher, and a half for a tie."""
    high, low = np.asarray(positives)[:, None], np.asarray(negatives)[None, :]
    return (high > low) + (high == low) / 2


def auc(y, score, weights=None):
    y, score = np.asarray(y, bool), np.asarray(score)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    return w[y] @ wins(score[y], score[~y]) @ w[~y] / (w[y].sum() * w[~y].sum())


def delong_variance(y, score):
    y, score = np.asarray(y, bool), np.asarray(score)
    pairs = wins(score[y], score[~y])
    return pairs.mean(1).var(ddof=1) / y.sum() + pairs.mean(0).var(ddof=1) / (~y).sum()


def curve(y, score, weights=None):
    """FP and TP at the origin and at each distinct score, from the highest down."""
    y, score = np.asarray(y, bool), np.asarray(score)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    flagged = [np.zeros(len(y), bool), *(score >= t for t in np.unique(score)[::-1])]
    return tuple(np.array([w[f & side].sum() for f in flagged]) for side in (~y, y))
