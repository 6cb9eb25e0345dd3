"""Rounding in sums of weights, or in costs, decides no tie and makes no evidence."""

import numpy as np
import pytest

import gpudisc as gd

SCALES = [1, 0.1, 0.37, 1 / 3, 7e-9]


@pytest.mark.parametrize("costs", [(1, 3), (0.1, 0.3), (0.7, 2.1), (1.1, 3.3)])
def test_the_scale_of_the_costs_breaks_no_tie(backend, costs):
    # Each score adds one true positive and three false ones, so every point costs the same.
    y, score = [0, 0, 0, 1] * 12, np.arange(48) // 4
    assert gd.roc(y, score, backend=backend).best(*costs).threshold == np.inf


@pytest.mark.parametrize("scale", SCALES)
def test_the_scale_of_the_weights_breaks_no_tie(backend, scale):
    y, score, weights = [1] + [0, 1] * 12 + [0], np.arange(26, 0, -1), np.tile([3, 2], 13)
    curve = gd.roc(y, score, sample_weight=scale * weights, backend=backend)
    assert curve.best().threshold == curve.best(3, 2).threshold == 26
    whole = gd.roc(y, score, sample_weight=weights, backend="numpy").bootstrap(50, rng=0)
    chosen = curve.bootstrap(50, rng=0).best_threshold().replicates
    assert chosen.tolist() == whole.best_threshold().replicates.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_weighted_scores_that_order_the_classes_alike_do_not_differ(backend, seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(0, 6, 200)
    scores = {name: level + rng.random(200) for name in "abc"}  # reordered only within a class
    result = gd.compare(level % 2, scores, sample_weight=rng.random(200), backend=backend)
    assert (result.pvalue, result.df, result.pair("a", "b").pvalue) == (1, 0, 1)
    assert result.bootstrap(50, rng=0).pair("a", "c").pvalue == 1


@pytest.mark.parametrize("seed", range(5))
def test_full_separation_is_seen_through_weights(backend, seed):
    weights = np.random.default_rng(seed).random(200)
    curve = gd.roc(np.arange(200) > 80, np.arange(200), sample_weight=weights, backend=backend)
    with pytest.warns(RuntimeWarning, match="no width"):
        curve.delong()
    with pytest.warns(RuntimeWarning, match="no logit"):
        assert np.isnan(curve.delong("logit").low)
    with pytest.warns(RuntimeWarning, match="no width"):
        curve.bootstrap(50, rng=0).auc(method="percentile")
