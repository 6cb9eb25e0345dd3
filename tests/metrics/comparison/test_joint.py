"""The joint test's reference in small samples."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import gpudisc as gd


def equal_scores(scores, positives, rows=500, rng=0):
    rng, y = np.random.default_rng(rng), np.arange(rows) < positives
    return y, rng.normal(size=(rows, scores)) + rng.normal(size=(rows, 1)) + y[:, None]


@pytest.mark.parametrize(("scores", "positives"), [(5, 16), (10, 16), (20, 30)])
def test_few_positives_for_the_scores_reject_no_more_than_the_level(scores, positives):
    trials = (equal_scores(scores, positives, 300, seed) for seed in range(300))
    pvalues = np.array([gd.compare(*trial, backend="numpy").pvalue for trial in trials])
    assert (pvalues < 0.05).mean() < 0.07
    y, better = equal_scores(scores, positives, 300)
    better[:, 0] += 4 * y
    better[:, 1] -= 3 * y
    assert gd.compare(y, better).pvalue < 0.01


def test_chi_square_is_kept_for_two_scores_and_from_twenty_units_a_degree():
    two = gd.compare(*equal_scores(2, 3))
    assert (two.denominator_df, two.pvalue) == (None, approx(two.pair(0, 1).pvalue))
    for weights in None, np.full(500, 0.1):
        ample = gd.compare(*equal_scores(4, 60), sample_weight=weights)
        assert ample.denominator_df is None
        assert ample.delong_pvalue == approx(stats.chi2.sf(ample.statistic, 3))
    assert gd.compare(*equal_scores(4, 59)).denominator_df is not None


def test_equal_classes_give_hotelling_s_two_sample_test():
    result = gd.compare(*equal_scores(4, 10, 20))
    assert result.denominator_df == approx(20 - 3 - 1)
    assert result.delong_pvalue == approx(stats.f.sf(result.statistic * 16 / (18 * 3), 3, 16))


def test_the_units_are_counted_rows_effective_rows_or_clusters():
    y, scores = equal_scores(4, 10, 20)
    assert gd.compare(y, scores, counts=np.full(20, 2)).denominator_df == approx(40 - 3 - 1)
    weighted = gd.compare(y, scores, sample_weight=np.tile([1, 3], 10))  # 20² / 50 = 8 a class
    assert weighted.denominator_df == approx(16 - 3 - 1)
    assert gd.compare(y, scores, cluster=np.arange(20) % 10).denominator_df == approx(10 - 3)


@pytest.mark.parametrize(("positives", "rows"), [(8, 500), (4, 8)])
def test_more_scores_than_units_have_no_joint_test(positives, rows):
    result = gd.compare(*equal_scores(12, positives, rows))
    with pytest.warns(RuntimeWarning, match="Compare fewer scores"):
        assert np.isnan(result.pvalue)
    assert "too many scores" in str(result)
