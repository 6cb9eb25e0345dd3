"""A fitted projection."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.shared.dense import Linear
from gpudisc.inputs.schema import Schema
from gpudisc.models.scoring import score_rows
from gpudisc.projection.rows import Groups
from gpudisc.results import Result
from gpudisc.text import table


@dataclass(frozen=True, repr=False, eq=False)
class Projection(Result):
    """The directions that a search found, and a sample of the rows as they show them."""

    index: str
    classes: np.ndarray
    counts: np.ndarray  # (K,)
    features: list[str]
    components: np.ndarray  # (components, features), in the columns' units
    standardized: np.ndarray  # the same, for columns of unit spread within the classes
    index_values: np.ndarray  # (components,)
    _schema: Schema
    _view: Groups

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def view(self) -> list[np.ndarray]:
        """For each class, the projections of a sample of its rows: a few thousand in all."""
        return self._view.classes

    def transform(self, X: Any, backend: str = "auto") -> Any:
        """`X @ components.T`, where X lives. A frame's columns are matched by name."""
        count, width = self.components.shape
        scorer = Linear(np.zeros(width), self.components, np.zeros(count))
        return score_rows(X, self.schema, scorer, "raw", backend=backend, owner="ProjectionPursuit")

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The classes on the first two components, or their histograms on the only one."""
        from gpudisc.report import plots

        return plots.projection(self, ax, **options)

    def __str__(self) -> str:
        numbers = range(1, len(self.components) + 1)
        header = ["", *(f"{kind} {j}" for kind in ("component", "standardized") for j in numbers)]
        loadings = np.vstack([self.components, self.standardized]).T.tolist()
        rows = [[name, *row] for name, row in zip(self.features, loadings, strict=True)]
        values = [f"{self.index} index", *self.index_values.tolist(), *(None for _ in numbers)]
        return (
            f"Projection of {self.counts.sum():,} rows in {len(self.classes):,} classes\n"
            + table([*rows, [None] * len(header), values], header)
        )
