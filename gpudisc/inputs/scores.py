"""Scores, in a type that a backend can rank and that orders them exactly as given."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import (
    Array,
    as_array,
    as_vector,
    is_a,
    is_bfloat16,
    missing_objects,
    on_device,
    refuse_dask,
    refuse_missing,
    refuse_rows,
    to_host,
)
from gpudisc.inputs.labels.coding import only_column
from gpudisc.inputs.labels.numbers import extremes
from gpudisc.inputs.options import exact_number

# For each kind and width, the narrowest type that backends rank and that holds every value.
_RANKED_AS = {
    **dict.fromkeys(["b1", "i1", "i2", "i4", "u1", "u2"], np.int32),
    **dict.fromkeys(["u4", "i8"], np.int64),
    **dict.fromkeys(["f2", "f4"], np.float32),
    "f8": np.float64,
}
_FLOAT_TYPES = {"f2": "float16", "f4": "float32", "f8": "float64"}
_LARGEST = {name: float(np.finfo(name).max) for name in _FLOAT_TYPES.values()} | {"bfloat16": 3e38}


@dataclass(frozen=True)
class Scores:
    """One score for each row. NaN is left for the backend, which finds it for free."""

    name: str
    values: Array  # float32, float64, int32 or int64
    levels: np.ndarray | None = None  # if `values` are places among these sorted, wider numbers
    float_type: str | None = None  # as given: "bfloat16", "float16", "float32" or "float64"

    def complete(self) -> "Scores":
        """These scores, once it is certain that none is NaN."""
        refuse_missing(self.values != self.values, self.name)
        return self


def ranked_type(dtype: np.dtype) -> Any:
    """The type in which backends rank such numbers, or None if none holds them all."""
    return _RANKED_AS.get(f"{dtype.kind}{dtype.itemsize}")


def as_scores(value: Any, name: str, rows: int, batched: bool = False) -> Scores:
    """If `batched`, a narrow type on a device is left for `ScoreColumns` to widen."""
    refuse_dask(value, name)
    if getattr(value, "shape", None) == (rows, 2):
        raise InputError(
            f"{name} has shape {value.shape}. Give one value for each row: from "
            "predict_proba(X), take the positive class's column, usually [:, 1]."
        )
    if type(value) is not np.ndarray:
        value = _graded(only_column(value, name), name)
    values = as_vector(value, name, rows)
    if isinstance(value, list | tuple) and values.dtype == float and _beyond_whole(values):
        values = np.array(value, object).ravel()  # a list's large integers would be rounded
    kind = values.dtype.kind
    if ranked_as := _RANKED_AS.get(code := f"{kind}{values.dtype.itemsize}"):
        float_type = "bfloat16" if code == "f4" and is_bfloat16(value) else _FLOAT_TYPES.get(code)
        if not (batched and on_device(values)):
            values = values.astype(ranked_as, copy=False)
        return Scores(name, values, None, float_type)
    if kind not in "ufO":
        what = {"M": "dates", "m": "durations", "c": "complex numbers"}.get(kind, "text")
        raise InputError(f"{name} holds {what}. Convert it to real numbers, one for each row.")
    if kind == "O":
        values = _python_numbers(values, name)
    refuse_missing(values != values, name)
    levels, places = np.unique(values, return_inverse=True)
    return Scores(name, places.astype(np.int64, copy=False), to_host(levels))


def _graded(value: Any, name: str) -> Any:
    """Ordered categories as their places from 0, or as themselves if they are rising numbers."""
    dtype = getattr(value, "dtype", None)
    if is_a(dtype, "polars", "Enum"):
        return value.to_physical()
    if getattr(getattr(dtype, "pyarrow_dtype", None), "ordered", False):  # pandas, on Arrow
        value = getattr(value, "array", value).__arrow_array__()
    if getattr(dtype, "ordered", False):  # pandas
        places, grades = np.asarray(getattr(value, "cat", value).codes), value.dtype.categories
    elif getattr(getattr(value, "type", None), "ordered", False) and len(value):  # Arrow
        places, grades = _arrow_grades(getattr(value, "chunks", [value]), name)
    else:
        return value
    refuse_missing(~(places >= 0), name)
    grades = np.asarray(grades)
    rising = grades.dtype.kind in "iuf" and (grades[1:] > grades[:-1]).all()
    return grades[places] if rising else places


def _arrow_grades(chunks: list[Any], name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place, or −1 for a null, among the grades of all the chunks' dictionaries."""
    dictionaries = [chunk.dictionary.to_pylist() for chunk in chunks]
    grades = merged_order(([g for g in each if g is not None] for each in dictionaries), name)
    place = {grade: k for k, grade in enumerate(grades)}
    parts = []
    for chunk, dictionary in zip(chunks, dictionaries, strict=True):
        places = np.array([*(place.get(grade, -1) for grade in dictionary), -1], np.int32)
        parts.append(places[np.asarray(chunk.indices.cast("int64").fill_null(-1))])
    numeric = np.asarray(chunks[0].dictionary.drop_null()).dtype
    return np.concatenate(parts), np.array(grades, numeric if numeric.kind in "iuf" else object)


