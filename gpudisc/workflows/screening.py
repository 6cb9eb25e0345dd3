"""What the first rows could not tell about a column: that it cannot serve, or holds levels.

`useless_columns` judges by the training rows' moments. `with_second_look` reads further only once
a reading has failed, so that clean data pays nothing for it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from gpudisc.errors import InputError, Refusals, keyword
from gpudisc.inputs.schema import MISSING, MOST_LEVELS
from gpudisc.models.covariance import is_constant
from gpudisc.models.moments import FEW_LEVELS, ClassSums
from gpudisc.tables.parsing.kinds import is_mixed, mostly_numbers
from gpudisc.tables.parsing.labels import as_natural_type
from gpudisc.tables.rows import ColumnRequest, Rows
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.roles import Roles, note_left_out

Outcome = TypeVar("Outcome")

TOO_MANY_LEVELS = "too many different values for levels"
CONSTANT = "a single value, or only rare levels, in the training rows"

_SURVEYED_ROWS = 5_000_000  # so that a huge table is still refused soon


def constant_features(moments: ClassSums) -> np.ndarray:
    """A mask of the features that have one value in all rows."""
    sums = moments.sums
    squares = np.abs(sums.scatter.diagonal(0, 1, 2)).sum(axis=0)
    spread = np.sqrt(squares / sums.weight.sum()) + np.ptp(sums.mean, axis=0) / 8
    return is_constant(spread, np.abs(sums.mean).max(axis=0))


def useless_columns(moments: ClassSums, is_default: bool) -> dict[str, str]:
    """The columns to leave out, with the reasons. Text that the user asked for may be diverse."""
    schema, rows = moments.coded.schema, moments.level_rows
    flat = constant_features(moments.coded)
    varying = {column for (column, _), no in zip(schema.keys, flat, strict=True) if not no}
    reasons = {}
    for column, name in enumerate(schema.column_names):
        sizes = [rows[name, level] for level in schema.levels[column] or () if level is not MISSING]
        if is_default and len(sizes) > max(FEW_LEVELS, sum(sizes) / 2):
            reasons[name] = TOO_MANY_LEVELS
        elif column not in varying:
            reasons[name] = CONSTANT
    if len(reasons) < len(schema.levels):
        return reasons
    if schema.merged and not varying:
        raise InputError(
            f"No feature varies once levels with under {moments.treatment.rare} training rows are "
            f"merged. Give more rows or columns, or {keyword('rare', 0)}."
        )
    return {}  # with no column left, the fit says why


def with_second_look(
    work: Callable[[Roles], Outcome],
    roles: Roles,
    check_options: Callable[[np.ndarray], Any],
    journal: Journal,
) -> tuple[Roles, Outcome]:
    """Do `work`, which reads the table, and give the roles with which it succeeded.

    If it fails even then, the error also says what is wrong with the target, and what
    `check_options` finds once it is given the classes.
    """
    refusals = Refusals()
    with refusals.collected():
        return roles, work(roles)
    if (revised := _reconsidered(roles, journal)) != roles:
        refusals = Refusals()
        with refusals.collected():
            return revised, work(revised)
    with refusals.collected():
        _check_target(roles, check_options)
    refusals.raise_any()
    raise AssertionError("a refusal was collected")


def _survey(roles: Roles, request: ColumnRequest) -> Iterator[Rows]:
    """The batches that a second look reads. What stops the reading has been reported already."""
    size = 0
    with suppress(InputError):
        for rows in roles.table.batches(request):
            yield rows
            if (size := size + len(rows)) > _SURVEYED_ROWS:
                return


def _reconsidered(roles: Roles, journal: Journal) -> Roles:
    """The roles, once each column that may hold levels has had its values counted."""
    table = roles.table
    few = [
        name
        for name in roles.numbers
        if not table.stores_numbers(name) and len(set(table.sample(name))) <= FEW_LEVELS
    ]
    counts = {name: Counter[str]() for name in (*few, *roles.levels)}
    request = ColumnRequest(groups=list(counts), gaps=list(counts))
    for rows in _survey(roles, request) if counts else ():
        for name, labels in rows.labels.items():
            if len(counts[name]) <= MOST_LEVELS:
                sizes = zip(labels.classes, np.bincount(labels.codes).tolist(), strict=True)
                counts[name].update(dict(sizes))
    marks = {MISSING, *table.reading.missing_numbers}
    mixed = [n for n in few if is_mixed(n, {c: k for c, k in counts[n].items() if c not in marks})]
    diverse = [
        name
        for name in roles.levels
        if roles.is_default and len(counts[name]) > MOST_LEVELS
        if not mostly_numbers([cell for cell in counts[name] if cell is not MISSING])
    ]
    if len(diverse) == len(roles.feature_sets[0]):
        return roles
    note_left_out(dict.fromkeys(diverse, TOO_MANY_LEVELS), journal)
    return roles.with_mixed(mixed, journal).without(diverse)


def _check_target(roles: Roles, check_options: Callable[[np.ndarray], Any]) -> None:
    alone = replace(roles, numbers={}, levels=[], weights=None, counts=None, cluster=None)
    classes, progress = set[str](), 0.0
    for rows in filter(len, _survey(roles, alone.request())):
        roles.check_classes(rows, roles.table)
        classes.update(rows.labels[roles.target].classes)
        progress = rows.progress
    if progress == 1 and len(classes) > 1:
        check_options(np.sort(as_natural_type(sorted(classes))))
