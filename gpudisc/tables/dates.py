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
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ].*)?)?")
_DAYS = "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y"
_FORMATS = [day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")]
_FORMATS += ["%d %b %Y", "%b %d, %Y", "%m/%Y", "%b-%Y", "%b %Y", "%B %Y", "%b", "%B"]
_LATE_YEAR = re.compile(r"\d\D+\d{4}")  # as in Q1 2024


def is_date(text: str) -> bool:
    """Whether that cell is a date, in any usual order, or a time of day."""
    return _DATE.fullmatch(text) is not None


def from_value_up(labels: Sequence[str], value: str) -> np.ndarray | None:
    """Which labels are `value` or later; None if their order cannot be told.

    `value` is written as the labels are or, if they are dates, as 2024-01-31.
    """
    answers = set()
    for form in _FORMATS:
        with suppress(ValueError):
            first, *moments = _moment(value, form), *(datetime.strptime(t, form) for t in labels)
            answers.add(tuple(moment >= first for moment in moments))
    if answers:  # 01/02/2024 may be read in two ways, which matters only if they disagree
        return np.array(answers.pop()) if len(answers) == 1 else None
    texts = [*labels, value]
    if all(map(_ISO.fullmatch, texts)):
        texts = [text.replace("T", " ") for text in texts]
    elif not _sort_as_text(texts):
        return None
    return np.array([text >= texts[-1] for text in texts[:-1]])


def _moment(value: str, form: str) -> datetime:
    if _ISO.fullmatch(value) and "%Y" in form:
        return datetime.fromisoformat(value + "-01" * (len(value) == 7)).replace(tzinfo=None)
    return datetime.strptime(value, form)


def _sort_as_text(texts: Sequence[str]) -> bool:
    """Whether they are bare words, or one pattern such as 2024-Q1; "wave 10" sorts too early."""
    if not any(re.search(r"\d", text) for text in texts):
        return True
    patterns = {re.sub(r"\d", "0", text) for text in texts}
    return len(patterns) == 1 and not (is_date(texts[0]) or _LATE_YEAR.search(texts[0]))
