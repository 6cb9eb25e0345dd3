"""MASS's and glm's figures, from frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests import naive
from tests.data import REFERENCE, dataset

TWO = ["student", "balance"]
SIX = ["Lag1", "Lag2", "Lag3", "Lag4", "Lag5", "Volume"]


def check_scored(positive, posteriors, expected):
    assert_allclose(posteriors[:5], expected["first_posteriors"], rtol=1e-9)
    assert naive.auc(positive, posteriors) == pytest.approx(expected["delong"]["auc"], abs=1e-12)
    for threshold in 0.5, 0.2:
        cells = np.bincount(2 * np.asarray(positive) + (posteriors >= threshold), minlength=4)
        counts = expected[f"at_{threshold}"]
        assert cells.tolist() == [counts[name] for name in ("tn", "fp", "fn", "tp")]


def check_lda(model, expected):
    assert_allclose(model.priors_, expected["priors"], rtol=1e-12)
    assert_allclose(model.means_, expected["means"], rtol=1e-12)
    signs = np.sign(model.scalings_[0] * expected["scalings"][0])
    assert_allclose(model.scalings_ * signs, expected["scalings"], rtol=1e-9)
    assert_allclose(model.explained_variance_ratio_, expected["explained"], rtol=1e-10)


def check_glm(model, expected):
    table = model.summary()
    assert [term.replace("=", "") for term in table.terms] == expected["terms"]
    ours = np.column_stack([table.estimates, table.standard_errors, table.z, table.pvalues])
    theirs = np.array(expected["estimate_se_z_p"])
    assert_allclose(ours[:, :3], theirs[:, :3], rtol=1e-8)
    assert_allclose(np.log(ours[:, 3]), np.log(theirs[:, 3]), rtol=1e-7)
    assert_allclose([*model.intercept_, *model.coef_[0]], theirs[:, 0], rtol=1e-9)
    assert_allclose(model.standard_errors_, theirs[:, 1], rtol=1e-8)
    for name in "deviance", "null_deviance", "aic":
        assert getattr(model, f"{name}_") == pytest.approx(expected[name], rel=1e-12)


@pytest.mark.parametrize(
    ("name", "model", "columns", "check"),
    [
        ("lda", gd.LDA(), TWO, check_lda),
        ("lda_with_income", gd.LDA(), [*TWO, "income"], check_lda),
        ("lda_equal_priors", gd.LDA(priors=[0.5, 0.5]), TWO, None),
        ("qda", gd.QDA(), TWO, None),
        ("logistic", gd.Logistic(), TWO, check_glm),
    ],
)
def test_default(real_backend, name, model, columns, check):
    data, expected = dataset("Default"), REFERENCE["default"][name]
    model.set_params(backend=real_backend).fit(data[columns], data.default)
    check_scored(data.default == "Yes", model.predict_proba(data)[:, 1], expected)
    if check:
        check(model, expected)


@pytest.mark.parametrize(("name", "kind"), [("lda", gd.LDA), ("qda", gd.QDA)])
def test_default_leave_one_out(real_backend, name, kind):
    data, expected = dataset("Default"), REFERENCE["default"][f"{name}_leave_one_out"]
    posteriors = kind(backend=real_backend).leave_one_out(data[TWO], data.default)
    check_scored(data.default == "Yes", posteriors[:, 1], expected)


def test_the_default_axis_has_the_textbook_sign():
    data = dataset("Default")
    axis = gd.LDA().fit(data[TWO], data.default).scalings_[:, 0]
    assert_allclose(axis, [-0.249059498, 0.002244397], atol=5e-10)


@pytest.mark.parametrize(
    ("name", "kind", "columns"),
    [
        ("lda", gd.LDA, SIX[:2]),
        ("qda", gd.QDA, SIX[:2]),
        ("logistic", gd.Logistic, SIX[:2]),
        ("logistic_lags_and_volume", gd.Logistic, SIX),
    ],
)
def test_smarket(backend, name, kind, columns):
    data = dataset("Smarket")
    train, later = data[data.Year < 2005], data[data.Year == 2005]
    model = kind(backend=backend).fit(train[columns], train.Direction)
    posteriors = model.predict_proba(later)[:, 1]
    check_scored(later.Direction == "Up", posteriors, REFERENCE["smarket"][name])


def test_smarket_glm_table(backend):
    data, expected = dataset("Smarket"), REFERENCE["smarket"]["logistic_lags_and_volume_all_years"]
    model = gd.Logistic(backend=backend).fit(data[SIX], data.Direction)
    check_glm(model, expected)
    check_scored(data.Direction == "Up", model.predict_proba(data)[:, 1], expected)


def test_iris(backend):
    data, expected = dataset("iris"), REFERENCE["iris"]
    X, rows = data.drop(columns="Species"), np.array(expected["rows"]) - 1
    lda, qda = (kind(backend=backend).fit(X, data.Species) for kind in (gd.LDA, gd.QDA))
    check_lda(lda, expected["lda"])
    assert_allclose(lda.predict_proba(X)[rows], expected["lda"]["posteriors"], rtol=1e-9)
    assert_allclose(qda.predict_proba(X)[rows], expected["qda"]["posteriors"], rtol=1e-9)
    assert (lda.predict(X) == data.Species).mean() == expected["lda_confusion"]["Accuracy"]


def test_summaries_show_what_r_prints():
    data = dataset("Default")
    lda, qda, glm = (
        kind().fit(data[TWO], data.default).summary() for kind in (gd.LDA, gd.QDA, gd.Logistic)
    )
    for text in "Prior", "0.9667", "Group means", "803.9438", "student=Yes":
        assert text in str(lda) and text in str(qda)
    assert "-0.2491" in str(lda) and "Proportion of trace" in str(lda)
    assert "-10.7495" in str(glm) and "1,571.7 on 9,997" in str(glm) and "AIC 1,577.7" in str(glm)
    assert lda.to_dict()["counts"] == [9667, 333]
    assert glm.to_dict()["terms"] == ["(Intercept)", "student=Yes", "balance"]
