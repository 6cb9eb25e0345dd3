"""`roc_table` gives for each group what `roc` gives for its rows."""

import datetime
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd

ALL = "gini", "ks", "average_precision"
FIGURES = ["n_negative", "n_positive", "auc", "auc_low", "auc_high", "auc_se", *ALL]
ZONED = pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))

pytestmark = pytest.mark.filterwarnings("ignore:.*NaN:RuntimeWarning")


def portfolio(rows=400, groups=6, seed=0, digits=1):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.4
    y[:2] = False, True
    scores = {"a": (rng.normal(size=rows) + y).round(digits), "b": rng.integers(5, size=rows) - y}
    options = {
        "sample_weight": rng.lognormal(size=rows) * (rng.random(rows) < 0.9),
        "counts": rng.integers(4, size=rows),
        "cluster": rng.integers(rows // 4 + 2, size=rows),
    }
    options["sample_weight"][:2] = options["counts"][:2] = 1
    options["cluster"][:2] = 0, 1
    return y, scores, (groups * rng.random(rows) ** 2).astype(int), options


def of_one_curve(y, score, **options):
    weight = options.get("counts", 1) * (options.get("sample_weight", np.ones(len(y))) > 0)
    sizes = [weight[~y].sum(), weight[y].sum()]
    if not all(sizes):
        return [*sizes, *[np.nan] * 7]
    alone = "cluster" in options and len(set(options["cluster"][weight > 0])) < 2
    curve = gd.roc(y, score, backend="numpy", **options | ({"cluster": None} if alone else {}))
    interval = curve.interval(level=0.9)
    ends = [np.nan] * 3 if alone else [interval.low, interval.high, curve.delong().se]
    return [*sizes, curve.auc, *ends, *(getattr(curve, name) for name in ALL)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(4, 200),
    groups=st.sampled_from([1, 3, 12]),
    digits=st.sampled_from([0, 1, 8]),
    names=st.sets(st.sampled_from(["sample_weight", "counts", "cluster"])),
)
def test_each_group_equals_roc_on_its_rows(backend, seed, rows, groups, digits, names):
    y, scores, by, options = portfolio(rows, groups, seed, digits)
    options = {name: options[name] for name in names}
    direction = {"a": "higher", "b": "lower"}
    how = {"statistics": ALL, "level": 0.9, "direction": direction, "backend": backend}
    table = gd.roc_table(y, scores, by, **how, **options)
    assert table["group"].tolist() == np.unique(by).repeat(2).tolist()
    assert table["score"].tolist() == ["a", "b"] * len(np.unique(by))
    for row, (group, name) in enumerate(zip(table["group"], table["score"], strict=True)):
        own = {key: values[by == group] for key, values in options.items()}
        y_own, score = y[by == group], scores[name][by == group]
        expected = of_one_curve(y_own, score, direction=direction[name], **own)
        found = [table[column][row] for column in FIGURES]
        assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def test_a_group_of_nearly_all_rows_beside_thousands_of_small_ones(real_backend):
    y, scores, by, _ = portfolio(200_000, 3000, digits=3)
    by[np.arange(len(by)) % 10 > 0] = 7
    table = gd.roc_table(y, scores["a"], by, statistics=ALL, level=0.9, backend=real_backend)
    for row in 0, 7, 8, 100:
        own = by == table["group"][row]
        expected = of_one_curve(y[own], scores["a"][own])
        assert_allclose([table[column][row] for column in FIGURES], expected, rtol=1e-9)


def test_groups_of_one_class_have_nan_and_one_warning():
    y, by = [0, 0, 1, 1, 0, 0, 1, 0, 1], list("aaaabbcdd")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = gd.roc_table(y, {"s": [1, 3, 2, 4, 1, 2, 1, 1, 2], "t": range(9)}, by)
    (message,) = (str(one.message) for one in caught)
    assert "2 of 4 groups have rows of only one class" in message and '"b"' in message
    assert "1 of 4 groups has fewer than two rows of a class" in message
    assert_array_equal(table["auc"][::2], [0.75, np.nan, np.nan, 1])
    assert table["n_negative"][::2].tolist() == [2, 2, 0, 1]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table, None])
