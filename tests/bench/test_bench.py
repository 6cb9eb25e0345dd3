"""`gpudisc bench`: the shape of its result and the agreement of its answers, never its times."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpudisc as gd
from gpudisc.backends.choice import obstacle
from gpudisc.bench import compare, workloads
from gpudisc.bench.compare import crossover
from gpudisc.bench.text import as_text
from gpudisc.bench.workloads import WORKLOADS, Shape, binormal_scores, fewest_rows, gaussian_classes

SMALL = "bench --rows 2000 --columns 3 --classes 2 --replicates 10"
SHAPES = [Shape(rows, 3, 2, 10) for rows in (200, 2000)]


@pytest.fixture(autouse=True)
def one_warm_call(monkeypatch):
    monkeypatch.setattr(compare, "BUDGET", 0)


def test_every_backend_is_timed_on_every_workload_and_size(shell):
    result = shell.json(SMALL)
    entrants = {(name, "host") for name in ("numpy", "numba", "auto")}
    if not obstacle("cupy"):
        entrants |= {("cupy", "host"), ("cupy", "device")}
    found = {(t["work"], t["rows"], (t["backend"], t["data"])) for t in result["timings"]}
    assert found == set(product(["fit", "score", "auc", "bootstrap"], [1000, 2000], entrants))
    assert all(t["first"] > 0 and t["warm"] > 0 and t["agrees"] is True for t in result["timings"])
    assert result["agree"] is True
    assert result["shape"] == {"rows": 2000, "columns": 3, "classes": 2, "replicates": 10}
    assert len(result["auto"]) == 8
    assert {found["work"] for found in result["crossovers"]} == set(WORKLOADS)


def test_the_text_has_each_part_and_says_if_there_is_no_gpu(shell):
    text = shell.text(SMALL)
    for part in "once warm", "First call", "Crossover", "auto against best", "The answers agree":
        assert part in text
    assert ("only the CPU backends are compared" in text) == bool(obstacle("cupy"))


def test_an_answer_that_differs_is_marked_and_fails_the_command(monkeypatch, capsys):
    from gpudisc.cli import run

    def prepare(shape, y, score, backend):
        return lambda: gd.roc(y, -score if backend == "numba" else score).delong()

    monkeypatch.setitem(WORKLOADS, "auc", replace(WORKLOADS["auc"], prepare=prepare))
    assert run(SMALL.split()) == 1
    out, err = capsys.readouterr()
    assert "(differs)" in out
    assert "answers differ" in err


def test_a_call_that_would_be_slow_is_skipped_and_said_to_be():
    result = compare.compare_backends(SHAPES, patience=0)
    assert all((t["skipped"] == "slow") == (t["rows"] == 2000) for t in result["timings"])
    assert "would take seconds" in as_text(result)


def test_the_shape_asked_for_is_timed_however_slow():
    result = compare.compare_backends(SHAPES, patience=0, to_the_end=True)
    timed = {t["work"] for t in result["timings"] if t["rows"] == 2000 and t["warm"]}
    assert timed == set(WORKLOADS)


@pytest.mark.parametrize("work", WORKLOADS)
def test_a_workload_gives_the_same_answer_on_every_backend(work, backend):
    workload, shape = WORKLOADS[work], SHAPES[0]
    ours, plain = (
        workload.answer(workload.prepare(shape, *workload.data(shape), name)())
        for name in (backend, "numpy")
    )
    assert ours.size > 1
    np.testing.assert_allclose(ours, plain, compare.TOLERANCE, 1e-12)


def test_the_plot_can_be_drawn_again_from_the_json(shell):
    from matplotlib.figure import Figure

    from gpudisc.report.plots.speeds import save_speeds, speeds

    result = shell.json(f"{SMALL} --plot first.png")
    save_speeds(result, "again.png")
    assert Path("first.png").read_bytes() == Path("again.png").read_bytes()
    line = speeds(result, Figure().add_subplot(), "auc").lines[0]
    times = [t["warm"] for t in result["timings"] if (t["work"], t["backend"]) == ("auc", "numpy")]
    assert (line.get_label(), list(line.get_ydata())) == ("NumPy", times)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--rows 1000000000000", "GiB of memory"),
        ("--columns 10000 --classes 10000", "GiB of memory"),
        ("--rows 50", "Give 320 rows or more"),
        ("--classes 1", "--classes"),
        ("--plot times.txt", '".png"'),
        ("--plot nowhere/times.png", "cannot be written"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_timing(shell, monkeypatch, options, message):
    monkeypatch.setattr(compare, "compare_backends", None)
    assert message in shell.error(f"bench {options}")


def test_neither_scikit_learn_nor_matplotlib_is_imported():
    code = (
        "import json, sys; from gpudisc.cli import run; from gpudisc.bench import compare\n"
        f"compare.BUDGET = 0; run({SMALL.split()}); print(json.dumps(list(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    assert not {"sklearn", "matplotlib"} & set(json.loads(printed.splitlines()[-1]))


def test_the_usual_sizes_grow_tenfold_as_far_as_memory_allows(monkeypatch):
    def rows(memory, *arguments):
        monkeypatch.setattr(workloads, "memory_bytes", lambda: memory)
        return [shape.rows for shape in workloads.growing_shapes(*arguments, 1000)]

    assert rows(2**34, None, 16, 4) == [10**3, 10**4, 10**5, 10**6, 10**7]
    assert rows(2**30, None, 16, 4) == [10**3, 10**4, 10**5, 10**6]
    assert rows(2**34, None, 1000, 2) == [10**4, 10**5]
    assert rows(2**34, 150_000, 16, 4) == [10**3, 10**4, 150_000]


@pytest.mark.parametrize(
    ("challenger", "holder", "expected"),
    [
        ([1, 1, 1], [2, 2, 2], 10),
        ([2, 2, 2], [1, 1, 1], None),
        ([1, 1, 3], [2, 2, 2], None),
        ([1, 4, 1], [2, 2, 2], 320),  # twice as slow at 100 and twice as fast at 1,000
        ([2, 2, 2], [1, 1, None], 1000),
        ([1, 1, None], [2, 2, 2], None),
        ([1, 1, None], [2, 2, None], 10),
    ],
)
def test_the_crossover_is_where_the_challenger_goes_ahead_for_good(challenger, holder, expected):
    assert crossover([10, 100, 1000], challenger, holder) == expected


@given(st.floats(2e3, 5e6))
def test_a_fixed_cost_crosses_a_cost_for_each_row_where_they_are_equal(even):
    rows = [10**power for power in range(3, 8)]
    assert crossover(rows, [1] * 5, [n / even for n in rows]) == pytest.approx(even, rel=0.05)


@given(st.integers(1, 40), st.integers(2, 30))
def test_the_fewest_rows_are_enough_to_fit(columns, classes):
    X, y = gaussian_classes(fewest_rows(columns, classes), columns, classes)
    assert np.bincount(y, minlength=classes).min() > columns
    assert np.isfinite(X).all()


def test_the_scores_are_binormal_and_do_not_depend_on_the_threads(monkeypatch):
    y, score = binormal_scores(600_000)
    assert gd.auc(y, score) == pytest.approx(0.76025, abs=0.003)  # Φ(1 / √2)
    monkeypatch.setenv("GPUDISC_THREADS", "1")
    np.testing.assert_array_equal(binormal_scores(600_000)[1], score)
