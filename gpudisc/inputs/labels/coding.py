"""A column of labels from any library, sent to the quickest way of coding it.

`numbers` compares or counts where the labels are few or densely packed numbers, which is 2 to 25
times as fast as hashing. `hashing` does all else, with Arrow if the column is long.
"""

from typing import Any

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import (
    Array,
    arrow_numbers,
    as_vector,
    check_length,
    is_a,
    native,
    refuse_missing,
)
from gpudisc.inputs.labels.hashing import (
    code_arrow_text,
    code_fixed_width,
    code_items,
    code_objects,
    code_text,
    is_worth_arrow,
    sort_levels,
)
from gpudisc.inputs.labels.numbers import (
    Coded,
    code_by_sorting,
    code_whole,
    code_without_hashing,
)


def code_column(value: Any, name: str, rows: int | None) -> Coded:
    """The sorted labels that occur, and for each row a code that shares no memory with it."""
    if type(value) is not np.ndarray:
        value = only_column(value, name)
        for library, kinds, code in _COLUMNS:
            if any(is_a(value, library, kind) for kind in kinds):
                check_length(len(value), name, rows)
                return code(value, name)
    return _code_array(as_vector(value, name, rows), name)


def only_column(value: Any, name: str) -> Any:
    """A frame's one column; anything else as it is."""
    value = native(value)
    if is_a(value, "pandas", "DataFrame"):
        columns = [column for _, column in value.items()]
    elif is_a(value, "polars", "DataFrame"):
        columns = value.get_columns()
    elif is_a(value, "pyarrow", "Table") or is_a(value, "pyarrow", "RecordBatch"):
        columns = value.columns
    else:
        return value
    if len(columns) != 1:
        raise InputError(f"{name} has shape {value.shape}. Give one value for each row.")
    return columns[0]


def _code_array(values: Array, name: str) -> Coded:
    if not isinstance(values, np.ndarray):
        return code_whole(values, name)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    kind = values.dtype.kind
    if kind in "biuf" and values.itemsize <= 8:
        return _code_numbers(values, name)
    if kind in "mM":
        ticks, codes = _code_numbers(values.view(np.int64), name)
        return sort_levels(ticks.view(values.dtype), codes, name)
    if kind in "UST":
        return code_text(values, name)
    if kind == "O":
        return code_objects(values, name)
    refuse_missing(values != values, name)
    return code_by_sorting(values)


def _code_numbers(values: np.ndarray, name: str) -> Coded:
    classes, codes = code_without_hashing(values, name) or code_fixed_width(values)
    if classes[-1] != classes[-1]:  # NaN sorts last
        refuse_missing(values != values, name)
    return classes, codes


def _code_list(items: list[Any] | tuple[Any, ...], name: str) -> Coded:
    """NumPy would turn [1, "a"] into text and round integers past 2⁶³, so it sees numbers only."""
    if not isinstance(items[0], str | bytes):
        values = as_vector(items, name)
        kind = values.dtype.kind
        if kind not in "USf" or (kind == "f" and abs(values).max() < 2**53):
            return _code_array(values, name)
        items = as_vector(np.array(items, object), name).tolist()
    classes, codes = code_items(items, name)
    typed = np.array(classes.tolist())
    return typed if typed.tolist() == classes.tolist() else classes, codes


def _code_categories(categories: Any, indices: np.ndarray, name: str) -> Coded:
    """Rows that point into `categories`, which may be unused, unsorted or repeated."""
    used, codes = _code_numbers(indices, name)
    if used[0] < 0:
        refuse_missing(indices < 0, name)
    return sort_levels(np.asarray(categories.take(used)), codes, name)


def _code_pandas(series: Any, name: str) -> Coded:
    if isinstance(series.dtype, np.dtype):
        return _code_array(series.to_numpy(), name)
    array = getattr(series, "array", series)
    if is_a(array, "pandas", "Categorical"):
        return _code_categories(array.categories, array.codes, name)
    if is_a(array, "pandas.arrays", "ArrowExtensionArray"):
        return _code_arrow(array.__arrow_array__(), name)
    if is_a(array, "pandas.arrays", "NumpyExtensionArray"):
        return _code_array(np.asarray(array), name)
    if array.dtype.kind in "biuf":
        refuse_missing(np.asarray(array.isna()), name)
        return _code_array(np.asarray(array, getattr(array.dtype, "numpy_dtype", None)), name)
    indices, categories = array.factorize()  # times with a zone, periods, intervals
    return _code_categories(categories, indices, name)


def _code_polars(series: Any, name: str) -> Coded:
    if series.null_count():
        refuse_missing(series.is_null().to_numpy(), name)
    kind = series.dtype.base_type().__name__
    if kind in ("Categorical", "Enum"):
        _, codes = _code_numbers(series.to_physical().to_numpy(), name)
        present = series.unique()
        levels = np.array(present.to_list(), object)[present.to_physical().to_numpy().argsort()]
        return sort_levels(levels, codes, name)
    if kind in ("String", "Binary") and is_worth_arrow(len(series)):
        import pyarrow as pa

        return code_arrow_text(pa.chunked_array(series))
    if kind in ("String", "Binary", "Int128", "UInt128"):
        return code_items(series.to_list(), name)
    return _code_array(as_vector(series.to_numpy(), name), name)


def _code_arrow(column: Any, name: str) -> Coded:
    import pyarrow as pa

    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    if pa.types.is_dictionary(column.type):
        return _code_dictionaries(column, name)
    if column.null_count:
        refuse_missing(column.is_null(nan_is_null=True).to_numpy(), name)
    if str(column.type).removeprefix("large_").removesuffix("_view") in ("string", "binary"):
        return code_arrow_text(column)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return _code_numbers(arrow_numbers(column), name)
    if pa.types.is_boolean(column.type):
        return _code_numbers(arrow_numbers(column).view(np.bool_), name)
    return _code_array(column.to_numpy(), name)


def _code_dictionaries(column: Any, name: str) -> Coded:
    """Arrow's categories, where each chunk has its own dictionary, which may hold nulls."""
    import pyarrow as pa

    kind = column.type.value_type
    is_text = "string" in str(kind)  # for which NumPy's conversion would import pandas
    if column.null_count or any(chunk.dictionary.null_count for chunk in column.chunks):
        if is_text:  # Arrow cannot decode a dictionary of string views
            return code_items(column.to_pylist(), name)
        return _code_arrow(column.cast(kind), name)
    if column.num_chunks > 1:  # the merged dictionary may outgrow the indices' type
        column = column.cast(pa.dictionary(pa.int32(), kind))
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    levels = np.array(array.dictionary.to_pylist(), object) if is_text else array.dictionary
    return _code_categories(levels, np.from_dlpack(array.indices), name)


_COLUMNS = [
    ("builtins", ["list", "tuple"], _code_list),
    ("pandas", ["Series", "Index"], _code_pandas),
    ("pandas.api.extensions", ["ExtensionArray"], _code_pandas),
    ("polars", ["Series"], _code_polars),
    ("pyarrow", ["Array", "ChunkedArray"], _code_arrow),
]
