"""Class moments in one pass.

Each row x of weight w moves the mean of its class, which had weight W, and adds z z′ to the
scatter, where z = (x − mean) √(w W / (w + W)) (Welford, 1962; West, 1979). No sum of squares is
ever subtracted from another, and rows of different classes can share a buffer when pooled. The
products, which are most of the work, are left to `gram`.
"""

from typing import Any

import numpy as np

from gpudisc.backends.numba.dense import gram
from gpudisc.backends.numba.dense.gram import TILE, add_products
from gpudisc.backends.numba.dense.reading import (
    BlockLayout,
    LabelAddresses,
    code_of,
    label_addresses,
    layout_of,
    view_rows,
    weight_of,
)
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import (
    LANES,
    at,
    fma,
    if_less,
    keep_rolled,
    load,
    padded,
    pointer,
    prefetch,
    sqrt,
    store,
)
from gpudisc.backends.numba.tasks import Scratch, addresser, aligned_zeros, keeping_alive
from gpudisc.backends.numpy.dense import finite_total
from gpudisc.backends.shared.dense import Moments
from gpudisc.inputs.arrays import Array, to_host

BATCH = 32  # rows read at a time, whose divisions and roots are taken as vectors
BUFFER_BYTES = 2**24  # for all the classes of a shard

# A class's record, in 8-byte cells. After the first cache line comes its mean, in two parts: a
# shift, which is one of its rows, and the mean of its rows less that shift.
WEIGHT, COUNT, HEAD = 0, 1, 8


@inlined
def _weigh(
    labels: LabelAddresses, first: int, rows: int, owned: Any, records: Any, notes: Any
) -> None:
    """Note each row's share of its class so far, and the scale of its z."""
    (low, high), (start, size) = owned, records
    shares, scales = notes, at(notes, BATCH)
    for r in range(rows):
        code, weight = code_of(labels, first + r), weight_of(labels, first + r)
        if low <= code < high:
            record = at(start, code * size)
            count = pointer(at(record, COUNT), np.int64)
            # Without weights, the next row need only wait for an integer to be stored.
            before = record[WEIGHT] if labels[2] else float(count[0])
            count[0] += weight > 0
            record[WEIGHT], shares[r], scales[r] = before + weight, weight, before
    weights, earlier = load(shares, 0, BATCH), load(scales, 0, BATCH)
    share = if_less(0, weights, weights / (weights + earlier), 0)
    store(shares, 0, share)
    store(scales, 0, sqrt(earlier * share))


@inlined
def _shift_to(x: Any, record: Any, width: int) -> None:
    shift, mean = at(record, HEAD), at(record, HEAD + width)
    for j in range(0, width, LANES):
        keep_rolled()
        store(mean, j, load(mean, j, LANES) + (load(shift, j, LANES) - load(x, j, LANES)))
        store(shift, j, load(x, j, LANES))


@inlined
def _absorb(x: Any, ahead: int, note: Any, record: Any, panels: int, z: Any, gap: int) -> None:
    """Move the class's mean by the row x, and put its z in a buffer."""
    share, scale = note[0], note[BATCH]
    shift, mean = at(record, HEAD), at(record, HEAD + panels * LANES)
    if share == 1:  # the class's first row of any weight
        _shift_to(x, record, panels * LANES)
    for p in range(panels):
        keep_rolled()
        j = p * LANES
        prefetch(x, j + ahead)
        old = load(mean, j, LANES)
        deviation = load(x, j, LANES) - load(shift, j, LANES) - old
        store(mean, j, fma(deviation, share, old))
        store(z, p * gap, deviation * scale)


