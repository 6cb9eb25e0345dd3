"""The outcome of `gpudisc evaluate` or `gpudisc roc`, which text, JSON and the page all show."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudisc.inputs.labels.classes import Labels

if TYPE_CHECKING:
    from gpudisc.models.scoring import Model
    from gpudisc.report.segments import SegmentFindings


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What was used."""

    command: str  # the command line, quoted for a shell
    version: str
    file: str  # as the user gave it; a name or a pattern
    target: str
    positive: Any  # the positive class; None where more than two classes are compared
    feature_sets: tuple[tuple[str, ...], ...] = ()  # none for `roc`
    split: str | None = None  # in a sentence's words: "a stratified quarter..."; None for `roc`
    in_sample: bool = False  # whether the models were evaluated on their own training rows
    training_rows: int | None = None
    weights: str | None = None  # the names of those columns
    counts: str | None = None
    cluster: str | None = None
    by: str | None = None  # with commas between several
    costs: tuple[float, float] | None = None  # of a false positive and a false negative
    level: float = 0.95  # of every interval
    replicates: int = 0  # of each bootstrap; 0 if there was none
    seed: int = 0
    backend: str  # those that did the work, such as "numba"


@dataclass(frozen=True, kw_only=True, eq=False)
class Assessment:
    """How well one model, or one column of scores, did on the evaluated rows."""

    name: str
    auc: Any  # an Estimate with the default interval; with folds, of their mean
    delong_auc: Any = None  # the same with DeLong's interval
    bootstrap_auc: Any = None  # an Estimate, if there was a bootstrap
    bootstrap: Any = None  # `curve.bootstrap(...)`, with the run's seed, for bands
    curve: Any = None  # of `scores` (folds pooled), with True as positive; None if no class is
    scores: np.ndarray | None = None  # (rows,): log-odds of the positive class, or as read
    lower: bool = False  # whether low scores mean positive
    probabilities: np.ndarray | None = None  # (rows, K) by `model.classes`, if none is positive
    confusion: Any = None  # a Confusion; None for `roc` without a threshold
    rates: dict[str, Any] = field(default_factory=dict)  # its main proportions, as Estimates
    threshold: float | None = None  # as users see it: a probability, or in the score's own units
    cutoff: float | None = None  # the same on the scale of `scores`; None if each fold chose one
    model: "Model | None" = None  # with folds, the one fitted to all rows
    features: tuple[str, ...] = ()  # the model's columns
    regularised: bool = False  # whether this QDA's pooling or shrinkage had to be chosen
    optimism: Any = None  # an Optimism, of the model on its training rows
    converged: bool = True  # whether every fit behind the scores did

    @property
    def label(self) -> str:
        """The name as the table of AUCs and the closing sentence show it."""
        return self.name + " (regularised)" * self.regularised


@dataclass(frozen=True, kw_only=True, eq=False)
class Group:
    """The assessments of the same rows: all the evaluated ones, or a segment of them."""

    rows: int  # a row with a count is that many
    positives: int | None = None  # rows of the positive class, unweighted
    clusters: int | None = None  # that hold those rows
    assessments: tuple[Assessment, ...] = ()
    # By pair of names, the paired test of the first AUC minus the second:
    # `.difference`, `.low`, `.high`, `.statistic` and `.pvalue`. Empty in sample.
    pairs: dict[tuple[str, str], Any] = field(default_factory=dict)
    delong_pvalues: dict[tuple[str, str], float] = field(default_factory=dict)  # of those pairs
    joint_pvalue: float | None = None  # that three AUCs or more are all equal
    failures: dict[str, str] = field(default_factory=dict)  # by name, why it is not assessed
    intervals: bool = True  # False where the rows lie in too few clusters for any interval or test

    def without_intervals(self) -> "Group":
        """The same figures, with NaN for every interval. It is to have no bootstrap or pairs."""
        assessments = tuple(
            replace(
                one,
                auc=_bare(one.auc),
                delong_auc=_bare(one.delong_auc),
                rates={name: _bare(rate) for name, rate in one.rates.items()},
            )
            for one in self.assessments
        )
        return replace(self, assessments=assessments, intervals=False)

    def shown(self, result: Any) -> Any:
        """A further result on these rows, with its interval only if they can give one."""
        return result if self.intervals else _bare(result)


def _bare(result: Any) -> Any:
    """A result with NaN for its interval."""
    names = {"low", "high", "se"} & set(vars(result))
    return replace(result, **{name: getattr(result, name) * math.nan for name in names})


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings:
    """One run of `evaluate` or `roc`. Arrays are on the host, and may have millions of rows."""

    setting: Setting
    columns: dict[str, np.ndarray | Labels]  # every feature, or for `roc` every score; all rows
    labels: Labels  # the class of each of those rows
    weights: np.ndarray | None = None  # for each of those rows
    counts: np.ndarray | None = None
    clusters: np.ndarray | None = None  # as codes
    evaluated: np.ndarray | None = None  # which rows `overall` assesses, as a mask; None for all
    overall: Group
    backend: str = "auto"  # as the user chose it, for the work that the report adds
    segments: "SegmentFindings | None" = None  # for `roc --by`
    notes: tuple[str, ...] = ()  # sentences: what was left out or assumed, and warnings
    seconds: dict[str, float] = field(default_factory=dict)  # each step's time, in order

    @property
    def row_weights(self) -> np.ndarray | None:
        """The product of the sampling weights and the counts."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return self.weights * self.counts

    @property
    def has_models(self) -> bool:
        """Whether this is from `evaluate`, which fits models, and not `roc`."""
        return bool(self.setting.feature_sets)
