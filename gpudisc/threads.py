"""The one thread pool, for work that releases the interpreter lock.

Numba's own `parallel=True` is not used: its OpenMP layer dies after `fork`, and its fallback
layer aborts when called from two threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from gpudisc.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

_local = threading.local()


def thread_count() -> int:
    """The threads that a call may use: `GPUDISC_THREADS`, or else the CPU affinity."""
    if getattr(_local, "alone", False):
        return 1
    setting = os.environ.get("GPUDISC_THREADS", "").strip()
    if setting:
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(
                f'GPUDISC_THREADS is "{setting}". Set it to a whole number from 1 up, or unset it.'
            )
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def alone(function: Callable[..., Value], *arguments: Any) -> Value:
    """`function(*arguments)` in this thread alone, for a scheduler that already uses every core."""
    before, _local.alone = getattr(_local, "alone", False), True
    try:
        return function(*arguments)
    finally:
        _local.alone = before


@contextmanager
def shared_with_pool(context: Callable[[], AbstractContextManager[Any]]) -> Iterator[None]:
    """Have the pool's threads enter `context()` whenever they work for this thread."""
    before, _local.context = getattr(_local, "context", nullcontext), context
    try:
        yield
    finally:
        _local.context = before


@cache
def _pool(helpers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(helpers, thread_name_prefix="gpudisc")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def spans(length: int, step: int) -> list[slice]:
    """Slices of at most `step` that cover `range(length)`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def parallel_map(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """`[function(item) for item in items]`, shared between the caller and the pool.

    Items are started in order. A nested call runs in its own thread alone. After an error or
    Ctrl-C no further item is started, and none is still running when this returns.
    """
    if len(items) < 2 or getattr(_local, "busy", False) or (threads := thread_count()) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    # A deque's methods are atomic. An iterator's are not, on free-threaded Python.
    waiting = deque(range(len(items)))

    def work(context: Callable[[], AbstractContextManager[Any]]) -> None:
        _local.busy = True
        try:
            with context():
                while True:
                    try:
                        index = waiting.popleft()
                    except IndexError:
                        return
                    results[index] = function(items[index])
        finally:
            _local.busy = False
            waiting.clear()

    pool, context = _pool(threads - 1), getattr(_local, "context", nullcontext)
    helpers = [pool.submit(work, context) for _ in range(min(threads, len(items)) - 1)]
    try:
        work(nullcontext)
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return results
