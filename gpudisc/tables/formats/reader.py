"""The base of the readers: a file's column names, a sample of its rows, and all its cells."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.cells import MISSING_TEXT, empty_rows
from gpudisc.tables.parsing.header import find_header, looks_headerless

SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 100_000


def sample_rows(columns: int) -> int:
    """How many rows to look at, to tell what that many columns hold."""
    return min(SAMPLE_ROWS, max(100, _SAMPLE_CELLS // max(columns, 1)))


@dataclass(frozen=True)
class RawBatch:
    """Some rows of a file, as its library read them."""

    cells: pa.Table
    records: np.ndarray  # each row's place among the file's rows, for `Reader.locate`
    progress: float  # the share of the file read so far

    def __getitem__(self, rows: slice) -> "RawBatch":
        return RawBatch(self.cells[rows], self.records[rows], self.progress)

    def without_empty_rows(self) -> "RawBatch":
        empty = empty_rows(self.cells)
        if empty is None:
            return self
        return RawBatch(self.cells.filter(~empty), self.records[~empty], self.progress)


class Reader(ABC):
    """One file, opened far enough to know its columns."""

    names: list[str]  # tidied and distinct
    unnamed: set[str]  # those of `names` that stand in for an empty header cell
    repeated: list[str]  # those that the header has more than once
    types: dict[str, pa.DataType]  # how each column is stored
    sample: dict[str, list[str]]  # the first cells of each column, as text
    index: Collection[str] = ()  # the columns that were the saved frame's index
    categorical: Collection[str] = ()  # those declared to hold labels
    hand_edited = True  # whether people edit such files, adding totals and writing "NA"
    separator = ""  # between the cells of a text file

    def __init__(self, path: Path, reading: ReadOptions) -> None:
        self.path, self.reading = path, reading
        self.notes: list[str] = []

    @property
    def missing_text(self) -> frozenset[str]:
        """The labels that stand for a missing value."""
        named = self.reading.missing
        usual = MISSING_TEXT if self.hand_edited and named != () and "" not in (named or ()) else ()
        return frozenset({"", *usual, *(named or ())})

    def note_left_out(self, texts: Sequence[str]) -> None:
        """Say that the rows under the table that start with `texts` were not read."""
        self.notes += [f"The closing row {quoted(t.strip()[:60])} was left out." for t in texts]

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
                    f"{listed([cell.strip()[:20] for cell in first], 4)}. Give "
                    f"{keyword('no_header', True)}, which names the columns 1, 2 and so on, or put "
                    "names in the first row."
                )
        if above := sum(bool("".join(row).strip()) for row in rows[:top]):
            count, verb = ("1 row", "was") if above == 1 else (f"{above} rows", "were")
            self.notes.append(f"{count} above the header of {self.path} {verb} passed over.")
        return top + 1, rows[top]

    @abstractmethod
    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[RawBatch]:
        """The rows that are not empty, with at least the columns `names`.

        The other arguments are hints for speed. `plain` maps the columns that should hold bare
        numbers to their decimal marks. `labels` lists those that repeat a few values. `whole`
        allows the file to be read in one batch.
        """

    @abstractmethod
    def locate(self, record: int, name: str) -> tuple[str, str]:
        """Where a user finds that row, such as "line 7", and what its cell in `name` says."""
