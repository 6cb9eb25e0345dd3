"""What `resample` is given and what it gives back.

In a replicate, a row weighs its own weight times the count of its unit. Walking down an ordering
of G distinct scores then traces a curve with the *vertices* 0 to G: vertex 0 is the origin, and
at vertex g, FP and TP are the weights of the negatives and positives in the first g scores.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np

from gpudisc.backends.draws import Sampling
from gpudisc.backends.steady import rounded_for_summing
from gpudisc.inputs.arrays import Array

MAX_UNITS = 2**31 - 1  # of units, and of rows in an ordering: both are numbered in 32 bits


@dataclass(frozen=True)
class Side:
    """The rows of one class in one ordering, from the highest rank down. Arrays are contiguous."""

    units: Array | range  # (rows,) int32: the unit of each row; a range has step 1
    weights: Array | None  # (rows,) float64, from `summable`; given on both sides or neither
    ends: Array  # (G,) int64: the rows in the first 1, 2, … G scores, as in a `Table`


@dataclass(frozen=True)
class Plan:
    """Units to draw, and orderings of the same rows to walk with each draw."""

    sampling: Sampling
    walks: tuple[tuple[Side, Side], ...]  # for each ordering, the negatives and the positives


@dataclass(frozen=True)
class Request:
    """The reductions wanted beyond the class totals and the area."""

    precision: bool = False
    # Pairs (a, b), for each of which the first vertex with the greatest a·TP − b·FP is found.
    # Each product is rounded before the subtraction (no fused multiply-add), so ties agree.
    objectives: tuple[tuple[float, float], ...] = ()
    # Whether a is first multiplied by the replicate's negatives and b by its positives, which
    # makes the objective one of rates.
    rates: bool = False
    # Ascending and not negative. On the axes "fp" and "tp", a probe is a share of that class's
    # total in the replicate; on "vertex" it is a vertex's number.
    probes: np.ndarray = field(default_factory=lambda: np.empty(0))
    axis: Literal["fp", "tp", "vertex"] = "fp"


@dataclass(frozen=True)
class Reductions:
    """Float64 results for R replicates and W orderings."""

    totals: np.ndarray  # (R, W, 2): FP and TP at the last vertex
    area: np.ndarray  # (R, W): Σ ΔFP × the mean of TP at the step's two ends
    precision: np.ndarray  # (R, W): Σ ΔTP × TP / (TP + FP); 0 unless requested
    best: np.ndarray  # (R, W, objectives, 3): FP, TP and the vertex's number
    # (R, W, probes, 2, 3): FP, TP and the area so far, at the last vertex whose coordinate is at
    # most the probe's (share × total), and at the next vertex, or the same one if it is the last.
    probes: np.ndarray

    @classmethod
    def zeros(cls, replicates: int, walks: int, request: Request) -> "Reductions":
        tails = (2,), (), (), (len(request.objectives), 3), (len(request.probes), 2, 3)
        return cls(*(np.zeros((replicates, walks, *tail)) for tail in tails))

    @classmethod
    def joined(cls, batches: Iterable["Reductions"]) -> "Reductions":
        """Consecutive batches of replicates as one."""
        parts = list(batches)
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def summable(weights: Array) -> Array:
    """One class's weights, rounded to about 1e-14 of their total so that sums are exact.

    FP and TP then come out the same in any order of summing, and so every backend breaks ties
    between vertices alike. Five bits are kept spare for a replicate that outweighs the sample.
    """
    return rounded_for_summing(weights, spare_bits=5)
