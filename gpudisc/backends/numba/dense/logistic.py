"""The logistic loss, gradient and Hessian in one pass.

A buffer of rows is visited three times while it is in cache: for the log-odds; for the gradient,
which leaves each row scaled by the root of its curvature; and for the products, in `gram`.
"""

from typing import Any

import numpy as np

from gpudisc.backends.numba.dense import gram
from gpudisc.backends.numba.dense.gram import DEPTH, add_products
from gpudisc.backends.numba.dense.reading import (
    BlockLayout,
    LabelAddresses,
    code_of,
    label_addresses,
    layout_of,
    read_rows,
    weight_of,
)
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    LANES,
    STRIP,
    at,
    exp,
    fma,
    head,
    if_less,
    keep_rolled,
    load,
    log1p,
    padded,
    pointer,
    sqrt,
    store,
    total,
    zeros,
)
from gpudisc.backends.numba.tasks import Scratch, address, addresser, aligned_zeros, keeping_alive
from gpudisc.backends.numpy.dense import finite_total
from gpudisc.backends.shared.dense import Linear, LogisticSums
from gpudisc.inputs.arrays import Array, to_host

# A shard's sums, in doubles: the loss, and the intercept's gradient and curvature. After the
# first cache line come the slopes' gradient and their part of the Hessian's first row.
LOSS, RESIDUAL, CURVATURE, HEAD = 0, 1, 2, 8


@inlined
def _log_odds(row: Any, panels: int, gap: int, centre: Any, slopes: Any) -> float:
    terms = zeros(row, LANES)
    for p in range(panels):
        keep_rolled()
        z = load(row, p * gap, LANES) - load(centre, p * LANES, LANES)
        terms = fma(z, load(slopes, p * LANES, LANES), terms)
    return total(terms)


@inlined
def _residuals(odds: Any, signs: Any, weights: Any, rows: int, sandwich: bool, sums: Any) -> None:
    """Turn a strip's log-odds into residuals, and its weights into roots of the curvature."""
    sign, weight = load(signs, 0, STRIP), head(load(weights, 0, STRIP), rows)
    against = sign * load(odds, 0, STRIP)  # the log-odds of the wrong class
    small = exp(if_less(against, 0, against, 0 - against))
    large = 1 / (1 + small)
    residual = weight * sign * large * if_less(against, 0, small, 1)
    root = residual if sandwich else sqrt(weight * small) * large
    sums[LOSS] += total(weight * (if_less(against, 0, 0, against) + log1p(small)))
    sums[RESIDUAL] += total(residual)
    sums[CURVATURE] += total(root * root)
    store(odds, 0, residual)
    store(weights, 0, root)


@inlined
def _scale(panel: Any, rows: int, centre: Any, residuals: Any, roots: Any) -> tuple[Any, Any]:
    """Centre and scale a panel, and give its part of the gradient and the Hessian's first row."""
    gradient = border = zeros(panel, LANES)
    for r in range(rows):
        z = load(panel, r * LANES, LANES) - centre
        scaled = z * roots[r]
        gradient, border = fma(z, residuals[r], gradient), fma(scaled, roots[r], border)
        store(panel, r * LANES, scaled)
    return gradient, border


@bare_kernel
def _accumulate(
    layout: BlockLayout,
    labels: LabelAddresses,
    span: tuple[int, int],
    band: tuple[int, int],  # which band of the tiles, of how many
    intercept: float,
    sandwich: bool,
    addresses: tuple[int, int, int],  # of the centre and slopes, the sums, and the tiles
    scratch: int,
) -> None:
    start, stop = span
    panels = (layout[3] + LANES - 1) // LANES
    width, gap = panels * LANES, (DEPTH + 1) * LANES
    centre, sums = pointer(addresses[0], np.float64), pointer(addresses[1], np.float64)
    tiles, odds = pointer(addresses[2], np.float64), pointer(scratch, np.float64)
    signs, weights, buffer = at(odds, DEPTH), at(odds, 2 * DEPTH), at(odds, 3 * DEPTH)
    for first in range(start, stop, DEPTH):
        rows = min(DEPTH, stop - first)
        read_rows(layout, first, rows, buffer, LANES, gap)
        for r in range(rows):
            row = at(buffer, r * LANES)
            odds[r] = intercept + _log_odds(row, panels, gap, centre, at(centre, width))
            signs[r], weights[r] = 1 - 2 * code_of(labels, first + r), weight_of(labels, first + r)
        for r in range(0, rows, STRIP):
            _residuals(at(odds, r), at(signs, r), at(weights, r), rows - r, sandwich, sums)
        for p in range(panels):
            middle, j = load(centre, p * LANES, LANES), HEAD + p * LANES
            gradient, border = _scale(at(buffer, p * gap), rows, middle, odds, weights)
            store(sums, j, load(sums, j, LANES) + gradient)
            store(sums, j + width, load(sums, j + width, LANES) + border)
        add_products(tiles, buffer, panels, gap, rows, band)


@np.errstate(invalid="ignore", over="ignore")
def logistic(
    block: Array, codes: Array, weights: Array | None, model: Linear, sandwich: bool
) -> LogisticSums:
    block, codes, weights = to_host(block), to_host(codes), to_host(weights)
    rows, d = block.shape
    width, cells = padded(d), gram.tile_cells(d)
    scratch_cells = 3 * DEPTH + width * (DEPTH + 1)
    shards = gram.shard_count(rows, d, 1, cells + scratch_cells)
    bands = gram.part_count(rows, d, shards)
    line = aligned_zeros(2, width)
    line[0, :d], line[1, :d] = model.centre, model.weights[0]
    sums, tiles = aligned_zeros(bands, shards, HEAD + 2 * width), aligned_zeros(shards, 1, cells)
    inputs = layout_of(block), label_addresses(codes, weights)
    settings = float(model.offsets[0]), bool(sandwich)
    line_at, sums_at, tiles_at = address(line), addresser(sums), addresser(tiles)
    scratch = Scratch(scratch_cells)

    def arguments(shard: int, band: int, span: tuple[int, int]) -> tuple:
        addresses = line_at, sums_at(band, shard), tiles_at(shard, 0)
        return *inputs, span, (band, bands), *settings, addresses

    arrays = block, codes, weights, line, sums, tiles
    task = keeping_alive(lambda given: _accumulate(*given, scratch.address), *arrays)
    gram.run_shards(task, arguments, rows, d, shards, bands)
    return finite_total([_assemble(sums[0].sum(axis=0), gram.matrices(tiles, d)[0])])


def _assemble(sums: np.ndarray, products: np.ndarray) -> LogisticSums:
    d = len(products)
    slopes, border = sums[HEAD:].reshape(2, -1)[:, :d]
    gradient, hessian = np.empty(d + 1), np.empty((d + 1, d + 1))
    gradient[0], gradient[1:] = sums[RESIDUAL], slopes
    hessian[0, 0], hessian[1:, 1:] = sums[CURVATURE], products
    hessian[0, 1:] = hessian[1:, 0] = border
    return LogisticSums(float(sums[LOSS]), gradient, hessian)
