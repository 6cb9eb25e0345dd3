"""Host data that is sent to the card once gives the answers of the CPU, on the host."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.models.logistic import fit, likelihood
from tests.cuda.test_device_data import (  # noqa: F401
    ROW_OPTIONS,
    Y3,
    X,
    Y,
    assert_same,
    cupy,
    evaluation,
    pretend,
)

pytestmark = pytest.mark.usefixtures("cupy")

N = 3000
WEIGHTS, COUNTS = (ROW_OPTIONS[name][name][:N] for name in ("sample_weight", "counts"))


@pytest.mark.parametrize("options", ["cluster"])
def test_every_statistic_equals_the_cpus(options):
    found, expected = (evaluation(np.asarray, ROW_OPTIONS[options], b) for b in ("cupy", "numpy"))
    assert_same(found, expected)


@pytest.mark.parametrize(
    "cluster",
    [Y3[:N] * 10**12 + np.arange(N) % 7, np.arange(N) // 3 - 50, (np.arange(N) % 40).astype(str)],
    ids=["far apart", "consecutive", "text"],
)
def test_series_and_clusters_of_any_kind(cluster):
    y, score = pd.Series(np.where(Y[:N], "yes", "no")), pd.Series(X[:N, 0])
    how = {"cluster": pd.Series(cluster), "sample_weight": pd.Series(WEIGHTS)}
    found, expected = (gd.roc(y, score, **how, backend=b) for b in ("cupy", "numpy"))
    assert type(found.tpr) is np.ndarray
    assert_same(found.delong().to_dict(), expected.delong().to_dict())
    assert_same(*(c.bootstrap(32, rng=0).auc().to_dict() for c in (found, expected)))


def frame():
    gappy = np.where(np.arange(N) % 11 == 0, np.nan, X[:N, 1])
    return pd.DataFrame({"a": X[:N, 0], "b": gappy, "c": np.array(list("pqr"))[np.arange(N) % 3]})


@pytest.mark.parametrize(
    "features", [X[:N], np.asfortranarray(X[:N]), frame()], ids=["C", "F", "frame"]
)
def test_a_logistic_fit_equals_the_cpus(monkeypatch, features):
    monkeypatch.setattr(likelihood, "SENT_CELLS", 4000)
    monkeypatch.setattr(fit, "SAMPLE_ROWS", 100)
    found, expected = (
        gd.Logistic(missing="indicator", backend=name).fit(features, Y[:N], WEIGHTS, counts=COUNTS)
        for name in ("cupy", "numpy")
    )
    assert_allclose(found.coef_, expected.coef_, rtol=1e-9)
    assert_allclose(found.summary().standard_errors, expected.summary().standard_errors, rtol=1e-6)


def test_leave_one_out_comes_back_to_the_host():
    found, expected = (gd.QDA(backend=b).leave_one_out(X[:N], Y3[:N]) for b in ("cupy", "numpy"))
    assert type(found) is np.ndarray
    assert_allclose(found, expected, rtol=1e-9)


def test_bad_values_are_refused_with_their_place():
    bad = X[:N].copy()
    bad[17, 3] = np.nan
    with pytest.raises(gd.InputError, match="row 17"):
        gd.Logistic(backend="cupy").fit(bad, Y[:N])
    with pytest.raises(gd.InputError, match=r"sample_weight has 1 missing .* row 17"):
        gd.auc(Y[:N], X[:N, 0], sample_weight=abs(bad[:, 3]), backend="cupy")
    with pytest.raises(gd.InputError, match="cluster has 5 values"):
        gd.auc(Y[:N], X[:N, 0], cluster=np.arange(5), backend="cupy")
