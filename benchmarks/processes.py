"""Jobs that are whole processes: commands, start-up, and the memory that a call takes."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.measuring import Job, Peer

ROOT = Path(__file__).parent.parent

EVALUATION = """
import json, sys, numpy as np, pandas as pd
from sklearn import discriminant_analysis as da, linear_model, metrics, model_selection
X = (pd.read_csv if sys.argv[1].endswith(".csv") else pd.read_parquet)(sys.argv[1])
y = X.pop("target")
X, X_test, y, y_test = model_selection.train_test_split(X, y, stratify=y, random_state=0)
found = []
for model in (
    da.LinearDiscriminantAnalysis(solver="lsqr"),
    da.QuadraticDiscriminantAnalysis(solver="eigen"),
    linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky"),
):
    p = model.fit(X, y).predict_proba(X_test)[:, 1]
    metrics.confusion_matrix(y_test, p >= 0.5)
    found.append(metrics.roc_auc_score(y_test, p))
print(json.dumps(found))
"""


def python(*arguments, **environment):
    """What a new interpreter prints, with this source tree on its path."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-300:])
    return done.stdout


def command(*arguments):
    return partial(python, "-m", "gpudisc", *arguments)


def script(name, code, *arguments, answer=json.loads, tolerance=1e-6):
    """A peer that is a program."""
    return Peer(name, lambda: partial(python, "-c", code, *arguments), answer, tolerance=tolerance)


def write_table(folder, suffix, shape):
    """A file of columns x0, x1 and so on, to six decimals, and `target`. It is written once."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    path = folder / f"{'-'.join(map(str, shape))}{suffix}"
    if not path.exists():
        X, y = data.features(*shape)
        table = pa.table({f"x{j}": x.round(6) for j, x in enumerate(X.T)} | {"target": y})
        (csv.write_csv if suffix == ".csv" else parquet.write_table)(table, path)
    return path


def evaluate(folder, suffix, shape, *options):
    path = write_table(folder, suffix, shape)

    def aucs(printed):
        return [model["auc"]["value"] for model in json.loads(printed)["models"].values()]

    noise = 3 / np.sqrt(len(data.features(*shape)[1]))  # the two hold out different rows
    peer = script("pandas and scikit-learn", EVALUATION, path, tolerance=noise)
    chosen = "--target", "target", "--model", "lda,qda,logistic", "--json"
    return Job(command("evaluate", path, *chosen, *options), aucs, [peer])


def _resident(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def extra_memory(call):
    """The most that a call adds to the process's resident memory, less what it returns (Linux)."""
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)  # or freed memory would be used again, unseen
    Path("/proc/self/clear_refs").write_text("5")  # sets the peak back to the present
    before, result = _resident("VmRSS"), call()
    return max(_resident("VmHWM") - before - getattr(result, "nbytes", 0), 0)


def peak_memory(*arguments):
    """The most resident memory of a command's process (Linux)."""
    code = (
        "import sys; from gpudisc.cli import run; assert run(sys.argv[1:]) == 0\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    return 1024 * int(python("-c", code, *arguments).split()[-1])
