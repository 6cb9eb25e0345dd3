import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests import naive
from tests.models.samples import LABELS, MODELS, POINT, ROWS, blobs


@pytest.mark.parametrize(
    "model", [gd.LDA(shrinkage="auto"), gd.QDA(shrinkage=0.2), gd.Logistic(l2=1)], ids=repr
)
def test_oversampled_wide_data_is_no_leak(model):
    X, y = blobs(20, 60)
    weighted = model.fit(X, y, counts=np.full(20, 4)).decision_function(X)
    assert_allclose(model.fit(X.repeat(4, axis=0), y.repeat(4)).decision_function(X), weighted)


@pytest.mark.parametrize(("rows", "redundant"), [(30, 2), (400, 12)])
def test_a_leak_among_redundant_columns_is_still_refused(rows, redundant):
    X, y = blobs(rows, 6)
    mixtures = X @ np.random.default_rng(1).normal(size=(6, redundant))
    mixtures[:, 0] += y
    with pytest.raises(gd.InputError, match="leaks the label"):
        gd.LDA().fit(np.c_[X, mixtures], y)


@pytest.mark.parametrize(
    ("third", "named"),
    [
        (lambda x: np.full(len(x), 0.1), r'column "c" \(constant\)'),
        (lambda x: x[:, 0], 'columns "a" and "c"'),
        (lambda x: x[:, 0] + x[:, 1], 'columns "a", "b" and "c"'),
    ],
)
def test_lda_drops_a_redundant_column_with_one_warning(backend, third, named):
    frame, point = (pd.DataFrame(np.c_[x, third(x)], columns=list("abc")) for x in (ROWS, POINT))
    with pytest.warns(UserWarning, match=named) as caught:
        model = gd.LDA(backend=backend).fit(frame, LABELS)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.predict_proba(point)[0, 1] == pytest.approx(0.3770994865, abs=1e-10)
    plain = gd.LDA().fit(ROWS, LABELS)
    assert_allclose(
        model.mahalanobis(frame), naive.mahalanobis(ROWS, plain.means_, plain.covariance_)
    )


def test_a_column_that_differs_only_by_rounding_is_constant(backend):
    noise = np.where(np.arange(12) % 3, 0.3, 0.1 + 0.2)
    with pytest.warns(UserWarning, match="column 2 .constant"):
        model = gd.LDA(backend=backend).fit(np.c_[ROWS, noise], LABELS)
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
    ("leak", "named"),
    [(LABELS * 0.1, ' column "leak"'), (ROWS[:, 0] + LABELS, 'of columns "a" and "leak"')],
)
def test_a_leak_is_refused_by_name(backend, model, leak, named):
    frame = pd.DataFrame({"a": ROWS[:, 0], "b": ROWS[:, 1], "leak": leak})
    with pytest.raises(gd.InputError, match=f"{named} is constant within each class"):
        model.set_params(backend=backend).fit(frame, LABELS)


def test_more_columns_than_rows_names_shrinkage(backend):
    x, y = blobs(12, 40)
    with pytest.warns(UserWarning, match="shrinkage"):
        assert np.isfinite(gd.LDA(backend=backend).fit(x, y).predict_log_proba(x)).all()
    with pytest.raises(gd.InputError, match=r"only 6 rows for 40 columns.*shrinkage"):
        gd.QDA(backend=backend).fit(x, y)
    with pytest.warns(UserWarning, match="separation"), pytest.warns(match="shrinkage"):
        gd.Logistic(backend=backend).fit(x, y)


def test_qda_names_the_singular_class_its_columns_and_the_remedy(backend):
    frame = pd.DataFrame(ROWS, columns=["fee", "age"])
    labels = np.array(["fair", "fraud"])[LABELS]
    for column, message in [
        (
            np.where(LABELS, 2 * ROWS[:, 0], ROWS[:, 0] ** 2),
            '"fraud": columns "fee" and "c" are.*shrinkage',
        ),
        (
            np.where(LABELS, 1, ROWS[:, 0] ** 2),
            '"fraud": there is no variance in column "c".*pooling',
        ),
        (np.ones(12), 'column "c", in this class or any other. Drop'),
    ]:
        with pytest.raises(gd.InputError, match=message):
            gd.QDA(backend=backend).fit(frame.assign(c=column), labels)
    with pytest.raises(gd.InputError, match="class 1: it has one row"):
        gd.QDA(backend=backend).fit(ROWS[:7], LABELS[:7])
