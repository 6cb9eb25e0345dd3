"""Discriminant analysis and ROC statistics for millions of rows, on CPU and GPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpudisc.errors import BackendError, InputError

if TYPE_CHECKING:
    from gpudisc.backends.choice import available_backends
    from gpudisc.metrics.comparison import compare, compare_unpaired
    from gpudisc.metrics.curve import auc, roc
    from gpudisc.metrics.decisions import confusion
    from gpudisc.metrics.multiclass import multiclass_auc
    from gpudisc.metrics.reliability import calibration
    from gpudisc.models.distances import mahalanobis
    from gpudisc.models.estimators import LDA, QDA, Logistic, load
    from gpudisc.models.moments import class_moments
    from gpudisc.projection.estimator import ProjectionPursuit
    from gpudisc.projection.indices import projection_index

__version__ = "0.1.0"

__all__ = [
    "LDA",
    "QDA",
    "BackendError",
    "InputError",
    "Logistic",
    "ProjectionPursuit",
    "auc",
    "available_backends",
    "calibration",
    "class_moments",
    "compare",
    "compare_unpaired",
    "confusion",
    "load",
    "mahalanobis",
    "multiclass_auc",
    "projection_index",
    "roc",
]

# Each name is imported on first use: the estimators alone cost a second of scikit-learn.
_HOMES = {
    "available_backends": "backends.choice",
    "compare": "metrics.comparison",
    "compare_unpaired": "metrics.comparison",
    "auc": "metrics.curve",
    "roc": "metrics.curve",
    "confusion": "metrics.decisions",
    "multiclass_auc": "metrics.multiclass",
    "calibration": "metrics.reliability",
    "mahalanobis": "models.distances",
    "LDA": "models.estimators",
    "QDA": "models.estimators",
    "Logistic": "models.estimators",
    "load": "models.estimators",
    "class_moments": "models.moments",
    "ProjectionPursuit": "projection.estimator",
    "projection_index": "projection.indices",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpudisc' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gpudisc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
