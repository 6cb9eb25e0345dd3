"""The report's summary of each feature: exact figures from all rows, and a sketch from a sample."""

from typing import Any, NamedTuple

import numpy as np

from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MISSING
from gpudisc.inputs.stretches import each_stretch
from gpudisc.report.findings import Findings
from gpudisc.report.plots.sampling import PlotSample, balanced_sample
from gpudisc.report.plots.style import limits

MOST_CLASSES = 7  # that get a column each, which is the number of colours
MOST_LEVELS = 8  # of a text feature, the commonest
MOST_SKETCHES = 200
SKETCH_ROWS = 6000
SKETCH_BINS = 20
SKETCH_HEIGHT = 20


class FeatureSummary(NamedTuple):
    """A numeric feature has `figures` and perhaps a `sketch`. A text feature has `levels`.

    The gaps of a numeric feature are its one level, and are left out of its figures.
    """

    name: str
    figures: list[float]  # least, greatest, standard deviation, mean, and each class's mean
    sketch: list[str]  # for each class, the points of its histogram's outline
    levels: list[tuple[Any, list[float]]]  # the share of all rows, and of each class
    level_count: int = 0


def shown_classes(findings: Findings) -> list[Any]:
    classes = findings.labels.classes.tolist()
    return classes if len(classes) <= MOST_CLASSES else []


@np.errstate(all="ignore")  # a score may be infinite, and a class may have no weight
def summarise_features(findings: Findings) -> list[FeatureSummary]:
    """Every feature's summary, with the weights applied."""
    weights, classes = findings.row_weights, shown_classes(findings)
    codes = findings.labels.codes if classes else np.zeros(len(findings.labels.codes), np.uint8)
    groups = max(len(classes), 1)
    numbers = {n: c for n, c in findings.columns.items() if not isinstance(c, Labels)}
    figures = dict(zip(numbers, _figures([*numbers.values()], codes, groups, weights), strict=True))
    rows, stands_for = balanced_sample(codes, weights, groups, SKETCH_ROWS)
    sample = PlotSample([], np.empty((len(rows), 0)), classes or [None], codes[rows], stands_for)
    features = []
    for place, (name, column) in enumerate(findings.columns.items()):
        if isinstance(column, Labels):
            levels = _levels(column, codes, groups, weights, 1 + len(classes))
            features.append(FeatureSummary(name, [], [], levels, len(column.classes)))
            continue
        own, levels = figures[name], []
        if np.isnan(own[0]):  # the least value, which a gap makes NaN
            gaps = np.isnan(column)
            marks = Labels(np.array([None, MISSING], object), gaps.view(np.uint8))
            found = _levels(marks, codes, groups, weights, 1 + len(classes))
            levels = [one for one in found if one[0] is MISSING]
            if not gaps.all():
                known = None if weights is None else weights[~gaps]
                (own,) = _figures([column[~gaps]], codes[~gaps], groups, known)
        sketch = _sketch(sample, column[rows].astype(float)) if place < MOST_SKETCHES else []
        features.append(FeatureSummary(name, own[: 4 + len(classes)], sketch, levels))
    return features


def _figures(
    columns: list[np.ndarray], codes: np.ndarray, groups: int, weights: np.ndarray | None
) -> list[list[float]]:
    if not columns:
        return []
    # Sums about one of the values keep the precision that sums of squares lose on large means.
    first = 0 if weights is None else int(weights.argmax())
    shifts = np.nan_to_num([float(column[first]) for column in columns], posinf=0, neginf=0)

    @np.errstate(all="ignore")
    def part(span: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kept = slice(None) if weights is None or weights[span].all() else weights[span] > 0
        own = 1.0 if weights is None else weights[span][kept]
        members = (codes[span][kept] == np.arange(groups)[:, None]) * own
        sums, ends = np.empty((len(columns), groups + 1)), np.empty((len(columns), 2))
        for place, column in enumerate(columns):
            values = column[span][kept].astype(float, copy=False)
            ends[place] = values.min(initial=np.inf), values.max(initial=-np.inf)
            values = values - shifts[place]
            sums[place, :groups] = np.einsum("kn,n->k", members, values)
            sums[place, groups] = np.einsum(
                "n,n", values, values if weights is None else values * own
            )
        return np.append(members.sum(axis=1), members.shape[1]), sums, ends

    totals, sums, ends = map(np.array, zip(*each_stretch(part, len(codes)), strict=True))
    (*class_weights, rows), sums = totals.sum(axis=0), sums.sum(axis=0)
    weight = sum(class_weights)
    mean, size = sums[:, :groups].sum(axis=1) / weight, max(weight, rows)
    variance = np.maximum(sums[:, groups] / weight - mean**2, 0) * size / (size - 1)
    means = shifts[:, None] + np.column_stack([mean, sums[:, :groups] / class_weights])
    least, greatest = ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)
    return np.column_stack([least, greatest, np.sqrt(variance), means]).tolist()


def _levels(
    column: Labels, codes: np.ndarray, groups: int, weights: np.ndarray | None, width: int
) -> list[tuple[Any, list[float]]]:
    def part(rows: slice) -> np.ndarray:
        cells = column.codes[rows].astype(np.intp) * groups + codes[rows]
        own = None if weights is None else weights[rows]
        return np.bincount(cells, own, len(column.classes) * groups)

    table = np.sum(each_stretch(part, len(codes)), axis=0).reshape(-1, groups)
    table = np.column_stack([table.sum(axis=1), table])
    shown = np.argsort(-table[:, 0], kind="stable")[:MOST_LEVELS]
    shares = table[shown] / table.sum(axis=0)
    return list(zip(column.classes[shown].tolist(), shares[:, :width].tolist(), strict=True))


def _sketch(sample: PlotSample, values: np.ndarray) -> list[str]:
    shares = sample.shares(values, np.linspace(*limits(values, sample.balanced), SKETCH_BINS + 1))
    heights = np.pad((SKETCH_HEIGHT * shares / (shares.max() or 1)).repeat(2, 1), ((0, 0), (1, 1)))
    across = np.arange(SKETCH_BINS + 1).repeat(2).tolist()
    return [
        " ".join(f"{x},{SKETCH_HEIGHT - y:.3g}" for x, y in zip(across, line, strict=True))
        for line in heights.round(1).tolist()
    ]
