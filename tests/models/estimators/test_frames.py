import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.models.samples import MODELS, accounts, blobs, dummies


def polars(frame):
    import polars as pl

    return pl.concat([pl.from_pandas(frame[:100]), pl.from_pandas(frame[100:])], rechunk=False)


def arrow(frame):
    return pa.Table.from_batches(pa.table(frame).to_batches(70))


FORMS = {
    "pandas": lambda frame: frame.set_axis(frame.index[::-1] + 1),
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow in pandas": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype(
        {"region": pd.CategoricalDtype(["west", "unused", "north", "east"])}
    ),
    "polars": polars,
    "arrow": arrow,
    "dictionary": lambda frame: arrow(frame.astype({"region": "category"})),
    "record batch": lambda frame: pa.record_batch(frame),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_table_gives_the_model_of_its_indicators(backend, form):
    X, y = accounts()
    table = FORMS[form](X)
    for kind in MODELS:
        model = kind(backend=backend).fit(table, y)
        assert model.feature_names_in_.tolist() == list(X) and model.n_features_in_ == 4
        assert model.features_ == ["balance", "region=north", "region=west", "age", "owner"]
        expected = kind().fit(dummies(X), y).predict_proba(dummies(X))
        assert_allclose(model.predict_proba(table), expected, rtol=1e-9)


def test_decimals_are_numbers():
    import polars as pl

    X, y = accounts()
    cents = {"balance": [Decimal(f"{value:.2f}") for value in X.balance]}
    expected = gd.LDA().fit(X[["balance"]].round(2), y).means_
    for form in pd.DataFrame, pl.DataFrame, pa.table:
        assert_allclose(gd.LDA().fit(form(cents), y).means_, expected, rtol=1e-12)


@pytest.mark.parametrize("rows", [120, 30_000])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_columns_are_matched_by_name(rows):
    X, y = blobs(rows)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = gd.QDA().fit(frame, y)
    expected = gd.QDA().fit(X, y).predict_proba(X)
    for given in X, frame[list("cba")], frame[list("bca")], frame.assign(note="x", when=pd.NaT):
        assert_allclose(model.predict_proba(given), expected, rtol=1e-9)
    with pytest.raises(gd.InputError, match='lacks "b"'):
        model.predict(frame.rename(columns={"b": "B"}))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def test_a_row_scores_the_same_alone(backend):
    X, y = accounts()
    model = gd.LDA(backend=backend).fit(X, y)
    alone = [model.predict_proba(X[row : row + 1][X.columns[::-1]])[0] for row in range(8)]
    assert_allclose(alone, model.predict_proba(X)[:8], rtol=1e-12)


def test_a_level_not_seen_in_fitting_is_an_error_unless_taken_as_the_baseline():
    X, y = accounts()
    model = gd.LDA().fit(X, y)
    with pytest.raises(gd.InputError, match='"south" in column "region", not seen in fitting'):
        model.predict(X.assign(region="south"))
    lenient = model.set_params(fill_missing=True).predict_proba(X.assign(region="south"))
    assert_allclose(lenient, model.predict_proba(X.assign(region="east")))


def test_a_category_of_numbers_stays_a_category():
    X, y = accounts()
    grades = X[["age"]] // 20
    model = gd.LDA().fit(grades.astype("category"), y)
    assert model.features_ == ["age=1", "age=2", "age=3"]
    assert_allclose(model.predict_proba(grades), model.predict_proba(grades.astype("category")))


def test_text_of_one_level_is_a_constant_column():
    X, y = accounts()
    with pytest.warns(UserWarning, match=r'column "country" \(constant\)'):
        gd.LDA().fit(X.assign(country="NZ"), y)


@pytest.mark.parametrize("form", ["pandas", "nullable", "polars", "arrow"])
@pytest.mark.parametrize("column", ["balance", "region", "age", "owner"])
def test_missing_values_are_refused_by_column_row_and_count(form, column):
    X, y = accounts()
    X[column] = X[column].convert_dtypes().mask(X.index.isin([130, 200]))
    with pytest.raises(gd.InputError) as error:
        gd.LDA().fit(FORMS[form](X), y)
    for part in f'"{column}"', "2 missing", "row 130":
        assert part in str(error.value)


