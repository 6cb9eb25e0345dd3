"""Whole processes that start with no compiled kernels, as in a fresh container."""

import tempfile
from functools import partial

import numpy as np
import pytest

from benchmarks import data
from benchmarks.measuring import against, agree, scaled
from benchmarks.processes import python, write_table
from gpudisc.bench.timing import timed

NEAR_BEST = 1 / 1.25

FEATURES = """
import sys, numpy as np
rows, columns, backend = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
rng = np.random.default_rng(0)
X, y = rng.random((rows, columns)), rng.random(rows) < 0.3
X[:, 0] += y / 4
"""
OURS = FEATURES + "import gpudisc as gd\n"
LDA = "print(gd.auc(y, gd.LDA(backend=backend).fit(X, y).predict_proba(X)[:, 1], backend=backend))"
THEIR_LDA = """
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
print(roc_auc_score(y, LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X)[:, 1]))
"""
CURVE = "gd.roc(y, X[:, 0], backend=backend)"
# Each call, with shapes on both sides of the size at which compiling begins to pay.
CALLS = {
    "LDA, scores and AUC": (LDA, [(150_000, 16), (1_000_000, 16), (10_000_000, 16)]),
    "QDA and scores": (
        "print(gd.QDA(backend=backend).fit(X, y).predict_proba(X)[0, 1])",
        [(1_000_000, 64), (200_000, 512)],
    ),
    "logistic fit": (
        "print(gd.Logistic(backend=backend).fit(X, y).coef_[0, 0])",
        [(1_000_000, 16), (15_000_000, 16)],
    ),
    "DeLong": (f"print({CURVE}.delong().se)", [(1_000_000, 1), (30_000_000, 1), (60_000_000, 1)]),
    "paired DeLong": (
        "print(gd.compare(y, X, backend=backend).aucs[0])",
        [(5_000_000, 2), (10_000_000, 2)],
    ),
    "bootstrap": (
        f"print({CURVE}.bootstrap(2000, rng=0).auc().se)",
        [(10_000, 1), (100_000, 1), (200_000, 1)],
    ),
}


def cold(*arguments):
    """What a new interpreter prints, starting from an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        return python(*arguments, NUMBA_CACHE_DIR=cache)


def beside_named_backends(benchmark, row, run, peers=()):
    """Time `run("auto")` beside the other two and any (name, call, target), and give their output.

    They take turns, there and back, since memory that a process has just freed is quicker to get.
    """
    named = [(f'backend="{name}"', partial(run, name), NEAR_BEST) for name in ("numpy", "numba")]
    others = [*named, *peers]
    calls = [partial(run, "auto"), *(call for _, call, _ in others)]
    turns = benchmark.pedantic(lambda: [timed(call) for call in calls + calls[::-1]], rounds=1)
    (ours, *theirs), printed = zip(*map(min, turns[: len(calls)], turns[::-1]), strict=True)
    row["value"] = ours
    for (name, _, target), seconds in zip(others, theirs, strict=True):
        row["against"].append(against(name, seconds, ours, target))
    return printed


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [(name, *shape) for name, (_, shapes) in CALLS.items() for shape in shapes],
)
def test_call(benchmark, row, name, rows, columns):
    row["name"] = f"{name}, {data.short(rows)} × {columns}"
    shape = scaled(rows, 20 * columns + 1000), columns
    run = partial(cold, "-c", OURS + CALLS[name][0], *shape)
    theirs = partial(python, "-c", FEATURES + THEIR_LDA, *shape, "")
    peers = [("scikit-learn", theirs, 1)] if CALLS[name][0] == LDA else []
    answers = np.array(beside_named_backends(benchmark, row, run, peers), float)
    agree(answers[1:], answers[0], 1e-6, "the other backends and the peer")


@pytest.mark.parametrize("rows", [20_000, 300_000, 5_000_000])
@pytest.mark.parametrize(("command", "options"), [("evaluate", ()), ("roc", ("--score", "x0"))])
def test_command(benchmark, row, folder, command, options, rows):
    row["name"] = f"gpudisc {command}, Parquet of {data.short(rows)} × 9"
    path = write_table(folder, ".parquet", (rows, 8, 2))
    arguments = "-m", "gpudisc", command, path, "--target", "target", *options, "--backend"
    beside_named_backends(benchmark, row, partial(cold, *arguments))


def test_demo(benchmark, row):
    row["name"], arguments = "gpudisc demo", ("-m", "gpudisc", "demo")
    python(*arguments, "--backend", "numba")
    warm = "with a full cache", partial(python, *arguments), 1 / 3
    beside_named_backends(benchmark, row, partial(cold, *arguments, "--backend"), [warm])
