"""What the Numba backend's dense primitives promise beyond their answers."""

import ctypes
import mmap
import multiprocessing
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpudisc.backends.choice import load
from gpudisc.backends.numba.dense import gram, moments
from tests.backends import blocks, test_logistic, test_moments, test_score
from tests.backends.test_score import DOUBLE, SINGLE


def everything(x, n_classes=3):
    """The bytes of each primitive's results."""
    backend, (n, d) = load("numba"), x.shape
    codes, weights = blocks.codes(n, n_classes), blocks.weights(n)
    results = [
        *vars(backend.moments(x, codes, n_classes, None, False)).values(),
        *vars(backend.moments(x, codes, n_classes, weights, True)).values(),
        *vars(backend.logistic(x, codes % 2, weights, test_logistic.model_of(d), False)).values(),
        backend.score(x, test_score.scorer_of("linear", d, n_classes), "log_proba", DOUBLE),
        backend.score(x, test_score.scorer_of("quadratic", d, 2), "proba", SINGLE),
    ]
    return [np.asarray(result).tobytes() for result in results]


@pytest.fixture
def scarce(monkeypatch):
    """Limits so low that a small block takes many rounds, shallow buffers and shared shards."""
    monkeypatch.setattr(gram, "SHARD_BYTES", 0)
    monkeypatch.setattr(gram, "LEAST_CYCLES", 1000)
    monkeypatch.setattr(gram, "MOST_CYCLES", 100_000)
    monkeypatch.setattr(moments, "BUFFER_BYTES", 0)


@pytest.mark.parametrize(("n", "d"), [(100_003, 3), (20_011, 33), (5003, 300)])
def test_the_number_of_threads_changes_no_bit(monkeypatch, n, d):
    x = blocks.rows(n, d)
    monkeypatch.setenv("GPUDISC_THREADS", "1")
    expected = everything(x)
    for threads in "2", "3", "16":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        assert everything(x) == expected


@pytest.mark.parametrize("n_classes", [2, 5])
def test_threads_that_share_a_shard_change_no_bit(scarce, monkeypatch, n_classes):
    x, codes = blocks.rows(3001, 77), blocks.codes(3001, n_classes)
    monkeypatch.setenv("GPUDISC_THREADS", "1")
    expected = everything(x, n_classes)
    for threads in "5", "16":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        assert gram.part_count(3001, 77, shards=2) > 2
        assert everything(x, n_classes) == expected
    test_moments.check("numba", x, codes, n_classes, blocks.weights(3001))
    test_logistic.check("numba", x, codes % 2, test_logistic.model_of(77))


@pytest.mark.parametrize("layout", blocks.LAYOUTS)
def test_the_layout_changes_no_bit(layout):
    x = blocks.rows(20_011, 11)
    assert everything(blocks.LAYOUTS[layout](x)) == everything(x)


def test_cells_need_not_be_aligned():
    x = blocks.rows(301, 5)
    records = np.zeros(301, [("flag", "u1"), ("x", "f8", 5)])
    records["x"] = x
    assert everything(records["x"]) == everything(x)


def test_calls_from_several_threads_agree():
    x = blocks.rows(50_001, 9)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everything, [x] * 8)) == [everything(x)] * 8


def in_a_fork(check):
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    return child.exitcode


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_after_a_fork_agree():
    x = blocks.rows(50_001, 9)
    expected = everything(x)
    assert in_a_fork(lambda: sys.exit(everything(x) != expected)) == 0


def before_a_forbidden_page(x, order):
    size = -(-x.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    page = ctypes.c_void_p(memory[size:].ctypes.data), ctypes.c_size_t(mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(*page, 0) == 0
    block = memory[size - x.nbytes : size].view(x.dtype).reshape(x.shape, order=order)
    block[:] = x
    return block


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_nothing_is_read_past_the_end_of_a_block():
    def check():
        for n, d in (1, 1), (33, 1), (40, 1), (64, 3), (67, 9), (131, 2):
            for x in blocks.rows(n, d), blocks.rows(n, d).astype(np.float32):
                for order in "CF":
                    assert everything(before_a_forbidden_page(x, order)) == everything(x)

    everything(blocks.rows(9, 2))  # compiled here, so that the child need not
    assert in_a_fork(check) == 0


@pytest.mark.parametrize(("n", "d", "n_classes"), [(400_000, 32, 4), (40_000, 256, 10)])
def test_memory_is_bounded_and_the_block_is_not_copied(monkeypatch, n, d, n_classes):
    monkeypatch.setenv("GPUDISC_THREADS", "16")
    x, codes = np.ones((d, n)).T, blocks.codes(n, n_classes)
    backend, scorer = load("numba"), test_score.scorer_of("linear", d, n_classes)
    everything(x[:9])
    tracemalloc.start()
    try:
        backend.moments(x, codes, n_classes, None, False)
        backend.logistic(x, codes % 2, None, test_logistic.model_of(d), False)
        backend.score(x, scorer, "label", DOUBLE)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 64e6 < x.nbytes


def test_a_processor_with_no_special_instructions_gives_the_same_answers():
    tests = [module.__file__ for module in (test_moments, test_score, test_logistic)]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--backend=numba", "-k", "not large", *tests],
        env={**os.environ, "NUMBA_CPU_NAME": "generic"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
