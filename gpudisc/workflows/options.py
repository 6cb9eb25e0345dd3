"""The options that jobs share, under the command line's names. docs/command-line.md has each."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpudisc.errors import InputError, keyword, listed, quoted

MODELS = ("lda", "qda", "logistic")
RARE_ROWS = 10
MOST_REPLICATES = 10_000_000
# What the command line and Python both demand of an option's value.
WHOLE_RANGES: dict[str, tuple[int, float]] = {
    "folds": (2, 100),
    "repeats": (1, 1000),
    "optimism": (2, MOST_REPLICATES),
    "bootstrap": (0, MOST_REPLICATES),
    "seed": (0, math.inf),
    "rare": (0, math.inf),
}
RANGES: dict[str, tuple[Callable[[float], bool], str]] = {
    "level": (lambda value: 0 < value < 1, "between 0 and 1"),
    "threshold": (lambda value: 0 <= value <= 1, "from 0 to 1"),
    "pooling": (lambda value: 0 <= value <= 1, "from 0 to 1"),
    "cost_fp": (lambda value: 0 < value < math.inf, "above 0 and finite"),
    "cost_fn": (lambda value: 0 < value < math.inf, "above 0 and finite"),
    "l2": (lambda value: 0 <= value < math.inf, "0 or more, and finite"),
}
_EXCLUSIVE = (  # of each group, one option at most may differ from its default
    ("in_sample", "test", "test_from", "folds"),
    ("in_sample", "test", "test_from", "repeats"),
    ("threshold", "cost_fp"),
    ("threshold", "cost_fn"),
)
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
    features: Sequence[Sequence[str]] = ()  # each item is one set of features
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
    shrinkage: float | str | None = None  # None is 0, unless QDA needs more
    pooling: float | None = None
    l2: float = 0.0
    rare: int = RARE_ROWS

    @property
    def probability(self) -> float:
        """The probability from which a row is called positive, unless costs choose it."""
        return 0.5 if self.threshold is None else self.threshold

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


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(ModelOptions, IntervalOptions):
    """With none of the first five options, a quarter of the rows is held out."""

    in_sample: bool = False
    test: str | None = None
    test_from: str | None = None
    folds: int | None = None
    repeats: int | None = None
    optimism: int | None = None
    cost_fp: float | None = None
    cost_fn: float | None = None

    def __post_init__(self) -> None:
        for names in _EXCLUSIVE:
            given = [keyword(n) for n in names if getattr(self, n) is not getattr(type(self), n)]
            if len(given) > 1:
                raise InputError(f"{given[0]} and {given[1]} do not go together. Give one of them.")
        self.model_names()

    @property
    def costs(self) -> tuple[float, float] | None:
        """The costs of a false positive and of a false negative, if either was given."""
        return (self.cost_fp or 1.0, self.cost_fn or 1.0) if self.cost_fp or self.cost_fn else None


def split_commas(values: Sequence[str]) -> list[str]:
    """The distinct items of some lists that are written with commas."""
    parts = (part.strip() for value in values for part in value.split(","))
    return list(dict.fromkeys(filter(None, parts)))
