"""The default backend would have come within a fifth of the best in each row timed on an H200.

The times are in ms, for host data and warm calls, beside 16 Xeon cores, at commit a3ad1e6.
"""

import numpy as np
import pytest

from gpudisc.backends import choice
from gpudisc.backends.compiling import WITH_ROWS
from gpudisc.backends.sending import Sender
from tests.backends.test_choice import card  # noqa: F401

K, M = 10**3, 10**6

# Each job's work, the size of a row, and its intensity, as its public call gives them.
JOBS = {
    "QDA fit, 16 columns": ("moments", 16, 8),
    "QDA fit, 32 columns": ("moments", 32, 16),
    "QDA posteriors, 16 columns": ("score", 16, 36),
    "QDA posteriors, 32 columns": ("score", 32, 68),
    "DeLong": ("rank", 1, 1),
    **dict.fromkeys(["best", "average precision", "gains"], ("rank", 1, 1)),
    **dict.fromkeys(["weights", "clusters", "compare", "calibration"], ("rank", 1, WITH_ROWS)),
    "three classes": ("rank_segments", 3, 1),
    "200 replicates": ("resample", 200, 1),
    "1,000 replicates": ("resample", 1000, 1),
    **dict.fromkeys(
        ["2,000 replicates", "BCa", "tied", "KS", "AP", "weighted", "clustered"],
        ("resample", 2000, 1),
    ),
    "paired": ("resample", 4000, 1),
}

# For each number of rows, the times of Numba and of the GPU. Where the GPU was timed only with the
# data already on it, at 10,000 rows, that time is given; the link then adds about 0.1 ms.
TIMES = {
    "QDA fit, 16 columns": {
        K: (0.263, 0.668),
        10 * K: (0.642, 0.955),
        100 * K: (1.61, 2.09),
        M: (5.04, 8.96),
        10 * M: (44.5, 52),
    },
    "QDA fit, 32 columns": {20 * M: (127, 150)},
    "QDA posteriors, 16 columns": {
        K: (0.069, 0.323),
        10 * K: (0.31, 0.543),
        100 * K: (1.31, 2.07),
        M: (5.17, 10.4),
        10 * M: (41.6, 45.4),
    },
    "QDA posteriors, 32 columns": {20 * M: (190, 175)},
    "DeLong": {
        K: (0.0893, 0.495),
        10 * K: (0.187, 0.626),
        100 * K: (2, 0.896),
        300 * K: (4.4, 1.22),
        M: (10.8, 2.03),
        10 * M: (38.8, 9.62),
        20 * M: (47.5, 38),
    },
    "weights": {10 * K: (0.5, 3.3), M: (58.8, 8.4), 20 * M: (792, 140)},
    "clusters": {10 * K: (0.9, 4.6), M: (63.5, 25.7), 20 * M: (1117, 487)},
    "compare": {10 * K: (0.8, 3), M: (72.9, 7.6), 20 * M: (630, 38)},
    "best": {10 * K: (0.5, 2.7), M: (30.1, 5.4), 20 * M: (224, 20.7)},
    "average precision": {10 * K: (0.4, 2), M: (29.8, 4.3), 20 * M: (233, 21.1)},
    "gains": {10 * K: (0.4, 2.3), M: (30, 5), 20 * M: (182, 22.2)},
    # Calibration was never sent to the card, so its bytes at 55 GB/s are added here.
    "calibration": {10 * K: (2.1, 5.8), M: (43.1, 8.9 + 0.2), 20 * M: (560, 40.9 + 3.3)},
    "three classes": {10 * K: (1.5, 7.5), M: (171, 123), 20 * M: (2514, 2215)},
    "200 replicates": {10 * K: (3.24, 2.9), 300 * K: (8.41, 3.64)},
    "1,000 replicates": {
        K: (2.84, 2.73),
        10 * K: (7.85, 2.99),
        100 * K: (38.2, 4.04),
        M: (134, 6.44),
        10 * M: (1180, 28.9),
    },
    "2,000 replicates": {10 * K: (15.6, 3.4), M: (223, 8.9), 20 * M: (5242, 73.9)},
    "BCa": {10 * K: (16.3, 4.7), M: (374, 78.8)},
    # At a million rows the ties are drawn as groups, by kernels that were not timed on that
    # machine. Its 203 and 371 ms are both of paths that are gone.
    "tied": {10 * K: (16.1, 5.3)},
    "KS": {10 * K: (16.7, 6.9), M: (233, 16.8)},
    "AP": {10 * K: (17.3, 6.3), M: (295, 14.4)},
    "weighted": {10 * K: (17.1, 6.6), M: (372, 18.6)},
    "clustered": {10 * K: (11.8, 5.8), M: (175, 26.3)},
    "paired": {10 * K: (30.1, 7.9), M: (405, 17)},
}


@pytest.mark.parametrize(("job", "rows"), [(job, rows) for job in TIMES for rows in TIMES[job]])
def test_auto_is_within_a_fifth_of_the_best(card, monkeypatch, job, rows):  # noqa: F811
    monkeypatch.setenv("GPUDISC_THREADS", "16")
    choice.load("cupy")
    monkeypatch.setattr("gpudisc.backends.sending.load_gpu", lambda: card)
    work, width, intensity = JOBS[job]
    chosen = choice.resolve("auto", work, rows * width, np.broadcast_to(0.0, rows), intensity)
    times = TIMES[job][rows]
    assert times[chosen == "cupy"] <= 1.2 * min(times)
    if work != "resample":  # whose rows were sent or kept when they were ranked
        assert Sender("auto", work, intensity, width).agrees(rows) == (chosen == "cupy")
