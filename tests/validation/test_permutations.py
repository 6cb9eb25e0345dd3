"""The permutation test of `cross_validate`."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gpudisc as gd
from gpudisc.validation.folds import Folds, Shuffles, replicate_keys
from tests.validation import loops
from tests.validation.loops import MODELS, sample, weighting


@pytest.fixture
def donors(monkeypatch):
    """The permutations that a call makes, if it makes them in one batch."""
    made, original = [], Shuffles.donors

    def noted(self, *given):
        made.append(original(self, *given))
        return made[-1]

    monkeypatch.setattr(Shuffles, "donors", noted)
    return made


@pytest.mark.parametrize("kind", ["plain", "weights", "counts"])
@pytest.mark.parametrize(("model", "classes"), MODELS, ids=str)
def test_the_null_aucs_equal_a_loop(model, classes, kind, backend, donors, single_fits):
    (X, y), weights, folds = sample(classes=classes), weighting(kind, 150), np.arange(150) // 50
    result = gd.cross_validate(model, X, y, folds=folds, permutations=3, backend=backend, **weights)
    rows = np.arange(150).repeat(weights.pop("counts", weights.get("sample_weight", 1) > 0))
    X, y, folds, weights = (loops.part(values, rows) for values in (X, y, folds, weights))
    assert (folds[donors[0]] == folds).all()
    null = [loops.held_out(model, X, y[own], folds, **weights)[1].mean() for own in donors[0]]
    assert_allclose(result.null, null, atol=1e-9)
    assert result.pvalue == (1 + (result.null >= result.auc).sum()) / 4
    assert not single_fits


def test_all_repeats_share_a_permutation(donors):
    X, y = sample()
    result = gd.cross_validate(gd.LDA(), X, y, repeats=2, permutations=2)
    for own, found in zip(donors[0], result.null, strict=True):
        aucs = [loops.held_out(gd.LDA(), X, y[own], folds[own])[1] for folds in result.folds]
        assert found == pytest.approx(np.mean(aucs), abs=1e-9)


def test_whole_clusters_exchange_labels_within_their_folds(donors):
    cluster = np.sort(np.arange(150) ** 2 % 151 % 30)
    X, y = sample()[0], cluster % 2
    result = gd.cross_validate(gd.LDA(), X, y, cluster=cluster, permutations=5)
    for own, found in zip(donors[0], result.null, strict=True):
        assert len(set(zip(cluster, y[own], strict=True))) == len(set(cluster))
        assert_array_equal(result.folds[own], result.folds)
        aucs = loops.held_out(gd.LDA(), X, y[own], result.folds)[1]
        assert found == pytest.approx(aucs.mean(), abs=1e-9)


def test_labels_that_vary_within_clusters_are_shuffled_there(donors):
    (X, y), cluster = sample(), np.arange(150) % 15
    gd.cross_validate(gd.LDA(), X, y, cluster=cluster, permutations=5)
    assert (cluster[donors[0]] == cluster).all()
    assert (y[donors[0]] != y).any(axis=1).all()


def test_every_order_within_the_folds_is_equally_likely():
    shuffles = Shuffles.of(np.zeros(5), Folds(2, np.array([[0, 1, 0, 1, 0]])), None)
    seen = Counter(map(bytes, shuffles.donors(replicate_keys(0, range(6000)))))
    assert len(seen) == 12
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


def assert_uniform(pvalues, permutations):
    ranks = np.round(np.ravel(pvalues) * (permutations + 1)).astype(int) - 1
    fifths = np.bincount(ranks * 5 // (permutations + 1), minlength=5)
    assert stats.chisquare(fifths).pvalue > 0.001
    assert (
        stats.binomtest(int((ranks == 0).sum()), len(ranks), 1 / (permutations + 1)).pvalue > 1e-3
    )


@pytest.mark.parametrize("design", ["plain", "repeats", "whole clusters", "within clusters"])
def test_pvalues_are_uniform_under_the_null(design):
    pvalues, adjusted, cluster = [], [], np.arange(90) // 3
    y = cluster % 2 if design == "whole clusters" else np.arange(90) % 2
    how = {"plain": {}, "repeats": {"repeats": 3}}.get(design, {"cluster": cluster})
    for seed in range(250):
        rng = np.random.default_rng([seed, 1])
        X = rng.normal(size=(90, 3, 4)).cumsum(axis=2)  # neighbouring problems are alike
        X += rng.normal(size=(30, 3, 1))[cluster] * 2 * ("cluster" in how)
        result = gd.cross_validate(gd.LDA(), X, y, folds=3, permutations=19, rng=seed, **how)
        pvalues.append(result.pvalue[0])
        adjusted.append(result.adjusted_pvalue.min())
    assert_uniform(pvalues, 19)
    assert_uniform(adjusted, 19)


def test_adjusted_pvalues_use_the_greatest_null_auc_and_find_a_planted_signal():
    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 6, 20))
    X[:, :2, 8:11] += y[:, None, None]
    result = gd.cross_validate(gd.LDA(shrinkage="auto"), X, y, permutations=199)
    as_large = (result.null.max(axis=1)[:, None] >= result.auc - 1e-12).sum(axis=0)
    assert_allclose(result.adjusted_pvalue, (1 + as_large) / 200)
    assert np.flatnonzero(result.adjusted_pvalue <= 0.05).tolist() == [8, 9, 10]


def test_too_many_copies_to_shuffle_are_refused_at_once():
    with pytest.raises(gd.InputError, match="counts add up to 150,000,000,000"):
        gd.cross_validate(gd.LDA(), *sample(), counts=np.full(150, 1e9), permutations=9)
