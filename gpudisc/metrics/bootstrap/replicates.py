"""Drawing a bootstrap's replicates: what is drawn, from which seed, and on which workers.

A `Plan` names the units to draw, which are rows, groups of equal rows, or clusters. It depends on
the data alone, never on the backend. `replicate` runs it here or on an executor.
"""

import zlib
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.costs import Work
from gpudisc.backends.shared.draws import Sampling
from gpudisc.backends.shared.resampling import MAX_UNITS, Plan, Side, summable
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import occurrences
from gpudisc.inputs.sample import Sample
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.inputs.stretches import looked_up, summed
from gpudisc.metrics.long_runs import on_executor, reporter
from gpudisc.metrics.roc.measures import Measure
from gpudisc.metrics.roc.ranked import Ranked

# One binomial draw for a whole group costs about as much as drawing this many rows one by one.
GROUP_ROWS = 256
GROUP_ROWS_GATHERED = 128  # the same where each row's count must be looked up
MAX_REPEATED = 2**24  # the most rows that counts may add to a plan
FINGERPRINTED = 256  # how many evenly spaced values of an array enter its fingerprint
TASK_CELLS = 2**28  # rows × replicates in a task that is cheap to send: a tenth of a second or so
MAX_DRAWS = 20  # for each replicate wanted, before a statistic is given up as undefined


def make_plan(curves: Sequence[Ranked], stratified: bool) -> Plan:
    """The plan for one or more scores of the same rows."""
    first, sample = curves[0], curves[0].sample
    if (rows := sum(first.sizes) if sample is None else len(sample.codes)) > MAX_UNITS:
        raise InputError(
            f"The bootstrap takes up to {MAX_UNITS:,} rows, not {rows:,}. Use DeLong's interval, "
            "or merge equal rows and give their counts."
        )
    if sample is not None and sample.clusters is not None:
        return _of_clusters(curves, sample, stratified)
    if sample is not None and (first.comparison is not None or sample.sampling is not None):
        return _of_rows(curves, sample, stratified)
    return _of_ranks(first, rows, stratified)


def seed_of_draws(seed: int, curve: Ranked, plan: Plan) -> int:
    """The user's seed mixed with a fingerprint of the data, which a comparison's curves share.

    With the bare seed, any two curves would draw the same ranks, and their replicates would move
    together as if the samples were paired. Only ranks and counts enter a fingerprint, so that it
    is the same on every backend and under any increasing change of the scores.
    """
    arrays = [np.array(curve.sizes), plan.sampling.groups]
    if curve.comparison is None:
        arrays += [side.ends for side in plan.walks[0]]
    return seed ^ _fingerprint(arrays, curve.comparison or 0)


def fingerprint_of_rows(sample: Sample, columns: ScoreColumns | list[Array]) -> int:
    """A fingerprint of several scores of the same rows, from their ranks among a few rows."""
    rows = namespace(sample.codes).concatenate([_spaced(members) for members in sample.members])
    counts = None if sample.counts is None else sample.counts[rows]
    rows = rows if sample.kept is None else sample.kept[rows]
    if isinstance(columns, list):
        few = [to_host(column[to_device_of(column, rows)]) for column in columns]
    else:
        few = columns.take(rows).mapped(to_host).columns
    return _fingerprint([counts, *(np.sort(scores).searchsorted(scores) for scores in few)])


def _fingerprint(arrays: Sequence[Array | None], start: int = 0) -> int:
    for array in arrays:
        if array is not None:
            total = summed(lambda part: part.sum().item(), array)
            whole = np.append(to_host(_spaced(array)).astype(np.int64), int(total))
            start = zlib.crc32(whole.astype("<i8").tobytes(), start)
    return start


