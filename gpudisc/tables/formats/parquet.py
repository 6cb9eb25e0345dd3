"""Parquet files."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpudisc.errors import InputError
from gpudisc.tables.formats.reader import RawBatch, Reader, sample_rows
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.cells import as_text, is_text
from gpudisc.tables.parsing.header import column_names

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = 1 << 17  # a narrow file may be scored for many classes
_BUFFER_BYTES = 1 << 16  # for each column; without it Arrow holds a whole row group
_UNNAMED_INDEX = "__index_level_", "__null_dask_index__"
_FEW_CODES = 20  # text with more distinct numbers than this holds measurements, not codes


class ParquetReader(Reader):
    """A file whose columns have types of their own."""

    hand_edited = False

    def __init__(self, path: Path, reading: ReadOptions) -> None:
        super().__init__(path, reading)
        with self._opened() as file:
            schema, metadata = file.schema_arrow, file.metadata.metadata or {}
            first = next(file.iter_batches(sample_rows(len(schema))), None) or schema.empty_table()
        header = ["" if name.startswith(_UNNAMED_INDEX) else name for name in schema.names]
        self.names, self.unnamed, self.repeated = column_names(header)
        self.stored = dict(zip(self.names, schema.names, strict=True))
        self.types = dict(zip(self.names, schema.types, strict=True))
        self.sample = dict(zip(self.names, map(as_text, first.columns), strict=True))
        self._restore_types(schema.pandas_metadata or {}, metadata.get(b"ARROW:schema"))

    def _restore_types(self, pandas: dict[str, Any], arrow_schema: bytes | None) -> None:
        """Take from the writer's metadata what Parquet's own types cannot say."""
        columns = {c.get("field_name", c["name"]): c for c in pandas.get("columns", ())}
        declared = {name for name, c in columns.items() if c["pandas_type"] == "categorical"}
        if arrow_schema:
            written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(arrow_schema)))
            declared |= {field.name for field in written if pa.types.is_dictionary(field.type)}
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

    @contextmanager
    def _opened(self, **options: Any) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self.path, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options
            ) as file:
                yield file
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise InputError(
                f"{self.path} is cut short or damaged, and cannot be read as Parquet. "
                "Copy or export it again."
            ) from error

    def read(
        self, names: Sequence[str], plain: Mapping[str, str], labels: Sequence[str], whole: bool
    ) -> Iterator[RawBatch]:
        stored = [self.stored[name] for name in names]
        with self._opened(read_dictionary=[self.stored[name] for name in labels]) as file:
            if whole:
                tables = iter([file.read(stored)])
            else:
                rows = min(max(_BATCH_CELLS // len(names), 1024), _BATCH_ROWS)
                batches = file.iter_batches(rows, columns=stored)
                tables = (pa.Table.from_batches([batch]) for batch in batches)
            done = 0
            for cells in filter(len, tables):
                records = np.arange(done, done := done + len(cells))
                cells = cells.select(stored).rename_columns(list(names))
                yield RawBatch(cells, records, done / file.metadata.num_rows)

    def locate(self, record: int, name: str) -> tuple[str, str]:
        raw = next(raw for raw in self.read([name], {}, (), False) if raw.records[-1] >= record)
        return f"row {record + 1:,}", as_text(raw.cells[name].slice(record - raw.records[0], 1))[0]


def _are_codes(cells: Sequence[str]) -> bool:
    return len(set(cells)) <= min(_FEW_CODES, len(cells) / 2)
