"""Resampling, by `kernels/draw.cu` and `kernels/walk.cu`.

A batch of replicates is drawn into a table of byte counts, which each ordering then walks. The
host draws the next batch's block totals while the card works. Groups of equal rows are drawn
on the card alone, into a table of 64-bit counts.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.transfer import upload
from gpudisc.backends.shared.draws import BLOCK_TILES, LATER_TERMS, NODES, TILE, Sampling
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions, Side
from gpudisc.inputs.arrays import Array
from gpudisc.threads import spans

GROUP = 16  # replicates that `draw` makes together
UNITS_TOGETHER = 2
SEGMENTS = 2048  # as many as fill the card, while their sums stay small beside the counts
SHORTEST, LONGEST = 64, 4096  # entries in a segment
PLANES = 10
THREADS = 128
WARP_REPLICATES = 256  # enough to fill two warps of `tally`
BATCH_DRAWS = 2**30  # a few milliseconds, beside which the launches are small
MOST_REPLICATES = 2**13  # in a batch
BATCHES_PER_FETCH = 32
# For each kind of unit, the kernel that tallies it and the replicates that a thread takes.
TALLIES = {
    "ROWS": ("tally<u32,u64>", 4),
    "WEIGHTED_ROWS": ("tally<double,double>", 4),
    "GROUPS": ("tally_groups", 1),
}


def resample(
    gpu: Device, plan: Plan, query: CurveQuery, seed: int, replicates: range
) -> Iterator[Reductions]:
    grouped = plan.sampling.groups is not None
    units = (_Groups if grouped else _Units)(gpu, plan.sampling)
    walks = [_Walk(gpu, *sides, query, grouped) for sides in plan.walks]
    size = _batch_size(gpu, plan.sampling.units * (8 if grouped else 1), walks[0], query)
    for stretch in spans(len(replicates), size * BATCHES_PER_FETCH):
        numbers = replicates[stretch]
        started = []
        for batch in spans(len(numbers), size):
            counts = units.counts(seed, numbers[batch])
            started.append((batch, [walk.reduce(counts) for walk in walks]))
            del counts  # so that the next batch takes the same memory
        result = Reductions.zeros(len(numbers), len(walks), query)
        for batch, reduced in started:
            for walk, fields in enumerate(reduced):
                for name, values in fields.items():
                    target = getattr(result, name)[batch, walk]
                    target[...] = gpu.fetch(values[: len(target)])
        yield result


def _batch_size(gpu: Device, held: int, walk: "_Walk", query: CurveQuery) -> int:
    """The replicates in a batch, if the counts of each take `held` bytes."""
    wanted = BATCH_DRAWS // max(held, len(walk.entries)) // WARP_REPLICATES * WARP_REPLICATES
    each = held + 8 * (PLANES + 5) * walk.segments + 48 * len(query.probes) * BATCHES_PER_FETCH
    room = gpu.free_bytes() // 2 // each // GROUP * GROUP
    return max(GROUP, min(max(wanted, WARP_REPLICATES), MOST_REPLICATES, room))


def _pairwise_sum(rows: Array) -> Array:
    """Add up the rows, overwriting them. CuPy's `sum` adds in an order that varies with shape."""
    while half := len(rows) // 2:
        lower, rows, upper = rows[:half], rows[:-half], rows[-half:]
        lower += upper
    return rows[0].copy()


