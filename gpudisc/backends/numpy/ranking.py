"""Orderings by `np.sort`, and placements by binary search."""

import numpy as np

from gpudisc.backends.ordering import Ordering, PlacementSums, Table, sorted_weights
from gpudisc.backends.protocol import NotFinite
from gpudisc.inputs.arrays import Array, to_host


def flipped(values: np.ndarray) -> np.ndarray:
    """The values in the opposite order, exactly; flipping twice gives them back."""
    return -values if values.dtype.kind == "f" else ~values


def rank(scores: Array, positive: Array, reverse: bool, rows: bool) -> Ordering:
    scores, positive = to_host(scores), to_host(positive)
    keys, numbers = [], []
    for members in (~positive).nonzero()[0], positive.nonzero()[0]:
        part = flipped(scores[members]) if reverse else scores[members]
        if rows:
            order = part.argsort()
            part = part[order]
            numbers.append(members[order])
        else:
            part.sort()
        if len(part) and part[-1] != part[-1]:  # NaN sorts last
            raise NotFinite
        keys.append(part)
    kept = (numbers[0], numbers[1]) if rows else None
    return Ordering((keys[0], keys[1]), kept, scores.dtype, reverse)


def _placements(keys: Array, others: Array, weights: Array | None = None) -> Array:
    below, through = others.searchsorted(keys, "left"), others.searchsorted(keys, "right")
    if weights is None:
        return (below + through) / 2
    cumulative = np.concatenate([[0], weights.cumsum()])
    return (cumulative[below] + cumulative[through]) / 2


def placement_sums(ordering: Ordering) -> PlacementSums:
    negatives, positives = ordering.keys
    placed = _placements(negatives, positives), _placements(positives, negatives)
    low, high = (float(np.square(u - u.sum() / max(len(u), 1)).sum()) for u in placed)
    wins = float(placed[1].sum())
    return PlacementSums.of_rows(len(negatives), len(positives), wins, (low, high))


def placements(ordering: Ordering, weights: Array | None) -> Array:
    assert ordering.rows is not None
    keys = ordering.keys
    ranked = (None, None) if weights is None else sorted_weights(ordering, weights)
    result = np.empty(len(keys[0]) + len(keys[1]))
    for own, other in (0, 1), (1, 0):
        result[ordering.rows[own]] = _placements(keys[own], keys[other], ranked[other])
    return result


def table(ordering: Ordering) -> Table:
    merged = np.sort(np.concatenate(ordering.keys))
    first = np.ones(len(merged), bool)
    first[1:] = merged[1:] != merged[:-1]
    distinct = merged[first]
    negatives, positives = (len(k) - k.searchsorted(distinct)[::-1] for k in ordering.keys)
    scores = flipped(distinct) if ordering.reverse else distinct
    return Table(scores[::-1].copy(), negatives, positives)
