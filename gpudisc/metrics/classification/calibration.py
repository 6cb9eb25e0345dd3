"""Calibration: whether predicted probabilities are borne out.

It is judged bin by bin, by the Brier score and the log loss, and by Cox's (1958) logistic
regression of the labels on the log-odds. Each has a variance that allows for weights and clusters.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.choice import choose
from gpudisc.backends.compiling import WITH_ROWS, foresee
from gpudisc.backends.sending import Sender
from gpudisc.backends.shared.dense import Linear, LogisticSums
from gpudisc.errors import InputError, argument
from gpudisc.inputs import options
from gpudisc.inputs.arrays import Array, check_aligned, namespace, to_device_of, to_host
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.inputs.groups import as_groups
from gpudisc.inputs.labels.classes import binary
from gpudisc.inputs.sample import Sample, as_sample, product
from gpudisc.inputs.scores import as_probabilities, read_threshold
from gpudisc.inputs.stretches import stretches, summed
from gpudisc.metrics.classification.proportions import (
    Tally,
    cell_sums,
    proportion_intervals,
)
from gpudisc.metrics.clusters import ClusterSums
from gpudisc.metrics.estimates import (
    Estimate,
    ReadOnly,
    normal_quantile,
    percent,
    warn_unreliable,
    with_clusters,
)
from gpudisc.metrics.quantiles import quantiles
from gpudisc.metrics.roc.measures import RATE_TOLERANCE
from gpudisc.metrics.uncertainty import student_quantile
from gpudisc.models.logistic.newton import LARGE_TOLERANCE, TOLERANCE, minimise, solve
from gpudisc.results import Columns, TableResult, label_text
from gpudisc.text import table
from gpudisc.threads import parallel_map

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROW_CELLS = 8  # for each row, both lines cost what a logistic fit does for this many cells of X
PILOT_ROWS = 2**15  # A fit to this many rows leaves the full fit about two Newton steps.
MAX_BINS = 1000
FEW_EDGES = 32  # Up to this many edges, comparing with each is faster than a binary search.
_POSITIVE = np.array([0.0, 1.0]), np.ones(2)  # the part and the whole, of a tally by class

OverallMeasure = Literal[
    "brier", "log_loss", "intercept", "slope", "in_the_large", "observed_expected"
]
Line = tuple[list[float], np.ndarray]  # an intercept and a slope, and the inverse Hessian
_BOUNDS = {
    "brier": (0, 1),
    "log_loss": (0, math.inf),
    "intercept": (-math.inf, math.inf),
    "slope": (-math.inf, math.inf),
    "in_the_large": (-math.inf, math.inf),
}


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(ReadOnly, TableResult):
    """Observed against expected shares by bin, and overall measures, made by `calibration`.

    Attributes
    ----------
    edges : ndarray of shape (bins + 1,) or None
        The edges of the bins that have rows. A bin holds its upper edge. None with `by`.
    groups : ndarray of shape (bins,) or None
        With `by`, the grade that each bin stands for.
    rows : ndarray of shape (bins,)
        The weight in each bin.
    expected, observed : ndarray of shape (bins,)
        Each bin's mean probability, and its share of positives.
    low, high : ndarray of shape (bins,)
        The interval of each observed share.
    level : float
        The confidence level of those intervals.
    brier, log_loss : float
        The means of (y − p)² and of −log P(y).
    intercept, slope : float
        Those of the logistic regression of y on logit p (Cox, 1958), ideally 0 and 1. A slope under
        1 means that the probabilities are too extreme.
    in_the_large : float
        The intercept with the slope held at 1, ideally 0. Above 0 the probabilities are too low.
    observed_expected : float
        The positives observed over those expected, ideally 1.

    Examples
    --------
    >>> import gpudisc as gd
    >>> result = gd.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.25] * 4 + [0.75] * 4)
    >>> result.rows.tolist(), result.expected.tolist(), result.observed.tolist()
    ([4, 4], [0.25, 0.75], [0.25, 0.75])
    """

    edges: np.ndarray | None
    groups: np.ndarray | None
    rows: np.ndarray
    expected: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray
    level: float
    brier: float
    log_loss: float
    intercept: float
    slope: float
    in_the_large: float
    observed_expected: float
    _variances: tuple[float, ...]  # of the measures in `_BOUNDS`
    _tally: Tally  # of the negatives and the positives
    _clusters: int
    _share: float  # the largest of `Sample.shares` with sampling weights or clusters; otherwise 0

    def interval(self, name: OverallMeasure, level: float | None = None) -> Estimate:
        """One of the overall measures, with its interval.

        It is the normal one, or with sampling weights or clusters Student's. That of
        `observed_expected` is the interval of the share of positives, over the mean probability.

        Parameters
        ----------
        name : {"brier", "log_loss", "intercept", "slope", "in_the_large", "observed_expected"}
            The measure.
        level : float, optional
            The confidence level. By default the result's own.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> import gpudisc as gd
        >>> result = gd.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.25] * 4 + [0.75] * 4)
        >>> estimate = result.interval("brier")
        >>> estimate.value, round(estimate.se, 4)
        (0.1875, 0.0818)
        """
        options.one_of(name, "The measure", get_args(OverallMeasure))
        level = self.level if level is None else options.as_level(level)
        if name == "observed_expected":
            return self._ratio_interval(level)
        value, se = getattr(self, name), math.sqrt(self._variances[list(_BOUNDS).index(name)])
        reach, method = normal_quantile(level) * se, "normal"
        if self._share:  # a sandwich variance is too small, and noisy, where few units weigh most
            df = max(1 / self._share - 2, 1)
            reach = float(student_quantile(normal_quantile(level), df)) * se * (1 + 1 / df)
            method = "Student's t"
        low, high = np.clip([value - reach, value + reach], *_BOUNDS[name]).tolist()
        shown = name.replace("_", " ")
        return Estimate(
            value, low, high, se, level=level, name=shown, method=method, _clusters=self._clusters
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def _ratio_interval(self, level: float) -> Estimate:
        share, source = (
            self._tally.weights[1:] / self._tally.weights.sum(),
            (self._tally, *_POSITIVE),
        )
        *ends, method = proportion_intervals(share, [source], level)
        low, high, se = (np.ravel(ends) / np.average(self.expected, weights=self.rows)).tolist()
        how: Any = {"level": level, "method": method, "_clusters": self._clusters}
        return Estimate(self.observed_expected, low, high, se, name="observed / expected", **how)

    def _columns(self) -> Columns:
        figures = {k: getattr(self, k) for k in ("rows", "expected", "observed", "low", "high")}
        if self.edges is None:
            return {"group": self.groups, **figures}
        return {"from": self.edges[:-1], "to": self.edges[1:], **figures}

    def _label_columns(self) -> list[str]:
        return ["group"]

    def _other_tables(self) -> list[tuple[list[Any], list[Any]]]:
        estimates = map(self.interval, get_args(OverallMeasure))
        return [
            (["", "value", "low", "high"], [(e.name, e.value, e.low, e.high) for e in estimates])
        ]

    def _caption(self) -> str:
        return f"Intervals are at {with_clusters(percent(self.level), self._clusters)}."

    def __str__(self) -> str:
        columns = dict(self._columns())
        if self.groups is not None:
            columns["group"] = list(map(label_text, self.groups))
        bins = table(zip(*columns.values(), strict=True), list(columns))
        ((header, overall),) = self._other_tables()
        return f"{bins}\n\n{table(overall, header)}\n{self._caption()}"

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the observed shares against the expected ones, with their intervals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `root=True` spreads out small probabilities, on square-root axes. `label` is for the
            legend, and other keywords, such as `color`, are properties of the line.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> result = gd.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.25] * 4 + [0.75] * 4)
        >>> ax = result.plot(root=True)
        """
        from gpudisc.report import plots

        return plots.calibration(self, ax, **options)


