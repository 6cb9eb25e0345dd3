"""Cross-validated AUCs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import Array, check_aligned, namespace, to_device_of
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.sample import Sample, binary_sample
from gpudisc.inputs.scores import as_scores
from gpudisc.metrics.comparison.differences import PairedAucs, Support, spreads
from gpudisc.metrics.estimates import read_only
from gpudisc.metrics.roc.delong import method_name
from gpudisc.metrics.roc.multiclass import subset_influence
from gpudisc.metrics.roc.ranked import directions


def fold_aucs(
    y: Any,
    scores: Mapping[Any, Any],
    fold: Any,
    *,
    positive: Any = None,
    direction: Any = "higher",
    sample_weight: Any = None,
    counts: Any = None,
    cluster: Any = None,
    backend: str = "auto",
) -> PairedAucs:
    """The mean over folds of the AUC of one or more out-of-fold scores.

    Scores are ranked within each `fold` alone, and the variance comes from those placements
    (LeDell, Petersen and van der Laan, 2015). The options are those of `compare`. The result
    gives `.auc(name)`, `.pair(a, b)` and the joint `.pvalue`.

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
        total = namespace(sample.codes).zeros_like(sample.codes, dtype=float)
        areas = []
        for rows in folds:
            auc, influence = subset_influence(sample, values, rows, lower, backend)
            areas.append(auc)
            for own, part in zip(rows, influence, strict=True):
                total[own] = part / len(folds)
        aucs.append(np.mean(areas))
        influences.append(sample.by_class(total))
    method = f"{method_name(sample)}, mean of {len(folds)} folds"
    means = len(folds) if sample.clusters is None else 1
    covariance, gaps = spreads(sample, influences, means)
    how = method, tuple(lowers.values()), Support.of(sample, means)
    return PairedAucs(tuple(scores), read_only(np.array(aucs)), covariance, gaps, *how)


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
