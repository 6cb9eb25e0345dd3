"""Models on Dask collections give the local answers."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.inputs.sources import as_source
from gpudisc.threads import thread_count
from tests.distributed.samples import (
    ROWS,
    WEIGHTINGS,
    chunked,
    each_chunked,
    gaussian,
    loans,
    message,
    of_unknown_sizes,
    partitioned,
    weighting,
)
from tests.models import test_gaps

MODELS = ["LDA", "QDA", "Logistic"]


def assert_same_model(found, expected, X):
    assert found.features_ == expected.features_
    assert_array_equal(found.classes_, expected.classes_)
    assert_allclose(found.decision_function(X), expected.decision_function(X), 1e-8, 1e-8)


@pytest.mark.parametrize("kind", WEIGHTINGS)
@pytest.mark.parametrize("name", MODELS)
def test_a_fit_to_uneven_empty_and_single_class_chunks_is_the_local_one(name, kind):
    X, y = gaussian(2 if name == "Logistic" else 3)
    make, how = getattr(gd, name), weighting(kind)
    found = make().fit(chunked(X), chunked(y), **each_chunked(how))
    expected = make().fit(X, y, **how)
    assert_same_model(found, expected, X)
    if name == "Logistic":
        assert_allclose(found.standard_errors_, expected.standard_errors_, 1e-7)


LAYOUTS = {
    "y cut elsewhere": lambda X, y: (chunked(X), da.from_array(y, 250)),
    "columns cut": lambda X, y: (da.from_array(X, (200, 2)), chunked(y)),
    "unknown sizes": lambda X, y: (of_unknown_sizes(chunked(X)), of_unknown_sizes(chunked(y))),
    "unknown, as many, and unlike": lambda X, y: (
        of_unknown_sizes(chunked(X, (100, 200, 300))),
        of_unknown_sizes(chunked(y, (100, 300, 200))),
    ),
    "persisted": lambda X, y: (chunked(X).persist(), chunked(y).persist()),
    "y in memory": lambda X, y: (of_unknown_sizes(chunked(X)), y.tolist()),
    "X in memory": lambda X, y: (X, chunked(y)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_are_matched_by_position_however_they_are_cut(layout):
    X, y = gaussian(3)
    found, expected = gd.class_moments(*LAYOUTS[layout](X, y)), gd.class_moments(X, y)
    assert_array_equal(found.counts, np.bincount(y))
    assert_allclose(found.means, expected.means, 1e-12)
    assert_allclose(found.covariances, expected.covariances, 1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_category_in_only_some_partitions_does_no_harm(name):
    frame = loans()
    lazy, features = partitioned(frame), ["a", "b", "region"]
    found = getattr(gd, name)().fit(lazy[features], lazy["status"])
    expected = getattr(gd, name)().fit(frame[features], frame["status"])
    assert found.features_ == ["a", "b", "region=north", "region=south"]
    assert_same_model(found, expected, frame)
    assert_array_equal(found.predict(lazy).compute(), expected.predict(frame))
    assert_allclose(found.predict_proba(lazy).compute(), expected.predict_proba(frame), 1e-8)


def test_parquet_files_are_fitted_scored_and_ranked(tmp_path):
    frame, features = loans().astype({"region": "category"}), ["b", "region"]
    partitioned(frame, (100, 350, 150)).to_parquet(tmp_path)
    lazy, frame = dd.read_parquet(tmp_path), frame[frame["b"] > -5]
    lazy = lazy[lazy["b"] > -5]
    found = gd.LDA().fit(lazy[features], lazy["status"])
    assert_same_model(found, gd.LDA().fit(frame[features], frame["status"]), frame)
    aucs = [
        gd.auc(f["status"], found.predict_proba(f)[:, 0], positive="bad") for f in (lazy, frame)
    ]
    assert aucs[0] == pytest.approx(aucs[1])


def test_a_logistic_fit_that_starts_from_a_sample_is_the_local_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300_000, 2))
    y = rng.random(len(X)) < 1 / (1 + np.exp(1 - X[:, 0]))
    found = gd.Logistic(backend="numpy").fit(da.from_array(X, 70_000), da.from_array(y, 70_000))
    assert_same_model(found, gd.Logistic(backend="numpy").fit(X, y), X[:100])


def test_partial_fit_takes_dask_batches():
    X, y = gaussian(3)
    found = gd.QDA().partial_fit(X[:300], y[:300])
    found.partial_fit(da.from_array(X[300:], 100), da.from_array(y[300:], 100))
    assert_same_model(found, gd.QDA().fit(X, y), X)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_are_lazy_arrays_of_the_local_values(classes):
    X, y = gaussian(classes)
    lda, qda = gd.LDA().fit(X, y), gd.QDA(dtype="float32").fit(X, y)
    names = "predict", "predict_proba", "predict_log_proba", "decision_function", "mahalanobis"
    methods = [getattr(model, name) for model in (lda, qda) for name in names]
    methods += [lda.transform, lambda X: gd.mahalanobis(X, qda.means_, qda.covariance_)]
    lazy = [method(chunked(X)) for method in methods]
    for method, array, found in zip(methods, lazy, da.compute(*lazy), strict=True):
        expected = method(X)
        assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, 1e-5 if found.dtype == np.float32 else 1e-10, strict=True)


def test_scoring_computes_nothing_until_asked():
    def fail(block):
        raise ZeroDivisionError

    X, y = gaussian()
    scores = gd.LDA().fit(X, y).predict(chunked(X).map_blocks(fail, meta=X[:0]))
    with pytest.raises(ZeroDivisionError):
        scores.compute()


def test_a_named_backend_runs_on_the_workers(real_backend):
    X, y = gaussian()
    found = gd.LDA(backend=real_backend).fit(chunked(X), chunked(y))
    assert_allclose(found.predict_proba(chunked(X)).compute(), gd.LDA().fit(X, y).predict_proba(X))
    assert "no backend" in message(gd.LDA(backend="abacus").fit, chunked(X), chunked(y))


def test_a_task_keeps_to_its_own_thread(client):
    client.run(lambda: os.environ.update(GPUDISC_THREADS="8"))
    try:
        source = as_source(*map(chunked, gaussian()), None, None)
        assert source.fold(lambda batch: [thread_count()]) == [1] * 4
    finally:
        client.run(lambda: os.environ.pop("GPUDISC_THREADS"))


@pytest.mark.parametrize(
    "fault", ["missing", "infinite", "label", "weight", "count", "short", "no weight", "one class"]
)
def test_bad_input_gives_the_local_error_with_its_global_row_and_count(fault):
    X, y = gaussian()
    y, how = y.astype(float), {"sample_weight": np.ones(ROWS), "counts": np.ones(ROWS)}
    array, places, value = {
        "missing": (X, ([120, 130, 460, 470], [2, 0, 2, 2]), np.nan),
        "infinite": (X, (500, 1), np.inf),
        "label": (y, [449, 450], np.nan),
        "weight": (how["sample_weight"], [200, 599], -1),
        "count": (how["counts"], 451, 0.5),
        "no weight": (how["counts"], slice(None), 0),
        "one class": (y, slice(None), 1),
        "short": (y, [], 0),
    }[fault]
    array[places] = value
    y = y[:-1] if fault == "short" else y
    found = message(gd.QDA().fit, chunked(X), da.from_array(y, 170), **each_chunked(how))
    assert found == message(gd.QDA().fit, X, y, **how)


def test_a_missing_cell_of_a_frame_is_named_with_its_global_row():
    frame = loans()
    frame.loc[[455, 590], "region"] = None
    lazy = partitioned(frame)
    found = message(gd.LDA().fit, lazy[["a", "region"]], lazy["status"])
    assert found == message(gd.LDA().fit, frame[["a", "region"]], frame["status"])
    assert "2 missing (NaN or null) values, the first at row 455" in found


def test_bad_input_in_lazy_scores_is_named_when_they_are_computed():
    X, y = gaussian()
    model = gd.LDA().fit(X, y)
    X[460, 1] = np.nan
    assert message(model.predict(chunked(X)).compute) == message(model.predict, X)
    found = message(model.predict(of_unknown_sizes(chunked(X, (450, 150)))).compute)
    assert found.startswith("In partition 1: X has 1 missing (NaN or null) value, at row 10,")
    assert message(model.predict, chunked(X[:, :2])) == message(model.predict, X[:, :2])


def test_no_rows_are_refused():
    X, y = gaussian()
    assert "X is empty" in message(gd.LDA().fit, chunked(X)[:0], chunked(y)[:0])


def test_what_needs_all_the_rows_in_one_place_says_so():
    X, y = gaussian()
    lazy, labels, frame = chunked(X), chunked(y), partitioned(loans())
    for call in (
        lambda: gd.LDA().leave_one_out(lazy, y),
        lambda: gd.ProjectionPursuit().fit(lazy, labels),
        lambda: gd.ProjectionPursuit().fit(frame[["a", "b"]], y),
        lambda: gd.projection_index(lazy, labels, [1, 0, 0]),
        lambda: gd.LDA().fit(X, y).score(lazy, labels),
    ):
        assert "Dask collection" in message(call)


def joined():
    """A lazy join of x with y, and the same rows in memory."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    rows = pd.DataFrame({"id": range(4000), "x": x, "y": rng.logistic(size=4000) < 2 * x})
    sides = [rows[["id", name]].sample(frac=1, random_state=k) for k, name in enumerate("xy")]
    left, right = (dd.from_pandas(side.reset_index(drop=True), 8) for side in sides)
    return left.merge(right, shuffle_method="disk"), rows


