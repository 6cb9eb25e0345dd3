"""The job of `monitor`: a table's scores followed over its periods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpudisc.errors import InputError, Message, keyword, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MISSING
from gpudisc.monitoring.monitor import assess, portfolio_of
from gpudisc.monitoring.periods import as_periods
from gpudisc.monitoring.portfolio import Outcomes
from gpudisc.monitoring.result import Monitoring
from gpudisc.tables.parsing.dates import time_order
from gpudisc.tables.parsing.labels import as_natural_type, typed_labels
from gpudisc.tables.rows import ColumnRequest, Rows
from gpudisc.tables.table import Table, concatenate_rows
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import JobOptions, split_commas
from gpudisc.workflows.roles import Roles, columns_named, note_reading, positive_class, scores_named


@dataclass(frozen=True, kw_only=True)
class MonitorOptions(JobOptions):
    score: Sequence[str]
    period: str
    lower: Sequence[str] = ()
    every: str | None = None
    reference: Sequence[str] = ()
    reference_file: str | None = None
    probability: str | None = None
    grade: str | None = None
    by: Sequence[str] = ()
    margin: float = 0.0
    level: float = 0.95


def monitor_table(
    table: Table, options: MonitorOptions, journal: Journal, command: str = ""
) -> Monitoring:
    """Monitor the table's scores. The result records `command` as the way to repeat the job."""
    if options.reference and options.reference_file is not None:
        raise InputError(
            f"{keyword('reference')} and {keyword('reference_file')} do not go together. "
            "Give one of them."
        )
    names, lower = scores_named(table, options.score, options.lower)
    roles, by = Roles.assign(table, options).with_scores(names), columns_named(table, options.by)
    period = table.find(options.period)
    probability, grade = (n and table.find(n) for n in (options.probability, options.grade))
    numbers, grades = [probability] if probability else [], [grade] if grade else []
    request = roles.request(numbers, [*grades, *by, *[period] * (options.every is None)])
    if options.every is not None:
        request = replace(request, groups=[*request.groups, period], days=[period])
    rows = _read(table, request, journal)
    with journal.step("periods"):
        periods, reference = _periods(rows.labels[period], options)
    size = len(rows) if roles.counts is None else rows.numbers[roles.counts].sum()
    used = {"Data": f"{table.pattern}, {size:,.0f} rows"}
    if options.reference_file is not None:
        other = Table(options.reference_file, table.reading, table.wanted)
        # Its calibration is not tested, so it needs a probability only to give the deciles.
        other.spellings = table.spellings
        earlier = _read(other, roles.request([] if grade else numbers, by), journal)
        rows, reference = _joined(earlier, rows), [0]
        codes = np.concatenate([np.zeros(len(earlier), np.int32), periods.codes + np.int32(1)])
        periods = Labels(np.fromiter([other.pattern, *periods.classes.tolist()], object), codes)
    outcomes = _outcomes(rows.labels[roles.target], options.positive, roles.target)
    weighting = {
        "sample_weight": rows.numbers[roles.weights] if roles.weights else None,
        "counts": rows.numbers[roles.counts] if roles.counts else None,
        "cluster": rows.labels[roles.cluster].codes if roles.cluster else None,
    }

    def wording(message: Message) -> str:
        return journal.text(
            message.template.replace(keyword("direction", "lower"), keyword("lower"))
        )

    with journal.step("tests"):
        portfolio = portfolio_of(
            outcomes,
            {name: rows.numbers[name] for name in names},
            periods,
            reference,
            dict.fromkeys(lower, "lower"),
            weighting,
            probability=rows.numbers[probability] if probability else None,
            grade=typed_labels(rows.labels[grade]) if grade else None,
            by={name: typed_labels(rows.labels[name]) for name in by} or None,
            backend=options.backend,
            apart=options.reference_file is not None,
        )
        result = assess(portfolio, options.margin, options.level, options.backend, wording)
    used["Target"] = f"{roles.target}: {quoted(outcomes.classes.tolist()[1])} is positive"
    columns = {
        "Period": period,
        "Probability": probability,
        "Grade": grade,
        "Segments": ", ".join(by),
    }
    columns |= {"Weights": roles.weights, "Counts": roles.counts, "Clusters": roles.cluster}
    used |= result._used | {name: column for name, column in columns.items() if column}
    return replace(result, _used=used, _notes=tuple(journal.notes), _command=command)


def _read(table: Table, request: ColumnRequest, journal: Journal) -> Rows:
    """The rows, with those that have no outcome yet."""
    assert request.target is not None
    with journal.step("read"):
        rows = table.read(replace(request, gaps=[request.target]))
    note_reading(table, journal)
    return rows


def _periods(labels: Labels, options: MonitorOptions) -> tuple[Labels, list[int]]:
    names = labels.classes.tolist()
    if (
        options.every is None
        and as_natural_type(names).dtype != object
        and time_order(names) is None
    ):
        labels = typed_labels(labels)
    reference = [n for v in options.reference for n in ([v] if v in names else split_commas([v]))]
    return as_periods(
        labels, options.every, reference if options.reference else None, len(labels.codes)
    )


def _joined(earlier: Rows, later: Rows) -> Rows:
    """Both sets of rows. A column that the earlier ones lack gets a value that is never used."""
    numbers = {name: np.zeros(len(earlier), values.dtype) for name, values in later.numbers.items()}
    codes = np.zeros(len(earlier), np.uint8)
    labels = {name: Labels(values.classes[:1], codes) for name, values in later.labels.items()}
    filled = replace(earlier, numbers=numbers | earlier.numbers, labels=labels | earlier.labels)
    return concatenate_rows([filled, later])


def _outcomes(labels: Labels, positive: str | None, target: str) -> Outcomes:
    known = as_natural_type([label for label in labels.classes if label is not MISSING])
    missing = labels.codes == len(known) if len(known) < len(labels.classes) else None
    if len(known) > 2:
        raise InputError(
            f"The target {quoted(target)} has {len(known):,} classes, {listed(known.tolist())}, "
            "where two are needed. Merge them into two, and leave an unknown outcome empty."
        )
    if len(known) == 2:
        positive = positive_class(known, positive, target)
    elif positive is not None:
        positive = as_natural_type([positive]).tolist()[0]
    each = Outcomes.of(known.tolist() + [None] * (missing is not None), positive)
    return Outcomes(each.positive[labels.codes], each.classes, missing)
