"""The statistics of many curves, as arrays with a row for each score and a column for each group.

The formulas are those of `delong` and `uncertainty`, applied to every group at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gpudisc.backends.shared.ordering import PlacementSums
from gpudisc.backends.shared.segments import SegmentSums, Wanted
from gpudisc.errors import InputError, argument
from gpudisc.inputs.arrays import Array, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import totals_along
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.metrics.clusters import ClusterUnits
from gpudisc.metrics.roc.delong import auc_of, obuchowski_factors, unbiased
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.metrics.uncertainty import Uncertainty, leverage

WEIGHTINGS = "rows", "equal", "pairs"
LIGHTEST = 1e-100  # of a class in a group: the weight of lighter pairs would underflow


@dataclass(frozen=True)
class GroupFigures:
    """Arrays of shape (scores, groups), or (2, groups) by class. What is undefined is NaN."""

    sizes: np.ndarray  # by class, the rows with their counts
    weights: np.ndarray  # by class
    auc: np.ndarray
    variance: np.ndarray  # DeLong's, or with clusters Obuchowski's
    uncertainty: np.ndarray  # (3, scores, groups): the fields of an `Uncertainty`
    curve: np.ndarray  # (2, scores, groups): KS and the average precision; empty unless asked for

    @classmethod
    def joined(cls, parts: Sequence["GroupFigures"]) -> "GroupFigures":
        """The groups of all the parts, one after another."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts], -1) for f in fields(cls)))

    @classmethod
    def of_curves(
        cls, sums: Sequence[PlacementSums], variances: Sequence[float], curve: np.ndarray
    ) -> "GroupFigures":
        """One group, from each score's sums and variance."""
        spreads = sums[0].negative, sums[0].positive
        sizes, weights, squares = np.array(
            [[[s.count], [s.weight], [s.square]] for s in spreads]
        ).swapaxes(0, 1)
        auc, variance = np.array([list(map(auc_of, sums)), variances])[..., None]
        found = Uncertainty.of_rows(variance, (squares / weights**2).max())
        uncertainty = np.array(np.broadcast_arrays(*vars(found).values()))
        return cls(sizes.astype(np.int64), weights, auc, variance, uncertainty, curve[..., None])

    def take(self, groups: np.ndarray) -> "GroupFigures":
        return GroupFigures(*(getattr(self, f.name).take(groups, -1) for f in fields(self)))

    def mean_uncertainty(self, weighting: str) -> list[tuple[float, Uncertainty]]:
        """For each score, the variance and the uncertainty of a mean over independent groups."""
        shares = group_shares(self.weights, weighting)
        used = shares.nonzero()[0]
        shares, found = shares[used], []
        for auc, *parts in zip(self.auc[:, used], *self.uncertainty[..., used], strict=True):
            # With a single row in a class, a group's own distance from the mean is all that shows
            # its error. That includes its true difference, so it errs on the large side.
            distant = unbiased(len(used)) * (auc - shares @ auc) ** 2
            variance = np.where(np.isnan(parts[0]), distant, parts[0])
            factor = leverage(parts[1], self.sizes[:, used].min(axis=0), len(used))
            of_mean = Uncertainty(variance * factor, *parts[1:]).mean(shares)
            found.append((float(shares**2 @ variance), of_mean))
        return found


def group_shares(weights: np.ndarray, weighting: str) -> np.ndarray:
    """Each group's share in a mean of AUCs, given its classes' weights. One class gets none."""
    pairs = weights[0] * weights[1]
    size = {"rows": weights[0] + weights[1], "equal": 1.0, "pairs": pairs}[weighting] * (pairs > 0)
    return size / (size.sum() or 1)


