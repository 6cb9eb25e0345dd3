import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import gpudisc as gd
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import (
    as_array,
    as_vector,
    like_input,
    missing_objects,
    namespace,
    on_device,
    refuse_rows,
    to_device_of,
)


def test_an_array_is_taken_as_it_is():
    array = np.arange(6.0)[::2]
    assert as_array(array, "x") is as_vector(array, "x", 3) is array
    assert to_device_of(array, array) is like_input(array, [1, 2, 3]) is array
    assert to_device_of(array, None) is None
    assert namespace(array) is np


def test_any_single_column_is_a_vector_on_the_host():
    import polars as pl

    values = [1.5, 2.5]
    for column in (
        values,
        [[1.5], [2.5]],
        np.ma.array(values),
        np.array([[1.5], [2.5]]),
        pd.Series(values, dtype="Float64"),
        pd.DataFrame({"x": values}),
        pl.Series(values),
        pl.DataFrame({"x": values}),
        pa.array(values),
        pa.chunked_array([[1.5], [2.5]]),
        pa.table({"x": values}),
    ):
        assert not on_device(column)
        vector = as_vector(column, "x", 2)
        assert (type(vector), vector.dtype, vector.tolist()) == (np.ndarray, float, values)


@pytest.mark.parametrize(
    ("value", "rows", "message"),
    [
        (3, None, r"x is a single value"),
        (np.zeros((2, 2)), None, r"x has shape \(2, 2\)"),
        ([], None, "x is empty"),
        ([1, 2], 3000, "x has 2 values for 3,000 rows"),
        ([[1], [2, 3]], None, "x has rows of different lengths"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 1]), None, "x has 2 missing .* first at row 1"),
    ],
)
def test_what_is_no_vector_is_refused(value, rows, message):
    with pytest.raises(InputError, match=message):
        as_vector(value, "x", rows)


def test_a_bad_cell_is_named_by_row_and_column():
    bad = np.zeros((3, 2), bool)
    refuse_rows(bad, "X", "odd", "Mend it.")
    bad[2, 1] = True
    with pytest.raises(InputError, match=r"X has 1 odd value, at row 2, column 1\. Mend it\."):
        refuse_rows(bad, "X", "odd", "Mend it.")


def test_every_kind_of_missing_object_is_found():
    items = [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT"), "", "nan", 0]
    assert missing_objects(np.array(items, object)).tolist() == [True] * 5 + [False] * 3


class ShardedJaxArray:
    """Like a JAX array on several devices, it has no DLPack device but becomes a NumPy array."""

    def __init__(self, values, dtype="float32"):
        self.values, self.dtype = np.array(values, np.float32), dtype
        self.shape, self.ndim = self.values.shape, self.values.ndim

    def __dlpack_device__(self):
        raise BufferError("__dlpack__ only supported for unsharded arrays.")

    def __array__(self, dtype=None, copy=None):
        return self.values if self.dtype == "float32" else np.zeros(self.shape, "V2")

    def astype(self, dtype):
        return ShardedJaxArray(self.values)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_sharded_and_bfloat16_arrays_are_read(dtype):
    y, score = ShardedJaxArray([0, 1, 0, 1], dtype), ShardedJaxArray([1, 2, 3, 4], dtype)
    assert gd.auc(y, score, sample_weight=score) == pytest.approx(18 / 24)
    X = ShardedJaxArray([[0], [4], [1], [5]], dtype)
    assert gd.LDA().fit(X, y).predict(X).tolist() == [0, 1, 0, 1]


def test_a_threshold_is_rounded_to_bfloat16():
    score = ShardedJaxArray([0.5, 0.69921875], "bfloat16")  # the nearest to 0.7
    assert [gd.roc([0, 1], score).at(t).tp for t in (0.7, 0.703)] == [1, 0]
