"""Every listed kernel is launched and gives NumPy's answer. compute-sanitizer runs this file."""

from dataclasses import astuple
from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from gpudisc.backends.choice import load
from gpudisc.backends.cupy import CudaBackend, kernels
from gpudisc.backends.cupy.device import Device
from gpudisc.backends.shared.dense import Downdate, Linear, Quadratic
from gpudisc.backends.shared.draws import Sampling
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions, Side, summable
from gpudisc.backends.shared.segments import Segments, Wanted
from gpudisc.backends.shared.stacks import Stack
from gpudisc.inputs.arrays import to_device_of
from gpudisc.inputs.labels.numbers import code_type
from gpudisc.models.discriminant.leave_one_out import updated
from tests.cuda.emulation import EmulatedDevice

FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def dense(backend, rng):
    for dtype, (d, k, order) in product(
        FLOATS, zip([3, 16, 19, 32, 44, 64, 70], [2, 3, 9, 4, 2, 3, 5], "CCFCCFC", strict=True)
    ):
        rows = 2501 if d < 40 else 501
        x, codes = rng.normal(size=(rows, d)).astype(dtype, order), rng.integers(k, size=rows)
        weights = rng.random(rows) if d % 2 else None
        slopes = rng.normal(size=(k, d)) / d
        odds = Linear(slopes[1], slopes[:1], np.ones(1))
        factors = np.tril(rng.normal(size=(k, d, d))) / d
        scorers = (
            odds,
            Linear(slopes[0], slopes, np.ones(k)),
            Quadratic(slopes, factors, np.ones(k)),
        )
        yield from astuple(backend.moments(x, codes.astype(np.uint8), k, weights, False))
        yield from astuple(backend.logistic(x, (codes % 2).astype(np.uint8), weights, odds, False))
        for scorer, precision in product(scorers, FLOATS):
            yield backend.score(x, scorer, "proba", precision)
            if d > 64:
                yield backend.score(x, scorer, "label", precision)


def single_precision(backend, rng):
    """As on a card with slow float64."""
    with pytest.MonkeyPatch.context() as patch:
        if isinstance(backend, CudaBackend):
            patch.setattr(backend.gpu, "float64_slowness", lambda: 32)
        for dtype, (d, k) in product(FLOATS, [(19, 9), (70, 20)]):
            x, slopes = rng.normal(size=(301, d)).astype(dtype), rng.normal(size=(k, d)) / d
            factors = np.tril(rng.normal(size=(k, d, d))) / d
            yield backend.score(x, Linear(slopes[0], slopes, np.ones(k)), "proba", FLOATS[0])
            for own in factors, factors[:1]:
                yield backend.score(x, Quadratic(slopes, own, np.ones(k)), "proba", FLOATS[0])


def left_out(backend, rng):
    for k, shared in product([2, 9, 300], [False, True]):
        x, codes = rng.normal(size=(67, 3)), rng.integers(k, size=67, dtype=code_type(k))
        scorer = Quadratic(rng.normal(size=(k, 3)), np.eye(3)[None], rng.random(k))
        apart = rng.random((k, k)) if shared else None
        change = Downdate(*rng.random((3, k)) / 4, apart + apart.T if shared else None, 0.9, 0.1)
        if isinstance(backend, CudaBackend):
            yield backend.leave_out(x, codes, scorer, change, out := np.empty((67, k)))
            yield out
        else:
            distances, singular = updated(backend.score(x, scorer, "raw", FLOATS[1]), codes, change)
            yield singular
            yield softmax(scorer.offsets - 0.45 * distances, axis=1)


def stacks(backend, rng):
    with backend.resident(rng.normal(size=(2, 90, 3))) as cells:
        put = partial(to_device_of, cells)
        stack = Stack(cells, put(np.zeros((2, 3))), put(rng.permutation(90)), np.array([0, 20, 90]))
        positive, weights = (
            put(rng.integers(2, size=90, dtype=np.uint8)),
            put(rng.random((1, 5, 90))),
        )
        coefficients = put(rng.normal(size=(2, 2, 5, 4)))
        yield from backend.stack_logistic(stack, positive, weights, coefficients, True)


