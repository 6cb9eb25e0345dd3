"""The models and projections, from arrays, frames and Dask."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np

import gpudisc as gd
from benchmarks import curves, models
from benchmarks.measuring import Job, Peer, agree
from gpudisc.bench.workloads import some_rows

METHODS = "predict", "predict_proba", "predict_log_proba", "decision_function"
IN_MEMORY = "ours on arrays"


def _arrays(kind, given):
    return given.binary if kind == "Logistic" else given.xy


def _method(kind, method, given):
    job = models.score(kind, *_arrays(kind, given), method=method)
    (peer,) = job.peers
    if method == "predict":  # a row on the boundary may go either way
        job, peer = replace(job, answer=np.mean), replace(peer, answer=np.mean)
    elif method != "predict_proba":  # the same up to a constant for each row, or a rigid motion
        invariant = _lengths if method == "transform" else _gaps
        job, peer = replace(job, answer=invariant), replace(peer, answer=invariant, tolerance=0.03)
    return replace(job, peers=[peer])


def _gaps(values):
    rows = some_rows(values)
    return rows if rows.ndim == 1 else np.diff(rows)


def _lengths(values):
    return np.linalg.norm(some_rows(values) - values[0], axis=1)


def _in_batches(kind, given):
    X, y = given.xy

    def call():
        model = models.ours(kind)
        for part in zip(np.array_split(X, 7), np.array_split(y, 7), strict=True):
            model.partial_fit(*part)
        return model

    return replace(models.fit(kind, X, y), call=call)


def _with(kind, given, **options):
    """An option that changes the answer, beside the peer's plain fit."""
    X, y = _arrays(kind, given)
    fitting = {name: options.pop(name) for name in ("sample_weight", "counts") if name in options}
    job = models.fit(kind, X, y, solvers=1).only("scikit-learn")

    def fit(backend):
        return models.ours(kind, backend, **options).fit(X, y, **fitting)

    def check(model):
        agree(job.answer(model), job.answer(fit("numpy")), 1e-6, "numpy")

    peers = [replace(peer, answer=None, variant="plain") for peer in job.peers]
    return replace(job, call=partial(fit, "auto"), peers=peers, check=check)


def _leave_one_out(kind, given):
    X, y = given.xy
    call = partial(models.ours(kind).leave_one_out, X, y)

    def prepare():
        return lambda: models.theirs(kind, "eigen").fit(X, y).predict_proba(X)

    def check(posteriors):
        others = models.ours(kind, priors=np.bincount(y) / len(y)).fit(X[1:], y[1:])
        agree(posteriors[:1], others.predict_proba(X[:1]), 1e-6, "a fit without the row")

    return Job(call, peers=[Peer("scikit-learn", prepare, None, "in sample")], check=check)


def _own_distances(given):
    job = models.mahalanobis(*given.xy)
    return replace(
        job, call=partial(gd.QDA().fit(*models.training(*given.xy)).mahalanobis, given.xy[0])
    )


def _frame_fit(library, kind, given):
    """scikit-learn is given pandas, and labels as numbers: on text it would take a minute."""
    job = models.fit(kind, given.pandas[0], given.xy[1], solvers=1)
    return replace(job, call=partial(models.ours(kind).fit, *getattr(given, library)))


def _frame_score(library, method, given):
    X, y = given.pandas
    head = X[:20_000], y[:20_000]

    def prepare():
        return partial(getattr(models.theirs("LDA", "lsqr").fit(*head), method), X)

    call = partial(getattr(models.ours("LDA").fit(*head), method), getattr(given, library)[0])
    return Job(call, some_rows, [Peer("scikit-learn", prepare, some_rows)])


def _text_column(given):
    import pandas as pd

    X, y = given.pandas
    X = X.assign(region=pd.Series(np.array([*"abcdefghijk"], object)[np.arange(len(X)) % 11]))

    def prepare():
        model = models.theirs("LDA", "lsqr")
        return lambda: model.fit(pd.get_dummies(X, drop_first=True), given.xy[1])

    def answer(model):
        return model.means_

    peer = Peer("scikit-learn", prepare, answer, "and get_dummies")
    return Job(partial(models.ours("LDA").fit, X, y), answer, [peer])


