"""The default intervals and tests: their definitions, and what holds of them in any sample."""

import numpy as np
import pytest
from hypothesis import given, settings
from pytest import approx
from scipy import optimize, stats

import gpudisc as gd
from gpudisc.metrics.comparison.folds import fold_aucs, over_repeats
from gpudisc.metrics.uncertainty import Uncertainty, student_quantile
from tests.metrics.samples import DESIGNS, binormal, designs, tied_samples

STATISTICS = "auc", "gini", "ks", "average_precision"


def ends(estimate):
    return estimate.low, estimate.high


@pytest.mark.parametrize("df", [2, 4, 10, 100, 1e15])
def test_the_quantile_is_student_s_or_slightly_wider(df):
    assert 1 - 1e-9 <= student_quantile(stats.norm.ppf(0.975), df) / stats.t.ppf(0.975, df) < 1.05


def test_the_ends_solve_the_documented_equation(backend):
    y, score, _ = binormal(80)
    curve = gd.roc(y, score, backend=backend)
    variance, rows = curve.delong().se ** 2, min(y.sum(), (~y).sum())
    t = student_quantile(stats.norm.ppf(0.95), rows - 1.0)

    def lower(area):
        def excess(x):
            return (area - x) ** 2 - t * t * (variance * x / area + 0.6 / rows * x * (area - x))

        return optimize.brentq(excess, 0, area)

    expected = lower(curve.auc), 1 - lower(1 - curve.auc)
    assert ends(curve.interval(level=0.9)) == approx(expected)
    assert ends(curve.interval("gini", 0.9)) == approx(2 * np.array(expected) - 1)


def test_arrays_give_what_single_numbers_do():
    areas, variances = np.array([0, 0.3, 1, np.nan, 0.5]), np.array([0, 0.01, 0, np.nan, np.nan])
    together = Uncertainty.of_rows(variances, 0.05).bounds(areas)
    pairs = zip(areas.tolist(), variances.tolist(), strict=True)
    apart = [Uncertainty.of_rows(variance, 0.05).bounds(area) for area, variance in pairs]
    np.testing.assert_allclose(np.transpose(together), apart)


