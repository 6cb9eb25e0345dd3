"""`cross_validate` gives the answers of a plain loop of fits."""

import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import gpudisc as gd
from gpudisc.metrics.comparison.folds import fold_aucs
from gpudisc.validation.folds import deal_folds
from tests.validation import loops
from tests.validation.loops import MODELS, TWO_CLASSES, sample, weighting

FOLDS = np.arange(150) * 7 % 11 % 4  # of unequal sizes


def assert_equals_loop(model, X, y, backend, folds=FOLDS, **weights):
    result = gd.cross_validate(model, X, y, folds=folds, backend=backend, **weights)
    scores, aucs = loops.held_out(model, X, y, folds, backend, **weights)
    assert_allclose(result.scores, scores, rtol=1e-9, atol=1e-9)
    assert_allclose(result.fold_aucs, aucs, rtol=0, atol=1e-9)
    assert result.auc == pytest.approx(aucs.mean(), abs=1e-9)
    return result


@pytest.mark.parametrize("kind", ["plain", "weights", "counts", "both"])
@pytest.mark.parametrize(("model", "classes"), MODELS, ids=str)
def test_every_option_equals_a_loop(model, classes, kind, backend, single_fits):
    (X, y), weights = sample(classes=classes), weighting(kind, 150)
    result = assert_equals_loop(model, X, y, backend, **weights)
    assert not single_fits
    predicted = result.scores > 0 if classes == 2 else result.scores.argmax(axis=1)
    weight = np.prod([np.ones(150), *weights.values()], axis=0)
    assert result.accuracy == pytest.approx(np.average(predicted == y, weights=weight))


@given(st.data())
def test_any_shape_equals_a_loop(real_backend, data):
    model, classes = data.draw(st.sampled_from(MODELS))
    rows, columns = data.draw(st.integers(200, 700)), data.draw(st.integers(1, 19))
    X, y = sample(rows, columns, classes, data.draw(st.integers(0, 99)))
    layout = data.draw(st.sampled_from([np.asarray, np.asfortranarray, np.float32, np.fliplr]))
    assert_equals_loop(model, layout(X), y, real_backend, np.arange(rows) % 3)


@pytest.mark.parametrize("model", [gd.LDA(), gd.QDA(), gd.Logistic()], ids=str)
def test_many_rows_equal_a_loop(model, real_backend):
    assert_equals_loop(model, *sample(40_000, 9), real_backend, np.arange(40_000) % 3)


@pytest.mark.parametrize("model", TWO_CLASSES, ids=str)
def test_rows_far_from_zero_equal_a_loop(model, backend, single_fits):
    X, y = sample()
    assert_equals_loop(model, X + 1e5 * X.std(axis=0), y, backend)
    # Farther out, a single fit's means are rounded to 1e-7 of the spread, so exact rows decide.
    exact = np.round(X / X.std(axis=0) * 64)
    far = gd.cross_validate(model, exact + 2.0**36, y, folds=FOLDS, backend=backend)
    assert_allclose(far.scores, loops.held_out(model, exact, y, FOLDS)[0], rtol=0, atol=1e-5)
    assert not single_fits


@pytest.mark.filterwarnings("ignore:.*gave a warning")
@pytest.mark.parametrize("noise", [1e-2, 1e-3, 1e-4, 1e-5, 1e-7, 0])
@pytest.mark.parametrize("model", [gd.LDA(), gd.LDA(shrinkage=0.1), gd.Logistic()], ids=str)
def test_nearly_collinear_columns_equal_a_loop(model, noise, backend):
    X, y = sample()
    X /= X.std(axis=0)
    X[:, 2] = X[:, 0] - X[:, 1] + noise * X[:, 2]
    assert_equals_loop(model, X, y, backend)


