"""Rough times for host data on the CPU and on a GPU, from which "auto" chooses.

The GPU's constants are rounded from times on an H100, and the CPU's from two cores, with their
scaling to more cores assumed. `gpudisc bench` shows how near "auto" comes to the best.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Work: TypeAlias = Literal[
    "moments", "score", "logistic", "rank", "rank_segments", "resample", "fits", "close_pairs"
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


COSTS: dict[Work, Cost] = {
    "moments": Cost(2e5, cpu=1.0e-9, scaling=0.85, gpu=2.5e-10, launch=2e-3),
    "score": Cost(2e5, cpu=1.0e-9, scaling=0.85, gpu=2.8e-10, launch=2e-3),
    "logistic": Cost(2e5, cpu=1.2e-9, scaling=0.85, gpu=2.5e-10, launch=2e-3),
    "rank": Cost(5e4, cpu=2e-8, scaling=0.7, gpu=5e-10, launch=1.5e-3, memory=80),
    "rank_segments": Cost(2e5, cpu=1.2e-8, scaling=0.85, gpu=1e-9, launch=2e-3, memory=80),
    "resample": Cost(1e7, cpu=8e-10, scaling=0.85, gpu=3e-12, launch=3e-3, memory=100),
    # Its unit is a cell of X in one labelling or replicate, and its GPU times are not measured.
    "fits": Cost(2e5, cpu=1e-9, scaling=0.9, gpu=3e-11, launch=3e-2, memory=1000),
    "close_pairs": Cost(2e5, cpu=2e-8, scaling=0.85, gpu=float("inf"), launch=0),
}

CPU_PRODUCT = 5e-11  # seconds for a float64 multiply-add on one core
GPU_PRODUCT = 2e-13  # the same on a card whose float64 is half as fast as its float32
FREE_PRODUCTS = 256  # multiply-adds for each cell that add little to NumPy's time
CUDA_START = 1.0  # seconds to import CuPy and make a context


def is_small(work: Work, size: float, intensity: float) -> bool:
    return size * max(1, intensity / FREE_PRODUCTS) < COSTS[work].small


def gpu_saving(work: Work, size: float, intensity: float, threads: int, slowness: float) -> float:
    """The seconds that a GPU would save; its float64 is `slowness` times as slow as an H100's."""
    cost = COSTS[work]
    on_cpu = size * (cost.cpu + (intensity - 1) * CPU_PRODUCT) / threads**cost.scaling
    return on_cpu - cost.launch - size * (cost.gpu + (intensity - 1) * GPU_PRODUCT * slowness)
