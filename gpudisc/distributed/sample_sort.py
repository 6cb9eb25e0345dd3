"""The statistics of one curve whose rows are spread over Dask workers, by a sample sort.

Cut points divide the scores into ranges of about equal size. Each chunk is split among the ranges,
a backend ranks each range, and the ranges' sums are merged in order. Rows that equal a cut point
are only counted, since a tie needs no more than its total in each class. A tie too large for one
range always becomes a cut point. KS and the average precision take a second such pass, in which
each range knows the weight above it.

Splitting N chunks straight into R ranges would take N × R tasks. So with more than `FAN_OUT`
ranges the split is made in rounds, like the digits of a radix sort.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import itemgetter, or_
from typing import Any, TypeAlias

import numpy as np

from gpudisc.backends.shared.ordering import ClassPlacements, PlacementSums
from gpudisc.backends.shared.resampling import CurveQuery, Reductions, Traces
from gpudisc.distributed.graphs import Graph, Key
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.scores import as_scores
from gpudisc.metrics.roc.measures import AveragePrecision, KolmogorovSmirnov
from gpudisc.metrics.roc.ranked import rank

RANGE_ROWS = 2**21  # 16 MB of scores; ranking them takes about three times that
WEIGHTED_RANGE_ROWS = 2**19  # these need row numbers, placements and products besides
FEWEST_RANGES = 8  # unless there are fewer chunks
FAN_OUT = 16
PROBES = 128  # scores sampled for each range, which sets its size to about a tenth

# One class's scores, counts and sampling weights. Dask knows the size of tuples of arrays, and so
# when to spill them to disk.
Rows: TypeAlias = tuple[np.ndarray, np.ndarray | None, np.ndarray | None]
Piece: TypeAlias = tuple[Rows, ...]  # the negatives and the positives


def probe(scores: np.ndarray, seed: int) -> np.ndarray:
    """A chunk's share of the sample that sets the cuts."""
    size = PROBES * math.ceil(len(scores) / WEIGHTED_RANGE_ROWS)
    return scores[np.random.default_rng(seed).integers(max(len(scores), 1), size=size)]


def cuts_between(probes: Sequence[np.ndarray], rows: Sequence[int], weighted: bool) -> np.ndarray:
    """Quantiles of the scores, from each chunk's probes and rows. A large tie appears often."""
    most = WEIGHTED_RANGE_ROWS if weighted else RANGE_ROWS
    ranges = max(math.ceil(sum(rows) / most), min(len(rows), FEWEST_RANGES))
    sizes = np.array([len(part) for part in probes])
    scores, shares = np.concatenate(probes), np.repeat(np.divide(rows, sizes), sizes)
    order = scores.argsort()
    reached = shares[order].cumsum()
    return scores[order[reached.searchsorted(np.arange(1, ranges) * (reached[-1] / ranges))]]