class _Groups:
    """The groups of a `Sampling`."""

    def __init__(self, gpu: Device, sampling: Sampling) -> None:
        self.gpu, self.sampling, tree = gpu, sampling, sampling.tree
        self.tables = [upload(gpu, table) for table in (*tree.halves, tree.chances, LATER_TERMS)]

    def counts(self, seed: int, replicates: range) -> Array:
        """(units, replicates) int64."""
        gpu, tree, size = self.gpu, self.sampling.tree, len(replicates)
        keys = upload(gpu, self.sampling.draw(seed, replicates).keys)
        counts = gpu.xp.empty((self.sampling.units, size), np.int64)
        for root, draws in tree.roots.items():
            counts[root] = draws
        for level in tree.levels:
            grid = -(-len(level) * size // THREADS)
            given = keys, size, *self.tables, level.start, level.stop
            gpu.launch("split_groups", grid, THREADS, *given, counts)
        return counts


class _Units:
    """The tiles of a `Sampling`."""

    def __init__(self, gpu: Device, sampling: Sampling) -> None:
        self.gpu, self.sampling = gpu, sampling
        tiles = -(-sampling.sizes // TILE)
        first_tile = np.append(0, tiles.cumsum())
        block = np.repeat(np.arange(len(tiles)), tiles)
        within = np.arange(len(block)) - first_tile[block]
        starts = np.append(sampling.starts[block] + TILE * within, sampling.units)
        nodes = block * NODES + tiles[block] + within
        self.first_tile, self.starts, self.nodes = (
            upload(gpu, values.astype(np.int32)) for values in (first_tile, starts, nodes)
        )

    def counts(self, seed: int, replicates: range) -> Array:
        """The bytes of `kernels/counts.cuh`, with the replicates padded to whole groups."""
        gpu, tiles, blocks = self.gpu, len(self.nodes), len(self.sampling.sizes)
        size = len(replicates) + -len(replicates) % GROUP
        draws = self.sampling.draw(seed, range(replicates.start, replicates.start + size))
        keys, totals = upload(gpu, draws.keys), upload(gpu, draws.totals)
        in_tiles = gpu.xp.empty((tiles, size), np.int32)
        given = keys, totals, self.first_tile, blocks, size
        gpu.launch("halve", (size, blocks), BLOCK_TILES, *given, in_tiles)
        counts = gpu.xp.empty((self.sampling.units + UNITS_TOGETHER, size), np.uint8)
        given = keys, in_tiles, self.starts, self.nodes, size
        gpu.launch("draw", tiles * size // GROUP, 32 * GROUP, *given, counts, shared=GROUP * TILE)
        return counts


class _Walk:
    """One ordering as a list of entries, cut into segments."""

    def __init__(
        self, gpu: Device, negative: Side, positive: Side, query: CurveQuery, grouped: bool
    ) -> None:
        self.gpu, self.query, xp = gpu, query, gpu.xp
        self.unit = "GROUPS" if grouped else "ROWS" if negative.weights is None else "WEIGHTED_ROWS"
        self.probes = upload(gpu, np.asarray(query.probes, np.float64))
        rows = len(negative.units) + len(positive.units)
        self.length = min(LONGEST, SHORTEST * max(1, rows // SEGMENTS // SHORTEST))
        self.segments = -(-rows // self.length)
        self.entries = xp.zeros(self.segments * self.length, np.uint64)
        self.weights = None if negative.weights is None else xp.zeros(len(self.entries))
        ends = upload(gpu, negative.ends), upload(gpu, positive.ends)
        for own, side in enumerate([negative, positive]):
            rows, units = len(side.units), side.units
            which = (None, units.start) if isinstance(units, range) else (upload(gpu, units), 0)
            given = *which, upload(gpu, side.weights), rows, ends[own], ends[1 - own], len(ends[0])
            grid = -(-rows // THREADS)
            gpu.launch("list_entries", grid, THREADS, *given, own, self.entries, self.weights)
        places = ends[0] + ends[1]  # of the vertices, in entries
        self.vertices = xp.searchsorted(places, xp.arange(self.segments + 1) * self.length, "right")
        before = self.vertices[:-1]
        holder = (places[xp.maximum(before, 1) - 1] - 1) // self.length
        self.previous = xp.where(before > 0, holder, -1).astype(np.int32)

    def reduce(self, counts: Array) -> dict[str, Array]:
        """Start the work for the fields of `Reductions`, each with the replicates first."""
        gpu, xp, query = self.gpu, self.gpu.xp, self.query
        size, segments = counts.shape[1], self.segments
        state, totals = xp.empty((PLANES, segments, size)), xp.empty((size, 3))
        given = (
            self.entries,
            self.weights,
            segments,
            self.length,
            counts.view(np.uint8),
            size,
            state,
        )
        tally, together = TALLIES[self.unit]
        gpu.launch(tally, -(-segments * size // together // THREADS), THREADS, *given)
        threads = min(512, 32 * -(-segments // 128))
        known = self.previous, self.vertices, totals
        gpu.launch("stitch", size, threads, segments, size, state, *known)

        def trace(name: str, shape: tuple[int, ...], *args: Any) -> Array:
            kernel, result = f"trace_{name}<{self.unit}>", xp.empty(shape)
            gpu.launch(
                kernel, -(-segments * size // THREADS), THREADS, *given, *known, *args, result
            )
            return result

        fields = {"totals": totals[:, :2], "area": totals[:, 2]}
        if query.precision:
            fields["precision"] = _pairwise_sum(trace("precision", (segments, size)))
        if query.objectives:
            found = []
            for a, b in query.objectives:
                objective = a, b, query.rates, xp.empty(size)
                ends = segments, size, state, self.previous, totals
                gpu.launch("best_of_ends", -(-32 * size // THREADS), THREADS, *ends, *objective)
                best = trace("best", (4, segments, size), *objective)
                found.append(best[1:, best[0].argmax(axis=0), xp.arange(size)].T)
            fields["best"] = xp.stack(found, axis=1)
        if probes := len(self.probes):
            axis = ("fp", "tp", "vertex", "flagged").index(query.axis)
            fields["probes"] = trace("probes", (size, probes, 2, 3), self.probes, probes, axis)
        return fields
