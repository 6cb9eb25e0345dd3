"""Models fitted to some rows and applied to others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpudisc.cli.assessing import is_positive
from gpudisc.cli.dataset import Batches, Dataset, scored
from gpudisc.cli.failures import explanation
from gpudisc.cli.fitting import Recipe
from gpudisc.cli.terminal import Journal
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.metrics.estimates import logit
from gpudisc.metrics.roc.curve import roc
from gpudisc.models.moments import summarise
from gpudisc.models.scoring import Model


@dataclass(frozen=True)
class Trial:
    """A model and what it made of the test rows."""

    model: Model
    values: np.ndarray  # the positive class's log-odds; without one, (rows, K) probabilities
    cutoff: float  # log-odds from which a row is called positive


@dataclass(frozen=True)
class Trials:
    """Each kind of model on each set of features. One that fails once is not tried again."""

    kinds: Sequence[str]
    feature_sets: Sequence[Sequence[str]]
    recipe: Recipe
    positive: Any
    threshold: float
    costs: tuple[float, float] | None
    journal: Journal
    failures: dict[str, str] = field(default_factory=dict)

    def fit(self, train: Dataset) -> dict[str, Model]:
        """The models that can be fitted to `train`, by name."""
        models = {}
        for number, features in enumerate(self.feature_sets, 1):
            suffix = f" (set {number})" * (len(self.feature_sets) > 1)
            source = Batches(lambda features=features: [train.batch(features)])  # type: ignore[misc]
            moments = None
            for kind in self.kinds:
                if (name := kind + suffix) in self.failures:
                    continue
                try:
                    with self.journal.step("class moments"):
                        pooled = "qda" not in self.kinds or "qda" + suffix in self.failures
                        moments = moments or summarise(source, pooled, self.recipe.backend)
                    with self.journal.step(f"fit {kind}", name):
                        weighted = train.weights is not None
                        models[name] = self.recipe.fit(kind, source, moments, weighted)
                except InputError as error:
                    self.failures[name] = explanation(error)
        if not models:
            name, reason = next(iter(self.failures.items()))
            raise InputError(reason if len(self.failures) == 1 else f"No model fits. {reason}")
        return models

    def run(self, train: Dataset, test: Dataset) -> dict[str, Trial]:
        """The models of `train`, applied to `test`."""
        self._note_unseen(train, test)
        trials = {}
        for name, model in self.fit(train).items():
            with self.journal.step("score", name):
                values = self._values(model, test)
            trials[name] = Trial(model, values, self._cutoff(model, train))
        return trials

    def _values(self, model: Model, rows: Dataset) -> np.ndarray:
        design, backend = rows.design(model.schema.names or ()), self.recipe.backend
        classes = model.classes.tolist()
        if self.positive is None:
            return scored(model, design, "proba", backend)
        if self.positive not in classes:
            raise InputError(f"No training row of class {quoted(self.positive)} has any weight.")
        place = classes.index(self.positive)
        if len(classes) == 2:
            log_odds = scored(model, design, "log_odds", backend)
            return log_odds if place else np.negative(log_odds, out=log_odds)
        logs = scored(model, design, "log_proba", backend)
        return logs[:, place] - np.logaddexp.reduce(np.delete(logs, place, axis=1), axis=1)

    def _cutoff(self, model: Model, train: Dataset) -> float:
        if self.costs is None:
            return logit(self.threshold)
        with self.journal.step("choose the threshold"):
            y, how = is_positive(train, self.positive), replace(train, clusters=None).weighting
            curve = roc(y, self._values(model, train), backend=self.recipe.backend, **how)
            return float(curve.best(*self.costs).threshold)

    def _note_unseen(self, train: Dataset, test: Dataset) -> None:
        for name, theirs in test.columns.items():
            ours = train.columns[name]
            if not (isinstance(ours, Labels) and isinstance(theirs, Labels)):
                continue
            if unseen := sorted(set(theirs.classes) - set(ours.classes)):
                self.journal.note(
                    f"No training row has {listed(unseen)} in {quoted(name)}, so test rows "
                    f"that do were scored as {quoted(ours.classes[0])}, the baseline."
                )
