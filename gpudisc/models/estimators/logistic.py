"""Logistic regression as a scikit-learn estimator."""

from typing import Any, Self

from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.frames import has_names
from gpudisc.models.estimators.base import Estimator, fitted
from gpudisc.models.logistic.fit import fit_logistic
from gpudisc.models.scoring import uncentred


class Logistic(Estimator):
    """Logistic regression for two classes, by Newton's method, unpenalised by default.

    It gives the answers of R's `glm(family=binomial)` (McCullagh and Nelder, 1989, chapter 4).
    Constant and collinear columns are dropped with a warning. It also warns of separation and of
    failure to converge.

    Parameters
    ----------
    l2 : adds l2 / 2 × the sum of the squared standardized slopes to the negative log-likelihood.
    dtype : "float32" scores in single precision. Fitting is always in double.
    backend : "auto", or one of `available_backends()`.

    Examples
    --------
    >>> model = Logistic().fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts=[30, 10, 10, 30])
    >>> model.predict_proba([[1]]).round(6).tolist(), model.standard_errors_.round(4).tolist()
    ([[0.25, 0.75]], [0.3651, 0.5164])
    """

    coef_ = fitted("scorer.weights", "The slopes of the log-odds, (1, features).")
    intercept_ = fitted(lambda model: uncentred(model.scorer), "The log-odds at the origin, (1,).")
    standard_errors_ = fitted("standard_errors", "Intercept first; infinite if dropped.")
    deviance_ = fitted("deviance", "−2 × the log-likelihood.")
    null_deviance_ = fitted("null_deviance", "The deviance with an intercept alone.")
    aic_ = fitted("aic", "The deviance plus twice the (effective) number of coefficients.")
    converged_ = fitted("converged", "False after separation or failure to converge.")
    n_iter_ = fitted("passes", "The Newton passes made over all the rows.")

    def __init__(self, l2: float = 0.0, *, dtype: Any = "float64", backend: str = "auto") -> None:
        self.l2 = l2
        self.dtype = dtype
        self.backend = backend

    @on_data_card
    def fit(self, X: Any, y: Any, sample_weight: Any = None, counts: Any = None) -> Self:
        """Fit to an array or a frame. Under `sample_weight` the standard errors are sandwich."""
        data, sampled = self._data(X, y, sample_weight, counts), sample_weight is not None
        model = fit_logistic(data, self.l2, sandwich=sampled, backend=self.backend)
        return self._adopt(model, has_names(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
