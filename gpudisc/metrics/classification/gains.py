"""The gains and lift table."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from gpudisc.inputs.arrays import to_device_of, to_host
from gpudisc.inputs.options import whole
from gpudisc.metrics.estimates import ReadOnly
from gpudisc.metrics.roc.measures import RATE_TOLERANCE
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.results import Columns, TableResult
from gpudisc.text import table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BINS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Gains(ReadOnly, TableResult):
    """The gains and lift table, made by `Roc.gains`.

    Each attribute has a value for each bin, from the highest rank down. Bins hold about equal
    weight, and tied rows share a bin.

    Attributes
    ----------
    threshold : ndarray
        The last score in the bin.
    rows, positives : ndarray
        The weight of the bin's rows, and of its positives.
    rate, lift : ndarray
        The bin's share of positives, and that share over the prevalence.
    depth, gain : ndarray
        The shares of all rows, and of all positives, that lie in this bin or a higher one.
    cumulative_lift : ndarray
        The gain over the depth.

    Examples
    --------
    >>> import gpudisc as gd
    >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
    >>> gains = curve.gains(3)
    >>> gains.threshold.tolist(), gains.positives.tolist()
    ([5, 3, 1], [2, 1, 0])
    """

    threshold: np.ndarray
    rows: np.ndarray
    positives: np.ndarray
    rate: np.ndarray
    lift: np.ndarray
    depth: np.ndarray
    gain: np.ndarray
    cumulative_lift: np.ndarray

    def _columns(self) -> Columns:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _label_columns(self) -> list[str]:
        return ["threshold"]

    def __str__(self) -> str:
        columns = self.to_dict() | {"threshold": map(str, self.threshold.tolist())}
        rows = zip(range(1, len(self.rows) + 1), *columns.values(), strict=True)
        return table(rows, ["bin", *(field.name.replace("_", " ") for field in fields(self))])

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the share of positives found against the share of rows looked at.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        **options
            `label` for the legend, and properties of the line, such as `color`.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> curve = gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6])
        >>> curve.gains(3).plot().get_ylabel()
        'share of positives found'
        """
        from gpudisc.report import plots

        return plots.gains(self, ax, **options)


def gains_table(curve: Ranked, bins: Any) -> Gains:
    bins = whole(bins, "bins", 1, MAX_BINS)
    tp = curve.traces.tp[0]
    flagged = curve.traces.fp[0] + tp
    depths = to_device_of(flagged, np.arange(1, bins) / bins - RATE_TOLERANCE)
    ends = np.unique([*to_host(flagged.searchsorted(depths * flagged[-1])), len(tp) - 1])
    reached, found = (to_host(trace[to_device_of(trace, ends)]) for trace in (flagged, tp))
    rows, positives = np.diff(reached, prepend=0), np.diff(found, prepend=0)
    rate, depth, gain = positives / rows, reached / reached[-1], found / found[-1]
    if curve.weighted:
        rows, positives = rows * curve.unit, positives * curve.unit
    else:
        rows, positives = rows.astype(np.int64), positives.astype(np.int64)
    scores = to_host(curve.table.scores[to_device_of(tp, ends - 1)])
    thresholds = np.array(scores.tolist()) if curve.levels is None else curve.levels[scores]
    return Gains(
        threshold=thresholds,
        rows=rows,
        positives=positives,
        rate=rate,
        lift=rate * reached[-1] / found[-1],
        depth=depth,
        gain=gain,
        cumulative_lift=gain / depth,
    )
