"""What long runs share: spreading numbered tasks over an executor, and showing their progress."""

import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import is_a
from gpudisc.inputs.options import flag
from gpudisc.threads import spans, thread_count

BAR_WIDTH = 30


def check_run(executor: Any, progress: Any) -> None:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(
            f"executor is {quoted(executor)}. Give a Dask client or a concurrent.futures one."
        )
    if progress is not None and not callable(progress):
        flag(progress, "progress")


def on_executor(
    executor: Any, task: Callable[[Any, range], Any], job: Any, numbers: range, short: int
) -> Generator[Any, None, None]:
    """`task(job, part)` for consecutive parts of `numbers`, with the job sent once to each worker.

    Where a further task costs no further copy of the job, a part has about `short` numbers.
    """
    dask = is_a(executor, "distributed", "Client")
    if dask:
        from gpudisc.distributed.workers import on_workers, worker_count

        workers = worker_count(executor)
    else:
        workers = getattr(executor, "_max_workers", None) or thread_count()
    turns = 1  # the tasks of each worker, the same for all so that none ends up idle
    if dask or isinstance(executor, ThreadPoolExecutor):
        turns = -(-len(numbers) // (workers * short))
    step = -(-len(numbers) // (workers * turns))
    parts = [numbers[part] for part in spans(len(numbers), step)]
    if dask:
        yield from on_workers(executor, task, job, parts)
        return
    futures = []
    try:
        for part in parts:
            futures.append(executor.submit(task, job, part))
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def reporter(progress: Any, title: str) -> Iterator[Callable[[int, int], Any]]:
    """The function to call with the work done and its total."""

    def bar(done: int, total: int) -> None:
        filled = "#" * (BAR_WIDTH * done // total)
        text = f"\r{title} [{filled:{BAR_WIDTH}}] {done:,}/{total:,}"
        print(text, end="", file=sys.stderr, flush=True)

    if callable(progress):
        yield progress
    elif progress and sys.stderr.isatty():
        try:
            yield bar
        finally:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    else:
        yield lambda done, total: None