@pytest.mark.filterwarnings("ignore:.*gave a warning")
@pytest.mark.parametrize("model", TWO_CLASSES, ids=str)
def test_one_huge_value_spoils_no_other_fold(model, backend):
    X, y = sample()
    X[75, 1] = 1e12
    assert_equals_loop(model, X, y, backend)


@pytest.mark.parametrize("model", [gd.LDA(shrinkage="auto"), gd.Logistic(l2=2.0)], ids=str)
@pytest.mark.parametrize("columns", [170, 450])
def test_more_columns_than_rows_equal_a_loop(model, columns, real_backend):
    assert_equals_loop(model, *sample(columns=columns), real_backend)


def test_shrinkage_of_columns_that_sum_to_zero_stays_in_the_batch(backend, single_fits):
    X, y = sample()
    X /= X.std(axis=0)
    assert_equals_loop(gd.LDA(shrinkage="auto"), X - X.mean(axis=1)[:, None], y, backend)
    assert not single_fits


@pytest.mark.parametrize("model", TWO_CLASSES, ids=str)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_weights_of_any_scale_equal_a_loop(model, scale, real_backend):
    weights = weighting("weights", 150)["sample_weight"] * scale
    assert_equals_loop(model, *sample(), real_backend, sample_weight=weights)


@pytest.mark.parametrize("model", TWO_CLASSES, ids=str)
def test_equal_rows_tie(model, backend):
    X, y = sample(columns=3)
    assert_equals_loop(model, (X > 0) * np.array([0.1, 1.3, 7.7]), y, backend)


@pytest.mark.filterwarnings("ignore:.*gave a warning")
@pytest.mark.parametrize("model", [m for m in TWO_CLASSES if "QDA" not in str(m)], ids=str)
@pytest.mark.parametrize("lone", ["a", "z"], ids=["baseline", "another"])
def test_levels_are_learnt_within_each_training_part(model, lone, backend):
    X, y = sample()
    frame = pd.DataFrame({"x": X[:, 0], "flat": 3.0, "g": np.where(X[:, 1] > 0, "m", "n")})
    frame.loc[np.flatnonzero(FOLDS == 1)[:8], "g"] = lone
    assert_equals_loop(model, frame, y, backend)


@pytest.mark.filterwarnings("ignore:.*gave a warning")
@pytest.mark.parametrize("kind", ["plain", "both"])
@pytest.mark.parametrize("rare", [0, 3, 20, 50])
@pytest.mark.parametrize(
    "model",
    [gd.LDA(), gd.LDA(shrinkage=0.3), gd.QDA(pooling=0.2), gd.Logistic(), gd.Logistic(l2=3.0)],
    ids=str,
)
def test_fills_and_rare_levels_are_learnt_within_each_training_part(model, rare, kind):
    (frame, y), folds = loops.raw_frame(), np.arange(300) % 4
    model = clone(model).set_params(missing="indicator", rare=rare)
    assert_equals_loop(model, frame, y, "numpy", folds, **weighting(kind, 300))


@pytest.mark.parametrize("model", [gd.LDA(), gd.QDA(), gd.Logistic()], ids=str)
def test_only_a_fold_that_has_all_of_a_columns_gaps_leaves_the_batch(model, backend, single_fits):
    X, y = sample()
    X[::4, 0] = np.nan
    model = clone(model).set_params(missing="indicator")
    assert_equals_loop(model, X, y, backend)
    assert not single_fits
    if not isinstance(model, gd.QDA):
        X[np.flatnonzero(FOLDS == 1)[:20], 2] = np.nan
        alone = assert_equals_loop(model, X, y, backend)
        assert len(single_fits) == 1
        stacked = gd.cross_validate(
            model, np.stack([X, X], axis=2), y, folds=FOLDS, backend=backend
        )
        assert_allclose(stacked.scores[:, 1], alone.scores, atol=1e-9)


