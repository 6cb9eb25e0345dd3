"""With an empty cache, "auto" compiles only once the time that NumPy loses would have paid."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpudisc as gd
from gpudisc.backends import choice, compiling
from gpudisc.backends.costs import COSTS
from gpudisc.backends.kernel_cache import KERNELS, cache_folder, is_cached

ROWS = np.zeros(10)
NUMBA = choice.AUTO_CPU


@pytest.fixture
def new_process(monkeypatch, tmp_path):
    """A function that forgets all but what is on disk, where the cache starts empty."""
    choice.load(NUMBA)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "_is_cached", lambda work: False)
    monkeypatch.setattr(choice, "_has_cupy", lambda: False)

    def restart():
        monkeypatch.setattr(compiling, "ledger", compiling.Ledger())
        monkeypatch.setattr(choice, "_compiled", set())

    restart()
    return restart


def chosen(work, size):
    return choice.resolve("auto", work, size, ROWS)


@pytest.mark.parametrize("work", COSTS)
def test_a_short_job_is_left_to_numpy_and_a_long_one_is_compiled(new_process, work):
    assert (KERNELS / compiling.KINDS[work].module).is_file()
    assert [chosen(work, 2 * COSTS[work].small), chosen(work, 1e12)] == ["numpy", NUMBA]


@pytest.mark.parametrize("restarts", [False, True], ids=["one process", "many processes"])
def test_short_jobs_add_up_to_a_compilation(new_process, tmp_path, restarts):
    found = []
    while NUMBA not in found and len(found) < 100:
        found.append(chosen("rank", 5e6))
        if restarts:
            new_process()
    assert 3 < len(found) < 20
    assert not list(tmp_path.rglob("*.lost"))


def test_a_job_in_parts_is_compiled_for_its_first_part(new_process):
    assert not compiling.foresee("numpy", "rank", 1e9)
    assert chosen("rank", 1e6) == "numpy"
    assert compiling.foresee("auto", "rank", 1e9)
    assert chosen("rank", 1e6) == NUMBA


def test_a_damaged_or_unwritable_record_of_losses_is_done_without(new_process, tmp_path):
    chosen("rank", 1e6)
    (record,) = tmp_path.rglob("*.lost")
    record.write_bytes(b"\xff")
    new_process()
    assert chosen("rank", 1e6) == "numpy"
    record.unlink()
    record.mkdir()
    new_process()
    assert [chosen("rank", 1e6), chosen("rank", 1e9)] == ["numpy", NUMBA]


def test_the_cache_is_looked_for_where_numba_keeps_it():
    from gpudisc.backends.numba.ranking import sorting

    gd.auc([0, 1], [1.0, 2.0], backend="numba")
    module = Path(sorting.__file__)
    assert cache_folder(module.parent) == Path(sorting._deal._cache.cache_path)
    assert is_cached(module)


def test_a_fresh_machine_imports_no_compiler_until_its_kernels_are_cached(tmp_path):
    code = (
        "import sys, numpy as np, gpudisc as gd\n"
        "gd.auc(np.arange(60_000) % 2, np.arange(6e4), backend=sys.argv[1])\n"
        "print('numba' in sys.modules)"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(KERNELS.parents[2])}
    imported = [
        subprocess.check_output([sys.executable, "-c", code, backend], env=env, text=True).strip()
        for backend in ("auto", "numba", "auto")
    ]
    assert imported == ["False", "True", "True"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counts the faults of glibc's heap")
def test_numpy_reuses_its_temporaries_in_a_new_process():
    code = """
import resource, numpy as np, gpudisc as gd
curve = gd.roc(np.arange(10_000) % 3 == 0, np.arange(10_000.0), backend="numpy")
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
curve.bootstrap(500, rng=0).auc()
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    faults = int(subprocess.check_output([sys.executable, "-c", code]))
    assert faults < 20_000  # a heap that is given back after each batch takes about 60,000
