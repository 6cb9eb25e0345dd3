"""One trial of each family of statistics, through the package's public calls.

A trial gives, for each statistic, the default interval, the textbook's, and the true value. A test
of a true hypothesis is written as an interval that covers when the test does not reject at 5%.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

import gpudisc as gd
from benchmarks.coverage.cells import EVALUATED, WHOLE, Cell, Draw, population
from benchmarks.coverage.truths import BAND, TOP, rival, truths
from gpudisc.metrics.bootstrap.intervals import percentile, pointwise_level
from gpudisc.metrics.comparison.folds import fold_aucs

Rng = np.random.Generator
Ends: TypeAlias = tuple[Any, Any]
Outcomes: TypeAlias = Iterator[tuple[str, Ends, Ends, Any]]

REPLICATES = 200  # a tenth of the default, which makes the intervals a little noisier
FEATURES = 5


class Expected(float):
    """An estimate whose truth has no formula, and is taken as its mean over the trials."""


def _ends(estimate: Any) -> Ends:
    return estimate.low, estimate.high


def _percentile(estimate: Any) -> Ends:
    ordered, tail = np.sort(estimate.replicates, axis=0), len(estimate.replicates) // 40
    return (ordered[tail], ordered[-1 - tail]) if len(ordered) else (np.nan, np.nan)


def _normal(value: float, se: float) -> Ends:
    return value - 1.96 * se, value + 1.96 * se


def _kept(pvalue: float) -> Ends:
    return (0.05 - pvalue,) * 2 if pvalue < 0.05 or np.isnan(pvalue) else (0.0, 0.0)


def _curve(cell: Cell, rng: Rng) -> Any:
    y, noise, options = cell.draw(rng)
    return gd.roc(y, cell.population.scores(y, noise[0]), **options)


def _budget(cell: Cell, y: np.ndarray, options: dict[str, Any]) -> float:
    return TOP * float(options["sample_weight"].sum() if cell.weighted else len(y))


def auc(cell: Cell, rng: Rng) -> Outcomes:
    curve = _curve(cell, rng)
    yield "AUC", _ends(curve.interval()), _ends(curve.delong()), cell.population.auc


def maxima(cell: Cell, rng: Rng) -> Outcomes:
    curve, true = _curve(cell, rng), truths(cell)
    bootstrap = curve.bootstrap(REPLICATES, rng=rng)
    for name, estimate in ("ks", bootstrap.ks()), ("best", bootstrap.best_threshold()):
        yield estimate.name, _ends(estimate), _percentile(estimate), true[name]
    best = curve.best()
    fixed, (fpr, tpr) = curve.at(best.threshold), cell.population.rates(best.threshold)
    for name, rate in ("sensitivity", tpr), ("specificity", 1 - fpr):
        both = _ends(best.interval(name)), _ends(fixed.interval(name))
        yield f"{name} at Youden's threshold", *both, rate
    ends = _ends(curve.at(true["fixed"]).interval("sensitivity"))
    yield "sensitivity at a fixed threshold", ends, ends, cell.population.rates(true["fixed"])[1]


def resampled(cell: Cell, rng: Rng) -> Outcomes:
    y, noise, options = cell.draw(rng)
    curve, true = gd.roc(y, cell.population.scores(y, noise[0]), **options), truths(cell)
    bootstrap, point = curve.bootstrap(REPLICATES, rng=rng), curve.at(specificity=0.9)
    ppv = point.interval("ppv", n_resamples=REPLICATES, rng=rng)
    for name, estimate, key in (
        ("AUC, by the bootstrap", bootstrap.auc(), "auc"),
        ("average precision", bootstrap.average_precision(), "average precision"),
        ("partial AUC", bootstrap.partial_auc(), "partial"),
        ("sensitivity at specificity 0.9", bootstrap.sensitivity(0.9), "sensitivity"),
        ("specificity at sensitivity 0.9", bootstrap.specificity(0.9), "specificity"),
        ("PPV at specificity 0.9", ppv, "ppv"),
        ("precision in the top 15%", bootstrap.precision(top=_budget(cell, y, options)), "top"),
    ):
        if hasattr(estimate, "replicates"):  # a PPV of no rows has none
            yield name, _ends(estimate), _percentile(estimate), true[key]


def band(cell: Cell, rng: Rng) -> Outcomes:
    bootstrap = _curve(cell, rng).bootstrap(5 * REPLICATES, rng=rng)
    found = bootstrap.sensitivity(BAND, simultaneous=True)
    textbook = percentile(found.replicates, pointwise_level(found.replicates, 0.95))
    yield "simultaneous band, 19 points", _ends(found), tuple(textbook), truths(cell)["band"]


def _equals(cell: Cell, draw: Draw) -> dict[int, np.ndarray]:
    """Scores of equal AUC: the cell's own, one whose positives spread otherwise, and a third."""
    shapes = ("narrow", "wide") if cell.shape == "wide" else ("wide", "narrow")
    each = [cell.population, *(population(shape, cell.population.auc) for shape in shapes)]
    return {k: each[k].scores(draw.y, noise) for k, noise in enumerate(draw.noise)}


