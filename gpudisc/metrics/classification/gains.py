"""The gains and lift table."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import to_device_of, to_host
from gpudisc.inputs.options import whole
from gpudisc.metrics.estimates import read_only
from gpudisc.metrics.roc.measures import NUDGE
from gpudisc.metrics.roc.ranked import Ranked
from gpudisc.results import Result
from gpudisc.text import table

MAX_BINS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Gains(Result):
    """Bins of about equal weight, from the highest rank down. Tied rows share a bin."""

    threshold: np.ndarray  # the last score in the bin
    rows: np.ndarray
    positives: np.ndarray
    rate: np.ndarray  # positives / rows
    lift: np.ndarray  # rate / prevalence
    depth: np.ndarray  # the share of all rows, down to this bin
    gain: np.ndarray  # the share of all positives, down to this bin
    cumulative_lift: np.ndarray  # gain / depth

    def __str__(self) -> str:
        columns = self.to_dict() | {"threshold": map(str, self.threshold.tolist())}
        rows = zip(range(1, len(self.rows) + 1), *columns.values(), strict=True)
        return table(rows, ["bin", *(field.name.replace("_", " ") for field in fields(self))])

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The share of positives found against the share of rows looked at."""
        from gpudisc.report import plots

        return plots.gains(self, ax, **options)


def gains_table(curve: Ranked, bins: Any) -> Gains:
    bins = whole(bins, "bins", 1, MAX_BINS)
    tp = curve.traces.tp[0]
    flagged = curve.traces.fp[0] + tp
    depths = to_device_of(flagged, np.arange(1, bins) / bins - NUDGE)
    ends = np.unique([*to_host(flagged.searchsorted(depths * flagged[-1])), len(tp) - 1])
    reached, found = (to_host(trace[to_device_of(trace, ends)]) for trace in (flagged, tp))
    rows, positives = np.diff(reached, prepend=0), np.diff(found, prepend=0)
    rate, depth, gain = positives / rows, reached / reached[-1], found / found[-1]
    if curve.weighted:
        rows, positives = rows * curve.unit, positives * curve.unit
    else:
        rows, positives = rows.astype(np.int64), positives.astype(np.int64)
    scores = [curve.threshold(vertex) for vertex in ends.tolist()]
    thresholds = np.array(scores, None if curve.levels is None else curve.levels.dtype)
    lift = rate * reached[-1] / found[-1]
    columns = thresholds, rows, positives, rate, lift, depth, gain, gain / depth
    return Gains(*map(read_only, columns))
