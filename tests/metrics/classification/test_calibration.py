"""Calibration, against scikit-learn and the sandwich formula."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss

import gpudisc as gd
from tests.metrics.samples import DESIGNS, binormal, designs

MEASURES = "brier", "log_loss", "intercept", "slope"


def forecasts(n=200):
    y, score, _ = binormal(n)
    return y, expit(2 * score - 1)


def regression(y, p, weights=None):
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    model.fit(logit(p)[:, None], y, sample_weight=weights)
    return np.array([model.intercept_.item(), model.coef_.item()])


@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
@pytest.mark.parametrize("bins", [1, 10, 200])
def test_the_bins_are_scikit_learns(strategy, bins):
    y, p = forecasts(1000)
    result = gd.calibration(y, p, bins, strategy=strategy)
    observed, expected = calibration_curve(y, p, n_bins=bins, strategy=strategy)
    assert np.array([result.observed, result.expected]) == approx(np.array([observed, expected]))
    exact = binomtest(round(observed[0] * result.rows[0]), int(result.rows[0])).proportion_ci()
    assert (result.low[0], result.high[0]) == approx(exact)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_measures_and_their_standard_errors(design, backend):
    y, p = forecasts()
    options = designs(200)[design]
    w, c = options.get("sample_weight", np.ones(200)), options.get("counts", np.ones(200))
    result = gd.calibration(y, p, 4, backend=backend, **options)
    line = regression(y, p, c * w)
    losses = [loss(y, p, sample_weight=c * w) for loss in (brier_score_loss, log_loss)]
    assert [getattr(result, name) for name in MEASURES] == approx([*losses, *line])
    z = np.array([np.ones(200), logit(p)])
    fitted = expit(line @ z)
    bread = np.linalg.inv(z * c * w * fitted * (1 - fitted) @ z.T)
    each = np.array([(y - p) ** 2 - losses[0], -np.log(abs(1 - y - p)) - losses[1]]) / (c @ w)
    terms, units = w * np.vstack([each, bread @ z * (y - fitted)]), c.sum()
    if "cluster" in options:
        terms = np.array([np.bincount(options["cluster"], c * row) for row in terms])
        c, units = 1, len(set(options["cluster"]))
    variances = (c * terms**2).sum(axis=1) * units / (units - 1)
    if not {"cluster", "sample_weight"} & set(options):
        variances[2:] = bread.diagonal()
    assert [result.interval(name).se ** 2 for name in MEASURES] == approx(variances)


def test_a_large_float32_sample(real_backend):
    y, p = forecasts(300_000)
    p = p.astype(np.float32)
    result = gd.calibration(y, p, backend=real_backend)
    assert [result.intercept, result.slope] == approx(regression(y, p.astype(float)))
    assert result.brier == approx(((y - p.astype(float)) ** 2).mean(), rel=1e-12)
    assert result.rows.sum() == 300_000


def test_counts_equal_repeated_rows():
    y, p = forecasts()
    counts = designs(200)["counts"]["counts"]
    expected = gd.calibration(np.repeat(y, counts), np.repeat(p, counts)).to_dict()
    for name, value in gd.calibration(y, p, counts=counts).to_dict().items():
        assert value == approx(expected[name])


def test_given_edges_and_empty_bins():
    result = gd.calibration([0, 1, 0, 1], [0.1, 0.2, 0.8, 0.9], [0, 0.2, 0.5, 1])
    assert (result.edges.tolist(), result.rows.tolist()) == ([0, 0.2, 1], [2, 2])


def test_certain_forecasts():
    y, p = forecasts()
    right = gd.calibration([*y, True, False], [*p, 1, 0])
    assert (right.slope, right.log_loss) == approx(
        (regression(y, p)[1], log_loss(y, p) * 200 / 202)
    )
    with pytest.warns(RuntimeWarning, match="exactly 0 or 1"):
        assert gd.calibration([*y, False], [*p, 1]).log_loss == np.inf


@pytest.mark.parametrize("p", [[0.3] * 4, [0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1]])
def test_an_undefined_slope_is_nan_with_a_warning(p):
    with pytest.warns(RuntimeWarning, match="undefined"):
        assert np.isnan(gd.calibration([0, 0, 1, 1], p).slope)


@pytest.mark.parametrize(
    ("y", "options", "brier"),
    [
        ([0, 0, 0], {}, 0.07),
        (np.ones(3, bool), {}, 1.81 / 3),
        (["good"] * 3, {"positive": "bad"}, 0.07),
        (["bad"] * 3, {"positive": "bad"}, 1.81 / 3),
        ([0, 1, 0], {"sample_weight": [1, 0, 1]}, 0.1),
        ([0, 1, 1], {"counts": [1, 0, 0]}, 0.16),
    ],
)
def test_rows_of_one_class_have_a_brier_score_but_no_slope(y, options, brier):
    with pytest.warns(RuntimeWarning, match="one class"):
        result = gd.calibration(y, [0.4, 0.1, 0.2], **options)
    assert result.brier == approx(brier) and np.isnan(result.slope)
    assert "brier" in str(result)


@pytest.mark.parametrize("sign", [1, -1])
def test_classes_that_meet_at_one_probability_have_no_slope(sign):
    rng = np.random.default_rng(0)
    for _ in range(100):
        p, cut = rng.random(8), rng.random()
        y, counts = [*(sign * p > sign * cut), False, True], 10 ** rng.integers(0, 6, 10)
        with pytest.warns(RuntimeWarning, match="slope and intercept are undefined"):
            assert np.isnan(gd.calibration(y, [*p, cut, cut], counts=counts).slope)


def test_grades_are_never_merged_however_small_or_alike():
    grade = np.repeat(["AAA", "AA", "B", "C"], [2, 3, 195, 200])
    p = np.repeat([0.01, 0.01, 0.1, 0.3], [2, 3, 195, 200])
    y = np.arange(400) % 5 == 0
    result = gd.calibration(y, p, by=grade)
    assert result.groups.tolist() == result.to_frame()["group"].tolist() == ["AA", "AAA", "B", "C"]
    assert result.rows.tolist() == [3, 2, 195, 200]
    assert result.expected == approx([0.01, 0.01, 0.1, 0.3])
    assert result.observed == approx([0, 0.5, 0.2, 0.2])
    assert result.low[3] == approx(binomtest(40, 200).proportion_ci().low)
    assert result.brier == gd.calibration(y, p).brier
    assert "AAA" in str(result)


def test_counts_in_many_grades_are_repeated_rows():
    rng = np.random.default_rng(0)
    grade, counts, p = rng.integers(200, size=900), rng.integers(3, size=900), rng.random(900)
    y = rng.random(900) < p
    counted = gd.calibration(y, p, by=grade, counts=counts)
    repeated = gd.calibration(y.repeat(counts), p.repeat(counts), by=grade.repeat(counts))
    assert counted.groups.tolist() == sorted(set(grade[counts > 0]))
    assert counted.to_frame().to_numpy() == approx(repeated.to_frame().to_numpy())


def test_by_does_not_go_with_bins():
    with pytest.raises(gd.InputError, match="Leave out bins"):
        gd.calibration([0, 1], [0.2, 0.6], 5, by=["a", "b"])
