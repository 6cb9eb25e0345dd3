"""Evaluating an index for many directions at once, in small pieces that the threads share.

`by_directions` serves the indices that sort the projected rows, and `Tuples` those that sum over a
list of pairs or longer tuples of rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from gpudisc.threads import parallel_map, spans

PIECE_CELLS = 2**16  # projections in a piece: they and their temporaries stay in L2
GROUP_CELLS = 2**23  # 64 MB of projections, so that many directions share a read of long data
SPAN_ROWS = 2**13
TUPLE_CELLS = 2**16  # tuples × (directions or columns) in a piece, to stay in L2
RUNS = 64  # of pieces, each summed in order, so that the thread count changes nothing


def by_directions(
    values: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """`values` of the (directions, rows) projections, which it may overwrite, piece by piece."""
    step = PIECE_CELLS // len(rows)
    if step >= 4:
        pieces = [directions[part] for part in spans(len(directions), step)]
        return np.concatenate(parallel_map(lambda piece: values(piece @ rows.T), pieces))
    results = []
    for group in spans(len(directions), max(1, GROUP_CELLS // len(rows))):
        results += parallel_map(values, list(project(rows, directions[group])[:, None]))
    return np.concatenate(results)


def project(rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The (directions, rows) projections."""
    z = np.empty((len(directions), len(rows)))
    parts = spans(len(rows), SPAN_ROWS)
    parallel_map(lambda part: np.matmul(directions, rows[part].T, out=z[:, part]), parts)
    return z


@dataclass(frozen=True)
class Tuples:
    rows: np.ndarray  # (n, d)
    members: np.ndarray  # (2 or more, T) row numbers
    weights: np.ndarray  # (T,), summing to 1

    def sample(self, size: int, rng: np.random.Generator) -> "Tuples":
        """`size` tuples drawn by weight; all of them if there are hardly more."""
        if len(self.weights) <= 1.5 * size:
            return self
        total = self.weights.cumsum()
        drawn = total.searchsorted((np.arange(size) + rng.random(size)) * (total[-1] / size))
        drawn = np.minimum(drawn, len(total) - 1)
        return Tuples(self.rows, self.members[:, drawn], np.full(size, 1 / size))

    def total(
        self, term: Callable[[Iterator[np.ndarray], np.ndarray], np.ndarray], values: int
    ) -> np.ndarray:
        """The sum of `term(gaps, weights)` over pieces of the list.

        `gaps` yields each later member's rows less the first member's, and `term` works out
        about `values` numbers for each tuple.
        """

        def piece(part: slice) -> np.ndarray:
            first, *others = self.members[:, part]
            origin = self.rows.take(first, axis=0)
            return term((self.rows.take(m, axis=0) - origin for m in others), self.weights[part])

        step = max(64, TUPLE_CELLS // max(values, 2 * self.rows.shape[1]))
        parts = spans(len(self.weights), step)
        runs = [parts[run] for run in spans(len(parts), -(-len(parts) // RUNS))]
        return reduce(add, parallel_map(lambda run: reduce(add, map(piece, run)), runs))
