"""`ProjectionPursuit` as a scikit-learn transformer."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

import gpudisc as gd
from tests.projection.scenes import scene

X, Y = scene("xor", 0, rows=200, columns=3)


@pytest.fixture
def frame():
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(kind=np.resize(list("zxy"), len(X)))


def test_transform_is_the_product_with_the_components(backend):
    model = gd.ProjectionPursuit().fit(X + 10, Y).set_params(backend=backend)
    assert model.components_.shape == (2, 3)
    assert_allclose(model.transform(X), X @ model.components_.T, atol=1e-12)


def test_it_passes_scikit_learns_checks():
    results = check_estimator(gd.ProjectionPursuit(n_components=1), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


def test_a_pipeline_learns_xor():
    pipeline = make_pipeline(gd.ProjectionPursuit(), gd.QDA()).fit(*scene("xor", 0, 600, 8))
    assert pipeline.score(*scene("xor", 1, 600, 8)) > 0.9


def test_clone_pickle_and_seed_all_repeat_the_fit():
    model = gd.ProjectionPursuit(penalty=[[0, 1], [1, 0]], rng=3).fit(X, Y)
    seeded = gd.ProjectionPursuit(rng=np.random.default_rng(3)).fit(X, Y)
    for other in clone(model).fit(X, Y), pickle.loads(pickle.dumps(model)), seeded:
        assert_array_equal(other.transform(X), model.transform(X))


@pytest.mark.parametrize("index", ["overlap", "fisher"])
def test_text_becomes_indicators_and_columns_are_matched_by_name(frame, index):
    import polars as pl

    model = gd.ProjectionPursuit(index).fit(frame, Y)
    numbers = np.column_stack([X, frame["kind"] == "y", frame["kind"] == "z"])
    assert model.features_ == ["a", "b", "c", "kind=y", "kind=z"]
    assert (model.n_features_in_, list(model.feature_names_in_)) == (4, list(frame))
    assert_allclose(model.components_, clone(model).fit(numbers, Y).components_, atol=1e-9)
    for other in frame.iloc[:, ::-1], pl.DataFrame(frame.to_dict("list")):
        assert_allclose(model.transform(other), numbers @ model.components_.T, atol=1e-12)
    with pytest.raises(gd.InputError, match="not seen in fitting"):
        model.transform(frame.assign(kind="w"))


def test_set_output_gives_a_frame(frame):
    frame.index += 100
    result = gd.ProjectionPursuit().set_output(transform="pandas").fit_transform(frame, Y)
    assert list(result) == ["projectionpursuit0", "projectionpursuit1"]
    assert result.index.equals(frame.index)


def test_the_summary_prints_loadings_and_turns_into_plain_data(frame):
    summary = gd.ProjectionPursuit().fit(frame, Y).summary()
    lines = str(summary).splitlines()
    assert lines[0] == "Projection of 200 rows in 2 classes"
    assert lines[2].split()[:2] == ["a", f"{summary.components[0, 0]:.4f}"]
    assert lines[-1].startswith("overlap index")
    assert json.loads(json.dumps(summary.to_dict()))["components"] == summary.components.tolist()
    assert_array_equal(summary.standardized.max(axis=1), abs(summary.standardized).max(axis=1))


def test_the_input_is_neither_changed_nor_kept():
    mine = X.copy()
    model = gd.ProjectionPursuit().fit(mine, Y)
    assert_array_equal(mine, X)
    mine[:] = 0
    assert_allclose(np.vstack(model.summary().view), model.transform(X), atol=1e-12)


def test_fits_from_several_threads_agree_and_restore_blas():
    before = [pool["num_threads"] for pool in threadpool_info()]
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: gd.ProjectionPursuit("huber").fit(X, Y), range(6)))
    assert [pool["num_threads"] for pool in threadpool_info()][: len(before)] == before
    for model in models:
        assert_allclose(model.components_, models[0].components_)


def test_a_small_search_loads_neither_scikit_learn_nor_a_compiler():
    script = """
