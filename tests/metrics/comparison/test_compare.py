"""Paired and unpaired tests of AUCs."""

import dask.array as da
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import gpudisc as gd
from tests import naive
from tests.metrics.samples import DESIGNS, binormal, designs, linearized_variance

Y, A = [0, 0, 0, 0, 1, 1, 1, 1], np.array([1, 2, 3, 6, 4, 5, 7, 8])


def test_a_score_against_its_reverse_and_itself(backend):
    both = gd.compare(Y, {"a": A, "reversed": -A, "same": A, "double": 2 * A}, backend=backend)
    test = both.pair("a", "reversed", method="delong")
    assert (test.difference, test.se**2, test.pvalue) == approx((3 / 4, 1 / 12, 0.00937477))
    assert (both.df, both.delong_pvalue) == (1, approx(0.00937477))
    for other in "a", "same", "double":
        for test in both.pair("a", other), both.bootstrap(50, rng=0).pair("a", other):
            assert (test.difference, test.low, test.high, test.pvalue) == (0, 0, 0, 1)
    turned = gd.compare(Y, {"a": A, "b": -A}, direction={"b": "lower"}, backend=backend)
    assert (turned.pair("a", "b").difference, turned.pvalue) == (0, 1)


def test_one_sided_and_non_inferiority_tests():
    both, se = gd.compare(Y, {"a": A, "b": -A}), np.sqrt(1 / 12)
    assert both.pair("a", "b", "greater", method="delong").pvalue == approx(
        stats.norm.sf(0.75 / se)
    )
    assert both.pair("a", "b", "less", method="delong").pvalue == approx(stats.norm.cdf(0.75 / se))
    assert both.pair("b", "a", "greater", 0.8, method="delong").pvalue == approx(
        stats.norm.sf(0.05 / se)
    )
    assert both.pair("a", "b", "less", 0.8, method="delong").pvalue == approx(
        stats.norm.sf(0.05 / se)
    )


def test_nearly_equal_scores_keep_their_tiny_variance(real_backend):
    half = 500_000
    y, a = np.tile([False, True], half), np.arange(2.0 * half)
    b = a.copy()
    b[[10, 11]] = 11, 10  # one pair changes places
    test = gd.compare(y, {"a": a, "b": b}, backend=real_backend).pair("a", "b")
    assert test.statistic == approx(np.sqrt(0.5), rel=1e-3)


def test_a_difference_without_variance_warns():
    both = gd.compare(Y, {"perfect": Y, "constant": [1] * 8})
    with pytest.warns(RuntimeWarning, match="no variance"):
        assert both.pair("perfect", "constant", method="delong").pvalue == both.delong_pvalue == 0


@pytest.mark.parametrize("design", DESIGNS)
def test_the_covariance_agrees_with_each_curve_and_gives_the_joint_test(design, backend):
    y, a, b = binormal(80, digits=1)
    scores, options = {"a": a, "b": b, "c": a * b}, designs(80)[design]
    both = gd.compare(y, scores, backend=backend, **options)
    alone = [gd.roc(y, score, **options).delong() for score in scores.values()]
    assert both.aucs == approx([estimate.value for estimate in alone])
    assert both.covariance.diagonal() == approx([estimate.se**2 for estimate in alone])
    contrasts = np.array([[1, -1, 0], [0, 1, -1]])
    gaps = contrasts @ both.aucs
    wald = gaps @ np.linalg.solve(contrasts @ both.covariance @ contrasts.T, gaps)
    assert (both.statistic, both.df) == approx((wald, 2))
    if (rest := both.denominator_df) is None:
        assert both.delong_pvalue == approx(stats.chi2.sf(wald, 2))
    else:
        assert both.delong_pvalue == approx(stats.f.sf(wald * rest / (rest + 1) / 2, 2, rest))


def test_the_weighted_difference_has_the_linearized_variance(backend):
    y, a, b = binormal(40, digits=1)
    options = designs(40)["counts and weights"]
    variance = linearized_variance(lambda w: naive.auc(y, a, w) - naive.auc(y, b, w), y, **options)
    assert gd.compare(y, {0: a, 1: b}, backend=backend, **options).pair(0, 1).se ** 2 == approx(
        variance
    )


def test_the_paired_bootstrap_of_partial_areas(backend):
    y, a, b = binormal(200)
    both = gd.compare(y, {"a": a, "b": b}, sample_weight=np.ones(200), backend=backend)
    span = {"specificity": (0.7, 1), "standardize": True}
    test = both.bootstrap(100, rng=1).pair("a", "b", method="percentile", **span)
    first, second = (c.bootstrap(100, rng=1).partial_auc(**span) for c in both.curves.values())
    assert test.replicates == approx(first.replicates - second.replicates)
    assert test.statistic == approx((first.value - second.value) / test.replicates.std(ddof=1))


@pytest.mark.parametrize("on_dask", [False, True])
def test_curves_of_one_comparison_are_not_tested_as_independent(on_dask):
    held = (lambda values: da.from_array(np.array(values), 4)) if on_dask else np.array
    one, other = (gd.compare(held(Y), {"a": held(A), "b": held(-A)}).curves for _ in range(2))
    with pytest.raises(gd.InputError, match=r"same rows.*\.pair"):
        gd.compare_unpaired(one["a"], one["b"])
    assert gd.compare_unpaired(one["a"], other["b"]).difference == 0.75
