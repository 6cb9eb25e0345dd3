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

Where each unit is a *group* of equal rows, a tree of binomials replaces all three steps.

1. The units of a stratum are numbered from 0, and its unit 0 starts with all its draws.
2. Each later unit j makes one *split*. With s the lowest set bit of j, the draws that unit j - s
   holds are divided between the s units before j and the s units from j on, or as many as there
   are. Units j - s and j then hold the two shares. The splits of all strata are made, and
   numbered from 0, in order of falling s and then of rising unit.
3. Of a split's n draws, the half with fewer rows, or else the first, gets a binomial count whose
   chance p is its share of the rows. Split i's stream is word i of the replicate's key, and its
   words are read as `uniform` numbers.
4. If np < 10, the count is the inverse of the binomial's distribution function at word 0.
   Otherwise it comes from BTRS, the rejection method of Hörmann (1993): attempt t makes a
   `proposal` from words 2t and 2t + 1, and keeps it if it is sure, or if the logarithm of its
   height is at most its `log_ratio`.

Both methods are exact but for rounding, which acts like a change in the last bits of p, for any n
up to 2^53. A proposal uses only correctly rounded operations, none fused, so it is the same on
every backend. The inversion and the last test use logarithms, whose last bit may differ between
libraries. That changes a split with a chance of about 1e-15 × √(np), and no other replicate.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from gpudisc.threads import parallel_map

TILE_BITS = 12
TILE = 1 << TILE_BITS  # a tile's counts stay in L1 or shared memory
DRAWS_PER_WORD = 64 // TILE_BITS
BLOCK_TILES = 256  # each doubling costs one more hash for 64 draws and halves the host's work
NODES = 2 * BLOCK_TILES
SHARED_BLOCKS = 2**12  # in a host batch, from which batches are worth a thread each
LEAST_MEAN = 10  # of a binomial that BTRS draws
TABLED = 256  # from here on, two terms of Stirling's series are exact in float64
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def words(stream: np.ndarray | np.uint64, index: np.ndarray) -> np.ndarray:
    """The words of `stream` at `index`."""
    z = stream + index.astype(np.uint64) * GOLDEN
    for shift, mixer in zip((30, 27), MIXERS, strict=True):
        z ^= z >> shift
        z *= mixer
    z ^= z >> 31
    return z


# The next five functions serve both NumPy, for arrays, and Numba, for single numbers.
def uniform(word: Any) -> Any:
    """A word as a number strictly between 0 and 1."""
    return ((word >> np.uint64(12)) + 0.5) * 2.0**-52


def proposal(n: Any, p: Any, u: Any, v: Any) -> tuple[Any, Any, Any, Any]:
    """From two uniforms: a count, whether it is sure to be kept, its height, and the mode."""
    mean, mode, u = n * p, np.floor((n + 1) * p), u - 0.5
    spread, edge = np.sqrt(mean * (1 - p)), 0.5 - np.abs(u)
    b = 1.15 + 2.53 * spread
    a = 0.0248 * b + 0.01 * p - 0.0873
    # The mode is added last, since beside a huge one the fraction would be lost.
    k = mode + np.floor((2 * a / edge + b) * u + (mean - mode + 0.5))
    sure = (edge >= 0.07) & (v <= 0.92 - 4.2 / b)
    return k, sure, v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b), mode


def log_ratio(n: Any, p: Any, k: Any, mode: Any) -> Any:
    """log(P(k) / P(mode)) for k from 0 to n, in a form with no terms as large as n."""
    d, below, above = k - mode, mode + 1, n - mode + 1
    return (
        d * np.log(p * above / ((1 - p) * below))
        - (k + 0.5) * np.log1p(d / below)
        - (n - k + 0.5) * np.log1p(-d / above)
        + (stirling(mode) + stirling(n - mode) - stirling(k) - stirling(n - k))
    )


def stirling(k: Any) -> Any:
    """log k! less Stirling's (k + ½) log(k + 1) - (k + 1) + ½ log 2π."""
    return two_terms(k) + LATER_TERMS[np.int64(np.minimum(k, TABLED))]


