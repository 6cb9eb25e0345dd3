"""The sample size and power of a study that tests one AUC against chance."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from gpudisc.errors import InputError, quoted
from gpudisc.inputs import options
from gpudisc.metrics.estimates import normal_cdf, normal_quantile, percent
from gpudisc.results import Result
from gpudisc.text import table


@dataclass(frozen=True, repr=False, eq=False)
class AucPower(Result):
    """The size of a study, and its chance of showing that the AUC is not ½.

    Attributes
    ----------
    auc : float
        The true AUC that was assumed.
    n_positive, n_negative : float
        The rows in each class, unrounded. Round them up to plan a study.
    power, level : float
        The chance that a two-sided test of size 1 − `level` rejects.

    Examples
    --------
    >>> import gpudisc as gd
    >>> round(gd.auc_power(0.8, n_positive=15, ratio=9, level=0.99).power, 4)
    0.922
    """

    auc: float
    n_positive: float
    n_negative: float
    power: float
    level: float

    def __str__(self) -> str:
        sizes = ("positives", self.n_positive), ("negatives", self.n_negative)
        rows = [("AUC", self.auc), *sizes, ("power", self.power)]
        return f"Two-sided {percent(1 - self.level)} test of an AUC against ½\n{table(rows)}"


def auc_power(
    auc: float,
    *,
    n_positive: float | None = None,
    power: float | None = None,
    ratio: float = 1.0,
    level: float = 0.95,
) -> AucPower:
    """The sample size for a given power, or the power of a given sample size.

    This is pROC's `power.roc.test` for one curve (Obuchowski, Lieber and Wians, 2004).

    Parameters
    ----------
    auc : float
        The AUC that the score is expected to have, between ½ and 1.
    n_positive, power : float, optional
        Give one of them, and the other is computed.
    ratio : float, default=1.0
        The number of negatives for each positive.
    level : float, default=0.95
        The confidence level.

    Returns
    -------
    AucPower

    Examples
    --------
    >>> import gpudisc as gd
    >>> study = gd.auc_power(0.73, power=0.9, ratio=1.7)
    >>> round(study.n_positive, 2), round(study.n_negative, 2)
    (24.12, 41.01)
    """
    level = options.as_level(level)
    name, given = options.only_one(n_positive=n_positive, power=power)
    auc, ratio = _between(auc, "auc", 0.5, 1), _between(ratio, "ratio", 0, math.inf)
    # Obuchowski's variance function for binormal scores, with her rounded constants.
    a = 1.414 * NormalDist().inv_cdf(auc)
    spread = math.sqrt(0.0099 * math.exp(-(a**2) / 2) * (5 * a**2 + 8 + (a**2 + 8) / ratio))
    critical = normal_quantile(level) * math.sqrt(0.0792 * (1 + 1 / ratio))
    if name == "power":
        power = _between(given, name, normal_cdf(-critical / spread), 1)
        size = ((critical + NormalDist().inv_cdf(power) * spread) / (auc - 0.5)) ** 2
    else:
        size = _between(given, name, 0, math.inf)
        power = normal_cdf((math.sqrt(size) * (auc - 0.5) - critical) / spread)
    return AucPower(auc, size, size * ratio, power, level)


def _between(value: float, name: str, low: float, high: float) -> float:
    if not low < options.exact_number(value, name) < high:
        span = f"above {low:.3g}" + f" and below {high:g}" * (high < math.inf)
        raise InputError(f"{name} is {quoted(value)}. Give a number {span}.")
    return float(value)
