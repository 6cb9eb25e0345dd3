"""Ranked scores, and what follows from them. In every pair the negative class comes first."""

from dataclasses import dataclass

import numpy as np

from gpudisc.inputs.arrays import Array, to_device_of
from gpudisc.inputs.cards import on_own_card


@on_own_card
@dataclass(frozen=True)
class Ordering:
    """Each class's scores from the lowest rank to the highest; ties are in any order."""

    keys: tuple[Array, Array]  # in the encoding of the backend that ranked them; only it reads them
    rows: tuple[Array, Array] | None  # the row that each key came from, int32 or int64
    dtype: np.dtype  # of the scores
    reverse: bool  # whether low scores rank high


@dataclass(frozen=True)
class CumulativeCounts:
    """The G distinct scores from the highest rank down, with the rows at or above each."""

    scores: Array  # (G,) in their own type
    negatives: Array  # (G,) int64, cumulative
    positives: Array  # (G,) int64, cumulative


@dataclass(frozen=True)
class ClassPlacements:
    """One class's placements u: for each row, the other class's weight below it, ties half.

    A row that stands for c rows of sampling weight w has weight c·w and square q = c·w².
    """

    count: float  # Σ c over rows of positive weight
    weight: float  # Σ c w
    square: float  # Σ q
    mean: float  # Σ q u / Σ q, or 0 for no rows
    scatter: float  # Σ q (u − mean)²

    def joined(self, upper: "ClassPlacements", lift: float) -> "ClassPlacements":
        """With the rows of `upper`, whose placements all rise by `lift`."""
        square = self.square + upper.square
        share = upper.square / square if square else 0.0
        gap = upper.mean + lift - self.mean
        return ClassPlacements(
            self.count + upper.count,
            self.weight + upper.weight,
            square,
            self.mean + gap * share,
            self.scatter + upper.scatter + gap * gap * self.square * share,
        )


@dataclass(frozen=True)
class PlacementSums:
    """All that the AUC and DeLong's variance need."""

    negative: ClassPlacements
    positive: ClassPlacements
    wins: float  # the weight of pairs in which the positive ranks higher, ties counting half

    @classmethod
    def of_rows(
        cls, negatives: int, positives: int, wins: float, scatters: tuple[float, float]
    ) -> "PlacementSums":
        """For unweighted rows, given each class's scatter about its mean placement."""
        losses = negatives * positives - wins
        return cls(
            ClassPlacements(
                negatives, negatives, negatives, losses / max(negatives, 1), scatters[0]
            ),
            ClassPlacements(positives, positives, positives, wins / max(positives, 1), scatters[1]),
            wins,
        )

    def below(self, upper: "PlacementSums") -> "PlacementSums":
        """With the rows of `upper`, which all rank strictly higher than these."""
        return PlacementSums(
            self.negative.joined(upper.negative, self.positive.weight),
            self.positive.joined(upper.positive, self.negative.weight),
            self.wins + upper.wins + upper.positive.weight * self.negative.weight,
        )


def sorted_weights(ordering: Ordering, weights: Array) -> tuple[Array, Array]:
    """The rows' weights in the order of each class's keys."""
    assert ordering.rows is not None
    weights = to_device_of(ordering.rows[0], weights)
    return weights[ordering.rows[0]], weights[ordering.rows[1]]
