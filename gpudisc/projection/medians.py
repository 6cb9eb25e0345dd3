"""Huber's (1985) robust indices of the gap between two classes."""

import numpy as np

from gpudisc.projection.batches import by_directions
from gpudisc.projection.groups import Groups, ratio


def median_gap(groups: Groups, directions: np.ndarray, within: bool) -> np.ndarray:
    """|med z₁ − med z₂| over the MAD of all z, or, if `within`, of z less its class's median."""

    def values(z: np.ndarray) -> np.ndarray:
        first, second = (z[:, part] for part in groups.slices)
        centres = median(first), median(second)
        if within:
            first -= centres[0][:, None]
            second -= centres[1][:, None]
        else:
            z -= median(z)[:, None]
        # The pooled residuals have median 0, as each class's have.
        return ratio(abs(centres[0] - centres[1]), median(np.abs(z, out=z)))

    return by_directions(values, groups.rows, directions)


def median(z: np.ndarray) -> np.ndarray:
    """The median of each row, which is reordered. One partition is SIMD; `np.median` makes two."""
    half = z.shape[1] // 2
    z.partition(half)
    return z[:, half].copy() if z.shape[1] % 2 else (z[:, :half].max(axis=1) + z[:, half]) / 2
