"""What the estimators share."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import DataConversionWarning, NotFittedError

from gpudisc.backends.sending import Sender, brought_back, sent_whole
from gpudisc.errors import InputError, warn
from gpudisc.inputs.arrays import Array, check_aligned, is_dask, to_device_of
from gpudisc.inputs.blocks import is_block
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.options import flag
from gpudisc.inputs.sample import as_weights
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import BatchSource, Data, as_source
from gpudisc.models.moments import merged_classes
from gpudisc.models.options import AS_GIVEN, Missing, Treatment, as_dtype
from gpudisc.models.saved import save_model
from gpudisc.models.scoring import warn_of_names
from gpudisc.models.summaries import DiscriminantSummary, LogisticSummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class NotReady(InputError, NotFittedError):
    """The estimator is not fitted, or the batches given so far make no model."""


def fitted(source: str | Callable[[Any], Any], doc: str) -> Any:
    """An attribute that is read from the fitted model."""
    read = attrgetter(source) if isinstance(source, str) else source
    return property(lambda self: read(self.model_), doc=doc)


class ModelEstimator(BaseEstimator):
    """An estimator whose fitted attributes are read from a model that needs no scikit-learn."""

    _model: Any

    features_ = fitted("features", 'The name of each feature, such as "student=Yes".')

    @property
    def model_(self) -> Any:
        """The internal fitted model, which needs no scikit-learn."""
        if not self.__sklearn_is_fitted__():
            raise NotReady(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model.finished if hasattr(type(self._model), "finished") else self._model

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def _model_for(self, X: Any) -> Any:
        """The fitted model, after a warning if X's columns cannot be matched to it by name."""
        model = self.model_
        warn_of_names(X, self._schema, type(self).__name__)
        return model

    def _adopt(self, model: Any, schema: Schema, named: bool) -> Self:
        """Take on a fitted model, or the unfinished one that `partial_fit` builds.

        As in scikit-learn, columns count as `named` only if all their names are text.
        """
        self._model, self._schema, self.classes_ = model, schema, model.classes
        self.n_features_in_ = len(schema.levels)
        if named:
            self.feature_names_in_ = np.array(schema.names, object)
        else:
            self.__dict__.pop("feature_names_in_", None)
        return self


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    backend: str

    def _transformed(self, X: Any) -> Array:
        """As `transform`, which scikit-learn wraps to make frames."""
        raise NotImplementedError

    @on_data_card
    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None, **fit_params: Any) -> Array:
        """`fit`, and then `transform` the same rows.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.
        **fit_params
            Passed to `fit`.

        Returns
        -------
        ndarray of shape (n, components)

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.LDA().fit_transform([[0], [2], [4], [6]], ["a", "a", "b", "b"]).shape
        (4, 1)
        """
        there = sent_whole(X, self.backend)
        self.fit(there, y, **fit_params)
        return self.transform(X) if there is X else brought_back(self._transformed(there))


