"""The reference distribution of the joint test, whose covariance may rest on few units."""

import math
from dataclasses import dataclass

from gpudisc.inputs.sample import Sample
from gpudisc.metrics.estimates import chi2_pvalue, warn

AMPLE = 20  # units of the scarcer class for each degree of freedom, from which χ² is adequate


@dataclass(frozen=True)
class Support:
    """What a covariance of AUCs was estimated from."""

    scarcer: float  # the independent units of the class that has fewer
    degrees: float  # of freedom of the covariance
    clusters: int

    @classmethod
    def of(cls, sample: Sample, means: int = 1) -> "Support":
        """Welch's degrees of freedom, for classes whose placements vary alike about `means`."""
        units, degrees = sample.effective_units, 0.0
        if min(units) > means:
            degrees = sum(1 / n for n in units) ** 2 / sum(1 / (n * n * (n - means)) for n in units)
        if sample.n_clusters:  # the classes may share theirs
            degrees = min(degrees, sample.n_clusters - means)
        return cls(min(units) - (means - 1), degrees, sample.n_clusters)

    def denominator(self, rank: int, differences: int) -> float | None:
        """The degrees of freedom of Hotelling's F: None if χ² will do, and NaN if too few."""
        # So high a rank may be all that the units can show, and not the scores' own.
        if differences > 1 and rank > 0 and self.degrees < rank + 1:
            return math.nan
        return None if rank < 2 or self.scarcer >= AMPLE * rank else self.degrees - rank + 1


def joint_pvalue(statistic: float, rank: int, denominator: float | None) -> float:
    """The tail of Wald's statistic, as χ² or as Hotelling's (1931) T²."""
    if denominator is None or not math.isfinite(statistic):
        return chi2_pvalue(statistic, rank)
    if math.isnan(denominator):
        warn(
            "The joint test is undefined, so its p-value is NaN: a class has too few rows or "
            "clusters for so many scores. Compare fewer scores, or test them in pairs."
        )
        return math.nan
    from scipy.special import fdtrc

    return float(
        fdtrc(rank, denominator, statistic * denominator / (denominator + rank - 1) / rank)
    )
