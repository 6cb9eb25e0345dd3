"""The bootstrap on a cluster, and the loss of workers in mid-job."""

import os
import signal
from functools import partial

import dask.array as da
import pytest
from dask.utils import key_split
from distributed import WorkerPlugin
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.metrics.bootstrap import replicates as replication
from tests.distributed.samples import chunked, gaussian, weighting


@pytest.fixture
def curve(monkeypatch):
    monkeypatch.setattr(replication, "TASK_CELLS", 1)  # many tasks, of few replicates each
    X, y = gaussian()
    return partial(gd.roc, y, X[:, 2], backend="numpy")


@pytest.mark.parametrize("kind", ["none", "both"])
def test_the_replicates_are_the_local_ones(client, curve, kind):
    curve = curve(**weighting(kind))
    there, here = curve.bootstrap(101, rng=0, executor=client), curve.bootstrap(101, rng=0)
    assert_array_equal(there.auc().replicates, here.auc().replicates)
    assert_array_equal(*(b.sensitivity([0.5, 0.9]).replicates for b in (there, here)))


def test_the_table_is_sent_once_however_many_tasks_there_are(client, curve, monkeypatch):
    calls = []
    for name in "scatter", "submit":

        def recording(*arguments, name=name, method=getattr(client, name), **options):  # noqa: B008
            calls.append((name, any(isinstance(a, replication.Job) for a in arguments)))
            return method(*arguments, **options)

        monkeypatch.setattr(client, name, recording)
    curve().bootstrap(160, executor=client).auc()
    assert calls == [("scatter", False)] + [("submit", False)] * 10


class Assassin(WorkerPlugin):
    """Kills the worker that holds it as it starts its second task of one kind.

    Only so many workers die: each must first take one of the files in `licences`.
    """

    name = "assassin"

    def __init__(self, kind, licences):
        self.kind, self.licences, self.seen = kind, licences, 0

    def transition(self, key, start, finish, **_):
        if finish == "executing" and key_split(key) == self.kind:
            self.seen += 1
            for licence in self.licences if self.seen == 2 else ():
                try:
                    licence.unlink()
                except FileNotFoundError:
                    continue
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture
def kill(client, tmp_path):
    licences = []

    def during(kind, workers=1):
        client.wait_for_workers(2, timeout=120)
        licences.extend(tmp_path / str(number) for number in range(workers))
        for licence in licences:
            licence.touch()
        client.register_plugin(Assassin(kind, licences))

    yield during
    assert not any(licence.exists() for licence in licences), "too few workers died"
    client.wait_for_workers(2, timeout=120)
    client.unregister_worker_plugin(Assassin.name)


def test_a_killed_worker_changes_no_fit(kill):
    X, y = gaussian(3)
    inputs = da.from_array(X, 30), da.from_array(y, 30)
    expected = gd.QDA(backend="numpy").fit(*inputs)
    kill("fit")
    assert_array_equal(gd.QDA(backend="numpy").fit(*inputs).covariance_, expected.covariance_)


def test_a_worker_killed_with_its_pieces_changes_no_auc(kill):
    X, y = gaussian()
    kill("piece")
    found = gd.roc(chunked(y), da.from_array(X[:, 2], 50), backend="numpy").delong()
    expected = gd.roc(y, X[:, 2]).delong()
    assert_allclose([found.value, found.se], [expected.value, expected.se], 1e-12)


def test_killing_every_worker_that_holds_the_table_changes_no_replicate(client, curve, kill):
    kill("alone", workers=2)
    found = curve().bootstrap(400, rng=0, executor=client).auc()
    assert_array_equal(found.replicates, curve().bootstrap(400, rng=0).auc().replicates)
