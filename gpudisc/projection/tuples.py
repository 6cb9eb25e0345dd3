"""A weighted list of pairs or longer tuples of rows, for indices that sorting cannot give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from gpudisc.threads import parallel_map, spans

PIECE_CELLS = 2**16  # tuples × (directions or columns) in a piece, to stay in L2
RUNS = 64  # of pieces, each summed in order, so that the thread count changes nothing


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

        step = max(64, PIECE_CELLS // max(values, 2 * self.rows.shape[1]))
        parts = spans(len(self.weights), step)
        runs = [parts[run] for run in spans(len(parts), -(-len(parts) // RUNS))]
        return reduce(add, parallel_map(lambda run: reduce(add, map(piece, run)), runs))
