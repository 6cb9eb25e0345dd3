"""The NumPy backend, which needs no compiler and defines what the others must compute."""

# ruff: noqa: F401
import sys
from typing import cast

import numpy as np

from gpudisc.backends.numpy.bootstrap import resample
from gpudisc.backends.numpy.dense import logistic, moments, score
from gpudisc.backends.numpy.fits import (
    draw_counts,
    resident,
    solve_systems,
    stack_logistic,
    stack_moments,
    stack_scores,
)
from gpudisc.backends.numpy.pairs import close_pairs
from gpudisc.backends.numpy.ranking import placement_sums, placements, rank, table
from gpudisc.backends.numpy.segments import rank_segments
from gpudisc.backends.protocol import Backend

# glibc keeps up to twice the largest block that was ever freed, and gives the rest back. Without
# this block, a new process would fault in each chunk's temporaries afresh, at 3 times the cost.
np.empty(2**23, np.uint8)


def backend() -> Backend:
    return cast(Backend, sys.modules[__name__])
