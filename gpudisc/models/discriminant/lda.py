"""Linear discriminant analysis and Fisher's canonical axes, from the class moments."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.shared.dense import Linear, Output, Quadratic
from gpudisc.errors import InputError, Message, keyword, warn
from gpudisc.models.covariance import (
    PooledCovariance,
    collinear,
    collinear_hint,
    constant_columns,
    examine_pooled,
    lower_triangle,
    oas,
    shrink,
    whiten,
)
from gpudisc.models.discriminant.gaussian import GaussianModel, common_fields
from gpudisc.models.moments import ClassSums
from gpudisc.models.options import Options, as_dtype
from gpudisc.models.summaries import DiscriminantSummary

LARGEST_OFFSET = {"float64": 1e7, "float32": 1e3}  # for log-odds good to about 1e-8 and 1e-3


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearModel(GaussianModel):
    name = "LDA"

    scorer: Linear  # centred on the mean of the class means, weighted by the priors
    whitener: np.ndarray  # (rank, d): W, with W′W the inverse of the covariance
    scalings: np.ndarray  # (d, axes)
    explained: np.ndarray  # (axes,): shares of the variance between classes

    @cached_property
    def distances(self) -> Quadratic:
        return Quadratic(self.means, lower_triangle(self.whitener)[None], np.log(self.priors))

    @cached_property
    def axes(self) -> Linear:
        """The scorer whose raw values are the canonical coordinates."""
        weights = np.ascontiguousarray(self.scalings.T)
        return Linear(self.scorer.centre, weights, np.zeros(len(weights)))

    def compared(self, X: Any, output: Output, **how: Any) -> Any:
        # A far class drags the centre away from the others. Their linear scores then grow so large
        # that rounding hides their differences, so distances are used instead.
        most = LARGEST_OFFSET[as_dtype(how.get("dtype", "float64")).name]
        far = len(self.classes) > 2 and np.abs(self.scorer.offsets).max() > most
        return self._score(X, self.distances if far else self.scorer, output, **how)

    def transform(self, X: Any, **how: Any) -> Any:
        return self._score(X, self.axes, "raw", **how)

    def summary(self) -> DiscriminantSummary:
        return replace(
            super().summary(),
            scalings=self.scalings.copy(),
            explained_variance_ratio=self.explained.copy(),
        )


def fit_lda(moments: ClassSums, options: Options | None = None) -> LinearModel:
    options = options or Options()
    fields = common_fields(moments, options, "LDA")
    means, priors = fields["means"], fields["priors"]
    covariance = moments.pooled_covariance(options.lost)
    within = examine_pooled(moments, covariance, "LDA")
    amount = (
        oas(within.correlations, moments.sizes.sum())
        if options.is_auto
        else float(options.shrinkage)
    )
    shrink(covariance, amount)
    standard = whiten(shrink(within.correlations.copy(), amount)) if amount else within.whitener
    whitener = np.zeros((len(standard), len(covariance)))
    whitener[:, within.varying] = standard / within.sd

    centre = means[0] + priors @ (means - means[0])
    whitened = (means - centre) @ whitener.T
    sd = np.sqrt(np.abs(covariance.diagonal()))
    scalings, explained = _axes(whitened, priors, whitener, sd, options.n_components)
    return LinearModel(
        **fields,
        covariance=covariance,
        shrinkage=np.array(amount),
        scorer=_scorer(whitened, priors, whitener, centre),
        whitener=whitener,
        scalings=scalings,
        explained=explained,
        warnings=_warn_of_dropped(moments, within, standard),
    )


def _scorer(
    whitened: np.ndarray, priors: np.ndarray, whitener: np.ndarray, centre: np.ndarray
) -> Linear:
    offsets = np.log(priors) - (whitened * whitened).sum(axis=1) / 2
    if len(priors) == 2:
        whitened, offsets = whitened[1:] - whitened[:1], offsets[1:] - offsets[:1]
    return Linear(centre, whitened @ whitener, offsets)


def _axes(
    whitened: np.ndarray,
    priors: np.ndarray,
    whitener: np.ndarray,
    sd: np.ndarray,
    wanted: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes of the whitened class means, and each one's share of their variance."""
    most = min(len(whitener), len(priors) - 1)
    if wanted is not None and wanted > most:
        raise InputError(
            f"n_components is {wanted}, but {len(priors):,} classes and {len(whitener):,} "
            f"independent columns give only {most:,}. Ask for no more than that."
        )
    _, spread, directions = np.linalg.svd(whitened * np.sqrt(priors)[:, None], full_matrices=False)
    axes, variance = directions[: wanted or most] @ whitener, spread[:most] ** 2
    largest = np.abs(axes * sd).argmax(axis=1)
    axes *= np.sign(axes[np.arange(len(axes)), largest])[:, None]
    return axes.T + 0.0, variance[: len(axes)] / (variance.sum() or 1)


def _warn_of_dropped(
    moments: ClassSums, within: PooledCovariance, whitener: np.ndarray
) -> tuple[str, ...]:
    schema, remedy = moments.coded.schema, "Remove what is redundant."
    phrases = constant_columns(schema, within.varying)
    if lost := whitener.shape[1] - len(whitener):
        columns = within.varying[collinear(whitener)]
        directions = f"{lost:,} collinear direction{'s' * (lost > 1)}"
        phrases.append(f"{directions} among {schema.describe(columns)}")
        remedy += collinear_hint(moments, columns)
        if within.few_rows:
            remedy = (
                f"There are too few rows for so many columns: set {keyword('shrinkage', 'auto')}."
            )
    if not phrases:
        return ()
    warn(message := Message(f"LDA dropped {', and '.join(phrases)}. {remedy}"))
    return (message,)
