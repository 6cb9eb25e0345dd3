"""A quick run of the simulations in benchmarks/coverage.py."""

import pytest

from benchmarks.coverage import DESIGNS, coverage

TRIALS = 400  # for each design: the mean of the three has a standard error of 0.6%


@pytest.mark.parametrize(
    "name",
    [
        "AUC, DeLong",
        "AUC, bootstrap percentile",
        "multiclass AUC, one against one",
        "average precision",
        "sensitivity at specificity 0.9",
        "simultaneous band, 19 points",
        "joint test of 4 scores",
    ],
)
def test_95_percent_intervals_cover(name):
    shares = [coverage(name, design, TRIALS) for design in DESIGNS]
    assert sum(shares) / len(shares) == pytest.approx(0.95, abs=0.025)
    assert min(shares) >= 0.9
