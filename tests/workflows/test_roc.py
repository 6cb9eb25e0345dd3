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
        ("roc Default.csv --target default --score balance --by income", "limit is 1,000"),
    ],
)
def test_a_mistake_is_named(shell, line, message):
    assert message in shell.error(line)
