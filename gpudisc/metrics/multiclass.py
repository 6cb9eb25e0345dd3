"""The AUC of more than two classes."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array, namespace
from gpudisc.inputs.labels import encode
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, as_sample, refuse_weightless_class
from gpudisc.inputs.scores import as_scores, named_columns
from gpudisc.metrics.delong import auc_estimate, covariance, method_name
from gpudisc.metrics.estimates import Estimate
from gpudisc.metrics.subsets import subset_influence

_NAMES = {"ovo": "AUC, one against one", "ovr": "AUC, one against the rest"}


def multiclass_auc(
    y: Any,
    probabilities: Any,
    method: str = "ovo",
    *,
    sample_weight: Any = None,
    counts: Any = None,
    cluster: Any = None,
    level: float = 0.95,
    scale: str = "auc",
    backend: str = "auto",
) -> Estimate:
    """The mean AUC of each class's column against each other class, or against all the rest.

    "ovo" is Hand and Till's (2001) measure. Columns are matched to the classes by name if they
    bear the classes' names, perhaps after a prefix, and otherwise in sorted order. They are only
    ranked, so they need not sum to 1. The interval is DeLong's, from each row's placements in all
    of its AUCs.

    >>> scores = [[8, 1, 1], [3, 4, 3], [4, 5, 1], [1, 8, 1], [1, 1, 8], [2, 2, 6]]
    >>> round(multiclass_auc(list("aabbcc"), scores).value, 4)
    0.9583
    """
    name, level = _NAMES[one_of(method, "method", _NAMES)], as_level(level)
    labels = encode(y)
    if len(labels.classes) < 2:
        only = listed(labels.classes.tolist())
        raise InputError(f"y has only one class, {only}. Give rows of two classes or more.")
    sample = as_sample(labels.classes, labels.codes, sample_weight, counts, cluster)
    columns = _by_class(probabilities, sample)
    refuse_weightless_class(sample)
    xp = namespace(sample.codes)
    totals = [xp.zeros_like(rows, dtype=float) for rows in sample.members]
    areas = []
    for own, rivals in _contests(len(columns), method):
        rows = [xp.concatenate([sample.members[k] for k in rivals]), sample.members[own]]
        auc, (negative, positive) = subset_influence(sample, columns[own], rows, False, backend)
        areas.append(auc)
        totals[own] += positive
        for k in rivals:
            totals[k] += negative[: len(totals[k])]
            negative = negative[len(totals[k]) :]
    variance = covariance(sample, [totals]).item() / len(areas) ** 2
    return auc_estimate(float(np.mean(areas)), variance, level, scale, method_name(sample), name)


def _contests(classes: int, method: str) -> Iterator[tuple[int, list[int]]]:
    """Each class, with those that it is ranked against in one AUC."""
    if method == "ovo":
        return ((own, [rival]) for own, rival in permutations(range(classes), 2))
    return ((own, [k for k in range(classes) if k != own]) for own in range(classes))


def _by_class(probabilities: Any, sample: Sample) -> list[Array]:
    labels = sample.classes.tolist()
    columns = named_columns(probabilities, "probabilities") or {0: None}
    if len(columns) != len(labels):
        raise InputError(
            f"probabilities has {len(columns):,} column{'s' * (len(columns) > 1)}, but y has "
            f"{len(labels):,} classes ({listed(labels)}). Give one column for each class."
        )
    result = []
    for name in _in_order(list(columns), labels):
        scores = as_scores(columns[name], f"probabilities column {quoted(name)}", sample.rows)
        result.append(sample.select(scores.complete().values))
    return result


def _in_order(names: list[Any], labels: list[Any]) -> list[Any]:
    """The columns' names in the order of the labels that they bear, or else as they stand."""
    if set(names) == set(labels):
        return labels
    wanted = [_spelled(label) for label in labels]
    found = {_spelled(name): name for name in names if isinstance(name, str)}
    first = _spelled(names[0])
    # Polars and Arrow number their unnamed columns after a prefix, and those are only places.
    for prefix in sorted({first.removesuffix(text) for text in wanted} - {"column_", "f"}):
        if len(found) == len(names) and set(found) == {prefix + text for text in wanted}:
            return [found[prefix + text] for text in wanted]
    for name, label in zip(names, labels, strict=True):
        if isinstance(name, str) and name in labels and name != label:
            raise InputError(
                f"The columns of probabilities are {listed(names)}, but the classes of y are "
                f"{listed(labels)}. Name every column for its class."
            )
    return names


def _spelled(label: Any) -> str:
    return str(label).lower().removesuffix(".0")
