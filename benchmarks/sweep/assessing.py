"""The curves, tests and tables of a score. Each call starts from the rows, as its peer does."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

import gpudisc as gd
from benchmarks import curves
from benchmarks.curves import scikit_learn
from benchmarks.measuring import Job, Peer, itself
from benchmarks.sweep.fitting import on_dask
from gpudisc.bench.workloads import some_rows

STATISTICS = {
    "auc, BCa": ("auc", {"method": "bca"}),
    "ks": ("ks", {}),
    "average_precision": ("average_precision", {}),
    "partial_auc": ("partial_auc", {"sensitivity": (0.7, 1)}),
    "best_threshold": ("best_threshold", {"cost_fn": 5}),
    "sensitivity, a band": ("sensitivity", {"specificity": np.linspace(0.01, 0.99, 37)}),
    "specificity at a threshold": ("specificity", {"threshold": 0.5}),
}
value = attrgetter("value")


def _from_points(ours, theirs, given):
    """`ours` of a curve, beside `theirs` of scikit-learn's FPR, TPR and thresholds."""

    def prepare():
        from sklearn.metrics import roc_curve

        return lambda: theirs(*roc_curve(*given.ys, drop_intermediate=False))

    return Job(lambda: ours(given.curve()), peers=[Peer("scikit-learn", prepare)])


def _scored(ours, name, given, **options):
    return Job(lambda: ours(given.curve()), peers=[scikit_learn(name, *given.ys, **options)])


def _gains(given):
    import pandas as pd

    y, score = given.ys

    def deciles():
        return pd.Series(y).groupby(pd.qcut(-score, 10, labels=False)).mean()

    return Job(lambda: given.curve().gains(), peers=[Peer("pandas", lambda: deciles, None)])


def _designed(given, **design):
    weights = design.get("sample_weight", design.get("counts"))
    peer = scikit_learn("roc_auc_score", *given.ys, sample_weight=weights)
    return Job(lambda: given.curve(**design).delong(), value, [peer])


def _auc_of_series(library, given):
    import pandas as pd
    import pyarrow as pa

    y, score = given.ys
    columns = pd.Series(np.array(["no", "yes"], object)[y]), pd.Series(score)
    if library == "polars":
        import polars as pl

        columns = map(pl.from_pandas, columns)
    elif library == "arrow":
        columns = map(pa.array, columns)
    return replace(curves.auc(y, score), call=partial(gd.auc, *columns))


def _many(call, answer, given):
    y, score = given.ys
    scores = np.column_stack([score, *(score + np.roll(score, lag) for lag in (1, 2))])
    peer = curves.rapidstats_auc(y, *map(np.ascontiguousarray, scores.T))
    return Job(partial(call, y, scores), answer, [peer])


def _unpaired(given):
    halves = [(given.ys[0][half::2].copy(), given.ys[1][half::2].copy()) for half in (0, 1)]

    def prepare():
        from rapidstats.metrics import roc_auc

        return lambda: roc_auc(*halves[0]) - roc_auc(*halves[1])

    def call():
        return gd.compare_unpaired(*(gd.roc(*half) for half in halves))

    return Job(call, attrgetter("difference"), [Peer("rapidstats", prepare, variant="bare AUCs")])


def _multiclass(method, given):
    y, p = given.xy[1], given.posteriors
    peer = scikit_learn("roc_auc_score", y, p, multi_class=method)
    return Job(partial(gd.multiclass_auc, y, p, method), value, [peer])


def _calibration(given):
    y, p = given.ys[0], given.probability

    def prepare():
        from sklearn import calibration, metrics

        def call():
            calibration.calibration_curve(y, p, n_bins=10)
            return metrics.brier_score_loss(y, p), metrics.log_loss(y, p)

        return call

    peer = Peer("scikit-learn", prepare, variant="without the slope")
    return Job(partial(gd.calibration, y, p), attrgetter("brier", "log_loss"), [peer])


