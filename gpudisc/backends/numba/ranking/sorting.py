"""Each class's scores sorted by a parallel sample sort.

1. The keys are dealt into buckets, by class and by range of value. The ranges are cut at a sample's
   quantiles, so the buckets are even whatever the distribution or the class balance, and small
   enough to be sorted in cache. One pass notes each row's range in a byte and counts, and a second
   moves the keys. Rows keep their order within a bucket.
2. Each bucket is sorted by `np.sort`, a SIMD sort several times faster than `argsort`. To carry
   row numbers along, each key's leading bits and its place in the bucket are packed into one word.
   A bucket spans a narrow range, so few bits are dropped, and an insertion sort corrects the few
   keys that differ in those bits alone.

Nothing depends on the number of threads.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_, sub

import numpy as np

from gpudisc.backends.numba.jit import kernel
from gpudisc.backends.numba.ranking.keys import (
    FALLS,
    RISES,
    Encoding,
    encoding,
    key_range,
    key_type,
    to_key,
    trend,
)
from gpudisc.backends.numba.tasks import read_only
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.ordering import Ordering
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import Item, Value, parallel_map, spans

RANGES = 256  # at most: a row's range fits a byte, and the lines being written fit the L1 cache
RANGE_ROWS = 1 << 14  # at least, so that a sort takes far longer than calling it
UNDIVIDED = 1 << 16  # fewer rows are sorted in less time than it takes to wake the pool
OVERSAMPLING = 16  # sampled rows for each range: sizes then vary by about a quarter
CELLS = 4096  # in `_guide`'s lookup table, for each range; few of them are ever read
BLOCKS = 64  # blocks of rows: enough to share evenly between many threads
BLOCK_ROWS = 1 << 15, 1 << 20  # least and most; a block of strided scores is copied
REPAIRS = 8  # moves for each key that insertion may make before `argsort` would be quicker


def rank(scores: Array, positive: Array, reverse: bool, rows: bool) -> Ordering:
    scores = to_host(scores)
    code = encoding(scores.dtype, reverse)
    keys, numbers, bounds = _partition(scores, to_host(positive), code, rows)
    _sort_buckets(keys, numbers, bounds)
    split = bounds[len(bounds) // 2]
    parts = keys[:split], keys[split:]
    least, greatest = key_range(scores.dtype, reverse)
    if any(len(part) and (part.item(0) < least or part.item(-1) > greatest) for part in parts):
        raise NotFinite
    kept = (numbers[:split], numbers[split:]) if rows else None
    return Ordering(parts, kept, scores.dtype, reverse)


def map_if_large(
    function: Callable[[Item], Value], items: Sequence[Item], rows: int
) -> list[Value]:
    return list(map(function, items)) if rows < UNDIVIDED else parallel_map(function, items)


def _partition(
    scores: np.ndarray, positive: np.ndarray, code: Encoding, keep_rows: bool
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The keys, their rows (empty unless kept), and the buckets' bounds, the negatives' first."""
    n = len(scores)
    bits, labels = scores.view(key_type(scores.dtype)), positive.view(np.uint8)
    bits.flags.writeable = labels.flags.writeable = False  # which spares each block a new view
    keys = np.empty(n, bits.dtype)
    rows = np.empty(n if keep_rows else 0, np.int32 if n < 2**31 else np.int64)

    def deal(block: slice, ranges: np.ndarray, cursors: np.ndarray) -> None:
        part = read_only(bits[block]), read_only(labels[block])
        _deal(*part, code, ranges, cursors, block.start, keys, rows)

    if n < UNDIVIDED:
        negatives = n - int(np.count_nonzero(positive))
        deal(slice(0, n), np.zeros(n, np.uint8), np.array([0, negatives]))
        return keys, rows, [0, negatives, n]

    blocks = spans(n, min(max(-(-n // BLOCKS), BLOCK_ROWS[0]), BLOCK_ROWS[1]))
    if direction := _direction(bits, code, blocks):
        blocks = blocks[::direction]
        ranges, counts = _count_classes(positive, blocks)
    else:
        ranges, counts = _count_ranges(bits, labels, code, blocks)
    # Counts come by (block, range, class), and keys lie in memory by (class, range, block).
    sizes = counts.sum(axis=0).T
    starts, ends = counts, (sizes.cumsum().reshape(sizes.shape) - sizes).T.copy()
    for own in starts:  # `cumsum` is slow along the first axis
        ends += own
        np.subtract(ends, own, out=own)
    bounds = (starts if direction else starts[:1]).T.flatten()
    parallel_map(lambda b: deal(blocks[b], ranges[b], starts[b].ravel()), range(len(blocks)))
    return keys, rows, [*bounds.tolist(), n]


def _direction(bits: np.ndarray, code: Encoding, blocks: list[slice]) -> int:
    """1 or −1 if the rows are in order already, when each block is a range of its own; else 0."""
    found = trend(read_only(bits[:: len(bits) // 64]), code)
    if found != RISES | FALLS:
        overlapping = [bits[block.start : block.stop + 1] for block in blocks]
        found = reduce(or_, parallel_map(lambda part: trend(read_only(part), code), overlapping))
    return {FALLS: -1, RISES | FALLS: 0}.get(found, 1)


def _count_classes(
    positive: np.ndarray, blocks: list[slice]
) -> tuple[list[np.ndarray], np.ndarray]:
    """As `_count_ranges`, with one range."""
    sizes = np.array([block.stop - block.start for block in blocks])
    positives = np.array(parallel_map(lambda block: np.count_nonzero(positive[block]), blocks))
    counts = np.column_stack([sizes - positives, positives])
    return [np.zeros(sizes.max(), np.uint8)] * len(blocks), counts[:, None]


def _count_ranges(
    bits: np.ndarray, labels: np.ndarray, code: Encoding, blocks: list[slice]
) -> tuple[list[np.ndarray], np.ndarray]:
    """For each block, the range of each row, and the rows by range and class."""
    splitters, guide, shift, n_ranges = _guide(_splitters(bits, code))
    whole = np.empty(len(bits), np.uint8)
    ranges, counts = (
        [whole[block] for block in blocks],
        np.zeros((len(blocks), RANGES * 2), np.int64),
    )

    def count(b: int) -> None:
        part = read_only(bits[blocks[b]]), read_only(labels[blocks[b]])
        _classify(*part, code, splitters, n_ranges, guide, shift, ranges[b], counts[b])

    parallel_map(count, range(len(blocks)))
    return ranges, counts.reshape(len(blocks), RANGES, 2)[:, :n_ranges]


def _splitters(bits: np.ndarray, code: Encoding) -> np.ndarray:
    """The greatest key of each range but the last. A much-repeated key gets a range to itself."""
    n_ranges = min(len(bits) // RANGE_ROWS, RANGES)
    golden = np.arange(n_ranges * OVERSAMPLING) * 0.6180339887498949  # in step with no period
    sample = bits[((golden - np.floor(golden)) * len(bits)).astype(np.intp)]
    quantiles = np.sort(to_key(sample.astype(np.int64), code))[OVERSAMPLING::OVERSAMPLING]
    repeated = (quantiles[:-1] == quantiles[1:]) & (quantiles[1:] > np.iinfo(np.int64).min)
    quantiles[:-1] -= repeated
    return np.array(sorted(set(quantiles.tolist())))


def _guide(splitters: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Padded splitters, and for equal cells of 2^shift keys the splitters in earlier cells."""
    n_ranges = len(splitters) + 1
    shift = ((int(splitters[-1]) - int(splitters[0])) // (CELLS * n_ranges)).bit_length()
    ends = ((splitters - splitters[0]).view(np.uint64) >> np.uint64(shift)).astype(np.intp) + 1
    guide = np.empty(ends[-1], np.uint8)
    for place, (start, stop) in enumerate(pairwise([0, *ends.tolist()])):
        guide[start:stop] = place
    padded = np.full(RANGES, np.iinfo(np.int64).max)
    padded[: len(splitters)] = splitters
    return padded, guide, shift, n_ranges


@kernel()
def _classify(
    bits: np.ndarray,
    labels: np.ndarray,
    code: Encoding,
    splitters: np.ndarray,
    n_ranges: int,
    guide: np.ndarray,
    shift: int,
    ranges: np.ndarray,
    counts: np.ndarray,
) -> None:
    """A row's range is the number of splitters below its key; the guide nearly always knows."""
    low, high = splitters[0], splitters[n_ranges - 2]
    for i in range(len(bits)):
        key = to_key(bits[i], code)
        inside = key if key > low else low
        inside = inside if inside < high else high
        place = np.uint64(guide[np.uint64(inside - low) >> np.uint64(shift)])
        place += np.uint64(splitters[place] < key)
        if splitters[place] < key:
            place = np.uint64(0)
            for level in range(8):
                step = np.uint64(RANGES >> (level + 1))
                place += step * np.uint64(splitters[place + step - np.uint64(1)] < key)
        ranges[i] = place
        counts[place + place + np.uint64(labels[i] != 0)] += 1


@kernel()
def _deal(
    bits: np.ndarray,
    labels: np.ndarray,
    code: Encoding,
    ranges: np.ndarray,
    cursors: np.ndarray,
    first_row: int,
    keys: np.ndarray,
    rows: np.ndarray,
) -> None:
    for i in range(len(bits)):
        bucket = np.uint64(2 * np.int64(ranges[i]) + (labels[i] != 0))
        place = np.uint64(cursors[bucket])
        cursors[bucket] += 1
        keys[place] = to_key(bits[i], code)
        if len(rows):
            rows[place] = first_row + i


def _sort_buckets(keys: np.ndarray, rows: np.ndarray, bounds: list[int]) -> None:
    """Sort each bucket of `keys` in place, and `rows` with them unless it is empty."""
    seen, with_rows = read_only(keys), len(rows) > 0

    def sort(number: int) -> None:
        bucket = slice(bounds[number], bounds[number + 1])
        found = trend(seen[bucket], (0, 0))
        if found == FALLS:
            keys[bucket], rows[bucket] = keys[bucket][::-1].copy(), rows[bucket][::-1].copy()
        elif found & FALLS and with_rows:
            _sort_with_rows(keys[bucket], rows[bucket])
        elif found & FALLS:
            keys[bucket].sort()

    sizes = list(map(sub, bounds[1:], bounds))
    # The longest go first, so that threads end together.
    numbers = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    map_if_large(sort, numbers[: len(sizes) - sizes.count(0)], len(keys))


def _sort_with_rows(keys: np.ndarray, rows: np.ndarray) -> None:
    words = np.empty(len(keys), np.uint64)
    place_bits = len(keys).bit_length()
    old_keys, old_rows = np.empty_like(keys), np.empty_like(rows)
    _pack(keys, rows, place_bits, words, old_keys, old_rows)
    words.sort()
    if not _unpack(words, place_bits, old_keys, old_rows, keys, rows):
        order = old_keys.argsort()
        keys[:], rows[:] = old_keys[order], old_rows[order]


@kernel()
def _pack(
    keys: np.ndarray,
    rows: np.ndarray,
    place_bits: int,
    words: np.ndarray,
    old_keys: np.ndarray,
    old_rows: np.ndarray,
) -> None:
    """Fill the words, and copy the keys and rows: each call to NumPy would wait for the lock."""
    low = high = np.int64(keys[0])
    for i in range(len(keys)):
        low = keys[i] if keys[i] < low else low
        high = keys[i] if keys[i] > high else high
    dropped = np.uint64(0)
    while np.uint64(high - low) >> dropped >> np.uint64(64 - place_bits):
        dropped += np.uint64(1)
    for i in range(len(keys)):
        words[i] = np.uint64(keys[i] - low) >> dropped << np.uint64(place_bits) | np.uint64(i)
    for i in range(len(keys)):
        old_keys[i] = keys[i]
    for i in range(len(keys)):
        old_rows[i] = rows[i]


@kernel()
def _unpack(
    words: np.ndarray,
    place_bits: int,
    old_keys: np.ndarray,
    old_rows: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
) -> bool:
    """Gather in the words' order and insert what is out of place. False if that is too much."""
    mask = np.uint64((1 << place_bits) - 1)
    moves = REPAIRS * len(words)
    for i in range(len(words)):
        key, row = old_keys[words[i] & mask], old_rows[words[i] & mask]
        j = i
        while j > 0 and keys[j - 1] > key:
            keys[j], rows[j] = keys[j - 1], rows[j - 1]
            j -= 1
        keys[j], rows[j] = key, row
        moves -= i - j
        if moves < 0:
            return False
    return True
