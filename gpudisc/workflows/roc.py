"""The job of `roc`: columns of scores assessed on all rows, and in each segment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.choice import recording
from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.report.findings import Findings, Group
from gpudisc.tables.parsing.dates import time_order
from gpudisc.tables.parsing.labels import typed_labels
from gpudisc.tables.table import Table
from gpudisc.workflows.assessment import Assessor, replicates_for
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import IntervalOptions
from gpudisc.workflows.roles import Roles, check_class_count, columns_named, positive_class

MOST_SEGMENTS = 1000


@dataclass(frozen=True, kw_only=True)
class RocOptions(IntervalOptions):
    score: Sequence[str]
    lower: Sequence[str] = ()
    by: str | None = None
    threshold: float | None = None  # in the scores' own units


def assess_scores(
    table: Table, options: RocOptions, journal: Journal, command: str = "", client: Any = None
) -> Findings:
    """Assess and compare the scores. With a Dask `client`, its workers share the bootstrap."""
    names, lower = columns_named(table, options.score), columns_named(table, options.lower)
    if odd := [name for name in lower if name not in names]:
        raise InputError(
            f"{keyword('lower')} names {listed(odd)}, which {keyword('score')} does not. "
            "List it in both."
        )
    by = None if options.by is None else table.find(options.by)
    roles = Roles.assign(table, options).with_scores(names)
    rows = roles.read(roles.request(labels=[by] if by else []), options.backend, journal)
    data = roles.dataset(rows)
    check_class_count(data.labels, roles.target)
    if len(classes := data.labels.classes) > 2:
        raise InputError(
            f"The target {quoted(roles.target)} has {len(classes):,} classes, "
            f"{listed(classes.tolist())}, and a ROC curve is for two. Merge them into two."
        )
    positive = positive_class(classes, options.positive, roles.target)
    replicates = replicates_for(options.bootstrap, len(data), journal)
    if client and not replicates:
        journal.note(f"{keyword('scheduler')} shares only the bootstrap, so it was not used.")
    assessor = Assessor(options, replicates, journal, client)
    assess = partial(_assess_columns, positive=positive, lower=lower, cutoff=options.threshold)
    with recording() as backends:
        segments = tuple(
            replace(assess(part, replace(assessor, subject=f"{by} {name}")), name=name)
            for name, part in (_segments(data, rows.labels[by], by) if by else ())
        )
        overall = assess(data, assessor)
    for one in overall.assessments:
        if one.auc.high < 0.5 and not one.lower:
            journal.note(
                f"{quoted(one.name)} does worse than chance. If its low values mean "
                f"{quoted(positive)}, give {keyword('lower', one.name)}."
            )
    setting = roles.names | {"command": command, "positive": positive, "by": by}
    return assessor.findings(data, backends, setting, overall=overall, segments=segments)


def _segments(data: Dataset, labels: Labels, column: str) -> Iterator[tuple[Any, Dataset]]:
    """Each segment's name and rows, in the order of time if the segments are dates or periods."""
    if len(labels.classes) > MOST_SEGMENTS:
        raise InputError(
            f"{keyword('by', column)} makes {len(labels.classes):,} segments, and the limit "
            f"is {MOST_SEGMENTS:,}. Name a column with fewer values."
        )
    order = time_order(labels.classes.tolist())
    labels = typed_labels(labels) if order is None else labels
    names, ends = labels.classes.tolist(), np.bincount(labels.codes).cumsum()
    members = np.split(labels.codes.argsort(kind="stable"), ends[:-1])
    for place in range(len(names)) if order is None else order:
        yield names[place], data.take(members[place])


def _assess_columns(
    data: Dataset, assessor: Assessor, positive: Any, lower: list[str], cutoff: Any
) -> Group:
    """Every column assessed as a score. If that cannot be done in a segment, the group says why."""
    y, scores = data.is_class(positive), dict[str, Any](data.columns)
    try:
        if len(data.labels.classes) < 2:
            raise InputError(f"Every row is of class {listed(data.labels.classes.tolist())}.")
        group = assessor.assess(y, scores, data, lower)
        if cutoff is None:
            return group
        decide = partial(assessor.with_decisions, threshold=cutoff, cutoff=cutoff)
        decided = (decide(one, one.curve.at(cutoff)) for one in group.assessments)
        return replace(group, assessments=tuple(decided))
    except InputError as error:
        if not assessor.subject:
            raise
        failures = dict.fromkeys(scores, assessor.journal.text(error))
        return Group(rows=data.size(), positives=data.size(y), failures=failures)
