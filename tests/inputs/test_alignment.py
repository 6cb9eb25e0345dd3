"""Rows are matched by position, so pandas objects that are out of step are refused."""

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd

RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"y": [0, 1] * 20, "s": RNG.random(40), "w": RNG.integers(1, 9, 40)})
X, Y = DATA[["s", "w"]], DATA.y

# Each call passes one of its arguments through `f`.
CALLS = {
    "auc": lambda f: gd.auc(Y, f(DATA.s)),
    "auc of a frame": lambda f: gd.auc(Y, f(X)),
    "roc": lambda f: gd.roc(Y.to_numpy(), DATA.s, cluster=f(DATA.w)),
    "compare": lambda f: gd.compare(Y.tolist(), {"a": DATA.s, "b": f(DATA.w)}),
    "confusion": lambda f: gd.confusion(Y, f(DATA.s > 0.5)),
    "calibration": lambda f: gd.calibration(Y, DATA.s, counts=f(DATA.w)),
    "multiclass_auc": lambda f: gd.multiclass_auc(Y, f(X)),
    "LDA": lambda f: gd.LDA().fit(X, f(Y)),
    "Logistic": lambda f: gd.Logistic().fit(X, Y, sample_weight=f(DATA.w)),
    "partial_fit": lambda f: gd.QDA().partial_fit(f(X), Y),
    "leave_one_out": lambda f: gd.LDA().leave_one_out(X, f(Y)),
    "score": lambda f: gd.LDA().fit(X, Y).score(X, f(Y)),
    "class_moments": lambda f: gd.class_moments(X, Y, counts=f(DATA.w)),
    "ProjectionPursuit": lambda f: gd.ProjectionPursuit("fisher", 1).fit(X, f(Y)),
    "projection_index": lambda f: gd.projection_index(X, f(Y), [1, 0], "fisher"),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_call_refuses_the_same_labels_in_another_order(call):
    CALLS[call](lambda column: column)
    with pytest.raises(gd.InputError, match="same labels in different orders"):
        CALLS[call](lambda column: column[::-1])


@pytest.mark.parametrize(
    "index",
    [
        range(4),
        ["a", 2, None, "d"],
        pd.date_range("2024-01-01", periods=4),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
    ],
)
def test_both_remedies_work(index):
    data = pd.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.8, 0.2, 0.9]}, index=index)
    y, score = data.y, data.s.sort_values()
    with pytest.raises(gd.InputError, match=r"score\.loc\[y\.index\].*score\.set_axis\(y\.index\)"):
        gd.auc(y, score)
    assert (gd.auc(y, score.loc[y.index]), gd.auc(y, score.set_axis(y.index))) == (1, 0.75)


def test_repeated_labels_in_another_order_are_refused():
    data = pd.DataFrame({"y": [0, 1, 0, 1], "s": [0.1, 0.8, 0.2, 0.9]}, index=[0, 1, 0, 1])
    with pytest.raises(gd.InputError, match="same labels"):
        gd.auc(data.y, data.s.sort_values())


@pytest.mark.parametrize("index", [[7, 2, 5, 9], [3, 0, 0, 1], list("dcba")])
def test_indexes_of_different_labels_are_matched_by_position(index):
    assert gd.auc(pd.Series([0, 1, 0, 1], index), pd.Series([0.1, 0.8, 0.2, 0.9])) == 1
