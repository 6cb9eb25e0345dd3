"""Rows counted into cells, and inference on proportions of them.

Weights and clusters act through an effective number of rows (Korn and Graubard, 1998), which for
plain rows is their number, so that one formula serves all.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array, to_host
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.sample import Sample
from gpudisc.metrics.clusters import (
    ClusteredDecisions,
    ClusterSums,
    ClusterUnits,
    totals_by_cluster,
)
from gpudisc.metrics.estimates import chi2_pvalue
from gpudisc.metrics.uncertainty import Uncertainty, rate_step

ROUNDING = 4e-16  # the share of a total that subtraction may leave in an empty cell
MAX_PAIRS = 1000  # pairs of classes in a clustered test of symmetry
ONE_WAY = np.array([[0.0, 1.0, -1.0, 0.0]])  # FP less FN


def cell_sums(cells: Array, weights: Array | None, size: int) -> np.ndarray:
    """The weight in each of `size` cells, on the host."""
    return to_host(totals_by(cells, weights, size))


def against_the_rest(matrix: np.ndarray) -> np.ndarray:
    """(4, K): each class's TN, FP, FN and TP, from a K × K table with the truth in rows."""
    hits, true, called, total = matrix.diagonal(), matrix.sum(1), matrix.sum(0), matrix.sum()
    cells = np.array([total - true - called + hits, called - hits, true - hits, hits])
    return cells * (cells > ROUNDING * total) if cells.dtype.kind == "f" else cells


