"""The jobs on many fits at once, each with its peers."""

from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

import gpudisc as gd
from benchmarks import models
from benchmarks.measuring import Job, Peer, scaled
from gpudisc.backends.choice import load
from gpudisc.inputs.arrays import to_host
from gpudisc.inputs.options import as_seed
from gpudisc.validation.folds import replicate_keys

SKLEARN = "scikit-learn"
PEER_DRAWS = 100_000  # rows × replicates for a loop, whose time is then scaled up
PEER_PROBLEMS = 30


def epochs(rows, columns, problems, library="numpy"):
    """Trials, correlated channels and time points, with a response in the middle."""
    rng, problems = np.random.default_rng(0), scaled(problems, 3)
    y, X = np.arange(rows) % 2, rng.normal(size=(rows, columns, problems))
    X += rng.normal(size=(rows, 1, problems))
    X[:, :8] += 0.5 * y[:, None, None] * np.hanning(problems)
    return tuple(map(import_module(library).asarray, (X, y)))


def _splits(folds):
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def folds(kind, X, y):
    call = partial(gd.cross_validate, getattr(gd, kind)(), X, y)

    def prepare(solver):
        from sklearn.model_selection import cross_val_score

        how = {"cv": _splits(call().folds), "scoring": "roc_auc"}
        return partial(cross_val_score, models.theirs(kind, solver), X, y, **how)

    peers = [
        Peer(SKLEARN, partial(prepare, s), variant=s, tolerance=1e-4) for s in models.SOLVERS[kind]
    ]
    return Job(call, lambda result: result.fold_aucs, peers)


def optimism(X, y, replicates):
    """The peer's loop refits the first few of our replicates, and is not charged for the draws."""
    few = min(replicates, max(PEER_DRAWS // len(y), 5))

    def prepare(solver):
        from sklearn.metrics import roc_auc_score

        counts = load("numpy").draw_counts(replicate_keys(as_seed(0), range(few)), len(y))
        samples = [y.argsort(kind="stable").repeat(own.astype(int)) for own in counts]

        def gap(rows):
            scores = models.theirs("Logistic", solver).fit(X[rows], y[rows]).decision_function(X)
            return roc_auc_score(y[rows], scores[rows]) - roc_auc_score(y, scores)

        return lambda: np.mean([gap(rows) for rows in samples])

    how = {"tolerance": 1e-4, "times": replicates / few}
    peers = [
        Peer(SKLEARN, partial(prepare, s), variant=s, **how) for s in models.SOLVERS["Logistic"]
    ]
    call = partial(gd.optimism, gd.Logistic(), X, y)
    return Job(partial(call, replicates), lambda _: call(few).optimism, peers)


def decoding(X, y, shrinkage, permutations=0):
    """The peer decodes some of the time points under the given labels, and its time is scaled up.

    scikit-learn shrinks toward another target, so its AUCs are only near ours.
    """
    call = partial(gd.cross_validate, gd.LDA(shrinkage=shrinkage), X, y)
    step = -(-X.shape[2] // PEER_PROBLEMS)
    some = X[:, :, ::step].copy()

    def prepare():
        from mne.decoding import SlidingEstimator, cross_val_multiscore

        model = models.theirs("LDA", "lsqr").set_params(shrinkage=shrinkage)
        sliding = SlidingEstimator(model, scoring="roc_auc", verbose=False)
        return partial(
            cross_val_multiscore, sliding, some, y, cv=_splits(call().folds), verbose=False
        )

    times = X.shape[2] / some.shape[2] * (1 + permutations)
    peer = Peer("MNE", prepare, np.mean, "with scikit-learn", 0.01, times, compiles=True)
    return Job(partial(call, permutations=permutations), lambda r: r.auc[::step].mean(), [peer])


def wide_lda(rows, columns):
    X, y = epochs(rows, columns, 3)
    X = X[:, :, 1].copy()

    def by_columns():  # which `partial_fit` always is
        return gd.LDA(shrinkage="auto").partial_fit(X, y).coef_

    peer = Peer("our fit by columns", lambda: by_columns, compiles=True)
    return Job(lambda: gd.LDA(shrinkage="auto").fit(X, y).coef_, peers=[peer])


def beside_the_cpu(job, answer):
    """A job on device data, with the same call on the host as its only peer."""
    model, X, y, *rest = job.call.args
    host = model, to_host(X), to_host(y), *rest
    call = partial(job.call.func, *host, **job.call.keywords, backend="numba")
    return replace(job, answer=answer, peers=[Peer("numba", lambda: call, answer, compiles=True)])
