"""The columns of a pandas, polars or Arrow table, left where they are."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import arrow_numbers, is_a, refuse_missing
from gpudisc.inputs.labels.classes import Labels, encode
from gpudisc.inputs.labels.numbers import code_type
from gpudisc.inputs.schema import MISSING, MOST_LEVELS, Schema

SMALL_CELLS = 2**16  # up to this, copying a pandas frame is quicker than taking its columns
GAP_PROBE_ROWS = 2**10  # searched for nulls first, since a search of every row slows clean text
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # as Parquet stores one


def is_frame(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "columns") or hasattr(kind, "column_names")


def has_names(value: Any) -> bool:
    """Whether this is a frame with names of its own, and not just numbers for its columns."""
    if not is_frame(value):
        return False
    names = value.column_names if hasattr(type(value), "column_names") else value.columns
    return all(isinstance(name, str) for name in names)


def part(column: Any, rows: slice) -> Any:
    """Those rows of a series, array or list, by position."""
    return getattr(column, "iloc", column)[rows]


def frame_columns(
    table: Any, schema: Schema | None, takes_gaps: Callable[[int], bool]
) -> tuple[int, tuple[str, ...], list[Any], list[bool]]:
    """The row count, and the names, columns and which are text; those of `schema` if it has names.

    A text column is the library's own series. A numeric one can be sliced and given to NumPy.
    """
    frame = _wrap(table)
    labels = {str(label): label for label in frame.columns}
    if len(labels) < len(frame.columns):
        raise InputError("Two columns of X have names that read the same. Rename one.")
    index, categorical = _pandas_roles(frame.to_native())
    if schema and schema.names:
        names = schema.names
    else:
        names = tuple(n for n in labels if n not in index and not _UNNAMED_INDEX.fullmatch(n))
    if absent := [name for name in names if name not in labels]:
        raise InputError(
            f"X lacks {listed(absent)}, which the model was fitted with. "
            f"Its columns are {listed(labels)}."
        )
    if not (schema and schema.has_text) and _is_small_and_numeric(table):
        by_name = dict(zip(labels, table.to_numpy(np.float64).T, strict=True))
        return len(frame), names, [by_name[name] for name in names], [False] * len(names)
    series = [frame.get_column(labels[name]) for name in names]
    if schema and schema.names:  # a category of numbers may come back as plain numbers
        levels = dict(zip(names, schema.levels, strict=True))
        categorical = {name for name in names if levels[name] not in (None, (MISSING,))}
    text = [n in categorical or _is_text(c, n) for c, n in zip(series, names, strict=True)]
    columns = [
        column.to_native() if text[j] else _numbers(column, names[j], takes_gaps(j))
        for j, column in enumerate(series)
    ]
    return len(frame), names, columns, text


def _pandas_roles(table: Any) -> tuple[set[str], set[str]]:
    """The index columns and the categorical columns of an Arrow table that pandas made.

    Parquet stores an index as ordinary columns, and a category of numbers as plain numbers.
    """
    notes = table.schema.pandas_metadata if is_a(table, "pyarrow", "Table") else None
    if not notes:
        return set(), set()
    index = {name for name in notes["index_columns"] if isinstance(name, str)}
    return index, {c["field_name"] for c in notes["columns"] if c["pandas_type"] == "categorical"}


def declared_levels(column: Any) -> list[Any]:
    """The levels that a categorical column's type lists, or none if a model could not use them."""
    if is_a(column, "pyarrow", "ChunkedArray"):
        levels: Any = getattr(column.chunk(0), "dictionary", ())
        return levels.to_pylist() if 0 < len(levels) <= MOST_LEVELS else []
    dtype: Any = getattr(column, "dtype", None)
    listing = is_a(dtype, "pandas", "CategoricalDtype") or is_a(dtype, "polars", "Enum")
    return dtype.categories.to_list() if listing and len(dtype.categories) <= MOST_LEVELS else []


def _is_small_and_numeric(table: Any) -> bool:
    return (
        is_a(table, "pandas", "DataFrame")
        and table.size <= SMALL_CELLS
        and all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in table.dtypes.array
        )
    )


def _wrap(table: Any) -> Any:
    import narwhals as nw

    if is_a(table, "pyarrow", "RecordBatch"):
        table = sys.modules["pyarrow"].Table.from_batches([table])
    try:
        return nw.from_native(table, eager_only=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(table, "column_names", table.columns))
        twice = dict.fromkeys(name for name in names if names.count(name) > 1)
        raise InputError(f"X has several columns named {listed(twice)}. Rename them.") from None
    except TypeError as error:
        raise InputError(
            f"X is a {type(table).__name__}, which is not a table in memory. "
            "Collect it into a pandas, polars or Arrow table."
        ) from error


