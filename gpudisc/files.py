"""Writing a file so that a failure leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
