"""Many segments ranked at once, a block of rows at a time, on the thread pool.

A *block* is what one task ranks in cache: several short columns, or one bucket of a long column.

    pack   each row's segment, leading key bits, place and class into one word
    sort   the words with `np.sort`, which is a SIMD sort
    walk   each segment's rows from the lowest rank up

A long column is first dealt into buckets. A bucket holds whole segments, or else one range of the
scores of a large segment. Such a *part* is walked twice: first for its own weights and wins, and
then again, knowing those of the other parts. The work is cut by the data alone, so no result
depends on the number of threads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from gpudisc.backends.numba.ranking import segment_kernels as kernels
from gpudisc.backends.numba.ranking.keys import encoding, key_range, key_type, to_key
from gpudisc.backends.numba.tasks import read_only
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.segments import KS, WEIGHT, WINS, Segments, SegmentSums, Wanted
from gpudisc.inputs.arrays import to_device_of, to_host
from gpudisc.threads import parallel_map, spans

BLOCK_CELLS = 1 << 15  # scores in a block, whose keys and words then stay in the L2 cache
LONGEST_WHOLE = 1 << 17  # rows of a column that is ranked without being dealt
MOST_BUCKETS = 1024  # so that the lines being written stay in cache
OVERSAMPLING = 16  # sampled rows for each bucket: sizes then vary by about a quarter
LARGE = 4  # buckets' worth of rows, from which a segment is cut into parts
STRETCHES = 64  # of rows that are dealt side by side

_ALONE = np.empty(0)  # the context of segments that are whole


@dataclass(frozen=True)
class _Block:
    """The arguments of the kernels. An optional array that is absent has no columns."""

    keys: np.ndarray  # (columns, rows) int64: its own copy of the scores' bits, until `sort`
    cells: np.ndarray  # (versions, rows) int32: twice the segment, plus 1 for a positive
    counts: np.ndarray  # (versions, rows)
    sampling: np.ndarray  # (versions, rows)
    versions: np.ndarray  # (3, columns): each column's row of the last three
    segments: range  # those that may occur

    def sort(self, dtype: np.dtype, reverse: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
        """The sorted words, and their layout: see `segment_kernels`."""
        words = np.empty(self.keys.shape, np.uint64)
        place_bits = self.keys.shape[1].bit_length() + 1
        layout = self.segments.start, 63 - (len(self.segments) - 1).bit_length(), place_bits
        code = encoding(dtype, False)[0], key_range(dtype, False)[1], -reverse.astype(np.int64)
        if not kernels.pack(self.keys, *code, self.cells, self.versions, layout, words):
            raise NotFinite
        words.sort()
        return words, layout

    def walk(
        self,
        ranked: tuple[np.ndarray, tuple[int, ...]],
        wanted: Wanted,
        planes: np.ndarray,
        origin: tuple[int, int],
        placements: np.ndarray | None = None,
        context: np.ndarray = _ALONE,
    ) -> None:
        """Fill that block of `planes`. By default, any placements take the place of the keys."""
        rows = self.keys.shape[1]
        placements = self.keys.view(float) if placements is None else placements
        scratch = np.empty((2, rows + 1)), np.empty(rows, np.uint32)
        given = self.keys, self.counts, self.sampling, self.versions, context
        asked = wanted.curve, wanted.spread, wanted.placements
        kernels.walk(*ranked, *given, asked, *scratch, origin, planes, placements)


def rank_segments(segments: Segments, wanted: Wanted) -> SegmentSums:
    given, segments = segments.scores, segments.moved(to_host)
    columns, rows = segments.scores.shape
    planes = np.zeros((wanted.planes, columns, segments.n_segments))
    placements = np.empty((columns, rows * wanted.placements))

    def rank_whole(part: slice) -> None:
        block = _whole_columns(segments, part)
        ranked = block.sort(segments.scores.dtype, segments.reversed_in(part))
        block.walk(ranked, wanted, planes, (part.start, 0), placements[part])

    if rows <= LONGEST_WHOLE:
        parallel_map(rank_whole, spans(columns, max(1, 2 * BLOCK_CELLS // rows)))
    else:
        for column in range(columns):
            _rank_long(segments.column(column), wanted, planes, placements, column)
    return SegmentSums(planes, to_device_of(given, placements) if wanted.placements else None)


def _whole_columns(segments: Segments, columns: slice) -> _Block:
    arrays, versions = [], np.zeros((3, columns.stop - columns.start), np.int64)
    for k, values in enumerate([segments.positive, segments.counts, segments.sampling]):
        if values is None:
            arrays.append(np.empty((1, 0)))
        else:
            used = segments.version_of(values, columns)
            arrays.append(values[used[0] : used[-1] + 1])
            versions[k] = used - used[0]
    cells = arrays[0].astype(np.int32, "C")
    if segments.segment is not None:
        cells += 2 * segments.segment.astype(np.int32)
    keys = segments.scores[columns].view(key_type(segments.scores.dtype)).astype(np.int64, "C")
    weights = read_only(arrays[1]), read_only(arrays[2])
    return _Block(keys, cells, *weights, versions, range(segments.n_segments))


def _rank_long(
    segments: Segments, wanted: Wanted, planes: np.ndarray, placements: np.ndarray, column: int
) -> None:
    """One long column, whose results go to that column of `planes` and `placements`."""
    buckets, collect = _dealt(segments)
    dtype, reverse = segments.scores.dtype, segments.reversed_in(slice(0, 1))
    large: list[list[int]] = []  # the buckets of each segment that has several
    for _, same in groupby(range(len(buckets)), lambda b: buckets[b].segments):
        if len(parts := list(same)) > 1:
            large.append(parts)
    of_parts = {b: np.zeros((len(planes), 1, 1)) for parts in large for b in parts}
    again = wanted != Wanted()
    kept, contexts = {}, {}

    def walk_first(b: int) -> None:
        ranked = buckets[b].sort(dtype, reverse)
        if b not in of_parts:
            buckets[b].walk(ranked, wanted, planes, (column, 0))
            return
        buckets[b].walk(ranked, Wanted(), of_parts[b], (0, -buckets[b].segments.start))
        kept[b] = ranked if again else None

    def walk_again(b: int) -> None:
        origin = 0, -buckets[b].segments.start
        buckets[b].walk(kept.pop(b), wanted, of_parts[b], origin, context=contexts[b])

    # The longest go first, so that the threads end together.
    parallel_map(walk_first, sorted(range(len(buckets)), key=lambda b: -buckets[b].keys.size))
    wins = []
    for parts in large:
        sums = np.array([of_parts[b].ravel() for b in parts])
        weights, none = sums[:, WEIGHT : WEIGHT + 2], np.zeros((1, 2))
        below = np.concatenate([none, weights[:-1].cumsum(axis=0)])
        above = np.concatenate([weights[:0:-1].cumsum(axis=0)[::-1], none])
        wins.append((sums[:, WINS] + weights[:, 1] * below[:, 0]).sum())
        context = np.column_stack([below, above, np.full(len(parts), wins[-1])])
        contexts.update(zip(parts, context, strict=True))
    if again:
        parallel_map(walk_again, list(of_parts))
    for parts, total in zip(large, wins, strict=True):
        sums = np.array([of_parts[b].ravel() for b in parts])
        joined = planes[:, column, buckets[parts[0]].segments.start]
        joined[:], joined[WINS] = sums.sum(axis=0), total
        if wanted.curve:
            joined[KS] = sums[:, KS].max()
    if wanted.placements:
        collect(placements[column])


def _dealt(segments: Segments) -> tuple[list[_Block], Callable[[np.ndarray], Any]]:
    """The buckets of one column that hold any rows, in order of segment and then of rank.

    Two passes over stretches of rows run on the pool: the first notes each row's bucket and
    counts, and the second moves the rows. With the buckets comes a function that puts their
    placements back in the rows' order.
    """
    dtype, n = segments.scores.dtype, segments.scores.shape[1]
    bits, code = segments.scores[0].view(key_type(dtype)), encoding(dtype, bool(segments.reverse))
    segment = np.broadcast_to(np.int32(0), n) if segments.segment is None else segments.segment
    cut_segments, cut_keys = _cuts(bits, code, segment)
    # For each segment, the cuts before its first row and before its last.
    inner = cut_keys > np.iinfo(np.int64).min
    windows = np.zeros((segments.n_segments + 1, 2), np.uint16)
    np.add.at(windows, (cut_segments + inner, 0), 1)
    np.add.at(windows, (cut_segments, 1), 1)
    windows = windows.cumsum(axis=0, dtype=np.uint16)
    levels = int((windows[:, 1] - windows[:, 0]).max()).bit_length()
    search = code, windows, levels, np.pad(cut_keys, (0, 1 << levels))
    bucket_of = np.empty(n, np.uint16)
    stretches = spans(n, min(max(-(-n // STRETCHES), BLOCK_CELLS), 1 << 20))

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return read_only(bits[rows].astype(np.int64, copy=False)), read_only(
            segment[rows].astype(np.int32, copy=False)
        )

    def count(rows: slice) -> np.ndarray:
        sizes = np.zeros(len(cut_keys) + 1, np.int64)
        kernels.classify(*read(rows), *search, bucket_of[rows], sizes)
        return sizes

    sizes = np.array(parallel_map(count, stretches))
    # Rows lie in memory by bucket, and within it by stretch.
    starts = (sizes.T.cumsum().reshape(sizes.T.shape) - sizes.T).T.copy()
    bounds = [*starts[0].tolist(), n]
    weights = [np.empty(0) if w is None else w[0] for w in (segments.counts, segments.sampling)]
    keys, cells = np.empty(n, np.int64), np.empty(n, np.int32)
    counts, sampling = (np.empty(len(values)) for values in weights)

    def deal(k: int) -> None:
        rows = stretches[k]
        source = (
            *read(rows),
            *(read_only(values[rows]) for values in (segments.positive[0], *weights)),
        )
        kernels.deal(*source, bucket_of[rows], starts[k].copy(), keys, cells, counts, sampling)

    def collect(out: np.ndarray, k: int) -> None:
        kernels.collect(keys.view(float), bucket_of[stretches[k]], starts[k], out[stretches[k]])

    parallel_map(deal, range(len(stretches)))
    firsts = [0, *cut_segments.tolist()]
    stops = [*(cut_segments + inner).tolist(), segments.n_segments]
    versions, buckets = np.zeros((3, 1), np.int64), []
    for start, stop, held in zip(bounds, bounds[1:], map(range, firsts, stops), strict=False):
        if start < stop:
            own = keys, cells, read_only(counts), read_only(sampling)
            rows = (values[None, start:stop] for values in own)
            buckets.append(_Block(*rows, versions, held))
    return buckets, lambda out: parallel_map(partial(collect, out), range(len(stretches)))


def _cuts(
    bits: np.ndarray, code: tuple[int, int], segment: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The segment and key at which each bucket but the first starts, from a sample's quantiles."""
    n_buckets = min(len(bits) // BLOCK_CELLS, MOST_BUCKETS)
    golden = np.arange(n_buckets * OVERSAMPLING) * 0.6180339887498949  # in step with no period
    rows = ((golden - np.floor(golden)) * len(bits)).astype(np.intp)
    keys, sampled = to_key(bits[rows].astype(np.int64), code), segment[rows].astype(np.int64)
    chosen = np.lexsort((keys, sampled))[OVERSAMPLING // 2 :: OVERSAMPLING]
    least, cuts = np.iinfo(np.int64).min, set()
    pairs = zip(sampled[chosen].tolist(), keys[chosen].tolist(), strict=True)
    for number, same in groupby(pairs, lambda pair: pair[0]):
        cuts.add((number, least))
        if len(within := list(same)) >= LARGE:
            cuts.update([*within, (number + 1, least)])
    ordered = np.array(sorted(cuts), np.int64)
    return ordered[:, 0].copy(), ordered[:, 1].copy()
