"""Scores that come as ordered categories."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpudisc as gd
from tests.metrics.samples import SCORE6, Y6

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC"]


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


@pytest.mark.parametrize("library", ["series", "arrow"])
def test_grades_that_are_rising_numbers_are_their_own_thresholds(library):
    assert gd.roc(Y6, graded(library, range(0, 70, 10))).best().threshold == 50
