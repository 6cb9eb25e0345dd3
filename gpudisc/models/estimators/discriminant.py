"""LDA and QDA as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.sending import Sender, demands_gpu
from gpudisc.errors import InputError, Message, listed
from gpudisc.inputs.arrays import Array, like_input, refuse_dask
from gpudisc.inputs.blocks import total
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.frames import has_names
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sources import Data
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.leave_one_out import check_closed_form, leave_one_out
from gpudisc.models.discriminant.qda import check_enough_rows, fit_qda
from gpudisc.models.discriminant.row_space import fit_in_row_space
from gpudisc.models.estimators.base import Classifier, NotReady, Transformer, fitted
from gpudisc.models.moments import (
    MOST_CELLS,
    SMALL_CELLS,
    ClassSums,
    batch_moments,
    check_size,
    merged_classes,
    summarise,
)
from gpudisc.models.options import OPTION_NAMES, Missing, Options, Precision, suggesting_indicators
from gpudisc.models.scoring import uncentred, warn_of_names


@dataclass(frozen=True)
class Unfinished:
    """The batches that `partial_fit` has seen. They become a model when one is first needed."""

    moments: ClassSums
    declared: np.ndarray | None
    finish: Callable[[ClassSums], GaussianModel]
    positive: Any  # this and the next two are kept from a loaded model
    threshold: float | None
    extras: dict[str, Any]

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
            raise NotReady(Message(error)) from None
        return replace(model, positive=self.positive, threshold=self.threshold, extras=self.extras)


class Discriminant(Classifier):
    _finish: ClassVar[Any]
    _pooled: ClassVar[bool]  # whether the pooled covariance is all that the fit needs
    _name: ClassVar[str]

    priors_ = fitted("priors", "The prior probability of each class.")
    means_ = fitted("means", "The class means, (classes, features).")
    covariance_ = fitted("covariance", "The covariance, after any pooling and shrinkage.")
    shrinkage_ = fitted(lambda model: model.shrinkage[()], "The shrinkage that was applied.")

    def _options(self) -> Options:
        given = {name: getattr(self, name) for name in OPTION_NAMES[self._name]}
        given["shrinkage"] = 0.0 if given["shrinkage"] is None else given["shrinkage"]
        return Options(**given)

    @on_data_card
    @suggesting_indicators
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Fit the model in one pass. Both kinds of weight give the same estimates.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.
        sample_weight : array-like of shape (n,), optional
            Sampling weights.
        counts : array-like of shape (n,), optional
            How many identical rows each row stands for, as whole numbers.

        Returns
        -------
        self

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y, counts=[3, 1, 1, 1]).means_.tolist()
        [[0.5], [5.0]]
        """
        options = self._options()
        data = self._data(X, y, sample_weight, counts)
        if isinstance(data, Data) and not self._pooled:
            check_enough_rows(data.features.rows, len(data.features.text), options)
        elif isinstance(data, Data) and (
            model := fit_in_row_space(data, options, self._treatment())
        ):
            return self._adopt(model, model.schema.raw, has_names(X))
        moments = summarise(data, self._pooled, self.backend, treatment=self._treatment())
        return self._adopt(type(self)._finish(moments, options), moments.schema, has_names(X))

    @on_data_card
    @suggesting_indicators
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of rows. The result equals one `fit` to all the batches.

        A batch may hold a single class, or bring new classes and levels. Too few classes or
        singular data is an error only when the model is used.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.
        classes : array-like of shape (K,), optional
            Every label. Once it is given, no other label is accepted.
        sample_weight : array-like of shape (n,), optional
            Sampling weights.
        counts : array-like of shape (n,), optional
            How many identical rows each row stands for, as whole numbers.

        Returns
        -------
        self

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().partial_fit(X[:2], y[:2]).partial_fit(X[2:], y[2:]).means_.tolist()
        [[1.0], [5.0]]
        """
        options, before = self._options(), self.__dict__.get("_model")
        data = self._data(X, y, sample_weight, counts, before and self._schema)
        if before:
            warn_of_names(X, self._schema, type(self).__name__)
        declared = getattr(before, "declared", None)
        if classes is not None:
            declared = _declare(classes, declared)
        added = data.fold(partial(self._batch_moments, before=before))
        moments = total([before and before.moments, added])
        if moments is None:
            return self
        check_size(moments.schema, moments.classes, 1 if self._pooled else len(moments.classes))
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
        return self._adopt(Unfinished(moments, declared, finish, *carried), moments.schema, named)

    def _batch_moments(self, batch: Any, before: Any) -> ClassSums | None:
        classes = len(batch.labels.classes) + (len(before.classes) if before else 0)
        large = classes * batch.design.schema.width**2 > SMALL_CELLS
        return batch_moments(batch, self._pooled and large, self.backend, None, self._treatment())

    @on_data_card
    def mahalanobis(self, X: ArrayLike) -> Array:
        """The squared Mahalanobis distance from each row to each class mean.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n, K)

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).mahalanobis([[1]]).round(6).tolist()
        [[0.0, 8.0]]
        """
        return self._model_for(X).mahalanobis(X, backend=self.backend, dtype=self.dtype)

    @on_data_card
    @suggesting_indicators
    def leave_one_out(self, X: ArrayLike, y: ArrayLike) -> Array:
        """Each row's posteriors from a fit to the other rows, as MASS gives with `CV=TRUE`.

        The priors are held fixed. It needs no earlier fit and changes nothing. It is refused with
        shrinkage or pooling.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.

        Returns
        -------
        ndarray of shape (n, K)
            In the order of the sorted labels.

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().leave_one_out(X, y)[:, 1].round(3).tolist()
        [0.005, 0.223, 0.777, 0.995]
        """
        refuse_dask(X, "X")
        refuse_dask(y, "y")
        options, data = self._options(), cast(Data, self._data(X, y, None, None))
        check_closed_form(options)
        data = data.sent(Sender.of_features(self.backend, "moments", len(data.features.text), 3))
        # A frame's features depend on its moments, so it is summed on the host and crosses once.
        backend = (
            "auto" if demands_gpu(self.backend) and not data.features.is_whole else self.backend
        )
        moments = summarise(data, self._pooled, backend, treatment=self._treatment())
        model = type(self)._finish(moments, options)
        return like_input(leave_one_out(model, data, options.lost, self.backend), X)


def _check_pooling(moments: ClassSums) -> None:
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


class LDA(Transformer, Discriminant):
    """Linear discriminant analysis: Gaussian classes that share one covariance matrix.

    It gives the answers of R's `MASS::lda` (Venables and Ripley, 2002, chapter 12). Constant
    and collinear directions are dropped with a warning.

    Parameters
    ----------
    priors : array-like of shape (K,) or mapping, optional
        Positive numbers that sum to 1, in sorted label order or by label. By default, the classes'
        shares of the weight.
    shrinkage : float, "auto" or None, default=0.0
        From 0 to 1: how far a covariance moves toward its diagonal. "auto" takes the oracle
        approximating shrinkage (OAS) of the correlations, and None means 0.
    covariance : {"unbiased", "mle"}, default="unbiased"
        Divide by n − K, as MASS does, or by n, as scikit-learn does.
    n_components : int, optional
        How many of Fisher's axes to keep; by default all. It changes no prediction.
    missing : {"refuse", "indicator"}, default="refuse"
        With "indicator", a numeric column with gaps is filled with its training mean and gains a
        feature that marks the gaps, and a missing text value is a level.
    rare : int, default=0
        The levels of a text column that have fewer training rows than this become one level.
    fill_missing : bool, default=False
        Whether to score gaps and levels that a column did not have in training, as
        cross-validation needs. They take the training mean, or the rare level, or else the first.
    dtype : {"float64", "float32"}, default="float64"
        The precision of scoring, after centring in double. Fitting is always in double.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    features_ : list of str
        The names of the d features, indicators included, such as "student=Yes".
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of str
        The names of those columns. It is set only if they are all text.
    priors_ : ndarray of shape (K,)
        The prior probabilities.
    means_ : ndarray of shape (K, d)
        The class means.
    covariance_ : ndarray of shape (d, d)
        The pooled covariance, after any shrinkage.
    shrinkage_ : float
        The shrinkage that was applied.
    scalings_ : ndarray of shape (d, axes)
        Fisher's axes, each of unit pooled variance.
    xbar_ : ndarray of shape (d,)
        The origin of the axes: the mean of the class means, weighted by the priors.
    explained_variance_ratio_ : ndarray of shape (axes,)
        Each axis's share of the variance between classes.
    coef_, intercept_ : ndarray
        Those of `decision_function`: (1, d) and (1,) for two classes, or else (K, d) and (K,).

    Examples
    --------
    >>> model = LDA().fit([[0], [2], [4], [6]], ["low", "low", "high", "high"])
    >>> model.predict([[1], [5]]).tolist(), model.predict_proba([[3]]).round(6).tolist()
    (['low', 'high'], [[0.5, 0.5]])
    """

    _finish, _pooled, _name = fit_lda, True, "LDA"

    scalings_ = fitted("scalings", "Fisher's axes, (features, axes), of unit pooled variance.")
    explained_variance_ratio_ = fitted("explained", "Each axis's share of the trace.")
    xbar_ = fitted("scorer.centre", "The origin of the axes: the prior-weighted mean.")
    coef_ = fitted("scorer.weights", "The slopes of `decision_function`.")
    intercept_ = fitted(
        lambda model: uncentred(model.scorer), "The value of `decision_function` at the origin."
    )
    _n_features_out = fitted(lambda model: model.scalings.shape[1], "The number of axes.")

    def __init__(
        self,
        priors: ArrayLike | Mapping[Any, float] | None = None,
        shrinkage: float | Literal["auto"] | None = 0.0,
        covariance: Literal["unbiased", "mle"] = "unbiased",
        n_components: int | None = None,
        *,
        missing: Missing = "refuse",
        rare: int = 0,
        fill_missing: bool = False,
        dtype: Precision = "float64",
        backend: str = "auto",
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.covariance = covariance
        self.n_components = n_components
        self.missing = missing
        self.rare = rare
        self.fill_missing = fill_missing
        self.dtype = dtype
        self.backend = backend

    @on_data_card
    def transform(self, X: ArrayLike) -> Array:
        """The rows' coordinates on Fisher's axes: `(X − xbar_) @ scalings_`.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n, axes)

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).transform([[5]]).round(4).tolist()
        [[1.4142]]
        """
        return self._transformed(X)

    def _transformed(self, X: Any) -> Array:
        return self._model_for(X).transform(X, backend=self.backend, dtype=self.dtype)


class QDA(Discriminant):
    """Quadratic discriminant analysis: Gaussian classes, each with its own covariance matrix.

    It gives the answers of R's `MASS::qda` (Venables and Ripley, 2002, chapter 12). A class
    whose covariance is singular is refused.

    Parameters
    ----------
    priors : array-like of shape (K,) or mapping, optional
        Positive numbers that sum to 1, in sorted label order or by label. By default, the classes'
        shares of the weight.
    shrinkage : float, "auto" or None, default=0.0
        From 0 to 1: how far a covariance moves toward its diagonal. "auto" takes the oracle
        approximating shrinkage (OAS) of the correlations, and None means 0.
    pooling : float, default=0.0
        From 0 to 1: the share of the pooled covariance in each class's, before shrinkage.
    covariance : {"unbiased", "mle"}, default="unbiased"
        Divide by n_k − 1, as MASS does, or by n_k, as scikit-learn does.
    missing : {"refuse", "indicator"}, default="refuse"
        With "indicator", a numeric column with gaps is filled with its training mean and gains a
        feature that marks the gaps, and a missing text value is a level.
    rare : int, default=0
        The levels of a text column that have fewer training rows than this become one level.
    fill_missing : bool, default=False
        Whether to score gaps and levels that a column did not have in training, as
        cross-validation needs. They take the training mean, or the rare level, or else the first.
    dtype : {"float64", "float32"}, default="float64"
        The precision of scoring, after centring in double. Fitting is always in double.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The sorted labels.
    features_ : list of str
        The names of the d features, indicators included, such as "student=Yes".
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of str
        The names of those columns. It is set only if they are all text.
    priors_ : ndarray of shape (K,)
        The prior probabilities.
    means_ : ndarray of shape (K, d)
        The class means.
    covariance_ : ndarray of shape (K, d, d)
        Each class's covariance, after any pooling and shrinkage.
    shrinkage_ : ndarray of shape (K,)
        The shrinkage that was applied to each class.

    Examples
    --------
    >>> model = QDA().fit([[-1], [0], [1], [-3], [0], [3]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[2]]).round(4).tolist()
    [[0.3364, 0.6636]]
    """

    _finish, _pooled, _name = fit_qda, False, "QDA"

    def __init__(
        self,
        priors: ArrayLike | Mapping[Any, float] | None = None,
        shrinkage: float | Literal["auto"] | None = 0.0,
        pooling: float = 0.0,
        covariance: Literal["unbiased", "mle"] = "unbiased",
        *,
        missing: Missing = "refuse",
        rare: int = 0,
        fill_missing: bool = False,
        dtype: Precision = "float64",
        backend: str = "auto",
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.covariance = covariance
        self.missing = missing
        self.rare = rare
        self.fill_missing = fill_missing
        self.dtype = dtype
        self.backend = backend
