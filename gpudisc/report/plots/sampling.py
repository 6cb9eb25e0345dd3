"""A sample of labelled rows that is small enough to draw, and in which no class is rare."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.stretches import each_stretch

MOST_ROWS = 100_000  # enough for smooth histograms
MOST_CELLS = 2**22
POINTS = 2400  # in a scatter plot, where more would only hide each other
FEW_VALUES = 6  # a feature with at most this many is jittered, and is chosen last


def sample_size(width: int) -> int:
    return max(POINTS, min(MOST_ROWS, MOST_CELLS // max(width, 1)))


def balanced_sample(
    codes: np.ndarray, weights: np.ndarray | None, classes: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, shared equally between the classes, and the weight that each stands for.

    Within a class a row's chance follows its weight (Poisson sampling). The draws are seeded.
    """

    def tally(rows: slice) -> np.ndarray:
        if weights is None:
            return np.array([np.bincount(codes[rows], minlength=classes)] * 2)
        parts = weights[rows] > 0, weights[rows]
        return np.array([np.bincount(codes[rows], part, classes) for part in parts])

    counts, totals = sum(each_stretch(tally, len(codes)), np.zeros((2, classes)))
    quota = max(size // max(int(np.count_nonzero(counts)), 1), 1)
    # The weight that one drawn row stands for; none in a class that is kept whole.
    strides = np.where(counts > quota, totals / quota, 0)

    def draw(rows: slice) -> np.ndarray:
        luck = np.random.default_rng([size, rows.start]).random(rows.stop - rows.start)
        luck *= strides.take(codes[rows])
        return rows.start + np.flatnonzero(luck < (1 if weights is None else weights[rows]))

    kept = np.concatenate(each_stretch(draw, len(codes)))
    return kept, np.maximum(1.0 if weights is None else weights[kept], strides[codes[kept]])


@dataclass(frozen=True)
class PlotSample:
    """The sampled rows. A class keeps its place, and so its colour, even if it has none."""

    features: list[str]
    values: np.ndarray  # (rows, features)
    classes: list[Any]
    codes: np.ndarray
    weights: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.classes))

    @cached_property
    def balanced(self) -> np.ndarray:
        """Each row's share of its class's weight, so that a rare class counts as much as others."""
        return self.weights / np.bincount(self.codes, self.weights)[self.codes]

    @cached_property
    def thinned(self) -> "PlotSample":
        """The rows that a scatter plot shows."""
        rows, weights = balanced_sample(self.codes, self.weights, len(self.classes), POINTS)
        return replace(self, values=self.values[rows], codes=self.codes[rows], weights=weights)

    def of_classes(self, classes: list[Any]) -> "PlotSample":
        """The rows of those classes, coded by their places there."""
        if classes == self.classes:
            return self
        places = {label: place for place, label in enumerate(classes)}
        codes = np.array([places.get(label, -1) for label in self.classes])[self.codes]
        kept = codes >= 0
        return PlotSample(
            self.features, self.values[kept], classes, codes[kept], self.weights[kept]
        )

    def shares(self, values: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """(classes, bins): each class's share in each of some equal bins."""
        bins, inside = len(edges) - 1, (values >= edges[0]) & (values < edges[-1])
        places = ((values[inside] - edges[0]) / (edges[-1] - edges[0]) * bins).astype(int)
        cells = self.codes[inside].astype(int) * bins + places.clip(0, bins - 1)
        return np.bincount(cells, self.balanced[inside], len(self.classes) * bins).reshape(-1, bins)

    def choose_features(self, features: Sequence[Any] | None, count: int) -> list[int]:
        """The places of `features`, or else of the `count` that best separate the classes."""
        if features is None:
            return np.argsort(-self.thinned._separations, kind="stable")[:count].tolist()
        if isinstance(features, str) or not np.iterable(features):
            raise InputError(f"features is {quoted(features)}. Give a list of names or places.")
        return [self._place(feature) for feature in features]

    def _place(self, feature: Any) -> int:
        if isinstance(feature, str) and feature in self.features:
            return self.features.index(feature)
        if isinstance(feature, int | np.integer) and 0 <= feature < len(self.features):
            return int(feature)
        raise InputError(
            f"There is no feature {quoted(feature)}. Give one of {listed(self.features)}, "
            "or its place from 0."
        )

    @cached_property
    def _separations(self) -> np.ndarray:
        """The share of each feature's variance in rank that lies between the classes.

        To that, 1 is added if the feature varies at all, and 1 more if it has many values.
        """
        share, separations = self.balanced, np.zeros(len(self.features))
        for place, column in enumerate(self.values.T):
            _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
            if len(counts) > 1:
                ranks = (counts.cumsum() - counts / 2)[levels]
                ranks -= np.average(ranks, weights=share)
                means = np.bincount(self.codes, share * ranks)
                separations[place] = means @ means / (share @ ranks**2) + 1
                separations[place] += len(counts) > FEW_VALUES
        return separations