def on_dask(call, answer, given, *arrays):
    """`call` on Dask arrays, beside the same on the arrays themselves."""
    import dask

    chunked = given.dask(*arrays)
    peer = Peer(IN_MEMORY, lambda: partial(call, *arrays), answer, compiles=True)
    return Job(lambda: dask.compute(call(*chunked), traverse=False)[0], answer, [peer])


def _dask_fit(kind, given):
    X, y = _arrays(kind, given)
    return on_dask(models.ours(kind).fit, lambda model: model.predict_proba(X[:500]), given, X, y)


def _saved(given):
    model, path, X = given.model("QDA"), given.folder / "saved.json", given.xy[0][:500]

    def call():
        model.save(path)
        return gd.load(path)

    def answer(loaded):
        return loaded.predict_proba(X)

    peer = Peer("pickle", lambda: lambda: pickle.loads(pickle.dumps(model)), answer)
    return Job(call, answer, [peer], rates={"an instant": 0.1})


def _sorts(column, count):
    return replace(curves.one_sort(column), name="sorts", variant=f"× {count}", times=count)


def _index(name, given):
    X, y = given.binary
    directions = np.eye(X.shape[1])[:4]
    call = partial(gd.projection_index, X, y, directions, name)

    def check(_):
        head = X[:20_000], y[:20_000], directions, name
        agree(
            gd.projection_index(*head), gd.projection_index(*head, backend="numpy"), 1e-6, "numpy"
        )

    if len(y) < 100_000:
        return Job(call, check=check, rates={"an instant": 0.1})
    return Job(call, peers=[_sorts(X[:, 0].astype(float), 10 * len(directions))], check=check)


def _pursuit(given):
    X, y = given.xy
    call = partial(gd.ProjectionPursuit().fit, X, y)
    if len(y) <= 100_000:
        return Job(call, rates={"a second": 1})
    return Job(call, peers=[_sorts(X[:, 0].astype(float), 500)])


def _view(given):
    X, y = given.xy
    model = gd.ProjectionPursuit().fit(X[:1000], y[:1000])

    def spread(values):
        return some_rows(values) - values[0]

    peer = Peer("NumPy", lambda: lambda: (X - X[0]) @ model.components_.T, spread)
    return Job(partial(model.transform, X), spread, [peer])


KINDS, GAUSSIAN, FRAMES = models.SOLVERS, ("LDA", "QDA"), ("pandas", "polars", "arrow")
CASES = {
    **{f"{k}.fit": lambda given, k=k: models.fit(k, *_arrays(k, given)) for k in KINDS},
    **{f"{k}.{m}": partial(_method, k, m) for k in KINDS for m in METHODS},
    "LDA.transform": partial(_method, "LDA", "transform"),
    "QDA.predict_proba, in float32": lambda given: models.score("QDA", *given.xy, dtype="float32"),
    **{f"{k}.partial_fit, 7 batches": partial(_in_batches, k) for k in GAUSSIAN},
    **{f"{k}.leave_one_out": partial(_leave_one_out, k) for k in GAUSSIAN},
    "LDA.fit, shrinkage": partial(_with, "LDA", shrinkage="auto"),
    "QDA.fit, pooling": partial(_with, "QDA", pooling=0.3),
    "QDA.fit, counts": lambda given: _with("QDA", given, counts=given.counts[: len(given.xy[1])]),
    "Logistic.fit, weights and l2": lambda given: _with(
        "Logistic", given, l2=1.0, sample_weight=given.weights[: len(given.xy[1])]
    ),
    "class_moments": lambda given: models.moments(*given.xy),
    "mahalanobis": lambda given: models.mahalanobis(*given.xy),
    "QDA.mahalanobis": _own_distances,
    "save and load": _saved,
    **{f"{k}.fit, {f}": partial(_frame_fit, f, k) for f in FRAMES for k in GAUSSIAN},
    **{f"LDA.{m}, {f}": partial(_frame_score, f, m) for f in FRAMES for m in METHODS[:2]},
    "LDA.fit, pandas with a text column": _text_column,
    **{f"{k}.fit, Dask": partial(_dask_fit, k) for k in KINDS},
    **{
        f"QDA.{m}, Dask": lambda given, m=m: on_dask(
            getattr(given.model("QDA"), m), some_rows, given, given.xy[0]
        )
        for m in METHODS
    },
    **{f"projection_index, {i}": partial(_index, i) for i in ("overlap", "fisher", "median")},
    "ProjectionPursuit.fit": _pursuit,
    "ProjectionPursuit.transform": _view,
}