@pytest.mark.parametrize("lengths", [None, True])
def test_arrays_taken_from_one_join_stay_in_step(lengths):
    with dask.config.set(scheduler="threads", num_workers=4):
        lazy, rows = joined()
        X, y = lazy[["x"]].to_dask_array(lengths), lazy["y"].to_dask_array(lengths)
        model = gd.Logistic().fit(X, y)
        area = gd.auc(y, model.decision_function(X))
    assert model.coef_ == pytest.approx(gd.Logistic().fit(rows[["x"]], rows["y"]).coef_)
    assert area == pytest.approx(gd.auc(rows["y"], rows["x"]))


def test_rows_shuffled_into_different_partitions_are_refused():
    frame = dd.from_pandas(loans().assign(id=range(ROWS)), 4)
    X, y = (frame.shuffle("id", npartitions=k, shuffle_method="tasks") for k in (2, 3))
    assert "columns of one Dask frame" in message(gd.LDA().fit, X[["a"]], y["status"])


@pytest.mark.parametrize("name", MODELS)
def test_gaps_and_rare_levels_are_learnt_from_all_the_partitions(name):
    X, y = test_gaps.loans()
    X.loc[525:, ["job", "debt"]] = None  # which leaves the last partition with no value in them
    data = dd.from_pandas(X.assign(y=y), npartitions=8)
    expected = getattr(gd, name)(**test_gaps.OPTIONS).fit(X, y)
    found = getattr(gd, name)(**test_gaps.OPTIONS).fit(data[list(X)], data["y"])
    assert_same_model(found, expected, X)
    assert_allclose(found.predict_proba(data).compute(), expected.predict_proba(X), 1e-8)
    with pytest.raises(gd.InputError, match=r'600 missing.*missing="indicator"'):
        getattr(gd, name)().fit(data[["age"]] * np.nan, data["y"])
