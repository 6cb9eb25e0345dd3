"""Two cards, an old card and a full one, with stand-ins for CuPy."""

from threading import Barrier
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.backends import choice
from gpudisc.backends import cupy as cuda
from gpudisc.backends.cupy.device import Device
from gpudisc.inputs.cards import on_data_card
from gpudisc.threads import parallel_map
from tests.cuda.pretend import Card, DeviceArray, PretendDevice
from tests.cuda.test_device_data import (
    ROW_OPTIONS,
    Y3,
    X,
    Y,
    assert_same,
    evaluation,
    pretend,  # noqa: F401
)

pytestmark = pytest.mark.usefixtures("pretend")


def on_second(array):
    with Card(1):
        return PretendDevice.xp.asarray(array)


@pytest.mark.parametrize("options", ["plain", "sample_weight", "cluster"])
def test_statistics_run_on_the_card_of_their_data(options):
    found = evaluation(on_second, ROW_OPTIONS[options], "auto")
    assert_same(found, evaluation(np.asarray, ROW_OPTIONS[options], "numpy"))
    assert Card().id == 0


@pytest.mark.parametrize("name", ["LDA", "QDA", "Logistic"])
def test_models_run_on_the_card_of_their_data(name):
    x, y, expected = on_second(X), on_second(Y), getattr(gd, name)(backend="numpy").fit(X, Y)
    model = getattr(gd, name)().fit(x, y)
    methods = "predict predict_proba predict_log_proba decision_function transform mahalanobis"
    for method in filter(lambda method: hasattr(model, method), methods.split()):
        found = getattr(model, method)(x)
        assert found.device.id == 1
        assert_allclose(found.host, getattr(expected, method)(X), rtol=1e-7, atol=1e-9)
    assert model.score(x, y) == pytest.approx(expected.score(X, Y))
    model.plot(x, y, ax=Figure().add_subplot())
    if name != "Logistic":
        assert_allclose(model.leave_one_out(x, y).host, expected.leave_one_out(X, Y), rtol=1e-8)
        assert_allclose(getattr(gd, name)().partial_fit(x, y).means_, expected.means_)


def test_the_other_functions_run_on_the_card_of_their_data():
    x, y, axes, weights = on_second(X), on_second(Y3), np.eye(5), X[:, 4] ** 2
    found = gd.auc(on_second(Y), x, sample_weight=on_second(weights))
    assert_allclose(found, gd.auc(Y, X, sample_weight=weights))
    assert_allclose(gd.class_moments(x, y).means, gd.class_moments(X, Y3).means)
    assert_allclose(gd.mahalanobis(x, np.zeros(5), axes).host, gd.mahalanobis(X, np.zeros(5), axes))
    assert_allclose(gd.projection_index(x, y, axes), gd.projection_index(X, Y3, axes))
    assert gd.ProjectionPursuit(n_components=1).fit(x, y).transform(x).device.id == 1


def test_fit_transform_sends_host_rows_to_the_card_of_their_labels():
    found = gd.LDA(backend="cupy").fit_transform(X[:99], on_second(Y3[:99]))
    assert_allclose(found, gd.LDA(backend="numpy").fit_transform(X[:99], Y3[:99]))


def test_a_curve_stays_with_its_card_when_another_is_current():
    with Card(1):
        curve = gd.roc(Y, X[:, 0], sample_weight=X[:, 4] ** 2, backend="cupy")
    expected = gd.roc(Y, X[:, 0], sample_weight=X[:, 4] ** 2, backend="numpy")
    assert curve.best().threshold == expected.best().threshold
    assert_allclose(curve.tpr, expected.tpr)
    other = gd.roc(Y, PretendDevice.xp.asarray(X[:, 1]))
    assert gd.compare_unpaired(curve, other).difference == pytest.approx(curve.auc - other.auc)
    for kind in "roc", "threshold", "density":
        curve.plot(Figure().add_subplot(), kind=kind)


def test_the_pools_threads_follow_the_caller_to_its_card(monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "2")
    both = Barrier(2, timeout=60)

    def cards(_):
        return parallel_map(lambda _: (both.wait(), Card().id)[1], range(2))

    assert on_data_card(cards)(on_second(Y)) == [1, 1]
    assert cards(None) == [0, 0]


def test_arrays_on_two_cards_are_refused():
    with pytest.raises(gd.InputError, match="on GPUs 0 and 1"):
        gd.auc(PretendDevice.xp.asarray(Y), on_second(X[:, 0]))


