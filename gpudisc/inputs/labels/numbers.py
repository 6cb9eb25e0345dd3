"""Numbers as codes, without sorting the rows: `np.unique` would cost more than a fit.

Each function gives the sorted distinct values and each row's place among them. Long arrays are
worked in chunks on the thread pool, so that a chunk is read from memory once.
"""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, refuse_missing, to_host
from gpudisc.inputs.stretches import each_stretch

Coded: TypeAlias = tuple[np.ndarray, Array]
Value = TypeVar("Value")

SHORT = 1 << 13  # rows up to which the number of calls matters more than the passes
SAMPLE = 1024  # rows looked at to guess the labels
FEW = 12  # labels up to which one comparison for each beats a table


def code_type(n_classes: int) -> type[np.integer]:
    return np.uint8 if n_classes <= 256 else np.int32


def spaced_rows(values: np.ndarray) -> np.ndarray:
    """Evenly spaced rows; the step is odd, so that alternating labels all show."""
    return values[:: len(values) // SAMPLE | 1]


def recode(table: np.ndarray, codes: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`table[codes]`, in `out`, or else over `codes` if they have the table's type."""
    if out is None:
        out = codes if table.dtype == codes.dtype else np.empty(len(codes), table.dtype)
    result, entries = out, table[:257].tolist()
    if len(table) <= 256 and entries == list(range(len(table))):
        result[:] = codes
    elif entries == [1, 0]:
        np.equal(codes, 0, out=result.view(np.bool_) if result.itemsize == 1 else result)
    else:
        each_stretch(
            lambda rows: table.take(codes[rows], out=result[rows], mode="clip"), len(codes)
        )
    return result


def code_without_hashing(values: np.ndarray, name: str) -> Coded | None:
    """Booleans, integers or floats on the host. None if they are many and not densely packed."""
    if len(values) <= SHORT or values.dtype.kind == "b":
        return code_whole(values, name)
    seen = distinct(spaced_rows(values))
    if values.dtype.kind == "f":
        return match(values, seen)
    return _code_consecutive(values, seen) or match(values, seen) or _code_by_table(values, seen)


def code_whole(values: Array, name: str) -> Coded:
    """Numbers by operations on the whole array: for short ones, booleans, and any on a device."""
    xp = namespace(values)
    if values.dtype.kind in "iu" and len(values) > SHORT:
        # Labels 0 to K − 1 take two passes. Read as unsigned, a negative value is huge.
        top = int(values.view(f"u{values.itemsize}").max())
        if top < 128 and len(seen := distinct(to_host(spaced_rows(values)))) == top + 1:
            return seen, values.astype(np.uint8)
    numbers = values.view(np.uint8) if values.dtype.kind == "b" else values
    low, high = extremes(numbers)
    if low != low:
        refuse_missing(values != values, name)
    if low == high or (values.dtype.kind == "b" and low):
        return np.array([low], values.dtype), xp.zeros(len(values), np.uint8)
    if _two_valued(values, low, high):
        return np.array([low, high], values.dtype), (numbers != low).view(np.uint8)
    if high - low < _widest_table(len(values)) and _are_whole(values):
        offsets = _offsets(values, low)
        present = xp.zeros(int(high - low) + 1, np.bool_)
        present[offsets] = True
        places = to_host(present).nonzero()[0]
        dtype = code_type(len(places))
        if len(places) < len(present):
            offsets = (present.cumsum() - 1).astype(dtype).take(offsets)
        return _from_offsets(places, low, values.dtype), offsets.astype(dtype, copy=False)
    classes = xp.unique(values)
    return to_host(classes), classes.searchsorted(values).astype(code_type(len(classes)))


def number_on_device(values: Array) -> Array:
    """The codes of numbers on a device, but not their classes, which may be very many."""
    xp, (low, high) = namespace(values), extremes(values)
    if values.dtype.kind == "f" or high - low >= _widest_table(len(values)):
        return xp.unique(values, return_inverse=True)[1].astype(np.int32)
    offsets, present = _offsets(values, low), xp.zeros(high - low + 1, np.int32)
    present[offsets] = 1
    return (present.cumsum(dtype=np.int32) - 1).take(offsets)


def code_by_sorting(values: np.ndarray) -> Coded:
    classes, codes = np.unique(values, return_inverse=True)
    return classes, codes.astype(code_type(len(classes)))


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and the greatest value as Python numbers, both NaN if any is."""
    if isinstance(values, np.ndarray):
        if len(values) <= SHORT:  # where these start up several times faster than min and max
            return values.item(values.argmin()), values.item(values.argmax())

        def ends_of(rows: slice) -> tuple[Any, Any]:
            return np.minimum.reduce(values[rows]), np.maximum.reduce(values[rows])

        ends = np.array(each_stretch(ends_of, len(values), scan=True))
        return ends.min().item(), ends.max().item()
    low, high = namespace(values).stack([values.min(), values.max()]).tolist()  # waits only once
    return low, high


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` by sorting, which for numbers is faster than its hashing. Keeps every NaN."""
    ordered = np.sort(values)
    first = np.ones(len(ordered), np.bool_)
    first[1:] = ordered[1:] != ordered[:-1]
    return ordered[first]


def match(values: np.ndarray, classes: np.ndarray, most: int = FEW) -> Coded | None:
    """Compare each row with each of `classes`, a sorted guess. None if over `most` occur."""
    codes = np.empty(len(values), np.uint8)
    missed: list[np.ndarray] = []

    def compare(rows: slice) -> None:
        if any(len(others) > most for others in missed):
            return
        chunk, out = values[rows], codes[rows]
        known = chunk == classes[-1:]
        np.multiply(known.view(np.uint8), len(classes) - 1, out=out)
        for code in range(len(classes) - 1):
            equal = chunk == classes[code : code + 1]
            known |= equal
            if code:
                out += equal.view(np.uint8) * code
        if not known.all():
            missed.append(distinct(chunk[~known]))

    while len(classes) <= most and (classes == classes).all():
        each_stretch(compare, len(values))
        if not missed:
            return classes, codes
        classes = distinct(np.concatenate([classes, *missed]))
        missed.clear()
    return None


def _widest_table(rows: int) -> int:
    """The widest range of integers for which a slot each is cheaper than sorting."""
    return min(4 * rows + 1024, 1 << 30)


def _two_valued(values: Array, low: Any, high: Any) -> bool:
    if values.dtype.kind == "b" or (values.dtype.kind != "f" and high - low == 1):
        return True
    if values.dtype.kind != "f" and high - low != 2:  # −1 and 1 are worth a look
        return False
    return bool(((values == low) | (values == high)).all())


def _are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((namespace(values).floor(values) == values).all())


def _offsets(values: Array, low: Any) -> Array:
    """`values − low` as indices, where the difference may not fit the values' own type."""
    if values.dtype.itemsize < 8:
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    return (values - low if low else values).astype(np.intp, copy=False)


def _from_offsets(offsets: np.ndarray, low: Any, dtype: np.dtype) -> np.ndarray:
    """The inverse of `_offsets`."""
    wide = offsets.astype(np.uint64) if dtype.kind == "u" else offsets
    return (wide + low if low else wide).astype(dtype)


def _code_consecutive(values: np.ndarray, seen: np.ndarray) -> Coded | None:
    """Up to 256 consecutive integers in one pass, by their low bytes. None for any others."""
    first, last = int(seen[0]), int(seen[-1])
    if len(seen) < 0.9 * (last - first + 1) or last - first > 255:
        return None
    codes, unsigned = np.empty(len(values), np.uint8), values.view(f"u{values.itemsize}")

    def narrow(rows: slice) -> tuple[int, int]:
        # Read as unsigned, a negative value is huge, so one reduction checks both ends.
        small = first == 0 and (high := int(unsigned[rows].max())) < 128
        np.copyto(codes[rows], values[rows], casting="unsafe")
        return (0, high) if small else extremes(values[rows])

    lows, highs = zip(*each_stretch(narrow, len(values), scan=True), strict=True)
    low, high = min(lows), max(highs)
    if high - low > 255:
        return None
    if low % 256:
        codes -= np.uint8(low % 256)
    unseen = set(range(1, high - low)) - set(_offsets(seen, low).tolist())
    if unseen and not all(map(codes.tobytes().__contains__, unseen)):
        return None
    return _from_offsets(np.arange(high - low + 1), low, values.dtype), codes


def _code_by_table(values: np.ndarray, seen: np.ndarray) -> Coded | None:
    """Integers through a table with a slot for each in their range. None if that is too wide."""
    if int(seen[-1]) - int(seen[0]) >= _widest_table(len(values)):
        return None
    low, high = extremes(values)
    if high - low >= _widest_table(len(values)):
        return None
    present = np.zeros(high - low + 1, np.bool_)
    complete = False  # whether every slot is known to occur, so that offsets are codes

    def mark(rows: slice) -> None:
        nonlocal complete
        if not complete:
            # Threads that wrote every row's slot would fight over the same cache lines.
            offsets = _offsets(values[rows], low)
            present[offsets[~present.take(offsets, mode="clip")]] = True
            complete = complete or bool(present.all())

    def number(rows: slice) -> None:
        offsets = _offsets(values[rows], low)
        codes[rows] = offsets if complete else table.take(offsets, mode="clip")

    each_stretch(mark, len(values))
    table = present.cumsum(dtype=np.int32)
    table -= 1
    table = table.astype(code_type(table[-1] + 1), copy=False)
    codes = np.empty(len(values), table.dtype)
    each_stretch(number, len(values))
    return _from_offsets(present.nonzero()[0], low, values.dtype), codes
