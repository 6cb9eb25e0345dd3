"""What `evaluate` concludes from few clusters, and what its closing sentence claims."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def write_sites(sites, rows=40):
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(sites), rows)
    y = rng.random(len(site)) < 0.4
    a, b = rng.normal(size=(2, len(y))) + y
    pd.DataFrame({"y": 1 * y, "a": a, "b": b, "site": site}).to_csv("sites.csv", index=False)
    return "evaluate sites.csv --target y --cluster site --bootstrap 0"


@pytest.mark.parametrize("folds", ["", "--folds 5"])
def test_five_sites_are_all_tested_and_show_their_variation(shell, folds):
    found = shell.json(f"{write_sites(5)} --model lda --features a --features b {folds}")
    assert (found["rows"], found["clusters"]) == (200, 5)
    assert "200 held-out rows in 5 clusters" in found["finding"]
    assert all(
        model["auc"]["high"] - model["auc"]["low"] > 0.1 for model in found["models"].values()
    )
    assert found["pairs"][0]["pvalue"] > 0.05 and "could be chance" in found["finding"]


def test_many_clusters_still_hold_out_a_quarter(shell):
    found = shell.json(f"{write_sites(40, 10)} --model lda")
    assert (found["rows"], found["clusters"]) == (100, 10)


@pytest.mark.parametrize(("first", "where"), [(4, "in 2 clusters"), (5, "in 1 cluster")])
def test_one_or_two_held_out_clusters_give_no_interval(shell, first, where):
    line = f"{write_sites(6)} --features a,b --test-from site={first} --report out.html"
    found = shell.json(line.replace("--bootstrap 0", "--bootstrap 20"))
    model = found["models"]["lda"]
    assert model["auc"]["value"] > 0.5 and not {"pairs", "joint_pvalue"} & set(found)
    ends = [estimate["low"] for estimate in (model["auc"], model["delong_auc"])]
    assert [*ends, model["rates"]["ppv"]["low"], model["confusion"]["mcnemar_pvalue"]] == [None] * 4
    assert [note for note in found["notes"] if f"lie {where}," in note or "pairs" in note] == [
        f"The test rows lie {where}, which cannot show how clusters vary, so there are no "
        "intervals or tests. Test on three clusters or more of each class."
    ]
    assert f"rows {where};" in found["finding"] and "could be chance" not in found["finding"]
    assert "was not tested" in found["finding"]
    page = Path("out.html").read_text()
    assert "Brier score" in page and not re.search(r"\d to [-−]?\d+\.\d|Bands are", page)


def test_three_classes_can_be_tested_on_one_cluster(shell):
    rng, y = np.random.default_rng(0), np.arange(240) % 3
    columns = {"y": y, "a": rng.normal(y), "b": rng.normal(-y), "site": np.arange(240) // 60}
    pd.DataFrame(columns).to_csv("three.csv", index=False)
    line = "evaluate three.csv --target y --cluster site --test-from site=3 --report out.html"
    auc = shell.json(line)["models"]["lda"]["auc"]
    assert auc["value"] > 0.7 and auc["low"] is None


@pytest.mark.parametrize(("sites", "holding"), [(8, 2), (8, 5), (48, 6)])
def test_intervals_rest_on_the_clusters_that_hold_the_scarcer_class(shell, sites, holding):
    line, table = write_sites(sites), pd.read_csv("sites.csv")
    table.assign(y=table.y * (table.site < holding)).to_csv("sites.csv", index=False)
    found = shell.json(f"{line} --model lda")
    assert found["clusters"] == sites
    assert (found["models"]["lda"]["auc"]["low"] is None) == (holding < 3)
    assert any(f"of one class lie in {holding} clusters" in note for note in found["notes"])


def test_equal_aucs_have_no_lead(shell):
    write_sites(2)
    pd.read_csv("sites.csv").eval("twin = 2 * a").to_csv("sites.csv", index=False)
    finding = shell.json("roc sites.csv --target y --score a,twin --bootstrap 0")["finding"]
    assert finding.endswith("; that of twin is the same.")


def test_a_fit_that_did_not_converge_is_named_in_the_closing_sentence(shell):
    found = shell.json("evaluate iris.csv --target Species --positive setosa --model lda,qda")
    assert "converge" not in found["finding"]
    pd.DataFrame({"y": [0, 1] * 40, "x": np.tile([0, 5], 40) + np.arange(80) / 80}).to_csv(
        "apart.csv"
    )
    for split in "--bootstrap 0", "--folds 2":
        finding = shell.json(f"evaluate apart.csv --target y --features x {split}")["finding"]
        assert finding.endswith("the fit of logistic did not converge.")


def test_models_on_their_training_rows_are_not_called_better(shell):
    found = shell.json("evaluate Default.csv --target default --in-sample --bootstrap 0")
    assert "was not tested" in found["finding"]
