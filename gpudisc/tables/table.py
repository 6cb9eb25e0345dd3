"""A table: one file, or the files that a pattern or folder stands for."""

import difflib
import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.labels import Labels
from gpudisc.tables.cells import likeness, tidy
from gpudisc.tables.columns import Columns
from gpudisc.tables.kinds import Kind
from gpudisc.tables.levels import compact
from gpudisc.tables.rows import Request, Rows
from gpudisc.tables.source import Reading, Source


def paths_of(pattern: str) -> list[Path]:
    """The files that a name stands for, in sorted order."""
    if os.path.isdir(pattern):
        found = glob.glob(os.path.join(glob.escape(pattern), "**", "*.parquet"), recursive=True)
        if not found:
            raise InputError(f"{pattern} is a folder with no Parquet files. Name a file.")
    else:
        found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    paths = [Path(name) for name in sorted(found) if not os.path.isdir(name)]
    if not paths:
        raise InputError(f"There is no file {pattern}. Check its name and folder.")
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the rows to a file first.")
    return paths


def _open(path: Path, reading: Reading, wanted: Sequence[str]) -> Source:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        from gpudisc.tables.parquet import Parquet

        return Parquet(path, reading)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from gpudisc.tables.workbook import Workbook

        return Workbook(path, reading, wanted)
    from gpudisc.tables.delimited import Delimited

    return Delimited(path, reading, wanted)


def _find(source: Source, name: str) -> str:
    """The column that `name` means: the one so spelled, or the only one but for letter case."""
    alike = [tidy(name)]
    if alike[0] not in source.types:
        alike = [column for column in source.names if likeness(column) == likeness(name)]
    if len(alike) == 1:
        column = alike[0]
        if column in source.repeated:
            raise InputError(
                f"{source.path} has more than one column named {quoted(column)}. Rename one."
            )
        return column
    folded = {likeness(column): column for column in source.names}
    near = difflib.get_close_matches(likeness(name), folded, 1)
    hint = f"Did you mean {quoted(folded[near[0]])}?" if near else ""
    columns = f"Its columns are {listed([column[:40] for column in source.names], 20)}."
    # A wrong sheet or encoding may be the cause, and the notes tell which was taken.
    said = [hint] if hint else [columns, *source.notes]
    raise InputError(f"{source.path} has no column {quoted(name)}. {' '.join(said)}")


class Table:
    """Rows under one header. The names in `wanted` help to find that header."""

    def __init__(self, pattern: str, reading: Reading, wanted: Sequence[str] = ()) -> None:
        self.pattern, self.reading, self.wanted = pattern, reading, wanted
        self.paths = paths_of(pattern)
        for path in self.paths:  # an empty file cannot tell what its columns hold
            self.first = Columns(_open(path, reading, wanted))
            if any(self.first.source.sample.values()):
                break
        self.names = self.first.source.names
        self.notes: list[str] = []
        if len(folders := {path.parent.name for path in self.paths if "=" in path.parent.name}) > 1:
            self.notes.append(
                f"Folder names such as {quoted(min(folders))} were not read as columns."
            )
        self.spellings: dict[str, str] = {}  # of labels; share it with a table that must agree
        self.dropped = 0  # rows left out of the latest reading for a missing cell

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name, or an error with the nearest one."""
        return _find(self.first.source, name)

    def kind(self, name: str) -> Kind:
        """What a column holds, to judge by the first rows of the first file."""
        return self.first.kind(name)

    def sample(self, name: str) -> list[str]:
        """A column's first cells, as text, without the missing ones."""
        return self.first.present(name)

    def is_unnamed(self, name: str) -> bool:
        """Whether the header has no name for that column, as for R's row names."""
        return name in self.first.source.unnamed

    def batches(self, request: Request) -> Iterator[Rows]:
        """The rows, in order, a few megabytes at a time."""
        return self._read(request, whole=False)

    def read(self, request: Request) -> Rows:
        """All the rows at once, without the kept columns."""
        rows = joined(list(self._read(request, whole=True)))
        pa.default_memory_pool().release_unused()  # or Arrow sits on a copy's worth of memory
        return rows

    def locate(self, rows: Rows, row: int, name: str) -> str:
        """Where a user finds one of the latest batch's complete rows, such as "line 7 of a.csv"."""
        source = self.current.source
        place, _ = source.locate(int(rows.records[row]), _find(source, name))
        return f"{place} of {source.path}"

    def _read(self, request: Request, whole: bool) -> Iterator[Rows]:
        self.dropped = complete = 0
        for number, path in enumerate(self.paths):
            later = path != self.first.source.path
            self.current = Columns(_open(path, self.reading, self.wanted)) if later else self.first
            source = self.current.source
            own = {name: _find(source, name) for name in request.names}
            for rows in self.current.read(request.renamed(own), whole, self.spellings):
                complete += len(rows)
                self.dropped += 0 if rows.complete is None else len(rows.complete) - len(rows)
                yield replace(
                    rows,
                    numbers={name: rows.numbers[own[name]] for name in request.numbers},
                    labels={name: rows.labels[own[name]] for name in request.all_labels},
                    progress=(number + rows.progress) / len(self.paths),
                )
            self.notes = list(dict.fromkeys([*self.notes, *source.notes]))
        self.check_rows(complete, request)

    def check_rows(self, complete: int, request: Request) -> None:
        """Refuse a reading that found no rows to use."""
        if self.dropped and not complete and not request.every_row:
            raise InputError(
                f"Every row of {self.pattern} has a missing cell. Leave out the empty columns."
            )
        if not complete + self.dropped:
            raise InputError(f"{self.pattern} has no rows below its header. Export it again.")


def joined(parts: Sequence[Rows]) -> Rows:
    """The complete rows of all the parts, in order."""
    if len(parts) == 1:
        return replace(parts[0], kept=None)
    return Rows(
        {name: np.concatenate([p.numbers[name] for p in parts]) for name in parts[0].numbers},
        {name: _joined([p.labels[name] for p in parts]) for name in parts[0].labels},
        np.concatenate([part.records for part in parts]),
    )


def _joined(parts: Sequence[Labels]) -> Labels:
    classes = sorted({label for part in parts for label in part.classes})
    places = {label: place for place, label in enumerate(classes)}
    codes = [np.array([places[c] for c in part.classes], np.int32)[part.codes] for part in parts]
    return compact(classes, np.concatenate(codes))
