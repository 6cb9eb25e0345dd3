"""Inputs on which well-known libraries give wrong answers, and inputs that must be refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests import naive
from tests.models.samples import GAUSSIAN, MODELS, blobs

X = np.array([[0, 2, 1, 3, 1, 2, 3, 5, 4, 6, 2, 5], [0, 1, 3, 2, 1, 4, 3, 2, 6, 5, 4, 5]], float).T
Y = np.repeat([0, 1], 6)
POINT = np.array([[3.0, 2.0]])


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
        model.fit(change(X[:rows]), Y[:rows])
        # Means near 1e9 are held only to 1e-7.
        tolerance = 2e-7 if change(POINT).min() > 1e8 else 5e-8
        assert model.predict_proba(change(POINT))[0, 1] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("third", "named"),
    [
        (lambda x: np.full(len(x), 0.1), r'column "c" \(constant\)'),
        (lambda x: x[:, 0], 'columns "a" and "c"'),
        (lambda x: x[:, 0] + x[:, 1], 'columns "a", "b" and "c"'),
    ],
)
def test_lda_drops_a_redundant_column_with_one_warning(backend, third, named):
    frame, point = (pd.DataFrame(np.c_[x, third(x)], columns=list("abc")) for x in (X, POINT))
    with pytest.warns(UserWarning, match=named) as caught:
        model = gd.LDA(backend=backend).fit(frame, Y)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.predict_proba(point)[0, 1] == pytest.approx(0.3770994865, abs=1e-10)
    plain = gd.LDA().fit(X, Y)
    assert_allclose(model.mahalanobis(frame), naive.mahalanobis(X, plain.means_, plain.covariance_))


def test_a_column_that_differs_only_by_rounding_is_constant(backend):
    noise = np.where(np.arange(12) % 3, 0.3, 0.1 + 0.2)
    with pytest.warns(UserWarning, match="column 2 .constant"):
        model = gd.LDA(backend=backend).fit(np.c_[X, noise], Y)
    assert model.predict_proba([[3, 2, 0.3]])[0, 1] == pytest.approx(0.3770994865, abs=1e-10)


def test_a_nearly_collinear_column_is_kept(backend):
    x, y = blobs()
    squeezed = np.c_[x[:, :2], x[:, 0] + 1e-4 * x[:, 2]]
    for kind in MODELS:
        ours = kind(backend=backend).fit(squeezed, y).predict_proba(squeezed)
        assert_allclose(ours, kind().fit(x, y).predict_proba(x), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        gd.LDA(),
        gd.QDA(),
        gd.Logistic(),
        gd.LDA(shrinkage="auto"),
        gd.QDA(shrinkage=0.5, pooling=0.5),
    ],
)
@pytest.mark.parametrize(
    ("leak", "named"), [(Y * 0.1, ' column "leak"'), (X[:, 0] + Y, 'of columns "a" and "leak"')]
)
def test_a_leak_is_refused_by_name(backend, model, leak, named):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "leak": leak})
    with pytest.raises(gd.InputError, match=f"{named} is constant within each class"):
        model.set_params(backend=backend).fit(frame, Y)


def test_more_columns_than_rows_names_shrinkage(backend):
    x, y = blobs(12, 40)
    with pytest.warns(UserWarning, match="shrinkage"):
        assert np.isfinite(gd.LDA(backend=backend).fit(x, y).predict_log_proba(x)).all()
    with pytest.raises(gd.InputError, match=r"only 6 rows for 40 columns.*shrinkage"):
        gd.QDA(backend=backend).fit(x, y)
    with pytest.warns(UserWarning, match="separation"), pytest.warns(match="shrinkage"):
        gd.Logistic(backend=backend).fit(x, y)


def test_qda_names_the_singular_class_its_columns_and_the_remedy(backend):
    frame = pd.DataFrame(X, columns=["fee", "age"])
    labels = np.array(["fair", "fraud"])[Y]
    for column, message in [
        (np.where(Y, 2 * X[:, 0], X[:, 0] ** 2), '"fraud": columns "fee" and "c" are.*shrinkage'),
        (np.where(Y, 1, X[:, 0] ** 2), '"fraud": there is no variance in column "c".*pooling'),
        (np.ones(12), 'column "c", in this class or any other. Drop'),
    ]:
        with pytest.raises(gd.InputError, match=message):
            gd.QDA(backend=backend).fit(frame.assign(c=column), labels)
    with pytest.raises(gd.InputError, match="class 1: it has one row"):
        gd.QDA(backend=backend).fit(X[:7], Y[:7])


def test_equal_means(backend):
    x, y = np.array([[-1, 0, 1, -3, 0, 3]]).T, [0, 0, 0, 1, 1, 1]
    lda = gd.LDA(backend=backend).fit(x, y)
    assert lda.predict_proba([[2]])[0, 1] == pytest.approx(0.5, abs=1e-15)
    assert np.isfinite(lda.explained_variance_ratio_).all()
    assert lda.scalings_[0, 0] == pytest.approx(5**-0.5)
    for covariance, expected in ("unbiased", 0.6635524), ("mle", 0.8275061):
        model = gd.QDA(covariance=covariance, backend=backend).fit(x, y)
        assert model.predict_proba([[2]])[0, 1] == pytest.approx(expected, abs=5e-8)


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_log_posteriors_stay_right_far_from_both_classes(backend, kind):
    model, far = kind(backend=backend).fit(X, Y), np.array([[1e4, 1e4], [-40, 30]])
    covariances = np.broadcast_to(model.covariance_, (2, 2, 2))
    scores = naive.mahalanobis(far, model.means_, covariances) + np.linalg.slogdet(covariances)[1]
    odds = (scores[:, 0] - scores[:, 1]) / 2
    assert_allclose(model.decision_function(far), odds, rtol=1e-9)
    assert_allclose(model.predict_log_proba(far), -np.logaddexp(0, np.c_[odds, -odds]), rtol=1e-9)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "missing .NaN or null."), (np.inf, "infinite")]
)
def test_values_that_are_not_finite_are_refused_by_place(backend, kind, value, word):
    bad = X.copy()
    bad[[4, 9], 1] = value
    model = kind(backend=backend).fit(*blobs(columns=2))
    with pytest.raises(gd.InputError, match=f"2 {word} values, the first at row 4, in column 1"):
        model.predict(bad)
    with pytest.raises(gd.InputError, match=f'2 {word} values, the first at row 4, in column "b"'):
        model.fit(pd.DataFrame({"a": X[:, 0].astype(int), "b": bad[:, 1]}), Y)
    assert model.predict(X).shape == (12,)  # the earlier fit is not lost


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:, 0], Y), "Reshape"),
        ((X[:0], Y[:0]), "empty"),
        ((X[:0], Y), "12 values for 0 rows"),
        ((X[:, :0], Y), "at least one column"),
        ((X, Y[:5]), "5 values for 12 rows"),
        ((X, 0 * Y), "only one class"),
        ((X, Y, Y), "only one class"),
        ((X, Y, 0 * Y), "weights are zero"),
        ((X, Y, Y - 1), "6 negative values, the first at row 0"),
        ((X, Y, None, Y + 0.5), "fractional"),
        ((X, np.where(Y, np.nan, 1)), "y has 6 missing"),
        ((np.ma.masked_equal(X, 6), Y), "missing"),
        ((X.astype(str), Y), "not of numbers"),
        ((X * 1e200, Y), "overflows"),
        ((X * 1e-200, Y), "too small"),
        ((0 * X, Y), "every column of X is constant"),
        ((np.arange(50.0)[:, None], np.linspace(0, 1, 50)), "continuous"),
        ((np.arange(20_000.0)[:, None], np.arange(20_000)), "the limit is 10,000"),
    ],
)
def test_bad_input_names_its_cause(kind, arguments, message):
    with pytest.raises(gd.InputError, match=message):
        kind().fit(*arguments)


@pytest.mark.parametrize(
    ("kind", "option", "values"),
    [
        (gd.LDA, "priors", [[1], [0.5, 0.6], [0, 1], [np.nan, 1], "equal", {0: 0.5, 2: 0.5}, 0.5]),
        (gd.LDA, "shrinkage", [-0.1, 1.1, np.nan, "oas", True, [0.1]]),
        (gd.LDA, "covariance", ["biased", None]),
        (gd.LDA, "n_components", [0, 2, 1.0, True]),
        (gd.QDA, "pooling", [2, "auto", np.nan]),
        (gd.QDA, "dtype", ["float16", int, 3]),
        (gd.QDA, "backend", ["fortran", None]),
        (gd.Logistic, "l2", [-1, np.inf, np.nan, "1", None]),
    ],
)
def test_a_bad_option_is_named(kind, option, values):
    for value in values:
        with pytest.raises(gd.InputError, match=option):
            kind(**{option: value}).fit(X, Y)


def test_a_model_too_large_for_memory_is_refused_at_once():
    with pytest.raises(gd.InputError, match=r"50,000 features take 18\.6 GiB, and the limit is 1"):
        gd.LDA().fit(np.zeros((4, 50_000)), [0, 0, 1, 1])
    frame = pd.DataFrame({"x": np.arange(3000.0), "shop": (np.arange(3000) % 999).astype(str)})
    with pytest.raises(gd.InputError, match=r'"shop" alone has 999 levels.* each of 200 classes'):
        gd.QDA().fit(frame, np.arange(3000) % 200)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("weight", [1, 1e-200, 1e200])
def test_a_column_of_any_magnitude_is_fitted_rightly_or_refused(real_backend, kind, weight):
    x, y = blobs()
    model, weights = kind(backend=real_backend), np.full(len(y), weight)
    expected, refused = model.fit(x, y, weights).predict_proba(x), []
    for power in -200, -161, -155, -139, -60, 53, 149, 152, 153, 154:
        scaled = x * [10.0**power, 1, 1]
        try:
            assert_allclose(model.fit(scaled, y, weights).predict_proba(scaled), expected, 1e-8)
        except gd.InputError as error:
            assert "Rescale" in str(error)
            refused.append(power)
    assert weight != 1 or refused == [-200, -161, -155, 152, 153, 154]


def test_a_spread_too_small_to_square_in_one_class():
    x, y = blobs()
    x[y == 1, 0] *= 1e-161
    for call in lambda: gd.QDA().fit(x, y), lambda: gd.class_moments(x, y).covariances:
        with pytest.raises(gd.InputError, match="column 0 are too small to square in some class"):
            call()
    assert gd.LDA().fit(x, y).score(x, y) > 0.5


def test_named_means_and_covariances_are_matched_to_each_other():
    frame = pd.DataFrame(X, columns=["a", "b"])
    found = gd.mahalanobis(X, frame.mean(), frame[["b", "a"]].cov())
    assert_allclose(found, naive.mahalanobis(X, X.mean(axis=0)[None], np.cov(X.T)))
