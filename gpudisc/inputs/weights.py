"""Sampling weights and counts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import (
    Array,
    as_vector,
    missing_objects,
    namespace,
    refuse_missing,
    refuse_rows,
)
from gpudisc.inputs.counting import each_chunk, extremes


def as_weights(value: Any, name: str, rows: int) -> Array | None:
    """Finite, non-negative float64 weights, one for each row; None stays None.

    They may share memory with `value`: copy them before keeping them.
    """
    if value is None:
        return None
    weights = _as_floats(as_vector(value, name, rows), name)
    if not _everywhere(_in_range, weights):
        refuse_missing(weights != weights, name)
        refuse_rows(weights < 0, name, "negative", "Weights must be zero or more.")
        refuse_rows(weights == np.inf, name, "infinite", "Weights must be finite.")
    return weights


def as_counts(value: Any, rows: int) -> Array | None:
    """Whole numbers, as float64, that say how many rows each row stands for."""
    counts = as_weights(value, "counts", rows)
    if counts is not None and not _everywhere(lambda part: not _fractional(part).any(), counts):
        remedy = "Counts are whole numbers; pass other weights as sample_weight."
        refuse_rows(_fractional(counts), "counts", "fractional", remedy)
    return counts


def _as_floats(values: Array, name: str) -> Array:
    try:
        if values.dtype.kind == "O":
            refuse_missing(missing_objects(values), name)
        if values.dtype.kind not in "biufO" or _holds_text(values):
            raise TypeError(values.dtype)
        return namespace(values).ascontiguousarray(values, dtype=np.float64)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not numeric. Give one number for each row.") from error


def _holds_text(values: Array) -> bool:
    """NumPy would read "1_0" as ten, where a column of text is more likely a mistake."""
    return values.dtype.kind == "O" and any(isinstance(item, str | bytes) for item in values)


def _everywhere(holds: Callable[[Array], bool], values: Array) -> bool:
    if isinstance(values, np.ndarray):
        return all(each_chunk(lambda rows: holds(values[rows]), len(values)))
    return holds(values)


def _in_range(weights: Array) -> bool:
    low, high = extremes(weights)
    return low >= 0 and high < np.inf


def _fractional(counts: Array) -> Array:
    return counts != namespace(counts).floor(counts)
