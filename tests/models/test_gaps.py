"""Gaps and rare levels give the fit to a design that is built by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import gpudisc as gd

MODELS = [gd.LDA, gd.QDA, gd.Logistic]
each_model = pytest.mark.parametrize("kind", MODELS)
OPTIONS = {"missing": "indicator", "rare": 15}


def loans(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    job = rng.choice(["clerk", "driver", "nurse"], rows).astype(object)
    job[rng.random(rows) < 0.1 + 0.1 * y] = None
    job[:24] = np.repeat(["actor", "judge", "pilot"], 8)
    X = pd.DataFrame({"income": rng.normal(50 + 3 * y, 9), "job": job})
    X["age"], X["debt"] = rng.normal(40 - y, 5), rng.normal(y, 2)
    X.loc[rng.random(rows) < 0.1 + 0.2 * y, "income"] = np.nan
    X.loc[rng.random(rows) < 0.2, "debt"] = np.nan
    return X, y


def by_hand(X, weights=None):
    def filled(name):
        weight = X[name].notna() * (1 if weights is None else weights)
        return X[name].fillna(np.average(X[name].fillna(0), weights=weight))

    job = X["job"]
    levels = job == "driver", job == "nurse", job.isna(), job.isin(["actor", "judge", "pilot"])
    marks = X["income"].isna(), X["debt"].isna()
    return np.column_stack([filled("income"), *levels, X["age"], filled("debt"), *marks]) * 1.0


def with_gaps(rows, columns, share=0.1, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    X = rng.normal(size=(rows, columns)) + 0.3 * y[:, None]
    X[rng.random(X.shape) < share] = np.nan
    return X, y


def marked(X):
    gaps = np.isnan(X)
    filled = np.where(gaps, np.nanmean(X.astype(float), axis=0), X)
    return np.column_stack([filled, gaps[:, gaps.any(axis=0)]])


def assert_same(model, X, twin, design, tolerance=1e-8):
    assert_allclose(model.decision_function(X), twin.decision_function(design), atol=tolerance)


@each_model
def test_a_frame_with_gaps_gives_the_fit_to_the_design(kind, backend):
    X, y = loans()
    model, twin = kind(**OPTIONS, backend=backend).fit(X, y), kind().fit(by_hand(X), y)
    assert model.features_ == [
        *("income", "job=driver", "job=nurse", "job=(missing)", "job=(rare)", "age", "debt"),
        *("income=(missing)", "debt=(missing)"),
    ]
    assert_same(model, X, twin, by_hand(X))
    assert_allclose(model.model_.means, twin.model_.means, rtol=1e-12)
    assert "income=(missing)" in str(model.summary())


def test_logistic_equals_statsmodels():
    """The figures are those of statsmodels' Logit, fitted to `by_hand`."""
    summary = gd.Logistic(**OPTIONS).fit(*loans()).summary()
    assert_allclose(
        summary.estimates,
        [
            *(-0.431141141, 0.025610062, 0.415179696, 0.551463629, 1.60388022),
            *(0.388236598, -0.047477524, 0.302767833, 1.935754332, 0.18373571),
        ],
        atol=1e-8,
    )
    assert_allclose(
        summary.standard_errors,
        [
            *(0.942454854, 0.01105017, 0.2531998, 0.245314186, 0.336526553),
            *(0.493755284, 0.018010849, 0.053884483, 0.2858538, 0.218198046),
        ],
        atol=1e-8,
    )


@each_model
@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, np.float32, np.ma.masked_invalid]
)
@pytest.mark.parametrize(("rows", "columns"), [(501, 1), (3001, 8), (9000, 19)])
def test_arrays(kind, layout, rows, columns, real_backend):
    X, y = with_gaps(rows, columns)
    if columns > 8:
        X[:, ::3] = np.nan_to_num(X[:, ::3])
    X = layout(X)
    design = marked(np.ma.filled(X, np.nan))
    model = kind(missing="indicator", backend=real_backend).fit(X, y)
    assert_same(model, X, kind().fit(design, y), design)


@pytest.mark.parametrize("kind", [gd.LDA, gd.Logistic])
def test_gaps_and_values_that_a_sample_of_the_rows_misses(kind, real_backend):
    X, y = with_gaps(20_000, 3, share=0)
    X[[1, 2, 3, 4], 0] = np.nan
    X[:, 1] = np.nan
    X[1:9, 1] = 1e9 + np.array([1, 2, 4, 3, 9, 1, 3, 8])
    model, design = kind(missing="indicator", backend=real_backend).fit(X, y), marked(X)
    assert_same(model, X, kind().fit(design, y), design, 1e-5)


