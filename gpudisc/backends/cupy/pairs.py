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
FEW_CLASSES = 4  # up to this many, each pair of classes has a launch of its own
RADIX_ROWS = 2**17  # from here, a radix sort for each direction beats one merge sort of them all


def close_pairs(
    gpu: Device, block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    block, padded = upload(gpu, block), (len(bounds) - 1) * int(np.diff(bounds).max())
    together = len(bounds) - 1 > FEW_CLASSES and padded <= BATCH_CELLS
    sums, cells = (_together, padded) if together else (_pair_by_pair, len(block))
    batches = [
        gpu.fetch(sums(gpu, block, bounds, upload(gpu, directions[batch]), width))
        for batch in spans(len(directions), max(1, BATCH_CELLS // cells))
    ]
    counts, hinges = np.moveaxis(np.concatenate(batches), -1, 0)
    return counts, hinges


def _blocks(rows: int) -> int:
    return min(max(1, rows // (4 * THREADS)), 1024)


def _pair_by_pair(
    gpu: Device, block: Array, bounds: np.ndarray, directions: Array, width: float
) -> Array:
    """The count and the hinge, as (directions, pairs of classes, 2)."""
    classes = [_sorted(directions @ block[a:b].T) for a, b in pairwise(bounds.tolist())]
    prefixes, pairs = [None, *map(prefix_sums, classes[1:])], []
    for i, j in combinations(range(len(classes)), 2):
        x, z = classes[i], classes[j]
        grid = len(directions), _blocks(x.shape[1])
        sums = gpu.xp.empty((*grid, 2))
        given = x, x.shape[1], z, prefixes[j], z.shape[1], width
        gpu.launch("close_pairs", grid, THREADS, *given, sums)
        pairs.append(sums.sum(axis=1))
    return gpu.xp.stack(pairs, axis=1)


def _together(
    gpu: Device, block: Array, bounds: np.ndarray, directions: Array, width: float
) -> Array:
    """The same in one launch, with each class padded by infinities to the longest one's rows."""
    xp, sizes = gpu.xp, np.diff(bounds).astype(np.int64)
    length, edges = int(sizes.max()), upload(gpu, bounds)
    rows = edges[:-1, None] + xp.arange(length)
    z = (directions @ block.T).take(xp.minimum(rows, len(block) - 1), axis=1)
    z = xp.ascontiguousarray(xp.where(rows < edges[1:, None], z, np.inf)).reshape(-1, length)
    z.sort()
    pairs = np.column_stack(np.triu_indices(len(sizes), 1)).astype(np.int64)
    grid = len(directions) * len(pairs), _blocks(length)
    sums = xp.empty((len(directions), len(pairs), grid[1], 2))
    given = z, prefix_sums(z), len(sizes), length, upload(gpu, sizes), upload(gpu, pairs)
    gpu.launch("close_pairs_of_classes", grid, THREADS, *given, len(pairs), width, sums)
    return sums.sum(axis=2)


def _sorted(projections: Array) -> Array:
    for part in projections if projections.shape[1] >= RADIX_ROWS else [projections]:
        part.sort()
    return projections
