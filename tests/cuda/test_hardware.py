"""What only a real card can show."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.backends.choice import load

pytestmark = pytest.mark.gpu

RNG = np.random.default_rng(0)
ROWS = 30_011
Y3 = RNG.integers(3, size=ROWS)
Y = Y3 > 1
X = RNG.normal(size=(ROWS, 5)) + Y3[:, None] / 3
ROW_OPTIONS = {
    "plain": {},
    "sample_weight": {"sample_weight": RNG.random(ROWS)},
    "counts": {"counts": RNG.integers(4, size=ROWS)},
    "cluster": {"cluster": RNG.integers(900, size=ROWS)},
}


@pytest.fixture
def cupy():
    import cupy

    yield cupy
    cupy.get_default_memory_pool().set_limit(size=0)
    cupy.get_default_memory_pool().free_all_blocks()


@pytest.fixture(params=["cupy", "torch"])
def to_device(request, cupy):
    if request.param == "cupy":
        return cupy.asarray
    torch = pytest.importorskip("torch", reason="needs PyTorch, for its GPU tensors")
    return lambda array: torch.as_tensor(array, device="cuda")


def on_host(array):
    return array.cpu().numpy() if hasattr(array, "cpu") else array.get()


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key in expected:
            assert_same(found[key], expected[key])
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-8, atol=1e-12)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == expected


@pytest.mark.parametrize("backend_name", ["auto", "numba"])
@pytest.mark.parametrize("name", ["LDA", "QDA", "Logistic"])
def test_results_come_back_where_the_input_lives(to_device, name, backend_name):
    y, weights = Y if name == "Logistic" else Y3, ROW_OPTIONS["sample_weight"]["sample_weight"]
    expected = getattr(gd, name)(backend="numpy").fit(X, y, weights)
    x = to_device(X)
    model = getattr(gd, name)(backend=backend_name).fit(x, to_device(y), to_device(weights))
    methods = "predict predict_proba predict_log_proba decision_function transform mahalanobis"
    for method in filter(lambda method: hasattr(model, method), methods.split()):
        found = getattr(model, method)(x)
        assert type(found) is type(x)
        assert_allclose(on_host(found), getattr(expected, method)(X), rtol=1e-7, atol=1e-9)
    if name != "Logistic":
        found = on_host(model.leave_one_out(x, to_device(y)))
        assert_allclose(found, expected.leave_one_out(X, y), rtol=1e-8)


@pytest.mark.parametrize("view", [np.s_[:, :], np.s_[::-2, ::-1], np.s_[1:, 1:4]])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_device_arrays_of_any_layout(cupy, view, dtype, order):
    host = (X * 100).astype(dtype, order=order)
    x, y = cupy.asarray(host, order=order)[view], cupy.asarray(Y3)[view[0]]
    expected = gd.QDA(backend="numpy").fit(host[view], Y3[view[0]]).predict_proba(host[view])
    assert_allclose(gd.QDA().fit(x, y).predict_proba(x).get(), expected, rtol=1e-9)
    assert_allclose(gd.auc(y > 1, x), gd.auc(Y[view[0]], host[view], backend="numpy"), rtol=1e-14)


def evaluation(put, options, backend):
    options = {name: put(values) for name, values in options.items()} | {"backend": backend}
    y, a, b = put(Y), put(X[:, 0].round(2)), put(X[:, 1].astype(np.float32))
    curve = gd.roc(y, a, **options)
    boot = curve.bootstrap(64, rng=1)
    both = gd.compare(y, {"a": a, "b": b}, direction={"a": "higher", "b": "lower"}, **options)
    shares = np.exp(X[:, :3]) / np.exp(X[:, :3]).sum(axis=1, keepdims=True)
    results = [
        curve,
        curve.delong(),
        curve.at(threshold=0.5),
        curve.at(specificity=0.9),
        curve.best(cost_fn=5, cost_fp=1),
        curve.gains(),
        boot.auc(),
        boot.auc(method="bca"),
        boot.ks(),
        boot.average_precision(method="bca"),
        boot.partial_auc(specificity=(0.8, 1.0)),
        boot.best_threshold(),
        boot.sensitivity(specificity=np.array([0.5, 0.9])),
        boot.specificity(threshold=0.5),
        both,
        both.pair("a", "b"),
        both.bootstrap(64, rng=1).pair("a", "b"),
        gd.confusion(y, put(X[:, 0] > 0.5), **options),
        gd.multiclass_auc(put(Y3), put(shares), **options),
        gd.calibration(y, put(shares[:, 2]), **options),
    ]
    assert all(map(str, results))
    return {number: result.to_dict() for number, result in enumerate(results)}


@pytest.mark.parametrize("options", ROW_OPTIONS.values(), ids=ROW_OPTIONS)
def test_every_statistic_of_device_data_equals_the_hosts(to_device, options):
    assert_same(evaluation(to_device, options, "auto"), evaluation(np.asarray, options, "numpy"))


def test_projection_pursuit_of_device_data(cupy):
    x, y, directions = cupy.asarray(X), cupy.asarray(Y3), np.eye(5)
    assert_allclose(gd.projection_index(x, y, directions), gd.projection_index(X, Y3, directions))
    pursuit = gd.ProjectionPursuit(n_components=1).fit(x, y)
    assert_allclose(pursuit.transform(x).get(), X @ pursuit.components_.T, atol=1e-10)


def test_a_missing_value_on_the_device_is_refused_with_its_place(to_device):
    bad = X.copy()
    bad[17, 3] = np.nan
    with pytest.raises(gd.InputError, match="row 17"):
        gd.LDA().fit(to_device(bad), to_device(Y))
    with pytest.raises(gd.InputError, match="row 17"):
        gd.auc(to_device(Y), to_device(bad[:, 3]))


def test_float32_subnormals_keep_their_order(cupy):
    score = cupy.asarray(np.array([1, 2, 4, 3, 5, 6], np.int32).view(np.float32))
    curve = gd.roc(cupy.asarray([0, 0, 0, 1, 1, 1]), score)
    assert curve.auc == pytest.approx(8 / 9)
    assert curve.at(threshold=float(np.int32(4).view(np.float32))).fp == 1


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
