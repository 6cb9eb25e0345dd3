"""Scores as signed integers of the same width that sort in the order of rank.

One set of kernels then serves floats and integers in both directions, −0 ties with 0, and a
processor set to flush subnormals cannot make distinct scores equal.
"""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numba.extending import register_jitable

from gpudisc.backends.numba.jit import kernel

Encoding: TypeAlias = tuple[int, int]
"""The mask of a float's magnitude (0 for integers), and −1 to reverse the order (else 0)."""

TREND_STEP = 512  # keys compared without a branch, when looking for an order that is already there
RISES, FALLS = 1, 2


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


@register_jitable
def to_key(bits: Any, code: Encoding) -> Any:
    """The key of a score's bits; outside a kernel, of a whole array of them."""
    magnitude, flip = code
    negative = (np.int64(bits) >> 63) & magnitude
    return ((bits ^ negative) + (negative & 1)) ^ flip


@register_jitable
def to_bits(key: Any, code: Encoding) -> Any:
    """The inverse of `to_key`, but that −0 comes back as 0."""
    magnitude, flip = code
    key ^= flip
    negative = (key >> 63) & magnitude
    return (key - (negative & 1)) ^ negative


@kernel()
def trend(bits: np.ndarray, code: Encoding) -> int:
    """RISES if a key is ever above the one before it, plus FALLS if one is ever below."""
    found = 0
    for start in range(0, len(bits) - 1, TREND_STEP):
        part = bits[start : start + TREND_STEP + 1]
        for i in range(len(part) - 1):
            key, following = to_key(part[i], code), to_key(part[np.uint64(i + 1)], code)
            found |= RISES * (following > key) | FALLS * (following < key)
        if found == RISES | FALLS:
            break
    return found
