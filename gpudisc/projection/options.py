"""The indices on offer, and the options of a search, checked."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from gpudisc.errors import InputError, argument, listed
from gpudisc.inputs.arrays import is_a
from gpudisc.inputs.options import is_number, one_of, whole

Pairwise: TypeAlias = Literal["collision", "overlap", "repulsion"]
Gaussian: TypeAlias = Literal["fisher", "t", "sammon", "mahalanobis", "kullback", "bhattacharyya"]
IndexName: TypeAlias = Literal[Pairwise, "range", "ball", "median", "huber", Gaussian]

INDICES, PAIRWISE, GAUSSIAN = get_args(IndexName), get_args(Pairwise), get_args(Gaussian)
POOLED = ("fisher", "t", "sammon")  # these need only the pooled covariance
ROBUST = ("median", "huber")
TUPLEWISE = ("range", "ball")
JOINT = ("overlap", "repulsion")
SEARCHES = ("stepwise", "frame")

MOST_CLASSES = 100  # but for Fisher's index, the work grows with the pairs of classes
MOST_PROTOTYPES = 4096
USUAL_PROTOTYPES = 32


@dataclass(frozen=True)
class SearchOptions:
    """The options of `ProjectionPursuit`, less `rng` and `backend`."""

    index: str = "overlap"
    n_components: int = 2
    resolution: float = 0.5
    penalty: Any = None
    search: str = "stepwise"
    prototypes: int | None = None

    def __post_init__(self) -> None:
        one_of(self.index, "index", INDICES)
        one_of(self.search, "search", SEARCHES)
        whole(self.n_components, "n_components", 1)
        if not is_number(self.resolution, 1e-100, 1e100):
            raise InputError(
                f"{argument('resolution')} is {self.resolution!r}. Give a positive number (1e-100 "
                "to 1e100), such as 0.5."
            )
        if self.prototypes is not None:
            whole(self.prototypes, "prototypes", 1)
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
            raise InputError(
                f"{argument('y')} has only one class, {labels}. Give rows of two or more classes."
            )
        if self.index == "fisher":
            return
        if count > 2 and self.index in ROBUST + GAUSSIAN:
            raise InputError(
                f'The index "{self.index}" compares two classes, and {argument("y")} has '
                f'{count:,} ({labels}). Merge them into two, or choose "overlap" or "fisher".'
            )
        if count > MOST_CLASSES:
            raise InputError(
                f'{argument("y")} has {count:,} classes, and the index "{self.index}" takes at '
                f"most {MOST_CLASSES}. Merge rare classes; if {argument('y')} is a measurement, "
                "cut it into bands."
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
            penalty = np.array(_by_label(self.penalty, classes.tolist()), dtype=float)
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
                f"{argument('prototypes')} is {self.prototypes:,}. Ask for at most "
                f"{MOST_PROTOTYPES:,}, or for {sizes.max():,}, the size of the largest class, to "
                "use every row."
            )
        return int(self.prototypes)


def _by_label(penalty: Any, labels: list[Any]) -> Any:
    """A pandas frame with each axis that bears the classes' labels put in their order."""
    if is_a(penalty, "pandas", "DataFrame"):
        for axis, names in enumerate(penalty.axes):
            if len(names) == len(labels) and set(names) == set(labels):
                penalty = penalty.reindex(labels, axis=axis)
    return penalty
