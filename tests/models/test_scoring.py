import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests import naive
from tests.models.samples import GAUSSIAN, LABELS, MODELS, ROWS, blobs


@pytest.mark.parametrize("kind", MODELS)
def test_single_precision_scoring_centres_first(backend, kind):
    X, y = blobs()
    single, double = (kind(dtype=t, backend=backend).fit(X + 1e9, y) for t in ("float32", float))
    assert single.predict_proba(X + 1e9).dtype == np.float32
    assert_allclose(single.predict_proba(X + 1e9), double.predict_proba(X + 1e9), atol=2e-6)
    assert double.predict_proba(X.astype(np.float32) + 1e9).dtype == np.float64


@pytest.mark.parametrize("kind", GAUSSIAN)
def test_log_posteriors_stay_right_far_from_both_classes(backend, kind):
    model, far = kind(backend=backend).fit(ROWS, LABELS), np.array([[1e4, 1e4], [-40, 30]])
    covariances = np.broadcast_to(model.covariance_, (2, 2, 2))
    scores = naive.mahalanobis(far, model.means_, covariances) + np.linalg.slogdet(covariances)[1]
    odds = (scores[:, 0] - scores[:, 1]) / 2
    assert_allclose(model.decision_function(far), odds, rtol=1e-9)
    assert_allclose(model.predict_log_proba(far), -np.logaddexp(0, np.c_[odds, -odds]), rtol=1e-9)
