"""The kernels of `segments`. Every type of score reaches them as int64, so each compiles once.

From its highest bit down, a *word* holds a row's segment, the leading bits of its key, its place
in the block and its class. The *layout* is the number of the block's first segment, the bit at
which the segment starts, and the bit at which the key starts. Sorted words are in the order of
rank, except for keys that differ only in the bits that were dropped, which `_repair` puts right.
"""

import numpy as np

from gpudisc.backends.numba.jit import bare_kernel, inlined, kernel
from gpudisc.backends.numba.ranking.keys import Encoding, to_key
from gpudisc.backends.shared.segments import COUNT, KS, PRECISION, SCATTER, SQUARE, WEIGHT, WINS

ONE = np.uint64(1)


@bare_kernel
def classify(
    bits: np.ndarray,
    segment: np.ndarray,
    code: Encoding,
    windows: np.ndarray,  # (segments, 2): the cuts before a segment's first row and its last
    levels: int,  # the steps that bisect the widest of those
    cut_keys: np.ndarray,  # with 2^levels to spare
    buckets: np.ndarray,  # written: the number of cuts at or before each row
    sizes: np.ndarray,  # of the buckets, added to
) -> None:
    """All rows bisect their windows in step, so that each one's waits overlap with the others'."""
    for i in range(len(bits)):
        buckets[i] = windows[np.uint64(segment[i]), 0]
    for level in range(levels - 1, -1, -1):
        for i in range(len(bits)):
            cut = np.uint64(buckets[i] + (1 << level) - 1)
            inside = cut < windows[np.uint64(segment[i]), 1]
            # A product in place of the shift would be compiled to a branch.
            buckets[i] += np.int64(inside & (cut_keys[cut] <= to_key(bits[i], code))) << level
    for i in range(len(bits)):
        sizes[buckets[i]] += 1


@bare_kernel
def deal(
    bits: np.ndarray,
    segment: np.ndarray,
    positive: np.ndarray,
    counts: np.ndarray,
    sampling: np.ndarray,
    buckets: np.ndarray,
    cursors: np.ndarray,  # where each bucket's next row goes
    to_bits: np.ndarray,
    to_cells: np.ndarray,
    to_counts: np.ndarray,
    to_sampling: np.ndarray,
) -> None:
    for i in range(len(bits)):
        place = np.uint64(cursors[buckets[i]])
        cursors[buckets[i]] += 1
        to_bits[place] = bits[i]
        to_cells[place] = 2 * segment[i] + positive[i]
        if len(to_counts):
            to_counts[place] = counts[i]
        if len(to_sampling):
            to_sampling[place] = sampling[i]


