"""Excel workbooks, read whole: a sheet holds about a million rows at most."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudisc.errors import InputError, argument, listed, quoted
from gpudisc.tables.formats.reader import RawBatch, Reader, sample_rows
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.cells import Cells, as_text, spelling_key
from gpudisc.tables.parsing.header import HEADER_SEARCH_ROWS, column_names
from gpudisc.tables.parsing.number_formats import has_decimal_comma

# The library sets 32 bytes aside for every cell of a sheet's rectangle, and aborts if it cannot.
_MOST_EMPTY_CELLS = 1 << 25
_OPTION = argument("sheet")
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


class WorkbookReader(Reader):
    """One sheet: the named one, or else the first visible one that has a wanted column."""

    def __init__(self, path: Path, reading: ReadOptions, wanted: Sequence[str]) -> None:
        super().__init__(path, reading)
        try:
            self.content = path.read_bytes()
            self.book = fastexcel.read_excel(self.content)
            self.sheet, text = self._choose(wanted)
            numbers = self._load(self.sheet, "float")
        except (fastexcel.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError) as error:
            raise InputError(
                f"{path} is damaged, locked with a password, or not a workbook. "
                "Save it again, as xlsx or CSV."
            ) from error
        if len(self.book.sheet_names) > 1 and reading.sheet is None:
            self.notes.append(f"Sheet {quoted(self.sheet)} was read; {_OPTION} names another.")
        if not len(text):
            raise InputError(f"Sheet {quoted(self.sheet)} of {path} is empty. Use {_OPTION}.")
        rows = _first_rows(text)
        top, header = self.take_header(rows, wanted)
        self.skipped = top
        self.names, self.unnamed, self.repeated = column_names(header)
        columns = list(map(_exact, text[top:].columns, numbers[top:].columns))
        if self._writes_commas(columns):
            # Only cells that are stored as numbers can be cast to booleans.
            stored = self._load(self.sheet, "boolean")[top:].columns
            columns = list(map(_with_commas, columns, stored))
        self.cells = pa.table(columns, self.names)
        self.rows = RawBatch(self.cells, np.arange(len(self.cells)), 1.0).without_empty_rows()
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
        if any(form.decimal == "," for form in self.reading.number_formats.values()):
            return True
        heads = (as_text(column[: sample_rows(len(columns))]) for column in columns)
        return any(has_decimal_comma([cell for cell in head if "," in cell]) for head in heads)

    def _choose(self, wanted: Sequence[str]) -> tuple[str, pa.Table]:
        sheets, named = self.book.sheet_names, self.reading.sheet
        if named is not None and named not in sheets:
            raise InputError(
                f"{self.path} has no sheet {quoted(named)}. Its sheets are {listed(sheets)}."
            )
        sought = set(map(spelling_key, wanted))
        passed = []
        for sheet in sheets if named is None else [named]:
            self._check_extent(sheet)
            loaded = self.book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
            if named is None and loaded.visible != "visible":
                self.notes.append(f"Sheet {quoted(sheet)} is hidden, and was passed over.")
                continue
            text = pa.Table.from_batches([loaded.to_arrow()])
            cells = {spelling_key(cell) for row in _first_rows(text) for cell in row}
            if sought <= cells and text.num_columns > 1:
                return sheet, text
            passed.append((sheet, text))
        if not passed:
            raise InputError(f"Every sheet of {self.path} is hidden. Name one with {_OPTION}.")
        return max(passed, key=lambda found: len(found[1]))

    def _check_extent(self, sheet: str) -> None:
        """Refuse a sheet that a stray cell stretches over more empty cells than memory holds."""
        if corner := _far_corner(self.content, sheet):
            raise InputError(
                f"Sheet {quoted(sheet)} of {self.path} reaches to cell {corner}, and is almost "
                "empty. Delete the stray cells below and beside the table."
            )

    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[RawBatch]:
        if len(self.rows.records):
            yield self.rows

    def locate(self, record: int, name: str) -> tuple[str, str]:
        return f"row {self.skipped + record + 1:,}", as_text(self.cells[name].slice(record, 1))[0]


def _far_corner(content: bytes, sheet: str) -> str | None:
    """The last corner of an xlsx sheet's filled cells, if it encloses too many empty ones."""
    if not content.startswith(b"PK"):
        return None
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        try:
            member = archive.getinfo(_member(archive, sheet))
        except KeyError:  # another format
            return None
        most = max(_MOST_EMPTY_CELLS, member.file_size)  # a filled cell takes many bytes
        with archive.open(member) as xml:
            head = xml.read(1 << 12)
            stated = _DIMENSION.search(head)
            if stated and _area(*stated.groups()) <= most:
                return None
            # The stated dimension is optional, and also counts cells that only have a format.
            cells = _FILLED_CELL.findall(head + xml.read()) or [(b"A", b"1")]
    column = max({column for column, _ in cells}, key=lambda letters: (len(letters), letters))
    row = cells[-1][1]
    return (column + row).decode() if _area(column, row) > most else None


def _member(archive: zipfile.ZipFile, sheet: str) -> str:
    """Where an xlsx archive keeps that sheet."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
    ids = {s.get("name"): id for s in sheets for key, id in s.items() if key.endswith("}id")}
    return posixpath.join("/xl", targets[ids[sheet]]).lstrip("/")


def _area(column: bytes, row: bytes) -> int:
    return int(row) * sum(26**place * (letter - 64) for place, letter in enumerate(column[::-1]))


def _first_rows(text: pa.Table) -> list[tuple[str, ...]]:
    return list(zip(*map(as_text, text[:HEADER_SEARCH_ROWS].columns), strict=True))


def _with_commas(text: Cells, stored: Cells) -> Cells:
    """A column with its true numbers written as its text is, so that 1.234 is not a thousand."""
    return pc.if_else(stored.is_valid(), pc.replace_substring(text, ".", ","), text)


def _exact(text: Cells, numbers: Cells) -> Cells:
    """A column's text with its numbers in full, which fastexcel rounds to nine decimals."""
    rounded = pc.match_substring_regex(text, r"^-?(0|[1-9]\d*)(\.\d*[1-9])?$")
    inexact = pc.and_(rounded, pc.not_equal(pc.floor(numbers), numbers)).fill_null(False)
    return pc.if_else(inexact, numbers.cast(pa.string()), text.cast(pa.string()))