def test_several_keys_are_sorted_in_turn(make):
    y, scores, by, _ = portfolio()
    keys = {"region": np.array(["south", "north"])[by % 2], "year": 2024 - by // 2}
    by = make(keys) if make else [pd.Series(values, name=name) for name, values in keys.items()]
    frame = gd.roc_table(y, (make or dict)(scores), by).to_frame()
    assert list(frame) == ["region", "year", "score", *FIGURES[:6]]
    rows = pd.DataFrame({**keys, **scores, "y": y}).groupby(["region", "year"])
    expected = [[*key, name, gd.auc(own.y, own[name])] for key, own in rows for name in "ab"]
    assert frame[["region", "year", "score", "auc"]].to_numpy().tolist() == expected


def test_series_give_their_names_and_ordered_categories_their_order():
    y, scores, by, _ = portfolio(groups=3)
    months = np.array(["Jan", "Feb", "Mar"])
    for column in (
        pd.Series(pd.Categorical(months[by], [*months, "Apr"], ordered=True), name="month"),
        pl.Series("month", months[by], pl.Enum(months.tolist())),
    ):
        table = gd.roc_table(y, pd.Series(scores["a"], name="model"), column)
        assert table["month"].tolist() == months.tolist()
        assert table["score"].tolist() == ["model"] * 3
        assert table["auc"][1] == gd.auc(y[by == 1], scores["a"][by == 1])


def test_without_groups_there_is_a_row_for_each_column(backend):
    y, scores, _, _ = portfolio()
    table = gd.roc_table(y, np.column_stack(list(scores.values())), backend=backend)
    assert list(table.to_dict()) == ["score", *FIGURES[:6]]
    assert table["score"].tolist() == [0, 1]
    assert_allclose(table["auc_se"], [gd.roc(y, s).delong().se for s in scores.values()])


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize(
    "keys",
    [
        np.array(["2024-01", "2024-02"], "datetime64[M]"),
        pd.to_datetime(["2024-01-01", "2024-02-01"]).as_unit("ns").to_numpy(),
        pd.to_datetime(["2024-01-01", "2024-02-01"], utc=True),
        pd.period_range("2024-01", periods=2, freq="M"),
        np.array([datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)]),
    ],
)
def test_dates_of_every_kind_reach_every_frame(kind, keys):
    y, scores, by, _ = portfolio(groups=2)
    table = gd.roc_table(y, scores["a"], keys[by])
    assert str(list(table.to_frame(kind)["group"])[1]).startswith("2024-02")
    assert str(table.to_dict()["group"][1]).startswith("2024-02")
    assert str(table).splitlines()[2].startswith("2024-02")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"by": [1.0, 1, np.nan, 2]}, "by has 1 missing.*row 2"),
        ({"by": {"a": [1] * 4, "b": ["x", None, "y", "y"]}}, r'by\["b"\] has 1 missing.*row 1'),
        ({"by": [1, 2]}, "by has 2 values for 4 rows"),
        ({"by": "month"}, "the column itself"),
        ({"by": {"score": [1] * 4}}, "Rename it"),
        ({"scores": {"a": [1, 2, 3, 4], "b": [1, 2, 3, np.nan]}}, 'score "b" has 1 missing.*row 3'),
        ({"scores": [1, np.nan, 3, 4], "counts": [1, 0, 1, 1]}, "scores has 1 missing.*row 1"),
        ({"statistics": ["auc", "f1"]}, '"f1". The choices'),
        ({"by": [0, 1, 0, 1], "sample_weight": [1, 1e-200, 1, 1e-200]}, "Rescale that group"),
        ({"level": 95}, "between 0 and 1"),
        ({"y": [0, 0, 0, 0]}, "only one class"),
    ],
)
def test_bad_input_is_refused_with_its_place(change, message):
    with pytest.raises(gd.InputError, match=message):
        gd.roc_table(**{"y": [0, 0, 1, 1], "scores": [1, 3, 2, 4]} | change)


def test_the_mean_weighs_groups_by_rows_equally_or_by_pairs():
    y = [0, 0, 1, 1, 0, 0, 0, 0, 1, 1, 1]
    table = gd.roc_table(y, [1, 3, 2, 4, 1, 2, 3, 4, 5, 6, 1], list("aaaabbbbbbc"))
    means = [table.mean(weights).value for weights in ("rows", "equal", "pairs")]
    assert_allclose(means, [(4 * 0.75 + 6) / 10, 1.75 / 2, (4 * 0.75 + 8) / 12])
    assert table.mean().se == pytest.approx(0.4 * gd.roc(y[:4], [1, 3, 2, 4]).delong().se)


