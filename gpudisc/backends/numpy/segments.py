"""Many segments ranked at once: sort by segment and score, and sum over the distinct scores."""

import numpy as np

from gpudisc.backends.numpy.ranking import flipped
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.segments import (
    COUNT,
    KS,
    PRECISION,
    SCATTER,
    SQUARE,
    WEIGHT,
    WINS,
    Segments,
    SegmentSums,
    Wanted,
)
from gpudisc.inputs.arrays import to_device_of, to_host
from gpudisc.threads import spans

BATCH_CELLS = 2**16  # scores at a time, unless one column has more


def rank_segments(segments: Segments, wanted: Wanted) -> SegmentSums:
    given, segments = segments.scores, segments.moved(to_host)
    columns, rows = segments.scores.shape
    planes = np.zeros((wanted.planes, columns, segments.n_segments))
    placements = np.empty((columns, rows)) if wanted.placements else None
    for part in spans(columns, max(1, BATCH_CELLS // rows)):
        with np.errstate(invalid="ignore", divide="ignore"):  # where a class is absent
            _rank(segments, part, wanted, planes, placements)
    return SegmentSums(planes, to_device_of(given, placements))


def _order(segments: Segments, columns: slice) -> tuple[np.ndarray, np.ndarray]:
    """Each column's rows by segment and then by rank, and their scores in that order."""
    scores = np.array(segments.scores[columns], order="C")
    if (scores != scores).any():
        raise NotFinite
    reverse = segments.reversed_in(columns)
    scores[reverse] = flipped(scores[reverse])
    order = scores.argsort()
    if segments.segment is not None:
        # A plain sort of segment and rank in one word is far quicker than a stable `argsort`.
        words = segments.segment[order].astype(np.int64) << 32 | np.arange(order.shape[1])
        words.sort()
        order = np.take_along_axis(order, words & 0xFFFFFFFF, 1)
    return order, np.take_along_axis(scores, order, 1)


def _running_totals(values: np.ndarray, starts: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """The sum of its segment's earlier values, before each value.

    One cumulative sum serves all segments. Each segment's values are first rounded to integers on
    its own scale, whose sums are exact even where they wrap, so none disturbs the next.
    """
    unit = np.ldexp(1.0, np.maximum(np.frexp(np.add.reduceat(values, starts))[1] - 62, -1074))[
        owner
    ]
    whole = np.rint(values / unit).astype(np.int64)
    before = whole.cumsum() - whole
    return (before - before[starts][owner]) * unit


def _rank(
    segments: Segments,
    columns: slice,
    wanted: Wanted,
    planes: np.ndarray,
    placements: np.ndarray | None,
) -> None:
    order, scores = _order(segments, columns)

    def ranked(values: np.ndarray | None) -> np.ndarray:
        if values is None:
            return np.ones(order.size)
        return values[segments.version_of(values, columns)[:, None], order].ravel()

    positive, counts, sampling = map(
        ranked, (segments.positive, segments.counts, segments.sampling)
    )
    segment = np.zeros(order.shape[1], int) if segments.segment is None else segments.segment
    segment = segment[order[0]]
    opens = np.concatenate([[True], segment[1:] != segment[:-1]])
    rises = np.tile(opens, (len(order), 1))
    rises[:, 1:] |= scores[:, 1:] != scores[:, :-1]
    # Each row has a step, its distinct score, and each step has an owner, its segment.
    step = rises.cumsum() - 1
    starts = step[np.tile(opens, len(order))]
    owner = np.repeat(np.arange(len(starts)), np.diff(starts, append=step[-1] + 1))

    def by_class(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
        size = cells[-1] + 1
        return np.bincount(cells + size * positive, values, 2 * size).reshape(2, size)

    def keep(plane: int, sums: np.ndarray) -> None:
        sums = sums.reshape(-1, len(order), len(starts) // len(order))
        planes[plane : plane + len(sums), columns, segment[opens]] = sums

    tied = by_class(step, counts * sampling)
    below = np.array([_running_totals(weights, starts, owner) for weights in tied])
    totals = np.add.reduceat(tied, starts, axis=1)
    middle = below + tied / 2
    wins, pairs = np.add.reduceat(tied[1] * middle[0], starts), totals[0] * totals[1]
    keep(WEIGHT, totals)
    keep(WINS, wins)
    if wanted.curve:
        last = np.append(starts[1:], len(owner))[owner] - 1
        fp, tp = below[:, last] - below + tied[:, last]
        keep(KS, np.maximum.reduceat(abs(tp / totals[1, owner] - fp / totals[0, owner]), starts))
        keep(PRECISION, np.add.reduceat(np.where(tp > 0, tied[1] * tp / (tp + fp), 0), starts))
    if not (wanted.spread or wanted.placements):
        return
    placed, own = np.where(positive, middle[0, step], middle[1, step]), owner[step]
    if placements is not None:
        np.put_along_axis(placements[columns], order, placed.reshape(order.shape), 1)
    if wanted.spread:
        means = np.array([pairs - wins, wins]) / totals
        squared = np.square(sampling * (placed - means[positive.astype(int), own]) / pairs[own])
        keep(COUNT, by_class(own, counts * (sampling > 0)))
        keep(SQUARE, by_class(own, counts * sampling * sampling))
        keep(SCATTER, by_class(own, counts * squared))
