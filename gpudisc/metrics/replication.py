"""Running a bootstrap's replicates, here or on an executor's workers."""

import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.resampling import Plan
from gpudisc.metrics.measures import Measure
from gpudisc.metrics.workers import on_workers
from gpudisc.threads import spans, thread_count

TASK_CELLS = 2**28  # rows × replicates in a task that is cheap to send: a tenth of a second or so
MOST_DRAWS = 20  # for each replicate wanted, before a statistic is given up as undefined
BAR_WIDTH = 30

Batches: TypeAlias = Generator[np.ndarray, None, None]


@dataclass(frozen=True)
class Job:
    """All that a worker needs, but for its range of replicates."""

    plan: Plan
    measure: Measure
    seed: int
    backend: str  # as the caller named it: each worker knows best what "auto" means there
    size: int  # rows × replicates of the whole job

    def batches(self, replicates: range) -> Batches:
        """The values (replicates, orderings, values), NaN where a class is absent."""
        request = self.measure.request
        engine = choose(self.backend, "resample", self.size, self.plan.walks[0][0].ends)
        for reductions in engine.resample(self.plan, request, self.seed, replicates):
            with np.errstate(invalid="ignore", divide="ignore"):
                values = self.measure(reductions)
            both = (reductions.totals > 0).all(axis=-1, keepdims=True)
            yield np.where(both, values, np.nan)


def walked_rows(plan: Plan) -> int:
    return sum(len(side.units) for walk in plan.walks for side in walk)


def _task(job: Job, replicates: range) -> np.ndarray:
    return np.concatenate(list(job.batches(replicates)))


def _spread(job: Job, replicates: range, executor: Any) -> Batches:
    """Like `job.batches`, with the job sent once to each worker."""
    dask = hasattr(executor, "scatter")
    if dask:
        workers = max(len(executor.nthreads()), 1)
    else:
        workers = getattr(executor, "_max_workers", None) or thread_count()
    turns = 1  # the tasks of each worker, the same for all so that none ends up idle
    if dask or isinstance(executor, ThreadPoolExecutor):
        turns = -(-len(replicates) // (workers * max(TASK_CELLS // walked_rows(job.plan), 16)))
    step = -(-len(replicates) // (workers * turns))
    parts = [replicates[part] for part in spans(len(replicates), step)]
    if dask:
        yield from on_workers(executor, _task, job, parts)
        return
    futures = []
    try:
        for part in parts:
            futures.append(executor.submit(_task, job, part))
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def _reporter(progress: Any) -> Iterator[Callable[[int, int], Any]]:
    def bar(done: int, total: int) -> None:
        filled = "#" * (BAR_WIDTH * done // total)
        print(
            f"\rbootstrap [{filled:{BAR_WIDTH}}] {done:,}/{total:,}",
            end="",
            file=sys.stderr,
            flush=True,
        )

    if callable(progress):
        yield progress
    elif progress and sys.stderr.isatty():
        try:
            yield bar
        finally:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    else:
        yield lambda done, total: None


def replicate(job: Job, wanted: int, executor: Any, progress: Any) -> tuple[np.ndarray, int]:
    """The first `wanted` replicates in which the statistic is defined, and how many were not."""
    parts: list[np.ndarray] = []
    done = drawn = 0
    with _reporter(progress) as report:
        while done < wanted and drawn < MOST_DRAWS * (wanted + 10):
            numbers = range(drawn, drawn + wanted - done)
            # The few that replace undefined ones are not worth sending the plan again.
            # A backend named for a cluster's workers may be missing here, though.
            local = executor is None or (drawn > 0 and job.backend == "auto")
            with closing(job.batches(numbers) if local else _spread(job, numbers, executor)) as run:
                for values in run:
                    parts.append(values[~np.isnan(values).any(axis=(1, 2))])
                    done += len(parts[-1])
                    report(done, wanted)
            drawn = numbers.stop
    return np.concatenate(parts), drawn - done
