"""Frames in memory, and what they share with Parquet files: columns that have types."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import described, is_a
from gpudisc.tables.formats.reader import RawBatch, Reader, sample_rows
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.cells import as_text, is_text
from gpudisc.tables.parsing.header import column_names

_UNNAMED_INDEX = "__index_level_", "__null_dask_index__"
_FEW_CODES = 20  # text with more distinct numbers than this holds measurements, not codes
_BATCH_ROWS = 1 << 17


class TypedReader(Reader):
    """A reader of columns that have Arrow types of their own."""

    hand_edited = False

    def take_schema(self, schema: pa.Schema, first: Any, written: pa.Schema | None) -> None:
        """Learn the columns from their types, their `first` rows and the writer's own types."""
        header = ["" if name.startswith(_UNNAMED_INDEX) else name for name in schema.names]
        self.names, self.unnamed, self.repeated = column_names(header)
        self.stored = dict(zip(self.names, schema.names, strict=True))
        self.types = dict(zip(self.names, schema.types, strict=True))
        self.sample = dict(zip(self.names, map(as_text, first.columns), strict=True))
        pandas = schema.pandas_metadata or {}
        columns = {c.get("field_name", c["name"]): c for c in pandas.get("columns", ())}
        declared = {name for name, c in columns.items() if c["pandas_type"] == "categorical"}
        declared |= {field.name for field in written or () if pa.types.is_dictionary(field.type)}
        index = pandas.get("index_columns", ())
        self.index = {name for name in self.names if self.stored[name] in index}
        self.categorical = {
            name
            for name, stored in self.stored.items()
            if stored in declared or (is_text(self.types[name]) and _are_codes(self.sample[name]))
        } | declared.difference(self.stored.values())  # those are keys in folder names
        for name, stored in self.stored.items():
            if str(columns.get(stored, {}).get("numpy_type")).startswith("period"):
                self.types[name] = pa.date32()  # it is stored as a count of periods since 1970

    def locate(self, record: int, name: str) -> tuple[str, str]:
        raw = next(raw for raw in self.read([name], {}, (), False) if raw.records[-1] >= record)
        return f"row {record + 1:,}", as_text(raw.cells[name].slice(record - raw.records[0], 1))[0]


def _are_codes(cells: Sequence[str]) -> bool:
    """A "?" shows that a column is text only because of its missing numbers."""
    distinct = set(cells)
    return len(distinct) <= min(_FEW_CODES, len(cells) / 2) and "?" not in distinct


class FrameReader(TypedReader):
    """An Arrow table. `name` stands for it in messages."""

    def __init__(self, cells: pa.Table, name: Path, reading: ReadOptions) -> None:
        super().__init__(name, reading)
        written = cells.schema
        for place, field in enumerate(written):  # Parquet, too, keeps only dictionaries of text
            if pa.types.is_dictionary(field.type) and not is_text(field.type):
                cells = cells.set_column(
                    place, field.name, cells.column(place).cast(field.type.value_type)
                )
        self.take_schema(cells.schema, cells[: sample_rows(cells.num_columns)], written)
        self.cells = cells.rename_columns(self.names)

    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[RawBatch]:
        cells, size = self.cells.select(list(names)), len(self.cells)
        step = max(size, 1) if whole else _BATCH_ROWS
        for start in range(0, size, step):
            end = min(start + step, size)
            yield RawBatch(cells[start:end], np.arange(start, end), end / size)


def as_arrow(frame: Any, name: str) -> pa.Table:
    """A pandas, polars or Arrow frame as an Arrow table, which shares its numbers."""
    if is_a(frame, "pandas", "DataFrame"):
        cells = _from_pandas(frame)
    elif is_a(frame, "polars", "DataFrame"):
        cells = frame.to_arrow()
    elif isinstance(frame, pa.Table | pa.RecordBatch):
        cells = pa.table(frame)
    else:
        raise InputError(
            f"For {name} there is {described(frame)}. Give a path, or a pandas, polars or Arrow "
            "frame in memory."
        )
    if not (cells.num_rows and cells.num_columns):
        raise InputError(f"There are no rows or no columns in {name}. Give some of each.")
    return cells


def _from_pandas(frame: Any) -> pa.Table:
    """Arrow's own conversion refuses repeated names, and columns that mix numbers with text."""
    columns = [(str(name), column) for name, column in frame.items()]
    index = [n for n in frame.index.names if n is not None and str(n) not in dict(columns)]
    columns += [(str(name), frame.index.get_level_values(name).to_series()) for name in index]
    notes = {"index_columns": list(map(str, index))}
    return pa.table(
        [_from_series(column) for _, column in columns],
        [name for name, _ in columns],
        metadata={"pandas": json.dumps(notes)},
    )


def _from_series(series: Any) -> Any:
    if is_a(series.dtype, "pandas", "PeriodDtype"):
        series = series.dt.to_timestamp()
    with suppress(pa.ArrowException, OverflowError, TypeError):
        cells = pa.array(series, from_pandas=True)
        if not isinstance(getattr(cells.type, "value_type", cells.type), pa.BaseExtensionType):
            return cells
    return pa.array(list(map(str, series)), pa.string(), mask=series.isna().to_numpy())
