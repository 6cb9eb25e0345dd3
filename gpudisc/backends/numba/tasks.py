"""How the kernels' work, and the memory for it, are handed to threads."""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpudisc.inputs.arrays import Array, to_host

Task = TypeVar("Task", bound=Callable[..., Any])

THREADS = 16  # assumed on every machine, so that results do not depend on the real number
LEAST_CYCLES = 250_000  # in a task, to outweigh the time for which it holds the interpreter lock
MOST_CYCLES = 200_000_000  # in a task, so that Ctrl-C is answered promptly


def task_count(cycles: int) -> int:
    """One task for each thread as soon as that pays, and up to four once they are all long."""
    short = cycles // LEAST_CYCLES
    return max(1, min(short, THREADS), min(short // 8, 4 * THREADS))


def keeping_alive(task: Task, *arrays: Any) -> Task:
    """`task`, keeping alive the arrays that it knows only by address.

    After a second Ctrl-C, a task may still be running when its caller has gone.
    """
    vars(task)["arrays"] = arrays
    return task


def address(array: np.ndarray) -> int:
    return array.ctypes.data


def addresser(array: np.ndarray) -> Callable[[int, int], int]:
    """A quick way to the address of array[i, j], for tasks to use while they hold the lock."""
    start, (first, second, *_) = address(array), array.strides
    return lambda i, j: start + i * first + j * second


def read_only(array: Array) -> Any:
    """A contiguous, read-only host array (or None), so that one compiled kernel serves all."""
    if (array := to_host(array)) is None:
        return None
    view = (array if array.flags.c_contiguous and array.flags.aligned else array.copy()).view()
    view.flags.writeable = False
    return view


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -address(spare) % 64)


class Scratch:
    """Working memory for each thread of one call: zeros at first, then what its last task left."""

    def __init__(self, cells: int) -> None:
        self._cells = cells
        self._owned: dict[int, tuple[int, np.ndarray]] = {}

    def address(self) -> int:
        thread = threading.get_ident()
        if thread not in self._owned:
            array = aligned_zeros(self._cells)
            self._owned[thread] = address(array), array
        return self._owned[thread][0]
