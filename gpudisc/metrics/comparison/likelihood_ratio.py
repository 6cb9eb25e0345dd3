"""The likelihood-ratio test of nested logistic models."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.metrics.estimates import chi2_pvalue, warn_unreliable
from gpudisc.models.logistic.fit import LogisticModel
from gpudisc.results import Result
from gpudisc.text import table

if TYPE_CHECKING:
    from gpudisc.models.estimators import Logistic


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatioTest(Result):
    """Whether the larger of two nested models fits better than chance would allow.

    Attributes
    ----------
    statistic : float
        The fall in deviance.
    df : int
        The number of coefficients added, not counting dropped ones.
    pvalue : float
        From the χ² distribution.

    Examples
    --------
    >>> import gpudisc as gd
    >>> X, y, n = [[0, 0], [0, 1], [1, 0], [1, 1]] * 2, [0] * 4 + [1] * 4, [9, 6, 7, 2, 1, 4, 3, 8]
    >>> smaller = gd.Logistic().fit([row[:1] for row in X], y, counts=n)
    >>> gd.likelihood_ratio_test(smaller, gd.Logistic().fit(X, y, counts=n)).df
    1
    """

    statistic: float
    df: int
    pvalue: float

    def __str__(self) -> str:
        row = self.statistic, self.df, self.pvalue
        return "Likelihood-ratio test\n" + table([row], ["χ²", "df", "p"])


def likelihood_ratio_test(smaller: Logistic, larger: Logistic) -> LikelihoodRatioTest:
    """Test whether added features improve a logistic model, as R's `anova(test="LRT")` does.

    Parameters
    ----------
    smaller, larger : Logistic
        Fitted to the same rows, with no penalty and no sampling weights. `larger` has every
        feature of `smaller`, and more.

    Returns
    -------
    LikelihoodRatioTest

    Examples
    --------
    >>> import gpudisc as gd
    >>> X, y, n = [[0, 0], [0, 1], [1, 0], [1, 1]] * 2, [0] * 4 + [1] * 4, [9, 6, 7, 2, 1, 4, 3, 8]
    >>> smaller = gd.Logistic().fit([row[:1] for row in X], y, counts=n)
    >>> round(gd.likelihood_ratio_test(smaller, gd.Logistic().fit(X, y, counts=n)).pvalue, 4)
    0.0053
    """
    few, many = _unpenalised(smaller, "smaller"), _unpenalised(larger, "larger")
    if few.classes.tolist() != many.classes.tolist() or few.counts.tolist() != many.counts.tolist():
        a, b = (dict(zip(m.classes.tolist(), m.counts.tolist(), strict=True)) for m in (few, many))
        raise InputError(
            f"The models were fitted to different rows: their class counts are {a} and {b}. Fit "
            "both to the rows that have every feature of the larger one."
        )
    df = round(many.degrees - few.degrees)
    if df < 1:
        raise InputError(
            f"larger has {many.degrees:.0f} coefficients and smaller has {few.degrees:.0f}. Give "
            "the smaller model first, and add features that are not redundant to the larger."
        )
    fall = few.deviance - many.deviance
    if (absent := _absent(few, many)) or fall < -1e-8 * few.null_deviance:
        what = f"lacks {listed(absent)}, or has other values there" if absent else "fits worse"
        raise InputError(
            f"The models are not nested: larger {what}. Fit both to the same rows, and give "
            "larger every column of smaller. To compare other models, use their AIC."
        )
    if not (few.converged and many.converged):
        warn_unreliable("A model did not converge or is separated, so the p-value is approximate.")
    statistic = max(fall, 0.0)
    return LikelihoodRatioTest(statistic, df, chi2_pvalue(statistic, df))


def _unpenalised(estimator: Any, name: str) -> LogisticModel:
    model = getattr(estimator, "model_", None)
    if not isinstance(model, LogisticModel):
        raise InputError(f"{name} is not a fitted Logistic. Give gd.Logistic().fit(X, y).")
    if model.parameters["l2"] or model.sandwich:
        raise InputError(
            f"{name} was fitted with {'sample_weight' if model.sandwich else 'a penalty'}, so its "
            "deviance has no χ² reference. Fit it with l2=0, and give frequencies as counts. With "
            "sampling weights, use the z values of summary()."
        )
    return model


def _absent(few: LogisticModel, many: LogisticModel) -> list[str]:
    """The features of `few` whose class means are those of no feature of `many`.

    Arrays have no names to compare, and equal means also show that the rows are the same.
    """
    return [
        name
        for name, means in zip(few.features, few.means.T, strict=True)
        if not np.isclose(many.means.T, means, 1e-6, 1e-9 * math.hypot(*means) + 1e-12).all(1).any()
    ]
