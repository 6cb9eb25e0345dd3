"""The parts that count rows in bins: calibration by grade, and the stability of the scores.

Weights and clusters act through an effective number of rows, so one formula serves all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, chdtrc

from gpudisc.errors import InputError, argument
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import running_total
from gpudisc.inputs.stretches import stretches
from gpudisc.metrics.classification.calibration import bin_numbers
from gpudisc.metrics.classification.proportions import Tally, cell_sums, clopper_pearson
from gpudisc.metrics.estimates import normal_quantile
from gpudisc.metrics.roc.measures import RATE_TOLERANCE
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.metrics.uncertainty import student_quantile
from gpudisc.monitoring.flags import holm
from gpudisc.monitoring.portfolio import Portfolio, Table
from gpudisc.threads import parallel_map

DECILES = 10
NOTABLE_PSI = 0.1
MOST_GRADE_CELLS = 5_000_000  # segments × periods × grades
FLAG_Z = 3.0  # about where Holm's method flags, and so where few clusters are allowed for


@dataclass(frozen=True)
class Shares:
    """How the rows of each group are spread over some bins."""

    weights: np.ndarray  # (groups, bins)
    rows: np.ndarray  # of each group, with their counts
    effective: np.ndarray  # the independent, equal rows that would give the shares as precisely

    @property
    @np.errstate(invalid="ignore")
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum(axis=1, keepdims=True)

    @classmethod
    @np.errstate(invalid="ignore", divide="ignore")  # in the groups that have no rows
    def of(cls, grouped: Segmented, own: Array, bins: int) -> "Shares":
        """From rows in groups, and each one's `own` bin.

        The effective rows are Rao and Scott's (1981). With a share a_b in each of B bins, and
        units u of weight w_u, of which w_ub is in bin b, the mean of a_b (1 − a_b) / variance is

            (B − 1) W² / (Σ_b Σ_u w_ub² / a_b − Σ_u w_u²)
        """
        sample, group, groups = grouped.sample, grouped.segment, grouped.n_segments
        assert group is not None
        if not len(group):
            return cls(np.zeros((groups, bins)), np.zeros(groups), np.full(groups, np.nan))
        tally = Tally.of_rows(cells := group * np.int32(bins) + own, groups * bins, sample)
        weights, rows = tally.weights.reshape(-1, bins), tally.rows.reshape(-1, bins).sum(axis=1)
        if tally.plain and sample.clusters is None:
            return cls(weights, rows, np.where(rows > 0, rows, np.nan))
        total, free = weights.sum(axis=1), np.count_nonzero(weights, axis=1) - 1

        def effective(by_bin: np.ndarray, whole: np.ndarray) -> np.ndarray:
            spread = np.nansum(by_bin.reshape(-1, bins) / weights, axis=1) * total - whole
            # Rows that are all in one bin show no variance, so each unit's rows count as one.
            return total**2 / np.where(free > 0, np.maximum(spread, 0) / free, whole)

        found = effective(tally.squares, tally.squares.reshape(-1, bins).sum(axis=1))
        if sample.clusters is not None:
            clusters, units = grouped.clusters, grouped.clusters.counts[1]
            by_bin = cell_sums(cells, clusters.squares_by_row(own, bins), groups * bins)
            clustered = effective(by_bin, clusters.squares)
            few = (1 - 1 / units) * (FLAG_Z / student_quantile(FLAG_Z, units - 1.0)) ** 2
            found = np.where(units > 1, np.minimum(found, clustered * few), np.nan)
        return cls(weights, rows, found)


def _decile_edges(reference: Segmented, values: Array) -> np.ndarray:
    """The nine edges of each segment's deciles, of which a bin holds its upper one."""
    edges = np.zeros((reference.n_segments, DECILES - 1), values.dtype)
    depths, weights = np.arange(1, DECILES) / DECILES - RATE_TOLERANCE, reference.sample.weights
    if on_device(values):
        edges = _quantiles_on_device(reference, values, depths)
    else:
        for edge, rows in zip(edges, reference.members, strict=True):
            if len(rows):
                own = None if weights is None else weights[rows]
                edge[:] = np.quantile(values[rows], depths, method="inverted_cdf", weights=own)
    for edge in edges:
        if edge[0] == edge[-1]:  # One value has most rows, and a move below it must show.
            edge[0] = np.nextafter(edge[0], -np.inf) if edge.dtype.kind == "f" else edge[0] - 1
    return edges


