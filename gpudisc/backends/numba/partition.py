"""Deal the scores' keys into buckets, by class and by range of value, ready to be sorted apart.

The ranges are cut at a sample's quantiles, so the buckets are even whatever the distribution or
the class balance, and small enough to be sorted in cache. Two passes over blocks of rows run on
the thread pool: the first notes each row's range in a byte and counts, the second moves the keys.
Nothing depends on the number of threads, and rows keep their order within a bucket.
"""

from typing import NamedTuple

import numpy as np

from gpudisc.backends.numba.jit import kernel
from gpudisc.backends.numba.keys import Encoding, key_type, to_key
from gpudisc.threads import parallel_map, spans

RANGES = 256  # at most: a row's range fits a byte, and the lines being written fit the L1 cache
RANGE_ROWS = 1 << 14  # at least: sorting fewer would not hide the cost of the call
UNDIVIDED = 1 << 16  # rows that one thread sorts before the pool could wake
OVERSAMPLING = 16  # sampled rows for each range: sizes then vary by about a quarter
CELLS = 128  # guide cells for each range: few then hold more than one splitter
BLOCKS = 128  # of rows: enough to share evenly between many threads
BLOCK_ROWS = 1 << 15, 1 << 20  # least and most; a block of strided scores is copied


class Buckets(NamedTuple):
    """Bucket b is `keys[bounds[b]:bounds[b + 1]]`. The negatives' buckets come first."""

    keys: np.ndarray
    rows: np.ndarray  # where each key came from; empty unless asked for
    bounds: list[int]


def partition(scores: np.ndarray, positive: np.ndarray, code: Encoding, keep_rows: bool) -> Buckets:
    n = len(scores)
    bits, labels = scores.view(key_type(scores.dtype)), positive.view(np.uint8)
    keys = np.empty(n, bits.dtype)
    rows = np.empty(n if keep_rows else 0, np.int32 if n < 2**31 else np.int64)
    if n < UNDIVIDED:
        negatives = n - int(np.count_nonzero(positive))
        ranges, cursors = np.zeros(n, np.uint8), np.array([0, negatives])
        _deal(plain(bits), plain(labels), code, ranges, cursors, 0, keys, rows)
        return Buckets(keys, rows, [0, negatives, n])

    splitters, guide, shift, n_ranges = _guide(_splitters(bits, code))
    blocks = spans(n, int(np.clip(-(-n // BLOCKS), *BLOCK_ROWS)))
    ranges = np.empty(n, np.uint8)

    def count(block: slice) -> np.ndarray:
        counts = np.zeros(2 * n_ranges, np.int64)
        part = plain(bits[block]), plain(labels[block])
        _classify(*part, code, splitters, n_ranges, guide, shift, ranges[block], counts)
        return counts

    def deal(index: int) -> None:
        block = blocks[index]
        part = plain(bits[block]), plain(labels[block])
        _deal(*part, code, ranges[block], starts[index].flatten(), block.start, keys, rows)

    # The kernels number buckets by (range, class); in memory they lie by (class, range, block).
    counts = np.reshape(parallel_map(count, blocks), (len(blocks), n_ranges, 2)).T
    starts = (counts.cumsum().reshape(counts.shape) - counts).T
    parallel_map(deal, range(len(blocks)))
    return Buckets(keys, rows, [*starts[0].T.ravel().tolist(), n])


def plain(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, so that one compiled kernel takes whatever the user brought."""
    view = (array if array.flags.c_contiguous and array.flags.aligned else array.copy()).view()
    view.flags.writeable = False
    return view


def _splitters(bits: np.ndarray, code: Encoding) -> np.ndarray:
    """The greatest key of each range but the last. A much-repeated key gets a range to itself."""
    n_ranges = min(len(bits) // RANGE_ROWS, RANGES)
    golden = np.arange(n_ranges * OVERSAMPLING) * 0.6180339887498949  # in step with no period
    sample = bits[((golden - np.floor(golden)) * len(bits)).astype(np.intp)]
    quantiles = np.sort(_keys(sample, code))[OVERSAMPLING::OVERSAMPLING]
    repeated = (quantiles[:-1] == quantiles[1:]) & (quantiles[1:] > np.iinfo(np.int64).min)
    quantiles[:-1] -= repeated
    return np.array(sorted(set(quantiles.tolist())))


def _guide(splitters: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Padded splitters, and for equal cells of 2^shift keys the splitters in earlier cells."""
    n_ranges = len(splitters) + 1
    shift = ((int(splitters[-1]) - int(splitters[0])) // (CELLS * n_ranges)).bit_length()
    cells = ((splitters - splitters[0]).view(np.uint64) >> np.uint64(shift)).astype(np.intp)
    cells[1:] -= cells[:-1].copy()
    cells[0] = 1
    guide = np.arange(len(splitters), dtype=np.uint8).repeat(cells)
    padded = np.full(RANGES, np.iinfo(np.int64).max)
    padded[: len(splitters)] = splitters
    return padded, guide, shift, n_ranges


@kernel()
def _keys(bits: np.ndarray, code: Encoding) -> np.ndarray:
    keys = np.empty(len(bits), np.int64)
    for i in range(len(bits)):
        keys[i] = to_key(bits[i], code)
    return keys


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
