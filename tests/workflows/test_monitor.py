"""`gpudisc monitor`."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import gpudisc as gd
from gpudisc.cli import run
from tests.monitoring.portfolios import portfolio

MONITOR = "monitor book.csv --target y --score score"


@pytest.fixture
def book(shell):
    frame = portfolio(0, 1000, 4, shift={3: 0.6})
    rng = np.random.default_rng(1)
    days = pd.to_timedelta(92 * frame["period"] + rng.integers(80, size=4000), "D")
    frame = frame.assign(opened=pd.Timestamp("2023-07-01") + days, points=-frame["rival"])
    frame = frame.assign(
        weight=rng.uniform(1, 2, 4000),
        n=rng.integers(1, 3, 4000),
        borrower=rng.integers(1500, size=4000),
        region=rng.choice(["N", "S"], 4000),
    )
    frame.to_csv("book.csv", index=False)
    return frame


def test_the_command_gives_what_the_call_does(shell, book):
    found = shell.json(
        f"{MONITOR},points --lower points --period period --reference 0,1 --probability "
        "probability --grade grade --by region --weights weight --counts n --cluster borrower "
        "--margin 0.01 --level 0.9"
    )
    expected = gd.monitor(
        book["y"],
        book[["score", "points"]],
        book["period"],
        direction={"points": "lower"},
        reference=[0, 1],
        **{name: book[name] for name in ("probability", "grade")},
        by=book["region"],
        sample_weight=book["weight"],
        counts=book["n"],
        cluster=book["borrower"],
        margin=0.01,
        level=0.9,
    )
    assert found["findings"] == expected.findings != []
    for part in "discrimination", "comparison", "calibration", "stability":
        pd.testing.assert_frame_equal(pd.DataFrame(found[part]), getattr(expected, part).to_frame())


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M+09:00", "%d/%m/%Y %H:%M", "%Y%m%d", "parquet"])
def test_dates_are_gathered_into_periods(shell, book, form):
    name = "book.parquet" if form == "parquet" else "book.csv"
    if form == "parquet":
        book["opened"] = book["opened"].dt.tz_localize("Asia/Tokyo")
        book[::-1].to_parquet(name, index=False)
    else:
        book[::-1].to_csv(name, index=False, date_format=form)
    found = shell.json(f"monitor {name} --target y --score score --period opened --every quarter")
    assert found["periods"] == ["2023-Q3", "2023-Q4", "2024-Q1", "2024-Q2"]
    assert [(flag["part"], flag["period"]) for flag in found["flags"]] == [("stability", "2024-Q2")]


def test_flags_set_the_exit_status_only_when_asked(shell, book, capsys):
    assert "drifted in 3" in shell.text(f"{MONITOR} --period period")
    assert run(shlex.split(f"{MONITOR} --period period --fail-on-flag --json")) == 3
    assert json.loads(capsys.readouterr().out)["flagged"] is True
    book[:3000].to_csv("book.csv", index=False)
    assert shell.text(f"{MONITOR} --period period --fail-on-flag").startswith("No findings")


@pytest.mark.parametrize("grade", ["", "--grade grade"])
def test_a_reference_file_needs_no_period_and_is_not_itself_monitored(shell, book, grade):
    options = f"--period period --probability probability {grade}"
    within = shell.json(f"{MONITOR} {options}")
    book[:1000][["y", "score", *["probability"] * (not grade)]].to_parquet("development.parquet")
    book[1000:].to_csv("book.csv", index=False)
    apart = shell.json(f"{MONITOR} {options} --reference-file development.parquet")
    assert (apart["periods"], apart["reference"]) == ([1, 2, 3], ["development.parquet"])
    assert apart["findings"] == within["findings"]
    for part in "discrimination", "calibration", "stability":
        later = pd.DataFrame(within[part]).query("period > 0").reset_index(drop=True)
        pd.testing.assert_frame_equal(pd.DataFrame(apart[part]), later)


@pytest.mark.parametrize("options", ["", "--drop-missing", "--reference-file old.csv"])
@pytest.mark.parametrize("labels", [[0, 1], ["no", "yes"]], ids=str)
def test_empty_outcomes_mark_a_period_that_has_not_matured(shell, book, labels, options):
    book["y"] = np.array(labels, object)[book["y"]]
    book[:1000].to_csv("old.csv", index=False)
    book.loc[3100:, "y"] = None
    book[::-1].to_csv("book.csv", index=False)
    found = shell.json(f"{MONITOR} --period period {options}")
    assert (found["unmatured"], found["classes"]) == ([3], labels)
    assert found["findings"][-1].startswith("3 has not matured: 900 of 1,000 outcomes")
    assert found["discrimination"]["auc"][-1] == approx(
        gd.auc(*book[2000:3000][["y", "score"]].T.values.tolist())
    )


def test_a_file_with_no_outcomes_yet_gets_stability(shell, book):
    book[:1000].to_csv("old.csv", index=False)
    book.assign(y=None).to_csv("book.csv", index=False)
    for options in "", "--reference-file old.csv":
        found = shell.json(f"{MONITOR} --period period {options} --report page.html")
        assert found["stability"]["flagged"] == [False, False, False, True]


def test_a_score_that_needs_lower_is_pointed_out(shell, book):
    assert "--lower is for scores" in " ".join(
        shell.json(f"{MONITOR},points --period period")["findings"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--period period --reference 7", '--reference names "7", but the periods are'),
        ("--period period --reference 0 --reference-file book.csv", "do not go together"),
        ("--period period --every month", "--every month needs dates"),
        ("--period opened --every week", '--every is "week"'),
        ("--period period --grade grade", "Give --probability too"),
        ("--period period --probability score", "--probability has"),
        ("--period period --lower points", "List it in both"),
        ("--period period --margin -1", "--margin is -1"),
        ("--period rival", "give --every month"),
        ("--period period --reference-file Default.csv --report Default.csv", "overwrite an input"),
    ],
)
def test_a_slip_is_refused_with_its_remedy(shell, book, options, message):
    assert message in shell.error(f"{MONITOR} {options}")
