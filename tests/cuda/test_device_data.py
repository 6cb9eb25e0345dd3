"""Data on a device gives the host's answers, and per-row results stay there."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.backends import choice
from gpudisc.backends import cupy as cuda
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.metrics.comparison.folds import fold_aucs, fold_multiclass_aucs
from tests.cuda.pretend import PretendDevice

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


ON_CARD = pytest.param("cupy", marks=pytest.mark.gpu)


@pytest.fixture
def pretend(emulator_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", PretendDevice.xp)
    monkeypatch.setattr(cuda, "Device", lambda: PretendDevice(emulator_folder))
    monkeypatch.setattr(choice, "_has_cupy", lambda: False)
    monkeypatch.setattr(choice, "obstacle", choice.obstacle.__wrapped__)
    choice.load.cache_clear()
    yield PretendDevice.xp
    choice.load.cache_clear()


@pytest.fixture(params=["pretend", ON_CARD])
def cupy(request):
    return request.getfixturevalue("pretend") if request.param == "pretend" else __import__("cupy")


@pytest.fixture(params=["pretend", ON_CARD, pytest.param("torch", marks=pytest.mark.gpu)])
def to_device(request):
    if request.param == "torch":
        torch = pytest.importorskip("torch", reason="needs PyTorch, for its GPU tensors")
        return lambda array: torch.as_tensor(array, device="cuda")
    if request.param == "pretend":
        return request.getfixturevalue("pretend").asarray
    return __import__("cupy").asarray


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
    by = {"month": put(np.arange(ROWS) % 3), "sign": put(X[:, 4] > 1)}
    results = [
        curve,
        curve.delong(),
        curve.interval("ks"),
        curve.test(0.6),
        curve.best().interval("ppv"),
        fold_aucs(y, {"a": a, "b": b}, put(np.arange(ROWS) % 3), **options),
        fold_multiclass_aucs(put(Y3), {0: put(shares)}, put(np.arange(ROWS) % 2), **options).auc(0),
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
        both.bootstrap(16, rng=1).pair("a", "b", statistic="ks"),
        curve.at(top=1000),
        curve.at(precision=0.5),
        boot.precision(top=[100, 1000], method="bca"),
        boot.precision(recall=0.5),
        table := gd.roc_table(
            y, {"a": a, "b": b}, by, statistics=["ks", "average_precision"], **options
        ),
        table.mean(),
        gd.multiclass_auc(put(Y3), put(shares), "ovr", **options),
        gd.confusion(y, put(X[:, 0] > 0.5), **options),
        decisions := gd.confusion(put(Y3), put(X[:, :3].argmax(axis=1)), **options),
        decisions.interval("npv"),
        gd.net_benefit(y, put(shares[:, 2]), **options),
        boot.sensitivity(specificity=np.array([0.5, 0.9]), method="bca"),
        gd.multiclass_auc(put(Y3), put(shares), **options),
        gd.calibration(y, put(shares[:, 2]), **options),
        gd.calibration(y, put(shares[:, 2]), by=put(Y3), **options),
        gd.monitor(
            y,
            {"a": a, "b": b},
            put(np.arange(len(X)) % 3),
            probability=put(shares[:, 2]),
            by=put(X[:, 4] > 0),
            **options,
        ),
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


@pytest.mark.parametrize(("rows", "d"), [(70_000, 70), (1500, 260)])
def test_wide_and_long_logistic_fits_and_shared_distances(cupy, rows, d):
    x = np.random.default_rng(1).normal(size=(rows, d))
    y, classes = x[:, 0] + np.roll(x[:, 1], 1) > 0, np.arange(rows) % 40
    expected = gd.Logistic(backend="numpy").fit(x, y)
    found = gd.Logistic().fit(cupy.asarray(x), cupy.asarray(y))
    assert_allclose(found.coef_, expected.coef_, atol=1e-9)
    model = gd.LDA(backend="numpy").fit(x, classes)
    some = x[: rows // 16]  # of the long rows, enough that the host would expand the distances
    distances = model.mahalanobis(some)
    found = model.set_params(backend="auto").mahalanobis(cupy.asarray(some))
    assert_allclose(found.get(), distances, rtol=1e-9)


@pytest.mark.parametrize("name", ["LDA", "QDA", "Logistic"])
def test_gaps_are_filled_on_the_device(to_device, name):
    host, y = X[:5000].copy(), Y[:5000]
    host[::7, 0], host[1:30:3, 2] = np.nan, np.nan
    host[:, 3] = np.where(host[:, 3] > 0, 1, np.nan)
    host[1, 4] = np.nan if name == "LDA" else 0
    options = {"missing": "indicator", "fill_missing": True}
    expected = getattr(gd, name)(backend="numpy", **options).fit(host, y)
    model = getattr(gd, name)(**options).fit(to_device(host), to_device(y))
    if name == "LDA":
        found = on_host(model.leave_one_out(to_device(host), to_device(y)))
        assert_allclose(found, expected.leave_one_out(host, y), rtol=1e-8)
    host[5, 1] = np.nan
    for method in "predict", "predict_proba":
        found = on_host(getattr(model, method)(to_device(host)))
        assert_allclose(found, getattr(expected, method)(host), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("options", ROW_OPTIONS)
@pytest.mark.parametrize("host", [False, True])
def test_many_scores_are_compared_as_one_batch(cupy, options, host):
    def results(put, backend):
        how = {name: put(values[:2000]) for name, values in ROW_OPTIONS[options].items()}
        scores = put(X[:2000].round(1))
        both = gd.compare(put(Y[:2000]), scores, direction={3: "lower"}, backend=backend, **how)
        scores *= 0  # which must not reach the curves
        curve, test = both.curves[3], both.bootstrap(16, rng=1).pair(0, 3)
        found = [both, both.pair(1, 3), curve, curve.interval(), curve.at(0.5), test]
        return [result.to_dict() for result in found]

    assert_same(results(np.array if host else cupy.asarray, "cupy"), results(np.array, "numpy"))


def test_a_batch_of_scores_names_the_one_that_is_missing(cupy):
    scores = X[:100].copy()
    scores[7, 2] = np.nan
    with pytest.raises(gd.InputError, match="score 2"):
        gd.compare(cupy.asarray(Y[:100]), cupy.asarray(scores))


def test_no_rows_have_totals_of_zero(cupy):
    codes = cupy.asarray(np.zeros(0, np.int32))
    assert totals_by(codes, None, 2).get().tolist() == [0, 0]
    assert totals_by(codes, cupy.asarray(np.zeros(0)), 2).get().tolist() == [0, 0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("options", ROW_OPTIONS)
def test_the_ks_intervals_of_all_periods_at_once_are_those_of_each_alone(cupy, options):
    """Short periods of noise have gaps that peak more than once, and on both sides."""
    rows, rng = 900, np.random.default_rng(1)
    period = np.maximum(rng.integers(-5, 60, rows), 0)
    y = Y[:rows] & (period != 7)
    scores = {"tied": X[:rows, 0].round(), "noise": rng.random(rows), "constant": np.ones(rows)}
    how = {name: values[:rows] for name, values in ROW_OPTIONS[options].items()}
    if options == "sample_weight":
        how[options] = how[options] * 10.0 ** -(period % 12)

    def result(put, backend):
        given, weighting = ({k: put(v) for k, v in each.items()} for each in (scores, how))
        weighting |= {"direction": {"noise": "lower"}, "backend": backend}
        return gd.monitor(put(y), given, put(period), **weighting).discrimination

    found, expected = result(cupy.asarray, "auto"), result(np.asarray, "numpy")
    for column in "ks", "ks_low", "ks_high":
        assert_allclose(found[column], expected[column], rtol=1e-8, atol=1e-12)


def test_a_period_without_any_gap_has_the_ks_interval_of_its_own_curve(cupy):
    y, score = np.tile([0, 1], 12), np.arange(24) // 2 % 3
    found = gd.monitor(*map(cupy.asarray, (y, score, np.arange(24) // 12))).discrimination
    expected = gd.roc(y[:12], score[:12]).interval("ks")
    assert_allclose(found["ks_high"], expected.high)


def test_clusters_may_be_floats_but_not_missing(cupy):
    y, score, cluster = Y[:90], X[:90, 0], np.arange(90) // 3 / 7
    found = gd.roc(cupy.asarray(y), cupy.asarray(score), cluster=cupy.asarray(cluster))
    assert found.delong().se == pytest.approx(gd.roc(y, score, cluster=cluster).delong().se)
    cluster[5] = np.nan
    with pytest.raises(gd.InputError, match="row 5"):
        gd.roc(cupy.asarray(y), cupy.asarray(score), cluster=cupy.asarray(cluster))


def test_scores_of_several_types_are_compared_and_monitored_as_on_the_host(cupy):
    types = "i2", "f8", "f2", "i2", "u1", "f4"
    scores = {k: abs(30 * X[:300, k % 5] + k).astype(kind) for k, kind in enumerate(types)}

    def results(put):
        y, given = put(Y[:300]), {name: put(values) for name, values in scores.items()}
        both = gd.compare(y, given)
        found = both, both.curves[2].at(20.1), both.bootstrap(16, rng=1).pair(0, 4)
        return [one.to_dict() for one in (*found, gd.monitor(y, given, put(np.arange(300) % 2)))]

    assert_same(results(cupy.asarray), results(np.asarray))
