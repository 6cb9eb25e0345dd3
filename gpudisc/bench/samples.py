"""Seeded data to time, made where it is wanted: `xp` is NumPy or CuPy."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array
from gpudisc.threads import parallel_map, spans

HOST_CELLS = 2**18  # a block whose temporaries stay in cache
DEVICE_CELLS = 2**25


def _in_blocks(fill: Callable[[slice, Any], None], rows: int, width: int, xp: ModuleType) -> None:
    if xp is np:
        blocks = spans(rows, max(1, HOST_CELLS // width))
        parallel_map(lambda block: fill(block, np.random.default_rng(block.start + 1)), blocks)
        return
    rng = xp.random.default_rng(1)
    for block in spans(rows, max(1, DEVICE_CELLS // width)):
        fill(block, rng)


def fewest_rows(columns: int, classes: int) -> int:
    """The rows that leave no class of `gaussian_classes` singular."""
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
