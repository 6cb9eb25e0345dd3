"""Pictures of curves, and of the results that come from them."""

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import gpudisc as gd
from gpudisc.report.plots.thresholds import STEPS, ThinnedCurve
from tests.report.reading import drawn, key, line

pytestmark = pytest.mark.filterwarnings("error")

Y, SCORE = [0, 0, 0, 1, 1, 1], np.array([1, 2, 4, 3, 5, 6])
POINTS = np.array([(0, 0), (0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 3)]) / 3


def binormal(rows, prevalence=0.3):
    rng = np.random.default_rng(0)
    y = rng.random(rows) < prevalence
    return y, rng.normal(size=rows) + 1.5 * y


def step_at(points, x):
    """The height of a line that holds each point's value until the next point."""
    passed = points[:, 0] <= x if points[0, 0] < points[-1, 0] else points[:, 0] >= x
    return points[passed][-1, 1]


def test_a_curve_is_drawn_point_for_point_with_its_operating_point(ax, backend):
    assert gd.roc(Y, SCORE, backend=backend).plot(ax, point=4) is ax
    np.testing.assert_allclose(line(ax, "AUC"), POINTS, atol=1e-15)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[1 / 3, 2 / 3]])
    assert key(ax) == ["AUC 0.8889"]


def test_specificity_runs_from_one_down_to_zero(ax):
    curve = gd.roc(Y, SCORE)
    curve.plot(ax, x="specificity", point=curve.best())
    np.testing.assert_allclose(line(ax, "AUC")[:, 0], 1 - POINTS[:, 0])
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[1, 2 / 3]])
    assert ax.xaxis_inverted()


@pytest.mark.parametrize("decimals", [1, 12])
def test_a_long_curve_is_thinned_without_visible_error(ax, real_backend, decimals):
    y, score = binormal(300_000, 0.02)
    weights = np.random.default_rng(1).exponential(size=len(y))
    curve = gd.roc(y, score.round(decimals), sample_weight=weights, backend=real_backend)
    x, height = line(curve.plot(ax), "AUC").T
    assert len(x) < 5000
    along = curve.fpr + curve.tpr  # rises at every point, even where the curve is upright
    assert np.abs(np.interp(along, x + height, height) - curve.tpr).max() <= 1 / STEPS


@given(st.lists(st.tuples(st.booleans(), st.floats(allow_nan=False)), max_size=30), st.booleans())
def test_a_short_curve_keeps_every_point(rows, lower):
    y, score = zip((False, 0.0), (True, 1.0), *rows, strict=True)
    curve = gd.roc(y, score, direction="lower" if lower else "higher")
    outline = ThinnedCurve.of(curve._ranked)
    np.testing.assert_array_equal([outline.fpr, outline.tpr], [curve.fpr, curve.tpr])


def test_the_band_is_that_of_the_given_bootstrap(ax):
    curve = gd.roc(*binormal(400))
    bootstrap = curve.bootstrap(200, rng=3)
    curve.plot(ax, band=bootstrap, level=0.9)
    corners = ax.collections[0].get_paths()[0].vertices
    expected = bootstrap.sensitivity(0.75, interpolate=True, level=0.9)
    heights = np.unique(corners[np.isclose(corners[:, 0], 0.25), 1])
    np.testing.assert_allclose(heights, [expected.low, expected.high])


def test_overlaid_curves_differ_in_more_than_colour_and_names_stay_text(ax):
    y, score = binormal(200)
    both = gd.compare(y, {"_private": score, r"$\bad{$": -score})
    both.plot(ax, band=both.bootstrap(50, rng=0), point={"_private": 0.5})
    assert [entry.split(":")[0] for entry in key(ax)] == ["_private", r"$\bad{$"]
    assert len({one.get_linestyle() for one in ax.get_legend().get_lines()}) == 2
    assert len(ax.collections) == 2


