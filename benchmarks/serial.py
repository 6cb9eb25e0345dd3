"""What keeps a call from gaining from many cores, measured in one thread (Linux).

The serial share is the part of the run that is outside the pool's tasks, which is timed, or in a
task that holds the interpreter lock, which is sampled. The sampling thread sleeps for a moment.
If it must then sleep again, to wait for the lock, the kernel counts a second context switch.
"""

import resource
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from threadpoolctl import threadpool_limits

from gpudisc import threads

NAP = 2e-4  # seconds between samples
LEAST_SECONDS = 5  # of calls, which gives over ten thousand samples


@dataclass
class Tasks:
    """A stand-in for `parallel_map` that runs the tasks in turn, and times them."""

    count: int = 0
    seconds: float = 0
    inside: bool = False
    samples: int = 0  # that fell in a task
    locked: int = 0  # those that had to wait for the lock

    def __call__(self, function, items):
        if len(items) < 2 or self.inside:
            return [function(item) for item in items]
        self.inside, start = True, time.thread_time()
        try:
            return [function(item) for item in items]
        finally:
            self.inside = False
            self.count += len(items)
            self.seconds += time.thread_time() - start

    def sample(self, done):
        def switches():
            return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw

        while not done.is_set():
            before = switches()
            time.sleep(NAP)
            if self.inside:
                self.samples += 1
                self.locked += switches() - before > 1


@contextmanager
def _in_place_of_the_pool(tasks):
    real, done = threads.parallel_map, threading.Event()
    sampler = threading.Thread(target=tasks.sample, args=[done])
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        patch.setenv("GPUDISC_THREADS", "1")
        for name, module in list(sys.modules.items()):
            if name.startswith("gpudisc") and vars(module).get("parallel_map") is real:
                patch.setattr(module, "parallel_map", tasks)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()


def serial_parts(call):
    """The shares of a warm call outside tasks and under the lock in them, and its tasks."""
    call()
    tasks, calls = Tasks(), 0
    with _in_place_of_the_pool(tasks):
        start = time.thread_time()
        while (seconds := time.thread_time() - start) < LEAST_SECONDS:
            call()
            calls += 1
    inside = tasks.seconds / seconds
    return 1 - inside, inside * tasks.locked / max(tasks.samples, 1), tasks.count // calls
