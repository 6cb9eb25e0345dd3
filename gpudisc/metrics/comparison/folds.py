"""The mean AUC over the folds of a cross-validation, with its variance."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.shared.deterministic_sums import totals_by
from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import Array, check_aligned, namespace, to_device_of, to_host
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import Sample, as_sample, binary_sample, refuse_weightless_class
from gpudisc.inputs.scores import as_scores
from gpudisc.metrics.comparison.differences import PairedAucs, paired_fields
from gpudisc.metrics.parameter_types import Directions
from gpudisc.metrics.roc import multiclass
from gpudisc.metrics.roc.delong import method_name, subset_aucs
from gpudisc.metrics.roc.ranked import directions
from gpudisc.metrics.uncertainty import Uncertainty


def fold_aucs(
    y: ArrayLike,
    scores: Mapping[Any, ArrayLike],
    fold: ArrayLike,
    *,
    parameters: Mapping[Any, int] | None = None,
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
    row's fold, and `parameters` has the number of slopes of each model that was refitted for each
    fold, so that intervals and tests allow for the refits. The other options are `compare`'s.

    >>> y, score = [0, 0, 1, 1] * 2, [1, 3, 2, 4, 5, 6, 7, 8]
    >>> fold_aucs(y, {"model": score}, [0] * 4 + [1] * 4).auc("model").value
    0.875
    """
    check_aligned(
        y=y, scores=scores, fold=fold, sample_weight=sample_weight, counts=counts, cluster=cluster
    )
    sample = binary_sample(y, positive, sample_weight, counts, cluster)
    folds = _members(sample, fold)
    found, lowers = [], directions(direction, scores)
    for name, lower in lowers.items():
        column = as_scores(scores[name], f"score {quoted(name)}", sample.rows)
        values = sample.select(column.complete().values)
        found.append(subset_aucs(sample, [(values, rows) for rows in folds], lower, backend))
    return _means(sample, folds, lowers, found, parameters)


def fold_multiclass_aucs(
    y: ArrayLike,
    probabilities: Mapping[Any, Any],
    fold: ArrayLike | None,
    *,
    parameters: Mapping[Any, int] | None = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> PairedAucs:
    """As `fold_aucs`, for Hand and Till's AUC. Each model has a column for each class.

    If `fold` is None, all the rows are ranked together.
    """
    labels = encode(y)
    sample = as_sample(labels.classes, labels.codes, sample_weight, counts, cluster)
    refuse_weightless_class(sample)
    xp, found = namespace(sample.codes), []
    folds = [sample.members] if fold is None else _members(sample, fold)
    for given in probabilities.values():
        columns = multiclass.class_columns(given, sample)
        areas, total = np.empty(len(folds)), xp.zeros_like(sample.codes, dtype=float)
        for k, rows in enumerate(map(xp.concatenate, folds)):
            own = [column[to_device_of(column, rows)] for column in columns]
            areas[k], total[rows] = multiclass.one_versus_one(
                sample.unclustered(rows), own, backend
            )
        found.append((areas, total / len(folds)))
    means = _means(sample, folds, dict.fromkeys(probabilities, False), found, parameters)
    return replace(means, _name=multiclass.NAMES["ovo"])


def over_repeats(repeats: Sequence[PairedAucs]) -> PairedAucs:
    """The mean of several cross-validations of the same rows.

    Repeats share their rows, so the mean is given the variance of one of them, which bounds it.
    """

    def mean(field: str) -> Any:
        return np.mean([attrgetter(field)(one) for one in repeats], axis=0)

    fields = {name: mean(name) for name in ("aucs", "covariance", "_variances")}
    uncertainty = Uncertainty(
        *(mean(f"_uncertainty.{name}") for name in ("variance", "step", "df"))
    )
    return replace(repeats[0], **fields, _uncertainty=uncertainty)


def _means(
    sample: Sample,
    folds: list[list[Array]],
    lowers: dict[Any, bool],
    found: list[tuple[np.ndarray, Array]],
    parameters: Mapping[Any, int] | None,
) -> PairedAucs:
    """`found` has each score's AUC in each fold, and each row's influence on their mean."""
    areas, count = np.array([each for each, _ in found]), len(folds)
    influences = [sample.by_class(influence) for _, influence in found]
    counted, aucs = _as_counted(sample, folds), areas.mean(axis=1)
    means, between = count, None
    if sample.clusters is not None and count > 1:
        # Influences add up to zero within a fold, which hides part of its clusters' variation:
        # all of it, if it has only one. That part shows in how the folds differ.
        hidden = _hidden_shares(counted, folds)
        means, between = 1, (areas - aucs[:, None]) * np.sqrt(hidden / (count * (count - 1)))
    return PairedAucs(
        **paired_fields(sample, lowers, aucs, influences, means, counted, between),
        method=method_name(sample) + f", mean of {count} folds" * (count > 1),
        _parameters=np.array([parameters[name] if parameters else 0 for name in lowers]),
    )


def _as_counted(sample: Sample, folds: list[list[Array]]) -> Sample:
    """The sample as a mean over folds weighs it: each class has a weight of 1 in each fold."""
    xp = namespace(sample.codes)
    sampling = xp.ones(len(sample.codes)) if sample.sampling is None else sample.sampling.copy()
    for rows in chain.from_iterable(folds):
        sampling[rows] /= len(rows) if sample.weights is None else sample.weights[rows].sum()
    return replace(sample, sampling=sampling)


def _hidden_shares(counted: Sample, folds: list[list[Array]]) -> np.ndarray:
    """For each fold, the mean over the classes of the sum of its clusters' squared weights."""
    weights, clusters = counted.weights, counted.clusters
    assert weights is not None and clusters is not None
    shares = [
        [float(np.square(to_host(totals_by(clusters[rows], weights[rows]))).sum()) for rows in fold]
        for fold in folds
    ]
    return np.mean(shares, axis=1)


def _members(sample: Sample, fold: Any) -> list[list[Array]]:
    """For each fold, its rows of each class."""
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