@pytest.mark.parametrize(("direction", "sign"), [("higher", 1), ("lower", -1)])
def test_rates_and_cost_are_those_at_each_threshold(ax, backend, direction, sign):
    curve = gd.roc(Y, sign * SCORE, direction=direction, backend=backend)
    curve.plot(ax, kind="threshold", cost_fn=5)
    ax.figure.canvas.draw()
    right = ax.child_axes[0].get_ylim()[1] / ax.get_ylim()[1]
    for threshold, tp, fp in (1.5, 3, 2), (3.5, 2, 1), (4.5, 2, 0), (6.1, 0, 0):
        found = [step_at(line(ax, name), sign * threshold) for name in key(ax)]
        assert found == pytest.approx([tp / 3, 1 - fp / 3, (fp + 5 * (3 - tp)) / 6 / right])


def test_log_odds_are_shown_as_probabilities(ax):
    gd.roc(Y, SCORE - 4).plot(ax, kind="threshold", log_odds=True, point=0)
    assert key(ax)[-1] == "threshold 0.5"
    assert [step_at(line(ax, "sensitivity"), p) for p in (0.26, 0.28)] == [1, 2 / 3]


def test_densities_follow_the_weights_and_say_what_is_off_the_axis(ax, backend):
    y, score, weights = [0, 0, 0, 1, 1], [1, 2, -np.inf, 2, 3], [1, 2, 1, 1, 4]
    gd.roc(y, score, sample_weight=weights, backend=backend).plot(ax, kind="density", point=2)
    densities = [patch.get_data().values for patch in ax.patches]
    np.testing.assert_allclose(densities, [[0.25, 0.5, 0], [0, 0.2, 0.8]])
    assert key(ax) == ["0 (25% off the axis)", "1", "cut-off 2"]


@pytest.mark.parametrize("kind", ["roc", "threshold", "density"])
@pytest.mark.parametrize(
    "score",
    [
        [-np.inf, 1, np.inf, 2, 3, np.inf],
        [-np.inf] * 3 + [np.inf] * 3,
        [0.25] * 6,
        SCORE * 1e-300,
        (SCORE - 3.5) * 7e307,
        1 + SCORE * 2.0**-52,
        SCORE + 2**62,
        [10**400 + k for k in range(6)],
        [False, False, True, False, True, True],
    ],
    ids=range(9),
)
def test_awkward_scores_give_finite_axes(ax, kind, score):
    curve = gd.roc(Y, score)
    curve.plot(ax, kind=kind, point=curve.best())
    assert np.isfinite([ax.get_xlim(), ax.get_ylim()]).all()


@pytest.mark.parametrize(
    ("rate", "axis"),
    [("sensitivity", "specificity"), ("specificity", "sensitivity"), ("sensitivity", "threshold")],
)
def test_a_band_lies_on_its_own_axes(ax, rate, axis):
    bootstrap = gd.roc(*binormal(300)).bootstrap(50, rng=0)
    band = getattr(bootstrap, rate)(**{axis: [0.9, 0.2, 0.5]})
    grid, value = np.array([0.2, 0.5, 0.9]), band.value[[1, 2, 0]]
    expected = {"specificity": (1 - grid, value), "sensitivity": (1 - value, grid)}
    np.testing.assert_allclose(line(band.plot(ax), rate).T, expected.get(axis, (grid, value)))


def test_infinite_replicates_are_counted_apart(ax):
    estimate = gd.roc(Y, SCORE).bootstrap(100, rng=0, stratified=False).best_threshold(cost_fp=50)
    infinite = np.isinf(estimate.replicates).sum()
    estimate.plot(ax)
    assert ax.patches[0].get_data().values.sum() == 100 - infinite < 100
    assert key(ax)[0] == f"{infinite} more are off the axis"


