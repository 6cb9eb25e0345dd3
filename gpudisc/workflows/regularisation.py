"""The pooling and shrinkage of a QDA that cannot be fitted without them.

The least amount that merely fits can give absurd probabilities, so the amounts are chosen by log
loss, cross-validated within the training rows. That takes two passes: one for the moments of each
fold, and one in which the models of the other folds score it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from gpudisc.errors import InputError, quietly
from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.blocks import total
from gpudisc.inputs.sources import BatchSource
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.moments import ClassSums, batch_moments, class_shares
from gpudisc.models.options import Options, Treatment
from gpudisc.models.scoring import Model
from gpudisc.workflows.dataset import Dataset, score_design
from gpudisc.workflows.screening import constant_features
from gpudisc.workflows.splits import assign_folds

POOLINGS = 0.1, 0.5, 0.9
SHRINKAGES = 0.0, 0.1, 0.5, 0.9
FOLDS = 5

_SCORED_ROWS = 50_000  # of each class, which tell the grid's points apart well enough


@dataclass(frozen=True)
class _ByFold:
    """A sum for each fold, or None for a fold with no rows."""

    parts: list[Any]

    def __add__(self, other: "_ByFold") -> "_ByFold":
        return _ByFold(list(map(total, zip(self.parts, other.parts, strict=True))))


def regularised_qda(
    source: BatchSource,
    moments: ClassSums,
    options_at: Callable[[np.ndarray, float, Any], Options],
    pooling: float | None,
    shrinkage: float | str | None,
    backend: str,
) -> Model:
    """The QDA of `moments` at the best point of the grid. An amount that is given stays fixed.

    `options_at` makes the options for some classes, pooling and shrinkage. The model's extras
    record the choice.
    """
    grid = product(
        POOLINGS if pooling is None else [pooling], SHRINKAGES if shrinkage is None else [shrinkage]
    )
    points, refusal = [], None
    for point in grid:
        try:
            fit_qda(moments, options_at(moments.classes, *point))
            points.append(point)
        except InputError as error:
            refusal = error
    if refusal and not points:
        raise refusal
    folds = source.fold(partial(_fold_moments, moments.treatment, backend))
    assert folds is not None
    models = [
        _fits(total(part for k, part in enumerate(folds.parts) if k != fold), points, options_at)
        for fold in range(FOLDS)
    ]
    steps = dict(zip(moments.classes.tolist(), -(-moments.sums.count // _SCORED_ROWS), strict=True))
    losses = source.fold(partial(_log_losses, models, steps, backend))
    if losses is None:
        raise InputError("QDA cannot fit: there are too few rows to choose how to regularise it.")
    best = points[int(np.argmin(losses))]
    model = fit_qda(moments, options_at(moments.classes, *best))
    return replace(model, extras={"regularised": {"pooling": best[0], "shrinkage": best[1]}})


def regularisation_note(name: str, model: Model) -> str:
    """What the user is told of a model from `regularised_qda`."""
    amounts = "pooling {pooling} and shrinkage {shrinkage}".format(**model.extras["regularised"])
    return (
        f"{name} is regularised, as a class's own covariance is singular: {amounts} had the least "
        "log loss, cross-validated within the training rows."
    )


def loosened(moments: ClassSums) -> ClassSums:
    """The moments with every variance a thousandth larger, so that no combination is constant."""
    scatter = moments.sums.scatter * (1 + np.eye(moments.schema.width) / 1000)
    return replace(moments, sums=replace(moments.sums, scatter=scatter))


def _folds(batch: Any) -> tuple[Dataset, Array]:
    """A batch's rows and their folds, which are the same in both passes."""
    rows: Dataset = batch.rows
    if rows.counts is not None and not rows.counts.any():
        return rows, namespace(rows.counts).full(len(rows), FOLDS)
    return assign_folds(rows, FOLDS, seed=0)


def _fold_moments(treatment: Treatment, backend: str, batch: Any) -> _ByFold:
    rows, folds = _folds(batch)
    parts = (rows.take(namespace(folds).flatnonzero(folds == fold)) for fold in range(FOLDS))
    summed = partial(batch_moments, pooled=False, backend=backend, treatment=treatment)
    return _ByFold([summed(p.batch(list(p.columns))) if len(p) else None for p in parts])


def _fits(
    moments: ClassSums | None, points: list[Any], options_at: Callable[..., Options]
) -> list[Model] | None:
    """A model at each of the points; None if any fails, since they must score the same rows."""
    if moments is None:
        return None
    # A number that varies only in the held-out fold gets one vast variance in every class, and so
    # has no effect.
    sums, numbers = moments.sums, moments.schema.numeric[1]
    if len(flat := numbers[constant_features(moments)[numbers]]):
        scatter, variance = sums.scatter.copy(), 1e12 * (1 + sums.mean[0, flat] ** 2)
        scatter[:, flat, flat] = variance / class_shares(moments.sizes, sums.weight, 1)[:, None]
        moments = replace(moments, sums=replace(sums, scatter=scatter))
    for some in moments, loosened(moments):  # in fewer rows, some features may tell the class
        with suppress(InputError), quietly():
            return [fit_qda(some, options_at(some.classes, *point)).lenient for point in points]
    return None


def _log_losses(
    models: list[list[Model] | None], steps: dict[Any, int], backend: str, batch: Any
) -> np.ndarray | None:
    """Each point's log loss, summed over every `steps[label]`th row of each class."""
    rows, folds = _folds(batch)
    xp, losses = namespace(folds), []
    for fold, fits in enumerate(models):
        for place, label in enumerate(fits[0].classes.tolist() if fits else ()):
            held = xp.flatnonzero((folds == fold) & rows.is_class(label))
            if not (fits and len(held)):
                continue
            part = rows.take(held[:: steps[label]])
            scored = part.batch(list(part.columns))
            weights = xp.ones(len(part)) if scored.weights is None else scored.weights
            logs = [
                score_design(fit, scored.design, "log_proba", backend)[:, place] for fit in fits
            ]
            losses.append(-to_host(xp.stack(logs) @ weights) * len(held) / len(part))
    return total(losses)
