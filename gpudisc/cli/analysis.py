"""The work of `evaluate`: from labelled rows and a split to the assessment of each model."""

from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from gpudisc.cli.assessing import Assessor, is_positive
from gpudisc.cli.dataset import Dataset
from gpudisc.cli.roles import check_two_classes
from gpudisc.cli.splits import Split
from gpudisc.cli.trials import Trial, Trials
from gpudisc.errors import InputError, listed, quoted
from gpudisc.metrics.classification.confusion import confusion
from gpudisc.metrics.estimates import Estimate, expit, quietly
from gpudisc.metrics.roc.delong import auc_estimate
from gpudisc.metrics.roc.multiclass import multiclass_auc
from gpudisc.models.scoring import Model
from gpudisc.report.findings import Assessment, Group


def analyse(data: Dataset, split: Split, trials: Trials, assessor: Assessor, target: str) -> Group:
    """Fit, score and assess."""
    if split.folds is not None:
        test = data
        models, values, cutoffs = _cross_validated(data, split.folds, trials)
    else:
        with assessor.journal.step("split"):
            train, test = (data, data) if split.held is None else _parts(data, split.held)
        _check_parts(train, test, trials.positive, target)
        outcome = trials.run(train, test)
        models = {name: trial.model for name, trial in outcome.items()}
        values = {name: trial.values for name, trial in outcome.items()}
        cutoffs = {name: trial.cutoff for name, trial in outcome.items()}
    if trials.positive is None:
        assessments = [
            _many_classes(n, models[n], values[n], test, split, assessor) for n in models
        ]
        group = Group(rows=test.size(), assessments=tuple(assessments))
    else:
        y = is_positive(test, trials.positive)
        group = assessor.rank(y, values, test, paired=not split.in_sample, folds=split.folds)
        assessments = [
            _decided(one, cutoffs[one.name], y, test, split, trials, assessor)
            for one in group.assessments
        ]
    assessments = [
        replace(one, model=models[one.name], features=models[one.name].schema.names or ())
        for one in assessments
    ]
    return replace(group, assessments=tuple(assessments), failures=trials.failures)


def _parts(data: Dataset, held: np.ndarray) -> tuple[Dataset, Dataset]:
    return data.take(np.flatnonzero(~held)), data.take(np.flatnonzero(held))


def _check_parts(train: Dataset, test: Dataset, positive: Any, target: str) -> None:
    known, tested = train.labels.classes.tolist(), test.labels.classes.tolist()
    if unknown := [label for label in tested if label not in known]:
        raise InputError(
            f"Class {listed(unknown)} of {quoted(target)} is only in the test rows, so no model "
            "can learn it. Split the rows another way."
        )
    check_two_classes(train.labels, target, " in the training rows")
    if len(tested) < 2 or (positive is not None and positive not in tested):
        absent = [label for label in known if label not in tested]
        raise InputError(
            f"No test row is of class {listed(absent)}, so there is no AUC. Split the rows "
            "another way or, if they are very few, give --in-sample."
        )


def _cross_validated(
    data: Dataset, folds: np.ndarray, trials: Trials
) -> tuple[dict[str, Model], dict[str, np.ndarray], dict[str, Any]]:
    """The models of all rows; and each row's score and cutoff from the fit that left it out."""
    outcomes: list[dict[str, Trial]] = [
        trials.run(*_parts(data, folds == fold)) for fold in range(int(folds.max()) + 1)
    ]
    models = trials.fit(data)
    values, cutoffs = {}, {}
    for name in models:
        values[name] = np.empty((len(data), *outcomes[0][name].values.shape[1:]))
        for fold, outcome in enumerate(outcomes):
            values[name][folds == fold] = outcome[name].values
        chosen = np.array([outcome[name].cutoff for outcome in outcomes])
        cutoffs[name] = chosen[folds] if trials.costs else float(chosen[0])
    return models, values, cutoffs


