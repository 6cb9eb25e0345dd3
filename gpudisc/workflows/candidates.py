"""The models that `evaluate` compares, fitted to some rows and applied to others."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from gpudisc.backends.sending import Sender
from gpudisc.errors import InputError, Message, listed, quietly, quoted
from gpudisc.inputs.arrays import Array, namespace, to_device_of
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.options import as_seed
from gpudisc.inputs.schema import MISSING, MOST_LEVELS
from gpudisc.metrics.estimates import logit
from gpudisc.models.logistic.fit import USUAL_PASSES
from gpudisc.models.moments import FEW_LEVELS, ClassSums, summarise
from gpudisc.models.scoring import Model
from gpudisc.validation.folds import Folds
from gpudisc.validation.held_out import LACKS_A_CLASS, fit_folds
from gpudisc.validation.optimism import Optimism, estimate_optimism
from gpudisc.validation.refits import Troubles, slope_count
from gpudisc.workflows.dataset import Batches, Dataset, score_design
from gpudisc.workflows.fit import fit_model, note_model, treatment
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import EvaluateOptions
from gpudisc.workflows.refitting import refits_of
from gpudisc.workflows.roles import note_left_out
from gpudisc.workflows.screening import TOO_MANY_LEVELS, useless_columns
from gpudisc.workflows.splits import Split
from gpudisc.workflows.thresholds import least_cost_cutoff


@dataclass(frozen=True)
class Prediction:
    """A model, and its scores of the test rows."""

    model: Model
    scores: Array  # the positive class's log-odds; without one, (rows, K) probabilities
    cutoff: Any  # the log-odds from which a row is called positive; for each row if folds chose it
    converged: bool  # whether every fit behind the scores did
    regularised: bool  # whether any of them was a QDA whose pooling or shrinkage had to be chosen
    later: Sequence[Array] = ()  # the scores in each further repeat of the folds

    @property
    def slopes(self) -> int:
        """The number of fitted coefficients, intercepts aside, that the scores depend on."""
        return slope_count(self.model.name, self.model.schema.width, len(self.model.classes))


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

    def sender(self, data: Dataset, split: Split) -> Sender:
        """What sends the rows to the GPU, if all the work on them together repays that."""
        levels = (len(getattr(column, "classes", ())) for column in data.columns.values())
        width = sum(count if 0 < count <= MOST_LEVELS else 1 for count in levels)
        folds = 0 if split.dealt is None else split.dealt.count * len(split.dealt.codes)
        backend, sets = self.options.backend, len(self.feature_sets)
        if refits := folds + (self.options.optimism or 0):
            return Sender.of_features(backend, "fits", width, sets * len(self.kinds) * refits)
        passes = 1 + USUAL_PASSES * ("logistic" in self.kinds)
        return Sender.of_features(backend, "logistic", width, sets * passes)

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
                    with self.journal.step(f"fit {kind}", name), quietly():  # see `note`
                        models[name] = fit_model(kind, *summed, self.options)
                except InputError as error:
                    self.failures[name] = Message(error)
        self._check_any(models)
        return models

    def _check_any(self, fitted: Collection[str]) -> None:
        if not fitted:
            first, *others = self.failures.values()
            raise InputError("No model fits. " * bool(others) + first.template)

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
            backend, source = self.options.backend, train.source(features)
            moments = summarise(source, pooled, backend, treatment=treatment(self.options))
            if not (useless := useless_columns(moments, self.is_default)):
                return source, moments
        self.left_out.update(useless)
        return self._summed(train, [name for name in features if name not in useless], pooled)

    def note(self, predictions: dict[str, Prediction]) -> None:
        """Say once what was done to fit the models that are reported."""
        note_left_out(self.left_out, self.journal)
        for name, prediction in predictions.items():
            # LDA and logistic regression find the same redundant columns, which the second names.
            other = predictions.get(name.replace("lda", "logistic")) if "lda" in name else None
            if not (other and any(w.startswith("Logistic dropped") for w in other.model.warnings)):
                for warning in prediction.model.warnings:
                    self.journal.note_about(name, warning)
            note_model(name, prediction.model, self.journal)
            if prediction.regularised and "regularised" not in prediction.model.extras:
                self.journal.note(f"{name} had to be regularised in some of the folds.")

    def predict(self, train: Dataset, test: Dataset) -> dict[str, Prediction]:
        """The models of `train`, applied to `test`."""
        predictions = {}
        design = lru_cache(1)(test.design)
        for name, model in self.fit(train).items():
            with self.journal.step("score", name):
                scores = self._scores(model, design(model.schema.names or ()))
            converged = getattr(model, "converged", True)
            cutoff, regularised = self._cutoff(model, train), "regularised" in model.extras
            predictions[name] = Prediction(model, scores, cutoff, converged, regularised)
        return predictions

    def cross_validate(self, data: Dataset, split: Split) -> dict[str, Prediction]:
        """The models of all rows, and each row's score and cutoff from the fit that left it out."""
        if self._needs_each_model(data):
            return self._fold_by_fold(data, split)
        assert split.dealt is not None
        predictions = {}
        for name, model in self.fit(data).items():
            with self.journal.step("cross-validate", name) as advance:
                try:
                    predictions[name] = self._in_batches(model, data, split.dealt, advance)
                except InputError as error:
                    self.failures[name] = Message(error)
        self._check_any(predictions)
        return predictions

    def _needs_each_model(self, data: Dataset) -> bool:
        """Whether more is wanted of a fold's model than the scores that a batch gives.

        That is its threshold, the log-odds of one class against several, or its own judgement of a
        column that is nearly an identifier.
        """
        if self.options.costs or (self.positive is not None and len(data.labels.classes) > 2):
            return True
        return self.is_default and any(
            8 * len(column.classes)
            > data.size(to_device_of(column.codes, column.classes != MISSING)[column.codes])
            for column in data.columns.values()
            if isinstance(column, Labels) and len(column.classes) > FEW_LEVELS
        )

    def _in_batches(
        self, model: Model, data: Dataset, folds: Folds, advance: Callable[[float], None]
    ) -> Prediction:
        with refits_of(model, data, self.options, len(folds.codes)) as refits:
            folds = folds.beside(refits.rows.labels)
            _, scores, _, troubles = fit_folds(
                refits, folds, 0, 0, None, lambda n, of: advance(n / of)
            )
        scores, xp = to_device_of(data.labels.codes, scores), namespace(data.labels.codes)
        if xp.isnan(scores).any():  # the paired tests need every fold of every model
            raise InputError(next(why for why in troubles.failures if why != LACKS_A_CLASS))
        for said in model.warnings:  # of the fit to all rows, which `note` tells
            troubles.warnings.pop(said, None)
        Troubles(warnings=troubles.warnings).warn(len(folds.codes) * folds.count, "folds")
        if self.positive is None:
            first, *later = xp.ascontiguousarray(scores[0].transpose(1, 2, 0))
        else:
            first, *later = (
                scores[0, 0] if model.classes.tolist().index(self.positive) else -scores[0, 0]
            )
        converged, regularised = "unconverged" not in refits.events, "regularised" in refits.events
        return Prediction(model, first, self._cutoff(model, data), converged, regularised, later)

    def _fold_by_fold(self, data: Dataset, split: Split) -> dict[str, Prediction]:
        repeats = [
            (folds, [self.predict(*rows.divide(folds == k)) for k in range(int(folds.max()) + 1)])
            for rows, folds in split.repeats(data)
        ]
        predictions = {}
        for name, model in self.fit(data).items():
            fits = [fold[name] for _, each in repeats for fold in each]
            scores = namespace(fits[0].scores).empty(
                (len(repeats), len(data), *fits[0].scores.shape[1:])
            )
            for own, (folds, each) in zip(scores, repeats, strict=True):
                for k, fold in enumerate(each):
                    own[folds == k] = fold[name].scores
            cutoffs = np.array([fit.cutoff for fit in fits])
            cutoff = float(cutoffs[0])
            if self.options.costs:
                cutoff = to_device_of(scores, cutoffs)[split.folds]
            converged = all(fit.converged for fit in fits)
            regularised = any(fit.regularised for fit in fits)
            first, *later = scores
            predictions[name] = Prediction(model, first, cutoff, converged, regularised, later)
        return predictions

    def optimism(self, name: str, model: Model, train: Dataset) -> Optimism | None:
        """The bootstrap's correction of the model's figures on its training rows, if asked for."""
        if not (count := self.options.optimism):
            return None
        with self.journal.step("optimism", name) as advance:
            try:
                with refits_of(model, train, self.options, count) as refits:
                    job = refits, count, as_seed(self.options.seed), None
                    result, troubles = estimate_optimism(*job, lambda n, of: advance(n / of))
            except InputError as error:
                self.journal.note(f"{name} has no optimism. {Message(error).template}")
                return None
            troubles.warn(count, "replicates")
        return result

    def _scores(self, model: Model, design: Design) -> Array:
        classes, model, backend = model.classes.tolist(), model.lenient, self.options.backend
        if self.positive is None:
            return score_design(model, design, "proba", backend)
        if self.positive not in classes:
            raise InputError(f"No training row of class {quoted(self.positive)} has any weight.")
        place = classes.index(self.positive)
        if len(classes) == 2:
            log_odds = score_design(model, design, "log_odds", backend)
            return log_odds if place else namespace(log_odds).negative(log_odds, out=log_odds)
        return _against_the_rest(score_design(model, design, "log_proba", backend), place)

    def _cutoff(self, model: Model, train: Dataset) -> float:
        if self.options.costs is None:
            return logit(self.options.probability)
        with self.journal.step("choose the threshold"):
            y = train.is_class(self.positive)
            scores = self._scores(model, train.design(model.schema.names or ()))
            return least_cost_cutoff(y, scores, train, self.options.costs, self.options.backend)


@np.errstate(divide="ignore")
def _against_the_rest(logs: Array, place: int) -> Array:
    """One class's log-odds, from the log-probabilities of all, which are overwritten."""
    xp, own = namespace(logs), logs[:, place].copy()
    logs[:, place] = -np.inf
    top = xp.maximum(logs.max(axis=1), np.finfo(float).min)
    logs -= top[:, None]
    return own - top - xp.log(xp.exp(logs, out=logs).sum(axis=1))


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
