"""What every kind of file offers: column names, a sample, and its cells in batches."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, listed, quoted
from gpudisc.tables.parsing.cells import MISSING_NUMBER, MISSING_TEXT, empty_rows, likeness
from gpudisc.tables.parsing.header import find_header, looks_headerless
from gpudisc.tables.parsing.number_formats import Notation

SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 100_000


def sample_rows(columns: int) -> int:
    """How many rows to look at, to tell what that many columns hold."""
    return min(SAMPLE_ROWS, max(100, _SAMPLE_CELLS // max(columns, 1)))


@dataclass(frozen=True)
class Reading:
    """How to read a file: what the user said, and what other files of the same data showed."""

    encoding: str | None = None
    decimal: str | None = None  # "." or ","
    sheet: str | None = None
    missing: tuple[str, ...] | None = None  # more missing cells; with none or "", NA is a label
    drop_missing: bool = False
    no_header: bool = False
    notations: Mapping[str, Notation] = field(default_factory=dict)  # by `likeness` of the name
    widths: tuple[int, ...] = ()  # how many columns a file with no header may have

    def for_model(self, features: Sequence[str], target: str) -> dict[str, Any]:
        """What a saved model keeps of this reading, so that `score` reads its columns alike."""
        found = {name: self.notations.get(likeness(name)) for name in features}
        numbers = {
            name: {key: value for key, value in vars(notation).items() if key != "origin"}
            for name, notation in found.items()
            if notation
        }
        widths = list(self.widths)
        if (
            widths
            and target.isdecimal()
            and all(n.isdecimal() and int(n) < int(target) for n in features)
        ):
            widths.append(widths[0] - 1)  # without the target, no feature moves
        return {"missing": self.missing, "numbers": numbers, "widths": widths}

    def as_in_model(self, extras: Mapping[str, Any]) -> "Reading":
        """This reading, with the notations and widths that `for_model` gave."""
        notations = {
            likeness(name): Notation(**notation, origin="the model's training data")
            for name, notation in extras.get("numbers", {}).items()
        }
        widths = tuple(extras.get("widths", ())) if self.no_header else ()
        return replace(self, notations=notations, widths=widths)

    @property
    def missing_numbers(self) -> frozenset[str]:
        """The cells that stand for a missing number."""
        return frozenset({"", *MISSING_NUMBER, *(self.missing or ())})


@dataclass(frozen=True)
class Raw:
    """Some rows of a file, as its library read them."""

    cells: pa.Table
    records: np.ndarray  # each row's place among the file's rows, for `Source.locate`
    progress: float  # the share of the file read so far

    def __getitem__(self, rows: slice) -> "Raw":
        return Raw(self.cells[rows], self.records[rows], self.progress)

    def without_empty_rows(self) -> "Raw":
        empty = empty_rows(self.cells)
        if empty is None:
            return self
        return Raw(self.cells.filter(~empty), self.records[~empty], self.progress)


class Source(ABC):
    """One file."""

    names: list[str]  # tidied and distinct
    unnamed: set[str]  # those of `names` that stand in for an empty header cell
    repeated: list[str]  # those that the header has more than once
    types: dict[str, pa.DataType]  # how each column is stored
    sample: dict[str, list[str]]  # the first cells of each column, as text
    index: Collection[str] = ()  # the columns that were the saved frame's index
    categorical: Collection[str] = ()  # those declared to hold labels
    by_hand = True  # whether people edit such files, and so add totals and write "NA"
    separator = ""  # between the cells of a text file

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.notes: list[str] = []

    @property
    def missing_text(self) -> frozenset[str]:
        """The labels that stand for a missing value."""
        named = self.reading.missing
        usual = MISSING_TEXT if self.by_hand and named != () and "" not in (named or ()) else ()
        return frozenset({"", *usual, *(named or ())})

    def note_left_out(self, text: str) -> None:
        """Say that a row under the table, which starts with `text`, was not read."""
        self.notes.append(f"The closing row {quoted(text.strip()[:60])} was left out.")

    def take_header(
        self, rows: Sequence[Sequence[str]], wanted: Sequence[str]
    ) -> tuple[int, Sequence[str]]:
        """How many of the file's first `rows` come before its data, and the header's cells."""
        if self.reading.no_header:
            widths = Counter(len(row) for row in rows if "".join(row).strip())
            width = max(widths, key=widths.__getitem__, default=0)
            return 0, [str(number) for number in range(1, width + 1)]
        top = find_header(rows, wanted)
        if looks_headerless(rows, top, wanted):  # a data row happens to have a wanted name
            top = find_header(rows, ())
            if looks_headerless(rows, top, wanted):
                first = next(r for r in rows if len(r) == len(rows[top]) and "".join(r).strip())
                raise InputError(
                    f"{self.path} does not start with a header: its first row has "
                    f"{listed([cell.strip()[:20] for cell in first], 4)}. Give --no-header, "
                    "which names the columns 1, 2 and so on, or put names in the first row."
                )
        if above := sum(bool("".join(row).strip()) for row in rows[:top]):
            count = "1 row" if above == 1 else f"{above} rows"
            verb = "was" if above == 1 else "were"
            self.notes.append(f"{count} above the header of {self.path} {verb} passed over.")
        return top + 1, rows[top]

    @abstractmethod
    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[Raw]:
        """The rows that are not empty, with at least the columns `names`.

        The rest are hints, for speed: `plain` gives the decimal mark of columns that should hold
        bare numbers, `labels` repeat a few values, and with `whole` memory need not be spared.
        """

    @abstractmethod
    def locate(self, record: int, name: str) -> tuple[str, str]:
        """Where a user finds that row, such as "line 7", and what its cell in `name` says."""
