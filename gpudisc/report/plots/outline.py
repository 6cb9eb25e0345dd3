"""A ROC curve of any length as a few thousand of its own points, on the host."""

from dataclasses import dataclass

import numpy as np

from gpudisc.inputs.arrays import beside, to_host
from gpudisc.metrics.ranked import Ranked
from gpudisc.report.plots.ranges import LARGEST

STEPS = 1000  # no point strays further from the outline than one of these, which is under a pixel
# Where a class is rare, all the decisions worth making lie in the first of those steps.
_SHARES = np.union1d(np.linspace(0, 1, STEPS + 1), np.geomspace(1e-8, 0.05, 200))


@dataclass(frozen=True)
class Outline:
    """Points from the origin on. `scores` has none for the origin, so it is one shorter."""

    fpr: np.ndarray
    tpr: np.ndarray
    scores: np.ndarray
    prevalence: float

    @classmethod
    def of(cls, curve: Ranked) -> "Outline":
        """The points on both sides of each step in either rate, so long segments stay exact."""
        traces = curve.traces.fp[0], curve.traces.tp[0]
        after = np.concatenate(
            [to_host(t.searchsorted(beside(_SHARES, t) * t[-1])) for t in traces]
        )
        last = len(traces[0]) - 1
        vertices = np.unique(np.concatenate([after - 1, after, [last]]).clip(0, last))
        totals = [float(trace[-1]) for trace in traces]
        return cls(*rates(curve, vertices), _scores(curve, vertices[1:]), totals[1] / sum(totals))

    @property
    def typical(self) -> np.ndarray:
        """Scores at even steps through both classes: a sample in which neither is rare."""
        steps = (np.arange(STEPS) + 0.5) / STEPS
        return np.concatenate(
            [self.scores[r[1:].searchsorted(steps)] for r in (self.fpr, self.tpr)]
        )


def rates(curve: Ranked, vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positive rate at those vertices."""
    fp, tp = curve.traces.fp[0], curve.traces.tp[0]
    places = beside(vertices, fp)
    return to_host(fp[places] / fp[-1]), to_host(tp[places] / tp[-1])


def _scores(curve: Ranked, vertices: np.ndarray) -> np.ndarray:
    scores = to_host(curve.table.scores[beside(vertices - 1, curve.table.scores)])
    if curve.levels is not None:
        scores = np.array([min(max(s, -LARGEST), LARGEST) for s in curve.levels[scores].tolist()])
    return scores.astype(float).clip(-LARGEST, LARGEST)
