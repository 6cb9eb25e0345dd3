"""Many curves in one call: speed against the fastest peer, and growth with the rows."""

from functools import partial

import numpy as np
import pytest

from benchmarks import curves, data, many_curves, processes
from benchmarks.measuring import Case, Job, Peer, against, measure


def _groups(count, kind, target):
    name = f"AUC with its interval, 5M rows in {count:,} groups, {kind}"
    job = partial(many_curves.groups, count=count, kind=kind)
    return Case(name, lambda: job(*data.scores(5_000_000)), {"polars": target})


def _bootstraps(rows):
    replicates = 2 * 10**8 // rows
    size = f"{data.short(rows)} × {replicates:,}"
    paired = {"average_precision": {}, "ks": {}, "sensitivity": {"specificity": 0.9}}
    for statistic, options in (paired | {"precision": {"top": 1000}}).items():
        job = partial(many_curves.paired, replicates=replicates, statistic=statistic, **options)
        name = f"paired bootstrap of {statistic}, {size}"
        yield Case(name, lambda job=job: job(*data.scores(rows)), {"*": 0.5})
    for axis, grid in ("recall", np.linspace(0.02, 1, 50)), ("top", np.arange(1, 51) * rows // 100):
        job = partial(curves.statistic, replicates=replicates, name="precision", **{axis: grid})
        name = f"precision band of 50 points by {axis}, {size}"
        yield Case(name, lambda job=job: job(*data.scores(rows)), {"*": 0.5})


def _table(rows):
    """Groups of 50 rows."""
    y, score = data.scores(rows)
    return partial(many_curves.tabled, y, score, many_curves.keys(len(y), rows // 50))


def _growth():
    tenth = _table(5_000_000)
    peer = Peer("ten times a tenth", lambda: tenth, None, times=10, compiles=True)
    return Job(_table(50_000_000), peers=[peer])


CASES = [
    _groups(100, "even", 3),
    _groups(5000, "even", 3),
    _groups(100_000, "even", 2),
    _groups(5000, "skewed", 2),
    _groups(100_000, "skewed", 2),
    _groups(5000, "one large", 2),
    _groups(5000, "text", 2),
    _groups(100_000, "text", 2),
    Case("auc of 20,000 columns of 300 rows", partial(many_curves.columns, 300, 20_000), {"*": 25}),
    Case("the same in a frame", partial(many_curves.columns, 300, 20_000, frame=True), {"*": 25}),
    Case("auc of 100 columns of 100k rows", partial(many_curves.columns, 100_000, 100), {"*": 2}),
    *_bootstraps(10**6),
    *_bootstraps(10**5),
    Case("growth: 50M rows in 1M groups", _growth, {"*": 0.5}),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_speed(benchmark, case, row):
    measure(benchmark, case, row)


@pytest.mark.parametrize("rows", [50_000_000, 5_000_000], ids=lambda rows: f"growth {rows}")
def test_memory(benchmark, row, rows):
    call = _table(rows)
    call()
    used = benchmark.pedantic(processes.extra_memory, [call])
    name = f"memory: {data.short(rows)} rows in {data.short(rows // 50)} groups"
    row.update(name=name, unit="bytes", value=used)
    row["against"].append(against("32 bytes a row", 32 * len(call.args[0]), max(used, 1), 1))
