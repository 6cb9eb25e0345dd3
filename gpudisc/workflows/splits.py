"""Which rows train a model and which test it.

Random splits are stratified by class and keep clusters whole. The others follow a boundary in a
column, or a separate test table.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.errors import InputError, Refusals, keyword, quoted
from gpudisc.tables.parsing.dates import from_value_up
from gpudisc.tables.parsing.kinds import Kind
from gpudisc.tables.rows import Rows
from gpudisc.tables.table import Table, concatenate_rows
from gpudisc.validation.folds import Folds, deal_folds
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.roles import Roles

FEW_CLUSTERS = 40  # below it, a held-out quarter would have fewer than ten
LEAST_CLUSTERS = 3  # of test rows, in each class, that can show how clusters vary
FEW_TEST_ROWS = 10  # of a class, below which the user is told of cross-validation
_MONTH_AND_YEAR = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")  # 01.2024 is later than 12.2023


@dataclass(frozen=True)
class Split:
    """With neither `held` nor `dealt`, every row both trains and tests."""

    description: str  # finishes the sentence "The models were tested on ..."
    held: np.ndarray | None = None  # a mask of the test rows
    dealt: Folds | None = None  # the folds of each repeat

    @property
    def folds(self) -> np.ndarray | None:
        """Each row's fold in the first repeat."""
        return None if self.dealt is None else self.dealt.codes[0]

    @property
    def in_sample(self) -> bool:
        return self.held is None and self.dealt is None

    def repeats(self, data: Dataset) -> Iterator[tuple[Dataset, np.ndarray]]:
        """For each repeat the rows, whose counts may differ between repeats, and their folds."""
        assert self.dealt is not None
        for repeat, folds in enumerate(self.dealt.codes):
            counts = self.dealt.counts
            yield data if counts is None else replace(data, counts=counts[repeat]), folds


IN_SAMPLE = Split("the training rows themselves, so the figures are optimistic")


def default_split(data: Dataset, seed: int, journal: Journal) -> tuple[Dataset, Split]:
    """A random quarter of each class held out; or folds, if that would be too few clusters."""
    if data.clusters is None or (clusters := int(data.clusters.max()) + 1) >= FEW_CLUSTERS:
        rows, split = held_out_quarter(data, seed)
        classes = data.labels.classes.tolist()
        positive = classes[1] if len(classes) == 2 else None
        if data.clusters is None or tested_clusters(rows, split, positive) >= LEAST_CLUSTERS:
            _note_few_test_rows(rows, split, journal)
            return rows, split
    for count in range(min(clusters, 5), 1, -1) if clusters > 2 else ():
        with suppress(InputError):  # some fold lacks a class
            result = cross_validation(data, count, seed)
            journal.note(
                f"A quarter of {clusters} clusters is too few to test on, so all of them were "
                f"tested, in {count} folds."
            )
            return result
    raise InputError(
        f"There are too few clusters ({clusters}) to test on: it takes three, with each class in "
        f"two of them. Give {keyword('in_sample', True)}, or another {keyword('cluster')} column."
    )


def tested_clusters(data: Dataset, split: Split, positive: Any) -> int:
    """The clusters of the test rows. With a positive class, those of it or the rest, if fewer."""
    if positive is None:
        return data.count_clusters(split.held)
    y, held = data.is_class(positive), True if split.held is None else split.held
    return min(data.count_clusters(y & held), data.count_clusters(~y & held))


def _note_few_test_rows(data: Dataset, split: Split, journal: Journal) -> None:
    assert split.held is not None
    classes, counts = data.labels.classes.tolist(), data.counts
    codes = data.labels.codes[split.held]
    sizes = np.bincount(codes, None if counts is None else counts[split.held], len(classes))
    if 1 < sizes.min() < FEW_TEST_ROWS:  # with fewer, the class may not fill five folds
        label = quoted(classes[sizes.argmin()])
        journal.note(
            f"The test rows hold only {sizes.min():.0f} of class {label}, which is few to judge "
            f"by. Give {keyword('repeats', 10)} to test on every row, by cross-validation."
        )


def held_out_quarter(data: Dataset, seed: int) -> tuple[Dataset, Split]:
    """A random quarter of each class held out."""
    data, folds = assign_folds(data, 4, seed)
    return data, Split(f"a held-out quarter{_stratification(data)}", held=folds == 3)


def cross_validation(
    data: Dataset, count: int, seed: int, repeats: int = 1
) -> tuple[Dataset, Split]:
    """`count` random folds, each with its share of each class, dealt `repeats` times."""
    data, dealt = _dealt(data, count, seed, repeats)
    times = f", repeated {repeats:,} times" * (repeats > 1)
    split = Split(f"{count} folds{_stratification(data)}{times}", dealt=dealt)
    classes, codes = data.labels.classes.tolist(), data.labels.codes
    for rows, folds in split.repeats(data):
        cells = folds.astype(np.int64) * len(classes) + codes
        sizes = np.bincount(cells, rows.counts, count * len(classes)).reshape(count, -1)
        if not sizes.all():
            raise InputError(
                f"Class {quoted(classes[sizes.min(axis=0).argmin()])} has too few "
                f"{'rows' if data.clusters is None else 'clusters'} to be in each of {count} "
                f"folds. Give fewer {keyword('folds')}, or {keyword('in_sample', True)}."
            )
    return data, split