def test_gains_start_at_the_origin(ax):
    gd.roc(Y, SCORE).gains(3).plot(ax, label="a")
    np.testing.assert_allclose(line(ax, "a") * 3, [(0, 0), (1, 2), (2, 3), (3, 3)])


@pytest.mark.parametrize("root", [False, True])
def test_calibration_sets_observed_against_expected(ax, root):
    gd.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.1] * 4 + [0.6] * 4).plot(ax, root=root)
    np.testing.assert_allclose(line(ax, "Brier"), [(0.1, 0.25), (0.6, 0.75)])


def test_the_confusion_matrix_has_the_truth_in_rows(ax):
    gd.confusion(["$a$"] * 4 + ["_b"], ["$a$"] + ["_b"] * 4, positive="_b").plot(ax)
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert (cells[1, 0], cells[0, 1]) == ("3\n75.0%", "0\n0.0%")
    assert list(map(drawn, ax.get_yticklabels())) == ["$a$", "_b"]


def test_a_matrix_of_many_classes_names_only_some(ax):
    labels = [f"a class with a very long name, number {k:03}" for k in range(200)]
    names = [drawn(text) for text in gd.confusion(labels, labels).plot(ax).get_xticklabels()]
    assert 20 <= len(set(names)) == len(names) <= 30


def test_without_an_axes_it_opens_a_pyplot_figure_and_changes_no_setting():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    before = dict(matplotlib.rcParams)
    figure = gd.roc(Y, SCORE).plot().figure
    assert pyplot.gcf() is figure
    assert dict(matplotlib.rcParams) == before
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, '"pie". The choices'),
        ({"x": "tpr"}, '"tpr". The choices'),
        ({"band": "yes"}, 'band is "yes"'),
        ({"point": "best"}, 'is "best"'),
        ({"kind": "threshold", "cost_fn": -1}, "cost_fn is -1"),
        ({"kind": "density", "labels": ["a"]}, "Give two"),
        ({"ax": Figure()}, "ax is of type Figure"),
    ],
)
def test_bad_options_are_refused(ax, options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.roc(Y, SCORE).plot(**{"ax": ax} | options)


def is_drawn_at(ax, x, y):
    """Whether there is ink within two pixels of a point."""
    ax.grid(False)
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3]
    column, row = ax.transData.transform((x, y)).round().astype(int)
    return pixels[row - 2 : row + 3, column - 2 : column + 3].min() < 230


@pytest.mark.parametrize("picture", ["roc", "gains"])
def test_on_a_log_axis_the_chance_line_and_tied_scores_are_where_they_belong(ax, picture):
    y, score = np.repeat([1, 0, 1, 0], [80, 100, 20, 800]), np.repeat([1, 0], [180, 820])
    curve = gd.roc(y, score)
    (curve if picture == "roc" else curve.gains(100)).plot(ax)
    ax.set(xscale="log", xlim=(1e-4, 1))
    slope = 0.8 / (1 / 9 if picture == "roc" else 0.18)
    assert all(is_drawn_at(ax, x, x) for x in (0.001, 0.03, 0.3))
    assert all(is_drawn_at(ax, x, slope * x) for x in (0.005, 0.05))
    assert not is_drawn_at(ax, 0.001, 1) and not is_drawn_at(ax, 0.001, 0.8)


@pytest.mark.parametrize("scale_first", [False, True])
@pytest.mark.parametrize("picture", ["roc", "threshold", "density", "gains", "calibration"])
def test_a_log_axis_takes_its_limits_from_the_data(ax, picture, scale_first):
    y, score = binormal(2000)
    score = 1 / (1 + np.exp(2 - 1.5 * score))
    curve = gd.roc(y, score)
    others = {"gains": curve.gains(), "calibration": gd.calibration(y, score)}
    if scale_first:
        ax.set_xscale("log")
    others[picture].plot(ax) if picture in others else curve.plot(ax, kind=picture)
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    assert 1e-5 < low < 0.11 and 0.9 < high < 1.5
