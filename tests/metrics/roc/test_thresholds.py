"""A threshold meets the score that it names, in every type and library."""

import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpudisc as gd

Y = [0, 0, 1, 1, 1, 1]
DIGITS = ["0.05", "0.05", "0.1", "0.7", "0.7", "0.9"]  # in binary, 0.1 rounds up and 0.7 down
DECIMALS, SINGLES = [Decimal(text) for text in DIGITS], np.array(DIGITS, np.float32)
SCORES = {
    "float16": SINGLES.astype(np.float16),
    "float32": SINGLES,
    "float64": np.array(DIGITS, float),
    "list of float32": list(SINGLES),
    "decimals": DECIMALS,
    "fractions": [Fraction(text) for text in DIGITS],
    "pandas": pd.Series(SINGLES, dtype="Float32"),
    "pandas on arrow": pd.Series(SINGLES, dtype="float32[pyarrow]"),
    "ordered": pd.Categorical(SINGLES, ordered=True),
    "polars": pl.Series(SINGLES),
    "polars decimal": pl.Series(DECIMALS, dtype=pl.Decimal(18, 6)),
    "arrow": pa.chunked_array([SINGLES[:2], SINGLES[2:]]),
    "arrow decimal": pa.array(DECIMALS, pa.decimal128(18, 6)),
    "arrow ordered": pa.array(pd.Categorical(SINGLES, ordered=True)),
}


@pytest.mark.parametrize("number", [float, Decimal, Fraction])
@pytest.mark.parametrize("kind", SCORES)
def test_a_threshold_meets_its_own_score(kind, number):
    thresholds = [number(text) for text in ("0.05", "0.1", "0.7", "0.9")]
    for direction, expected in ("higher", [4, 4, 3, 1]), ("lower", [0, 1, 3, 4]):
        curve = gd.roc(Y, SCORES[kind], direction=direction)
        assert [curve.at(t).tp for t in thresholds] == expected
        band = curve.bootstrap(20, rng=0).sensitivity(threshold=thresholds)
        assert (4 * band.value).tolist() == expected
    assert curve.at(thresholds[0]).fp == 2
    assert curve.bootstrap(20, rng=0).sensitivity(threshold=thresholds[1]).value == 0.25


@given(
    scores=st.lists(st.floats(-100, 100), min_size=6, max_size=6),
    dtype=st.sampled_from([np.float16, np.float32, np.float64]),
    number=st.sampled_from([float, round, np.float16, np.float32, np.float64]),
)
def test_a_threshold_flags_the_rows_that_numpy_does(scores, dtype, number):
    curve = gd.roc(Y, typed := np.array(scores, dtype))
    for threshold in map(number, scores):
        point = curve.at(threshold)
        assert point.fp + point.tp == (typed >= threshold).sum()


def test_a_threshold_beyond_the_scores_type_is_not_rounded():
    curve = gd.roc([0, 1], np.array([-np.inf, np.inf], np.float16))
    assert [curve.at(t).matrix[:, 1].tolist() for t in (-1e9, 10**400)] == [[0, 1], [0, 1]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_printed_threshold_reproduces_its_table(dtype):
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.4
    curve = gd.roc(y, (rng.normal(size=500) + y).astype(dtype))
    best = curve.best()
    in_title = re.search(r"threshold (\S+)", str(best))[1]
    in_estimate = str(curve.bootstrap(20, rng=0).best_threshold()).splitlines()[1].split()[2]
    for text in in_title, in_estimate:
        assert curve.at(float(text)).matrix.tolist() == best.matrix.tolist()
    gains = curve.gains()
    printed = [float(line.split()[1]) for line in str(gains).splitlines()[1:]]
    assert [curve.at(t).tp for t in printed] == gains.positives.cumsum().tolist()


@pytest.mark.filterwarnings("ignore:The calibration slope")
@pytest.mark.parametrize("kind", SCORES)
def test_a_bin_holds_the_probability_that_is_its_upper_edge(kind):
    assert gd.calibration(Y, SCORES[kind], [0, 0.05, 0.1, 0.7, 1]).rows.tolist() == [2, 1, 2, 1]
    assert gd.calibration(Y, SCORES[kind], strategy="uniform").rows.tolist() == [3, 2, 1]


def test_a_models_threshold_meets_its_own_single_precision_probability():
    model = gd.LDA().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).model_.deciding(1, 0.7)
    assert model.decide(np.float32([[0.3, 0.7], [0.4, 0.6]])).tolist() == [1, 0]


def test_a_demanded_rate_in_single_precision_is_met_by_its_own_share():
    curve = gd.roc([0] * 8 + [1, 1, 0, 0], range(12))
    assert curve.at(specificity=np.float32(0.8)).sensitivity == 1
    assert curve.bootstrap(20, rng=0).sensitivity(np.float32([0.8])).value.tolist() == [1]


def test_integer_scores_are_not_rounded_to_meet_a_threshold(backend):
    curve = gd.roc([0, 1], np.array([2**53 + 3, 2**53 + 4]), backend=backend)
    assert curve.at(float(2**53 + 4)).matrix.tolist() == [[1, 0], [0, 1]]
