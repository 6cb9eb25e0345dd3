"""The job of `evaluate`: models fitted to some of a table's rows, and assessed on the others."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.choice import recording
from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.metrics.classification.confusion import confusion
from gpudisc.metrics.comparison.differences import PairedAucs
from gpudisc.metrics.comparison.folds import fold_aucs, fold_multiclass_aucs, over_repeats
from gpudisc.metrics.estimates import expit, quietly
from gpudisc.report.findings import Assessment, Findings, Group
from gpudisc.tables.rows import Rows
from gpudisc.tables.table import Table
from gpudisc.workflows import splits
from gpudisc.workflows.assessment import Assessor, replicates_for
from gpudisc.workflows.candidates import Candidates, Prediction, note_unseen_levels
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.fit import check_options, chosen_positive
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import MODELS, EvaluateOptions
from gpudisc.workflows.roles import Roles, check_class_count, note_gaps
from gpudisc.workflows.screening import with_second_look
from gpudisc.workflows.splits import Split
from gpudisc.workflows.thresholds import as_probability

DEFAULT_FOLDS = 5  # where only repeats are asked for


def evaluate(
    table: Table,
    options: EvaluateOptions,
    journal: Journal,
    command: str = "",
    test: Table | None = None,
) -> Findings:
    """Fit and compare the models. The findings record `command` as the way to repeat the job.

    `test` is the table that `options.test` names, if it is open already.
    """
    if test is None and options.test is not None:
        test = _open_test_table(options.test, table)
    boundary = (
        None if options.test_from is None else splits.Boundary.parse(options.test_from, table)
    )
    if boundary and not options.features:
        options = replace(options, exclude=[*options.exclude, boundary.column])
    roles = Roles.assign(table, options).with_features(options, journal)
    options = replace(options, target=roles.target)

    def read(roles: Roles) -> tuple[Rows, Split]:
        if boundary:
            return boundary.read(roles, options.backend, journal)
        if test:
            return splits.read_with_test_table(roles, test, options.backend, journal)
        return roles.read(roles.request(), options.backend, journal), splits.IN_SAMPLE

    check = partial(check_options, options=options)
    roles, (rows, split) = with_second_look(read, roles, check, journal)
    data = roles.dataset(rows)
    del rows  # frees the columns that served only the split
    check_class_count(data.labels, roles.target)
    check(data.labels.classes)
    splits.note_shared_clusters(data, split, journal)
    if not (boundary or test or options.in_sample):
        with journal.step("split"):
            if options.folds is None and options.repeats is None:
                data, split = splits.default_split(data, options.seed, journal)
            else:
                data, split = splits.cross_validation(
                    data, options.folds or DEFAULT_FOLDS, options.seed, options.repeats or 1
                )
    gaps = table.tally.gaps + (test.tally.gaps if test else Counter())
    return evaluate_rows(data, split, options, journal, gaps=gaps, command=command, **roles.names)


def _open_test_table(pattern: str, table: Table) -> Table:
    test = Table(pattern, table.reading, table.wanted)
    if both := {path.resolve() for path in table.paths} & {path.resolve() for path in test.paths}:
        raise InputError(
            f"{min(both)} would both train and test. For that, give {keyword('in_sample', True)}."
        )
    return test


def evaluate_rows(
    data: Dataset,
    split: Split,
    options: EvaluateOptions,
    journal: Journal,
    feature_sets: tuple[tuple[str, ...], ...],
    gaps: Counter[str] | None = None,
    **names: Any,
) -> Findings:
    """Evaluate rows that are already in memory and split.

    `gaps` counts each feature's missing cells, and `names` are fields of the `Setting`.
    """
    positive = _positive_class(data, split, options, journal)
    kinds = options.model_names() or list(MODELS)
    if len(data.labels.classes) > 2 and not options.model:
        kinds.remove("logistic")
        journal.note("Logistic regression is left out, as it takes only two classes.")
    journal.note(*options.unused_by(kinds))
    candidates = Candidates(kinds, feature_sets, options, positive, journal, not options.features)
    intervals = _has_enough_clusters(data, split, positive, journal)
    replicates = _replicates(data, split, positive, options, journal) if intervals else 0
    assessor = Assessor(options, replicates, journal)
    with recording() as backends:
        overall = _assess(data, split, candidates, assessor, intervals)
    if split.in_sample and len(overall.assessments) > 1:
        journal.note("Models are not tested against each other on their training rows.")
    elif positive is None and len(overall.assessments) > 1:
        journal.note(
            "With more than two classes, models are not tested against each other. "
            f"{keyword('positive')} tests them on one class against the rest."
        )
    feature_sets = tuple(
        tuple(name for name in features if name not in candidates.left_out)
        for features in feature_sets
    )
    columns = {name: data.columns[name] for features in feature_sets for name in features}
    data = replace(data, columns=columns)
    note_gaps(Counter({name: n for name, n in (gaps or {}).items() if name in columns}), journal)
    setting = names | {"feature_sets": feature_sets, "costs": options.costs, "positive": positive}
    setting |= {"split": split.description, "in_sample": split.in_sample}
    setting["training_rows"] = data.size(None if split.held is None else ~split.held)
    return assessor.findings(data, backends, setting, evaluated=split.held, overall=overall)


def _positive_class(data: Dataset, split: Split, options: EvaluateOptions, journal: Journal) -> Any:
    """The positive class, or None if several classes are compared with each other."""
    classes, training = data.labels.classes, True if split.held is None else ~split.held
    weights = [values for values in (data.weights, data.counts) if values is not None]
    sizes = np.zeros(len(classes))
    for place in range(2 * (len(classes) == 2)):
        rows = (data.labels.codes == place) & training
        sizes[place] = math.prod(weights, start=rows).sum() if weights else np.count_nonzero(rows)
    positive = chosen_positive(classes, sizes, options, journal)
    if len(classes) > 2 and positive is not None:
        rest = [label for label in classes.tolist() if label != positive]
        journal.note(f"{quoted(positive)} is assessed against {listed(rest)} together.")
    return positive


def _has_enough_clusters(data: Dataset, split: Split, positive: Any, journal: Journal) -> bool:
    """Whether the test rows can give intervals. A note says so if they rest on few clusters."""
    if data.clusters is None:
        return True
    fewest, every = splits.tested_clusters(data, split, positive), data.count_clusters(split.held)
    where = f"The test rows{' of one class' * (fewest < every)} lie in {fewest} cluster"
    where += "s" * (fewest != 1)
    if fewest < splits.LEAST_CLUSTERS:
        journal.note(
            f"{where}, which cannot show how clusters vary, so there are no intervals or tests. "
            "Test on three clusters or more of each class."
        )
    elif fewest < min(every, splits.FEW_CLUSTERS // 4):
        journal.note(f"{where}, and the intervals rest on those.")
    return fewest >= splits.LEAST_CLUSTERS


def _replicates(
    data: Dataset, split: Split, positive: Any, options: EvaluateOptions, journal: Journal
) -> int:
    if positive is not None and split.folds is None:
        tested = len(data) if split.held is None else int(np.count_nonzero(split.held))
        return replicates_for(options.bootstrap, tested, journal)
    if options.bootstrap:
        journal.note(f"There is no bootstrap with {keyword('folds')}, or without a positive class.")
    return 0


def _assess(
    data: Dataset, split: Split, candidates: Candidates, assessor: Assessor, intervals: bool
) -> Group:
    """Fit the models, score the test rows, and assess the scores."""
    send = candidates.sender(data, split)
    with assessor.journal.step("split"):
        parts = [data] if split.held is None else data.divide(split.held)
        parts = [part.sent(send) for part in parts] if send.agrees(len(data)) else parts
    train, test = parts[0], parts[-1]
    if split.dealt is not None:
        split = replace(split, dealt=split.dealt.beside(train.labels.codes))
        predictions = candidates.cross_validate(train, split)
        if any(prediction.later for prediction in predictions.values()):
            assessor.journal.note(
                "The AUCs and their tests are means over the repeats. Decisions and curves are "
                "those of the first."
            )
    else:
        _check_classes_on_both_sides(train, test, candidates.positive, assessor.options.target)
        predictions = candidates.predict(train, test)
        for prediction in predictions.values():
            note_unseen_levels(prediction.model, test, assessor.journal)
    candidates.note(predictions)
    if (clusters := test.count_clusters()) == 1:  # which the statistics would refuse
        test = replace(test, clusters=None)
    if candidates.positive is None:
        group = Group(rows=test.size())
        found = [_assess_many_classes(*one, test, split, assessor) for one in predictions.items()]
    else:
        y, found = test.is_class(candidates.positive), []
        scores = {name: prediction.scores for name, prediction in predictions.items()}
        with assessor.journal.step("AUC and DeLong"):
            means = _over_folds(fold_aucs, y, predictions, test, split, assessor.options.backend)
        paired = intervals and not split.in_sample
        group = assessor.assess(y, scores, test, paired=paired, over_folds=means)
        for one, prediction in zip(group.assessments, predictions.values(), strict=True):
            cutoff, costs = prediction.cutoff, candidates.options.costs
            with assessor.journal.step("confusion", one.name):
                if split.in_sample and costs:  # these intervals allow for the choice of threshold
                    table = one.curve.best(*costs)
                else:
                    table = confusion(y, prediction.scores >= cutoff, **test.weighting)
            threshold = _shown_threshold(one, cutoff, candidates)
            rule = {"threshold": threshold, "cutoff": None if np.ndim(cutoff) else cutoff}
            found.append(assessor.with_decisions(one, replace(table, threshold=threshold), **rule))
    assessments = tuple(
        replace(
            one,
            model=prediction.model,
            features=prediction.model.schema.names or (),
            converged=prediction.converged,
            regularised=prediction.regularised,
            optimism=candidates.optimism(one.name, prediction.model, train),
        )
        for one, prediction in zip(found, predictions.values(), strict=True)
    )
    failures = {name: assessor.journal.text(why) for name, why in candidates.failures.items()}
    group = replace(group, assessments=assessments, failures=failures, clusters=clusters or None)
    return group if intervals else group.without_intervals()


def _over_folds(
    mean: Callable[..., PairedAucs],
    y: Array,
    predictions: dict[str, Prediction],
    data: Dataset,
    split: Split,
    backend: str,
) -> PairedAucs | None:
    """The AUCs' means over any folds and repeats, since each fold's model has its own scale."""
    if split.folds is None:
        return None
    slopes, found = {name: one.slopes for name, one in predictions.items()}, []
    for repeat, (rows, folds) in enumerate(split.repeats(data)):
        scores = {name: (one.scores, *one.later)[repeat] for name, one in predictions.items()}
        found.append(mean(y, scores, folds, parameters=slopes, backend=backend, **rows.weighting))
    return over_repeats(found)


def _check_classes_on_both_sides(train: Dataset, test: Dataset, positive: Any, target: str) -> None:
    known, tested = train.labels.classes.tolist(), test.labels.classes.tolist()
    if unknown := [label for label in tested if label not in known]:
        raise InputError(
            f"Class {listed(unknown)} of {quoted(target)} is only in the test rows, so no model "
            "can learn it. Split the rows another way."
        )
    check_class_count(train.labels, target, " in the training rows")
    if len(tested) < 2 or (positive is not None and positive not in tested):
        absent = [label for label in known if label not in tested]
        raise InputError(
            f"No test row is of class {listed(absent)}, so there is no AUC. Split the rows "
            f"another way or, if they are very few, give {keyword('in_sample', True)}."
        )


def _shown_threshold(one: Assessment, cutoff: Any, candidates: Candidates) -> float:
    """A model's cutoff as a probability."""
    if not candidates.options.costs:
        return candidates.options.probability
    if np.ndim(cutoff):  # each fold chose its own
        return float(f"{expit(float(namespace(cutoff).median(cutoff))):.6g}")
    assert one.scores is not None
    if (threshold := as_probability(cutoff, one.scores)) is not None:
        return threshold
    candidates.journal.note(
        f"{one.name}: the threshold is a log-odds of {cutoff:.6g}, which is too extreme to be "
        f"given as a probability to {keyword('threshold')}."
    )
    return float(expit(cutoff))


