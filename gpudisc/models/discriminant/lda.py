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
_REDUNDANT = "Remove what is redundant."


class _Deferrable:
    """A field that may be given a function, which is called when the field is first read."""

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, _: type | None = None) -> Any:
        if model is None:
            raise AttributeError(self._name)  # which tells `dataclass` that there is no default
        if callable(value := vars(model)[self._name]):
            value = vars(model)[self._name] = value()
        return value

    def __set__(self, model: Any, value: Any) -> None:
        vars(model)[self._name] = value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearModel(GaussianModel):
    name = "LDA"

    scorer: Linear  # centred on the mean of the class means, weighted by the priors
    scalings: np.ndarray  # (d, axes)
    explained: np.ndarray  # (axes,): shares of the variance between classes
    # A fit in the rows' space puts off making the fields that have d × d numbers.
    whitener: Any = _Deferrable()  # (rank, d): W, with W′W the inverse of the covariance
    covariance: Any = _Deferrable()
    moments: Any = _Deferrable()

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

    sd = np.sqrt(np.abs(covariance.diagonal()))
    return LinearModel(
        **fields,
        **linear_fields(means, priors, whitener, sd, options.n_components),
        covariance=covariance,
        shrinkage=np.array(amount),
        whitener=whitener,
        warnings=warn_of_dropped(
            moments, within.varying, _lost_directions(moments, within, standard)
        ),
    )


def linear_fields(
    means: np.ndarray, priors: np.ndarray, whitener: np.ndarray, sd: np.ndarray, wanted: int | None
) -> dict[str, Any]:
    """The scorer and the `wanted` axes, from a whitener of at least the means' differences."""
    centre = means[0] + priors @ (means - means[0])
    whitened = (means - centre) @ whitener.T
    scalings, explained = _axes(whitened, priors, whitener, sd, wanted)
    scorer = _scorer(whitened, priors, whitener, centre)
    return {"scorer": scorer, "scalings": scalings, "explained": explained}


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


def _lost_directions(
    moments: ClassSums, within: PooledCovariance, whitener: np.ndarray
) -> tuple[str, str] | None:
    """A phrase for the directions that `whitener` leaves out, and the remedy."""
    if not (lost := whitener.shape[1] - len(whitener)):
        return None
    columns = within.varying[collinear(whitener)]
    remedy = _REDUNDANT + collinear_hint(moments, columns)
    if within.few_rows:
        remedy = f"There are too few rows for so many columns: set {keyword('shrinkage', 'auto')}."
    directions = f"{lost:,} collinear direction{'s' * (lost > 1)}"
    return f"{directions} among {moments.coded.schema.describe(columns)}", remedy


def warn_of_dropped(
    moments: ClassSums, varying: np.ndarray, lost: tuple[str, str] | None = None
) -> tuple[str, ...]:
    phrase, remedy = lost or ("", _REDUNDANT)
    if not (phrases := constant_columns(moments.coded.schema, varying) + [phrase] * bool(lost)):
        return ()
    warn(message := Message(f"LDA dropped {', and '.join(phrases)}. {remedy}"))
    return (message,)
