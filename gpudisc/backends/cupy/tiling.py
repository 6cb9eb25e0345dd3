"""How the kernels that read X (`kernels/tiles.cuh`) share out shared memory and the card."""

from dataclasses import dataclass
from typing import Any

from gpudisc.backends.cupy.device import Device
from gpudisc.inputs.arrays import Array

BLOCK_COUNTS = (1, 2, 3, 4, 6, 8)  # the widths compiled for the tensor cores, in eights of columns
MOST_ROWS = 1024  # in a tile
ROW_STEP = 128  # a tile is a multiple of this or a power of two, so threads share it evenly
SLACK = 128  # bytes, for aligning each piece of shared memory


def blocks_for(d: int) -> int | None:
    """The least compiled width that holds d columns, if there is one."""
    return next((blocks for blocks in BLOCK_COUNTS if 8 * blocks >= d), None)


def _pitch(block: Array) -> int:
    """A distance between rows in shared memory that allows 16-byte copies where the layout does,
    and is otherwise as odd as can be, to spread the rows over the banks.
    """
    d, piece = block.shape[1], 16 // block.itemsize
    if abs(block.strides[0]) < abs(block.strides[1]):
        return d | 1
    return d if d % piece else (d // piece | 1) * piece


@dataclass(frozen=True)
class Tiling:
    """A kernel with its tile and its launch size, for blocks of one width and type."""

    kernel: str
    threads: int
    rows: int
    pitch: int
    shared: int

    @classmethod
    def fitting(
        cls,
        gpu: Device,
        kernel: str,
        threads: int,
        block: Array,
        *,
        row_bytes: int,
        fixed_bytes: int,
        budget: int,
        least_rows: int,
        pitch: int | None = None,
    ) -> "Tiling | None":
        """The largest tile within `budget` bytes, or None if the card cannot hold the least.

        Beside its two buffers of X, the kernel needs `row_bytes` a row and `fixed_bytes` more.
        """
        pitch = pitch or _pitch(block)
        per_row = 2 * pitch * block.itemsize + row_bytes
        room = min(budget, gpu.shared_limit()) - fixed_bytes - SLACK
        rows = min(MOST_ROWS, max(least_rows, room // per_row))
        rows = rows // ROW_STEP * ROW_STEP or 1 << rows.bit_length() - 1
        shared = rows * per_row + fixed_bytes + SLACK
        return cls(kernel, threads, rows, pitch, shared) if shared <= gpu.shared_limit() else None

    def grid(self, gpu: Device, x: Array, passes: int = 1) -> int:
        """Thread blocks for each of `passes`: they stay resident and take the tiles in turn."""
        resident = gpu.resident_blocks(self.kernel, self.threads, self.shared)
        return max(1, min(resident // passes, -(-len(x) // self.rows)))

    def launch(self, gpu: Device, grid: int | tuple[int, int], x: Array, *args: Any) -> None:
        strides = (stride // x.itemsize for stride in x.strides)
        matrix = x, *x.shape, *strides, self.rows, self.pitch
        gpu.launch(self.kernel, grid, self.threads, *matrix, *args, shared=self.shared)
