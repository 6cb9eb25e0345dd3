"""How a backend is named, found and chosen."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpudisc as gd
from gpudisc.backends import choice

NUMBA = choice.AUTO_CPU
ROWS = np.zeros(10)
Y, SCORE = [0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6]


@pytest.fixture
def card(monkeypatch):
    """A fresh process's state, on a machine with two cores and a pretended GPU."""
    card = SimpleNamespace(free=2**36, slow=1, failed=False)
    card.float64_slowness = lambda needed: card.slow if needed < card.free else None
    monkeypatch.setenv("GPUDISC_THREADS", "2")
    for name, value in {
        "_compiled": set(),
        "_started": set(),
        "_missed_saving": 0.0,
        "_has_cupy": lambda: True,
        "_auto_cpu": lambda: card,
        "obstacle": lambda name: None,
        "load": lambda name: choice._started.add(name) or card,
    }.items():
        monkeypatch.setattr(choice, name, value)
    return card


def test_small_work_waits_for_no_compiler_but_uses_what_is_compiled(card):
    assert choice.resolve("auto", "rank", 1000, ROWS) == "numpy"
    assert choice.resolve("auto", "rank", 10**5, ROWS) == NUMBA
    assert choice.resolve("auto", "rank", 1000, ROWS) == NUMBA
    assert choice.resolve("auto", "rank", 1000, ROWS.astype(np.float32)) == "numpy"
    assert choice.resolve("auto", "score", 1000, ROWS) == "numpy"


def test_a_gpu_is_started_only_once_it_would_have_repaid_its_start(card):
    chosen = [choice.resolve("auto", "resample", 10**9, ROWS) for _ in range(5)]
    assert chosen[0] == NUMBA
    assert chosen[-1] == "cupy"
    assert choice.resolve("auto", "resample", 10**8, ROWS) == "cupy"


def test_host_data_stays_on_the_cpu_when_the_card_is_full_or_slow(card):
    assert choice.resolve("auto", "rank", 10**9, ROWS) == "cupy"
    card.free = 0
    assert choice.resolve("auto", "rank", 10**9, ROWS) == NUMBA
    card.free, card.slow = 2**36, 10**4
    assert choice.resolve("auto", "score", 10**9, ROWS, intensity=1000) == NUMBA


def test_the_backends_that_ran_are_recorded():
    with choice.recording() as names:
        gd.auc(Y, SCORE, backend="numpy")
    gd.auc(Y, SCORE, backend="numba")
    assert names == {"numpy"}


@pytest.mark.parametrize("name", ["cuda", "", None])
def test_an_unknown_backend_is_refused(name):
    with pytest.raises(gd.InputError, match='"auto"'):
        gd.auc(Y, SCORE, backend=name)


def run_beside(folder, code):
    path = os.pathsep.join([str(folder), str(Path(gd.__file__).parents[1])])
    script = f"import gpudisc as gd\nY, SCORE = {Y}, {SCORE}\n{code}"
    env = os.environ | {"PYTHONPATH": path}
    return subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("cupy", "advice"),
    [
        ("raise ImportError('libcudart.so is missing')", "cuda12"),
        (
            "__version__ = '14.1.0'\nclass cuda:\n class runtime:\n"
            "  def getDeviceCount(): raise RuntimeError('no driver')",
            "NVIDIA driver",
        ),
        ("__version__ = '14.0.1'", "needs 14.1 or later"),
        (
            "__version__ = '14.2.0'\nclass cuda:\n class runtime:\n  getDeviceCount = lambda: 1\n"
            "  getDeviceProperties = lambda _: {'name': b'V100', 'major': 7, 'minor': 0}",
            "compute capability 7.0",
        ),
    ],
    ids=["broken CuPy", "no driver", "old CuPy", "old card"],
)
def test_a_gpu_that_cannot_run_is_an_error_by_name_and_passed_over_by_auto(tmp_path, cupy, advice):
    (tmp_path / "cupy.py").write_text(cupy)
    code = (
        "import numpy; from gpudisc.backends.choice import resolve\n"
        "print(resolve('auto', 'resample', 1e13, numpy.zeros(9)), gd.available_backends())\n"
        "gd.auc(Y, SCORE, backend='cupy')"
    )
    run = run_beside(tmp_path, code)
    assert run.stdout == f"{NUMBA} ['numpy', 'numba']\n"
    assert advice in run.stderr.splitlines()[-1]


def test_another_package_adds_a_backend_by_an_entry_point(tmp_path):
    (tmp_path / "mine.py").write_text("from gpudisc.backends.numpy import backend")
    record = tmp_path / "mine-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[gpudisc.backends]\nmine = mine:backend\n")
    run = run_beside(
        tmp_path, "print(gd.available_backends()[-1], gd.auc(Y, SCORE, backend='mine'))"
    )
    assert run.stdout == f"mine {8 / 9}\n"
