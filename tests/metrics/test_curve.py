"""The curve, its statistics and its operating points, against brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score

import gpudisc as gd
from tests import naive
from tests.metrics.samples import SCORE6, Y6, binormal, partial_area, rates, tied_samples

TENTHS = st.integers(0, 10).map(lambda k: k / 10)


@given(sample=tied_samples(), lower=st.booleans())
def test_the_curve_and_its_summaries(sample, lower, backend):
    y, score, counts = sample
    sign, direction = (-1, "lower") if lower else (1, "higher")
    curve = gd.roc(y, sign * score, direction=direction, sample_weight=counts / 7, backend=backend)
    fpr, tpr = rates(y, score, counts)
    assert np.array([curve.fpr, curve.tpr]) == approx(np.array([fpr, tpr]))
    assert (sign * curve.thresholds).tolist() == [np.inf, *np.unique(score)[::-1]]
    assert curve.gini == approx(2 * naive.auc(y, score, counts) - 1)
    classes = (np.repeat(score[side], counts[side]) for side in (y, ~y))
    assert curve.ks == approx(ks_2samp(*classes, method="asymp").statistic)
    assert curve.average_precision == approx(
        average_precision_score(y, score, sample_weight=counts)
    )
    for threshold in -5, -1, 0.5, 2, np.inf:
        point = curve.at(sign * threshold)
        assert 7 * point.tp == approx(counts[y & (score >= threshold)].sum())
        assert 7 * point.tn == approx(counts[~y & (score < threshold)].sum())


@given(sample=tied_samples(), demand=TENTHS)
def test_the_best_attainable_point_that_meets_a_demand(sample, demand, backend):
    y, score, counts = sample
    curve = gd.roc(y, score, counts=counts, backend=backend)
    fpr, tpr = rates(y, score, counts)
    for held, free, pairs in (
        ("specificity", "sensitivity", zip(tpr, 1 - fpr, strict=True)),
        ("sensitivity", "specificity", zip(1 - fpr, tpr, strict=True)),
    ):
        point = curve.at(**{held: demand})
        best = max(pair for pair in pairs if pair[1] >= demand - 1e-9)
        assert (getattr(point, free), getattr(point, held)) == approx(best)
        assert curve.at(point.threshold).matrix.tolist() == point.matrix.tolist()
        line = curve.at(**{held: demand}, interpolate=True)
        assert getattr(line, held) == approx(demand)
        assert getattr(line, free) >= best[0] - 1e-9


def test_one_false_positive_in_ten_meets_a_specificity_of_nine_tenths(backend):
    y, score = [0] * 10 + [1] * 10, [*range(10), *[8.5] * 3, *[-1] * 7]
    curve = gd.roc(y, score, backend=backend)
    for point in curve.at(specificity=0.9), curve.at(sensitivity=0.1 + 0.2):
        assert (point.fp, point.tp, point.threshold) == (1, 3, 8.5)


def test_interpolation_crosses_a_tie(backend):
    curve = gd.roc([0, 0, 1, 1], [1, 2, 2, 3], backend=backend)
    for demand in {"specificity": 0.75}, {"sensitivity": 0.75}:
        assert curve.at(**demand, interpolate=True).matrix.tolist() == [[1.5, 0.5], [0.5, 1.5]]


def test_integer_scores_are_not_rounded_to_meet_a_threshold(backend):
    curve = gd.roc([0, 1], np.array([2**53 + 3, 2**53 + 4]), backend=backend)
    assert curve.at(float(2**53 + 4)).matrix.tolist() == [[1, 0], [0, 1]]


@given(sample=tied_samples(), cost_fp=st.integers(0, 5), cost_fn=st.integers(1, 5))
def test_the_best_point_is_the_first_of_least_cost(sample, cost_fp, cost_fn, backend):
    y, score, counts = sample
    curve = gd.roc(y, score, counts=counts, backend=backend)
    fp, tp = naive.curve(y, score, counts)
    for point, costs in (
        (curve.best(cost_fp, cost_fn), cost_fp * fp - cost_fn * tp),
        (curve.best(cost_fn=cost_fn), fp - cost_fn * tp),
        (curve.best(), fp * tp[-1] - tp * fp[-1]),
    ):
        assert (point.fp, point.tp) == (fp[costs.argmin()], tp[costs.argmin()])


@given(sample=tied_samples(), ends=st.sets(TENTHS, min_size=2, max_size=2))
def test_partial_areas(sample, ends, backend):
    y, score, counts = sample
    low, high = sorted(ends)
    curve = gd.roc(y, score, counts=counts, backend=backend)
    fpr, tpr = rates(y, score, counts)
    assert curve.partial_auc((low, high)) == approx(partial_area(fpr, tpr, 1 - high, 1 - low))
    assert curve.partial_auc(sensitivity=(low, high)) == approx(
        partial_area(tpr, 1 - fpr, low, high)
    )


def test_mcclishs_scale_runs_from_chance_to_perfect():
    for span in {"specificity": (0.3, 0.6)}, {"sensitivity": (0.9, 1)}:
        assert gd.roc(Y6, [1] * 6).partial_auc(**span, standardize=True) == approx(0.5)
        assert gd.roc(Y6, Y6).partial_auc(**span, standardize=True) == approx(1)


def test_the_gains_table_by_hand(backend):
    gains = gd.roc(Y6, SCORE6, backend=backend).gains(3)
    assert gains.to_dict() == {
        "threshold": [5, 3, 1],
        "rows": [2, 2, 2],
        "positives": [2, 1, 0],
        "rate": [1, 0.5, 0],
        "lift": [2, 1, 0],
        "depth": approx([1 / 3, 2 / 3, 1]),
        "gain": approx([2 / 3, 1, 1]),
        "cumulative_lift": approx([2, 1.5, 1]),
    }


def test_gains_keep_ties_together_and_follow_weights(backend):
    assert gd.roc(Y6, [1, 1, 1, 1, 2, 2], backend=backend).gains().rows.tolist() == [2, 4]
    weighted = gd.roc(Y6, SCORE6, sample_weight=[3, 3, 3, 3, 3, 15], backend=backend).gains(2)
    assert (weighted.rows.tolist(), weighted.positives.tolist()) == ([15, 15], [15, 6])
    y, score, _ = binormal(1000)
    assert gd.roc(y, score, backend=backend).gains().rows.tolist() == [100] * 10


@pytest.mark.parametrize("weighted", [False, True])
def test_the_stretches_of_a_long_curve_change_nothing(weighted, monkeypatch):
    rng = np.random.default_rng(0)
    y, score = rng.random(400) < 0.4, rng.integers(0, 90, 400)
    weights = rng.random(400) if weighted else None

    def results():
        curve = gd.roc(y, score, sample_weight=weights)
        points = curve.best().threshold, curve.best(1, 0).threshold, curve.best(0, 1).threshold
        return [curve.ks, curve.average_precision, curve.partial_auc(), *points, *curve.tpr]

    expected = results()
    monkeypatch.setattr("gpudisc.backends.shared.resampling.STRETCH", 7)
    assert results() == approx(expected, rel=1e-13)
