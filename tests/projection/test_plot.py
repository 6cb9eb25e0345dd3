"""The picture of a projection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.projection.scenes import scene


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    return Figure().add_subplot()


def test_each_class_is_drawn_where_transform_puts_it(ax):
    X, y = scene("xor", 0, rows=200)
    model = gd.ProjectionPursuit(n_components=3).fit(X, y)
    assert model.plot(ax, alpha=0.25) is ax
    for label, points in zip((1, 2), ax.collections, strict=True):
        assert_allclose(points.get_offsets(), model.transform(X[y == label])[:, :2])
        assert (points.get_label(), points.get_alpha()) == (str(label), 0.25)


def test_one_component_gives_a_histogram_of_each_class(ax):
    gd.ProjectionPursuit("fisher", 1).fit(*scene("outliers", 0, rows=200)).plot(ax)
    assert_allclose([steps.get_data().values.sum() for steps in ax.patches], [1, 1])


def test_long_data_is_sampled_and_keeps_its_rare_class(ax):
    X = np.random.default_rng(0).standard_normal((300_000, 2))
    gd.ProjectionPursuit("fisher").fit(X, np.arange(len(X)) < 50).plot(ax)
    common, rare = (len(points.get_offsets()) for points in ax.collections)
    assert (common, rare) == (3000, 50)


def test_a_far_outlier_does_not_squeeze_the_view(ax):
    X, y = scene("xor", 0, rows=400)
    X[0] = 1e9
    gd.ProjectionPursuit().fit(X, y).plot(ax)
    assert abs(np.array(ax.axis())).max() < 10
    assert [text.get_text() for text in ax.texts] == ["1 far point not shown"]


def test_names_and_labels_stay_text(tmp_path):
    from gpudisc.report.plots.projections import write_views

    X, y = scene("sandwich", 0, rows=200, columns=2)
    frame, labels = pd.DataFrame(X, columns=[r"$\bad{$", "b"]), np.array(["", "$5 to $9", "_x"])[y]
    write_views([gd.ProjectionPursuit().fit(frame, labels).summary()], tmp_path / "view.svg")
    picture = (tmp_path / "view.svg").read_text(encoding="utf-8")
    for text in r"led by $\bad{$<", ">$5 to $9<", "_x<":
        assert text in picture
