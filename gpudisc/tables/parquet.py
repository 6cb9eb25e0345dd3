"""Parquet files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpudisc.errors import InputError
from gpudisc.tables.cells import as_text
from gpudisc.tables.header import column_names
from gpudisc.tables.source import Raw, Reading, Source, sample_rows

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = 1 << 17  # a narrow file may be scored for many classes
_BUFFER_BYTES = 1 << 16  # for each column; without it Arrow holds a whole row group


class Parquet(Source):
    """A file whose columns have types of their own."""

    by_hand = False

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path, reading)
        with self._opened() as file:
            schema = file.schema_arrow
            first = next(file.iter_batches(sample_rows(len(schema))), None) or schema.empty_table()
        # pandas stores its row labels under such names.
        header = ["" if name.startswith("__index_level_") else name for name in schema.names]
        self.names, self.unnamed, self.repeated = column_names(header)
        self.stored = dict(zip(self.names, schema.names, strict=True))
        self.types = dict(zip(self.names, schema.types, strict=True))
        self.sample = dict(zip(self.names, map(as_text, first.columns), strict=True))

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
    ) -> Iterator[Raw]:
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
                yield Raw(cells, records, done / file.metadata.num_rows)

    def locate(self, record: int, name: str) -> tuple[str, str]:
        raw = next(raw for raw in self.read([name], {}, (), False) if raw.records[-1] >= record)
        return f"row {record + 1:,}", as_text(raw.cells[name].slice(record - raw.records[0], 1))[0]
