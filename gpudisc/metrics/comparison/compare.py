"""`compare`, for scores of the same rows, and `compare_unpaired`, for independent samples."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.compiling import WITH_ROWS, foresee
from gpudisc.backends.sending import Sender
from gpudisc.backends.shared.segments import Wanted
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import (
    Array,
    check_aligned,
    is_dask,
    like_input,
    on_device,
    to_device_of,
)
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.options import flag, one_of, proportions
from gpudisc.inputs.sample import Sample, binary_sample
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.inputs.scores import Scores, as_scores, named_columns
from gpudisc.metrics.bootstrap.replicates import fingerprint_of_rows
from gpudisc.metrics.bootstrap.statistics import Resampler, checked_settings, scalar
from gpudisc.metrics.comparison.differences import (
    BootstrapDifference,
    Difference,
    Hypothesis,
    PairedAucs,
    contrast_estimate,
    difference_estimate,
    first_less_second,
    is_textbook,
    paired_fields,
)
from gpudisc.metrics.parameter_types import (
    Alternative,
    Columns,
    Directions,
    Method,
    Progress,
    Seed,
    TestMethod,
)
from gpudisc.metrics.roc.curve import Roc
from gpudisc.metrics.roc.delong import method_name
from gpudisc.metrics.roc.measures import (
    Area,
    AveragePrecision,
    KolmogorovSmirnov,
    Measure,
    PartialArea,
    Precision,
    Proportion,
    TargetRate,
)
from gpudisc.metrics.roc.ranked import Deferred, Ranking, directions, rank
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.metrics.uncertainty import Uncertainty

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# On a card, more scores than this are ranked together. A long score fills the card by itself, so
# it is a batch of its own, which keeps the sort's working memory to that of one score.
FEW_SCORES, LONG_SCORE = 4, 2**20

# The statistics of a paired bootstrap, and the options that each one takes.
_OPTIONS = {
    "auc": ("specificity", "sensitivity", "standardize"),
    "ks": (),
    "average_precision": (),
    "sensitivity": ("specificity",),
    "precision": ("top",),
}


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Comparison(PairedAucs):
    """Several scores of the same rows, with tests of their AUCs, made by `compare`.

    Attributes
    ----------
    names : tuple
        The scores' names.
    aucs : ndarray of shape (m,)
        Their AUCs, in that order.
    covariance : ndarray of shape (m, m)
        The covariance of the AUCs.
    method : str
        Whose covariance it is: "DeLong", or with clusters "Obuchowski".

    Examples
    --------
    >>> import gpudisc as gd
    >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
    >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
    >>> both.names, both.aucs.tolist()
    (('new', 'old'), [0.875, 0.625])
    """

    _curves: tuple[Roc, ...]

    @property
    def curves(self) -> Mapping[Any, Roc]:
        """Each score's `Roc`, by name.

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.curves["new"].gini
        0.75
        """
        return dict(zip(self.names, self._curves, strict=True))

    def bootstrap(
        self,
        n_resamples: int = 2000,
        *,
        rng: Seed = None,
        stratified: bool | None = None,
        executor: Executor | None = None,
        progress: Progress = False,
    ) -> PairedBootstrap:
        """A seeded bootstrap that draws the same rows for every score.

        Parameters
        ----------
        n_resamples : int, default=2000
            The number of replicates, from 2 to 100 million.
        rng : int or numpy.random.Generator, optional
            The seed. It gives the same replicates on every backend and for any number of threads.
            By default one is drawn now, and kept.
        stratified : bool, optional
            Whether each class keeps its size. By default it does, except with clusters and for
            statistics that depend on the prevalence.
        executor : Dask client or concurrent.futures.Executor, optional
            Workers to spread the replicates over.
        progress : bool or callable, default=False
            True shows a bar if standard error is a terminal. A function is called with the
            replicates done and their total.

        Returns
        -------
        PairedBootstrap

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.bootstrap(200, rng=0).pair("new", "old").difference
        0.25
        """
        settings = checked_settings(
            n_resamples, rng=rng, stratified=stratified, executor=executor, progress=progress
        )
        return PairedBootstrap(**settings, _comparison=self)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the curves together.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            Those of `Roc.plot` for a curve. `point` may also be a mapping by name.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.plot().get_ylabel()
        'sensitivity'
        """
        from gpudisc.report import plots

        return plots.comparison(self, ax, **options)


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class PairedBootstrap(Resampler):
    """Bootstrap tests between scores of the same rows, made by `Comparison.bootstrap`.

    Attributes
    ----------
    n_resamples : int
        The number of replicates.
    seed : int
        The 64-bit seed that was drawn from `rng`.
    stratified : bool or None
        Whether each class keeps its size. None leaves it to the statistic.

    Examples
    --------
    >>> import gpudisc as gd
    >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
    >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
    >>> both.bootstrap(200, rng=0).pair("new", "old").replicates.shape
    (200,)
    """

    _comparison: Comparison

    def pair(
        self,
        a: Hashable,
        b: Hashable,
        alternative: Alternative = "two-sided",
        margin: float = 0.0,
        *,
        statistic: Literal["auc", "ks", "average_precision", "sensitivity", "precision"] = "auc",
        specificity: ArrayLike | None = None,
        sensitivity: ArrayLike | None = None,
        top: float | None = None,
        standardize: bool = False,
        method: Method = "auto",
        level: float = 0.95,
    ) -> BootstrapDifference:
        """The bootstrap test of a − b in AUC, partial AUC or another statistic.

        By default it is the test of `Comparison.pair`, with the replicates' variances. With a named
        method, the statistic is the difference over their standard deviation (Robin et al., 2011).

        Parameters
        ----------
        a, b : hashable
            The names of the two scores.
        alternative : {"two-sided", "greater", "less"}, default="two-sided"
            "greater" tests a − b > −margin, that a is not inferior. "less" tests a − b < margin.
        margin : float, default=0.0
            The margin of a one-sided test, zero or more.
        statistic : {"auc", "ks", "average_precision", "sensitivity", "precision"}, default="auc"
            What is compared. "sensitivity" needs `specificity`, and "precision" needs `top`. With
            a range of specificity or sensitivity, "auc" is the partial AUC.
        specificity : float or pair of floats, optional
            The specificity at which to take the sensitivity, or the range of the partial AUC.
        sensitivity : pair of floats, optional
            The range of sensitivity over which to integrate the specificity. Give at most one
            range.
        top : number, optional
            The most rows that each score may call positive, as in `Roc.at`.
        standardize : bool, default=False
            Rescale the area so that chance has 1/2 and a perfect score 1 (McClish, 1989).
        method : {"auto", "percentile", "bca", "basic"}, default="auto"
            How the interval is made. "auto" covers in small samples too; see docs/statistics.md.
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        BootstrapDifference

        Examples
        --------
        >>> import gpudisc as gd
        >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
        >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
        >>> both.bootstrap(200, rng=0).pair("new", "old", specificity=(0.75, 1.0)).difference
        0.0625
        >>> both.bootstrap(200, rng=0).pair("new", "old", statistic="precision", top=2).difference
        0.5
        """
        hypothesis = Hypothesis.checked(alternative, margin)
        paired = self._comparison
        curves = [paired._curves[paired._place(name)]._ranked for name in (a, b)]
        measure = _measure(statistic, specificity, sensitivity, top, standardize, curves[0].total)
        fields = self._fields(curves, measure, method, level)
        contrast = fields.pop("contrast", None)
        gap = scalar(fields)
        test = vars(hypothesis.test(a, b, gap, by=contrast))
        return BootstrapDifference(**test, replicates=gap.replicates, redrawn=gap.redrawn)