@pytest.mark.parametrize(("rows", "limit"), [(240, "two rows"), (100_000, "limit is 1,000")])
def test_an_identifier_is_refused_by_name(rows, limit):
    X, y = accounts(rows)
    for kind in MODELS:
        with pytest.raises(gd.InputError, match=f'"account" looks like an identifier.*{limit}'):
            kind().fit(X.assign(account=X.index.astype(str)), y)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_columns_that_cannot_be_features_are_refused():
    import polars as pl

    X, y = accounts()
    for table, message in [
        (X.assign(opened=pd.Timestamp("2020-01-01")), '"opened" has type Datetime'),
        (X.assign(fee=[1.5] * 200 + ["n/a"] * 40), "\"fee\" holds a value.*'n/a'"),
        (X.set_axis(list("abca"), axis=1), 'several columns named "a"'),
        (pl.from_pandas(X).lazy(), "Collect it"),
    ]:
        with pytest.raises(gd.InputError, match=message):
            gd.LDA().fit(table, y)
    model = gd.LDA().fit(X, y)
    with pytest.raises(gd.InputError, match='text in column "age"'):
        model.predict(X.astype({"age": str}))
    with pytest.raises(gd.InputError, match="numbers in column 1, where the model was fitted with"):
        model.predict(np.ones((2, 4)))


def test_a_model_shares_nothing_with_its_input():
    X, y = blobs()
    frame, labels, weights = pd.DataFrame(X.copy()), y.copy(), np.ones(120)
    model = gd.QDA().partial_fit(frame, labels, sample_weight=weights)
    assert (frame.to_numpy() == X).all() and (labels == y).all() and (weights == 1).all()
    frame.iloc[:], labels[:], weights[:] = 0.0, 7, 0
    assert_allclose(model.predict_proba(X), gd.QDA().fit(X, y).predict_proba(X))


def test_pandas_na_in_an_array_is_missing():
    X = pd.DataFrame({"a": [1, 2, 3, 5], "b": [1, 4, None, 2]}, dtype="Int64").to_numpy()
    with pytest.raises(gd.InputError, match=r"1 missing .* row 2, in column 1"):
        gd.LDA().fit(X, [0, 0, 1, 1])


def test_arrow_tables_are_fitted_and_scored_without_pandas(tmp_path):
    X, y = accounts()
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    script = """
import sys
from pyarrow import csv
from gpudisc.inputs.sources import Data
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.moments import summarise
table = csv.read_csv("rows.csv")
X = table.select(["balance", "age", "owner"])
X = X.append_column("region", table["region"].dictionary_encode())
model = fit_lda(summarise(Data(X, table["y"])))
print(model.predict_proba(table.to_batches()[0])[0, 0], "pandas" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    expected = gd.LDA().fit(X, y).predict_proba(X)[0, 0]
    assert (float(output.split()[0]), output.split()[1]) == (pytest.approx(expected), "False")


def polars_enum(frame):
    import polars as pl

    levels = pl.Enum(frame.region.cat.categories.tolist())
    return pl.from_pandas(frame.astype({"region": str})).cast({"region": levels})


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table, polars_enum])
def test_a_declared_level_without_rows_is_scored_as_the_first(form, tmp_path):
    X, y = accounts()
    levels = pd.CategoricalDtype(["west", "south", "north", "east"])
    model = gd.LDA().fit(form(X.astype({"region": levels})), y)
    model.save(tmp_path / "model.json")
    carried_on = gd.load(tmp_path / "model.json").partial_fit(X, y)
    for fitted in model, gd.load(tmp_path / "model.json"), carried_on:
        with pytest.warns(UserWarning, match='"south" in column "region".*first level, "east"'):
            found = fitted.predict_proba(X.assign(region="south"))
        assert_allclose(found, fitted.predict_proba(X.assign(region="east")))
        with pytest.raises(gd.InputError, match=r'"suoth".*not seen in fitting'):
            fitted.predict(X.assign(region=pd.Categorical(["suoth"] * len(X))))


@pytest.mark.parametrize("name", [None, "account"])
@pytest.mark.parametrize("form", [pa.table, pa.record_batch])
def test_a_pandas_index_in_an_arrow_table_is_no_feature(name, form):
    X, y = accounts()
    table = form(X.set_axis(pd.Index(np.arange(len(X)) ** 2, name=name)))
    assert table.num_columns == 5
    assert_allclose(gd.LDA().fit(table, y).coef_, gd.LDA().fit(X, y).coef_)


def test_parquet_read_back_keeps_categories_of_numbers_and_loses_the_index(tmp_path):
    import polars as pl
    import pyarrow.parquet as pq

    X, y = accounts()
    X = X.assign(grade=pd.Categorical(X.age % 3 + 1)).set_axis(np.arange(len(X)) ** 2)
    X.to_parquet(path := tmp_path / "accounts.parquet")
    model, expected = gd.Logistic().fit(pq.read_table(path), y), gd.Logistic().fit(X, y.to_numpy())
    assert model.features_[-2:] == ["grade=2", "grade=3"]
    assert_allclose(model.coef_, expected.coef_)
    assert gd.LDA().fit(pl.read_parquet(path), y).feature_names_in_.tolist() == list(X.columns)
