"""The smooth curve."""

import pytest

import gpudisc as gd
from tests.data import dataset


@pytest.mark.parametrize(("sign", "direction"), [(1, "higher"), (-1, "lower")])
def test_the_fit_is_procs_on_pima(sign, direction):
    pima = dataset("Pima.te")
    found = gd.roc(pima["type"], sign * pima["glu"], direction=direction).binormal()
    # pROC 1.19.1 regresses the deviates of specificity on those of sensitivity.
    intercept, slope = 1.26269453386172, -1.11559217605320
    assert (found.a, found.b) == pytest.approx((-intercept / slope, -1 / slope))
    assert found.auc == pytest.approx(0.800335017265924)


@pytest.mark.parametrize("score", [[1, 2, 3, 4, 5, 6], [0, 0, 1, 0, 1, 1]])
def test_a_curve_with_too_few_inner_points_is_refused(score):
    with pytest.raises(gd.InputError, match="too few distinct points"):
        gd.roc([0, 0, 0, 1, 1, 1], score).binormal()
