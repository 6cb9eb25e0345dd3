"""Projection pursuit as a scikit-learn transformer."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.inputs.arrays import Array
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.frames import has_names
from gpudisc.models.estimators.base import ModelEstimator, Transformer, fitted
from gpudisc.projection.options import IndexName, SearchOptions
from gpudisc.projection.result import Projection
from gpudisc.projection.rows import LabelledRows
from gpudisc.projection.search.pursuit import pursue

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ProjectionPursuit(Transformer, ModelEstimator):
    """The directions that tell classes apart best by a projection index.

    It finds what Fisher's direction misses: a gap hidden by outliers, one class on both sides of
    another, a difference of spread alone, and XOR patterns. See Aivazyan, Buchstaber, Enyukov and
    Meshalkin, Applied Statistics: Classification and Dimensionality Reduction (1989), section 19.4.

    Parameters
    ----------
    index : str, default="overlap"
        Any index that `projection_index` takes.
    n_components : int, default=2
        How many directions to find, at most the number in which the rows vary. Each later one
        seeks what the earlier ones left.
    resolution : float, default=0.5
        The gap under which two rows collide, in standard deviations within the classes.
    penalty : array-like of shape (K, K), optional
        The costs c of confusing the classes, in sorted label order or as a labelled pandas frame.
        Classes i and j then count for c_ij + c_ji, and not n_i n_j. For "collision", "overlap"
        and "repulsion".
    search : {"stepwise", "frame"}, default="stepwise"
        "frame" goes on to move all the directions together. For "overlap" and "repulsion".
    prototypes : int, optional
        Replace each class by at most this many k-means centres, weighted by their rows. None means
        all rows, but 32 for "repulsion". For the indices that take `penalty`.
    rng : int or numpy.random.Generator, default=0
        The seed of the search. One seed gives the same components on every backend, but for
        exact ties between rows on a GPU.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, d)
        The directions, in the units of X. Each one's largest standardized loading is positive.
    index_values_ : ndarray of shape (n_components,)
        The value of the index reached at each step.
    classes_ : ndarray of shape (K,)
        The sorted labels.
    features_ : list of str
        The names of the d features, indicators included, such as "student=Yes".
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of str
        The names of those columns. It is set only if they are all text.

    Examples
    --------
    One class lies on both sides of the other in the first column, so the means are equal.

    >>> X, y = np.random.default_rng(0).normal(size=(600, 3)), np.arange(600) % 2
    >>> X[1::4, 0] += 5
    >>> X[3::4, 0] -= 5
    >>> view = ProjectionPursuit(n_components=1).fit(X, y)
    >>> int(abs(view.components_).argmax()), view.transform(X).shape
    (0, (600, 1))
    """

    components_ = fitted("components", "The directions, (components, features), in X's units.")
    index_values_ = fitted("index_values", "The value of the index reached at each step.")
    _n_features_out = fitted(lambda model: len(model.components), "The number of components.")

    def __init__(
        self,
        index: IndexName = "overlap",
        n_components: int = 2,
        resolution: float = 0.5,
        penalty: ArrayLike | None = None,
        search: Literal["stepwise", "frame"] = "stepwise",
        prototypes: int | None = None,
        rng: int | np.random.Generator | None = 0,
        backend: str = "auto",
    ) -> None:
        self.index = index
        self.n_components = n_components
        self.resolution = resolution
        self.penalty = penalty
        self.search = search
        self.prototypes = prototypes
        self.rng = rng
        self.backend = backend

    @on_data_card
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the components. Rows cannot be weighted.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.

        Returns
        -------
        self

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0, 1], [2, -1], [0, -1], [2, 1], [5, 1], [5, -1]], [0, 0, 0, 0, 1, 1]
        >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y)
        >>> view.components_.round(3).tolist()
        [[1.225, 0.0]]
        """
        options = SearchOptions(**{f.name: getattr(self, f.name) for f in fields(SearchOptions)})
        data = LabelledRows.read(X, y)
        return self._adopt(pursue(data, options, self.rng, self.backend), data.schema, has_names(X))

    @on_data_card
    def transform(self, X: ArrayLike) -> Array:
        """Project the rows: `X @ components_.T`. A frame's columns are matched by name.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n, n_components)

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0, 1], [2, -1], [0, -1], [2, 1], [5, 1], [5, -1]], [0, 0, 0, 0, 1, 1]
        >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y)
        >>> view.transform([[2, 7]]).round(3).tolist()
        [[2.449]]
        """
        return self._transformed(X)

    def _transformed(self, X: Any) -> Array:
        return self._model_for(X).transform(X, self.backend)

    def summary(self) -> Projection:
        """The loadings and index values, which print as a table.

        Returns
        -------
        Projection

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0, 1], [2, -1], [0, -1], [2, 1], [5, 1], [5, -1]], [0, 0, 0, 0, 1, 1]
        >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y)
        >>> view.summary().index_values.round(3).tolist()
        [5.333]
        """
        return self.model_

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw a sample of the fitted rows on the first two components, or on the only one.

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
        >>> view = gd.ProjectionPursuit("fisher", 1).fit(X, y)
        >>> from matplotlib.figure import Figure
        >>> ax = view.plot(Figure().subplots())
        """
        return self.model_.plot(ax, **options)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