def _is_text(series: Any, name: str) -> bool:
    import narwhals as nw

    dtype = series.dtype
    if isinstance(dtype, nw.String | nw.Categorical | nw.Enum):
        return True
    if dtype.is_temporal() or dtype.is_nested() or isinstance(dtype, nw.Binary):
        raise InputError(
            f"Column {quoted(name)} has type {dtype}. Drop it, or convert it to numbers or text."
        )
    return False


def _numbers(series: Any, name: str, takes_gaps: bool) -> Any:
    native = series.to_native()
    if isinstance(native.dtype if hasattr(native, "iloc") else None, np.dtype):
        if native.dtype.kind == "c":
            raise InputError(f"Column {quoted(name)} is complex. Give its parts as two columns.")
        if native.dtype.kind != "O":
            return native.to_numpy()
    if series.null_count():
        if takes_gaps:
            return _LazyColumn(getattr(native, "array", native), _with_nan)
        refuse_missing(series.is_null().to_numpy(), f"X's column {quoted(name)}")
    plain = series.dtype.is_numeric() or str(series.dtype) == "Boolean"
    if plain and is_a(native, "pyarrow", "ChunkedArray"):
        return _LazyColumn(native, arrow_numbers)  # Arrow's own conversion would import pandas
    if series.dtype.is_decimal() or str(series.dtype).endswith("128"):
        import narwhals as nw

        return _LazyColumn(series, lambda rows: rows.cast(nw.Float64).to_numpy())
    return getattr(native, "array", native)


def _with_nan(column: Any) -> np.ndarray:
    """Numbers or booleans as floats, with NaN for each null."""
    if is_a(column, "pyarrow", "ChunkedArray"):
        return np.concatenate(
            [chunk.to_numpy(False) for chunk in column.cast("float64", False).chunks]
        )
    if is_a(column, "polars", "Series"):
        return column.cast(float).to_numpy()
    return column.to_numpy(float, na_value=np.nan)


def encode_with_gaps(column: Any, name: str, rows: int) -> Labels:
    """A frame's text column, in which a null is the level MISSING."""
    if not _nulls(part(column, slice(GAP_PROBE_ROWS))).any():
        try:
            return encode(column, name, rows)
        except InputError as error:
            if "bad_rows" not in vars(error):
                raise
    present = ~_nulls(column)
    if not present.any():
        return Labels(np.array([MISSING]), np.zeros(rows, np.uint8))
    if is_a(column, "pyarrow", "ChunkedArray") and str(column.type) == "string_view":
        column = column.cast("large_string")  # Arrow cannot filter views
    found = encode(column[present] if hasattr(column, "iloc") else column.filter(present), name)
    codes = np.full(rows, len(found.classes), code_type(len(found.classes) + 1))
    codes[present] = found.codes
    return Labels(np.append(found.classes.astype(object), [MISSING]), codes)


def _nulls(column: Any) -> np.ndarray:
    if is_a(column, "pyarrow", "ChunkedArray"):
        return arrow_numbers(column.is_null(nan_is_null=True)).view(np.bool_)
    if is_a(column, "polars", "Series"):
        return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()
    return column.isna().to_numpy()


@dataclass(frozen=True)
class _LazyColumn:
    """A column of numbers that is converted for NumPy a slice at a time."""

    column: Any
    convert: Callable[[Any], np.ndarray]

    def __getitem__(self, rows: slice) -> "_LazyColumn":
        return _LazyColumn(self.column[rows], self.convert)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.convert(self.column)


def as_one_block(columns: Sequence[Any]) -> np.ndarray | None:
    """A view of columns that lie evenly spaced in one array, as pandas often keeps them."""
    first = columns[0]
    if not all(
        type(column) is np.ndarray
        and column.base is not None
        and column.base is first.base
        and (column.dtype, column.strides) == (first.dtype, first.strides)
        for column in columns
    ):
        return None
    gaps = {b - a for a, b in pairwise(column.ctypes.data for column in columns)}
    if len(gaps) != 1:
        return None
    shape, strides = (len(first), len(columns)), (first.strides[0], gaps.pop())
    return np.lib.stride_tricks.as_strided(first, shape, strides, writeable=False)
