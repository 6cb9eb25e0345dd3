"""The indices that need only the classes' means and covariances."""

from dataclasses import dataclass

import numpy as np

from gpudisc.backends.shared.dense import Moments
from gpudisc.projection.rows import ratio

ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class NormalClasses:
    """The classes as normal laws. Covariances have the divisor n."""

    counts: np.ndarray  # (K,)
    means: np.ndarray  # (K, d), less the grand mean
    covariances: np.ndarray  # (K, d, d), or the pooled one alone as (1, d, d)

    @classmethod
    def of(cls, moments: Moments) -> "NormalClasses":
        counts = moments.weight
        divisors = counts if len(moments.scatter) > 1 else counts.sum(keepdims=True)
        gaps = moments.mean - moments.mean[0]  # exactly 0 in a constant column
        means = gaps - counts @ gaps / counts.sum()
        return cls(counts, means, moments.scatter / divisors[:, None, None])

    @property
    def shares(self) -> np.ndarray:
        return self.counts / self.counts.sum()

    @property
    def within(self) -> np.ndarray:
        if len(self.covariances) == 1:
            return self.covariances[0]
        return np.tensordot(self.shares, self.covariances, 1)

    @property
    def between(self) -> np.ndarray:
        return self.means.T * self.shares @ self.means

    @property
    def gap(self) -> np.ndarray:
        return self.means[0] - self.means[1]

    def seen_in(self, basis: np.ndarray) -> "NormalClasses":
        """The laws of the projections on the rows of `basis`."""
        return NormalClasses(self.counts, self.means @ basis.T, basis @ self.covariances @ basis.T)

    def index(self, name: str, directions: np.ndarray) -> np.ndarray:
        """The unconditional index of each direction."""
        # A collinear direction must give 0/0, not one rounding error over another.
        means = self.means @ directions.T
        noise = ROUNDING * (abs(self.means) + np.sqrt(self.within.diagonal())) @ abs(directions.T)
        means[:, (abs(means) <= 16 * noise).all(axis=0)] = 0
        between, within = self.shares @ means**2, variances(self.within, directions)
        if name in ("fisher", "sammon"):
            return ratio(between, within)
        if name == "t":
            return ratio(abs(means[0] - means[1]), np.sqrt(between + within))
        first, second = (variances(covariance, directions) for covariance in self.covariances)
        return distance(name, (means[0] - means[1]) ** 2, first, second, self.shares)


def variances(covariance: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """a′Sa for each row a, or 0 where it is no more than rounding."""
    values = np.einsum("ij,ij->i", directions @ covariance, directions)
    noise = ROUNDING * (abs(directions) @ np.sqrt(abs(covariance.diagonal()))) ** 2
    return np.where(values > noise, values, 0)


def distance(
    name: str, gap: np.ndarray, first: np.ndarray, second: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The distance between two normals with that squared gap and those variances."""
    if name == "mahalanobis":
        return ratio(gap, shares[0] * first + shares[1] * second)
    change = abs(first - second)
    spread = ratio(change, first) * ratio(change, second)  # s₁/s₂ + s₂/s₁ − 2, without cancelling
    if name == "kullback":
        return (spread + ratio(gap, first) + ratio(gap, second)) / 2
    return ratio(gap, 4 * (first + second)) + np.log1p(spread / 4) / 4
