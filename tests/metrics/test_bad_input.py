"""Bad input is refused with its cause and a remedy."""

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from gpudisc.metrics.comparison.folds import fold_aucs
from tests.metrics.samples import SCORE6, Y6, binormal

Y, A, B = binormal(60)


def curve(**options):
    return gd.roc(Y6, SCORE6, **options)


def both():
    return gd.compare(Y6, {"a": SCORE6, "b": -SCORE6})


BAD_ROWS = [
    ({"positive": 2}, "positive class 2 is not in y"),
    ({"sample_weight": [1, 2]}, "sample_weight has 2 values for 6 rows"),
    ({"sample_weight": [1, 1, -1, 1, 1, 1]}, "1 negative value, at row 2"),
    ({"sample_weight": [1, np.nan, 1, 1, 1, 1]}, "missing"),
    ({"sample_weight": [0] * 6}, "Every row has a weight"),
    ({"counts": [1.5] * 6}, "fractional"),
    ({"counts": [1e300] * 6}, "more than 2"),
    ({"cluster": ["a"] * 6}, "single cluster"),
    ({"cluster": [1, 2, 1, 1, 1, 1], "counts": [1, 0, 1, 1, 1, 1]}, "single cluster"),
    ({"cluster": [1, 2, None, 1, 2, 1]}, "cluster has 1 missing"),
    ({"backend": "abacus"}, "no backend"),
]


CALLS = {
    "roc": lambda **options: curve(**options),
    "auc": lambda **options: gd.auc(Y6, SCORE6, **options),
    "compare": lambda **options: gd.compare(Y6, {"a": SCORE6, "b": Y6}, **options),
    "confusion": lambda **options: gd.confusion(Y6, Y6, **options),
    "calibration": lambda **options: gd.calibration(Y6, SCORE6 / 7, **options),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("options", "message"), BAD_ROWS)
def test_bad_weights_clusters_and_classes_are_refused(call, options, message):
    with pytest.raises(gd.InputError, match=message):
        CALLS[call](**options)


@pytest.mark.parametrize("options", [{}, {"counts": [1, 1, 0, 1, 1, 1]}])
def test_a_missing_score_is_refused_by_place(options, backend):
    score = [1, 2, np.nan, 3, np.nan, 6]
    with pytest.raises(gd.InputError, match=r'score "b" has 2 missing .* first at row 2'):
        gd.compare(Y6, {"a": SCORE6, "b": score}, backend=backend, **options)


