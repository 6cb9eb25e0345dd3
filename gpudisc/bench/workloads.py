"""The four jobs on which backends are compared, their seeded data, and the sizes to time.

Each job goes through the public call, with all its input checks. `xp` is NumPy or CuPy.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.inputs.sources import Data
from gpudisc.metrics.roc.curve import roc
from gpudisc.models.discriminant.qda import QuadraticModel, fit_qda
from gpudisc.models.moments import summarise
from gpudisc.threads import parallel_map, spans

HOST_CELLS = 2**18  # a block whose temporaries stay in cache
DEVICE_CELLS = 2**25
USUAL_ROWS = 10_000_000  # the limits on the largest size, unless the user gives one
USUAL_BYTES = 2**31

Call = Callable[[], Any]


def _in_blocks(fill: Callable[[slice, Any], None], rows: int, width: int, xp: ModuleType) -> None:
    if xp is np:
        blocks = spans(rows, max(1, HOST_CELLS // width))
        parallel_map(lambda block: fill(block, np.random.default_rng(block.start + 1)), blocks)
        return
    rng = xp.random.default_rng(1)
    for block in spans(rows, max(1, DEVICE_CELLS // width)):
        fill(block, rng)


def fewest_rows(columns: int, classes: int) -> int:
    """The fewest rows with which no class of `gaussian_classes` has a singular covariance."""
    return 4 * classes * (columns + 4)


def gaussian_classes(
    rows: int, columns: int, classes: int, xp: ModuleType = np
) -> tuple[Array, Array]:
    """X and int64 labels, of overlapping classes that differ in mean and in spread."""
    unit = np.random.default_rng(0).standard_normal((2, classes, columns)) / np.sqrt(columns)
    means, spreads = xp.asarray(unit[0]), xp.asarray(np.exp(unit[1] / 4))
    X, y = xp.empty((rows, columns)), xp.empty(rows, np.int64)

    def fill(block: slice, rng: Any) -> None:
        n = block.stop - block.start
        y[block] = codes = (rng.random(n) * classes).astype(np.int64) % classes
        X[block] = rng.standard_normal((n, columns)) * spreads[codes] + means[codes]

    _in_blocks(fill, rows, columns, xp)
    return X, y


def binormal_scores(rows: int, prevalence: float = 0.3, xp: ModuleType = np) -> tuple[Array, Array]:
    """Boolean labels, and scores without ties whose AUC is about 0.76."""
    y, score = xp.empty(rows, np.bool_), xp.empty(rows)

    def fill(block: slice, rng: Any) -> None:
        n = block.stop - block.start
        y[block] = rng.random(n) < prevalence
        score[block] = rng.standard_normal(n) + y[block]

    _in_blocks(fill, rows, 1, xp)
    return y, score


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int = 16
    classes: int = 4
    replicates: int = 1000

    def features(self) -> tuple[Array, Array]:
        return gaussian_classes(self.rows, self.columns, self.classes)

    def scores(self) -> tuple[Array, Array]:
        return binormal_scores(self.rows)

    @property
    def peak_bytes(self) -> int:
        """Roughly the most memory that a workload holds, with its data."""
        model = 8 * self.classes * self.columns**2
        return 8 * (self.rows * max(self.columns + self.classes + 2, 10) + model)


@dataclass(frozen=True)
class Workload:
    title: str
    data: Callable[[Shape], tuple[Array, Array]]
    prepare: Callable[[Shape, Array, Array, str], Call]  # from the shape, data and backend
    answer: Callable[[Any], np.ndarray]  # the numbers in a result on which backends must agree


def some_rows(values: Array) -> np.ndarray:
    """About a thousand rows from all over a per-row result, on the host."""
    return np.array(to_host(values[:: max(1, len(values) // 1000)]))


def _qda(X: Array, y: Array, backend: str) -> QuadraticModel:
    return fit_qda(summarise(Data(X, y), backend=backend))


def _fit(shape: Shape, X: Array, y: Array, backend: str) -> Call:
    return lambda: _qda(X, y, backend)


def _score(shape: Shape, X: Array, y: Array, backend: str) -> Call:
    head = slice(fewest_rows(shape.columns, shape.classes))
    model = _qda(to_host(X[head]), to_host(y[head]), "numpy")
    return lambda: model.predict_proba(X, backend=backend)


def _delong(shape: Shape, y: Array, score: Array, backend: str) -> Call:
    return lambda: roc(y, score, backend=backend).delong()


def _bootstrap(shape: Shape, y: Array, score: Array, backend: str) -> Call:
    return lambda: roc(y, score, backend=backend).bootstrap(shape.replicates, rng=0).auc()


WORKLOADS = {
    "fit": Workload("QDA fit", Shape.features, _fit, lambda m: np.append(m.means, m.covariance)),
    "score": Workload("QDA posteriors", Shape.features, _score, some_rows),
    "auc": Workload("AUC with DeLong", Shape.scores, _delong, lambda e: np.array([e.value, e.se])),
    "bootstrap": Workload("AUC bootstrap", Shape.scores, _bootstrap, lambda e: e.replicates),
}


def memory_bytes() -> float:
    """The machine's memory, or the container's if that is less."""
    if not hasattr(os, "sysconf"):
        return math.inf
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(machine, int(limit)) if limit.isdecimal() else machine


def growing_shapes(rows: int | None, columns: int, classes: int, replicates: int) -> list[Shape]:
    """Shapes that grow tenfold up to `rows`, or by default while they need little memory."""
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
