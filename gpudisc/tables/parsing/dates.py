"""Dates and periods written as text, and their order."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudisc.tables.parsing.cells import Cells, is_text

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)"
    r"|\d\d?[- ][^\W\d_]{3,9}[- ,]+\d{2,4}|[^\W\d_]{3,9} \d\d?, \d{4})([T ]\d.*)?"
    r"|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
)
_DAYS = "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"
_TIMES = "", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"
_FORMATS = [day + time for day in (*_DAYS, "%Y.%m.%d", "%d-%b-%Y") for time in _TIMES]
_FORMATS += ["%d %b %Y", "%b %d, %Y", "%m/%Y", "%m.%Y", "%b-%Y", "%b %Y", "%b"]
_MONTH = re.compile(
    r"\b(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\b\.?",
    re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ].*)?)?")
_YEAR_AND_PERIOD = re.compile(r"\D*(19|20)\d\d\D+\d\d?")  # as 2024-Q1
_PERIOD_AND_YEAR = re.compile(r"[^\W\d_]+ ?\d\d?\D+(19|20)\d\d")  # as Q1 2024
_COUNTED = re.compile(r"[^\W\d_]\D*\d+")  # as wave 10


def is_date(text: str) -> bool:
    """Whether that cell is a date, in any usual order, or a time of day."""
    return _DATE.fullmatch(text) is not None


def without_times(cells: Cells) -> Cells:
    """Dates as their own clocks read, without the times that make nearly every cell distinct."""
    if pa.types.is_timestamp(cells.type):
        return cells.cast(pa.date32(), safe=False)
    if is_text(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"[T ]\d\d?:\d\d.*", "")
    return cells


def from_value_up(labels: Sequence[str], value: str) -> np.ndarray | None:
    """Which labels are `value` or later; None if their order cannot be told.

    `value` is written as the labels are or, if they are dates, as 2024-01-31.
    """
    readings = _interpretations(labels, value)
    return _agreed({tuple(time >= first for time in times) for *times, first in readings})


def time_order(labels: Sequence[str]) -> np.ndarray | None:
    """The labels' places from the earliest to the latest; None if their order cannot be told."""
    readings, places = _interpretations(labels, labels[0]), range(len(labels))
    return _agreed({tuple(sorted(places, key=times.__getitem__)) for times in readings})


def months_of(labels: Sequence[str]) -> np.ndarray | None:
    """The month of each date, as its own clock reads; None if they are not dates, or ambiguous."""
    if all(map(_ISO.fullmatch, labels)):  # which is quick, where each row has its own time
        with suppress(ValueError):
            return np.array([label[:7] for label in labels], "M8[M]")
    readings = [times[:-1] for times in _interpretations(labels, labels[0])]
    dates = [times for times in readings if isinstance(times[0], datetime) and times[0].year > 1900]
    months = _agreed({tuple(f"{time:%Y-%m}" for time in times) for times in dates})
    return None if months is None else months.astype("M8[M]")


def _agreed(answers: set[tuple[Any, ...]]) -> np.ndarray | None:
    """01/02/2024 may be read in two ways, which matters only if their answers differ."""
    return np.array(answers.pop()) if len(answers) == 1 else None


def _interpretations(labels: Sequence[str], value: str) -> list[list[Any]]:
    """Each way to read the labels, and last `value`, as times that can be compared.

    Words other than the names of months have no order.
    """
    with suppress(ValueError):
        return [_comparable([*map(_iso, labels), _iso(value)])]
    shortened = cache(partial(_MONTH.sub, lambda month: month[0][:3]))
    start, readings = shortened(value), []
    for form in _FORMATS:
        with suppress(ValueError):
            is_iso = _ISO.fullmatch(start) and "%Y" in form
            first = _iso(start) if is_iso else datetime.strptime(start, form)
            times = (datetime.strptime(shortened(label), form) for label in labels)
            readings.append(_comparable([*times, first]))
    return readings or _periods([*labels, value])


def _iso(text: str) -> datetime:
    if not _ISO.fullmatch(text):
        raise ValueError(text)
    return datetime.fromisoformat(text + "-01" * (len(text) == 7))


def _comparable(times: list[datetime]) -> list[datetime]:
    """Times are compared as instants if all have a zone, and otherwise as their clocks read."""
    if all(time.tzinfo for time in times):
        return times
    return [time.replace(tzinfo=None) if time.tzinfo else time for time in times]


def _periods(texts: Sequence[str]) -> list[list[Any]]:
    """A number in time for each of some texts that differ only in one number, or in a year too."""
    shape = re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", texts[0]))))
    for form, step in (_YEAR_AND_PERIOD, 1), (_COUNTED, 1), (_PERIOD_AND_YEAR, -1):
        if all(map(form.fullmatch, texts)) and all(map(shape.fullmatch, texts)):
            numbers = np.array(list(map(int, re.findall(r"\d+", " ".join(texts)))), object)
            columns = numbers.reshape(len(texts), -1).T[::step]
            return [(columns[0] if len(columns) == 1 else 100 * columns[0] + columns[1]).tolist()]
    return []
