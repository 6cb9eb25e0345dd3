"""What LDA and QDA share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.backends.shared.dense import Quadratic
from gpudisc.errors import InputError, argument
from gpudisc.models.moments import ClassSums
from gpudisc.models.options import OPTION_NAMES, Options
from gpudisc.models.scoring import Model
from gpudisc.models.summaries import DiscriminantSummary


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GaussianModel(Model):
    priors: np.ndarray  # (K,)
    covariance: np.ndarray  # after pooling and shrinkage: (d, d), or for QDA (K, d, d)
    shrinkage: np.ndarray  # the amount used: (), or for QDA (K,)
    moments: ClassSums  # kept so that more batches can be added

    @property
    def distances(self) -> Quadratic:
        """The scorer whose raw values are the squared Mahalanobis distances."""
        raise NotImplementedError

    def mahalanobis(self, X: Any, **how: Any) -> Any:
        return self._score(X, self.distances, "raw", **how)

    def summary(self) -> DiscriminantSummary:
        return DiscriminantSummary(
            model=self.name,
            classes=self.classes.copy(),
            features=self.features,
            counts=self.counts.copy(),
            priors=self.priors.copy(),
            means=self.means.copy(),
            scalings=None,
            explained_variance_ratio=None,
            warnings=self.warnings,
        )


def common_fields(moments: ClassSums, options: Options, model: str) -> dict[str, Any]:
    """The fields that both models fill alike, once the moments are known to be usable."""
    moments.check_usable(model)
    if moments.sizes.max() <= 1:
        raise InputError(
            f"{model} cannot fit: every class has one row, so there is no variance within them. "
            f"Give more rows, and check that {argument('y')} is not an identifier."
        )
    priors = options.class_priors(moments.classes, moments.sums.weight)
    parameters = {name: getattr(options, name) for name in OPTION_NAMES[model]}
    parameters |= moments.treatment.parameters
    return {
        "schema": moments.coded.schema,
        "classes": moments.classes.copy(),
        "counts": moments.sizes,
        "means": moments.means,
        "parameters": parameters | {"priors": None if options.priors is None else priors.tolist()},
        "priors": priors,
        "moments": moments,
    }