@pytest.mark.parametrize("names", [[], ["cluster"], ["cluster", "sample_weight", "counts"]])
def test_the_mean_of_one_group_is_that_groups_row(names):
    y, scores, _, options = portfolio()
    table = gd.roc_table(y, scores, **{name: options[name] for name in names})
    mean = table.mean()
    assert mean.scores == ("a", "b")
    assert_allclose([mean.value, mean.low, mean.high, mean.se], [table[c] for c in FIGURES[2:6]])


@pytest.mark.parametrize("design", ["small groups", "crossed clusters", "clusters are groups"])
def test_the_standard_error_of_the_mean_is_its_spread_over_samples(design):
    rng, means = np.random.default_rng(0), []
    by, crossed = np.divmod(np.arange(600), 6 if design == "small groups" else 30)
    cluster = {"small groups": None, "crossed clusters": crossed, "clusters are groups": by}[design]
    for _ in range(300):
        y = rng.random(600) < 0.3
        effect = 1 if cluster is None else rng.normal(1, 1, size=30)[cluster]
        means.append(gd.roc_table(y, rng.normal(size=600) + y * effect, by, cluster=cluster).mean())
    spread = np.std([mean.value for mean in means])
    assert 0.85 < np.mean([mean.se for mean in means]) / spread < 1.2


def test_a_long_table_prints_short_and_pickles():
    y, scores, by, _ = portfolio(4000, 200)
    table = gd.roc_table(y, scores, by + 2000)
    lines = str(table).splitlines()
    assert len(lines) < 30 and lines[1].startswith("2000 ") and f"of {len(table)} rows" in lines[-2]
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(table)).to_frame(), table.to_frame())


def test_the_plot_has_a_line_for_each_group_or_a_histogram_of_very_many():
    y, scores, by, _ = portfolio()
    table = gd.roc_table(y, scores, np.char.add("$", by.astype(str)), statistics=ALL)
    ax = table.plot(Figure().add_subplot(), statistic="gini")
    assert_array_equal(ax.lines[1].get_xdata(), table["gini"][1::2])
    assert ax.get_yticklabels()[2].get_text() == r"\$2"
    y, scores, by, _ = portfolio(20_000, 1500)
    table = gd.roc_table(y, scores["a"], by)
    (steps,) = table.plot(Figure().add_subplot()).patches
    assert steps.get_data().values.sum() == np.isfinite(table["auc"]).sum()


def test_long_columns_without_groups_equal_their_curves(real_backend):
    y, scores, _, _ = portfolio(140_000, digits=3)
    matrix, direction = np.column_stack(list(scores.values())), {1: "lower"}
    table = gd.roc_table(y, matrix, level=0.9, direction=direction, backend=real_backend)
    for row, way in enumerate(["higher", "lower"]):
        expected = of_one_curve(y, matrix[:, row], direction=way)
        assert_allclose([table[column][row] for column in FIGURES[:6]], expected[:6], rtol=1e-9)
    matrix[77, 1] = np.nan
    with pytest.raises(gd.InputError, match=r"score 1 has 1 missing.*row 77"):
        gd.auc(y, matrix, backend=real_backend)


@pytest.mark.parametrize(
    "column",
    [pd.Series, pl.Series, pa.array, lambda times: pd.Series(pa.array(times), dtype=ZONED)],
    ids=["pandas", "polars", "arrow", "arrow in pandas"],
)
def test_times_keep_their_zone_so_that_a_month_keeps_its_name(column):
    months = pd.to_datetime(["2024-02-01", "2024-01-01"]).tz_localize("Asia/Tokyo")
    times = list(months.repeat(4).to_pydatetime())
    table = gd.roc_table([0, 0, 1, 1] * 2, range(8), {"month": column(times)})
    assert table.to_frame().month.tolist() == sorted(months)
    assert table.to_frame("polars")["month"].dt.month().to_list() == [1, 2]
    assert "2024-01-01 00:00:00+09:00" in str(table)


@pytest.mark.parametrize(
    ("keys", "first"),
    [
        (np.array(["2024-01-31", "2024-02-29"], "M8[D]"), "2024-01-31"),
        (pd.to_datetime(["2024-01-31", "2024-02-29"]), "2024-01-31 00:00:00"),
        (pd.period_range("2024-01", periods=2, freq="M"), "2024-01"),
        (pd.cut([1, 2], [0, 1, 2]), "(0, 1]"),
        (np.array([7, 8], object), 7),
    ],
)
def test_a_table_with_any_keys_can_be_written_as_json(keys, first):
    table = gd.roc_table([0, 0, 1, 1] * 2, range(8), keys.repeat(4))
    assert json.loads(json.dumps(table.to_dict()))["group"][0] == first
