"""Which rows train a model and which test it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from gpudisc.cli.dataset import Dataset
from gpudisc.errors import InputError, quoted
from gpudisc.tables.parsing.columns import Kind
from gpudisc.tables.parsing.dates import from_value_up
from gpudisc.tables.rows import Rows
from gpudisc.tables.table import Table

_MONTH_AND_YEAR = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")  # 01.2024 is later than 12.2023


@dataclass(frozen=True)
class Split:
    """With neither `held` nor `folds`, every row both trains and tests."""

    words: str
    held: np.ndarray | None = None  # a mask of the test rows
    folds: np.ndarray | None = None  # each row's fold, from 0

    @property
    def in_sample(self) -> bool:
        return self.held is None and self.folds is None


IN_SAMPLE = Split("the training rows themselves, so the figures are optimistic")


def quarter(data: Dataset, seed: int) -> tuple[Dataset, Split]:
    """A random quarter of each class held out."""
    data, folds = _dealt(data, 4, seed)
    if data.clusters is not None and data.clusters.max() < 7:  # under two would be held out
        raise InputError(
            f"There are too few clusters ({data.clusters.max() + 1}) to hold out a quarter of "
            "them. Give --folds or --in-sample."
        )
    return data, Split(f"a held-out quarter{_manner(data)}", held=folds == 3)


def cross_validation(data: Dataset, count: int, seed: int) -> tuple[Dataset, Split]:
    """`count` random folds, each with its share of each class."""
    data, folds = _dealt(data, count, seed)
    classes, codes = data.labels.classes.tolist(), data.labels.codes
    cells = folds.astype(np.int64) * len(classes) + codes
    sizes = np.bincount(cells, minlength=count * len(classes)).reshape(count, -1)
    if not sizes.all():
        raise InputError(
            f"Class {quoted(classes[sizes.min(axis=0).argmin()])} has too few "
            f"{'rows' if data.clusters is None else 'clusters'} to be in each of {count} folds. "
            "Give fewer --folds, or --in-sample."
        )
    return data, Split(f"{count} folds{_manner(data)}", folds=folds)


def _manner(data: Dataset) -> str:
    return ", stratified by class" + ", in whole clusters" * (data.clusters is not None)


def _dealt(data: Dataset, count: int, seed: int) -> tuple[Dataset, np.ndarray]:
    """Each row's fold. A row that stands for several becomes one row in each of their folds."""
    rng, codes = np.random.default_rng(seed), data.labels.codes
    if data.clusters is not None:
        # A cluster goes with the rarest class that it holds.
        rarity = np.bincount(codes).argsort(kind="stable").argsort()
        strata = np.full(int(data.clusters.max()) + 1, len(rarity))
        np.minimum.at(strata, data.clusters, rarity[codes])
        return data, _deal(strata, count, rng, carry=True)[data.clusters]
    if data.counts is None:
        return data, _deal(codes, count, rng)
    if not data.counts.any():
        raise InputError("Every count is zero. Give --counts another column.")
    shares = rng.multinomial(data.counts.astype(np.int64), np.full(count, 1 / count))
    rows, folds = shares.nonzero()
    return replace(data.take(rows), counts=shares[rows, folds].astype(float)), folds


def _deal(
    strata: np.ndarray, count: int, rng: np.random.Generator, carry: bool = False
) -> np.ndarray:
    """Folds dealt in turn within each stratum, then shuffled.

    The last fold is served last, so that a class of under `count` rows stays in training. With
    `carry`, each stratum starts where the one before it stopped.
    """
    folds, turn = np.empty(len(strata), np.uint8), 0
    for stratum, size in enumerate(np.bincount(strata)):
        hand = np.tile(np.arange(count, dtype=np.uint8), size // count + 2)[turn : turn + size]
        rng.shuffle(hand)
        folds[strata == stratum] = hand
        turn = (turn + size) % count if carry else 0
    return folds


@dataclass(frozen=True)
class Boundary:
    """`--test-from COL=VALUE`."""

    column: str
    typed: str
    value: float | str  # a number, as the column would store it, if the column holds numbers

    @classmethod
    def parse(cls, text: str, table: Table) -> "Boundary":
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not (name and value):
            raise InputError(f"--test-from is {quoted(text)}. Give COL=VALUE, as in Year=2005.")
        column = table.find(name.rstrip(">"))
        is_number = table.kind(column) in (Kind.NUMBER, Kind.SERIAL, Kind.DAY_NUMBER)
        if not is_number or all(map(_MONTH_AND_YEAR.fullmatch, table.sample(column) or [""])):
            return cls(column, value, value)
        with suppress(ValueError):
            return cls(
                column, value, int(value)
            )  # a time in nanoseconds has more digits than a float
        try:
            return cls(column, value, table.as_stored(column, float(value)))
        except ValueError:
            raise InputError(
                f"Column {quoted(column)} holds numbers, and {quoted(value)} is not one. "
                "Give --test-from a number."
            ) from None

    @property
    def is_number(self) -> bool:
        return not isinstance(self.value, str)

    def split(self, rows: Rows) -> Split:
        shown = self.typed
        if self.is_number:
            held = rows.numbers[self.column] >= self.value
        else:
            labels = rows.labels[self.column]
            later = from_value_up(labels.classes.tolist(), shown)
            if later is None:
                raise InputError(
                    f"--test-from cannot tell the order of {quoted(shown)} and values such as "
                    f"{quoted(labels.classes[0])}. Write them, in column {quoted(self.column)} "
                    "and in the option, as numbers or as dates such as 2024-01-31; or put "
                    "the test rows in a file of their own, and give --test."
                )
            held = later[labels.codes]
        if held.all() or not held.any():
            raise InputError(
                f"{'Every' if held.any() else 'No'} row has {quoted(self.column)} from {shown} up. "
                "Give --test-from a value that leaves rows on both sides."
            )
        return Split(f"the rows with {self.column} from {shown} up", held=held)
