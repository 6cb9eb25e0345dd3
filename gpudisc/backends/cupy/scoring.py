"""Scoring, by `kernels/score.cu`; `panels` does the products for models too large for it.

Only a card with slow float64 multiplies in float32: elsewhere the tensor cores make float64 faster.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np

from gpudisc.backends.cupy import panels
from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.kernels import c_type
from gpudisc.backends.cupy.tiling import Tiling, blocks_for
from gpudisc.backends.cupy.transfer import chunks, download, upload
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.dense import Downdate, Linear, Output, Quadratic, Scorer, result_layout
from gpudisc.inputs.arrays import Array
from gpudisc.threads import spans

THREADS = 128
BUDGET = 72 * 1024  # of shared memory: enough in flight, with room for three blocks on Hopper
# Past either, a linear scorer of several values is a matrix product for the tensor cores.
MOST_FUSED_VALUES, MOST_FUSED_WEIGHTS = 16, 256
CACHED_BYTES = 2**16  # of float32 factors, which must stay in L1
WIDE_CELLS = 2**25  # in the values of a large model that are held at once
LANE_VALUES = 8  # of a row, for each lane of `finish` and `leave_out`

# Scores a block into an array, given the kernels' last arguments for a slice of its rows.
Runner = Callable[[Array, Callable[[slice], tuple[Any, ...]]], None]


def score(gpu: Device, block: Array, scorer: Scorer, output: Output, dtype: np.dtype) -> Array:
    xp = gpu.xp
    single = dtype == np.float32 and gpu.float64_slowness() > 1
    run = _fused(gpu, block, scorer, dtype, single) or _wide(gpu, scorer, output, dtype, single)
    offsets, not_finite = upload(gpu, scorer.offsets.astype(dtype)), xp.zeros(1, np.int32)
    kind = get_args(Output).index(output)

    def scored(x: Array) -> Array:
        part = xp.empty(*result_layout(len(x), scorer, output, dtype))

        def last_arguments(rows: slice) -> tuple[Any, ...]:
            targets = (None, part[rows]) if output == "label" else (part[rows], None)
            return len(offsets), offsets, kind, *targets, not_finite

        run(x, last_arguments)
        return part

    if gpu.holds(block):
        result = scored(block)
    else:
        result = np.empty(*result_layout(len(block), scorer, output, dtype))
        for rows, x in chunks(gpu, block, more_bytes=2 * result[:1].nbytes):
            download(gpu, scored(x), result[rows])
    if gpu.fetch(not_finite)[0]:
        raise NotFinite
    return result


def leave_out(
    gpu: Device, block: Array, codes: Array, scorer: Quadratic, change: Downdate, out: Array
) -> np.ndarray:
    xp, m, found = gpu.xp, len(scorer.offsets), []
    tables = np.array([scorer.offsets, change.taken, change.stretch, change.rescaled])
    model = _team(m), upload(gpu, tables), upload(gpu, change.apart), change.scale, change.least
    for rows, x, y in chunks(gpu, block, codes, more_bytes=16 * m):
        distances = score(gpu, x, scorer, "raw", np.dtype(np.float64))
        part = out[rows] if gpu.holds(out) else xp.empty(distances.shape)
        singular, grid = xp.empty(len(x), np.uint8), -(-len(x) * _team(m) // THREADS)
        given = distances, y, len(x), m, *model
        gpu.launch(f"leave_out<{c_type(y.dtype)}>", grid, THREADS, *given, part, singular)
        found.append(rows.start + gpu.fetch(xp.flatnonzero(singular)))
        if not gpu.holds(out):
            download(gpu, part, out[rows])
    return np.concatenate(found)


def _team(values: int) -> int:
    """The lanes that share a row of so many values."""
    return min(32, 1 << ((values - 1) // LANE_VALUES).bit_length())


def _packed(matrix: np.ndarray, size: int) -> np.ndarray:
    """(…, m, d) as (…, ⌈m / size⌉, d, size): each column's next `size` rows lie together."""
    *outer, m, d = matrix.shape
    padded = np.zeros((*outer, m + -m % size, d))
    padded[..., :m, :] = matrix
    return padded.reshape(*outer, -1, size, d).swapaxes(-1, -2)


