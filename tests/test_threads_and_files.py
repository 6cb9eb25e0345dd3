import threading

import pytest

import gpudisc as gd
from gpudisc.files import replacing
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


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.txt", "old")]


def test_a_replaced_file_keeps_its_privacy_and_its_links(tmp_path):
    target, link = tmp_path / "out.txt", tmp_path / "link.txt"
    target.touch(0o600)
    link.symlink_to(target)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink()


def test_an_error_names_the_target_and_not_the_draft(tmp_path):
    with pytest.raises(OSError, match="absent/out"), replacing(tmp_path / "absent" / "out"):
        pass


def test_every_item_runs_exactly_once(monkeypatch):
    """On free-threaded Python, a shared iterator can give two threads the same item."""
    monkeypatch.setenv("GPUDISC_THREADS", "4")
    for _ in range(100):
        started = []
        parallel_map(started.append, range(300))
        assert sorted(started) == list(range(300))
