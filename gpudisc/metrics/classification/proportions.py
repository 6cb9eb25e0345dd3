"""Rows counted into cells, and inference on proportions of them.

Weights and clusters act through an effective number of rows (Korn and Graubard, 1998), which for
plain rows is their number, so that one formula serves all.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, on_device, to_host
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.sample import Sample
from gpudisc.metrics.estimates import chi2_pvalue
from gpudisc.metrics.uncertainty import Uncertainty, rate_step

ROUNDING = 4e-16  # the share of a total that subtraction may leave in an empty cell
MAX_PAIRS = 1000  # pairs of classes in a clustered test of symmetry


def cell_sums(cells: Array, weights: Array | None, size: int) -> np.ndarray:
    """The weight in each of `size` cells, on the host."""
    return to_host(totals_by(cells, weights, size))


def against_the_rest(matrix: np.ndarray) -> np.ndarray:
    """(4, K): each class's TN, FP, FN and TP, from a K × K table with the truth in rows."""
    return _fourfold(matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0), matrix.sum())


def _fourfold(hits: Any, true: Any, called: Any, total: Any) -> np.ndarray:
    cells = np.array([total - true - called + hits, called - hits, true - hits, hits])
    return cells * (cells > ROUNDING * total) if cells.dtype.kind == "f" else cells


@dataclass(frozen=True)
class Tally:
    """The totals of each cell of a flattened table. A set of cells is a vector of 0s and 1s."""

    rows: np.ndarray  # Σ count
    weights: np.ndarray  # Σ count × sampling weight
    squares: np.ndarray  # Σ count × sampling weight²
    clusters: Any = None  # (clusters, cells), sparse or dense: the weights of each cluster

    @classmethod
    def of_counts(cls, counts: Any) -> "Tally":
        cells = np.array(counts, float).ravel()
        return cls(cells, cells, cells)

    @classmethod
    def of(cls, cells: Array, size: int, sample: Sample) -> "Tally":
        rows = weights = squares = cell_sums(cells, sample.counts, size).astype(float)
        if sample.sampling is not None:
            weights, squares = (cell_sums(cells, w, size) for w in (sample.weights, sample.squares))
        if sample.clusters is None:
            return cls(rows, weights, squares)
        from scipy.sparse import csc_array

        places, values = (sample.clusters, cells), sample.weights
        if on_device(cells):  # only each cluster's totals need go to the host
            pairs = sample.clusters.astype(np.int64) * size + cells
            pairs, codes = namespace(cells).unique(pairs, return_inverse=True)
            places, values = np.divmod(to_host(pairs), size), cell_sums(codes, values, len(pairs))
        values = np.ones(len(cells)) if values is None else values.astype(float, copy=False)
        return cls(rows, weights, squares, csc_array((values, places), (sample.n_clusters, size)))

    @property
    def n_clusters(self) -> int:
        return 0 if self.clusters is None else self.clusters.shape[0]

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and of equal weight."""
        return self.clusters is None and np.array_equal(self.weights, self.rows)

    def each_class(self, k: int) -> Iterator["Tally"]:
        """The 2 × 2 table of each class against the rest, from a k × k one."""
        sums = [against_the_rest(v.reshape(k, k)) for v in (self.rows, self.weights, self.squares)]
        cells = np.arange(k * k).reshape(k, k)
        total = None if self.clusters is None else self.clusters.sum(axis=1)
        for own in range(k):
            clusters = None
            if self.clusters is not None:
                parts = cells[own, [own]], cells[own], cells[:, own]
                hits, true, called = (self.clusters[:, part].sum(axis=1) for part in parts)
                clusters = _fourfold(hits, true, called, total).T
            yield Tally(sums[0][:, own], sums[1][:, own], sums[2][:, own], clusters)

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
        units = np.count_nonzero(self.clusters @ whole)
        if units < 2:
            return math.nan
        scatter = float(np.square(self.clusters @ residuals).sum())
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
            units = np.count_nonzero(weights := self.clusters @ wholes.T, axis=0)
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
            each = self.clusters @ influences.T
            variance = float(corrections.max() * np.square(each.sum(axis=1)).sum())
            share, apart = np.square(weights / totals).sum(axis=0).max(), np.square(each).sum()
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
        each = self.clusters[:, upper] - self.clusters[:, lower]
        if len(gaps) > min(each.shape[0] - 1, MAX_PAIRS):
            return math.nan
        solution, _, rank, _ = np.linalg.lstsq((each.T @ each).toarray(), gaps)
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
