"""The job of `roc`: columns of scores assessed on all rows, and in each segment."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpudisc.backends.choice import recording
from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.inputs.groups import as_groups, pair_numbers
from gpudisc.inputs.labels.classes import Labels
from gpudisc.metrics.estimates import quietly
from gpudisc.metrics.roc.table import OWN_COLUMNS, STATISTICS, roc_table
from gpudisc.report.findings import Findings, Group
from gpudisc.report.segments import END_SEGMENTS, MOST_DETAILED, MOST_PRINTED, SegmentFindings
from gpudisc.tables.formats.output import write_table
from gpudisc.tables.parsing.dates import time_order
from gpudisc.tables.parsing.labels import typed_labels
from gpudisc.tables.table import Table
from gpudisc.threads import alone
from gpudisc.workflows.assessment import Assessor, replicates_for
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import IntervalOptions
from gpudisc.workflows.roles import (
    Roles,
    check_class_count,
    columns_named,
    positive_class,
    scores_named,
)


@dataclass(frozen=True, kw_only=True)
class RocOptions(IntervalOptions):
    score: Sequence[str]
    lower: Sequence[str] = ()
    by: Sequence[str] = ()
    threshold: float | None = None  # in the scores' own units
    as_json: bool = False  # which has a bootstrap of each segment, even if none was asked for
    report: str | None = None  # which shows more segments than a terminal does


def assess_scores(
    table: Table,
    options: RocOptions,
    journal: Journal,
    command: str = "",
    client: Any = None,
    output: Path | None = None,
) -> Findings:
    """Assess and compare the scores, and write the table of segments to any `output`.

    With a Dask `client`, its workers share the bootstrap.
    """
    names, lower = scores_named(table, options.score, options.lower)
    by = columns_named(table, options.by)
    roles = Roles.assign(table, options).with_scores(names)
    rows = roles.read(roles.request(labels=by), options.backend, journal)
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
        overall, segments = assess(data, assessor), None
        if by or output:
            keys = {name: rows.labels[name] for name in by}
            segments = _segments(data, keys, assessor, options, assess, output)
    for one in overall.assessments:
        if one.auc.high < 0.5 and not one.lower:
            journal.note(
                f"{quoted(one.name)} does worse than chance. If its low values mean "
                f"{quoted(positive)}, give {keyword('lower', one.name)}."
            )
    setting = roles.names | {"command": command, "positive": positive, "by": ", ".join(by) or None}
    return assessor.findings(
        data, backends, setting, overall=overall, segments=segments if by else None
    )


def _segments(
    data: Dataset,
    columns: dict[str, Labels],
    assessor: Assessor,
    options: RocOptions,
    assess: "partial[Group]",
    output: Path | None,
) -> SegmentFindings:
    """All segments' AUCs at once, and then what those that are shown need beyond them."""
    journal, lower = assessor.journal, assess.keywords["lower"]
    y = data.is_class(assess.keywords["positive"])
    with journal.step("segments"), quietly():  # the notes below say what is undefined
        scores: Any = data.columns
        keys: Any = {
            "by_" * (name in OWN_COLUMNS) + name: _in_order(c) for name, c in columns.items()
        }
        direction: Any = dict.fromkeys(lower, "lower")
        statistics = STATISTICS if output else ["auc"]
        how: dict[str, Any] = data.weighting | {"level": options.level, "backend": options.backend}
        table = roc_table(
            y, scores, keys or None, statistics=statistics, direction=direction, **how
        )
        groups = as_groups(keys, len(data))
        codes = np.zeros(len(data), np.uint8) if groups.codes is None else groups.codes
        rows = np.bincount(pair_numbers(codes, y, 2), data.counts, 2 * len(groups))
    if output:
        with journal.step("write"):
            write_table(output, table.to_frame("pyarrow"))
    found = SegmentFindings(table, lower, rows.astype(np.int64).reshape(-1, 2), {})
    if not columns:
        return found
    if count := np.isnan(table["auc_se"][:: len(table.scores)]).sum() - len(found.unassessed):
        journal.note(
            f"The interval is undefined in {count:,} of {len(found):,} segments, which have "
            f"fewer than two {'rows' if data.clusters is None else 'clusters'} of a class."
        )
    if options.bootstrap is None and not options.as_json:
        assessor = replace(assessor, replicates=0)
    if not (assessor.replicates or len(table.scores) > 1 or options.threshold is not None):
        return found
    if options.as_json and len(found) > MOST_DETAILED:
        journal.note(
            f"Each of the {len(found):,} segments has its AUC and interval. Past "
            f"{MOST_DETAILED:,} segments, only the first and last {END_SEGMENTS} also have paired "
            "tests, decisions and a bootstrap."
        )
    wanted = np.zeros(len(found), bool)
    wanted[found.shown(MOST_DETAILED if options.as_json or options.report else MOST_PRINTED)] = True
    wanted[found.unassessed] = False
    chosen = wanted[codes].nonzero()[0]
    chosen = chosen[codes[chosen].argsort(kind="stable")]
    places, starts = np.unique(codes[chosen], return_index=True)
    detailed = {}
    for place, members in zip(places.tolist(), np.split(chosen, starts)[1:], strict=True):
        subject = f"{', '.join(columns)} {found.name(place)}"
        with suppress(InputError):  # as when its rows are one cluster; the table's figures stand
            part = alone(data.take, members)  # waking threads takes longer than most segments
            detailed[place] = assess(part, replace(assessor, subject=subject))
    return replace(found, detailed=detailed)


def _in_order(labels: Labels) -> Labels:
    """Dates and periods in the order of time, and other labels in that of their natural type."""
    typed = typed_labels(labels)
    if typed.classes.dtype.kind == "i" or (order := time_order(labels.classes.tolist())) is None:
        return typed
    return Labels(labels.classes[order], order.argsort().astype(labels.codes.dtype)[labels.codes])


def _assess_columns(
    data: Dataset, assessor: Assessor, positive: Any, lower: list[str], cutoff: Any
) -> Group:
    """Every column assessed as a score."""
    group = assessor.assess(data.is_class(positive), dict[str, Any](data.columns), data, lower)
    if cutoff is None:
        return group
    decide = partial(assessor.with_decisions, threshold=cutoff, cutoff=cutoff)
    decided = (decide(one, one.curve.at(cutoff)) for one in group.assessments)
    return replace(group, assessments=tuple(decided))
