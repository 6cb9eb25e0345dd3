"""The options that jobs share, under the command line's names. docs/command-line.md has each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpudisc.errors import InputError, keyword, listed, quoted

MODELS = ("lda", "qda", "logistic")
_MODELS_THAT_TAKE = {
    "priors": ["lda", "qda"],
    "shrinkage": ["lda", "qda"],
    "pooling": ["qda"],
    "l2": ["logistic"],
}


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """Which columns play which part, and how the work is done.

    An item of a list of columns may itself be several names with commas between them.
    """

    target: str
    positive: str | None = None
    features: Sequence[str] = ()  # each item is one set of features
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    counts: str | None = None
    cluster: str | None = None
    seed: int = 0
    backend: str = "auto"


@dataclass(frozen=True, kw_only=True)
class IntervalOptions(JobOptions):
    """The options of a job that gives confidence intervals."""

    bootstrap: int | None = None
    level: float = 0.95


@dataclass(frozen=True, kw_only=True)
class ModelOptions(JobOptions):
    """The options of a job that fits models."""

    model: Sequence[str] = ()
    threshold: float | None = None
    priors: Mapping[str, float] | Sequence[float] | str | None = None  # the text is "equal"
    shrinkage: float | str = 0.0
    pooling: float = 0.0
    l2: float = 0.0

    def model_names(self) -> list[str]:
        """The models that `model` names, if any."""
        names = split_commas([name.lower() for name in self.model])
        for name in names or [""] * len(self.model):
            if name not in MODELS:
                raise InputError(
                    f"There is no model {quoted(name)}. The choices are {listed(MODELS)}."
                )
        return names

    def unused_by(self, models: Sequence[str]) -> list[str]:
        """A sentence for each option that was given, but that some of `models` cannot take."""
        return [
            f"{keyword(option)} applies only to {' and '.join(names)}."
            for option, names in _MODELS_THAT_TAKE.items()
            if getattr(self, option) and not set(models) <= set(names)
        ]


def split_commas(values: Sequence[str]) -> list[str]:
    """The distinct items of some lists that are written with commas."""
    parts = (part.strip() for value in values for part in value.split(","))
    return list(dict.fromkeys(filter(None, parts)))


def at_most_one(**options: Any) -> None:
    """Refuse options that exclude each other, if several of them are given."""
    given = [keyword(name) for name, v in options.items() if v is not None and v is not False]
    if len(given) > 1:
        raise InputError(f"{given[0]} and {given[1]} do not go together. Give one of them.")
