"""Generated data, and slow, obvious twins of the models."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

import gpudisc as gd

GAUSSIAN = [gd.LDA, gd.QDA]
MODELS = [gd.LDA, gd.QDA, gd.Logistic]

# Twelve rows of two classes, and a point whose posteriors are known from R.
ROWS = np.array(
    [[0, 2, 1, 3, 1, 2, 3, 5, 4, 6, 2, 5], [0, 1, 3, 2, 1, 4, 3, 2, 6, 5, 4, 5]], float
).T
LABELS = np.repeat([0, 1], 6)
POINT = np.array([[3.0, 2.0]])


def blobs(rows=120, columns=3, classes=2, seed=0):
    """Overlapping classes with correlated columns and unequal spreads."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    mixing = np.eye(columns) + 0.5 * rng.random((columns, columns)) / columns**0.5
    noise = rng.normal(size=(rows, columns)) @ mixing * (1 + 0.2 * y[:, None])
    return noise + 0.4 * rng.normal(size=(classes, columns))[y], y


def accounts(rows=240, seed=0):
    """A frame with float, integer, boolean and text columns, and text labels."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "balance": rng.normal(800, 300, rows),
            "region": rng.choice(["west", "east", "north"], rows),
            "age": rng.integers(18, 80, rows),
            "owner": rng.random(rows) < 0.5,
        }
    )
    odds = (X.balance - 800) / 300 + 0.7 * (X.region == "west") - 0.5 * X.owner
    return X, pd.Series(np.where(rng.random(rows) < expit(odds), "late", "good"))


def dummies(X):
    """`accounts` as the matrix that the models should make of it."""
    return np.column_stack([X.balance, X.region == "north", X.region == "west", X.age, X.owner])


def posteriors(X, means, covariances, priors):
    covariances = np.broadcast_to(covariances, (len(means), X.shape[1], X.shape[1]))
    densities = [
        multivariate_normal(m, c).logpdf(X) for m, c in zip(means, covariances, strict=True)
    ]
    return softmax(np.column_stack(densities) + np.log(priors), axis=1)


def class_covariances(X, y):
    """The means, the classes' covariances and the pooled one."""
    groups = [X[y == label] for label in np.unique(y)]
    own = np.array([np.cov(rows.T) for rows in groups])
    pooled = np.average(own, axis=0, weights=[len(rows) - 1 for rows in groups])
    return np.array([rows.mean(axis=0) for rows in groups]), own, pooled


def score_and_information(model, X, y, weights=1.0):
    """Each row's gradient, and the Hessian, of the log-likelihood at a fitted model."""
    Z = np.column_stack([np.ones(len(X)), X])
    p = expit(Z @ np.concatenate([model.intercept_, model.coef_[0]]))
    return Z * (weights * (y - p))[:, None], Z.T * (weights * p * (1 - p)) @ Z


def risky(rows, intercept=-1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, (rng.random(rows) < expit(X @ [1, -0.5, 0] + intercept)).astype(int)


def check_optimum(model, X, y, rtol):
    """One more exact Newton step would move nothing, and the errors are the information's."""
    scores, information = score_and_information(model, X, y)
    variance = np.linalg.inv(information)
    errors = np.sqrt(variance.diagonal())
    assert model.converged_
    assert np.abs(variance @ scores.sum(axis=0) / errors).max() < 1e-6
    assert_allclose(model.standard_errors_, errors, rtol=rtol)
