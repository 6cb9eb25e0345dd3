"""`gpudisc monitor` with its report, beside `gpudisc roc --by` on the same file."""

import json
from functools import partial

import numpy as np
import pytest

from benchmarks import data, processes
from benchmarks.measuring import Case, Job, Peer, measure


def _portfolio(folder):
    """5M rows in 24 months, in no order, with two scores, a probability and ten grades."""
    import pyarrow as pa
    from pyarrow import parquet

    path = folder / "portfolio.parquet"
    if not path.exists():
        (y, old), rng = data.scores(5_000_000, 0.05), np.random.default_rng(0)
        months = pa.array([f"{2023 + k // 12}-{k % 12 + 1:02}" for k in range(24)])
        columns = {"y": y, "old": old, "new": old + rng.normal(0, 0.3, len(y))}
        columns |= {"month": months.take(rng.integers(24, size=len(y)))}
        columns |= {
            "pd": 1 / (1 + np.exp(3.5 - old)),
            "grade": np.digitize(old, np.arange(9) / 2 - 2),
        }
        parquet.write_table(pa.table(columns), path)
    return path


def _monitor(folder, *options):
    common = _portfolio(folder), "--target", "y", "--score", "old,new"
    output = folder / "by_month.csv"
    by_month = processes.command("roc", *common, "--by", "month")

    def check(printed):
        processes.command("roc", *common, "--by", "month", "--bootstrap", 0, "--output", output)()
        expected = np.genfromtxt(output, delimiter=",", names=True)["auc"]
        np.testing.assert_allclose(json.loads(printed)["discrimination"]["auc"], expected)

    peers = [
        Peer("roc --by", lambda: by_month, None, compiles=True),
        Peer("roc --by --bootstrap 0", lambda: partial(by_month, "--bootstrap", 0), None),
    ]
    report = "--period", "month", "--report", folder / "review.html", "--json"
    return Job(processes.command("monitor", *common, *report, *options), peers=peers, check=check)


CASES = {
    "monitor, 5M rows in 24 periods, two scores, with its report": (),
    "the same with ten grades": ("--probability", "pd", "--grade", "grade"),
}


@pytest.mark.parametrize("name", CASES)
def test_speed(benchmark, row, folder, name):
    measure(benchmark, Case(name, partial(_monitor, folder, *CASES[name]), {"roc --by": 0.5}), row)
