"""Paired, unpaired and joint tests, folds, and the multiclass AUC."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import roc_auc_score

import gpudisc as gd
from gpudisc.metrics.comparison.folds import fold_aucs
from tests import naive
from tests.metrics.samples import DESIGNS, binormal, designs, linearized_variance

Y, A = [0, 0, 0, 0, 1, 1, 1, 1], np.array([1, 2, 3, 6, 4, 5, 7, 8])


def test_a_score_against_its_reverse_and_itself(backend):
    both = gd.compare(Y, {"a": A, "reversed": -A, "same": A, "double": 2 * A}, backend=backend)
    test = both.pair("a", "reversed")
    assert (test.difference, test.se**2, test.pvalue) == approx((3 / 4, 1 / 12, 0.00937477))
    assert (both.df, both.pvalue) == (1, approx(0.00937477))
    for other in "a", "same", "double":
        for test in both.pair("a", other), both.bootstrap(50, rng=0).pair("a", other):
            assert (test.difference, test.low, test.high, test.pvalue) == (0, 0, 0, 1)
    turned = gd.compare(Y, {"a": A, "b": -A}, direction={"b": "lower"}, backend=backend)
    assert (turned.pair("a", "b").difference, turned.pvalue) == (0, 1)


def test_one_sided_and_non_inferiority_tests():
    both, se = gd.compare(Y, {"a": A, "b": -A}), np.sqrt(1 / 12)
    assert both.pair("a", "b", "greater").pvalue == approx(stats.norm.sf(0.75 / se))
    assert both.pair("a", "b", "less").pvalue == approx(stats.norm.cdf(0.75 / se))
    assert both.pair("b", "a", "greater", 0.8).pvalue == approx(stats.norm.sf(0.05 / se))
    assert both.pair("a", "b", "less", 0.8).pvalue == approx(stats.norm.sf(0.05 / se))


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
        assert both.pair("perfect", "constant").pvalue == both.pvalue == 0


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
        assert both.pvalue == approx(stats.chi2.sf(wald, 2))
    else:
        assert both.pvalue == approx(stats.f.sf(wald * rest / (rest + 1) / 2, 2, rest))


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
    test = both.bootstrap(100, rng=1).pair("a", "b", **span)
    first, second = (c.bootstrap(100, rng=1).partial_auc(**span) for c in both.curves.values())
    assert test.replicates == approx(first.replicates - second.replicates)
    assert test.statistic == approx((first.value - second.value) / test.replicates.std(ddof=1))


def test_the_mean_over_folds(backend):
    y, a, b = binormal(90)
    fold = np.arange(90) % 3
    weights = designs(90)["weights"]["sample_weight"]

    def mean(score, w):
        return np.mean([naive.auc(y[fold == k], score[fold == k], w[fold == k]) for k in range(3)])

    shifted = {"a": a + 100 * fold, "b": b}  # scores of different folds never meet
    result = fold_aucs(y, shifted, fold, sample_weight=weights, backend=backend)
    assert result.auc("a").value == approx(mean(a, weights))
    variance = linearized_variance(lambda w: mean(a, w) - mean(b, w), y, weights)
    assert 1 < result.pair("a", "b").se ** 2 / variance < (y.sum() - 1) / (y.sum() - 3)


@pytest.mark.parametrize("design", ["plain", "all"])
def test_one_fold_is_delong(design, backend):
    y, a, _ = binormal(60)
    options = designs(60)[design]
    found = fold_aucs(y, {"a": a}, np.zeros(60), backend=backend, **options).auc("a")
    assert found.se == approx(gd.roc(y, a, **options).delong().se)


def three_classes(n=45):
    rng = np.random.default_rng(0)
    y = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    odds = np.exp(rng.normal(size=(n, 3)) + np.eye(3)[y]).round(0) + 1
    return y, odds / odds.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("method", ["ovo", "ovr"])
def test_the_multiclass_auc_and_its_linearized_variance(method, backend):
    y, p = three_classes()
    estimate = gd.multiclass_auc(y, p, method, backend=backend)
    assert estimate.value == approx(roc_auc_score(y, p, multi_class=method))
    rivals = [(k, y != k) for k in range(3)]
    if method == "ovo":
        rivals = [(k, y == j) for k in range(3) for j in range(3) if j != k]

    def mean(w):
        sets = [(k, other | (y == k)) for k, other in rivals]
        return np.mean([naive.auc(y[rows] == k, p[rows, k], w[rows]) for k, rows in sets])

    options = designs(45)["counts and weights"]
    estimate = gd.multiclass_auc(y, p, method, backend=backend, **options)
    assert estimate.value == approx(mean(options["counts"] * options["sample_weight"]))
    assert estimate.se**2 == approx(linearized_variance(mean, y, **options))


def test_two_classes_give_the_ordinary_interval(backend):
    y, a, _ = binormal(60)
    options = designs(60)["all"]
    found = gd.multiclass_auc(y, np.column_stack([-a, a]), backend=backend, **options)
    expected = gd.roc(y, a, **options).delong()
    assert (found.low, found.high) == approx((expected.low, expected.high))


def test_columns_named_for_the_classes_are_matched_by_name():
    y, p = three_classes()
    frame = pd.DataFrame(p, columns=list("abc"))[["c", "a", "b"]]
    assert gd.multiclass_auc(np.array(list("abc"))[y], frame).value == gd.multiclass_auc(y, p).value


def test_many_classes_are_ranked_once_each(monkeypatch):
    from gpudisc.backends import numpy as reference

    calls, rank = [], reference.rank
    monkeypatch.setattr(reference, "rank", lambda *given: calls.append(1) or rank(*given))
    y = np.arange(900) % 300
    with pytest.warns(RuntimeWarning, match="no width"):
        assert gd.multiclass_auc(y, np.eye(300)[y], backend="numpy").value == 1
    assert len(calls) == 300
