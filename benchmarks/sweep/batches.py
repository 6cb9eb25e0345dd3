"""Many curves, many fits, whole jobs and the tables for a paper, from arrays, frames and files."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

import gpudisc as gd
from benchmarks import many_curves, many_fits, models
from benchmarks.curves import scikit_learn
from benchmarks.measuring import Job, Peer
from benchmarks.processes import command, script
from benchmarks.sweep.commands import PEER

MONTHS = np.array([f"2024-{month:02}" for month in range(1, 12)], object)
BY_MONTH = """
import json, sys, pandas as pd
from sklearn.metrics import roc_auc_score
rows = (pd.read_csv if sys.argv[1].endswith(".csv") else pd.read_parquet)(sys.argv[1])
print(json.dumps([roc_auc_score(own["y"], own["p"]) for _, own in rows.groupby("month")]))
"""


def _scored(given, library=None):
    """Labels, probabilities and months as text: as arrays, or as a library's columns."""
    import pandas as pd
    import polars as pl

    months = MONTHS[np.random.default_rng(0).integers(len(MONTHS), size=len(given.probability))]
    columns = {"y": given.ys[0], "p": given.probability, "month": months}
    if library is None:
        return columns
    return pd.DataFrame(columns) if library == "pandas" else pl.from_pandas(pd.DataFrame(columns))


def _table(library, given):
    rows = _scored(given, library)
    y, p, month = rows["y"], rows["p"], rows["month"]
    peer = many_curves.polars_rank_sum(np.asarray(y, bool), p, _scored(given, "polars")["month"])
    return Job(partial(gd.roc_table, y, p, month), lambda table: table["auc"], [peer])


def _monitor(library, given):
    rows, frame = _scored(given, library), _scored(given, "pandas")

    def prepare():
        from sklearn.metrics import roc_auc_score

        return lambda: [roc_auc_score(own["y"], own["p"]) for _, own in frame.groupby("month")]

    call = partial(gd.monitor, rows["y"], rows["p"], rows["month"], probability=rows["p"])
    peer = Peer(PEER, prepare, variant="bare AUCs")
    return Job(call, lambda found: found.discrimination.to_frame()["auc"], [peer])


def _by_month(arguments, suffix, given):
    path = given.folder / f"months-{given.size}{suffix}"
    if not path.exists():
        rows = _scored(given, "polars")
        (rows.write_csv if suffix == ".csv" else rows.write_parquet)(path)
    name, option = arguments
    call = command(name, path, "--target", "y", "--score", "p", option, "month")
    return Job(call, peers=[script(PEER, BY_MONTH, path, answer=None)])


def _folds(kind, given):
    X, y = given.binary
    job = many_fits.folds(kind, X.astype(float), y)
    return replace(job, call=partial(gd.cross_validate, models.ours(kind), X.astype(float), y))


def _folds_of_frame(library, given):
    (X, labels), (frame, _) = getattr(given, library), given.pandas
    y = np.asarray(labels) == "late"
    job = many_fits.folds("LDA", frame.to_numpy(float), y)
    return replace(job, call=partial(gd.cross_validate, gd.LDA(), X, y))


def _optimism(given):
    X, y = given.binary
    return many_fits.optimism(X.astype(float), y, max(given.replicates // 10, 5))


def _evaluate(given):
    X, labels = given.pandas
    frame = X.assign(target=labels == "late")

    def prepare():
        from sklearn.metrics import roc_auc_score
        from sklearn.model_selection import train_test_split

        def call():
            fitting, testing, known, unknown = train_test_split(X, frame["target"])
            for kind, (solver, *_) in models.SOLVERS.items():
                model = models.theirs(kind, solver).fit(fitting, known)
                roc_auc_score(unknown, model.decision_function(testing))

        return call

    return Job(partial(gd.evaluate, frame, "target"), peers=[Peer(PEER, prepare, None)])


def _gaps(given):
    X, y = given.pandas
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)

    def prepare():
        from sklearn.impute import SimpleImputer

        fill = SimpleImputer(add_indicator=True).fit_transform
        return lambda: models.theirs("LDA", "lsqr").fit(fill(X), y).means_

    call = partial(gd.LDA(missing="indicator").fit, X, y)
    return Job(call, attrgetter("means_"), [Peer("scikit-learn", prepare, tolerance=1e-4)])


def _net_benefit(given):
    y, p = given.ys[0] == 1, given.probability

    def loop():
        cuts = np.arange(1, 100) / 100
        return [((y & (p >= t)).mean() - (~y & (p >= t)).mean() * t / (1 - t)) for t in cuts]

    peer = Peer("NumPy", lambda: loop, variant="without intervals")
    return Job(partial(gd.net_benefit, y, p), attrgetter("net_benefit"), [peer])


def _nested(given):
    X, y = given.binary
    fits = [gd.Logistic().fit(columns, y) for columns in (X[:, :3], X)]
    return Job(partial(gd.likelihood_ratio_test, *fits), rates={"a millisecond": 1e-3})


def _of_curve(ask, given):
    """What is asked of a curve, beside scikit-learn's points of that curve."""
    peer = replace(scikit_learn("roc_curve", *given.ys), answer=None)
    return Job(lambda: ask(given.curve()), peers=[peer])


FORMS = {"arrays": None, "pandas": "pandas", "polars": "polars"}
BY = {"roc --by": ("roc", "--by"), "monitor": ("monitor", "--period")}
CASES = {
    **{f"roc_table, {form}": partial(_table, library) for form, library in FORMS.items()},
    **{f"monitor, {form}": partial(_monitor, library) for form, library in FORMS.items()},
    **{
        f"gpudisc {name}, {kind}": partial(_by_month, arguments, f".{kind.lower()}")
        for name, arguments in BY.items()
        for kind in ("CSV", "Parquet")
    },
    **{f"cross_validate, {kind}": partial(_folds, kind) for kind in ("LDA", "QDA", "Logistic")},
    **{f"cross_validate, {f}": partial(_folds_of_frame, f) for f in ("pandas", "polars")},
    "optimism": _optimism,
    "evaluate, pandas": _evaluate,
    "LDA.fit, pandas with gaps": _gaps,
    "net_benefit": _net_benefit,
    "likelihood_ratio_test": _nested,
    "auc_power": lambda _: Job(
        partial(gd.auc_power, 0.8, power=0.9), rates={"a millisecond": 1e-3}
    ),
    "roc.binormal": partial(_of_curve, lambda curve: curve.binormal()),
    "roc.precision": partial(_of_curve, attrgetter("precision", "recall")),
    "roc.at, a budget": partial(_of_curve, lambda curve: curve.at(top=100)),
}
