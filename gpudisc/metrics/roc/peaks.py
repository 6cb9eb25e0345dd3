"""The confusion table at the threshold of KS in every group of rows at once, for a GPU.

On the host it is quicker to rank each group alone. On a card that would take launches for each.
"""

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import running_total
from gpudisc.metrics.classification.proportions import Tally, cell_sums
from gpudisc.metrics.roc.segmented import Segmented

ROUNDING = 1e-12  # a gap that is this near to KS reaches it


@np.errstate(divide="ignore", invalid="ignore")  # in the groups that lack a class
def peak_tallies(rows: Segmented, score: Array, lower: np.ndarray, ks: np.ndarray) -> list[Tally]:
    """Each group's table at the first threshold whose gap is its `ks`. `lower` is by group."""
    xp, sample, segment = namespace(score), rows.sample, rows.segment
    assert segment is not None
    order = score.argsort()
    order = order[xp.argsort(segment[order], kind="stable")]
    segment, places = segment[order], xp.arange(len(order))
    bounds = segment.searchsorted(xp.arange(rows.n_segments + 1))
    first, last = bounds[:-1].take(segment), (bounds[1:] - 1).take(segment)
    order = order[xp.where(to_device_of(score, lower).take(segment), places, first + last - places)]
    score = score[order]
    ends_tie = xp.ones(len(score), bool)
    ends_tie[:-1] = score[1:] != score[:-1]

    # Each group's steps add up to zero, so a heavy one costs the later ones no precision.
    shares = np.where(
        np.isnan(ks)[:, None], 0, [-1, 1] / to_host(rows.class_weights).reshape(-1, 2)
    )
    steps = to_device_of(score, shares).take(rows.cells[order])
    running = running_total(steps if sample.weights is None else steps * sample.weights[order])
    gaps, least = running[1:] - running[first], to_device_of(score, ks - ROUNDING).take(segment)

    def cells(reached: Array) -> Array:
        # Without any gap, the peak is at the origin.
        peaks, flagged = reached & ends_tie, xp.empty(len(score), bool)
        earlier = peaks.cumsum() - peaks
        flagged[order] = (earlier == earlier[first]) & (least > 0)
        return 2 * rows.cells + flagged

    # The gap may peak on either side of the diagonal, and the choice is that of a single curve.
    sides, size = [cells(gaps >= least), cells(-gaps >= least)], 4 * rows.n_segments
    weights = np.array([cell_sums(side, sample.weights, size) for side in sides])
    tn, fp, fn, tp = np.moveaxis(weights.reshape(2, -1, 4), -1, 0)
    below = abs(tp / (tp + fn) - fp / (fp + tn)).argmax(axis=0) == 1
    chosen = xp.where(to_device_of(score, below).take(rows.segment), sides[1], sides[0])
    return Tally.of_rows(chosen, size, sample).split(4, sample, chosen)
