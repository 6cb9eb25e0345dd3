"""A cluster of one-thread worker processes on this machine.

memory      fit, score and rank data four times the workers' total memory limit, and lose no worker
bootstrap   two workers at least 1.7× as fast as one
"""

import math
import os
import resource
from statistics import NormalDist

import dask.array as da
import numpy as np
import pytest

import gpudisc as gd
from benchmarks.measuring import against, scaled
from gpudisc.bench.timing import timed
from tests.distributed.clusters import local_cluster

WORKERS, LIMIT = 2, 500 * 10**6
DATA_BYTES = 4 * WORKERS * LIMIT
CHUNK_BYTES = 2**24
GAP = 1.0  # between the classes' means, in the first column
AUC = NormalDist().cdf(GAP / math.sqrt(2))


def collections(columns, tied=0.0):
    """Rows that are made where they are needed. A share `tied` has 0 in the first column."""
    rows = CHUNK_BYTES // (8 * columns)
    chunks = math.ceil(scaled(DATA_BYTES) / CHUNK_BYTES)
    rng = da.random.default_rng(0)
    y = rng.random(rows * chunks, chunks=rows, dtype=np.float32) < 0.25

    def features(labels, block_id):
        own = np.random.default_rng(block_id[0])
        X = own.standard_normal((len(labels), columns))
        X[:, 0] += GAP * labels
        if tied:
            X[own.random(len(X), np.float32) < tied, 0] = 0
        return X

    return y.map_blocks(features, new_axis=1, chunks=(rows, columns), meta=np.empty((0, 0))), y


def _process():
    return os.getpid(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


@pytest.fixture
def within_memory(benchmark, row, tmp_path):
    """Times a call on new, small workers, of which none may die."""

    def run(name, call):
        with local_cluster(WORKERS, memory_limit=LIMIT, local_directory=str(tmp_path)) as client:
            before = client.run(_process)
            result = benchmark.pedantic(call, rounds=1)
            after = client.run(_process)
        assert after.keys() == before.keys()
        peak = max(size for _, size in after.values())
        note = f"a worker's peak {peak / 1e6:.0f} MB of {LIMIT / 1e6:.0f}"
        row.update(name=name, value=benchmark.stats["min"], note=note)
        return result

    return run


def test_fit_score_and_rank(within_memory):
    X, y = collections(16)

    def call():
        model = gd.QDA().fit(X, y)
        return model, gd.roc(y, model.decision_function(X)).delong()

    model, estimate = within_memory(f"QDA fit, scores and DeLong, {X.nbytes / 1e9:.1f} GB", call)
    assert model.means_[1, 0] == pytest.approx(GAP, abs=10 / math.sqrt(len(y)))
    assert estimate.value == pytest.approx(AUC, abs=5 * estimate.se)


@pytest.mark.parametrize("tied", [0.0, 0.5, 1.0])
def test_rank(within_memory, tied):
    X, y = collections(1, tied)
    name = f"AUC of {X.nbytes / 1e9:.1f} GB of scores, {tied:.0%} in one tie"
    found = within_memory(name, lambda: gd.auc(y, X[:, 0]))
    over_tie = NormalDist().cdf(GAP) + 0.5  # a free positive over the tie, and it over a negative
    expected = (1 - tied) ** 2 * AUC + tied * (1 - tied) * over_tie + tied**2 / 2
    assert found == pytest.approx(expected, abs=5 / math.sqrt(len(y)))


def test_bootstrap_on_two_workers(benchmark, row):
    rng, rows, replicates = np.random.default_rng(0), scaled(1_000_000), 10_000
    y = rng.random(rows) < 0.25
    curve = gd.roc(y, rng.standard_normal(rows) + GAP * y, backend="numba")
    expected = curve.bootstrap(replicates, rng=0).auc().replicates

    def call():
        return curve.bootstrap(replicates, rng=0, executor=client).auc().replicates

    with local_cluster(1) as client:
        np.testing.assert_array_equal(call(), expected)
        one = min(timed(call)[0] for _ in range(3))
    with local_cluster(2) as client:
        np.testing.assert_array_equal(call(), expected)
        benchmark.pedantic(call, rounds=3)
    two = benchmark.stats["min"]
    row.update(name=f"bootstrap of {rows:,} rows × {replicates:,}, two workers", value=two)
    row["against"].append(against("one worker", one, two, 1.7))