def ranks(backend, rng):
    positive = rng.random(3001) < 0.3
    for dtype in FLOATS:
        ordering = backend.rank(rng.normal(size=3001).round(2).astype(dtype), positive, True, True)
        sums = backend.placement_sums(ordering)
        yield np.array([sums.wins, sums.negative.scatter, sums.positive.scatter])
        yield backend.placements(ordering, rng.random(3001))
    block = rng.normal(size=(900, 3))
    yield from backend.close_pairs(block, np.array([0, 300, 900]), np.eye(3), 0.5)
    yield from backend.close_pairs(block, np.array([0, 1, 40, 700, 750, 900]), np.eye(3), 0.5)


def segments(backend, rng):
    segment, positive = (9 * rng.random(3001) ** 3).astype(np.int32), rng.random((2, 3001)) < 0.3
    for dtype, weights in zip(FLOATS, [None, rng.random((1, 3001))], strict=True):
        scores = rng.normal(size=(3001, 2)).round(2).astype(dtype).T
        given = Segments(scores, positive, segment, 9, None, weights, np.array([False, True]))
        yield from astuple(backend.rank_segments(given, Wanted(True, True, True)))


def replicates(backend, rng):
    runs, request = (8300, 701), CurveQuery(True, ((1.0, 1.0),), True, np.array([0, 0.3, 1]))
    ends = [np.append(np.sort(rng.integers(1, n, 20_000)), n) for n in runs]
    fresh = np.diff(ends[0] + ends[1], prepend=0) > 0
    for weighted in False, True:
        units = rng.permutation(runs[0]).astype(np.int32), range(runs[0], sum(runs))
        weights = [summable(rng.random(n)) if weighted else None for n in runs]
        walk = tuple(map(Side, units, weights, (end[fresh] for end in ends)))
        batches = backend.resample(Plan(Sampling(runs, False), (walk,)), request, 1, range(35))
        yield from astuple(Reductions.joined(batches))
        groups = Sampling(runs, True, np.where(rng.random(sum(runs)) < 0.01, 1000, 1))
        yield from astuple(
            Reductions.joined(backend.resample(Plan(groups, (walk,)), request, 1, range(5)))
        )


def check_every_kernel(gpu, monkeypatch):
    launched, run = set(), gpu._run
    monkeypatch.setattr(gpu, "_run", lambda name, *args: launched.add(name) or run(name, *args))
    for job in dense, single_precision, left_out, stacks, ranks, segments, replicates:
        results = (job(b, np.random.default_rng(0)) for b in (CudaBackend(gpu), load("numpy")))
        for found, expected in zip(*results, strict=True):
            tolerance = 1e-5 if np.asarray(expected).dtype == np.float32 else 1e-10
            found = found.get() if hasattr(found, "get") else found
            assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    assert launched == set(kernels.instances())


def test_in_the_emulator(emulator_folder, monkeypatch):
    check_every_kernel(EmulatedDevice(emulator_folder), monkeypatch)


@pytest.fixture
def card():
    """With no memory pool, whose large blocks would hide an overrun from compute-sanitizer."""
    gpu = Device()
    with gpu.xp.cuda.using_allocator(
        lambda size: gpu.xp.cuda.MemoryPointer(gpu.xp.cuda.Memory(size), 0)
    ):
        yield gpu


@pytest.mark.gpu
def test_on_the_card(card, monkeypatch):
    check_every_kernel(card, monkeypatch)


@pytest.mark.gpu
def test_on_the_card_as_built_for_one_without_tensor_cores(card, monkeypatch):
    monkeypatch.setattr(kernels, "OPTIONS", (*kernels.OPTIONS, "-DPORTABLE"))
    check_every_kernel(card, monkeypatch)
