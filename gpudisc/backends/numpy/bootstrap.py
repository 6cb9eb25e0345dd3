"""Resampling as its definition reads: count the draws, trace the curve, reduce it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gpudisc.backends.shared.draws import (
    DRAWS_PER_WORD,
    LEAST_MEAN,
    NODES,
    TILE,
    TILE_BITS,
    Draws,
    Sampling,
    Tree,
    log_ratio,
    proposal,
    uniform,
    words,
)
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions, Side, Traces
from gpudisc.inputs.arrays import to_host
from gpudisc.threads import parallel_map, spans

BATCH_CELLS = 2**17  # rows × replicates at a time, so that temporaries stay in cache
BATCH_GROUPS = 2**22  # groups × replicates that are drawn together, between two reports of progress
TASK_SPLITS = 2**16  # splits × replicates in a task: enough to outweigh its hundred calls of NumPy


def resample(plan: Plan, query: CurveQuery, seed: int, replicates: range) -> Iterator[Reductions]:
    sampling = plan.sampling
    walks = [[_on_host(side) for side in walk] for walk in plan.walks]
    step = max(1, BATCH_CELLS // sum(len(side.units) for side in walks[0]))

    def reduce(counts: np.ndarray) -> Reductions:
        result = Reductions.zeros(len(counts), len(walks), query)
        for number, (negative, positive) in enumerate(walks):
            Traces(_trace(counts, negative), _trace(counts, positive)).reduce(query, result, number)
        return result

    if sampling.groups is None:
        for part in aligned(replicates, max(1, step // sampling.batch) * sampling.batch):
            draws = sampling.draw(seed, part)
            for inner in spans(len(draws.keys), step):
                yield reduce(unit_counts(sampling, Draws(draws.keys[inner], draws.totals[inner])))
        return
    for batch in spans(len(replicates), BATCH_GROUPS // (sampling.units + len(query.probes)) + 1):
        counts = unit_counts(sampling, sampling.draw(seed, replicates[batch]))
        yield from parallel_map(reduce, [counts[inner] for inner in spans(len(counts), step)])


def aligned(replicates: range, step: int) -> list[range]:
    """The replicates, cut at the multiples of `step`, so that no host batch is drawn twice."""
    first, stop = replicates.start, replicates.stop
    cuts = range(first - first % step, stop, step) if replicates else ()
    return [range(max(cut, first), min(cut + step, stop)) for cut in cuts]


def _on_host(side: Side) -> Side:
    units = side.units
    units = np.arange(units.start, units.stop) if isinstance(units, range) else to_host(units)
    return Side(units, to_host(side.weights), to_host(side.ends))


def unit_counts(sampling: Sampling, draws: Draws) -> np.ndarray:
    """(replicates, units): how often each unit is drawn. See `draws`."""
    if sampling.groups is not None:
        return _group_counts(sampling, draws.keys)
    blocks = [
        _block_counts(draws.keys, draws.totals[:, block], block * NODES, size)
        for block, size in enumerate(sampling.sizes.tolist())
    ]
    return np.concatenate(blocks, axis=1)


def _block_counts(keys: np.ndarray, totals: np.ndarray, base: int, size: int) -> np.ndarray:
    totals = totals[:, None]
    while True:
        nodes = totals.shape[1]
        streams = words(keys[:, None], base + nodes + np.arange(nodes))
        if nodes * TILE >= size:
            return _tile_counts(streams.ravel(), totals.ravel(), min(size, TILE)).reshape(-1, size)
        first = _set_bits(streams, totals)
        totals = np.stack([first, totals - first], axis=-1).reshape(len(keys), -1)


def _set_bits(streams: np.ndarray, bits: np.ndarray) -> np.ndarray:
    index = np.arange(bits.max() // 64 + 1)
    unused = 64 - np.clip(bits[..., None] - 64 * index, 0, 64)
    kept = words(streams[..., None], index) << unused.astype(np.uint64)
    return np.bitwise_count(kept).sum(axis=-1, dtype=np.int64)


def _tile_counts(streams: np.ndarray, totals: np.ndarray, size: int) -> np.ndarray:
    most = int(totals.max())
    if size == TILE:
        hashes = words(streams[:, None], np.arange(most // DRAWS_PER_WORD + 1))
        fields = hashes[..., None] >> np.arange(DRAWS_PER_WORD, dtype=np.uint64) * TILE_BITS
        picks = fields.reshape(len(streams), -1)[:, :most] & (TILE - 1)
    else:
        picks = (words(streams[:, None], np.arange(most)) >> TILE_BITS) * size >> (64 - TILE_BITS)
    cells = picks.view(np.int64) + size * np.arange(len(streams))[:, None]
    return np.bincount(cells[np.arange(most) < totals[:, None]], minlength=size * len(streams))


def _group_counts(sampling: Sampling, keys: np.ndarray) -> np.ndarray:
    """Each round makes one attempt at all of a level's splits that are still open."""
    tree, counts = sampling.tree, np.zeros((sampling.units, len(keys)))
    for root, draws in tree.roots.items():
        counts[root] = draws
    for level in tree.levels:
        cells, word = np.arange(level.start * len(keys), level.stop * len(keys)), 0
        while len(cells):
            parts = [cells[part] for part in spans(len(cells), TASK_SPLITS)]
            attempt = partial(_attempt, tree, keys, counts.ravel(), word)
            cells, word = np.concatenate(parallel_map(attempt, parts)), word + 2
    return counts.T


def _attempt(
    tree: Tree, keys: np.ndarray, counts: np.ndarray, word: int, cells: np.ndarray
) -> np.ndarray:
    """Try those cells of (splits, replicates), and give the ones that were rejected."""
    split = cells // len(keys)
    replicate = cells - split * len(keys)
    fewer, more = tree.halves.take(split, axis=1) * len(keys) + replicate
    n, p = counts[fewer] + counts[more], tree.chances[split]  # however the draws lie between them
    streams = words(keys[replicate], split)
    u, v = (uniform(words(streams, np.array([i]))) for i in (word, word + 1))
    k, kept, height, mode = proposal(n, p, u, v)
    small = (n * p < LEAST_MEAN).nonzero()[0]
    k[small], kept[small] = _inverted(u[small], n[small], p[small]), True
    tested = (~kept & (k >= 0) & (k <= n)).nonzero()[0]
    ratio = log_ratio(n[tested], p[tested], k[tested], mode[tested])
    kept[tested] = np.log(height[tested]) <= ratio
    k *= kept
    counts[fewer], counts[more] = k, n - k
    return cells[(~kept).nonzero()[0]]


def _inverted(u: np.ndarray, n: np.ndarray, p: np.ndarray) -> np.ndarray:
    result, left, k = np.zeros(len(n)), np.arange(len(n)), 0
    mass, odds = np.exp(n * np.log1p(-p)), p / (1 - p)
    while len(on := ((u > mass) & (mass > 0) & (k < n)).nonzero()[0]):
        left, u, n, odds = left[on], (u - mass)[on], n[on], odds[on]
        mass = mass[on] * (odds * (n - k) / (k + 1))
        result[left] = k = k + 1
    return result


def _trace(counts: np.ndarray, side: Side) -> np.ndarray:
    """(replicates, vertices): the class's weight so far."""
    drawn = counts.take(side.units, axis=1)
    cumulative = np.zeros((len(counts), drawn.shape[1] + 1))
    cumulative[:, 1:] = (drawn if side.weights is None else drawn * side.weights).cumsum(axis=1)
    return cumulative.take(np.concatenate([[0], side.ends]), axis=1)
