"""The AUC of more than two classes."""

from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.steady import totals_by
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array, beside, namespace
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
    contests = _against_each if method == "ovo" else _against_the_rest
    auc, influence = contests(sample, columns, backend)
    variance = covariance(sample, [sample.by_class(influence)]).item()
    return auc_estimate(auc, variance, level, scale, method_name(sample), name, sample.n_clusters)


def _against_the_rest(sample: Sample, columns: list[Array], backend: str) -> tuple[float, Array]:
    """The mean AUC of each class against all other rows, and each row's influence on it."""
    total, areas = namespace(sample.codes).zeros_like(sample.codes, dtype=float), []
    for own, column in enumerate(columns):
        rows = (sample.codes != own).nonzero()[0], sample.members[own]
        auc, influence = subset_influence(sample, column, rows, False, backend)
        areas.append(auc)
        for side, part in zip(rows, influence, strict=True):
            total[side] += part
    return float(np.mean(areas)), total / len(columns)


def _against_each(sample: Sample, columns: list[Array], backend: str) -> tuple[float, Array]:
    """The mean AUC over ordered pairs of classes, and each row's influence on it.

    A column is ranked once for all its pairs. With each rival class given a weight of 1 in all,
    the placement of a row of the column's own class is the sum of its placements among them.
    """
    xp, codes, k = namespace(sample.codes), sample.codes, len(columns)
    weights = xp.ones_like(codes, dtype=float) if sample.weights is None else sample.weights
    sizes = totals_by(codes, weights, k)
    shares = weights / sizes.take(codes)
    ranker = choose(backend, "rank", len(codes), columns[0])
    wins, losses = xp.zeros_like(shares), xp.zeros_like(shares)
    for own, (column, rows) in enumerate(zip(columns, sample.members, strict=True)):
        ordering = ranker.rank(column, codes == own, False, True)
        mixed = shares.copy()
        mixed[rows] = weights[rows]
        placed = beside(ranker.placements(ordering, mixed), codes)
        wins[rows], placed[rows] = placed[rows], 0
        placed /= sizes[own]
        losses += placed
    pairs = k * (k - 1)
    # The losses are whole counts where the rows are, so a perfect score has exactly none.
    auc = 1 - float((totals_by(codes, weights * losses, k) / sizes).sum()) / pairs
    influence = wins - losses
    influence -= (totals_by(codes, weights * influence, k) / sizes).take(codes)
    return max(auc, 0.0), influence / (pairs * sizes).take(codes)


def _by_class(probabilities: Any, sample: Sample) -> list[Array]:
    labels = sample.classes.tolist()
    columns = named_columns(probabilities, "probabilities", sample.rows) or {0: None}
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
    known = set(labels)
    for name, label in zip(names, labels, strict=True):
        if isinstance(name, str) and name in known and name != label:
            raise InputError(
                f"The columns of probabilities are {listed(names)}, but the classes of y are "
                f"{listed(labels)}. Name every column for its class."
            )
    return names


def _spelled(label: Any) -> str:
    return str(label).lower().removesuffix(".0")
