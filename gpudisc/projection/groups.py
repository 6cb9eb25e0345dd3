"""Rows laid out class by class, which is how every index reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from gpudisc.inputs.arrays import Array

Evaluate: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""An index of fixed data: from (m, d) directions to their m values."""


@dataclass(frozen=True)
class Groups:
    """Class k is `rows[bounds[k]:bounds[k + 1]]`."""

    rows: Array  # (n, d) C-ordered float64, near the origin
    bounds: np.ndarray  # (K + 1,)
    shares: np.ndarray | None = None  # (n,) each row's share of its class, if they differ

    @classmethod
    def of(cls, classes: list[np.ndarray], shares: np.ndarray | None = None) -> "Groups":
        return cls(np.concatenate(classes), np.cumsum([0, *map(len, classes)]), shares)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    @property
    def classes(self) -> list[Array]:
        return [self.rows[part] for part in self.slices]

    def sample(self, size: int, rng: np.random.Generator, floor: float = 0.25) -> "Groups":
        """The rows that `stratified` draws."""
        places, bounds = stratified(self.bounds, size, rng, floor)
        return self if len(places) == len(self.rows) else Groups(self.rows[places], bounds)


def stratified(
    bounds: np.ndarray, size: int, rng: np.random.Generator, floor: float = 0.25
) -> tuple[np.ndarray, np.ndarray]:
    """The places and bounds of about `size` rows, or of all if there are hardly more.

    A rare class keeps at least `floor` of an equal share, so that it is still seen.
    """
    if bounds[-1] <= 1.5 * size:
        return np.arange(bounds[-1]), bounds
    sizes = np.diff(bounds)
    quotas = np.ceil(np.maximum(sizes / bounds[-1], floor / len(sizes)) * size).astype(int)
    places = [bounds[k] + draw(sizes[k], quota, rng) for k, quota in enumerate(quotas)]
    return np.concatenate(places), np.cumsum([0, *map(len, places)])


def draw(total: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` distinct places under `total`, rising: one from each of that many equal stretches."""
    if size >= total:
        return np.arange(total)
    edges = np.linspace(0, total, size + 1).astype(np.int64)
    return rng.integers(edges[:-1], edges[1:])


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom as an index takes it: 0/0 is 0, and positive/0 is infinite."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(top == 0, 0.0, top / np.where(top == 0, 1, bottom))
