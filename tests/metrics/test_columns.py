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
    if library == "pandas on arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(chunks))
    if library in ("frame", "table"):
        return pd.DataFrame({"x": values}) if library == "frame" else pa.table({"x": chunks})
    kinds = {"series": pd.Series(values), "arrow": pa.array(values), "chunks": chunks}
    return kinds.get(library, values)


@pytest.mark.parametrize(
    "library",
    ["categorical", "series", "arrow", "chunks", "polars", "pandas on arrow", "frame", "table"],
)
@pytest.mark.parametrize("grades", [GRADES, [70, 60, 50, 40, 30, 20, 10]])
def test_ordered_categories_rank_in_their_own_order(library, grades):
    score = graded(library, grades)
    assert gd.auc(Y6, score) == pytest.approx(8 / 9)
    assert gd.roc(Y6, score).thresholds.tolist() == [np.inf, 6, 5, 4, 3, 2, 1]


def in_chunks(*orders):
    """Two rows of each grade in each chunk, which lists its own grades in the order given."""
    return pa.chunked_array(
        pa.DictionaryArray.from_arrays(np.arange(len(order)).repeat(2), order, ordered=True)
        for order in orders
    )


def test_chunks_with_some_of_the_grades_share_one_order():
    score = in_chunks(["lo", "hi"], ["lo", "mid", "hi"], ["mid"])
    y, places = [0, 0, 1, 1, 0, 1, 0, 1, 1, 1, 0, 0], np.repeat([0, 2, 0, 1, 2, 1], 2)
    assert gd.roc(y, score).to_dict() == gd.roc(y, places).to_dict()
    assert gd.auc(y, pd.arrays.ArrowExtensionArray(score)) == pytest.approx(30 / 36)


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ((["lo", "hi"], ["hi", "lo"]), "in different orders"),
        ((["lo", "hi"], ["mid", "hi"]), 'none gives the order of "lo" and "mid"'),
    ],
)
def test_chunks_without_one_order_are_refused(orders, message):
    with pytest.raises(gd.InputError, match=message):
        gd.auc([0, 1] * 4, in_chunks(*orders))


def test_a_missing_grade_is_refused():
    for indices, grades in ([0, None, 1], ["lo", "hi"]), ([0, 1, 2], ["lo", None, "hi"]):
        with pytest.raises(gd.InputError, match=r"1 missing .* row 1"):
            gd.auc([0, 1, 1], pa.DictionaryArray.from_arrays(indices, grades, ordered=True))


def test_polars_chunks_with_their_own_categories_are_one_column():
    import polars as pl

    parts = [pl.Series(part, dtype=pl.Categorical) for part in (["c", "b"], ["a", "b", "c"])]
    result = gd.confusion(pl.concat(parts, rechunk=False), list("cbabc"))
    assert result.matrix.tolist() == np.diag([1, 2, 2]).tolist()


def test_named_directions_are_matched_to_the_features():
    X, y = pd.DataFrame({"u": [0, 1, 2, 2, 4, 6], "v": 0}), [1, 1, 1, 2, 2, 2]
    for directions in pd.Series({"v": 0, "u": 1}), pa.table({"v": [0], "u": [1]}):
        assert gd.projection_index(X, y, directions, "collision", 2) == pytest.approx([4 / 9])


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


def test_intervals_of_many_classes_print_their_labels():
    lines = str(gd.confusion(list("aabbcc"), list("abbccc")).interval("ppv")).splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["ppv", "a", "b", "c"]
