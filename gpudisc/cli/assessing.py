"""Scores of the same rows, assessed and compared. `evaluate` and `roc` share this."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from gpudisc.cli.dataset import Dataset
from gpudisc.cli.terminal import Journal
from gpudisc.errors import InputError
from gpudisc.metrics.classification.confusion import Confusion
from gpudisc.metrics.comparison.compare import compare
from gpudisc.metrics.comparison.folds import fold_aucs
from gpudisc.metrics.estimates import quietly
from gpudisc.metrics.roc.curve import roc
from gpudisc.report.findings import Assessment, Group

DEFAULT_REPLICATES = 2000
# On many rows the bootstrap would be most of the work. Its interval is narrow there, so that fewer
# replicates place it to as many decimals.
_FEWEST_REPLICATES = 200
_DRAWS = 300_000_000  # rows × replicates

_RATES = "accuracy", "sensitivity", "specificity", "ppv", "npv"


def replicates_for(asked: int | None, rows: int, journal: Journal) -> int:
    """The number of replicates that `--bootstrap` stands for."""
    if asked == 1:
        raise InputError("--bootstrap is 1, which gives no interval. Give 0, or about 2000.")
    if asked is not None:
        return asked
    replicates = min(max(_DRAWS // rows // 100 * 100, _FEWEST_REPLICATES), DEFAULT_REPLICATES)
    if replicates < DEFAULT_REPLICATES:
        journal.note(
            f"On so many rows the bootstrap has {replicates:,} replicates; "
            f"--bootstrap {DEFAULT_REPLICATES} gives the usual number."
        )
    return replicates


def is_positive(data: Dataset, positive: Any) -> np.ndarray:
    """Which rows are of the positive class."""
    classes = data.labels.classes.tolist()
    return data.labels.codes == (classes.index(positive) if positive in classes else -1)


@dataclass(frozen=True)
class Assessor:
    """The options of the intervals."""

    replicates: int
    level: float
    seed: int
    backend: str
    journal: Journal
    executor: Any = None  # of the bootstrap

    def rank(
        self,
        y: np.ndarray,
        scores: Mapping[str, np.ndarray],
        data: Dataset,
        lower: Collection[str] = (),
        paired: bool = True,
        folds: np.ndarray | None = None,
    ) -> Group:
        """Each score's AUC with its intervals and, if `paired`, the tests between them."""
        how = data.weighting | {"backend": self.backend}
        direction = {name: "lower" if name in lower else "higher" for name in scores}
        together: Any = None
        with self.journal.step("AUC and DeLong"):
            if paired and len(scores) > 1 and folds is None:
                together = compare(y, scores, direction=direction, **how)
                curves = together.curves
            else:
                curves = {n: roc(y, s, direction=direction[n], **how) for n, s in scores.items()}
            if folds is not None:
                together = fold_aucs(y, scores, folds, **how)
            aucs = {
                name: together.auc(name, level=self.level)
                if together
                else curves[name].delong(level=self.level)
                for name in scores
            }
            names = list(combinations(scores, 2)) if together else []
            pairs = {(a, b): together.pair(a, b, level=self.level) for a, b in names}
            joint = together.pvalue if len(pairs) > 1 else None
        assessments = [
            Assessment(name=n, auc=aucs[n], curve=curves[n], scores=scores[n], lower=n in lower)
            for n in scores
        ]
        return Group(
            rows=data.size(),
            positives=data.size(y),
            assessments=tuple(map(self._bootstrapped, assessments)),
            pairs=pairs,
            joint_pvalue=joint,
        )

    def _bootstrapped(self, assessment: Assessment) -> Assessment:
        if not self.replicates:
            return assessment
        with self.journal.step("bootstrap") as advance:
            bootstrap = assessment.curve.bootstrap(
                self.replicates,
                rng=self.seed,
                executor=self.executor,
                progress=lambda done, total: advance(done / total),
            )
            estimate = bootstrap.auc(level=self.level)
        return replace(assessment, bootstrap=bootstrap, bootstrap_auc=estimate)

    def deciding(self, assessment: Assessment, confusion: Confusion, **fields: Any) -> Assessment:
        """The assessment with a confusion table, and the intervals of its main rates."""
        with self.journal.step("confusion"), quietly():  # the tables say what is undefined
            rates = {name: confusion.interval(name, self.level, rng=self.seed) for name in _RATES}
        return replace(assessment, confusion=confusion, rates=rates, **fields)
