"""Decision curves and calibration-in-the-large. R's figures are for MASS's Pima.tr and Pima.te."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.data import dataset


@pytest.fixture(scope="module")
def validated():
    train, test = dataset("Pima.tr"), dataset("Pima.te")
    model = gd.Logistic().fit(train[["glu", "bmi"]], train["type"])
    return test["type"], model.predict_proba(test[["glu", "bmi"]])[:, 1]


def test_net_benefit_is_its_definition_in_r(validated):
    found = gd.net_benefit(*validated, [0.6, 0.1, 0.3])
    assert_allclose(found.net_benefit, [0.0783132530120482, 0.266064257028112, 0.168244406196213])
    assert found.treat_all[1] == pytest.approx(109 / 332 - 223 / 332 / 9)


def test_calibration_in_the_large_is_glms_with_an_offset(validated):
    found = gd.calibration(*validated)
    shift = found.interval("in_the_large")
    assert (shift.value, shift.se) == pytest.approx((0.0428507685636939, 0.139796343105867))
    assert found.observed_expected == pytest.approx(1.02041538108112)


def test_a_constant_probability_has_both_overall_measures():
    with pytest.warns(RuntimeWarning, match="slope"):
        found = gd.calibration([0, 1], [0.2, 0.2], counts=[60, 40])
    assert (found.in_the_large, found.observed_expected) == pytest.approx((np.log(8 / 3), 2))
    ratio = found.interval("observed_expected")  # R's binom.test(40, 100), over 0.2
    assert (ratio.low, ratio.high) == pytest.approx((0.3032948 / 0.2, 0.5027908 / 0.2))


def test_a_probability_at_the_threshold_is_treated_in_its_own_type():
    assert gd.net_benefit([0, 1], np.float32([0.1, 0.7]), 0.7).net_benefit.tolist() == [0.5]


def test_counts_equal_repeated_rows_and_a_threshold_of_one_is_refused():
    y, p, counts = np.array([0, 0, 1, 1]), np.array([0.1, 0.6, 0.4, 0.9]), [7, 2, 3, 5]
    found, repeated = (
        gd.net_benefit(y, p, counts=counts),
        gd.net_benefit(*np.repeat([y, p], counts, 1)),
    )
    assert_allclose(found.to_frame(), repeated.to_frame())
    with pytest.raises(gd.InputError, match="all under 1"):
        gd.net_benefit(y, p, [0.5, 1])


@pytest.mark.parametrize("design", ["plain", "sample_weight", "cluster"])
def test_intervals_cover_with_15_events_in_150(design):
    rng, cuts = np.random.default_rng(0), [0.05, 0.2, 0.5, 0.9]

    def draw(clusters):
        risk = rng.normal(-2.8, 1.2, (clusters, 5)) + rng.normal(0, 0.5, (clusters, 1)) * (
            design == "cluster"
        )
        return (rng.logistic(size=risk.shape) < risk).ravel(), 1 / (1 + np.exp(-risk.ravel()))

    truth, held = gd.net_benefit(*draw(100_000), cuts).net_benefit, []
    for _ in range(400):
        options = {"sample_weight": rng.exponential(size=150), "cluster": np.arange(150) // 5}
        found = gd.net_benefit(*draw(30), cuts, **{k: v for k, v in options.items() if k == design})
        held.append((found.low <= truth) & (truth <= found.high))
    assert np.mean(held, axis=0).min() >= 0.92
