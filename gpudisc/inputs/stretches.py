"""Array operations on long columns, a *stretch* of rows at a time, on the thread pool.

A stretch's temporaries stay in cache. The cuts depend on the length alone, so no result depends on
the number of threads. A device takes all its rows as one stretch.

Within a stretch, avoid what holds the interpreter lock: `bincount`, `add.at`, `repeat`, indices
narrower than `intp`, and `@` with a small result (`dot` releases it).
"""

from collections.abc import Callable
from copy import copy
from functools import lru_cache, reduce
from operator import add
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array, namespace
from gpudisc.threads import Value, parallel_map, spans

STRETCH = 2**17  # rows: long enough to outweigh Python's overhead
SCANNED = 3  # stretches in one task, for a quick scan that makes no temporaries
MANY = 32  # stretches, from which `add.at`'s hold on the lock costs more than importing SciPy
BUCKETS = 256  # at most, so that a bucket's number fits a byte


def is_long(array: Array) -> bool:
    """Whether `array` has several stretches."""
    return len(array) > STRETCH and isinstance(array, np.ndarray)


def stretches(like: Array, length: int) -> list[slice]:
    """Spans of that many rows or steps, to work on side by side where `like` lives."""
    return spans(length, STRETCH if namespace(like) is np else length)


def each_stretch(
    function: Callable[[slice], Value], length: int, scan: bool = False
) -> list[Value]:
    """`function` of each stretch of that many rows on the host."""
    return parallel_map(function, spans(length, STRETCH * SCANNED if scan else STRETCH))


def _parts(arrays: tuple[Array | None, ...], rows: slice) -> list[Any]:
    return [None if array is None else array[rows] for array in arrays]


def over(function: Callable[..., Value], first: Array, *others: Array | None) -> list[Value]:
    """`function` of each stretch of the arrays, which it may change. None stays None."""
    if not is_long(first):
        return [function(first, *others)]
    arrays = first, *others
    return each_stretch(lambda rows: function(*_parts(arrays, rows)), len(first))


def summed(function: Callable[..., Any], first: Array, *others: Array | None) -> Any:
    """The sum of `function` over the stretches."""
    return reduce(add, over(function, first, *others))


def mapped(function: Callable[..., Array], first: Array, *others: Array | None) -> Array:
    """`function(first, *others)`, where each row of the result needs only the same row of each."""
    if not is_long(first):
        return function(first, *others)
    result = np.empty(len(first), function(*_parts((first, *others), slice(1))).dtype)
    over(lambda out, *parts: np.copyto(out, function(*parts)), result, first, *others)
    return result


def looked_up(table: Array, codes: Array) -> Array:
    """`table[codes]`, for codes that are in range."""
    if not isinstance(codes, np.ndarray):
        return table.take(codes)
    return mapped(lambda part: table.take(part.astype(np.intp, copy=False), mode="clip"), codes)


def rows_where(test: Callable[..., Array], first: Array, *others: Array | None) -> Array:
    """The numbers of the rows for which `test(first, *others)` is true."""
    if not is_long(first):
        return test(first, *others).nonzero()[0]
    bounds = np.cumsum([0, *over(lambda *parts: np.count_nonzero(test(*parts)), first, *others)])
    result, cuts = np.empty(bounds[-1], np.intp), spans(len(first), STRETCH)

    def fill(k: int) -> None:
        found = test(*_parts((first, *others), cuts[k])).nonzero()[0]
        np.add(found, cuts[k].start, out=result[bounds[k] : bounds[k + 1]])

    parallel_map(fill, range(len(cuts)))
    return result


