"""Comparing the curves of several scores. For cross-validated scores, see `folds.fold_aucs`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.errors import InputError, quoted
from gpudisc.inputs.arrays import check_aligned
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.sample import binary_sample
from gpudisc.inputs.scores import as_scores, named_columns
from gpudisc.metrics.bootstrap.replicates import fingerprint_of_rows
from gpudisc.metrics.bootstrap.statistics import Resampler, single
from gpudisc.metrics.comparison.differences import (
    Difference,
    Hypothesis,
    PairedAucs,
    Support,
    gap_estimate,
    spreads,
)
from gpudisc.metrics.estimates import read_only
from gpudisc.metrics.roc.curve import Roc
from gpudisc.metrics.roc.delong import method_name
from gpudisc.metrics.roc.measures import Area, Measure, PartialArea
from gpudisc.metrics.roc.ranked import directions, rank


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class Comparison(PairedAucs):
    """Several scores of the same rows, made by `compare`."""

    _curves: tuple[Roc, ...]

    @property
    def curves(self) -> Mapping[Any, Roc]:
        """Each score's curve, by name."""
        return dict(zip(self.names, self._curves, strict=True))

    def bootstrap(
        self,
        n_resamples: int = 2000,
        *,
        rng: Any = None,
        stratified: bool | None = None,
        executor: Any = None,
        progress: Any = False,
    ) -> "PairedBootstrap":
        """A bootstrap that draws the same rows for every score, as in `Roc.bootstrap`."""
        settings = Resampler.checked(n_resamples, rng, stratified, executor, progress)
        return PairedBootstrap(*settings, self)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """The curves together."""
        from gpudisc.report import plots

        return plots.comparison(self, ax, **options)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootstrapDifference(Difference):
    """A difference with its `replicates`; see `BootstrapEstimate`."""

    replicates: np.ndarray
    redrawn: int

    def to_dict(self) -> dict[str, Any]:
        """The public fields as plain Python data, with the number of replicates alone."""
        fields = super().to_dict()
        return {"n_resamples": len(fields.pop("replicates"))} | fields


@on_own_card
@dataclass(frozen=True, repr=False, eq=False)
class PairedBootstrap(Resampler):
    """Bootstrap tests between scores of the same rows, made by `Comparison.bootstrap`."""

    _comparison: Comparison

    def pair(
        self,
        a: Any,
        b: Any,
        alternative: str = "two-sided",
        margin: float = 0.0,
        *,
        specificity: Any = None,
        sensitivity: Any = None,
        standardize: bool = False,
        method: str = "percentile",
        level: float = 0.95,
    ) -> BootstrapDifference:
        """The test of a − b in AUC or, given a range as in `Roc.partial_auc`, in partial AUC.

        The statistic is the difference over the standard deviation of its replicates, with a
        normal reference (Robin et al., 2011).
        """
        hypothesis = Hypothesis.checked(alternative, margin)
        measure: Measure = Area()
        if specificity is not None or sensitivity is not None or standardize:
            measure = PartialArea.checked(specificity, sensitivity, standardize)
        paired = self._comparison
        curves = [paired._curves[paired._place(name)]._ranked for name in (a, b)]
        gap = single(self._estimate(curves, measure, method, level))
        test = vars(hypothesis.test(a, b, gap))
        return BootstrapDifference(**test, replicates=gap.replicates, redrawn=gap.redrawn)


@on_data_card
def compare(
    y: Any,
    scores: Any,
    *,
    positive: Any = None,
    direction: Any = "higher",
    sample_weight: Any = None,
    counts: Any = None,
    cluster: Any = None,
    backend: str = "auto",
) -> Comparison:
    """Compare the AUCs of scores of the same rows (DeLong, DeLong and Clarke-Pearson, 1988).

    `scores` is a mapping by name, a frame or a 2-D array. The options are those of `roc`, and
    `direction` may also be a mapping by name.

    >>> y, a = [0, 0, 0, 0, 1, 1, 1, 1], np.array([1, 2, 3, 6, 4, 5, 7, 8])
    >>> test = compare(y, {"a": a, "reversed": -a}).pair("a", "reversed")
    >>> test.difference, round(test.pvalue, 5)
    (0.75, 0.00937)
    """
    check_aligned(y=y, scores=scores, sample_weight=sample_weight, counts=counts, cluster=cluster)
    sample = binary_sample(y, positive, sample_weight, counts, cluster).owned()
    columns = named_columns(scores, "scores", sample.rows)
    if columns is None or len(columns) < 2:
        raise InputError('compare needs two scores or more. Give them as {"name": score, ...}.')
    curves, influences, lowers = [], [], directions(direction, columns)
    checked = {n: as_scores(c, f"score {quoted(n)}", sample.rows) for n, c in columns.items()}
    fingerprint = fingerprint_of_rows(sample, [column.values for column in checked.values()])
    for name, lower in lowers.items():
        ranked = rank(sample, checked.pop(name), lower, backend, comparison=fingerprint)
        assert ranked.sample is not None
        sample = ranked.sample
        auc, influence = ranked.influences()
        curves.append(Roc.of(ranked, auc, columns[name]))
        influences.append(influence)
    aucs = read_only(np.array([curve.auc for curve in curves]))
    covariance, gaps = spreads(sample, influences)
    how = method_name(sample), tuple(lowers.values()), Support.of(sample)
    return Comparison(tuple(columns), aucs, covariance, gaps, *how, tuple(curves))


def compare_unpaired(
    curve_a: Roc,
    curve_b: Roc,
    alternative: str = "two-sided",
    margin: float = 0.0,
    *,
    level: float = 0.95,
) -> Difference:
    """Compare the AUCs of independent samples, by Welch's t as in pROC (Robin et al., 2011).

    >>> from gpudisc import roc
    >>> a, b = roc([0, 0, 1, 1], [1, 3, 2, 4]), roc([0, 0, 1, 1], [1, 4, 2, 3])
    >>> compare_unpaired(a, b).difference
    0.25
    """
    hypothesis = Hypothesis.checked(alternative, margin)
    variance = spread = 0.0
    clusters = []
    for name, curve in ("curve_a", curve_a), ("curve_b", curve_b):
        if not isinstance(curve, Roc):
            raise InputError(f"{name} is of type {type(curve).__name__}. Give the result of roc.")
        ranked = curve._ranking
        clusters.append(ranked.n_clusters)
        units = clusters[-1] or sum(ranked.sizes)
        variance += ranked.variance
        spread += ranked.variance**2 / (units - 1)
    df = variance**2 / spread if spread else math.inf
    method = f"{'Obuchowski' if any(clusters) else 'DeLong'}, unpaired"
    gap = gap_estimate(curve_a.auc - curve_b.auc, variance, level, method, df, sum(clusters))
    return hypothesis.test("a", "b", gap, df)
