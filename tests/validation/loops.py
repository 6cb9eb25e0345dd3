"""Plain loops of single fits, which the batches must equal, and data to run them on."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone

import gpudisc as gd

TWO_CLASSES = [
    gd.LDA(),
    gd.LDA(priors=[0.3, 0.7], shrinkage=0.2, covariance="mle"),
    gd.LDA(shrinkage="auto"),
    gd.QDA(),
    gd.QDA(priors={0: 0.6, 1: 0.4}, shrinkage="auto", pooling=0.3),
    gd.Logistic(),
    gd.Logistic(l2=4.0),
]
THREE_CLASSES = [gd.LDA(shrinkage="auto", n_components=1), gd.QDA(pooling=0.5, covariance="mle")]
MODELS = [(model, 2) for model in TWO_CLASSES] + [(model, 3) for model in THREE_CLASSES]


def sample(rows=150, columns=5, classes=2, seed=0, shift=0.5):
    """Correlated columns on different scales, of which the first tells the classes apart."""
    rng = np.random.default_rng(seed)
    y, X = rng.permutation(rows) % classes, rng.normal(size=(rows, columns))
    X[:, 0] += shift * y
    return (X + 0.5 * X[:, -1:]) * np.geomspace(0.01, 100, columns), y


def raw_frame(rows=300):
    """A frame with gaps, two columns that are missing together, and levels of all sizes."""
    (X, y), rng = sample(rows), np.random.default_rng(4)
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame.loc[rng.random(rows) < 0.15 + 0.1 * y, "a"] = np.nan
    frame.loc[rng.random(rows) < 0.3, ["b", "c"]] = np.nan
    sizes = {"k": 3, "l": 3, "m": 3, "n": 3, "o": 100, None: 60, "p": rows - 172}
    frame["g"] = rng.permutation(np.repeat(list(sizes), list(sizes.values())))
    return frame, y


def lopsided_frame():
    """Column g has rare levels in one class alone, and h in both until a row is left out."""
    X, y = sample(300)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(g="u", h="u")
    frame.loc[::3, "a"], frame.loc[::5, "g"], frame.loc[::7, "h"] = np.nan, "v", "v"
    frame.loc[np.flatnonzero(y)[:3], "g"] = ["p", "q", None]
    frame.loc[[*np.flatnonzero(y)[5:6], *np.flatnonzero(1 - y)[5:8]], "h"] = "p"
    return frame, y


def weighting(kind, rows):
    rng = np.random.default_rng(1)
    weights = {"sample_weight": rng.random(rows) * (rng.random(rows) > 0.1) * 2}
    counts = {"counts": rng.integers(4, size=rows)}
    return {"plain": {}, "weights": weights, "counts": counts, "both": weights | counts}[kind]


def part(values, rows):
    if isinstance(values, dict):
        return {name: column[rows] for name, column in values.items()}
    return getattr(values, "iloc", values)[rows]


def refit(model, X, y, test, backend="numpy", **weights):
    """The log-odds or probabilities of the rows in `test`, from a fit to the others."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = clone(model).set_params(backend=backend).fit(X, y, **weights).model_
    output = "log_odds" if len(fitted.classes) == 2 else "proba"
    return fitted.lenient.compared(test, output, backend=backend)


def auc(y, scores, **weights):
    if scores.ndim == 1:
        return gd.auc(y, scores, backend="numpy", **weights)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return gd.multiclass_auc(y, scores, backend="numpy", **weights).value


def held_out(model, X, y, folds, backend="numpy", **weights):
    """Each row's held-out scores, and each fold's AUC."""
    classes = len(set(y))
    scores, aucs = np.empty(len(y) if classes == 2 else (len(y), classes)), []
    for fold in np.unique(folds):
        test = folds == fold
        training = part(X, ~test), y[~test], part(X, test), backend
        scores[test] = refit(model, *training, **part(weights, ~test))
        aucs.append(auc(y[test], scores[test], **part(weights, test)))
    return scores, np.array(aucs)
