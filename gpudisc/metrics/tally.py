"""Rows counted into cells, and inference on proportions of them.

Weights and clusters act through an effective number of rows (Korn and Graubard, 1998), which for
plain rows is their number, so that one formula serves all.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.sample import Sample
from gpudisc.threads import spans

CHUNK_ROWS = 2**18  # `bincount` widens its codes, and this many stay in cache


def cell_sums(cells: Array, weights: Array | None, size: int) -> np.ndarray:
    """The weight in each of `size` cells, on the host."""
    xp = namespace(cells)
    step = max(CHUNK_ROWS, 4 * size) if xp is np else len(cells)
    parts = spans(len(cells), step)
    return to_host(
        sum(xp.bincount(cells[s], None if weights is None else weights[s], size) for s in parts)
    )


@dataclass(frozen=True)
class Tally:
    """Sums for each cell, flat. A set of cells is a vector of zeros and ones."""

    rows: np.ndarray  # Σ count
    weights: np.ndarray  # Σ count × sampling weight
    squares: np.ndarray  # Σ count × sampling weight²
    clusters: Any = None  # sparse (clusters, cells): the weights of each cluster

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> "Tally":
        cells = np.array(counts, float).ravel()
        return cls(cells, cells, cells)

    @classmethod
    def of(cls, cells: Array, size: int, sample: Sample) -> "Tally":
        rows = weights = squares = cell_sums(cells, sample.counts, size).astype(float)
        if sample.sampling is not None:
            weights, squares = (cell_sums(cells, w, size) for w in (sample.weights, sample.squares))
        if sample.clusters is None:
            return cls(rows, weights, squares)
        from scipy.sparse import csr_array

        values = np.ones(len(cells)) if sample.weights is None else to_host(sample.weights)
        places = to_host(sample.clusters), to_host(cells)
        return cls(rows, weights, squares, csr_array((values, places), (sample.n_clusters, size)))

    def effective_rows(self, part: np.ndarray, whole: np.ndarray, level: float = 0.95) -> float:
        """The independent, equal rows that would tell as much about the share `part`/`whole`.

        NaN if `whole` is empty or lies within one cluster.
        """
        rows, total = float(self.rows @ whole), float(self.weights @ whole)
        if not total > 0:
            return math.nan
        if self.clusters is None and self.weights is self.rows:
            return rows
        share = min(float(self.weights @ part) / total, 1.0)
        mixed = 0 < self.rows @ part < rows
        # Where the share is 0 or 1 its variance shows nothing, so units are taken as uniform.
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

    def symmetry_pvalue(self, k: int) -> float:
        """McNemar's test of a k × k table, or Bowker's beyond 2 × 2. NaN as in R."""
        from scipy.special import chdtrc

        first, second = np.triu_indices(k, 1)
        upper, lower = first * k + second, second * k + first
        gaps = self.weights[upper] - self.weights[lower]
        squares = self.squares[upper] + self.squares[lower]
        if not squares.all():
            return math.nan
        if k == 2:  # the continuity correction: one row's weight
            gaps = np.maximum(abs(gaps) - squares / (self.weights[upper] + self.weights[lower]), 0)
        if self.clusters is None:
            return float(chdtrc(len(gaps), (gaps**2 / squares).sum()))
        each = self.clusters[:, upper] - self.clusters[:, lower]
        if len(gaps) >= each.shape[0]:
            return math.nan
        solution, _, rank, _ = np.linalg.lstsq((each.T @ each).toarray(), gaps)
        return float(chdtrc(rank, gaps @ solution)) if rank else 1.0


def clopper_pearson(share: Any, rows: Any, level: float) -> tuple[Any, Any, Any]:
    """The exact interval's ends, and the standard error, for proportions of that many rows."""
    from scipy.special import betaincinv

    hits, tail = share * rows, (1 - level) / 2
    misses = rows - hits
    low = np.where(hits <= 0, 0.0, betaincinv(hits, misses + 1, tail))
    high = np.where(misses <= 0, 1.0, betaincinv(hits + 1, misses, 1 - tail))
    return low, high, np.sqrt(share * (1 - share) / rows)


def binomial_pvalue(share: float, rows: float, null: float) -> float:
    """The chance of so high a share, or a higher one, if the true share is `null`."""
    from scipy.special import betainc

    return float(betainc(share * rows, rows * (1 - share) + 1, null)) if share else 1.0
