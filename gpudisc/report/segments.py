"""The segments of `gpudisc roc --by`: their table, and each one as a `Group`."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpudisc.metrics.estimates import quietly
from gpudisc.metrics.roc.delong import auc_estimate
from gpudisc.metrics.roc.table import RocTable
from gpudisc.report.findings import Assessment, Group
from gpudisc.results import label_text

MOST_DETAILED = 1000  # segments whose tests, decisions and bootstrap a page or JSON has in full
MOST_PRINTED = 60  # likewise for a terminal
END_SEGMENTS = 10  # shown at either end of a list that is too long


@dataclass(frozen=True)
class SegmentFindings:
    """Every segment's AUCs, and for some of them more than the table holds."""

    table: RocTable
    lower: Collection[str]
    rows: np.ndarray  # (segments, 2): the negative and the positive rows, with their counts
    detailed: Mapping[int, Group]  # by place

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def unassessed(self) -> np.ndarray:
        """The places of the segments that have no AUC."""
        return np.isnan(self.table["auc"][:: len(self.table.scores)]).nonzero()[0]

    def shown(self, most: int) -> Sequence[int]:
        """Every place, or only the two ends if there are more than `most`."""
        places = range(len(self))
        return places if len(places) <= most else [*places[:END_SEGMENTS], *places[-END_SEGMENTS:]]

    def name(self, place: int) -> str:
        """A segment's keys. Of several, any that holds a comma or a quote is quoted."""
        keys = [label_text(values[place]) for values in self.table._keys.values()]
        if len(keys) == 1:
            return keys[0]
        return ", ".join(
            json.dumps(key, ensure_ascii=False) if "," in key or '"' in key else key for key in keys
        )

    def group(self, place: int) -> Group:
        """A segment's assessments, or why it has none."""
        if place in self.detailed:
            return self.detailed[place]
        negatives, positives = self.rows[place].tolist()
        rows, scores = negatives + positives, self.table.scores
        aucs = [self.table._estimate(place * len(scores) + k) for k in range(len(scores))]
        if math.isnan(aucs[0].value):
            why = "It lacks one class." if 0 in (negatives, positives) else "A class has no weight."
            return Group(rows=rows, positives=positives, failures=dict.fromkeys(scores, why))
        assessments = []
        with quietly():
            for name, auc in zip(scores, aucs, strict=True):
                textbook = auc_estimate(
                    auc.value, auc.se**2, auc.level, method=self.table._textbook
                )
                lower = name in self.lower
                assessments.append(Assessment(name=name, auc=auc, delong_auc=textbook, lower=lower))
        return Group(rows=rows, positives=positives, assessments=tuple(assessments))