def _quantiles_on_device(rows: Segmented, values: Array, depths: np.ndarray) -> np.ndarray:
    """Every segment's quantiles from one ordering, with zeros for a segment that has no rows."""
    assert rows.segment is not None
    xp, weights, order = namespace(values), rows.sample.weights, values.argsort()
    order = order[xp.argsort(rows.segment[order], kind="stable")]
    bounds = rows.segment[order].searchsorted(xp.arange(rows.n_segments + 1))[:, None]
    reached = running_total(xp.ones(len(order)) if weights is None else weights[order])
    first, stop = bounds[:-1], bounds[1:]
    wanted = reached[first] + to_device_of(values, depths) * (reached[stop] - reached[first])
    places = xp.minimum(xp.maximum(reached.searchsorted(wanted), first + 1), stop) - 1
    return to_host(xp.where(first < stop, values[order[places]], 0))


def _deciles(values: Array, edges: np.ndarray, cells: Array, cells_each: int) -> Array:
    """Each row's decile from 0, where each segment has that many cells."""
    edges, found = to_device_of(values, edges), namespace(values).empty(len(values), np.uint8)

    def fill(rows: slice) -> None:
        if len(edges) == 1:
            found[rows] = bin_numbers(values[rows], edges[0])
        else:
            found[rows] = (values[rows, None] > edges[cells[rows] // cells_each]).sum(axis=1)

    parallel_map(fill, stretches(values, len(values)) if len(values) else [])
    return found


@np.errstate(invalid="ignore", divide="ignore")
def _stability(now: Shares, then: Shares, segments: np.ndarray, level: float) -> Table:
    """The population stability index of each cell against its segment's reference."""
    a, b = now.shares, then.shares[segments]
    used = (a > 0) | (b > 0)  # ties leave bins that nothing can fall in
    moved = np.abs(np.nan_to_num(a - b)).round(12).argmax(axis=1)
    greatest = {"decile": moved + 1, "share": a[np.arange(len(a)), moved]}
    greatest["reference_share"] = b[np.arange(len(a)), moved]
    sizes, degrees = (now.effective, then.effective[segments]), used.sum(axis=1) - 1
    pooled = (sizes[0][:, None] * a + sizes[1][:, None] * b) / np.add(*sizes)[:, None]
    pearson = np.where(used, (a - b) ** 2 / pooled, 0).sum(axis=1)
    a = np.where(a == 0, 0.5 / now.rows[:, None], a)
    b = np.where(b == 0, 0.5 / then.rows[segments, None], b)
    logs = np.log(a / b)
    psi = ((a - b) * logs * used).sum(axis=1)
    noise = 1 / sizes[0] + 1 / sizes[1]
    # Without drift, PSI / noise is χ² (Yurdakul, 2018). With drift, the delta method serves.
    variance = sum(
        ((shares * slopes**2 * used).sum(axis=1) - (shares * slopes * used).sum(axis=1) ** 2) / n
        for shares, slopes, n in zip(
            (a, b), (logs + 1 - b / a, 1 - logs - a / b), sizes, strict=True
        )
    )
    reach = normal_quantile(level) * np.sqrt(np.maximum(variance, 0))
    ends = {"psi_low": np.maximum(psi - degrees * noise - reach, 0), "psi_high": psi + reach}
    pvalues = chdtrc(np.maximum(degrees, 1), np.array([psi, pearson]) / noise)
    return {"psi": psi, **ends, "pvalue": pvalues[0], "pearson_pvalue": pvalues[1], **greatest}


def stability(portfolio: Portfolio, level: float) -> Table:
    """How far each score's distribution in each period is from the reference's."""
    rows, reference, cells = portfolio.rows, portfolio.reference, portfolio.shown(matured=False)
    figures: Table = {}
    batches = (one.batches(like=rows.segment) for one in (rows, reference))
    for (places, *current), (_, *earlier) in zip(*batches, strict=True):
        edges = _decile_edges(*earlier)
        now, then = (
            Shares.of(
                one, _deciles(values, edges, one.segment, one.n_segments // len(edges)), DECILES
            )
            for one, values in (current, earlier)
        )
        segments = np.arange(len(now.rows)) // len(portfolio.periods)
        for name, values in _stability(now, then, segments, level).items():
            found = figures.setdefault(
                name, np.empty((len(portfolio.lower), len(cells)), values.dtype)
            )
            found[places] = values.reshape(len(places), -1)[:, cells]
    for test in "pvalue", "pearson_pvalue":
        figures[test][:, portfolio.in_reference[cells]] = np.nan
    table = portfolio.by_score(cells, figures)
    details = {name: table.pop(name) for name in ("decile", "share", "reference_share")}
    # With about ten rows in a bin, PSI's own test raises up to three times too many false alarms.
    beyond_chance = holm(np.maximum(table["pvalue"], table["pearson_pvalue"]), level)
    flagged = beyond_chance & (table["psi"] >= NOTABLE_PSI)
    sizes = now.rows[cells].astype(np.int64).repeat(len(portfolio.lower))
    return table | {"flagged": flagged, "rows": sizes} | details


def calibration(portfolio: Portfolio, level: float) -> Table:
    """The one-sided tests that a grade has more positives in a period than were predicted."""
    rows, sample, probability = portfolio.rows, portfolio.rows.sample, portfolio.rows.probability
    shown = portfolio.shown(matured=True)
    if probability is None:
        names = [
            "grade",
            "rows",
            "positives",
            "expected",
            "observed",
            "low",
            "high",
            "pvalue",
            "binomial_pvalue",
        ]
        empty = dict.fromkeys(names, np.empty(0)) | {"flagged": np.empty(0, bool)}
        return portfolio.names_of(shown[:0]) | empty
    if rows.grades is None:
        edges = _decile_edges(portfolio.reference, portfolio.reference.probability)
        grades = np.arange(1, DECILES + 1)
        codes = _deciles(probability, edges, rows.segment, len(portfolio.periods))
        has_deciles = np.array([len(own) > 0 for own in portfolio.reference.members])
        shown = shown[has_deciles[portfolio.segment_of[shown]]]
    else:
        grades, codes = rows.grades.classes, rows.grades.codes
    if (size := rows.n_segments * len(grades)) > MOST_GRADE_CELLS:
        raise InputError(
            f"{len(grades):,} grades in {rows.n_segments:,} periods and segments make more than "
            f"{MOST_GRADE_CELLS:,} tests. Give {argument('grade')} fewer values."
        )
    groups = rows.segment * np.int32(len(grades)) + codes
    found = Shares.of(Segmented(sample, groups, size), sample.codes, 2)
    kept = (shown[:, None] * len(grades) + np.arange(len(grades))).ravel()
    kept = kept[found.rows[kept] > 0]
    weights, effective = found.weights[kept], found.effective[kept]
    total = weights.sum(axis=1)
    weighted = probability if sample.weights is None else probability * sample.weights
    expected = np.minimum(cell_sums(groups, weighted, size)[kept] / total, 1)
    observed = weights[:, 1] / total
    hits, misses = observed * effective, (1 - observed) * effective
    exact = np.where(hits == 0, 1.0, betainc(hits, misses + 1, expected))
    low, high, _ = clopper_pearson(observed, effective, level)
    sizes = np.array([total, weights[:, 1]])
    sizes = sizes.astype(np.int64) if sample.sampling is None else sizes * sample.unit
    return portfolio.names_of(kept // len(grades)) | {
        "grade": grades[kept % len(grades)],
        "rows": sizes[0],
        "positives": sizes[1],
        "expected": expected,
        "observed": observed,
        "low": low,
        "high": high,
        "pvalue": betainc(hits + 0.5, misses + 0.5, expected),
        "binomial_pvalue": exact,
        "flagged": holm(exact, level),
    }