@pytest.mark.parametrize(("model", "classes"), MODELS, ids=str)
def test_a_stack_equals_its_problems_one_by_one(model, classes, backend):
    y = sample(classes=classes)[1]
    X = np.random.default_rng(2).normal(size=(150, 4, 11)) + y[:, None, None] * np.arange(11) / 20
    how = {"repeats": 2, "permutations": 3, "backend": backend}
    whole, one = (
        gd.cross_validate(model, X, y, **how),
        gd.cross_validate(model, X[..., 9], y, **how),
    )
    for name in "auc", "fold_aucs", "accuracy", "scores", "null", "pvalue":
        assert_allclose(getattr(whole, name)[..., 9], getattr(one, name), atol=1e-9, err_msg=name)
    for name in "low", "high":
        assert getattr(whole.interval(), name)[9] == pytest.approx(getattr(one.interval(), name))


@pytest.mark.parametrize(("model", "classes"), MODELS, ids=str)
def test_each_repeat_has_its_own_stratified_folds(model, classes, real_backend):
    X, y = sample(classes=classes)
    result = gd.cross_validate(model, X, y, repeats=3, backend=real_backend)
    assert len({folds.tobytes() for folds in result.folds}) == 3
    for folds, scores, aucs in zip(
        result.folds, result.scores, result.fold_aucs.reshape(3, 5), strict=True
    ):
        assert np.ptp(np.bincount(folds * classes + y)) == 0
        for found, expected in zip((scores, aucs), loops.held_out(model, X, y, folds), strict=True):
            assert_allclose(found, expected, atol=1e-9)


def test_every_stratified_deal_is_equally_likely():
    dealt = deal_folds(
        np.array([0, 1, 0, 1, 0, 1, 1]), None, None, 3, 3000, np.random.default_rng(0)
    )
    seen = Counter(map(bytes, dealt.codes))
    assert len(seen) == 6 * 12  # one row of class 0 in each fold; two, one and one of class 1
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


def test_folds_keep_clusters_whole():
    (X, y), cluster = sample(), np.arange(150) % 23
    folds = gd.cross_validate(gd.LDA(), X, y, cluster=cluster).folds
    assert len(set(zip(cluster, folds, strict=True))) == 23
    assert set(folds) == set(range(5))


@pytest.mark.parametrize("rows", [1, 20], ids=["by rows", "by copies"])
def test_the_copies_of_a_row_are_dealt_one_by_one(rows):
    X, y = np.array([[0.0], [0], [1], [1]] * rows), np.array([0, 1, 0, 1] * rows)
    counts = np.array([300, 100, 100, 300] * rows) // rows
    result = gd.cross_validate(gd.Logistic(), X, y, counts=counts)
    assert_array_equal(np.bincount(result.rows, result.counts), counts)
    assert_array_equal(np.bincount(result.folds, result.counts), [160] * 5)
    rows, folds = (values.repeat(result.counts) for values in (result.rows, result.folds))
    assert_allclose(result.fold_aucs, loops.held_out(gd.Logistic(), X[rows], y[rows], folds)[1])
    assert result.auc == pytest.approx(0.75)


def test_a_fold_that_cannot_be_fitted_is_reported_and_left_out(backend):
    X, y = sample()
    X[:, 3] *= FOLDS == 2
    with pytest.warns(RuntimeWarning, match="1 of 4 fits failed.*no variance in column 3"):
        result = gd.cross_validate(gd.QDA(), X, y, folds=FOLDS, backend=backend)
    assert_array_equal(np.isnan(result.fold_aucs), [False, False, True, False])
    assert_array_equal(np.isnan(result.scores), FOLDS == 2)
    assert result.auc == pytest.approx(np.nanmean(result.fold_aucs))
    assert result.interval().low < result.auc < result.interval().high
    assert sum(result.failures.values()) == 1
    assert "1 of 4 fits failed" in str(result)


