"""The models' jobs, each with its peers and the least work that it needs."""

from dataclasses import replace
from functools import partial

import numpy as np

import gpudisc as gd
from benchmarks.measuring import Job, Peer
from gpudisc.bench.workloads import fewest_rows, some_rows
from gpudisc.inputs.arrays import on_device, to_host

SOLVERS = {"LDA": ("lsqr", "eigen"), "QDA": ("eigen", "svd"), "Logistic": ("newton-cholesky",)}
CLEAN = "our fit without gaps"
SVD_ROWS = 10_000  # beyond which "svd" is never QDA's fastest solver, and takes seconds


def ours(kind, backend="auto", **options):
    """Our estimator, set to give scikit-learn's answers."""
    divisor = {} if kind == "Logistic" else {"covariance": "mle"}
    return getattr(gd, kind)(backend=backend, **divisor, **options)


def theirs(kind, solver):
    from sklearn import discriminant_analysis, linear_model

    if kind == "Logistic":
        return linear_model.LogisticRegression(C=np.inf, solver=solver)
    if kind == "LDA":
        return discriminant_analysis.LinearDiscriminantAnalysis(solver=solver)
    return discriminant_analysis.QuadraticDiscriminantAnalysis(solver=solver)


def _tolerance(kind, X):
    """Wider where the peer stops iterating early, or sums in single precision."""
    single = getattr(X, "dtype", None) == np.float32
    return 5e-3 if single or kind == "Logistic" else 1e-6


def _cost(X, extra_bytes, flops_per_cell):
    rows, columns = X.shape
    cell = X.dtype.itemsize if hasattr(X, "dtype") else 8
    return {
        "traffic": rows * (columns * cell + extra_bytes),
        "flops": rows * columns * flops_per_cell,
        "place": "device" if on_device(X) else "host",
    }


def _label_bytes(y):
    return min(8, getattr(getattr(y, "dtype", None), "itemsize", 1))


def _onedal_logistic(X, y):
    from sklearnex.linear_model import LogisticRegression

    return lambda: LogisticRegression(C=1e12).fit(X, y)


def fit(kind, X, y, backend="auto", solvers=2):
    def answer(model):
        return model.predict_proba(X[:500])

    def prepare(solver):
        return lambda: theirs(kind, solver).fit(X, y)

    tolerance = _tolerance(kind, X)
    peers = [
        Peer("scikit-learn", partial(prepare, solver), answer, solver, tolerance)
        for solver in SOLVERS[kind][:solvers]
        if solver != "svd" or len(X) <= SVD_ROWS
    ]
    if kind == "Logistic":
        peers.append(Peer("oneDAL", partial(_onedal_logistic, X, y), answer, "", tolerance))
    cost = _cost(X, _label_bytes(y), X.shape[1] + 1)
    return Job(lambda: ours(kind, backend).fit(X, y), answer, peers, **cost)


def fit_with_gaps(kind, X, y):
    """One cell in twenty is missing, in every column."""
    gapped = np.where(np.random.default_rng(0).random(X.shape, np.float32) < 0.05, np.nan, X)

    def check(model):
        assert len(model.features_) == 2 * X.shape[1]
        means = np.average(model.model_.means, axis=0, weights=model.model_.counts)
        np.testing.assert_allclose(means[: X.shape[1]], np.nanmean(gapped, axis=0), atol=1e-9)

    peer = Peer(CLEAN, lambda: partial(ours(kind).fit, X, y), None, compiles=True)
    return Job(partial(ours(kind, missing="indicator").fit, gapped, y), peers=[peer], check=check)


def training(X, y):
    """Enough of the first rows to fit a model whose scoring is to be timed."""
    counts = np.unique(to_host(y[:20_000]), return_counts=True)[1]
    rows = slice(max(20_000, fewest_rows(X.shape[1], int(counts.sum() / counts.min()))))
    return to_host(X[rows]), to_host(y[rows])


def score(kind, X, y, backend="auto", method="predict_proba", **options):
    head = training(X, y)
    model = ours(kind, "numpy", **options).fit(*head).set_params(backend=backend)
    solver = "eigen" if method == "transform" else SOLVERS[kind][0]

    def prepare():
        return partial(getattr(theirs(kind, solver).fit(*head), method), X)

    k, d = len(model.classes_), X.shape[1]
    peer = Peer("scikit-learn", prepare, some_rows, tolerance=_tolerance(kind, X))
    written = 8 if method == "predict" or (method, k) == ("decision_function", 2) else 8 * k
    cost = _cost(X, written, k * (d + 3) if kind == "QDA" else 2 * (k if k > 2 else 1))
    return Job(partial(getattr(model, method), X), some_rows, [peer], **cost)


def mahalanobis(X, y, backend="auto"):
    found = gd.class_moments(*training(X, y), backend="numpy")
    means, covariances = found.means, found.covariances

    def prepare():
        from scipy.spatial.distance import cdist

        pairs = list(zip(means, np.linalg.inv(covariances), strict=True))
        return lambda: [cdist(X, mean[None], "mahalanobis", VI=inverse) for mean, inverse in pairs]

    peer = Peer("SciPy", prepare, lambda parts: np.hstack([some_rows(p) for p in parts]) ** 2)
    cost = _cost(X, 8 * len(means), len(means) * (X.shape[1] + 3))
    call = partial(gd.mahalanobis, X, means, covariances, backend=backend)
    return Job(call, some_rows, [replace(peer, variant="cdist")], **cost)


def class_by_class(covariance, X, y):
    """A call that gives each class's covariance, by a function of its rows."""
    labels = np.unique(to_host(y[:20_000])).tolist()
    return lambda: [covariance(X[y == label]) for label in labels]


def moments(X, y, backend="auto"):
    def onedal():
        from onedal.covariance import EmpiricalCovariance

        return class_by_class(lambda rows: EmpiricalCovariance().fit(rows).covariance_, X, y)

    def numpy():
        return class_by_class(lambda rows: np.atleast_2d(np.cov(rows.T)), X, y)

    tolerance = _tolerance("QDA", X)
    peers = [Peer("oneDAL", onedal, tolerance=tolerance), Peer("NumPy", numpy, tolerance=tolerance)]
    cost = _cost(X, _label_bytes(y), X.shape[1] + 1)
    call = partial(gd.class_moments, X, y, backend=backend)
    return Job(call, lambda found: found.covariances, peers, **cost)
