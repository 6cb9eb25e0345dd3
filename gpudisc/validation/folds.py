"""Dealing rows into folds, and shuffling labels within them.

The labels stay where they live, and every backend gets the same folds and shuffles.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpudisc.backends.shared.draws import words
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import occurrences, totals_by

MOST_COPIES = 16  # of a row on average, up to which copies are dealt or drawn one by one
MOST_DEALT = 10**9  # copies in a class that NumPy can deal exactly; more fall independently
MOST_SHUFFLED = 10**8  # copies whose labels can be shuffled one by one


@dataclass(frozen=True)
class Folds:
    """The fold of each *entry* in each of R repeats.

    An entry is a row or, where a row that stands for several is split, its copies in one fold.
    """

    count: int
    codes: Array  # (R, N), from 0
    rows: Array | None = None  # (N,): the row of each entry, if they are not simply the rows
    counts: Array | None = None  # (R, N) float64

    def of_entries(self, values: Array) -> Array:
        """A value for each row as one for each entry."""
        return values if self.rows is None else values[self.rows]

    def beside(self, other: Array) -> "Folds":
        """These folds where `other` lives. What the repeats share is copied once."""

        def moved(values: Array | None) -> Array | None:
            if values is None or values.strides[0]:
                return to_device_of(other, values)
            return repeated(to_device_of(other, values[0]), len(values))

        return Folds(
            self.count, moved(self.codes), to_device_of(other, self.rows), moved(self.counts)
        )


def deal_folds(
    labels: Array,
    clusters: Array | None,
    counts: Array | None,
    count: int,
    repeats: int,
    rng: np.random.Generator,
) -> Folds:
    """Random folds, each with its share of each class, that keep clusters whole."""
    xp = namespace(labels)
    deal = partial(_deal, count, rng, clusters is not None)
    if clusters is not None:
        # A cluster goes with the rarest class that it holds.
        rarity = to_host(xp.bincount(labels)).argsort(kind="stable").argsort().astype(np.int32)
        strata = xp.full(int(clusters.max()) + 1, len(rarity), np.int32)
        np.minimum.at(strata, clusters, to_device_of(labels, rarity)[labels])
        codes = xp.stack([deal(strata)[clusters] for _ in range(repeats)])
        return Folds(count, codes, None, repeated(counts, repeats))
    if counts is None:
        return Folds(count, xp.stack([deal(labels) for _ in range(repeats)]))
    # Holding out all the copies of a row together would turn each model against its test rows.
    if counts.sum() <= MOST_COPIES * len(counts):
        first, cells = _copies(counts), len(counts) * count
        strata = labels[first]
        first *= count
        each = [occurrences(first + deal(strata), cells) for _ in range(repeats)]
    else:
        given = to_host(labels), to_host(counts), count, rng
        each = [to_device_of(labels, _split(*given).ravel()) for _ in range(repeats)]
    shares = xp.stack(each)
    filled = xp.flatnonzero(shares.any(axis=0))
    rows = filled // count
    codes = (filled - rows * count).astype(np.min_scalar_type(count))
    return Folds(count, repeated(codes, repeats), rows, shares.take(filled, axis=1).astype(float))


def repeated(values: Array | None, repeats: int) -> Any:
    if values is None:
        return None
    return namespace(values).broadcast_to(values, (repeats, len(values)))


def _copies(counts: Array) -> Array:
    """Each row's number, once for each of its copies."""
    return namespace(counts).arange(len(counts)).repeat(counts.astype(np.int64))


def _shuffled(groups: Array, keys: Array) -> Array:
    """For each key, the units in the order of their groups, and at random within each.

    That is one sort of words that hold a unit's group, random bits and its number.
    """
    numbers, width = namespace(groups).arange(len(groups)), int(groups.max()).bit_length()
    mask = np.uint64(2 ** len(groups).bit_length() - 1)
    packed = words(keys[:, None], numbers)
    packed >>= np.uint64(width + 1)
    packed &= ~mask
    packed |= numbers.view(np.uint64)
    packed |= groups.astype(np.uint64) << np.uint64(63 - width)
    packed.sort(axis=1)
    packed &= mask
    return packed.view(np.int64)