@bare_kernel
def collect(dealt: np.ndarray, buckets: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    """The inverse of `deal`, for one value of each row."""
    for i in range(len(out)):
        out[i] = dealt[np.uint64(cursors[buckets[i]])]
        cursors[buckets[i]] += 1


@bare_kernel
def pack(
    keys: np.ndarray,  # (columns, rows): the scores' bits, which are turned into their keys
    magnitude: int,  # as in an `Encoding`
    infinity: int,  # its key
    flips: np.ndarray,  # (columns,): the other half of each `Encoding`
    cells: np.ndarray,
    versions: np.ndarray,
    layout: tuple[int, int, int],
    words: np.ndarray,  # (columns, rows), written
) -> bool:
    """False if a score is NaN."""
    first, segment_bit, key_bit = layout[0], np.uint64(layout[1]), np.uint64(layout[2])
    for column in range(len(keys)):
        own, cell, out, flip = (
            keys[column],
            cells[versions[0, column]],
            words[column],
            flips[column],
        )
        low = high = to_key(own[0], (magnitude, flip))
        for i in range(len(own)):
            own[i] = key = to_key(own[i], (magnitude, flip))
            low = key if key < low else low
            high = key if key > high else high
        if magnitude and (low < flip - infinity or high > flip + infinity):
            return False
        dropped = np.uint64(0)
        while np.uint64(high - low) >> dropped >> (segment_bit - key_bit):
            dropped += ONE
        for i in range(len(own)):
            out[i] = (
                np.uint64((cell[i] >> 1) - first) << segment_bit
                | np.uint64(own[i] - low) >> dropped << key_bit
                | np.uint64(2 * i + (cell[i] & 1))
            )
    return True


@bare_kernel
def _repair(words: np.ndarray, keys: np.ndarray, key_bit: int) -> None:
    """Shell-sort by their whole keys each run of words whose leading bits are equal."""
    mask, start = (ONE << key_bit) - ONE, 0
    while start < len(words):
        stop = start + 1
        while stop < len(words) and words[stop] ^ words[start] <= mask:
            stop += 1
        gap = stop - start
        while gap > 1:
            gap = gap * 4 // 9 | 1
            for i in range(start + gap, stop):
                word, j = words[i], i
                key = keys[(word & mask) >> ONE]
                while j >= start + gap and keys[(words[j - gap] & mask) >> ONE] > key:
                    words[j] = words[j - gap]
                    j -= gap
                words[j] = word
        start = stop


@inlined
def _value(values: np.ndarray, place: int) -> float:
    return values[place] if len(values) else 1.0


@bare_kernel
def _tabulate(
    words: np.ndarray,  # from a segment's first on
    segment_bit: int,
    key_bit: int,
    keys: np.ndarray,
    counts: np.ndarray,
    sampling: np.ndarray,
    table: np.ndarray,  # written: at [k, g], the weight of class k in the lowest g distinct scores
    steps: np.ndarray,  # written: for each row, the g that first takes it in
) -> tuple[np.int64, np.int64, bool]:
    """The segment's rows and distinct scores, and whether its words are in order.

    Every row writes its entry, and the next writes over it unless the key has changed.
    """
    mask, segment = (ONE << key_bit) - ONE, words[0] >> segment_bit
    previous, ordered = keys[(words[0] & mask) >> ONE], True
    row, step = np.uint64(0), ONE
    table[0, 0] = table[1, 0] = negatives = positives = 0.0
    while row < np.uint64(len(words)) and words[row] >> segment_bit == segment:
        place = (words[row] & mask) >> ONE
        key, weight = keys[place], _value(counts, place) * _value(sampling, place)
        ordered &= key >= previous
        step += np.uint64(key != previous)
        previous = key
        gained = weight * np.int64(words[row] & ONE)
        positives += gained
        negatives += weight - gained
        table[0, step], table[1, step], steps[row] = negatives, positives, step
        row += ONE
    return np.int64(row), np.int64(step), ordered


@kernel(_nrt=False, fastmath={"reassoc"})
def _wins(negatives: np.ndarray, positives: np.ndarray, distinct: int) -> float:
    doubled = 0.0
    for g in range(np.uint64(distinct)):
        doubled += (positives[g + ONE] - positives[g]) * (negatives[g + ONE] + negatives[g])
    return doubled / 2


@bare_kernel
def _rank_sum(words: np.ndarray, key_bit: int) -> tuple[int, int, bool]:
    """The positives, the sum of their places, and whether all the leading key bits differ."""
    positives, places, shared = np.int64(words[0] & ONE), np.int64(0), 0
    for i in range(len(words) - 1):
        word = words[np.uint64(i + 1)]
        shared += (word ^ words[i]) >> key_bit == 0
        positives += np.int64(word & ONE)
        places += (i + 1) & -np.int64(word & ONE)
    return int(positives), int(places), shared == 0


@bare_kernel
def walk(
    words: np.ndarray,  # (columns, rows), sorted
    layout: tuple[int, int, int],
    keys: np.ndarray,
    counts: np.ndarray,
    sampling: np.ndarray,
    versions: np.ndarray,
    context: np.ndarray,  # of a part: each class's weight below it and above it, and all the wins
    wanted: tuple[bool, bool, bool],
    table: np.ndarray,  # (2, rows + 1), scratch
    steps: np.ndarray,  # (rows,), scratch
    origin: tuple[int, int],  # added to the column and the segment of each result
    planes: np.ndarray,  # as in `SegmentSums`, written
    placements: np.ndarray,  # (columns, rows), written; it may be the memory of `keys`
) -> None:
    curve, spread, placing = wanted
    segment_bit, key_bit = np.uint64(layout[1]), np.uint64(layout[2])
    mask = (ONE << key_bit) - ONE
    # A whole column without weights or ties needs only its rank sum, which is quick in vectors.
    bare = layout[1] == 63 and not (counts.size or sampling.size or curve or spread or placing)
    for column in range(len(words)):
        if bare:
            high, places, untied = _rank_sum(words[column], key_bit)
            if untied:
                out = planes[:, column + origin[0], layout[0] + origin[1]]
                out[WEIGHT], out[WEIGHT + 1] = words.shape[1] - high, high
                out[WINS] = places - high * (high - 1) // 2
                continue
        key, count = keys[column], counts[versions[1, column]]
        weight, start = sampling[versions[2, column]], 0
        while start < words.shape[1]:
            own = words[column][start:]
            size, distinct, ordered = _tabulate(
                own, segment_bit, key_bit, key, count, weight, table, steps
            )
            if not ordered:
                _repair(own[:size], key, key_bit)
                continue
            start += size
            out = planes[
                :, column + origin[0], np.int64(own[0] >> segment_bit) + layout[0] + origin[1]
            ]
            out[WEIGHT], out[WEIGHT + 1] = table[0, distinct], table[1, distinct]
            out[WINS] = wins = _wins(table[0], table[1], distinct)
            below = above = 0.0, 0.0
            if len(context):
                below, above, wins = (context[0], context[1]), (context[2], context[3]), context[4]
            negatives = below[0] + table[0, distinct] + above[0]
            positives = below[1] + table[1, distinct] + above[1]
            if curve:
                gap = precision = 0.0
                for g in range(distinct):
                    fp = table[0, distinct] - table[0, g] + above[0]
                    tp = table[1, distinct] - table[1, g] + above[1]
                    height = abs(tp * negatives - fp * positives)
                    gap = height if height > gap else gap
                    precision += (table[1, g + 1] - table[1, g]) * (tp / (tp + fp + 1e-300))
                out[KS], out[PRECISION] = gap / (negatives * positives), precision
            if not (spread or placing):
                continue
            scale = 1 / (negatives * positives)
            means = (negatives * positives - wins) / negatives, wins / positives
            n0 = n1 = q0 = q1 = s0 = s1 = 0.0
            for row in range(size):
                label, place = np.int64(own[row] & ONE), (own[row] & mask) >> ONE
                other, step = np.uint64(1 - label), np.uint64(steps[row])
                placed = (table[other, step - ONE] + table[other, step]) / 2
                placed += below[0] if label else below[1]
                if placing:
                    placements[column, place] = placed
                if not spread:
                    continue
                c, w = _value(count, place), _value(weight, place)
                influence = w * (placed - (means[1] if label else means[0])) * scale
                second = influence * influence
                c1 = c * (w > 0) * label
                c0 = c * (w > 0) - c1
                n0, n1, q0, q1 = n0 + c0, n1 + c1, q0 + c0 * w * w, q1 + c1 * w * w
                s0, s1 = s0 + c0 * second, s1 + c1 * second
            if spread:
                out[COUNT], out[COUNT + 1], out[SQUARE], out[SQUARE + 1] = n0, n1, q0, q1
                out[SCATTER], out[SCATTER + 1] = s0, s1