def merged_order(orders: Iterable[Sequence[Any]], name: str) -> list[Any]:
    """The one order of categories that agrees with each chunk's; refused if none or several do."""
    remedy = "Give the whole column one ordered type that lists every category."
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for order in orders:
        for grade in order[:1]:
            sorter.add(grade)
        for lower, higher in pairwise(order):
            sorter.add(higher, lower)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            f"The chunks of {name} put the categories {listed(error.args[1][:-1])} in different "
            f"orders. {remedy}"
        ) from None
    grades = []
    while ready := sorter.get_ready():
        if len(ready) > 1:
            raise InputError(
                f"The chunks of {name} have different categories, and none gives the order of "
                f"{listed(ready)}. {remedy}"
            )
        grades.append(ready[0])
        sorter.done(*ready)
    return grades


def _beyond_whole(values: np.ndarray) -> bool:
    size = np.abs(values)
    return bool(((size >= 2**53) & (size <= 2**64)).any())


def _python_numbers(values: np.ndarray, name: str) -> np.ndarray:
    items = [item.item() if isinstance(item, np.generic) else item for item in values]
    other = np.array([not isinstance(item, Real | Decimal) for item in items])
    if other.any():
        refuse_missing(missing_objects(values), name)
        refuse_rows(other, name, "non-numeric", "Give one number for each row.")
    return np.array(items, object)


def as_probabilities(value: Any, name: str, rows: int) -> Scores:
    """A float32 or float64 in [0, 1] for each row."""
    scores = as_scores(value, name, rows)
    values = scores.values if scores.levels is None else scores.levels[scores.values].astype(float)
    low, high = extremes(values)
    if not 0 <= low <= high <= 1:
        scores.complete()
        remedy = "Give probabilities, which lie in [0, 1], and not scores or percentages."
        refuse_rows((values < 0) | (values > 1), name, "out-of-range", remedy)
    values = values if values.dtype.kind == "f" else values.astype(float)
    return Scores(name, values, None, scores.float_type)


def read_threshold(threshold: Any, float_type: str | None, score: Any = None) -> Any:
    """A threshold as the exact number that `score`, a Python number, is to be compared with.

    A Python number is rounded to the scores' `float_type`, as NumPy would round it, so that 0.7
    meets a float32 0.7. A float is read by its digits beside a Decimal or a Fraction.
    """
    number = exact_number(threshold, "threshold")
    if type(score) in (Decimal, Fraction) and isinstance(number, float):
        return type(score)(str(number)) if math.isfinite(number) else number
    if float_type is None or hasattr(threshold, "dtype"):
        return number
    if abs(number) > _LARGEST[float_type]:
        return number
    if float_type == "bfloat16":  # which keeps 8 significant bits
        fraction, exponent = math.frexp(number)
        return math.ldexp(round(256 * fraction), exponent - 8)
    return np.dtype(float_type).type(float(number)).item()


def named_columns(value: Any, name: str, rows: int | None = None) -> dict[Any, Any] | None:
    """The columns of a mapping or frame by name, or of a matrix by number; None for a vector."""
    if isinstance(value, Mapping):
        columns = dict(value)
    elif len(getattr(value, "shape", ())) == 2 and hasattr(value, "columns"):
        names = list(getattr(value, "column_names", value.columns))
        columns = {column: value[column] for column in names}
        if len(columns) < len(names):
            raise InputError(f"The columns of {name} ({listed(names)}) repeat a name. Rename one.")
    elif getattr(value, "ndim", 2) == 2 and (matrix := as_array(value, name)).ndim == 2:
        if len(matrix) != rows == matrix.shape[1]:
            raise InputError(
                f"{name} has a row for each score, {matrix.shape}, where a column is needed. Give "
                'a mapping of names, as in {"a": a, "b": b}, or transpose it.'
            )
        columns = dict(enumerate(matrix.T))
    else:
        return None
    if not columns:
        raise InputError(f"{name} has no columns. Give at least one.")
    return columns
