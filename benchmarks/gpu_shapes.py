"""The GPU's cases at shapes that no kernel was tuned to, and for every statistic."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

import gpudisc as gd
from benchmarks import ceilings, curves, data, models
from benchmarks.measuring import Case, Job, Peer, agree
from gpudisc.bench.timing import best_time, timed
from gpudisc.bench.workloads import some_rows
from gpudisc.inputs.arrays import namespace, to_host

FLOOR, ONE_FEWER, CROSSING = "the floor", "one fewer", "the link and twice the device's time"
LDA_FIT, QDA, DOUBLE, BEST = "our LDA fit", "our QDA", "our float64", "best backend"
REPLICATES = 2000
LARGE = 10**8  # cells, from which a call's fixed cost is small beside its floor

# Rows, columns and classes; then the type and order, if not float64 and C.
SHAPES = [
    (60_000_000, 3, 2),
    (20_000_000, 17, 3),
    (8_000_000, 50, 2),
    (6_000_000, 64, 5),
    (6_000_000, 65, 5),
    (3_000_000, 128, 2),
    (1_000_000, 256, 10),
    (400_000, 768, 10),
    (5_000_000, 32, 20),
    (3_000_000, 32, 100),
    (10_000, 17, 3),
    (20_000_000, 32, 4, "float32", "C"),
    (10_000_000, 32, 4, "float64", "F"),
]
# Where a fit leaves the fused kernel, each with the shape just before it.
STEPS = {(6_000_000, 65, 5): (6_000_000, 64, 5), (5_000_000, 32, 17): (5_000_000, 32, 16)}


def _ours(name, build, *arguments):
    """Another of our calls, as a yardstick."""
    return Peer(name, lambda: build(*arguments).call, None, compiles=True)


def _features(shape):
    X, y = data.features(*shape[:3], "cupy")
    dtype, order = shape[3:] or ("float64", "C")
    return X.astype(dtype, order=order, copy=False), y


def _with_floor(job):
    return replace(job, rates={FLOOR: ceilings.floor("device", job.traffic, job.flops)[1]})


def fit(kind, shape, yardstick=None):
    X, y = _features(shape)
    y = y == 0 if kind == "Logistic" else y

    def check(model):
        expected = models.ours(kind, "numba").fit(to_host(X), to_host(y))
        agree(model.predict_proba(X[:500]), expected.predict_proba(to_host(X[:500])), 1e-8, "numba")

    job = replace(models.fit(kind, X, y).only(), check=check, traffic=X.nbytes)
    return _with_floor(job.beside(yardstick) if yardstick else job)


def posteriors(kind, shape, yardstick=None, dtype="float64"):
    X, y = _features(shape)
    job = models.score(kind, X, y, dtype=dtype).only()

    def check(found):
        model = models.ours(kind, "numpy").fit(*models.training(X, y))
        tolerance = 1e-9 if dtype == "float64" else 1e-4
        agree(some_rows(found), model.predict_proba(some_rows(X)), tolerance, "numpy")

    return _with_floor(replace(job.beside(yardstick) if yardstick else job, check=check))


def _dense(shape):
    name = ", ".join([data.named(*shape[:3]), *shape[3:]])

    def case(title, build, targets):
        return Case(
            f"{title}, {name}", build, targets if shape[0] * shape[1] >= 0.9 * LARGE else {}
        )

    for kind in "LDA", "QDA":
        step = _ours(ONE_FEWER, fit, kind, STEPS[shape]) if shape in STEPS else None
        yield case(
            f"{kind} fit", partial(fit, kind, shape, step), {FLOOR: 1 / 4, ONE_FEWER: 1 / 1.5}
        )
    qda, lda_fit = _ours(QDA, posteriors, "QDA", shape), _ours(LDA_FIT, fit, "LDA", shape)
    yield case("LDA posteriors", partial(posteriors, "LDA", shape, qda), {FLOOR: 1 / 3, QDA: 1})
    yield case("QDA posteriors", partial(posteriors, "QDA", shape), {FLOOR: 1 / 4})
    single = partial(posteriors, "QDA", shape, replace(qda, name=DOUBLE), "float32")
    yield case("QDA posteriors in float32", single, {DOUBLE: 1})
    yield case("Logistic fit", partial(fit, "Logistic", shape, lda_fit), {LDA_FIT: 1 / 6})


@lru_cache(1)
def _columns(rows):
    """Every statistic's inputs, on the host and on the device. A tenth of the rows are positive."""
    y, score = data.scores(rows, 0.1, "cupy")
    xp, rng = namespace(score), np.random.default_rng(0)
    classes = xp.asarray(rng.integers(3, size=len(y)))
    columns = {
        "y": y,
        "score": score,
        "rival": curves.rival(score),
        "tied": xp.rint(score * 100),  # about 1,000 values, like a credit score
        "probability": 1 / (1 + xp.exp(2.7 - score)),
        "weights": xp.asarray(rng.random(len(y)) + 0.5),
        "clusters": xp.arange(len(y)) // 5,
        "classes": classes,
        "shares": xp.asarray(rng.random((len(y), 3))) + (classes[:, None] == xp.arange(3)) / 4,
    }
    return {name: to_host(column) for name, column in columns.items()}, columns


