"""How well each score ranks in each period: against the reference, and against the other scores.

The figures are those of `roc_table`, and the tests those of `compare_unpaired` and `compare`.
"""

import math
from dataclasses import dataclass
from itertools import chain, combinations, product
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array, on_device, to_host
from gpudisc.inputs.deterministic_sums import totals_along
from gpudisc.inputs.groups import pair_codes, pair_numbers
from gpudisc.inputs.score_columns import stacked, working_batches
from gpudisc.metrics.bootstrap.automatic import Peak
from gpudisc.metrics.comparison.differences import first_less_second
from gpudisc.metrics.estimates import MIN_SE, normal_cdf
from gpudisc.metrics.roc.curve import roc
from gpudisc.metrics.roc.delong import differences
from gpudisc.metrics.roc.groups import GroupFigures, group_figures, variance_within_groups
from gpudisc.metrics.roc.peaks import peak_tallies
from gpudisc.metrics.uncertainty import Uncertainty
from gpudisc.monitoring.flags import holm
from gpudisc.monitoring.portfolio import Portfolio, Rows, Table
from gpudisc.threads import parallel_map


@dataclass(frozen=True)
class Curves:
    """The curves of each score in each cell of some rows."""

    rows: Rows
    figures: GroupFigures
    influences: dict[int, Array]  # of the rows, by the score's place; empty unless needed
    directions: dict[Any, Any]
    backend: str

    @classmethod
    def of(cls, rows: Rows, lower: dict[Any, bool], backend: str, paired: bool) -> "Curves":
        directions = {name: "lower" if low else "higher" for name, low in lower.items()}
        influences: dict[int, Array] = {}
        if len(rows.sample.codes):
            kept = influences if paired or rows.sample.n_clusters else None
            figures, _ = group_figures(rows, rows.scores, directions, True, backend, kept)
        else:
            shape = len(lower), rows.n_segments
            nothing = (np.full((*planes, *shape), np.nan) for planes in [(), (), (3,), (2,)])
            figures = GroupFigures(*np.zeros((2, 2, rows.n_segments)), *nothing)
        return cls(rows, figures, influences, directions, backend)

    def term(self, score: int, cell: int) -> np.ndarray:
        """An AUC, its variance, and the fields of its `Uncertainty`."""
        figures, at = self.figures, (score, cell)
        return np.array([figures.auc[at], figures.variance[at], *figures.uncertainty[:, *at]])

    def statistics(self, cells: np.ndarray, level: float) -> Table:
        """AUC, Gini and KS with their intervals, each of shape (scores, cells)."""
        figures = self.figures.take(cells)
        with np.errstate(invalid="ignore"):
            auc = figures.auc, *Uncertainty(*figures.uncertainty).bounds(figures.auc, level)
        ks = figures.curve[0], *self._ks_bounds(cells, level)
        triples = {"auc": auc, "gini": [2 * end - 1 for end in auc], "ks": ks}
        return {
            name + suffix: values
            for name, triple in triples.items()
            for suffix, values in zip(("", "_low", "_high"), triple, strict=True)
        }

    def _ks_bounds(self, cells: np.ndarray, level: float) -> np.ndarray:
        """KS's interval depends on where the gap is greatest, which takes each cell's own curve."""
        rows, sample = self.rows, self.rows.sample
        weighting = {"sample_weight": sample.sampling, "counts": sample.counts}
        weighting["cluster"] = sample.clusters
        bounds = np.full((2, len(self.directions), len(cells)), np.nan)

        def fill(place: int) -> None:
            own = members[cells[place]]
            how: Any = {name: None if v is None else v[own] for name, v in weighting.items()}
            y = sample.positive[own]
            for score, direction in enumerate(self.directions.values()):
                values = rows.scores.columns[score][own]
                curve = roc(y, values, direction=direction, backend=self.backend, **how)
                interval = curve.interval("ks", level)
                bounds[:, score, place] = interval.low, interval.high

        defined = np.flatnonzero(~np.isnan(self.figures.variance[0, cells])).tolist()
        if defined and on_device(rows.segment):
            lower = np.array([direction == "lower" for direction in self.directions.values()])
            for scores, repeated, values in rows.batches(like=rows.segment):
                ks = self.figures.curve[0, scores].ravel()
                tallies = peak_tallies(repeated, values, lower[scores].repeat(rows.n_segments), ks)
                for (line, score), place in product(enumerate(scores), defined):
                    cell = line * rows.n_segments + cells[place]
                    bounds[:, score, place] = Peak.at(ks[cell], tallies[cell]).bounds(level)
        elif defined:
            members = rows.members
            parallel_map(fill, defined)
        return bounds


