"""Timing every backend on every workload and size, and finding where one overtakes another."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from gpudisc import __version__
from gpudisc.backends.choice import BUILT_IN, obstacle
from gpudisc.backends.compiling import always_compile
from gpudisc.bench.timing import best_time, hardware, timed
from gpudisc.bench.workloads import WORKLOADS, Shape, Workload
from gpudisc.errors import BackendError
from gpudisc.inputs.arrays import Array

BUDGET = 0.1  # seconds of warm calls for each timing
TOLERANCE = 1e-8
CPUS = ("numpy", "host"), ("numba", "host")
COMPARISONS = {  # each challenger, and those that it must beat
    ("numba", "host"): CPUS[:1],
    ("cupy", "host"): CPUS,
    ("cupy", "device"): CPUS,
}


def crossover(
    rows: Sequence[int], challenger: Sequence[float | None], baseline: Sequence[float | None]
) -> int | None:
    """The size from which `challenger` stays faster, or None if it is slower at the largest.

    A time of None is a run that was too slow to make. Between two sizes, the ratio of
    the times is taken to be a power of the rows, and the answer is rounded to two figures.

    >>> crossover([100, 10_000], [2.0, 3.0], [1.0, 6.0])
    1000
    """
    leads = [
        (n, math.log(theirs or math.inf) - math.log(ours or math.inf))
        for n, ours, theirs in zip(rows, challenger, baseline, strict=True)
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


def compare_backends(
    shapes: Sequence[Shape],
    patience: float,
    to_the_end: bool = False,
    advance: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Time the backends on growing shapes.

    A call that is expected to take over `patience` seconds is left out, unless `to_the_end` and
    its backend is the fastest so far.
    """
    always_compile()
    loads = {name: timed(partial(obstacle, name)) for name in BUILT_IN}
    loading = {name: seconds for name, (seconds, reason) in loads.items() if reason is None}
    variants = [(name, "host") for name in (*loading, "auto")]
    variants += [("cupy", "device")] * ("cupy" in loading)
    timings: list[Timing] = []
    for done, (work, workload) in enumerate(WORKLOADS.items()):
        current: list[Timing] = []
        for step, shape in enumerate(shapes):
            before, current = current, [Timing(work, shape.rows, *variant) for variant in variants]
            if before:
                _skip_the_slow(before, current, patience, to_the_end)
            _run(workload, shape, [timing for timing in current if not timing.skipped])
            timings += current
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
    before: list[Timing], current: list[Timing], patience: float, to_the_end: bool
) -> None:
    named = [t.warm for t in before if t.warm and t.data == "host" and t.backend != "auto"]
    for last, timing in zip(before, current, strict=True):
        if last.warm is None:
            timing.skipped = last.skipped
        elif last.warm * timing.rows / last.rows > patience:
            leads = last.warm <= 2 * min(named, default=math.inf)
            timing.skipped = None if to_the_end and leads else "slow"
    # "auto" changes backend as the rows grow, so its last time predicts nothing.
    *others, auto = (timing for timing in current if timing.data == "host")
    auto.skipped = "slow" if all(other.skipped for other in others) else None


def _run(workload: Workload, shape: Shape, current: list[Timing]) -> None:
    data, answers = workload.data(shape) if current else (), []
    for timing in current:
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
    found, named = [], [t for t in timings if t.data == "host" and t.backend != "auto"]
    for auto in (t for t in timings if t.backend == "auto"):
        same = (t for t in named if (t.work, t.rows) == (auto.work, auto.rows))
        others = {t.backend: t.warm for t in same if t.warm}
        if auto.warm and others:
            best = min(others, key=others.__getitem__)
            ratio = auto.warm / others[best]
            found.append({"work": auto.work, "rows": auto.rows, "best": best, "ratio": ratio})
    return found


def _crossovers(timings: list[Timing], sizes: list[int]) -> list[dict[str, Any]]:
    def fastest(work: str, variants: Sequence[tuple[str, str]]) -> list[float | None]:
        own = [t for t in timings if t.work == work and (t.backend, t.data) in variants]
        return [min((t.warm for t in own if t.rows == n and t.warm), default=None) for n in sizes]

    ran = {(timing.backend, timing.data) for timing in timings}
    return [
        {
            "work": work,
            "backend": challenger[0],
            "data": challenger[1],
            "beats": [name for name, _ in baselines],
            "rows": crossover(sizes, fastest(work, [challenger]), fastest(work, baselines)),
        }
        for work in WORKLOADS
        for challenger, baselines in COMPARISONS.items()
        if challenger in ran
    ]