@bare_kernel
def _accumulate(
    layout: BlockLayout,
    labels: LabelAddresses,
    span: tuple[int, int],
    owned: tuple[int, int],  # the range of classes to take
    band: tuple[int, int],  # which band of their tiles, of how many
    pooled: bool,
    depth: int,  # of a buffer
    addresses: tuple[int, int],  # of the records, and of the first owned layer's tiles
    scratch: int,
) -> None:
    panels = (layout[3] + LANES - 1) // LANES
    (start, stop), (low, high) = span, owned
    layers = 1 if pooled else high - low
    width, gap, cells = panels * LANES, (depth + 1) * LANES, panels * (panels + 1) // 2 * TILE
    records, size = pointer(addresses[0], np.float64), HEAD + 2 * width
    tiles, notes = pointer(addresses[1], np.float64), pointer(scratch, np.float64)
    staging, buffers = at(notes, 2 * BATCH), at(notes, (2 + width) * BATCH)
    filled = pointer(at(buffers, layers * panels * gap), np.int64)
    for layer in range(layers):
        filled[layer] = 0
    for first in range(start, stop, BATCH):
        rows = min(BATCH, stop - first)
        batch, pitch, ahead = view_rows(layout, first, rows, stop, staging, width)
        _weigh(labels, first, rows, owned, (records, size), notes)
        for r in range(rows):
            code = code_of(labels, first + r)
            if low <= code < high:
                layer = 0 if pooled else code - low
                buffer, count = at(buffers, layer * panels * gap), filled[layer]
                x, z = at(batch, r * pitch), at(buffer, count * LANES)
                _absorb(x, ahead, at(notes, r), at(records, code * size), panels, z, gap)
                filled[layer] = count + 1
                if count + 1 == depth:
                    add_products(at(tiles, layer * cells), buffer, panels, gap, depth, band)
                    filled[layer] = 0
    for layer in range(layers):
        if filled[layer]:
            buffer = at(buffers, layer * panels * gap)
            add_products(at(tiles, layer * cells), buffer, panels, gap, filled[layer], band)


def _depth(d: int, layers: int) -> int:
    """The rows in a buffer, which are fewer if very many classes each need one."""
    return min(gram.DEPTH, max(8, BUFFER_BYTES // (64 * layers * padded(d)) * 8))


def _scratch_cells(d: int, layers: int, depth: int) -> int:
    return (2 + padded(d)) * BATCH + layers * (padded(d) * (depth + 1) + 1)


def _pass(
    block: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None,
    tiles: np.ndarray,
) -> np.ndarray:
    """Add to `tiles` (shards, layers, cells), and give the records, (shards, classes, size)."""
    (rows, d), (shards, layers, _) = block.shape, tiles.shape
    parts = gram.part_count(rows, d, shards)
    # Parts that take different classes share the work best; those that take bands repeat some.
    groups = min(parts, layers)
    bands = -(-parts // groups)
    records = aligned_zeros(bands, shards, n_classes, HEAD + 2 * padded(d))
    inputs, depth = (layout_of(block), label_addresses(codes, weights)), _depth(d, layers)
    records_at, tiles_at = addresser(records), addresser(tiles)
    scratch = Scratch(_scratch_cells(d, -(-layers // groups), depth))

    def arguments(shard: int, part: int, span: tuple[int, int]) -> tuple:
        band, group = divmod(part, groups)
        low, high = n_classes * group // groups, n_classes * (group + 1) // groups
        addresses = records_at(band, shard), tiles_at(shard, low)
        return *inputs, span, (low, high), (band, bands), layers == 1, depth, addresses

    arrays = block, codes, weights, records, tiles
    task = keeping_alive(lambda given: _accumulate(*given, scratch.address), *arrays)
    gram.run_shards(task, arguments, rows, d, shards, groups * bands)
    return records[0]


def _fields(records: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, the shifts, and the means less the shifts."""
    shift, mean = records[..., HEAD:], records[..., HEAD + padded(d) :]
    return records[..., WEIGHT], shift[..., :d], mean[..., :d]


def _merge(records: np.ndarray, tiles: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class's weight and mean. Adds the scatter of the shards' means to the first shard."""
    weight, shift, rest = _fields(records, d)
    shards, n_classes = weight.shape
    if shards == 1:
        return weight[0].copy(), shift[0] + rest[0]
    classes = np.arange(n_classes, dtype=np.int32)
    # Means are compared as offsets from one row, since far from zero they would be rounded.
    origin = shift[weight.argmax(axis=0), classes]
    means = (shift - origin + rest).reshape(-1, d)
    merged = _pass(means, np.tile(classes, shards), n_classes, weight.flatten(), tiles[:1])
    weight, shift, rest = _fields(merged[0], d)
    return weight.copy(), origin + (shift + rest)


@np.errstate(invalid="ignore", over="ignore")
def moments(
    block: Array, codes: Array, n_classes: int, weights: Array | None, pooled: bool
) -> Moments:
    (rows, d), layers = block.shape, 1 if pooled else n_classes
    cells = layers * gram.tile_cells(d) + _scratch_cells(d, layers, _depth(d, layers))
    cells += n_classes * (HEAD + 4 * padded(d))  # the records, and their merging
    tiles = aligned_zeros(gram.shard_count(rows, d, layers, cells), layers, gram.tile_cells(d))
    records = _pass(to_host(block), to_host(codes), n_classes, to_host(weights), tiles)
    weight, mean = _merge(records, tiles, d)
    count = records[..., COUNT].view(np.int64).sum(axis=0)
    return finite_total([Moments(count, weight, mean, gram.matrices(tiles, d))])