def test_large_samples_give_the_textbook_s_intervals_and_tests():
    y, a, b = binormal(100_000)
    c = a + np.random.default_rng(1).normal(size=len(y))
    for options in {}, {"cluster": np.arange(len(y)) // 10}:
        both = gd.compare(y, {"a": a, "b": b, "c": c}, **options)
        assert ends(both.auc("a")) == approx(ends(both.curves["a"].delong()), abs=1e-4)
        assert both.pair("b", "c").pvalue == approx(
            both.pair("b", "c", method="delong").pvalue, 0.01
        )
        twins = gd.compare(y, {0: b, 1: c, 2: 2 * a - b}, **options)
        assert twins.pvalue == approx(twins.delong_pvalue, rel=0.02)


def test_full_separation_leaves_every_interval_some_width():
    y = np.arange(60) >= 40
    curve = gd.roc(y, np.arange(60))
    bootstrap = curve.bootstrap(100, rng=0)
    found = [*map(curve.interval, STATISTICS), bootstrap.auc(), bootstrap.specificity(0.5)]
    assert all(0.3 < each.low < 0.95 and each.high == approx(1) for each in found)
    assert ends(gd.compare(y, {0: y, 1: np.arange(60)}).pair(0, 1)) == approx(
        (-0.08, 0.08), abs=0.02
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(tied_samples())
def test_an_interval_holds_its_estimate_and_counts_equal_repeated_rows(sample):
    y, score, counts = sample
    curve, repeated = (
        gd.roc(y, score, counts=counts),
        gd.roc(y.repeat(counts), score.repeat(counts)),
    )
    for name in STATISTICS[:3]:
        found, wider = curve.interval(name), curve.interval(name, 0.99)
        assert wider.low <= found.low <= found.value <= found.high <= wider.high <= 1
        assert found.low < found.high
        assert ends(found) == approx(ends(repeated.interval(name)))
    turned = gd.roc(y, score, counts=counts, direction="lower").interval()
    assert (1 - turned.high, 1 - turned.low) == approx(ends(curve.interval()))


def test_the_scale_of_weights_and_clusters_of_one_row_change_nothing(backend):
    y, score, _ = binormal(80)
    expected = gd.roc(y, score).interval()
    for options in {"sample_weight": np.full(80, 1e-3)}, {"cluster": np.arange(80)}:
        assert ends(gd.roc(y, score, backend=backend, **options).interval()) == approx(
            ends(expected)
        )


@pytest.mark.parametrize("design", DESIGNS)
def test_each_test_is_the_inverse_of_its_interval(design, backend):
    y, a, b = binormal(80, digits=1)
    both = gd.compare(y, {"a": a, "b": b}, backend=backend, **designs(80)[design])
    curve, test = both.curves["a"], both.pair("b", "a")
    assert ends(both.auc("a")) == approx(ends(curve.interval()))
    assert [curve.test(end).pvalue for end in ends(curve.interval())] == approx([0.05, 0.05])
    assert curve.test(curve.interval().low, "greater").pvalue == approx(0.025)
    assert both.pair("b", "a", "greater", -test.low).pvalue == approx(0.025)
    assert both.pvalue == approx(test.pvalue)
    assert test.pvalue >= both.delong_pvalue
    curves = [gd.roc(y, score, backend=backend, **designs(80)[design]) for score in (a, b)]
    unpaired = gd.compare_unpaired(*curves)
    assert gd.compare_unpaired(*curves, "less", unpaired.high).pvalue == approx(0.025)


def test_what_cannot_cover_is_nan_with_the_reason():
    y, score = [0, 0, 0, 1, 1], [1, 2, 4, 3, 5]
    for curve in gd.roc(y[:4], score[:4]), gd.roc(y, score, cluster=[0, 0, 1, 2, 2]):
        for name in STATISTICS:
            with pytest.warns(RuntimeWarning, match="too few rows or clusters"):
                assert np.isnan(ends(curve.interval(name))).all()
        with pytest.warns(RuntimeWarning, match="too few rows or clusters"):
            assert np.isnan(curve.test(0.5).pvalue)


def test_a_target_beyond_the_last_row_has_no_lower_bound():
    y, score, _ = binormal(100)
    band = gd.roc(y, score + 2 * y).bootstrap(100, rng=0).sensitivity([0.8, 0.99])
    assert band.low[0] > 0.6 and band.low[1] == 0


def test_one_cluster_in_each_fold_gives_the_variance_between_folds(backend):
    y, a, b = binormal(500)
    site = np.arange(500) % 5
    found = fold_aucs(y, {"a": a, "b": b}, site, cluster=site, backend=backend)
    areas = np.array([gd.auc(y[site == k], np.c_[a, b][site == k]) for k in range(5)])
    assert found.covariance == approx(np.cov(areas.T) / 5)
    assert found.pair("a", "b").pvalue >= stats.ttest_rel(*areas.T).pvalue


def test_refits_widen_the_interval_on_noise_and_hardly_with_a_clear_signal():
    y, a, _ = binormal(2000)
    scores, fold = {"noise": a - y, "signal": a}, np.arange(2000) % 5
    fixed = fold_aucs(y, scores, fold)
    refitted = fold_aucs(y, scores, fold, parameters=dict.fromkeys(scores, 5))
    ratios = [(refitted.auc(name).se / fixed.auc(name).se) ** 2 for name in scores]
    assert ratios == approx([2.5, 1], abs=0.03)
    assert ends(over_repeats([refitted] * 3).auc("noise")) == approx(ends(refitted.auc("noise")))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda curve: curve.interval("f1"), "average_precision"),
        (lambda curve: curve.test(75), "value"),
        (lambda curve: curve.test(0.7, "above"), "alternative"),
        (lambda curve: gd.compare_unpaired(curve, curve, method="bca"), "delong"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(gd.roc(*binormal(20)[:2]))
