"""Orderings by `np.sort`, and placements by binary search."""

import numpy as np

from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.ordering import (
    CumulativeCounts,
    Ordering,
    PlacementSums,
    sorted_weights,
)
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import spans

CHUNK = 1 << 15  # rows at a time, so that no temporary is as long as the scores


def flipped(values: np.ndarray) -> np.ndarray:
    """The values in the opposite order, exactly; flipping twice gives them back."""
    return -values if values.dtype.kind == "f" else ~values


def rank(scores: Array, positive: Array, reverse: bool, rows: bool) -> Ordering:
    scores, positive = to_host(scores), to_host(positive)
    keys, numbers = [], []
    for members in ~positive, positive:
        part = _select(scores, members, reverse)
        if rows:
            order = part.argsort()
            part = part[order]
            numbers.append(members.nonzero()[0][order])
        else:
            part.sort()
        if len(part) and part[-1] != part[-1]:  # NaN sorts last
            raise NotFinite
        keys.append(part)
    kept = (numbers[0], numbers[1]) if rows else None
    return Ordering((keys[0], keys[1]), kept, scores.dtype, reverse)


def _select(scores: np.ndarray, members: np.ndarray, reverse: bool) -> np.ndarray:
    """By row numbers, which is several times faster than by a mask that looks random."""
    if len(scores) <= CHUNK:
        chosen = scores[members.nonzero()[0]]
        return flipped(chosen) if reverse else chosen
    part = np.empty(np.count_nonzero(members), scores.dtype)
    filled = 0
    for span in spans(len(scores), CHUNK):
        chosen = scores[span][members[span].nonzero()[0]]
        part[filled : filled + len(chosen)] = flipped(chosen) if reverse else chosen
        filled += len(chosen)
    return part


def _placements(keys: Array, others: Array, weights: Array | None = None) -> Array:
    below = through = others.searchsorted(keys)
    if len(others) and np.count_nonzero(others.take(below, mode="clip") == keys):
        through = others.searchsorted(keys, "right")
    if weights is None:
        return (below + through) / 2
    cumulative = np.concatenate([[0], weights.cumsum()])
    return (cumulative[below] + cumulative[through]) / 2


def _total_and_scatter(keys: Array, others: Array) -> tuple[float, float]:
    """The sum of the placements of `keys`, and their scatter."""
    total, scatter = 0, 0.0  # totals are doubled, so that the gaps between means are exact
    for span in spans(len(keys), CHUNK):
        placed = _placements(keys[span], others)
        n, before, part = len(placed), span.start, int(2 * np.add.reduce(placed))
        placed -= part / (2 * n)
        scatter += float(np.add.reduce(placed * placed))
        if before:
            scatter += (part * before - total * n) ** 2 / (4 * before * n * (before + n))
        total += part
    return total / 2, scatter


def placement_sums(ordering: Ordering) -> PlacementSums:
    negatives, positives = ordering.keys
    (_, low), (wins, high) = (
        _total_and_scatter(negatives, positives),
        _total_and_scatter(positives, negatives),
    )
    return PlacementSums.of_rows(len(negatives), len(positives), wins, (low, high))


def placements(ordering: Ordering, weights: Array | None) -> Array:
    assert ordering.rows is not None
    keys = ordering.keys
    ranked = (None, None) if weights is None else sorted_weights(ordering, weights)
    result = np.empty(len(keys[0]) + len(keys[1]))
    for own, other in (0, 1), (1, 0):
        result[ordering.rows[own]] = _placements(keys[own], keys[other], ranked[other])
    return result


def table(ordering: Ordering) -> CumulativeCounts:
    """Merges the classes by finding the places of the rarer one's keys."""
    rare = int(len(ordering.keys[1]) < len(ordering.keys[0]))
    few, many = ordering.keys[rare], ordering.keys[1 - rare]
    is_rare = np.zeros(len(few) + len(many), bool)
    places = many.searchsorted(few) + np.arange(len(few))
    is_rare[places] = True
    merged = np.empty(len(is_rare), few.dtype)
    merged[places], merged[~is_rare] = few, many
    falling, last = merged[::-1], np.ones(len(merged), bool)
    np.not_equal(falling[:-1], falling[1:], out=last[:-1])
    ends = last.nonzero()[0]
    scores, own = falling[ends], is_rare[::-1].cumsum()[ends]
    ends += 1
    ends -= own
    counts = (ends, own) if rare else (own, ends)
    return CumulativeCounts(flipped(scores) if ordering.reverse else scores, *counts)
