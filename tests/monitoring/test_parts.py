"""Each part of `monitor` against a hand calculation, or against a call for each period."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import gpudisc as gd
from gpudisc.monitoring.flags import holm
from tests.monitoring.portfolios import portfolio

DESIGNS = [
    (),
    ("counts",),
    ("sample_weight",),
    ("cluster",),
    ("counts", "sample_weight", "cluster"),
]


@pytest.fixture(scope="module")
def book():
    frame, rng = portfolio(0, 700, 3), np.random.default_rng(1)
    return frame.assign(
        rival=-frame["rival"].round(1),
        counts=rng.integers(4, size=len(frame)),
        sample_weight=rng.uniform(0.5, 3, len(frame)),
        cluster=1000 * frame["period"] + rng.integers(200, size=len(frame)),
        region=rng.choice(["north", "south"], len(frame)),
    )


def monitored(frame, design=(), **options):
    options = {"probability": frame["probability"], "grade": frame["grade"]} | options
    options |= {name: frame[name] for name in design}
    scores, direction = frame[["score", "rival"]], {"rival": "lower"}
    return gd.monitor(frame["y"], scores, frame["period"], direction=direction, **options)


def assert_same(first, second, but=()):
    for part in "discrimination", "comparison", "calibration", "stability":
        frames = (getattr(one, part).to_frame() for one in (first, second))
        frames = (frame.drop(columns=list(but), errors="ignore") for frame in frames)
        pd.testing.assert_frame_equal(*frames, check_dtype=False, rtol=1e-7)


@pytest.mark.parametrize("design", DESIGNS, ids=" ".join)
def test_ranking_is_that_of_each_period_alone(book, design, backend):
    result = monitored(book, design, margin=0.01, level=0.9, backend=backend)
    both = {
        period: gd.compare(
            rows["y"],
            rows[["score", "rival"]],
            direction={"rival": "lower"},
            **{name: rows[name] for name in design},
        )
        for period, rows in book.groupby("period")
    }
    for row in result.discrimination.to_frame().to_dict("records"):
        curve = both[row["period"]].curves[row["score"]]
        for name in "auc", "gini", "ks":
            own = curve.interval(name, 0.9)
            found = [row[name + end] for end in ("", "_low", "_high")]
            assert found == approx([own.value, own.low, own.high])
        if row["period"]:
            test = gd.compare_unpaired(
                curve, both[0].curves[row["score"]], "greater", 0.01, level=0.9
            )
            found = [row[name] for name in ("change", "change_low", "change_high", "pvalue")]
            assert found == approx([test.difference, test.low, test.high, 1 - test.pvalue])
    for row in result.comparison.to_frame().itertuples():
        test = both[row.period].pair("score", "rival", level=0.9)
        assert row[-4:] == approx((test.difference, test.low, test.high, test.pvalue))


def delong(frame):
    """The AUC and its variance, from every pair of rows."""
    bad, good = (frame["score"][frame["y"] == k].to_numpy() for k in (1, 0))
    wins = bad[:, None] > good
    return wins.mean(), sum(wins.mean(k).var(ddof=1) / wins.shape[1 - k] for k in (0, 1))


def test_a_fall_is_tested_by_delongs_variances_against_the_pooled_reference():
    frame = portfolio(1, 8000, 3, noise={2: 0.1})
    (now, v), (then, w) = delong(frame[frame["period"] == 2]), delong(frame[frame["period"] < 2])
    found = gd.monitor(frame["y"], frame["score"], frame["period"], reference=[0, 1]).discrimination
    assert found["change"][2] == approx(now - then)
    assert stats.norm.ppf(found["pvalue"][2]) == approx((now - then) / np.sqrt(v + w), abs=0.03)
    assert np.isnan(found["pvalue"][:2]).all()


def test_borrowers_who_are_in_the_reference_too_make_the_test_a_paired_one():
    frame = portfolio(2, 6000, 1)
    both = gd.compare(frame["y"], frame[["rival", "score"]]).pair("rival", "score")
    y, borrower = np.tile(frame["y"], 2), np.tile(np.arange(6000), 2)
    scores, period = np.r_[frame["score"], frame["rival"]], np.repeat([1, 2], 6000)
    found = gd.monitor(y, scores, period, cluster=borrower).discrimination
    width = found["change_high"][1] - found["change_low"][1]
    assert width == approx(both.high - both.low, rel=0.05)


def test_jeffreys_test_is_the_beta_distribution_at_the_mean_probability(book):
    found = monitored(book).calibration.to_frame().set_index(["period", "grade"])
    cells = book.groupby(["period", "grade"])
    rows, bad, mean = cells.size(), cells["y"].sum(), cells["probability"].mean()
    assert found.index.equals(rows.index)
    assert (found["rows"].tolist(), found["positives"].tolist()) == (rows.tolist(), bad.tolist())
    assert found["expected"].to_numpy() == approx(mean.to_numpy())
    assert found["observed"].to_numpy() == approx((bad / rows).to_numpy())
    assert found["pvalue"].to_numpy() == approx(stats.beta.cdf(mean, bad + 0.5, rows - bad + 0.5))
    assert found["binomial_pvalue"].to_numpy() == approx(stats.binom.sf(bad - 1, rows, mean))


def test_a_flag_goes_by_the_binomial_tail():
    # One default in 100 rows at 0.1%: Jeffreys' p is 0.022, but its chance is 1 − 0.999¹⁰⁰.
    y, probability = np.arange(100) == 0, np.full(100, 0.001)
    found = gd.monitor(y, probability, np.zeros(100), probability=probability).calibration
    assert found["pvalue"][0] < 0.05 < found["binomial_pvalue"][0] == approx(1 - 0.999**100)
    assert not found["flagged"].any()


def test_without_grades_the_references_deciles_serve(book):
    found = monitored(book, grade=None).calibration.to_frame()
    edges = np.sort(book["probability"][:700])[69:-1:70]
    decile = 1 + np.searchsorted(edges, book["probability"])
    expected = book.groupby(["period", decile]).size()
    assert found.set_index(["period", "grade"])["rows"].to_dict() == expected.to_dict()
    assert found["rows"][:10].tolist() == [70] * 10


def test_the_stability_index_counts_an_empty_bin_as_half_a_row():
    counts = np.array([0, 5, 10, 10, 20, 20, 25, 30, 30, 50])
    score = np.r_[np.arange(100), np.repeat(np.arange(5, 100, 10), counts)]
    found = gd.monitor(np.arange(300) % 2, score, np.repeat([1, 2], [100, 200])).stability
    shares = np.maximum(counts, 0.5) / 200
    psi = ((shares - 0.1) * np.log(shares / 0.1)).sum()
    assert found["psi"] == approx([0, psi])
    assert found["pvalue"][1] == approx(stats.chi2.sf(psi / (1 / 100 + 1 / 200), 9))
    assert found["pearson_pvalue"][1] == approx(stats.chi2_contingency([counts, [10] * 10]).pvalue)
    assert found["flagged"].tolist() == [False, True]
    assert [found[k][1] for k in ("decile", "share", "reference_share")] == approx([10, 0.25, 0.1])


@pytest.mark.parametrize("usual", [0, 1])
def test_a_score_that_mostly_has_one_value_still_shows_drift(usual):
    rare = np.r_[np.arange(1000) < 50, np.arange(1000) < 400]
    found = gd.monitor(np.arange(2000) % 2, rare ^ bool(usual), np.repeat([1, 2], 1000)).stability
    assert found["psi"][1] == approx(0.35 * np.log(0.4 / 0.05) + 0.35 * np.log(0.95 / 0.6))


def test_a_small_drift_is_not_flagged_however_significant():
    frame = portfolio(0, 20_000, 2, shift={1: 0.15})
    found = gd.monitor(frame["y"], frame["score"], frame["period"]).stability
    assert found["pvalue"][1] < 1e-10
    assert not found["flagged"].any()


def test_holms_method_steps_down_and_counts_only_the_tests_that_were_made():
    pvalues = np.array([0.024, np.nan, 0.012, 0.016, 0.06])  # against 0.025, 0.0125, 0.0167, 0.05
    assert holm(pvalues, 0.95).tolist() == [True, False, True, True, False]
    assert not holm(np.array([0.03, 0.04]), 0.95).any()


def test_counts_are_repeated_rows(book):
    repeated = book.loc[book.index.repeat(book["counts"])]
    for options in {}, {"grade": None}:
        assert_same(monitored(book, ["counts"], **options), monitored(repeated, **options))


def test_the_scale_of_weights_changes_no_test(book):
    assert_same(
        monitored(book, sample_weight=np.full(len(book), 1e-3)),
        monitored(book),
        but=["rows", "positives"],
    )


def test_weights_act_through_the_variance_of_the_weighted_share(book):
    rows = book[(book["period"] == 0) & (book["grade"] == "D")]
    y, w = rows["y"], rows["sample_weight"]
    share, mean = np.average(y, weights=w), np.average(rows["probability"], weights=w)
    n = share * (1 - share) * w.sum() ** 2 / ((w * (y - share)) ** 2).sum()
    found = monitored(book, ["sample_weight"]).calibration.to_frame().iloc[3]
    assert found["pvalue"] == approx(stats.beta.cdf(mean, n * share + 0.5, n * (1 - share) + 0.5))


def test_copies_within_a_cluster_add_no_evidence():
    frame = portfolio(3, 3000, 2).assign(cluster=np.arange(6000))
    once, copied = monitored(frame), monitored(frame.loc[frame.index.repeat(4)], ["cluster"])
    for part in "discrimination", "comparison", "calibration", "stability":
        expected = getattr(once, part)["pvalue"]
        assert getattr(copied, part)["pvalue"] == approx(expected, abs=0.03, nan_ok=True)


@pytest.mark.parametrize("design", [(), ("counts", "sample_weight", "cluster")], ids=" ".join)
def test_each_segment_is_monitored_as_if_alone(book, design):
    book = book.assign(cluster=book["cluster"] % 1000)  # in several periods and segments
    together = monitored(book, design, by=book["region"], grade=None)
    for region, rows in book.groupby("region"):
        alone = monitored(rows, design, grade=None)
        for part in "discrimination", "comparison", "calibration", "stability", "baseline":
            found = getattr(together, part).to_frame()
            found = found[found.pop("region") == region].reset_index(drop=True)
            pd.testing.assert_frame_equal(found, getattr(alone, part).to_frame(), rtol=1e-7)
