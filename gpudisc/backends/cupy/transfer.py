"""Host data to the card and back, through pinned memory.

One core copies far more slowly than the link, so each thread stages its own pieces: some fill
their buffers while others' are on the link. Data of any size goes a chunk at a time.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.inputs.arrays import Array
from gpudisc.threads import parallel_map, spans, thread_count

CHUNK_BYTES = 2**30  # some 20 ms on the link, beside which the pause for a kernel is small
PIECE_BYTES = 2**23  # long enough on the link to outweigh Python's overhead
DIRECT_BYTES = 2**21  # less than this is not worth staging


def _pieces(array: Array) -> list[Any]:
    """Indices that cut a C-ordered vector or matrix into runs, enough to keep the threads busy."""
    size = min(PIECE_BYTES, max(DIRECT_BYTES, array.nbytes // (2 * thread_count())))
    cells = size // array.itemsize
    if array.ndim == 2 and array.shape[1] > cells:
        return [(row, part) for row in range(len(array)) for part in spans(array.shape[1], cells)]
    return spans(len(array), cells * len(array) // array.size)


def upload(gpu: Device, array: Array | None) -> Array:
    """An array on the device, C-ordered if it had to be copied. None stays None."""
    if array is None:
        return None
    if gpu.holds(array):
        return gpu.xp.asarray(array)
    if array.nbytes < DIRECT_BYTES:
        return gpu.xp.asarray(np.ascontiguousarray(array))
    if array.ndim > 2:
        return upload(gpu, array.reshape(-1)).reshape(array.shape)
    result, copy = gpu.xp.empty(array.shape, array.dtype), gpu.copier()
    parallel_map(lambda piece: copy(result[piece], array[piece]), _pieces(array))
    return result


def upload_as_laid_out(gpu: Device, array: Array) -> Array:
    """As `upload`, but a matrix that is stored by columns stays so, which spares a transpose."""
    by_column = array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1])
    return upload(gpu, array.T).T if by_column and not gpu.holds(array) else upload(gpu, array)


def download(gpu: Device, array: Array, result: np.ndarray) -> None:
    """Fill `result` from a C-ordered array on the device."""
    copy = gpu.copier()
    parallel_map(lambda piece: copy(result[piece], array[piece]), _pieces(result))


def fetched(gpu: Device, array: Array) -> np.ndarray:
    """A C-ordered array of any size on the host."""
    if array.nbytes < DIRECT_BYTES:
        return gpu.fetch(array)
    result = np.empty(array.shape, array.dtype)
    download(gpu, array.reshape(-1), result.reshape(-1))
    return result


def chunks(
    gpu: Device, block: Array, *columns: Array | None, more_bytes: int = 0
) -> Iterator[tuple[Array, ...]]:
    """(rows, block[rows], *columns[rows]) on the device; a block already there is one chunk.

    The caller will need `more_bytes` of device memory for each row.
    """
    step, row_bytes = len(block), block.shape[1] * block.itemsize + 12 + more_bytes
    resident = gpu.holds(block)
    if not resident and step * row_bytes > PIECE_BYTES:
        # The caller still holds one chunk while the next is sent.
        step = max(64, min(CHUNK_BYTES, gpu.free_bytes() // 4) // row_bytes // 64 * 64)
    for rows in spans(len(block), step):
        x = upload_as_laid_out(gpu, block[rows])
        yield rows, x, *(upload(gpu, None if c is None else c[rows]) for c in columns)
