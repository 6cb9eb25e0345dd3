"""The block iterator: arrays and frames as blocks of numbers, which is all a backend sees."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gpudisc.errors import InputError, argument, listed
from gpudisc.inputs.arrays import Array, is_a, on_device, to_device_of
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import Schema, plain_level
from gpudisc.threads import parallel_map, spans

Sum = TypeVar("Sum")

BLOCK_CELLS = 2**18  # 2 MB: still in cache when the backend reads it
RUNS = 8  # of consecutive blocks, summed in parallel. Fixed, so that no sum depends on the threads
WIDE_BLOCK_CELLS = 2**21  # for one block at a time, when a large model makes each call costly

_CONVERTED = np.empty((0, 0))


class NotNumeric(InputError, TypeError):
    """Also a TypeError, which is what scikit-learn raises for such a value."""


def total(parts: Iterable[Any]) -> Any:
    """The parts added in order, passing over None, which stands for no rows."""
    result = None
    for part in parts:
        if part is not None:
            result = part if result is None else result + part
    return result


def is_block(matrix: Array) -> bool:
    """Whether a backend can read `matrix` as it is."""
    return matrix.dtype in (np.float64, np.float32) and getattr(matrix.flags, "aligned", True)


@dataclass(frozen=True)
class Design:
    """Rows whose text is coded, from which blocks with the features of `schema` are made."""

    schema: Schema
    rows: int
    matrix: Array | None  # all the columns, if they are numbers in one array
    columns: list[Any]  # otherwise each column: numbers, or `Labels` for text

    def under(self, schema: Schema, unseen_as_baseline: bool = False) -> "Design":
        """The same rows with a fitted model's features."""
        if schema.names and self.schema.names and schema.names != self.schema.names:
            return self._reordered(schema.names).under(schema, unseen_as_baseline)
        if schema.has_text or self.schema.has_text:
            for column, (seen, known) in enumerate(
                zip(self.schema.levels, schema.levels, strict=True)
            ):
                if seen and schema.declared and schema.names:
                    name = schema.names[column]
                    seen = tuple(v for v in seen if (name, plain_level(v)) not in schema.declared)
                _check_column(seen, known, self.schema.column(column), unseen_as_baseline)
        return Design(schema, self.rows, self.matrix, self.columns)

    def _reordered(self, names: tuple[str, ...]) -> "Design":
        order = [(self.schema.names or ()).index(name) for name in names]
        columns = self.columns if self.matrix is None else list(self.matrix.T)
        schema = replace(
            self.schema, names=names, levels=tuple(self.schema.levels[j] for j in order)
        )
        return Design(schema, self.rows, None, [columns[j] for j in order])

    def block(self, rows: slice | np.ndarray) -> Array:
        """The features of a span of rows, or of the rows with those numbers."""
        if self.matrix is not None:
            block = self.matrix[
                rows if isinstance(rows, slice) else to_device_of(self.matrix, rows)
            ]
            return block if is_block(block) else as_floats(block, "X")
        length = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        features, start = np.empty((self.schema.width, length)), 0
        for place, column in enumerate(self.columns):
            if isinstance(column, Labels):
                wanted = self._codes_of_indicators(place)
                features[start : start + len(wanted)] = column.codes[rows] == wanted[:, None]
                start += len(wanted)
            else:
                features[start] = self._numbers(place, rows)
                start += 1
        return features.T

    def _numbers(self, place: int, rows: slice | np.ndarray) -> np.ndarray:
        column = self.columns[place]
        values = np.asarray(column[rows]) if isinstance(rows, slice) else np.asarray(column)[rows]
        if values.dtype.kind in "biuf":
            return values
        return as_floats(values, f"X's {self.schema.column(place)}")

    def _codes_of_indicators(self, place: int) -> np.ndarray:
        code = {
            plain_level(level): k for k, level in enumerate(self.columns[place].classes.tolist())
        }
        levels = (self.schema.levels[place] or ())[self.schema.baseline :]
        return np.array([code.get(plain_level(level), -1) for level in levels], np.int16)

    @property
    def is_whole(self) -> bool:
        """Whether the rows are one block as they stand."""
        return self.matrix is not None and is_block(self.matrix)

    @property
    def typical(self) -> Array:
        """An array of the blocks' type, where they live, for choosing a backend."""
        return self.matrix if self.is_whole else _CONVERTED

    def fill(
        self, result: Array, function: Callable[[Array, slice], Array], values: int, cells: int
    ) -> None:
        """Set `result[rows] = function(block, rows)` over the blocks.

        The function works on `values` numbers for each row, with a model of `cells` numbers.
        """

        def store(block: Array, rows: slice) -> None:
            result[rows] = function(block, rows)

        self._each(store, values if self.is_whole else max(values, self.schema.width), cells)

    def fold(self, function: Callable[[Array, slice], Sum], cells: int) -> Sum:
        """The sum of `function(block, rows)` over the blocks; each sum holds `cells` numbers."""
        if self.is_whole:
            return function(self.matrix, slice(0, self.rows))
        return self.fold_blocks(function, cells)

    def fold_blocks(self, function: Callable[[Array, slice], Sum], cells: int) -> Sum:
        """As `fold`, for a function that does not cut a whole array up by itself."""
        return self._each(function, self.schema.width, cells)

    def _each(self, function: Callable[[Array, slice], Any], width: int, cells: int) -> Any:
        wide = cells > BLOCK_CELLS // 4
        step = max(64, (WIDE_BLOCK_CELLS if wide else BLOCK_CELLS) // max(width, 4))
        pieces = spans(self.rows, self.rows if on_device(self.matrix) else step)
        n_runs = 1 if wide else min(RUNS, len(pieces))
        runs = [
            pieces[len(pieces) * j // n_runs : len(pieces) * (j + 1) // n_runs]
            for j in range(n_runs)
        ]

        def run_through(run: list[slice]) -> Any:
            return total(function(self.block(rows), rows) for rows in run)

        return total(parallel_map(run_through, runs))


def as_floats(values: Array, name: str) -> Array:
    """Numbers of any type as float64, with NaN for the missing ones."""
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        absent = (is_a(item, "pandas.api.typing", "NAType") for item in values.flat)
        if (nulls := np.fromiter(absent, np.bool_, values.size)).any():
            return as_floats(np.where(nulls.reshape(values.shape), None, values), name)
        raise NotNumeric(
            f"{name} holds a value that is not a number ({error}). "
            "Correct it, or give text as a text column of a data frame."
        ) from error


def _check_column(seen: Any, known: Any, column: str, unseen_as_baseline: bool) -> None:
    if (seen is None) != (known is None):
        now, then = ("numbers", "text") if seen is None else ("text", "numbers")
        raise InputError(
            f"{argument('X')} has {now} in {column}, where the model was fitted with {then}. "
            "Give a data frame whose columns have the types that they had in fitting."
        )
    if seen is None or unseen_as_baseline:
        return
    plain = set(map(plain_level, known))
    if unseen := [level for level in seen if plain_level(level) not in plain]:
        raise InputError(
            f"{argument('X')} has {listed(unseen)} in {column}, not seen in fitting, where its "
            f"levels were {listed(known)}. Drop or recode those rows, or fit again with them."
        )
