"""The columns that a caller requests of a table, and the rows that it gets back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import pyarrow as pa

from gpudisc.inputs.labels.classes import Labels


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
    labels: Sequence[str] = ()  # such as classes: "Yes" beside "yes" is refused
    levels: Sequence[str] = ()  # text features, refused if most levels are numbers
    groups: Sequence[str] = ()  # labels in which letter case may matter, such as clusters
    kept: Sequence[str] = ()  # passed through as they are, even where missing
    every_row: bool = False  # whether a table with no complete row is acceptable

    @property
    def all_labels(self) -> list[str]:
        return list(dict.fromkeys([*self.labels, *self.levels, *self.groups]))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.all_labels, *self.kept]))

    def renamed(self, new: Mapping[str, str]) -> "ColumnRequest":
        """The same request, in another file's spelling."""
        lists = self.labels, self.levels, self.groups, self.kept
        labels, levels, groups, kept = ([new[name] for name in names] for names in lists)
        numbers = {new[name]: rule for name, rule in self.numbers.items()}
        return ColumnRequest(numbers, labels, levels, groups, kept, self.every_row)


@dataclass(frozen=True)
class Rows:
    """Rows of a table. `numbers` and `labels` hold the complete ones only."""

    numbers: dict[str, np.ndarray]
    labels: dict[str, Labels]  # of text; a batch's classes are those that it has
    records: np.ndarray  # each complete row's place in its file
    complete: np.ndarray | None = None  # over all the rows; None if none was dropped
    kept: pa.Table | None = None  # all the rows
    progress: float = 1.0  # the share of the table read so far

    def __len__(self) -> int:
        return len(self.records)