def _decided(
    one: Assessment,
    cutoff: Any,
    y: np.ndarray,
    test: Dataset,
    split: Split,
    trials: Trials,
    assessor: Assessor,
) -> Assessment:
    """An assessment with its decisions at `cutoff`, which may differ from row to row."""
    with assessor.journal.step("confusion", one.name):
        if split.in_sample and trials.costs:  # its intervals allow for the choice
            table = one.curve.best(*trials.costs)
        else:
            table = confusion(y, one.scores >= cutoff, **test.weighting)
    if not trials.costs:
        threshold: float | None = trials.threshold
    elif np.ndim(cutoff):
        threshold = float(f"{expit(np.median(cutoff)):.6g}")
    elif (threshold := _as_probability(cutoff, np.asarray(one.scores))) is None:
        threshold = float(expit(cutoff))
        assessor.journal.note(
            f"{one.name}: the threshold is a log-odds of {cutoff:.6g}, which is too extreme to be "
            "given as a probability to --threshold."
        )
    table = replace(table, threshold=threshold)
    return assessor.deciding(
        one, table, threshold=threshold, cutoff=None if np.ndim(cutoff) else cutoff
    )


def _as_probability(cutoff: float, log_odds: np.ndarray) -> float | None:
    """A short probability that flags the same rows as `cutoff` does, if there is one.

    The cutoff is some row's own score, so it is rounded down: that row is then flagged whichever
    way its probability rounds.
    """
    if np.isinf(cutoff):
        return float(cutoff > 0)
    below = log_odds.max(where=log_odds < cutoff, initial=-np.inf)
    low, high = float(expit(below)) * (1 + 1e-13), float(expit(cutoff)) * (1 - 1e-13)
    rounded = (float(Context(digits, ROUND_FLOOR).create_decimal(high)) for digits in range(8, 16))
    return next((threshold for threshold in rounded if threshold > low), None)


def _multiclass_auc(
    y: np.ndarray,
    scores: np.ndarray,
    how: dict[str, Any],
    folds: np.ndarray | None,
    assessor: Assessor,
) -> Estimate:
    """Hand and Till's AUC; with folds their mean, since each fold's model has its own scale."""
    if folds is None:
        return multiclass_auc(y, scores, level=assessor.level, backend=assessor.backend, **how)
    parts = []
    for rows in (folds == fold for fold in range(int(folds.max()) + 1)):
        own = {name: None if values is None else values[rows] for name, values in how.items()}
        with quietly():  # what is amiss with the mean is said below
            parts.append(_multiclass_auc(y[rows], scores[rows], own, None, assessor))
    mean = float(np.mean([part.value for part in parts]))
    variance = sum(part.se**2 for part in parts) / len(parts) ** 2
    method = f"{parts[0].method}, mean of {len(parts)} folds"
    return auc_estimate(mean, variance, assessor.level, method=method, name=parts[0].name)


def _many_classes(
    name: str,
    model: Model,
    probabilities: np.ndarray,
    test: Dataset,
    split: Split,
    assessor: Assessor,
) -> Assessment:
    known, tested = model.classes.tolist(), test.labels.classes.tolist()
    if weightless := [label for label in tested if label not in known]:
        raise InputError(f"No training row of class {listed(weightless)} has any weight.")
    places = np.array([known.index(label) for label in tested])
    y, how = places[test.labels.codes], test.weighting
    if absent := [label for label in known if label not in tested]:
        assessor.journal.note(f"No test row is of class {listed(absent)}, so the AUC omits it.")
    with assessor.journal.step("AUC and DeLong", name):
        scores = probabilities[:, places] if absent else probabilities
        auc = _multiclass_auc(y, scores, how, split.folds, assessor)
    with assessor.journal.step("confusion", name):
        predicted = model.decide(probabilities)
        seen = np.flatnonzero(np.bincount(np.concatenate([places, predicted])))
        table = confusion(y, predicted, positive=seen[1] if len(seen) == 2 else None, **how)
        table = replace(table, classes=model.classes[table.classes])
    return assessor.deciding(Assessment(name=name, auc=auc, probabilities=probabilities), table)
