"""Labels as codes by hashing the rows, and sorting only the distinct labels.

Arrow's `dictionary_encode` hashes a column that is long enough to repay importing it.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import missing_objects, refuse_missing
from gpudisc.inputs.labels.numbers import (
    SHORT,
    Coded,
    code_by_sorting,
    code_type,
    distinct,
    match,
    recode,
    spaced_rows,
)
from gpudisc.threads import parallel_map, spans, thread_count

_WORTH_IMPORTING = 500_000  # a dict hashes this many rows in the time that importing Arrow takes
_FEW_TEXTS = 3  # labels up to which comparing text with each is about as quick as hashing it
_FEW_OBJECTS = 64  # the same for comparing the addresses of objects


def is_worth_arrow(rows: int) -> bool:
    return rows >= _WORTH_IMPORTING or _arrow_is_ready(rows)


def _arrow_is_ready(rows: int) -> bool:
    return rows >= SHORT and "pyarrow.compute" in sys.modules


def sort_levels(levels: np.ndarray, codes: np.ndarray, name: str) -> Coded:
    """Sort `levels`, which all occur but may repeat, and renumber `codes` (perhaps in place)."""
    if levels.dtype.kind != "O":
        _refuse_levels(levels != levels, codes, name)
        classes = distinct(levels)
        places = classes.searchsorted(levels)
        return classes, recode(places.astype(code_type(len(classes))), codes)
    labels = levels.tolist()
    if set(map(type, labels)) != {str}:
        _refuse_levels(missing_objects(levels), codes, name)
    try:
        ordered = sorted(set(labels))
    except TypeError as error:
        raise _unsortable(labels, name) from error
    place = dict(zip(ordered, count()))
    table = np.fromiter(map(place.__getitem__, labels), code_type(len(place)), len(labels))
    return np.fromiter(ordered, object, len(ordered)), recode(table, codes)


def _refuse_levels(missing: np.ndarray, codes: np.ndarray, name: str) -> None:
    if missing.any():
        refuse_missing(missing[codes], name)


def code_items(items: Sequence[Any] | np.ndarray, name: str) -> Coded:
    """Any Python objects; the classes are an object array."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    try:
        try:
            codes = np.frombuffer(bytearray(map(numbers.__getitem__, items)), np.uint8)
        except ValueError:  # the 257th label
            codes = np.fromiter(map(numbers.__getitem__, items), np.int32, len(items))
    except TypeError as error:
        raise _unsortable(items, name) from error
    return sort_levels(np.fromiter(numbers, object, len(numbers)), codes, name)


def code_objects(values: np.ndarray, name: str) -> Coded:
    """An object array. Its rows often share a few objects, which their addresses tell apart."""
    if len(values) > SHORT:
        values = np.ascontiguousarray(values)
        addresses = np.frombuffer(values, np.intp)
        if coded := match(addresses, distinct(spaced_rows(addresses)), _FEW_OBJECTS):
            found, codes = coded
            text = codes.tobytes()
            return sort_levels(
                values[[text.index(code) for code in range(len(found))]], codes, name
            )
    return code_items(values.tolist(), name)


def code_text(values: np.ndarray, name: str) -> Coded:
    """NumPy's text or bytes, of fixed or variable width."""
    complete = not hasattr(values.dtype, "na_object")
    fixed = values.dtype.kind != "T"  # StringDType takes a lock, so threads cannot compare it
    if fixed and not _arrow_is_ready(len(values)):  # as fast as Arrow, and spares its import
        glimpse = values[:: len(values) // 32 | 1].tolist()
        if coded := match(values, np.array(sorted(set(glimpse)), values.dtype), _FEW_TEXTS):
            return coded
    if complete and is_worth_arrow(len(values)):
        import pyarrow as pa

        if fixed:
            return code_fixed_width(values)
        with suppress(pa.ArrowNotImplementedError):  # older releases do not read StringDType
            classes, codes = code_arrow_text(pa.table({"text": values})[0])
            return classes.astype(values.dtype), codes
    classes, codes = code_items(values.tolist(), name)
    return classes.astype(values.dtype), codes


def code_arrow_text(column: Any) -> Coded:
    """An Arrow ChunkedArray of text or bytes with no nulls."""
    import pyarrow as pa
    import pyarrow.compute as pc

    text = column.type in (pa.string(), pa.large_string(), pa.string_view())

    def ranked(levels: Any) -> Coded:
        levels = levels.cast(pa.large_string() if text else pa.large_binary())
        places = np.from_dlpack(pc.rank(levels, tiebreaker="dense")).astype(np.intp) - 1
        examples = np.empty(places.max() + 1, np.int64)
        examples[places] = np.arange(len(places))
        # pyarrow's own conversions from and to NumPy would import pandas.
        chosen = pa.Array.from_buffers(pa.int64(), len(examples), [None, pa.py_buffer(examples)])
        return np.array(levels.take(chosen).to_pylist(), object), places

    return _hash(column, ranked)


def code_fixed_width(values: np.ndarray) -> Coded:
    """Numbers or fixed-width text, whose bytes Arrow hashes without a copy if they are many."""
    if not is_worth_arrow(len(values)):
        return code_by_sorting(values)
    import pyarrow as pa

    def ranked(levels: Any) -> Coded:
        labels = np.frombuffer(levels.buffers()[1], values.dtype, len(levels))
        return np.unique(labels, return_inverse=True)

    width = values.itemsize
    kind = pa.from_numpy_dtype(f"u{width}") if width in (2, 4, 8) else pa.binary(width)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))]
    return _hash(pa.chunked_array([pa.Array.from_buffers(kind, len(values), buffers)]), ranked)


def _hash(column: Any, ranked: Callable[[Any], Coded]) -> Coded:
    """Each thread hashes a piece; `ranked` then codes their dictionaries, laid end to end."""
    import pyarrow as pa

    pieces = spans(len(column), max(-(-len(column) // thread_count()), 4 * SHORT))
    hashed = parallel_map(lambda rows: column[rows].dictionary_encode().chunks, pieces)
    dictionaries = [chunks[-1].dictionary for chunks in hashed]
    classes, places = ranked(pa.concat_arrays(dictionaries))
    ends = np.cumsum([len(dictionary) for dictionary in dictionaries])
    tables = np.split(places.astype(code_type(len(classes))), ends[:-1])
    codes = np.empty(len(column), tables[0].dtype)

    def renumber(piece: int) -> None:
        row = pieces[piece].start
        for chunk in hashed[piece]:
            recode(tables[piece], np.from_dlpack(chunk.indices), codes[row : row + len(chunk)])
            row += len(chunk)

    parallel_map(renumber, range(len(pieces)))
    return classes, codes


def _unsortable(labels: Sequence[Any] | np.ndarray, name: str) -> InputError:
    examples = {type(label).__name__: label for label in reversed(labels)}
    kinds = ", ".join(
        f"{kind} ({listed([label])[:40]})" for kind, label in sorted(examples.items())
    )
    return InputError(
        f"{name} holds labels that cannot be sorted together: {kinds}. "
        "Give one label for each row, all of them text or all of them numbers."
    )
