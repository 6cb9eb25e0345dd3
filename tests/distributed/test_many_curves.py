"""Tables of groups and paired tests on Dask collections, which Dask's own shuffle regroups."""

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.distributed.samples import (
    ROWS,
    WEIGHTINGS,
    chunked,
    each_chunked,
    gaussian,
    loans,
    message,
    partitioned,
    weighting,
)

ALL = "gini", "ks", "average_precision"

pytestmark = pytest.mark.filterwarnings("ignore:.*NaN:RuntimeWarning")


def assert_same_table(found, expected):
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), rtol=1e-10)


@pytest.mark.parametrize("kind", ["none", "both"])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_table_of_arrays_equals_the_local_one(kind, grouped):
    (X, y), how = gaussian(), weighting(kind)
    X, by = X.round(1), np.arange(ROWS) // 40 if grouped else None
    options = {"statistics": ALL, "direction": {1: "lower"}}
    found = gd.roc_table(chunked(y), chunked(X), by, **options, **each_chunked(how))
    expected = gd.roc_table(y, X, by, **options, **how)
    assert_same_table(found, expected)
    assert_allclose(found.mean().low, expected.mean().low)


@pytest.mark.parametrize("shuffle", ["p2p", "tasks"])
def test_a_table_by_text_dates_and_ordered_categories_with_clusters(shuffle):
    data = loans().assign(
        month=pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(ROWS) % 2 * 31, "D"),
        size=pd.Categorical.from_codes(np.arange(ROWS) % 3 % 2, ["small", "large"], ordered=True),
        site=np.arange(ROWS) % 37,
    )

    def table(rows):
        by = rows[["size", "region", "month"]]
        return gd.roc_table(rows["status"], rows["a"], by, positive="bad", cluster=rows["site"])

    with dask.config.set({"dataframe.shuffle.method": shuffle}):
        found = table(partitioned(data))
    assert_same_table(found, table(data))
    assert "each cluster's rows" in message(found.mean)


def test_a_missing_key_is_refused_with_its_row():
    data = loans()
    data.loc[460, "region"] = None

    def refusal(rows):
        return message(gd.roc_table, rows["status"], rows["a"], rows["region"], positive="bad")

    assert refusal(partitioned(data)) == refusal(data)


@pytest.mark.parametrize("kind", WEIGHTINGS)
def test_paired_and_joint_tests_equal_the_local_ones(kind):
    (X, y), how = gaussian(), weighting(kind)
    scores = {"fine": X[:, 2], "tied": X[:, 2].round(1), "flag": (X[:, 1] > 12).astype(int)}
    direction = {"tied": "lower"}
    found = gd.compare(chunked(y), each_chunked(scores), direction=direction, **each_chunked(how))
    expected = gd.compare(y, scores, direction=direction, **how)
    assert_allclose(found.covariance, expected.covariance, rtol=1e-9)
    assert found.pvalue == pytest.approx(expected.pvalue, rel=1e-8)
    tests = found.pair("fine", "flag"), expected.pair("fine", "flag")
    assert_allclose(*([test.low, test.high, test.pvalue] for test in tests), rtol=1e-8)
    assert found.curves["tied"].ks == pytest.approx(expected.curves["tied"].ks)
    assert str(found) == str(expected)


def test_scores_that_rank_alike_do_not_differ():
    rows = partitioned(loans())
    both = gd.compare(rows["status"], {"a": rows["a"], "twice": 2 * rows["a"]}, positive="bad")
    assert both.pair("a", "twice").difference == 0
    assert both.pair("a", "twice").pvalue == 1
    assert "needs the whole curve" in message(both.bootstrap().pair, "a", "twice")
