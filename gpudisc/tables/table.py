"""A table: one file, or the files that a pattern or folder stands for."""

import difflib
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, Refusals, keyword, listed, quoted
from gpudisc.inputs.labels.classes import Labels
from gpudisc.tables.formats.folders import File, PartitionReader, file_version, find_files
from gpudisc.tables.formats.reader import Reader
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.cells import as_numpy, is_number, spelling_key, tidy
from gpudisc.tables.parsing.columns import ColumnParser
from gpudisc.tables.parsing.kinds import Kind
from gpudisc.tables.parsing.labels import drop_unused_classes
from gpudisc.tables.parsing.number_formats import looks_numeric
from gpudisc.tables.rows import ColumnRequest, Rows, Spellings, Tally

_MOST_REFUSED = 5  # files whose faults one message lists


def _is_workbook(path: Path) -> bool:
    """Whether a zip archive has the parts of a workbook, or is too damaged to tell."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
    return True


def _open(path: Path, reading: ReadOptions, wanted: Sequence[str]) -> Reader:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        from gpudisc.tables.formats.parquet import ParquetReader

        return ParquetReader(path, reading)
    if start == b"\xd0\xcf\x11\xe0" or (start == b"PK\x03\x04" and _is_workbook(path)):
        from gpudisc.tables.formats.workbook import WorkbookReader

        return WorkbookReader(path, reading, wanted)
    from gpudisc.tables.formats.delimited import DelimitedReader

    return DelimitedReader(path, reading, wanted)


def _find(reader: Reader, name: str) -> str:
    """The column that `name` means: the one so spelled, or the only one but for letter case."""
    alike = [tidy(name)]
    if alike[0] not in reader.types:
        alike = [column for column in reader.names if spelling_key(column) == spelling_key(name)]
    if len(alike) == 1:
        column = alike[0]
        if column in reader.repeated:
            raise InputError(
                f"{reader.path} has more than one column named {quoted(column)}. Rename one."
            )
        return column
    folded = {spelling_key(column): column for column in reader.names}
    near = difflib.get_close_matches(spelling_key(name), folded, 1)
    hint = f"Did you mean {quoted(folded[near[0]])}?" if near else ""
    columns = f"Its columns are {listed([column[:40] for column in reader.names], 20)}."
    if name.isdecimal() and reader.hand_edited and not reader.reading.no_header:
        columns += f" If that row is data, give {keyword('no_header', True)}."
        hint = ""
    # A wrong sheet or encoding may be the cause, and the notes tell which was taken.
    said = [hint] if hint else [columns, *reader.notes]
    raise InputError(f"{reader.path} has no column {quoted(name)}. {' '.join(said)}")


class Table:
    """The rows of one or more files. `wanted` lists column names that help to find the header."""

    def __init__(self, pattern: str, reading: ReadOptions, wanted: Sequence[str] = ()) -> None:
        self.pattern, self.reading, self.wanted = pattern, reading, wanted
        self.files, passed = self._find_files()
        keys = dict.fromkeys(name for file in self.files for name in file.keys)
        self.keys = {key: sorted({file.keys.get(key, "") for file in self.files}) for key in keys}
        for file in self.files:  # an empty file cannot tell what its columns hold
            self.first = self._columns(file)
            if has_rows := bool(next(iter(self.first.reader.sample.values()), None)):
                break
        self.names = self.first.reader.names
        self.notes: list[str] = []
        if passed:
            self.notes.append(f'Passed over, for a leading "_": {listed(map(str, passed), 3)}.')
        self.spellings: Spellings = {}  # the labels seen; related tables share this
        self.dropped = 0  # rows left out of the latest reading for a missing cell
        self.tally = Tally()  # of the latest reading
        if not has_rows:  # reading tells why: there are no rows, or none of the header's width
            list(self.batches(ColumnRequest(kept=self.names[:1])))

    def _find_files(self) -> tuple[list[File], list[Path]]:
        files, passed = find_files(self.pattern)
        self.versions = {file.path: file_version(file.path) for file in files}
        return files, passed

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(path.stat().st_size for path in self.paths)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    def _columns(self, file: File) -> ColumnParser:
        reader = _open(file.path, self.reading, self.wanted)
        return ColumnParser(PartitionReader(reader, file.keys, self.keys) if self.keys else reader)

    def check_unchanged(self, path: Path) -> None:
        """Refuse a file that is no longer as it was when the table was opened."""
        if file_version(path) != self.versions[path]:
            raise InputError(
                f"{path} changed while it was being read. Run the command again once nothing "
                "is writing to it."
            )

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name, or an error with the nearest one."""
        return _find(self.first.reader, name)

    def kind(self, name: str) -> Kind:
        """What a column holds, to judge by the first rows of the first file."""
        return self.first.kind(name)

    def sample(self, name: str) -> list[str]:
        """A column's first cells, as text, without the missing ones."""
        return self.first.sampled(name)

    def is_unnamed(self, name: str) -> bool:
        """Whether the header has no name for that column, as for R's row names."""
        return name in self.first.reader.unnamed

    def is_index(self, name: str) -> bool:
        """Whether that column was the index of the frame that was saved."""
        return name in self.first.reader.index

    def is_categorical(self, name: str) -> bool:
        """Whether the file declares labels in a column that looks like numbers."""
        if name not in self.first.reader.categorical:
            return False
        numeric = any(map(looks_numeric, set(self.sample(name))))
        return numeric and self.kind(name) in (Kind.NUMBER, Kind.TEXT)

    def stores_numbers(self, name: str) -> bool:
        """Whether the file keeps that column as numbers, and not as text."""
        stored = self.first.reader.types[name]
        return is_number(stored.value_type if pa.types.is_dictionary(stored) else stored)

    def as_stored(self, name: str, number: float) -> float:
        """`number` as that column would hold it: in float32, 0.7 is a little under 0.7."""
        stored = self.first.reader.types[name]
        return float(stored.to_pandas_dtype()(number)) if pa.types.is_floating(stored) else number

    def settle_formats(self, request: ColumnRequest, *others: "Table") -> None:
        """Fix one format for each column of numbers, in all these files and those of `others`.

        Where a file leaves a column's decimal mark in doubt, the first file that shows it decides.
        """
        given, wanted = self.reading.number_formats, set(map(spelling_key, request.numbers))
        known, doubtful = dict(given), wanted.difference(given)
        outdated = list(others)
        for table, file in [(one, file) for one in (self, *others) for file in one.files]:
            if not doubtful:
                break
            columns = table._opened(file)
            for name, found in columns.shared_formats(wanted).items():
                if name in known and name in doubtful and found.is_certain:
                    known[name] = replace(found, unit=known[name].unit, origin=known[name].origin)
                    outdated = [self, *others]
                known.setdefault(name, found)
                if found.is_certain or not columns.reader.hand_edited:
                    doubtful.discard(name)
        widths = self.reading.widths or ((len(self.names),) if self.reading.no_header else ())
        self.reading = replace(self.reading, number_formats=known, widths=widths)
        for table in outdated:
            table.reading = self.reading
            table.first = table._columns(table.files[table.paths.index(table.first.reader.path)])

    def _opened(self, file: File) -> ColumnParser:
        return self.first if file.path == self.first.reader.path else self._columns(file)

    def batches(self, request: ColumnRequest) -> Iterator[Rows]:
        """The rows, in order, a few megabytes at a time."""
        return self._read(request, whole=False)

    def read(self, request: ColumnRequest) -> Rows:
        """All the rows at once, without the kept columns."""
        rows = concatenate_rows(list(self._read(request, whole=True)))
        pa.default_memory_pool().release_unused()  # otherwise Arrow keeps a copy's memory
        return rows

    def locate(self, rows: Rows, row: int, name: str) -> str:
        """Where a user finds one of the latest batch's complete rows, such as "line 7 of a.csv"."""
        reader = self.current.reader
        place, _ = reader.locate(int(rows.records[row]), _find(reader, name))
        return f"{place} of {reader.path}"

    def _read(self, request: ColumnRequest, whole: bool) -> Iterator[Rows]:
        self.settle_formats(request)
        self.dropped, self.tally, complete, refusals = 0, Tally(), 0, Refusals()
        for number, file in enumerate(self.files):
            try:
                with refusals.collected():
                    for rows in self._read_file(file, request, whole):
                        complete += len(rows)
                        self.dropped += (
                            0 if rows.complete is None else len(rows.complete) - len(rows)
                        )
                        yield replace(rows, progress=(number + rows.progress) / len(self.files))
            except Exception:
                self.check_unchanged(file.path)  # if the file changed, report that instead
                raise
            self.check_unchanged(file.path)
            # Files that are read in batches may be far too many to check before refusing one.
            if len(refusals.errors) == (_MOST_REFUSED if whole else 1):
                break
        refusals.raise_any()
        self.check_rows(complete, request)

    def _read_file(self, file: File, request: ColumnRequest, whole: bool) -> Iterator[Rows]:
        self.current = self._opened(file)
        reader = self.current.reader
        own = {name: _find(reader, name) for name in request.names}
        tally = Tally()
        for rows in self.current.read(request.renamed(own), whole, self.spellings, tally):
            self.check_unchanged(file.path)
            yield replace(
                rows,
                numbers={name: rows.numbers[own[name]] for name in request.numbers},
                labels={name: rows.labels[own[name]] for name in request.all_labels},
            )
        self.tally += tally
        self.notes = list(dict.fromkeys([*self.notes, *reader.notes]))

    def check_rows(self, complete: int, request: ColumnRequest) -> None:
        """Refuse a reading that found no rows to use."""
        if self.dropped and not complete and not request.every_row:
            worst = [name for name, _ in self.tally.missing.most_common(3)]
            raise InputError(
                f"Every row of {self.pattern} has a missing cell, most often in {listed(worst)}. "
                "Fill those in, or leave out the empty columns."
            )
        if not complete + self.dropped:
            raise InputError(f"{self.pattern} has no rows below its header. Export it again.")


