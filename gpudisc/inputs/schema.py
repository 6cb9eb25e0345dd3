"""The columns that a model reads, and the numeric features that they become."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from gpudisc.errors import InputError, listed, quoted

Levels: TypeAlias = tuple[Any, ...]

MOST_LEVELS = 1000


@dataclass(frozen=True)
class Schema:
    """A numeric column is one feature, and a text column is an indicator for each level."""

    names: tuple[str, ...] | None  # None for an array, whose columns go by position
    levels: tuple[Levels | None, ...]  # for each column its sorted levels, or None for numbers
    baseline: bool = False  # whether each column's first level goes without an indicator
    # Each (name, level) that a categorical column declares, whether or not any row holds it.
    declared: frozenset[tuple[str, Any]] = frozenset()

    @cached_property
    def has_text(self) -> bool:
        return self.levels.count(None) < len(self.levels)

    @cached_property
    def keys(self) -> list[tuple[int, Any]]:
        """For each feature, its column's place and its level, which is None for a number."""
        return [
            (column, level)
            for column, levels in enumerate(self.levels)
            for level in ([None] if levels is None else levels[self.baseline :])
        ]

    @property
    def width(self) -> int:
        return len(self.keys) if self.has_text else len(self.levels)

    @property
    def features(self) -> list[str]:
        """The features' names: "balance" and "student=Yes", or for an array "x0" and "x1"."""
        names = self.names or [f"x{column}" for column in range(len(self.levels))]
        return [names[j] if level is None else f"{names[j]}={level}" for j, level in self.keys]

    def column(self, place: int) -> str:
        """A column as a message names it."""
        return f"column {quoted(self.names[place]) if self.names else place}"

    def describe(self, features: Any) -> str:
        """Features, given by their places, as a message names them."""
        names = self.features if self.names else range(self.width)
        return f"column{'s' * (len(features) > 1)} {listed(names[j] for j in features)}"

    def places(self, other: "Schema") -> list[int]:
        """Where each of this schema's features lies among `other`'s, which include them."""
        order = {name: column for column, name in enumerate(other.names or ())}
        columns = [order[name] for name in self.names] if self.names and order else None
        place = {key: j for j, key in enumerate(other.keys)}
        return [place[columns[j] if columns else j, level] for j, level in self.keys]

    def __or__(self, other: "Schema") -> "Schema":
        """These columns, with every level that either schema has."""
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
        return Schema(self.names, levels, self.baseline, self.declared | other.declared)

    def _union(self, column: int, theirs: Levels | None) -> Levels | None:
        ours = self.levels[column]
        if ours is None and theirs is None:
            return None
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
    return level if isinstance(level, str | int | float) else str(level)


def check_levels(count: int, column: str) -> None:
    """Refuse a text column with more levels than a model can use."""
    if count > MOST_LEVELS:
        raise identifier(column, f"at least {count:,} levels, and the limit is {MOST_LEVELS:,}")


def identifier(column: str, evidence: str) -> InputError:
    return InputError(
        f"The text in {column} looks like an identifier: it has {evidence}. "
        "Drop it, group its levels, or convert it if it holds numbers."
    )
