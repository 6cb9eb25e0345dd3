"""The mean AUC over the folds of a cross-validation, with its variance."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.sending import Sender
from gpudisc.backends.shared.segments import Wanted
from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import Array, check_aligned, to_host
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import Sample, as_sample, binary_sample, refuse_weightless_class
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.metrics.comparison.differences import PairedAucs, paired_fields
from gpudisc.metrics.parameter_types import Directions
from gpudisc.metrics.roc import multiclass
from gpudisc.metrics.roc.delong import method_name
from gpudisc.metrics.roc.ranked import directions
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.metrics.uncertainty import Uncertainty, leverage


@on_data_card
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
    send = Sender(backend, "rank_segments", width=len(scores))
    sample = binary_sample(y, positive, sample_weight, counts, cluster, send)
    rows, lowers = _in_folds(sample, fold), directions(direction, scores)
    columns = ScoreColumns.of(scores, "scores", sample.rows)
    found: dict[int, tuple[np.ndarray, Array]] = {}
    for places, sums in rows.ranked(columns, direction, Wanted(placements=True), backend):
        found.update(zip(places, zip(sums.auc, rows.influences(sums), strict=True), strict=True))
    return _means(rows, lowers, [found[place] for place in range(len(lowers))], parameters)


@on_data_card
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
    send = Sender(backend, "rank_segments", width=len(labels.classes))
    sample = as_sample(labels.classes, labels.codes, sample_weight, counts, cluster, send)
    refuse_weightless_class(sample)
    rows = Segmented(sample) if fold is None else _in_folds(sample, fold)
    found = [
        multiclass.one_versus_one(rows, multiclass.ClassColumns.of(given, sample), backend)
        for given in probabilities.values()
    ]
    means = _means(rows, dict.fromkeys(probabilities, False), found, parameters)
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
    rows: Segmented,
    lowers: dict[Any, bool],
    found: list[tuple[np.ndarray, Array]],
    parameters: Mapping[Any, int] | None,
) -> PairedAucs:
    """`found` has each score's AUC in each fold, and each row's influence on its own fold's."""
    sample, count, areas = rows.sample, rows.n_segments, np.array([each for each, _ in found])
    influences = [influence / count for _, influence in found]
    # As a mean over folds weighs the rows, each class has a weight of 1 in each fold.
    sampling = 1 if sample.sampling is None else sample.sampling
    counted = replace(sample, sampling=sampling / rows.class_weights.take(rows.cells))
    aucs = areas.mean(axis=1)
    means, between = count, None
    if sample.clusters is not None and count > 1:
        # Influences add up to zero within a fold, which hides part of its clusters' variation:
        # all of it, if it has only one. That part shows in how the folds differ.
        hidden = rows.clusters.shares.mean(axis=0)
        means, between = 1, (areas - aucs[:, None]) * np.sqrt(hidden / (count * (count - 1)))
    fields = paired_fields(sample, lowers, aucs, influences, means, counted, between)
    if sample.sampling is not None:
        factor = leverage(max(counted.shares[0]) * count, min(sample.sizes) / count, count)
        own = fields["_uncertainty"]
        fields["_uncertainty"] = replace(own, variance=own.variance * factor)
    return PairedAucs(
        **fields,
        method=method_name(sample) + f", mean of {count} folds" * (count > 1),
        _parameters=np.array([parameters[name] if parameters else 0 for name in lowers]),
    )


def _in_folds(sample: Sample, fold: Any) -> Segmented:
    folds = encode(fold, "fold", sample.rows)
    rows = Segmented.of(sample, folds.codes, len(folds.classes))
    if not (weights := to_host(rows.class_weights)).all():
        number, absent = divmod(int(weights.argmin()), len(sample.classes))
        raise InputError(
            f"Fold {quoted(folds.classes.tolist()[number])} has no row of class "
            f"{quoted(sample.classes.tolist()[absent])}, so it has no AUC. Use fewer folds."
        )
    return rows
