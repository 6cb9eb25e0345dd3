"""Resampling in *packs* of 16 replicates: how the kernels' work is cut up and shared out.

A pack's counts take 16 bytes for each row, or 128 for each group. While every thread can afford
its own, each takes whole packs and the threads never wait for one another. Beyond that they share
the same packs, and divide each kernel's blocks or segments between them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from threading import local

import numpy as np

from gpudisc.backends.numba.bootstrap.counts import PACK, PLANE, WORDS, count_draws
from gpudisc.backends.numba.bootstrap.curves import (
    AXES,
    SEGMENT,
    cut_segments,
    find_best,
    join_segments,
    read_probes,
    sum_precision,
    sum_segments,
)
from gpudisc.backends.numba.bootstrap.groups import split_groups
from gpudisc.backends.numba.tasks import aligned_zeros, read_only
from gpudisc.backends.shared.draws import NODES, Draws, Tree
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions, Side
from gpudisc.inputs.arrays import to_host
from gpudisc.threads import parallel_map, spans, thread_count

# A cell is one row in one replicate: a byte of counts, and about a third of a nanosecond.
LEAST_CELLS = 2**20  # less is not worth waking a thread for
CALL_CELLS = 2**22  # in one call of a kernel: enough to outweigh Python's overhead
TASK_CELLS = 2**25  # in one task, which cannot be interrupted
BATCH_CELLS = 2**28  # for each thread in a batch, at whose end the threads wait for one another
HELD_CELLS = 2**29  # in the counts of all threads together, unless one pack needs more
TASKS = 8  # for each thread if the work allows, so that the last to finish holds up little
LEAST_TASKS = 64  # likewise, in all
SHARES = 16  # of a pack's jobs, if they are so many that each share is longer than a call needs
PROBE_CELLS = 128  # the cost of a probe, in cells
GROUP_CELLS = 64  # the cost of drawing a group, in cells


def _task_size(replicates: int, cells: int) -> int:
    """The replicates in a task, if each has that many cells."""
    even = replicates // max(thread_count() * TASKS, LEAST_TASKS)
    size = min(max(even, LEAST_CELLS // cells), TASK_CELLS // cells)
    return max(PACK, size - size % PACK)


def resample(plan: Plan, query: CurveQuery, seed: int, replicates: range) -> Iterator[Reductions]:
    walks = parallel_map(_walk, plan.walks)
    rows = max(plan.sampling.units, sum(len(side.units) for side in plan.walks[0]))
    cells = len(walks) * (rows + PROBE_CELLS * (len(query.probes) + 1))
    if plan.sampling.groups is not None:
        cells, rows = cells + GROUP_CELLS * rows, 8 * rows  # a count takes 8 bytes
    threads = thread_count()
    if threads * PACK * rows <= HELD_CELLS:  # each thread takes whole tasks
        size = _task_size(len(replicates), cells)
        held, tasks = min(size * rows, CALL_CELLS), threads * max(1, BATCH_CELLS // (size * cells))
    else:  # one task at a time, which `_Sweep` shares out
        size = max(1, HELD_CELLS // (PACK * cells)) * PACK
        held, tasks = size * rows, 1
    packs = min(max(1, held // (PACK * rows)), -(-len(replicates) // PACK))
    sweep = _Sweep(plan, query, walks, packs, rows)

    def task(draws: Draws, out: Reductions, part: slice) -> None:
        for first in range(part.start, part.stop, packs * PACK):
            some = slice(first, min(first + packs * PACK, part.stop))
            sweep.run(Draws(draws.keys[some], draws.totals[some]), _part(out, some))

    batch = size * tasks
    # Short batches share one draw, as each would repeat the host's whole batch.
    for drawn in spans(len(replicates), batch * -(-plan.sampling.batch // batch)):
        draws = plan.sampling.draw(seed, replicates[drawn])
        for span in spans(len(draws.keys), batch):
            out = Reductions.zeros(span.stop - span.start, len(walks), query)
            own = Draws(draws.keys[span], draws.totals[span])
            parallel_map(partial(task, own, out), spans(len(out.area), size))
            yield out


def _part(out: Reductions, part: slice) -> Reductions:
    return Reductions(*[values[part] for values in vars(out).values()])


def _side(side: Side) -> tuple:
    units, first = (None, side.units.start) if isinstance(side.units, range) else (side.units, 0)
    arrays = units, side.weights, side.ends
    units, weights, ends = (None if a is None else read_only(to_host(a)) for a in arrays)
    return units, first, weights, ends


def _walk(sides: tuple[Side, Side]) -> tuple:
    negatives, positives = map(_side, sides)
    rows = sum(len(side.units) for side in sides)
    # A segment is full of vertices, or would overflow with the next one, which bounds their number.
    cuts = np.zeros((2 * rows + len(sides[0].ends)) // SEGMENT + 3, np.int64)
    return negatives, positives, cuts[: cut_segments(negatives[-1], positives[-1], cuts) + 1]


class _Scratch(local):
    """What the kernels work in; each thread gets its own."""

    def __init__(self) -> None:
        self.planes = aligned_zeros(PACK, PLANE, dtype=np.uint8)
        self.nodes = np.empty((PACK, NODES), np.int64)
        self.words = aligned_zeros(WORDS, dtype=np.uint64)
        self.sums = aligned_zeros(3, SEGMENT + 2, PACK)
        self.slots = np.empty((3, SEGMENT + 1), np.uint32)
        self.floats = aligned_zeros(3, PACK)
        self.integers = np.empty(SEGMENT + 1, np.int64)


_scratch = _Scratch()


class _Sweep(local):
    """Runs the kernels over a few packs. A thread that calls `run` gets its own counts."""

    def __init__(self, plan: Plan, query: CurveQuery, walks: list, packs: int, rows: int) -> None:
        self.sampling, self.query, self.walks, self.rows = plan.sampling, query, walks, rows
        self.objectives = np.array(query.objectives, float)
        self.probes = np.abs(query.probes, dtype=float)  # a zero must not carry a sign
        self.tree = None if plan.sampling.groups is None else plan.sampling.tree
        kind = np.uint8 if self.tree is None else np.int64
        self.counts = aligned_zeros(packs, plan.sampling.units, PACK, dtype=kind)
        self.corners = aligned_zeros(packs * 3 * max(len(walk[2]) for walk in walks) * PACK)

    def run(self, draws: Draws, out: Reductions) -> None:
        packs = -(-len(draws.keys) // PACK)
        if self.tree is None:
            self._draw_rows(draws, packs)
        else:
            self._draw_groups(self.tree, draws.keys, packs)
        for ordering in range(len(self.walks)):
            self._reduce(packs, ordering, out)

    def _draw_groups(self, tree: Tree, keys: np.ndarray, packs: int) -> None:
        step = TASK_CELLS // (GROUP_CELLS * PACK * packs)
        for root, total in tree.roots.items():
            self.counts[:, root] = total
        split = partial(split_groups, self.counts, keys, tree.halves, tree.chances)
        if len(tree.chances) <= step:
            return split(0, len(tree.chances))
        for level in tree.levels:
            parts = [level[part] for part in spans(len(level), step)]
            parallel_map(lambda part: split(part.start, part.stop), parts)

    def _draw_rows(self, draws: Draws, packs: int) -> None:
        blocks = draws.keys, draws.totals, self.sampling.starts, self.sampling.sizes
        counts, s = self.counts, _scratch
        self._share(
            lambda *jobs: count_draws(counts, *blocks, *jobs, s.planes, s.nodes, s.words),
            packs,
            len(self.sampling.sizes),
        )

    def _reduce(self, packs: int, ordering: int, out: Reductions) -> None:
        query, counts, walk, s = self.query, self.counts, self.walks[ordering], _scratch
        segments = len(walk[2]) - 1
        corners = np.ndarray((packs, 3, segments + 1, PACK), float, self.corners)
        curves = corners, counts, walk
        self._share(lambda *jobs: sum_segments(*curves, *jobs, s.sums), packs, segments)
        traced = bool(query.precision or query.objectives or len(self.probes))
        joined = out.totals, out.area, ordering, traced
        self._share(lambda *jobs: join_segments(corners, *jobs, *joined), packs)
        if query.precision:
            parts = np.empty((packs, segments, PACK))
            self._share(
                lambda *jobs: sum_precision(parts, *curves, *jobs, s.sums, s.integers),
                packs,
                segments,
            )
            out.precision[:, ordering] = parts.sum(axis=1).ravel()[: len(out.precision)]
        if query.objectives:
            asked = out.best, ordering, self.objectives, bool(query.rates)
            self._share(
                lambda *jobs: find_best(*asked, *curves, *jobs, s.sums, s.floats),
                packs,
                len(self.objectives),
            )
        if len(self.probes):
            wanted = out.probes, ordering, self.probes, AXES[query.axis]
            self._share(
                lambda *jobs: read_probes(
                    *wanted, *curves, *jobs, s.sums, s.slots, s.floats, s.integers
                ),
                packs,
            )

    def _share(self, work: Callable[[int, int], None], packs: int, jobs: int = 1) -> None:
        """Do that many jobs for each pack, with the help of any threads that have no task."""
        step = max(1, jobs * CALL_CELLS // (PACK * self.rows), jobs // SHARES)
        parallel_map(lambda span: work(span.start, span.stop), spans(packs * jobs, step))