def _typed(X):
    return X.assign(debt=X["debt"].round(), owner=(X["age"] > 40).mask(X.index % 7 == 0))


FRAMES = {
    "objects": lambda X: X.astype({"job": object, "debt": object}),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda X: X.astype({"job": "category"}),
    "polars": lambda X: pl.from_pandas(X.convert_dtypes()),
    "polars categories": lambda X: pl.from_pandas(X).cast({"job": pl.Categorical}),
    "arrow": lambda X: pa.table(X.convert_dtypes()),
    "arrow dictionaries": lambda X: pa.table(X.astype({"job": "category"})),
    "arrow views": lambda X: pl.from_pandas(X).to_arrow(compat_level=pl.CompatLevel.newest()),
}


@pytest.mark.parametrize("name", FRAMES)
def test_the_nulls_of_every_library_are_gaps(name):
    X, y = loans()
    X = _typed(X)
    plain, frame = X.astype({"owner": float}), FRAMES[name](X)
    model = gd.LDA(**OPTIONS).fit(frame, y)
    assert "owner=(missing)" in model.features_
    assert_same(model, frame, gd.LDA(**OPTIONS).fit(plain, y), plain)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("gaps", [slice(0, 2000), slice(4000, 4100)])
def test_text_whose_gaps_come_early_or_late(convert, gaps):
    job = np.array(["a", "b", "c"], object)[np.arange(5000) % 3]
    job[gaps] = np.nan
    X = convert(pd.DataFrame({"job": pd.Series(job, dtype=object)}))
    model = gd.LDA(missing="indicator").fit(X, np.arange(5000) % 2)
    assert model.features_ == ["job=b", "job=c", "job=(missing)"]


@each_model
@pytest.mark.parametrize("weighting", ["sample_weight", "counts"])
def test_fills_are_weighted_and_rows_of_no_weight_teach_nothing(kind, weighting):
    X, y = loans()
    weights = np.r_[np.ones(24), np.arange(576) % 3]
    design = by_hand(X, weights)
    X.loc[24, ["age", "debt", "job"]] = np.nan, 1e30, "spy"
    model = kind(**OPTIONS).fit(X, y, **{weighting: weights})
    assert_same(model, X[25:], kind().fit(design, y, **{weighting: weights}), design[25:])
    with pytest.raises(gd.InputError, match="missing"):
        model.predict(X.assign(job="nurse"))


def test_rarity_goes_by_rows_and_counts_and_not_by_sampling_weight(tmp_path):
    X, y = loans()
    features = gd.LDA(**OPTIONS).fit(X, y).features_
    for scale in 1e-3, 100:
        model = gd.LDA(**OPTIONS).fit(X, y, sample_weight=np.full(600, scale))
        assert model.features_ == features
        model.save(tmp_path / "model.json")
        more = gd.load(tmp_path / "model.json").partial_fit(X[24:], y[24:])
        assert more.features_ == features
    assert "job=judge" in gd.LDA(**OPTIONS).fit(X, y, counts=np.full(600, 2)).features_


@pytest.mark.parametrize("kind", [gd.LDA, gd.QDA])
@given(cuts=st.lists(st.integers(0, 600), max_size=8), by=st.sampled_from(["income", "job", "age"]))
def test_batches_equal_one_fit(kind, cuts, by):
    X, y = loans()
    X["income"] += 1e6
    order = X.sort_values(by, na_position="first").index.to_numpy()
    model = kind(**OPTIONS)
    for number, rows in enumerate(np.split(order, sorted(cuts))):
        batch = X.loc[rows]
        if batch["job"].isna().all():  # as a reader of files types an empty column
            batch = batch.assign(job=np.nan)
        model.partial_fit(batch[batch.columns[:: 1 if number < 4 else -1]], y[rows])
    whole = kind(**OPTIONS).fit(X, y)
    assert sorted(model.features_) == sorted(whole.features_)
    assert_same(model, X, whole, X, 1e-7)
    place = model.features_.index("income")
    assert_allclose(model.means_[:, place], whole.means_[:, 0], rtol=1e-13)


def test_a_first_batch_of_gaps_alone_does_not_fix_a_column_s_type():
    X, y = loans()
    first = X[:50].assign(income=pd.Series([None] * 50, dtype="str"), job=np.nan)
    model = gd.LDA(**OPTIONS).partial_fit(first, y[:50]).partial_fit(X, y)
    both = pd.concat([X[:50].assign(income=np.nan, job=None), X], ignore_index=True)
    assert_same(model, X, gd.LDA(**OPTIONS).fit(both, np.r_[y[:50], y]), X)


