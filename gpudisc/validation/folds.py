"""Dealing rows into folds, and shuffling labels within them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.shared.draws import words
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, namespace

MOST_DEALT = 10**9  # copies in a class that NumPy can deal exactly; more fall independently
MOST_SHUFFLED = 10**8  # copies whose labels can be shuffled one by one


@dataclass(frozen=True)
class Folds:
    """The fold of each *entry* in each of R repeats.

    An entry is a row or, where a row that stands for several is split, its copies in one fold.
    """

    count: int
    codes: np.ndarray  # (R, N), from 0
    rows: np.ndarray | None = None  # (N,): the row of each entry, if they are not simply the rows
    counts: np.ndarray | None = None  # (R, N) float64

    def of_entries(self, values: np.ndarray) -> np.ndarray:
        """A value for each row as one for each entry."""
        return values if self.rows is None else values[self.rows]


def deal_folds(
    labels: np.ndarray,
    clusters: np.ndarray | None,
    counts: np.ndarray | None,
    count: int,
    repeats: int,
    rng: np.random.Generator,
) -> Folds:
    """Random folds, each with its share of each class, that keep clusters whole."""
    if clusters is not None:
        # A cluster goes with the rarest class that it holds.
        rarity = np.bincount(labels).argsort(kind="stable").argsort()
        strata = np.full(int(clusters.max()) + 1, len(rarity))
        np.minimum.at(strata, clusters, rarity[labels])
        codes = np.stack([_deal(strata, count, rng, True)[clusters] for _ in range(repeats)])
        return Folds(count, codes, None, repeated(counts, repeats))
    if counts is None:
        return Folds(count, np.stack([_deal(labels, count, rng, False) for _ in range(repeats)]))
    # Holding out all the copies of a row together would turn each model against its test rows.
    shares = np.stack([_split(labels, counts, count, rng) for _ in range(repeats)])
    rows, codes = np.nonzero(shares.any(axis=0))
    return Folds(count, repeated(codes, repeats), rows, shares[:, rows, codes].astype(float))


def repeated(values: np.ndarray | None, repeats: int) -> Any:
    return None if values is None else np.broadcast_to(values, (repeats, len(values)))


def _deal(strata: np.ndarray, count: int, rng: np.random.Generator, carry: bool) -> np.ndarray:
    """Folds dealt in turn within each stratum, then shuffled.

    The last fold is served last, so that a class of under `count` rows stays in training. With
    `carry`, each stratum starts where the one before it stopped.
    """
    folds, turn = np.empty(len(strata), np.min_scalar_type(count)), 0
    for stratum in range(int(strata.max()) + 1):
        members = np.flatnonzero(strata == stratum)
        hand = np.tile(np.arange(count), len(members) // count + 2)[turn : turn + len(members)]
        rng.shuffle(hand)
        folds[members] = hand
        turn = (turn + len(members)) % count if carry else 0
    return folds


def _split(
    labels: np.ndarray, counts: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(rows, folds): the copies of each row in each fold, as if they had been dealt one by one."""
    shares = np.zeros((len(labels), count), np.int64)
    for label in range(int(labels.max()) + 1):
        members = np.flatnonzero(labels == label)
        left = counts[members].astype(np.int64)
        if left.sum() >= MOST_DEALT:
            shares[members] = rng.multinomial(left, np.full(count, 1 / count))
            continue
        for fold in range(count):
            method: Any = "count" if left.sum() < 8 * len(left) else "marginals"  # the quicker
            size = -(-left.sum() // (count - fold))
            hand = rng.multivariate_hypergeometric(left, size, method=method)
            shares[members, fold], left = hand, left - hand
    return shares


def replicate_keys(seed: int, numbers: range) -> np.ndarray:
    """The random stream of each replicate or permutation, which depends on its number alone."""
    return words(words(np.uint64(seed), np.arange(1, 2)), np.arange(numbers.start, numbers.stop))


@dataclass(frozen=True)
class Shuffles:
    """Permutations under which the labels are exchangeable if X says nothing about them.

    Each entry takes the label of a *donor*, and with it the donor's folds, so that every repeat
    stays stratified. The donor is always in the same fold of the first repeat.
    """

    groups: np.ndarray  # of each unit: only units of one group change places
    units: np.ndarray | None = None  # of each entry, if the units are whole clusters
    leaders: np.ndarray | None = None  # an entry of each of those

    @classmethod
    def of(cls, labels: np.ndarray, folds: Folds, clusters: np.ndarray | None) -> "Shuffles":
        """`labels` and `clusters` are those of the entries."""
        fold = folds.codes[0]
        if clusters is None:
            return cls(fold)
        _, leaders, units = np.unique(clusters, return_index=True, return_inverse=True)
        if (labels != labels[leaders][units]).any():
            return cls(np.unique(units * folds.count + fold, return_inverse=True)[1])
        if (fold != fold[leaders][units]).any():
            raise InputError(
                "folds divides a cluster, so the labels of whole clusters cannot be shuffled "
                "within folds. Give all the rows of a cluster one fold."
            )
        return cls(fold[leaders], units, leaders)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The units by group; words of each one's group and place; and the group's bits."""
        order, width = self.groups.argsort(kind="stable"), int(self.groups.max()).bit_length()
        groups = self.groups[order].astype(np.uint64) << np.uint64(63 - width)
        return order, groups | np.arange(len(order), dtype=np.uint64), width

    def donors(self, keys: Array, here: Callable[[Any], Array] = np.asarray) -> Array:
        """(permutations, entries), by sorting words of the group, random bits and the place.

        `here` puts a host array where `keys` is.
        """
        xp, (order, fixed, width) = namespace(keys), self._sorted
        order, mask = here(order), np.uint64(2 ** len(order).bit_length() - 1)
        packed = words(keys[:, None], xp.arange(len(order))) >> np.uint64(width + 1) & ~mask
        packed |= here(fixed)
        packed.sort(axis=1)
        donors = xp.empty(packed.shape, np.int64)
        donors[:, order] = order[(packed & mask).view(np.int64)]
        return donors if self.leaders is None else here(self.leaders)[donors][:, here(self.units)]


def one_by_one(folds: Folds, counted: np.ndarray, seed: int) -> Folds:
    """The folds with an entry for each copy of each row that is `counted`."""
    rows = folds.of_entries(np.arange(len(counted)))
    if folds.counts is None:
        kept = counted[rows]
        return folds if kept.all() else replace(folds, codes=folds.codes[:, kept], rows=rows[kept])
    copies = (folds.counts * counted[rows]).astype(np.int64)
    if copies[0].sum() > MOST_SHUFFLED:
        raise InputError(
            f"counts add up to {copies[0].sum():,}, and the labels of at most {MOST_SHUFFLED:,} "
            "rows can be shuffled. Leave permutations out."
        )
    codes = np.stack([own.repeat(n) for own, n in zip(folds.codes, copies, strict=True)])
    rows = rows.repeat(copies[0])
    if folds.rows is not None:  # which copy of a row goes to which fold is new in each repeat
        donors = Shuffles(rows).donors(replicate_keys(seed ^ 1, range(len(codes))))
        codes = np.take_along_axis(codes, donors, axis=1)
    return Folds(folds.count, codes, rows)
