"""Shapes and types that nothing was tuned to, and how time grows with the rows.

Nothing may be slower than its peer. From 100,000 rows up the target is twice its speed, unless we
are at a ceiling of the hardware.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import gpudisc as gd
from benchmarks import curves, data, models
from benchmarks.measuring import Case, Peer, measure

AT_CEILING = 0.7
GROWTH = "10 × a tenth of the rows"
GROWTH_TARGET = 1 / 1.5  # a tenth of the rows may fit in cache, and a sort takes n log n

SHAPES = [
    (100, 3, 2),
    (10_000, 19, 5),
    (1_000_000, 3, 2),
    (1_000_000, 3, 7),
    (100_000, 19, 100),
    (150_000, 61, 2),
    (100_000, 61, 30),
    (12_000, 1000, 2),
]
BASE = 300_000, 19, 2
WORDS = np.array(["repaid", "written off"])


def _rare(X, y):
    return X, np.where(np.arange(len(y)) % max(len(y) // 300, 2) == 0, 1, 0)


LAYOUTS = {
    "float32": lambda X, y: (X.astype(np.float32), y),
    "int32": lambda X, y: ((100 * X).astype(np.int32), y),
    "Fortran order": lambda X, y: (np.asfortranarray(X), y),
    "every other column": lambda X, y: (X.repeat(2, axis=1)[:, ::2], y),
    "every other row": lambda X, y: (X.repeat(2, axis=0)[::2], y),
    "text labels": lambda X, y: (X, WORDS[y]),
    "labels that are objects": lambda X, y: (X, WORDS.astype(object)[y]),
    "0.1% positives": _rare,
}
SCORES = {
    "float32": lambda y, s: (y, s.astype(np.float32)),
    "int64 labels and scores": lambda y, s: (y.astype(np.int64), (s * 1e6).astype(np.int64)),
    "strided": lambda y, s: (y, s.repeat(3)[::3]),
    "10 distinct scores": lambda y, s: (y, s.round().clip(-4, 5)),
    "1,000 distinct scores": lambda y, s: (y, s.round(2)),
    "sorted": lambda y, s: (y[s.argsort()], np.sort(s)),
    "sorted in reverse": lambda y, s: (y[(-s).argsort()], -np.sort(-s)),
}
ON_SCORES = {
    "AUC with DeLong": curves.delong,
    "paired DeLong test": curves.paired,
    "bootstrap × 200": partial(curves.bootstrap, replicates=200),
}


def _targets(rows):
    return {"*": 2 if rows >= 100_000 else 1, "one sort": None}


def _model_jobs(classes):
    for kind in "LDA", "QDA", *["Logistic"] * (classes == 2):
        yield f"{kind} fit", partial(models.fit, kind)
        if kind != "Logistic":  # which scores as LDA does
            yield f"{kind} predict_proba", partial(models.score, kind)


def _applied(job, make, change=lambda *arrays: arrays):
    return job(*change(*make()))


def _on_features(shape, name="", *change):
    label = ", ".join(filter(None, [data.named(*shape), name]))
    for title, job in _model_jobs(shape[2]):
        build = partial(_applied, job, partial(data.features, *shape), *change)
        yield Case(f"{title}, {label}", build, _targets(shape[0]))


def _on_scores(rows, name="", *change, prevalence=0.3):
    label = ", ".join(filter(None, [data.short(rows), name]))
    for title, job in ON_SCORES.items():
        build = partial(_applied, job, partial(data.scores, rows, prevalence), *change)
        yield Case(f"{title}, {label}", build, _targets(rows))


def _text_labels():
    y, score = data.scores(1_000_000)
    labels = WORDS[y.astype(int)]
    call = partial(gd.auc, labels, score, positive=WORDS[1])
    peer = curves.scikit_learn("roc_auc_score", labels, score)
    return replace(curves.auc(y, score), call=call, peers=[peer])


def _growth(title, job, make, rows, *rest):
    """No peer is run: at these sizes each would take a minute."""

    def build():
        arrays = make(rows, *rest)
        tenth = job(*(array[: len(array) // 10] for array in arrays))
        peer = Peer(GROWTH, lambda: tenth.call, None, times=10, compiles=True)
        return job(*arrays).only().beside(peer)

    name = data.named(rows, *rest) if rest else data.short(rows)
    return Case(f"growth: {title}, {name}", build, {GROWTH: GROWTH_TARGET})


CASES = [
    *(case for shape in SHAPES for case in _on_features(shape)),
    *(case for name, change in LAYOUTS.items() for case in _on_features(BASE, name, change)),
    *(case for rows in (100, 10_000, 300_000) for case in _on_scores(rows)),
    *(case for name, change in SCORES.items() for case in _on_scores(1_000_000, name, change)),
    Case("AUC, 1M, text labels", _text_labels, _targets(1_000_000)),
    *_on_scores(1_000_000, "0.1% positives", prevalence=0.001),
    *(_growth(title, job, data.features, 5_000_000, 19, 2) for title, job in _model_jobs(2)),
    *(_growth(title, job, data.scores, 10_000_000) for title, job in ON_SCORES.items()),
    _growth("AUC with DeLong", curves.delong, data.scores, 100_000_000),
    _growth("QDA fit", partial(models.fit, "QDA"), data.features, 100_000_000, 2, 2),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_shape(benchmark, case, row):
    measure(benchmark, case, row, budget=0.1)
    if row.get("ceiling", {"share": 0})["share"] >= AT_CEILING:
        for entry in row["against"]:
            entry["target"] = entry["target"] and min(entry["target"], 1)
