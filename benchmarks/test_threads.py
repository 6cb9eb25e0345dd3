"""How the Numba backend gains from threads, and the serial share that this implies."""

from functools import partial

import pytest
from threadpoolctl import threadpool_limits

from benchmarks import curves, data, models
from benchmarks.measuring import Case, against, agree, time_ours
from gpudisc.bench.timing import best_time
from gpudisc.threads import thread_count

CORES = thread_count()
FEWER = [2**power for power in range(CORES.bit_length()) if 2**power < CORES]
WIDE, LONG, BROAD = (2_000_000, 32, 4), (5_000_000, 8, 2), (200_000, 256, 10)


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


def serial_share(speedup, threads):
    """The s of Amdahl's law, speedup = 1 / (s + (1 − s) / threads) (Karp and Flatt, 1990)."""
    return (threads / speedup - 1) / (threads - 1)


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
    if FEWER:
        row["serial_share"] = share = serial_share(row["against"][0]["ratio"], CORES)
        row["note"] = f"serial share {min(max(share, 0), 1):.1%}"
