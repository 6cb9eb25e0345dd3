"""The AUC and other statistics of each group of rows and each score, as a table."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.sending import Sender
from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import check_aligned, is_dask
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.groups import as_groups, key_columns, name_of
from gpudisc.inputs.options import as_level, one_of
from gpudisc.inputs.sample import binary_sample
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.metrics.estimates import Estimate, percent, read_only, warn_unreliable, with_clusters
from gpudisc.metrics.parameter_types import Columns, Directions
from gpudisc.metrics.roc.delong import adjusted
from gpudisc.metrics.roc.groups import WEIGHTINGS, GroupFigures, group_figures, group_shares
from gpudisc.metrics.roc.segmented import Segmented
from gpudisc.metrics.uncertainty import Uncertainty
from gpudisc.results import TableResult, label_text, plain_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STATISTICS = "auc", "gini", "ks", "average_precision"
_ENDS = "", "_low", "_high", "_se"
OWN_COLUMNS = "score", "n_negative", "n_positive", *(f"auc{end}" for end in _ENDS), *STATISTICS[1:]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ByScore(Estimate):
    """An estimate for each of `scores`."""

    scores: tuple[Any, ...]

    def _row_names(self) -> tuple[str, list[Any]]:
        return self.name, [str(name) for name in self.scores]


@dataclass(frozen=True, repr=False, eq=False)
class RocTable(TableResult):
    """The statistics of many curves, made by `roc_table`: a row for each group and score.

    `table["auc"]` gives a column as an array, and `len(table)` the number of rows.

    Attributes
    ----------
    scores : tuple
        The scores' names, in the order in which each group lists them.
    statistics : tuple of str
        The statistics in the table.
    classes : ndarray of shape (2,)
        The negative label and the positive one.
    level : float
        The level of the intervals.

    Examples
    --------
    >>> import gpudisc as gd
    >>> table = gd.roc_table([0, 0, 1, 1], {"a": [1, 3, 2, 4], "b": [1, 2, 3, 4]})
    >>> len(table), table["auc"].tolist()
    (2, [0.75, 1.0])
    """

    scores: tuple[Any, ...]
    statistics: tuple[str, ...]
    classes: np.ndarray
    level: float
    _keys: dict[str, np.ndarray]
    _figures: GroupFigures
    _bounds: tuple[np.ndarray, np.ndarray]
    _clusters: int
    # With clusters, what `mean` needs for each weighting. None if the clusters were on Dask.
    _means: dict[str, list[tuple[float, Uncertainty]]] | None

    @cached_property
    def _table(self) -> dict[str, np.ndarray]:
        figures, scores = self._figures, len(self.scores)
        columns = {name: keys.repeat(scores) for name, keys in self._keys.items()}
        columns["score"] = np.tile(np.fromiter(self.scores, object), figures.auc.shape[1])
        columns["n_negative"], columns["n_positive"] = figures.sizes.repeat(scores, axis=1)
        values = {"auc": figures.auc, "auc_low": self._bounds[0], "auc_high": self._bounds[1]}
        values["auc_se"] = np.sqrt(figures.variance)
        optional = dict(zip(STATISTICS[1:], [2 * figures.auc - 1, *figures.curve], strict=False))
        values |= {name: optional[name] for name in self.statistics[1:]}
        columns |= {name: by_score.T.ravel() for name, by_score in values.items()}
        return {name: read_only(column) for name, column in columns.items()}

    def _columns(self) -> dict[str, np.ndarray]:
        return self._table

    def _label_columns(self) -> list[str]:
        return [*self._keys, "score"]

    def _caption(self) -> str:
        return with_clusters(f"{percent(self.level)} intervals: {self._method}", self._clusters)

    @property
    def _textbook(self) -> str:
        """The method of the standard errors."""
        return "DeLong" if self._means == {} else "Obuchowski"

    @property
    def _method(self) -> str:
        return adjusted(self._textbook)

    def _estimate(self, row: int) -> Estimate:
        value, low, high, se = (self._table[f"auc{end}"].item(row) for end in _ENDS)
        return Estimate(value, low, high, se, self.level, "AUC", self._method)

    __iter__ = None  # or Python would iterate by asking for the columns 0, 1 and so on

    def __len__(self) -> int:
        return self._figures.auc.size

    def __getitem__(self, column: str) -> np.ndarray:
        return self._table[one_of(column, "column", self._table)]

    def mean(self, weights: Literal["rows", "equal", "pairs"] = "rows") -> Estimate:
        """The mean of the AUCs within groups, which compares no rows of different groups.

        Groups of one class are left out. The interval is for these groups, and does not allow for
        others that might have been sampled.

        Parameters
        ----------
        weights : {"rows", "equal", "pairs"}, default="rows"
            What each group counts for: its rows, the same as every other, or its pairs of a
            positive and a negative. Rows are taken with their counts and sampling weights.

        Returns
        -------
        Estimate
            Its fields are floats for one score, and arrays in the order of `scores` for several.

        Examples
        --------
        >>> import gpudisc as gd
        >>> y, score, shop = [0, 0, 1, 1] * 2, [1, 3, 2, 4, 5, 6, 7, 8], list("aaaabbbb")
        >>> gd.roc_table(y, score, by=shop).mean().value
        0.875
        """
        shares = group_shares(self._figures.weights, one_of(weights, "weights", WEIGHTINGS))
        if self._means is None:
            raise InputError(
                "The mean's interval needs each cluster's rows from all groups together, which "
                "Dask does not hold. Take the mean of to_frame()'s AUCs, or leave cluster out."
            )
        found = np.full((4, len(self.scores)), np.nan)
        if shares.any():
            spreads = self._means.get(weights) or self._figures.mean_uncertainty(weights)
            for k, (variance, uncertainty) in enumerate(spreads):
                value = min(float(np.nan_to_num(self._figures.auc[k]) @ shares), 1.0)
                found[:, k] = value, *uncertainty.bounds(value, self.level), math.sqrt(variance)
        if np.isnan(found).any():
            warn_unreliable(
                "The mean or its interval is NaN, as too few groups have rows of both classes."
            )
        groups = int(np.count_nonzero(shares))
        method = f"{self._method}, mean of {groups:,} group{'s' * (groups != 1)}"
        fields: dict[str, Any] = {"level": self.level, "name": "AUC within groups"}
        fields |= {"method": method, "_clusters": self._clusters}
        if len(self.scores) == 1:
            return Estimate(*found[:, 0].tolist(), **fields)
        values, low, high, se = found
        return ByScore(values, low, high, se, **fields, scores=self.scores)

    def to_dict(self) -> dict[str, Any]:
        """The table as plain Python data.

        Returns
        -------
        dict
            A list for each column of `to_frame()`, by name. Keys such as dates are text.

        Examples
        --------
        >>> import gpudisc as gd
        >>> gd.roc_table([0, 0, 1, 1], {"a": [1, 3, 2, 4], "b": [1, 2, 3, 4]}).to_dict()["auc"]
        [0.75, 1.0]
        """
        return plain_data(self._table)

    def plot(self, ax: Axes | None = None, *, statistic: str = "auc") -> Axes:
        """Draw a statistic of each group and score, with its interval if it has one.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, on a new figure.
        statistic : str, default="auc"
            One of `statistics`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> y, score, shop = [0, 0, 1, 1] * 2, [1, 3, 2, 4, 5, 6, 7, 8], list("aaaabbbb")
        >>> ax = gd.roc_table(y, score, by=shop).plot()
        """
        from gpudisc.report import plots

        return plots.roc_table(self, ax, one_of(statistic, "statistic", self.statistics))


@on_data_card
def roc_table(
    y: ArrayLike,
    scores: Columns,
    by: Columns | None = None,
    *,
    statistics: str | Sequence[str] = ("auc",),
    level: float = 0.95,
    positive: object = None,
    direction: Directions = "higher",
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> RocTable:
    """The AUC, with its interval, of each score within each group of rows.

    Each row of the table holds what `roc` gives for that group's rows alone. A group of one class
    has NaN, and the call warns once.

    Parameters
    ----------
    y : array-like of shape (n,)
        True labels, of two classes.
    scores : array-like of shape (n,) or (n, k), mapping or data frame
        One score, or several by name or by column number.
    by : array-like of shape (n,), mapping or data frame, optional
        Each row's group: one column of keys of any type, or several. None may be missing. By
        default all rows are one group.
    statistics : str or sequence of str, default=("auc",)
        Any of "gini", "ks" and "average_precision", to have beside the AUC.
    level : float, default=0.95
        The level of the AUC's interval.
    positive : label, optional
        The positive class, unless that is plain, as in 0/1 or yes/no.
    direction : {"higher", "lower"} or mapping, default="higher"
        Which scores point to the positive class; a mapping gives it by score.
    sample_weight : array-like of shape (n,), optional
        Sampling weights, of any scale.
    counts : array-like of shape (n,), optional
        How many rows each row stands for.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent. A cluster may have rows in many groups.
    backend : str, default="auto"
        The backend that ranks the scores.

    Returns
    -------
    RocTable
        Sorted by group. Its columns are the keys, `score`, `n_negative`, `n_positive`, `auc`,
        `auc_low`, `auc_high`, `auc_se`, and the other statistics.

    Examples
    --------
    >>> import gpudisc as gd
    >>> y, score, shop = [0, 0, 1, 1] * 2, [1, 3, 2, 4, 5, 6, 7, 8], list("aaaabbbb")
    >>> table = gd.roc_table(y, score, by={"shop": shop}, statistics="ks")
    >>> table["shop"].tolist(), table["auc"].tolist(), table["ks"].tolist()
    (['a', 'b'], [0.75, 1.0], [0.5, 1.0])
    """
    statistics, level, keys = _checked(statistics), as_level(level), key_columns(by)
    if taken := [name for name in keys if name in OWN_COLUMNS]:
        raise InputError(
            f"by has a column named {quoted(taken[0])}, as the table has already. Rename it, as in "
            'by={"band": column}.'
        )
    weighting = {"sample_weight": sample_weight, "counts": counts, "cluster": cluster}
    check_aligned(y=y, scores=scores, by=by, **weighting)
    curve = not set(statistics) <= {"auc", "gini"}
    each = scores.values() if isinstance(scores, Mapping) else [scores]
    if is_dask(y, *each, *keys.values(), *weighting.values()):
        from gpudisc.distributed import shuffles

        found = shuffles.group_figures(
            y, scores, keys, direction, curve, backend, positive, weighting
        )
        return _tabled(*found, 0, None if cluster is not None else {}, statistics, level)
    send = Sender(backend, "rank_segments")
    sample = binary_sample(y, positive, sample_weight, counts, cluster, send)
    columns = ScoreColumns.of(scores, "scores", sample.rows)
    if columns.single:
        columns = ScoreColumns([name_of(scores, "score")], columns.columns, "scores", single=True)
    groups = as_groups(keys, sample.rows)
    rows = Segmented.of(sample, groups.codes, len(groups))
    figures, means = group_figures(rows, columns, direction, curve, backend)
    about = columns.names, sample.classes, groups.keys
    return _tabled(*about, figures, sample.n_clusters, means, statistics, level)


def _checked(statistics: Any) -> tuple[str, ...]:
    """The AUC, and then the others in the order asked for."""
    many = isinstance(statistics, Iterable) and not isinstance(statistics, str)
    asked = [
        one_of(name, "statistics", STATISTICS) for name in (statistics if many else [statistics])
    ]
    return tuple(dict.fromkeys(["auc", *asked]))


def _tabled(
    names: Sequence[Any],
    classes: np.ndarray,
    keys: dict[str, np.ndarray],
    figures: GroupFigures,
    clusters: int,
    means: dict[str, list[tuple[float, Uncertainty]]] | None,
    statistics: tuple[str, ...],
    level: float,
) -> RocTable:
    with np.errstate(invalid="ignore"):
        bounds = Uncertainty(*figures.uncertainty).bounds(figures.auc, level)
    _warn_of_undefined(keys, figures, "rows" if means == {} else "clusters")
    about = tuple(names), statistics, read_only(classes.copy()), level
    return RocTable(*about, keys, figures, bounds, clusters, means)


def _warn_of_undefined(keys: dict[str, np.ndarray], figures: GroupFigures, units: str) -> None:
    one_class = np.isnan(figures.auc[0])
    faults = {
        "rows of only one class, so the statistics are NaN": one_class,
        f"fewer than two {units} of a class, so the interval is NaN": (
            np.isnan(figures.variance[0]) & ~one_class
        ),
    }
    sentences = []
    for fault, which in faults.items():
        if (count := np.count_nonzero(which)) and keys:
            first = listed([label_text(values[which.argmax()]) for values in keys.values()])
            verb, example = ("has", first) if count == 1 else ("have", f"the first is {first}")
            sentences.append(f"{count:,} of {len(which):,} groups {verb} {fault} ({example}).")
        elif count:
            sentences.append(f"There are {fault}.")
    if sentences:
        warn_unreliable(" ".join(sentences))
