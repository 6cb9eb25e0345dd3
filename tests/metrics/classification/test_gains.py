"""The gains and lift table."""

from pytest import approx

import gpudisc as gd
from tests.metrics.samples import SCORE6, Y6, binormal


def test_the_gains_table_by_hand(backend):
    gains = gd.roc(Y6, SCORE6, backend=backend).gains(3)
    assert gains.to_dict() == {
        "threshold": [5, 3, 1],
        "rows": [2, 2, 2],
        "positives": [2, 1, 0],
        "rate": [1, 0.5, 0],
        "lift": [2, 1, 0],
        "depth": approx([1 / 3, 2 / 3, 1]),
        "gain": approx([2 / 3, 1, 1]),
        "cumulative_lift": approx([2, 1.5, 1]),
    }


def test_gains_keep_ties_together_and_follow_weights(backend):
    assert gd.roc(Y6, [1, 1, 1, 1, 2, 2], backend=backend).gains().rows.tolist() == [2, 4]
    weighted = gd.roc(Y6, SCORE6, sample_weight=[3, 3, 3, 3, 3, 15], backend=backend).gains(2)
    assert (weighted.rows.tolist(), weighted.positives.tolist()) == ([15, 15], [15, 6])
    y, score, _ = binormal(1000)
    assert gd.roc(y, score, backend=backend).gains().rows.tolist() == [100] * 10