class FrameTable(Table):
    """A pandas, polars or Arrow frame, read as a Parquet file of it would be."""

    def __init__(self, frame: Any, name: str, reading: ReadOptions) -> None:
        from gpudisc.tables.formats.frame import as_arrow

        self.cells = as_arrow(frame, name)
        super().__init__(name, reading)

    def _find_files(self) -> tuple[list[File], list[Path]]:
        return [File(Path(self.pattern), {})], []

    @property
    def size(self) -> int:
        return int(self.cells.nbytes)

    def _columns(self, file: File) -> ColumnParser:
        from gpudisc.tables.formats.frame import FrameReader

        return ColumnParser(FrameReader(self.cells, file.path, self.reading))

    def check_unchanged(self, path: Path) -> None:
        """An Arrow table never changes."""


def concatenate_rows(parts: Sequence[Rows]) -> Rows:
    """The complete rows of all the parts, in order."""
    if len(parts) == 1:
        return replace(parts[0], kept=None)
    return Rows(
        {name: _joined_numbers([p.numbers[name] for p in parts]) for name in parts[0].numbers},
        {name: _joined_labels([p.labels[name] for p in parts]) for name in parts[0].labels},
        np.concatenate([part.records for part in parts]),
    )


def _joined_numbers(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Short floats are widened by their digits, so that a float32 0.7 ties with a float64 0.7."""
    common = np.result_type(*{part.dtype for part in parts})
    return np.concatenate(
        [_widened(p, common) if p.dtype.kind == "f" and p.dtype != common else p for p in parts]
    )


def _widened(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if values.dtype == np.float16:  # Arrow would print more digits than such a number has
        distinct, places = np.unique(values, return_inverse=True)
        return distinct.astype(str).astype(dtype)[places]
    return as_numpy(pa.chunked_array([values]).cast(pa.string()).cast(pa.float64()))


def _joined_labels(parts: Sequence[Labels]) -> Labels:
    classes = sorted({label for part in parts for label in part.classes})
    places = {label: place for place, label in enumerate(classes)}
    codes = [np.array([places[c] for c in part.classes], np.int32)[part.codes] for part in parts]
    return drop_unused_classes(classes, np.concatenate(codes))
