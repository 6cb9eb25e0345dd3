"""Projection pursuit as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.frames import has_names
from gpudisc.models.estimators.base import NotReady, fitted
from gpudisc.models.notices import warn_of_names
from gpudisc.projection.options import Options
from gpudisc.projection.result import Projection
from gpudisc.projection.rows import Labelled
from gpudisc.projection.search.pursuit import pursue


class ProjectionPursuit(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The directions that tell classes apart best by a projection index.

    It finds what Fisher's direction misses: a gap hidden by outliers, one class on both sides of
    another, a difference of spread alone, and XOR patterns. See Aivazyan, Buchstaber, Enyukov and
    Meshalkin, Applied Statistics: Classification and Dimensionality Reduction (1989), section 19.4.

    Parameters
    ----------
    index : any that `projection_index` takes.
    n_components : how many directions to find. Each later one seeks what the earlier ones left.
    resolution : the gap under which two rows collide, in standard deviations within the classes.
    penalty : (K, K) costs of confusing each two sorted classes. By default each pair of rows
        counts alike. For collision, overlap and repulsion.
    search : "stepwise"; or "frame", for overlap and repulsion, then to move all directions at once.
    prototypes : replace each class by at most this many k-means centres. For collision, overlap
        and repulsion. None means all rows, but 32 for repulsion.
    rng : a seed or a NumPy Generator.
    backend : "auto", or one of `available_backends()`.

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
    classes_ = fitted("classes", "The sorted labels.")
    features_ = fitted("features", 'The name of each feature, such as "student=Yes".')
    n_features_in_ = fitted(lambda model: len(model.schema.levels), "The columns of X.")
    _n_features_out = fitted(lambda model: len(model.components), "The number of components.")

    def __init__(
        self,
        index: str = "overlap",
        n_components: int = 2,
        resolution: float = 0.5,
        penalty: Any = None,
        search: str = "stepwise",
        prototypes: int | None = None,
        rng: Any = 0,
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
    def fit(self, X: Any, y: Any) -> Self:
        """Find the components of an array or a frame."""
        options = Options(
            self.index,
            self.n_components,
            self.resolution,
            self.penalty,
            self.search,
            self.prototypes,
        )
        self._model = pursue(Labelled.read(X, y), options, self.rng, self.backend)
        self._named = has_names(X)
        return self

    @on_data_card
    def transform(self, X: Any) -> Any:
        """`X @ components_.T`. A frame's columns are matched by name."""
        warn_of_names(X, self.model_.schema, type(self).__name__)
        return self.model_.transform(X, self.backend)

    def summary(self) -> Projection:
        """The loadings and index values, which print as a table."""
        return self.model_

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw a sample of the fitted rows on the first two components, and return the axes."""
        return self.model_.plot(ax, **options)

    @property
    def model_(self) -> Projection:
        """The fitted projection, which stands without scikit-learn."""
        if not self.__sklearn_is_fitted__():
            raise NotReady("This ProjectionPursuit is not fitted yet. Call fit first.")
        return self._model

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, if X was a frame and they were all text."""
        if not (names := self.model_.schema.names) or not self._named:
            raise AttributeError("feature_names_in_ is set only by fitting to named columns.")
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
