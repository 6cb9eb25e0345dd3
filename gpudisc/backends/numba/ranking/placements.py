"""DeLong's placements and the ROC curve's counts, by merging the two classes' sorted keys.

For a key of one class, L counts the other class's keys below it and T those at or below it, and
its placement is (L + T) / 2. Which class comes next in a merge is unpredictable, so the kernels
count comparisons where a plain merge would branch on them. The work is cut by the data alone, and
unweighted sums are exact integers, so no result depends on the number of threads.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from gpudisc.backends.numba.jit import inlined, kernel
from gpudisc.backends.numba.ranking.keys import Encoding, encoding, to_bits
from gpudisc.backends.numba.ranking.sorting import map_if_large
from gpudisc.backends.numba.tasks import read_only
from gpudisc.backends.shared.ordering import CumulativeCounts, Ordering, PlacementSums
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.threads import parallel_map, spans

WINDOW = 8  # keys compared at once: one cache line, and usually enough if classes are balanced
LEAP = 512  # keys skipped at once across a long tie, or between the keys of a rare class
TASKS = 64  # of each merge: enough to share evenly between many threads
TASK_KEYS = 1 << 15, 1 << 19  # in a task: enough to outweigh the call, and few for 64-bit sums


class _Stretch(NamedTuple):
    """The keys of both classes within one range of value."""

    keys: tuple[np.ndarray, np.ndarray]
    lower: tuple[int, int]  # each class's keys below the range
    tied: bool  # whether all are equal; only then may they be more than a task's worth


def placement_sums(ordering: Ordering) -> PlacementSums:
    stretches = _stretches(ordering)
    sizes = [len(keys) for keys in ordering.keys]
    totals, squares = [0, 0], [0, 0]  # of the doubled placements, in Python's exact integers
    walked = [sorted(stretch.keys, key=len) for stretch in stretches if not stretch.tied]
    walks = iter(map_if_large(lambda keys: _sum_doubled(*keys), walked, sum(sizes)))
    for stretch in stretches:
        for own, (total, square) in enumerate(_doubled_sums(stretch, walks)):
            count, lift = len(stretch.keys[own]), 2 * stretch.lower[1 - own]
            totals[own] += total + count * lift
            squares[own] += square + (2 * total + count * lift) * lift
    low, high = (
        (n * square - total * total) / (4 * max(n, 1))
        for n, total, square in zip(sizes, totals, squares, strict=True)
    )
    return PlacementSums.of_rows(sizes[0], sizes[1], totals[1] / 2, (low, high))


def placements(ordering: Ordering, weights: Array | None) -> Array:
    assert ordering.rows is not None
    keys, rows = ordering.keys, ordering.rows
    result = np.empty(len(keys[0]) + len(keys[1]))
    step = _task_keys(len(result))
    cumulative = [_cumulative(to_host(weights), numbers, step) for numbers in rows]

    def place(task: tuple[int, slice]) -> None:
        own, span = task
        part, others = keys[own][span], keys[1 - own]
        start = others.searchsorted(part[0])
        _place(part, rows[own][span], others, start, cumulative[1 - own], result)

    rare = int(len(keys[1]) < len(keys[0]))  # its tasks have the furthest to walk, so go first
    tasks = [(own, span) for own in (rare, 1 - rare) for span in spans(len(keys[own]), step)]
    map_if_large(place, tasks, len(result))
    return result


def table(ordering: Ordering) -> CumulativeCounts:
    sizes = [len(keys) for keys in ordering.keys]
    code = encoding(ordering.dtype, ordering.reverse)
    stretches = _stretches(ordering)[::-1]
    bounds = [0, *accumulate(map_if_large(_count_distinct, stretches, sum(sizes)))]
    bits = np.empty(bounds[-1], ordering.keys[0].dtype)
    negatives, positives = np.empty(len(bits), np.int64), np.empty(len(bits), np.int64)

    def fill(index: int) -> None:
        keys, lower, tied = stretches[index]
        if tied:
            keys = keys[0][:1], keys[1][:1]
        totals = sizes[0] - lower[0], sizes[1] - lower[1]
        span = slice(bounds[index], bounds[index + 1])
        _tabulate(*keys, totals, code, bits[span], negatives[span], positives[span])

    map_if_large(fill, range(len(stretches)), sum(sizes))
    return CumulativeCounts(bits.view(ordering.dtype), negatives, positives)


def _task_keys(rows: int) -> int:
    return min(max(rows // TASKS, TASK_KEYS[0]), TASK_KEYS[1])


def _stretches(ordering: Ordering) -> list[_Stretch]:
    """Cut before every so many keys of either class, and after them too if they tie at length."""
    negatives, positives = ordering.keys
    step = _task_keys(len(negatives) + len(positives))
    cuts = [(0, 0, False)]  # each class's keys before a stretch, and whether it is tied
    if max(len(negatives), len(positives)) > step:
        marks = {*negatives[step::step].tolist(), *positives[step::step].tolist()}
        values = np.array(sorted(marks), negatives.dtype)
        sides = [keys.searchsorted(values, s) for s in ("left", "right") for keys in ordering.keys]
        for i, j, m, n in np.transpose(sides).tolist():
            cuts += [(i, j, True), (m, n, False)] if m - i + n - j > LEAP else [(i, j, False)]
    cuts.append((len(negatives), len(positives), False))
    return [
        _Stretch((negatives[i:m], positives[j:n]), (i, j), tied)
        for (i, j, tied), (m, n, _) in pairwise(cuts)
        if i < m or j < n
    ]


def _doubled_sums(stretch: _Stretch, walks: Iterator[tuple[int, ...]]) -> list[tuple[int, int]]:
    """Σ 2u and Σ (2u)² for each class, within the stretch. Only the rarer class is walked."""
    n, m = map(len, stretch.keys)
    if stretch.tied:
        return [(n * m, n * m * m), (n * m, m * n * n)]
    total, squares, other_squares = next(walks)
    return [(total, squares), (2 * n * m - total, other_squares)][:: 1 if n <= m else -1]


def _count_distinct(stretch: _Stretch) -> int:
    return 1 if stretch.tied else _distinct_keys(*sorted(stretch.keys, key=len))


def _cumulative(weights: np.ndarray | None, rows: np.ndarray, step: int) -> np.ndarray:
    """The weight of the first 0, 1, 2, ... of `rows`; empty without weights."""
    if weights is None:
        return np.empty(0)
    sums = np.empty(len(rows) + 1)
    sums[0], tail = 0, sums[1:]
    blocks = spans(len(rows), step)
    source = read_only(weights)
    totals = parallel_map(lambda span: _running_sum(source, rows[span], tail[span]), blocks)
    lifts = list(zip(blocks[1:], accumulate(totals), strict=False))
    parallel_map(lambda lift: np.add(tail[lift[0]], lift[1], out=tail[lift[0]]), lifts)
    return sums


@inlined
def _passes(other: int, key: int, ties: bool) -> bool:
    return other <= key if ties else other < key


@kernel(forceinline=True, _nrt=False)  # counting references would cost more than the search
def _advance(others: np.ndarray, j: int, key: int, ties: bool) -> int:
    """The number of `others` below `key`, or with `ties` at or below it, known to be >= j."""
    last = len(others) - 1
    if j + WINDOW > last or _passes(others[np.uint64(j + WINDOW)], key, ties):
        while j + LEAP <= last and _passes(others[np.uint64(j + LEAP)], key, ties):
            j += LEAP
        while j + WINDOW <= last and _passes(others[np.uint64(j + WINDOW)], key, ties):
            j += WINDOW
        if j + WINDOW > last:
            while j <= last and _passes(others[np.uint64(j)], key, ties):
                j += 1
            return j
    passed = 0
    for step in range(WINDOW):
        passed += _passes(others[np.uint64(j + step)], key, ties)
    return j + passed


@kernel()
def _sum_doubled(keys: np.ndarray, others: np.ndarray) -> tuple[int, int, int]:
    """Σ 2u and Σ (2u)² over the placements u of `keys`, and Σ (2v)² over those of `others`.

    The last needs no walk of its own. With A and B counting the keys at or below and strictly
    below one of the others, (2v)² = 2A² + 2B² − (A − B)², and a count squared is a sum of odd
    numbers, one for each key counted. Exact up to a million keys a class.
    """
    below = through = run = total = squares = other_squares = 0
    for i in range(len(keys)):
        key = keys[i]
        below = _advance(others, below, key, False)
        through = _advance(others, through, key, True)
        doubled = below + through
        total += doubled
        squares += doubled * doubled
        other_squares += (4 * i + 2) * (2 * len(others) - doubled)
        run = (run + 1) * (i > 0 and keys[np.uint64(i - 1)] == key)
        other_squares -= (2 * run + 1) * (through - below)
    return total, squares, other_squares


@kernel()
def _place(
    keys: np.ndarray,
    rows: np.ndarray,
    others: np.ndarray,
    start: int,
    cumulative: np.ndarray,
    result: np.ndarray,
) -> None:
    """Each row's placement, given `start` <= L, and unless empty the others' summed weights."""
    below = through = start
    for i in range(len(keys)):
        below = _advance(others, below, keys[i], False)
        through = _advance(others, through, keys[i], True)
        if len(cumulative):
            doubled = cumulative[np.uint64(below)] + cumulative[np.uint64(through)]
        else:
            doubled = below + through
        result[np.uint64(rows[i])] = doubled / 2


@kernel()
def _distinct_keys(keys: np.ndarray, others: np.ndarray) -> int:
    """The distinct keys of both classes together; `others` is the longer, and is not empty."""
    distinct = 1
    for j in range(len(others) - 1):
        distinct += others[j] != others[np.uint64(j + 1)]
    below, last = 0, len(others) - 1
    for i in range(len(keys)):
        below = _advance(others, below, keys[i], False)
        shared = others[np.uint64(below if below < last else last)] == keys[i]
        distinct += (not shared) & (i == 0 or keys[np.uint64(i - 1)] != keys[i])
    return distinct


@kernel()
def _tabulate(
    negatives: np.ndarray,
    positives: np.ndarray,
    totals: tuple[int, int],
    code: Encoding,
    bits: np.ndarray,
    false_positives: np.ndarray,
    true_positives: np.ndarray,
) -> None:
    """The distinct scores from the top down, with counts that end at `totals`.

    Every step writes its entry, and the next step writes over it unless the key has changed.
    """
    i, j, entry, previous = len(negatives), len(positives), -1, 0
    while i > 0 or j > 0:
        if i > 0 and j > 0:
            negative, positive = negatives[np.uint64(i - 1)], positives[np.uint64(j - 1)]
            key = negative if negative > positive else positive
            i -= negative >= positive
            j -= positive >= negative
        elif i > 0:
            i -= 1
            key = negatives[i]
        else:
            j -= 1
            key = positives[j]
        entry += (key != previous) | (entry < 0)
        previous = key
        bits[np.uint64(entry)] = to_bits(np.int64(key), code)
        false_positives[np.uint64(entry)] = totals[0] - i
        true_positives[np.uint64(entry)] = totals[1] - j


@kernel()
def _running_sum(weights: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> float:
    total = 0.0
    for i in range(len(rows)):
        total += weights[np.uint64(rows[i])]
        sums[i] = total
    return total
