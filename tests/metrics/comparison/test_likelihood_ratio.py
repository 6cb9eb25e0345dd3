"""Expected values are from R 4.5's anova(test = "LRT") on MASS's Pima.te."""

import pytest

import gpudisc as gd
from tests.data import dataset


def fit(columns, rows=slice(None), arrays=False, l2=0.0, **weights):
    pima = dataset("Pima.te")[rows]
    X = pima[columns].to_numpy() if arrays else pima[columns]
    return gd.Logistic(l2).fit(X, pima["type"], **weights)


@pytest.mark.parametrize("arrays", [False, True])
def test_the_test_is_rs(arrays):
    smaller, larger = (fit(c, arrays=arrays) for c in (["glu"], ["bmi", "glu", "age"]))
    test = gd.likelihood_ratio_test(smaller, larger)
    assert (test.statistic, test.df, test.pvalue) == pytest.approx((26.6926364458, 2, 1.598702e-6))


@pytest.mark.parametrize(
    ("smaller", "message"),
    [
        (lambda: fit(["glu"], rows=slice(300)), "different rows"),
        (lambda: fit(["ped"]), 'lacks "ped"'),
        (lambda: fit(["ped"], arrays=True), "not nested"),
        (lambda: fit(["glu", "bmi", "age"]), "smaller model first"),
        (lambda: fit(["glu"], l2=1.0), "a penalty"),
        (lambda: fit(["glu"], sample_weight=[1.0] * 332), "sample_weight"),
        (gd.Logistic, "not a fitted Logistic"),
    ],
)
def test_models_that_the_test_does_not_fit_are_refused(smaller, message):
    with pytest.raises(gd.InputError, match=message):
        gd.likelihood_ratio_test(smaller(), fit(["glu", "bmi"]))
