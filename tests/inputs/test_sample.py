from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpudisc.errors import InputError
from gpudisc.inputs.sample import as_counts, as_weights
from gpudisc.inputs.stretches import STRETCH


@pytest.mark.parametrize(
    "value",
    [
        [1, 0, 1],
        np.array([True, False, True]),
        np.array([1, 9, -0.0, 9, 1])[::2],
        np.array([[1], [0], [1]], np.float32),
        pd.Series([1, 0, 1], dtype="Int64"),
        [Decimal(1), 0, 1.0],
    ],
)
def test_weights_and_counts_become_contiguous_doubles(value):
    for weights in as_weights(value, "w", 3), as_counts(value, 3):
        assert_array_equal(weights, np.array([1.0, 0.0, 1.0]), strict=True)
        assert weights.flags.c_contiguous


def test_none_stays_none():
    assert as_weights(None, "w", 3) is as_counts(None, 3) is None


@pytest.mark.parametrize("n", [5, 2 * STRETCH + 1])
@pytest.mark.parametrize(
    ("bad", "fault"),
    [(np.nan, "missing"), (-1e-300, "negative"), (np.inf, "infinite"), (0.5, "fractional")],
)
def test_bad_values_are_refused_with_their_place(bad, fault, n):
    counts = np.ones(n)
    counts[-2:] = bad
    with pytest.raises(InputError, match=f"counts has 2 {fault} .* first at row {n - 2}"):
        as_counts(counts, n)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, None], "w has 1 missing .* at row 1"),
        (pd.Series([True, None], dtype="boolean"), "w has 1 missing .* at row 1"),
        (pd.Series([1, None], dtype="Int64"), "w has 1 missing .* at row 1"),
        (["1", "2"], "w is not numeric"),
        (pd.Series(["1", "2"]), "w is not numeric"),
        ([1j, 2], "w is not numeric"),
        ([1, 2, 3], "w has 3 values for 2 rows"),
    ],
)
def test_what_is_no_weight_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        as_weights(value, "w", 2)
