"""The sizes to time, which must fit in memory."""

import math
import os
from dataclasses import replace
from pathlib import Path

from gpudisc.bench.samples import fewest_rows
from gpudisc.bench.workloads import Shape
from gpudisc.errors import InputError

USUAL_ROWS = 10_000_000
USUAL_BYTES = 2**31


def memory_bytes() -> float:
    """The machine's memory, or the container's if that is less."""
    if not hasattr(os, "sysconf"):
        return math.inf
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(machine, int(limit)) if limit.isdecimal() else machine


def ladder(rows: int | None, columns: int, classes: int, replicates: int) -> list[Shape]:
    """Shapes that grow tenfold up to `rows`, or else as far as is light on memory."""
    fewest, room = fewest_rows(columns, classes), 0.75 * memory_bytes()
    last = Shape(rows or fewest, columns, classes, replicates)
    if last.rows < fewest:
        raise InputError(
            f"{last.rows:,} rows are too few to fit {columns:,} columns in {classes:,} classes. "
            f"Give {fewest:,} rows or more, or fewer columns or classes."
        )
    if last.peak_bytes > room:
        raise InputError(
            f"{last.rows:,} rows of {columns:,} columns in {classes:,} classes need about "
            f"{last.peak_bytes / 2**30:,.1f} GiB of memory, and {room / 2**30:,.1f} GiB can be "
            "spared here. Give fewer rows, columns or classes."
        )
    steps = [replace(last, rows=10**power) for power in range(3, 12) if 10**power >= fewest]
    if rows is not None:
        return [*(step for step in steps if 2 * step.rows <= rows), last]
    light = min(USUAL_BYTES, room / 2)
    return [s for s in steps if s.rows <= USUAL_ROWS and s.peak_bytes <= light] or [last]
