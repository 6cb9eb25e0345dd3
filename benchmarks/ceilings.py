"""What this machine can do at best, measured once: bytes and float64 operations a second."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpudisc.bench.timing import best_time, timed
from gpudisc.threads import parallel_map, spans, thread_count

MEASURED: dict[str, float] = {}


def _warm(call: Callable[[], Any]) -> float:
    timed(call)
    return min(best_time(call, 0.1) for _ in range(3))


def _host_memory() -> float:
    source = np.ones(2**25 * min(thread_count(), 4))  # well beyond any cache
    target, parts = np.empty_like(source), spans(len(source), 2**20)
    read = _warm(lambda: parallel_map(lambda part: source[part].max(), parts))
    copy = _warm(lambda: parallel_map(lambda part: np.copyto(target[part], source[part]), parts))
    return source.nbytes / min(read, copy / 2)


def _product(xp: Any, side: int) -> float:
    a, b = xp.ones((side, side)), xp.ones((side, side))
    return 2 * side**3 / _warm(lambda: a @ b)


def _device_memory() -> float:
    import cupy

    source, target = cupy.ones(2**27), cupy.empty(2**27)
    return 2 * source.nbytes / _warm(lambda: cupy.copyto(target, source))


def _device_arithmetic() -> float:
    import cupy

    return _product(cupy, 4096)


def _link() -> float:
    import cupy
    import cupyx

    source, target = cupyx.zeros_pinned(2**25), cupy.empty(2**25)
    return source.nbytes / _warm(lambda: target.set(source))


_PROBES = {
    "memory": _host_memory,
    "arithmetic": lambda: _product(np, 2048),
    "GPU memory": _device_memory,
    "GPU arithmetic": _device_arithmetic,
    "pinned link": _link,
}
_BOUNDS = {
    "host": ("memory", "arithmetic"),
    "device": ("GPU memory", "GPU arithmetic"),
    "link": ("pinned link", "GPU arithmetic"),
}


def rate(name: str) -> float:
    if name not in MEASURED:
        MEASURED[name] = _PROBES[name]()
    return MEASURED[name]


def floor(place: str, traffic: float, flops: float) -> tuple[str, float]:
    """The ceiling that binds a job, and the seconds that it allows."""
    times = zip(_BOUNDS[place], (traffic, flops), strict=True)
    return max(((name, work / rate(name)) for name, work in times if work), key=lambda t: t[1])
