"""Which class is the positive one."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpudisc.errors import InputError
from gpudisc.inputs.labels.classes import binary, positive_index


@pytest.mark.parametrize(
    ("no", "yes"),
    [(False, True), (0, 1), (-1, 1), (0.0, 1.0), ("no", "YES"), ("false", "True"), (b"No", b"Yes")],
)
def test_the_positive_class_is_inferred_where_that_is_safe(no, yes):
    labels = np.array([yes, no, no])
    for named, expected, order in (None, yes, [no, yes]), (no, no, [yes, no]):
        mask, classes = binary(labels, named)
        assert_array_equal(mask, labels == expected, strict=True)
        assert classes.tolist() == order
    assert labels.tolist() == [yes, no, no]


def test_the_positive_class_may_be_named_in_any_equal_form():
    days = np.array(["2020-01-01", "2021-01-01"], "M8[D]")
    assert positive_index(days, datetime.date(2021, 1, 1)) == 1
    assert positive_index(days.astype("M8[ns]"), days[1]) == 1
    assert positive_index(np.array([0.1, 0.2], np.float32), 0.2) == 1
    assert positive_index(np.array([False, True]), 0) == 0
    assert positive_index(np.array([2**60, 2**60 + 1]), 2**60 + 1) == 1


@pytest.mark.parametrize("positive", ["1", 2, np.nan, pd.NA, [1], (1,), np.array([0, 1])])
def test_an_unknown_positive_class_is_refused(positive):
    with pytest.raises(InputError, match="is not in y, whose labels are 0 and 1"):
        binary([0, 1], positive)
