"""Host data to the card and back, in chunks through two pinned buffers.

The threads fill one buffer while the link empties the other, so host data of any size moves at
near the link's rate and takes only a chunk or two of device memory.
"""

from collections.abc import Callable, Iterator
from itertools import cycle

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.inputs.arrays import Array
from gpudisc.threads import parallel_map, spans

CHUNK_BYTES = 2**26  # over a millisecond on the link, beside which waking the threads is small
PIECE_BYTES = 2**22  # for one thread to copy
DIRECT_BYTES = 2**20  # less than this is not worth staging


def _copy(target: np.ndarray, source: np.ndarray) -> None:
    step = max(1, len(source) * PIECE_BYTES // max(source.nbytes, 1))
    parallel_map(lambda rows: np.copyto(target[rows], source[rows]), spans(len(source), step))


class _Buffer:
    """Pinned memory, and the copy that is using it."""

    def __init__(self, gpu: Device) -> None:
        self.gpu = gpu
        self.memory = np.empty(0, np.uint8)
        self.wait: Callable[[], None] = lambda: None

    def shaped(self, like: Array, order: str = "C") -> np.ndarray:
        self.wait()
        if len(self.memory) < like.nbytes:
            self.memory = self.gpu.pinned(like.nbytes)
        return self.memory[: like.nbytes].view(like.dtype).reshape(like.shape, order=order)


def _row_spans(array: Array) -> list[slice]:
    rows = len(array) * CHUNK_BYTES // max(array.nbytes, 1)
    return spans(len(array), max(64, rows - rows % 64))  # keeps slices of the codes aligned


def _uploads(
    gpu: Device, array: Array | None, parts: list[slice], whole: Array | None = None
) -> Iterator[Array | None]:
    """Each part of an array on the device: in new memory, or in its place in `whole`."""
    if array is None or gpu.holds(array):
        yield from (None if array is None else gpu.xp.asarray(array[rows]) for rows in parts)
        return
    by_column = whole is None and abs(array.strides[0]) < abs(array.strides[-1])
    order = "F" if by_column else "C"
    buffers = _Buffer(gpu), _Buffer(gpu)
    try:
        for rows, buffer in zip(parts, cycle(buffers)):
            staged = buffer.shaped(array[rows], order)
            _copy(staged, array[rows])
            part = gpu.xp.empty(staged.shape, staged.dtype, order) if whole is None else whole[rows]
            buffer.wait = gpu.start_copy(part, staged)
            yield part
    finally:
        for buffer in buffers:  # pinned memory must not go back to its pool while in use
            buffer.wait()


def chunks(gpu: Device, block: Array, *columns: Array | None) -> Iterator[tuple[Array, ...]]:
    """(rows, block[rows], *columns[rows]) on the device; a block already there is one chunk."""
    if gpu.holds(block) or block.nbytes < DIRECT_BYTES:
        whole = block if gpu.holds(block) else upload(gpu, block)
        yield slice(0, len(block)), whole, *(upload(gpu, column) for column in columns)
        return
    parts = _row_spans(block)
    yield from zip(parts, *(_uploads(gpu, a, parts) for a in (block, *columns)), strict=True)


def upload(gpu: Device, array: Array | None) -> Array:
    """All of an array on the device, C-ordered if it had to be copied. None stays None."""
    if array is None:
        return None
    if gpu.holds(array):
        return gpu.xp.asarray(array)
    if array.nbytes < DIRECT_BYTES:
        return gpu.xp.asarray(np.ascontiguousarray(array))
    whole = gpu.xp.empty(array.shape, array.dtype)
    for _ in _uploads(gpu, array, _row_spans(array), whole):
        pass
    return whole


def download(gpu: Device, parts: Iterator[tuple[slice, Array]], result: np.ndarray) -> None:
    """Fill `result` from C-ordered device arrays, each fetched while the next is being made."""
    buffers = _Buffer(gpu), _Buffer(gpu)
    arriving: list[tuple[_Buffer, np.ndarray, np.ndarray]] = []

    def land(keep: int) -> None:
        while len(arriving) > keep:
            buffer, target, staged = arriving.pop(0)
            buffer.wait()
            _copy(target, staged)

    try:
        turns = cycle(buffers)
        for rows, part in parts:
            for piece in _row_spans(part):
                buffer = next(turns)
                staged = buffer.shaped(part[piece])
                buffer.wait = gpu.start_copy(staged, part[piece])
                arriving.append((buffer, result[rows][piece], staged))
                land(keep=1)
        land(keep=0)
    finally:
        for buffer in buffers:
            buffer.wait()
