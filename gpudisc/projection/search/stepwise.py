"""One direction after another, for the indices that look at the rows themselves."""

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from gpudisc.backends.protocol import Backend
from gpudisc.projection.indices.directions import Tuples
from gpudisc.projection.indices.pairwise import (
    all_pairs,
    by_sorting,
    pair_index,
    repulsion,
    unresolved_pairs,
)
from gpudisc.projection.indices.ranges_and_medians import (
    ball_share,
    common_overlap,
    median_gap,
    one_from_each,
)
from gpudisc.projection.options import ROBUST, TUPLEWISE
from gpudisc.projection.rows import ClassRows, Evaluate
from gpudisc.projection.search.sphere import complement, optimise

Data = TypeVar("Data", ClassRows, Tuples)

SEARCH_ROWS = 2**13  # enough rows to find the neighbourhood of the optimum
ROWS_PER_COLUMN = 64
SEARCH_TUPLES = 2**14  # enough tuples for that; each costs about a quarter of a row
POLISH_FACTOR = 8  # this many times more refine the optimum, before a last step on all the data


@dataclass(frozen=True)
class ProjectionIndex:
    """An index of some rows. For two classes, range is overlap and ball is collision."""

    name: str
    width: float
    weights: np.ndarray  # of the pairs of classes
    backend: Backend

    def sorts(self, groups: ClassRows) -> bool:
        """Whether the backend's `close_pairs` gives it."""
        two = len(groups.sizes) == 2
        return self.name in ("collision", "overlap") or (two and self.name in TUPLEWISE)

    def of_rows(self, groups: ClassRows, rng: np.random.Generator) -> Evaluate:
        """The index as `projection_index` defines it."""
        if self.sorts(groups):
            count = self.name in ("collision", "ball")
            return lambda a: by_sorting(groups, a, count, self.width, self.weights, self.backend)
        if self.name in ROBUST:
            return partial(median_gap, groups, within=self.name == "huber")
        if self.name == "ball":
            return partial(ball_share, one_from_each(groups, rng), width=self.width)
        measure = common_overlap if self.name == "range" else repulsion
        return partial(measure, groups, width=self.width)

    def stages(
        self, groups: ClassRows, earlier: np.ndarray, rng: np.random.Generator
    ) -> list[Evaluate]:
        """The objective after the `earlier` directions: on samples, and last on all the data."""
        if self.name == "ball" and not self.sorts(groups):
            tuples = _growing_samples(one_from_each(groups, rng), SEARCH_TUPLES, rng)
            return [partial(ball_share, sample, width=self.width) for sample in tuples]
        if self.name in ("collision", "overlap") and len(earlier):
            pairs = unresolved_pairs(groups, self.weights, earlier, self.width, rng)
        elif self.name == "repulsion" or groups.shares is not None:
            pairs = all_pairs(groups, self.weights, rng)
        else:
            return [
                self.of_rows(sample, rng)
                for sample in _growing_samples(groups, search_rows(groups), rng)
            ]
        return [
            partial(pair_index, sample, index=self.name, width=self.width, earlier=earlier)
            for sample in _growing_samples(pairs, SEARCH_TUPLES, rng)
        ]


def search_rows(groups: ClassRows) -> int:
    """About how many rows a search starts on."""
    return max(SEARCH_ROWS, ROWS_PER_COLUMN * groups.rows.shape[1])


def _growing_samples(data: Data, size: int, rng: np.random.Generator) -> list[Data]:
    samples = [data.sample(rows, rng) for rows in (size, POLISH_FACTOR * size)]
    return [sample for sample in samples if sample is not data] + [data]


def one_by_one(
    index: ProjectionIndex,
    groups: ClassRows,
    basis: np.ndarray,
    guesses: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """`count` orthonormal rows of coordinates in `basis`, and the value reached by each."""
    frame, values = np.empty((0, len(basis))), []
    for _ in range(count):
        free = complement(frame)
        stages = index.stages(groups, frame @ basis, rng)
        best = optimise(stages, free @ basis, guesses @ free.T, rng, index.name in ROBUST) @ free
        values.append(stages[-1](best[None] @ basis)[0])
        frame = np.vstack([frame, best])
    return frame, np.array(values)
