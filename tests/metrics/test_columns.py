"""Scores that come as ordered categories, and columns that bear the names of classes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpudisc as gd
from tests.metrics.samples import SCORE6, Y6

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC"]
PROBABILITIES = np.array([[8, 1, 1], [3, 4, 3], [4, 5, 1], [1, 8, 1], [1, 1, 8], [2, 2, 6]])


def graded(library, grades):
    values = pd.Categorical.from_codes(SCORE6, grades, ordered=True)
    if library == "polars":
        import polars as pl

        return pl.Series([str(v) for v in values], dtype=pl.Enum([str(g) for g in grades]))
    chunks = pa.chunked_array([pa.array(values[:2]), pa.array(values[2:])])
    kinds = {"series": pd.Series(values), "arrow": pa.array(values), "chunks": chunks}
    return kinds.get(library, values)


@pytest.mark.parametrize("library", ["categorical", "series", "arrow", "chunks", "polars"])
@pytest.mark.parametrize("grades", [GRADES, [70, 60, 50, 40, 30, 20, 10]])
def test_ordered_categories_rank_in_their_own_order(library, grades):
    score = graded(library, grades)
    assert gd.auc(Y6, score) == pytest.approx(8 / 9)
    assert gd.roc(Y6, score).thresholds.tolist() == [np.inf, 6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("library", ["series", "arrow"])
def test_grades_that_are_rising_numbers_are_their_own_thresholds(library):
    assert gd.roc(Y6, graded(library, range(0, 70, 10))).best().threshold == 50


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ("abc", ["c", "b", "a"]),
        ("abc", ["C", "B", "A"]),
        ("abc", ["prob_c", "prob_b", "prob_a"]),
        ([0.0, 1.0, 2.0], ["2", "1", "0"]),
        ([1, 11, 21], ["p21", "p11", "p1"]),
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


def test_a_column_is_never_taken_for_another_class_than_it_names():
    frame = pd.DataFrame(PROBABILITIES, columns=["other", "b", "a"])
    with pytest.raises(gd.InputError, match="Name every column"):
        gd.multiclass_auc(list("aabbcc"), frame)


def test_intervals_of_many_classes_print_their_labels():
    lines = str(gd.confusion(list("aabbcc"), list("abbccc")).interval("ppv")).splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["ppv", "a", "b", "c"]
