"""Labelled rows to fit on, a batch at a time. A model sees only `BatchSource.fold`."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import (
    Array,
    as_vector,
    check_aligned,
    check_length,
    is_dask,
    on_device,
    to_device_of,
)
from gpudisc.inputs.blocks import Design, total
from gpudisc.inputs.features import as_features, read_part
from gpudisc.inputs.labels.classes import Labels, encode
from gpudisc.inputs.sample import as_counts, as_weights
from gpudisc.inputs.schema import Schema

Sum = TypeVar("Sum")

KEPT_BYTES = 2**24  # of codes and weights, kept from one pass to the next


@dataclass(frozen=True)
class Batch:
    """Some rows, at least one, with their own classes and levels."""

    design: Design
    labels: Labels
    sample_weight: Array | None
    counts: Array | None

    @property
    def weights(self) -> Array | None:
        if self.sample_weight is None or self.counts is None:
            return self.counts if self.sample_weight is None else self.sample_weight
        return self.sample_weight * to_device_of(self.sample_weight, self.counts)

    def under(self, schema: Schema) -> Design:
        """The rows with the features of a fit to them, which left out those of weight zero."""
        if schema.fills and (weights := self.weights) is not None and not weights.all():
            schema = replace(schema, lenient=True)
        return self.design.under(schema, any_level=True)


class BatchSource(Protocol):
    def fold(self, function: Callable[[Batch], Sum]) -> Sum | None:
        """One pass: the sum of `function` over the batches, or None if there are no rows."""


def _require_target(y: Any) -> None:
    if y is None:
        raise InputError(
            "This call requires y to be passed, but the target y is None. Give each row's label."
        )


class Data:
    """X, y and their weights in memory. There may be no rows. Beside X on a GPU, y may be coded."""

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        counts: Any = None,
        *,
        schema: Schema | None = None,
        owner: str = "the model",
        gaps: bool = False,
    ) -> None:
        check_aligned(X=X, y=y, sample_weight=sample_weight, counts=counts)
        self.features = as_features(X, schema, owner, gaps)
        _require_target(y)
        weights = (sample_weight is not None) + (counts is not None)
        numeric = isinstance(dtype := getattr(y, "dtype", None), np.dtype) and dtype.kind in "biuf"
        self._slabs = self.features.slabs(weights, numeric)
        self._given = {"y": y, "sample_weight": sample_weight, "counts": counts}
        for name, value in self._given.items():
            if value is not None and len(self._slabs) != 1:  # a lone slab is checked when read
                if not hasattr(value, "__len__") or isinstance(value, str | dict | set):
                    self._given[name] = value = as_vector(value, name)
                if len(value) or self.features.rows:
                    check_length(len(value), name, self.features.rows)
        self._room = KEPT_BYTES // (1 + sum(self.features.text) + 8 * weights)
        self._kept: dict[int, Batch] = {}

    def _read(self, rows: slice) -> Batch:
        def read(name: str, convert: Callable[..., Any]) -> Any:
            value = self._given[name]
            return None if value is None else read_part(convert, value, rows, self.features.rows)

        y = self._given["y"]
        labels = y if isinstance(y, Labels) else read("y", partial(encode, name="y"))
        weights = read("sample_weight", partial(as_weights, name="sample_weight"))
        return Batch(self.features.read(rows), labels, weights, read("counts", as_counts))

    def sent(self, send: Callable[[Array], Array]) -> "Data":
        """These rows on a GPU, for a job of several passes, if they are one array that is sent.

        Labels and weights also follow an array that is there already.
        """
        matrix, rows = self.features.matrix, slice(0, self.features.rows)
        if not (rows.stop and self.features.is_whole) or not on_device(there := send(matrix)):
            return self
        moved = copy(self)
        moved.features, moved._slabs = replace(self.features, matrix=there), [rows]
        batch = (self._kept.get(0) if there is matrix else None) or moved._read(rows)
        columns = batch.labels.codes, batch.sample_weight, batch.counts
        codes, *weights = (to_device_of(there, send(column)) for column in columns)
        moved._kept = {0: Batch(batch.design, Labels(batch.labels.classes, codes), *weights)}
        return moved

    def batches(self) -> Iterator[tuple[slice, Batch]]:
        for rows in self._slabs:
            batch = self._kept.get(rows.start) or self._read(rows)
            if rows.stop <= self._room or len(self._slabs) == 1:
                self._kept[rows.start] = batch
            yield rows, batch

    def fold(self, function: Callable[[Batch], Sum]) -> Sum | None:
        try:
            return total(function(batch) for _, batch in self.batches())
        except ArithmeticError:  # a backend's NotFinite
            self.features.refuse_not_finite()


def as_source(X: Any, y: Any, sample_weight: Any, counts: Any, **how: Any) -> BatchSource:
    """A user's rows, in memory or on Dask. `how` holds the options of `Data`."""
    if is_dask(X, y, sample_weight, counts):
        from gpudisc.distributed.models import Partitions

        _require_target(y)
        return Partitions({"X": X, "y": y, "sample_weight": sample_weight, "counts": counts}, **how)
    return Data(X, y, sample_weight, counts, **how)
