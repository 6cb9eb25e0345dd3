import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from tests.models.samples import LABELS, MODELS, ROWS, blobs


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "missing .NaN or null."), (np.inf, "infinite")]
)
def test_values_that_are_not_finite_are_refused_by_place(backend, kind, value, word):
    bad = ROWS.copy()
    bad[[4, 9], 1] = value
    model = kind(backend=backend).fit(*blobs(columns=2))
    with pytest.raises(gd.InputError, match=f"2 {word} values, the first at row 4, in column 1"):
        model.predict(bad)
    with pytest.raises(gd.InputError, match=f'2 {word} values, the first at row 4, in column "b"'):
        model.fit(pd.DataFrame({"a": ROWS[:, 0].astype(int), "b": bad[:, 1]}), LABELS)
    assert model.predict(ROWS).shape == (12,)  # the earlier fit is not lost


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((ROWS[:, 0], LABELS), "Reshape"),
        ((ROWS[:0], LABELS[:0]), "empty"),
        ((ROWS[:0], LABELS), "12 values for 0 rows"),
        ((ROWS[:, :0], LABELS), "at least one column"),
        ((ROWS, LABELS[:5]), "5 values for 12 rows"),
        ((ROWS, 0 * LABELS), "only one class"),
        ((ROWS, LABELS, LABELS), "only one class"),
        ((ROWS, LABELS, 0 * LABELS), "weights are zero"),
        ((ROWS, LABELS, LABELS - 1), "6 negative values, the first at row 0"),
        ((ROWS, LABELS, None, LABELS + 0.5), "fractional"),
        ((ROWS, np.where(LABELS, np.nan, 1)), "y has 6 missing"),
        ((np.ma.masked_equal(ROWS, 6), LABELS), "missing"),
        ((ROWS.astype(str), LABELS), "not of numbers"),
        ((ROWS * 1e200, LABELS), "overflows"),
        ((ROWS * 1e-200, LABELS), "too small"),
        ((0 * ROWS, LABELS), "every column of X is constant"),
        ((np.arange(50.0)[:, None], np.linspace(0, 1, 50)), "continuous"),
        ((np.arange(20_000.0)[:, None], np.arange(20_000)), "the limit is 10,000"),
    ],
)
def test_bad_input_names_its_cause(kind, arguments, message):
    with pytest.raises(gd.InputError, match=message):
        kind().fit(*arguments)


@pytest.mark.parametrize(
    ("kind", "option", "values"),
    [
        (gd.LDA, "priors", [[1], [0.5, 0.6], [0, 1], [np.nan, 1], "equal", {0: 0.5, 2: 0.5}, 0.5]),
        (gd.LDA, "shrinkage", [-0.1, 1.1, np.nan, "oas", True, [0.1]]),
        (gd.LDA, "covariance", ["biased", None]),
        (gd.LDA, "n_components", [0, 2, 1.0, True]),
        (gd.QDA, "pooling", [2, "auto", np.nan]),
        (gd.QDA, "dtype", ["float16", int, 3]),
        (gd.QDA, "backend", ["fortran", None]),
        (gd.Logistic, "l2", [-1, np.inf, np.nan, "1", None]),
    ],
)
def test_a_bad_option_is_named(kind, option, values):
    for value in values:
        with pytest.raises(gd.InputError, match=option):
            kind(**{option: value}).fit(ROWS, LABELS)
