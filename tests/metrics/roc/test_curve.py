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
from tests.metrics.samples import Y6, partial_area, rates, tied_samples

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
    monkeypatch.setattr("gpudisc.inputs.stretches.STRETCH", 7)
    assert results() == approx(expected, rel=1e-13)