@dataclass(frozen=True)
class Tally:
    """The totals of each cell of a flattened table. A set of cells is a vector of 0s and 1s."""

    rows: np.ndarray  # Σ count
    weights: np.ndarray  # Σ count × sampling weight
    squares: np.ndarray  # Σ count × sampling weight²
    clusters: Any = None  # `ClusterSums`, or `ClusteredDecisions` past four cells

    @classmethod
    def of_counts(cls, counts: Any) -> "Tally":
        cells = np.array(counts, float).ravel()
        return cls(cells, cells, cells)

    @classmethod
    def of_rows(cls, cells: Array, size: int, sample: Sample) -> "Tally":
        """Without regard to clusters."""
        rows = weights = squares = cell_sums(cells, sample.counts, size).astype(float)
        if sample.sampling is not None:
            weights, squares = (cell_sums(cells, w, size) for w in (sample.weights, sample.squares))
        return cls(rows, weights, squares)

    @classmethod
    def of(cls, cells: Array, size: int, sample: Sample) -> "Tally":
        """Of up to four cells, or of the sample's classes against those that were called."""
        tally = cls.of_rows(cells, size, sample)
        if sample.clusters is None:
            return tally
        if size > 4:
            return replace(tally, clusters=ClusteredDecisions(replace(sample, codes=cells)))
        totals = totals_by_cluster(cells, size, sample, sample.weights)
        return cls(tally.rows, tally.weights, tally.squares, ClusterSums.of(totals))

    def split(self, size: int, sample: Sample, cells: Array) -> list["Tally"]:
        """One from `of_rows`, cut into tables of `size` cells that have the sample's clusters."""
        sums = np.reshape([self.rows, self.weights, self.squares], (3, -1, size)).swapaxes(0, 1)
        if sample.clusters is None:
            return [Tally(*own) for own in sums]
        units = ClusterUnits(sample, cells // size, len(sums))
        clusters = units.sums(units.by_cell(cells % size, size, sample.weights))
        return [
            Tally(own[0], own[1], own[2], each) for own, each in zip(sums, clusters, strict=True)
        ]

    @property
    def n_clusters(self) -> int:
        return 0 if self.clusters is None else self.clusters.count

    @cached_property
    def plain(self) -> bool:
        """Whether the rows are independent and of equal weight."""
        sums = self.rows, self.weights, self.squares
        return self.clusters is None and sums[0].tolist() == sums[1].tolist() == sums[2].tolist()

    def each_class(self, k: int) -> Iterator["Tally"]:
        """The 2 × 2 table of each class against the rest, from a k × k one."""
        sums = [against_the_rest(v.reshape(k, k)) for v in (self.rows, self.weights, self.squares)]
        for own in range(k):
            clusters = self.clusters and self.clusters.by_class[own]
            yield Tally(sums[0][:, own], sums[1][:, own], sums[2][:, own], clusters)

    def agreement(self, k: int) -> tuple["Tally", np.ndarray, np.ndarray]:
        """The accuracy of a k × k table: a tally, and the cells of its part and its whole."""
        right = np.eye(k).ravel()
        if not isinstance(self.clusters, ClusteredDecisions):
            return self, right, np.ones(k * k)
        sums = np.array([self.rows, self.weights, self.squares]) @ np.array([1 - right, right]).T
        tally = Tally(sums[0], sums[1], sums[2], self.clusters.agreement)
        return tally, np.array([0.0, 1.0]), np.ones(2)

    def effective_rows(self, part: np.ndarray, whole: np.ndarray, level: float = 0.95) -> float:
        """How many independent rows of equal weight would estimate `part`/`whole` as precisely.

        NaN if `whole` is empty or lies within one cluster.
        """
        rows, total = float(self.rows @ whole), float(self.weights @ whole)
        if not total > 0:
            return math.nan
        if self.plain:
            return rows
        share = min(float(self.weights @ part) / total, 1.0)
        mixed = 0 < self.rows @ part < rows
        # A share of 0 or 1 has no variance, so the rows of each unit are assumed to agree.
        residuals = part - share * whole if mixed else whole
        binomial = share * (1 - share) if mixed else 1.0
        if self.clusters is None:
            return min(rows, binomial * total**2 / float(self.squares @ residuals**2))
        units = float(self.clusters.holding(whole))
        if units < 2:
            return math.nan
        scatter = float(self.clusters.scatter(residuals))
        if mixed:
            from scipy.special import stdtrit

            t_rows, t_units = stdtrit([rows - 1, units - 1], (1 + level) / 2)
            scatter *= units / (units - 1) * (rows - 1) / rows * (t_units / t_rows) ** 2
        return min(rows, binomial * total**2 / scatter) if scatter else rows

    def uncertainty(
        self, proportions: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> tuple[float, Uncertainty]:
        """The variance and the uncertainty of the mean of proportions `part`/`whole`.

        Their wholes share no cell. Both are NaN if one of them has under two rows or clusters.
        """
        parts, wholes = np.swapaxes(np.array(proportions), 0, 1)
        totals, units = wholes @ self.weights, wholes @ self.rows
        if self.clusters is not None:
            units = self.clusters.holding(wholes)
        if units.min() < 2:
            return math.nan, Uncertainty(math.nan, math.nan, math.nan)
        residuals = parts - (parts @ self.weights / totals)[:, None] * wholes
        influences = residuals / (len(totals) * totals[:, None])
        rows, corrections = influences**2 @ self.squares, units / (units - 1)
        row_share = float((wholes @ self.squares / totals**2).max())
        if self.clusters is None:
            variance = float(corrections @ rows)
            found = Uncertainty.of_rows(variance, row_share)
        else:
            variance = float(corrections.max() * self.clusters.scatter(influences.sum(axis=0)))
            share = (self.clusters.scatter(wholes) / totals**2).max()
            apart = self.clusters.scatter(influences).sum()
            found = Uncertainty.of_clusters(variance, apart, rows.sum(), row_share, share)
        step = rate_step(found.step, row_share, 1 / (1 + found.df))
        return variance, replace(found, step=step / len(totals))

    def symmetry_pvalue(self, k: int) -> float:
        """McNemar's test of a k × k table, or Bowker's beyond 2 × 2. NaN as in R."""
        first, second = np.triu_indices(k, 1)
        upper, lower = first * k + second, second * k + first
        gaps = self.weights[upper] - self.weights[lower]
        squares = self.squares[upper] + self.squares[lower]
        if not squares.all():
            return math.nan
        if k == 2:  # the continuity correction: one row's weight
            gaps = np.maximum(abs(gaps) - squares / (self.weights[upper] + self.weights[lower]), 0)
        if self.clusters is None:
            return chi2_pvalue((gaps**2 / squares).sum(), len(gaps))
        if len(gaps) > min(self.n_clusters - 1, MAX_PAIRS):
            return math.nan
        each = self.clusters.asymmetry if k > 2 else [self.clusters.scatter(ONE_WAY)]
        solution, _, rank, _ = np.linalg.lstsq(each, gaps)
        return chi2_pvalue(gaps @ solution, rank)


def clopper_pearson(share: Any, rows: Any, level: float) -> tuple[Any, Any, Any]:
    """The exact interval's ends, and the standard error, for proportions of that many rows."""
    from scipy.special import betaincinv

    hits, tail = share * rows, (1 - level) / 2
    misses = rows - hits
    low = np.where(hits <= 0, 0.0, betaincinv(hits, misses + 1, tail))
    high = np.where(misses <= 0, 1.0, betaincinv(hits + 1, misses, 1 - tail))
    return low, high, np.sqrt(share * (1 - share) / rows)


def proportion_intervals(
    shares: np.ndarray, sources: Sequence[tuple[Tally, np.ndarray, np.ndarray]], level: float
) -> tuple[Any, Any, Any, str]:
    """The ends, standard errors and method of proportions, given each one's tally, part and whole.

    With weights or clusters, a sample that missed a few heavy errors overstates its effective
    rows, so Korn and Graubard's interval is widened to hold the one of `uncertainty`.
    """
    rows = np.array([tally.effective_rows(part, whole, level) for tally, part, whole in sources])
    low, high, se = clopper_pearson(shares, rows, level)
    if all(tally.plain for tally, _, _ in sources):
        return low, high, se, "Clopper–Pearson"
    each = [tally.uncertainty([(part, whole)])[1] for tally, part, whole in sources]
    below, above = Uncertainty.stacked(each).bounds(shares, level)
    method = "Korn–Graubard" + ", widened" * bool(((below < low) | (above > high)).any())
    return np.where(below < low, below, low), np.where(above > high, above, high), se, method


def binomial_pvalue(share: float, rows: float, null: float) -> float:
    """The chance of so high a share, or a higher one, if the true share is `null`."""
    from scipy.special import betainc

    return float(betainc(share * rows, rows * (1 - share) + 1, null)) if share else 1.0