def two_terms(k: Any) -> Any:
    inverse = 1 / (k + 1)
    return inverse * (1 / 12 - inverse * inverse * (1 / 360))


def _later_terms() -> np.ndarray:
    """The rest of the series for k up to TABLED, by the recurrence of the factorial."""
    k = np.arange(TABLED, dtype=float)
    steps = (k + 1.5) * np.log1p(1 / (k + 1)) - 1 + two_terms(k + 1) - two_terms(k)
    return np.append(steps[::-1].cumsum()[::-1], 0)


LATER_TERMS = _later_terms()


@dataclass(frozen=True)
class Tree:
    """The S splits of the groups, by their numbers."""

    roots: dict[int, int]  # each stratum's first unit, and its draws
    halves: np.ndarray  # (2, S) int64: the first unit of the smaller half, and of the other
    chances: np.ndarray  # (S,): the smaller half's share of the rows
    levels: list[range]  # of splits that do not depend on one another

    @classmethod
    def of(cls, groups: np.ndarray, strata: tuple[int, ...]) -> "Tree":
        """For strata of that many groups each."""
        before, starts = np.append(0, groups.cumsum()), np.cumsum([0, *strata])
        roots = {int(a): int(before[b] - before[a]) for a, b in pairwise(starts)}
        j = np.concatenate([np.arange(size) for size in strata])
        lowest, unit = j & -j, np.flatnonzero(j)
        unit = unit[np.argsort(-lowest[unit], kind="stable")]
        s, end = lowest[unit], starts[1:].repeat(strata)[unit]
        bounds = np.stack([unit - s, unit, np.minimum(unit + s, end)])
        first, second = np.diff(before[bounds], axis=0)
        halves = np.where(second < first, bounds[1::-1], bounds[:2])
        cuts = np.flatnonzero(np.diff(s, prepend=0, append=0)).tolist()
        levels = [range(*pair) for pair in pairwise(cuts)]
        return cls(roots, halves, np.minimum(first, second) / (first + second), levels)


@dataclass(frozen=True)
class Draws:
    """Step 1 for R replicates."""

    keys: np.ndarray  # (R,) uint64
    totals: np.ndarray  # (R, blocks) int64: the draws that fall in each block; groups have none


@dataclass(frozen=True)
class Sampling:
    """The units to draw, numbered from 0 through consecutive runs, such as the two classes."""

    runs: tuple[int, ...]  # the units in each run, at least one
    stratified: bool  # whether each run keeps its size in every replicate
    # (units,) int64 on the host, if each unit is a group of that many interchangeable rows.
    groups: np.ndarray | None = None

    @property
    def units(self) -> int:
        return sum(self.runs)

    @cached_property
    def tree(self) -> Tree:
        assert self.groups is not None
        return Tree.of(self.groups, self.runs if self.stratified else (self.units,))

    @cached_property
    def _rows(self) -> list[np.ndarray]:
        """For each run, the rows in each of its blocks."""
        return [_block_sizes(run) for run in self.runs]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(blocks,) int64: the rows in each block."""
        return np.concatenate(self._rows)

    @cached_property
    def starts(self) -> np.ndarray:
        """(blocks,) int64: the first unit of each block."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def batch(self) -> int:
        """Replicates that share a host generator, which costs as much to start as 300 blocks."""
        return min(256, max(1, 2**14 // len(self.sizes)))

    def draw(self, seed: int, replicates: range) -> Draws:
        """Step 1 for those replicates, from a seed below 2^64."""
        root = words(np.uint64(seed), np.arange(1, 2))
        keys = words(root, np.arange(replicates.start, replicates.stop))
        if self.groups is not None:
            return Draws(keys, np.empty((len(keys), 0), np.int64))
        first, last = replicates.start // self.batch, (replicates.stop - 1) // self.batch
        each = parallel_map if len(self.sizes) * self.batch >= SHARED_BLOCKS else map
        totals = np.concatenate(list(each(partial(self._totals, seed), range(first, last + 1))))
        skipped = replicates.start - first * self.batch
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
