"""Discriminant analysis and ROC statistics for millions of rows, on CPU and GPU.

`evaluate` fits, tests and compares models on a file or a frame in one call. Its parts stand alone:

- Models: `LDA`, `QDA` and `Logistic`. `load` opens a saved one.
- Validation: `cross_validate` and `optimism`.
- One score: `auc`, `roc`, `calibration` and `net_benefit`. `confusion` takes predicted labels.
- Several scores or groups: `compare`, `compare_unpaired`, `roc_table` and `monitor`.
- Pictures of many columns: `ProjectionPursuit`.

Examples
--------
>>> import gpudisc as gd
>>> gd.auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
0.75
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpudisc.errors import BackendError, InputError

if TYPE_CHECKING:
    from gpudisc.backends.choice import available_backends
    from gpudisc.metrics.classification.calibration import calibration
    from gpudisc.metrics.classification.confusion import confusion
    from gpudisc.metrics.classification.net_benefit import net_benefit
    from gpudisc.metrics.comparison.compare import compare, compare_unpaired
    from gpudisc.metrics.comparison.likelihood_ratio import likelihood_ratio_test
    from gpudisc.metrics.roc.curve import auc, roc
    from gpudisc.metrics.roc.multiclass import multiclass_auc
    from gpudisc.metrics.roc.power import auc_power
    from gpudisc.metrics.roc.table import roc_table
    from gpudisc.models.estimators import LDA, QDA, Logistic, load
    from gpudisc.models.mahalanobis import mahalanobis
    from gpudisc.models.moments import class_moments
    from gpudisc.monitoring.monitor import monitor
    from gpudisc.projection.estimator import ProjectionPursuit
    from gpudisc.projection.indices.projection_index import projection_index
    from gpudisc.validation.cross_validation import cross_validate
    from gpudisc.validation.optimism import optimism
    from gpudisc.workflows.evaluation import evaluate

__version__ = "0.1.0"

__all__ = [
    "LDA",
    "QDA",
    "BackendError",
    "InputError",
    "Logistic",
    "ProjectionPursuit",
    "auc",
    "auc_power",
    "available_backends",
    "calibration",
    "class_moments",
    "compare",
    "compare_unpaired",
    "confusion",
    "cross_validate",
    "evaluate",
    "likelihood_ratio_test",
    "load",
    "mahalanobis",
    "monitor",
    "multiclass_auc",
    "net_benefit",
    "optimism",
    "projection_index",
    "roc",
    "roc_table",
]

# Each name is imported on first use: the estimators alone cost a second of scikit-learn.
_HOMES = {
    "available_backends": "backends.choice",
    "compare": "metrics.comparison.compare",
    "compare_unpaired": "metrics.comparison.compare",
    "auc": "metrics.roc.curve",
    "roc": "metrics.roc.curve",
    "roc_table": "metrics.roc.table",
    "confusion": "metrics.classification.confusion",
    "monitor": "monitoring.monitor",
    "multiclass_auc": "metrics.roc.multiclass",
    "calibration": "metrics.classification.calibration",
    "likelihood_ratio_test": "metrics.comparison.likelihood_ratio",
    "auc_power": "metrics.roc.power",
    "net_benefit": "metrics.classification.net_benefit",
    "mahalanobis": "models.mahalanobis",
    "LDA": "models.estimators",
    "QDA": "models.estimators",
    "Logistic": "models.estimators",
    "evaluate": "workflows.evaluation",
    "load": "models.estimators",
    "class_moments": "models.moments",
    "cross_validate": "validation.cross_validation",
    "optimism": "validation.optimism",
    "ProjectionPursuit": "projection.estimator",
    "projection_index": "projection.indices.projection_index",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpudisc' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"gpudisc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
