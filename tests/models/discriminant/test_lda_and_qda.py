import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.covariance import oas

import gpudisc as gd
from gpudisc.backends import numpy as plain
from tests.models.samples import (
    GAUSSIAN,
    LABELS,
    POINT,
    ROWS,
    blobs,
    class_covariances,
    posteriors,
)


@pytest.mark.parametrize(("columns", "classes", "axes"), [(5, 4, 3), (2, 5, 2)])
def test_axes(backend, columns, classes, axes):
    X, y = blobs(200, columns, classes)
    X *= 10.0 ** np.arange(columns)
    model = gd.LDA(backend=backend).fit(X, y)
    means, _, pooled = class_covariances(model.transform(X), y)
    assert_allclose(pooled, np.eye(axes), atol=1e-12)
    between = means.T * model.priors_ @ means
    assert_allclose(between / between.trace(), np.diag(model.explained_variance_ratio_), atol=1e-12)
    loadings = model.scalings_ * np.sqrt(model.covariance_.diagonal())[:, None]
    assert (loadings.max(axis=0) > -loadings.min(axis=0)).all()
    first = gd.LDA(n_components=1, backend=backend).fit(X, y)
    assert_allclose(first.transform(X), (X - model.xbar_) @ model.scalings_[:, :1], atol=1e-12)
    assert_allclose(first.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_every_output_agrees_with_the_densities(backend, kind):
    X, y = blobs(150, 4, 3)
    means, own, pooled = class_covariances(X, y)
    expected = posteriors(X, means, pooled if kind is gd.LDA else own, [0.2, 0.3, 0.5])
    model = kind(priors=[0.2, 0.3, 0.5], backend=backend).fit(X, 10 * y)
    assert_allclose(model.predict_proba(X), expected, rtol=1e-10)
    assert_allclose(model.predict_log_proba(X), np.log(expected), rtol=1e-9)
    assert_allclose(softmax(model.decision_function(X), axis=1), expected, rtol=1e-10)
    assert model.predict(X).tolist() == (10 * expected.argmax(axis=1)).tolist()


@pytest.mark.parametrize(("rows", "columns"), [(120, 4), (18, 30)])
def test_shrinkage_and_pooling(backend, rows, columns):
    X, y = blobs(rows, columns, 3)
    means, own, pooled = class_covariances(X, y)
    for model, blend in [
        (gd.LDA(shrinkage=0.3), pooled),
        (gd.QDA(shrinkage=0.3), own),
        (gd.QDA(shrinkage=0.3, pooling=0.4), 0.6 * own + 0.4 * pooled),
    ]:
        expected = 0.7 * blend + 0.3 * blend * np.eye(columns)
        model.set_params(backend=backend).fit(X, y)
        assert_allclose(model.covariance_, expected, rtol=1e-10)
        assert_allclose(model.predict_proba(X), posteriors(X, means, expected, [1 / 3] * 3), 1e-8)


def test_pooling_rescues_a_column_that_is_constant_in_one_class(backend):
    X, y = blobs()
    X[y == 1, 0] = 0
    whole = gd.QDA(pooling=1, backend=backend).fit(X, y).predict_proba(X)
    assert_allclose(whole, gd.LDA().fit(X, y).predict_proba(X), rtol=1e-10)


def test_automatic_shrinkage_is_oas_on_the_correlations(backend):
    X, y = blobs(200, 8)
    X *= 10.0 ** np.arange(8)
    residuals = X - class_covariances(X, y)[0][y]
    lda, qda = (kind(shrinkage="auto", backend=backend).fit(X, y) for kind in GAUSSIAN)
    expected = [
        oas(r / r.std(axis=0))[1] for r in (residuals, residuals[y == 0], residuals[y == 1])
    ]
    assert 0 < min(expected) < max(expected) < 1
    assert_allclose([lda.shrinkage_, *qda.shrinkage_], expected, rtol=1e-10)


@pytest.mark.parametrize(("dtype", "far", "atol"), [("float64", 1e7, 1e-8), ("float32", 1e3, 1e-4)])
def test_a_far_class_does_not_blur_the_near_ones(backend, dtype, far, atol):
    X, y = blobs(90, 4, 3)
    near = gd.LDA().fit(X, y).predict_proba(X)[:, :2]
    model = gd.LDA(dtype=dtype, backend=backend).fit(X + far * (y == 2)[:, None], y)
    assert_allclose(model.predict_proba(X)[:, :2], near / near.sum(1, keepdims=True), atol=atol)


def test_qda_refuses_very_wide_data_before_any_sums(monkeypatch):
    monkeypatch.setattr(plain, "moments", None)
    with pytest.raises(gd.InputError, match=r"only 100 rows for 5,000 columns.*shrinkage"):
        gd.QDA(backend="numpy").fit(np.zeros((100, 5000)), [0, 1] * 50)


def test_wide_lda_inverts_the_correlations_that_the_rows_span():
    X, y = blobs(40, 600)
    with pytest.warns(UserWarning, match="562 collinear directions"):
        model = gd.LDA().fit(X, y)
    sd = np.sqrt(model.covariance_.diagonal())
    inverse = np.linalg.pinv(model.covariance_ / np.outer(sd, sd), 1e-10, hermitian=True)
    assert_allclose(model.coef_[0], inverse @ (np.diff(model.means_, axis=0)[0] / sd) / sd, 1e-7)


@pytest.mark.parametrize("change", [lambda x: x, lambda x: x + 1e9, lambda x: x * [1e-8, 1e8]])
@pytest.mark.parametrize(
    ("kind", "options", "rows", "unbiased", "mle"),
    [
        (gd.LDA, {}, 12, 0.3770994865, 0.3538283370),
        (gd.QDA, {}, 12, 0.3841854904, 0.3826569410),
        (gd.LDA, {"priors": [0.9, 0.1]}, 12, 0.0630263, 0.0573524),
        (gd.LDA, {"priors": {1: 0.1, 0: 0.9}}, 12, 0.0630263, 0.0573524),
        (gd.LDA, {}, 7, 0.2933434, 0.3742148),
    ],
)
def test_posteriors_in_any_units(backend, change, kind, options, rows, unbiased, mle):
    for covariance, expected in ("unbiased", unbiased), ("mle", mle):
        model = kind(covariance=covariance, backend=backend, **options)
        model.fit(change(ROWS[:rows]), LABELS[:rows])
        # Means near 1e9 are held only to 1e-7.
        tolerance = 2e-7 if change(POINT).min() > 1e8 else 5e-8
        assert model.predict_proba(change(POINT))[0, 1] == pytest.approx(expected, abs=tolerance)


def test_equal_means(backend):
    x, y = np.array([[-1, 0, 1, -3, 0, 3]]).T, [0, 0, 0, 1, 1, 1]
    lda = gd.LDA(backend=backend).fit(x, y)
    assert lda.predict_proba([[2]])[0, 1] == pytest.approx(0.5, abs=1e-15)
    assert np.isfinite(lda.explained_variance_ratio_).all()
    assert lda.scalings_[0, 0] == pytest.approx(5**-0.5)
    for covariance, expected in ("unbiased", 0.6635524), ("mle", 0.8275061):
        model = gd.QDA(covariance=covariance, backend=backend).fit(x, y)
        assert model.predict_proba([[2]])[0, 1] == pytest.approx(expected, abs=5e-8)
