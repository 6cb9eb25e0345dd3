"""How the Numba backend gains from threads, and the serial share that limits the gain."""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import gpudisc as gd
from benchmarks import curves, data, models
from benchmarks.measuring import Case, against, agree, time_ours
from gpudisc.bench.timing import best_time
from gpudisc.threads import thread_count

CORES = thread_count()
FEWER = [2**power for power in range(CORES.bit_length()) if 2**power < CORES]
WIDE, LONG, BROAD = (2_000_000, 32, 4), (5_000_000, 8, 2), (200_000, 256, 10)
ROWS, MOST_SERIAL, LEAST_TASKS = 10_000_000, 0.03, 64
TALL = ROWS, 8, 2


def _model(title, job, kind, shape):
    name = f"{kind} {title}, {data.named(*shape)}"
    return Case(name, lambda: job(kind, *data.features(*shape), "numba"))


def _scores(name, job, rows):
    return Case(name, lambda: job(*data.scores(rows), backend="numba"))


CASES = [
    _model("fit", models.fit, "QDA", WIDE),
    _model("predict_proba", models.score, "LDA", WIDE),
    _model("predict_proba", models.score, "QDA", WIDE),
    _model("fit", models.fit, "LDA", LONG),
    _model("fit", models.fit, "Logistic", LONG),
    _model("fit", models.fit, "QDA", BROAD),
    _scores("AUC with DeLong, 10M", curves.delong, 10_000_000),
    _scores("paired DeLong test, 2 × 1M", curves.paired, 1_000_000),
    _scores("bootstrap, 1M × 500", partial(curves.bootstrap, replicates=500), 1_000_000),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_threads(benchmark, case, row, monkeypatch):
    job = case.build()
    answer = job.answer(job.call())
    row["name"] = f"{case}, on {CORES} threads"
    row["value"] = ours = time_ours(benchmark, job.call, 0.2)
    for threads in FEWER:
        monkeypatch.setenv("GPUDISC_THREADS", str(threads))
        with threadpool_limits(threads):
            agree(job.answer(job.call()), answer, 1e-10, f"{threads} threads")
            seconds = best_time(job.call, 0.15)
        row["against"].append(
            against(f"{threads} thread{'s' * (threads > 1)}", seconds, ours, None)
        )


def _fit(kind):
    return lambda: models.fit(kind, *data.features(*TALL)).call


def _on_scores(call, rows=ROWS):
    """`call(y, score, extra)`, where `extra` has the other columns that a case may want."""

    def build():
        y, score = data.scores(rows)
        rng = np.random.default_rng(1)
        extra = SimpleNamespace(weights=rng.uniform(0.5, 1.5, len(y)), rival=curves.rival(score))
        extra.clusters, extra.tied = rng.integers(len(y) // 10, size=len(y)), (100 * score).round()
        extra.chances, extra.classes = 1 / (1 + np.exp(1 - score)), 1 * y + (extra.rival > 1)
        return partial(call, y, score, extra)

    return build


def _bootstrap(y, score, replicates, **options):
    return gd.roc(y, score).bootstrap(replicates, rng=0).auc(**options)


SERIAL_CASES = {
    "QDA predict_proba": lambda: models.score("QDA", *data.features(*TALL)).call,
    "LDA fit": _fit("LDA"),
    "QDA fit": _fit("QDA"),
    "Logistic fit": _fit("Logistic"),
    "DeLong": _on_scores(lambda y, s, _: gd.roc(y, s).delong()),
    "DeLong with weights": _on_scores(
        lambda y, s, e: gd.roc(y, s, sample_weight=e.weights).delong()
    ),
    "DeLong with clusters": _on_scores(lambda y, s, e: gd.roc(y, s, cluster=e.clusters).delong()),
    "paired DeLong": _on_scores(lambda y, s, e: gd.compare(y, {0: s, 1: e.rival}).pair(0, 1)),
    "bootstrap × 200": _on_scores(lambda y, s, _: _bootstrap(y, s, 200)),
    "BCa × 200": _on_scores(lambda y, s, _: _bootstrap(y, s, 200, method="bca")),
    "tied bootstrap × 2,000": _on_scores(lambda y, _, e: _bootstrap(y, e.tied, 2000)),
    "calibration": _on_scores(lambda y, _, e: gd.calibration(y, e.chances)),
    "three classes": _on_scores(
        lambda _, s, e: gd.multiclass_auc(e.classes, {0: e.weights, 1: s, 2: e.rival})
    ),
    "bootstrap of 10k × 2,000": _on_scores(lambda y, s, _: _bootstrap(y, s, 2000), 10_000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's count of context switches")
@pytest.mark.parametrize("name", SERIAL_CASES)
def test_serial_share(benchmark, row, name):
    from benchmarks.serial import serial_parts

    outside, locked, tasks = benchmark.pedantic(serial_parts, [SERIAL_CASES[name]()], rounds=1)
    share, note = outside + locked, f"{outside:.1%} outside tasks, {locked:.1%} locked in them"
    row.update(name=f"serial share: {name}", unit="share", value=share, note=note)
    row["against"].append(against("limit", MOST_SERIAL, share, 1))
    row["against"].append(against("tasks, over 64", tasks, LEAST_TASKS, 1))
