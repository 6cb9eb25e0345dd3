"""Dates and periods written as text, and their order."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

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
_COUNTED = re.compile(r"[^\W\d_]\D*\d+")  # as wave 10


def is_date(text: str) -> bool:
    """Whether that cell is a date, in any usual order, or a time of day."""
    return _DATE.fullmatch(text) is not None


def from_value_up(labels: Sequence[str], value: str) -> np.ndarray | None:
    """Which labels are `value` or later; None if their order cannot be told.

    `value` is written as the labels are or, if they are dates, as 2024-01-31. Words other than
    the names of months have no order.
    """
    with suppress(ValueError):
        return _at_or_after([_iso(label) for label in labels], _iso(value))
    *texts, start = (_MONTH.sub(lambda month: month[0][:3], text) for text in [*labels, value])
    answers = []
    for form in _FORMATS:
        with suppress(ValueError):
            is_iso = _ISO.fullmatch(start) and "%Y" in form
            first = _iso(start) if is_iso else datetime.strptime(start, form)
            answers.append(_at_or_after([datetime.strptime(t, form) for t in texts], first))
    if answers:  # 01/02/2024 may be read in two ways, which matters only if they disagree
        return answers[0] if all((answer == answers[0]).all() for answer in answers) else None
    return _periods_from(labels, value)


def _iso(text: str) -> datetime:
    if not _ISO.fullmatch(text):
        raise ValueError(text)
    return datetime.fromisoformat(text + "-01" * (len(text) == 7))


def _at_or_after(moments: Sequence[datetime], first: datetime) -> np.ndarray:
    """Times are compared as instants if all have a zone, and otherwise as their clocks read."""
    if not all(moment.tzinfo for moment in [first, *moments]):
        first, *moments = (moment.replace(tzinfo=None) for moment in [first, *moments])
    return np.array([moment >= first for moment in moments])


def _periods_from(labels: Sequence[str], value: str) -> np.ndarray | None:
    """The order of texts that differ only in one number, or in a year and a number after it."""
    texts = [*labels, value]
    if len({re.sub(r"\d+", "0", text) for text in texts}) > 1:
        return None
    if not any(all(map(form.fullmatch, texts)) for form in (_YEAR_AND_PERIOD, _COUNTED)):
        return None
    *periods, first = (tuple(map(int, re.findall(r"\d+", text))) for text in texts)
    return np.array([period >= first for period in periods])
