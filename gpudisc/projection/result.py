"""A fitted projection."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.shared.dense import Linear
from gpudisc.inputs.arrays import Array
from gpudisc.inputs.schema import Schema
from gpudisc.models.scoring import score_rows
from gpudisc.projection.rows import ClassRows
from gpudisc.results import Columns, TableResult, columns_by_label
from gpudisc.text import cell, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Projection(TableResult):
    """The directions that a search found, and a sample of the rows as they show them.

    Attributes
    ----------
    index : str
        The name of the index.
    classes, counts : ndarray of shape (K,)
        The sorted labels and their numbers of rows.
    features : list of str
        The names of the d features.
    components, standardized : ndarray of shape (n_components, d)
        The loadings, in the columns' units and for columns of unit spread within the classes.
    index_values : ndarray of shape (n_components,)
        The value of the index at each component.

    Examples
    --------
    >>> import gpudisc as gd
    >>> X, y = [[0, 1], [2, -1], [0, -1], [2, 1], [5, 1], [5, -1]], [0, 0, 0, 0, 1, 1]
    >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y).summary()
    >>> view.index, view.standardized.round(3).tolist()
    ('fisher', [[1.0, 0.0]])
    """

    index: str
    classes: np.ndarray
    counts: np.ndarray
    features: list[str]
    components: np.ndarray
    standardized: np.ndarray
    index_values: np.ndarray
    _schema: Schema
    _view: ClassRows

    @property
    def view(self) -> list[np.ndarray]:
        """For each class, the projections of a sample of its rows: a few thousand in all."""
        return self._view.classes

    def transform(self, X: ArrayLike, backend: str = "auto") -> Array:
        """Project the rows: `X @ components.T`. A frame's columns are matched by name.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
            Where to compute. `available_backends` lists those that can run here.

        Returns
        -------
        ndarray of shape (n, n_components)

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0, 1], [2, -1], [0, -1], [2, 1], [5, 1], [5, -1]], [0, 0, 0, 0, 1, 1]
        >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y).summary()
        >>> view.transform([[2, 7]]).round(3).tolist()
        [[2.449]]
        """
        count, width = self.components.shape
        scorer = Linear(np.zeros(width), self.components, np.zeros(count))
        return score_rows(
            X, self._schema, scorer, "raw", backend=backend, owner="ProjectionPursuit"
        )

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the classes on the first two components, or their histograms on the only one.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            Passed to matplotlib's `scatter`, or to `stairs` for histograms.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0, 1], [2, -1], [0, -1], [2, 1], [5, 1], [5, -1]], [0, 0, 0, 0, 1, 1]
        >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y).summary()
        >>> from matplotlib.figure import Figure
        >>> ax = view.plot(Figure().subplots())
        """
        from gpudisc.report import plots

        return plots.projection(self, ax, **options)

    def _columns(self) -> Columns:
        numbers = range(1, len(self.components) + 1)
        return {
            "feature": self.features,
            **columns_by_label("component", numbers, self.components),
            **columns_by_label("standardized", numbers, self.standardized),
        }

    def _caption(self) -> str:
        return f"{self.index} index: {', '.join(map(cell, self.index_values))}"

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