def _measure(
    statistic: str, specificity: Any, sensitivity: Any, top: Any, standardize: Any, rows: float
) -> Measure:
    """The statistic that the arguments of `PairedBootstrap.pair` name."""
    takes = _OPTIONS[one_of(statistic, "statistic", _OPTIONS)]
    options = {"specificity": specificity, "sensitivity": sensitivity, "top": top}
    options["standardize"] = flag(standardize, "standardize") or None
    given = [name for name, value in options.items() if value is not None]
    if odd := [name for name in given if name not in takes]:
        users = listed(name for name, known in _OPTIONS.items() if odd[0] in known)
        raise InputError(
            f'{odd[0]} does not go with statistic="{statistic}", but with {users}. Leave it out, '
            "or name that statistic."
        )
    if statistic == "auc":
        return PartialArea.checked(specificity, sensitivity, standardize) if given else Area()
    if not takes:
        return KolmogorovSmirnov() if statistic == "ks" else AveragePrecision()
    if not given or np.ndim(options[takes[0]]):
        raise InputError(f'statistic="{statistic}" is taken at one point. Give one {takes[0]}=.')
    if statistic == "precision":
        return Precision.checked(None, top, rows)
    return Proportion(statistic, TargetRate(takes[0], proportions(specificity, takes[0]), False))


