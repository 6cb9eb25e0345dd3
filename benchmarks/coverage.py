"""How often the 95% intervals hold the truth, in seeded simulations.

    python -m benchmarks.coverage [--trials 2000] [--only TEXT]

Scores are binormal, so every true value is known in closed form or by one integral. A test counts
as covering when it does not reject at 5% a hypothesis that is true. Prints a Markdown table.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

import gpudisc as gd
from gpudisc.metrics.comparison.folds import fold_aucs

Rng = np.random.Generator

ROWS, PREVALENCE, SHIFT = 600, 0.3, 1.0  # negatives are N(0, 1), and positives N(SHIFT, 1)
CLUSTER_ROWS, CORRELATION = 6, 0.5
REPLICATES = 2000


def true_sensitivity(specificity: Any) -> Any:
    return ndtr(SHIFT - ndtri(specificity))


def _mean(function: Callable[[np.ndarray], np.ndarray], low: float = 0, high: float = 1) -> float:
    return float(function(low + (high - low) * (np.arange(100_000) + 0.5) / 100_000).mean())


def _precision(recall: np.ndarray) -> np.ndarray:
    false_rate = ndtr(ndtri(recall) - SHIFT)
    return PREVALENCE * recall / (PREVALENCE * recall + (1 - PREVALENCE) * false_rate)


AUC = float(ndtr(SHIFT / np.sqrt(2)))
PRECISION = _mean(_precision)
PARTIAL = 0.2 * _mean(true_sensitivity, 0.8, 1)
YOUDEN = float(ndtr(SHIFT / 2))  # both rates at the best threshold


def plain(rng: Rng, classes: int = 2, columns: int = 1) -> tuple[Any, Any, dict[str, Any]]:
    """Labels, standard normal noise for each score, and the options that the design calls for."""
    return _labels(rng.random(ROWS), classes), rng.normal(size=(columns, ROWS)), {}


def weighted(rng: Rng, classes: int = 2, columns: int = 1) -> tuple[Any, Any, dict[str, Any]]:
    """Rows with low noise in the first score are sampled 1 in 4, and weighted to match."""
    y, noise = _labels(rng.random(4 * ROWS), classes), rng.normal(size=(columns, 4 * ROWS))
    weight = np.where(noise[0] < 0, 4.0, 1.0)
    kept = (rng.random(len(y)) < 1 / weight).nonzero()[0][:ROWS]
    return y[kept], noise[:, kept], {"sample_weight": weight[kept]}


def clustered(rng: Rng, classes: int = 2, columns: int = 1) -> tuple[Any, Any, dict[str, Any]]:
    """The rows of a cluster are alike in class and in every score."""
    cluster = np.arange(ROWS) // CLUSTER_ROWS
    shared = rng.normal(size=(columns + 1, cluster[-1] + 1))[:, cluster]
    own = rng.normal(size=shared.shape)
    noise = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
    return _labels(ndtr(noise[0]), classes), noise[1:], {"cluster": cluster}


def _labels(uniform: np.ndarray, classes: int) -> np.ndarray:
    return uniform < PREVALENCE if classes == 2 else (uniform * classes).astype(int)


def holds(estimate: Any, truth: Any) -> bool:
    return bool(np.all((estimate.low <= truth) & (truth <= estimate.high)))


def of_curve(interval: Callable[[Any, Rng], Any], truth: Any) -> Callable[[Any, Rng], bool]:
    def trial(design: Any, rng: Rng) -> bool:
        y, noise, options = design(rng)
        return holds(interval(gd.roc(y, noise[0] + SHIFT * y, **options), rng), truth)

    return trial


def of_bootstrap(name: str, truth: Any, **options: Any) -> Callable[[Any, Rng], bool]:
    def interval(curve: Any, rng: Rng) -> Any:
        return getattr(curve.bootstrap(REPLICATES, rng=rng), name)(**options)

    return of_curve(interval, truth)


def of_band(points: int) -> Callable[[Any, Rng], bool]:
    grid = np.arange(1, points + 1) / (points + 1)
    return of_bootstrap("sensitivity", true_sensitivity(grid), specificity=grid, simultaneous=True)


def of_multiclass(method: str) -> Callable[[Any, Rng], bool]:
    def trial(design: Any, rng: Rng) -> bool:
        y, noise, options = design(rng, 3, 3)
        scores = noise.T + SHIFT * np.eye(3)[y]
        return holds(gd.multiclass_auc(y, scores, method, **options), AUC)

    return trial


def _equal_scores(design: Any, rng: Rng, count: int) -> tuple[Any, dict[int, Any], dict[str, Any]]:
    y, noise, options = design(rng, 2, count + 1)
    return y, dict(enumerate((noise[0] + noise[1:]) / np.sqrt(2) + SHIFT * y)), options


def joint_test(design: Any, rng: Rng) -> bool:
    y, scores, options = _equal_scores(design, rng, 4)
    return gd.compare(y, scores, **options).pvalue > 0.05


def paired_test(design: Any, rng: Rng) -> bool:
    y, scores, options = _equal_scores(design, rng, 2)
    return gd.compare(y, scores, **options).pair(0, 1).pvalue > 0.05


def partial_test(design: Any, rng: Rng) -> bool:
    y, scores, options = _equal_scores(design, rng, 2)
    bootstrap = gd.compare(y, scores, **options).bootstrap(REPLICATES, rng=rng)
    return bootstrap.pair(0, 1, specificity=(0.8, 1)).pvalue > 0.05


def folds(design: Any, rng: Rng) -> bool:
    y, noise, options = design(rng)
    fold = np.arange(ROWS) * 5 // ROWS
    return holds(fold_aucs(y, {0: noise[0] + SHIFT * y}, fold, **options).auc(0), AUC)


def slope(design: Any, rng: Rng) -> bool:
    y, noise, options = design(rng)
    log_odds = SHIFT * (noise[0] + SHIFT * y - SHIFT / 2) + np.log(PREVALENCE / (1 - PREVALENCE))
    return holds(gd.calibration(y, expit(log_odds), **options).interval("slope"), 1)


DESIGNS = {"plain": plain, "weighted": weighted, "clustered": clustered}
TRIALS = {
    "AUC, DeLong": of_curve(lambda curve, _: curve.delong(), AUC),
    "AUC, DeLong on the logit scale": of_curve(lambda curve, _: curve.delong("logit"), AUC),
    "AUC, mean of 5 folds": folds,
    "AUC, bootstrap percentile": of_bootstrap("auc", AUC),
    "AUC, bootstrap BCa": of_bootstrap("auc", AUC, method="bca"),
    "multiclass AUC, one against one": of_multiclass("ovo"),
    "multiclass AUC, one against the rest": of_multiclass("ovr"),
    "average precision": of_bootstrap("average_precision", PRECISION),
    "partial AUC": of_bootstrap("partial_auc", PARTIAL),
    "KS, percentile": of_bootstrap("ks", 2 * YOUDEN - 1),
    "KS, BCa": of_bootstrap("ks", 2 * YOUDEN - 1, method="bca"),
    "sensitivity at specificity 0.9": of_bootstrap(
        "sensitivity", true_sensitivity(0.9), specificity=0.9
    ),
    "simultaneous band, 19 points": of_band(19),
    "simultaneous band, 99 points": of_band(99),
    "sensitivity at a fixed threshold": of_curve(
        lambda curve, _: curve.at(SHIFT / 2).interval("sensitivity"), YOUDEN
    ),
    "sensitivity at Youden's threshold": of_curve(
        lambda curve, rng: curve.best().interval("sensitivity", rng=rng), YOUDEN
    ),
    "calibration slope": slope,
    "paired test": paired_test,
    "paired bootstrap test of partial AUC": partial_test,
    "joint test of 4 scores": joint_test,
}


def coverage(name: str, design: str, trials: int) -> float:
    """The share of trials that cover. Each design gives every statistic its own stream."""
    rng = np.random.default_rng(list(f"{name}, {design}".encode()))

    def draw(*arguments: Any) -> tuple[Any, Any, dict[str, Any]]:
        y, noise, options = DESIGNS[design](*arguments)
        return y, noise, options | {"backend": "numba"}  # "auto" takes each trial for a small job

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return sum(TRIALS[name](draw, rng) for _ in range(trials)) / trials


def main() -> None:
    parser = argparse.ArgumentParser(description="Coverage of the 95% intervals, by simulation.")
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--only", default="", help="run the rows whose names hold this text")
    arguments = parser.parse_args()
    print(f"| interval or test | {' | '.join(DESIGNS)} |\n|---|{'---:|' * len(DESIGNS)}")
    for name in TRIALS:
        if arguments.only in name:
            shares = (f"{100 * coverage(name, d, arguments.trials):.1f}" for d in DESIGNS)
            print(f"| {name} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
