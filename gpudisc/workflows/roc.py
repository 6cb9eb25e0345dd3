"""The job of `roc`: columns of scores assessed on all rows, and in each segment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.backends.choice import recording
from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.report.findings import Assessment, Findings, Group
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
    scores = _Scores(positive, lower, options.threshold, assessor)
    with recording() as backends:
        segments = scores.by_segment(data, rows.labels[by], by) if by else ()
        overall = scores.assess(data)
    for one in overall.assessments:
        if one.auc.high < 0.5 and not one.lower:
            journal.note(
                f"{quoted(one.name)} does worse than chance. If its low values mean "
                f"{quoted(positive)}, give {keyword('lower', one.name)}."
            )
    setting = assessor.setting(backends, command=command, positive=positive, by=by, **roles.names)
    return assessor.findings(setting, data, overall=overall, segments=segments)


@dataclass(frozen=True)
class _Scores:
    """Assesses every column of some rows as a score."""

    positive: Any
    lower: Collection[str]
    threshold: float | None
    assessor: Assessor

    def assess(self, data: Dataset) -> Group:
        scores: Any = data.columns
        group = self.assessor.assess(data.is_class(self.positive), scores, data, self.lower)
        return replace(group, assessments=tuple(map(self._decide, group.assessments)))

    def by_segment(self, data: Dataset, segments: Labels, column: str) -> tuple[Group, ...]:
        """One group for each segment, in the order of time if the segments are dates or periods."""
        if len(segments.classes) > MOST_SEGMENTS:
            raise InputError(
                f"{keyword('by', column)} makes {len(segments.classes):,} segments, and the limit "
                f"is {MOST_SEGMENTS:,}. Name a column with fewer values."
            )
        order = time_order(segments.classes.tolist())
        segments = typed_labels(segments) if order is None else segments
        ends = np.bincount(segments.codes).cumsum()
        members = np.split(segments.codes.argsort(kind="stable"), ends[:-1])
        groups = [
            replace(self._assess_segment(data.take(rows), f"{column} {name}"), name=name)
            for name, rows in zip(segments.classes.tolist(), members, strict=True)
        ]
        return tuple(groups if order is None else [groups[place] for place in order])

    def _assess_segment(self, data: Dataset, subject: str) -> Group:
        """The segment's group. If it cannot be assessed, the group says why."""
        journal = self.assessor.journal
        try:
            if len(data.labels.classes) < 2:
                raise InputError(f"Every row is of class {listed(data.labels.classes.tolist())}.")
            with journal.about(subject):
                return self.assess(data)
        except InputError as error:
            positives = data.size(data.is_class(self.positive))
            failures = dict.fromkeys(data.columns, journal.text(error))
            return Group(rows=data.size(), positives=positives, failures=failures)

    def _decide(self, one: Assessment) -> Assessment:
        if (cutoff := self.threshold) is None:
            return one
        table = one.curve.at(cutoff)
        return self.assessor.with_decisions(one, table, threshold=cutoff, cutoff=cutoff)
