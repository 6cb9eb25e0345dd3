"""Pictures of models with their rows."""

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from gpudisc.report.plots.models import KINDS, class_scores
from gpudisc.report.plots.sampling import POINTS, balanced_sample
from tests.data import dataset
from tests.report.reading import HOSTILE, drawn, hostile_frame, key, line

pytestmark = pytest.mark.filterwarnings("error", "ignore:Glyph")


def iris():
    frame = dataset("iris")
    return frame.drop(columns="Species"), frame["Species"]


def default():
    frame = dataset("Default")
    return frame.drop(columns="default"), frame["default"]


def markers(ax):
    """The points of each scatter."""
    return [np.asarray(one.get_offsets()) for one in ax.collections if one.get_rasterized()]


def test_a_sample_keeps_a_rare_class_whole_and_follows_the_weights():
    rng = np.random.default_rng(0)
    codes = (np.arange(400_000) % 40_000 == 0).astype(np.uint8)
    weights = rng.choice([0.0, 1.0, 9.0], len(codes))
    rows, stands_for = balanced_sample(codes, weights, 2, 8000)
    np.testing.assert_array_equal(rows[codes[rows] == 1], np.flatnonzero(codes * weights))
    assert len(rows) == pytest.approx(4000, rel=0.05)
    assert np.mean(weights[rows] == 9) == pytest.approx(0.9, abs=0.02)
    assert stands_for.sum() == pytest.approx(weights.sum(), rel=0.05)
    assert weights[rows].all()


@pytest.mark.parametrize("estimator", [gd.LDA(), gd.QDA(), gd.LDA(n_components=1)], ids=str)
def test_the_canonical_plane_holds_the_rows_and_centroids_on_ldas_axes(ax, estimator):
    X, y = iris()
    expected = gd.LDA().fit(X, y).transform(X)
    estimator.fit(X, y).plot(X, y, ax=ax)
    np.testing.assert_allclose(np.vstack(markers(ax)), expected, atol=1e-9)
    centroids = expected.reshape(3, 50, 2).mean(axis=1)
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), centroids, atol=1e-9)
    assert ax.get_xlabel().startswith("LD1 (99.1%")


def test_the_plane_of_two_classes_has_unit_uncorrelated_spread_within_them(ax):
    X, y = (part[50:] for part in iris())
    gd.LDA().fit(X, y).plot(X, y, "canonical", ax)
    pooled = np.mean([np.cov(points.T) for points in markers(ax)], axis=0)
    np.testing.assert_allclose(pooled, np.eye(2), atol=1e-9)


@pytest.mark.parametrize("estimator", [gd.LDA, gd.QDA, gd.Logistic])
@pytest.mark.parametrize(("positive", "sign"), [("Yes", 1), ("No", -1)])
def test_densities_lie_on_the_log_odds_of_the_positive_class(ax, estimator, positive, sign):
    X, y = default()
    model = estimator().fit(X, y)
    model.plot(X, y, ax=ax, positive=positive, threshold=0.2)
    for label, patch in zip(["No", "Yes"], ax.patches, strict=True):
        density, edges, _ = patch.get_data()
        scores = sign * model.decision_function(X[y == label])
        expected = np.histogram(scores, edges)[0] / len(scores)
        np.testing.assert_allclose(density * np.diff(edges), expected, atol=1e-12)
    assert line(ax, "cut-off")[0, 0] == pytest.approx(np.log(0.25))


@pytest.mark.parametrize("estimator", [gd.LDA, gd.QDA])
@pytest.mark.parametrize("threshold", [None, 0, 0.02, 0.9])
def test_regions_are_the_decisions_with_other_features_at_their_means(estimator, threshold):
    X, y = iris()
    model = estimator().fit(X, y).model_.deciding("versicolor", threshold)
    grid = np.random.default_rng(0).uniform([0, 1], [2.5, 7], (500, 2))
    rows = np.tile(X.mean(), (500, 1))
    rows[:, [3, 2]] = grid
    found = model.classes[class_scores(model, [3, 2], grid).argmax(axis=0)]
    np.testing.assert_array_equal(found, model.predict(rows))


def test_each_region_is_shaded_where_its_class_is_predicted(ax):
    X, y = default()
    X = X[["income", "balance"]]
    model = gd.Logistic().fit(X, y)
    model.plot(X, y, "regions", ax, threshold=0.2)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("balance", "income")
    X = X[X["balance"].between(*ax.get_xlim()) & X["income"].between(*ax.get_ylim())]
    assert len(X) > 9900
    flagged = ax.collections[1].get_paths()[0].contains_points(X[["balance", "income"]])
    np.testing.assert_array_equal(flagged, model.predict_proba(X)[:, 1] >= 0.2)


