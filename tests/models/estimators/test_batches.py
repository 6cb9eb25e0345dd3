"""Rows that arrive in batches, or are read in pieces."""

import pickle
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.inputs import blocks, features, sources
from gpudisc.inputs.blocks import total
from gpudisc.inputs.sources import Data
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.logistic.fit import fit_logistic
from gpudisc.models.moments import summarise
from tests.models.samples import GAUSSIAN, MODELS, accounts, blobs


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(features, "SLAB_ROWS", 150)
    monkeypatch.setattr(features, "NUMERIC_SLAB_ROWS", 150)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 320)
    monkeypatch.setattr(sources, "KEPT_BYTES", 2000)


def sorted_accounts(rows):
    X, y = accounts(rows)
    X = X.assign(y=y).sort_values(["y", "region"], ascending=False)
    return X, X.pop("y")


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_too_little_data_is_an_error_only_when_the_model_is_used(backend, kind):
    X, y = blobs()
    model = kind(backend=backend).partial_fit(X[y == 1], y[y == 1])
    with pytest.raises(gd.InputError, match="only one class"):
        model.predict(X)
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[y == 0], y[y == 0])
    assert_allclose(model.predict_proba(X), kind().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_partial_fit_carries_on_from_fit_and_fit_starts_again(kind):
    X, y = blobs(classes=3)
    model = kind().fit(X[y > 0], y[y > 0]).partial_fit(X[y == 0], y[y == 0])
    assert_allclose(model.predict_proba(X), kind().fit(X, y).predict_proba(X))
    assert model.fit(X[y > 0], y[y > 0]).classes_.tolist() == [1, 2]


def test_declared_classes_are_kept_to():
    X, y = blobs(classes=3)
    model = gd.LDA().partial_fit(X[y < 2], y[y < 2], classes=[2, 1, 0])
    assert model.classes_.tolist() == [0, 1, 2]
    with pytest.raises(gd.InputError, match="class 2"):
        model.predict(X)
    with pytest.raises(gd.InputError, match="y has 3, but classes is"):
        model.partial_fit(X, y + 1)
    with pytest.raises(gd.InputError, match="earlier call"):
        model.partial_fit(X, y, classes=[0, 1, 2, 3])
    assert_allclose(model.partial_fit(X[y == 2], y[y == 2]).means_, gd.LDA().fit(X, y).means_)


def test_a_bad_batch_loses_nothing():
    X, y = accounts()
    model = gd.LDA().partial_fit(X, y)
    for table, labels, message in [
        (X.assign(balance=np.nan), y, "missing"),
        (X.drop(columns="age"), y, "lacks"),
        (X.astype({"age": str}), y, 'type of column "age" differs'),
        (X, y == "late", "differ in type"),
    ]:
        with pytest.raises(gd.InputError, match=message):
            model.partial_fit(table, labels)
    assert_allclose(model.predict_proba(X), gd.LDA().fit(X, y).predict_proba(X))


def test_moments_merge_by_column_name():
    X, y = sorted_accounts(240)
    merged = gd.class_moments(X[:30], y[:30]) + gd.class_moments(X[30:][X.columns[::-1]], y[30:])
    assert_allclose(merged.covariances, gd.class_moments(X, y).covariances, rtol=1e-10)


@pytest.mark.parametrize(("rows", "step"), [(300, 70), (300_000, 2**16)])
def test_a_stream_of_arrow_batches_gives_the_models_of_one_table(real_backend, rows, step):
    X, y = sorted_accounts(rows)
    table = pa.table(X.assign(y=y).reset_index(drop=True))
    parts = table.to_batches(step)
    parts.insert(1, parts[0].slice(0, 0))
    batches = [Data(part.drop_columns("y"), part["y"]) for part in parts]
    stream = SimpleNamespace(fold=lambda function: total(data.fold(function) for data in batches))
    moments = summarise(stream, backend=real_backend)
    logistic = fit_logistic(stream, backend=real_backend, moments=moments)
    for model, kind in zip([fit_lda(moments), fit_qda(moments), logistic], MODELS, strict=True):
        expected = kind().fit(X, y).predict_proba(X[:step])
        assert_allclose(model.predict_proba(parts[0], backend=real_backend), expected, rtol=1e-9)


@pytest.mark.parametrize("kind", MODELS)
def test_the_size_of_the_pieces_changes_nothing(backend, kind, request):
    X, y = sorted_accounts(400)
    counts = np.arange(400) % 3

    def results():
        model = kind(backend=backend).fit(X, y, counts=counts)
        extra = [model.leave_one_out(X, y)] if kind in GAUSSIAN else []
        return [model.predict_proba(X), model.predict(X) == "late", *extra]

    expected = results()
    request.getfixturevalue("small_pieces")
    for ours, theirs in zip(results(), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-9)


def test_errors_count_rows_in_the_whole_input(small_pieces):
    X, y = accounts(400)
    late = X.index.isin([200, 390])
    for arguments in [
        (X.assign(balance=X.balance.mask(late)), y),
        (X.assign(region=X.region.mask(late)), y),
        (X, y.mask(late)),
        (X, y, np.where(late, -1, 1)),
    ]:
        with pytest.raises(gd.InputError, match=r"has 2 .* the first at row 200"):
            gd.LDA().fit(*arguments)
    with pytest.raises(gd.InputError, match="399 values for 400 rows"):
        gd.LDA().fit(X, y[1:])


def test_the_thread_count_changes_no_bit(real_backend, monkeypatch):
    X, y = accounts(200_000)
    covariances = []
    for threads in "1", "3":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        covariances.append(gd.QDA(backend=real_backend).fit(X, y).covariance_)
    assert_array_equal(*covariances)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: np.asfortranarray(X, np.float32),
        lambda X: (100 * X).astype(np.int16),
        lambda X: pd.DataFrame({str(j): X[:, j].copy() for j in range(X.shape[1])}, copy=False),
    ],
)
def test_x_is_never_copied_whole(form):
    rng = np.random.default_rng(0)
    X, y = form(rng.random((800_000, 16))), rng.integers(0, 2, 800_000)
    for kind in MODELS:
        kind().fit(X[:20_000], y[:20_000]).predict(X[:20_000])  # which loads what is compiled
        tracemalloc.start()
        result = kind().fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak - result.nbytes < 48e6  # under half of X as float64


