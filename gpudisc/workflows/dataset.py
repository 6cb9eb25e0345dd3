"""Labelled rows in memory, as the models take them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.sending import Sender, demands_gpu
from gpudisc.backends.shared.dense import Output
from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import to_device_of, to_host
from gpudisc.inputs.blocks import Design, total
from gpudisc.inputs.features import Features
from gpudisc.inputs.frames import as_one_block
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import Schema, check_levels
from gpudisc.inputs.sources import Batch
from gpudisc.models.scoring import Model
from gpudisc.tables.parsing.labels import drop_unused_classes
from gpudisc.threads import parallel_map

Column: TypeAlias = np.ndarray | Labels


@dataclass(frozen=True)
class Dataset:
    """Rows whose cells have been checked: a feature is finite, or NaN or `MISSING` in a gap."""

    columns: dict[str, Column]
    labels: Labels
    weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    clusters: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels.codes)

    def size(self, mask: np.ndarray | None = None) -> int:
        """How many rows these stand for, or those in `mask`."""
        if self.counts is not None:
            return int((self.counts if mask is None else self.counts[mask]).sum())
        return len(self) if mask is None else int(np.count_nonzero(mask))

    def count_clusters(self) -> int | None:
        """The clusters that have any weight, or None without clusters."""
        if self.clusters is None:
            return None
        weights = [values for values in (self.weights, self.counts) if values is not None]
        present = np.logical_and.reduce([values > 0 for values in weights]) if weights else None
        return int(np.count_nonzero(np.bincount(self.clusters, present)))

    @property
    def weighting(self) -> dict[str, Any]:
        """The weights, counts and clusters, as the keywords that every statistic takes."""
        return {"sample_weight": self.weights, "counts": self.counts, "cluster": self.clusters}

    def is_class(self, label: Any) -> np.ndarray:
        """Which rows are of that class."""
        classes = self.labels.classes.tolist()
        return self.labels.codes == (classes.index(label) if label in classes else -1)

    def take(self, rows: np.ndarray) -> "Dataset":
        """The rows with those numbers, and only the classes and levels that they have."""
        floats = [name for name, c in self.columns.items() if getattr(c, "dtype", 0) == np.float64]
        # The float columns share one array, so that the backends can read them without a copy.
        places = dict(zip(floats, np.empty((len(floats), len(rows))), strict=True))

        def part(values: Any, out: np.ndarray | None = None) -> Any:
            if isinstance(values, Labels):
                return drop_unused_classes(values.classes, values.codes.take(rows))
            return None if values is None else values.take(rows, out=out, mode="clip")

        parts = parallel_map(lambda c: part(self.columns[c], places.get(c)), list(self.columns))
        others = map(part, (self.labels, self.weights, self.counts, self.clusters))
        return Dataset(dict(zip(self.columns, parts, strict=True)), *others)

    def divide(self, held: np.ndarray) -> tuple["Dataset", "Dataset"]:
        """The training rows, and the test rows that the mask `held` marks."""
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))

    def design(self, features: Sequence[str]) -> Design:
        return design_of({name: self.columns[name] for name in features}, len(self))

    def batch(self, features: Sequence[str]) -> "DatasetBatch":
        rows = replace(self, columns={name: self.columns[name] for name in features})
        return DatasetBatch(self.design(features), self.labels, self.weights, self.counts, rows)

    def source(self, features: Sequence[str], backend: str = "auto") -> "Batches":
        """The rows, which are sent to the GPU once for all their models, if `sent` sends them."""
        batch = self.batch(features)
        if (design := sent(batch.design, backend)) is not batch.design:
            there = partial(to_device_of, design.matrix)
            labels = Labels(self.labels.classes, there(self.labels.codes))
            batch = DatasetBatch(
                design, labels, there(self.weights), there(self.counts), batch.rows
            )
        return Batches(lambda: [batch])


@dataclass(frozen=True)
class DatasetBatch(Batch):
    """A batch that keeps its `Dataset`, so that it can be split."""

    rows: Dataset


@dataclass(frozen=True)
class Batches:
    """A source of rows for the models. Each call of `start` gives all of them."""

    start: Callable[[], Any]

    def fold(self, function: Callable[[Batch], Any]) -> Any:
        try:
            return total(map(function, self.start()))
        except NotFinite:
            raise InputError(
                "Some values are so large that the arithmetic overflows. Rescale their columns."
            ) from None


def design_of(columns: dict[str, Column], rows: int) -> Design:
    """Columns of numbers and of levels, ready to be made into blocks."""
    values = list(columns.values())
    levels = tuple(tuple(c.classes.tolist()) if isinstance(c, Labels) else None for c in values)
    for name, seen in zip(columns, levels, strict=True):
        check_levels(len(seen or ()), f"column {quoted(name)}")
    matrix = as_one_block(values)
    return Design(Schema(tuple(columns), levels), rows, matrix, values if matrix is None else [])


def sent(design: Design, backend: str) -> Design:
    """Rows on the GPU, if that backend is named and they are one array that fits there."""
    if not (demands_gpu(backend) and design.is_whole):
        return design
    send = Sender.of_features(backend, "moments", design.schema.width, 1)
    return replace(design, matrix=send(design.matrix))


def score_design(model: Model, design: Design, output: Output, backend: str) -> np.ndarray:
    """A model's `output` for each row."""
    text = [levels is not None for levels in design.schema.levels]
    features = Features(design.rows, design.schema.names, design.matrix, design.columns, text)
    return to_host(model.compared(features, output, backend=backend))
