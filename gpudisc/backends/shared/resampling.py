"""The arguments and results of `resample`, and the same reductions of a curve traced in full.

In a replicate, a row weighs its own weight times the count of its unit. Walking down an ordering
of G distinct scores then traces a curve with the *vertices* 0 to G: vertex 0 is the origin, and
at vertex g, FP and TP are the weights of the negatives and positives in the first g scores. A
*reduction* is a few numbers read from such a curve, from which the statistics follow.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from typing import Literal

import numpy as np

from gpudisc.backends.shared.draws import Sampling
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import deterministically, rounded_for_summing
from gpudisc.inputs.stretches import stretches
from gpudisc.threads import parallel_map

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
class CurveQuery:
    """The reductions to read from each curve, beyond the class totals and the area."""

    precision: bool = False
    # Pairs (a, b), for each of which the first vertex with the greatest a·TP − b·FP is found.
    # Each product is rounded before the subtraction (no fused multiply-add), so ties agree.
    objectives: tuple[tuple[float, float], ...] = ()
    # Whether a is first multiplied by the replicate's negatives and b by its positives, which
    # makes the objective one of rates.
    rates: bool = False
    # Ascending and not negative. On the axes "fp" and "tp", a probe is a share of that class's
    # total in the replicate, and on "flagged" of both; on "vertex" it is a vertex's number.
    probes: np.ndarray = field(default_factory=lambda: np.empty(0))
    axis: Literal["fp", "tp", "vertex", "flagged"] = "fp"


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
    def zeros(cls, replicates: int, walks: int, query: CurveQuery) -> "Reductions":
        tails = (2,), (), (), (len(query.objectives), 3), (len(query.probes), 2, 3)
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


def _along_curves(operation: Callable[..., Array], values: Array) -> Array:
    """One curve is taken flat, since CuPy gives a row of a matrix to a single thread block."""
    return operation(values[0]) if len(values) == 1 else operation(values, axis=1)


@dataclass(frozen=True)
class Traces:
    """FP and TP at every vertex, float64 of shape (curves, vertices), on the host or a device."""

    fp: Array
    tp: Array

    @cached_property
    def totals(self) -> np.ndarray:
        """(curves, 2), on the host: FP and TP at the last vertex."""
        return to_host(namespace(self.fp).concatenate([self.fp[:, -1:], self.tp[:, -1:]], axis=1))

    @cached_property
    def area(self) -> Array:
        """The area so far at each vertex."""
        xp = namespace(self.fp)
        area = xp.zeros_like(self.fp)
        strips = xp.add(self.tp[:, 1:], self.tp[:, :-1], out=area[:, 1:])
        strips *= self.fp[:, 1:] - self.fp[:, :-1]
        strips /= 2
        return deterministically(lambda strips: _along_curves(xp.cumsum, strips), area).reshape(
            area.shape
        )

    def reduce(self, query: CurveQuery, out: Reductions, walk: int) -> None:
        """Fill that ordering's place in `out`, which has a replicate for each curve."""
        fp, tp, xp = self.fp, self.tp, namespace(self.fp)
        each = xp.arange(len(fp))[:, None]
        out.totals[:, walk] = self.totals
        if len(query.probes):
            around = xp.minimum(self.before(query)[..., None] + xp.arange(2), fp.shape[1] - 1)
            places = around + each[..., None] * fp.shape[1]
            for part, values in enumerate([fp, tp, self.area]):
                out.probes[:, walk, ..., part] = to_host(values.take(places))
            if not (query.precision or query.objectives):  # which leaves nothing to walk for
                out.area[:, walk] = to_host(self.area[:, -1])
                return
        parts = parallel_map(partial(self._walk, query), stretches(fp, fp.shape[1] - 1))
        areas, precisions, peaks = zip(*parts, strict=True)
        out.area[:, walk], out.precision[:, walk] = to_host(sum(areas)), to_host(sum(precisions))
        for number, found in enumerate(zip(*peaks, strict=True)):
            heights, vertices = (xp.concatenate(column, 1) for column in zip(*found, strict=True))
            best = vertices[each, heights.argmax(axis=1)[:, None]]
            out.best[:, walk, number] = to_host(
                xp.concatenate([fp[each, best], tp[each, best], best], 1)
            )

    def _walk(
        self, query: CurveQuery, steps: slice
    ) -> tuple[Array, Array, list[tuple[Array, ...]]]:
        """Along those steps: the area, the precision, and each objective's peak and its vertex."""
        xp, vertices = namespace(self.fp), slice(steps.start, steps.stop + 1)
        fp, tp = self.fp[:, vertices], self.tp[:, vertices]
        strips = tp[:, 1:] + tp[:, :-1]
        strips *= fp[:, 1:] - fp[:, :-1]
        area, precision, peaks = _along_curves(xp.sum, strips) / 2, 0.0, []
        if query.precision:
            flagged = xp.add(tp[:, 1:], fp[:, 1:], out=strips)
            xp.maximum(flagged, np.finfo(float).tiny, out=flagged)
            shares = xp.divide(tp[:, 1:], flagged, out=strips)
            shares *= tp[:, 1:] - tp[:, :-1]
            precision = _along_curves(xp.sum, shares)
        for a, b in query.objectives:
            gain, cost = (a * self.fp[:, -1:], b * self.tp[:, -1:]) if query.rates else (a, b)
            heights = gain * tp
            heights -= cost * fp
            best = _along_curves(xp.argmax, heights).reshape(-1, 1)
            peaks.append((heights[xp.arange(len(fp))[:, None], best], best + steps.start))
        return area, precision, peaks

    def before(self, query: CurveQuery) -> Array:
        """For each curve and probe, the last vertex that is not past the probe."""
        xp, probes = namespace(self.fp), to_device_of(self.fp, query.probes)
        if query.axis == "vertex":
            return xp.minimum(probes, self.fp.shape[1] - 1).astype(np.int64)[None]
        along = self.fp + self.tp if query.axis == "flagged" else getattr(self, query.axis)
        if len(along) == 1:
            return along[0].searchsorted(probes * along[:, -1:], "right") - 1
        pairs = zip(along, probes * along[:, -1:], strict=True)
        return xp.stack([curve.searchsorted(at, "right") for curve, at in pairs]) - 1
