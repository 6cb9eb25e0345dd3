"""Sampling weights and counts."""

from typing import Any

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, as_vector, namespace, refuse_missing, refuse_rows


def as_weights(value: Any, name: str, rows: int) -> Array | None:
    """Finite, non-negative float64 weights, one for each row; None stays None."""
    if value is None:
        return None
    weights = as_vector(value, name, rows)
    if weights.dtype.kind == "O":
        refuse_missing(np.array([item is None or str(item) == "<NA>" for item in weights]), name)
    try:
        if weights.dtype.kind not in "biufO":
            raise TypeError(weights.dtype)
        weights = namespace(weights).ascontiguousarray(weights, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not numeric. Give one number for each row.") from error
    if not (weights.min() >= 0 and weights.max() < np.inf):
        refuse_missing(weights != weights, name)
        refuse_rows(weights < 0, name, "negative", "Weights must be zero or more.")
        refuse_rows(weights == np.inf, name, "infinite", "Weights must be finite.")
    return weights


def as_counts(value: Any, rows: int) -> Array | None:
    """Whole numbers, as float64, that say how many rows each row stands for."""
    counts = as_weights(value, "counts", rows)
    if counts is not None:
        remedy = "Counts are whole numbers; pass other weights as sample_weight."
        refuse_rows(counts != namespace(counts).floor(counts), "counts", "fractional", remedy)
    return counts