@on_data_card
def compare(
    y: ArrayLike,
    scores: Columns,
    *,
    positive: Hashable = None,
    direction: Directions = "higher",
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> Comparison:
    """Compare the AUCs of scores of the same rows (DeLong, DeLong and Clarke-Pearson, 1988).

    The tests do not hold for models that are scored on the rows that they were fitted to.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    scores : mapping, frame or array-like of shape (n, m)
        Two scores or more, by name. The columns of an array are named 0, 1 and so on. On Dask
        collections the result has no `bootstrap` and no `plot`.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    direction : {"higher", "lower"} or mapping, default="higher"
        Which scores point to the positive class. It is never guessed. A mapping gives it by the
        score's name, and a score that it leaves out has "higher".
    sample_weight : array-like of shape (n,), optional
        Sampling weights. Their scale changes no rate and no interval.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import gpudisc as gd
    >>> scores = {"new": [1, 2, 3, 6, 4, 5, 7, 8], "old": [1, 5, 3, 7, 2, 4, 6, 8]}
    >>> both = gd.compare([0, 0, 0, 0, 1, 1, 1, 1], scores)
    >>> both.aucs.tolist(), both.pair("new", "old").difference
    ([0.875, 0.625], 0.25)
    """
    check_aligned(y=y, scores=scores, sample_weight=sample_weight, counts=counts, cluster=cluster)
    each = scores.values() if isinstance(scores, Mapping) else [scores]
    if is_dask(y, *each, sample_weight, counts):
        from gpudisc.distributed.curve import columns_of, dask_compare

        how = positive, sample_weight, counts, cluster
        return dask_compare(y, _several(columns_of(scores)), direction, backend, *how)
    send = Sender(backend, "rank", WITH_ROWS)
    sample = binary_sample(y, positive, sample_weight, counts, cluster, send).owned()
    columns = _several(named_columns(scores, "scores", sample.rows))
    lowers = directions(direction, columns)
    many = len(columns) > FEW_SCORES and sample.rows <= LONG_SCORE and on_device(sample.codes)
    checked = {n: as_scores(c, f"score {quoted(n)}", sample.rows, many) for n, c in columns.items()}
    ranker = _together if many else _in_turn
    rankings, aucs, influences = zip(*ranker(sample, checked, lowers, backend), strict=True)
    likes = (like_input(np.empty(0), column) for column in columns.values())
    sample = rankings[0].sample
    fields = paired_fields(sample, lowers, aucs, list(influences))
    curves = tuple(map(Roc, aucs, rankings, likes))
    return Comparison(**fields, method=method_name(sample), _curves=curves)


def _in_turn(
    sample: Sample, scores: dict[Any, Scores], lowers: dict[Any, bool], backend: str
) -> Iterator[tuple[Ranking, float, Array]]:
    """Each score's ranking, AUC and influences. A score is let go once it is ranked."""
    fingerprint = fingerprint_of_rows(sample, [column.values for column in scores.values()])
    foresee(backend, "rank", len(sample.codes) * len(scores), WITH_ROWS)
    for name, lower in lowers.items():
        ranked = rank(sample, scores.pop(name), lower, backend, comparison=fingerprint)
        assert ranked.sample is not None
        sample = ranked.sample
        yield ranked, *ranked.influences()


def _together(
    sample: Sample, scores: dict[Any, Scores], lowers: dict[Any, bool], backend: str
) -> Iterator[tuple[Ranking, float, Array]]:
    """As `_in_turn`, with launches that do not grow with the scores."""
    names, rows = list(scores), Segmented(sample)
    found: dict[int, tuple[float, Array]] = {}
    values = [to_device_of(sample.codes, score.values) for score in scores.values()]
    # The curves keep copies, which the caller cannot change. Several scores are stacked as one.
    columns = ScoreColumns(names, values, "score").mapped(lambda m: m if len(m) > 1 else m.copy())
    fingerprint = fingerprint_of_rows(sample, columns)
    direction = {name: "lower" for name in names if lowers[name]}
    for places, sums in rows.ranked(columns, direction, Wanted(placements=True), backend):
        each = zip(sums.auc[:, 0].tolist(), rows.influences(sums), strict=True)
        found.update(zip(places.tolist(), each, strict=True))
    for place, (name, own) in enumerate(zip(names, columns.columns, strict=True)):
        score = replace(scores[name], values=own)
        yield Deferred(sample, score, lowers[name], backend, fingerprint), *found[place]


def _several(columns: Mapping[Any, Any] | None) -> Mapping[Any, Any]:
    if columns is None or len(columns) < 2:
        raise InputError('compare needs two scores or more. Give them as {"name": score, ...}.')
    return columns


def standalone(curve: Roc) -> Roc:
    """A comparison's curve as `roc` would give it, so that its draws ignore the other scores."""
    ranked = curve._ranked
    sample = None if ranked.sample is None or ranked.sample.plain else ranked.sample
    return replace(curve, _ranking=replace(ranked, sample=sample, comparison=None))


def _shared_rows(curve: Roc) -> Any:
    """The rows that a curve shares with the others of its comparison, in memory or on Dask."""
    return getattr(curve, "_rows", curve._ranking.sample)


def compare_unpaired(
    curve_a: Roc,
    curve_b: Roc,
    alternative: Alternative = "two-sided",
    margin: float = 0.0,
    *,
    method: TestMethod = "auto",
    level: float = 0.95,
) -> Difference:
    """Compare the AUCs of independent samples.

    Parameters
    ----------
    curve_a, curve_b : Roc
        The curves of the two samples. For two scores of the same rows, use `compare`; two curves
        of one comparison are refused.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        "greater" tests a − b > −margin, that a is not inferior. "less" tests a − b < margin.
    margin : float, default=0.0
        The margin of a one-sided test, zero or more.
    method : {"auto", "delong"}, default="auto"
        "delong" is Welch's t, as in pROC (Robin et al., 2011). "auto" agrees with it in large
        samples, and holds its size with few positives, high AUCs and few clusters too.
    level : float, default=0.95
        The confidence level.

    Returns
    -------
    Difference

    Examples
    --------
    >>> import gpudisc as gd
    >>> a, b = gd.roc([0, 0, 1, 1], [1, 3, 2, 4]), gd.roc([0, 0, 1, 1], [1, 4, 2, 3])
    >>> gd.compare_unpaired(a, b).difference
    0.25
    """
    hypothesis = Hypothesis.checked(alternative, margin)
    variance = spread = 0.0
    clusters = []
    for name, curve in ("curve_a", curve_a), ("curve_b", curve_b):
        if not isinstance(curve, Roc):
            raise InputError(f"{name} is of type {type(curve).__name__}. Give the result of roc.")
        ranked = curve._ranking
        clusters.append(ranked.n_clusters)
        units = clusters[-1] or sum(ranked.sizes)
        variance += ranked.variance
        spread += ranked.variance**2 / (units - 1)
    if (rows := _shared_rows(curve_a)) is not None and rows is _shared_rows(curve_b):
        raise InputError(
            "curve_a and curve_b are scores of the same rows, so they are not independent. "
            "Test them with compare(y, scores).pair(a, b)."
        )
    name = f"{'Obuchowski' if any(clusters) else 'DeLong'}, unpaired"
    how: dict[str, Any] = {"method": name, "clusters": sum(clusters)}
    if is_textbook(method):
        df = variance**2 / spread if spread else math.inf
        gap = difference_estimate(curve_a.auc - curve_b.auc, variance, level, df=df, **how)
        return hypothesis.test("a", "b", gap, df)
    both = curve_a._ranking, curve_b._ranking
    terms = Uncertainty.stacked([one.uncertainty for one in both])
    variances = [one.variance for one in both]
    contrast = first_less_second([curve_a.auc, curve_b.auc], terms, variances, variance)
    return hypothesis.test("a", "b", contrast_estimate(contrast, level, **how), by=contrast)