class Classifier(ClassifierMixin, ModelEstimator):
    backend: str
    dtype: Any
    missing: Missing
    rare: int
    fill_missing: bool

    positive_ = fitted("positive", "The positive class that `gpudisc fit` saved, or None.")
    threshold_ = fitted("threshold", "The threshold that `gpudisc fit` saved, or None.")

    @on_data_card
    def predict(self, X: ArrayLike) -> Array:
        """The most probable class of each row, or the decision at a saved threshold.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n,)
            Labels. Numbers stay on the device that holds X, and text comes back on the host.

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).predict([[1], [5]]).tolist()
        ['a', 'b']
        """
        return self._model_for(X).predict(X, backend=self.backend, dtype=self.dtype)

    @on_data_card
    def predict_proba(self, X: ArrayLike) -> Array:
        """The posterior probability of each class, for each row.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n, K)
            In the order of `classes_`.

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).predict_proba([[3.5]]).round(4).tolist()
        [[0.2689, 0.7311]]
        """
        return self._model_for(X).predict_proba(X, backend=self.backend, dtype=self.dtype)

    @on_data_card
    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithms of the posteriors, accurate even where those round to 0 or 1.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n, K)
            In the order of `classes_`.

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).predict_log_proba([[503]])[:, 0].round().tolist()
        [-1000.0]
        """
        return self._model_for(X).predict_log_proba(X, backend=self.backend, dtype=self.dtype)

    @on_data_card
    def decision_function(self, X: ArrayLike) -> Array:
        """The log-odds of `classes_[1]`, or with more classes the log posteriors up to a constant.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.

        Returns
        -------
        ndarray of shape (n,) or (n, K)
            With more than two classes, the constant differs from row to row.

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).decision_function([[2], [5]]).round(6).tolist()
        [-2.0, 4.0]
        """
        return self._model_for(X).decision_function(X, backend=self.backend, dtype=self.dtype)

    @on_data_card
    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy: the share of rows that `predict` gets right.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.
        sample_weight : array-like of shape (n,), optional
            Sampling weights.

        Returns
        -------
        float

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).score([[1], [5]], ["a", "a"])
        0.5
        """
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        if is_dask(X, y, sample_weight):
            raise InputError(
                "score would bring a Dask collection's rows to one machine. "
                "Use confusion(y, model.predict(X)).accuracy, which counts them where they are."
            )
        predicted = encode(self.predict(sent_whole(X, self.backend, len(self.model_.classes))))
        truth = encode(y, "y", len(predicted.codes))
        if not set(truth.classes.tolist()) & set(self.classes_.tolist()):
            merged_classes(self.classes_, truth.classes)  # which refuses labels of another type
        place = {label: code for code, label in enumerate(truth.classes.tolist())}
        codes = np.array([place.get(label, -1) for label in predicted.classes.tolist()])
        here = partial(to_device_of, predicted.codes)
        right = here(codes)[predicted.codes] == here(truth.codes)
        if sample_weight is None:
            return float(right.mean())
        weights = here(as_weights(sample_weight, name="sample_weight", rows=len(right)))
        if not weights.any():
            raise InputError("sample_weight is zero in every row. Give some row a positive weight.")
        weights = weights / weights.max()
        return float((weights * right).sum() / weights.sum())

    def summary(self) -> DiscriminantSummary | LogisticSummary:
        """The tables that R prints for this model.

        Returns
        -------
        DiscriminantSummary or LogisticSummary

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> gd.LDA().fit(X, y).summary().means.tolist()
        [[1.0], [5.0]]
        """
        return self.model_.summary()

    @on_data_card
    def plot(
        self,
        X: ArrayLike,
        y: ArrayLike,
        kind: Literal["density", "canonical", "regions", "pairs"] | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Axes:
        """Draw the model with some labelled rows.

        Parameters
        ----------
        X : array-like or table of shape (n, columns)
            The features: an array, or a pandas, polars or Arrow table.
        y : array-like of shape (n,)
            True labels. Rows are matched by position, and pandas objects whose indexes hold the
            same labels in different orders are refused.
        kind : {"density", "canonical", "regions", "pairs"}, optional
            By default, the densities of two classes or the canonical plane of more.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `features` names those to draw in regions and pairs. `threshold` and `positive` set the
            decision, and `sample_weight` and `counts` weight the rows.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> from matplotlib.figure import Figure
        >>> ax = gd.LDA().fit(X, y).plot(X, y, ax=Figure().subplots())
        """
        from gpudisc.report import plots

        return plots.model(self._model_for(X), X, y, kind, ax, backend=self.backend, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `gpudisc.load` and `gpudisc score`.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced only once the new one is whole.

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     gd.LDA().fit(X, y).save(f"{folder}/model.json")
        ...     gd.load(f"{folder}/model.json").predict([[5]]).tolist()
        ['b']
        """
        parameters = self.model_.parameters | {"dtype": as_dtype(self.dtype).name}
        save_model(replace(self.model_, parameters=parameters), path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "indicator"
        return tags

    def _model_for(self, X: Any) -> Any:
        model = super()._model_for(X)
        is_lenient = self.fill_missing is not False and flag(self.fill_missing, "fill_missing")
        return model.lenient if is_lenient else model

    def _treatment(self) -> Treatment:
        if self.missing is AS_GIVEN.missing and self.rare is AS_GIVEN.rare:
            return AS_GIVEN  # checking the defaults would slow a small fit
        return Treatment(self.missing, self.rare)

    def _data(
        self, X: Any, y: Any, sample_weight: Any, counts: Any, schema: Schema | None = None
    ) -> BatchSource:
        as_dtype(self.dtype)
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
            warn(message, DataConversionWarning)
        owner, gaps = type(self).__name__, self._treatment().fills
        is_raw = type(X) is np.ndarray and (gaps or not is_block(X))
        there = sent_whole(X, self.backend) if is_raw else X  # a GPU fills or widens them itself
        source = as_source(there, y, sample_weight, counts, schema=schema, owner=owner, gaps=gaps)
        if there is X or not isinstance(source, Data):
            return source
        return source.sent(Sender(self.backend, "moments"))
