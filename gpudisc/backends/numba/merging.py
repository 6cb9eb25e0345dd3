"""Kernels that walk two classes' sorted keys side by side.

Which class comes next is a coin toss, so they count comparisons where a plain merge would branch
on them. For key i of one class, L counts the other class's keys below it and T those at or below
it; its placement is (L + T) / 2.
"""

import numpy as np

from gpudisc.backends.numba.jit import kernel
from gpudisc.backends.numba.keys import Encoding, to_bits

WINDOW = 8  # keys compared at once: one cache line, and nearly always enough at even classes
LEAP = 512  # keys skipped at once across a long tie, or on behalf of a rare class


@kernel(inline="always")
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
def doubled_sums(keys: np.ndarray, others: np.ndarray) -> tuple[int, int, int]:
    """Σ 2u and Σ (2u)² over the placements u of `keys`, and Σ (2v)² over those of `others`.

    The last needs no walk of its own. With A and B counting the keys at or below and strictly
    below one of the others, (2v)² = 2A² + 2B² − (A − B)², and a count squared is a sum of odd
    numbers, one for each key counted. Exact up to 2¹⁹ keys a class.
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
def place(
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
def count_distinct(keys: np.ndarray, others: np.ndarray) -> int:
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
def tabulate(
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
def running_sum(weights: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> float:
    total = 0.0
    for i in range(len(rows)):
        total += weights[np.uint64(rows[i])]
        sums[i] = total
    return total
