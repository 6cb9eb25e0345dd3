"""The BCa interval's acceleration, against numerical derivatives and the binormal model."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import average_precision_score

import gpudisc as gd
from gpudisc.metrics.bootstrap.bca import acceleration
from gpudisc.metrics.bootstrap.replicates import make_plan
from gpudisc.metrics.roc import measures
from gpudisc.metrics.roc.measures import FixedThresholds, TargetRate
from tests import naive
from tests.metrics.samples import DESIGNS, binormal, derivatives, designs, partial_area, rates


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("paired", [False, True])
def test_the_acceleration_is_that_of_numerical_derivatives(design, paired):
    y, a, b = binormal(40, seed=2, digits=1)  # KS has a derivative only if one point attains it
    options = designs(40)[design]
    curves = [c._ranked for c in gd.compare(y, {"a": a, "b": b}, **options).curves.values()]
    w, c = options.get("sample_weight", np.ones(40)), options.get("counts", np.ones(40))
    statistics = {
        measures.Area(): lambda s, v: naive.auc(y, s, v),
        measures.PartialArea("specificity", 0.617, 0.913, False): lambda s, v: partial_area(
            *rates(y, s, v), 0.087, 0.383
        ),
    }
    if not paired:
        curves = curves[:1]
        fixed = measures.Proportion(
            "specificity", FixedThresholds(np.array([curves[0].vertex(0.5)]))
        )
        others = [
            (
                measures.AveragePrecision(),
                lambda s, v: average_precision_score(y, s, sample_weight=v),
            ),
            (measures.KolmogorovSmirnov(), lambda s, v: abs(np.subtract(*rates(y, s, v))).max()),
            (fixed, lambda s, v: np.average(s[~y] < 0.5, weights=v[~y])),
        ]
    for measure, f in [*statistics.items(), *([] if paired else others)]:
        step = 1e-6 * c.min()
        u, n = w * derivatives(lambda v, f=f: f(a, v) - (paired and f(b, v)), c * w, step), c
        if "cluster" in options:
            u, n = np.bincount(options["cluster"], c * u), 1
        expected = (n * u**3).sum() / (6 * (n * u**2).sum() ** 1.5)
        found = acceleration(make_plan(curves, False), curves, measure)
        assert found.item() == approx(expected, rel=1e-4), measure.name


def test_the_acceleration_at_a_demand_is_near_the_binormal_one():
    y, score, _ = binormal(200_000)
    curve = gd.roc(y, score)._ranked
    measure = measures.Proportion("sensitivity", TargetRate("specificity", np.array([0.9]), False))
    z, (n, m) = stats.norm.ppf(0.9), curve.sizes
    tpr, slope = stats.norm.sf(z - 1), np.exp(z - 0.5)
    second = tpr * (1 - tpr) / m + slope**2 * 0.09 / n
    third = tpr * (1 - tpr) * (1 - 2 * tpr) / m**2 - slope**3 * 0.09 * 0.8 / n**2
    found = acceleration(make_plan([curve], True), [curve], measure).item()
    assert found == approx(third / (6 * second**1.5), rel=0.25)