def add_by(totals: np.ndarray, codes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    """Add each value, or else 1, to the total of its code, in the order of the rows."""
    # `add.at` is fast only if the values have the totals' type.
    added = totals.dtype.type(1) if values is None else values.astype(totals.dtype, copy=False)
    np.add.at(totals, codes.astype(np.intp, copy=False), added)
    return totals


@lru_cache(maxsize=8)
def _empty_column(size: int, dtype: np.dtype) -> tuple[Any, np.ndarray]:
    """A sparse column to copy, since making one holds the lock for long, and a vector of one 1."""
    from scipy.sparse import csc_array

    return csc_array((size, 1), dtype=dtype), np.ones(1, dtype)


def _add_unlocked(totals: np.ndarray, codes: np.ndarray, values: np.ndarray | None) -> np.ndarray:
    """`add_by`, as the product of a sparse column, which holds no interpreter lock."""
    empty, one = _empty_column(len(totals), totals.dtype)
    column = copy(empty)
    added = np.ones(len(codes), one.dtype) if values is None else values
    column.data = added.astype(one.dtype, copy=False)
    column.indices = codes.astype(np.int32, copy=False)
    column.indptr = np.array([0, len(codes)], np.int32)
    totals += column @ one
    return totals


def summed_by(
    codes_of: Callable[[np.ndarray], np.ndarray],
    column: np.ndarray,
    values: np.ndarray | None,
    size: int,
) -> np.ndarray:
    """The sum of the values, or the number of rows, for each of a few codes of a long column."""
    add = _add_unlocked if len(column) > MANY * STRETCH else add_by
    dtype = np.intp if values is None else float
    return summed(lambda part, own: add(np.zeros(size, dtype), codes_of(part), own), column, values)


class DealtRows:
    """Rows on the host, dealt into buckets by range of code, for totals over very many codes.

    A table of such totals is too large for each stretch to have its own. Each bucket owns a part
    of the one table instead. Its rows keep their order, so the totals are `bincount`'s exactly.
    """

    def __init__(self, codes: np.ndarray, size: int) -> None:
        cuts = spans(len(codes), STRETCH)
        buckets = min(len(cuts), BUCKETS)
        self._size, self._shift = size, (shift := ((size - 1) // buckets).bit_length())
        places, place_bits = np.arange(STRETCH, dtype=np.uint32), (STRETCH - 1).bit_length()
        firsts = np.arange(buckets + 1, dtype=np.uint32) << place_bits

        def sort(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            words = (part >> shift).astype(np.uint32)
            words <<= place_bits
            words |= places[: len(part)]
            words.sort()  # a SIMD sort, which is faster than a stable `argsort` of bytes
            return words, words.searchsorted(firsts)

        ranked = over(sort, codes)
        edges = np.array([own for _, own in ranked])
        counts = np.diff(edges).T  # by bucket and stretch, which is the order in memory
        starts = counts.cumsum().reshape(counts.shape) - counts
        self._rows, self._codes = np.empty(len(codes), np.intp), np.empty_like(codes)

        def deal(k: int) -> None:
            words = ranked[k][0].astype(np.intp)
            targets = (starts[:, k] - edges[k, :-1]).take(words >> place_bits, mode="clip")
            targets += places[: len(words)]
            words &= (1 << place_bits) - 1
            self._codes[targets] = codes[cuts[k]].take(words, mode="clip") & (1 << shift) - 1
            words += cuts[k].start
            self._rows[targets] = words

        parallel_map(deal, range(len(cuts)))
        bounds = [*starts[:, 0].tolist(), len(codes)]
        self._buckets = [(b, slice(*bounds[b : b + 2])) for b in range(buckets) if counts[b].any()]

    def totals(self, values: np.ndarray | None) -> np.ndarray:
        """The sum of the values, or the number of rows, for each code, as floats."""
        totals = np.zeros(self._size)

        def fill(bucket: tuple[int, slice]) -> None:
            b, rows = bucket
            own = None if values is None else values.take(self._rows[rows], mode="clip")
            _add_unlocked(totals[b << self._shift : b + 1 << self._shift], self._codes[rows], own)

        parallel_map(fill, self._buckets)
        return totals
