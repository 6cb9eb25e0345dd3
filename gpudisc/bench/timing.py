"""A clock that waits for the GPU."""

import sys
import time
from collections.abc import Callable
from typing import Any

from gpudisc.backends.choice import obstacle

MOST_ROUNDS = 200


def finished(call: Callable[[], Any]) -> Callable[[], Any]:
    """`call`, returning only once the GPU, if one is in use, has done all that it was given."""
    if "cupy" not in sys.modules or obstacle("cupy"):
        return call
    wait = sys.modules["cupy"].cuda.runtime.deviceSynchronize
    wait()

    def call_and_wait() -> Any:
        result = call()
        wait()
        return result

    return call_and_wait


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    call = finished(call)
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call: Callable[[], Any], budget: float) -> float:
    """The least time of the calls that fit in `budget` seconds; of three, unless they are slow."""
    times = [timed(call)[0]]
    while len(times) < MOST_ROUNDS and sum(times) < budget * (1 if len(times) >= 3 else 4):
        times.append(timed(call)[0])
    return min(times)
