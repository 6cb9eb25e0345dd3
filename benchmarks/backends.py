"""Jobs that set the backends against each other: the primitives, and `gpudisc bench`'s calls."""

from functools import partial

import numpy as np

import gpudisc as gd
from benchmarks import data, models
from benchmarks.measuring import Job, Peer, agree, scaled
from gpudisc.backends.choice import load
from gpudisc.backends.shared.dense import Linear
from gpudisc.backends.shared.resampling import CurveQuery, Reductions
from gpudisc.bench.workloads import WORKLOADS, Shape, some_rows
from gpudisc.inputs.arrays import namespace, on_device, to_host
from gpudisc.metrics.bootstrap.replicates import make_plan

FLOAT64 = np.dtype(np.float64)
CHECKED_ROWS = 50_000  # on which a primitive is compared with NumPy's


def workload(work, shape, backend, rivals, library="numpy"):
    """A workload of `gpudisc bench`, beside other backends that are given host data."""
    chosen, rows = WORKLOADS[work], shape.rows
    if chosen.data is Shape.features:
        arrays = data.features(rows, shape.columns, shape.classes, library)
    else:
        arrays = data.scores(rows, library=library)

    def peer(name):
        def prepare():
            return chosen.prepare(shape, *map(to_host, arrays), name)

        return Peer("best backend", prepare, chosen.answer, f"({name})", 1e-8, compiles=True)

    return Job(chosen.prepare(shape, *arrays, backend), chosen.answer, [*map(peer, rivals)])


def _moments(backend, X, y):
    codes, k = y.astype(np.uint8), int(y.max()) + 1
    call = partial(load(backend).moments, X, codes, k, None, False)
    return call, lambda sums: sums.scatter / len(X), X.nbytes + len(X), X.size * (X.shape[1] + 1)


def _score(kind, backend, X, y):
    scorer = models.ours(kind, "numpy").fit(*models.training(X, y)).model_.scorer
    k = max(2, len(scorer.offsets))
    flops = X.size * (k * (X.shape[1] + 3) if kind == "QDA" else 2 * len(scorer.offsets))
    call = partial(load(backend).score, X, scorer, "proba", FLOAT64)
    return call, some_rows, X.nbytes + 8 * k * len(X), flops


def _logistic(backend, X, y):
    d = X.shape[1]
    model = Linear(np.zeros(d), np.full((1, d), 1 / d), np.zeros(1))
    call = partial(load(backend).logistic, X, (y == 0).astype(np.uint8), None, model, False)
    return call, lambda sums: sums.hessian / len(X), X.nbytes + len(X), X.size * (d + 5)


def _close_pairs(backend, X, y):
    rows = len(X) // 20
    bounds, directions = np.array([0, rows // 2, rows]), np.eye(X.shape[1])[:20]
    call = partial(load(backend).close_pairs, X[:rows], bounds, directions, 0.01)
    return call, lambda found: found[1] / rows**2, X[:rows].nbytes, 0


def _rank(backend, y, score):
    engine = load(backend)
    call = partial(engine.rank, score, y, False, False)
    return call, lambda ordering: engine.placement_sums(ordering).wins, 2 * score.nbytes + len(y), 0


def _on_ordering(name, answer, bytes_per_row, *arguments):
    def build(backend, y, score):
        engine = load(backend)
        ordering = engine.rank(score, y, False, name == "placements")
        call = partial(getattr(engine, name), ordering, *arguments)
        return call, answer, bytes_per_row * len(y), 0

    return build


def _resample(backend, y, score):
    plan = make_plan([gd.roc(y, score, backend=backend)._ranked], True)
    batches = partial(load(backend).resample, plan, CurveQuery(), 0, range(32))
    return lambda: Reductions.joined(batches()), lambda found: found.area, 0, 0


ON_FEATURES = {
    "moments": _moments,
    "score, linear": partial(_score, "LDA"),
    "score, quadratic": partial(_score, "QDA"),
    "logistic": _logistic,
    "close_pairs, a twentieth of the rows": _close_pairs,
}
ON_SCORES = {
    "rank": _rank,
    "placement_sums": _on_ordering("placement_sums", lambda sums: sums.positive.scatter, 8),
    "placements": _on_ordering("placements", some_rows, 20, None),
    "table": _on_ordering("table", lambda table: some_rows(table.positives), 32),
    "resample, 32 replicates": _resample,
}


def primitive(build, backend, arrays):
    """A primitive alone, with its share of the ceiling."""

    def answer_of(name, *given):
        call, answer, *_ = build(name, *given)
        return answer(call())

    def check(_):
        head = [array[: scaled(CHECKED_ROWS)] for array in arrays]
        expected = answer_of("numpy", *map(to_host, head))
        agree(answer_of(backend, *map(namespace(head[0]).array, head)), expected, 1e-8, "numpy")

    call, answer, traffic, flops = build(backend, *arrays)
    place = "device" if on_device(arrays[0]) else "host"
    return Job(call, answer, check=check, traffic=traffic, flops=flops, place=place)