import sys, numpy as np
from gpudisc.projection import options, rows
from gpudisc.projection.search import pursuit
X = np.random.default_rng(0).random((2000, 20))
pursuit.pursue(rows.LabelledRows.read(X, X[:, 0] > 0.5), options.SearchOptions(n_components=1))
print({"sklearn", "numba", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_use_before_fitting_is_refused():
    model = gd.ProjectionPursuit()
    assert not hasattr(model, "components_")
    with pytest.raises(NotFittedError):
        model.transform(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "Overlap"}, 'index is "Overlap"'),
        ({"index": None}, "index is None"),
        ({"search": "grid"}, 'search is "grid"'),
        ({"n_components": 4}, "4 components are asked for, but X has 3"),
        ({"n_components": 0}, "n_components is 0"),
        ({"n_components": 1.0}, "whole number"),
        ({"n_components": True}, "whole number"),
        ({"resolution": 0}, "resolution is 0"),
        ({"resolution": np.float32(0)}, "resolution is np.float32"),
        ({"resolution": np.inf}, "resolution is inf"),
        ({"index": "range", "penalty": np.ones((2, 2))}, '"range" does not take penalty'),
        ({"index": "fisher", "prototypes": 5}, '"fisher" does not take prototypes'),
        ({"index": "collision", "search": "frame"}, '"collision" does not take search="frame"'),
        ({"prototypes": 0}, "prototypes is 0"),
        ({"penalty": np.ones((3, 3))}, r"shape \(3, 3\). Give a 2 × 2"),
        ({"penalty": np.eye(2)}, "zero for every pair"),
        ({"penalty": [[0, -1], [2, 0]]}, r"penalty\[0, 1\] is -1"),
        ({"penalty": [[0, 1], [np.nan, 0]]}, r"penalty\[1, 0\] is nan"),
        ({"penalty": "high"}, "not a matrix of numbers"),
        ({"rng": -1}, "rng is -1"),
        ({"rng": "seed"}, 'rng is "seed"'),
        ({"backend": "fortran"}, 'no backend "fortran"'),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.ProjectionPursuit(**options).fit(X, Y)


@pytest.mark.parametrize(
    ("data", "labels", "index", "message"),
    [
        (X, np.zeros(200), "overlap", "only one class"),
        (X, np.arange(200) % 3, "sammon", "compares two classes, and y has 3"),
        (X, np.arange(200) % 3, "median", "compares two classes"),
        (X, X[:, 0], "overlap", "looks continuous"),
        (X[:0], Y[:0], "overlap", "X is empty"),
        (X[:, [0, 0, 0]], Y, "overlap", "vary in only 1"),
        (X * [1, 1e-200, 1], Y, "overlap", "column 1 are too small"),
        (X * 0, Y, "huber", "vary in only 0"),
        (np.vstack([X[1:], [0, np.nan, 0]]), Y, "overlap", "missing .* row 199, in column 1"),
    ],
)
def test_bad_data_is_refused(data, labels, index, message):
    with pytest.raises(gd.InputError, match=message):
        gd.ProjectionPursuit(index).fit(data, labels)


def test_a_labelled_penalty_goes_by_its_labels():
    rng, y = np.random.default_rng(0), np.repeat(["a", "b", "c"], 30)
    X = rng.normal(size=(90, 3)) + 2 * np.eye(3).repeat(30, axis=0)
    costs = pd.DataFrame([[0, 9, 0], [9, 0, 1], [0, 1, 0]], list("abc"), list("abc"))
    found, expected = (
        gd.ProjectionPursuit(n_components=1, penalty=penalty).fit(X, y).components_
        for penalty in (costs.loc[list("cab"), list("bca")], costs.to_numpy())
    )
    assert (found == expected).all()


def test_a_search_of_far_more_columns_than_rows_separates_the_classes():
    X, y = np.random.default_rng(0).normal(size=(30, 400)), np.arange(30) % 2
    view = gd.ProjectionPursuit(n_components=1).fit(X, y)
    z = view.transform(X)[:, 0]
    assert view.index_values_[0] == 0 and abs(z[y == 0, None] - z[y == 1]).min() >= 0.5


@pytest.mark.parametrize("index", ["overlap", "repulsion"])
def test_pairs_of_wide_rows_have_the_index_of_their_gaps(monkeypatch, index):
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 2
    expected = gd.ProjectionPursuit(index).fit(X, y).index_values_
    monkeypatch.setattr("gpudisc.projection.indices.pairwise.MANY_COLUMNS", 1)
    assert gd.ProjectionPursuit(index).fit(X, y).index_values_ == pytest.approx(expected)
