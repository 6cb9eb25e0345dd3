"""Running the batches of a job, here or on an executor's workers."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.inputs.arrays import Array, namespace, on_device, to_host
from gpudisc.metrics.long_runs import on_executor
from gpudisc.threads import parallel_map, spans, thread_count
from gpudisc.validation.refits import Refits

BATCH_CELLS, DEVICE_BATCH_CELLS = 2**20, 2**27  # in the arrays of one batch
KEPT_BYTES = 31 * 2**20  # just under the most that glibc takes account of
ROUND = 16  # batches for each thread between reports of progress


@dataclass(kw_only=True)
class Job(ABC):
    """Batches that are cut by the shape of the work alone, so that no thread count matters."""

    refits: Refits

    @property
    def cells(self) -> Array:
        return self.refits.rows.cells

    @property
    def room(self) -> int:
        return DEVICE_BATCH_CELLS if on_device(self.cells) else BATCH_CELLS

    def has_same_features(
        self, rows: Array, tally: Callable[[Array, int], Array], size: int
    ) -> Any:
        """Which training sets, of entries for those rows, would get the features of all the rows.

        `tally(codes, k)` counts each set's rows of each of k codes, along its last axis. The codes
        are (columns, entries), and it needs `size` numbers for each column.
        """
        xp, same = namespace(rows), np.True_
        for codes, least, most in self.refits.rows.conditions:
            for some in spans(len(codes), max(1, self.room // size)):
                own, k = codes[some].take(rows, axis=1), len(least)
                found = to_host(tally(own + k * xp.arange(len(own))[:, None], k * len(own)))
                found = found.reshape(-1, len(own), k)
                same = same & ((found >= least) & (found <= most)).all(axis=(1, 2))
        return same

    @abstractmethod
    def __len__(self) -> int:
        """The number of batches."""

    @abstractmethod
    def run(self, batch: int, stop: threading.Event) -> Any:
        """One batch's result. It gives up early if `stop` is set."""


def _run_here(job: Job, batches: range) -> Iterator[Any]:
    # glibc gives freed memory back to the system beyond twice the largest array that it has seen
    # freed. Without this one, which is never touched, each batch would fault its pages in again.
    np.empty(KEPT_BYTES, np.uint8)
    stop = threading.Event()

    @np.errstate(all="ignore")
    def task(batch: int) -> Any:
        try:
            return job.run(batch, stop)
        except NotFinite:
            stop.set()
            for problem in range(len(job.cells)):
                job.refits.rows.refuse_if_not_finite(problem)
            job.refits.rows.features.refuse_not_finite()
        except BaseException:
            stop.set()
            raise

    try:
        for part in spans(len(batches), 1 if on_device(job.cells) else ROUND * thread_count()):
            with one_blas_thread():
                results = parallel_map(task, batches[part])
            yield from results
    finally:
        stop.set()


def _on_worker(job: Job, batches: range) -> list[Any]:
    with job.refits.engine.resident(job.refits.rows.labels):  # which makes their card current
        return list(_run_here(job, batches))


def run_batches(job: Job, executor: Any) -> Generator[Any, None, None]:
    """Each batch's result, in order."""
    if executor is None:
        yield from _run_here(job, range(len(job)))
        return
    with closing(on_executor(executor, _on_worker, job, range(len(job)), ROUND)) as parts:
        for part in parts:
            yield from part
