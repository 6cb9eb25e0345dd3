"""Periods in the order of time, and which of them are the reference."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from importlib import import_module
from typing import Any

import numpy as np

from gpudisc.errors import InputError, argument, keyword, listed, quoted, warn
from gpudisc.inputs.arrays import is_a, native, to_device_of
from gpudisc.inputs.groups import as_groups
from gpudisc.inputs.labels.classes import Labels, encode
from gpudisc.inputs.options import one_of
from gpudisc.results import label_text
from gpudisc.tables.parsing.dates import is_date, months_of, time_order
from gpudisc.tables.parsing.labels import find_label

MOST_PERIODS = 2000
MANY_DATES = 150  # more than the month-ends of twelve years
STEPS = "month", "quarter", "year"
_DIGITS = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)?")  # as 202401 or 20240131


def as_periods(
    period: Any, every: str | None, reference: Any, rows: int
) -> tuple[Labels, list[int]]:
    """Each row's period, with the periods in the order of time, and the reference's places."""
    period = native(period)
    if every is not None:
        labels = _by_calendar(period, one_of(every, argument("every"), STEPS), rows)
    else:
        labels = ordered_labels(period, "period", rows)
    if len(labels.classes) > MOST_PERIODS:
        raise InputError(
            f"{argument('period')} has {len(labels.classes):,} values, and the limit is "
            f"{MOST_PERIODS:,}. If they are dates, give {keyword('every', 'month')}."
        )
    if (
        every is None
        and len(labels.classes) > MANY_DATES
        and is_date(period_text(labels.classes[0]))
    ):
        warn(
            f"Each of {len(labels.classes):,} dates is a period of its own, which may have too few "
            f"rows to show a change. {keyword('every', 'month')} gathers them."
        )
    if isinstance(labels.classes[0], str) and every is None and not _declares_order(period):
        labels = _in_time_order(labels, [] if reference is None else _places(labels, reference))
    return labels, [0] if reference is None else _places(labels, reference)


def ordered_labels(column: Any, name: str, rows: int) -> Labels:
    """A column's labels, sorted or in their declared order. It may be `Labels` already."""
    if isinstance(column, Labels):
        return column
    labels = encode(column, name, rows)
    if not _declares_order(column):
        return labels
    groups = as_groups({name: column}, rows)
    return Labels(groups.keys[name], groups.codes)


def _declares_order(column: Any) -> bool:
    dtype = getattr(column, "dtype", None)
    return getattr(dtype, "ordered", False) or is_a(dtype, "polars", "Enum")


def _by_calendar(period: Any, every: str, rows: int) -> Labels:
    """Dates as their months, quarters or years, which are written so that they sort in time."""
    dtype = getattr(period, "dtype", None)
    if getattr(dtype, "tz", None):  # a date is as its own zone's clocks read
        period = getattr(period, "dt", period).tz_localize(None)
    elif getattr(dtype, "time_zone", None):
        period = period.dt.replace_time_zone(None)
    elif getattr(getattr(period, "type", None), "tz", None):
        period = import_module("pyarrow.compute").local_timestamp(period).to_numpy(False)
    if getattr(getattr(period, "dtype", None), "kind", "") == "M" or is_a(
        dtype, "polars", "Datetime"
    ):
        period = np.asarray(period).astype("M8[D]")  # as every row may have a time of its own
    labels = ordered_labels(period, "period", rows)
    if labels.classes.dtype.kind == "M":
        months: np.ndarray | None = labels.classes.astype("M8[M]")
    else:
        months = months_of([_with_dashes(str(label)) for label in labels.classes.tolist()])
    if months is None:
        raise InputError(
            f"{keyword('every', every)} needs dates, and {argument('period')} has "
            f"{listed(map(str, labels.classes[:3]))}, which are not dates or could be read in two "
            f"ways. Write them as 2024-01-31, or leave {keyword('every')} out."
        )
    step = {"month": 1, "quarter": 3, "year": 12}[every]
    numbers, places = np.unique(months.astype(np.int64) // step, return_inverse=True)
    years, parts = np.divmod(numbers + 1970 * 12 // step, 12 // step)
    form = {"month": "{}-{:02}", "quarter": "{}-Q{}", "year": "{}"}[every]
    names = np.array([form.format(*each) for each in zip(years, parts + 1, strict=True)], object)
    return Labels(names, to_device_of(labels.codes, places.astype(np.int32))[labels.codes])


def _with_dashes(text: str) -> str:
    found = len(text) <= 8 and _DIGITS.fullmatch(text)
    return "-".join(filter(None, found.groups())) if found else text


def _in_time_order(labels: Labels, reference: Sequence[int]) -> Labels:
    """Periods of text. A reference with a name of its own, such as "development", comes first."""
    names = labels.classes.tolist()
    order: Any = time_order(names)
    if order is None and all(map(str.isdecimal, names)):
        order = np.argsort([int(name) for name in names], kind="stable")
    if order is None:
        others = [place for place in range(len(names)) if place not in reference]
        later = time_order([names[place] for place in others]) if len(others) > 1 else [0]
        if later is not None:
            order = [*reference, *(others[place] for place in later[: len(others)])]
    if order is None:
        order = np.unique(labels.codes, return_index=True)[1].argsort()
        warn(
            "The periods' order in time cannot be told from their names, so it is that of the "
            f"rows: {listed(labels.classes[order].tolist())}. Names such as 2024-01 have an order."
        )
    return Labels(labels.classes[order], np.argsort(order).astype(np.int32)[labels.codes])


def _places(labels: Labels, reference: Any) -> list[int]:
    """The places of the periods that `reference` lists, by value, as written or by their year."""
    several = np.iterable(reference) and not isinstance(reference, str | bytes)
    names, places = [period_text(label) for label in labels.classes], set()
    for value in reference if several else [reference]:
        place = find_label(text := period_text(value), names)
        found = [k for k, name in enumerate(names) if _year_of(name) == text]
        if place is None and not found:
            raise InputError(
                f"{keyword('reference')} names {quoted(value)}, but the periods are "
                f"{listed(names, 24)}. Name some of those."
            )
        places.update(found if place is None else [place])
    if not places:
        raise InputError(f"{keyword('reference')} is empty. Name a period, or leave it out.")
    return sorted(places)


def _year_of(name: str) -> str | None:
    years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", _with_dashes(name))
    return years[0] if len(years) == 1 else None


def period_text(label: Any) -> str:
    """A period as it is written. The same date of any type is written alike."""
    if isinstance(label, date) and not getattr(label, "tzinfo", None):
        with suppress(ValueError):
            label = np.datetime64(label)
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return label_text(label)
