"""Which columns are features, and of what type. A saved frame is read as Python reads it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpudisc as gd
from tests.data import dataset

DEFAULT = "evaluate Default.csv --target default --bootstrap 0"
LDA = "--target y --model lda --in-sample --bootstrap 0"


@pytest.mark.parametrize("index", ["__null_dask_index__", "loan", ["branch", "loan"]])
def test_an_index_is_no_feature(shell, index):
    noise = np.random.default_rng(0).normal(size=400)
    frame = pd.DataFrame({"y": np.repeat([0, 1], 200), "noise": noise})
    frame.assign(**dict.fromkeys(np.ravel(index), np.arange(400) ** 2)).set_index(index).to_parquet(
        "a.parquet"
    )
    found = shell.json(f"evaluate a.parquet {LDA}")
    assert found["feature_sets"] == [["noise"]]
    assert found["models"]["lda"]["auc"]["value"] == pytest.approx(0.5, abs=0.08)
    assert "index" in found["notes"][0]


def test_a_named_index_can_be_kept_and_split_on(shell):
    loans = pd.read_csv("Default.csv")[["default", "balance"]].rename_axis("loan")[::-1]
    loans.set_axis(loans.index.astype("int32")).to_parquet("a.parquet")
    shell.text("fit a.parquet --target default --output m.json")
    shell.text("score m.json a.parquet --keep loan --output b.parquet")
    assert pd.read_parquet("b.parquet").loan.tolist() == loans.index.tolist()


@pytest.mark.parametrize("form", ["pandas", "arrow", "text", "folders"])
def test_categories_that_look_like_numbers_stay_categories(shell, form):
    rng = np.random.default_rng(0)
    grade = rng.integers(1, 4, 600)
    y = (rng.random(600) < np.where(grade == 2, 0.9, 0.05)).astype(int)
    frame = pd.DataFrame({"y": y, "grade": pd.Categorical(grade)})
    if form == "arrow":
        pq.write_table(pa.table({"y": y, "grade": pa.array(grade).dictionary_encode()}), "a")
    else:
        saved = frame.astype({"grade": str}) if form == "text" else frame
        saved.to_parquet("a", index=False, partition_cols=["grade"] if form == "folders" else None)
    expected = gd.auc(y, gd.LDA().fit(frame[["grade"]], y).decision_function(frame[["grade"]]))
    assert expected > 0.85
    assert shell.json(f"evaluate a {LDA}")["models"]["lda"]["auc"]["value"] == pytest.approx(
        expected
    )
    shell.text("fit a --target y --output m.json")
    shell.text("score m.json a --keep y --output b.parquet")
    scores = pd.read_parquet("b.parquet")
    assert gd.auc(scores.y, scores.log_odds) == pytest.approx(expected)


def test_periods_are_dates(shell):
    frame = pd.DataFrame({"y": [0, 1, 0, 1, 1, 0], "x": [1.0, 3, 2, 2, 5, 1]})
    frame.assign(month=pd.period_range("2024-01", periods=6, freq="M")).to_parquet("a.parquet")
    found = shell.json(f"evaluate a.parquet {LDA}")
    assert found["feature_sets"] == [["x"]]
    assert "dates" in found["notes"][0]


@pytest.mark.parametrize("kind", [pa.decimal128(18, 6), pa.float32(), pa.float16()], ids=str)
@pytest.mark.parametrize("cut", ["0.05", "0.7"])
def test_a_stored_number_meets_the_same_number_typed(shell, kind, cut):
    texts = ["0.01"] * 10 + [cut] * 10
    if pa.types.is_decimal(kind):
        values = pa.array(map(Decimal, texts), kind)
    else:
        values = pa.array(np.array(texts).astype(kind.to_pandas_dtype()))
    pq.write_table(pa.table({"y": [0, 1] * 10, "s": values, "x": np.arange(20.0) % 7}), "a.parquet")
    found = shell.json(f"roc a.parquet --target y --score s --threshold {cut} --bootstrap 0")
    assert [found["scores"]["s"]["confusion"][count] for count in ("tp", "fp")] == [5, 5]
    line = f"evaluate a.parquet --target y --model lda --features x --test-from s={cut}"
    assert shell.json(line)["training_rows"] == 10


def test_a_threshold_keeps_the_digits_of_a_long_whole_score(shell):
    start = 2**60
    pq.write_table(pa.table({"y": [0, 0, 1, 1], "s": start + np.arange(4)}), "a.parquet")
    found = shell.json(f"roc a.parquet --target y --score s --threshold {start + 2} --bootstrap 0")
    assert [found["scores"]["s"]["confusion"][count] for count in ("tp", "fp")] == [2, 0]


def test_many_categories_of_digits_are_levels(shell):
    codes = pd.Categorical((np.arange(600) % 30 + 100).astype(str))
    y = (np.random.default_rng(0).random(600) < 0.5).astype(int)
    pd.DataFrame({"y": y, "postcode": codes}).to_parquet("a.parquet")
    assert "129" in shell.text("fit a.parquet --target y --output m.json")


def test_columns_that_options_name_or_that_number_rows_are_not_features(shell):
    loans = dataset("Default").assign(w=1.0, branch=lambda d: d.index % 50, day="2020-01-31")
    loans.assign(account=[f"A{n}" for n in loans.index], loan_id=loans.index * 3).to_csv("a.csv")
    line = "evaluate a.csv --target default --weights w --cluster branch --exclude income"
    found = shell.json(f"{line} --bootstrap 0")
    assert found["feature_sets"] == [["student", "balance"]]
    assert all(f'"{name}"' in " ".join(found["notes"]) for name in ("day", "account", "loan_id"))
    assert "identifier" in shell.error(f"{line} --features account,balance")


@pytest.mark.parametrize("types", [("f4", "f8"), ("f8", "f4"), ("f2", "f4"), ("f8", "f2")], ids=str)
@pytest.mark.parametrize("cut", ["0.1", "0.7"])
def test_a_score_ties_with_itself_across_files_of_different_precision(shell, types, cut):
    for place, kind in enumerate(types):
        scores = np.array(["0.01"] * 10 + [cut] * 10).astype(kind)
        y = [0, 1] * 5 + [0] * (2 + 6 * place) + [1] * (8 - 6 * place)
        table = pa.table({"y": y, "s": scores, "x": np.arange(20.0) % 7})
        pq.write_table(table, f"part{place}.parquet")
    found = shell.json(f"roc 'part*' --target y --score s --threshold {cut} --bootstrap 0")
    assert [found["scores"]["s"]["confusion"][count] for count in ("tp", "fp")] == [10, 10]
    assert found["scores"]["s"]["auc"]["value"] == 0.5
    line = f"evaluate 'part*' --target y --model lda --features x --test-from s={cut}"
    assert shell.json(line)["training_rows"] == 20
