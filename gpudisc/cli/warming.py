"""Loading the backend while a large file is read, which leaves the interpreter idle."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module

import numpy as np

from gpudisc.backends.choice import resolve
from gpudisc.tables.table import Table

_LARGE_BYTES = 1 << 25
_BYTES_PER_CELL = 10


@contextmanager
def warming(table: Table, backend: str) -> Iterator[None]:
    """Rehearse the analysis in another thread, if the table is large."""
    size = sum(path.stat().st_size for path in table.paths)
    with ThreadPoolExecutor(1) as thread:
        if size > _LARGE_BYTES:
            # Its errors are dropped: the real work will meet them again.
            thread.submit(_rehearse, backend, size / _BYTES_PER_CELL)
        yield


def _rehearse(backend: str, cells: float) -> None:
    from gpudisc.metrics.roc.curve import auc

    scores = np.arange(4.0)
    auc([0, 1, 0, 1], scores, backend=resolve(backend, "rank", cells, scores))
    import_module("scipy.special")
