"""The emulator catches planted bugs, and the host code's other paths give the same answers."""

from dataclasses import astuple
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpudisc.backends.choice import load
from gpudisc.backends.cupy import CudaBackend, bootstrap, panels, scoring, transfer
from gpudisc.backends.shared.dense import Linear, Quadratic
from gpudisc.backends.shared.draws import Sampling
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions, Side
from tests.cuda.emulation import EmulatedDevice

RNG = np.random.default_rng(0)
ROWS, D = 9001, 7
X = RNG.normal(size=(ROWS, D))
CODES = (RNG.random(ROWS) < 0.05).astype(np.uint8)
WEIGHTS = RNG.random(ROWS)
LINEAR = Linear(RNG.normal(size=D), RNG.normal(size=(1, D)), np.ones(1))
QUADRATIC = Quadratic(RNG.normal(size=(3, D)), np.tril(RNG.normal(size=(3, D, D))), np.zeros(3))


def gram(backend, x=X):
    moments = backend.moments(x, CODES, 2, WEIGHTS, False)
    return moments.mean, moments.scatter, backend.logistic(x, CODES, None, LINEAR, False).hessian


def score(backend, x=X):
    return [backend.score(x, s, "log_proba", np.dtype(float)) for s in (LINEAR, QUADRATIC)]


def wide(backend, d=67, k=41):
    """Two classes are absent, one has no weight, and one is long enough for several segments."""
    rng = np.random.default_rng(d)
    x, w = rng.normal(size=(1000, d)) + 1e4, rng.random(1000)
    codes = np.where(rng.random(1000) < 0.6, 3, rng.integers(1, k - 1, 1000)).astype(np.uint8)
    w[(codes == 5) | (w < 0.1)] = 0
    for pooled in False, True:
        yield from astuple(backend.moments(x, codes, k, w, pooled))
    slopes = rng.normal(size=(k, d)) / d
    yield from astuple(backend.logistic(x, codes % 2, w, Linear(x[0], slopes[:1], w[:1]), True))
    factor = np.tril(rng.normal(size=(1, d, d))) / d
    for scorer in Linear(x[0], slopes, w[:k]), Quadratic(x[:k], factor, w[:k]):
        for output in "raw", "proba", "log_proba", "label":
            yield backend.score(x[:45], scorer, output, np.dtype(float))


def rank(backend, x=X):
    sums = backend.placement_sums(backend.rank(x[:, 0], CODES.view(bool), False, False))
    return sums.wins, sums.negative.scatter, sums.positive.scatter


def resample(backend):
    plain = load("numpy")
    table = plain.table(plain.rank(X[:, 0].round(1), CODES.view(bool), False, False))
    n = int(table.negatives[-1])
    walk = Side(range(n), None, table.negatives), Side(range(n, ROWS), None, table.positives)
    plan = Plan(Sampling((n, ROWS - n), True), (walk,))
    found = Reductions.joined(backend.resample(plan, CurveQuery(precision=True), 1, range(40)))
    return found.area, found.precision


def check(job, gpu, *args):
    for found, expected in zip(job(CudaBackend(gpu), *args), job(load("numpy")), strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("job", "right", "wrong"),
    [
        (gram, "__syncthreads();  // this tile has arrived", "//"),
        (score, "__syncwarp();", ""),
        (gram, "__syncthreads();\n        for (int base = gram", "for (int base = gram"),
        (score, "}\n        __syncthreads();\n        finisher", "} finisher"),
        (score, "tile[lower * pitch + column]", "tile[lower * (pitch - 1) + column]"),
        (wide, "__syncwarp();\n    const volatile", "const volatile"),
        (rank, "x[row * stride]", "x[row]"),
        (rank, "__syncthreads();\n    total = 0;", "total = 0;"),
        (resample, "__syncthreads();\n\n    u32* mine", "u32* mine"),
        (resample, "__syncthreads();  // vertex_tp", "//"),
    ],
)
def test_a_planted_bug_changes_the_answer(emulator_folder, job, right, wrong):
    planted = []

    def plant(code):
        planted.append(right in code)
        return code.replace(right, wrong)

    check(job, EmulatedDevice(emulator_folder, resident=True))
    with pytest.raises((AssertionError, ArithmeticError)):
        check(job, EmulatedDevice(emulator_folder, edit=plant, resident=True))
    assert any(planted)


@pytest.mark.parametrize("job", [gram, score, resample])
def test_a_card_without_tensor_cores_and_with_little_shared_memory(emulator_folder, job):
    portable = "#define PORTABLE\n".__add__
    check(job, EmulatedDevice(emulator_folder, edit=portable, shared_limit=64 * 1024))


@pytest.mark.parametrize("job", [gram, score, rank])
@pytest.mark.parametrize("resident", [False, True])
@pytest.mark.parametrize(
    "x", [X, np.asfortranarray(X), X[::-1].repeat(2, axis=1)[::-1, ::2]], ids=["C", "F", "strided"]
)
def test_data_streamed_in_chunks_or_left_on_the_device(
    emulator_folder, monkeypatch, job, resident, x
):
    for name, size in ("DIRECT_BYTES", 2**10), ("CHUNK_BYTES", 2**13), ("PIECE_BYTES", 2**12):
        monkeypatch.setattr(transfer, name, size)
    check(job, EmulatedDevice(emulator_folder, resident=resident), x)


def test_replicates_do_not_depend_on_the_batches(emulator_folder, monkeypatch):
    monkeypatch.setattr(bootstrap, "MOST_REPLICATES", 16)
    monkeypatch.setattr(bootstrap, "BATCHES_PER_FETCH", 2)
    check(resample, EmulatedDevice(emulator_folder))


@pytest.mark.parametrize("d", [3, 30, 31, 32, 65])
def test_large_models_in_several_batches(emulator_folder, monkeypatch, d):
    monkeypatch.setattr(panels, "BATCH_CELLS", 2**14)
    monkeypatch.setattr(scoring, "WIDE_CELLS", 2**10)
    check(partial(wide, d=d), EmulatedDevice(emulator_folder))


def test_the_first_of_equal_classes_is_the_label_of_a_large_model(emulator_folder):
    offsets = np.isin(np.arange(70), [19, 21, 34, 69]).astype(float)
    scorer = Linear(np.zeros(D), np.zeros((70, D)), offsets)
    backend = CudaBackend(EmulatedDevice(emulator_folder))
    assert backend.score(X[:9], scorer, "label", np.dtype(float)).tolist() == [19] * 9


@pytest.mark.parametrize("mask", [CODES.astype(int), CODES[::2], CODES.tolist()])
def test_launch_refuses_an_argument_of_the_wrong_kind(emulator_folder, mask):
    gpu = EmulatedDevice(emulator_folder)
    with pytest.raises(TypeError, match="count_positives needs a contiguous"):
        gpu.launch("count_positives", 1, 32, mask, 10, np.zeros(1, np.int64))
