"""Steps 2 and 3 of `draws`: how often each unit is drawn, as bytes in `counts[unit, lane]`.

Adding one to a random byte is most of a bootstrap's time, and costs under a cycle while the byte
is in L1. So each replicate counts a tile in a plane of its own, from words that were hashed ahead
in a loop that vectorises, and the planes are then interleaved.
"""

from typing import Any

import numpy as np
from numba import types

from gpudisc.backends.numba.draws import stream_word
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.numba.simd import INDEX, at, instruction, nothing, place, pointer, shuffle
from gpudisc.backends.shared.draws import DRAWS_PER_WORD, NODES, TILE, TILE_BITS

WORDS = 1024  # hashed ahead: enough for a whole tile
STRIDE = 32  # words are hashed in multiples of this, which leaves the vector loop no remainder
PACK = 16  # replicates side by side; more would push a segment's sums out of L1
LINE = 64  # bytes in a cache line
PLANE = TILE + LINE  # the spare line keeps the planes from sharing cache sets


@instruction(lambda _: types.int64)
def _set_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@instruction(nothing)
def _interleave(builder: Any, counts: Any, planes: Any) -> None:
    """Transpose the first LINE bytes of each plane into `counts`, by perfect shuffles."""
    zipped = [i // 2 + i % 2 * LINE for i in range(2 * LINE)]
    starts = (place(builder, planes, INDEX(lane * PLANE), LINE) for lane in range(PACK))
    lines = [builder.load(start, align=1) for start in starts]
    for _ in range(PACK.bit_length() - 1):
        pairs = zip(lines[: PACK // 2], lines[PACK // 2 :], strict=True)
        halves = zipped[:LINE], zipped[LINE:]
        lines = [shuffle(builder, a, b, half) for a, b in pairs for half in halves]
    for number, line in enumerate(lines):
        builder.store(line, place(builder, counts, INDEX(number * LINE), LINE), align=1)


@inlined
def _first_half(stream: np.uint64, draws: int) -> int:
    whole = draws >> 6
    total = _set_bits(stream_word(stream, whole) & np.uint64((1 << (draws & 63)) - 1))
    for index in range(whole):
        total += _set_bits(stream_word(stream, index))
    return total


@inlined
def _count_tile(plane: np.ndarray, stream: np.uint64, draws: int, words: np.ndarray) -> None:
    mask, bits = np.uint64(TILE - 1), np.uint64(TILE_BITS)
    whole = draws // DRAWS_PER_WORD
    for done in range(0, whole, WORDS):
        wanted = min(WORDS, whole - done)
        for index in range((wanted + STRIDE - 1) & -STRIDE):
            words[index] = stream_word(stream, done + index)
        for index in range(wanted):
            word = words[index]
            for _ in range(DRAWS_PER_WORD):
                plane[word & mask] += 1
                word >>= bits
    word = stream_word(stream, whole)
    for _ in range(draws - whole * DRAWS_PER_WORD):
        plane[word & mask] += 1
        word >>= bits


@inlined
def _count_short(plane: np.ndarray, stream: np.uint64, draws: int, words: np.ndarray) -> None:
    size, low, high = np.uint64(len(plane)), np.uint64(TILE_BITS), np.uint64(64 - TILE_BITS)
    for done in range(0, draws, WORDS):
        wanted = min(WORDS, draws - done)
        for index in range((wanted + STRIDE - 1) & -STRIDE):
            words[index] = (stream_word(stream, done + index) >> low) * size >> high
        for index in range(wanted):
            plane[words[index]] += 1


@bare_kernel
def count_draws(
    counts: np.ndarray,  # (packs, units, PACK) uint8, written
    keys: np.ndarray,  # (replicates,); lanes past the last replicate get counts of no meaning
    totals: np.ndarray,  # (replicates, blocks)
    starts: np.ndarray,  # (blocks,)
    sizes: np.ndarray,  # (blocks,)
    start: int,  # the jobs to do; each is one block of one pack of PACK replicates
    stop: int,
    planes: np.ndarray,  # (PACK, PLANE) uint8, scratch
    nodes: np.ndarray,  # (PACK, NODES) int64, scratch
    words: np.ndarray,  # (WORDS,) uint64, scratch
) -> None:
    for job in range(start, stop):
        pack, block = job // len(sizes), job % len(sizes)
        first, size = pack * PACK, min(sizes[block], TILE)
        lanes, tiles = min(PACK, len(keys) - first), sizes[block] // size
        for lane in range(lanes):
            nodes[lane, 1] = totals[first + lane, block]
            for node in range(1, tiles):
                stream = stream_word(keys[first + lane], block * NODES + node)
                nodes[lane, 2 * node] = _first_half(stream, nodes[lane, node])
                nodes[lane, 2 * node + 1] = nodes[lane, node] - nodes[lane, 2 * node]
        for tile in range(tiles):
            for lane in range(lanes):
                plane = planes[lane, :size]
                for unit in range(size):
                    plane[unit] = 0
                stream = stream_word(keys[first + lane], block * NODES + tiles + tile)
                if size == TILE:
                    _count_tile(plane, stream, nodes[lane, tiles + tile], words)
                else:
                    _count_short(plane, stream, nodes[lane, 1], words)
            out = counts[pack, starts[block] + tile * TILE :]
            for unit in range(0, size & -LINE, LINE):
                _interleave(at(pointer(out, out), unit * PACK), at(pointer(planes, planes), unit))
            for unit in range(size & -LINE, size):
                for lane in range(PACK):
                    out[unit, lane] = planes[lane, unit]
