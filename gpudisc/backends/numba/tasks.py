"""How the kernels' work, and the memory for it, are handed to threads."""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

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


def read_only(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, so that one compiled kernel takes whatever the user brought."""
    flags = array.flags
    if (fits := flags.c_contiguous and flags.aligned) and not flags.writeable:
        return array
    view = (array if fits else array.copy()).view()
    view.flags.writeable = False
    return view


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -address(spare) % 64)


class Scratch(threading.local):
    """Working memory for each thread of one call: zeros at first, then what its last task left."""

    def __init__(self, cells: int) -> None:
        self._array = aligned_zeros(cells)
        self.address = address(self._array)