def test_fitted_models_need_neither_scikit_learn_nor_scipy():
    script = """
import sys
import gpudisc.models.saved
from gpudisc.inputs.sources import Data
from gpudisc.models.logistic.fit import fit_logistic
str(fit_logistic(Data([[0], [1], [2], [3]], [0, 1, 0, 1])).summary())
assert not {"sklearn", "scipy", "numba", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("kind", GAUSSIAN)
@pytest.mark.parametrize("start", ["partial_fit", "fit", "load"])
@pytest.mark.parametrize("counted", [False, True])
def test_batches_may_differ_in_their_kind_of_weight(kind, start, counted, tmp_path):
    X, y = blobs(classes=3)
    half, rng = len(y) // 2, np.random.default_rng(0)
    counts, weights = np.ones(len(y)), np.ones(len(y))
    counts[:half] += counted * rng.integers(0, 3, half)
    weights[half:] = rng.random(len(y) - half) / (1 + y[half:])
    begin = kind().partial_fit if start == "partial_fit" else kind().fit
    model = begin(X[:half], y[:half], counts=counts[:half] if counted else None)
    if start == "load":
        model.save(tmp_path / "model.json")
        model = gd.load(tmp_path / "model.json")
    model.partial_fit(X[half:], y[half:], sample_weight=weights[half:])
    assert_allclose(model.covariance_, kind().fit(X, y, weights, counts).covariance_, rtol=1e-11)


def test_light_weights_after_a_large_fit_are_exact_for_two_classes_and_else_refused():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60_000, 3)), np.arange(60_000) % 3
    weights = np.where(np.arange(60_000) < 50_000, 1, 0.1 + y / 4)
    model = gd.LDA().fit(X[:50_000], y[:50_000] > 0)
    model.partial_fit(X[50_000:], y[50_000:] > 0, sample_weight=weights[50_000:])
    assert_allclose(model.covariance_, gd.LDA().fit(X, y > 0, weights).covariance_, atol=1e-13)

    model = gd.LDA().fit(X[:50_000], y[:50_000])
    with pytest.raises(gd.InputError, match="give sample_weight in every call"):
        model.partial_fit(X[50_000:], y[50_000:], sample_weight=weights[50_000:])
    model.partial_fit(X[50_000:], y[50_000:], sample_weight=np.full(10_000, 1.5))
    expected = gd.LDA().fit(X, y, np.where(weights == 1, 1, 1.5)).covariance_
    assert_allclose(model.covariance_, expected, atol=1e-13)
