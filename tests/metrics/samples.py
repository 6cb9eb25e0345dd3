"""Small samples, and slow, obvious twins of the statistics."""

import numpy as np
from hypothesis import strategies as st

from tests import naive
from tests.data import dataset

Y6, SCORE6 = [0, 0, 0, 1, 1, 1], np.array([1, 2, 4, 3, 5, 6])


def pima(name="Pima.te"):
    frame = dataset(name)
    return frame["type"], frame


def binormal(n, seed=0, digits=None):
    """Labels, a score and a noisier one."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.35
    y[:4] = False, False, True, True
    a = rng.normal(size=n) + y
    b = a + rng.normal(size=n)
    return (y, a, b) if digits is None else (y, a.round(digits), b.round(digits))


def designs(n, seed=1):
    """Each way of weighing and grouping rows, as options."""
    rng = np.random.default_rng(seed)
    weights, cluster = rng.exponential(size=n), rng.integers(0, n // 4, n)
    counts = rng.integers(1, 4, n)
    return {
        "plain": {},
        "weights": {"sample_weight": weights},
        "counts": {"counts": counts},
        "large counts": {"counts": 500 * counts},
        "counts and weights": {"counts": counts, "sample_weight": weights},
        "clusters": {"cluster": cluster},
        "all": {"cluster": cluster, "counts": counts, "sample_weight": weights},
    }


DESIGNS = list(designs(8))


@st.composite
def tied_samples(draw):
    """Labels, small whole scores and small counts, with two rows of each class at least."""
    rows = draw(st.lists(st.tuples(st.integers(-4, 4), st.integers(1, 3)), min_size=4, max_size=30))
    rest = draw(st.lists(st.booleans(), min_size=len(rows) - 4, max_size=len(rows) - 4))
    return np.array([False, False, True, True, *rest]), *np.array(rows).T


def rates(y, score, weights=None):
    fp, tp = naive.curve(y, score, weights)
    return fp / fp[-1], tp / tp[-1]


def partial_area(x, height, low, high):
    """The integral of a polyline from `low` to `high`, a segment at a time."""
    area = 0.0
    for x0, x1, h0, h1 in zip(x, x[1:], height, height[1:], strict=False):
        a, b = max(x0, low), min(x1, high)
        if b > a:
            area += (b - a) * np.interp((a + b) / 2, [x0, x1], [h0, h1])
    return area


def derivatives(statistic, weights, step=1e-6):
    """The change in `statistic(weights)` for a unit more of each row's weight."""
    nudges = step * np.eye(len(weights))
    return np.array([statistic(weights + d) - statistic(weights - d) for d in nudges]) / (2 * step)


def linearized_variance(statistic, y, sample_weight=None, counts=None):
    """Σ counts × (weight × derivative)², with n/(n − 1) in each class."""
    w = np.ones(len(y)) if sample_weight is None else sample_weight
    c = np.ones(len(y)) if counts is None else counts
    terms = c * (w * derivatives(statistic, c * w)) ** 2
    return sum(terms[y == k].sum() * c[y == k].sum() / (c[y == k].sum() - 1) for k in set(y))


def obuchowski_variance(y, score, cluster):
    """As in section 2 of Obuchowski (1997)."""
    pairs = naive.wins(score[y], score[~y])
    auc, (m, n), names = pairs.mean(), pairs.shape, np.unique(cluster)
    v10 = np.array([(pairs.mean(1) - auc)[cluster[y] == name].sum() for name in names])
    v01 = np.array([(pairs.mean(0) - auc)[cluster[~y] == name].sum() for name in names])
    i, i10, i01 = len(names), len(set(cluster[y])), len(set(cluster[~y]))
    s10, s01 = i10 / (i10 - 1) / m * v10 @ v10, i01 / (i01 - 1) / n * v01 @ v01
    return s10 / m + s01 / n + 2 * i / (i - 1) * v10 @ v01 / (m * n)
