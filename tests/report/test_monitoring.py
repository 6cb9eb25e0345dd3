"""The page of `monitor`."""

import base64
import io
import re

import numpy as np
import pandas as pd

import gpudisc as gd
from tests.monitoring.portfolios import portfolio
from tests.report.reading import HOSTILE, Page


def written(path, frame, **options):
    options = {"probability": frame["probability"], "grade": frame["grade"]} | options
    scores = options.pop("scores", frame[["score", "rival"]])
    result = gd.monitor(frame["y"], scores, frame["period"], **options)
    result.report(path := path / "page.html")
    return result, Page(path), path.read_text(encoding="utf-8")


def exported(text):
    links = re.findall(r'download="(\w+).csv" href="data:text/csv;base64,(.*?)"', text)
    return {name: pd.read_csv(io.BytesIO(base64.b64decode(data))) for name, data in links}


def test_findings_come_first_then_pictures_and_then_folded_tables_that_export(tmp_path):
    frame = portfolio(0, 3000, 4, shift={3: 0.6}, understated={2: "E"})
    result, page, text = written(tmp_path, frame)
    assert result.flagged
    assert page.text.index(" ".join(result.findings)) < page.text.index("Discrimination")
    assert list(page.pictures) == [
        *("Gini", "KS", "Lead over the champion", "Observed over expected", "Grades in 3"),
        "Population stability index",
    ]
    assert "<table" not in text[: text.index("<details")]
    assert "assume that defaults are independent" in page.text
    assert not re.search(r"<script|url\(|@import|https?://", text)
    tables = exported(text)
    assert len(tables) == 5
    for name, table in tables.items():
        pd.testing.assert_frame_equal(table, getattr(result, name).to_frame(), check_dtype=False)


def test_a_page_with_no_findings_says_so(tmp_path):
    frame = portfolio(0, 1000, 2)
    _, page, _ = written(tmp_path, frame, scores=frame["score"], probability=None, grade=None)
    assert page.text.startswith("No findings")
    assert list(page.pictures) == ["Gini", "KS", "Population stability index"]


def test_names_stay_text_in_the_page_and_in_a_spreadsheet(tmp_path):
    frame = portfolio(0, 1000, 2, shift={1: 1})
    frame["grade"] = np.where(frame["grade"] < "D", "=1+1", HOSTILE[2])
    scores = {HOSTILE[0]: frame["score"], HOSTILE[1]: frame["rival"]}
    _, page, text = written(tmp_path, frame, scores=scores, by={"@by": ["<b>x</b>"] * 2000})
    assert not page.tags & {"script", "b"}
    assert f'"{HOSTILE[0]}" drifted' in page.text
    calibration = exported(text)["calibration"]
    assert (calibration.columns[0], calibration["grade"].max()) == ("'@by", "'=1+1")


def test_many_segments_with_gaps_fit_in_three_megabytes(tmp_path):
    frame = portfolio(0, 300, 12)
    frame = frame.assign(y=frame["y"].mask(frame["period"] == 11))
    by = np.random.default_rng(0).integers(8, size=len(frame)) + (frame["period"] > 5)
    _, page, text = written(tmp_path, frame, by=by.to_numpy(), scores=frame["score"])
    assert len(text.encode()) < 3_000_000
    assert "Of 9 segments, the 6 with the most flags are drawn" in page.text
