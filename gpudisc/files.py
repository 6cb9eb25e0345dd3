"""Output files: checked before the long work starts, and replaced whole or not at all."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpudisc.errors import InputError, argument

_TABLES = ".csv", ".tsv", ".gz", ".zst", ".parquet", ".xlsx"


@contextmanager
def replacing(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path beside `target`, with its suffix, that becomes `target` on success."""
    final = Path(os.path.realpath(target))
    draft = final.with_name(f".{os.urandom(4).hex()}-{final.name[-100:]}")
    try:
        draft.touch(exist_ok=False)
        if final.exists():
            draft.chmod(final.stat().st_mode | 0o200)  # a private file stays private
        yield draft
        draft.replace(final)
    except OSError as error:
        if error.filename in (None, str(draft)):  # a full disk names no file
            error.filename, error.filename2 = os.fspath(target), None
        raise
    finally:
        if draft.exists():
            draft.unlink()


def writable(name: str, option: str, inputs: Iterable[str | Path]) -> Path:
    """The path of an output file, which can be written and is none of the `inputs`."""
    path = Path(name)
    if not name or name.endswith(("/", os.sep)) or (path.exists() and not path.is_file()):
        raise InputError(f"{option} {name} is a folder or a device. Name a file.")
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"{option} {name} would overwrite an input. Name another file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{option} {name} is read-only. Name another file.")
    try:
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise InputError(
            f"{option} {name} cannot be written: {error.strerror}. Check its folder."
        ) from error
    return path


def report_path(name: str | None, inputs: Iterable[str | Path]) -> Path | None:
    """The path of the report. A table's name is refused, as an unquoted pattern may give one."""
    if name is None:
        return None
    path = writable(name, argument("report"), inputs)
    if path.suffix.lower() in _TABLES:
        raise InputError(f"{argument('report')} {name} is the name of a table. End it in .html.")
    return path
