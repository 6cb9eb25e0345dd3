"""What `rank_segments` is given and what it gives back.

Each column of scores is cut into the same segments of rows, and each segment is ranked alone. A
row that stands for c rows of sampling weight w weighs c·w. Its *placement* u is the weight of the
other class below it in its segment, ties counting half. With N and P the weights of the segment's
classes, and ū the mean placement of the row's own class, its *influence* is w (u − ū) / (N P):
how far one such row moves the AUC, but for the sign of a negative's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpudisc.backends.shared.ordering import PlacementSums
from gpudisc.inputs.arrays import Array

# The planes of `SegmentSums.planes`. Those from COUNT on, and WEIGHT, come in pairs, with the
# negative class first. `kernels/segments.cu` has the same list.
WEIGHT, WINS, KS, PRECISION, COUNT, SQUARE, SCATTER, PLANES = 0, 2, 3, 4, 5, 7, 9, 11


@dataclass(frozen=True)
class Segments:
    """Columns of scores, with the classes, weights and segments of their rows.

    `positive`, `counts` and `sampling` each have a number of *versions* that divides the number
    of columns. Consecutive columns share a version: see `version_of`. All may have any strides.
    """

    scores: Array  # (columns, rows) float32, float64, int32 or int64
    positive: Array  # (versions, rows) bool
    segment: Array | None = None  # (rows,) uint8 or int32, in any order; None for one segment
    n_segments: int = 1  # of which any may be empty
    counts: Array | None = None  # (versions, rows) float64, zero or more
    sampling: Array | None = None  # likewise
    reverse: bool | np.ndarray = False  # whether low scores rank high; on the host, by column

    def version_of(self, values: Array, columns: slice) -> np.ndarray:
        """Which row of `values` each of those columns uses."""
        return np.arange(columns.start, columns.stop) // (len(self.scores) // len(values))

    def reversed_in(self, columns: slice) -> np.ndarray:
        return np.broadcast_to(self.reverse, len(self.scores))[columns]

    def moved(self, move: Callable[[Array], Array]) -> "Segments":
        """With `move` applied to each array that has rows, present or not."""
        names = "scores", "positive", "segment", "counts", "sampling"
        return replace(self, **{name: move(getattr(self, name)) for name in names})

    def column(self, column: int) -> "Segments":
        """One column alone, without copying."""
        one = slice(column, column + 1)

        def own(values: Array | None) -> Array | None:
            return None if values is None else values[self.version_of(values, one).item()][None]

        return replace(
            self,
            scores=self.scores[one],
            positive=own(self.positive),
            counts=own(self.counts),
            sampling=own(self.sampling),
            reverse=self.reversed_in(one),
        )


@dataclass(frozen=True)
class Wanted:
    """What is wanted beyond each class's weight and the wins."""

    curve: bool = False  # KS and the precision sum
    spread: bool = False  # all that the AUC's interval needs
    placements: bool = False

    @property
    def planes(self) -> int:
        return PLANES if self.spread else COUNT if self.curve else KS


@dataclass(frozen=True)
class SegmentSums:
    """Sums on the host, of shape (columns, segments), or (2, columns, segments) by class.

    Where a class has no weight, all but `weight` and `count` are meaningless.
    """

    planes: np.ndarray  # (`Wanted.planes`, columns, segments)
    placements: Array | None = None  # (columns, rows), on a device only if the scores are

    @classmethod
    def of_curves(cls, curves: Sequence[PlacementSums]) -> "SegmentSums":
        """Of columns that are each one segment of unweighted rows, without KS and precision."""
        planes = np.zeros((PLANES, len(curves), 1))
        for own, sums in zip(planes[..., 0].T, curves, strict=True):
            own[WINS], pairs = sums.wins, max(sums.negative.count * sums.positive.count, 1)
            for k, rows in enumerate([sums.negative, sums.positive]):
                own[[WEIGHT + k, COUNT + k, SQUARE + k]] = rows.count
                own[SCATTER + k] = rows.scatter / pairs**2
        return cls(planes)

    @property
    def weight(self) -> np.ndarray:
        """Σ c w, by class."""
        return self.planes[WEIGHT : WEIGHT + 2]

    @property
    def wins(self) -> np.ndarray:
        """The weight of pairs in which the positive ranks higher, ties counting half."""
        return self.planes[WINS]

    @property
    def ks(self) -> np.ndarray:
        """The greatest |TP / P − FP / N|."""
        return self.planes[KS]

    @property
    def precision(self) -> np.ndarray:
        """Σ ΔTP × TP / (TP + FP)."""
        return self.planes[PRECISION]

    @property
    def count(self) -> np.ndarray:
        """Σ c over the rows of positive weight, by class."""
        return self.planes[COUNT : COUNT + 2]

    @property
    def square(self) -> np.ndarray:
        """Σ c w², by class."""
        return self.planes[SQUARE : SQUARE + 2]

    @property
    def scatter(self) -> np.ndarray:
        """Σ c × influence², by class."""
        return self.planes[SCATTER : SCATTER + 2]

    @property
    def auc(self) -> np.ndarray:
        """NaN where a class has no weight."""
        pairs = self.weight[0] * self.weight[1]
        return np.minimum(self.wins / np.where(pairs > 0, pairs, np.nan), 1)