@on_data_card
def calibration(
    y: ArrayLike,
    probability: ArrayLike,
    bins: ArrayLike = 10,
    *,
    strategy: Literal["quantile", "uniform"] = "quantile",
    by: ArrayLike | None = None,
    positive: Hashable = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    level: float = 0.95,
    backend: str = "auto",
) -> Calibration:
    """How well the probabilities of the positive class agree with what happened.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    probability : array-like of shape (n,)
        The predicted probability of the positive class, from 0 to 1.
    bins : int or array-like, default=10
        The number of bins, up to 1,000, or their edges, which rise from 0 to 1.
    strategy : {"quantile", "uniform"}, default="quantile"
        Whether a number of bins gives bins of equal weight or of equal width.
    by : array-like of shape (n,), optional
        Each row's rating grade or other group, of up to 1,000. The groups then serve as the bins,
        sorted or in their declared order, and none is merged with another.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    sample_weight : array-like of shape (n,), optional
        Sampling weights. Their scale changes no rate and no interval.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    level : float, default=0.95
        The confidence level.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> import gpudisc as gd
    >>> result = gd.calibration([0, 0, 0, 1, 0, 1, 1, 1], [0.25] * 4 + [0.75] * 4)
    >>> result.observed.tolist(), result.brier, round(result.slope, 6)
    ([0.25, 0.75], 0.1875, 1.0)
    """
    level = options.as_level(level)
    options.one_of(strategy, "strategy", ["quantile", "uniform"])
    weighting = {"sample_weight": sample_weight, "counts": counts, "cluster": cluster}
    check_aligned(y=y, probability=probability, by=by, **weighting)
    if by is not None and (np.ndim(bins) or (bins, strategy) != (10, "quantile")):
        raise InputError("by makes a bin of each group. Leave out bins and strategy, or by.")
    mask, classes = binary(y, positive, allow_one=True)
    send = Sender(backend, "rank", WITH_ROWS)  # which costs about as much as this does
    sample = as_sample(classes, mask.view(np.uint8), sample_weight, counts, cluster, send)
    given = as_probabilities(probability, "probability", sample.rows)
    sample = sample.to_device_of(p := send(given.values))
    p = sample.select(p)
    if by is None:
        edges = _edges(bins, strategy, p, sample.weights)
        filled, binned = _binned(sample, p, *_bins_between(edges, p, given.float_type), level)
        binned |= {"edges": np.append(edges[filled[0]], edges[filled + 1]), "groups": None}
    else:
        groups = as_groups({"by": by}, sample.rows)
        if len(groups) > MAX_BINS:
            raise InputError(
                f"by has {len(groups):,} values, and the limit is {MAX_BINS:,}. Give grades, "
                "and not the scores themselves."
            )
        codes = to_device_of(p, sample.select(groups.codes))
        filled, binned = _binned(sample, p, codes.__getitem__, len(groups), level)
        binned |= {"edges": None, "groups": groups.keys["by"][filled]}
    losses, loss_variances = _mean_losses(sample, p)
    line, line_variances = _calibration_line(sample, p, backend)
    fields: dict[str, Any] = binned | dict(zip(_BOUNDS, losses + line, strict=True))
    variances = (*loss_variances, *line_variances)
    unequal = sample.sampling is not None or sample.clusters is not None
    fields["_share"] = max(sample.shares[1]) if unequal else 0.0
    return Calibration(**fields, level=level, _variances=variances, _clusters=sample.n_clusters)


