"""Exact weighted quantiles. Of a long column, only the values near them are sorted."""

from collections.abc import Callable

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import running_total
from gpudisc.inputs.stretches import is_long, over, summed_by

CELLS = 4096  # in the histogram: few enough for each stretch to have its own
SAMPLE = 2048  # rows from which the histogram's range is taken


def quantiles(values: Array, weights: Array | None, shares: np.ndarray) -> np.ndarray:
    """The least values at or below which lie those shares of the weight, on the host.

    The values are floats that are not negative, and the weights are positive.
    """
    if is_long(values):
        return _by_histogram(values, weights, shares)
    xp, depths = namespace(values), to_device_of(values, shares)
    if weights is None:
        return to_host(xp.sort(values)[(depths * len(values)).astype(np.int64)])
    order = values.argsort()
    reached = running_total(weights[order])[1:]
    return to_host(values[order[reached.searchsorted(depths * reached[-1])]])


def _by_histogram(values: np.ndarray, weights: np.ndarray | None, shares: np.ndarray) -> np.ndarray:
    """One pass finds the cell of a histogram that holds each quantile, and another its rows."""
    cells_of = _cell_numbers(values)
    mass = summed_by(cells_of, values, weights, CELLS)
    through = mass.cumsum()
    depths = shares * through[-1]
    cells, wanted = through.searchsorted(depths), np.zeros(CELLS, bool)
    wanted[cells] = True

    def pick(part: np.ndarray, w: np.ndarray | None) -> list[np.ndarray]:
        rows = wanted.take(cells_of(part), mode="clip").nonzero()[0]
        return [part[rows]] if w is None else [part[rows], w[rows]]

    near, *weighed = map(np.concatenate, zip(*over(pick, values, weights), strict=True))
    depths -= (mass * ~wanted).cumsum()[cells]
    if not weighed:
        near.sort()
        return near[np.ceil(depths).astype(np.intp) - 1]
    order = near.argsort()
    near, places = near[order], weighed[0][order].cumsum().searchsorted(depths)
    own = cells_of(near)  # rounding must not carry a quantile out of its cell
    return near[places.clip(own.searchsorted(cells), own.searchsorted(cells, "right") - 1)]


def _cell_numbers(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A rising function of a value. Cells are even in a float's bits, or roughly its logarithm."""
    kind = f"i{values.itemsize}"
    sample = np.sort(values[:: len(values) // SAMPLE | 1].view(kind))
    sample = sample[sample > 0]  # zero lies far below every other value's bits
    spared = len(sample) // 100
    low, high = sample[[spared, -1 - spared]].tolist() if len(sample) else (0, 0)
    shift = ((high - low) // (CELLS - 2)).bit_length()
    first = np.intp(low >> shift) - 1  # `clip` holds the lock while it checks a Python integer
    last = first + CELLS - 1

    def cells_of(part: np.ndarray) -> np.ndarray:
        cells = np.right_shift(part.view(kind), shift, dtype=np.intp)
        cells.clip(first, last, out=cells)
        cells -= first
        return cells

    return cells_of
