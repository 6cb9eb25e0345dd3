"""The files that a folder or a pattern stands for, and the columns that folder names hold."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from gpudisc.errors import InputError
from gpudisc.tables.formats.reader import RawBatch, Reader

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# These keep outdated files beside the current ones, and only their log tells which is which.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


@dataclass(frozen=True)
class File:
    """One of a table's files."""

    path: Path
    keys: Mapping[str, str]  # from the folders above it, such as year=2024; empty where null


def find_files(pattern: str) -> tuple[list[File], list[Path]]:
    """The files that a name stands for, in order, and the matches that were passed over.

    As in Arrow and Spark, what starts with "_" or "." is a writer's own bookkeeping.
    """
    root, passed = Path(pattern), []
    if os.path.isdir(pattern):
        paths = _parquet_files(root)
    elif os.path.exists(pattern):
        root, paths = root.parent, [root]
    else:
        while glob.has_magic(str(root)):
            root = root.parent
        matches = map(Path, glob.glob(pattern, recursive=True))
        paths = [path for path in set(matches) if not path.is_dir()]
        if not _is_hidden(Path(pattern), root):
            passed = sorted(path for path in paths if _is_hidden(path, root))
            paths = list(set(paths).difference(passed))
    if not paths:
        raise InputError(f"There is no file {pattern}. Check its name and folder.")
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is a pipe or a device. Save the rows to a file first.")
    paths.sort(key=_natural_order)
    return [File(path, _keys(path.relative_to(root))) for path in paths], passed


def _parquet_files(folder: Path) -> list[Path]:
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise InputError(
                f"{folder} is a table of {kind}, which keeps outdated files beside the current "
                "ones. Export it as plain Parquet."
            )
    found = glob.glob(os.path.join(glob.escape(str(folder)), "**"), recursive=True)
    paths = [p for p in map(Path, found) if not _is_hidden(p, folder) and _is_parquet(p)]
    if not paths:
        raise InputError(
            f"{folder} is a folder with no Parquet files. Name a file, or give a quoted pattern "
            f"such as '{folder}/*.csv'."
        )
    return paths


def _is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix == ".parquet":
        return True
    with path.open("rb") as file:  # Hive gives its files no ending
        return file.read(4) == b"PAR1"


def _is_hidden(path: Path, root: Path) -> bool:
    return any(part.startswith(("_", ".")) for part in path.relative_to(root).parts)


def _natural_order(path: Path) -> tuple[list[Any], Path]:
    """A sort key by which part.2 comes before part.10."""
    pieces = (enumerate(re.split(r"(\d+)", part)) for part in path.parts)
    return [[int(text) if place % 2 else text for place, text in part] for part in pieces], path


def _keys(path: Path) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in path.parent.parts)
    return {
        unquote(name): "" if value == _NULL_KEY else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def file_version(path: Path) -> tuple[int, int, int] | None:
    """What changes when a file is written to, replaced or deleted."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


class PartitionReader(Reader):
    """A file with a column for each key in its folders' names.

    `values` lists what each key takes in the whole table, so that every file gives it one type.
    """

    def __init__(self, file: Reader, keys: Mapping[str, str], values: Mapping[str, list[str]]):
        vars(self).update(vars(file), hand_edited=file.hand_edited)
        self.file = file
        self.keys = {name: keys.get(name, "") for name in values if name not in file.types}
        self.names = [*file.names, *self.keys]
        self.types = file.types | {name: _key_type(values[name]) for name in self.keys}
        # Each value is listed twice, so that a key is not taken for an identifier.
        self.sample = file.sample | {name: 2 * values[name] for name in self.keys}

    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[RawBatch]:
        stored = [name for name in names if name not in self.keys] or self.file.names[:1]
        plain = {name: mark for name, mark in plain.items() if name in stored}
        for raw in self.file.read(stored, plain, [n for n in labels if n in stored], whole):
            cells = raw.cells
            for name in filter(self.keys.__contains__, names):
                value = pa.scalar(self.keys[name] or None, pa.string()).cast(self.types[name])
                cells = cells.append_column(name, pa.repeat(value, len(cells)))
            yield RawBatch(cells, raw.records, raw.progress)

    def locate(self, record: int, name: str) -> tuple[str, str]:
        if name in self.keys:
            return "the folder name", self.keys[name]
        return self.file.locate(record, name)


def _key_type(values: Sequence[str]) -> pa.DataType:
    whole = all(re.fullmatch(r"(-?\d{1,18})?", value, re.ASCII) for value in values)
    return pa.int64() if whole else pa.string()
