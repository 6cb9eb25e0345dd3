"""Close pairs of projections: cuBLAS projects, CuPy sorts, and `kernels/pairs.cu` counts."""

from itertools import combinations, pairwise

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.transfer import upload
from gpudisc.backends.numpy.pairs import prefix_sums
from gpudisc.inputs.arrays import Array
from gpudisc.threads import spans

THREADS = 256
BATCH_CELLS = 2**25  # directions × rows projected at a time
RADIX_ROWS = 2**17  # from here, a radix sort for each direction beats one merge sort of them all


def close_pairs(
    gpu: Device, block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    xp, block, batches = gpu.xp, upload(gpu, block), []
    for batch in spans(len(directions), max(1, BATCH_CELLS // len(block))):
        some = upload(gpu, directions[batch])
        classes = [_sorted(some @ block[a:b].T) for a, b in pairwise(bounds.tolist())]
        prefixes = [None, *map(prefix_sums, classes[1:])]
        pairs = []
        for i, j in combinations(range(len(classes)), 2):
            x, z = classes[i], classes[j]
            grid = len(some), min(max(1, x.shape[1] // (4 * THREADS)), 1024)
            sums = xp.empty((*grid, 2))
            given = x, x.shape[1], z, prefixes[j], z.shape[1], width
            gpu.launch("close_pairs", grid, THREADS, *given, sums)
            pairs.append(sums.sum(axis=1))
        batches.append(gpu.fetch(xp.stack(pairs, axis=1)))
    counts, hinges = np.moveaxis(np.concatenate(batches), -1, 0)
    return counts, hinges


def _sorted(projections: Array) -> Array:
    for part in projections if projections.shape[1] >= RADIX_ROWS else [projections]:
        part.sort()
    return projections