def test_auto_works_on_the_cpu_for_data_on_an_old_card(monkeypatch):
    monkeypatch.setattr(PretendDevice, "is_supported", lambda _: False)
    with choice.recording() as names:
        found = gd.auc(on_second(Y), on_second(X[:, 0]))
    assert "cupy" not in names
    assert found == gd.auc(Y, X[:, 0])


@pytest.fixture
def new_and_old(monkeypatch):
    """The real `Device`, on a machine whose card 1 is too old."""
    cards = [{"name": b"T4", "major": 7, "minor": 5}, {"name": b"P100", "major": 6, "minor": 0}]
    runtime = SimpleNamespace(
        getDeviceCount=lambda: 2, getDeviceProperties=cards.__getitem__, getDevice=lambda: Card().id
    )
    monkeypatch.setattr(PretendDevice.xp.cuda, "runtime", runtime, raising=False)
    return Device()


def test_an_old_card_beside_a_new_one_is_refused_by_name(new_and_old):
    with new_and_old.working_on(None):
        assert new_and_old.is_supported()
    with pytest.raises(gd.BackendError, match=r"P100.* 6\.0"), new_and_old.working_on(on_second(Y)):
        pass


def test_the_plain_memory_error_of_a_sort_is_explained_but_the_hosts_is_not(new_and_old):
    with pytest.raises(gd.BackendError, match="too little free"), new_and_old.working_on(None):
        raise MemoryError("std::bad_alloc")
    with pytest.raises(MemoryError), new_and_old.working_on(None):
        np.empty(2**60, np.uint8)


@pytest.mark.parametrize("searched", [False, True])
def test_a_projection_of_host_rows_that_fills_the_card_is_explained(monkeypatch, searched):
    def full(*_):
        raise MemoryError("std::bad_alloc")

    monkeypatch.setitem(vars(PretendDevice.xp), "sort", full)
    with pytest.raises(gd.BackendError, match="too little free"):
        if searched:
            gd.ProjectionPursuit("median", backend="cupy").fit(X[:99], Y[:99])
        else:
            gd.projection_index(X[:99], Y[:99], np.eye(5), "median", backend="cupy")


@pytest.mark.parametrize("method", ["predict_proba", "score"])
def test_host_rows_stay_there_if_their_values_would_not_fit_on_the_card(monkeypatch, method):
    x, y = (9 * X[:200, :2]).astype(np.int16), np.arange(200) % 20
    model, given = gd.LDA(backend="numpy").fit(x, y), (x, y) if method == "score" else (x,)
    expected = getattr(model, method)(*given)
    room = cuda.STREAMING_BYTES + 8 * 200 * 20  # for the probabilities, but not also for the rows
    monkeypatch.setattr(PretendDevice, "free_bytes", lambda _: room)
    monkeypatch.setattr(cuda.CudaBackend, "send", lambda *_: pytest.fail("all rows were sent"))
    assert_allclose(getattr(model.set_params(backend="cupy"), method)(*given), expected)


def test_precision_does_not_depend_on_the_order_in_which_cupy_sums(monkeypatch):
    def shape_dependent_sum(self, axis=None):
        rows = np.random.default_rng(self.size).permutation(self.host) if axis == 0 else self.host
        return DeviceArray(np.asarray(rows.sum(axis)))

    monkeypatch.setattr(DeviceArray, "sum", shape_dependent_sum, raising=False)
    curve = gd.roc(Y[:9000], X[:9000, 0], backend="cupy")
    few, many = (curve.bootstrap(n, rng=0).average_precision().replicates for n in (16, 48))
    assert_array_equal(few, many[:16])


@pytest.mark.filterwarnings("ignore:Logistic")
def test_a_doubtful_logistic_fit_looks_at_the_rows_on_their_card():
    year = 2010.0 + np.arange(len(Y)) % 15
    separated, outlying = np.c_[X[:, 0], Y + X[:, 1] % 0.5], np.r_[[[1e20, 0]], X[1:, :2]]
    for x in separated, outlying, year[:, None] ** [1, 2, 3]:
        expected = gd.Logistic(backend="numpy").fit(x, Y)
        model = gd.Logistic().fit(on_second(x), on_second(Y))
        assert model.summary().warnings == expected.summary().warnings
        assert model.deviance_ == pytest.approx(expected.deviance_, abs=1e-6)
