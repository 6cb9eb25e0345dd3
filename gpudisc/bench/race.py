"""Every backend on every workload at each size, as plain data.

The size from which one backend beats another.

A clock that waits for the GPU.
"""

import math
import platform
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpudisc import __version__
from gpudisc.backends.choice import BUILT_IN, load, obstacle
from gpudisc.bench.workloads import WORKLOADS, Shape, Workload
from gpudisc.errors import BackendError
from gpudisc.inputs.arrays import Array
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
    """The least time of the calls that fit in `budget` seconds; of three, unless they are slow."""
    times = [timed(call)[0]]
    while len(times) < MOST_ROUNDS and sum(times) < budget * (1 if len(times) >= 3 else 4):
        times.append(timed(call)[0])
    return min(times)


def crossover(
    rows: Sequence[int], challenger: Sequence[float | None], holder: Sequence[float | None]
) -> int | None:
    """The rows from which `challenger` stays the faster, or None if it does not end so.

    None among the seconds is a run that was too slow to make. Between two sizes, the ratio of
    the times is taken to be a power of the rows, and the answer is rounded to two figures.

    >>> crossover([100, 10_000], [2.0, 3.0], [1.0, 6.0])
    1000
    """
    leads = [
        (n, math.log(theirs or math.inf) - math.log(ours or math.inf))
        for n, ours, theirs in zip(rows, challenger, holder, strict=True)
        if ours or theirs
    ]
    if not leads or leads[-1][1] <= 0:
        return None
    behind = [place for place, (_, lead) in enumerate(leads) if lead <= 0]
    if not behind:
        return leads[0][0]
    (low, loss), (high, gain) = leads[behind[-1] : behind[-1] + 2]
    if math.isinf(gain - loss):
        return high
    return int(float(f"{low * (high / low) ** (loss / (loss - gain)):.2g}"))


BUDGET = 0.1  # seconds of warm calls for each timing
TOLERANCE = 1e-8
CPUS = ("numpy", "host"), ("numba", "host")
CONTESTS = {  # each challenger, and those that it must beat
    ("numba", "host"): CPUS[:1],
    ("cupy", "host"): CPUS,
    ("cupy", "device"): CPUS,
}


@dataclass
class Timing:
    work: str
    rows: int
    backend: str
    data: str  # "host" or "device"
    first: float | None = None  # the first call at this size, with any compiling
    warm: float | None = None
    agrees: bool | None = None  # with the first backend that ran at this size
    skipped: str | None = None  # why


def hardware() -> dict[str, Any]:
    """The processor, its threads, and the GPU or why there is none."""
    about = Path("/proc/cpuinfo")
    lines = about.read_text().splitlines() if about.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    reason = obstacle("cupy")
    return {
        "cpu": names[0] if names else platform.processor() or platform.machine(),
        "threads": thread_count(),
        "gpu": None if reason else load("cupy").describe(),  # type: ignore[attr-defined]
        "no_gpu": reason,
    }


def race(
    shapes: Sequence[Shape],
    patience: float,
    to_the_end: bool = False,
    advance: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Time the backends on growing shapes.

    A call that is expected to take over `patience` seconds is left out, unless `to_the_end` and
    its backend is the fastest so far.
    """
    loads = {name: timed(partial(obstacle, name)) for name in BUILT_IN}
    loading = {name: seconds for name, (seconds, reason) in loads.items() if reason is None}
    entrants = [(name, "host") for name in (*loading, "auto")]
    entrants += [("cupy", "device")] * ("cupy" in loading)
    timings: list[Timing] = []
    for done, (work, workload) in enumerate(WORKLOADS.items()):
        heat: list[Timing] = []
        for step, shape in enumerate(shapes):
            before, heat = heat, [Timing(work, shape.rows, *entrant) for entrant in entrants]
            if before:
                _skip_the_slow(before, heat, patience, to_the_end)
            _run(workload, shape, [timing for timing in heat if not timing.skipped])
            timings += heat
            advance((done + (step + 1) / len(shapes)) / len(WORKLOADS))
    return {
        "version": __version__,
        "hardware": hardware(),
        "shape": asdict(shapes[-1]),
        "workloads": {work: workload.title for work, workload in WORKLOADS.items()},
        "loading": loading,
        "timings": [asdict(timing) for timing in timings],
        "auto": _auto_against_best(timings),
        "crossovers": _crossovers(timings, [shape.rows for shape in shapes]),
        "agree": all(timing.agrees is not False for timing in timings),
    }


def _skip_the_slow(
    before: list[Timing], heat: list[Timing], patience: float, to_the_end: bool
) -> None:
    named = [t.warm for t in before if t.warm and t.data == "host" and t.backend != "auto"]
    for last, timing in zip(before, heat, strict=True):
        if last.warm is None:
            timing.skipped = last.skipped
        elif last.warm * timing.rows / last.rows > patience:
            leads = last.warm <= 2 * min(named, default=math.inf)
            timing.skipped = None if to_the_end and leads else "slow"
    # "auto" changes backend as the rows grow, so its last time foretells nothing.
    *rivals, auto = (timing for timing in heat if timing.data == "host")
    auto.skipped = "slow" if all(rival.skipped for rival in rivals) else None


def _run(workload: Workload, shape: Shape, heat: list[Timing]) -> None:
    data, answers = workload.data(shape) if heat else (), []
    for timing in heat:
        try:
            answers.append(_time(workload, shape, data, timing))
        except (MemoryError, BackendError) as error:
            if timing.backend != "cupy":
                raise
            timing.first, timing.skipped = None, str(error) or "out of memory"
        else:
            timing.agrees = np.allclose(answers[-1], answers[0], TOLERANCE, TOLERANCE / 100)


def _time(workload: Workload, shape: Shape, data: Sequence[Array], timing: Timing) -> np.ndarray:
    first, second = map(sys.modules["cupy"].asarray, data) if timing.data == "device" else data
    call = workload.prepare(shape, first, second, timing.backend)
    timing.first, result = timed(call)
    answer = workload.answer(result)
    del result
    timing.warm = best_time(call, BUDGET)
    return answer


def _auto_against_best(timings: list[Timing]) -> list[dict[str, Any]]:
    """At each size, "auto"'s time over that of the best backend on the same host data."""
    found = []
    for auto in timings:
        rivals = {
            t.backend: t.warm
            for t in timings
            if (t.work, t.rows, t.data) == (auto.work, auto.rows, "host")
            and t.backend != "auto"
            and t.warm
        }
        if auto.backend == "auto" and auto.warm and rivals:
            best = min(rivals, key=rivals.__getitem__)
            ratio = auto.warm / rivals[best]
            found.append({"work": auto.work, "rows": auto.rows, "best": best, "ratio": ratio})
    return found


def _crossovers(timings: list[Timing], sizes: list[int]) -> list[dict[str, Any]]:
    def fastest(work: str, entrants: Sequence[tuple[str, str]]) -> list[float | None]:
        own = [t for t in timings if t.work == work and (t.backend, t.data) in entrants]
        return [min((t.warm for t in own if t.rows == n and t.warm), default=None) for n in sizes]

    ran = {(timing.backend, timing.data) for timing in timings}
    return [
        {
            "work": work,
            "backend": challenger[0],
            "data": challenger[1],
            "beats": [name for name, _ in holders],
            "rows": crossover(sizes, fastest(work, [challenger]), fastest(work, holders)),
        }
        for work in WORKLOADS
        for challenger, holders in CONTESTS.items()
        if challenger in ran
    ]
