"""The CPU's targets: speed against the fastest peer, start-up and memory."""

import json
from functools import partial

import numpy as np
import pytest

import gpudisc as gd
from benchmarks import curves, data, models, processes
from benchmarks.measuring import Case, Job, Peer, against, measure
from benchmarks.processes import command, python, script

WIDE, LONG = (2_000_000, 32, 4), (5_000_000, 8, 2)
BROAD, SMALL = (200_000, 256, 10), (1000, 8, 2)
SKLEARN, RAPIDSTATS = "scikit-learn", "rapidstats"


def _fit_from_frame(X, y):
    import pandas as pd

    labels = pd.Series(np.array(["repaid", "defaulted"])[y], dtype="str")
    return models.fit("LDA", pd.DataFrame(X).add_prefix("x"), labels, solvers=1)


JOBS = {
    **{f"{kind} fit with gaps": partial(models.fit_with_gaps, kind) for kind in models.SOLVERS},
    **{f"{kind} fit": partial(models.fit, kind) for kind in models.SOLVERS},
    **{f"{kind} predict_proba": partial(models.score, kind) for kind in models.SOLVERS},
    "mahalanobis": models.mahalanobis,
    "class_moments": lambda X, y: models.moments(X, y).only("oneDAL"),
    "LDA fit from a frame with text labels": _fit_from_frame,
}
MODEL_TARGETS = [
    (WIDE, "LDA fit", {SKLEARN: 15}),
    (WIDE, "QDA fit", {SKLEARN: 10}),
    (WIDE, "LDA predict_proba", {SKLEARN: 4}),
    (WIDE, "QDA predict_proba", {SKLEARN: 8}),
    (WIDE, "mahalanobis", {"SciPy": 10}),
    (WIDE, "class_moments", {"oneDAL": 6}),
    *((WIDE, f"{kind} fit with gaps", {models.CLEAN: 1 / 3}) for kind in ("LDA", "QDA")),
    *((LONG, f"{kind} fit with gaps", {models.CLEAN: 1 / 3}) for kind in models.SOLVERS),
    (LONG, "LDA fit", {SKLEARN: 15}),
    (LONG, "QDA fit", {SKLEARN: 10}),
    (LONG, "LDA predict_proba", {SKLEARN: 2.5}),
    (LONG, "QDA predict_proba", {SKLEARN: 8}),
    (LONG, "Logistic fit", {SKLEARN: 6, "oneDAL": 3}),
    (LONG, "class_moments", {"oneDAL": 6}),
    (LONG, "LDA fit from a frame with text labels", {SKLEARN: 10}),
    (BROAD, "LDA fit", {SKLEARN: 4}),
    (BROAD, "QDA fit", {SKLEARN: 4}),
    (BROAD, "LDA predict_proba", {SKLEARN: 1.5}),
    (BROAD, "QDA predict_proba", {SKLEARN: 3}),
    (BROAD, "class_moments", {"oneDAL": 2}),
    *((SMALL, f"{k} {m}", {"*": 1}) for k in models.SOLVERS for m in ("fit", "predict_proba")),
]
STATISTICS = {
    "KS": ("ks", {}),
    "average precision": ("average_precision", {}),
    "partial AUC": ("partial_auc", {}),
    "best threshold": ("best_threshold", {}),
    "sensitivity": ("sensitivity", {"specificity": 0.9}),
    "a band of 100 points": ("sensitivity", {"specificity": np.linspace(0.005, 0.995, 100)}),
}


def _on_features(shape, name, targets):
    return Case(
        f"{name}, {data.named(*shape)}", lambda: JOBS[name](*data.features(*shape)), targets
    )


def _on_scores(name, rows, job, targets):
    return Case(name, lambda: job(*data.scores(rows)), targets)


def _auc(y, score):
    return curves.auc(y, score).beside(curves.scikit_learn("roc_auc_score", y, score))


def _weighted(y, score):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    return curves.bootstrap(y, score, 2000, sample_weight=weights)


