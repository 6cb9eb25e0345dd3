"""Parts of one job on the workers of a Dask client."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from gpudisc.threads import alone

MAX_ATTEMPTS = 4


def worker_count(client: Any) -> int:
    """The client's workers, or 1 while it waits for the first."""
    return max(len(client.nthreads()), 1)


def on_workers(
    client: Any, function: Callable[[Any, Any], Any], job: Any, parts: Sequence[Any]
) -> Generator[Any, None, None]:
    """`function(job, part)` for each part, in order. The job is sent once to each worker.

    Dask reruns a dead worker's tasks, but it cannot recreate data that the client sent. So if
    every worker that held the job is lost, the job is sent again.
    """
    done = 0
    for attempt in range(1, MAX_ATTEMPTS + 1):
        client.wait_for_workers(1)
        (sent,) = client.scatter([job], broadcast=True, hash=False)
        futures = deque(client.submit(alone, function, sent, p, pure=False) for p in parts[done:])
        try:
            while futures:
                yield futures[0].result()
                futures.popleft()
                done += 1
            return
        except CancelledError:
            if attempt == MAX_ATTEMPTS:
                raise
        finally:
            if futures:
                client.cancel(list(futures))
