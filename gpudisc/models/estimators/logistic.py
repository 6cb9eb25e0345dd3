"""Logistic regression as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

from numpy.typing import ArrayLike

from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.frames import has_names
from gpudisc.models.estimators.base import Classifier, fitted
from gpudisc.models.logistic.fit import fit_logistic, sent_for_fitting
from gpudisc.models.moments import summarise
from gpudisc.models.options import Missing, Precision, check_l2, suggesting_indicators
from gpudisc.models.scoring import uncentred


class Logistic(Classifier):
    """Logistic regression for two classes, by Newton's method, unpenalised by default.

    It gives the answers of R's `glm(family=binomial)` (McCullagh and Nelder, 1989, chapter 4).
    Constant and collinear columns are dropped with a warning. It also warns of separation and of
    failure to converge.

    Parameters
    ----------
    l2 : float, default=0.0
        Adds l2 / 2 × the sum of the squared standardized slopes to the negative log-likelihood.
    missing : {"refuse", "indicator"}, default="refuse"
        With "indicator", a numeric column with gaps is filled with its training mean and gains a
        feature that marks the gaps, and a missing text value is a level.
    rare : int, default=0
        The levels of a text column that have fewer training rows than this become one level.
        Without `l2`, that level or an indicator of gaps is then left out, with a warning, if its
        few rows are all of one class.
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
    coef_, intercept_ : ndarray
        The slopes of the log-odds, (1, d), and their value at the origin, (1,).
    standard_errors_ : ndarray of shape (d + 1,)
        The intercept's comes first. That of a dropped feature is infinite.
    covariance_ : ndarray of shape (d + 1, d + 1)
        The covariance of the estimates, intercept first, as R's `vcov`. A model saved in format 1
        lacks it.
    deviance_, null_deviance_, aic_ : float
        As in R's `glm`. Under a penalty, AIC counts the effective number of coefficients.
    converged_ : bool
        False after separation or failure to converge.
    n_iter_ : int
        The passes that Newton's method made over all the rows.

    Examples
    --------
    >>> model = Logistic().fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts=[30, 10, 10, 30])
    >>> model.predict_proba([[1]]).round(6).tolist(), model.standard_errors_.round(4).tolist()
    ([[0.25, 0.75]], [0.3651, 0.5164])
    """

    coef_ = fitted("scorer.weights", "The slopes of the log-odds, (1, features).")
    intercept_ = fitted(lambda model: uncentred(model.scorer), "The log-odds at the origin, (1,).")
    standard_errors_ = fitted("standard_errors", "Intercept first; infinite if dropped.")
    covariance_ = fitted("covariance", "The covariance of the estimates, intercept first.")
    deviance_ = fitted("deviance", "−2 × the log-likelihood.")
    null_deviance_ = fitted("null_deviance", "The deviance with an intercept alone.")
    aic_ = fitted("aic", "The deviance plus twice the (effective) number of coefficients.")
    converged_ = fitted("converged", "False after separation or failure to converge.")
    n_iter_ = fitted("passes", "The Newton passes made over all the rows.")

    def __init__(
        self,
        l2: float = 0.0,
        *,
        missing: Missing = "refuse",
        rare: int = 0,
        fill_missing: bool = False,
        dtype: Precision = "float64",
        backend: str = "auto",
    ) -> None:
        self.l2 = l2
        self.missing = missing
        self.rare = rare
        self.fill_missing = fill_missing
        self.dtype = dtype
        self.backend = backend

    @on_data_card
    @suggesting_indicators
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        counts: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. Under `sample_weight` the standard errors are sandwich ones.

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
        >>> model = gd.Logistic().fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts=[8, 2, 3, 6])
        >>> model.coef_.round(4).tolist()
        [[2.0794]]
        """
        data, sampled = self._data(X, y, sample_weight, counts), sample_weight is not None
        check_l2(self.l2)
        data, for_moments = sent_for_fitting(data, self.backend)
        moments = summarise(data, True, for_moments, treatment=self._treatment())
        model = fit_logistic(data, self.l2, sandwich=sampled, backend=self.backend, moments=moments)
        return self._adopt(model, model.schema, has_names(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