def _confusion(y, predicted):
    peer = scikit_learn("confusion_matrix", y, predicted)
    return Job(partial(gd.confusion, y, predicted), attrgetter("matrix"), [peer])


def _interval(given):
    y, predicted = given.ys[0], (given.ys[1] > 0.5).astype(np.int8)
    peer = scikit_learn("recall_score", y, predicted)
    return Job(lambda: gd.confusion(y, predicted).interval("sensitivity"), value, [peer])


def _statistic(name, options, given):
    return curves.statistic(*given.ys, given.replicates, name, **options)


def _dask_delong(y, score):
    return gd.roc(y, score).delong()


POINTS = {
    "fpr, tpr and thresholds": (
        lambda c: [some_rows(part[1:]) for part in (c.fpr, c.tpr, c.thresholds)],
        lambda *parts: [some_rows(part[1:]) for part in parts],
    ),
    "ks": (attrgetter("ks"), lambda fpr, tpr, _: np.abs(tpr - fpr).max()),
    "best": (
        lambda c: c.best().balanced_accuracy,
        lambda fpr, tpr, _: (1 + (tpr - fpr).max()) / 2,
    ),
    "at, a specificity": (
        lambda c: c.at(specificity=0.9).sensitivity,
        lambda fpr, tpr, _: tpr[fpr <= 0.1].max(),
    ),
    "at, a threshold": (
        lambda c: c.at(0.5).sensitivity,
        lambda _, tpr, thresholds: tpr[thresholds >= 0.5].max(),
    ),
}
CASES = {
    "auc": lambda given: curves.auc(*given.ys),
    **{f"auc, {f}": partial(_auc_of_series, f) for f in ("pandas", "polars", "arrow")},
    "auc, 3 columns": partial(_many, gd.auc, itself),
    "auc, Dask": lambda given: on_dask(gd.auc, itself, given, *given.ys),
    "roc.delong": lambda given: curves.delong(*given.ys),
    "roc.interval": lambda given: curves.interval(*given.ys),
    "roc.interval, KS": lambda given: Job(lambda: gd.roc(*given.ys).interval("ks")),
    "roc.test": lambda given: Job(lambda: gd.roc(*given.ys).test(0.7)),
    "roc.delong, Dask": lambda given: on_dask(_dask_delong, attrgetter("se"), given, *given.ys),
    "roc.delong, weights": lambda given: _designed(given, sample_weight=given.weights),
    "roc.delong, counts": lambda given: _designed(given, counts=given.counts),
    "roc.delong, clusters": lambda given: _designed(given, cluster=given.clusters),
    **{f"roc.{name}": partial(_from_points, *both) for name, both in POINTS.items()},
    "roc.average_precision": partial(
        _scored, attrgetter("average_precision"), "average_precision_score"
    ),
    "roc.partial_auc": partial(
        _scored, lambda c: c.partial_auc(standardize=True), "roc_auc_score", max_fpr=0.2
    ),
    "roc.gains": _gains,
    "bootstrap.auc": lambda given: curves.bootstrap(*given.ys, given.replicates),
    "bootstrap.auc, clusters": lambda given: curves.bootstrap(
        *given.ys, given.replicates, cluster=given.clusters
    ),
    **{f"bootstrap.{title}": partial(_statistic, *how) for title, how in STATISTICS.items()},
    "compare.pair": lambda given: curves.paired(*given.ys),
    "compare, 3 scores": partial(_many, gd.compare, attrgetter("aucs")),
    "compare.bootstrap": lambda given: curves.paired_bootstrap(*given.ys, given.replicates),
    "compare_unpaired": _unpaired,
    **{f"multiclass_auc, {method}": partial(_multiclass, method) for method in ("ovo", "ovr")},
    "calibration": _calibration,
    "confusion, 3 classes": lambda given: _confusion(given.xy[1], given.posteriors.argmax(axis=1)),
    "confusion.interval": _interval,
}