def _assess_many_classes(
    name: str, prediction: Prediction, test: Dataset, split: Split, assessor: Assessor
) -> Assessment:
    model, probabilities = prediction.model, prediction.scores
    known, tested = model.classes.tolist(), test.labels.classes.tolist()
    if weightless := [label for label in tested if label not in known]:
        raise InputError(f"No training row of class {listed(weightless)} has any weight.")
    places = np.array([known.index(label) for label in tested])
    columns, how = to_device_of(probabilities, places), test.weighting
    y = columns[test.labels.codes]
    if absent := [label for label in known if label not in tested]:
        assessor.journal.note(f"No test row is of class {listed(absent)}, so the AUC omits it.")
    with assessor.journal.step("AUC and DeLong", name):
        backend, level = assessor.options.backend, assessor.options.level
        scores = {name: probabilities[:, columns] if absent else probabilities}
        aucs = _over_folds(fold_multiclass_aucs, y, {name: prediction}, test, split, backend)
        aucs = aucs or fold_multiclass_aucs(y, scores, None, backend=backend, **how)
        auc = aucs.auc(name, level=level)
        with quietly():  # the default interval gave the warnings that matter
            delong = aucs.auc(name, "auc", level=level)
    with assessor.journal.step("confusion", name):
        predicted = model.decide(probabilities)
        seen = np.union1d(places, np.flatnonzero(to_host(totals_by(predicted, None, len(known)))))
        table = confusion(y, predicted, positive=seen[1] if len(seen) == 2 else None, **how)
        table = replace(table, classes=model.classes[table.classes])
    one = Assessment(name=name, auc=auc, delong_auc=delong, probabilities=to_host(probabilities))
    return assessor.with_decisions(one, table)