def _stratification(data: Dataset) -> str:
    return ", stratified by class" + ", in whole clusters" * (data.clusters is not None)


def assign_folds(data: Dataset, count: int, seed: int) -> tuple[Dataset, np.ndarray]:
    """Each row's fold. A row that stands for several becomes one row in each of their folds."""
    data, dealt = _dealt(data, count, seed, 1)
    return data, dealt.codes[0]


def _dealt(data: Dataset, count: int, seed: int, repeats: int) -> tuple[Dataset, Folds]:
    """The folds, and the data with a row for each of their entries."""
    if data.counts is not None and not data.counts.any():
        raise InputError(f"Every count is zero. Give {keyword('counts')} another column.")
    rng = np.random.default_rng(seed)
    dealt = deal_folds(data.labels.codes, data.clusters, data.counts, count, repeats, rng)
    if dealt.rows is not None and dealt.counts is not None:
        data = replace(data.take(dealt.rows), counts=dealt.counts[0])
    return data, replace(dealt, rows=None)


@dataclass(frozen=True)
class Boundary:
    """The value of a column from which rows are test rows."""

    column: str
    text: str  # the value as the user wrote it
    value: float | str  # a number, as the column would store it, if the column holds numbers

    @classmethod
    def parse(cls, text: str, table: Table) -> "Boundary":
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not (name and value):
            raise InputError(
                f"{keyword('test_from')} is {quoted(text)}. Give COL=VALUE, as in Year=2005."
            )
        column = table.find(name.rstrip(">"))
        is_number = table.kind(column) in (Kind.NUMBER, Kind.SERIAL, Kind.DAY_NUMBER)
        if not is_number or all(map(_MONTH_AND_YEAR.fullmatch, table.sample(column) or [""])):
            return cls(column, value, value)
        with suppress(ValueError):  # a time in nanoseconds has more digits than a float keeps
            return cls(column, value, int(value))
        with suppress(ValueError):
            # Files may store the column differently, and the lower of the two serves them all.
            return cls(column, value, min(float(value), table.as_stored(column, float(value))))
        raise InputError(
            f"Column {quoted(column)} holds numbers, and {quoted(value)} is not one. "
            f"Give {keyword('test_from')} a number."
        )

    def read(self, roles: Roles, backend: str, journal: Journal) -> tuple[Rows, Split]:
        """The table's rows, split at this boundary."""
        shown, option = self.text, keyword("test_from")
        if not isinstance(self.value, str):
            rows = roles.read(roles.request(numbers=[self.column]), backend, journal)
            if 1900 < self.value < 2100 and _are_unpadded_months(rows.numbers[self.column]):
                raise InputError(
                    f"Column {quoted(self.column)} seems to hold years and months, but as a "
                    "number 2024.11 is less than 2024.2. Write them, in the column and in "
                    f"{option}, as 2024-02."
                )
            held = rows.numbers[self.column] >= self.value
        else:
            rows = roles.read(roles.request(labels=[self.column]), backend, journal)
            labels = rows.labels[self.column]
            later = from_value_up(labels.classes.tolist(), shown)
            if later is None:
                raise InputError(
                    f"{option} cannot tell the order of {quoted(shown)} and values such as "
                    f"{quoted(labels.classes[0])}. Write them, in column {quoted(self.column)} "
                    "and in the option, as numbers or as dates such as 2024-01-31; or put "
                    f"the test rows in a file of their own, and give {keyword('test')}."
                )
            held = later[labels.codes]
        if held.all() or not held.any():
            raise InputError(
                f"{'Every' if held.any() else 'No'} row has {quoted(self.column)} from {shown} up. "
                f"Give {option} a value that leaves rows on both sides."
            )
        return rows, Split(f"the rows with {self.column} from {shown} up", held=held)


def _are_unpadded_months(values: np.ndarray) -> bool:
    """Whether those numbers are written as 2024.9, 2024.10 and 2024.11 are."""
    hundredths = set(np.round(np.unique(values) % 1 * 100).tolist())
    early, late = set(range(20, 100, 10)), {11, 12}
    return hundredths <= {10, *early, *late} and bool(hundredths & early and hundredths & late)


def read_with_test_table(
    roles: Roles, test: Table, backend: str, journal: Journal
) -> tuple[Rows, Split]:
    """The rows of the training table, followed by those of `test`."""
    roles.table.settle_formats(roles.request(), test)
    parts, refusals = [], Refusals()
    for table in None, test:
        with refusals.collected():
            parts.append(roles.read(roles.request(), backend, journal, table))
    refusals.raise_any()
    rows = concatenate_rows(parts)
    return rows, Split(f"the rows of {test.pattern}", held=np.arange(len(rows)) >= len(parts[0]))


def note_shared_clusters(data: Dataset, split: Split, journal: Journal) -> None:
    """Note if a split that the user gave has put a cluster on both sides."""
    if data.clusters is None or split.held is None:
        return
    if shared := len(np.intersect1d(data.clusters[split.held], data.clusters[~split.held])):
        journal.note(
            f"The split that you gave puts {shared:,} of the clusters on both sides, so the "
            "figures may overstate how the models do on new clusters."
        )
