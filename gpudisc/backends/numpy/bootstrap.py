"""Resampling as its definition reads: count the draws, trace the curve, reduce it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gpudisc.backends.shared.draws import (
    DRAWS_PER_WORD,
    NODES,
    TILE,
    TILE_BITS,
    Draws,
    Sampling,
    words,
)
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions, Side, Traces
from gpudisc.inputs.arrays import to_host
from gpudisc.threads import parallel_map, spans, thread_count

BATCH_CELLS = 2**17  # rows × replicates at a time, so that temporaries stay in cache
TASK_GROUPS = 2**16  # groups × replicates in a task, which takes about 5 ms
TURN_GROUPS = 2**21  # for each thread, between two reports of progress
HELD_GROUPS = 2**25  # by all threads together, at about 100 bytes each


def resample(plan: Plan, query: CurveQuery, seed: int, replicates: range) -> Iterator[Reductions]:
    sampling = plan.sampling
    walks = [[_on_host(side) for side in walk] for walk in plan.walks]
    batches = partial(_batches, sampling, walks, query, seed)
    if sampling.groups is None:
        yield from batches(replicates)
        return
    # Drawing groups releases the interpreter lock for long, so tasks of them share out well.
    cells = sampling.units + len(query.probes)
    parts = aligned(replicates, max(1, TASK_GROUPS // (cells * sampling.batch)) * sampling.batch)
    threads = min(thread_count(), max(1, HELD_GROUPS // sampling.units))
    each = max(1, TURN_GROUPS // max(TASK_GROUPS, cells))
    for turn in spans(len(parts), threads * each):
        for results in parallel_map(lambda part: list(batches(part)), parts[turn]):
            yield from results


def _batches(
    sampling: Sampling, walks: list[list[Side]], query: CurveQuery, seed: int, replicates: range
) -> Iterator[Reductions]:
    step = max(1, BATCH_CELLS // sum(len(side.units) for side in walks[0]))
    for part in aligned(replicates, max(1, step // sampling.batch) * sampling.batch):
        draws = sampling.draw(seed, part)
        for inner in spans(len(draws.keys), step):
            counts = unit_counts(sampling, Draws(draws.keys[inner], draws.totals[inner]))
            result = Reductions.zeros(len(counts), len(walks), query)
            for number, (negative, positive) in enumerate(walks):
                traces = Traces(_trace(counts, negative), _trace(counts, positive))
                traces.reduce(query, result, number)
            yield result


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
    """(replicates, units): how often each unit is drawn. Steps 2 and 3 of `draws`."""
    if sampling.groups is not None:
        return draws.totals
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


def _trace(counts: np.ndarray, side: Side) -> np.ndarray:
    """(replicates, vertices): the class's weight so far."""
    drawn = counts.take(side.units, axis=1)
    cumulative = np.zeros((len(counts), drawn.shape[1] + 1))
    cumulative[:, 1:] = (drawn if side.weights is None else drawn * side.weights).cumsum(axis=1)
    return cumulative.take(np.concatenate([[0], side.ends]), axis=1)
