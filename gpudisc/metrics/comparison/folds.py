"""The mean AUC over the folds of a cross-validation, with its variance."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import Array, check_aligned, to_device_of
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import Sample, binary_sample
from gpudisc.inputs.scores import as_scores
from gpudisc.metrics.comparison.differences import PairedAucs, paired_fields
from gpudisc.metrics.parameter_types import Directions
from gpudisc.metrics.roc.delong import mean_auc, method_name
from gpudisc.metrics.roc.ranked import directions


def fold_aucs(
    y: ArrayLike,
    scores: Mapping[Any, ArrayLike],
    fold: ArrayLike,
    *,
    positive: Hashable = None,
    direction: Directions = "higher",
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> PairedAucs:
    """The mean over folds of the AUC of one or more out-of-fold scores.

    Scores are ranked within each fold alone, and the variance comes from those placements
    (LeDell, Petersen and van der Laan, 2015). `scores` is a mapping by name, `fold` gives each
    row's fold, and the options are those of `compare`.

    >>> y, score = [0, 0, 1, 1] * 2, [1, 3, 2, 4, 5, 6, 7, 8]
    >>> fold_aucs(y, {"model": score}, [0] * 4 + [1] * 4).auc("model").value
    0.875
    """
    check_aligned(
        y=y, scores=scores, fold=fold, sample_weight=sample_weight, counts=counts, cluster=cluster
    )
    sample = binary_sample(y, positive, sample_weight, counts, cluster)
    folds = _members(sample, fold)
    aucs, influences, lowers = [], [], directions(direction, scores)
    for name, lower in lowers.items():
        column = as_scores(scores[name], f"score {quoted(name)}", sample.rows)
        values = sample.select(column.complete().values)
        auc, influence = mean_auc(sample, [(values, rows) for rows in folds], lower, backend)
        aucs.append(auc)
        influences.append(sample.by_class(influence))
    method = f"{method_name(sample)}, mean of {len(folds)} folds"
    means = len(folds) if sample.clusters is None else 1
    return PairedAucs(**paired_fields(sample, lowers, aucs, influences, means), method=method)


def _members(sample: Sample, fold: Any) -> list[list[Array]]:
    """For each fold, its negative rows and its positive ones."""
    folds = encode(fold, "fold", sample.rows)
    codes = sample.by_class(to_device_of(sample.codes, sample.select(folds.codes)))
    result = []
    for k, label in enumerate(folds.classes.tolist()):
        result.append([rows[own == k] for rows, own in zip(sample.members, codes, strict=True)])
        for rows, name in zip(result[-1], sample.classes.tolist(), strict=True):
            if not len(rows):
                raise InputError(
                    f"Fold {quoted(label)} has no row of class {quoted(name)}, so it has no AUC. "
                    "Use fewer folds."
                )
    return result