def _edges(bins: Any, strategy: str, p: Array, weights: Array | None) -> np.ndarray:
    if np.ndim(bins):
        edges = options.proportions(bins, "bins")
        rising = (edges[0], edges[-1]) == (0, 1) and (np.diff(edges) > 0).all()
        if not rising or len(edges) > MAX_BINS + 1:
            raise InputError(
                f"The edges in bins must rise from 0 to 1, in up to {MAX_BINS:,} steps."
            )
        return edges
    shares = np.arange(1, options.whole(bins, "bins", 1, MAX_BINS)) / bins
    if strategy == "uniform":
        return np.array([0, *shares, 1.0])
    return np.array([0, *np.unique(quantiles(p, weights, shares - RATE_TOLERANCE)), 1.0])


def _bins_between(
    edges: np.ndarray, p: Array, float_type: str | None
) -> tuple[Callable[[slice], Array], int]:
    """A function that gives the bins of some rows, and the number of bins."""
    limits = [read_threshold(edge, float_type, 0.0) for edge in edges[1:-1].tolist()]
    inner = to_device_of(p, np.array(limits))
    return lambda rows: bin_numbers(p[rows], inner), len(edges) - 1


def bin_numbers(values: Array, edges: Array) -> Array:
    """How many of the rising edges each value exceeds."""
    if len(edges) > FEW_EDGES:
        return edges.searchsorted(values)
    if isinstance(values, np.ndarray):  # where broadcasting would hold the interpreter lock
        numbers, above = np.zeros(len(values), np.uint8), np.empty(len(values), np.uint8)
        mask = above.view(bool)
        for edge in edges:
            np.greater(values, edge, mask)
            numbers += above
        return numbers
    return (values > edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)


