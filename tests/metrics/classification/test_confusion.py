"""The confusion matrix, its intervals and its tests."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import confusion_matrix

import gpudisc as gd
from gpudisc.metrics.roc.measures import PROPORTIONS
from tests.metrics.samples import DESIGNS, binormal, designs


def summary(result):
    ends = [(e.value, e.low, e.high) for e in map(result.interval, PROPORTIONS)]
    tests = result.kappa, result.accuracy_pvalue, result.mcnemar_pvalue
    return np.concatenate([*map(np.ravel, ends), tests])


def labels(classes, n=200):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, n)
    return y, np.where(rng.random(n) < 0.4, y, rng.integers(0, classes, n))


@pytest.mark.parametrize("classes", [2, 3, 17, 300])
def test_the_matrix_has_the_truth_in_rows(classes):
    y, predicted = labels(classes, 2000)
    result = gd.confusion(y, predicted)
    assert result.matrix.tolist() == confusion_matrix(y, predicted).tolist()
    assert "kappa" in str(result)


def test_the_named_positive_class_comes_last():
    result = gd.confusion(list("aaab"), list("abbb"), positive="a")
    assert result.classes.tolist() == ["b", "a"]
    assert (result.tp, result.fp, result.tn, result.fn) == (1, 0, 1, 2)
    assert gd.confusion([True, False], [1, 1.0]).matrix.tolist() == [[0, 1], [0, 1]]


def test_no_true_positive_gives_an_f1_of_zero():
    assert gd.confusion([0, 0, 1], [1, 0, 0]).f1 == 0


def test_a_share_of_nothing_is_nan_with_a_warning():
    result = gd.confusion([0, 0, 1], [0, 0, 0])
    with pytest.warns(RuntimeWarning, match="ppv"):
        assert np.isnan([result.ppv, result.interval("ppv").low]).all()
    assert np.isnan(result.to_dict()["ppv"])


def test_each_interval_is_clopper_and_pearsons():
    result = gd.confusion([0] * 5 + [1] * 7, [0] * 5 + [1] * 4 + [0] * 3)
    for name, hits, rows in ("sensitivity", 4, 7), ("specificity", 5, 5), ("npv", 5, 8):
        found = result.interval(name, 0.9)
        assert (found.low, found.high) == approx(stats.binomtest(hits, rows).proportion_ci(0.9))


@pytest.mark.parametrize("classes", [2, 3])
def test_counts_equal_weights_and_single_clusters_change_nothing(classes):
    y, predicted = labels(classes)
    expected = summary(gd.confusion(y, predicted))
    for options in {"sample_weight": np.full(200, 0.37)}, {"cluster": np.arange(200)}:
        assert summary(gd.confusion(y, predicted, **options)) == approx(expected)
    counts = designs(200)["counts"]["counts"]
    repeated = gd.confusion(np.repeat(y, counts), np.repeat(predicted, counts))
    assert summary(gd.confusion(y, predicted, counts=counts)) == approx(summary(repeated))


def test_copies_of_a_row_in_its_cluster_add_nothing():
    y, predicted = labels(2)
    once = gd.confusion(y, predicted).interval()
    copied = gd.confusion(np.tile(y, 9), np.tile(predicted, 9), cluster=np.tile(np.arange(200), 9))
    assert copied.interval().se == approx(once.se, rel=0.02)


def test_weights_give_the_linearized_standard_error():
    y, predicted = labels(2)
    w, right = designs(200)["weights"]["sample_weight"], y == predicted
    share = np.average(right, weights=w)
    for scale in 1, 1e-200:
        result = gd.confusion(y, predicted, sample_weight=w * scale)
        assert result.interval().se == approx(np.linalg.norm(w * (right - share)) / w.sum())
        assert result.matrix.sum() / scale == approx(w.sum())


@pytest.mark.parametrize("design", DESIGNS)
def test_each_of_many_classes_has_the_intervals_of_it_against_the_rest(design):
    y, predicted = labels(4)
    options = designs(200)[design]
    result = gd.confusion(y, predicted, **options)
    for name in set(PROPORTIONS) - {"accuracy"}:
        alone = [gd.confusion(y == k, predicted == k, **options).interval(name) for k in range(4)]
        assert result.interval(name).low == approx([estimate.low for estimate in alone])


def test_bowkers_test_by_hand():
    counts = [9, 4, 1, 2, 9, 3, 3, 6, 9]
    result = gd.confusion(np.repeat([0, 1, 2], 3), [0, 1, 2] * 3, counts=counts)
    assert result.mcnemar_pvalue == approx(stats.chi2.sf(4 / 6 + 4 / 4 + 9 / 9, 3))
    assert gd.confusion([0, 1], [1, 0]).mcnemar_pvalue == 1


@pytest.mark.parametrize("design", DESIGNS)
def test_a_fixed_threshold_gives_the_confusion_of_its_decisions(design, backend):
    y, score, _ = binormal(120, digits=1)
    options = designs(120)[design]
    found = gd.roc(y, score, backend=backend, **options).at(0.5)
    assert summary(found) == approx(summary(gd.confusion(y, score >= 0.5, **options)))


def test_a_chosen_threshold_is_allowed_for_in_its_intervals():
    y, score, _ = binormal(400)
    curve = gd.roc(y, score)
    point, expected = curve.at(specificity=0.9), curve.bootstrap(rng=0).sensitivity(0.9)
    found = point.interval("sensitivity")
    assert (found.value, found.low, found.high) == (point.sensitivity, expected.low, expected.high)
    best = curve.best()
    chosen, fixed = best.interval("specificity"), curve.at(best.threshold).interval("specificity")
    assert chosen.low < fixed.low and chosen.high == fixed.high
    assert chosen.to_dict() == best.interval("specificity").to_dict()
    for result in point, best, curve.at(specificity=0.01), curve.at(sensitivity=0.01):
        for name in PROPORTIONS:
            estimate = result.interval(name, n_resamples=200)
            assert estimate.low <= estimate.value <= estimate.high


@pytest.mark.parametrize(
    ("label", "positive", "classes", "matrix"),
    [
        (1, 1, [0, 1], [[0, 0], [0, 6]]),
        (0, 1, [0, 1], [[6, 0], [0, 0]]),
        (0, 0, [1, 0], [[0, 0], [0, 6]]),
        (False, None, [False, True], [[6, 0], [0, 0]]),
        ("Yes", None, ["No", "Yes"], [[0, 0], [0, 6]]),
        ("good", "bad", ["good", "bad"], [[6, 0], [0, 0]]),
        ("bad", "bad", [None, "bad"], [[0, 0], [0, 6]]),
    ],
)
def test_rows_of_one_class_have_a_table_of_two(label, positive, classes, matrix):
    result = gd.confusion([label] * 6, [label] * 6, positive=positive)
    assert (result.classes.tolist(), result.matrix.tolist()) == (classes, matrix)
    assert result.accuracy == 1 and "Confusion matrix" in str(result)


@pytest.mark.parametrize(("label", "positive"), [("Yes", "yes"), (1, "1"), ("1", 1), (1, [1])])
def test_a_misspelt_positive_class_is_not_taken_for_an_absent_one(label, positive):
    with pytest.raises(gd.InputError, match="is not in y"):
        gd.confusion([label] * 6, [label] * 6, positive=positive)


def test_polars_chunks_with_their_own_categories_are_one_column():
    import polars as pl

    parts = [pl.Series(part, dtype=pl.Categorical) for part in (["c", "b"], ["a", "b", "c"])]
    result = gd.confusion(pl.concat(parts, rechunk=False), list("cbabc"))
    assert result.matrix.tolist() == np.diag([1, 2, 2]).tolist()


def test_intervals_of_many_classes_print_their_labels():
    lines = str(gd.confusion(list("aabbcc"), list("abbccc")).interval("ppv")).splitlines()
    assert [line.split()[0] for line in lines[:4]] == ["ppv", "a", "b", "c"]


def test_unequal_weights_that_average_one_are_not_taken_for_equal_ones():
    y, predicted = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], 20, axis=1)
    weights = np.tile([0.5, 1.5], 40)
    found = gd.confusion(y, predicted, sample_weight=weights).interval()
    kish = weights.sum() ** 2 / (weights**2).sum()
    assert found.se == pytest.approx((0.25 / kish) ** 0.5)


def test_a_clustered_class_has_the_intervals_of_its_own_table_against_the_rest():
    rng = np.random.default_rng(0)
    y, predicted, cluster = rng.integers([[4], [4], [90]], size=(3, 200))
    how = {"cluster": cluster, "sample_weight": rng.random(200)}
    for name in "sensitivity", "specificity", "ppv", "npv", "prevalence":
        found = gd.confusion(y, predicted, **how).interval(name)
        each = [gd.confusion(y == k, predicted == k, **how).interval(name) for k in range(4)]
        assert found.low == pytest.approx([one.low for one in each], rel=1e-9)
        assert found.se == pytest.approx([one.se for one in each], rel=1e-9)
