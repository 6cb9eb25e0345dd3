"""The options of the models, checked before any row is read."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from gpudisc.errors import InputError, argument, listed
from gpudisc.inputs.arrays import advised
from gpudisc.inputs.cards import Decorated
from gpudisc.inputs.options import is_number, one_of, whole

Precision: TypeAlias = Literal["float64", "float32"]
Missing: TypeAlias = Literal["refuse", "indicator"]

OPTION_NAMES = {
    "LDA": ("priors", "shrinkage", "covariance", "n_components"),
    "QDA": ("priors", "shrinkage", "covariance", "pooling"),
    "Logistic": ("l2",),
}
_DTYPES: dict[str, np.dtype] = {"float64": np.dtype(np.float64), "float32": np.dtype(np.float32)}


def as_dtype(value: Any) -> np.dtype:
    """The precision of scoring."""
    try:
        return _DTYPES[value if isinstance(value, str) else np.dtype(value).name]
    except (KeyError, TypeError):
        raise InputError(f'dtype is {value!r}. Give "float64" or "float32".') from None


def check_l2(value: Any) -> None:
    if not is_number(value, 0, 1e300):
        raise InputError(f"{argument('l2')} is {value!r}. Give a finite number, zero or more.")


@dataclass(frozen=True)
class Treatment:
    """What any model does with gaps and rare levels, as the estimators document."""

    missing: Missing = "refuse"
    rare: int = 0

    def __post_init__(self) -> None:
        one_of(self.missing, "missing", ["refuse", "indicator"])
        whole(self.rare, "rare", 0)

    @property
    def fills(self) -> bool:
        return self.missing == "indicator"

    @property
    def parameters(self) -> dict[str, Any]:
        return {"missing": self.missing, "rare": int(self.rare)}


AS_GIVEN = Treatment()


def suggesting_indicators(fit: Decorated) -> Decorated:
    """Decorate a call that fits, so that its refusal of gaps names the option that keeps them."""

    @wraps(fit)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return fit(*args, **options)
        except InputError as error:
            raise advised(error, 'To keep them, set missing="indicator".') from error.__cause__

    return cast(Decorated, call)


@dataclass(frozen=True)
class Options:
    """The options of LDA and QDA, which the estimators document."""

    priors: Any = None
    shrinkage: float | str = 0.0
    covariance: str = "unbiased"
    pooling: float = 0.0
    n_components: int | None = None

    def __post_init__(self) -> None:
        if not (self.is_auto or is_number(self.shrinkage, 0, 1)):
            raise InputError(
                f"{argument('shrinkage')} is {self.shrinkage!r}. Give a number from 0 to 1, or "
                '"auto".'
            )
        if not is_number(self.pooling, 0, 1):
            raise InputError(f"{argument('pooling')} is {self.pooling!r}. It must be from 0 to 1.")
        one_of(self.covariance, "covariance", ["unbiased", "mle"])
        if self.n_components is not None:
            whole(self.n_components, "n_components", 1)
        if self.priors is not None:
            _as_priors(
                list(self.priors.values()) if isinstance(self.priors, Mapping) else self.priors
            )

    @property
    def is_auto(self) -> bool:
        return isinstance(self.shrinkage, str) and self.shrinkage == "auto"

    @property
    def lost(self) -> int:
        """The degrees of freedom that each class's mean takes from the divisor."""
        return int(self.covariance == "unbiased")

    def class_priors(self, classes: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The priors in the order of `classes`; by default their shares of the `weight`."""
        if self.priors is None:
            return weight / weight.sum(axis=-1, keepdims=True)
        labels, given = classes.tolist(), self.priors
        by_label = isinstance(given, Mapping) or (
            hasattr(given, "iloc")
            and (set(given.index) == set(labels) or list(given.index) != list(range(len(given))))
        )
        if len(given) != len(labels) or (by_label and any(k not in given for k in labels)):
            remedy = "Give one prior for each, in that order or as a mapping by label."
            if by_label and labels == list(range(len(given))):
                remedy = "cross_val_predict, among others, recodes y so: give priors as a list."
            raise InputError(
                f"{argument('priors')} does not match the {len(labels):,} classes of "
                f"{argument('y')}, {listed(labels)}. {remedy}"
            )
        return _as_priors([given[label] for label in labels] if by_label else given)


def _as_priors(values: Any) -> np.ndarray:
    try:
        priors = np.array(values, float)
    except (TypeError, ValueError):
        priors = np.array(np.nan)
    if priors.ndim != 1 or not (priors > 0).all() or not abs(priors.sum() - 1) < 1e-5:
        raise InputError(
            f"{argument('priors')} is {values!r}. Give positive numbers that sum to 1."
        )
    return priors / priors.sum()