def _binned(
    sample: Sample, p: Array, bins_of: Callable[[slice], Array], bins: int, level: float
) -> tuple[np.ndarray, dict[str, Any]]:
    """The bins that have rows, and the fields of a `Calibration` that follow from them."""
    weights, cells = sample.weights, namespace(p).empty_like(p, dtype=np.int16)

    def place(rows: slice) -> None:
        cells[rows] = 2 * bins_of(rows).astype(np.int16) + sample.codes[rows]

    parallel_map(place, stretches(p, len(p)))
    expected = cell_sums(cells, product(p, weights), 2 * bins).reshape(bins, 2).sum(axis=1)
    tally = Tally.of_rows(cells, 2 * bins, sample)
    weight = tally.weights[::2] + tally.weights[1::2]
    filled = weight.nonzero()[0]
    weight = weight[filled]
    observed, by_bin = tally.weights[1::2][filled] / weight, tally.split(2, sample, cells)
    sources = [(by_bin[k], *_POSITIVE) for k in filled]
    low, high, *_ = proportion_intervals(observed, sources, level)
    if np.isnan(low).any():
        warn_unreliable("The rows of a bin lie in a single cluster, so its interval is NaN.")
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = float(tally.weights[1::2].sum() / expected.sum())
    by_class = np.reshape([tally.rows, tally.weights, tally.squares], (3, -1, 2)).sum(axis=1)
    clusters = ClusterSums.of(sample.cluster_totals(weights)) if sample.n_clusters else None
    return filled, {
        "observed_expected": ratio,
        "_tally": Tally(by_class[0], by_class[1], by_class[2], clusters),
        "rows": weight.astype(np.int64) if sample.sampling is None else weight * sample.unit,
        "expected": expected[filled] / weight,
        "observed": observed,
        "low": low,
        "high": high,
    }


def _sum_over_chunks(function: Callable[[slice], Any], rows: Array) -> Any:
    """The sum of the function over chunks of the rows; on a device they are all one chunk."""
    return sum(parallel_map(function, stretches(rows, len(rows))))


def _totals(sample: Sample, terms: Callable[[slice], Array]) -> tuple[np.ndarray, np.ndarray]:
    """The weighted total of the rows' terms, and the unbiased scatter of the units' totals."""
    xp, weights, squares = namespace(sample.codes), sample.weights, sample.squares

    def sums_of(weighted: Array, a: Array, b: Array) -> np.ndarray:
        return to_host(xp.vstack([weighted.sum(axis=1), xp.einsum("in,jn->ij", a, b)]))

    @np.errstate(divide="ignore", invalid="ignore")
    def of_rows(rows: slice) -> np.ndarray:
        values = terms(rows)
        weighted = values if weights is None else values * weights[rows]
        return sums_of(weighted, values, values if squares is None else values * squares[rows])

    @np.errstate(divide="ignore", invalid="ignore")
    def weighted_terms(rows: slice) -> Array:
        return terms(rows) if weights is None else terms(rows) * weights[rows]

    def by_cluster(line: tuple[Array, ...]) -> Array:
        return totals_by(sample.clusters, xp.concatenate(line), sample.n_clusters)

    if sample.clusters is None:
        sums = _sum_over_chunks(of_rows, sample.codes)
    else:
        parts = parallel_map(weighted_terms, stretches(sample.codes, len(sample.codes)))
        if len(parts) == 1:
            totals = xp.stack([totals_by(sample.clusters, line) for line in parts[0]])
        else:
            totals = np.array(parallel_map(by_cluster, [*zip(*parts, strict=True)]))
        with np.errstate(invalid="ignore"):
            sums = sums_of(totals, totals, totals)
    units = sample.n_clusters or (len(sample.codes) if sample.counts is None else sum(sample.sizes))
    return sums[0], sums[1:] * (units / (units - 1) if units > 1 else math.nan)


@np.errstate(invalid="ignore")
def _mean_losses(sample: Sample, p: Array) -> tuple[list[float], list[float]]:
    """The Brier score and the log loss, and their variances."""
    xp = namespace(p)

    def terms(rows: slice) -> Array:
        chunk, y = p[rows], sample.codes[rows]
        values = xp.ones((3, len(chunk)))
        xp.square(xp.subtract(chunk, y, out=values[1], dtype=float), out=values[1])
        xp.abs(xp.subtract(chunk, 1 - y, out=values[2], dtype=float), out=values[2])
        xp.negative(xp.log(values[2], out=values[2]), out=values[2])
        return values

    totals, scatter = _totals(sample, terms)
    means = totals[1:] / totals[0]
    if math.isinf(means[1]):
        warn_unreliable(
            "Some probability is exactly 0 or 1, and wrong. The log loss is infinite, and the "
            "slope and intercepts leave such rows out."
        )
    about = scatter.diagonal()[1:] - 2 * means * scatter[0, 1:] + means**2 * scatter[0, 0]
    return means.tolist(), (np.maximum(about, 0) / totals[0] ** 2).tolist()


