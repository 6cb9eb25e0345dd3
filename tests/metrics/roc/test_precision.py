"""Precision and recall along a curve, budgets of rows, and the bootstrap of both."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import precision_recall_curve

import gpudisc as gd

Y = [1, 1, 0, 1, 0, 1, 0, 0, 1, 0]
SCORE = [9, 8, 7, 7, 7, 5, 4, 3, 2, 1]


def alerts(rows=600, seed=0, digits=2):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.2
    y[:2] = False, True
    return y, (rng.normal(size=rows) + 1.5 * y).round(digits), rng


@pytest.mark.parametrize("weighted", [False, True])
def test_precision_and_recall_equal_scikit_learns(backend, weighted):
    y, score, rng = alerts()
    weights = rng.random(len(y)) if weighted else None
    precision, recall, thresholds = precision_recall_curve(y, score, sample_weight=weights)
    curve = gd.roc(y, score, sample_weight=weights, backend=backend)
    assert_allclose(curve.precision, precision[::-1])
    assert_allclose(curve.recall, recall[::-1])
    assert_array_equal(curve.thresholds[1:], thresholds[::-1])


@pytest.mark.parametrize(
    ("top", "flagged", "threshold"),
    [(0, 0, np.inf), (2, 2, 8), (4, 2, 8), (5, 5, 7), (10, 10, 1), (10**30, 10, 1)],
)
def test_a_budget_never_splits_a_tie(top, flagged, threshold):
    table = gd.roc(Y, SCORE).at(top=top)
    assert (table.tp + table.fp, table.threshold) == (flagged, threshold)


@pytest.mark.parametrize("name", ["counts", "sample_weight"])
def test_a_budget_counts_what_the_rows_stand_for(name):
    assert gd.roc(Y, SCORE, **{name: [30] * 10}).at(top=150).threshold == 7
    assert gd.roc(Y, SCORE, **{name: [30] * 10}).at(top=149).threshold == 8


@pytest.mark.parametrize(
    ("precision", "threshold"), [(1, 8), (2 / 3, 5), (0.6, 5), (0.5, 2), (0, 2)]
)
def test_a_demanded_precision_gets_the_best_recall_with_the_fewest_alerts(precision, threshold):
    assert gd.roc(Y, SCORE).at(precision=precision).threshold == threshold


def test_a_precision_out_of_reach_flags_nothing_and_says_so():
    with pytest.warns(RuntimeWarning, match="No threshold reaches a precision of 0.9"):
        assert gd.roc(Y, SCORE, direction="lower").at(precision=0.9).tp == 0


@given(seed=st.integers(0, 2**32), digits=st.integers(0, 2), top=st.integers(1, 70))
def test_points_equal_a_search_of_every_threshold(seed, digits, top):
    y, score, _ = alerts(60, seed, digits)
    curve, demand = gd.roc(y, score), top / 150
    flags = [score >= threshold for threshold in [np.inf, *score]]
    table = curve.at(top=top)
    assert table.tp + table.fp == max(f.sum() for f in flags if f.sum() <= top)
    best = max(y[f].sum() for f in flags if 150 * y[f].sum() >= top * f.sum())
    if best:
        assert curve.at(precision=demand).tp == best


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0.2}, "give top=2"),
        ({"top": -1}, "zero or more"),
        ({"precision": 50}, "outside"),
        ({"top": 3, "precision": 0.5}, "exactly one"),
        ({"top": 3, "interpolate": True}, "not with top"),
    ],
)
def test_a_bad_point_is_refused(options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.roc(Y, SCORE).at(**options)


@pytest.mark.parametrize("options", ["plain", "sample_weight", "cluster"])
def test_every_backend_gives_the_same_bands(backend, options):
    y, score, rng = alerts()
    given = {"sample_weight": rng.random(600) + 0.5, "cluster": np.arange(600) // 3}
    how = {name: given[name] for name in given if name == options}
    curves = [gd.roc(y, score, backend=name, **how) for name in (backend, "numpy")]
    found, expected = (curve.bootstrap(40, rng=1) for curve in curves)
    tops, recalls = [50, 10, 300, 5000], [0.5, 0.1, 1]
    for grid in {"top": tops}, {"recall": recalls}:
        assert_allclose(found.precision(**grid).replicates, expected.precision(**grid).replicates)
    assert_allclose(found.precision(top=tops).value, [curves[0].at(top=top).ppv for top in tops])
    first = curves[0].recall.searchsorted(np.array(recalls) - 1e-12)
    assert_allclose(found.precision(recalls).value, curves[0].precision[first])


def test_the_spread_of_replicates_is_that_of_rows_drawn_by_hand():
    y, score, rng = alerts(digits=9)
    by_hand = []
    for _ in range(2000):
        rows = rng.integers(600, size=600)
        found = y[rows][np.argsort(-score[rows])].cumsum()
        half = found.searchsorted(found[-1] / 2)
        by_hand.append([found[99] / 100, found[half] / (half + 1)])
    bootstrap = gd.roc(y, score).bootstrap(2000, rng=1)
    found = [bootstrap.precision(top=100).se, bootstrap.precision(recall=0.5).se]
    assert_allclose(found, np.std(by_hand, axis=0), rtol=0.08)


@pytest.mark.parametrize("method", ["percentile", "bca", "basic"])
def test_a_band_from_no_recall_or_no_budget_is_defined_throughout(method):
    bootstrap = gd.roc(*alerts()[:2]).bootstrap(200, rng=1)
    for grid in {"recall": np.linspace(0, 1, 5)}, {"top": [0, 1, 100, 600]}:
        band = bootstrap.precision(**grid, method=method)
        assert (band.low <= band.high).all() and band.redrawn == 0
        assert band.plot(Figure().add_subplot()).get_ylabel() == "precision"


def test_gini_is_the_auc_on_its_own_scale():
    curve = gd.roc(*alerts()[:2])
    auc, gini = curve.bootstrap(100, rng=1).auc(), curve.bootstrap(100, rng=1).gini()
    assert (gini.name, gini.value) == ("Gini", curve.gini)
    assert_allclose([gini.low, gini.high, gini.se], [2 * auc.low - 1, 2 * auc.high - 1, 2 * auc.se])


def test_the_area_under_the_drawn_steps_is_the_average_precision():
    y, score, _ = alerts()
    both = gd.compare(y, {"a": score, "b": -score})
    ax = both.plot(Figure().add_subplot(), kind="precision_recall", band=True, point=1.0)
    chance, drawn, point = ax.lines[:3]
    recall, precision = drawn.get_data()
    assert np.diff(recall) @ precision[1:] == pytest.approx(both.curves["a"].average_precision)
    assert chance.get_ydata()[0] == pytest.approx(y.mean())
    assert point.get_ydata()[0] == pytest.approx(y[score >= 1].mean())
    assert len(ax.collections) == 2


PAIRED = {
    "ks": ({}, lambda curve: curve.ks),
    "average_precision": ({}, lambda curve: curve.average_precision),
    "sensitivity": ({"specificity": 0.9}, lambda curve: curve.at(specificity=0.9).sensitivity),
    "precision": ({"top": 60}, lambda curve: curve.at(top=60).ppv),
}


@pytest.mark.parametrize("statistic", PAIRED)
def test_a_paired_test_is_of_the_difference_of_its_statistic(backend, statistic):
    (y, score, rng), (options, of) = alerts(), PAIRED[statistic]
    both = gd.compare(y, {"a": score, "b": score + 2 * rng.normal(size=600)}, backend=backend)
    test = both.bootstrap(64, rng=1).pair("a", "b", statistic=statistic, **options)
    assert test.difference == pytest.approx(of(both.curves["a"]) - of(both.curves["b"]))
    assert test.low < test.difference < test.high and test.pvalue < 0.05


@pytest.mark.parametrize("statistic", PAIRED)
def test_a_paired_test_holds_its_size(statistic):
    rng, rejected = np.random.default_rng(0), 0
    for trial in range(300):
        y = rng.random(400) < 0.2
        a, b = 1.5 * y + rng.normal(size=400) + rng.normal(size=(2, 400))
        bootstrap = gd.compare(y, {"a": a, "b": b}).bootstrap(96, rng=trial)
        rejected += (
            bootstrap.pair("a", "b", statistic=statistic, **PAIRED[statistic][0]).pvalue < 0.05
        )
    assert 3 <= rejected <= 24


def test_a_score_does_not_beat_its_own_grades_on_ks_by_having_more_thresholds():
    """The population's KS is greatest at ½, where a grade ends, so the two are equal."""
    rng, y, rejected = np.random.default_rng(0), np.arange(400) < 100, 0
    for trial in range(200):
        score = rng.normal(size=400) + y
        both = gd.compare(y, {"score": score, "grade": np.floor(score + 0.5)})
        test = both.bootstrap(96, rng=trial).pair("score", "grade", statistic="ks")
        assert (test.pvalue < 0.05) == (not test.low <= 0 <= test.high)
        rejected += test.pvalue < 0.05
    assert rejected <= 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": "f1"}, "The choices are"),
        ({"statistic": "sensitivity"}, "Give one specificity="),
        ({"statistic": "sensitivity", "specificity": (0.8, 1)}, "Give one specificity="),
        ({"statistic": "precision"}, "Give one top="),
        ({"top": 10}, 'but with "precision"'),
        ({"statistic": "ks", "standardize": True}, 'but with "auc"'),
    ],
)
def test_options_that_do_not_suit_the_statistic_are_refused(options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.compare(Y, {"a": SCORE, "b": Y}).bootstrap(20).pair("a", "b", **options)


def test_a_paired_ks_interval_allows_for_one_hidden_error():
    rng = np.random.default_rng(0)
    y = np.arange(200) < 100
    score = rng.normal(size=200) + 3 * y
    scores = {"a": score, "b": score + 0.1 * rng.normal(size=200), "twin": 2 * score}
    bootstrap = gd.compare(y, scores).bootstrap(500, rng=0)
    test = bootstrap.pair("a", "b", statistic="ks")
    least = 1.96 * np.hypot(test.se, 1 / 100)
    assert test.low <= test.difference - least and test.difference + least <= test.high
    twins = bootstrap.pair("a", "twin", statistic="ks")
    assert (twins.low, twins.high, twins.pvalue) == (0, 0, 1)
