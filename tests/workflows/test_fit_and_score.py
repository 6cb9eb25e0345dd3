"""`fit` and `score` agree with the library, whatever the batches."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from gpudisc.tables.formats import delimited
from gpudisc.workflows import fit
from tests.data import REFERENCE, dataset

FIT = "fit Default.csv --target default --features student,balance --output m.json"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1 << 16)


def test_the_threshold_goes_into_production(shell, real_backend):
    shell.text(f"{FIT} --threshold 0.2 --backend {real_backend}")
    shell.text(
        f"score m.json Default.csv --keep default --output a.parquet --backend {real_backend}"
    )
    scores, expected = pd.read_parquet("a.parquet"), REFERENCE["default"]["lda"]
    assert list(scores) == ["default", "predicted", "p_No", "p_Yes", "log_odds"]
    counts = pd.crosstab(scores.default, scores.predicted).to_numpy().ravel().tolist()
    assert counts == [expected["at_0.2"][cell] for cell in ("tn", "fp", "fn", "tp")]
    assert scores.log_odds.to_numpy() == pytest.approx(np.log(scores.p_Yes / scores.p_No))


def test_log_odds_and_the_threshold_are_of_the_positive_class(shell):
    shell.text(f"{FIT} --positive No --threshold 0.8")
    assert shell.json("score m.json Default.csv --output a.csv")["predicted"]["Yes"] == 235 + 195
    scores = pd.read_csv("a.csv")
    assert scores.log_odds.to_numpy() == pytest.approx(np.log(scores.p_No / scores.p_Yes))


@pytest.mark.parametrize(
    ("name", "model"), {"lda": "LDA", "qda": "QDA", "logistic": "Logistic"}.items()
)
def test_sorted_batches_give_the_model_of_all_rows(shell, monkeypatch, name, model):
    monkeypatch.setattr(fit, "_CACHED_BYTES", 1 << 17)
    loans = dataset("Default").sort_values(["student", "default"], ascending=False)
    loans = loans.assign(default=np.where(loans.default == "Yes", 10, 9), w=1 + loans.index % 3)
    loans.to_csv("a.csv", index=False)
    shell.text(f"fit a.csv --target default --weights w --model {name} --output m.json")
    shell.text("score m.json a.csv --output b.csv")
    X = loans[["student", "balance", "income"]]
    expected = getattr(gd, model)().fit(X, loans.default, loans.w).predict_proba(X)
    assert pd.read_csv("b.csv")[["p_9", "p_10"]].to_numpy() == pytest.approx(expected)
    assert gd.load("m.json").predict_proba(X) == pytest.approx(expected)


def test_a_model_saved_from_python_scores_a_csv(shell):
    iris = dataset("iris")
    iris = iris.assign(wide=iris.index % 2 == 0, plot=pd.Categorical(iris.index % 3 + 9))
    X = iris.drop(columns="Species")
    model = gd.LDA().fit(X, iris.Species)
    model.save("m.json")
    X.iloc[:, ::-1].to_csv("a.csv")
    shell.text("score m.json a.csv --output b.parquet")
    scores = pd.read_parquet("b.parquet")
    assert scores.predicted.tolist() == model.predict(X).tolist()
    assert scores.iloc[:, 1:].to_numpy() == pytest.approx(model.predict_proba(X))


def test_parquet_of_any_usual_types_is_fitted_and_scored(shell):
    import polars as pl

    loans = pl.from_pandas(dataset("Default")).with_columns(
        pl.col("default") == "Yes",
        pl.col("student").cast(pl.Categorical),
        pl.col("income").cast(pl.Int32),
        pl.col("balance").round(2).cast(pl.Decimal(10, 2)),
        day=pl.date(2020, 1, 31),
        tags=pl.lit([1, 2]),
    )
    loans.write_parquet("a.parquet")
    fitted = shell.json("fit a.parquet --target default --output m.json")
    assert (fitted["features"], fitted["positive"]) == (["student", "balance", "income"], True)
    line = "score m.json a.parquet --keep day,tags,student --output"
    shell.text(f"{line} b.parquet")
    scores = pl.read_parquet("b.parquet")
    assert scores["tags"].equals(loans["tags"])
    expected = REFERENCE["default"]["lda_with_income"]["at_0.5"]
    assert scores["predicted"].sum() == expected["tp"] + expected["fp"]
    assert "Write Parquet" in shell.error(f"{line} b.csv")


def test_every_row_is_written_with_its_identifier_as_it_was(shell):
    shell.text(f"{FIT} --missing=-999")
    rows = ["00123,No,700", "NA,,800", "1.50,Yes,-999", "=1+1,yes,2500"]
    Path("a.csv").write_text("\n".join(["id,student,balance", *rows]))
    line = "score m.json a.csv --keep id,balance --output b.parquet"
    assert "--drop-missing" in shell.error(line)
    assert not Path("b.parquet").exists()
    assert shell.json(f"{line} --drop-missing")["unscored"] == 2
    scores = pd.read_parquet("b.parquet")
    assert scores.id.tolist() == ["00123", "NA", "1.50", "=1+1"]
    assert scores.predicted.fillna("").tolist() == ["No", "", "", "Yes"]
    assert scores.p_Yes.isna().tolist() == [False, True, True, False]
    Path("a.csv").write_text("id,student,balance\n1,No,\n")
    assert shell.json(f"{line} --drop-missing")["rows"] == 1


@pytest.mark.parametrize(
    ("last", "message"),
    [("No,Maybe,1,1", '"Maybe" at line 10,002'), ("No,No,lots,1", '"lots" at line 10,002')],
)
def test_a_fault_in_the_last_row_leaves_the_old_output(shell, tmp_path, last, message):
    shell.text(FIT)
    Path("a.csv").write_text("old")
    Path("Default.csv").write_text(Path("Default.csv").read_text() + last)
    before = set(tmp_path.iterdir())
    assert message in shell.error("score m.json Default.csv --output a.csv")
    assert (Path("a.csv").read_text(), set(tmp_path.iterdir())) == ("old", before)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score m.json Default.csv --output link.csv", "would overwrite an input"),
        ("score m.json Default.csv --output m.json", "would overwrite an input"),
        ("score m.json Default.csv --output .", "is a folder"),
        ("score m.json Default.csv --output a.xls", "End its name in .parquet"),
        ("score m.json iris.csv --output a.csv", 'no column "student"'),
        ("score Default.csv m.json --output a.csv", "not JSON"),
        ("score absent.json Default.csv --output a.csv", "absent.json: No such file"),
        ("fit Default.csv --target default --output Default.csv", "would overwrite an input"),
        ("fit Smarket.csv --target Direction --threshold 0.4 --output a.json", "--positive"),
        (f"{FIT} --model lda,qda", "one model"),
        (f"{FIT} --model logistic --priors equal", "--priors applies only to lda and qda"),
    ],
)
def test_a_mistake_is_named(shell, line, message):
    shell.text(FIT)
    Path("link.csv").symlink_to("Default.csv")
    assert message in shell.error(line)


def test_an_input_that_changes_during_score_leaves_the_old_output(shell, monkeypatch):
    shell.text(FIT)
    Path("a.csv").write_text("old")

    def cut_short(*_):
        Path("Default.csv").write_text("student,balance\nNo,1\n")

    monkeypatch.setattr(
        "gpudisc.tables.formats.output.format_of", lambda path: cut_short() or ".csv"
    )
    assert "changed while" in shell.error("score m.json Default.csv --output a.csv")
    assert Path("a.csv").read_text() == "old"