def _deal(count: int, rng: np.random.Generator, carry: bool, strata: Array) -> Array:
    """Folds dealt in turn within each stratum, then shuffled.

    Users record a seed to get their split again, so its draws must not change. The last fold is
    served last, so that a class of under `count` rows stays in training. With `carry`, each stratum
    starts where the one before it stopped.
    """
    xp, hands, turn = namespace(strata), [], 0
    for size in to_host(totals_by(strata, None, int(strata.max()) + 1)).tolist():
        hands.append(np.tile(np.arange(count), size // count + 2)[turn : turn + size])
        rng.shuffle(hands[-1])
        turn = (turn + size) % count if carry else 0
    folds = xp.empty(len(strata), np.min_scalar_type(count))
    dealt = np.concatenate(hands, dtype=folds.dtype, casting="unsafe")
    folds[xp.argsort(strata, kind="stable")] = to_device_of(folds, dealt)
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
            hand = rng.multivariate_hypergeometric(left, -(-left.sum() // (count - fold)))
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

    groups: Array  # of each unit: only units of one group change places
    units: Array | None = None  # of each entry, if the units are whole clusters
    leaders: Array | None = None  # an entry of each of those

    @classmethod
    def of(cls, labels: Array, folds: Folds, clusters: Array | None) -> "Shuffles":
        """`labels` and `clusters` are those of the entries."""
        xp, fold = namespace(labels), folds.codes[0]
        if clusters is None:
            return cls(fold)
        _, leaders, units = xp.unique(clusters, return_index=True, return_inverse=True)
        if (labels != labels[leaders][units]).any():
            return cls(xp.unique(units * folds.count + fold, return_inverse=True)[1])
        if (fold != fold[leaders][units]).any():
            raise InputError(
                "folds divides a cluster, so the labels of whole clusters cannot be shuffled "
                "within folds. Give all the rows of a cluster one fold."
            )
        return cls(fold[leaders], units, leaders)

    @cached_property
    def _order(self) -> Array:
        return namespace(self.groups).argsort(self.groups, kind="stable")

    def donors(self, keys: np.ndarray) -> Array:
        """(permutations, entries)."""
        shuffled = _shuffled(self.groups, to_device_of(self.groups, keys))
        donors = namespace(shuffled).empty_like(shuffled)
        donors[:, self._order] = shuffled
        return donors if self.leaders is None else self.leaders[donors][:, self.units]


def one_by_one(folds: Folds, counted: Array, seed: int) -> Folds:
    """The folds with an entry for each copy of each row that is `counted`."""
    xp = namespace(counted)
    rows = folds.of_entries(xp.arange(len(counted)))
    if folds.counts is None:
        kept = xp.flatnonzero(counted[rows])
        if len(kept) == len(rows):
            return folds
        return replace(folds, codes=folds.codes.take(kept, axis=1), rows=rows[kept])
    copies = folds.counts * counted[rows]
    if (total := int(copies[0].sum())) > MOST_SHUFFLED:
        raise InputError(
            f"counts add up to {total:,}, and the labels of at most {MOST_SHUFFLED:,} "
            "rows can be shuffled. Leave permutations out."
        )
    codes = xp.stack([own[_copies(n)] for own, n in zip(folds.codes, copies, strict=True)])
    rows = rows[_copies(copies[0])]
    if folds.rows is not None:  # which copy of a row goes to which fold is new in each repeat
        donors = Shuffles(rows).donors(replicate_keys(seed ^ 1, range(len(codes))))
        codes = xp.take_along_axis(codes, donors, 1)
    return Folds(folds.count, codes, rows)