def _operands(factors: np.ndarray, blocks: int) -> np.ndarray:
    """The 8 × 4 pieces of each lower triangle, in the order in which `quadratic` uses them."""
    count, d, _ = factors.shape
    padded = np.zeros((count, 8 * blocks, 8 * blocks))
    padded[:, :d, :d] = factors
    pieces = padded.reshape(count, blocks, 8, 2 * blocks, 4).transpose(0, 3, 1, 2, 4)
    return pieces[:, np.arange(blocks) >= np.arange(2 * blocks)[:, None] // 2]


def _fused(
    gpu: Device, block: Array, scorer: Scorer, dtype: np.dtype, single: bool
) -> Runner | None:
    d, m = block.shape[1], len(scorer.offsets)
    types = f"{c_type(block.dtype)},{c_type(dtype)}"
    pitch, fixed, least, blocks = None, 0, 0, blocks_for(d)
    if isinstance(scorer, Linear):
        if m > MOST_FUSED_VALUES or (m > 1 and m * d > MOST_FUSED_WEIGHTS and not single):
            return None
        size = 1 if m == 1 else 4 if m <= 4 else 8
        kernel, matrix = f"linear<{types},{size}>", _packed(scorer.weights, size).astype(dtype)
        fixed, least = 8 * d + matrix.nbytes, 4
    elif blocks is None:
        return None
    elif not single:
        kernel, matrix = f"quadratic<{types},{blocks}>", _operands(scorer.factors, blocks)
        # Four columns of each of eight rows then fall in different banks; slices are of 16 rows.
        pitch, least = d + (4 - d) % 8 if d % 2 == 0 else None, 64
    else:
        kernel, matrix = f"quadratic_single<{types}>", _packed(scorer.factors, 8).astype(dtype)
        fixed, least = d * THREADS * dtype.itemsize, 32
        if matrix.nbytes > CACHED_BYTES:
            return None
    sizes = {"row_bytes": (m | 1) * matrix.itemsize, "fixed_bytes": fixed}
    tiling = Tiling.fitting(
        gpu, kernel, THREADS, block, **sizes, pitch=pitch, budget=BUDGET, least_rows=least
    )
    if tiling is None:
        return None
    coefficients = upload(gpu, np.ascontiguousarray(matrix))
    model: tuple[Any, ...] = (
        (upload(gpu, scorer.centre), coefficients)
        if isinstance(scorer, Linear)
        else (upload(gpu, scorer.centres), coefficients, len(scorer.factors))
    )
    return lambda x, last: tiling.launch(gpu, tiling.grid(gpu, x), x, *model, *last(slice(None)))


def _wide(gpu: Device, scorer: Scorer, output: Output, dtype: np.dtype, single: bool) -> Runner:
    m, distances = len(scorer.offsets), isinstance(scorer, Quadratic)
    if output == "label" and m > 2 and not (distances or single):
        return partial(_label, panels.Product(gpu, scorer, dtype))
    values_of = _single_values(gpu, scorer) if single else panels.Product(gpu, scorer, dtype).values
    kernel, team = f"finish<{c_type(dtype)}>", _team(m)

    def run(x: Array, last: Callable[[slice], tuple[Any, ...]]) -> None:
        copied = single * x.shape[1] * (m if distances else 1)
        for rows in spans(len(x), max(1, WIDE_CELLS // (m + copied))):
            values = values_of(x[rows])
            grid = -(-len(values) * team // THREADS)
            gpu.launch(kernel, grid, THREADS, values, len(values), distances, team, *last(rows))

    return run


def _label(product: panels.Product, x: Array, last: Callable[[slice], tuple[Any, ...]]) -> None:
    _, offsets, _, _, labels, not_finite = last(slice(None))
    product.label(x, offsets, labels, not_finite)


def _single_values(gpu: Device, scorer: Scorer) -> Callable[[Array], Array]:
    """As `Product.values`, by cuBLAS in float32, with all the classes in one batched product."""
    if isinstance(scorer, Quadratic):
        centres, matrices = scorer.centres, scorer.factors
    else:
        centres, matrices = scorer.centre[None], scorer.weights[None]
    centres, matrices = (
        upload(gpu, centres),
        upload(gpu, matrices.swapaxes(1, 2).astype(np.float32)),
    )

    @np.errstate(invalid="ignore", over="ignore")
    def values_of(x: Array) -> Array:
        centred = gpu.xp.empty((len(centres), *x.shape), np.float32)
        gpu.xp.subtract(x, centres[:, None], out=centred)
        products = centred @ matrices
        if isinstance(scorer, Linear):
            return products[0]
        products *= products
        return gpu.xp.ascontiguousarray((products @ gpu.xp.ones(x.shape[1], np.float32)).T)

    return values_of
