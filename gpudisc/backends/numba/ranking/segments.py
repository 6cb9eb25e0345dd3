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

from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import TypeAlias

import numpy as np

from gpudisc.backends.numba.ranking import segment_kernels as kernels
from gpudisc.backends.numba.ranking.keys import Encoding, encoding, key_range, key_type, to_key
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
TASKS = 64  # that the work is cut into, to share evenly between many threads

_Sorted: TypeAlias = tuple[np.ndarray, tuple[int, ...]]  # words, and their layout
_ALONE = np.empty(0)  # the context of segments that are whole


@dataclass(frozen=True, eq=False)
class _Block:
    """The arguments of the kernels. An optional array that is absent has no columns."""

    keys: np.ndarray  # (columns, rows) int64: its own copy of the scores' bits, until `sort`
    cells: np.ndarray  # (versions, rows) int32: twice the segment, plus 1 for a positive
    counts: np.ndarray  # (versions, rows)
    sampling: np.ndarray  # (versions, rows)
    versions: np.ndarray  # (3, columns): each column's row of the last three
    segments: range  # those that may occur

    def sort(self, dtype: np.dtype, reverse: np.ndarray) -> _Sorted:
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
        ranked: _Sorted,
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
        # Short columns are sorted one at a time, so their block may be larger than the cache.
        cells = min(max(columns * rows // TASKS, BLOCK_CELLS), 4 * BLOCK_CELLS)
        parallel_map(rank_whole, spans(columns, max(1, cells // rows)))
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
    dealt = _Dealt(segments)
    buckets = dealt.buckets
    runs = (list(same) for _, same in groupby(buckets, lambda bucket: bucket.segments))
    large = [parts for parts in runs if len(parts) > 1]  # each large segment's
    sums = {part: np.zeros((len(planes), 1, 1)) for parts in large for part in parts}
    plain, reverse = Wanted(), segments.reversed_in(slice(0, 1))
    again = wanted != plain
    kept: dict[_Block, _Sorted] = {}
    contexts: dict[_Block, np.ndarray] = {}

    def walk_first(bucket: _Block) -> None:
        ranked = bucket.sort(segments.scores.dtype, reverse)
        if bucket not in sums:
            return bucket.walk(ranked, wanted, planes, (column, 0))
        bucket.walk(ranked, plain, sums[bucket], (0, -bucket.segments.start))
        if again:
            kept[bucket] = ranked

    def walk_again(part: _Block) -> None:
        origin = 0, -part.segments.start
        part.walk(kept.pop(part), wanted, sums[part], origin, context=contexts[part])

    # The longest go first, so that the threads end together.
    parallel_map(walk_first, sorted(buckets, key=lambda bucket: -bucket.keys.size))
    for parts in large:
        found = _contexts(np.array([sums[part].ravel() for part in parts]))
        contexts.update(zip(parts, found, strict=True))
    parallel_map(walk_again, list(kept))
    for parts in large:
        each = np.array([sums[part].ravel() for part in parts])
        joined = planes[:, column, parts[0].segments.start]
        joined[:], joined[WINS] = each.sum(axis=0), contexts[parts[0]][-1]
        if wanted.curve:
            joined[KS] = each[:, KS].max()
    if wanted.placements:
        dealt.collect(placements[column])


def _contexts(sums: np.ndarray) -> np.ndarray:
    """For each part of a segment: each class's weight below it and above it, and all the wins."""
    weights, none = sums[:, WEIGHT : WEIGHT + 2], np.zeros((1, 2))
    below = np.concatenate([none, weights[:-1].cumsum(axis=0)])
    above = np.concatenate([weights[:0:-1].cumsum(axis=0)[::-1], none])
    wins = (sums[:, WINS] + weights[:, 1] * below[:, 0]).sum()
    return np.column_stack([below, above, np.full(len(sums), wins)])


class _Dealt:
    """One column's rows in `buckets`, which are in order of segment and then of rank.

    Two passes over stretches of rows run on the pool: the first notes each row's bucket and
    counts, and the second moves the rows.
    """

    def __init__(self, segments: Segments) -> None:
        dtype, n = segments.scores.dtype, segments.scores.shape[1]
        code = encoding(dtype, bool(segments.reversed_in(slice(0, 1))[0]))
        self._bits = segments.scores[0].view(key_type(dtype))
        segment = segments.segment
        self._segment = np.broadcast_to(np.int32(0), n) if segment is None else segment
        self._stretches = spans(n, min(max(-(-n // TASKS), BLOCK_CELLS), 1 << 20))
        self._bucket_of, self._keys = np.empty(n, np.uint16), np.empty(n, np.int64)
        cut_segments, cut_keys = _cuts(self._bits, code, self._segment)
        # The first segment that starts after each cut, or at it.
        starting = cut_segments + (cut_keys > np.iinfo(np.int64).min)
        windows = np.empty((segments.n_segments, 2), np.uint16)
        for side, numbers in enumerate([starting, cut_segments]):
            windows[:, side] = np.bincount(numbers, minlength=len(windows) + 1)[:-1].cumsum()
        sizes = self._classify(code, windows, cut_keys)
        # Rows lie in memory by bucket, and within it by stretch.
        self._starts = (sizes.T.cumsum().reshape(sizes.T.shape) - sizes.T).T.copy()
        arrays, versions = self._deal(segments), np.zeros((3, 1), np.int64)
        held = map(range, [0, *cut_segments.tolist()], [*starting.tolist(), segments.n_segments])
        self.buckets = []
        for (start, stop), own in zip(pairwise([*self._starts[0].tolist(), n]), held, strict=True):
            if start < stop:
                keys, cells, counts, sampling = (values[None, start:stop] for values in arrays)
                self.buckets.append(_Block(keys, cells, counts, sampling, versions, own))

    def _read(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        bits = self._bits[rows].astype(np.int64, copy=False)
        return read_only(bits), read_only(self._segment[rows].astype(np.int32, copy=False))

    def _classify(self, code: Encoding, windows: np.ndarray, cut_keys: np.ndarray) -> np.ndarray:
        """The rows in each stretch and bucket."""
        levels = int((windows[:, 1] - windows[:, 0]).max()).bit_length()
        search = code, windows, levels, np.pad(cut_keys, (0, 1 << levels))

        def count(rows: slice) -> np.ndarray:
            sizes = np.zeros(len(cut_keys) + 1, np.int64)
            kernels.classify(*self._read(rows), *search, self._bucket_of[rows], sizes)
            return sizes

        return np.array(parallel_map(count, self._stretches))

    def _deal(self, segments: Segments) -> list[np.ndarray]:
        """The arrays of a `_Block` that have an entry for each row."""
        weights = [np.empty(0) if w is None else w[0] for w in (segments.counts, segments.sampling)]
        cells, moved = np.empty(len(self._keys), np.int32), [np.empty(len(w)) for w in weights]

        def deal(k: int) -> None:
            rows, cursors = self._stretches[k], self._starts[k].copy()
            others = (read_only(values[rows]) for values in (segments.positive[0], *weights))
            source = *self._read(rows), *others
            kernels.deal(*source, self._bucket_of[rows], cursors, self._keys, cells, *moved)

        parallel_map(deal, range(len(self._stretches)))
        return [self._keys, cells, *map(read_only, moved)]

    def collect(self, out: np.ndarray) -> None:
        """Put the buckets' placements back in the order of the rows."""

        def collect(k: int) -> None:
            rows, cursors = self._stretches[k], self._starts[k].copy()
            kernels.collect(self._keys.view(float), self._bucket_of[rows], cursors, out[rows])

        parallel_map(collect, range(len(self._stretches)))


def _cuts(bits: np.ndarray, code: Encoding, segment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
