"""The labelled rows that a model is refitted on, read once for all of its fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.errors import InputError, argument, listed
from gpudisc.inputs.arrays import (
    Array,
    as_array,
    check_aligned,
    is_a,
    namespace,
    on_device,
    refuse_dask,
    to_device_of,
    to_host,
)
from gpudisc.inputs.blocks import Design, as_floats, is_block
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.features import Features, as_features
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import as_counts, as_weights
from gpudisc.inputs.schema import MISSING, Schema
from gpudisc.inputs.sources import Data
from gpudisc.models.moments import check_identifiers, check_size, summarise
from gpudisc.models.options import AS_GIVEN, Treatment


@dataclass(frozen=True)
class Rows:
    """The arrays lie where they were given, until `placed` gathers them."""

    features: Features  # with text coded; of the first problem, if there are several
    stack: Array | None  # (problems, rows, d), if X has an axis of problems
    classes: np.ndarray
    labels: Array
    sampling: Array | None
    counts: Array | None
    clusters: Array | None
    treatment: Treatment
    backend: str  # as the caller named it, which is what single fits are given

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any,
        counts: Any,
        cluster: Any,
        treatment: Treatment,
        backend: str,
    ) -> "Rows":
        check_aligned(X=X, y=y, sample_weight=sample_weight, counts=counts, cluster=cluster)
        refuse_dask(X, "X")
        stack = None
        if isinstance(X, list | tuple) or getattr(X, "ndim", 0) > 2:
            masked = is_a(X, "numpy.ma", "MaskedArray")
            X = X.astype(float).filled(np.nan) if masked else as_array(X, "X")
            if X.ndim > 3 or (X.ndim == 3 and not X.shape[2]):
                raise InputError(
                    f"X has shape {X.shape}. Give (rows, features), or (rows, features, problems) "
                    "with at least one problem."
                )
            if X.ndim == 3:
                as_features(X[:, :, 0])
                stack = (X if is_block(X) else as_floats(X, "X")).transpose(2, 0, 1)
        features = as_features(X if stack is None else stack[0], gaps=treatment.fills)
        labels, n = encode(y, "y", features.rows), features.rows
        if features.matrix is None:
            features = replace(features, columns=features.read(slice(0, n)).columns)
        return cls(
            features=features,
            stack=stack,
            classes=labels.classes,
            labels=labels.codes,
            sampling=as_weights(sample_weight, "sample_weight", n),
            counts=as_counts(counts, n),
            clusters=None if cluster is None else encode(cluster, "cluster", n).codes,
            treatment=treatment,
            backend=backend,
        )

    def placed(self, place: Callable[[Array], Array]) -> "Rows":
        """These rows with all their arrays where `place` puts them, on the host or on a GPU."""
        names = "stack", "labels", "sampling", "counts", "clusters"
        moved = {name: place(own) for name in names if (own := getattr(self, name)) is not None}
        if self.stack is not None:
            features = replace(self.features, matrix=moved["stack"][0])
        elif on_device(moved["labels"]):
            features = self.features.sent(place)
        else:
            features = replace(self.features, matrix=to_host(self.features.matrix))
        return replace(self, features=features, **moved)

    @cached_property
    def schema(self) -> Schema:
        """The features of a model that is fitted to every row. Workers are sent its fills."""
        design = self.features.read(slice(0, len(self.labels)))
        if self.stack is not None or not self._is_treated(design):
            return replace(design.schema, baseline=design.schema.has_text)
        given = self.features, self.labels, self.sampling, self.counts
        data = Data(*given, gaps=self.treatment.fills)
        moments = summarise(data, True, self.backend, treatment=self.treatment)
        return replace(moments.coded.schema, lenient=True)

    def _is_treated(self, design: Design) -> bool:
        if self.treatment != AS_GIVEN and design.schema.has_text:
            return True
        return self.treatment.fills and bool(design.with_gaps(None).schema.gaps)

    @property
    def has_made_features(self) -> bool:
        """Whether any feature stands for gaps or for rare levels."""
        schema = self.schema
        return bool(schema.gaps or schema.merged) or any(
            MISSING in (own or ()) for own in schema.levels
        )

    @cached_property
    def conditions(self) -> list[tuple[Array, np.ndarray, Any]]:
        """What a training set must hold to be given the same features as all the rows.

        Each has codes (columns, rows), and the fewest and most rows that each code may have.
        """
        schema, rare = self.schema, self.treatment.rare
        conditions: list[tuple[Array, np.ndarray, Any]] = []
        for j, levels in enumerate(schema.levels):
            if levels:
                column = self.features.columns[j]
                own = column.classes.tolist()
                merged = np.array(
                    [(j, level) in schema.merged or level not in levels for level in own]
                )
                # A level that is absent gets no slope, so it is scored as the baseline, as it
                # should be unless it is the baseline or there is a level for rare ones.
                least = np.where(
                    merged, 0, rare if rare > 1 else np.arange(len(own)) == merged.argmin()
                )
                most = np.where(merged, max(rare - 1, 0), np.inf)
                conditions.append((column.codes[None], least, most))
        if schema.gaps:
            conditions.append((self._gaps(list(schema.gaps)).view(np.uint8), np.ones(2), np.inf))
        return conditions

    def _gaps(self, places: list[int]) -> Array:
        """(places, rows): where those numeric columns have gaps."""
        features = self.features
        if features.matrix is None:
            columns = (as_floats(np.asarray(features.columns[j]), "X") for j in places)
            return np.array([np.isnan(column) for column in columns])
        matrix = features.matrix if is_block(features.matrix) else as_floats(features.matrix, "X")
        numeric = np.cumsum(np.logical_not(features.text)) - 1
        return namespace(matrix).isnan(matrix).T[to_device_of(matrix, numeric[places])]

    @cached_property
    def cells(self) -> Array:
        """Those features as numbers, (problems, rows, d)."""
        if self.stack is not None:
            return self.stack
        every = slice(0, len(self.labels))
        return self.features.read(every).under(self.schema).block(every)[None]

    def __getstate__(self) -> dict[str, Any]:
        # A worker makes the numbers again sooner than it could be sent them.
        return {name: value for name, value in vars(self).items() if name != "cells"}

    def weights(self, rows: Any, counts: Array | None) -> Array | None:
        """The weight of entries for those rows, each standing for `counts` copies."""
        return weighed(None if self.sampling is None else self.sampling[rows], counts)

    @cached_property
    def heaviest(self) -> float:
        """The largest sampling weight, in units of which products of weights stay in range."""
        return 1.0 if self.sampling is None else float(self.sampling.max())

    @cached_property
    def class_weights(self) -> np.ndarray:
        return self.class_totals(self.labels, self.weights(slice(None), self.counts))

    def class_totals(self, labels: Array, weights: Array | None) -> np.ndarray:
        return to_host(totals_by(labels, weights, len(self.classes)))

    def check_usable(self) -> None:
        """Refuse what would make every fit of any model fail."""
        if len(self.classes) < 2:
            raise InputError(
                f"{argument('y')} has only one class, {listed(self.classes.tolist())}. "
                "Give rows of two classes or more."
            )
        if weightless := self.classes[self.class_weights == 0].tolist():
            raise InputError(
                f"Every row of class {listed(weightless)} has a weight or count of zero. "
                "Give each class some weight, or drop its rows."
            )
        if self.clusters is not None and not self.clusters.any():
            raise InputError(
                f"{argument('cluster')} puts every row in a single cluster. Give two clusters or "
                "more, or leave it out."
            )

        rows = len(self.labels) if self.counts is None else float(self.counts.sum())
        check_size(self.schema, self.classes, 0)
        check_identifiers(self.schema, rows)

    def taken(self, problem: int, rows: Array, names: Sequence[str] | None = None) -> Features:
        """Some rows of one problem, with only the levels that they hold and any `names`."""
        return self._of_problem(problem).take(rows).select(names)

    def _of_problem(self, problem: int) -> Features:
        if self.stack is None:
            return self.features
        return replace(self.features, matrix=self.stack[problem])

    def refuse_if_not_finite(self, problem: int) -> None:
        cells = self.cells[problem]
        xp = namespace(cells)
        if (xp.isinf(cells) if self.treatment.fills else ~xp.isfinite(cells)).any():
            try:
                self._of_problem(problem).refuse_not_finite()
            except InputError as error:
                if self.stack is None:
                    raise
                raise replace(vars(error)["bad_rows"], name=f"X[:, :, {problem}]").error() from None


def weighed(sampling: Array | None, counts: Array | None) -> Array:
    """The product of those that are given, or None."""
    return counts if sampling is None else sampling if counts is None else counts * sampling
