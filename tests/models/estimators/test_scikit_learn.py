import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import discriminant_analysis
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import gpudisc as gd
from tests.models.samples import MODELS, accounts, blobs

LEAK = "one of its columns is the label, which is refused as a leak"
SINGULAR = "its classes have fewer rows than columns, which QDA refuses without shrinkage"
EXPECTED = {"check_sample_weights_shape": LEAK, "check_sample_weights_not_overwritten": LEAK}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", MODELS)
def test_check_estimator(kind):
    expected = EXPECTED | (
        {"check_sample_weight_equivalence_on_dense_data": SINGULAR} if kind is gd.QDA else {}
    )
    if kind is gd.QDA and sklearn.__version__.startswith("1.7."):
        expected["check_n_features_in_after_fitting"] = expected["check_dtype_object"] = SINGULAR
    results = check_estimator(kind(), expected_failed_checks=expected, on_skip=None)
    failures = [result for result in results if result["status"] == "xfail"]
    assert {result["check_name"] for result in failures} == set(expected)
    assert all(isinstance(result["exception"], gd.InputError) for result in failures)


@pytest.mark.parametrize("classes", [2, 4])
def test_mle_gives_scikit_learns_coefficients(backend, classes):
    X, y = blobs(203, 4, classes)
    ours = gd.LDA(covariance="mle", backend=backend).fit(X, y)
    peer = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    for name in "priors_", "means_", "covariance_":
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-10)
    # Past two classes, scikit-learn's solvers differ by a term that all the classes share.
    coef, intercept = peer.coef_, peer.intercept_
    if classes > 2:
        coef = coef - peer.priors_ @ coef
        intercept = intercept - intercept[0] + ours.intercept_[0]
    assert_allclose(ours.coef_, coef, rtol=1e-9)
    assert_allclose(ours.intercept_, intercept, rtol=1e-9)
    assert_allclose(ours.decision_function(X), (X @ coef.T + intercept).squeeze(), atol=1e-10)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), rtol=1e-9)
    peer.set_params(solver="eigen").fit(X, y)
    assert_allclose(ours.explained_variance_ratio_, peer.explained_variance_ratio_, rtol=1e-9)
    assert_allclose(np.abs(ours.scalings_), np.abs(peer.scalings_[:, : classes - 1]), rtol=1e-8)


def test_a_grid_search_over_a_pipeline_of_frames():
    X, y = accounts()
    pipeline = make_pipeline(gd.LDA(), gd.Logistic()).set_output(transform="pandas")
    grid = {"lda__shrinkage": [0.0, "auto"], "logistic__l2": [0.0, 1.0]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=3, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.7
    axes = search.best_estimator_[0].transform(X[5:9])
    assert axes.columns.tolist() == ["lda0"] and axes.index.tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("kind", MODELS)
def test_pickle_keeps_the_fit_and_clone_forgets_it(kind):
    X, y = accounts()
    model = kind().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))
    assert kind.__name__ in model._repr_html_()
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
