"""The bootstrap's random numbers, which every backend shares.

A replicate is a vector of multinomial counts over the units, made in three steps.

1. The host cuts each run of units into *blocks* of 2^k tiles, with a last block of less than a
   tile, and draws the multinomial over the blocks (`Sampling.draw`).
2. A block's draws are halved down to its tiles. Nodes are numbered as in a heap: the block is
   1, and node i has the halves 2i and 2i + 1. Of a node's m draws, the first half gets as many
   as there are set bits among the first m bits of the node's stream, low bits first.
3. In a whole tile, draw j picks the unit given by bits 12 (j mod 5) and up of word j div 5 of
   the tile's stream. A short block has no halves, and its draw j picks the unit
   ((word j >> 12) × size) >> 52.

Word i of a stream s is `mix(s + i × GOLDEN)`, which is SplitMix64 (Steele, Lea and Flood, 2014).
The stream of a node is word `block × NODES + node` of the replicate's key. Steps 2 and 3 use
integers only, so the backends agree exactly. They may hold a unit's count in a byte: the chance
of 256 is below 1e-500.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gpudisc.threads import parallel_map

TILE_BITS = 12
TILE = 1 << TILE_BITS  # a tile's counts stay in L1 or shared memory
DRAWS_PER_WORD = 64 // TILE_BITS
BLOCK_TILES = 256  # each doubling costs one more hash for 64 draws and halves the host's work
NODES = 2 * BLOCK_TILES
SHARED_BLOCKS = 2**12  # in a host batch, from which batches are worth a thread each
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def words(stream: np.ndarray | np.uint64, index: np.ndarray) -> np.ndarray:
    """The words of `stream` at `index`."""
    z = stream + index.astype(np.uint64) * GOLDEN
    z = (z ^ (z >> 30)) * MIXERS[0]
    z = (z ^ (z >> 27)) * MIXERS[1]
    return z ^ (z >> 31)


@dataclass(frozen=True)
class Draws:
    """Step 1 for R replicates."""

    keys: np.ndarray  # (R,) uint64
    totals: np.ndarray  # (R, blocks) int64: the draws that fall in each block


@dataclass(frozen=True)
class Sampling:
    """The units to draw, numbered from 0 through consecutive runs, such as the two classes."""

    runs: tuple[int, ...]  # the units in each run, at least one
    stratified: bool  # whether each run keeps its size in every replicate
    # (units,) int64 on the host, if each unit is a group of that many interchangeable rows.
    # Every group is then a block, and its total is its count: steps 2 and 3 fall away.
    groups: np.ndarray | None = None

    @property
    def units(self) -> int:
        return sum(self.runs)

    @cached_property
    def _rows(self) -> list[np.ndarray]:
        """For each run, the rows in each of its blocks."""
        if self.groups is not None:
            return np.split(self.groups, np.cumsum(self.runs)[:-1])
        return [_block_sizes(run) for run in self.runs]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(blocks,) int64: the rows in each block."""
        return np.concatenate(self._rows)

    @cached_property
    def starts(self) -> np.ndarray:
        """(blocks,) int64: the first unit of each block, when there are no groups."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def batch(self) -> int:
        """Replicates that share a host generator, which costs as much to start as 300 blocks."""
        return min(256, max(1, 2**14 // len(self.sizes)))

    def draw(self, seed: int, replicates: range) -> Draws:
        """Step 1 for those replicates, from a seed below 2^64."""
        first, last = replicates.start // self.batch, (replicates.stop - 1) // self.batch
        each = parallel_map if len(self.sizes) * self.batch >= SHARED_BLOCKS else map
        totals = np.concatenate(list(each(partial(self._totals, seed), range(first, last + 1))))
        skipped = replicates.start - first * self.batch
        root = words(np.uint64(seed), np.arange(1, 2))
        keys = words(root, np.arange(replicates.start, replicates.stop))
        return Draws(keys, totals[skipped : skipped + len(replicates)])

    def _totals(self, seed: int, number: int) -> np.ndarray:
        rng = np.random.default_rng([number, seed])
        return np.concatenate([rng.multinomial(*each, self.batch) for each in self._strata], axis=1)

    @cached_property
    def _strata(self) -> list[tuple[int, np.ndarray]]:
        """For each multinomial, its draws and each block's chance."""
        strata = self._rows if self.stratified else [self.sizes]
        return [(int(n.sum()), n / n.sum()) for n in strata]


def _block_sizes(units: int) -> np.ndarray:
    tiles, rest = divmod(units, TILE)
    full, tiles = divmod(tiles, BLOCK_TILES)
    powers = [1 << bit for bit in reversed(range(tiles.bit_length())) if tiles >> bit & 1]
    sizes = [TILE * size for size in [BLOCK_TILES] * full + powers] + [rest] * (rest > 0)
    return np.array(sizes, np.int64)
