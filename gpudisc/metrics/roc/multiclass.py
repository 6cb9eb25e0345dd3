"""The AUC of more than two classes.

The AUC of some of a sample's rows, as a term in a mean of AUCs.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.shared.deterministic_sums import totals_by
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array, check_aligned, namespace, to_device_of
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, as_sample, refuse_weightless_class
from gpudisc.inputs.scores import as_scores, named_columns
from gpudisc.metrics.estimates import Estimate
from gpudisc.metrics.roc.delong import auc_estimate, covariance, influences, method_name


def subset_influence(
    sample: Sample, scores: Array, rows: Sequence[Array], lower: bool, backend: str
) -> tuple[float, list[Array]]:
    """The AUC of `rows[1]` against `rows[0]`, and their influences on it. No score is NaN."""
    xp, split = namespace(sample.codes), len(rows[0])
    both = xp.concatenate(list(rows))
    positive = xp.zeros_like(both, dtype=bool)
    positive[split:] = True
    weights = None if sample.weights is None else sample.weights.take(both)
    ranker = choose(backend, "rank", len(scores), scores)
    ordering = ranker.rank(scores[to_device_of(scores, both)], positive, lower, True)
    placed = to_device_of(both, ranker.placements(ordering, weights))
    parts = [None, None] if weights is None else [weights[:split], weights[split:]]
    return influences([placed[:split], placed[split:]], parts)


_NAMES = {"ovo": "AUC, one against one", "ovr": "AUC, one against the rest"}


@on_data_card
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
    bear the classes' names, within any shared text, and otherwise in sorted order. They are only
    ranked, so they need not sum to 1. The interval is DeLong's, from each row's placements in all
    of its AUCs.

    >>> scores = [[8, 1, 1], [3, 4, 3], [4, 5, 1], [1, 8, 1], [1, 1, 8], [2, 2, 6]]
    >>> round(multiclass_auc(list("aabbcc"), scores).value, 4)
    0.9583
    """
    name, level = _NAMES[one_of(method, "method", _NAMES)], as_level(level)
    check_aligned(
        y=y,
        probabilities=probabilities,
        sample_weight=sample_weight,
        counts=counts,
        cluster=cluster,
    )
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
        placed = to_device_of(codes, ranker.placements(ordering, mixed))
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
    """The columns' names in the order of the classes that they hold, or else as they stand."""
    if set(names) == set(labels):
        return labels
    texts = [str(name) for name in names]
    # NumPy, polars and Arrow number their unnamed columns, and those numbers are only places.
    if names == list(range(len(names))) or _numbering(texts, 0) in ("column_", "f"):
        return names
    for spell in str, _spelled, _words:
        if order := _match([spell(name) for name in names], [spell(label) for label in labels]):
            return [names[place] for place in order]
    if _numbering(texts, 0) is None and _numbering(texts, 1) is None:
        classes = [f" {_words(label)} " for label in labels]
        for name, own in zip(names, classes, strict=True):
            words = f" {_words(name)} "
            if any(other in words for other in classes if other not in own):
                raise InputError(
                    f"The columns of probabilities are {listed(names)}, but the classes of y are "
                    f"{listed(labels)}. Name every column for its class, all in the same way."
                )
    return names


def _match(names: list[str], labels: list[str]) -> list[int] | None:
    """The place of each label's column, if every name is one label within the same text."""
    places = {name: place for place, name in enumerate(names)}
    for label in labels if len(places) == len(names) else ():
        for found in re.finditer(f"(?={re.escape(label)})", names[0]):
            before, after = names[0][: found.start()], names[0][found.start() + len(label) :]
            if set(wanted := [before + other + after for other in labels]) == set(places):
                return [places[name] for name in wanted]
    return None


def _numbering(names: list[str], first: int) -> str | None:
    """The prefix of names that count up from `first`, as V1, V2, V3 do; None if they do not."""
    prefix = names[0].removesuffix(str(first))
    return prefix if names == [f"{prefix}{first + k}" for k in range(len(names))] else None


def _spelled(label: Any) -> str:
    return str(label).casefold().removesuffix(".0")


def _words(label: Any) -> str:
    """A name's words and numbers with spaces between, so that "probVeryLow" holds "very low"."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(label))
    return " ".join(re.findall(r"\d+|[^\W\d_]+", _spelled(text)))