def _spaced(array: Array) -> Array:
    return array[:: -(-len(array) // FINGERPRINTED)]


def _of_ranks(curve: Ranked, rows: int, stratified: bool) -> Plan:
    """Draw by rank. Rows of one class and score are interchangeable, so the table is enough."""
    ends = [curve.table.negatives, curve.table.positives]
    if curve.weights is not None:
        ends = [trace[0, 1:].astype(np.int64) for trace in (curve.traces.fp, curve.traces.tp)]
    runs, groups = curve.sizes, None
    if sum(runs) >= GROUP_ROWS * len(ends[0]) or sum(runs) > min(rows + MAX_REPEATED, MAX_UNITS):
        xp = namespace(ends[0])
        sizes = [xp.diff(end, prepend=0) for end in ends]
        ends = [(size > 0).cumsum() for size in sizes]
        runs = [int(end[-1]) for end in ends]
        groups = np.concatenate([to_host(size[size > 0]) for size in sizes])
    negative = Side(range(runs[0]), None, ends[0])
    positive = Side(range(runs[0], sum(runs)), None, ends[1])
    return Plan(Sampling(tuple(runs), stratified, groups), ((negative, positive),))


def _of_rows(curves: Sequence[Ranked], sample: Sample, stratified: bool) -> Plan:
    """Draw by row. Rows are numbered in the order given, as backends order ties differently."""
    xp, rows = namespace(sample.codes), len(sample.codes)
    in_order = xp.concatenate(sample.members)
    runs, groups, repeats = [len(members) for members in sample.members], None, None
    numbers = xp.arange(rows)
    if sample.counts is not None:
        counts = sample.counts.astype(np.int64)
        if sum(sample.sizes) >= min(GROUP_ROWS_GATHERED * rows, rows + MAX_REPEATED):
            groups = to_host(counts[in_order])
        else:
            runs, repeats = sample.sizes, counts
            numbers = counts[in_order].cumsum() - counts[in_order]
    units = xp.empty(rows, np.int32)
    units[in_order] = numbers
    weights = _summable(sample, sample.sampling, sample.counts)
    walks = tuple(_walk(curve, units, weights, repeats) for curve in curves)
    return Plan(Sampling(tuple(runs), stratified, groups), walks)


def _of_clusters(curves: Sequence[Ranked], sample: Sample, stratified: bool) -> Plan:
    """Draw whole clusters."""
    units, runs = sample.clusters, [sample.n_clusters]
    assert units is not None
    if stratified:
        if sum(sample.units) > sample.n_clusters:
            raise InputError(
                "Some clusters hold both classes, so they cannot be drawn class by class. "
                "Leave stratified out."
            )
        xp = namespace(units)
        positive = occurrences(units[sample.positive], sample.n_clusters) > 0
        numbers = xp.where(positive, sample.units[0] + positive.cumsum(), (~positive).cumsum()) - 1
        units, runs = numbers.astype(np.int32)[units], sample.units
    weights = _summable(sample, sample.weights)
    return Plan(Sampling(tuple(runs), stratified), tuple(_walk(c, units, weights) for c in curves))


def _summable(sample: Sample, weights: Array | None, counts: Array | None = None) -> Array | None:
    """The weights, rounded within each class so that all their sums are exact."""
    if weights is None:
        return None
    xp = namespace(weights)
    result = xp.empty_like(weights)
    for rows in sample.members:
        own = weights[rows]
        if counts is not None:  # the class's whole weight must set the rounding
            own = xp.concatenate([own, (own * (counts[rows] - 1)).sum(keepdims=True)])
        result[rows] = summable(own)[: len(rows)]
    return result


def _walk(
    curve: Ranked, units: Array, weights: Array | None, repeats: Array | None = None
) -> tuple[Side, Side]:
    """Each class's units and weights in the curve's order, from the highest rank down."""
    assert curve.ordering.rows is not None
    sides = []
    tabled = curve.table.negatives, curve.table.positives
    for rising, ends in zip(curve.ordering.rows, tabled, strict=True):
        rows = rising[::-1]
        own = None if weights is None else looked_up(weights, rows)
        side = Side(looked_up(units, rows), own, ends)
        sides.append(side if repeats is None else _repeated(side, repeats.take(rows)))
    return sides[0], sides[1]


def _repeated(side: Side, repeats: Array) -> Side:
    """Each row repeated, in consecutive units."""
    xp = namespace(repeats)
    starts = xp.concatenate([xp.zeros(1, np.int64), repeats.cumsum()])
    source = xp.arange(len(repeats)).repeat(repeats)
    units = (side.units - starts[:-1]).astype(np.int32).take(source)
    units += xp.arange(len(source), dtype=np.int32)
    return Side(
        units, None if side.weights is None else side.weights.take(source), starts[side.ends]
    )


@dataclass(frozen=True)
class Job:
    """Everything that a worker needs except its range of replicates."""

    plan: Plan
    measure: Measure
    seed: int
    backend: str  # as the caller named it: each worker knows best what "auto" means there
    size: int  # rows × replicates of the whole job

    def batches(self, replicates: range) -> Generator[np.ndarray, None, None]:
        """The values (replicates, orderings, values), NaN where a class is absent."""
        request = self.measure.request
        work: Work = "resample" if self.plan.sampling.groups is None else "resample_groups"
        engine = choose(self.backend, work, self.size, self.plan.walks[0][0].ends)
        for reductions in engine.resample(self.plan, request, self.seed, replicates):
            with np.errstate(invalid="ignore", divide="ignore"):
                values = self.measure(reductions)
            both = (reductions.totals > 0).all(axis=-1, keepdims=True)
            yield np.where(both, values, np.nan)


def walked_rows(plan: Plan) -> int:
    return sum(len(side.units) for walk in plan.walks for side in walk)


def _task(job: Job, replicates: range) -> np.ndarray:
    return np.concatenate(list(job.batches(replicates)))


def _on_executor(job: Job, replicates: range, executor: Any) -> Generator[np.ndarray, None, None]:
    """Like `job.batches`, with the job sent once to each worker."""
    short = max(TASK_CELLS // walked_rows(job.plan), 16)
    return on_executor(executor, _task, job, replicates, short)


def replicate(job: Job, wanted: int, executor: Any, progress: Any) -> tuple[np.ndarray, int]:
    """The first `wanted` replicates in which the statistic is defined, and how many were not."""
    parts: list[np.ndarray] = []
    done = drawn = 0
    with reporter(progress, "bootstrap") as report:
        while done < wanted and drawn < MAX_DRAWS * (wanted + 10):
            numbers = range(drawn, drawn + wanted - done)
            # The few replicates that replace undefined ones are drawn here, to save sending the
            # plan again, unless a backend was named: only the workers may have that one.
            local = executor is None or (drawn > 0 and job.backend == "auto")
            batches = job.batches(numbers) if local else _on_executor(job, numbers, executor)
            with closing(batches):
                for values in batches:
                    parts.append(values[~np.isnan(values).any(axis=(1, 2))])
                    done += len(parts[-1])
                    report(done, wanted)
            drawn = numbers.stop
    return np.concatenate(parts), drawn - done
