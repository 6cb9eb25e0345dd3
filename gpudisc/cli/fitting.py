"""The models' options, and the fit of a model by its name."""

from dataclasses import dataclass

import numpy as np

from gpudisc.cli.options import items
from gpudisc.cli.roles import class_named
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.sources import Source
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.logistic.fit import fit_logistic
from gpudisc.models.moments import ClassMoments
from gpudisc.models.options import Options
from gpudisc.models.scoring import Model


@dataclass(frozen=True)
class Recipe:
    """How to fit. Make one with `parse`."""

    priors: dict[str, float] | list[float] | str | None = None  # as typed; or "equal"
    shrinkage: float | str = 0.0
    pooling: float = 0.0
    l2: float = 0.0
    backend: str = "auto"

    @classmethod
    def parse(
        cls, priors: str | None, shrinkage: str, pooling: float, l2: float, backend: str
    ) -> "Recipe":
        """The options as they were typed, checked before any row is read."""
        amount = shrinkage if shrinkage == "auto" else _number(shrinkage)
        if isinstance(amount, float) and not 0 <= amount <= 1:
            raise InputError(f"--shrinkage is {quoted(shrinkage)}. Give 0 to 1, or auto.")
        return cls(_priors(priors), amount, pooling, l2, backend)

    def fit(self, name: str, source: Source, moments: ClassMoments, weighted: bool) -> Model:
        """The model `name` of the rows in `source`, whose moments are known."""
        if name == "logistic":
            return fit_logistic(
                source, self.l2, sandwich=weighted, backend=self.backend, moments=moments
            )
        priors = self.class_priors(moments.classes)
        if name == "lda":
            return fit_lda(moments, Options(priors, self.shrinkage))
        return fit_qda(moments, Options(priors, self.shrinkage, pooling=self.pooling))

    def class_priors(self, classes: np.ndarray) -> list[float] | None:
        """The priors in the order of `classes`."""
        if isinstance(self.priors, str):
            return [1 / len(classes)] * len(classes)
        priors = self.priors
        if isinstance(priors, dict):
            places = {class_named(label, classes, "--priors"): p for label, p in priors.items()}
            priors = [places[place] for place in sorted(places)]
        if priors is not None and len(priors) != len(classes):
            raise InputError(f"--priors needs one number for each of {listed(classes.tolist())}.")
        return priors

    def unused(self, models: list[str]) -> list[str]:
        """A sentence for each option that some of `models` cannot take."""
        takers = {
            "--priors": (self.priors, ["lda", "qda"]),
            "--shrinkage": (self.shrinkage, ["lda", "qda"]),
            "--pooling": (self.pooling, ["qda"]),
            "--l2": (self.l2, ["logistic"]),
        }
        return [
            f"{option} applies only to {' and '.join(names)}."
            for option, (value, names) in takers.items()
            if value and not set(models) <= set(names)
        ]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _priors(text: str | None) -> dict[str, float] | list[float] | str | None:
    if text in (None, "equal"):
        return text
    parts = [part.rpartition("=") for part in str(text).split(",")]
    values = [_number(value) for _, _, value in parts]
    labels = items([label for label, _, _ in parts])
    if not (min(values) > 0 and abs(sum(values) - 1) < 1e-5 and len(labels) in (0, len(values))):
        raise InputError(
            f"--priors is {quoted(text)}. Give positive numbers that sum to 1, "
            "as in No=0.9,Yes=0.1, or equal."
        )
    return dict(zip(labels, values, strict=True)) if labels else values
