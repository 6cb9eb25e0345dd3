"""Rough times for host data on the CPU and on a GPU, from which "auto" chooses.

The constants are fitted to an H200 beside 16 Xeon cores, and tests/backends/test_costs.py holds
those times. `gpudisc bench` shows how near "auto" comes to the best on another machine.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Work: TypeAlias = Literal[
    "moments",
    "score",
    "logistic",
    "rank",
    "rank_segments",
    "resample",
    "resample_groups",
    "fits",
    "close_pairs",
]


@dataclass(frozen=True)
class Cost:
    """For one unit of a job's size: a cell of X, a score, a draw or a projection."""

    small: float  # under this size, NumPy is done before Numba could be loaded
    cpu: float  # seconds on one core
    scaling: float  # T threads are T to this power as fast as one
    gpu: float  # seconds, the link included
    launch: float  # seconds for each call on the GPU
    memory: float = 0  # bytes on the device for each row, where the rows are not streamed
    grain: float = 1  # the size that keeps one more thread busy
    products: bool = False  # whether an intensity is multiply-adds, and not a multiple of the time


COSTS: dict[Work, Cost] = {
    "moments": Cost(2e5, 8e-10, 0.65, gpu=2.8e-10, launch=1e-3, products=True),
    "score": Cost(2e5, 1e-9, 0.8, gpu=2.8e-10, launch=5e-4, products=True),
    "logistic": Cost(2e5, 1.2e-9, 0.7, gpu=2.8e-10, launch=1e-3, memory=40, products=True),
    "rank": Cost(5e4, 2e-8, 0.75, gpu=8e-10, launch=8e-4, memory=80, grain=3e5),
    "rank_segments": Cost(2e5, 1.2e-8, 0.75, gpu=8e-10, launch=3e-3, memory=80, grain=3e5),
    "resample": Cost(1e7, 1e-9, 0.8, gpu=3e-12, launch=3e-3, memory=100, grain=2e7),
    # Its unit is a group of equal rows in one replicate, and its times there are estimates.
    "resample_groups": Cost(1e6, 4e-8, 0.8, gpu=3e-10, launch=3e-3, memory=300, grain=3e4),
    # Its unit is a cell of X in one labelling or replicate, and its GPU times are not measured.
    "fits": Cost(2e5, cpu=1e-9, scaling=0.9, gpu=3e-11, launch=3e-2, memory=1000, products=True),
    "close_pairs": Cost(2e5, cpu=2e-8, scaling=0.85, gpu=float("inf"), launch=0),
}

CPU_PRODUCT = 3.5e-11  # seconds for a float64 multiply-add on one core
GPU_PRODUCT = 2e-13  # the same on a card whose float64 is half as fast as its float32
FREE_PRODUCTS = 256  # multiply-adds for each cell that add little to NumPy's time
CUDA_START = 1.0  # seconds to import CuPy and make a context


def is_small(work: Work, size: float, intensity: float) -> bool:
    return size * max(1, intensity / FREE_PRODUCTS) < COSTS[work].small


def gpu_saving(
    work: Work, size: float, intensity: float, threads: int, slowness: float, passes: int = 1
) -> float:
    """The seconds that a GPU would save; its float64 is `slowness` times as slow as an H200's.

    The rows cross the link once for all the `passes`.
    """
    cost = COSTS[work]
    products, multiple = (intensity - 1, 1.0) if cost.products else (0.0, intensity)
    gain = min(threads, max(1, size / cost.grain)) ** cost.scaling
    on_cpu = size * (cost.cpu + products * CPU_PRODUCT) / gain
    on_gpu = cost.launch + size * products * GPU_PRODUCT * slowness
    return multiple * (passes * (on_cpu - on_gpu) - size * cost.gpu)
