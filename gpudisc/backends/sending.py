"""Sending a job's host arrays to the GPU once, so that all of its work is done there.

A backend uploads what it is given for each operation. That suits a job of one pass. A job of
several, or one with array work above the seam, would send its rows again and again.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.choice import load_gpu, prefers_gpu
from gpudisc.backends.costs import COSTS, Work
from gpudisc.inputs.arrays import Array, is_a, on_device
from gpudisc.inputs.cards import explaining_memory


def demands_gpu(backend: str) -> bool:
    """Whether that backend would send host rows for every pass, whatever it costs."""
    return backend == "cupy"


def minding_memory(backend: str) -> AbstractContextManager[None]:
    """For array work on rows that this backend sends to the card whether or not there is room."""
    return explaining_memory() if demands_gpu(backend) else nullcontext()


def sent_whole(X: Any, backend: str, values: int = 0) -> Any:
    """A host matrix on the card, if that backend would send it anyway, or else X.

    It must fit there beside so many computed `values` for each row.
    """
    if not (demands_gpu(backend) and type(X) is np.ndarray and X.ndim == 2 and X.size):
        return X
    return Sender.of_features(backend, "score", X.shape[1] + values, 1)(X)


def brought_back(result: Array) -> np.ndarray:
    """A C-ordered result on the host, through the backend's quick copies."""
    return load_gpu().fetch(result) if on_device(result) else result


@dataclass
class Sender:
    """A function that moves arrays of numbers to the card, if the job belongs there and fits.

    It decides at the first array, whose length is the job's rows, and returns all else unchanged.
    """

    backend: str
    work: Work
    intensity: float = 1  # see `choice.resolve`
    width: int = 1  # units of the job's size in a row
    passes: int = 1  # over the rows
    _agreed: bool | None = None

    @classmethod
    def of_features(cls, backend: str, work: Work, columns: int, passes: int) -> "Sender":
        """For passes that each multiply the pairs of a row's columns."""
        return cls(backend, work, columns / 2, columns, passes)

    def agrees(self, rows: int) -> bool:
        """Whether the job's arrays are sent."""
        if self._agreed is None:
            size = rows * self.width
            self._agreed = (
                prefers_gpu(self.backend, self.work, size, self.intensity, self.passes)
                and load_gpu().float64_slowness(16 * size + rows * COSTS[self.work].memory)
                is not None
            )
        return self._agreed

    def __call__(self, value: Any) -> Any:
        array = value
        if self._agreed and is_a(value, "pandas", "Series") and isinstance(value.dtype, np.dtype):
            array = value.to_numpy()
        if type(array) is not np.ndarray or not array.ndim or not self.agrees(len(array)):
            return value
        plain = array.dtype.kind in "biuf" and array.dtype.isnative and array.itemsize <= 8
        return load_gpu().send(array) if plain else value
