"""The columns that a caller requests of a table, and the rows that it gets back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from gpudisc.inputs.labels.classes import Labels

# The label that stands for each spelling, by the `spelling_key` of its column and of itself.
Spellings: TypeAlias = dict[str, dict[str, str]]


class NumberRule(Enum):
    """What a column's numbers must be. Each value finishes the sentence "It must be ..."."""

    SCORE = "a number"  # may be infinite, and keeps its stored type
    FINITE = "finite"
    WEIGHT = "finite, and zero or more"
    COUNT = "a whole number from 0 to 2^53"

    def fails(self, values: np.ndarray) -> np.ndarray:
        """Which values, NaN aside, break the rule."""
        bad = np.zeros(len(values), bool) if self is NumberRule.SCORE else np.isinf(values)
        if self in (NumberRule.WEIGHT, NumberRule.COUNT):
            bad |= values < 0
        if self is NumberRule.COUNT:
            bad |= (values > np.floor(values)) | (values > 2**53)
        return bad


@dataclass(frozen=True)
class ColumnRequest:
    """Columns by the names that `Table.find` gives. One may be asked for in several ways."""

    numbers: Mapping[str, NumberRule] = field(default_factory=dict)
    labels: Sequence[str] = ()  # such as classes: "Yes" and "yes" are one label
    levels: Sequence[str] = ()  # text features, refused if most levels are numbers
    groups: Sequence[str] = ()  # labels in which letter case may matter, such as clusters
    kept: Sequence[str] = ()  # passed through as they are, even where missing
    every_row: bool = False  # whether a table with no complete row is acceptable
    gaps: Sequence[str] = ()  # those whose missing cells come as NaN, or as the level `MISSING`
    days: Sequence[str] = ()  # those of the groups that are dates, whose times of day are dropped
    target: str | None = None  # the labels by which dropped rows are counted
    skip_unlabelled: bool = False  # whether a row with no target is dropped instead of refused

    @property
    def all_labels(self) -> list[str]:
        return list(dict.fromkeys([*self.labels, *self.levels, *self.groups]))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.all_labels, *self.kept]))

    def renamed(self, new: Mapping[str, str]) -> "ColumnRequest":
        """The same request, in another file's spelling."""
        lists = "labels", "levels", "groups", "kept", "gaps", "days"
        changes: dict[str, Any] = {key: [new[name] for name in getattr(self, key)] for key in lists}
        numbers = {new[name]: rule for name, rule in self.numbers.items()}
        return replace(self, numbers=numbers, target=self.target and new[self.target], **changes)


@dataclass(frozen=True)
class Tally:
    """What a reading has met, for the notes."""

    missing: Counter[str] = field(default_factory=Counter)  # cells that dropped a row, by column
    gaps: Counter[str] = field(default_factory=Counter)  # missing cells that were kept, by column
    unseen: Counter[str] = field(default_factory=Counter)  # cells of a new level, by column
    classes: Counter[str] = field(default_factory=Counter)  # rows by class, under `drop_missing`
    lost: Counter[str] = field(default_factory=Counter)  # those of them that were dropped
    # Rows, by the column, the label as it was spelled, and the label that it was read as.
    respelled: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: counts + getattr(other, name) for name, counts in vars(self).items()})


@dataclass(frozen=True)
class Rows:
    """Rows of a table. `numbers` and `labels` hold the complete ones, allowed gaps aside."""

    numbers: dict[str, np.ndarray]
    labels: dict[str, Labels]  # of text; a batch's classes are those that it has
    records: np.ndarray  # each complete row's place in its file
    complete: np.ndarray | None = None  # over all the rows; None if none was dropped
    kept: pa.Table | None = None  # all the rows
    progress: float = 1.0  # the share of the table read so far

    def __len__(self) -> int:
        return len(self.records)
