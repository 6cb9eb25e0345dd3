"""The plain backend: short, needs no compiler, and says what the others must compute."""

import sys
from typing import cast

from gpudisc.backends.numpy.bootstrap import resample
from gpudisc.backends.numpy.dense import logistic, moments, score
from gpudisc.backends.numpy.pairs import close_pairs
from gpudisc.backends.numpy.ranking import placement_sums, placements, rank, table
from gpudisc.backends.protocol import Backend

__all__ = [
    "close_pairs",
    "logistic",
    "moments",
    "placement_sums",
    "placements",
    "rank",
    "resample",
    "score",
    "table",
]


def backend() -> Backend:
    return cast(Backend, sys.modules[__name__])
