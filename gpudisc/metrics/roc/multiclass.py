"""The AUC of more than two classes, and the matching of columns to classes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.sending import Sender
from gpudisc.backends.shared.segments import SegmentSums, Wanted
from gpudisc.errors import InputError, argument, listed
from gpudisc.inputs.arrays import Array, check_aligned, namespace, to_device_of, to_host
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.labels.classes import encode
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import Sample, as_sample, refuse_weightless_class
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.inputs.stretches import looked_up, mapped, over, stretches
from gpudisc.metrics.estimates import Estimate
from gpudisc.metrics.parameter_types import Columns, Scale
from gpudisc.metrics.roc.delong import (
    auc_estimate,
    default_estimate,
    method_name,
    variation,
)
from gpudisc.metrics.roc.segmented import Segmented, centres_and_scales
from gpudisc.threads import parallel_map

NAMES = {"ovo": "AUC, one against one", "ovr": "AUC, one against the rest"}


@on_data_card
def multiclass_auc(
    y: ArrayLike,
    probabilities: Columns,
    method: Literal["ovo", "ovr"] = "ovo",
    *,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    level: float = 0.95,
    scale: Scale | None = None,
    backend: str = "auto",
) -> Estimate:
    """The AUC of two classes or more: a mean over pairs of classes, or of each against the rest.

    The interval is made as in `Roc.interval`, from each row's placements in all its AUCs.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    probabilities : array-like of shape (n, K), frame or mapping
        A column for each class. Columns are matched to the classes by name if they hold the
        classes' names within some shared text, as in "P(low)", or are their first letters.
        Otherwise they follow the sorted classes. They are only ranked, so they need not sum to 1.
    method : {"ovo", "ovr"}, default="ovo"
        "ovo" is Hand and Till's (2001) mean over ordered pairs of classes. "ovr" is the mean of
        each class against all the others.
    sample_weight : array-like of shape (n,), optional
        Sampling weights. Their scale changes no rate and no interval.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    level : float, default=0.95
        The confidence level.
    scale : {"auc", "logit"}, optional
        Give DeLong's interval instead, symmetric on that scale.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> import gpudisc as gd
    >>> scores = [[8, 1, 1], [3, 4, 3], [4, 5, 1], [1, 8, 1], [1, 1, 8], [2, 2, 6]]
    >>> round(gd.multiclass_auc(list("aabbcc"), scores).value, 4)
    0.9583
    """
    name, level = NAMES[one_of(method, "method", NAMES)], as_level(level)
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
        raise InputError(f"{argument('y')} has only one class, {only}. Give rows of two or more.")
    send = Sender(backend, "rank_segments", width=len(labels.classes))
    sample = as_sample(labels.classes, labels.codes, sample_weight, counts, cluster, send)
    columns = ClassColumns.of(probabilities, sample)
    refuse_weightless_class(sample)
    average = one_versus_one if method == "ovo" else _one_versus_rest
    areas, influence = average(Segmented(sample), columns, backend)
    auc = areas.item()
    covariance, uncertainty = variation(sample, [influence])
    how: dict[str, Any] = {"method": method_name(sample), "name": name}
    how["clusters"] = sample.n_clusters
    if scale is not None:
        return auc_estimate(auc, covariance.item(), level, scale=scale, **how)
    return default_estimate(auc, covariance.item(), uncertainty[0], level, **how)


class ClassColumns(NamedTuple):
    """A score for each class."""

    scores: ScoreColumns
    owners: np.ndarray  # the number of the class that each one scores

    @classmethod
    def of(cls, probabilities: Any, sample: Sample) -> ClassColumns:
        labels, name = sample.classes.tolist(), "probabilities"
        scores = ScoreColumns.of(probabilities, name, sample.rows, f"{name} column")
        names = list(scores.names)
        if len(names) != len(labels):
            raise InputError(
                f"probabilities has {len(names):,} column{'s' * (len(names) > 1)}, but y has "
                f"{len(labels):,} classes ({listed(labels)}). Give one column for each class."
            )
        owners = {name: k for k, name in enumerate(_names_in_class_order(names, labels))}
        return cls(scores, np.array([owners[name] for name in names], sample.codes.dtype))

    def ranked(self, rows: Segmented, backend: str) -> Iterator[tuple[Array, SegmentSums]]:
        """Batches of columns, each ranked with its own class as the positive one.

        Each batch's sums come after those classes, of shape (columns, 1).
        """
        codes = rows.sample.codes
        owners, wanted = to_device_of(codes, self.owners[:, None]), Wanted(placements=True)
        batches = rows.ranked(self.scores, "higher", wanted, backend, lambda k: codes == owners[k])
        return ((owners[places], sums) for places, sums in batches)


def _one_versus_rest(rows: Segmented, columns: ClassColumns, backend: str) -> tuple[Any, Array]:
    """The mean AUC of each class against all other rows, and each row's influence on it."""
    codes, k = rows.sample.codes, len(columns.owners)
    influence, area = namespace(codes).zeros(len(codes)), 0.0

    def add(own: Array, placed: Array, centres: Array, scales: Array, part: slice) -> None:
        positive = codes[part] == own  # which picks by arithmetic, as `where` would branch
        each = placed[:, part] - (centres[0] + positive * (centres[1] - centres[0]))
        each *= scales[0] + positive * (scales[1] - scales[0])
        influence[part] += each.sum(axis=0) / k

    for own, sums in columns.ranked(rows, backend):
        area += sums.auc.sum(axis=0)
        lines = (to_device_of(codes, by_class) for by_class in centres_and_scales(sums))
        parallel_map(partial(add, own, sums.placements, *lines), stretches(codes, len(codes)))
    return area / k, influence


