"""The grid's cells: populations whose true values are known, and ways to sample them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

SPREADS = {"narrow": 0.5, "binormal": 1.0, "wide": 2.0}  # of the positives, over the negatives'
SHAPES = (*SPREADS, "exponential", "graded")
AUCS = 0.55, 0.8, 0.9, 0.95, 0.99
GRADES = 8
QUANTILES = ndtri((np.arange(200_000) + 0.5) / 200_000)  # which stand for a whole class


@dataclass(frozen=True)
class Population:
    """Each class's scores, as a rising function of standard normal noise."""

    shape: str
    separation: float  # the AUC, before any grading

    @cached_property
    def _shift(self) -> float:
        return float(ndtri(self.separation) * np.hypot(1, SPREADS.get(self.shape, 1)))

    @cached_property
    def _cuts(self) -> np.ndarray:
        """Grades hold equal shares of an even mixture of the classes."""
        return np.quantile([QUANTILES, QUANTILES + self._shift], np.arange(1, GRADES) / GRADES)

    def scores(self, y: Any, noise: np.ndarray) -> np.ndarray:
        if self.shape == "exponential":
            return -np.log(ndtr(-noise)) * np.where(y, self.separation / (1 - self.separation), 1)
        scores = np.where(y, self._shift + SPREADS.get(self.shape, 1) * noise, noise)
        return self._cuts.searchsorted(scores) * 1.0 if self.shape == "graded" else scores

    @cached_property
    def classes(self) -> list[np.ndarray]:
        return [self.scores(y, QUANTILES) for y in (False, True)]

    def rates(self, threshold: Any) -> list[Any]:
        """FPR and TPR."""
        return [1 - scores.searchsorted(threshold) / len(scores) for scores in self.classes]

    @cached_property
    def curve(self) -> tuple[np.ndarray, ...]:
        """The thresholds from the highest down, with FPR and TPR."""
        thresholds = np.append(np.unique(self.classes), np.inf)[::-1]
        return thresholds, *self.rates(thresholds)

    @cached_property
    def auc(self) -> float:
        _, fpr, tpr = self.curve
        return float(np.trapezoid(tpr, fpr)) if self.shape == "graded" else self.separation


@lru_cache(maxsize=8)
def population(shape: str, separation: float) -> Population:
    return Population(shape, separation)


class Draw(NamedTuple):
    y: np.ndarray
    noise: np.ndarray  # (scores, rows): standard normal in each class, correlated 0.5 by score
    options: dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """With clusters, the sizes of the classes are those expected."""

    positives: int
    negatives: int
    auc: float
    shape: str = "binormal"
    weighted: bool = False  # by lognormal weights with σ = 1.5
    clusters: int = 0
    zipf: bool = False  # whether the clusters' sizes fall as 1/k, up to a quarter of the rows
    # Half the scores' variance is between clusters. A cluster has one "shift" for all its scores,
    # or one for each class ("class shifts"), or one for its scores and one for its latent class.
    effect: str = "shift"
    folds: int | None = None  # for `evaluate`, in place of its default split

    def __str__(self) -> str:
        sizes = "Zipf" if self.zipf else "equal"
        clusters = f", {self.clusters} {sizes} clusters, {self.effect}" * (self.clusters > 0)
        design = (
            ", weighted" * self.weighted + clusters + f", {self.folds} folds" * bool(self.folds)
        )
        return f"{self.positives}/{self.negatives}, AUC {self.auc}, {self.shape}{design}"

    @property
    def population(self) -> Population:
        return population(self.shape, self.auc)

    @property
    def prevalence(self) -> float:
        return self.positives / (self.positives + self.negatives)

    @cached_property
    def _cluster(self) -> np.ndarray:
        shares = 1 / np.arange(1, self.clusters + 1) ** float(self.zipf)
        for _ in range(50):
            shares = np.minimum(shares / shares.sum(), 0.25)
        sizes = (shares * (self.positives + self.negatives)).round().clip(1).astype(int)
        return np.repeat(np.arange(self.clusters), sizes)

    def draw(self, rng: np.random.Generator, scores: int = 1) -> Draw:
        options: dict[str, Any] = {"backend": "numba"}  # "auto" takes each trial for a small job
        rows = len(self._cluster) if self.clusters else self.positives + self.negatives
        y = np.arange(rows) < self.positives
        noise = rng.normal(size=(scores + (scores > 1), rows))
        if self.weighted:
            options["sample_weight"] = rng.lognormal(0, 1.5, rows)
        if self.clusters:
            options["cluster"] = cluster = self._cluster
            latent = rng.normal(size=rows)
            if self.effect == "shift and prevalence":
                latent = (latent + rng.normal(size=self.clusters)[cluster]) / np.sqrt(2)
            y = latent < ndtri(self.prevalence)
            shifts = rng.normal(size=(len(noise), self.clusters, 2))
            noise = (noise + shifts[:, cluster, y * (self.effect == "class shifts") * 1]) / 2**0.5
        return Draw(y, noise if scores == 1 else (noise[0] + noise[1:]) / np.sqrt(2), options)


SIZES = (10, 10), (10, 500), (15, 135), (30, 300), (100, 100), (100, 1000), (1000, 1000)
EFFECTS = "shift", "class shifts", "shift and prevalence"
CLUSTERINGS = list(product((5, 10, 20, 100), (False, True)))

WHOLE = [
    Cell(50, 500, 0.55),
    Cell(30, 500, 0.99),
    *(Cell(*size, auc, shape) for shape, auc, size in product(SHAPES, AUCS, SIZES)),
    *(
        Cell(*size, auc, shape, weighted=True)
        for shape, auc, size in product(SHAPES, (0.55, 0.8, 0.99), [(30, 300), (180, 420)])
    ),
    *(
        Cell(180, 420, auc, clusters=clusters, zipf=zipf, effect=effect)
        for auc, (clusters, zipf), effect in product((0.55, 0.8, 0.95), CLUSTERINGS, EFFECTS)
    ),
    *(Cell(180, 420, 0.99, "exponential", clusters=k, zipf=zipf) for k, zipf in CLUSTERINGS),
]

# Here `evaluate` fits its models on five features, and `auc` is the first feature's.
EVALUATED = [
    *(Cell(100, 100, auc, folds=5) for auc in (0.5, 0.6, 0.8)),
    Cell(20, 200, 0.5, folds=5),
    *(
        Cell(180, 420, 0.75, clusters=clusters, effect="class shifts", folds=folds)
        for clusters, folds in [
            (5, 5),
            (12, 10),
            (20, 10),
            (30, 10),
            (10, None),
            (20, None),
            (100, None),
        ]
    ),
]
