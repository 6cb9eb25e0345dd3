"""The columns that a model reads, and the numeric features that they become."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from gpudisc.errors import InputError, listed, quoted

Levels: TypeAlias = tuple[Any, ...]
Key: TypeAlias = tuple[int, Any]
"""A feature: its column's place, and the level that it indicates or None for the number itself."""

MOST_LEVELS = 1000


class MadeLevel(Enum):
    """The levels that no cell spells out. They equal no real level, and sort after all of them."""

    MISSING = "missing"
    RARE = "rare"

    def __lt__(self, other: Any) -> bool:
        return False

    def __gt__(self, other: Any) -> bool:
        return other is not self

    def __str__(self) -> str:
        return f"({self.value})"


MISSING, RARE = MadeLevel.MISSING, MadeLevel.RARE


@dataclass(frozen=True)
class Schema:
    """A numeric column is one feature, and a text column is an indicator for each level.

    After those comes an indicator for each numeric column with gaps.
    """

    names: tuple[str, ...] | None  # None for an array, whose columns go by position
    levels: tuple[Levels | None, ...]  # for each column its sorted levels, or None for numbers
    baseline: bool = False  # whether each column's first level goes without an indicator
    # Each (name, level) that a categorical column declares, whether or not any row holds it.
    declared: frozenset[tuple[str, Any]] = frozenset()
    gaps: tuple[int, ...] = ()  # the numeric columns that have gaps, in order
    fills: tuple[float, ...] = field(default=(), compare=False)  # none, or one for each column
    merged: frozenset[Key] = frozenset()  # the levels that each column's RARE stands for
    omitted: frozenset[Key] = frozenset()  # the features that others make redundant
    lenient: bool = False  # whether gaps and levels that the fit never met are accepted

    @cached_property
    def has_text(self) -> bool:
        return self.levels.count(None) < len(self.levels)

    @cached_property
    def keys(self) -> list[Key]:
        """The features, in order."""
        keys = [(j, level) for j in range(len(self.levels)) for level in self._indicated(j)]
        keys += [(column, MISSING) for column in self.gaps]
        return [key for key in keys if key not in self.omitted] if self.omitted else keys

    def _indicated(self, column: int) -> Levels:
        if (levels := self.levels[column]) is None:
            return (None,)
        if self.merged:
            kept = tuple(level for level in levels if (column, level) not in self.merged)
            levels = kept + (RARE,) * (len(kept) < len(levels))
        return levels[self.baseline :]

    @property
    def width(self) -> int:
        return len(self.keys) if self.has_text or self.gaps else len(self.levels)

    @cached_property
    def numeric(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns whose numbers are a feature, and the places of those features."""
        pairs = [(column, j) for j, (column, level) in enumerate(self.keys) if level is None]
        columns, places = np.array(pairs, int).reshape(-1, 2).T
        return columns, places

    @cached_property
    def indicators(self) -> dict[int, dict[Any, int]]:
        """For each text column, the feature that each `plain_level` sets to 1, or else −1.

        The entry for RARE, if there is one, serves any level that the fit never met.
        """
        place = {key: j for j, key in enumerate(self.keys)}
        tables: dict[int, dict[Any, int]] = {}
        for column, levels in enumerate(self.levels):
            for level in levels or ():
                key = (column, RARE if (column, level) in self.merged else level)
                table = tables.setdefault(column, {})
                table[plain_level(level)] = table[plain_level(key[1])] = place.get(key, -1)
        return tables

    @property
    def fills_gaps(self) -> bool:
        """Whether any numeric column may have gaps."""
        return bool(self.gaps or (self.lenient and self.fills))

    def takes_gaps(self, column: int) -> bool:
        """Whether that column may have gaps."""
        levels = self.levels[column] if column < len(self.levels) else None
        return self.lenient or (levels[-1] is MISSING if levels else column in self.gaps)

    @property
    def raw(self) -> "Schema":
        """The schema of the moments, which have every level and indicator."""
        return Schema(self.names, self.levels, False, self.declared, self.gaps, self.fills)

    @property
    def column_names(self) -> list[str]:
        """The columns' names, which for an array are "x0", "x1" and so on."""
        return list(self.names or (f"x{column}" for column in range(len(self.levels))))

    @property
    def features(self) -> list[str]:
        """The features' names, such as "balance", "student=Yes" and "income=(missing)"."""
        names = self.column_names
        features = [names[j] if level is None else f"{names[j]}={level}" for j, level in self.keys]
        for place, (j, level) in enumerate(self.keys):
            while isinstance(level, MadeLevel) and features.count(features[place]) > 1:
                features[place] = f"{names[j]}=({features[place][len(names[j]) + 1 :]})"
        return features

    def column(self, place: int) -> str:
        """A column as a message names it."""
        return f"column {quoted(self.names[place]) if self.names else place}"

    def describe(self, features: Any) -> str:
        """Features, given by their places, as a message names them."""
        names = self.features if self.names or self.gaps else range(self.width)
        return f"column{'s' * (len(features) > 1)} {listed(names[j] for j in features)}"

    def columns_in(self, other: "Schema") -> list[int]:
        """Where each of this schema's columns lies among `other`'s."""
        if not (self.names and other.names):
            return list(range(len(self.levels)))
        order = {name: column for column, name in enumerate(other.names)}
        return [order[name] for name in self.names]

    def places(self, other: "Schema") -> list[int]:
        """Where each of this schema's features lies among `other`'s, which include them."""
        columns, place = self.columns_in(other), {key: j for j, key in enumerate(other.keys)}
        return [place[columns[j], level] for j, level in self.keys]

    def sums_of(self, raw: "Schema") -> np.ndarray:
        """The matrix of zeros and ones that adds up the features of `raw` into these."""
        place = {key: j for j, key in enumerate(self.keys)}
        matrix = np.zeros((raw.width, self.width))
        for row, (column, level) in enumerate(raw.keys):
            if table := self.indicators.get(column):
                target = table.get(plain_level(level), table.get(RARE, -1))
            else:
                target = place.get((column, level), -1)
            if target >= 0:
                matrix[row, target] = 1
        return matrix

    def __or__(self, other: "Schema") -> "Schema":
        """These columns, with every level and gap that either schema has. The fills are not set."""
        if self == other:
            return self
        theirs = other.levels
        if self.names and other.names:
            if odd := sorted(set(self.names) ^ set(other.names)):
                raise InputError(
                    f"Only some batches have {listed(odd)}. Give every batch the same columns."
                )
            by_name = dict(zip(other.names, other.levels, strict=True))
            theirs = tuple(by_name[name] for name in self.names)
        if len(theirs) != len(self.levels):
            raise InputError(
                f"One batch has {len(self.levels):,} columns and another has {len(theirs):,}. "
                "Give every batch the same columns."
            )
        levels = tuple(self._union(column, seen) for column, seen in enumerate(theirs))
        gaps = tuple(
            j
            for j, place in enumerate(self.columns_in(other))
            if levels[j] is None and (self.takes_gaps(j) or other.takes_gaps(place))
        )
        return Schema(self.names, levels, self.baseline, self.declared | other.declared, gaps)

    def _union(self, column: int, theirs: Levels | None) -> Levels | None:
        ours = self.levels[column]
        if None in (ours, theirs) and (ours or theirs) in (None, (MISSING,)):
            return None  # a batch with only gaps in a column cannot tell its type
        try:
            levels = tuple(sorted({*ours, *theirs}))  # type: ignore[misc]
        except TypeError:
            raise InputError(
                f"The type of {self.column(column)} differs between batches. "
                "Give it numbers throughout, or text throughout."
            ) from None
        check_levels(len(levels), self.column(column))
        return levels


def plain_level(level: Any) -> Any:
    """A level as it is saved and matched: an interval or a date goes by its text."""
    return level if isinstance(level, str | int | float | MadeLevel) else str(level)


def check_levels(count: int, column: str) -> None:
    """Refuse a text column with more levels than a model can use."""
    if count > MOST_LEVELS:
        raise identifier(column, f"at least {count:,} levels, and the limit is {MOST_LEVELS:,}")


def identifier(column: str, evidence: str) -> InputError:
    return InputError(
        f"The text in {column} looks like an identifier: it has {evidence}. "
        "Drop it, group its levels, or convert it if it holds numbers."
    )
