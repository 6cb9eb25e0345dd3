"""Dask collections as chunks of rows that line up, and passes over them.

This module imports Dask, so it is itself imported only once a Dask collection has been given.
"""

import copy
import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import numpy as np
from dask import delayed
from dask.delayed import Delayed

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import as_vector, check_length, is_a, is_dask
from gpudisc.inputs.blocks import total
from gpudisc.inputs.faults import combined, shifted
from gpudisc.inputs.frames import part
from gpudisc.threads import alone

FAN_IN = 4  # sums that a task adds: few, as each may hold a large model's covariances


def task(name: str, function: Callable[..., Any], *arguments: Any) -> Delayed:
    """A call in one thread, since Dask runs as many tasks at once as a worker has threads."""
    return delayed(alone)(function, *arguments, dask_key_name=f"{name}-{uuid4().hex}")


def summed(parts: Sequence[Delayed]) -> Delayed:
    """The sum of the parts, in a tree whose shape does not depend on the workers."""
    while len(parts) > 1:
        groups = (list(parts[k : k + FAN_IN]) for k in range(0, len(parts), FAN_IN))
        parts = [task("merge", total, group) for group in groups]
    return parts[0]


def row_chunks(value: Any, name: str) -> tuple[list[Delayed], list[int] | None]:
    """A collection's chunks of whole rows, and their lengths if those are known.

    The graph is left unoptimised. Two selections from one frame would otherwise each get their
    own copy of any join or shuffle, and the copies may order their rows differently.
    """
    if not is_a(value, "dask.array", "Array"):
        return value.to_delayed(optimize_graph=False), None
    if value.ndim not in (1, 2) or math.isnan(sum(value.shape[1:])):
        raise InputError(
            f"{name} has shape {value.shape}. Give rows, with a known number of columns."
        )
    grid = value.to_delayed(optimize_graph=False).reshape(value.numblocks[0], -1)
    beside = partial(np.concatenate, axis=1)
    chunks = [row[0] if len(row) == 1 else task("columns", beside, list(row)) for row in grid]
    return chunks, None if math.isnan(value.shape[0]) else list(value.chunks[0])


def no_rows(value: Any) -> Any:
    """An array or frame in memory with a collection's columns and types."""
    if is_a(value, "dask.array", "Array"):
        return np.empty((0, *value.shape[1:]), value.dtype)
    return value._meta


@dataclass(frozen=True)
class Chunk:
    """The same rows, at least one, of each input."""

    number: int
    rows: int
    values: dict[str, Any]


@dataclass(frozen=True)
class _Outcome:
    """What a pass made of consecutive rows. Errors add up too, to name the first and count all."""

    rows: int = 0
    value: Any = None
    error: InputError | None = None
    aligned: bool = True

    def __add__(self, later: "_Outcome") -> "_Outcome":
        rows = self.rows + later.rows
        if not (self.aligned and later.aligned):
            return _Outcome(aligned=False)
        if later.error:
            error = shifted(later.error, self.rows)
            return _Outcome(rows, error=combined(self.error, error) if self.error else error)
        if self.error:
            return _Outcome(rows, error=self.error)
        return _attempt(rows, total, [self.value, later.value])


def _attempt(rows: int, function: Callable[[Any], Any], argument: Any) -> _Outcome:
    try:
        return _Outcome(rows, function(argument))
    except InputError as error:
        return _Outcome(rows, error=error.with_traceback(None))


def _chunk(names: list[str], number: int, *values: Any) -> Chunk:
    return Chunk(number, len(values[0]), dict(zip(names, values, strict=True)))


def _visit(function: Callable[[Chunk], Any], names: list[str], *arguments: Any) -> _Outcome:
    chunk = _chunk(names, *arguments)
    if any(len(value) != chunk.rows for value in chunk.values.values()):
        return _Outcome(aligned=False)
    return _attempt(chunk.rows, function, chunk) if chunk.rows else _Outcome()


def _apply(function: Callable[[Chunk], Any], names: list[str], *arguments: Any) -> Any:
    return function(_chunk(names, *arguments))


class Chunks:
    """Inputs with the same rows, matched by position. Some may be in memory, or None."""

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        given = {name: value for name, value in inputs.items() if value is not None}
        self._names = list(given)
        self._chunks: dict[str, list[Any]] = {}
        self._lengths: dict[str, list[int] | None] = {}
        for name, value in given.items():
            if is_dask(value):
                self._chunks[name], self._lengths[name] = row_chunks(value, name)
            else:
                value = value if hasattr(value, "__len__") else as_vector(value, name)
                self._chunks[name], self._lengths[name] = [value], [len(value)]
        # Lengths cost a pass, so chunks are taken to line up until one is found that does not.
        alike = len(set(map(len, self._chunks.values()))) == 1
        if not (alike and None in self._lengths.values() and all(map(is_dask, given.values()))):
            self._align()

    def _align(self) -> None:
        """Cut every input wherever any of them is cut."""
        unknown = {
            name: [task("length", len, chunk) for chunk in self._chunks[name]]
            for name in self._names
            if self._lengths[name] is None
        }
        lengths: dict[str, Any] = self._lengths | (delayed(unknown).compute() if unknown else {})
        starts = {name: [0, *accumulate(lengths[name])] for name in self._names}
        rows = starts[self._names[0]][-1]
        for name in self._names[1:]:
            if starts[name][-1] != rows:
                check_length(starts[name][-1], name, rows)
        spans = list(pairwise(sorted(set().union(*starts.values()))))
        for name, chunks in self._chunks.items():
            self._chunks[name] = [_cut(chunks, starts[name], *span) for span in spans]
            self._lengths[name] = [stop - start for start, stop in spans]

    def _tasks(self, name: str, run: Callable[..., Any], function: Any) -> list[Delayed]:
        call = partial(run, function, self._names)
        rows = zip(*self._chunks.values(), strict=True)
        return [task(name, call, number, *values) for number, values in enumerate(rows)]

    def fold(self, name: str, function: Callable[[Chunk], Any]) -> Any:
        """One pass: the sum of `function` over the chunks, or None if there are no rows."""
        tasks = self._tasks(name, _visit, function)
        outcome = summed(tasks).compute() if tasks else _Outcome()
        if not outcome.aligned:
            if None not in self._lengths.values():
                raise InputError(
                    "The chunks do not have the lengths that their Dask arrays declare, or change "
                    "from one pass to the next. Call compute_chunk_sizes() or persist() first."
                )
            self._align()
            return self.fold(name, function)
        if outcome.error:
            raise outcome.error
        return outcome.value

    def map(self, name: str, function: Callable[[Chunk], Any], numbers: list[int]) -> list[Delayed]:
        """`function` of those chunks, not yet computed. A `fold` must have checked them."""
        tasks = self._tasks(name, _apply, function)
        return [tasks[number] for number in numbers]


def _cut(chunks: list[Any], starts: list[int], start: int, stop: int) -> Delayed:
    """The rows from `start` to `stop`, which lie in one chunk."""
    k = bisect_right(starts, start) - 1
    rows = slice(start - starts[k], stop - starts[k])
    if not isinstance(chunks[k], Delayed):
        return delayed(copy.copy(part(chunks[k], rows)), name=f"rows-{uuid4().hex}", traverse=False)
    if (start, stop) == (starts[k], starts[k + 1]):
        return chunks[k]
    return task("rows", partial(part, rows=rows), chunks[k])
