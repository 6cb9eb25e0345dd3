"""The GPU's targets, which are set for an H200, with the data on the device and on the host."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import gpudisc as gd
from benchmarks import backends, ceilings, curves, data, gpu_shapes, many_curves, many_fits, models
from benchmarks.measuring import Case, Job, Peer, agree, measure
from gpudisc.bench.workloads import WORKLOADS, Shape, some_rows

pytestmark = pytest.mark.gpu

WIDE, LONG = (20_000_000, 32, 4), (100_000_000, 8, 2)
COPY, LINK = "copy bandwidth", "pinned link rate"


def _plain(prepare, answer):
    return Peer("plain CuPy", prepare, answer, compiles=True)


def _bandwidth(job):
    return replace(job, rates={COPY: job.traffic / ceilings.rate("GPU memory")})


def moments(shape):
    def covariance(rows):
        rows = rows - rows.mean(axis=0)
        return (rows.T @ rows / (len(rows) - 1)).get()

    X, y = data.features(*shape, "cupy")
    peer = _plain(partial(models.class_by_class, covariance, X, y), np.array)
    return _bandwidth(models.moments(X, y).only().beside(peer))


def posteriors(kind, shape):
    import cupy

    X, y = data.features(*shape, "cupy")
    scorer = models.ours(kind, "numpy").fit(*models.training(X, y)).model_.scorer
    arrays = {name: cupy.asarray(value) for name, value in vars(scorer).items()}

    def linear(centre, weights, offsets):
        values = X @ weights.T + (offsets - weights @ centre)
        return values if len(offsets) > 1 else cupy.hstack([cupy.zeros_like(values), values])

    def quadratic(centres, factors, offsets):
        whitened = ((X - centres[k]) @ factors[k].T for k in range(len(offsets)))
        return offsets - cupy.stack([(z * z).sum(axis=1) for z in whitened], axis=1) / 2

    def formula():
        values = (linear if kind == "LDA" else quadratic)(**arrays)
        odds = cupy.exp(values - values.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    job = models.score(kind, X, y).only().beside(_plain(lambda: formula, some_rows))
    return _bandwidth(job) if kind == "LDA" else replace(job, rates={"3e9 rows/s": len(X) / 3e9})


def array_api(shape):
    X, y = data.features(*shape, "cupy")

    def dispatched(call):
        import sklearn

        with sklearn.config_context(array_api_dispatch=True):
            return call()

    def prepare():
        os.environ["SCIPY_ARRAY_API"] = "1"
        return partial(dispatched, lambda: models.theirs("LDA", "svd").fit(X, y))

    def answer(model):
        return dispatched(lambda: model.predict_proba(X[:500]))

    # Its divisor differs by K in n, from one version to the next.
    tolerance = 10 * shape[2] / len(X)
    peer = Peer("scikit-learn", prepare, answer, "svd, array API", tolerance, compiles=True)
    return models.fit("LDA", X, y).only().beside(peer)


def delong(rows):
    y, score = data.scores(rows, library="cupy")

    def torchmetrics():
        import torch
        from torchmetrics.functional.classification import binary_auroc

        truth, predictions = torch.from_dlpack(y.astype(np.int64)), torch.from_dlpack(score)
        return partial(binary_auroc, predictions, truth, validate_args=False)

    # It counts in single precision.
    peer = Peer("torchmetrics", torchmetrics, float, "bare AUROC", 1e-3, compiles=True)
    return curves.delong(y, score).only("one sort").beside(peer)


def bootstrap(rows, replicates):
    y, score = data.scores(rows, library="cupy")
    draws = len(y) * replicates
    rates = {"200e9 draws/s": draws / 200e9, "the aim, 500e9": draws / 500e9}
    return replace(curves.bootstrap(y, score, replicates).only(), rates=rates)


def groups(rows, count):
    return many_curves.groups_on_device(*data.scores(rows, library="cupy"), count)


def optimism(shape, replicates):
    job = many_fits.optimism(*data.features(*shape, "cupy"), replicates)
    return many_fits.beside_the_cpu(job, lambda result: result.corrected)


def decoding(shape, permutations):
    job = many_fits.decoding(*many_fits.epochs(*shape, "cupy"), "auto", permutations)
    return many_fits.beside_the_cpu(job, lambda result: result.null)


def kernel(name, shape):
    if name in backends.ON_SCORES:
        arrays = data.scores(shape, library="cupy")
        return backends.primitive(backends.ON_SCORES[name], "cupy", arrays)
    return backends.primitive(backends.ON_FEATURES[name], "cupy", data.features(*shape, "cupy"))


def from_host(build, shape):
    """Beside the time that X alone takes over the link; results travel the other way."""
    X, y = data.features(*shape)
    job, cpu = build(X, y, "cupy"), build(X, y, "numba")
    peer = Peer("numba", lambda: cpu.call, cpu.answer, compiles=True)
    rates = {LINK: X.nbytes / ceilings.rate("pinned link")}
    return replace(job, peers=[peer], rates=rates, traffic=X.nbytes, place="link")


def beyond_memory(shape):
    """Fitting and scoring, with the device's memory limited to a quarter of X."""
    import cupy

    X, y = data.features(*shape)
    pool = cupy.get_default_memory_pool()

    def call():
        limit = pool.get_limit()
        pool.set_limit(size=pool.total_bytes() + max(X.nbytes // 4, 2**29))
        try:
            model = gd.LDA(backend="cupy").fit(X, y)
            return model, some_rows(model.predict_proba(X))
        finally:
            pool.set_limit(size=limit)

    def check(result):
        model, found = result
        agree(model.means_, gd.LDA(backend="numba").fit(X, y).means_, 1e-9, "numba")
        agree(found, model.set_params(backend="numpy").predict_proba(some_rows(X)), 1e-9, "numpy")

    pool.free_all_blocks()
    return Job(call, check=check, traffic=2 * X.nbytes, place="link")


def _dense(shape):
    name = data.named(*shape)
    yield Case(f"class_moments, {name}", partial(moments, shape), {COPY: 0.7})
    yield Case(f"LDA predict_proba, {name}", partial(posteriors, "LDA", shape), {COPY: 0.7})
    targets = {"3e9 rows/s": 1, "plain CuPy": 5} if shape == WIDE else {}
    yield Case(f"QDA predict_proba, {name}", partial(posteriors, "QDA", shape), targets)
    for primitive in "moments", "score, linear", "score, quadratic", "logistic":
        yield Case(f"kernel: {primitive}, {name}", partial(kernel, primitive, shape))


def _auto(work, rows):
    shape = Shape(rows, replicates=200)
    rivals = ["numba", "cupy", *["numpy"] * (rows <= 10_000)]
    name = f"auto, host data: {WORKLOADS[work].title}, {data.short(rows)}"
    build = partial(backends.workload, work, shape, "auto", rivals)
    return Case(name, build, {"best backend": 1 / 1.2})


CASES = [
    *_dense(WIDE),
    *_dense(LONG),
    Case("AUC with DeLong, 100M", partial(delong, 10**8), {"one sort": 0.5, "torchmetrics": 3}),
    *(Case(f"kernel: {k}, 100M", partial(kernel, k, 10**8)) for k in ("rank", "placement_sums")),
    Case("bootstrap, 10M × 10,000", partial(bootstrap, 10**7, 10_000), {"200e9 draws/s": 1}),
    *(
        Case(
            f"roc_table, {data.short(rows)} in {count:,} groups",
            partial(groups, rows, count),
            {"numba": 20},
        )
        for rows, count in [(5_000_000, 100), (5_000_000, 100_000), (50_000_000, 1_000_000)]
    ),
    Case(
        "auc of 20,000 columns of 300 rows",
        partial(many_curves.columns_on_device, 300, 20_000),
        {"numba": 20},
    ),
    Case(
        "optimism of Logistic, 1,000 replicates of 100k × 16",
        partial(optimism, (100_000, 16, 2), 1000),
        {"numba": 20},
    ),
    Case(
        "5-fold LDA, 200 × 64 × 300 problems, 1,000 permutations",
        partial(decoding, (200, 64, 300), 1000),
        {"numba": 20},
    ),
    Case("LDA fit, 2M × 32, 4 classes", partial(array_api, (2_000_000, 32, 4)), {"*": 1}),
    *(
        Case(f"host data: {name}, {data.named(*WIDE)}", partial(from_host, job, WIDE), {LINK: 0.8})
        for name, job in [
            ("class_moments", models.moments),
            ("QDA predict_proba", partial(models.score, "QDA")),
        ]
    ),
    Case("host data beyond the device's memory: LDA fit and score", partial(beyond_memory, WIDE)),
    *(_auto(work, rows) for rows in (10_000_000, 300_000, 10_000) for work in WORKLOADS),
    *gpu_shapes.CASES,
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_gpu(benchmark, case, row):
    measure(benchmark, case, row, budget=0.15)