def _bootstrap(curve, name="auc", method="percentile"):
    return getattr(curve.bootstrap(REPLICATES, rng=0), name)(method=method).low


def _weighted(y, score, weights, **how):
    return gd.roc(y, score, sample_weight=weights, **how)


def _clustered(y, score, clusters, **how):
    return gd.roc(y, score, cluster=clusters, **how)


def _compared(y, score, rival, **how):
    return gd.compare(y, {"a": score, "b": rival}, **how)


def _paired_bootstrap(both):
    return both.bootstrap(REPLICATES, rng=0).pair("a", "b", method="percentile").low


def _delong(curve):
    return curve.delong().se


# Each statistic's first call, the columns that it takes, and the rest of the work, to a number.
STATISTICS = {
    "DeLong": (gd.roc, "y score", _delong),
    "DeLong with weights": (_weighted, "y score weights", _delong),
    "DeLong with clusters": (_clustered, "y score clusters", _delong),
    "paired DeLong": (_compared, "y score rival", lambda both: both.pair("a", "b").se),
    "best threshold": (gd.roc, "y score", lambda curve: curve.best().threshold),
    "average precision": (gd.roc, "y score", lambda curve: curve.average_precision),
    "gains": (gd.roc, "y score", lambda curve: curve.gains().lift),
    "calibration": (gd.calibration, "y probability", lambda result: result.slope),
    "three classes": (gd.multiclass_auc, "classes shares", lambda estimate: estimate.se),
    "bootstrap": (gd.roc, "y score", _bootstrap),
    "bootstrap with BCa": (gd.roc, "y score", partial(_bootstrap, method="bca")),
    "bootstrap of a tied score": (gd.roc, "y tied", _bootstrap),
    "bootstrap of KS": (gd.roc, "y score", partial(_bootstrap, name="ks")),
    "bootstrap of average precision": (
        gd.roc,
        "y score",
        partial(_bootstrap, name="average_precision"),
    ),
    "bootstrap with weights": (_weighted, "y score weights", _bootstrap),
    "bootstrap of clusters": (_clustered, "y score clusters", _bootstrap),
    "paired bootstrap": (_compared, "y score rival", _paired_bootstrap),
}
# By statistic and rows: another statistic, and the most times as long that this one may take.
YARDSTICKS = {
    ("bootstrap of a tied score", 10**6): ("bootstrap", 1),
    ("bootstrap with BCa", 20 * 10**6): ("bootstrap", 1.5),
    ("bootstrap of KS", 20 * 10**6): ("bootstrap", 2),
    ("three classes", 20 * 10**6): ("DeLong", 10),
}
SENT_ONCE = "DeLong with weights", "DeLong with clusters", "calibration", "three classes"


def _arguments(name, rows, on_device):
    return [_columns(rows)[on_device][column] for column in STATISTICS[name][1].split()]


def _call(name, rows, on_device, backend="auto"):
    (first, _, rest), arguments = STATISTICS[name], _arguments(name, rows, on_device)
    return lambda: rest(first(*arguments, backend=backend))


def on_the_device(name, rows):
    peers = [Peer("numba", partial(_call, name, rows, False, "numba"), compiles=True)]
    if yardstick := YARDSTICKS.get((name, rows)):
        other = partial(_call, yardstick[0], rows, True)
        peers.append(Peer(f"our {yardstick[0]}", other, None, compiles=True))
    return Job(_call(name, rows, True), peers=peers)


def from_the_host(name, rows):
    peers = [
        Peer(BEST, partial(_call, name, rows, False, b), variant=f"({b})", compiles=True)
        for b in ("numba", "cupy")
    ]
    rates = {}
    if name in SENT_ONCE:
        timed(there := _call(name, rows, True))
        link = sum(a.nbytes for a in _arguments(name, rows, False)) / ceilings.rate("pinned link")
        rates[CROSSING] = link + 2 * best_time(there, 0.1)
    return Job(_call(name, rows, False), peers=peers, rates=rates)


def _statistics(rows):
    for name in STATISTICS:
        title, targets = f"{name}, {data.short(rows)}", {}
        if yardstick := YARDSTICKS.get((name, rows)):
            targets = {f"our {yardstick[0]}": 1 / yardstick[1]}
        yield Case(title, partial(on_the_device, name, rows), targets)
        targets = {BEST: 1 / 1.2, CROSSING: 1 if rows > 10**6 else None}
        yield Case(f"auto, host data: {title}", partial(from_the_host, name, rows), targets)


CASES = [
    *(case for shape in dict.fromkeys([*SHAPES, *STEPS]) for case in _dense(shape)),
    *(case for rows in (10**4, 10**6, 20 * 10**6) for case in _statistics(rows)),
]
