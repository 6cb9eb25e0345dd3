"""Many fits in one call: speed against scikit-learn and MNE, and memory."""

from functools import partial

import pytest

from benchmarks import data, many_fits, processes
from benchmarks.many_fits import SKLEARN
from benchmarks.measuring import Case, against, measure
from gpudisc.threads import thread_count

EPOCHS = 200, 64, 300


def _folds(kind, target):
    def build():
        return many_fits.folds(kind, *data.features(100_000, 16, 2))

    return Case(f"5-fold {kind}, 100k × 16", build, {SKLEARN: target})


def _optimism(rows, columns, target):
    def build():
        return many_fits.optimism(*data.features(rows, columns, 2), 1000)

    name = f"optimism of Logistic, 1,000 replicates of {data.short(rows)} × {columns}"
    return Case(name, build, {SKLEARN: target})


def _decoding(shrinkage, permutations, target):
    def build():
        return many_fits.decoding(*many_fits.epochs(*EPOCHS), shrinkage, permutations)

    name = f"5-fold LDA, shrinkage {shrinkage}, 200 × 64 × 300 problems"
    return Case(
        name + f", {permutations:,} permutations" * bool(permutations), build, {"MNE": target}
    )


CASES = [
    _folds("LDA", 20),
    _folds("Logistic", 10),
    _folds("QDA", 2),
    _optimism(2000, 10, 40),
    _optimism(100_000, 16, 25),
    _decoding(0.1, 0, 100),
    _decoding("auto", 0, 100),
    _decoding("auto", 1000, 300),
    Case("LDA fit with shrinkage, 160 × 2,000", partial(many_fits.wide_lda, 160, 2000), {"*": 20}),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_speed(benchmark, case, row):
    measure(benchmark, case, row)


def test_memory_of_permutations(benchmark, row):
    """At most 50 MB for each thread's batch, and 32 bytes for each null AUC."""
    X, y = many_fits.epochs(200, 64, 30)
    call = many_fits.decoding(X, y, "auto", 2000).call
    call(permutations=10)
    used = benchmark.pedantic(processes.extra_memory, [call])
    row.update(name="memory: 2,000 permutations of 200 × 64 × 30", unit="bytes", value=used)
    limit = 50e6 * thread_count() + 32 * 2000 * X.shape[2]
    row["against"].append(against("limit", limit, max(used, 2**20), 1))