def tests(cell: Cell, rng: Rng) -> Outcomes:
    draw, other = cell.draw(rng, 3), cell.draw(rng, 2)
    comparison, methods = (
        gd.compare(draw.y, _equals(cell, draw), **draw.options),
        ("auto", "delong"),
    )
    yield "paired test", *(_ends(comparison.pair(0, 1, method=m)) for m in methods), 0
    both = (_ends(comparison.pair(1, 2, method=m)) for m in methods)
    yield "paired test, spreads ½ and 2", *both, 0
    yield "joint test of 3 scores", _kept(comparison.pvalue), _kept(comparison.delong_pvalue), 0
    curves = comparison.curves[0], gd.roc(other.y, _equals(cell, other)[1], **other.options)
    yield "unpaired test", *(_ends(gd.compare_unpaired(*curves, method=m)) for m in methods), 0


def resampled_tests(cell: Cell, rng: Rng) -> Outcomes:
    """Each statistic is tested against a rival that equals it there, with a curve of its own."""
    y, noise, options = cell.draw(rng, 2)
    tested = {
        "AUC": ("auc", {}),
        "partial AUC": ("partial", {"specificity": (0.8, 1)}),
        "KS": ("ks", {"statistic": "ks"}),
        "average precision": ("average precision", {"statistic": "average_precision"}),
        "sensitivity": ("sensitivity", {"statistic": "sensitivity", "specificity": 0.9}),
        "precision": ("top", {"statistic": "precision", "top": _budget(cell, y, options)}),
    }
    rivals = {
        name: rival(cell.shape, cell.auc, cell.prevalence, key) for name, (key, _) in tested.items()
    }
    scores = {name: other.scores(y, noise[1]) for name, other in rivals.items()}
    scores["own"] = cell.population.scores(y, noise[0])
    bootstrap = gd.compare(y, scores, **options).bootstrap(REPLICATES, rng=rng)
    for name, (_, how) in tested.items():
        test = bootstrap.pair("own", name, **how)
        yield f"paired bootstrap test of {name}", _ends(test), _normal(test.difference, test.se), 0


def _folds(draw: Draw) -> np.ndarray:
    if (cluster := draw.options.get("cluster")) is None:
        return np.arange(len(draw.y)) % 5
    return cluster % min(cluster[-1] + 1, 10)


def means(cell: Cell, rng: Rng) -> Outcomes:
    draw = y, noise, options = cell.draw(rng, 3)
    labels = np.where(y, 2, np.arange(len(y)) % 2)
    columns = cell.population.scores(labels[:, None] == np.arange(3), noise.T)
    both = (_ends(gd.multiclass_auc(labels, columns, scale=s, **options)) for s in (None, "auc"))
    yield "AUC of three classes", *both, cell.population.auc
    within = gd.roc_table(y, columns[:, 2], by=_folds(draw), **options).mean()
    truth = Expected(within.value) if cell.clusters else cell.population.auc
    yield "mean AUC within groups", _ends(within), _normal(within.value, within.se), truth
    folds = fold_aucs(y, {0: columns[:, 2]}, _folds(draw), **options)
    truth = Expected(folds.aucs[0]) if cell.clusters else cell.population.auc
    yield "mean AUC of folds", _ends(folds.auc(0)), _ends(folds.auc(0, "auc")), truth


def evaluated(cell: Cell, rng: Rng) -> Outcomes:
    """Two equally good models, each on features of its own, of which all but one are noise."""
    y, noise, options = cell.draw(rng, 2)
    columns, sets = {"y": y}, [[f"{model}{j}" for j in range(FEATURES)] for model in "ab"]
    for names, own in zip(sets, noise, strict=True):
        columns |= dict(zip(names, rng.normal(size=(FEATURES, len(y))), strict=True))
        columns[names[0]] = cell.population.scores(y, own if cell.clusters else columns[names[0]])
    if cell.clusters:
        columns["site"], options["cluster"] = options["cluster"], "site"
    options |= {"features": sets, "model": "lda", "folds": cell.folds, "bootstrap": 0}
    found = gd.evaluate(pa.table(columns), "y", **options)._findings.overall
    first, (test,), (pvalue,) = (
        found.assessments[0],
        found.pairs.values(),
        found.delong_pvalues.values(),
    )
    yield "`evaluate`: AUC", _ends(first.auc), _ends(first.delong_auc), Expected(first.auc.value)
    yield "`evaluate`: paired test", _kept(test.pvalue), _kept(pvalue), 0


Family: TypeAlias = Callable[[Cell, Rng], Outcomes]
FAMILIES: dict[Family, list[Cell]] = {
    **dict.fromkeys([auc, tests, maxima, means], WHOLE),
    evaluated: EVALUATED,
    **dict.fromkeys([resampled, resampled_tests, band], WHOLE),
}
