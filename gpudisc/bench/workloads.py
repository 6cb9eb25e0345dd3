"""The four jobs on which backends are compared, each with all its input checks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.bench.samples import binormal_scores, fewest_rows, gaussian_classes
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.inputs.batches import Data
from gpudisc.metrics.curve import roc
from gpudisc.models.moments import summarise
from gpudisc.models.quadratic import QuadraticModel, fit_qda

Call = Callable[[], Any]


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int = 16
    classes: int = 4
    replicates: int = 1000

    def features(self) -> tuple[Array, Array]:
        return gaussian_classes(self.rows, self.columns, self.classes)

    def scores(self) -> tuple[Array, Array]:
        return binormal_scores(self.rows)

    @property
    def peak_bytes(self) -> int:
        """Roughly the most memory that a workload holds, with its data."""
        model = 8 * self.classes * self.columns**2
        return 8 * (self.rows * max(self.columns + self.classes + 2, 10) + model)


@dataclass(frozen=True)
class Workload:
    title: str
    data: Callable[[Shape], tuple[Array, Array]]
    prepare: Callable[[Shape, Array, Array, str], Call]  # from the shape, data and backend
    answer: Callable[[Any], np.ndarray]  # the numbers in a result on which backends must agree


def some_rows(values: Array) -> np.ndarray:
    """About a thousand rows from all over a per-row result, on the host."""
    return np.array(to_host(values[:: max(1, len(values) // 1000)]))


def _qda(X: Array, y: Array, backend: str) -> QuadraticModel:
    return fit_qda(summarise(Data(X, y), backend=backend))


def _fit(shape: Shape, X: Array, y: Array, backend: str) -> Call:
    return lambda: _qda(X, y, backend)


def _score(shape: Shape, X: Array, y: Array, backend: str) -> Call:
    head = slice(fewest_rows(shape.columns, shape.classes))
    model = _qda(to_host(X[head]), to_host(y[head]), "numpy")
    return lambda: model.predict_proba(X, backend=backend)


def _delong(shape: Shape, y: Array, score: Array, backend: str) -> Call:
    return lambda: roc(y, score, backend=backend).delong()


def _bootstrap(shape: Shape, y: Array, score: Array, backend: str) -> Call:
    return lambda: roc(y, score, backend=backend).bootstrap(shape.replicates, rng=0).auc()


WORKLOADS = {
    "fit": Workload("QDA fit", Shape.features, _fit, lambda m: np.append(m.means, m.covariance)),
    "score": Workload("QDA posteriors", Shape.features, _score, some_rows),
    "auc": Workload("AUC with DeLong", Shape.scores, _delong, lambda e: np.array([e.value, e.se])),
    "bootstrap": Workload("AUC bootstrap", Shape.scores, _bootstrap, lambda e: e.replicates),
}
