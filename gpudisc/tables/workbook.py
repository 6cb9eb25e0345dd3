"""Excel workbooks, read whole: a sheet holds about a million rows at most."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudisc.errors import InputError, listed, quoted
from gpudisc.tables.cells import Cells, as_text, likeness
from gpudisc.tables.header import HEADER_WITHIN, column_names, find_header
from gpudisc.tables.numerals import has_decimal_comma
from gpudisc.tables.source import Raw, Reading, Source, sample_rows


class Workbook(Source):
    """One sheet: the named one, or else the first that has a wanted column."""

    def __init__(self, path: Path, reading: Reading, wanted: Sequence[str]) -> None:
        super().__init__(path, reading)
        try:
            self.book = fastexcel.read_excel(path.read_bytes())
            self.sheet, text = self._choose(wanted)
            numbers = self._load(self.sheet, "float")
        except fastexcel.FastExcelError as error:
            raise InputError(
                f"{path} is damaged, locked with a password, or not a workbook. "
                "Save it again, as xlsx or CSV."
            ) from error
        if len(self.book.sheet_names) > 1 and reading.sheet is None:
            self.notes.append(f"Sheet {quoted(self.sheet)} was read; --sheet names another.")
        if not len(text):
            raise InputError(f"Sheet {quoted(self.sheet)} of {path} is empty. Use --sheet.")
        rows = _first_rows(text)
        top = find_header(rows, wanted)
        self.skipped = top + 1
        self.names, self.unnamed, self.repeated = column_names(rows[top])
        columns = list(map(_exact, text[top + 1 :].columns, numbers[top + 1 :].columns))
        if self._writes_commas(columns):
            # Only cells that are stored as numbers can be cast to booleans.
            stored = self._load(self.sheet, "boolean")[top + 1 :].columns
            columns = list(map(_with_commas, columns, stored))
        self.cells = pa.table(columns, self.names)
        self.rows = Raw(self.cells, np.arange(len(self.cells)), 1.0).without_empty_rows()
        self.types = dict(zip(self.names, self.cells.schema.types, strict=True))
        first = self.rows.cells[: sample_rows(len(self.names))]
        self.sample = {name: as_text(first[name]) for name in self.names}

    def _load(self, sheet: str, dtype: str) -> pa.Table:
        loaded = self.book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)  # type: ignore[call-overload]
        return pa.Table.from_batches([loaded.to_arrow()])

    def _writes_commas(self, columns: list[Cells]) -> bool:
        """Whether the numbers that are stored as text have a decimal comma."""
        if self.reading.decimal:
            return self.reading.decimal == ","
        heads = (as_text(column[: sample_rows(len(columns))]) for column in columns)
        return any(has_decimal_comma([cell for cell in head if "," in cell]) for head in heads)

    def _choose(self, wanted: Sequence[str]) -> tuple[str, pa.Table]:
        sheets, named = self.book.sheet_names, self.reading.sheet
        if named is not None and named not in sheets:
            raise InputError(
                f"{self.path} has no sheet {quoted(named)}. Its sheets are {listed(sheets)}."
            )
        sought = set(map(likeness, wanted))
        passed = []
        for sheet in sheets if named is None else [named]:
            text = self._load(sheet, "string")
            cells = {likeness(cell) for row in _first_rows(text) for cell in row}
            if sought <= cells and text.num_columns > 1:
                return sheet, text
            passed.append((sheet, text))
        return max(passed, key=lambda found: len(found[1]))

    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[Raw]:
        if len(self.rows.records):
            yield self.rows

    def locate(self, record: int, name: str) -> tuple[str, str]:
        return f"row {self.skipped + record + 1:,}", as_text(self.cells[name].slice(record, 1))[0]


def _first_rows(text: pa.Table) -> list[tuple[str, ...]]:
    return list(zip(*map(as_text, text[:HEADER_WITHIN].columns), strict=True))


def _with_commas(text: Cells, stored: Cells) -> Cells:
    """A column with its true numbers written as its text is, so that 1.234 is not a thousand."""
    return pc.if_else(stored.is_valid(), pc.replace_substring(text, ".", ","), text)


def _exact(text: Cells, numbers: Cells) -> Cells:
    """A column's text with its numbers in full, which fastexcel rounds to nine decimals."""
    rounded = pc.match_substring_regex(text, r"^-?(0|[1-9]\d*)(\.\d*[1-9])?$")
    inexact = pc.and_(rounded, pc.not_equal(pc.floor(numbers), numbers)).fill_null(False)
    return pc.if_else(inexact, numbers.cast(pa.string()), text.cast(pa.string()))
