"""The CUDA backend: the kernels in `kernels/`, compiled and launched through CuPy."""

from collections.abc import Callable, Iterator
from typing import Any

from gpudisc.backends.cupy import bootstrap, gram, pairs, ranking, scoring
from gpudisc.backends.cupy.device import Device
from gpudisc.backends.protocol import GpuBackend
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions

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
    logistic = _primitive(gram.logistic)
    rank = _primitive(ranking.rank)
    placement_sums = _primitive(ranking.placement_sums)
    placements = _primitive(ranking.placements)
    table = _primitive(ranking.table)
    close_pairs = _primitive(pairs.close_pairs)

    def __init__(self, gpu: Device) -> None:
        self.gpu = gpu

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
