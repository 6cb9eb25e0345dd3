"""Planted faults are found and named, and stable portfolios are left in peace."""

import re

import numpy as np
import pytest
from scipy.stats import binom

import gpudisc as gd
from tests.monitoring.portfolios import portfolio

PARTS = "discrimination", "calibration", "stability"


def monitored(frame, **options):
    calibration = {"probability": frame["probability"], "grade": frame["grade"]}
    return gd.monitor(frame["y"], frame["score"], 2020 + frame["period"], **calibration | options)


def flags(result):
    return [(flag["part"], flag["period"], flag.get("grade")) for flag in result.to_dict()["flags"]]


def test_a_fall_is_found_and_named_with_its_size():
    frame = portfolio(0, 50_000, 4, noise={2: 0.27})
    result = monitored(frame)
    assert flags(result) == [("discrimination", 2022, None)]
    then, now = (gd.auc(r["y"], r["score"]) for k, r in frame.groupby("period") if k in (0, 2))
    assert 0.02 < then - now < 0.04
    (finding,) = result.findings
    size = rf"fell by {then - now:.3f} \(95% interval 0.0\d\d to 0.0\d\d\) in 2022"
    assert re.match(f'The AUC of "score" {size}: from {then:.3f} .* to {now:.3f}', finding)
    assert not monitored(frame, margin=0.04).flagged


def test_a_drift_is_found_and_named():
    result = monitored(portfolio(0, 5000, 4, shift={3: 0.5}))
    assert flags(result) == [("stability", 2023, None)]
    assert re.search(r"drifted in 2023: .* is 0.2\d\d \(95% interval", result.findings[0])


def test_a_miscalibrated_grade_is_found_and_named():
    result = monitored(portfolio(0, 5000, 4, understated={1: "D"}))
    assert [flag for flag in flags(result) if flag[0] == "calibration"] == [
        ("calibration", 2021, "D")
    ]
    assert "Grade D had more positives than predicted in 2021: " in " ".join(result.findings)


def test_the_worst_finding_comes_first():
    result = monitored(portfolio(0, 20_000, 5, noise={1: 0.35, 3: 0.8}, shift={2: 0.4, 4: 0.8}))
    periods = [re.search(r"in (202\d)", finding)[1] for finding in result.findings]
    assert periods == ["2023", "2024", "2021", "2022"]


def test_many_flags_of_one_grade_share_a_sentence_that_names_every_period():
    frame = portfolio(0, 5000, 5, understated=dict.fromkeys(range(5), "D"))
    (finding,) = monitored(frame).findings
    assert sorted(re.findall(r"202\d", finding)) == ["2020", "2021", "2022", "2023", "2024"]


def test_a_finding_names_its_segment():
    north, south = portfolio(0, 5000, 2), portfolio(1, 5000, 2, shift={1: 0.6})
    columns = {name: np.r_[north[name], south[name]] for name in north}
    result = monitored(columns, by={"region": np.repeat(["N", "S"], 10_000)})
    assert result.stability["flagged"].tolist() == [False, False, False, True]
    assert "drifted in 2021 for region S" in " ".join(result.findings)


def test_a_score_in_the_wrong_direction_is_pointed_out():
    frame = portfolio(0, 2000, 2)
    assert 'direction="lower"' in monitored(frame.assign(score=-frame["score"])).findings[0]


def test_a_stable_portfolio_has_no_findings():
    result = monitored(portfolio(0))
    assert (result.findings, result.flagged) == ([], False)
    assert str(result).startswith("No findings")


@pytest.mark.parametrize(
    ("rows", "design"), [(100, ""), (600, ""), (400, "weights"), (200, "clusters")]
)
def test_a_stable_portfolio_seldom_raises_a_flag(rows, design):
    runs, raised = 60, np.zeros(len(PARTS))
    for seed in range(runs):
        frame, options = portfolio(seed, rows), {}
        if design == "weights":
            options["sample_weight"] = np.random.default_rng([seed, 1]).lognormal(size=len(frame))
        if design == "clusters":
            frame = frame.loc[frame.index.repeat(3)]
            options["cluster"] = frame.index
        result = monitored(frame, backend="numpy", **options)
        raised += [getattr(result, part)["flagged"].any() for part in PARTS]
    assert raised.max() <= binom.ppf(0.97, runs, 0.05)