def slots_of(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Slot 2r is range r, and slot 2r + 1 the tie at cut r, the first of any equal cuts."""
    before = cuts.searchsorted(scores)
    return 2 * before + (cuts.searchsorted(scores, "right") > before)


def by_slot(
    graph: Graph,
    pieces: list[Key],
    cuts: np.ndarray,
    of_range: Callable[[int, Sample, np.ndarray], Any],
    span: range | None = None,
) -> Key:
    """For each slot with rows: `of_range(slot, sample, scores)`, or the placement sums of a tie.

    The rows in `pieces` all lie in that `span` of the ranges.
    """
    span = range(len(cuts) + 1) if span is None else span
    if len(span) == 1:
        return graph.add("rank", partial(_in_range, of_range, 2 * span.start), *pieces)
    rounds = next(k for k in range(1, 64) if FAN_OUT**k >= len(span))
    ways = next(k for k in range(2, FAN_OUT + 1) if k**rounds >= len(span))
    edges = [span.start + len(span) * way // ways for way in range(ways + 1)]
    coarse = cuts[np.array(edges[1:-1]) - 1]
    # Pieces far apart go together, so that rows already in order of score are spread evenly.
    splitters = min(len(pieces), len(span))
    split = [
        graph.add("split", partial(_split, coarse), *pieces[k::splitters]) for k in range(splitters)
    ]
    found = []
    for way in range(ways):
        if not (0 < way < ways - 1 and coarse[way - 1] == coarse[way]):
            own = [graph.add("piece", itemgetter(way), part) for part in split]
            found.append(by_slot(graph, own, cuts, of_range, range(edges[way], edges[way + 1])))
    ties = graph.sum([graph.add("ties", itemgetter(ways), part) for part in split])
    return graph.add("join", partial(_gathered, slots_of(coarse, cuts).tolist()), ties, *found)


def _together(parts: Sequence[Rows]) -> Any:
    columns: Any = zip(*parts, strict=True)
    return tuple(None if column[0] is None else np.concatenate(column) for column in columns)


def _split(cuts: np.ndarray, *pieces: Piece) -> tuple[Any, ...]:
    """A piece for each range, and last the `_totals` of each class at each cut."""
    distinct = np.concatenate([[True], cuts[1:] != cuts[:-1]])
    by_class, ties = [], np.zeros((len(cuts), 2, 3))
    for k, parts in enumerate(zip(*pieces, strict=True)):
        rows = _in_order(_together(parts))
        firsts, ends = (rows[0].searchsorted(cuts, side) for side in ("left", "right"))
        spans = map(slice, [0, *ends], [*firsts, None])
        by_class.append([_copied(rows, span) for span in spans])
        for cut in distinct.nonzero()[0]:
            ties[cut, k] = _totals(rows, firsts[cut], ends[cut])
    return *zip(*by_class, strict=True), ties


def _in_order(rows: Any) -> Any:
    if rows[1] is None and rows[2] is None:
        rows[0].sort()
        return rows
    return _copied(rows, rows[0].argsort())


def _copied(rows: Rows, which: Any) -> Any:
    """A view would keep the whole chunk in memory for as long as any piece of it."""
    return tuple(None if column is None else np.array(column[which]) for column in rows)


def _totals(rows: Rows, start: int, stop: int) -> tuple[float, float, float]:
    """The count, weight and square of a `ClassPlacements`."""
    _, counts, sampling = (None if column is None else column[start:stop] for column in rows)
    count = stop - start if counts is None else counts.sum()
    if sampling is None:
        return count, count, count
    weights = sampling if counts is None else counts * sampling
    return count, weights.sum(), float(weights @ sampling)


def _in_range(of_range: Callable[..., Any], slot: int, *pieces: Piece) -> dict[int, Any]:
    negatives, positives = zip(*pieces, strict=True)
    scores, counts, sampling = _together(negatives + positives)
    if not len(scores):
        return {}
    codes = np.ones(len(scores), np.uint8)
    codes[: sum(len(rows[0]) for rows in negatives)] = 0
    return {
        slot: of_range(
            slot, Sample(np.arange(2), codes, len(codes), None, counts, sampling), scores
        )
    }


def sums_of(
    lower: bool, backend: str, slot: int, sample: Sample, scores: np.ndarray
) -> PlacementSums:
    return rank(sample, as_scores(scores, "score", len(scores)), lower, backend).sums


def curve_of(
    weights: np.ndarray, lower: bool, backend: str, slot: int, sample: Sample, scores: np.ndarray
) -> np.ndarray:
    """A range's share of the whole curve, given the `slot_weights`: see `_along`."""
    traces = rank(sample, as_scores(scores, "score", len(scores)), lower, backend).traces
    fp, tp = weight_before(weights, not lower)[slot]
    return _along(Traces(traces.fp + fp, traces.tp + tp), weights.sum(axis=0))


def _along(traces: Traces, totals: np.ndarray) -> np.ndarray:
    """The greatest |TPR − FPR| on a stretch of the curve, and its part of the average precision."""
    gain, cost = 1 / totals[::-1]
    request = CurveQuery(precision=True, objectives=((gain, cost), (-gain, -cost)))
    found = Reductions.zeros(1, 1, request)
    traces.reduce(request, found, 0)
    found.totals[:] = totals
    return np.array(
        [measure(found).item() for measure in (KolmogorovSmirnov(), AveragePrecision())]
    )


def joined_curve(found: Mapping[int, Any], weights: np.ndarray, lower: bool) -> tuple[float, float]:
    """KS and the average precision, from `by_slot` with `curve_of`."""
    above, parts = weight_before(weights, not lower), []
    for slot, part in sorted(found.items()):
        if slot % 2:
            fp, tp = np.column_stack([above[slot], above[slot] + weights[slot]])
            part = _along(Traces(fp[None], tp[None]), weights.sum(axis=0))
        parts.append(part)
    ks, precision = np.transpose(parts)
    return float(ks.max()), min(float(precision.sum()), 1.0)


def slot_weights(sums: Mapping[int, PlacementSums], slots: int) -> np.ndarray:
    """Each class's weight in each slot, of shape (slots, 2)."""
    weights = np.zeros((slots, 2))
    for slot, own in sums.items():
        weights[slot] = own.negative.weight, own.positive.weight
    return weights


def weight_before(weights: np.ndarray, falling: bool) -> np.ndarray:
    """For each slot, the `slot_weights` of the lower scores or, if `falling`, of the higher."""
    step = -1 if falling else 1
    return np.concatenate([np.zeros((1, 2)), weights[::step][:-1].cumsum(axis=0)])[::step]


def _tied(negative: list[float], positive: list[float]) -> PlacementSums:
    """The sums of rows that share one score, each of which outranks half of the other class."""
    return PlacementSums(
        ClassPlacements(negative[0], negative[1], negative[2], positive[1] / 2, 0.0),
        ClassPlacements(positive[0], positive[1], positive[2], negative[1] / 2, 0.0),
        negative[1] * positive[1] / 2,
    )


def _gathered(slots: list[int], ties: np.ndarray, *found: dict[int, Any]) -> dict[int, Any]:
    tied = {s: _tied(*tie.tolist()) for s, tie in zip(slots, ties, strict=True) if tie.any()}
    return reduce(or_, found, tied)


def joined(sums: Mapping[int, PlacementSums], lower: bool) -> PlacementSums:
    """The sums of all rows, from `by_slot` with `sums_of`."""
    return reduce(PlacementSums.below, (sums[slot] for slot in sorted(sums, reverse=lower)))
