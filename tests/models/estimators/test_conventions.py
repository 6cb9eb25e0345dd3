"""Habits from scikit-learn, and common slips."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gpudisc as gd
from tests.models.samples import GAUSSIAN, MODELS, accounts, blobs

X, Y = blobs()
FRAME = pd.DataFrame(X).add_prefix("c")


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        *[(kind, lambda model, rows: model.predict(rows)) for kind in MODELS],
        (gd.LDA, lambda model, rows: model.transform(rows)),
        (gd.QDA, lambda model, rows: model.mahalanobis(rows)),
        (gd.QDA, lambda model, rows: model.partial_fit(rows, Y)),
        (lambda: gd.ProjectionPursuit("fisher", 1), lambda model, rows: model.transform(rows)),
    ],
)
def test_names_on_one_side_alone_are_warned_of(kind, use):
    with pytest.warns(UserWarning, match="X does not have valid feature names, but"):
        use(kind().fit(FRAME, Y), X)
    with pytest.warns(UserWarning, match="X has feature names, but .* fitted without"):
        use(kind().fit(X, Y), FRAME)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for fitted, given in (X, X), (FRAME, FRAME), (X, pd.DataFrame(X)), (pd.DataFrame(X), X):
            use(kind().fit(fitted, Y), given)


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_no_shrinkage_may_be_none(kind, tmp_path):
    model = kind(shrinkage=None).fit(X, Y)
    assert_array_equal(model.covariance_, kind().fit(X, Y).covariance_)
    model.save(tmp_path / "model.json")
    assert gd.load(tmp_path / "model.json").shrinkage == 0


@pytest.mark.parametrize("kind", MODELS)
def test_only_a_full_set_of_indicators_is_told_to_drop_the_first(kind):
    indicators = np.eye(3)[np.random.default_rng(0).integers(0, 3, len(Y))]
    for extra, hinted in (indicators, True), (indicators[:, [0, 0]], False), (2 * X, False):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            with pytest.raises((UserWarning, gd.InputError), match="collinear") as caught:
                kind().fit(np.hstack([X, extra]), Y)
        assert ('drop="first"' in str(caught.value)) == hinted


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_priors_by_label_are_refused_once_y_is_recoded(form):
    model, y = gd.LDA(priors=form({"yes": 0.2, "no": 0.8})), np.array(["no", "yes"])[Y]
    with pytest.raises(gd.InputError, match=r"cross_val_predict.*as a list"):
        cross_val_predict(model, X, y, method="predict_proba")


def test_features_are_selected_from_encoded_text():
    table, y = accounts()
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    steps = make_pipeline(encoder, SelectFromModel(gd.LDA())).fit(table[["region"]], y)
    assert steps.get_feature_names_out()[0].startswith("region_")


def test_what_is_no_table_or_no_column_is_named(monkeypatch):
    model = gd.LDA().fit(X, Y)
    with pytest.raises(gd.InputError, match=r"X is of type dict.*DataFrame"):
        model.predict({"c0": [1.0]})
    with pytest.raises(gd.InputError, match="This call requires y"):
        model.plot(X, None)
    monkeypatch.setattr("gpudisc.inputs.features.SLAB_ROWS", 16)
    with pytest.raises(gd.InputError, match='y is the text "label"'):
        model.fit(X, "label")


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("labels", [[0.5, 1.5], ["no", "yes"], [False, True]])
def test_score_is_the_share_predicted_rightly_for_any_labels(kind, labels):
    y, weights = np.array(labels)[Y], np.arange(len(Y)) % 3
    model = kind().fit(X, y)
    right = model.predict(X) == y
    assert model.score(X, y) == right.mean()
    assert model.score(X, pd.Series(y), weights) == pytest.approx(right @ weights / weights.sum())
    assert model.score(X[Y == 1], y[Y == 1]) == right[Y == 1].mean()


def test_score_refuses_labels_of_another_type_and_no_weight():
    model = gd.LDA().fit(X, Y)
    with pytest.raises(gd.InputError, match="differ in type"):
        model.score(X, Y.astype(str))
    with pytest.raises(gd.InputError, match="zero in every row"):
        model.score(X, Y, 0 * Y)


@pytest.mark.parametrize("kind", [*MODELS, lambda: gd.ProjectionPursuit("fisher", 1)])
def test_only_text_names_are_feature_names(kind):
    assert not hasattr(kind().fit(pd.DataFrame(X), Y), "feature_names_in_")
    named = kind().fit(pd.DataFrame(X).rename(columns=str), Y)
    assert named.feature_names_in_.tolist() == ["0", "1", "2"]


def test_numbered_columns_pass_through_a_column_transformer():
    steps = ColumnTransformer([("axes", gd.LDA(), [0, 2])]).fit(pd.DataFrame(X), Y)
    assert steps.get_feature_names_out().tolist() == ["axes__lda0"]


@pytest.mark.parametrize("kind", [gd.LDA, gd.Logistic])
@pytest.mark.filterwarnings("ignore:No row had")
def test_a_fold_may_lack_a_declared_level(kind):
    table, y = accounts()
    table.loc[0, "region"] = "south"
    assert np.isfinite(cross_val_score(kind(), table.astype({"region": "category"}), y)).all()
