"""Labelled rows in memory, as the models take them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.sending import Sender
from gpudisc.backends.shared.dense import Output
from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import Array, namespace
from gpudisc.inputs.blocks import Design, total
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.features import Features
from gpudisc.inputs.frames import as_one_block
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.sample import product
from gpudisc.inputs.schema import Schema, check_levels
from gpudisc.inputs.sources import Batch
from gpudisc.models.scoring import Model
from gpudisc.threads import parallel_map

Column: TypeAlias = np.ndarray | Labels


@dataclass(frozen=True)
class Dataset:
    """Rows whose cells have been checked: a feature is finite, or NaN or `MISSING` in a gap."""

    columns: dict[str, Column]
    labels: Labels
    weights: Array | None = None
    counts: Array | None = None
    clusters: Array | None = None

    def __len__(self) -> int:
        return len(self.labels.codes)

    def size(self, mask: Array | None = None) -> int:
        """How many rows these stand for, or those in `mask`."""
        if self.counts is not None:
            return int((self.counts if mask is None else self.counts[mask]).sum())
        return len(self) if mask is None else int(namespace(mask).count_nonzero(mask))

    def count_clusters(self, mask: Array | None = None) -> int:
        """The clusters that have any weight, or any in the rows of `mask`; 0 without clusters."""
        if self.clusters is None:
            return 0
        rows = slice(None) if mask is None else namespace(mask).flatnonzero(mask)
        weights = product(*(None if w is None else w[rows] for w in (self.weights, self.counts)))
        return int((totals_by(self.clusters[rows], weights) > 0).sum())

    @property
    def weighting(self) -> dict[str, Any]:
        """The weights, counts and clusters, as the keywords that every statistic takes."""
        return {"sample_weight": self.weights, "counts": self.counts, "cluster": self.clusters}

    def is_class(self, label: Any) -> Array:
        """Which rows are of that class."""
        classes, codes = self.labels.classes.tolist(), self.labels.codes
        if label in classes:
            return codes == classes.index(label)
        return namespace(codes).zeros(len(codes), bool)

    def take(self, rows: Array) -> "Dataset":
        """The rows with those numbers, and only the classes and levels that they have."""
        floats = [name for name, c in self.columns.items() if getattr(c, "dtype", 0) == np.float64]
        # The float columns share one array, so that the backends can read them without a copy.
        places = dict(zip(floats, np.empty((len(floats), len(rows))), strict=True))

        def part(values: Any, out: np.ndarray | None = None) -> Any:
            if isinstance(values, Labels):
                return values.take(rows)
            return None if values is None else values.take(rows, out=out, mode="clip")

        parts = parallel_map(lambda c: part(self.columns[c], places.get(c)), list(self.columns))
        others = map(part, (self.labels, self.weights, self.counts, self.clusters))
        return Dataset(dict(zip(self.columns, parts, strict=True)), *others)

    def divide(self, held: Array) -> tuple["Dataset", "Dataset"]:
        """The training rows, and the test rows that the mask `held` marks."""
        xp = namespace(held)
        return self.take(xp.flatnonzero(~held)), self.take(xp.flatnonzero(held))

    def design(self, features: Sequence[str]) -> Design:
        return design_of({name: self.columns[name] for name in features}, len(self))

    def batch(self, features: Sequence[str]) -> "DatasetBatch":
        rows = replace(self, columns={name: self.columns[name] for name in features})
        return DatasetBatch(self.design(features), self.labels, self.weights, self.counts, rows)

    def source(self, features: Sequence[str]) -> "Batches":
        batch = self.batch(features)
        return Batches(lambda: [batch])

    def sent(self, send: Sender) -> "Dataset":
        """These rows on the GPU, once `send` has agreed that their job belongs there."""
        values = list(self.columns.values())
        matrix, text = as_one_block(values), [isinstance(c, Labels) for c in values]
        columns = values if matrix is None else []
        table = Features(len(self), tuple(self.columns), matrix, columns, text).sent(send)
        labels = Labels(self.labels.classes, send(self.labels.codes))
        return SentDataset.of(table, labels, *map(send, (self.weights, self.counts, self.clusters)))


@dataclass(frozen=True, kw_only=True)
class SentDataset(Dataset):
    """Rows on a GPU, where the numeric columns are read and moved as one matrix."""

    table: Features  # of which `columns` are views

    @classmethod
    def of(cls, table: Features, labels: Labels, *weighting: Array | None) -> "SentDataset":
        columns = dict(zip(table.names or (), table.columns or table.matrix.T, strict=True))
        return cls(columns, labels, *weighting, table=table)

    def take(self, rows: Array) -> "Dataset":
        weighting = (None if own is None else own[rows] for own in self.weighting.values())
        table = self.table.select(list(self.columns)).take(rows)
        return self.of(table, self.labels.take(rows), *weighting)

    def design(self, features: Sequence[str]) -> Design:
        table = self.table.select(features)
        return replace(super().design(features), matrix=table.matrix, columns=table.columns)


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


def features_of(design: Design) -> Features:
    text = [levels is not None for levels in design.schema.levels]
    return Features(design.rows, design.schema.names, design.matrix, design.columns, text)


def score_design(model: Model, design: Design, output: Output, backend: str) -> Array:
    """A model's `output` for each row, where the rows are."""
    return model.compared(features_of(design), output, backend=backend)
