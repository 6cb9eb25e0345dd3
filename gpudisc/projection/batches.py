"""Many directions at once in NumPy, in pieces of bounded size that the threads share."""

from collections.abc import Callable

import numpy as np

from gpudisc.threads import parallel_map, spans

PIECE_CELLS = 2**16  # projections in a piece: they and their temporaries stay in L2
GROUP_CELLS = 2**23  # 64 MB of projections, so that many directions share a read of long data
SPAN_ROWS = 2**13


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