@pytest.mark.parametrize("model", [gd.LDA(shrinkage=0.5), gd.Logistic(l2=1.0)], ids=str)
def test_a_problem_that_leaks_the_label_does_not_end_the_rest(model, backend):
    X, y = sample()
    X = np.stack([X, X, X], axis=2)
    X[:, 1, 1] = X[:, 0, 1] + y / 100
    with pytest.warns(RuntimeWarning, match="5 of 15 fits failed.*leaks the label"):
        result = gd.cross_validate(model, X, y, backend=backend)
    assert_array_equal(np.isnan(result.auc), [False, True, False])
    assert_array_equal(np.isnan(result.interval().low), [False, True, False])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_that_lacks_a_class_has_scores_but_no_auc(classes, backend):
    X, y = sample(classes=classes)
    folds = np.where((FOLDS == 3) & (y == 1), 0, FOLDS)
    with pytest.warns(RuntimeWarning, match="1 of 4 fits failed.*lacks a class"):
        result = gd.cross_validate(gd.LDA(), X, y, folds=folds, backend=backend)
    assert_array_equal(np.isnan(result.fold_aucs), [False, False, False, True])
    assert not np.isnan(result.scores).any()
    assert result.interval().value == pytest.approx(result.auc)


def test_separation_is_one_warning():
    X, y = sample(shift=30)
    with pytest.warns(RuntimeWarning, match="5 of 5 fits gave a warning.*separation") as caught:
        assert gd.cross_validate(gd.Logistic(), X, y).auc == 1
    assert len(caught) == 1


