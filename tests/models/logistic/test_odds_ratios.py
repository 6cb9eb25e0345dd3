"""Expected values are from R 4.5's vcov and confint.default on MASS's Pima.te."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from tests.data import dataset

# glm was restarted from its own estimates, since vcov uses the weights of the last step but one.
COVARIANCE = [
    [1.17285330193e00, -3.16117087437e-03, -1.55429171786e-02, -6.64691343308e-03],
    [-3.16117087437e-03, 2.81881390679e-05, -7.43561351685e-06, -3.27188259305e-06],
    [-1.55429171786e-02, -7.43561351685e-06, 4.43216616576e-04, 3.49072614022e-05],
    [-6.64691343308e-03, -3.27188259305e-06, 3.49072614022e-05, 1.77295263126e-04],
]


def test_the_covariance_and_odds_ratios_are_rs(tmp_path):
    pima = dataset("Pima.te")
    model = gd.Logistic().fit(pima[["glu", "bmi", "age"]], pima["type"])
    assert_allclose(model.covariance_, COVARIANCE, 1e-7)
    found = model.summary()
    assert_allclose(
        found.odds_ratios, [7.601684582e-5, 1.037492573, 1.082567738, 1.048298843], 1e-7
    )
    assert_allclose(found.odds_ratio_low[1:], [1.026752466, 1.038807273, 1.021294905], 1e-7)
    assert_allclose(found.odds_ratio_high[1:], [1.048345025, 1.128171643, 1.076016789], 1e-7)
    model.save(tmp_path / "model.json")
    assert_array_equal(gd.load(tmp_path / "model.json").covariance_, model.covariance_)


def test_a_dropped_feature_has_infinite_variance_and_changes_no_other_entry():
    pima = dataset("Pima.te").assign(same=1.0)
    with pytest.warns(UserWarning, match="dropped"):
        model = gd.Logistic().fit(pima[["glu", "bmi", "age", "same"]], pima["type"])
    assert_allclose(model.covariance_[:4, :4], COVARIANCE, 1e-7)
    assert model.covariance_[4].tolist() == [0, 0, 0, 0, np.inf]


def test_a_model_saved_in_format_1_has_odds_ratios_but_no_covariance():
    model = gd.load(Path(__file__).parents[1] / "saved" / "logistic-1.json")
    assert_allclose(np.log(model.summary().odds_ratios[1:]), model.coef_[0])
    with pytest.raises(AttributeError, match="format 1"):
        _ = model.covariance_
