"""The models on Dask collections: rows to fit on, and one lazy result for each row."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from gpudisc.distributed.chunks import Chunk, Chunks
from gpudisc.distributed.graphs import Graph
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import shifted, to_device_of
from gpudisc.inputs.sources import Batch, Data, Sum


class Partitions:
    """The arguments of `Data`, of which some are Dask collections. A task folds each chunk."""

    remote = True

    def __init__(self, inputs: dict[str, Any], **how: Any) -> None:
        self._chunks, self._how = Chunks(inputs), how

    def fold(self, function: Callable[[Batch], Sum]) -> Sum | None:
        return self._chunks.fold("fit", partial(_fold_chunk, function, self._how))


def _fold_chunk(function: Callable[[Batch], Sum], how: dict[str, Any], chunk: Chunk) -> Sum | None:
    return Data(**chunk.values, **how).fold(function)


def lazily(score: Callable[[Any], Any], X: Any, empty: np.ndarray) -> Any:
    """`score` of each chunk of X, not yet computed. `empty` is its result for no rows."""
    graph = Graph()
    keys, known = graph.read(X, "X")
    lengths: list[Any] = known or [math.nan] * len(keys)
    if empty.dtype.kind in "biuf":
        empty = to_device_of(X._meta, empty)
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
