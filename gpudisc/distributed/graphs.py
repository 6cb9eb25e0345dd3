"""Dask's task graphs, and the chunks of a user's collections in them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
from dask.core import get_dependencies, subs
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import is_a
from gpudisc.inputs.blocks import total
from gpudisc.threads import alone

Key: TypeAlias = Any
"""Dask's name for the result of a task."""

FAN_IN = 4  # A task adds only this many sums, since each may hold large covariance matrices.


@dataclass
class Graph:
    """Tasks in one layer. `dask.delayed` makes a layer of each, at a cost that is quadratic."""

    tasks: dict[Key, Any] = field(default_factory=dict)
    sources: list[Any] = field(default_factory=list)  # a chunk of each collection read
    token: str = field(default_factory=lambda: uuid4().hex)

    def branch(self) -> "Graph":
        """A copy to which one pass adds its tasks, leaving this graph as it is."""
        return Graph(dict(self.tasks), list(self.sources))

    def add(self, name: str, function: Callable[..., Any], *arguments: Key) -> Key:
        """Add a task. It keeps to one thread, since Dask runs one in each of a worker's threads."""
        key = f"{name}-{self.token}", len(self.tasks)
        self.tasks[key] = partial(alone, function), *arguments
        return key

    def hold(self, value: Any) -> Key:
        return self.add("given", partial(_itself, value))

    def sum(self, parts: Sequence[Key]) -> Key:
        """Add the results up in a tree whose shape does not depend on the number of workers."""
        while len(parts) > 1:
            groups = (list(parts[k : k + FAN_IN]) for k in range(0, len(parts), FAN_IN))
            parts = [self.add("merge", total, group) for group in groups]
        return parts[0]

    def layers(self, name: str) -> HighLevelGraph:
        graph = HighLevelGraph.from_collections(name, self.tasks, self.sources)
        layers = {
            label: _with_ordered_shuffles(layer) if layer.is_materialized() else layer
            for label, layer in graph.layers.items()
        }
        return HighLevelGraph(layers, graph.dependencies)

    def shuffled_apart(self) -> bool:
        """Whether two of the collections each stand on a join or shuffle that the other lacks."""
        shuffles = [_shuffles(source.dask) for source in self.sources]
        return any(a - b and b - a for a in shuffles for b in shuffles)

    def compute(self, results: list[Any]) -> Any:
        """Compute a list of keys, or of lists of keys."""
        key = self.add("results", _itself, results)
        return Delayed(key, self.layers(key[0]), layer=key[0]).compute()

    def read(self, value: Any, name: str) -> tuple[list[Key], list[int] | None]:
        """A collection's chunks of whole rows, and their lengths if those are known.

        Its graph is left unoptimised. Two selections from one frame would otherwise each get
        their own copy of any join or shuffle, and the copies may order their rows differently.
        """
        chunks = value.to_delayed(optimize_graph=False)
        if not is_a(value, "dask.array", "Array"):
            self.sources.append(chunks[0])
            return [chunk.key for chunk in chunks], None
        if value.ndim not in (1, 2) or math.isnan(sum(value.shape[1:])):
            raise InputError(
                f"{name} has shape {value.shape}. Give rows, with a known number of columns."
            )
        self.sources.append(chunks.flat[0])
        grid = [[chunk.key for chunk in row] for row in chunks.reshape(len(chunks), -1)]
        join = partial(np.concatenate, axis=1)
        keys = [row[0] if len(row) == 1 else self.add("columns", join, row) for row in grid]
        return keys, None if math.isnan(value.shape[0]) else list(value.chunks[0])


def _itself(value: Any, *awaited: Any) -> Any:
    return value


def _name(key: Key) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _shuffles(tasks: Mapping[Key, Any]) -> set[str]:
    """The names of a graph's joins and shuffles, without the steps that Dask names at random."""
    return set(filter(re.compile(r"(\w+shuffle|\w*join\w*)-").match, set(map(_name, tasks))))


def _with_ordered_shuffles(layer: Any) -> Any:
    """The layer, with each shuffle through the disk writing its partitions one after another.

    Such a shuffle otherwise orders rows by which thread comes first. `frame[["x"]].values` and
    `frame["y"].values` each hold a copy of it, so their rows would not match. Dask's other
    shuffles keep their order already.
    """
    writes = [k for k in layer if isinstance(k, tuple) and k[0].startswith("shuffle-partition-")]
    if not writes:
        return layer
    tasks = dict(layer)
    for name, number in writes:
        task, turn = tasks[name, number], (f"turn-{name}", number)
        if (name, number - 1) in tasks and turn not in tasks:
            (store,) = (k for k in get_dependencies(tasks, task=task) if "zpartd" in _name(k))
            tasks[turn] = _itself, store, (name, number - 1)
            legacy = isinstance(task, tuple)
            tasks[name, number] = (
                subs(task, store, turn) if legacy else task.substitute({store: turn})
            )
    return tasks


def no_rows(value: Any) -> Any:
    """An array or frame in memory with a collection's columns and types."""
    if is_a(value, "dask.array", "Array"):
        return np.empty((0, *value.shape[1:]), value.dtype)
    return value._meta
