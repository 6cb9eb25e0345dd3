"""The indices on offer, and the options of a search, checked."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted

GAUSSIAN = ("fisher", "t", "sammon", "mahalanobis", "kullback", "bhattacharyya")
POOLED = GAUSSIAN[:3]  # which need no class's own covariance
ROBUST = ("median", "huber")
PAIRWISE = ("collision", "overlap", "repulsion")
TUPLEWISE = ("range", "ball")
INDICES = (*PAIRWISE, *TUPLEWISE, *ROBUST, *GAUSSIAN)
JOINT = ("overlap", "repulsion")
SEARCHES = ("stepwise", "frame")

MOST_CLASSES = 100  # but for Fisher's index, the work grows with the pairs of classes
MOST_PROTOTYPES = 4096
USUAL_PROTOTYPES = 32


@dataclass(frozen=True)
class Options:
    """The options of `ProjectionPursuit`, less `rng` and `backend`."""

    index: str = "overlap"
    n_components: int = 2
    resolution: float = 0.5
    penalty: Any = None
    search: str = "stepwise"
    prototypes: int | None = None

    def __post_init__(self) -> None:
        _check_choice("index", self.index, INDICES)
        _check_choice("search", self.search, SEARCHES)
        _check_count("n_components", self.n_components)
        if not _is(self.resolution, Real) or not 1e-100 <= self.resolution <= 1e100:
            raise InputError(
                f"resolution is {self.resolution!r}. Give a positive number (1e-100 to 1e100), "
                "such as 0.5."
            )
        if self.prototypes is not None:
            _check_count("prototypes", self.prototypes)
            self._require("prototypes", PAIRWISE)
        if self.penalty is not None:
            self._require("penalty", PAIRWISE)
        if self.search == "frame":
            self._require('search="frame"', JOINT)

    def _require(self, option: str, takers: tuple[str, ...]) -> None:
        if self.index not in takers:
            raise InputError(
                f'The index "{self.index}" does not take {option}; only {listed(takers)} do. '
                "Leave it out, or choose one of those."
            )

    def check_classes(self, classes: np.ndarray) -> None:
        """Refuse a number of classes that the index cannot take."""
        count, labels = len(classes), listed(classes.tolist())
        if count < 2:
            raise InputError(f"y has only one class, {labels}. Give rows of two or more classes.")
        if self.index == "fisher":
            return
        if count > 2 and self.index in ROBUST + GAUSSIAN:
            raise InputError(
                f'The index "{self.index}" compares two classes, and y has {count:,} ({labels}). '
                'Merge them into two, or choose "overlap" or "fisher".'
            )
        if count > MOST_CLASSES:
            raise InputError(
                f'y has {count:,} classes, and the index "{self.index}" takes at most '
                f"{MOST_CLASSES}. Merge rare classes; if y is a measurement, cut it into bands."
            )

    def penalties(self, classes: np.ndarray) -> np.ndarray | None:
        """The penalty as a (K, K) matrix with zeros on its diagonal."""
        if self.penalty is None:
            return None
        k = len(classes)
        remedy = (
            f"Give a {k} × {k} matrix of costs, zero or more and not all zero, in the order "
            f"{listed(classes.tolist())}."
        )
        try:
            penalty = np.array(self.penalty, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"penalty is not a matrix of numbers. {remedy}") from error
        if penalty.shape != (k, k):
            raise InputError(f"penalty has shape {penalty.shape}. {remedy}")
        np.fill_diagonal(penalty, 0)
        for i, j in np.argwhere(~np.isfinite(penalty) | (penalty < 0))[:1]:
            raise InputError(f"penalty[{i}, {j}] is {penalty[i, j]}. {remedy}")
        if not penalty.any():
            raise InputError(f"penalty is zero for every pair of classes. {remedy}")
        return penalty

    def centres(self, sizes: np.ndarray) -> int | None:
        """The most prototypes for a class, or None to use the rows themselves."""
        if self.prototypes is None:
            return USUAL_PROTOTYPES if self.index == "repulsion" else None
        if self.prototypes >= sizes.max():
            return None
        if self.prototypes > MOST_PROTOTYPES:
            raise InputError(
                f"prototypes is {self.prototypes:,}. Ask for at most {MOST_PROTOTYPES:,}, or for "
                f"{sizes.max():,}, the size of the largest class, to use every row."
            )
        return int(self.prototypes)


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"There is no {name} {quoted(value)}. The choices are {listed(choices, len(choices))}."
        )


def _check_count(name: str, value: Any) -> None:
    if not _is(value, Integral) or value < 1:
        raise InputError(f"{name} is {value!r}. Give a whole number from 1 up.")
