"""Threads, workers, progress, Ctrl-C and memory, in both kinds of long run."""

import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpudisc as gd
from gpudisc.validation import refits, rows
from tests.validation.loops import raw_frame, sample

X, Y = sample(3000, 6)


def permuted(count, **how):
    return gd.cross_validate(gd.LDA(shrinkage="auto"), X, Y, permutations=count, **how).null


def resampled(count, **how):
    return gd.optimism(gd.Logistic(), X, Y, count, **how).to_frame().corrected


def long(count, **how):
    return gd.cross_validate(gd.Logistic(), *sample(30_000, 6), **how).scores


both = pytest.mark.parametrize("run", [permuted, resampled])


@pytest.mark.parametrize("run", [permuted, resampled, long])
def test_the_thread_count_changes_no_bit(run, real_backend, monkeypatch):
    results = []
    for threads in "1", "5":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        results.append(run(200, backend=real_backend))
    assert_array_equal(*results)


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request):
    from distributed import Client

    if request.param == "dask":
        pool = Client(processes=False, n_workers=2, dashboard_address=None)
    elif request.param == "threads":
        pool = ThreadPoolExecutor(3)
    else:
        pool = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    with pool:
        yield pool


@both
def test_workers_change_no_bit(run, executor):
    assert_array_equal(run(200, executor=executor, backend="numpy"), run(200, backend="numpy"))


def test_fills_are_learnt_once_by_the_named_backend_and_sent_to_workers(executor, monkeypatch):
    backends, summarise = [], rows.summarise

    def noted(data, pooled, backend="auto", **options):
        backends.append(backend)
        return summarise(data, pooled, backend, **options)

    monkeypatch.setattr(rows, "summarise", noted)
    given = gd.LDA(missing="indicator", rare=6, backend="numpy"), *raw_frame()
    spread = gd.cross_validate(*given, executor=executor)
    assert backends == ["numpy"]
    assert_array_equal(spread.scores, gd.cross_validate(*given).scores)


@both
def test_progress_counts_up_to_the_total(run):
    seen = []
    run(200, progress=lambda done, total: seen.append((done, total)))
    done, totals = np.transpose(seen)
    assert len(done) > 2
    assert (np.diff(done) > 0).all()
    assert (totals == done[-1]).all()


@both
def test_ctrl_c_stops_the_run(run, monkeypatch):
    started, aucs = [], refits.Refits.aucs

    def interrupted(*arguments):
        started.append(None)
        if len(started) == 4:
            raise KeyboardInterrupt
        return aucs(*arguments)

    monkeypatch.setenv("GPUDISC_THREADS", "2")
    monkeypatch.setattr(refits.Refits, "aucs", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(100_000)
    assert len(started) < 20


@both
def test_memory_grows_only_with_the_results(run, monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "1")
    peaks = []
    for count in 100, 100, 1000:  # the first run loads the kernels
        tracemalloc.start()
        run(count, backend="numba")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 900 * 200  # where one replicate's counts would take 3,000 bytes
