"""The steps of `evaluate` around its analysis: reading and splitting rows, and the findings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc import __version__
from gpudisc.backends.choice import recording
from gpudisc.cli import splits
from gpudisc.cli.analysis import analyse
from gpudisc.cli.assessing import Assessor, replicates_for
from gpudisc.cli.dataset import Dataset
from gpudisc.cli.fitting import Recipe
from gpudisc.cli.options import MODELS
from gpudisc.cli.roles import Roles, check_two_classes, positive_class
from gpudisc.cli.splits import Boundary, Split
from gpudisc.cli.terminal import Journal
from gpudisc.cli.trials import Trials
from gpudisc.errors import InputError, listed, quoted
from gpudisc.report.findings import Findings, Setting
from gpudisc.tables.table import Table, joined


def read_and_split(
    roles: Roles,
    how: Table | Boundary | Split | int | None,
    seed: int,
    backend: str,
    journal: Journal,
) -> tuple[Dataset, Split]:
    """The rows, split by a test table, a boundary, a number of folds, or else a quarter."""
    if isinstance(how, Boundary):
        extra = ([how.column], []) if how.is_number else ([], [how.column])
        rows = roles.read(roles.request(*extra), backend, journal)
        split = how.split(rows)
    elif isinstance(how, Table):
        roles.table.settle(roles.request(), how)
        parts = [roles.read(roles.request(), backend, journal, table) for table in (None, how)]
        rows = joined(parts)
        split = Split(f"the rows of {how.pattern}", held=np.arange(len(rows)) >= len(parts[0]))
    else:
        data = roles.dataset(roles.read(roles.request(), backend, journal))
        check_two_classes(data.labels, roles.target)
        if isinstance(how, Split):
            return data, how
        with journal.step("split"):
            if how is None:
                return splits.quarter(data, seed)
            return splits.cross_validation(data, how, seed)
    data = roles.dataset(rows)
    check_two_classes(data.labels, roles.target)
    if data.clusters is not None and split.held is not None:
        shared = len(np.intersect1d(data.clusters[split.held], data.clusters[~split.held]))
        if shared:
            journal.note(
                f"The split that you gave puts {shared:,} of the clusters on both sides, so the "
                "figures may overstate how the models do on new clusters."
            )
    return data, split


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The options of one run, as they were given."""

    command: str
    file: str
    target: str
    feature_sets: tuple[tuple[str, ...], ...]
    recipe: Recipe
    kinds: list[str] | None = None  # of model; by default all that suit the classes
    positive: str | None = None
    threshold: float | None = None
    costs: tuple[float, float] | None = None
    weights: str | None = None
    counts: str | None = None
    cluster: str | None = None
    bootstrap: int | None = None
    level: float = 0.95
    seed: int = 0

    def run(self, data: Dataset, split: Split, journal: Journal) -> Findings:
        classes = data.labels.classes
        positive = self._positive(classes, journal)
        self.recipe.class_priors(classes)
        kinds = self.kinds or [kind for kind in MODELS if kind != "logistic" or len(classes) == 2]
        if not self.kinds and "logistic" not in kinds:
            journal.note("Logistic regression is left out, as it takes only two classes.")
        journal.note(*self.recipe.unused(kinds))
        threshold = 0.5 if self.threshold is None else self.threshold
        trials = Trials(
            kinds, self.feature_sets, self.recipe, positive, threshold, self.costs, journal
        )
        tested = len(data) if split.held is None else int(np.count_nonzero(split.held))
        replicates = self._replicates(tested, positive, split, journal)
        assessor = Assessor(replicates, self.level, self.seed, self.recipe.backend, journal)
        with recording() as backends:
            overall = analyse(data, split, trials, assessor, self.target)
        if split.in_sample and len(overall.assessments) > 1:
            journal.note("Models are not tested against each other on their training rows.")
        elif positive is None and len(overall.assessments) > 1:
            journal.note(
                "With more than two classes, models are not tested against each other. "
                "--positive tests them on one class against the rest."
            )
        setting = Setting(
            command=self.command,
            file=self.file,
            target=self.target,
            feature_sets=self.feature_sets,
            costs=self.costs,
            weights=self.weights,
            counts=self.counts,
            cluster=self.cluster,
            level=self.level,
            seed=self.seed,
            version=__version__,
            positive=positive,
            split=split.words,
            in_sample=split.in_sample,
            training_rows=data.size(None if split.held is None else ~split.held),
            replicates=replicates,
            backend=" and ".join(sorted(backends)),
        )
        return Findings(
            setting=setting,
            **data.fields,
            evaluated=split.held,
            overall=overall,
            backend=self.recipe.backend,
            notes=tuple(journal.notes),
            seconds=journal.seconds,
        )

    def _positive(self, classes: np.ndarray, journal: Journal) -> Any:
        """The positive class, or None if several classes are compared with each other."""
        if len(classes) > 2 and self.positive is None:
            if self.threshold is not None or self.costs:
                raise InputError(
                    f"A threshold or cost is for one of the classes {listed(classes.tolist())}. "
                    "Name it with --positive."
                )
            return None
        positive = positive_class(classes, self.positive, self.target)
        if len(classes) > 2:
            rest = [label for label in classes.tolist() if label != positive]
            journal.note(f"{quoted(positive)} is assessed against {listed(rest)} together.")
        return positive

    def _replicates(self, rows: int, positive: Any, split: Split, journal: Journal) -> int:
        if positive is not None and split.folds is None:
            return replicates_for(self.bootstrap, rows, journal)
        if self.bootstrap:
            journal.note("There is no bootstrap with --folds, or without a positive class.")
        return 0
