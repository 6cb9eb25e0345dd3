"""Many segments ranked at once, by `kernels/segments.cu` and CuPy's radix sort."""

from typing import Any

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.kernels import c_type
from gpudisc.backends.cupy.transfer import download, upload, upload_as_laid_out
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.segments import COUNT, KS, PLANES, Segments, SegmentSums, Wanted
from gpudisc.inputs.arrays import Array
from gpudisc.threads import spans

THREADS = 256
TILE = 1024
ENTRY_BYTES = 80  # for each score of a batch, the sort's own included
SEGMENT_BYTES = 8 * (2 * PLANES + 3)
MOST_ENTRIES = 2**27  # in a batch, unless one column has more


def rank_segments(gpu: Device, segments: Segments, wanted: Wanted) -> SegmentSums:
    xp, (columns, rows) = gpu.xp, segments.scores.shape
    resident = gpu.holds(segments.scores) or gpu.holds(segments.positive)
    planes = np.zeros((wanted.planes, columns, segments.n_segments))
    placements = (xp if resident else np).empty((columns, rows)) if wanted.placements else None
    segment = upload(gpu, segments.segment)
    segment = None if segment is None else xp.ascontiguousarray(segment, np.int32)
    by_row = segments.positive.view(np.uint8), segments.counts, segments.sampling
    about_rows: list[Any] = []
    for values in by_row:
        there = None if values is None else xp.ascontiguousarray(upload(gpu, values))
        about_rows += there, 1 if values is None else columns // len(values)
    room = gpu.free_bytes() // 2 // (rows * ENTRY_BYTES + segments.n_segments * SEGMENT_BYTES)
    for part in spans(columns, max(1, min(room, MOST_ENTRIES // max(rows, segments.n_segments)))):
        keys, order, starts, not_a_number = _sorted(gpu, segments, segment, part)
        out = None
        if placements is not None:
            out = placements[part] if resident else xp.empty(placements[part].shape)
        sums = _sums(gpu, keys, starts, (order, rows, part.start, *about_rows), wanted, out)
        if gpu.fetch(not_a_number)[0]:
            raise NotFinite
        planes[:, part] = gpu.fetch(sums).reshape(planes[:, part].shape)
        if placements is not None and not resident:
            download(gpu, out, placements[part])
    return SegmentSums(planes, placements)


def _sorted(
    gpu: Device, segments: Segments, segment: Array | None, columns: slice
) -> tuple[Array, Array, Array, Array]:
    """The sorted keys, where each stood, where each segment starts, and whether any is NaN."""
    xp, scores, dtype = gpu.xp, segments.scores[columns], segments.scores.dtype
    key = np.dtype(f"u{dtype.itemsize}")
    bits = upload_as_laid_out(gpu, scores).view(key)
    infinity = np.array(np.inf, dtype).view(key) if dtype.kind == "f" else 0
    reverse = upload(gpu, segments.reversed_in(columns).astype(np.uint8))
    keys, owners = xp.empty(bits.size, key), xp.empty(bits.size, np.int32)
    not_a_number = xp.zeros(1, np.int32)
    given = bits, *(stride // key.itemsize for stride in bits.strides), *bits.shape, infinity
    given += reverse, segment, segments.n_segments, keys, owners, not_a_number
    gpu.launch(f"make_keys<{c_type(key)}>", -(-bits.size // THREADS), THREADS, *given)
    del bits, given  # the sort can use the memory of uploaded scores
    order, total = keys.argsort(), len(scores) * segments.n_segments
    if total > 1:
        # A radix sort takes a pass for each byte, so the fewest bytes serve.
        owners = owners.astype(np.min_scalar_type(total), copy=False)[order]
        within = xp.argsort(owners, kind="stable")
        order, owners = order[within], owners[within]
    starts = xp.searchsorted(owners, xp.arange(total + 1, dtype=owners.dtype))
    return keys[order], order, starts, not_a_number


def _sums(
    gpu: Device,
    keys: Array,
    starts: Array,
    rows: tuple[Any, ...],
    wanted: Wanted,
    placements: Array | None,
) -> Array:
    """The planes of a batch's segments. `rows` are the kernels' parameters of that name."""
    xp, segments = gpu.xp, len(starts) - 1
    pieces = len(keys) // TILE + segments
    running, lifts = xp.empty((len(keys), 2)), xp.empty((pieces, 2))
    parts, sums = xp.empty((wanted.planes, pieces)), xp.zeros((wanted.planes, segments))
    placed = xp.empty(len(keys)) if wanted.spread else None

    def launch(kernel: str, warps: int, *args: Any, planes: int = 1) -> None:
        gpu.launch(kernel, (-(-32 * warps // THREADS), planes), THREADS, starts, segments, *args)

    launch("sum_pieces", pieces, *rows, running, parts)
    launch("lift_pieces", segments, parts, lifts)
    given = keys, running, lifts, wanted.curve, placed, placements, parts
    launch(f"place_pieces<{c_type(keys.dtype)}>", pieces, *rows, *given)
    launch("join_pieces", segments, parts, 0, sums, planes=COUNT if wanted.curve else KS)
    if wanted.spread:
        launch("spread_pieces", pieces, *rows, placed, sums, parts)
        launch("join_pieces", segments, parts, COUNT, sums, planes=PLANES - COUNT)
    return sums
