import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.models.samples import GAUSSIAN, accounts, blobs


@pytest.mark.parametrize("kind", GAUSSIAN)
@pytest.mark.parametrize("covariance", ["unbiased", "mle"])
def test_leave_one_out_equals_refitting(backend, kind, covariance):
    X, y = blobs(31, 3, 3)
    refit = kind(priors=np.bincount(y) / 31, covariance=covariance, backend="numpy")
    others = ~np.eye(31, dtype=bool)
    expected = [refit.fit(X[rest], y[rest]).predict_proba(X[~rest])[0] for rest in others]
    model = kind(covariance=covariance, backend=backend)
    before = dict(vars(model))
    assert_allclose(model.leave_one_out(X, y), expected, rtol=1e-9)
    assert vars(model) == before


def test_leave_one_out_refuses_where_its_form_is_wrong():
    X, y = blobs()
    for model in gd.LDA(shrinkage="auto"), gd.QDA(shrinkage=0.1), gd.QDA(pooling=0.1):
        with pytest.raises(gd.InputError, match="no closed form"):
            model.leave_one_out(X, y)
    with pytest.raises(gd.InputError, match="fewer in 2"):
        gd.LDA().leave_one_out(X, np.r_[2, y[1:]])
    frame, labels = accounts()
    frame.loc[7, "region"] = "south"
    with pytest.raises(gd.InputError, match="Row 7 cannot be left out"):
        gd.LDA().leave_one_out(frame, labels)


def test_leaving_one_out_beside_a_far_class(backend):
    X, y = blobs(60, 3, 3)
    near = gd.LDA().leave_one_out(X + 1e3 * (y == 2)[:, None], y)
    far = gd.LDA(backend=backend).leave_one_out(X + 1e7 * (y == 2)[:, None], y)
    assert_allclose(far, near, atol=1e-7)