def one_versus_one(rows: Segmented, columns: ClassColumns, backend: str) -> tuple[Any, Array]:
    """Each segment's mean AUC over ordered pairs of classes, and each row's influence on its own.

    A column is ranked once for all its pairs. With each class given a weight of 1 in all, the
    placement of a row of the column's own class is the sum of its placements among the others.
    """
    sample, cells, k = rows.sample, rows.cells, len(columns.owners)
    xp, sizes = namespace(cells), rows.class_weights * 1.0
    shares = mapped(
        lambda c, w: (1 if w is None else w) / looked_up(sizes, c), cells, sample.weights
    )
    wins, losses = xp.zeros(len(cells)), xp.zeros(len(cells))

    def add(own: Array, placed: Array, part: slice) -> None:
        won = placed[:, part] * (sample.codes[part] == own)
        wins[part] += won.sum(axis=0)
        losses[part] += (placed[:, part] - won).sum(axis=0)

    balanced = replace(rows, sample=replace(sample, counts=None, sampling=shares))
    for own, sums in columns.ranked(balanced, backend):
        parallel_map(partial(add, own, sums.placements), stretches(cells, len(cells)))

    def weigh(won: Array, lost: Array, share: Array) -> None:
        """Leave each row's wins net of its losses, and put their weighted values in the others."""
        won -= lost
        lost *= share
        share *= won

    over(weigh, wins, losses, shares)
    lost = to_host(totals_by(cells, losses, len(sizes))).reshape(-1, k)
    pairs, means = k * (k - 1), totals_by(cells, shares, len(sizes))
    scales = pairs * sizes

    def centre(won: Array, own: Array) -> None:
        won -= looked_up(means, own)
        won /= looked_up(scales, own)

    over(centre, wins, cells)
    # A perfect score loses exactly nothing, while its wins are rounded.
    return np.maximum(1 - lost.sum(axis=1) / pairs, 0), wins


def _names_in_class_order(names: list[Any], labels: list[Any]) -> list[Any]:
    """The columns' names in the order of the classes that they hold, or else as they stand."""
    if set(names) == set(labels):
        return labels
    texts = [str(name) for name in names]
    # NumPy, polars and Arrow number their unnamed columns, and those numbers are only places.
    if names == list(range(len(names))) or _numbering(texts, 0) in ("column_", "f"):
        return names
    for spell in str, _folded, _words:
        if order := _match([spell(name) for name in names], [spell(label) for label in labels]):
            return [names[place] for place in order]
    if order := _match_abbreviations(texts, labels):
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


def _match_abbreviations(names: list[str], labels: list[Any]) -> list[int] | None:
    """The place of each label's column, if every name is the first letters of just one label."""
    starts = [(place, name.casefold()) for place, name in enumerate(names) if name.isalpha()]
    found = [[place for place, s in starts if _folded(label).startswith(s)] for label in labels]
    order = [places[0] for places in found if len(places) == 1]
    return order if len(set(order)) == len(labels) else None


def _numbering(names: list[str], first: int) -> str | None:
    """The prefix of names that count up from `first`, as V1, V2, V3 do; None if they do not."""
    prefix = names[0].removesuffix(str(first))
    return prefix if names == [f"{prefix}{first + k}" for k in range(len(names))] else None


def _folded(label: Any) -> str:
    return str(label).casefold().removesuffix(".0")


def _words(label: Any) -> str:
    """A name's words and numbers with spaces between, so that "probVeryLow" holds "very low"."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(label))
    return " ".join(re.findall(r"\d+|[^\W\d_]+", _folded(text)))
