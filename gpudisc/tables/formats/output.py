"""Writing rows as Parquet, or as CSV in which a spreadsheet finds no formulas to run."""

import io
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpudisc.errors import InputError
from gpudisc.files import replacing
from gpudisc.tables.parsing.cells import Cells, is_text

_SUFFIXES = ".parquet", ".csv", ".tsv", ".csv.gz", ".tsv.gz"
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_NUMBER = r"^\s*[-+]?[\d.,]*([eE][-+]?\d+)?\s*$"


def format_of(path: Path) -> str:
    """The suffix that says how to write `path`."""
    for suffix in _SUFFIXES:
        if path.name.lower().endswith(suffix):
            return suffix
    endings = f"{', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
    raise InputError(f"The format of {path} cannot be told. End its name in {endings}.")


@contextmanager
def writing(path: Path) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that adds rows to `path`, which appears only once all are written.

    Each batch is written in another thread, while the caller prepares the next.
    """
    suffix = format_of(path)
    with replacing(path) as draft, ExitStack() as files, ThreadPoolExecutor(1) as thread:
        writer: Any = None
        schema: Any = None
        pending: Future[None] | None = None

        def write(rows: pa.Table) -> None:
            nonlocal writer, schema
            if suffix != ".parquet":
                rows = _escape_table(rows)
            if writer is None:
                schema = rows.schema
                writer = files.enter_context(_writer(draft, suffix, schema, files))
            writer.write_table(_cast_to(rows, schema))

        def add(rows: pa.Table) -> None:
            nonlocal pending
            if pending is not None:
                pending.result()
            pending = thread.submit(write, rows)

        yield add
        if pending is not None:
            pending.result()


def write_table(path: Path, rows: pa.Table) -> None:
    """Write a whole table of results, in which an undefined number is an empty cell."""
    columns = [
        pc.if_else(pc.is_nan(column), None, column) if pa.types.is_floating(column.type) else column
        for column in rows.columns
    ]
    with writing(path) as add:
        add(pa.table(columns, rows.column_names))


def csv_text(columns: Mapping[str, Sequence[Any]]) -> str:
    """A small table of Python values as CSV. Giving them to Arrow would import pandas."""
    import csv

    def safe(value: Any) -> Any:
        if isinstance(value, str) and re.match(_FORMULA, value) and not re.match(_NUMBER, value):
            return f"'{value}"
        return value if value == value else None

    rows = list(columns), *zip(*columns.values(), strict=True)
    csv.writer(text := io.StringIO()).writerows(map(safe, row) for row in rows)
    return text.getvalue()


def _writer(path: Path, suffix: str, schema: pa.Schema, files: ExitStack) -> Any:
    codec = "gzip" if suffix.endswith(".gz") else None
    stream = files.enter_context(pa.output_stream(str(path), codec))
    if suffix == ".parquet":
        import pyarrow.parquet as pq

        # Probabilities do not repeat, and trying a dictionary on them doubles the time.
        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        return pq.ParquetWriter(stream, schema, use_dictionary=repeating)
    import pyarrow.csv as csv

    options = csv.WriteOptions(delimiter="\t" if suffix.startswith(".tsv") else ",")
    try:
        return csv.CSVWriter(stream, schema, write_options=options)
    except pa.ArrowInvalid as error:
        raise InputError(f"CSV cannot hold a kept column ({error}). Write Parquet.") from error


def _cast_to(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    try:
        return rows if rows.schema == schema else rows.cast(schema)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"A kept column changes its type from one file to the next ({error}). "
            "Score the files one at a time."
        ) from error


def _escape_table(rows: pa.Table) -> pa.Table:
    names = _escape_formulas(pa.chunked_array([rows.column_names], pa.string())).to_pylist()
    columns = [
        _escape_formulas(column) if is_text(column.type) else column for column in rows.columns
    ]
    return pa.table(columns, names)


def _escape_formulas(cells: Cells) -> Cells:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula."""
    text = cells.cast(pa.string())
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
