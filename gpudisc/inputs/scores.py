"""Scores, in a type that a backend can rank and that orders them exactly as given."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import (
    Array,
    as_array,
    as_vector,
    is_a,
    missing_objects,
    refuse_dask,
    refuse_missing,
    refuse_rows,
    to_host,
)
from gpudisc.inputs.counting import extremes

# For each kind and width, the narrowest type that backends rank and that holds every value.
_RANKED_AS = {
    **dict.fromkeys(["b1", "i1", "i2", "i4", "u1", "u2"], np.int32),
    **dict.fromkeys(["u4", "i8"], np.int64),
    **dict.fromkeys(["f2", "f4"], np.float32),
    "f8": np.float64,
}


@dataclass(frozen=True)
class Scores:
    """One score for each row. NaN is left for the backend, which finds it for free."""

    name: str
    values: Array  # float32, float64, int32 or int64
    levels: np.ndarray | None = None  # if `values` are places among these sorted, wider numbers

    def complete(self) -> "Scores":
        """These scores, once it is certain that none is NaN."""
        refuse_missing(self.values != self.values, self.name)
        return self


def as_scores(value: Any, name: str, rows: int) -> Scores:
    refuse_dask(value, name)
    if getattr(value, "shape", None) == (rows, 2):
        raise InputError(
            f"{name} has shape {value.shape}. Give one value for each row: from "
            "predict_proba(X), take the positive class's column, usually [:, 1]."
        )
    values = as_vector(_graded(value, name), name, rows)
    if isinstance(value, list | tuple) and values.dtype == float and _beyond_whole(values):
        values = np.array(value, object).ravel()  # a list's large integers would be rounded
    kind = values.dtype.kind
    if ranked_as := _RANKED_AS.get(f"{kind}{values.dtype.itemsize}"):
        return Scores(name, values.astype(ranked_as, copy=False))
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
    if getattr(dtype, "ordered", False):  # pandas
        refuse_dask(value, name)
        places, grades = np.asarray(getattr(value, "cat", value).codes), value.dtype.categories
    elif getattr(getattr(value, "type", None), "ordered", False):  # Arrow
        whole = value.combine_chunks() if hasattr(value, "chunks") else value
        places, grades = np.asarray(whole.indices), whole.dictionary
    else:
        return value
    refuse_missing(~(places >= 0), name)
    grades = np.asarray(grades)
    rising = grades.dtype.kind in "iuf" and (grades[1:] > grades[:-1]).all()
    return grades[places] if rising else places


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


def as_probabilities(value: Any, name: str, rows: int) -> Array:
    """A float32 or float64 in [0, 1] for each row."""
    scores = as_scores(value, name, rows)
    values = scores.values if scores.levels is None else scores.levels[scores.values].astype(float)
    low, high = extremes(values)
    if not 0 <= low <= high <= 1:
        scores.complete()
        remedy = "Give probabilities, which lie in [0, 1], and not scores or percentages."
        refuse_rows((values < 0) | (values > 1), name, "out-of-range", remedy)
    return values if values.dtype.kind == "f" else values.astype(float)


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
