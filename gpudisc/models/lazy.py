"""One result for each row of a Dask collection, as a Dask array."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import beside
from gpudisc.inputs.chunks import row_chunks, task
from gpudisc.inputs.faults import shifted


def lazily(score: Callable[[Any], Any], X: Any, empty: np.ndarray) -> Any:
    """`score` of each chunk of X, not yet computed. `empty` is its result for no rows."""
    chunks, lengths = row_chunks(X, "X")
    if empty.dtype.kind in "biuf":
        empty = beside(empty, X._meta)
    parts, first = [], 0
    for number, chunk in enumerate(chunks):
        rows = lengths[number] if lengths else math.nan
        scored = task("score", partial(_scored, score, empty, number, first), chunk)
        parts.append(da.from_delayed(scored, (rows, *empty.shape[1:]), meta=empty))
        first += rows  # type: ignore[assignment]
    return da.concatenate(parts)


def _scored(score: Callable[[Any], Any], empty: Any, number: int, first: Any, chunk: Any) -> Any:
    try:
        return score(chunk) if len(chunk) else empty
    except InputError as error:
        if math.isnan(first):  # to count the rows before would make each chunk wait for them all
            raise type(error)(f"In partition {number}: {error}") from None
        raise shifted(error, first) from None
