"""The models that `evaluate` compares, fitted to some rows and applied to others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpudisc.errors import InputError, Message, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MOST_LEVELS
from gpudisc.metrics.estimates import logit
from gpudisc.models.moments import ClassSums, summarise
from gpudisc.models.scoring import Model
from gpudisc.workflows.dataset import Batches, Dataset, score_design
from gpudisc.workflows.fit import fit_model, note_model, treatment
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import EvaluateOptions
from gpudisc.workflows.roles import note_left_out
from gpudisc.workflows.screening import TOO_MANY_LEVELS, useless_columns
from gpudisc.workflows.splits import Split
from gpudisc.workflows.thresholds import least_cost_cutoff


@dataclass(frozen=True)
class Prediction:
    """A model, and its scores of the test rows."""

    model: Model
    scores: np.ndarray  # the positive class's log-odds; without one, (rows, K) probabilities
    cutoff: Any  # the log-odds from which a row is called positive; for each row if folds chose it
    converged: bool  # whether every fit behind the scores did
    regularised: bool  # whether any of them was a QDA whose pooling or shrinkage had to be chosen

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
    is_default: bool = False  # whether the features are all that can serve, and not a user's list
    failures: dict[str, Message] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # why, in the latest fit

    def fit(self, train: Dataset) -> dict[str, Model]:
        """The models that can be fitted to `train`, by name. They learn from nothing else."""
        models = {}
        self.left_out.clear()
        for number, features in enumerate(self.feature_sets, 1):
            suffix = f" (set {number})" * (len(self.feature_sets) > 1)
            summed = None
            for kind in self.kinds:
                if (name := kind + suffix) in self.failures:
                    continue
                try:
                    with self.journal.step("class moments"):
                        pooled = "qda" not in self.kinds or "qda" + suffix in self.failures
                        summed = summed or self._summed(train, features, pooled)
                    with self.journal.step(f"fit {kind}", name):
                        models[name] = fit_model(kind, *summed, self.options)
                except InputError as error:
                    self.failures[name] = Message(error)
        if not models:
            first, *others = self.failures.values()
            raise InputError("No model fits. " * bool(others) + first.template)
        return models

    def _summed(
        self, train: Dataset, features: Sequence[str], pooled: bool
    ) -> tuple[Batches, ClassSums]:
        """The rows and their moments, with those of the features that can serve."""
        useless = {
            name: TOO_MANY_LEVELS
            for name in features
            if self.is_default and len(getattr(train.columns[name], "classes", ())) > MOST_LEVELS
        }
        if not 0 < len(useless) < len(features):
            source, backend = train.source(features), self.options.backend
            moments = summarise(source, pooled, backend, treatment=treatment(self.options))
            if not (useless := useless_columns(moments, self.is_default)):
                return source, moments
        self.left_out.update(useless)
        return self._summed(train, [name for name in features if name not in useless], pooled)

    def note(self, predictions: dict[str, Prediction]) -> None:
        """Say once what was done to fit the models that are reported."""
        note_left_out(self.left_out, self.journal)
        for name, prediction in predictions.items():
            note_model(name, prediction.model, self.journal)
            if prediction.regularised and "regularised" not in prediction.model.extras:
                self.journal.note(f"{name} had to be regularised in some of the folds.")

    def predict(self, train: Dataset, test: Dataset) -> dict[str, Prediction]:
        """The models of `train`, applied to `test`."""
        predictions = {}
        for name, model in self.fit(train).items():
            with self.journal.step("score", name):
                scores = self._scores(model, test)
            converged = getattr(model, "converged", True)
            cutoff, regularised = self._cutoff(model, train), "regularised" in model.extras
            predictions[name] = Prediction(model, scores, cutoff, converged, regularised)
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
            regularised = any(fold[name].regularised for fold in folds)
            predictions[name] = Prediction(model, scores, cutoff, converged, regularised)
        return predictions

    def _scores(self, model: Model, rows: Dataset) -> np.ndarray:
        design, backend = rows.design(model.schema.names or ()), self.options.backend
        classes, model = model.classes.tolist(), model.lenient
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


def note_unseen_levels(model: Model, test: Dataset, journal: Journal) -> None:
    """Note the levels that only the test rows have."""
    unseen = {}
    for name, known in zip(model.schema.column_names, model.schema.levels, strict=True):
        if isinstance(tested := test.columns[name], Labels):
            unseen[name] = [
                level for level in tested.classes.tolist() if level not in (known or ())
            ]
    if found := [f"{listed(new, 3)} in {quoted(name)}" for name, new in unseen.items() if new]:
        journal.note(
            "Levels that no training row has were scored as their column's rare level, or else its "
            f"first: {'; '.join(found[:8])}{'; and more' * (len(found) > 8)}."
        )
