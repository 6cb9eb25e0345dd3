"""Sums that come out the same in every run, on a device or on any number of threads."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpudisc.inputs.arrays import Array, namespace
from gpudisc.inputs.stretches import add_by, is_long, stretches, summed, summed_by

MASKED_CODES = 4  # up to this many, a pass for each is as quick, and holds no interpreter lock
FEW_CODES = 2**13  # up to this many, each stretch of rows has a table of totals of its own
SHORT = 2**13  # up to this many rows, `bincount` is the quickest to start


def rounded_for_summing(values: Array, spare_bits: int = 1) -> Array:
    """`values` rounded just enough that every sum of them is exact, with bits to spare."""
    exponent = int(np.frexp(float(abs(values).sum()))[1])
    quantum = 2.0 ** max(exponent + spare_bits - 53, -1074)
    return namespace(values).rint(values / quantum) * quantum


def deterministically(summing: Callable[[Array], Array], values: Array) -> Array:
    """`summing(values)`, for CuPy's `cumsum` and `bincount`, which add in no fixed order.

    Each value is split in two. The leading bits sum exactly in any order, and the remainders are
    so small that their order is lost when the two sums are added.
    """
    if namespace(values) is np:
        return summing(values)
    leading = rounded_for_summing(values)
    rest = values - leading
    return summing(leading) + summing(rest)


def running_total(values: Array) -> Array:
    """The sums of the first 0, 1, … n values."""
    xp = namespace(values)
    return xp.concatenate([xp.zeros(1), deterministically(xp.cumsum, values)])


@np.errstate(invalid="ignore")
def _totals_by_masks(size: int, codes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    masks = (codes == code for code in range(size))
    if values is None:
        return np.array([np.count_nonzero(mask) for mask in masks])
    totals = np.array([(values * mask).sum(dtype=float) for mask in masks])
    # A mask cannot keep NaN or an infinity out of the other codes' totals.
    return totals if np.isfinite(totals).all() else add_by(np.zeros(size), codes, values)


def occurrences(codes: Array, size: int = 0) -> Array:
    """`bincount` without weights, for any number of codes.

    CuPy gives that to CUB, which keeps a whole table for each of hundreds of thread blocks. With
    millions of codes that takes gigabytes, or writes out of bounds. With weights it keeps one.
    """
    xp = namespace(codes)
    if xp is np or 0 < size <= FEW_CODES:
        return xp.bincount(codes, minlength=size)
    return xp.bincount(codes, xp.broadcast_to(xp.ones(1), codes.shape), size).astype(np.intp)


def totals_by(codes: Array, values: Array | None, size: int = 0) -> Array:
    """`bincount`: the sum of the values, or the number of rows, for each code.

    The codes are less than `size`, unless that is 0.
    """
    dtype = np.intp if values is None else float
    if 0 < size <= MASKED_CODES and is_long(codes):
        return summed(partial(_totals_by_masks, size), codes, values)
    if 0 < size <= FEW_CODES and is_long(codes):
        return summed_by(np.asarray, codes, values, size)
    if size and isinstance(codes, np.ndarray) and len(codes) > SHORT:
        totals = np.zeros(size, dtype)
        for rows in stretches(codes, len(codes)):  # so that the codes are widened in cache
            add_by(totals, codes[rows], None if values is None else values[rows])
        return totals
    if not len(codes):  # which CuPy's `bincount` refuses
        return namespace(codes).zeros(size, dtype)
    if values is None:
        return occurrences(codes, size)
    return deterministically(lambda part: namespace(codes).bincount(codes, part, size), values)


def totals_along(codes: Array, values: Array | None, size: int) -> Array:
    """`totals_by` along the last axis of `values`, for all of its other axes at once."""
    if values is None or values.ndim == 1:
        return totals_by(codes, values, size)
    lines, xp = values.size // len(codes), namespace(codes)
    if lines > 1:
        codes = (codes + size * xp.arange(lines)[:, None]).ravel()
    return totals_by(codes, values.ravel(), lines * size).reshape(*values.shape[:-1], size)
