"""Many segments ranked at once: sort by segment and score, and sum over the distinct scores."""

from typing import Any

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
        words = segments.segment.take(order).astype(np.int64) << 32 | np.arange(order.shape[1])
        words.sort()
        order = _along_rows(order, words & 0xFFFFFFFF)
    return order, _along_rows(scores, order)


def _along_rows(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`take_along_axis`, which is several times slower than `take` on one row."""
    return values[0].take(order) if len(values) == 1 else np.take_along_axis(values, order, 1)


def _running_totals(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The sum of its segment's values up to and with each value.

    One cumulative sum serves all segments. Each segment's values are first rounded to integers on
    its own scale, whose sums are exact even where they wrap, so none disturbs the next.
    """
    if len(starts) == 1:
        return values.cumsum()
    exponents = np.maximum(np.frexp(np.add.reduceat(values, starts))[1] - 62, -1074)
    unit = np.ldexp(1.0, exponents).repeat(lengths)
    whole = np.rint(values / unit).astype(np.int64)
    through = whole.cumsum()
    through -= (through[starts] - whole[starts]).repeat(lengths)
    return through * unit


def _rank(
    segments: Segments,
    columns: slice,
    wanted: Wanted,
    planes: np.ndarray,
    placements: np.ndarray | None,
) -> None:
    order, scores = _order(segments, columns)

    def ranked(values: np.ndarray | None) -> Any:
        if values is None:
            return 1.0
        versions = segments.version_of(values, columns)
        own = values[versions[0]][None] if versions[0] == versions[-1] else values[versions]
        return _along_rows(own, order).ravel()

    positive, counts, sampling = map(
        ranked, (segments.positive, segments.counts, segments.sampling)
    )
    opens, present = np.zeros(order.shape[1], bool), np.zeros(1, int)
    opens[0] = True
    if segments.segment is not None:
        segment = segments.segment.take(order[0])
        opens[1:] = segment[1:] != segment[:-1]
        present = segment[opens]
    rises = np.tile(opens, (len(order), 1))
    firsts = np.flatnonzero(rises)
    rises[:, 1:] |= scores[:, 1:] != scores[:, :-1]
    # A step is a run of rows that tie. `firsts` are each segment's first row, and `starts` its
    # first step.
    step = None if rises.all() else rises.cumsum() - 1
    starts = firsts if step is None else step[firsts]
    lengths = np.diff(starts, append=np.count_nonzero(rises))

    def by_class(values: Any) -> np.ndarray:
        parts = np.empty((2, len(positive)))
        np.subtract(values, np.multiply(values, positive, out=parts[1]), out=parts[0])
        return parts

    def keep(plane: int, sums: np.ndarray) -> None:
        sums = sums.reshape(-1, len(order), len(present))
        planes[plane : plane + len(sums), columns, present] = sums

    tied = by_class(sampling if segments.counts is None else counts * sampling)
    if step is not None:
        tied = np.array([np.bincount(step, weights) for weights in tied])
    through = [_running_totals(weights, starts, lengths) for weights in tied]
    totals = np.add.reduceat(tied, starts, axis=1)
    if wanted.curve:
        last = starts + lengths - 1
        fp, tp = (t[last].repeat(lengths) - t + own for t, own in zip(through, tied, strict=True))
        negatives, positives = totals.repeat(lengths, axis=1)
        keep(KS, np.maximum.reduceat(abs(tp / positives - fp / negatives), starts))
        keep(PRECISION, np.add.reduceat(np.where(tp > 0, tied[1] * tp / (tp + fp), 0), starts))
    middle = through
    for total, own in zip(middle, tied, strict=True):
        total -= own / 2
    wins, pairs = np.add.reduceat(tied[1] * middle[0], starts), totals[0] * totals[1]
    keep(WEIGHT, totals)
    keep(WINS, wins)
    if not (wanted.spread or wanted.placements):
        return
    placed = np.where(positive, *(middle if step is None else (m.take(step) for m in middle)))
    if placements is not None:
        rows = order if len(order) == 1 else order + order.shape[1] * np.arange(len(order))[:, None]
        placements[columns].reshape(-1)[rows.ravel()] = placed
    if wanted.spread:
        sizes = np.diff(firsts, append=len(placed))
        means = (np.array([wins, pairs - wins]) / totals[::-1]).repeat(sizes, axis=1)
        influences = sampling * (placed - np.where(positive, *means)) / pairs.repeat(sizes)
        for plane, values in (COUNT, sampling > 0), (SQUARE, sampling**2), (SCATTER, influences**2):
            keep(plane, np.add.reduceat(by_class(counts * values), firsts, axis=1))
