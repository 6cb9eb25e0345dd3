"""The thread pool."""

import threading

import pytest

import gpudisc as gd
from gpudisc.threads import parallel_map, thread_count


def test_results_keep_their_order_and_calls_may_nest(monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "3")
    found = parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(50))
    assert found == [n * (n - 1) // 2 for n in range(50)]


def test_one_thread_means_the_callers(monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "1")
    assert set(parallel_map(lambda _: threading.get_ident(), range(99))) == {threading.get_ident()}


def test_an_error_stops_the_other_items(monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "2")
    started = []
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: started.append(n) or 1 / 0, range(1000))
    assert len(started) <= 2


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5"])
def test_a_bad_thread_count_is_refused(monkeypatch, setting):
    monkeypatch.setenv("GPUDISC_THREADS", setting)
    with pytest.raises(gd.InputError, match="GPUDISC_THREADS"):
        thread_count()


def test_every_item_runs_exactly_once(monkeypatch):
    """On free-threaded Python, a shared iterator can give two threads the same item."""
    monkeypatch.setenv("GPUDISC_THREADS", "4")
    for _ in range(100):
        started = []
        parallel_map(started.append, range(300))
        assert sorted(started) == list(range(300))
