"""Periods of every kind, and those that are unmatured, empty or of one class."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import gpudisc as gd
from tests.monitoring.portfolios import portfolio

Y, SCORE = [0, 1, 0, 1], [1, 2, 3, 4]


def periods_of(column, **options):
    """The periods of a portfolio that has four rows for each entry of `column`."""
    y, score, rows = Y * len(column), SCORE * len(column), np.arange(len(column)).repeat(4)
    period = [column[row] for row in rows] if isinstance(column, list) else column.take(rows)
    return gd.monitor(y, score, period, **options)


@pytest.mark.parametrize(
    "ordered",
    [
        [9, 10, 11],
        ["9", "10", "11"],
        ["2023-Q4", "2024-Q1", "2024-Q2"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["2024-9", "2024-10", "2025-1"],
        ["Nov 2023", "Feb 2024", "Apr 2024"],
        ["31/12/2023", "31/01/2024", "29/02/2024"],
        [datetime.date(2023, 12, 1), datetime.date(2024, 1, 1), datetime.date(2024, 2, 1)],
    ],
    ids=str,
)
def test_periods_are_in_the_order_of_time_and_the_first_is_the_reference(ordered):
    result = periods_of([ordered[k] for k in (2, 0, 1)])
    assert result.periods.tolist() == result.discrimination["period"].tolist() == ordered
    assert result.reference.tolist() == ordered[:1]


def test_ordered_categories_keep_their_order():
    seasons = ["spring", "summer", "autumn"]
    assert periods_of(pd.Categorical(seasons[::-1], seasons, True)).periods.tolist() == seasons


def test_a_reference_with_a_name_of_its_own_comes_first():
    result = periods_of(["2024-Q2", "development", "2024-Q1"], reference="development")
    assert result.periods.tolist() == ["development", "2024-Q1", "2024-Q2"]


def test_names_with_no_order_take_that_of_the_rows_with_a_warning():
    with pytest.warns(UserWarning, match="that of the rows"):
        assert periods_of(["train", "test", "live"]).periods.tolist() == ["train", "test", "live"]


DATES = pd.Series(pd.to_datetime(["2024-04-01 00:30", "2023-12-31 23:30", "2024-02-13 12:00"]))


@pytest.mark.parametrize(
    "dates",
    [
        DATES,
        DATES.to_numpy(),
        DATES.dt.tz_localize("Asia/Tokyo"),
        DATES.dt.date,
        DATES.dt.to_period("M"),
        DATES.dt.strftime("%Y-%m-%d %H:%M"),
        DATES.dt.strftime("%d.%m.%Y"),
        DATES.dt.strftime("%Y%m%d").astype(int),
        pa.array(DATES),
        pa.array(DATES.dt.tz_localize("Asia/Tokyo")),
    ],
    ids=lambda dates: str(getattr(dates, "dtype", None) or dates.type),
)
def test_dates_are_gathered_by_their_own_calendar(dates):
    if isinstance(dates, pd.Series):
        dates = dates.array
    assert periods_of(dates, every="month").periods.tolist() == ["2023-12", "2024-02", "2024-04"]
    assert periods_of(dates, every="quarter").periods.tolist() == ["2023-Q4", "2024-Q1", "2024-Q2"]
    assert periods_of(dates, every="year", reference=2024).reference.tolist() == ["2024"]


@pytest.mark.parametrize(
    "periods",
    [
        ["2023-Q3", "2023-Q4", "2024-Q1"],
        [202311, 202312, 202401],
        ["Nov 2023", "Dec 2023", "Jan 2024"],
    ],
)
def test_a_year_stands_for_its_periods_in_the_reference(periods):
    assert periods_of(periods, reference=2023).reference.tolist() == periods[:2]


def test_many_dates_that_are_not_gathered_get_a_warning():
    days = pd.date_range("2024-01-01", periods=200)
    with pytest.warns(UserWarning, match='every="month" gathers them'):
        gd.monitor(np.arange(200) % 2, np.arange(200), days)


def test_polars_dates_are_gathered_too():
    for dates in DATES, DATES.dt.tz_localize("Asia/Tokyo"), DATES.dt.date:
        period = pl.Series(dates.repeat(4))
        found = gd.monitor(Y * 3, SCORE * 3, period, every="quarter").periods
        assert found.tolist() == ["2023-Q4", "2024-Q1", "2024-Q2"]


@pytest.mark.parametrize(
    "reference", ["2024-02-01", datetime.date(2024, 2, 1), pd.Timestamp("2024-02")]
)
def test_a_date_names_the_reference_in_any_form(reference):
    result = periods_of(pd.to_datetime(["2024-01-01", "2024-02-01"]), reference=reference)
    assert result.reference == np.datetime64("2024-02-01")


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (["01/02/2024", "01/03/2024"], {"every": "month"}, "read in two ways"),
        ([1, 2], {"every": "month"}, "needs dates"),
        (["2024-01", "2024-02"], {"every": "week"}, "The choices are"),
        ([1, 2], {"reference": [3]}, "names 3, but the periods are"),
        ([1, 2], {"reference": []}, "is empty"),
        ([1, 2], {"grade": list("AABBAABB")}, "Give probability= too"),
        ([1, 2], {"probability": SCORE * 2}, "lie in \\[0, 1\\]"),
        ([1, 2], {"margin": -0.1}, "zero or more"),
        ([1], {"grade": [None, *"ABC"], "probability": Y}, "grade has 1 missing"),
        ([1, np.nan], {}, "period has 4 missing"),
        (list(range(2001)), {}, 'give every="month"'),
    ],
)
def test_bad_input_is_refused_with_its_cause(column, options, message):
    with pytest.raises(gd.InputError, match=message):
        periods_of(column, **options)


def monitored(frame, y=None, **options):
    options |= {"probability": frame["probability"]}
    y = frame["y"] if y is None else y
    return gd.monitor(y, frame[["score", "rival"]], frame["period"], **options)


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y,
        lambda y: y.astype("Int8"),
        lambda y: y.astype("boolean"),
        lambda y: y.map({0: "no", 1: "yes"}),
        lambda y: y.map({0: "no", 1: "yes"}).tolist(),
        lambda y: pl.Series(y.astype("Int8")),
        lambda y: pl.Series(y),
        lambda y: np.ma.masked_invalid(y.to_numpy()),
        lambda y: pa.array(y.astype("boolean")),
    ],
)
def test_a_period_with_missing_outcomes_gets_stability_only(convert):
    frame = portfolio(0, 400, 3)
    whole = monitored(frame)
    result = monitored(frame, convert(frame["y"].where(frame.index < 1100)))
    assert result.unmatured.tolist() == [2]
    assert result.findings == [
        "2 has not matured: 100 of 400 outcomes are missing, so only stability is assessed there."
    ]
    assert result.stability["psi"] == approx(whole.stability["psi"])
    assert result.discrimination["auc"] == approx(whole.discrimination["auc"][:4])
    assert set(result.calibration["period"]) == set(result.comparison["period"]) == {0, 1}
    assert not result.flagged


FAULTS = {
    "no positives": lambda f, rows: f.assign(y=f["y"].mask(rows, 0)),
    "no negatives": lambda f, rows: f.assign(y=f["y"].mask(rows, 1)),
    "one positive": lambda f, rows: f.assign(y=f["y"].mask(rows, 1 * (f.index % 300 == 0))),
    "one row": lambda f, rows: f[~rows | (f.index % 300 == 0)],
    "no weight": lambda f, rows: f.assign(weight=1.0 * ~(rows & (f.index > 0))),
    "one cluster": lambda f, rows: f.assign(cluster=f["cluster"].mask(rows, -1 - f["period"])),
    "unmatured": lambda f, rows: f.assign(y=f["y"].mask(rows)),
}


@pytest.mark.parametrize("where", [[0], [1], [0, 1, 2]], ids=["reference", "later", "all"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_period_that_cannot_be_assessed_is_named_and_ends_no_run(fault, where, backend):
    frame = portfolio(0, 300, 3).assign(weight=1.0, cluster=np.arange(900) // 2)
    frame = FAULTS[fault](frame, frame["period"].isin(where))
    if fault == "no weight":
        frame.loc[len(frame) - 1, "weight"] = 1.0
    designs = [{}] * (fault not in ("no weight", "one cluster"))
    for design in [*designs, {"sample_weight": frame["weight"], "cluster": frame["cluster"]}]:
        for options in {"grade": frame["grade"]}, {"by": frame["grade"] < "C"}:
            result = monitored(frame, backend=backend, **design, **options)
            assert any("not tested" in one or "not matured" in one for one in result.findings)
            assert not result.discrimination["flagged"].any()
            assert result.periods.tolist() == [0, 1, 2]
            assert str(result).splitlines()[0] != "No findings"


def test_a_segment_that_the_reference_lacks_is_named():
    frame = portfolio(0, 500, 2)
    result = monitored(frame, by={"product": np.where(frame.index < 800, "old", "new")})
    assert "The reference for product new has no rows" in " ".join(result.findings)
    assert np.isnan(result.stability["psi"][result.stability["product"] == "new"]).all()


def test_the_result_pickles_and_becomes_data_and_frames():
    frame = portfolio(0, 300, 3, shift={2: 1})
    result = pickle.loads(pickle.dumps(monitored(frame, by={"score": frame["grade"] < "C"})))
    assert json.loads(json.dumps(result.to_dict()))["flagged"] is True
    assert result.to_frame().columns[:3].tolist() == ["by_score", "period", "score"]
    alone = gd.monitor(frame["y"], frame["score"], frame["period"])
    for one in result, alone, alone.comparison, alone.calibration, result.calibration:
        assert "<table>" in one._repr_html_()
        assert len({len(one.to_frame(kind)) for kind in ("pandas", "polars", "pyarrow")}) == 1