BAD = {
    "score has 5 values for 6 rows": lambda: gd.roc(Y6, SCORE6[1:]),
    "predicted has 5 values for 6 rows": lambda: gd.confusion(Y6, Y6[1:]),
    "empty": lambda: gd.auc([], []),
    "only one class, 1": lambda: gd.roc([1, 1], [1, 2]),
    'are "a", and which is positive': lambda: gd.confusion(["a", "a"], ["a", "a"]),
    "class 1 has a weight or count of zero": lambda: curve(counts=[1, 1, 1, 0, 0, 0]),
    "cannot be told": lambda: gd.roc(["bad", "good"], [1, 2]),
    "score has shape": lambda: gd.roc(Y6, np.ones((6, 2))),
    "holds text": lambda: gd.roc([0, 1], ["1", "2"]),
    "non-numeric value, at row 1": lambda: gd.roc([0, 1], np.array([1, "2"], object)),
    "1 missing": lambda: gd.roc([0, 1], [1, None]),
    "missing .* at row 0": lambda: gd.auc([0, 1], np.ma.array([1, 2], mask=[1, 0])),
    "holds dates": lambda: gd.roc([0, 1], np.array([0, 1], "M8[D]")),
    "1 missing .* row 1": lambda: gd.auc([0, 1], pd.Categorical(["a", None], ordered=True)),
    'direction is "auto"': lambda: curve(direction="auto"),
    'direction names "c"': lambda: gd.compare(Y6, {"a": Y6, "b": Y6}, direction={"c": "lower"}),
    "level is 95": lambda: curve().delong(level=95),
    "scale is": lambda: curve().delong("probit"),
    "exactly one of": lambda: curve().at(1, specificity=0.9),
    "threshold is nan": lambda: curve().at(np.nan),
    "specificity has 90, outside": lambda: curve().at(specificity=90),
    "sensitivity has 1.2, outside": lambda: curve().partial_auc(sensitivity=(0.8, 1.2)),
    "specificity has -0.1, outside": lambda: curve().bootstrap().sensitivity([0.5, -0.1]),
    "two ends": lambda: curve().partial_auc((0.8, 0.8)),
    "cost_fp is -1": lambda: curve().best(-1, 1),
    "both zero": lambda: curve().best(0, 0),
    "bins is 0": lambda: curve().gains(0),
    "n_resamples is 1": lambda: curve().bootstrap(1),
    "rng is": lambda: curve().bootstrap(rng=-1),
    "executor is 4": lambda: curve().bootstrap(executor=4),
    "stratified is": lambda: curve().bootstrap(stratified="no"),
    "method is": lambda: curve().bootstrap().auc(method="student"),
    "fewer points": lambda: curve().bootstrap(10**8).sensitivity([0.1, 0.2, 0.3]),
    "hold both classes": lambda: curve(cluster=[0, 1, 2] * 2).bootstrap(stratified=True).auc(),
    "two scores or more": lambda: gd.compare(Y6, SCORE6),
    'no score "c"': lambda: both().pair("a", "c"),
    "one-sided": lambda: both().pair("a", "b", margin=0.1),
    "margin is -0.1": lambda: both().pair("a", "b", "greater", -0.1),
    "result of roc": lambda: gd.compare_unpaired(curve(), 0.7),
    "Fold 0 has no row of class 1": lambda: fold_aucs(Y6, {"a": SCORE6}, [0, 0, 1, 1, 1, 1]),
    "look like scores": lambda: gd.confusion(Y6, SCORE6 / 7),
    "those of predicted are False and True": lambda: gd.confusion(["no", "yes"], [False, True]),
    'those of predicted are "No"': lambda: gd.confusion(["no", "yes"], ["No", "yes"]),
    "those of predicted are 1 and 2": lambda: gd.confusion([0, 1, 0], [1, 2, 1]),
    "under 1e-50 of the largest": lambda: curve(sample_weight=[1e-200] * 3 + [1] * 3),
    "more than float64 can hold": lambda: gd.confusion(Y6, Y6, sample_weight=[1e308] * 6),
    "cost_fn is 1000": lambda: curve().best(1, 10**400),
    "limit is 2,000 classes": lambda: gd.confusion(np.arange(3000), np.arange(3000)),
    "positive is for two classes": lambda: gd.confusion([0, 1, 2], [0, 1, 2], positive=2),
    "The measure is": lambda: gd.confusion(Y6, Y6).interval("auc"),
    "2 columns, but y has 3": lambda: gd.multiclass_auc([0, 1, 2], np.ones((3, 2))),
    "column 1 has 1 missing": lambda: gd.multiclass_auc([0, 1], [[1, np.nan], [0, 1]]),
    "5 out-of-range values": lambda: gd.calibration(Y6, SCORE6),
    "probability has 1 missing": lambda: gd.calibration([0, 1], [0.5, np.nan]),
    "must rise from 0 to 1": lambda: gd.calibration(Y6, SCORE6 / 7, [0.2, 0.5]),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_refused_with_its_cause(message):
    with pytest.raises(gd.InputError, match=message):
        BAD[message]()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gd.roc(A, Y), "look like scores: y, the labels, comes first"),
        (lambda: gd.auc(np.arange(60), Y), "If they are scores: y, the labels, comes first"),
        (lambda: gd.roc(Y, np.column_stack([A, B])), r"\[:, 1\]"),
        (lambda: gd.calibration(Y, np.full((60, 2), 0.5)), r"\[:, 1\]"),
        (lambda: gd.compare(Y, [A, B]), "a mapping of names"),
        (lambda: gd.auc(Y, (A, B)), "a mapping of names"),
        (lambda: gd.roc(Y, A, cluster="pid"), r'cluster is the text "pid".*data\["pid"\]'),
        (lambda: gd.roc(Y, A, sample_weight="w"), r'data\["w"\]'),
        (lambda: gd.roc(Y, iter(A)), "score is of type"),
    ],
)
def test_a_slip_is_told_its_remedy(call, message):
    with pytest.raises(gd.InputError, match=message):
        call()