@np.errstate(invalid="ignore", divide="ignore")  # in the groups that lack a class
def group_figures(
    rows: Segmented,
    scores: ScoreColumns,
    direction: Any,
    curve: bool,
    backend: str,
    influences: dict[int, Array] | None = None,
) -> tuple[GroupFigures, dict[str, list[tuple[float, Uncertainty]]]]:
    """The figures, and with clusters each weighting's `mean_uncertainty`, which needs the rows.

    If `influences` is given, it receives those of each score's rows by the score's place, and no
    means are taken.
    """
    shape = len(scores.names), rows.n_segments
    auc, variance = np.empty(shape), np.empty(shape)
    uncertainty, of_curve = np.empty((3, *shape)), np.empty((2 * curve, *shape))
    clusters = None if rows.sample.clusters is None else rows.clusters
    weightings = WEIGHTINGS if clusters and influences is None else ()
    means: dict[str, list[Any]] = {weighting: [None] * shape[0] for weighting in weightings}
    wanted = Wanted(curve, spread=True, placements=clusters is not None or influences is not None)
    for places, sums in rows.ranked(scores, direction, wanted, backend):
        sizes, weights = sums.count[:, 0], sums.weight[:, 0]
        if ((weights > 0) & (weights < LIGHTEST)).any():
            raise InputError(
                f"In some group, a class weighs under {LIGHTEST:g} of the largest "
                f"{argument('sample_weight')}. Rescale that group's weights."
            )
        auc[places] = areas = sums.auc
        if curve:
            of_curve[:, places] = np.where(np.isnan(areas), np.nan, [sums.ks, sums.precision])
            of_curve[1, places] /= weights[1]
        shares = sums.square[:, 0] / weights / weights
        each_row: Any = rows.influences(sums) if wanted.placements else None
        if influences is not None:
            influences.update(zip(places.tolist(), each_row, strict=True))
        if clusters is None:
            variance[places] = own = (unbiased(sizes)[:, None] * sums.scatter).sum(axis=0)
            found = Uncertainty.of_rows(own, np.maximum(*shares))
        else:
            totals = clusters.totals(each_row)
            variance[places], found = _within_groups(clusters, totals, sums, shares)
            for weighting, each in means.items():
                of_means = _of_mean(clusters, totals, sums, shares, weighting)
                for place, of_mean in zip(places, of_means, strict=True):
                    each[place] = of_mean
        for part, values in zip(uncertainty, vars(found).values(), strict=True):
            part[places] = values
    figures = sizes.astype(np.int64), weights.copy(), auc, variance, uncertainty, of_curve
    return GroupFigures(*figures), means


def variance_within_groups(rows: Segmented, influences: Array, sizes: np.ndarray) -> np.ndarray:
    """Each group's variance of the statistic, such as a difference, of each line of influences."""
    if rows.sample.clusters is not None:
        units, totals = rows.clusters, rows.clusters.totals(influences)
        apart, together = units.by_segment(totals**2), units.by_segment(totals.sum(axis=1) ** 2)
        return _obuchowski(apart, together, *units.counts)
    squares = influences * influences
    if rows.sample.squares is not None:
        squares *= rows.sample.squares
    scatter = to_host(totals_along(rows.cells, squares, sizes.size)).reshape(len(squares), -1, 2)
    return (unbiased(sizes.T) * scatter).sum(axis=2)


def _within_groups(
    units: ClusterUnits, totals: Array, sums: SegmentSums, row_shares: np.ndarray
) -> tuple[np.ndarray, Uncertainty]:
    """The variance and uncertainty of each group's AUC, from the `totals` of its clusters."""
    apart, together = units.by_segment(totals**2), units.by_segment(totals.sum(axis=1) ** 2)
    variance = _obuchowski(apart, together, *units.counts)
    rows = sums.scatter.sum(axis=0), row_shares.max(axis=0)
    return variance, Uncertainty.of_clusters(variance, apart.sum(1), *rows, units.shares.max(0))


def _of_mean(
    units: ClusterUnits, totals: Array, sums: SegmentSums, row_shares: np.ndarray, weighting: str
) -> list[tuple[float, Uncertainty]]:
    """The same for each score's mean over the groups, of which a cluster may be in many."""
    shares = group_shares(sums.weight[:, 0], weighting)
    used, pulls = shares > 0, np.nan_to_num(shares / sums.weight[:, 0])
    totals = units.by_cluster(totals * to_device_of(totals, shares)[units.segment])
    weights = units.by_cluster(units.weights * to_device_of(totals, pulls)[:, units.segment])
    holding, count = to_host((weights > 0).sum(axis=1)), to_host(weights.any(axis=0).sum())
    apart, together = to_host((totals**2).sum(2)), to_host((totals.sum(1) ** 2).sum(1))
    variance, apart = _obuchowski(apart, together, holding, count), apart.sum(axis=1)
    # Influences add up to zero within a group, which hides part of its clusters' variation: all of
    # it, if it has only one. That part shows in how the groups differ.
    squares, aucs = shares[used] ** 2, sums.auc[:, used]
    if len(squares) > 1:
        spread = unbiased(len(squares)) * (aucs - (aucs @ shares[used])[:, None]) ** 2
        between = spread @ (squares * units.shares[:, used].mean(axis=0))
        variance, apart = variance + between, apart + between
    row_variance = sums.scatter.sum(axis=0)[:, used] @ squares
    largest = (row_shares[:, used] @ squares).max(), to_host((weights**2).sum(axis=1)).max()
    return [
        (float(own[0]), Uncertainty.of_clusters(*own, *largest))
        for own in zip(variance, apart, row_variance, strict=True)
    ]


def _obuchowski(apart: Any, together: Any, holding: Any, units: Any) -> np.ndarray:
    """From the sums of squares of clusters' influences: through each class, and through both."""
    by_class, overall = obuchowski_factors(holding, units)
    return np.maximum((by_class * apart).sum(axis=1) + overall * together, 0)
