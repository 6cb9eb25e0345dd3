"""Every public function, method and command at three sizes.

A case misses if it is slower than its peer or a stated limit, or if its time grows over twice as
fast as its work. To add one, give it a line in a table under benchmarks/sweep/.
"""

import re
from functools import lru_cache, partial

import pytest

import gpudisc as gd
from benchmarks import data
from benchmarks.measuring import Case, against, measure, scaled
from benchmarks.sweep import assessing, batches, commands, fitting, showing
from benchmarks.sweep.inputs import Inputs
from gpudisc.cli import COMMANDS

SMALL, MIDDLE, LARGE = 1000, 100_000, 10_000_000
EVERY_SIZE = fitting.CASES | assessing.CASES | showing.CASES | commands.CASES | batches.CASES
TABLES = {
    SMALL: EVERY_SIZE | commands.SMALL | commands.FIRSTS,
    MIDDLE: EVERY_SIZE | commands.FIRSTS,
    LARGE: EVERY_SIZE | commands.LARGE,
}
TARGETS = {
    "*": 1,
    **dict.fromkeys(["one sort", "pickle", "yardstick"]),
    "our AUC bootstrap": 1 / 2,
    "our DeLong interval": 1 / 1.2,
    "compiled": 1 / 1.5,  # small inputs wait for no compiler
}
DASK_TARGET = 1 / 3  # of our speed on arrays, and only where scheduling is not the whole time
GROWTH_TARGET = 1 / 2  # the smaller size fits in cache, and a sort takes n log n

_inputs = lru_cache(1)(Inputs)
_times = {}


def _work(name, given):
    resamples = "bootstrap" in name and name in assessing.CASES
    return scaled(given.size) * (given.replicates if resamples else 1)


def test_no_public_name_is_left_out():
    words = {
        word for table in TABLES.values() for name in table for word in re.findall(r"\w+", name)
    }
    assert {*gd.__all__, *COMMANDS} - words == {"InputError", "BackendError"}


@pytest.mark.parametrize(
    ("name", "size"),
    [
        pytest.param(n, size, id=f"{n}, {data.short(size)} rows")
        for size in TABLES
        for n in TABLES[size]
    ],
)
def test_sweep(benchmark, row, folder, name, size):
    given = _inputs(size, folder)
    targets = TARGETS | {fitting.IN_MEMORY: DASK_TARGET if size == LARGE else None}
    case = Case(f"{name}, {data.short(size)}", partial(TABLES[size][name], given), targets)
    measure(benchmark, case, row, budget=0.05)
    _times[name, size] = row["value"] / _work(name, given)
    if size == LARGE and (name, MIDDLE) in _times:
        expected = _times[name, MIDDLE] * _work(name, given)
        row["against"].append(
            against("in proportion to 100k", expected, row["value"], GROWTH_TARGET)
        )
