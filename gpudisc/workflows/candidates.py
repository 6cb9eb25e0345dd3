"""The models that `evaluate` compares, fitted to some rows and applied to others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpudisc.errors import InputError, Message, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.metrics.estimates import logit
from gpudisc.models.moments import summarise
from gpudisc.models.scoring import Model
from gpudisc.workflows.dataset import Batches, Dataset, score_design
from gpudisc.workflows.fit import fit_model
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import EvaluateOptions
from gpudisc.workflows.splits import Split
from gpudisc.workflows.thresholds import least_cost_cutoff


@dataclass(frozen=True)
class Prediction:
    """A model, and its scores of the test rows."""

    model: Model
    scores: np.ndarray  # the positive class's log-odds; without one, (rows, K) probabilities
    cutoff: Any  # the log-odds from which a row is called positive; for each row if folds chose it
    converged: bool  # whether every fit behind the scores did

    @property
    def slopes(self) -> int:
        """The number of fitted coefficients, intercepts aside, that the scores depend on."""
        d = self.model.schema.width
        each = d * (d + 3) // 2 if self.model.name == "QDA" else d
        return each * (len(self.model.classes) - 1)


@dataclass(frozen=True)
class Candidates:
    """Each kind of model on each set of features. One that fails once is not tried again."""

    kinds: Sequence[str]
    feature_sets: Sequence[Sequence[str]]
    options: EvaluateOptions
    positive: Any
    journal: Journal
    failures: dict[str, Message] = field(default_factory=dict)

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
                        moments = moments or summarise(source, pooled, self.options.backend)
                    with self.journal.step(f"fit {kind}", name):
                        models[name] = fit_model(kind, source, moments, self.options)
                except InputError as error:
                    self.failures[name] = Message(error)
        if not models:
            first, *others = self.failures.values()
            raise InputError("No model fits. " * bool(others) + first.template)
        return models

    def predict(self, train: Dataset, test: Dataset) -> dict[str, Prediction]:
        """The models of `train`, applied to `test`."""
        self._note_unseen_levels(train, test)
        predictions = {}
        for name, model in self.fit(train).items():
            with self.journal.step("score", name):
                scores = self._scores(model, test)
            converged = getattr(model, "converged", True)
            predictions[name] = Prediction(model, scores, self._cutoff(model, train), converged)
        return predictions

    def cross_validate(self, data: Dataset, split: Split) -> dict[str, Prediction]:
        """The models of all rows, and each row's score and cutoff from the fit that left it out."""
        folds = [self.predict(*data.divide(held)) for held in split.fold_masks()]
        predictions = {}
        for name, model in self.fit(data).items():
            scores = np.empty((len(data), *folds[0][name].scores.shape[1:]))
            for held, fold in zip(split.fold_masks(), folds, strict=True):
                scores[held] = fold[name].scores
            cutoffs = np.array([fold[name].cutoff for fold in folds])
            cutoff = cutoffs[split.folds] if self.options.costs else float(cutoffs[0])
            converged = all(fold[name].converged for fold in folds)
            predictions[name] = Prediction(model, scores, cutoff, converged)
        return predictions

    def _scores(self, model: Model, rows: Dataset) -> np.ndarray:
        design, backend = rows.design(model.schema.names or ()), self.options.backend
        classes = model.classes.tolist()
        if self.positive is None:
            return score_design(model, design, "proba", backend)
        if self.positive not in classes:
            raise InputError(f"No training row of class {quoted(self.positive)} has any weight.")
        place = classes.index(self.positive)
        if len(classes) == 2:
            log_odds = score_design(model, design, "log_odds", backend)
            return log_odds if place else np.negative(log_odds, out=log_odds)
        logs = score_design(model, design, "log_proba", backend)
        return logs[:, place] - np.logaddexp.reduce(np.delete(logs, place, axis=1), axis=1)

    def _cutoff(self, model: Model, train: Dataset) -> float:
        if self.options.costs is None:
            return logit(self.options.probability)
        with self.journal.step("choose the threshold"):
            y, scores = train.is_class(self.positive), self._scores(model, train)
            return least_cost_cutoff(y, scores, train, self.options.costs, self.options.backend)

    def _note_unseen_levels(self, train: Dataset, test: Dataset) -> None:
        for name, tested in test.columns.items():
            trained = train.columns[name]
            if not (isinstance(trained, Labels) and isinstance(tested, Labels)):
                continue
            if unseen := sorted(set(tested.classes) - set(trained.classes)):
                self.journal.note(
                    f"No training row has {listed(unseen)} in {quoted(name)}, so test rows "
                    f"that do were scored as {quoted(trained.classes[0])}, the baseline."
                )
