"""The work of `roc`: given scores assessed on all rows, and in each segment."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.cli.assessing import Assessor, is_positive
from gpudisc.cli.dataset import Dataset
from gpudisc.cli.failures import explanation
from gpudisc.cli.roles import check_two_classes, positive_class
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.report.findings import Assessment, Group
from gpudisc.tables.parsing.dates import time_order
from gpudisc.tables.parsing.labels import typed

MOST_SEGMENTS = 1000


def two_classes(data: Dataset, positive: str | None, target: str) -> Any:
    """The positive one of the target's two classes."""
    check_two_classes(data.labels, target)
    classes = data.labels.classes
    if len(classes) > 2:
        raise InputError(
            f"The target {quoted(target)} has {len(classes):,} classes, "
            f"{listed(classes.tolist())}, and a ROC curve is for two. Merge them into two."
        )
    return positive_class(classes, positive, target)


@dataclass(frozen=True)
class Scores:
    """How to assess the columns of some rows."""

    positive: Any
    lower: Collection[str]
    threshold: float | None
    assessor: Assessor

    def overall(self, data: Dataset) -> Group:
        group = self._assess(data)
        for one in group.assessments:
            if one.auc.high < 0.5 and not one.lower:
                self.assessor.journal.note(
                    f"{quoted(one.name)} does worse than chance. If its low values mean "
                    f"{quoted(self.positive)}, give --lower {one.name}."
                )
        return group

    def by_segment(self, data: Dataset, segments: Labels, column: str) -> tuple[Group, ...]:
        """One group for each segment; one that cannot be assessed says why."""
        if len(segments.classes) > MOST_SEGMENTS:
            raise InputError(
                f"--by {column} makes {len(segments.classes):,} segments, and the limit is "
                f"{MOST_SEGMENTS:,}. Name a column with fewer values."
            )
        order = time_order(segments.classes.tolist())
        segments = typed(segments) if order is None else segments
        ends = np.bincount(segments.codes).cumsum()
        members = np.split(segments.codes.argsort(kind="stable"), ends[:-1])
        groups = [
            replace(self._segment(data.take(rows), f"{column} {name}"), name=name)
            for name, rows in zip(segments.classes.tolist(), members, strict=True)
        ]
        return tuple(groups if order is None else [groups[place] for place in order])

    def _segment(self, data: Dataset, about: str) -> Group:
        try:
            if len(data.labels.classes) < 2:
                raise InputError(f"Every row is of class {listed(data.labels.classes.tolist())}.")
            with self.assessor.journal.about(about):
                return self._assess(data)
        except InputError as error:
            positives = data.size(is_positive(data, self.positive))
            failures = dict.fromkeys(data.columns, explanation(error))
            return Group(rows=data.size(), positives=positives, failures=failures)

    def _assess(self, data: Dataset) -> Group:
        scores: Any = data.columns
        group = self.assessor.rank(is_positive(data, self.positive), scores, data, self.lower)
        return replace(group, assessments=tuple(map(self._decided, group.assessments)))

    def _decided(self, one: Assessment) -> Assessment:
        if self.threshold is None:
            return one
        table = one.curve.at(self.threshold)
        return self.assessor.deciding(one, table, threshold=self.threshold, cutoff=self.threshold)
