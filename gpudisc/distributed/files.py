"""A table's files fitted and scored on Dask workers, with one task for each file."""

import tempfile
from collections.abc import Callable, Generator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpudisc.distributed.workers import on_workers
from gpudisc.errors import InputError, keyword, quoted
from gpudisc.inputs.blocks import total
from gpudisc.inputs.sources import Batch
from gpudisc.models.scoring import Model
from gpudisc.tables.formats.folders import File, file_version
from gpudisc.tables.rows import ColumnRequest, Spellings, Tally
from gpudisc.tables.table import Table
from gpudisc.workflows.dataset import Batches
from gpudisc.workflows.fit import TableBatches
from gpudisc.workflows.roles import Roles
from gpudisc.workflows.score import Scoring


def connect(address: str) -> Any:
    """A client of the scheduler at `address`."""
    from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from None


def _visible(path: Path) -> Path:
    if not path.exists():
        raise InputError(
            f"A worker cannot see {path}. With {keyword('scheduler')}, keep the files and the "
            "output in folders that every worker has at the same path."
        )
    return path


class _Share(Table):
    """One of a table's files. The table's first file still says what the columns hold."""

    def __init__(self, file: File, first: File, keys: dict[str, list[str]], *how: Any) -> None:
        super().__init__(str(_visible(first.path)), *how)
        self.keys, self.files, self.complete = keys, [file], 0
        self.versions[file.path] = file_version(_visible(file.path))
        if keys:
            self.first = self._columns(first)
            self.names = self.first.reader.names

    def check_rows(self, complete: int, request: ColumnRequest) -> None:
        self.complete = complete  # one file may have no rows, if another has some


def _read_share(job: tuple[Any, ...], file: File) -> tuple[Any, ...]:
    work, spellings, *table = job
    share = _Share(file, *table)
    share.spellings = deepcopy(spellings)
    return work(share), share.complete, share.dropped, share.tally, share.notes, share.spellings


def _agree(ours: Spellings, theirs: Spellings) -> bool:
    """Whether labels that both have met are spelled alike."""
    return all(
        ours.get(column, {}).get(key, label) == label
        for column, labels in theirs.items()
        for key, label in labels.items()
    )


def _each_file(
    client: Any,
    table: Table,
    request: ColumnRequest,
    work: Callable[[Table], Any],
    advance: Callable[[float], None],
) -> Generator[Any, None, None]:
    """What `work` makes of each file, in order. `table` is left as if it had read them itself."""
    table.settle_formats(request)
    files = [replace(file, path=file.path.absolute()) for file in table.files]
    first = files[table.paths.index(table.first.reader.path)]
    how = first, table.keys, table.reading, table.wanted
    table.dropped, table.tally, complete = 0, Tally(), 0
    job = work, deepcopy(table.spellings), *how
    with closing(on_workers(client, _read_share, job, files)) as results:
        for number, found in enumerate(results):
            if not _agree(table.spellings, found[-1]):  # an earlier file has another spelling
                job = work, deepcopy(table.spellings), *how
                (found,) = on_workers(client, _read_share, job, [files[number]])
            result, rows, dropped, tally, notes, spellings = found
            for column, labels in spellings.items():
                table.spellings.setdefault(column, {}).update(labels)
            table.check_unchanged(table.files[number].path)
            complete, table.dropped = complete + rows, table.dropped + dropped
            table.tally += tally
            table.notes = list(dict.fromkeys([*table.notes, *notes]))
            advance((number + 1) / len(files))
            yield result
    table.check_rows(complete, request)


def _fold_share(roles: Roles, function: Callable[[Batch], Any], share: Table) -> Any:
    return Batches(TableBatches(replace(roles, table=share), lambda _: None, False)).fold(function)


@dataclass(frozen=True)
class Files:
    """A source of rows for the models. The workers make each pass over the files."""

    client: Any
    roles: Roles
    advance: Callable[[float], None]
    remote = True

    def fold(self, function: Callable[[Batch], Any]) -> Any:
        roles = self.roles
        work = partial(_fold_share, replace(roles, table=None), function)  # type: ignore[arg-type]
        return total(_each_file(self.client, roles.table, roles.request(), work, self.advance))


def _score_share(
    model: Model, kept: list[str], backend: str, folder: Path, share: Table
) -> tuple[list[Path], np.ndarray]:
    """Write a file's scores a batch at a time, so that no process holds them all."""
    scoring, parts = Scoring(model, share, kept, backend), list[Path]()
    own = Path(tempfile.mkdtemp(dir=_visible(folder)))  # a retried task gets a new folder
    for rows in share.batches(scoring.request):
        scores = scoring.output(rows)
        parts.append(own / f"{len(parts)}.arrow")
        with pa.ipc.new_stream(str(parts[-1]), scores.schema) as stream:
            stream.write_table(scores)
    return parts, scoring.predicted


def score_files(
    client: Any,
    scoring: Scoring,
    output: Path,
    write: Callable[[pa.Table], None],
    advance: Callable[[float], None],
) -> None:
    """Score the table on the workers, and `write` its rows in order."""
    beside = output.absolute().parent
    with tempfile.TemporaryDirectory(prefix=".", dir=beside, ignore_cleanup_errors=True) as folder:
        work = partial(_score_share, scoring.model, scoring.kept, scoring.backend, Path(folder))
        with closing(_each_file(client, scoring.table, scoring.request, work, advance)) as files:
            for parts, predicted in files:
                scoring.predicted += predicted
                for part in parts:
                    write(pa.ipc.open_stream(part.read_bytes()).read_all())
                    part.unlink()
