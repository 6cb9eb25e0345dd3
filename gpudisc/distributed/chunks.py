"""Dask collections as chunks of rows that line up, and passes over them."""

import copy
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, combinations, pairwise
from typing import Any

from gpudisc.distributed.graphs import Graph, Key
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import as_vector, check_length, combined, is_a, is_dask, shifted
from gpudisc.inputs.blocks import total
from gpudisc.inputs.frames import part


@dataclass(frozen=True)
class Chunk:
    """The same rows, at least one, of each input."""

    number: int
    rows: int
    values: dict[str, Any]


@dataclass(frozen=True)
class _Outcome:
    """The result of a pass over consecutive rows. Errors merge too, so all bad rows are counted."""

    rows: int = 0
    value: Any = None
    error: InputError | None = None
    aligned: bool = True
    index_gaps: dict[tuple[str, str], int] = field(default_factory=dict)  # see `_index_gaps`

    def __add__(self, later: "_Outcome") -> "_Outcome":
        gaps = {pair: self.index_gaps.get(pair, 0) + gap for pair, gap in later.index_gaps.items()}
        return replace(self._merged(later), index_gaps=self.index_gaps | gaps)

    def _merged(self, later: "_Outcome") -> "_Outcome":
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
    if not chunk.rows:
        return _Outcome()
    return replace(_attempt(chunk.rows, function, chunk), index_gaps=_index_gaps(chunk))


def _index_gaps(chunk: Chunk) -> dict[tuple[str, str], int]:
    """For each two pandas inputs whose indexes differ here, the difference of their hashes' sums.

    Over all chunks it adds up to zero if the indexes hold the same labels in different orders.
    """
    indexes = {
        name: value.index
        for name, value in chunk.values.items()
        if is_a(value, "pandas", "Series") or is_a(value, "pandas", "DataFrame")
    }
    pairs = [(a, b) for a, b in combinations(indexes, 2) if not indexes[a].equals(indexes[b])]
    sums = {name: _hash_sum(indexes[name]) for name in set().union(*pairs)}
    return {(a, b): sums[a] - sums[b] for a, b in pairs}


def _hash_sum(index: Any) -> int:
    from pandas.util import hash_pandas_object

    return int(hash_pandas_object(index).to_numpy().sum())


def _apply(function: Callable[[Chunk], Any], names: list[str], *arguments: Any) -> Any:
    return function(_chunk(names, *arguments))


class Chunks:
    """Inputs with the same rows, matched by position. Some may be in memory, or None."""

    def __init__(self, inputs: Mapping[str, Any]) -> None:
        self.graph = Graph()
        self._keys: dict[str, list[Key]] = {}
        self._lengths: dict[str, Any] = {}  # None where they are unknown
        in_memory = {}
        for name, value in inputs.items():
            if is_dask(value):
                self._keys[name], self._lengths[name] = self.graph.read(value, name)
            elif value is not None:
                in_memory[name] = value if hasattr(value, "__len__") else as_vector(value, name)
                self._keys[name], self._lengths[name] = [], [len(in_memory[name])]
        # Counting rows costs a pass, so assume that the chunks line up until one does not.
        if len(set(map(len, self._keys.values()))) > 1 or None not in self._lengths.values():
            self._align(in_memory)

    def _align(self, in_memory: Mapping[str, Any]) -> None:
        """Cut every input wherever any of them is cut."""
        if unknown := [name for name, lengths in self._lengths.items() if lengths is None]:
            graph = self.graph.branch()
            counted = [[graph.add("length", len, k) for k in self._keys[name]] for name in unknown]
            self._lengths.update(zip(unknown, graph.compute(counted), strict=True))
        starts = {name: [0, *accumulate(lengths)] for name, lengths in self._lengths.items()}
        rows = next(iter(starts.values()))[-1]
        for name in starts:
            if starts[name][-1] != rows:
                check_length(starts[name][-1], name, rows)
        cuts = {tuple(starts[name]) for name in starts if name not in in_memory}
        if len(cuts) > 1 and self.graph.shuffled_apart():
            raise InputError(
                f"{listed(starts)} come from separate joins or shuffles, so their rows may be in "
                "different orders. Give them as columns of one Dask frame, without .values, or "
                "call persist() on that frame first."
            )
        spans = [slice(*ends) for ends in pairwise(sorted(set().union(*starts.values())))]
        for name, keys in self._keys.items():
            self._keys[name] = [
                self.graph.hold(copy.copy(part(in_memory[name], span)))
                if name in in_memory
                else self._cut(keys, starts[name], span)
                for span in spans
            ]
            self._lengths[name] = [span.stop - span.start for span in spans]

    def _cut(self, keys: list[Key], starts: list[int], span: slice) -> Key:
        """A span of rows that lies in one chunk."""
        k = bisect_right(starts, span.start) - 1
        if span == slice(starts[k], starts[k + 1]):
            return keys[k]
        rows = slice(span.start - starts[k], span.stop - starts[k])
        return self.graph.add("rows", partial(part, rows=rows), keys[k])

    def _each(self, graph: Graph, name: str, run: Any, function: Any) -> list[Key]:
        names, rows = list(self._keys), enumerate(zip(*self._keys.values(), strict=True))
        return [graph.add(name, partial(run, function, names, k), *keys) for k, keys in rows]

    def fold(self, name: str, function: Callable[[Chunk], Any]) -> Any:
        """One pass: the sum of `function` over the chunks, or None if there are no rows."""
        graph = self.graph.branch()
        parts = self._each(graph, name, _visit, function)
        (outcome,) = graph.compute([graph.sum(parts)]) if parts else [_Outcome()]
        if not outcome.aligned:
            if None not in self._lengths.values():
                raise InputError(
                    "The chunks do not have the lengths that their Dask arrays declare, or change "
                    "from one pass to the next. Call compute_chunk_sizes() or persist() first."
                )
            self._align({})
            return self.fold(name, function)
        for (first, second), gap in outcome.index_gaps.items():
            if gap % 2**64 == 0:
                raise InputError(
                    f"The indexes of {first} and {second} hold the same labels in different "
                    "orders. If one was sorted or shuffled alone, take both from the same frame. "
                    "To match them by position, give one of them as an array, with .values."
                )
        if outcome.error:
            raise outcome.error
        return outcome.value

    def map(self, branch: Graph, name: str, function: Callable[[Chunk], Any]) -> list[Key]:
        """`function` of each chunk, as tasks in a branch. A `fold` must have checked the chunks."""
        return self._each(branch, name, _apply, function)
