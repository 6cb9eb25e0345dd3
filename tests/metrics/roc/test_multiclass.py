"""The AUC of several classes, and the matching of columns to classes."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

import gpudisc as gd
from tests import naive
from tests.metrics.samples import binormal, designs, linearized_variance

PROBABILITIES = np.array([[8, 1, 1], [3, 4, 3], [4, 5, 1], [1, 8, 1], [1, 1, 8], [2, 2, 6]])


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ("abc", ["c", "b", "a"]),
        ("abc", ["C", "B", "A"]),
        ("abc", ["prob_c", "prob_b", "prob_a"]),
        ([0.0, 1.0, 2.0], ["2", "1", "0"]),
        ([1, 11, 21], ["p21", "p11", "p1"]),
        (["high", "low", "mid"], ["mid_prob", "low_prob", "high_prob"]),
        (["high", "low", "mid"], ["P(mid)", "P(low)", "P(high)"]),
        (["high", "low", "very low"], ["probVeryLow", "probLow", "probHigh"]),
        (["A", "A+", "A-"], ["P(A-)", "P(A+)", "P(A)"]),
        (["A", "B", "a"], ["p_a", "p_B", "p_A"]),
        ([0.5, 1.0, 2.0], ["P(2.0)", "P(1.0)", "P(0.5)"]),
        ([-1, 0, 1], ["P(y=1)", "P(y=0)", "P(y=-1)"]),
        ("123", [3, 2, 1]),
        ([0, 1, 2], ["column_2", "column_1", "column_0"]),
    ],
)
def test_columns_are_matched_to_the_classes_that_they_name(labels, names):
    frame = pd.DataFrame(PROBABILITIES[:, ::-1], columns=names)
    assert gd.multiclass_auc(np.repeat(list(labels), 2), frame).value == pytest.approx(23 / 24)


def test_numbered_columns_follow_the_sorted_classes():
    y = np.repeat(sorted(map(str, range(12))), 2)
    scores = np.repeat(np.eye(12), 2, axis=0) + np.random.default_rng(0).random((24, 12)) * 2
    frame = pd.DataFrame(scores, columns=[f"column_{k}" for k in range(12)])
    assert gd.multiclass_auc(y, frame).value == gd.multiclass_auc(y, scores).value > 0.8


@pytest.mark.parametrize("names", [["V1", "V2", "V3"], ["p1", "p2", "p3"], ["x", "y", "z"]])
def test_names_that_hold_no_class_are_places(names):
    frame = pd.DataFrame(PROBABILITIES, columns=names)
    assert gd.multiclass_auc([0, 0, 1, 1, 2, 2], frame).value == pytest.approx(23 / 24)


@pytest.mark.parametrize(
    "names", [["other", "b", "a"], ["p_c", "b_prob", "P(a)"], ["a_vs_b", "b_vs_c", "c_vs_a"]]
)
def test_a_column_is_never_taken_for_another_class_than_it_names(names):
    frame = pd.DataFrame(PROBABILITIES, columns=names)
    with pytest.raises(gd.InputError, match="Name every column"):
        gd.multiclass_auc(list("aabbcc"), frame)


def three_classes(n=45):
    rng = np.random.default_rng(0)
    y = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    odds = np.exp(rng.normal(size=(n, 3)) + np.eye(3)[y]).round(0) + 1
    return y, odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("method", ["ovo", "ovr"])
def test_the_multiclass_auc_and_its_linearized_variance(method, backend):
    y, p = three_classes()
    estimate = gd.multiclass_auc(y, p, method, backend=backend)
    assert estimate.value == approx(roc_auc_score(y, p, multi_class=method))
    rivals = [(k, y != k) for k in range(3)]
    if method == "ovo":
        rivals = [(k, y == j) for k in range(3) for j in range(3) if j != k]

    def mean(w):
        sets = [(k, other | (y == k)) for k, other in rivals]
        return np.mean([naive.auc(y[rows] == k, p[rows, k], w[rows]) for k, rows in sets])

    options = designs(45)["counts and weights"]
    estimate = gd.multiclass_auc(y, p, method, backend=backend, **options)
    assert estimate.value == approx(mean(options["counts"] * options["sample_weight"]))
    assert estimate.se**2 == approx(linearized_variance(mean, y, **options))


def test_two_classes_give_the_ordinary_interval(backend):
    y, a, _ = binormal(60)
    options = designs(60)["all"]
    found = gd.multiclass_auc(y, np.column_stack([-a, a]), backend=backend, **options)
    expected = gd.roc(y, a, **options).interval()
    assert (found.low, found.high) == approx((expected.low, expected.high))
    found = gd.multiclass_auc(y, np.column_stack([-a, a]), scale="auc", backend=backend, **options)
    assert found.low == approx(gd.roc(y, a, **options).delong().low)


def test_many_classes_are_ranked_once_each(monkeypatch):
    from gpudisc.backends import numpy as reference

    calls, rank = [], reference.rank_segments
    monkeypatch.setattr(
        reference, "rank_segments", lambda rows, *more: calls.append(rows) or rank(rows, *more)
    )
    y = np.arange(900) % 300
    assert gd.multiclass_auc(y, np.eye(300)[y], backend="numpy").value == 1
    assert [len(rows.scores) for rows in calls] == [300]


@pytest.mark.parametrize("names", [["L", "M", "H"], ["lo", "med", "hi"]])
def test_abbreviations_are_matched_to_their_classes(names):
    frame = pd.DataFrame(np.eye(3)[[0, 1, 2] * 2], columns=names)
    assert gd.multiclass_auc(["low", "medium", "high"] * 2, frame).value == 1
