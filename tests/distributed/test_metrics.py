"""The AUC, DeLong's interval and the confusion table on Dask collections."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.distributed import sample_sort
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


def scored():
    X, y = gaussian()
    return y, X[:, 2].round(2)


def assert_same_table(found, expected):
    assert_allclose(found.matrix, expected.matrix, 1e-12, strict=True)
    assert_array_equal(found.classes, expected.classes)
    assert found.threshold == expected.threshold
    assert found.interval("accuracy").low == pytest.approx(expected.interval("accuracy").low)


def assert_same_curve(found, expected, threshold):
    assert found.auc == pytest.approx(expected.auc, rel=1e-13)
    assert found.delong().se == pytest.approx(expected.delong().se, rel=1e-10, nan_ok=True)
    assert found.interval().low == pytest.approx(expected.interval().low, rel=1e-10, nan_ok=True)
    assert found.ks == pytest.approx(expected.ks, abs=1e-13)
    assert found.average_precision == pytest.approx(expected.average_precision, rel=1e-12)
    assert found.to_dict().keys() < expected.to_dict().keys()
    assert (found.n_negative, found.n_positive) == (expected.n_negative, expected.n_positive)
    assert_same_table(found.at(threshold), expected.at(threshold))


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("kind", WEIGHTINGS)
def test_uneven_empty_and_single_class_chunks_give_the_local_statistics(kind, direction):
    (y, score), how = scored(), weighting(kind)
    found = gd.roc(chunked(y), chunked(score), direction=direction, **each_chunked(how))
    assert_same_curve(found, gd.roc(y, score, direction=direction, **how), 0.05)


def test_a_hand_calculation():
    y, score = da.from_array(np.array([0, 0, 0, 1, 1, 1]), 2), np.array([1, 2, 4, 3, 5, 6])
    curve = gd.roc(y, da.from_array(score, 4))
    assert (curve.auc, curve.delong().se) == pytest.approx((8 / 9, 2**0.5 / 9))
    assert curve.at(4).matrix.tolist() == [[2, 1], [1, 2]]
    assert "0.8889" in str(curve)
    assert pickle.loads(pickle.dumps(curve)).at(3).tp == 3


def typed(kind):
    """Scores that any cast would tie or reorder, and a threshold that it would move."""
    steps = (scored()[1] * 100).astype(np.int64)
    infinite = np.select(
        [steps > 10, steps < -5, steps == 0, steps == 1], [np.inf, -np.inf, -0.0, 0.0], steps
    )
    return {
        "int64": (2**62 + steps, 2**62 + 3),
        "uint64": ((steps + 100).astype(np.uint64) + 2**63, 2**63 + 103),
        "float32": ((steps / 10).astype(np.float32), 0.7),
        "infinite": (infinite, np.inf),
        "bool": (steps > 4, 0.5),
    }[kind]


@pytest.mark.parametrize("kind", ["int64", "uint64", "float32", "infinite", "bool"])
def test_scores_are_compared_exactly(kind):
    y, (score, threshold) = scored()[0], typed(kind)
    assert_same_curve(gd.roc(chunked(y), chunked(score)), gd.roc(y, score), threshold)


@pytest.mark.filterwarnings("ignore:The interval")
@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    distinct=st.sampled_from([1, 2, 7, 10**6]),
    size=st.integers(60, 600),
    kind=st.sampled_from(WEIGHTINGS),
    direction=st.sampled_from(["higher", "lower"]),
    in_order=st.booleans(),
)
def test_splitting_in_several_rounds_changes_nothing(
    seed, distinct, size, kind, direction, in_order
):
    rng = np.random.default_rng(seed)
    y, score, how = rng.random(ROWS) < 0.3, rng.integers(distinct, size=ROWS), weighting(kind)
    score[rng.random(ROWS) < seed % 2 / 2] = distinct // 2
    score = np.sort(score) if in_order else score
    with pytest.MonkeyPatch.context() as patch, dask.config.set(scheduler="synchronous"):
        for name, value in ("FAN_OUT", 3), ("RANGE_ROWS", 50), ("WEIGHTED_RANGE_ROWS", 70):
            patch.setattr(sample_sort, name, value)
        found = gd.roc(y, da.from_array(score, size), direction=direction, **how)
        assert_same_curve(found, gd.roc(y, score, direction=direction, **how), distinct / 3)


@pytest.mark.parametrize("tied", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("in_order", [False, True])
def test_no_task_is_given_a_huge_tie_or_much_more_than_a_range(tied, in_order, monkeypatch):
    rng, sizes, together = np.random.default_rng(0), [], sample_sort._together
    score = np.where(rng.random(200_000) < tied, 0.25, rng.normal(size=200_000))
    y, score = rng.random(len(score)) < 0.3, np.sort(score) if in_order else score

    def recording(parts):
        sizes.append(sum(len(part[0]) for part in parts))
        return together(parts)

    monkeypatch.setattr(sample_sort, "_together", recording)
    monkeypatch.setattr(sample_sort, "RANGE_ROWS", 5000)
    with dask.config.set(scheduler="synchronous"):
        found = gd.auc(da.from_array(y, 5000), da.from_array(score, 5000), backend="numpy")
    assert found == pytest.approx(gd.auc(y, score, backend="numpy"), rel=1e-13)
    assert max(sizes) < 2 * 5000


def test_series_of_text_labels_and_a_models_lazy_scores():
    frame = loans()
    lazy, model = partitioned(frame), gd.LDA().fit(frame[["a", "b"]], frame["status"])
    how = {"positive": "bad", "direction": "lower"}
    found = gd.roc(lazy["status"], model.decision_function(lazy), **how)
    assert_same_curve(found, gd.roc(frame["status"], model.decision_function(frame), **how), 0)
    assert found.classes.tolist() == ["good", "bad"]


def test_labels_and_scores_from_one_shuffle_stay_in_step():
    y, score = scored()
    frame = pd.DataFrame({"y": y, "score": score, "key": np.arange(ROWS) * 7 % 31})
    model = gd.LDA().fit(frame[["score"]], y)
    with dask.config.set(scheduler="threads"):
        lazy = dd.from_pandas(frame, 12).shuffle("key", npartitions=3, shuffle_method="disk")
        found = gd.auc(lazy["y"], model.decision_function(lazy[["score"]]))
    assert found == pytest.approx(gd.auc(y, score))


def test_several_scores_give_an_auc_each():
    X, y = gaussian()
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    lazy, direction = partitioned(frame), {"b": "lower"}
    assert_allclose(gd.auc(chunked(y), of_unknown_sizes(da.from_array(X, (250, 2)))), gd.auc(y, X))
    expected = gd.auc(y, frame, direction=direction)
    assert gd.auc(y, lazy["a"]) == pytest.approx(expected[0])
    assert_allclose(gd.auc(y, lazy, direction=direction), expected)
    assert_allclose(gd.auc(y, {n: lazy[n] for n in "abc"}, direction=direction), expected)


def test_independent_samples_can_be_compared():
    y, score = scored()
    other = gd.roc(y[::2], -score[::2])
    found = gd.compare_unpaired(gd.roc(chunked(y), chunked(score)), other)
    assert found.statistic == pytest.approx(gd.compare_unpaired(gd.roc(y, score), other).statistic)


@pytest.mark.parametrize("kind", WEIGHTINGS)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_confusion_matrix_is_the_local_one(classes, kind):
    names = np.array(["yes", "no", "maybe"])
    y, predicted = names[gaussian(classes)[1]], names[gaussian(classes, seed=1)[1]]
    found = gd.confusion(chunked(y), da.from_array(predicted, 250), **each_chunked(weighting(kind)))
    assert_same_table(found, gd.confusion(y, predicted, **weighting(kind)))


@pytest.mark.parametrize(
    "fault", ["score", "label", "third class", "one class", "unknown labels", "weightless", "short"]
)
def test_bad_input_gives_the_local_error(fault):
    y, score = scored()
    y, weights = y.astype(float), np.ones(ROWS)
    array, places, value = {
        "score": (score, [130, 460, 599], np.nan),
        "label": (y, 450, np.nan),
        "third class": (y, 0, 2),
        "one class": (y, slice(None), 1),
        "unknown labels": (y, y == 1, 5),
        "weightless": (weights, y == 0, 0),
        "short": (y, [], 0),
    }[fault]
    array[places] = value
    score = score[1:] if fault == "short" else score
    found = message(gd.roc, chunked(y), da.from_array(score, 170), sample_weight=chunked(weights))
    assert found == message(gd.roc, y, score, sample_weight=weights)


def test_what_needs_the_whole_curve_says_so():
    curve = gd.roc(*map(chunked, scored()))
    for name in "fpr", "tpr", "thresholds", "precision", "recall":
        assert "needs the whole curve" in message(getattr, curve, name)
    for call in curve.best, curve.partial_auc, curve.gains, curve.bootstrap, curve.plot:
        assert "needs the whole curve" in message(call)
    assert "needs the whole curve" in message(curve.at, specificity=0.9)


def test_what_is_not_offered_never_gathers_the_rows():
    y, score = scored()
    labels, scores, series = chunked(y), chunked(abs(score)), partitioned(loans())["a"]
    for call in (
        lambda: gd.compare(y, {"a": series, "b": score}, cluster=y),
        lambda: gd.calibration(y, scores),
        lambda: gd.multiclass_auc(y, da.stack([scores, 1 - scores], axis=1)),
        lambda: gd.roc(labels, scores, cluster=np.arange(ROWS)),
        lambda: gd.roc(y, score, cluster=labels),
        lambda: gd.confusion(labels, labels, cluster=labels),
    ):
        assert "Dask collection" in message(call)


def test_ordered_categories_need_one_order_over_the_partitions():
    grades = pd.DataFrame({"y": [0, 0, 1, 0, 1, 1], "grade": list("aaabbb")})
    lazy = dd.from_pandas(grades, 2)
    own = lazy["grade"].astype("category").cat.as_ordered()
    assert 'are "a" in one partition and "b" in another' in message(gd.auc, lazy["y"], own)
    declared = lazy["grade"].astype(pd.CategoricalDtype(["a", "b"], ordered=True))
    assert gd.auc(lazy["y"], declared) == pytest.approx(6 / 9)  # 4 wins and 4 ties in 9 pairs


def test_series_whose_indexes_are_out_of_step_are_refused():
    lazy = dd.from_pandas(pd.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.8, 0.2, 0.9]}), 1)
    in_order = lazy["s"].map_partitions(pd.Series.sort_values)
    assert "same labels in different orders" in message(gd.auc, lazy["y"], in_order)


def test_a_column_sorted_alone_is_refused_though_its_rows_change_partitions():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": np.arange(200) % 2, "x": rng.normal(size=200)})
    whole = dd.from_pandas(frame, npartitions=4)
    ordered = whole.sort_values("x")
    for call in (
        lambda: gd.auc(whole.y, ordered.x),
        lambda: gd.auc(frame.y, ordered.x),
        lambda: gd.LDA().fit(ordered[["x"]], whole.y),
    ):
        with pytest.raises(gd.InputError, match=r"different orders.*same frame"):
            call()
    expected = pytest.approx(gd.auc(frame.y, frame.x))
    assert gd.auc(ordered.y, ordered.x) == expected
    assert gd.auc(whole.y, whole.x.reset_index(drop=True)) == expected
