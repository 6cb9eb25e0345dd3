"""The confusion table at the threshold of KS in every group of rows at once, for a GPU.

On the host it is quicker to rank each group alone. On a card that would take launches for each.
"""

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import running_total
from gpudisc.metrics.classification.proportions import Tally
from gpudisc.metrics.roc.segmented import Segmented

ROUNDING = 1e-12  # a gap that is this near to KS reaches it


@np.errstate(divide="ignore", invalid="ignore")  # in the groups that lack a class
def peak_tallies(rows: Segmented, score: Array, lower: bool, ks: np.ndarray) -> list[Tally]:
    """Each group's table at the first threshold whose gap is its `ks`, for independent rows."""
    xp, sample, segment = namespace(score), rows.sample, rows.segment
    assert segment is not None and sample.clusters is None
    order = score.argsort()[:: 1 if lower else -1]
    order = order[xp.argsort(segment[order], kind="stable")]
    segment, score = segment[order], score[order]
    first = segment.searchsorted(xp.arange(rows.n_segments, dtype=np.int64)).take(segment)
    ends_tie = xp.ones(len(score), bool)
    ends_tie[:-1] = score[1:] != score[:-1]

    # Each group's steps add up to zero, so a heavy one costs the later ones no precision.
    shares = np.where(
        np.isnan(ks)[:, None], 0, [-1, 1] / to_host(rows.class_weights).reshape(-1, 2)
    )
    steps = to_device_of(score, shares).take(rows.cells[order])
    running = running_total(steps if sample.weights is None else steps * sample.weights[order])
    gaps, least = running[1:] - running[first], to_device_of(score, ks - ROUNDING).take(segment)

    def tables(reached: Array) -> np.ndarray:
        peaks, flagged = reached & ends_tie, xp.empty(len(score), bool)
        earlier = peaks.cumsum() - peaks
        flagged[order] = earlier == earlier[first]
        tally = Tally.of(2 * rows.cells + flagged, 4 * rows.n_segments, sample)
        return np.reshape([tally.rows, tally.weights, tally.squares], (3, -1, 4))

    # The gap may peak on either side of the diagonal, and the choice is that of a single curve.
    sides = np.array([tables(gaps >= least), tables(-gaps >= least)])
    tn, fp, fn, tp = np.moveaxis(sides[:, 1], -1, 0)
    chosen = abs(tp / (tp + fn) - fp / (fp + tn)).argmax(axis=0)
    return [Tally(*sides[side, :, group]) for group, side in enumerate(chosen)]