@each_model
def test_data_far_from_zero_keeps_its_digits(kind):
    X, y = with_gaps(2000, 3)
    X = (X * 1024).round() / 1024
    model = kind(missing="indicator").fit(X + 2**30, y)
    assert_same(model, X + 2**30, kind().fit(marked(X), y), marked(X), 1e-5)


@each_model
def test_indicators_that_others_add_up_to_are_left_out(kind):
    X, y = loans()
    X["bonus"] = X["age"].sample(frac=1, random_state=0).to_numpy() + 0 * X["income"]
    X["grade"] = np.where(X["job"].isna(), np.nan, X.index % 5)
    X["has_debt"] = X["debt"].notna()
    model = kind(**OPTIONS).fit(X, y)
    marks = [name for name in model.features_ if "missing" in name]
    assert marks == ["job=(missing)", "income=(missing)"]
    design = np.column_stack([by_hand(X), X[["bonus", "grade"]].fillna(0)])
    assert_same(model, X, kind().fit(design, y), design)


@each_model
def test_a_column_that_is_constant_but_for_its_gaps_is_its_indicator(kind):
    X, y = with_gaps(400, 2)
    X[:, 1] = 0.1 + 0 * X[:, 1]
    model, design = kind(missing="indicator").fit(X, y), marked(X)[:, [0, 2, 3]]
    assert model.features_ == ["x0", "x0=(missing)", "x1=(missing)"]
    assert_same(model, X, kind().fit(design, y), design)


@pytest.mark.parametrize("empty", [np.nan, pd.Series([None] * 600, dtype="str")])
def test_a_column_of_gaps_alone_is_ignored(empty):
    X, y = loans()
    with pytest.warns(UserWarning, match='dropped column "notes"'):
        model = gd.LDA(**OPTIONS).fit(X.assign(notes=empty), y)
    assert_same(model, X.assign(notes=empty), gd.LDA(**OPTIONS).fit(X, y), X)
    assert gd.QDA(**OPTIONS).fit(X.assign(notes=empty), y).features_ == model.features_
    with pytest.raises(gd.InputError, match="constant"):
        gd.LDA(**OPTIONS).fit(pd.DataFrame({"notes": empty}, X.index), y)


def test_gaps_or_rare_levels_in_one_class_need_pooling():
    X, y = loans()
    X.loc[y == 0, "debt"] = X["debt"].fillna(1)
    with pytest.raises(gd.InputError, match=r'"debt=\(missing\)" within it.*pooling'):
        gd.QDA(**OPTIONS).fit(X, y)
    twin = gd.QDA(pooling=0.5).fit(by_hand(X), y)
    assert_same(gd.QDA(**OPTIONS, pooling=0.5).fit(X, y), X, twin, by_hand(X))
    town = np.where(y == 0, (np.arange(600) % 142).astype(str), np.tile(list("aabbdd"), 100))
    town[[1, 3]] = "c"
    with pytest.raises(gd.InputError, match=r'class 0: there is no variance.*"town=\(rare\)"'):
        gd.QDA(rare=15).fit(pd.DataFrame({"town": town, "age": X["age"]}), y)


def test_gaps_that_give_away_the_label_are_a_leak():
    X, y = loans()
    with pytest.raises(gd.InputError, match=r'"paid=\(missing\)" is constant within each class'):
        gd.LDA(**OPTIONS).fit(X.assign(paid=np.where(y, np.nan, X["age"] ** 2)), y)


def test_real_levels_named_like_the_made_ones_stay_apart(tmp_path):
    X, y = loans()
    renamed = X.replace({"job": {"clerk": "!", "driver": "(missing)", "nurse": "(rare)"}})
    gd.LDA(**OPTIONS).fit(renamed, y).save(tmp_path / "model.json")
    model = gd.load(tmp_path / "model.json")
    assert model.features_[1:5] == [
        "job=(missing)",
        "job=(rare)",
        "job=((missing))",
        "job=((rare))",
    ]
    assert_same(model, renamed, gd.LDA().fit(by_hand(X), y), by_hand(X))


@each_model
def test_what_training_never_had_is_refused_unless_allowed(kind):
    X, y = loans()
    model, rows = kind(**OPTIONS).fit(X, y), X[:9]
    with pytest.raises(gd.InputError, match=r'9 missing .* column "age".*fill_missing=True'):
        model.predict(rows.assign(age=np.nan))
    with pytest.raises(gd.InputError, match=r'"spy" in column "job".*a rare level.*fill_missing'):
        model.predict(rows.assign(job="spy"))
    with pytest.raises(gd.InputError, match="infinite"):
        model.predict(rows.assign(income=np.inf))
    model.set_params(fill_missing=True)
    expected = rows.assign(age=X["age"].mean(), job="pilot")
    assert_same(model, rows.assign(age=np.nan, job="spy"), model, expected)


