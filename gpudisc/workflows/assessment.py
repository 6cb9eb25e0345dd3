"""Scores of the same rows, assessed and compared. `evaluate` and `roc` share this."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from gpudisc import __version__
from gpudisc.backends.compiling import foresee
from gpudisc.errors import InputError, keyword
from gpudisc.inputs.arrays import Array, to_host
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.comparison.compare import compare, standalone
from gpudisc.metrics.comparison.differences import PairedAucs
from gpudisc.metrics.estimates import normal_cdf, normal_quantile, quietly
from gpudisc.metrics.roc.curve import roc
from gpudisc.report.findings import Assessment, Findings, Group, Setting
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import IntervalOptions

DEFAULT_REPLICATES = 2000
# On many rows the bootstrap would be most of the work. Its interval is narrow there, so fewer
# replicates give its ends to the same number of decimals.
_FEWEST_REPLICATES = 200
_DRAWS = 300_000_000  # rows × replicates

_RATES = "accuracy", "sensitivity", "specificity", "ppv", "npv"


def replicates_for(asked: int | None, rows: int, journal: Journal) -> int:
    """The number of replicates to draw: those `asked` for, or a default that suits the rows."""
    if asked == 1:
        raise InputError(
            f"{keyword('bootstrap')} is 1, which gives no interval. Give 0, or about 2000."
        )
    if asked is not None:
        return asked
    replicates = min(max(_DRAWS // rows // 100 * 100, _FEWEST_REPLICATES), DEFAULT_REPLICATES)
    if replicates < DEFAULT_REPLICATES:
        journal.note(
            f"On so many rows the bootstrap has {replicates:,} replicates; "
            f"{keyword('bootstrap', DEFAULT_REPLICATES)} gives the usual number."
        )
    return replicates


def _allowing_for_refits(level: float, one: Assessment) -> float:
    """The level at which a rate's interval is as much wider as refitting made the AUC's."""
    if not one.auc.se > one.delong_auc.se > 0:
        return level
    z = normal_quantile(level) * one.auc.se / one.delong_auc.se
    return min(2 * normal_cdf(z) - 1, 1 - 1e-15)


@dataclass(frozen=True)
class Assessor:
    """Gives scores their intervals and tests, with the options of one job."""

    options: IntervalOptions
    replicates: int
    journal: Journal
    executor: Any = None  # of the bootstrap
    subject: str = ""  # what its warnings are about, such as a segment

    def assess(
        self,
        y: Array,
        scores: Mapping[str, Array],
        data: Dataset,
        lower: Collection[str] = (),
        paired: bool = True,
        over_folds: PairedAucs | None = None,
    ) -> Group:
        """Each score's AUC with its intervals and, if `paired`, the tests between them.

        For cross-validated scores those come from `over_folds`.
        """
        how: dict[str, Any] = data.weighting | {"backend": self.options.backend}
        level = self.options.level
        direction: Any = {name: "lower" if name in lower else "higher" for name in scores}
        together: Any = over_folds
        foresee(self.options.backend, "resample", len(y) * len(scores) * self.replicates)
        with self.journal.step("AUC and DeLong", self.subject):
            if paired and len(scores) > 1 and over_folds is None:
                together = compare(y, scores, direction=direction, **how)
                curves = {name: standalone(curve) for name, curve in together.curves.items()}
            else:
                curves = {n: roc(y, s, direction=direction[n], **how) for n, s in scores.items()}
            found = []
            for name, curve in curves.items():
                auc = together.auc(name, level=level) if together else curve.interval(level=level)
                with quietly():  # the default interval gave the warnings that matter
                    textbook = partial(together.auc, name) if together else curve.delong
                    delong = textbook("auc", level=level)
                # The user's rows were on the host, so the curve's arrays are to be there too.
                curve = replace(curve, _like=np.empty(0))
                one = Assessment(name=name, auc=auc, curve=curve, scores=to_host(scores[name]))
                found.append(replace(one, delong_auc=delong, lower=name in lower))
            names = list(combinations(scores, 2)) if paired else []
            pairs = {(a, b): together.pair(a, b, level=level) for a, b in names}
            with quietly():
                pvalues = {pair: together.pair(*pair, method="delong").pvalue for pair in names}
            joint = together.pvalue if len(pairs) > 1 else None
        return Group(
            rows=data.size(),
            positives=data.size(y),
            clusters=data.count_clusters() or None,
            assessments=tuple(map(self._bootstrapped, found)),
            pairs=pairs,
            delong_pvalues=pvalues,
            joint_pvalue=joint,
        )

    def _bootstrapped(self, assessment: Assessment) -> Assessment:
        if not self.replicates:
            return assessment
        with self.journal.step("bootstrap", self.subject) as advance:
            bootstrap = assessment.curve.bootstrap(
                self.replicates,
                rng=self.options.seed,
                executor=self.executor,
                progress=lambda done, total: advance(done / total),
            )
            estimate = bootstrap.auc(level=self.options.level)
        return replace(assessment, bootstrap=bootstrap, bootstrap_auc=estimate)

    def with_decisions(
        self, assessment: Assessment, confusion: Confusion, **fields: Any
    ) -> Assessment:
        """The assessment with a confusion table, and the intervals of its main rates."""
        with self.journal.step("confusion", self.subject), quietly():  # NaN shows in the tables
            level, seed = self.options.level, self.options.seed
            raised = _allowing_for_refits(level, assessment)
            rates = {
                name: replace(confusion.interval(name, raised, rng=seed), level=level)
                for name in _RATES
            }
        return replace(assessment, confusion=confusion, rates=rates, **fields)

    def findings(
        self, data: Dataset, backends: Collection[str], setting: dict[str, Any], **fields: Any
    ) -> Findings:
        """The job's result. This adds its options and its journal to `setting` and `fields`."""
        options, journal = self.options, self.journal
        used: Any = {"level": options.level, "replicates": self.replicates, "seed": options.seed}
        used |= setting | {"version": __version__, "backend": " and ".join(sorted(backends))}
        fields |= {"backend": options.backend, "notes": tuple(journal.notes)}
        return Findings(setting=Setting(**used), seconds=journal.seconds, **vars(data), **fields)
