"""Likelihood ratios, the odds ratio, F1, balanced accuracy and kappa, with their intervals."""

import numpy as np
import pytest

import gpudisc as gd

NAMES = "lr_positive", "lr_negative", "odds_ratio", "f1", "balanced_accuracy", "kappa"


def fourfold(*cells, **options):
    return gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=cells, **options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [  # From statsmodels' Table2x2 and cohens_kappa, and SciPy's exact interval of 30 in 52.
        ("lr_positive", (4.2857142857, 2.3585282348, 7.7876307214)),
        ("lr_negative", (0.34285714286, 0.20975179249, 0.56042915779)),
        ("odds_ratio", (12.5, 4.817415383, 32.434404671)),
        ("kappa", (0.551558753, 0.38654863806, 0.71656886794)),
        ("f1", (0.73170731707, 0.60339799246, 0.83226843607)),
    ],
)
def test_plain_rows_get_the_textbook_intervals(name, expected):
    found = fourfold(50, 10, 12, 30).interval(name)
    assert (found.value, found.low, found.high) == pytest.approx(expected, rel=1e-8)


def test_kappa_of_three_classes_has_statsmodels_interval():
    y, called = np.divmod(np.arange(9), 3)
    found = gd.confusion(y, called, counts=[30, 4, 3, 6, 25, 5, 2, 7, 40]).interval("kappa")
    assert (found.low, found.high) == pytest.approx((0.5539521002, 0.775854614))


def test_no_false_positive_gives_an_infinite_ratio_with_a_finite_lower_end():
    found = fourfold(50, 0, 10, 30).interval("lr_positive")
    assert found.value == found.high == np.inf
    assert 5 < found.low < 0.75 / 0.0711  # 0.0711 is the exact upper limit of 0 in 50


@pytest.mark.parametrize("name", NAMES)
def test_copies_of_a_row_in_one_cluster_add_no_precision(name):
    y, called = np.repeat(np.divmod(np.arange(4), 2), [500, 100, 120, 300], axis=1)
    once = gd.confusion(y, called).interval(name)
    copied = gd.confusion(y, called, counts=np.full(len(y), 9), cluster=np.arange(len(y)))
    found = copied.interval(name)
    assert 0.95 < (found.high - found.low) / (once.high - once.low) < 1.3


@pytest.mark.parametrize("name", NAMES)
def test_intervals_cover_with_15_events_in_150(name):
    shares = np.array([0.9 * 0.9, 0.9 * 0.1, 0.1 * 0.15, 0.1 * 0.85])
    truth = getattr(fourfold(1, 1, 1, 1, sample_weight=shares), name)
    tables = np.random.default_rng(0).multinomial(150, shares, 400)
    found = [fourfold(*cells).interval(name) for cells in tables]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.92


@pytest.mark.parametrize("name", NAMES)
def test_a_chosen_threshold_widens_the_interval_where_the_choice_flatters(name):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    curve = gd.roc(y, rng.normal(size=300) + y)
    chosen, fixed = (c.interval(name) for c in (curve.best(), curve.at(curve.best().threshold)))
    assert chosen.high > fixed.high if name == "lr_negative" else chosen.low < fixed.low


def test_a_list_of_measures_gives_one_table_of_their_intervals():
    table = gd.confusion([0, 0, 1, 1], [0, 1, 0, 1], counts=[50, 10, 10, 30])
    names = ["recall", "specificity", "lr_positive"]
    found = table.interval(names, 0.9)
    assert found.to_frame()["name"].tolist() == found.to_dict()["measures"] == names
    assert found.low.tolist() == [table.interval(name, 0.9).low for name in names]
    assert "90% interval: Clopper–Pearson; Simel's" in str(found)
    with pytest.raises(gd.InputError, match="one measure at a time"):
        gd.confusion(list("abc"), list("abc")).interval(names)
