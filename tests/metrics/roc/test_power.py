"""Expected values are from pROC 1.19.1's power.roc.test."""

import pytest

import gpudisc as gd


def test_the_sample_size_is_procs():
    study = gd.auc_power(0.73, power=0.9, ratio=1.7)
    assert (study.n_positive, study.n_negative) == pytest.approx((24.12267044756, 41.00853976085))


def test_the_power_is_procs():
    study = gd.auc_power(0.8, n_positive=15, ratio=9, level=0.99)
    assert (study.power, study.n_negative) == pytest.approx((0.921967797151942, 135))


@pytest.mark.parametrize(
    ("auc", "options", "message"),
    [
        (0.5, {"power": 0.8}, "auc is 0.5"),
        (0.8, {"power": 80}, "power is 80"),
        (0.8, {"n_positive": 0}, "n_positive is 0"),
        (0.8, {"power": 0.8, "ratio": -1}, "ratio is -1"),
        (0.8, {}, "exactly one"),
    ],
)
def test_impossible_studies_are_refused(auc, options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.auc_power(auc, **options)
