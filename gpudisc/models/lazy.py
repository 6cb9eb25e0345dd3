"""One result for each row of a Dask collection, as a Dask array."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import beside
from gpudisc.inputs.faults import shifted
from gpudisc.inputs.graphs import Graph


def lazily(score: Callable[[Any], Any], X: Any, empty: np.ndarray) -> Any:
    """`score` of each chunk of X, not yet computed. `empty` is its result for no rows."""
    graph = Graph()
    keys, known = graph.read(X, "X")
    lengths: list[Any] = known or [math.nan] * len(keys)
    if empty.dtype.kind in "biuf":
        empty = beside(empty, X._meta)
    name, columns, first = f"scores-{graph.token}", empty.shape[1:], 0
    for number, (key, rows) in enumerate(zip(keys, lengths, strict=True)):
        scored = graph.add("score", partial(_scored, score, empty, number, first), key)
        graph.tasks[name, number, *[0] * len(columns)] = graph.tasks.pop(scored)
        first += rows
    return da.Array(graph.layers(name), name, (tuple(lengths), *zip(columns)), meta=empty)


def _scored(score: Callable[[Any], Any], empty: Any, number: int, first: Any, chunk: Any) -> Any:
    try:
        return score(chunk) if len(chunk) else empty
    except InputError as error:
        if math.isnan(first):  # to count the rows before would make each chunk wait for them all
            raise type(error)(f"In partition {number}: {error}") from None
        raise shifted(error, first) from None
