"""Scores as signed integers of the same width that sort in the order of rank.

One set of kernels then serves floats and integers in both directions, −0 ties with 0, and a
processor set to flush subnormals cannot make distinct scores equal.
"""

from functools import cache
from typing import TypeAlias

import numpy as np

from gpudisc.backends.numba.jit import kernel

Encoding: TypeAlias = tuple[int, int]
"""The mask of a float's magnitude (0 for integers), and −1 to reverse the order (else 0)."""


@cache
def key_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"i{dtype.itemsize}")


@cache
def encoding(dtype: np.dtype, reverse: bool) -> Encoding:
    return int(np.iinfo(key_type(dtype)).max) if dtype.kind == "f" else 0, -int(reverse)


@cache
def key_range(dtype: np.dtype, reverse: bool) -> tuple[int, int]:
    """The least and the greatest key of a score that is not NaN."""
    if dtype.kind != "f":
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    infinity = int(np.array(np.inf, dtype).view(key_type(dtype)))
    return -infinity - reverse, infinity - reverse


@kernel()
def to_key(bits: int, code: Encoding) -> int:
    magnitude, flip = code
    negative = (np.int64(bits) >> 63) & magnitude
    return ((bits ^ negative) + (negative & 1)) ^ flip


@kernel()
def to_bits(key: int, code: Encoding) -> int:
    magnitude, flip = code
    key ^= flip
    negative = (key >> 63) & magnitude
    return (key - (negative & 1)) ^ negative
