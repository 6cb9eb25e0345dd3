"""The commands as whole processes, beside scripts that do less, and the very first calls."""

import json
import tempfile
from dataclasses import replace
from functools import partial

from benchmarks import processes
from benchmarks.measuring import Job, scaled
from benchmarks.processes import command, python, script

PEER = "pandas and scikit-learn"
READ = """
import json, sys, joblib, pandas as pd
X = (pd.read_csv if sys.argv[1].endswith(".csv") else pd.read_parquet)(sys.argv[1])
y = X.pop("target")
"""
FIT = f"""{READ}
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
model = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
joblib.dump(model, sys.argv[2])
print(json.dumps(model.means_.tolist()))
"""
SCORE = f"""{READ}
p = joblib.load(sys.argv[2]).predict_proba(X)
scores = pd.DataFrame({{"predicted": p.argmax(axis=1), "p_0": p[:, 0], "p_1": p[:, 1]}})
scores.to_parquet(sys.argv[3])
"""
ROC = f"""{READ}
from sklearn.metrics import roc_auc_score
print(json.dumps([roc_auc_score(y, X[name]) for name in ("x0", "x1")]))
"""
FIRST = """
import numpy as np, gpudisc as gd
X = np.random.default_rng(0).standard_normal(({rows}, 7))
y = X[:, 0] + X[::-1, 1] > 0
"""
FIRST_CALLS = {
    "LDA.fit": "gd.LDA().fit(X, y)",
    "QDA.fit and predict_proba": "gd.QDA().fit(X, y).predict_proba(X)",
    "Logistic.fit": "gd.Logistic().fit(X, y)",
    "roc.delong": "gd.roc(y, X[:, 0]).delong()",
    "bootstrap.auc": "gd.roc(y, X[:, 0]).bootstrap(200).auc()",
}
COMPILING = 10  # seconds


def _evaluate(suffix, given, *options):
    return processes.evaluate(given.folder, suffix, given.table_shape, *options)


def _fit(suffix, given):
    from gpudisc.models.saved import load_model

    path, ours, theirs = given.file(suffix), given.folder / "ours.json", given.folder / "theirs"
    call = command("fit", path, "--target", "target", "--output", ours)
    return Job(call, lambda _: load_model(ours).means, [script(PEER, FIT, path, theirs)])


def _score(suffix, given):
    from pyarrow import parquet

    def written(name, _):
        return parquet.read_table(given.folder / name)["p_1"].to_numpy()[:1000]

    path, folder, fit = given.file(suffix), given.folder, _fit(suffix, given)
    fit.call()
    fit.peers[0].prepare()()
    arguments = path, folder / "theirs", folder / "theirs.parquet"
    # The divisors of the two covariances differ by 2 in the number of rows.
    peer = script(
        PEER, SCORE, *arguments, answer=partial(written, "theirs.parquet"), tolerance=2e-3
    )
    call = command("score", folder / "ours.json", path, "--output", folder / "ours.parquet")
    return Job(call, partial(written, "ours.parquet"), [peer])


def _roc(suffix, given):
    def aucs(printed):
        return [score["auc"]["value"] for score in json.loads(printed)["scores"].values()]

    path = given.file(suffix)
    call = command("roc", path, "--target", "target", "--score", "x0,x1", "--json")
    return Job(call, aucs, [script(PEER, ROC, path)])


def _beside_evaluation(given, *arguments):
    """A command that has no peer, beside the script that evaluates a file of as many rows."""
    (peer,) = _evaluate(".parquet", given).peers
    peer = replace(peer, name="yardstick", variant="(the evaluating script)", answer=None)
    return Job(command(*arguments), peers=[peer])


def _first(code, given):
    """With no compiled kernel on disk, beside the same once there is."""
    program = FIRST.format(rows=scaled(given.size)) + code

    def call():
        with tempfile.TemporaryDirectory() as empty:
            return python("-c", program, NUMBA_CACHE_DIR=empty)

    warm = replace(script("yardstick", program, answer=None), variant="(compiled)", compiles=True)
    limit = {"seconds of compiling": COMPILING} if given.size > 1000 else {}
    return Job(
        call, peers=[warm if limit else replace(warm, name="compiled", variant="")], rates=limit
    )


def _bench(given):
    return Job(command("bench"), rates={"a minute": 60})


FILES = {"CSV": ".csv", "Parquet": ".parquet"}
COMMANDS = {"evaluate": _evaluate, "fit": _fit, "score": _score, "roc": _roc}
CASES = {
    **{
        f"gpudisc {name}, {kind}": partial(build, suffix)
        for name, build in COMMANDS.items()
        for kind, suffix in FILES.items()
    },
    "gpudisc evaluate --folds 5": lambda given: _beside_evaluation(
        given, "evaluate", given.file(".parquet"), "--target", "target", "--folds", 5
    ),
    "gpudisc evaluate --report": lambda given: _evaluate(
        ".parquet", given, "--report", given.folder / "report.html"
    ),
    "gpudisc project": lambda given: _beside_evaluation(
        given, "project", given.file(".parquet"), "--target", "target"
    ),
    "gpudisc demo": lambda given: _beside_evaluation(given, "demo", "--rows", scaled(given.size)),
}
# These are run at one size, or at two.
SMALL = {
    "gpudisc info": lambda given: Job(command("info"), rates={"a second": 1}),
    "available_backends, a new process": lambda given: Job(
        partial(python, "-c", "import gpudisc; gpudisc.available_backends()"), rates={"a second": 1}
    ),
}
LARGE = {"gpudisc bench": _bench}
FIRSTS = {f"first call: {name}": partial(_first, code) for name, code in FIRST_CALLS.items()}
