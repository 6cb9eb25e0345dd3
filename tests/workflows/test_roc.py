"""`gpudisc roc` gives pROC's figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from tests.data import REFERENCE, dataset

PIMA = REFERENCE["pima"]
ROC = "roc Pima.csv --target type --bootstrap 0"


def test_two_scores_and_their_paired_test(shell, backend):
    found = shell.json(f"{ROC} --score glu,bmi --backend {backend}")
    for name in "glu", "bmi":
        assert found["scores"][name]["delong_auc"]["low"] == pytest.approx(
            PIMA[name]["low"], abs=1e-8
        )
        assert "confusion" not in found["scores"][name]
    assert found["pairs"][0]["delong_pvalue"] == pytest.approx(PIMA["glu_vs_bmi"]["pvalue"])


def test_a_threshold_is_in_the_scores_own_units_in_either_direction(shell):
    dataset("Pima.te").assign(credit=lambda d: -d.glu).to_csv("Pima.csv")
    expected = PIMA["glu_at_threshold_140"]
    for options in "--score glu --threshold 140", "--score credit --lower credit --threshold -140":
        (found,) = shell.json(f"{ROC} {options}")["scores"].values()
        assert found["auc"]["value"] == pytest.approx(PIMA["glu"]["auc"])
        for rate in "sensitivity", "specificity":
            assert found["confusion"][rate] == pytest.approx(expected[rate])
    assert "give --lower credit" in shell.text(f"{ROC} --score credit")


def test_each_segment_is_assessed_or_says_why_not(shell):
    pima = dataset("Pima.te").assign(w=lambda d: 1 + d.index % 3, site=lambda d: d.index // 4)
    pima.to_csv("Pima.csv")
    line = f"{ROC} --score glu,bmi --by npreg --weights w --cluster site --threshold 140"
    segments = shell.json(line)["segments"]
    assert list(segments) == [str(value) for value in sorted(set(pima.npreg))]
    rows = pima[pima.npreg == 1]
    expected = gd.roc(rows.type, rows.glu, sample_weight=rows.w, cluster=rows.site).interval()
    assert segments["1"]["scores"]["glu"]["auc"]["low"] == pytest.approx(expected.low)
    assert segments["12"]["scores"]["glu"]["auc"]["low"] is None  # it has one positive
    assert "npreg 17 was not assessed" in shell.text(line)


def payments(rows, shops):
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.4
    columns = {"y": y, "a": rng.normal(size=rows) + y, "b": rng.normal(size=rows) - y}
    months = rng.choice(["Jan 2024", "Feb 2024", "Dec 2023"], rows)
    return pd.DataFrame(columns | {"month": months, "shop": rng.integers(shops, size=rows)})


@pytest.mark.filterwarnings("ignore:.*NaN")
@pytest.mark.parametrize("name", ["auc.csv", "auc.parquet"])
def test_the_table_of_several_columns_is_written_in_the_order_of_time(shell, name):
    rows = payments(300, 12)
    rows.to_parquet("a.parquet")
    line = f"roc a.parquet --target y --score a,b --lower b --by month,shop --output {name}"
    assert f"The table is in {name}." in shell.text(line)
    found = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(name)
    months = pd.Categorical(rows.month, ["Dec 2023", "Jan 2024", "Feb 2024"], ordered=True)
    by, statistics = {"month": months, "shop": rows.shop}, ["gini", "ks", "average_precision"]
    expected = gd.roc_table(
        rows.y, rows[["a", "b"]], by, statistics=statistics, direction={"b": "lower"}
    )
    pd.testing.assert_frame_equal(found, expected.to_frame(), check_dtype=False)
    assert found.auc_se.isna().any() and b"nan" not in Path(name).read_bytes().split(b",")


def test_without_segments_the_table_has_a_row_for_each_score(shell):
    shell.text(f"{ROC} --score glu,bmi --output auc.csv")
    assert pd.read_csv("auc.csv").score.tolist() == ["glu", "bmi"]


def test_thousands_of_segments_print_short_and_all_reach_the_json(shell):
    rows = payments(12_000, 1500)
    rows.to_csv("a.csv")
    line = "roc a.csv --target y --score a,b --by shop --bootstrap 0"
    shown = shell.text(f"{line} --report a.html")
    assert len(shown.splitlines()) < 100 and f"last 10 of {rows.shop.nunique():,}" in shown
    assert "Paired tests by shop" in shown and "segments were not assessed" in shown
    assert Path("a.html").stat().st_size < 2e6
    everything = shell.json(line)
    assert "Past 1,000 segments" in " ".join(everything["notes"])
    shop = rows[rows.shop.between(100, 1000)].shop.mode()[0]  # at neither end
    segments, own = everything["segments"], rows[rows.shop == shop]
    assert len(segments) == rows.shop.nunique()
    segment = segments[str(shop)]
    assert (segment["rows"], segment["positives"]) == (len(own), own.y.sum())
    found, curve = segment["scores"]["a"], gd.roc(own.y, own.a)
    assert found["auc"]["low"] == pytest.approx(curve.interval().low)
    assert found["delong_auc"]["low"] == pytest.approx(curve.delong().low)


def test_every_segment_that_is_shown_has_its_paired_test(shell):
    rows = payments(4000, 70)
    rows.to_csv("a.csv")
    line = "roc a.csv --target y --score a,b --by shop --bootstrap 0"
    gaps = [gd.auc(own.y, own.a) - gd.auc(own.y, own.b) for _, own in rows.groupby("shop")]
    printed = shell.text(line).split("Paired tests by shop")[1]
    assert all(f"{gap:.4f}" in printed for gap in gaps[:10] + gaps[-10:])
    shell.text(f"{line} --report a.html")
    page = Path("a.html").read_text()
    assert all(f"{gap:.4f}" in page for gap in gaps)


def test_few_segments_each_have_their_tests_and_bootstrap(shell):
    rows = payments(300, 2)
    rows.to_csv("a.csv")
    segment = shell.json("roc a.csv --target y --score a,b --by month --by shop")["segments"]
    own, found = rows[(rows.month == "Feb 2024") & (rows.shop == 1)], segment["Feb 2024, 1"]
    test = gd.compare(own.y, own[["a", "b"]]).pair("a", "b")
    assert found["pairs"][0]["pvalue"] == pytest.approx(test.pvalue)
    assert "bootstrap_auc" in found["scores"]["a"]


def test_keys_stay_distinct_and_stay_text(shell):
    keys = {"p": ["a, b", "a", "=1+1"] * 4, "score": ["c", "b, c", "c"] * 4}
    pd.DataFrame(keys | {"y": [0] * 6 + [1] * 6, "s": range(12)}).to_csv("a.csv")
    found = shell.json("roc a.csv --target y --score s --by p,score --output b.csv")
    assert list(found["segments"]) == ["=1+1, c", 'a, "b, c"', '"a, b", c']
    assert pd.read_csv("b.csv").loc[0, ["p", "by_score"]].tolist() == ["'=1+1", "c"]


def test_scores_are_ranked_exactly_as_stored(shell):
    y, steps = [0, 0, 0, 1, 1, 1], np.array([1, 2, 4, 3, 5, 6])
    pd.DataFrame({"y": y, "s": 2**60 + steps}).to_parquet("a.parquet")
    pd.DataFrame({"y": y, "s": 2**60 + steps}).to_csv("a.csv")
    pd.DataFrame({"y": y, "s": 1 + steps * 2.0**-52}).to_csv("b.csv")
    Path("c.csv").write_text("y,s\n0,-inf\n0,1\n0,Inf\n1,2\n1,3\n1,inf\n")
    for file, auc in {"a.parquet": 8 / 9, "a.csv": 8 / 9, "b.csv": 8 / 9, "c.csv": 13 / 18}.items():
        found = shell.json(f"roc {file} --target y --score s --threshold inf --bootstrap 20")
        assert found["scores"]["s"]["auc"]["value"] == pytest.approx(auc)
        assert found["scores"]["s"]["threshold"] == "inf"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{ROC} --score glu --lower bmi", "--score does not"),
        (f"{ROC} --score gluc", 'Did you mean "glu"?'),
        ("roc Default.csv --target default --score student", '"No" at line 2'),
        ("roc iris.csv --target Species --score Petal.Width", "3 classes"),
        (f"{ROC} --score glu --by npreg,agee", 'Did you mean "age"?'),
        (f"{ROC} --score glu --by npreg --output auc.xlsx", "End its name in"),
        (f"{ROC} --score glu --by npreg --output Pima.csv", "would overwrite an input"),
    ],
)
def test_a_mistake_is_named(shell, line, message):
    assert message in shell.error(line)


@pytest.mark.parametrize("design", ["", "--weights age", "--counts age", "--cluster age"])
def test_a_scores_bootstrap_does_not_depend_on_the_others_listed(shell, design):
    line = f"roc Pima.csv --target type --bootstrap 100 {design} --score"
    alone, *together = (
        shell.json(f"{line} {names}")["scores"]["glu"]["bootstrap_auc"]
        for names in ("glu", "glu,bmi", "bp,glu,bmi")
    )
    assert together == [pytest.approx(alone)] * 2
