"""Class moments and the logistic pass, by `kernels/gram.cu`, or by cuBLAS for wide data."""

from functools import cache, reduce
from operator import add

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.kernels import c_type
from gpudisc.backends.cupy.tiling import Tiling, blocks_for
from gpudisc.backends.cupy.transfer import chunks, upload
from gpudisc.backends.numpy.dense import finite_total, logistic_sums
from gpudisc.backends.shared.dense import Linear, LogisticSums, Moments
from gpudisc.inputs.arrays import Array
from gpudisc.threads import spans

WARPS = 8
BUDGET = 110 * 1024  # of shared memory: the largest tiles of which Hopper holds two blocks
WIDE_CELLS = 2**25  # rows × columns in a copy for cuBLAS


def _tiling(gpu: Device, name: str, block: Array, row_bytes: int) -> Tiling | None:
    d = block.shape[1]
    if blocks_for(d) is None:
        return None
    kernel = f"{name}<{c_type(block.dtype)},{blocks_for(d)}>"
    sizes = {"row_bytes": row_bytes, "fixed_bytes": 16 * d}
    return Tiling.fitting(gpu, kernel, 32 * WARPS, block, **sizes, budget=BUDGET, least_rows=32)


def _record_size(d: int) -> int:
    blocks = blocks_for(d) or 0
    return 32 * blocks * (blocks + 1) + 16 * blocks + 3


@cache
def _cells(d: int) -> np.ndarray:
    """(d, d): where each product lies in a record."""
    high, low = np.maximum.outer(range(d), range(d)), np.minimum.outer(range(d), range(d))
    return 64 * (high // 8 * (high // 8 + 1) // 2 + low // 8) + 8 * (high % 8) + low % 8


def _summed(gpu: Device, parts: Array, d: int) -> tuple[np.ndarray, ...]:
    """Each class's records added up, as a matrix, two vectors and three numbers."""
    records, cells, side = gpu.fetch(parts.sum(axis=1)), _cells(d), 8 * (blocks_for(d) or 0)
    vectors = records[:, -3 - 2 * side : -3].reshape(-1, 2, side)
    matrix = records[:, cells]
    if d <= 4:  # half of the rows were summed in columns 4 to 7
        matrix, vectors = matrix + records[:, cells + 36], vectors[:, :, :4] + vectors[:, :, 4:]
    return matrix, vectors[:, 0, :d], vectors[:, 1, :d], *records[:, -3:].T


def moments(
    gpu: Device, block: Array, codes: Array, n_classes: int, weights: Array | None, pooled: bool
) -> Moments:
    team = WARPS >> min(n_classes - 1, WARPS - 1).bit_length()
    tiling = _tiling(gpu, "moments", block, 2 + 16 * (weights is not None) + 2 * WARPS // team)

    def of_chunk(x: Array, y: Array, w: Array | None) -> Moments:
        if tiling is None or n_classes > 256:
            return _wide_moments(gpu, x, y, w, n_classes, pooled)
        xp, d = gpu.xp, x.shape[1]
        y, first = y.astype(np.uint8, copy=False), xp.full(n_classes, len(x), np.uint64)
        search_blocks = min(gpu.resident_blocks("first_rows", 256) // 2 + 1, -(-len(x) // 2048))
        gpu.launch("first_rows", (search_blocks, n_classes), 256, y, w, len(x), first)
        passes = -(-n_classes * team // WARPS)
        grid = tiling.grid(gpu, x, passes)
        records = xp.empty((n_classes, grid * team, _record_size(d)))
        tiling.launch(gpu, (grid, passes), x, y, w, first, n_classes, team, records)
        products, total, shift, weight, count, _ = _summed(gpu, records, d)
        products = products.sum(axis=0, keepdims=True) if pooled else products
        return Moments.about(shift, count.astype(np.int64), weight, total, products)

    return finite_total(of_chunk(x, y, w) for _, x, y, w in chunks(gpu, block, codes, weights))


@np.errstate(invalid="ignore", over="ignore")
def _wide_moments(
    gpu: Device, x: Array, codes: Array, w: Array | None, n_classes: int, pooled: bool
) -> Moments:
    xp, d = gpu.xp, x.shape[1]
    count, weight = np.zeros(n_classes, np.int64), xp.zeros(n_classes)
    shift, total = xp.zeros((n_classes, d)), xp.zeros((n_classes, d))
    products = xp.zeros((1 if pooled else n_classes, d, d))
    # Each class's rows lie together, with those of positive weight first.
    keys = codes.astype(np.int32) * 2 + (0 if w is None else w == 0)
    order = xp.argsort(keys)
    edges = gpu.fetch(xp.searchsorted(keys[order], xp.arange(2 * n_classes + 1, dtype=keys.dtype)))
    for k in np.flatnonzero(edges[2::2] > edges[:-1:2]).tolist():
        members = order[edges[2 * k] : edges[2 * k + 2]]
        count[k], shift[k] = edges[2 * k + 1] - edges[2 * k], x[members[:1]][0]
        for part in spans(len(members), max(1, WIDE_CELLS // d)):
            z = x[members[part]].astype(np.float64, copy=False)
            z -= shift[k]
            mass = xp.ones(len(z)) if w is None else w[members[part]]
            weight[k] += mass.sum()
            total[k] += mass @ z
            products[0 if pooled else k] += z.T @ (z if w is None else z * mass[:, None])
    products = (products + products.transpose(0, 2, 1)) / 2
    return Moments.about(gpu.fetch(shift), count, *map(gpu.fetch, (weight, total, products)))


def logistic(
    gpu: Device, block: Array, codes: Array, weights: Array | None, model: Linear, sandwich: bool
) -> LogisticSums:
    tiling = _tiling(gpu, "logistic", block, 18 + 16 * (weights is not None))
    vectors = upload(gpu, np.stack([model.centre, model.weights[0]]))

    def of_chunk(x: Array, y: Array, w: Array | None) -> LogisticSums:
        d = x.shape[1]
        if tiling is None:
            parts = spans(len(x), max(1, WIDE_CELLS // d))
            rows = ((x[part], y[part], None if w is None else w[part]) for part in parts)
            return reduce(add, (logistic_sums(*some, model, sandwich) for some in rows))
        grid, y = tiling.grid(gpu, x), y.astype(np.uint8, copy=False)
        records = gpu.xp.empty((1, grid * WARPS, _record_size(d)))
        tiling.launch(gpu, grid, x, y, w, vectors, model.offsets[0], sandwich, records)
        inner, edge, gradient, corner, residual, loss = (f[0] for f in _summed(gpu, records, d))
        hessian = np.block([[corner, edge], [edge[:, None], inner]])
        return LogisticSums(float(loss), np.append(residual, gradient), hessian)

    return finite_total(of_chunk(x, y, w) for _, x, y, w in chunks(gpu, block, codes, weights))