def _clustered(y, score):
    clusters = np.random.default_rng(0).integers(len(y) // 5, size=len(y))
    return curves.bootstrap(y, score, 2000, cluster=clusters)


def _bootstraps(rows):
    size, plain = f"{data.short(rows)} × 2,000", partial(curves.bootstrap, replicates=2000)
    yield _on_scores(f"bootstrap of the AUC, {size}", rows, plain, {RAPIDSTATS: 100})
    replicates = 2 * 10**8 // rows
    for title, (name, options) in STATISTICS.items():
        job = partial(curves.statistic, replicates=replicates, name=name, **options)
        label = f"bootstrap of {title}, {data.short(rows)} × {replicates:,}"
        yield _on_scores(label, rows, job, {"our AUC bootstrap": 0.5})
    paired = partial(curves.paired_bootstrap, replicates=2000)
    for kind, job in ("paired", paired), ("weighted", _weighted), ("clustered", _clustered):
        yield _on_scores(f"{kind} bootstrap, {size}", rows, job, {RAPIDSTATS: 20})


def _import():
    peer = Peer("import numpy", lambda: partial(python, "-c", "import numpy"), None)
    return Job(partial(python, "-c", "import gpudisc"), peers=[peer])


def _small_auc():
    given = "([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])"
    ours = f"import gpudisc; print(gpudisc.roc{given}.delong().value)"
    theirs = f"from sklearn.metrics import roc_auc_score; print(roc_auc_score{given})"
    return Job(partial(python, "-c", ours), json.loads, [script(SKLEARN, theirs)])


CASES = [
    *(_on_features(*target) for target in MODEL_TARGETS),
    _on_scores("AUC, 10M", 10**7, _auc, {RAPIDSTATS: 8}),
    _on_scores("AUC with DeLong, 10M", 10**7, curves.delong, {RAPIDSTATS: 6}),
    _on_scores(
        "AUC with its default interval, 10M",
        10**7,
        curves.interval,
        {"our DeLong interval": 1 / 1.2},
    ),
    _on_scores("paired DeLong test, 2 × 1M", 10**6, curves.paired, {RAPIDSTATS: 2}),
    *_bootstraps(10**6),
    *_bootstraps(10**5),
    Case("start-up: import gpudisc", _import, {"import numpy": 0.5}),
    Case("start-up: --help", lambda: Job(command("--help"), rates={"limit": 0.4}), {"limit": 1}),
    Case("start-up: a small AUC with its interval", _small_auc, {SKLEARN: 3}),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_speed(benchmark, case, row):
    measure(benchmark, case, row)


def test_evaluate(benchmark, row, folder):
    build = partial(processes.evaluate, folder, ".csv", LONG)
    measure(benchmark, Case("evaluate, CSV of 5M × 9, whole process", build, {"*": 3}), row)


def _laid_out(layout):
    import pandas as pd

    X, y = data.features(*WIDE)
    if layout == "a frame":
        return pd.DataFrame({f"x{j}": X[:, j].copy() for j in range(X.shape[1])}, copy=False), y
    return np.asarray(X, order=layout[0]), y


def _within(row, name, used, limit):
    row.update(name=f"memory: {name}", unit="bytes", value=used)
    row["against"].append(against("limit", limit, max(used, 2**20), 1))


@pytest.mark.parametrize("layout", ["C order", "Fortran order", "a frame"])
def test_memory_of_models(benchmark, row, layout):
    X, y = _laid_out(layout)
    binary = y == 0
    fits = [partial(gd.LDA().fit, X, y), partial(gd.QDA().fit, X, y)]
    fits.append(partial(gd.Logistic().fit, X, binary))
    calls = [*fits, *(partial(fit().predict_proba, X) for fit in fits)]
    for call in calls:
        call()  # compiling takes memory, once
    used = benchmark.pedantic(lambda: max(map(processes.extra_memory, calls)))
    _within(row, f"each fit and predict_proba, {data.named(*WIDE)}, {layout}", used, 64e6)


def test_memory_of_auc(benchmark, row):
    y, score = data.scores(10**7)
    gd.auc(y, score)
    used = benchmark.pedantic(processes.extra_memory, [partial(gd.auc, y, score)])
    _within(row, "AUC, 10M", used, 2 * score.nbytes)


def test_memory_of_bootstrap(benchmark, row):
    """O(rows + replicates), here taken as 100 bytes for each."""
    y, score = data.scores(10**6)
    call = curves.bootstrap(y, score, 1000).call
    call()
    used = benchmark.pedantic(processes.extra_memory, [call])
    _within(row, "bootstrap, 1M × 1,000", used, 100 * (len(y) + 1000))


@pytest.mark.parametrize("name", ["fit", "score"])
def test_memory_of_commands(benchmark, row, folder, name):
    path, model = processes.write_table(folder, ".csv", LONG), folder / "model.json"
    fit = "fit", path, "--target", "target", "--output", model
    score = "score", model, path, "--output", folder / "scores.parquet"
    if not model.exists():
        command(*fit)()
    used = benchmark.pedantic(processes.peak_memory, fit if name == "fit" else score)
    _within(row, f"gpudisc {name}, CSV of 5M × 9, whole process", used, 1e9)
