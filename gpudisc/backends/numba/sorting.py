"""Sort one bucket of keys, with or without its row numbers.

`np.sort` is a SIMD sort, several times faster than `argsort`. So to carry rows along, each key's
leading bits and its place in the bucket are packed into one word, and the words are sorted. A
bucket spans a narrow range, so few bits are dropped, and insertion puts right the few keys that
differ in those alone.
"""

import numpy as np

from gpudisc.backends.numba.jit import kernel
from gpudisc.backends.numba.keys import FALLS, plain, trend

REPAIRS = 8  # moves for each key that insertion may make before `argsort` would be quicker


def sort_bucket(keys: np.ndarray, rows: np.ndarray) -> None:
    """Sort `keys` in place, and `rows` with them unless it is empty."""
    found = trend(plain(keys), (0, 0))
    if found == FALLS:
        keys[:], rows[:] = keys[::-1].copy(), rows[::-1].copy()
    elif found & FALLS and len(rows):
        _sort_with_rows(keys, rows)
    elif found & FALLS:
        keys.sort()


def _sort_with_rows(keys: np.ndarray, rows: np.ndarray) -> None:
    words = np.empty(len(keys), np.uint64)
    place_bits = len(keys).bit_length()
    _pack(keys, place_bits, words)
    words.sort()
    old_keys, old_rows = keys.copy(), rows.copy()
    if not _unpack(words, place_bits, old_keys, old_rows, keys, rows):
        order = old_keys.argsort()
        keys[:], rows[:] = old_keys[order], old_rows[order]


@kernel()
def _pack(keys: np.ndarray, place_bits: int, words: np.ndarray) -> None:
    low = high = np.int64(keys[0])
    for i in range(len(keys)):
        low = keys[i] if keys[i] < low else low
        high = keys[i] if keys[i] > high else high
    dropped = np.uint64(0)
    while np.uint64(high - low) >> dropped >> np.uint64(64 - place_bits):
        dropped += np.uint64(1)
    for i in range(len(keys)):
        words[i] = np.uint64(keys[i] - low) >> dropped << np.uint64(place_bits) | np.uint64(i)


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
