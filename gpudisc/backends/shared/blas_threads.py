"""BLAS held to one thread while the pool's threads call it.

Between thousands of small products BLAS's own threads would spin and take the cores, which on a
busy machine makes a search ten times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_owner = threading.Lock()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so one caller at a time sets it and puts it back."""
    if not _owner.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1):
            yield
    finally:
        _owner.release()
