"""The one thread pool, for work that releases the interpreter lock.

Numba's own `parallel=True` is not used: its OpenMP layer dies after `fork`, and its fallback
layer aborts when called from two threads.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    """`function(*arguments)` without the pool, where a scheduler already fills the cores."""
    before, _local.alone = getattr(_local, "alone", False), True
    try:
        return function(*arguments)
    finally:
        _local.alone = before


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
    waiting = iter(range(len(items)))

    def work() -> None:
        _local.busy = True
        try:
            for index in waiting:
                results[index] = function(items[index])
        finally:
            _local.busy = False
            for _ in waiting:
                pass

    helpers = [_pool(threads - 1).submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error
    return results
