"""Projection pursuit beside its yardsticks. Each group's answers are checked before it is timed.

plane     1,000,000 × 20 in less time than 500 sorts of one column, and in under 1 GB
small     2,000 rows in under a second, in a new process too
overlap   many directions at least 5× as fast as a NumPy loop with `sort` and `searchsorted`
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpudisc as gd
from tests.projection.scenes import miss, scene

NEW_PROCESS = """
import json, resource, sys, time
from gpudisc import ProjectionPursuit
from tests.projection.scenes import miss, scene
X, y = scene("xor", 0, int(sys.argv[1]), 20)
start = time.perf_counter()
model = ProjectionPursuit().fit(X, y)
print(json.dumps({
    "fit_seconds": time.perf_counter() - start,
    "degrees": miss("xor", model.components_),
    "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
}))
"""


def in_new_process(rows):
    command = [sys.executable, "-c", NEW_PROCESS, str(rows)]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))


@pytest.fixture(scope="module")
def million():
    return scene("xor", 0, 1_000_000, 20)


@pytest.mark.benchmark(group="projection: a plane for 1M × 20")
def test_plane(benchmark, million):
    model = gd.ProjectionPursuit()
    assert miss("xor", model.fit(*million).components_) < 2
    benchmark.extra_info["peak_mb"] = peak = in_new_process(1_000_000)["peak_mb"]
    assert peak < 1000, "the whole process: libraries, X and the fit"
    benchmark.pedantic(model.fit, million, rounds=3)


@pytest.mark.benchmark(group="projection: a plane for 1M × 20")
def test_500_sorts_of_one_column(benchmark, million):
    column = million[0][:, 2].copy()

    def sorts():
        for _ in range(500):
            np.sort(column)

    benchmark.pedantic(sorts, rounds=2)


@pytest.mark.benchmark(group="projection: a plane for 2,000 × 20, against one second")
def test_small_plane(benchmark):
    """On NumPy, as in a new process, whose own time for the fit is in `extra_info`."""
    X, y = scene("xor", 0, 2000, 20)
    benchmark.extra_info.update(new := in_new_process(2000))
    assert new["degrees"] < 15
    benchmark.pedantic(gd.ProjectionPursuit(backend="numpy").fit, (X, y), rounds=3)


def overlap_loop(X, y, directions, L=0.5):
    first, second, values = X[y == 1], X[y == 2], []
    for a in directions / np.linalg.norm(directions, axis=1, keepdims=True):
        x, z = np.sort(first @ a), np.sort(second @ a)
        prefix = np.concatenate([[0], z.cumsum()])
        low, middle, high = (z.searchsorted(x + shift) for shift in (-L, 0, L))
        under = prefix[middle] - prefix[low] - (middle - low) * (x - L)
        over = (high - middle) * (x + L) - (prefix[high] - prefix[middle])
        values.append((under + over).sum() / (len(x) * len(z) * L**2))
    return np.array(values)


@pytest.mark.parametrize("overlap", [gd.projection_index, overlap_loop], ids=["gpudisc", "loop"])
@pytest.mark.parametrize(("rows", "count"), [(2000, 512), (100_000, 256), (1_000_000, 32)])
def test_overlap(benchmark, rows, count, overlap):
    X, y = scene("xor", 0, rows, 20)
    directions = np.random.default_rng(0).standard_normal((count, 20))
    np.testing.assert_allclose(overlap(X, y, directions)[:4], overlap_loop(X, y, directions[:4]))
    benchmark.group = f"projection: overlap of {count} directions, {rows:,} × 20"
    benchmark.pedantic(overlap, (X, y, directions), rounds=3)
