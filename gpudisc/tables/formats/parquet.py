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
from gpudisc.tables.formats.frame import TypedReader
from gpudisc.tables.formats.reader import RawBatch, sample_rows
from gpudisc.tables.options import ReadOptions

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = 1 << 17  # a narrow file may be scored for many classes
_BUFFER_BYTES = 1 << 16  # for each column; without it Arrow holds a whole row group


class ParquetReader(TypedReader):
    """A Parquet file."""

    def __init__(self, path: Path, reading: ReadOptions) -> None:
        super().__init__(path, reading)
        with self._opened() as file:
            schema, metadata = file.schema_arrow, file.metadata.metadata or {}
            first = next(file.iter_batches(sample_rows(len(schema))), None) or schema.empty_table()
        # Parquet's own types cannot say which columns were categories, but Arrow's metadata can.
        written = metadata.get(b"ARROW:schema")
        self.take_schema(
            schema, first, written and pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written)))
        )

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
