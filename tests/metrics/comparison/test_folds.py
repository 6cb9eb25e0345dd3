"""The mean AUC over the folds of a cross-validation."""

import numpy as np
import pytest
from pytest import approx

import gpudisc as gd
from gpudisc.metrics.comparison.folds import fold_aucs
from tests import naive
from tests.metrics.samples import binormal, designs, linearized_variance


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
