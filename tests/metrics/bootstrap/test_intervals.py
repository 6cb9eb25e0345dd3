"""The intervals and bands that are made from the replicates."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import gpudisc as gd
from tests import naive
from tests.metrics.samples import SCORE6, Y6, binormal


def test_the_intervals_match_scipys_on_the_same_replicates():
    y, score, _ = binormal(60)
    bootstrap = gd.roc(y, score).bootstrap(4000, rng=0)

    def area(negatives, positives):
        return naive.wins(positives, negatives).mean()

    for method in "percentile", "basic", "bca":
        ours = bootstrap.auc(method=method, level=0.9)
        given = type("Earlier", (), {"bootstrap_distribution": ours.replicates.round(12)})()
        theirs = stats.bootstrap(
            (score[~y], score[y]),
            lambda *classes: round(area(*classes), 12),
            n_resamples=0,
            bootstrap_result=given,
            method=method,
            confidence_level=0.9,
        )
        assert (ours.low, ours.high) == approx(tuple(theirs.confidence_interval), abs=1e-9)
        assert ours.se == approx(theirs.standard_error)


def test_a_band_is_its_points_and_a_simultaneous_one_is_wider():
    y, score, _ = binormal(300)
    curve, grid = gd.roc(y, score), [0.9, 0.5, 0.7, 0.99]
    bootstrap = curve.bootstrap(1000, rng=0)
    band = bootstrap.sensitivity(grid, interpolate=True)
    assert band.low.tolist() == [bootstrap.sensitivity(s, interpolate=True).low for s in grid]
    assert band.value == approx(
        [curve.at(specificity=s, interpolate=True).sensitivity for s in grid]
    )
    joint = bootstrap.sensitivity(grid, interpolate=True, simultaneous=True)
    assert (joint.low <= band.low).all() and (joint.high > band.high).all()
    inside = (joint.low <= joint.replicates) & (joint.replicates <= joint.high)
    assert inside.all(axis=1).mean() >= 0.95
    with pytest.warns(RuntimeWarning, match="too few"):
        curve.bootstrap(20, rng=0).sensitivity(np.linspace(0, 1, 50), simultaneous=True)


def test_a_simultaneous_band_has_width_where_no_replicate_varies():
    bootstrap = gd.roc(Y6, SCORE6).bootstrap(200, rng=0)
    band = bootstrap.sensitivity([0], simultaneous=True, method="percentile")
    assert band.low == approx([stats.binomtest(3, 3).proportion_ci(method="wilson").low])


def test_a_best_threshold_at_the_origin_is_infinite():
    estimate = gd.roc(Y6, -SCORE6).bootstrap(200, rng=0).best_threshold()
    assert (estimate.value, estimate.high) == (np.inf, np.inf)
    assert not np.isnan([estimate.low, estimate.se]).any()
    assert gd.roc(Y6, -SCORE6).bootstrap(200, rng=0).best_threshold(method="basic").low == -np.inf
