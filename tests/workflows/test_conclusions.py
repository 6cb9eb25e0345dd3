"""What `evaluate` concludes from few clusters, and what its closing sentence claims."""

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


def test_two_held_out_clusters_give_no_interval(shell):
    line = f"{write_sites(6)} --features a,b --test-from site=4 --report out.html"
    found = shell.json(line.replace("--bootstrap 0", "--bootstrap 20"))
    model = found["models"]["lda"]
    assert model["auc"]["value"] > 0.5
    assert [model["auc"]["low"], model["rates"]["ppv"]["low"], found["joint_pvalue"]] == [None] * 3
    assert any("lie in 2 clusters" in note for note in found["notes"])
    assert "was not tested" in found["finding"]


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
