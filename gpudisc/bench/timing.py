"""A clock that waits for the GPU, and a description of the hardware that was timed."""

import platform
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpudisc.backends.choice import load_gpu, obstacle
from gpudisc.threads import thread_count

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
    """The best time of the calls that fit in `budget` seconds. Three may take 4 times as long."""
    times = [timed(call)[0]]
    while len(times) < MOST_ROUNDS and sum(times) < budget * (1 if len(times) >= 3 else 4):
        times.append(timed(call)[0])
    return min(times)


def hardware() -> dict[str, Any]:
    """The processor, its threads, and the GPU or why there is none."""
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    reason = obstacle("cupy")
    return {
        "cpu": names[0] if names else platform.processor() or platform.machine(),
        "threads": thread_count(),
        "gpu": None if reason else load_gpu().describe(),
        "no_gpu": reason,
    }
