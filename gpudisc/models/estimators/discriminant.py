"""LDA and QDA as scikit-learn estimators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import like_input, refuse_dask
from gpudisc.inputs.blocks import total
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.frames import has_names
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import Data
from gpudisc.models.discriminant import leave_one_out as holdout
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.qda import check_enough_rows, fit_qda
from gpudisc.models.estimators.base import Estimator, NotReady, fitted
from gpudisc.models.moments import (
    MOST_CELLS,
    SMALL_CELLS,
    ClassMoments,
    batch_moments,
    check_size,
    merged_classes,
    summarise,
)
from gpudisc.models.notices import warn_of_names
from gpudisc.models.options import Options
from gpudisc.models.scoring import uncentred


@dataclass(frozen=True)
class Unfinished:
    """The batches that `partial_fit` has seen. They become a model when one is first needed."""

    moments: ClassMoments
    declared: np.ndarray | None
    finish: Callable[[ClassMoments], GaussianModel]
    positive: Any  # these three are carried on from a loaded model
    threshold: float | None
    extras: dict[str, Any]

    @property
    def schema(self) -> Schema:
        return self.moments.schema

    @property
    def classes(self) -> np.ndarray:
        return self.moments.classes if self.declared is None else self.declared

    @cached_property
    def finished(self) -> GaussianModel:
        seen = set(self.moments.classes.tolist())
        if awaited := [label for label in self.classes.tolist() if label not in seen]:
            raise NotReady(
                f"No batch has had a row of class {listed(awaited)}. Give partial_fit some, or "
                "leave that class out of classes=."
            )
        try:
            model = self.finish(self.moments)
        except InputError as error:
            raise NotReady(str(error)) from None
        return replace(model, positive=self.positive, threshold=self.threshold, extras=self.extras)


class Discriminant(Estimator):
    _finish: ClassVar[Any]
    _pooled: ClassVar[bool]
    priors: Any
    shrinkage: float | str | None
    covariance: str

    priors_ = fitted("priors", "The prior probability of each class.")
    means_ = fitted("means", "The class means, (classes, features).")
    covariance_ = fitted("covariance", "The covariance, after any pooling and shrinkage.")
    shrinkage_ = fitted(lambda model: model.shrinkage[()], "The shrinkage that was applied.")

    def _options(self) -> Options:
        raise NotImplementedError

    def _shared_options(self) -> tuple[Any, float | str, str]:
        return self.priors, 0.0 if self.shrinkage is None else self.shrinkage, self.covariance

    @on_data_card
    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        """Fit to an array or a frame, in one pass. Both kinds of weight give the same model."""
        options = self._options()
        data = self._data(X, y, sample_weight, counts)
        if isinstance(data, Data) and not self._pooled:
            check_enough_rows(data.features.rows, len(data.features.text), options)
        moments = summarise(data, self._pooled, self.backend)
        return self._adopt(type(self)._finish(moments, options), has_names(X))

    @on_data_card
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, counts: Any = None
    ) -> Self:
        """Add a batch of rows. The result equals one `fit` to all the batches.

        A batch may hold a single class, or bring new classes and levels. Too few classes or
        singular data is an error only when the model is used. If `classes` is ever given, no
        other label is accepted.
        """
        options, before = self._options(), self.__dict__.get("_model")
        data = self._data(X, y, sample_weight, counts, before and before.schema)
        if before:
            warn_of_names(X, before.schema, type(self).__name__)
        declared = getattr(before, "declared", None)
        if classes is not None:
            declared = _declare(classes, declared)
        added = data.fold(partial(self._batch_moments, before=before))
        moments = total([before and before.moments, added])
        if moments is None:
            return self
        if not self._pooled:
            check_size(moments.schema, moments.classes, len(moments.classes))
        _check_pooling(moments)
        if declared is not None and len(merged_classes(declared, moments.classes)) > len(declared):
            extra = [k for k in moments.classes.tolist() if k not in declared.tolist()]
            raise InputError(
                f"y has {listed(extra)}, but classes is {listed(declared.tolist())}. "
                "List every class, or leave classes out."
            )
        finish = partial(type(self)._finish, options=options)
        carried = (before.positive, before.threshold, before.extras) if before else (None, None, {})
        named = hasattr(self, "feature_names_in_") if before else has_names(X)
        return self._adopt(Unfinished(moments, declared, finish, *carried), named)

    def _batch_moments(self, batch: Any, before: Any) -> ClassMoments | None:
        classes = len(batch.labels.classes) + (len(before.classes) if before else 0)
        large = classes * batch.design.schema.width**2 > SMALL_CELLS
        return batch_moments(batch, self._pooled and large, self.backend)

    @on_data_card
    def mahalanobis(self, X: Any) -> Any:
        """The squared distance from each row to each class mean, (rows, classes)."""
        return self._reading(X).mahalanobis(X, backend=self.backend, dtype=self.dtype)

    @on_data_card
    def leave_one_out(self, X: Any, y: Any) -> Any:
        """Each row's posteriors from a fit to the other rows, as MASS gives with `CV=TRUE`.

        The priors are held fixed, and the columns follow the sorted labels. It needs no earlier
        fit and changes nothing. It is refused with shrinkage or pooling.
        """
        refuse_dask(X, "X")
        refuse_dask(y, "y")
        options, data = self._options(), cast(Data, self._data(X, y, None, None))
        holdout.check_options(options)
        model = type(self)._finish(summarise(data, self._pooled, self.backend), options)
        return like_input(holdout.leave_one_out(model, data, options.lost, self.backend), X)


def _check_pooling(moments: ClassMoments) -> None:
    """Refuse weights that would pool the classes in new shares, after their scatters were added."""
    k, d = moments.sums.mean.shape
    factors = moments.sizes / moments.sums.weight
    if moments.summed and k * d * d <= MOST_CELLS and np.ptp(factors) > 1e-12 * factors.max():
        raise InputError(
            "sample_weight averages under 1 in a class, but rows given without weights "
            "were pooled over the classes, so the model would differ from one fit. Start again, "
            "and give sample_weight in every call: ones, where a batch has none."
        )


def _declare(classes: Any, earlier: np.ndarray | None) -> np.ndarray:
    declared = encode(classes, "classes").classes
    if earlier is not None and declared.tolist() != earlier.tolist():
        raise InputError(
            f"classes is {listed(declared.tolist())}, but was {listed(earlier.tolist())} in an "
            "earlier call. Give the same classes, or none."
        )
    return declared


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminant):
    """Linear discriminant analysis: Gaussian classes that share one covariance matrix.

    It gives the answers of R's `MASS::lda` (Venables and Ripley, 2002, chapter 12). Constant
    and collinear directions are dropped with a warning.

    Parameters
    ----------
    priors : one for each sorted class, or a mapping by label. By default the classes' shares.
    shrinkage : from 0 to 1, toward the diagonal; or "auto", for OAS on the correlations.
    covariance : "unbiased" divides by n − K, as MASS does; "mle" by n, as scikit-learn does.
    n_components : how many of Fisher's axes to keep. It changes no prediction.
    dtype : "float32" scores in single precision. Fitting is always in double.
    backend : "auto", or one of `available_backends()`.

    Examples
    --------
    >>> model = LDA().fit([[0], [2], [4], [6]], ["low", "low", "high", "high"])
    >>> model.predict([[1], [5]]).tolist(), model.predict_proba([[3]]).round(6).tolist()
    (['low', 'high'], [[0.5, 0.5]])
    """

    _finish, _pooled = fit_lda, True

    scalings_ = fitted("scalings", "Fisher's axes, (features, axes), of unit pooled variance.")
    explained_variance_ratio_ = fitted("explained", "Each axis's share of the trace.")
    xbar_ = fitted("scorer.centre", "The origin of the axes: the prior-weighted mean.")
    coef_ = fitted("scorer.weights", "The slopes of `decision_function`.")
    intercept_ = fitted(lambda model: uncentred(model.scorer), "Its value at the origin.")
    _n_features_out = fitted(lambda model: model.scalings.shape[1], "The number of axes.")

    def __init__(
        self,
        priors: Any = None,
        shrinkage: float | str | None = 0.0,
        covariance: str = "unbiased",
        n_components: int | None = None,
        *,
        dtype: Any = "float64",
        backend: str = "auto",
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance = covariance
        self.n_components = n_components
        self.dtype = dtype
        self.backend = backend

    def _options(self) -> Options:
        return Options(*self._shared_options(), n_components=self.n_components)

    @on_data_card
    def transform(self, X: Any) -> Any:
        """The rows' coordinates on Fisher's axes: `(X − xbar_) @ scalings_`."""
        return self._reading(X).transform(X, backend=self.backend, dtype=self.dtype)


class QDA(Discriminant):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance matrix.

    It gives the answers of R's `MASS::qda` (Venables and Ripley, 2002, chapter 12). A class
    whose covariance is singular is refused.

    Parameters
    ----------
    priors : one for each sorted class, or a mapping by label. By default the classes' shares.
    shrinkage : from 0 to 1, toward the diagonal; or "auto", for OAS on each class's correlations.
    pooling : from 0 to 1, the share of the pooled covariance in each class's, before shrinkage.
    covariance : "unbiased" divides by n_k − 1, as MASS does; "mle" by n_k, as scikit-learn does.
    dtype : "float32" scores in single precision. Fitting is always in double.
    backend : "auto", or one of `available_backends()`.

    Examples
    --------
    >>> model = QDA().fit([[-1], [0], [1], [-3], [0], [3]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[2]]).round(4).tolist()
    [[0.3364, 0.6636]]
    """

    _finish, _pooled = fit_qda, False

    def __init__(
        self,
        priors: Any = None,
        shrinkage: float | str | None = 0.0,
        pooling: float = 0.0,
        covariance: str = "unbiased",
        *,
        dtype: Any = "float64",
        backend: str = "auto",
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.covariance = covariance
        self.dtype = dtype
        self.backend = backend

    def _options(self) -> Options:
        return Options(*self._shared_options(), self.pooling)
