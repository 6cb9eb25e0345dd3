"""Class moments and the logistic pass, by `kernels/gram.cu`, or by `panels` for large models."""

from functools import cache

import numpy as np

from gpudisc.backends.cupy import panels, scoring
from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.kernels import c_type
from gpudisc.backends.cupy.tiling import Tiling, blocks_for
from gpudisc.backends.cupy.transfer import chunks, upload
from gpudisc.backends.numpy.dense import finite_total
from gpudisc.backends.shared.dense import Linear, LogisticSums, Moments
from gpudisc.inputs.arrays import Array

WARPS = 8
BUDGET = 110 * 1024  # of shared memory: the largest tiles of which Hopper holds two blocks
MOST_FUSED_CLASSES = 2 * WARPS  # the fused kernel reads X once for each WARPS classes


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
        if tiling is None or n_classes > MOST_FUSED_CLASSES:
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
    # Each class's rows lie together, with those of positive weight first.
    keys = codes.astype(np.min_scalar_type(2 * n_classes))
    keys *= 2
    if w is not None:
        keys += w == 0
    order = keys.argsort()
    places = keys[order].searchsorted(gpu.xp.arange(2 * n_classes + 1, dtype=keys.dtype))
    firsts = order[gpu.xp.minimum(places[:-1:2], len(x) - 1)]
    shift, edges = x[firsts].astype(np.float64, order="C"), gpu.fetch(places)
    products, margins = panels.gram(
        gpu, x, shift, edges[::2], order=order, weights=w, pooled=pooled
    )
    count, weight, total = edges[1::2] - edges[:-1:2], margins[:, 0, -1].copy(), margins[:, 0, :-1]
    return Moments.about(gpu.fetch(shift), count, weight, total, products)


def logistic(
    gpu: Device, block: Array, codes: Array, weights: Array | None, model: Linear, sandwich: bool
) -> LogisticSums:
    tiling = _tiling(gpu, "logistic", block, 18 + 16 * (weights is not None))
    vectors = upload(gpu, np.stack([model.centre, model.weights[0]]))

    def of_chunk(x: Array, y: Array, w: Array | None) -> LogisticSums:
        d, y = x.shape[1], y.astype(np.uint8, copy=False)
        if tiling is None:
            sums = _wide_logistic(gpu, x, y, w, model, vectors[:1], sandwich)
        else:
            grid = tiling.grid(gpu, x)
            records = gpu.xp.empty((1, grid * WARPS, _record_size(d)))
            tiling.launch(gpu, grid, x, y, w, vectors, model.offsets[0], sandwich, records)
            sums = tuple(field[0] for field in _summed(gpu, records, d))
        inner, edge, gradient, corner, residual, loss = sums
        hessian = np.block([[corner, edge], [edge[:, None], inner]])
        return LogisticSums(float(loss), np.append(residual, gradient), hessian)

    return finite_total(of_chunk(x, y, w) for _, x, y, w in chunks(gpu, block, codes, weights))


def _wide_logistic(
    gpu: Device, x: Array, y: Array, w: Array | None, model: Linear, centre: Array, sandwich: bool
) -> tuple[np.ndarray, ...]:
    """The fused kernel's sums, from one pass for the log-odds and another for the products."""
    odds, rows = scoring.score(gpu, x, model, "log_odds", np.dtype(np.float64)), len(x)
    grid = min(gpu.resident_blocks("logistic_terms", 256), -(-rows // 256))
    r, h, losses = map(gpu.xp.empty, (rows, rows, grid))
    gpu.launch("logistic_terms", grid, 256, odds, y, w, rows, sandwich, r, h, losses)
    (inner,), (margins,) = panels.gram(gpu, x, centre, np.array([0, rows]), weights=h, residuals=r)
    return inner, *margins[:, :-1], *margins[:, -1], gpu.fetch(losses).sum()


def stack_terms(
    gpu: Device,
    odds: Array,
    positive: Array,
    weights: Array | None,
    entries: Array,
    real: Array,
    second: bool,
) -> tuple[Array, Array | None]:
    """The `terms` of `numpy.fits.stack_logistic`, in one pass that overwrites the odds."""
    odds, strides = gpu.xp.ascontiguousarray(odds), [0, 0]
    if weights is not None:
        strides = [weights.strides[k] // 8 * (weights.shape[k] > 1) for k in (0, 1)]
    curvatures = gpu.xp.empty(odds.shape) if second else None
    given = weights, *strides, positive, entries, real.view(np.uint8), *odds.shape
    gpu.launch("stack_terms", -(-odds.size // 256), 256, *given, odds, curvatures)
    return odds, curvatures
