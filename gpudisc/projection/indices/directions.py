"""Evaluating an index for many directions at once, in small pieces that the threads share.

`by_directions` serves the indices that sort the projected rows, and `Tuples` those that sum over a
list of pairs or longer tuples of rows. A GPU takes large pieces, one at a time, and all the classes
in each operation.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.projection.rows import runs
from gpudisc.threads import parallel_map, spans

PIECE_CELLS = 2**16  # projections in a piece: they and their temporaries stay in L2
GROUP_CELLS = 2**23  # 64 MB of projections, so that many directions share a read of long data
SPAN_ROWS = 2**13
TUPLE_CELLS = 2**16  # tuples × (directions or columns) in a piece, to stay in L2
RUNS = 64  # of pieces, each summed in order, so that the thread count changes nothing


def by_directions(
    values: Callable[[Array], np.ndarray], rows: Array, directions: np.ndarray
) -> np.ndarray:
    """`values` of the (directions, rows) projections, which it may overwrite, piece by piece."""
    step, device = PIECE_CELLS // len(rows), on_device(rows)
    if step >= 4 and not device:
        pieces = [directions[part] for part in spans(len(directions), step)]
        return np.concatenate(parallel_map(lambda piece: values(piece @ rows.T), pieces))
    results = []
    for group in spans(len(directions), max(1, GROUP_CELLS // len(rows))):
        z = project(rows, directions[group])
        results += parallel_map(values, [z] if device else list(z[:, None]))
    return np.concatenate(results)


def project(rows: Array, directions: np.ndarray) -> Array:
    """The (directions, rows) projections."""
    if on_device(rows):
        return to_device_of(rows, directions) @ rows.T
    z = np.empty((len(directions), len(rows)))
    parts = spans(len(rows), SPAN_ROWS)
    parallel_map(lambda part: np.matmul(directions, rows[part].T, out=z[:, part]), parts)
    return z


def order_within(z: Array, bounds: np.ndarray) -> Array:
    """The order that sorts each `z[bounds[k]:bounds[k + 1]]`."""
    if not on_device(z):
        return np.concatenate([a + z[a:b].argsort() for a, b in pairwise(bounds.tolist())])
    order = z.argsort()
    return order[namespace(z).argsort(runs(z, bounds)[order], kind="stable")]


@dataclass(frozen=True)
class Tuples:
    rows: Array  # (n, d)
    members: Array  # (2 or more, T) row numbers
    weights: Array  # (T,), summing to 1

    @classmethod
    def of(cls, rows: Array, members: Array, weights: np.ndarray) -> "Tuples":
        """With the list where the rows live."""
        return cls(rows, to_device_of(rows, members), to_device_of(rows, weights))

    def sample(self, size: int, rng: np.random.Generator) -> "Tuples":
        """`size` tuples drawn by weight; all of them if there are hardly more."""
        if len(self.weights) <= 1.5 * size:
            return self
        total = to_host(self.weights).cumsum()
        drawn = total.searchsorted((np.arange(size) + rng.random(size)) * (total[-1] / size))
        drawn = to_device_of(self.rows, np.minimum(drawn, len(total) - 1))
        return Tuples.of(self.rows, self.members[:, drawn], np.full(size, 1 / size))

    def total(self, term: Callable[[Iterator[Array], Array], Array], values: int) -> np.ndarray:
        """The sum of `term(gaps, weights)` over pieces of the list.

        `gaps` yields each later member's rows less the first member's; on a GPU several members
        come at once, as (members, tuples, d). `term` works out about `values` numbers for each.
        """
        device, later = on_device(self.rows), len(self.members) - 1
        together = [slice(1, None)] if device and later > 1 else range(1, later + 1)

        def piece(part: slice) -> Array:
            origin = self.rows.take(self.members[0, part], axis=0)
            gaps = (self.rows.take(self.members[m, part], axis=0) - origin for m in together)
            return term(gaps, self.weights[part])

        cells = GROUP_CELLS // later if device else TUPLE_CELLS
        parts = spans(len(self.weights), max(64, cells // max(values, 2 * self.rows.shape[1])))
        shares = [
            parts[run] for run in spans(len(parts), -(-len(parts) // (1 if device else RUNS)))
        ]
        return to_host(reduce(add, parallel_map(lambda run: reduce(add, map(piece, run)), shares)))
