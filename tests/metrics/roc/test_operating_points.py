"""The points that meet a target rate, and those of least cost."""

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import gpudisc as gd
from tests import naive
from tests.metrics.samples import rates, tied_samples

TENTHS = st.integers(0, 10).map(lambda k: k / 10)


@given(sample=tied_samples(), demand=TENTHS)
def test_the_best_attainable_point_that_meets_a_demand(sample, demand, backend):
    y, score, counts = sample
    curve = gd.roc(y, score, counts=counts, backend=backend)
    fpr, tpr = rates(y, score, counts)
    for held, free, pairs in (
        ("specificity", "sensitivity", zip(tpr, 1 - fpr, strict=True)),
        ("sensitivity", "specificity", zip(1 - fpr, tpr, strict=True)),
    ):
        point = curve.at(**{held: demand})
        best = max(pair for pair in pairs if pair[1] >= demand - 1e-9)
        assert (getattr(point, free), getattr(point, held)) == approx(best)
        assert curve.at(point.threshold).matrix.tolist() == point.matrix.tolist()
        line = curve.at(**{held: demand}, interpolate=True)
        assert getattr(line, held) == approx(demand)
        assert getattr(line, free) >= best[0] - 1e-9


def test_one_false_positive_in_ten_meets_a_specificity_of_nine_tenths(backend):
    y, score = [0] * 10 + [1] * 10, [*range(10), *[8.5] * 3, *[-1] * 7]
    curve = gd.roc(y, score, backend=backend)
    for point in curve.at(specificity=0.9), curve.at(sensitivity=0.1 + 0.2):
        assert (point.fp, point.tp, point.threshold) == (1, 3, 8.5)


def test_interpolation_crosses_a_tie(backend):
    curve = gd.roc([0, 0, 1, 1], [1, 2, 2, 3], backend=backend)
    for demand in {"specificity": 0.75}, {"sensitivity": 0.75}:
        assert curve.at(**demand, interpolate=True).matrix.tolist() == [[1.5, 0.5], [0.5, 1.5]]


@given(sample=tied_samples(), cost_fp=st.integers(0, 5), cost_fn=st.integers(1, 5))
def test_the_best_point_is_the_first_of_least_cost(sample, cost_fp, cost_fn, backend):
    y, score, counts = sample
    curve = gd.roc(y, score, counts=counts, backend=backend)
    fp, tp = naive.curve(y, score, counts)
    for point, costs in (
        (curve.best(cost_fp, cost_fn), cost_fp * fp - cost_fn * tp),
        (curve.best(cost_fn=cost_fn), fp - cost_fn * tp),
        (curve.best(), fp * tp[-1] - tp * fp[-1]),
    ):
        assert (point.fp, point.tp) == (fp[costs.argmin()], tp[costs.argmin()])
