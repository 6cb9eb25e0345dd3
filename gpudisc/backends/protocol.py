"""The seam: the operations that touch every row.

A backend is any object, often a module, with `Backend`'s methods. It knows no statistic, frame
or file, and trusts its arguments, which `gpudisc.inputs` has checked. It never writes to them.
Every array argument may be on the host or on a device, and may be read-only. Small results
(moments, sums, reductions) are on the host.

A *block* is a (rows, d) array of float32 or float64 with any strides and at least one row.
*Codes* are contiguous uint8 or int32. *Weights* are contiguous float64, or None for all ones.
A backend whose attribute `reads_gaps` is true may also be given an `inputs.blocks.Filled` on the
host for a block. Any other gets the filled copy, a few megabytes at a time.

Not all array work is behind the seam. What is a short chain of array operations is written once,
above it, for NumPy and CuPy alike (`inputs.arrays.namespace`), and runs where the data lives
whichever backend is named:

- checking inputs, coding labels, and dealing and shuffling folds;
- weighted and clustered DeLong sums, from `placements`;
- the sample's own curve and its reductions, from `table` (`shared.resampling.Traces`);
- BCa's influence values, confusion counts, and calibration's bins;
- decisions at a threshold and, but for `GpuBackend.leave_out`, leave-one-out updates, from `score`;
- the projection indices that do not use `close_pairs`.

That code shares its rows between threads through `inputs.stretches`. It adds floats on a device
through `inputs.deterministic_sums`, and relies on `inputs.cards` to have made the data's card
current.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from gpudisc.backends.shared.dense import (
    Downdate,
    Linear,
    LogisticSums,
    Moments,
    Output,
    Quadratic,
    Scorer,
)
from gpudisc.backends.shared.ordering import CumulativeCounts, Ordering, PlacementSums
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions
from gpudisc.backends.shared.segments import Segments, SegmentSums, Wanted
from gpudisc.backends.shared.stacks import Stack, Systems
from gpudisc.inputs.arrays import Array


class NotFinite(ArithmeticError):
    """A backend met NaN, or an infinity where none may be. The caller finds the place."""


class Backend(Protocol):
    def moments(
        self, block: Array, codes: Array, n_classes: int, weights: Array | None, pooled: bool
    ) -> Moments:
        """Each class's moments in float64; with `pooled`, one scatter summed over classes.

        Rows are shifted by a row of their class before summing, so a column that is constant
        within a class has exactly that mean and no scatter. Raises `NotFinite` for NaN or
        infinity in any row, even one of weight zero, and for overflow.
        """

    def score(self, block: Array, scorer: Scorer, output: Output, dtype: np.dtype) -> Array:
        """One result for each row, computed in `dtype` after centring in float64.

        The result is C-ordered, and on a device only if `block` is. Raises `NotFinite` when a
        row's raw values are not finite.
        """

    def logistic(
        self, block: Array, codes: Array, weights: Array | None, model: Linear, sandwich: bool
    ) -> LogisticSums:
        """One Newton pass at the log-odds `model`; `codes` are 0 and 1. Raises `NotFinite`."""

    def rank(self, scores: Array, positive: Array, reverse: bool, rows: bool) -> Ordering:
        """Sort each class's scores, keeping row numbers if `rows`. Raises `NotFinite` for NaN.

        `scores` are float32, float64, int32 or int64 with any stride, and `positive` is a
        contiguous boolean mask; either class may be empty. With `reverse`, low scores rank
        high. The ordering shares no memory with the arguments.
        """

    def placement_sums(self, ordering: Ordering) -> PlacementSums:
        """The sums from which the AUC and DeLong's variance follow, for unweighted rows."""

    def placements(self, ordering: Ordering, weights: Array | None) -> Array:
        """For each row, the weight of the other class that ranks below it, ties counting half.

        Float64, in the rows' own order, where the ordering lives. Needs `ordering.rows`.
        """

    def table(self, ordering: Ordering) -> CumulativeCounts:
        """The distinct scores and the rows down to each, where the ordering lives."""

    def rank_segments(self, segments: Segments, wanted: Wanted) -> SegmentSums:
        """Rank each segment of each column alone, and sum along it. Raises `NotFinite` for NaN.

        There is at least one row and one column. Working memory is bounded by that of one column
        or one batch of short ones, and the time does not depend on how the rows are divided.
        """

    def resample(
        self, plan: Plan, query: CurveQuery, seed: int, replicates: range
    ) -> Iterator[Reductions]:
        """The reductions of those replicates, in order, in batches of well under a second.

        A replicate depends on the plan, the seed and its number alone: see `draws`.
        """

    def resident(self, cells: Array) -> AbstractContextManager[Array]:
        """Any array of a batch where the next five primitives want it, while the context is open.

        Those take and give arrays in that one place, and let NaN through: see `shared.stacks`.
        """

    def stack_moments(
        self, stack: Stack, weights: Array | None, second: bool
    ) -> tuple[Array, Array | None]:
        """Σ w z, (P, G, B, D), over each part; and if `second`, Σ w z z′, (P, G, B, D, D).

        `weights` is (P or 1, B, N), contiguous along its last axis. None is one member of ones.
        """

    def stack_logistic(
        self,
        stack: Stack,
        positive: Array,
        weights: Array | None,
        coefficients: Array,
        second: bool,
    ) -> tuple[Array, Array | None]:
        """As `stack_moments`, the gradients and Hessians at `coefficients` (P, G, B, D).

        `positive` is (N,) uint8. A member whose intercept is NaN may be skipped.
        """

    def stack_scores(self, stack: Stack, coefficients: Array, squared: bool) -> Array:
        """(P, B, N): each entry's z times its part's `coefficients`, (P, G, B, lines, D).

        With `squared` it is the sum of the lines' squares, and otherwise there is one line.
        """

    def solve_systems(self, systems: Systems, right: Array, whiten: bool) -> tuple[Array, Array]:
        """A⁻¹ v for each system A = L L′ and each v in `right` (M, S, r, d); with `whiten`, L⁻¹ v.

        Also gives each system's least pivot as a share of its diagonal entry, (M, S). That is zero
        where A has no Cholesky factor, and the solutions then mean nothing.
        """

    def draw_counts(self, keys: Array, units: int) -> Array:
        """(replicates, units) float64: how often each unit comes up in `units` draws.

        Draw j of the uint64 key k picks unit ⌊(`draws.words`(k, j) >> 12) × (units / 2⁵²)⌋.
        """

    def close_pairs(
        self, block: Array, bounds: np.ndarray, directions: np.ndarray, width: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Between-class pairs of rows whose projections are a gap |D| <= `width` apart.

        `block` is C-ordered float64 and centred, with class k in rows `bounds[k]:bounds[k + 1]`,
        and `directions` is (m, d). Gives the number of such pairs and the sum of `width` − |D|
        over them, both float64 of shape (m, K(K − 1)/2), in the order of `np.triu_indices(K, 1)`.
        """


class GpuBackend(Backend, Protocol):
    """What is also asked of the "cupy" backend, about the current card."""

    def is_supported(self) -> bool:
        """Whether the card is new enough for the kernels."""

    def float64_slowness(self, needed_bytes: float) -> float | None:
        """How many times slower its float64 is than an H100's.

        None if the card cannot be used now, or has too little free memory.
        """

    def send(self, array: np.ndarray) -> Array:
        """A copy of a host array on the card."""

    def fetch(self, array: Array) -> np.ndarray:
        """A copy on the host of a C-ordered array on the card."""

    def leave_out(
        self, block: Array, codes: Array, scorer: Quadratic, change: Downdate, out: Array
    ) -> np.ndarray:
        """Fill `out`, which lives where `block` does, with each row's posteriors after `change`.

        Gives the numbers of the rows without which a covariance is singular. Raises `NotFinite`.
        """

    def describe(self) -> str:
        """The card's name, memory and compute capability, in a line."""
