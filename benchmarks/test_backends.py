"""Each primitive and each workload of `gpudisc bench`, on every backend that can run."""

from functools import partial

import pytest

import gpudisc as gd
from benchmarks import backends, data
from benchmarks.measuring import Case, measure
from gpudisc.bench.workloads import WORKLOADS, Shape

SHAPE = Shape(1_000_000, 32, 4, 32)


def _library(backend):
    return "cupy" if backend == "cupy" else "numpy"


def _on_features(build, backend):
    arrays = data.features(SHAPE.rows, SHAPE.columns, SHAPE.classes, _library(backend))
    return backends.primitive(build, backend, arrays)


def _on_scores(build, backend):
    return backends.primitive(build, backend, data.scores(SHAPE.rows, library=_library(backend)))


def _cases(backend):
    for name, build in backends.ON_FEATURES.items():
        yield Case(f"{backend}: {name}, 1M × 32", partial(_on_features, build, backend))
    for name, build in backends.ON_SCORES.items():
        yield Case(f"{backend}: {name}, 1M", partial(_on_scores, build, backend))
    for work, workload in WORKLOADS.items() if backend != "numpy" else ():
        build = partial(backends.workload, work, SHAPE, backend, ["numpy"], _library(backend))
        yield Case(f"{backend}: {workload.title}, 1M, through the checks", build)


@pytest.mark.parametrize("case", [c for b in gd.available_backends() for c in _cases(b)], ids=str)
def test_backend(benchmark, case, row):
    measure(benchmark, case, row)