def test_a_model_of_complete_rows_can_score_gaps():
    X, y = loans()
    X, y = X.dropna(), y[X.dropna().index]
    model = gd.LDA(fill_missing=True).fit(X, y)
    expected = X.assign(age=X["age"].mean(), job=X["job"].min())
    assert_same(model, X.assign(age=None, job=None), model, expected)


@each_model
def test_gaps_are_refused_by_default_with_the_option_named(kind):
    X, y = loans()
    for rows in X[["job"]], X[["income"]], X[["income"]].convert_dtypes():
        with pytest.raises(gd.InputError, match='missing="indicator"'):
            kind().fit(rows, y)
    with pytest.raises(gd.InputError, match=r"^y has 1 missing.*fill them in\.$"):
        kind(**OPTIONS).fit(X, np.r_[np.nan, y[1:]])
    with pytest.raises(gd.InputError, match=r'1 infinite value, at row 3, in column "debt"'):
        kind(**OPTIONS).fit(X.assign(debt=X["debt"].mask(X.index == 3, np.inf)), y)


@pytest.mark.parametrize("option", [{"missing": "drop"}, {"rare": -1}, {"rare": 0.1}])
def test_bad_options_are_refused(option):
    with pytest.raises(gd.InputError, match=f"^{next(iter(option))} is"):
        gd.Logistic(**option).fit(*loans())


def test_scikit_learn_can_cross_validate():
    model = gd.LDA(**OPTIONS, fill_missing=True)
    assert cross_val_score(model, *loans(), scoring="roc_auc", error_score="raise").mean() > 0.65


@each_model
def test_saved_and_pickled_models_keep_their_fills_and_levels(kind, tmp_path):
    X, y = loans()
    X["flag"], X["bonus"] = 1 + 0 * X["debt"].shift(), X["income"] ** 2
    model = kind(**OPTIONS).fit(X, y)
    model.save(tmp_path / "model.json")
    for loaded in gd.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert (loaded.get_params(), loaded.features_) == (model.get_params(), model.features_)
        assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
        if kind is not gd.Logistic:
            twice = kind(**OPTIONS).fit(X, y, counts=np.full(600, 2))
            assert_same(loaded.partial_fit(X, y), X, twice, X)


@pytest.mark.parametrize("kind", ["density", "canonical", "regions", "pairs"])
def test_plots(kind):
    from matplotlib.figure import Figure

    X, y = loans()
    assert gd.LDA(**OPTIONS).fit(X, y).plot(X, y, kind, Figure().subplots()).figure.axes


@pytest.mark.parametrize(("kind", "rare"), [(gd.LDA, 0), (gd.LDA, 8), (gd.LDA, 9), (gd.QDA, 8)])
def test_leave_one_out_learns_nothing_from_the_row_left_out(kind, rare):
    X, y = loans(200)
    if kind is gd.LDA:
        X.loc[30, "age"], X.loc[31, "job"] = np.nan, "spy"
    model = kind([0.5, 0.5], missing="indicator", rare=rare, fill_missing=True)
    found, rows = model.leave_one_out(X, y), [0, 9, *range(24, 40)]
    expected = [model.fit(X.drop(r), np.delete(y, r)).predict_proba(X.loc[[r]])[0] for r in rows]
    assert_allclose(found[rows], expected, atol=1e-9)


@each_model
def test_rows_in_many_slabs(kind, monkeypatch):
    X, y = loans()
    monkeypatch.setattr("gpudisc.inputs.features.SLAB_ROWS", 7)
    monkeypatch.setattr("gpudisc.inputs.features.NUMERIC_SLAB_ROWS", 7)
    assert_same(kind(**OPTIONS).fit(X, y), X, kind().fit(by_hand(X), y), by_hand(X))


@given(columns=st.integers(1, 26), gapped=st.integers(1, 2**26), order=st.sampled_from("CF"))
def test_any_choice_of_columns_may_have_gaps(real_backend, columns, gapped, order):
    X, y = with_gaps(2500, columns, share=0.2)
    clean = (gapped >> np.arange(columns)) % 2 == 0
    X[:, clean] = np.nan_to_num(X[:, clean])
    X, weights = np.asarray(X, order=order), np.linspace(1, 300, len(y))
    for kind in gd.QDA, gd.Logistic:
        model = kind(missing="indicator", backend=real_backend).fit(X, y, weights)
        assert_same(model, X, kind(backend="numpy").fit(marked(X), y, weights), marked(X), 1e-7)
