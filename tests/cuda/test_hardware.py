"""What only a real card can show."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.backends.choice import load
from tests.cuda.test_device_data import RNG, ROWS, Y3, X, Y, on_host

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    import cupy

    yield cupy
    cupy.get_default_memory_pool().set_limit(size=0)
    cupy.get_default_memory_pool().free_all_blocks()


def test_input_still_being_made_on_another_stream_is_waited_for(cupy):
    torch = pytest.importorskip("torch", reason="needs PyTorch, for its GPU tensors")
    model = gd.QDA().fit(X, Y3)
    source = torch.as_tensor(X, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert_allclose(on_host(model.predict_proba(source * 2)), model.predict_proba(X * 2))
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.tile(cupy.asarray(X), (200, 1))
        x = x[cupy.arange(len(x))]
        assert_allclose(model.predict_proba(x)[-ROWS:].get(), model.predict_proba(X))
        assert gd.auc(Y, x[-ROWS:, 0]) == gd.auc(Y, X[:, 0])


def test_host_data_on_a_per_thread_default_stream(cupy):
    model = gd.QDA(backend="cupy").fit(X, Y3)
    with cupy.cuda.Stream.ptds:
        found = model.predict_proba(np.tile(X, (200, 1)))
    assert_allclose(found, np.tile(model.predict_proba(X), (200, 1)))


def test_calls_from_several_threads_agree(cupy):
    x, y = np.tile(X, (20, 1)), np.tile(Y3, 20)

    def fitted(_):
        return gd.QDA(backend="cupy").fit(x, y).predict_proba(x)

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(fitted, range(8)):
            assert_array_equal(found, fitted(0))


def test_host_data_larger_than_the_free_memory_streams_through(cupy):
    x, y = np.tile(X, (800, 1)), np.tile(Y3, 800)
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + x.nbytes // 2)
    model = gd.QDA(covariance="mle", backend="cupy").fit(x, y)
    expected = gd.QDA(covariance="mle", backend="numpy").fit(X, Y3).predict_proba(X)
    assert_allclose(model.predict_proba(x)[-ROWS:], expected, rtol=1e-9)


def test_running_out_of_memory_is_explained_and_survived(cupy):
    score, y = cupy.arange(10**7, dtype=float), cupy.arange(10**7) >= 100
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + 2**25)
    with pytest.raises(gd.InputError, match="too little free memory"):
        gd.auc(y, score)
    pool.set_limit(size=0)
    assert gd.auc(y, score) == 1


def test_more_than_2_to_the_31_elements(cupy):
    if load("cupy").gpu.free_bytes() < 50 * 2**30:
        pytest.skip("needs a real GPU with 50 GiB free")
    # 30,000 zeros and 20,000 ones against 10,000 and 40,000, repeated.
    y = cupy.asarray(np.repeat([False, True], 50_000))
    score = cupy.asarray(np.repeat(np.float32([0, 1, 0, 1]), [30_000, 20_000, 10_000, 40_000]))
    repeats = 2**31 // 100_000 + 1
    y, score = cupy.tile(y, repeats), cupy.tile(score, repeats)
    estimate = gd.roc(y, score).delong()
    assert estimate.value == pytest.approx(0.7, rel=1e-15)
    assert estimate.se**2 == pytest.approx(0.1 / (50_000 * repeats - 1), rel=1e-9)
    cupy.get_default_memory_pool().free_all_blocks()
    model = gd.LDA(dtype="float32").fit(score[:, None], y)
    assert_allclose(model.means_[:, 0], [0.4, 0.8], rtol=1e-12)
    last = model.decision_function(score[:, None])[-100_000:].get()
    assert_allclose(last, model.decision_function(score[:100_000, None].get()), rtol=1e-6)


def test_millions_of_rows_give_the_cpus_replicates(cupy):
    y = RNG.random(3_000_017) < 0.1
    score = RNG.normal(size=len(y)) + y
    found, expected = (
        gd.roc(y, score, backend=name).bootstrap(150, rng=3).auc().replicates
        for name in ("cupy", "numba")
    )
    assert_array_equal(found, expected)


def _in_a_fork():
    with pytest.raises(gd.InputError, match="fork"):
        gd.auc(Y, X[:, 0], backend="cupy")
    assert gd.roc(Y, X[:, 0]).bootstrap(5000).auc().low > 0.5


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork_the_gpu_is_refused_and_auto_uses_the_cpu(cupy):
    gd.auc(Y, X[:, 0], backend="cupy")
    child = multiprocessing.get_context("fork").Process(target=_in_a_fork)
    child.start()
    child.join(120)
    assert child.exitcode == 0