def test_pairs_show_the_named_features_each_against_each(ax):
    X, y = iris()
    gd.LDA().fit(X, y).plot(X, y, "pairs", ax, features=["Petal.Width", 0, 1])
    assert {text.get_text() for text in ax.texts} == {"Petal.Width", "Sepal.Length", "Sepal.Width"}
    panels = markers(ax)[0].reshape(3, 50, 2)
    for panel, pair in zip(panels, [(3, 0), (3, 1), (0, 1)], strict=True):
        for shown, place in zip(panel.T, pair, strict=True):
            assert np.corrcoef(shown, X.iloc[:50, place])[0, 1] == pytest.approx(1)


def test_many_rows_give_few_points_and_lose_no_rare_class(ax, real_backend):
    X = np.random.default_rng(0).normal(size=(300_000, 3))
    y = (np.arange(len(X)) % 2) + 2 * (np.arange(len(X)) % 50_000 == 0)
    X[y == 2] += 30
    gd.LDA(backend=real_backend).fit(X, y).plot(X, y, ax=ax)
    sizes = list(map(len, markers(ax)))
    assert sum(sizes) < POINTS
    assert sizes[-1] == 6  # drawn last, so on top
    assert markers(ax)[-1][:, 0].max() < ax.get_xlim()[1]


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text(ax, kind):
    frame = hostile_frame()
    X, y = frame[HOSTILE[2:4]], frame["y"]
    gd.QDA().fit(X, y).plot(X, y, kind, ax)
    assert {"_$a$", "<b>bad</b>"} <= set(key(ax))
    labels = set(map(drawn, [ax.xaxis.label, ax.yaxis.label, *ax.texts]))
    assert kind in ("density", "canonical") or set(HOSTILE[2:4]) <= labels


@pytest.mark.parametrize("kind", KINDS)
def test_many_classes_give_a_short_legend(ax, kind):
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 60
    X = rng.normal(size=(1200, 3)) + 4 * rng.normal(size=(60, 3))[y]
    gd.LDA().fit(X, y).plot(X, y, kind, ax)
    assert len(key(ax)) == 12
    assert ax.get_legend().get_title().get_text() == "first 12 of 60"


@pytest.mark.parametrize("kind", KINDS)
def test_rows_of_one_class_keep_its_colour_and_rows_of_no_weight_are_left_out(ax, kind):
    X, y = iris()
    gd.LDA().fit(X, y).plot(X, y, kind, ax, counts=(y == "virginica") * 3)
    assert [name for name in key(ax) if name != "centroid"] == ["virginica"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, '"pie". The choices'),
        ({"kind": "canonical"}, "Logistic has no canonical axes"),
        ({"kind": "regions", "features": ["balance"]}, "need two features"),
        ({"kind": "pairs", "features": ["age"]}, 'no feature "age"'),
        ({"kind": "pairs", "features": "balance"}, "Give a list"),
        ({"features": [0, 1]}, "features is for"),
        ({"threshold": 2}, "threshold is 2"),
        ({"y": ["Maybe"] * 10_000}, 'y has "Maybe"'),
        ({"sample_weight": np.zeros(10_000)}, "weight of zero"),
    ],
)
def test_bad_options_are_refused(ax, options, message):
    X, y = default()
    with pytest.raises(gd.InputError, match=message):
        gd.Logistic().fit(X, y).plot(**{"X": X, "y": y, "ax": ax} | options)


def test_a_missing_value_is_refused_though_it_would_not_be_sampled(ax):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400_000, 2)), columns=["a", "b"])
    y = np.arange(len(X)) % 2
    model = gd.LDA().fit(X, y)
    X.loc[123_456, "b"] = np.nan
    with pytest.raises(gd.InputError, match='row 123456, in column "b"'):
        model.plot(X, y, ax=ax)


def test_a_class_past_the_last_look_still_has_its_density(ax):
    y = np.arange(2500) % 50
    X = (np.random.default_rng(0).normal(size=2500) + 10 * y)[:, None]
    gd.LDA().fit(X, y).plot(X, y, "density", ax)
    assert len(ax.patches) + len(ax.collections[0].get_segments()) == 50
