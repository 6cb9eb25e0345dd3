"""What each public call asks of a card, counted on the stand-in arrays.

A GPU's cliffs come from structure: a loop over classes, rows brought back to the host, or a chain
of operations that each read everything. These tests compare the counts at two sizes, so that what
a call spends once, such as sending its model, drops out. They say nothing of a kernel's speed.
"""

import inspect
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from gpudisc.inputs import blocks
from gpudisc.inputs.labels import numbers
from gpudisc.metrics.bootstrap import replicates
from gpudisc.models.logistic import fit as logistic_fit
from gpudisc.projection.options import GAUSSIAN, INDICES
from tests.cuda.pretend import counting
from tests.cuda.test_device_data import pretend  # noqa: F401
from tests.cuda.test_projection import TWO_CLASSES, short_search

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FEW, MANY = 1024, 3072  # rows
SLACK = 0.5  # bytes a row, which is less than any array with a value for each


class Rows:
    """Seeded data, where `put` leaves it. `taken` adds up the bytes of the arrays asked for."""

    def __init__(
        self, put, backend, rows, *, d=3, k=3, groups=4, scores=2, points=2, narrow="f4", by_row=()
    ):
        rng = np.random.default_rng(0)
        self.put, self.backend, self.by_row, self.taken = put, backend, by_row, 0
        self.points, self.shares = points, np.linspace(0.1, 0.9, points)
        classes = rng.permutation(rows) % k
        y = classes == 0
        self.host = SimpleNamespace(
            y=y,
            classes=classes.astype(np.uint8),
            X=rng.normal(size=(rows, d)) + classes[:, None] / (k * d**0.5),
            score=rng.normal(size=rows) + y,
            scores=rng.normal(size=(rows, scores)) + y[:, None],
            tied=(rng.normal(size=rows) + y).clip(-1, 2).round(),
            probability=rng.random(rows) / 2 + y / 4,
            probabilities=rng.random((rows, k)),
            predicted=rng.random(rows) < 0.3,
            called=(rng.permutation(rows) % k).astype(np.uint8),
            by=(rng.permutation(rows) % groups).astype(np.int32),
            sample_weight=rng.random(rows) + 0.5,
            counts=rng.integers(1, 3, rows).astype(float),
            cluster=(rng.permutation(rows) // 3).astype(np.int32),
        )
        self.host.pending = np.where(self.host.by == groups - 1, np.nan, y)
        self.host.narrow = (100 * self.host.scores).astype(narrow)
        self.host.twins = self.host.score[:, None] * np.arange(1, scores + 1)
        self.arrays = {name: put(array) for name, array in vars(self.host).items()}

    def __getattr__(self, name):
        self.taken += self.arrays[name].nbytes
        setattr(self, name, self.arrays[name])
        return self.arrays[name]

    @cached_property
    def how(self):
        return {name: getattr(self, name) for name in self.by_row} | {"backend": self.backend}

    def curve(self, score="score"):
        return gd.roc(self.y, getattr(self, score), **self.how)

    def bootstrap(self, score="score"):
        return self.curve(score).bootstrap(16, rng=0)

    def fitted(self, name, **options):
        y = self.host.y if name == "Logistic" else self.host.classes
        model = getattr(gd, name)(backend="numpy", **options).fit(self.host.X, y.astype(np.int32))
        return model.set_params(backend=self.backend)

    def fit(self, name):
        y, how = self.y if name == "Logistic" else self.classes, dict(self.how)
        return getattr(gd, name)(backend=how.pop("backend")).fit(self.X, y, **how)


def points(r):
    curve = r.curve()
    found = str(curve.at(threshold=0.5)), curve.at(specificity=0.9), curve.best().interval("ppv")
    areas = curve.average_precision, curve.partial_auc(specificity=(0.8, 1))
    return *found, *areas, curve.interval("ks"), curve.gains(r.points)


def band(r):
    boot = r.bootstrap()
    return [boot.sensitivity(specificity=r.shares, method=method) for method in ("auto", "bca")]


def decisions(r):
    table = gd.confusion(r.classes, r.called, **r.how)
    return str(table), table.interval("sensitivity"), table.interval("kappa")


def of_two_types(r):
    return dict(enumerate([*r.scores.T, *r.narrow.T]))


def monitor(r, scores, **options):
    return gd.monitor(r.y, scores, r.by, probability=r.probability, **options, **r.how)


def intervals(r, method, score="score"):
    boot = r.bootstrap(score)
    return (
        boot.auc(method=method),
        boot.ks(method=method),
        boot.average_precision(method=method),
        boot.partial_auc(specificity=(0.8, 1), method=method),
        boot.sensitivity(specificity=0.9, method=method),
    )


def paired(r):
    both = gd.compare(r.y, r.scores, **r.how)
    return both.pair(0, 1), both.bootstrap(16, rng=0).pair(0, 1, method="bca")


def distances(r):
    model = r.fitted("QDA")
    return gd.mahalanobis(r.X, model.means_, model.covariance_, backend=r.backend)


def evaluate(more=lambda r: {}, **options):
    def call(r):
        columns = {f"x{j}": column for j, column in enumerate(r.X.T)} | more(r)
        frame = pd.DataFrame(columns if "y" in columns else columns | {"y": r.y})
        return gd.evaluate(frame, "y", backend=r.backend, bootstrap=16, **options)

    return call


def text(r):
    """Levels, counted as the byte that codes each."""
    return {"level": np.where(r.predicted, "u", "v")}


def permutations(r):
    result = gd.cross_validate(gd.QDA(), r.X, r.y, folds=2, repeats=2, permutations=2, **r.how)
    result.interval()
    return result


def gaps(r):
    X = r.X.copy()
    X[abs(X * 1000) % 1 < 0.1] = np.nan
    return gd.cross_validate(gd.LDA(missing="indicator"), X, r.y, folds=2, **r.how)


def single_fits(function, **options):
    """A column that repeats another sends every member to the single fit."""

    def call(r):
        X = r.X.copy()
        X[:, 2] = X[:, 1]
        return function(gd.LDA(), X, r.y, **options, **r.how)

    return call


def scoring(name, method):
    return lambda r: getattr(r.fitted(name), method)(r.X)


def projection(index):
    def call(r):
        y = r.y if index in TWO_CLASSES else r.classes
        with short_search():
            return gd.projection_index(r.X, y, np.eye(r.X.shape[1])[:2], index, backend=r.backend)

    return call


def pursuit(index, **options):
    def call(r):
        model = gd.ProjectionPursuit(index, backend=r.backend, **options)
        with short_search():
            return model.fit(r.X, r.y if index in TWO_CLASSES else r.classes)

    return call


def validation(function, name, **options):
    def call(r):
        return function(getattr(gd, name)(), r.X, r.y, rng=0, **options, **r.how)

    return call


# Each is named for the public name that it calls. These take weights, counts and clusters.
STATISTICS = {
    "auc": lambda r: gd.auc(r.y, r.score, **r.how),
    "auc of columns": lambda r: gd.auc(r.y, r.scores, **r.how),
    "auc of two types": lambda r: gd.auc(r.y, of_two_types(r), **r.how),
    "roc with DeLong": lambda r: r.curve().delong(),
    "roc points": points,
    "roc bootstrap": lambda r: intervals(r, "percentile"),
    "roc bootstrap with BCa": lambda r: intervals(r, "bca"),
    "roc bootstrap of ties": lambda r: intervals(r, "bca", "tied"),
    "roc band": band,
    "roc_table": lambda r: gd.roc_table(r.y, r.scores, by=r.by, **r.how),
    "compare": lambda r: gd.compare(r.y, r.scores, **r.how).pvalue,
    "compare of two types": lambda r: gd.compare(r.y, of_two_types(r), **r.how).pvalue,
    "compare of scores that rank alike": lambda r: gd.compare(r.y, r.twins, **r.how).pvalue,
    "compare by bootstrap": paired,
    "multiclass_auc": lambda r: gd.multiclass_auc(r.classes, r.probabilities, **r.how),
    "multiclass_auc ovr": lambda r: gd.multiclass_auc(r.classes, r.probabilities, "ovr", **r.how),
    "confusion": lambda r: gd.confusion(r.y, r.predicted, **r.how).interval("sensitivity"),
    "confusion of classes": decisions,
    "calibration": lambda r: str(gd.calibration(r.y, r.probability, r.points, **r.how)),
    "calibration by group": lambda r: gd.calibration(r.y, r.probability, by=r.by, **r.how),
    "net_benefit": lambda r: gd.net_benefit(r.y, r.probability, r.shares, **r.how),
    "monitor": lambda r: monitor(r, r.scores),
    "monitor of two types in segments": lambda r: monitor(r, of_two_types(r), by=r.classes),
    "cross_validate LDA": validation(gd.cross_validate, "LDA", folds=4),
    "cross_validate Logistic": validation(gd.cross_validate, "Logistic", folds=4),
    "cross_validate with permutations": permutations,
    "cross_validate by single fits": single_fits(gd.cross_validate, folds=2),
    "optimism by single fits": single_fits(gd.optimism, n_resamples=2),
    "optimism LDA": validation(gd.optimism, "LDA", n_resamples=4),
    "optimism Logistic": validation(gd.optimism, "Logistic", n_resamples=4),
}
FITS = {
    "class_moments": lambda r: gd.class_moments(r.X, r.classes, **r.how),
    **{f"{name} fit": lambda r, name=name: r.fit(name) for name in ("LDA", "QDA", "Logistic")},
}
SCORES = {
    "mahalanobis": distances,
    **{
        f"{name} {method}": scoring(name, method)
        for name in ("LDA", "QDA", "Logistic")
        for method in ("predict", "predict_proba", "decision_function", "transform", "mahalanobis")
        if hasattr(getattr(gd, name), method)
    },
    **{
        f"{name} leave_one_out": lambda r, name=name: r.fitted(name).leave_one_out(r.X, r.classes)
        for name in ("LDA", "QDA")
    },
}
OTHERS = {
    "compare_unpaired": lambda r: gd.compare_unpaired(
        r.curve(), gd.roc(r.predicted, r.probability, backend=r.backend)
    ),
    "monitor before the outcomes": lambda r: gd.monitor(r.pending, r.scores, r.by, **r.how),
    "cross_validate with gaps": gaps,
    "cross_validate of given folds": lambda r: gd.cross_validate(
        gd.LDA(), r.X, r.classes, folds=r.by, **r.how
    ),
}
PROJECTIONS = {
    **{f"projection_index {index}": projection(index) for index in INDICES},
    **{f"ProjectionPursuit {index}": pursuit(index) for index in INDICES},
    "ProjectionPursuit frame": pursuit("overlap", search="frame"),
    "ProjectionPursuit prototypes": pursuit("collision", prototypes=4),
    "ProjectionPursuit repulsion of all rows": pursuit("repulsion", prototypes=MANY),
    "ProjectionPursuit transform": lambda r: (
        gd.ProjectionPursuit("fisher", backend="numpy")
        .fit(r.host.X, r.host.classes)
        .set_params(backend=r.backend)
        .transform(r.X)
    ),
}
# These take frames, which are on the host.
FRAMES = {
    "evaluate": evaluate(),
    "evaluate text": evaluate(text),
    "evaluate other types": evaluate(lambda r: {"z": r.score.astype("f4"), "n": r.counts // 2 > 0}),
    "evaluate gaps": evaluate(lambda r: {"z": r.pending * 0 + r.host.score}),
    "evaluate a useless column": evaluate(lambda r: {"z": r.score * 0}),
    "evaluate sets": evaluate(text, features=[["x0"], ["level", "x2", "x1"]]),
    "evaluate costs": evaluate(text, cost_fn=3),
    "evaluate weights": evaluate(lambda r: text(r) | {"w": r.sample_weight}, weights="w"),
    "evaluate optimism": evaluate(text, in_sample=True, optimism=2),
    "evaluate classes": evaluate(lambda r: {"y": r.classes}),
    "evaluate one class of three": evaluate(lambda r: {"y": r.classes}, positive=0),
    "cross_validate a frame": lambda r: gd.cross_validate(
        gd.Logistic(missing="indicator", rare=5),
        pd.DataFrame(text(r) | {"z": r.pending * 0 + r.host.score}),
        r.y,
        **r.how,
    ),
    "evaluate folds": evaluate(text, folds=2),
    "evaluate folds with costs": evaluate(text, folds=2, cost_fn=3),
}
CALLS = STATISTICS | FITS | SCORES | OTHERS | PROJECTIONS | FRAMES
WITHOUT_ROWS = {"auc_power", "available_backends", "likelihood_ratio_test", "load"}

CASES = [
    (name, by_row)
    for names, by_row in [
        (CALLS, ()),
        (STATISTICS | FITS, ("sample_weight", "counts")),
        (STATISTICS, ("cluster",)),
    ]
    for name in names
    if name not in FRAMES
]
every_case = pytest.mark.parametrize(
    ("name", "by_row"), CASES, ids=[", ".join([name, *by_row]) for name, by_row in CASES]
)


def dealt(name, by_row=()):
    """The host's generator deals random folds, which cross once: a byte for each row and repeat."""
    if not name.startswith(("cross_validate", "evaluate folds")) or "given" in name:
        return 0
    repeats, copies = 1 + ("permutations" in name), 1.5 if "counts" in by_row else 1
    return repeats / 3 if "cluster" in by_row else repeats * copies  # a cluster has three rows


def returned(result):
    """The bytes of what a result holds for each row."""
    if hasattr(result, "fold_aucs"):
        return sum(map(returned, [result.scores, result.folds, result.rows, result.counts]))
    if hasattr(result, "_findings") and hasattr(result, "models"):
        found = result._findings.overall.assessments
        return sum(returned(one.scores) + returned(one.probabilities) for one in found)
    return getattr(result, "nbytes", 0)


@pytest.fixture
def count(pretend):  # noqa: F811
    def counted(name, rows, *, host=False, **shape):
        data = Rows(*((np.asarray, "cupy") if host else (pretend.asarray, "auto")), rows, **shape)
        with counting() as counts:
            counts.result = CALLS[name](data)
        counts.given, counts.returned = data.taken, returned(counts.result)
        return counts

    return counted


def per_row(count, name, few=FEW, many=MANY, **options):
    """The bytes that each further row adds to the counts."""
    with pytest.MonkeyPatch.context() as patch:
        # Labels are coded as long columns are, and samples of a fixed size are made small.
        patch.setattr(numbers, "SHORT", 0)
        patch.setattr(numbers, "SAMPLE", 64)
        patch.setattr(blocks, "PROBE_ROWS", 64)
        patch.setattr(replicates, "FINGERPRINTED", 16)
        a, b = count(name, few, **options), count(name, many, **options)
    fields = "sent", "fetched", "moved", "given", "returned"
    return SimpleNamespace(**{f: (getattr(b, f) - getattr(a, f)) / (many - few) for f in fields})


def test_every_public_call_is_counted():
    public = {name: getattr(gd, name) for name in gd.__all__}
    errors = {name for name, v in public.items() if inspect.isclass(v) and issubclass(v, Exception)}
    assert {name.split()[0] for name in CALLS} == set(public) - errors - WITHOUT_ROWS


def test_the_counts_see_copies_waits_and_passes(pretend):  # noqa: F811
    with counting() as counts:
        x = pretend.asarray(np.ones(100))
        total = float((x[::2] * 2).sum())
        x.get()
    assert total == 100
    moved = 400 + 400 + 400 + 8
    assert vars(counts) == {"launches": 2, "sent": 800, "fetched": 808, "waits": 2, "moved": moved}


@every_case
def test_device_data_sends_back_only_results(count, name, by_row):
    growth = per_row(count, name, by_row=by_row)
    assert growth.fetched < SLACK and growth.sent < dealt(name, by_row) + SLACK, growth


@every_case
def test_host_data_crosses_once(count, name, by_row):
    growth = per_row(count, name, host=True, by_row=by_row)
    assert growth.sent < growth.given + dealt(name, by_row) + SLACK, growth
    assert growth.fetched < growth.returned + SLACK, growth


@pytest.mark.parametrize("host", [False, True])
def test_a_tied_bootstrap_moves_nothing_that_grows_with_groups_times_replicates(pretend, host):  # noqa: F811
    def counted(levels, n_resamples):
        put, backend = (np.asarray, "cupy") if host else (pretend.asarray, "auto")
        rows = np.arange(2 * levels)
        y, score, counts = put(rows % 2 == 0), put(rows // 2 * 1.0), put(500.0 + rows)
        draws = gd.roc(y, score, counts=counts, backend=backend).bootstrap(n_resamples, rng=0)
        with counting() as found:
            draws.auc(method="percentile")
        return np.array([found.sent, found.fetched, found.launches, found.waits])

    few, many = (counted(levels, 48) - counted(levels, 16) for levels in (8, 128))
    key, totals_and_area = 8, 24
    assert few.tolist() == many.tolist() == [32 * key, 32 * totals_and_area, 0, 0]
    *_, launches, waits = counted(128, 16) - counted(8, 16)
    assert launches <= 4 and waits == 0  # a launch for each doubling of the groups


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_crosses_once_for_all_its_fits(count, name):
    growth = per_row(count, name, host=True)
    assert growth.sent < growth.given + dealt(name) + SLACK, growth
    assert growth.fetched < growth.returned + SLACK, growth


@pytest.mark.parametrize("text", [False, True])
def test_the_features_of_a_frame_cross_once_for_a_logistic_fit(pretend, text):  # noqa: F811
    def sent(rows):
        data = Rows(np.asarray, "cupy", rows).host
        frame = pd.DataFrame({"a": data.score, "b": data.by})
        frame["c"] = np.where(data.predicted, "yes", "no") if text else data.predicted
        with counting() as counts:
            found = gd.Logistic(backend="cupy").fit(frame, data.y)
        expected = gd.Logistic(backend="numpy").fit(frame, data.y)
        assert found.coef_ == pytest.approx(expected.coef_, rel=1e-9)
        return counts.sent

    features, labels = 3 * 8, 1
    assert (sent(MANY) - sent(FEW)) / (MANY - FEW) == pytest.approx(features + labels, abs=SLACK)


@pytest.mark.parametrize("host", [False, True])
def test_the_sample_that_starts_a_long_logistic_fit_stays_on_the_card(count, monkeypatch, host):
    monkeypatch.setattr(logistic_fit, "SAMPLE_ROWS", 300)
    monkeypatch.setattr(logistic_fit, "LEAST_SAMPLES_IN_MEMORY", 4)
    counts = count("Logistic fit", MANY, d=8, host=host)
    sample = 300 * 8 * 8
    assert counts.fetched < sample and counts.sent - host * counts.given < sample


WIDE_CALLS = [name for name in FITS | SCORES if "Logistic" not in name]
# docs/gpu.md lists the launches that do grow.
# tests/validation/test_on_device.py counts the launches of many fits.
GROWING = [
    *((name, "k", 20, 40) for name in WIDE_CALLS),
    *((name, "d", 65, 97) for name in [*WIDE_CALLS, "Logistic predict_proba"]),
    ("cross_validate of given folds", "k", 3, 9),
    *((f"cross_validate with {what}", "d", 3, 9) for what in ("permutations", "gaps")),
    *((name, "k", 5, 8) for name in PROJECTIONS if name.split()[1] not in TWO_CLASSES),
    # A frame's descent takes one more gradient for each trial that happens to succeed.
    *((name, "d", 3, 6) for name in PROJECTIONS if name.split()[1] not in (*GAUSSIAN, "frame")),
]


@pytest.mark.parametrize(("name", "what", "few", "many"), GROWING)
def test_launches_and_waits_do_not_grow_with_the_shape(count, name, what, few, many):
    a, b = (count(name, 600, **{"k": 5, what: size}) for size in (few, many))
    assert b.launches <= a.launches and b.waits <= a.waits


# The sizes that each statistic has, beside its rows. The validation tests count the refits.
SIZES = {"k": (5, 9), "groups": (3, 12), "scores": (5, 8), "points": (3, 12)}
SHAPES = {
    "auc": [],
    "auc of columns": ["scores"],
    "auc of two types": ["scores"],
    "roc with DeLong": [],
    "roc points": ["points"],
    "roc bootstrap": [],
    "roc bootstrap with BCa": [],
    "roc bootstrap of ties": [],
    "roc band": ["points"],
    "roc_table": ["groups", "scores"],
    "compare": ["scores"],
    "compare of two types": ["scores"],
    "compare of scores that rank alike": ["scores"],
    "compare by bootstrap": ["scores"],
    "multiclass_auc": ["k"],
    "multiclass_auc ovr": ["k"],
    "confusion": [],
    "confusion of classes": ["k"],
    "calibration": ["points"],
    "calibration by group": ["groups"],
    "net_benefit": ["points"],
    "monitor": ["groups", "scores"],
    "monitor of two types in segments": ["k", "scores"],
}
OF_CURVES = [name for name in STATISTICS if not name.startswith(("cross_validate", "optimism"))]


@pytest.mark.parametrize("by_row", [(), ("sample_weight", "counts"), ("cluster",)], ids=", ".join)
@pytest.mark.parametrize(("name", "what"), [(n, what) for n in OF_CURVES for what in SHAPES[n]])
@pytest.mark.parametrize("host", [False, True])
def test_nor_do_those_of_any_statistic(count, name, what, by_row, host):
    options = {"host": host, "by_row": by_row, "narrow": "i2"}
    a, b = (count(name, 300, **options, **{what: size}) for size in SIZES[what])
    assert b.launches <= a.launches and b.waits <= a.waits


@pytest.mark.parametrize(
    ("name", "what"),
    [("evaluate text", "d"), ("evaluate folds", "d"), ("evaluate classes", "k")],
)
def test_nor_do_they_grow_with_a_frame(count, name, what):
    a, b = (count(name, 600, host=True, **{what: n}) for n in (5, 9))
    assert b.launches <= a.launches and b.waits <= a.waits


@pytest.mark.parametrize("shape", [{"d": 65}, {"d": 20, "k": 20}, {"d": 8, "k": 40}], ids=str)
@pytest.mark.parametrize("name", WIDE_CALLS)
def test_a_large_model_moves_at_most_three_times_the_bytes_it_must(count, name, shape):
    # The scratch for a wide fit's partial sums has a fixed size, which it reaches at 2,048 rows.
    rows = 2048 if "leave_one_out" in name and shape["d"] > 64 else 512
    growth = per_row(count, name, rows, 2 * rows, **shape)
    assert growth.moved <= 3 * (growth.given + growth.returned), growth


def test_a_wide_logistic_pass_moves_at_most_three_times_the_bytes_it_must(count):
    a, b = (count("Logistic fit", rows, d=65) for rows in (1024, 2048))
    must = [(1 + counts.result.model_.passes) * counts.given for counts in (a, b)]
    assert b.moved - a.moved <= 3 * (must[1] - must[0])
