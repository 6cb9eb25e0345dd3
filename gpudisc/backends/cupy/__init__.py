"""The CUDA backend: the kernels in `kernels/`, compiled and launched through CuPy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.cupy import bootstrap, gram, pairs, ranking, scoring, segments, transfer
from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.transfer import upload
from gpudisc.backends.numpy import fits
from gpudisc.backends.protocol import GpuBackend
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions
from gpudisc.backends.shared.segments import Segments, SegmentSums, Wanted
from gpudisc.backends.shared.stacks import Stack
from gpudisc.inputs.arrays import Array

STREAMING_BYTES = 2**30  # for the chunks in flight and cuBLAS's copies of them


def _primitive(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method that runs `function` on the card that holds its first argument."""

    def method(self: "CudaBackend", data: Any, *args: Any, **options: Any) -> Any:
        with self.gpu.working_on(data.keys[0] if hasattr(data, "keys") else data):
            return function(self.gpu, data, *args, **options)

    return method


class CudaBackend:
    """A `GpuBackend` whose kernels run on a `Device`."""

    moments = _primitive(gram.moments)
    score = _primitive(scoring.score)
    leave_out = _primitive(scoring.leave_out)
    logistic = _primitive(gram.logistic)
    rank = _primitive(ranking.rank)
    placement_sums = _primitive(ranking.placement_sums)
    placements = _primitive(ranking.placements)
    table = _primitive(ranking.table)
    send = _primitive(transfer.upload_as_laid_out)
    fetch = _primitive(transfer.fetched)
    close_pairs = _primitive(pairs.close_pairs)

    # Many fits are matrix products and factors, which CuPy gives to cuBLAS and cuSOLVER.
    stack_moments = staticmethod(fits.stack_moments)
    stack_scores = staticmethod(fits.stack_scores)
    solve_systems = staticmethod(fits.solve_systems)
    draw_counts = staticmethod(fits.draw_counts)

    def __init__(self, gpu: Device) -> None:
        self.gpu = gpu

    def stack_logistic(
        self,
        stack: Stack,
        positive: Array,
        weights: Array | None,
        coefficients: Array,
        second: bool,
    ) -> tuple[Array, Array | None]:
        terms = partial(gram.stack_terms, self.gpu)
        return fits.stack_logistic(stack, positive, weights, coefficients, second, terms)

    def rank_segments(self, given: Segments, wanted: Wanted) -> SegmentSums:
        with self.gpu.working_on(given.scores):
            return segments.rank_segments(self.gpu, given, wanted)

    def resample(
        self, plan: Plan, query: CurveQuery, seed: int, replicates: range
    ) -> Iterator[Reductions]:
        batches = bootstrap.resample(self.gpu, plan, query, seed, replicates)
        while True:
            with self.gpu.working_on(plan.walks[0][0].ends):  # not held while the caller runs
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    @contextmanager
    def resident(self, cells: Array) -> Iterator[Array]:
        order = np.argsort([-abs(stride) for stride in cells.strides])  # as they lie in memory
        with self.gpu.working_on(cells):
            there = upload(self.gpu, cells.transpose(order.tolist()))
            yield there.transpose(order.argsort().tolist())

    def float64_slowness(self, needed_bytes: float) -> float | None:
        try:
            with self.gpu.working_on(None):
                roomy = self.gpu.free_bytes() > needed_bytes + STREAMING_BYTES
                return self.gpu.float64_slowness() if roomy else None
        except RuntimeError:  # after a fork, or when another process has the card to itself
            return None

    def is_supported(self) -> bool:
        return self.gpu.is_supported()

    def describe(self) -> str:
        return self.gpu.describe()


def backend() -> GpuBackend:
    return CudaBackend(Device())