def test_the_seed_decides_the_folds_and_the_model_is_left_unfitted():
    model, (X, y) = gd.LDA(), sample()
    first, again, other = (gd.cross_validate(model, X, y, rng=seed).folds for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()
    assert not hasattr(model, "classes_")


def test_naming_the_other_class_turns_the_scores_round():
    X, y = sample()
    labels = np.array(["ill", "well"])[y]
    plain, named = (gd.cross_validate(gd.LDA(), X, labels, positive=p) for p in (None, "ill"))
    assert_array_equal(named.scores, -plain.scores)
    assert (named.auc, named.accuracy) == (plain.auc, plain.accuracy)
    assert named.interval().low == pytest.approx(plain.interval().low)
    assert named.classes.tolist() == ["well", "ill"]


@pytest.mark.parametrize("problems", [None, 3])
@pytest.mark.parametrize("permutations", [0, 9])
def test_the_result_prints_pickles_and_plots(problems, permutations):
    from matplotlib.figure import Figure

    X, y = sample()
    X = X if problems is None else np.stack([X] * problems, axis=2)
    result = gd.cross_validate(gd.LDA(), X, y, permutations=permutations)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert f"{np.max(result.auc):.4f}" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["auc"] == np.asarray(result.auc).tolist()
    assert_allclose(result.to_frame()["auc"], result.auc if problems else result.fold_aucs)
    ax = result.plot(Figure().add_subplot())
    shown = np.concatenate([np.ravel(line.get_xydata()) for line in ax.lines])
    assert np.isin(result.auc, shown).all()


X, Y = sample()
GAP = np.where(np.arange(750).reshape(150, 5) == 37, np.nan, X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": gd.LDA}, "Give an instance"),
        ({"model": gd.LDA(dtype="half")}, "dtype is 'half'"),
        ({"model": gd.LDA(shrinkage=2)}, "shrinkage is 2"),
        ({"model": gd.LDA(priors=[0.2, 0.3, 0.5])}, "priors does not match"),
        ({"model": gd.Logistic(), "y": np.arange(150) % 3}, "two classes"),
        ({"X": GAP}, "missing.*row 7, in column 2.*set missing="),
        ({"X": np.stack([X, GAP], axis=2)}, r"X\[:, :, 1\] has 1 missing.*row 7.*set missing="),
        ({"X": X[:, 0]}, "Reshape"),
        ({"X": X[:, :, None, None]}, r"\(rows, features, problems\)"),
        ({"X": np.ones((150, 2))}, "No fold has an AUC.*constant"),
        ({"y": Y[:-1]}, "149 values for 150 rows"),
        ({"y": np.zeros(150)}, "only one class"),
        ({"y": np.arange(150) < 3}, "too few rows.*5 folds"),
        ({"cluster": np.arange(150) % 3}, "too few clusters.*5 folds"),
        (
            {"cluster": Y + np.arange(150) // 9 * 2, "folds": FOLDS, "permutations": 9},
            "divides a cluster",
        ),
        ({"sample_weight": Y}, "class 0 has a weight or count of zero"),
        ({"folds": 1}, "folds is 1"),
        ({"folds": np.zeros(150)}, "one fold"),
        ({"folds": np.arange(150)}, "No fold has an AUC.*lacks a class"),
        ({"folds": FOLDS, "repeats": 2}, "repeats"),
        ({"permutations": -1}, "permutations is -1"),
        ({"executor": 4}, "executor is 4"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, message):
    with pytest.raises(gd.InputError, match=message):
        gd.cross_validate(**{"model": gd.LDA(), "X": X, "y": Y} | change)


@pytest.mark.parametrize(
    ("model", "columns", "folds", "classes"),
    [
        (gd.LDA(), 5, 5, 2),
        (gd.LDA(), 1, 10, 2),
        (gd.QDA(), 3, 5, 2),
        (gd.Logistic(), 5, 5, 2),
        (gd.LDA(shrinkage="auto"), 20, 2, 3),
    ],
    ids=str,
)
def test_the_interval_covers_one_half_on_pure_noise(model, columns, folds, classes):
    noise = np.random.default_rng(3).normal(size=(180, columns, 600))
    interval = gd.cross_validate(model, noise, np.arange(180) % classes, folds=folds).interval()
    assert 0.92 <= np.mean((interval.low <= 0.5) & (interval.high >= 0.5)) < 1


def test_with_a_clear_signal_the_interval_is_that_of_fixed_scores():
    X, y = sample(4000, shift=1.5)
    result = gd.cross_validate(gd.LDA(), X, y)
    fixed = fold_aucs(y, {"lda": result.scores}, result.folds).auc("lda")
    assert result.interval().value == pytest.approx(fixed.value)
    assert fixed.se < result.interval().se < 1.01 * fixed.se


def test_a_splitter_is_told_what_to_give_instead():
    from sklearn.model_selection import StratifiedKFold

    with pytest.raises(gd.InputError, match="each row's fold"):
        gd.cross_validate(gd.LDA(), np.eye(10), np.arange(10) % 2, folds=StratifiedKFold(2))


def test_the_masked_cells_of_a_stack_are_gaps():
    stack, model = np.stack([X, GAP], axis=2), gd.LDA(missing="indicator")
    masked = np.ma.array(np.nan_to_num(stack), mask=np.isnan(stack))
    expected = loops.held_out(model, GAP, Y, FOLDS)[0]
    assert_allclose(gd.cross_validate(model, masked, Y, folds=FOLDS).scores[:, 1], expected)
    with pytest.raises(gd.InputError, match=r"X\[:, :, 1\] has 1 missing"):
        gd.cross_validate(gd.LDA(), masked, Y)


def test_arithmetic_on_the_folds_does_not_wrap_round():
    folds = gd.cross_validate(gd.LDA(), X, Y).folds
    assert set((folds * 100 - 1).tolist()) == {-1, 99, 199, 299, 399}


def test_a_rare_level_that_one_class_lacks_is_left_out_within_the_batch(backend, single_fits):
    (frame, y), folds = loops.lopsided_frame(), np.arange(300) % 4
    model = gd.Logistic(missing="indicator", rare=10)
    result = gd.cross_validate(model, frame, y, folds=folds, permutations=5, backend=backend)
    assert_allclose(result.scores, loops.held_out(model, frame, y, folds)[0], atol=1e-9)
    assert not single_fits
