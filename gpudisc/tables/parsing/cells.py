"""Helpers for cells: tidying text, the marks of missing values, and Arrow to NumPy."""

import unicodedata
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = Any
"""A `pyarrow.ChunkedArray`: one column of a file, or of a batch of its rows."""

# "None" and "-" are ordinary names for a level, so they are missing only among numbers.
MISSING_TEXT = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"})
MISSING_NUMBER = MISSING_TEXT | {"na", "None", "none", "?", ".", "-", "#DIV/0!", "#VALUE!", "#NUM!"}
_INVISIBLE = str.maketrans("\xa0", " ", "\u200b\u200e\u200f\ufeff")  # invisible, from pasted text


def tidy(text: str) -> str:
    """A name or label without surrounding spaces, and with each accent spelled one way."""
    text = (text if text.isascii() else text.translate(_INVISIBLE)).rstrip("\0").strip()
    if len(text) > 1 and text[0] == text[-1] == '"':  # CSV keeps quotes that follow a space
        text = text[1:-1].strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def spelling_key(text: str) -> str:
    """A key that is the same for spellings such as "Yes", "YES" and "yes."."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def is_text(kind: pa.DataType) -> bool:
    """Whether that Arrow type holds text, plainly or as a dictionary."""
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    """Whether that Arrow type holds numbers; true and false count as 1 and 0."""
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def as_text(cells: Cells) -> list[str]:
    """A few cells of any type as text, empty where null or where they have no text."""
    try:
        return [text or "" for text in cells.cast(pa.string()).to_pylist()]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return [""] * len(cells)


def as_numpy(cells: Cells) -> np.ndarray:
    """A fresh array of a column of numbers; a null float becomes NaN.

    Arrow's own `to_numpy` imports pandas, which takes longer than reading most files.
    """
    dtype = np.dtype(cells.type.to_pandas_dtype())
    parts = [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        for chunk in cells.chunks
        if len(chunk)
    ]
    values = np.concatenate(parts) if parts else np.empty(0, dtype)
    return np.where(as_mask(cells.is_null()), np.nan, values) if cells.null_count else values


def as_mask(flags: Cells) -> np.ndarray:
    """A column of booleans as a NumPy mask."""
    return as_numpy(flags.cast(pa.uint8())).view(np.bool_)


def empty_rows(cells: pa.Table) -> np.ndarray | None:
    """Which rows have nothing but spaces in every column; None if there are none."""
    if any(is_number(column.type) and not column.null_count for column in cells.columns):
        return None
    empty = np.ones(len(cells), bool)
    for column in cells.columns:
        if is_text(column.type):
            lengths = pc.binary_length(pc.ascii_trim_whitespace(column.cast(pa.string())))
            empty &= as_mask(pc.or_kleene(lengths.is_null(), pc.invert(lengths.cast(pa.bool_()))))
        else:
            empty &= as_mask(column.is_null())
        if not empty.any():
            return None
    return empty