def _difference(
    terms: list[np.ndarray], variance: float, level: float, null: float
) -> tuple[float, float, float, float]:
    """The first AUC less the second, its interval, and its distance from `null` as a z."""
    aucs, variances, *uncertainty = np.transpose(terms)
    if math.isnan(variance):
        return aucs[0] - aucs[1], math.nan, math.nan, math.nan
    variance = variance if variance >= MIN_SE**2 else 0.0
    contrast = first_less_second(aucs, Uncertainty(*uncertainty), variances, variance)
    low, high = contrast.bounds(level)
    return contrast.value, max(low, -1.0), min(high, 1.0), contrast.deviate(null)


def _covariances(portfolio: Portfolio, now: Curves, then: Curves) -> np.ndarray:
    """The covariance of each AUC with the reference's, which clusters that are in both give it."""
    covariances, sample = np.zeros_like(now.figures.auc), now.rows.sample
    if sample.clusters is None or not then.influences:
        return covariances
    segments = now.rows.segment // len(portfolio.periods), then.rows.segment
    (units, earlier_units), count = (sample.clusters, then.rows.sample.clusters), sample.n_clusters
    if portfolio.n_segments > 1:  # a cluster's rows in one segment say nothing of another's AUC
        numbers, units = pair_codes(segments[0], units, count)
        earlier_units = numbers.searchsorted(pair_numbers(segments[1], earlier_units, count))
        count = len(numbers)
    for batch in working_batches(len(covariances), sample.codes):
        current, earlier = (
            stacked([one.influences[score] for score in range(batch.start, batch.stop)])
            * (1 if one.rows.sample.weights is None else one.rows.sample.weights)
            for one in (now, then)
        )
        products = current * totals_along(earlier_units, earlier, count).take(units, axis=-1)
        covariances[batch] = to_host(totals_along(now.rows.segment, products, now.rows.n_segments))
    return covariances


def discrimination(
    portfolio: Portfolio, now: Curves, then: Curves, margin: float, level: float
) -> Table:
    """Each matured period's statistics, and the one-sided test of a fall from the reference."""
    cells, covariances = portfolio.shown(matured=True), _covariances(portfolio, now, then)
    tests = np.empty((4, len(now.directions), len(cells)))
    for score, place in np.ndindex(tests.shape[1:]):
        cell = cells[place]
        terms = [now.term(score, cell), then.term(score, portfolio.segment_of[cell])]
        variance = terms[0][1] + terms[1][1] - 2 * covariances[score, cell]
        variance = math.nan if portfolio.in_reference[cell] else variance
        *change, z = _difference(terms, variance, level, -margin)
        tests[:, score, place] = *change, normal_cdf(z)
    figures = now.statistics(cells, level)
    figures |= dict(zip(("change", "change_low", "change_high", "pvalue"), tests, strict=True))
    table = portfolio.by_score(cells, figures)
    sizes = now.figures.sizes[:, cells].repeat(len(now.directions), axis=1)
    return table | {
        "flagged": holm(table["pvalue"], level),
        "reference_auc": then.figures.auc[:, portfolio.segment_of[cells]].T.ravel(),
        "rows": sizes.sum(axis=0),
        "positives": sizes[1],
    }


def baseline(portfolio: Portfolio, then: Curves, level: float) -> Table:
    """The statistics of the reference as a whole."""
    segments, count = np.arange(portfolio.n_segments), len(portfolio.lower)
    table = {name: values.repeat(count) for name, values in portfolio.keys.items()}
    table["score"] = np.tile(portfolio.score_names, len(segments))
    table |= {name: values.T.ravel() for name, values in then.statistics(segments, level).items()}
    sizes = then.figures.sizes.astype(np.int64).repeat(count, axis=1)
    return table | {"rows": sizes.sum(axis=0), "positives": sizes[1]}


def comparison(portfolio: Portfolio, now: Curves, level: float) -> Table:
    """The paired, two-sided test of each two scores within each matured period."""
    cells, names = portfolio.shown(matured=True), portfolio.score_names
    pairs = np.array(list(combinations(range(len(names)), 2)), int).reshape(-1, 2)
    tests = np.empty((4, len(cells), len(pairs)))
    influences = [now.influences[score] for score in sorted(now.influences)]
    batches = differences(influences, pairs.tolist()) if len(pairs) else ()
    each_pair = (variance_within_groups(now.rows, apart, now.figures.sizes) for apart in batches)
    for pair, variances in enumerate(chain.from_iterable(each_pair)):
        a, b = pairs[pair]
        for place, cell in enumerate(cells.tolist()):
            *gap, z = _difference([now.term(a, cell), now.term(b, cell)], variances[cell], level, 0)
            tests[:, place, pair] = *gap, 2 * normal_cdf(-abs(z))
    table = portfolio.names_of(cells.repeat(len(pairs)))
    table |= {
        key: np.tile(names[each], len(cells)) for key, each in zip("ab", pairs.T, strict=True)
    }
    columns = "difference", "low", "high", "pvalue"
    return table | dict(zip(columns, tests.reshape(4, -1), strict=True))
