"""One trial of each family of statistics, through the package's public calls.

A trial gives, for each statistic, the default interval, the textbook's, and the true value. A test
of a true hypothesis is written as an interval that covers when the test does not reject at 5%.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeAlias

import numpy as np

import gpudisc as gd
from benchmarks.coverage.cells import CORE, REFITTED, WHOLE, Cell, Draw, population
from gpudisc.metrics.comparison.folds import fold_aucs

Rng = np.random.Generator
Ends: TypeAlias = tuple[Any, Any]
Outcomes: TypeAlias = Iterator[tuple[str, Ends, Ends, Any]]

REPLICATES = 200  # a tenth of the default, which makes the intervals a little noisier
BAND = np.arange(1, 20) / 20
FEATURES = 5


class Expected(float):
    """An estimate whose truth has no formula, and is taken as its mean over the trials."""


@cache
def truths(cell: Cell) -> dict[str, Any]:
    thresholds, fpr, tpr = cell.population.curve
    flagged = cell.prevalence * tpr + (1 - cell.prevalence) * fpr
    precision = cell.prevalence * tpr[1:] / flagged[1:]
    at_specificity = fpr.searchsorted(1 - BAND + 1e-9, "right") - 1
    return {
        "auc": cell.population.auc,
        "ks": abs(tpr - fpr).max(),
        "best": thresholds[(tpr - fpr).argmax()],
        "fixed": thresholds[(tpr >= 0.9).argmax()],
        "average precision": precision @ np.diff(tpr),
        "partial": 0.2 * np.interp((np.arange(20_000) + 0.5) / 100_000, fpr, tpr).mean(),
        "band": tpr[at_specificity],
        "sensitivity": tpr[at_specificity[-2]],
        "ppv": precision[at_specificity[-2] - 1] if at_specificity[-2] else np.nan,
        "specificity": 1 - fpr[(tpr >= 0.9 - 1e-9).argmax()],
    }


def _ends(estimate: Any) -> Ends:
    return estimate.low, estimate.high


def _percentile(estimate: Any) -> Ends:
    ordered, tail = np.sort(estimate.replicates, axis=0), len(estimate.replicates) // 40
    return (ordered[tail], ordered[-1 - tail]) if len(ordered) else (np.nan, np.nan)


def _kept(pvalue: float) -> Ends:
    return (0.05 - pvalue,) * 2 if pvalue < 0.05 or np.isnan(pvalue) else (0.0, 0.0)


def _curve(cell: Cell, rng: Rng) -> Any:
    y, noise, options = cell.draw(rng)
    return gd.roc(y, cell.population.scores(y, noise[0]), **options)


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
    curve, true = _curve(cell, rng), truths(cell)
    bootstrap, point = curve.bootstrap(REPLICATES, rng=rng), curve.at(specificity=0.9)
    ppv = point.interval("ppv", n_resamples=REPLICATES, rng=rng)
    for name, estimate, key in (
        ("AUC, by the bootstrap", bootstrap.auc(), "auc"),
        ("average precision", bootstrap.average_precision(), "average precision"),
        ("partial AUC", bootstrap.partial_auc(), "partial"),
        ("sensitivity at specificity 0.9", bootstrap.sensitivity(0.9), "sensitivity"),
        ("specificity at sensitivity 0.9", bootstrap.specificity(0.9), "specificity"),
        ("PPV at specificity 0.9", ppv, "ppv"),
    ):
        if hasattr(estimate, "replicates"):  # a PPV of no rows has none
            yield name, _ends(estimate), _percentile(estimate), true[key]


def band(cell: Cell, rng: Rng) -> Outcomes:
    bootstrap = _curve(cell, rng).bootstrap(5 * REPLICATES, rng=rng)
    methods = "auto", "percentile"
    both = (_ends(bootstrap.sensitivity(BAND, simultaneous=True, method=m)) for m in methods)
    yield "simultaneous band, 19 points", *both, truths(cell)["band"]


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
    draw = cell.draw(rng, 3)
    scores = _equals(cell, draw) | {2: cell.population.scores(draw.y, draw.noise[2])}
    bootstrap = gd.compare(draw.y, scores, **draw.options).bootstrap(REPLICATES, rng=rng)
    for name, test in (
        ("AUC", bootstrap.pair(0, 1)),
        ("partial AUC", bootstrap.pair(0, 2, specificity=(0.8, 1))),
    ):
        reach = 1.96 * test.se
        textbook = test.difference - reach, test.difference + reach
        yield f"paired bootstrap test of {name}", _ends(test), textbook, 0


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
    folds = fold_aucs(y, {0: columns[:, 2]}, _folds(draw), **options)
    truth = Expected(folds.aucs[0]) if cell.clusters else cell.population.auc
    yield "mean AUC of folds", _ends(folds.auc(0)), _ends(folds.auc(0, "auc")), truth


def refitted(cell: Cell, rng: Rng) -> Outcomes:
    """Two equally good models: least squares, which ranks as LDA does, on features of their own."""
    draw = y, noise, options = cell.draw(rng, 2)
    fold, scores = _folds(draw), {}
    for name in 0, 1:
        others = rng.normal(size=(len(y), FEATURES - 1))
        first = cell.population.scores(y, noise[name] if cell.clusters else rng.normal(size=len(y)))
        X, scores[name] = np.column_stack([np.ones(len(y)), first, others]), np.empty(len(y))
        for held in fold == np.arange(fold.max() + 1)[:, None]:
            train = X[~held]
            scores[name][held] = X[held] @ np.linalg.solve(train.T @ train, train.T @ y[~held])
    folds = fold_aucs(y, scores, fold, parameters=dict.fromkeys(scores, FEATURES), **options)
    both = _ends(folds.auc(0)), _ends(folds.auc(0, "auc"))
    yield "cross-validated AUC", *both, Expected(folds.aucs[0])
    both = _ends(folds.pair(0, 1)), _ends(folds.pair(0, 1, method="delong"))
    yield "cross-validated paired test", *both, 0


Family: TypeAlias = Callable[[Cell, Rng], Outcomes]
FAMILIES: dict[Family, list[Cell]] = {
    auc: WHOLE,
    tests: CORE,
    maxima: CORE,
    means: CORE,
    refitted: REFITTED,
    resampled: CORE,
    resampled_tests: CORE,
    band: CORE,
}