def _calibration_line(sample: Sample, p: Array, backend: str) -> tuple[list[float], list[float]]:
    """The intercept, slope and calibration-in-the-large, and their variances.

    With sampling weights or clusters the variances are sandwich ones.
    """
    xp = namespace(p)
    logit, finite = xp.empty_like(p, dtype=float), xp.empty_like(p, dtype=bool)

    @np.errstate(divide="ignore")
    def fill(rows: slice) -> int:
        chunk = p[rows].astype(float, copy=False)
        xp.log(chunk / (1 - chunk), out=logit[rows])
        return int(xp.count_nonzero(xp.isfinite(logit[rows], out=finite[rows])))

    kept = slice(None) if _sum_over_chunks(fill, p) == len(p) else finite
    weights = None if sample.weights is None else sample.weights[kept]
    foresee(backend, "logistic", ROW_CELLS * len(p))
    sloped, shifted = _logistic_lines(logit[kept], sample.codes[kept], weights, backend)
    if sloped is None:
        warn_unreliable(
            "The calibration slope and intercept are undefined, so they are NaN: the "
            f"probabilities are all equal or separate the classes fully, or {argument('y')} has "
            "one class."
        )

    def variances(line: list[float], covariance: np.ndarray) -> list[float]:
        def scores(rows: slice) -> Array:
            x = xp.where(finite[rows], logit[rows], 0)
            fitted = (1 + xp.tanh((line[0] + line[1] * x) / 2)) / 2
            residuals = (sample.codes[rows] - fitted) * finite[rows]
            return xp.stack([residuals, residuals * x][: len(covariance)])

        if sample.sampling is not None or sample.clusters is not None:
            covariance = covariance @ _totals(sample, scores)[1] @ covariance
        return np.maximum(covariance.diagonal(), 0).tolist()

    values, spreads = [math.nan] * 3, [math.nan] * 3
    if sloped is not None:
        values[:2], spreads[:2] = sloped[0], variances(*sloped)
    if shifted is not None:
        values[2:], spreads[2:] = shifted[0][:1], variances(*shifted)
    return values, spreads


def _classes_overlap(x: Array, y: Array) -> bool:
    """Whether each class has a value above one of the other's, so that the slope is finite."""
    for rows in slice(PILOT_ROWS // 32), slice(None):  # The first few rows nearly always show it.
        negatives, positives = (x[rows][y[rows] == k] for k in (0, 1))
        both = len(negatives) and len(positives)
        if both and negatives.max() > positives.min() and positives.max() > negatives.min():
            return True
    return False


def _logistic_lines(x: Array, y: Array, weights: Array | None, backend: str) -> list[Line | None]:
    """The line of y on x, and the line of slope 1. Each is None if no single fit is best."""
    if len(x) == 0:
        return [None, None]
    pilots: list[Line | None] = [None, None]
    if step := len(x) // PILOT_ROWS // 2 * 2:
        few = [None if a is None else a[:: step + 1].copy() for a in (x, y, weights)]
        pilots = _logistic_lines(few[0], few[1], few[2], backend)
    centre = to_host(summed(lambda part: part.sum(keepdims=True), x)) / len(x)
    rows, overlap = (x, y, weights, centre, backend), _classes_overlap(x, y)
    return [
        _logistic_line(*rows, 2, pilots[0]) if overlap else None,
        _logistic_line(*rows, 1, pilots[1]) if overlap or (y.any() and not y.all()) else None,
    ]


def _logistic_line(
    x: Array,
    y: Array,
    weights: Array | None,
    centre: np.ndarray,
    backend: str,
    terms: int,
    pilot: Line | None,
) -> Line | None:
    """With one term the slope is held at 1."""
    start = pilot[0] if pilot else [0.0, 1.0]
    engine = choose(backend, "logistic", len(x), x)
    uncentre = np.array([[1, -centre.item()], [0, 1]])

    def with_slope(point: np.ndarray) -> np.ndarray:
        return np.append(point, 1.0)[:2]

    def evaluate(point: np.ndarray) -> LogisticSums:
        model = Linear(centre, with_slope(point)[None, 1:].copy(), point[:1].copy())
        sums = engine.logistic(x[:, None], y, weights, model, False)
        return LogisticSums(sums.loss, sums.gradient[:terms], sums.hessian[:terms, :terms])

    # Long data stops one pass sooner, as in a logistic fit.
    tolerance = LARGE_TOLERANCE if len(x) > PILOT_ROWS // 2 else TOLERANCE
    fit = minimise(
        evaluate, np.linalg.solve(uncentre, start)[:terms], tolerance, bounded=terms == 1
    )
    if not fit.converged:
        return None
    free = uncentre[:terms, :terms]
    return (uncentre @ with_slope(fit.coefficients)).tolist(), free @ solve(
        fit.sums.hessian, free.T
    )
