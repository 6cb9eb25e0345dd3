"""The block iterator: arrays and frames as blocks of numbers, which is all a backend sees."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from gpudisc.errors import InputError, argument, listed
from gpudisc.inputs.arrays import Array, is_a, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MISSING, RARE, Schema, plain_level
from gpudisc.threads import parallel_map, spans

Sum = TypeVar("Sum")

BLOCK_CELLS = 2**18  # 2 MB: still in cache when the backend reads it
RUNS = 8  # of consecutive blocks, summed in parallel. Fixed, so that no sum depends on the threads
WIDE_BLOCK_CELLS = 2**21  # for one block at a time, when a large model makes each call costly
DEVICE_BLOCK_CELLS = 2**25  # for a filled copy of rows on a device
PROBE_ROWS = 2**11  # searched for gaps before a pass
FILL_ROWS = 2**6  # whose median fills a column's gaps until its mean is known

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
class Filled:
    """A block with gaps, read as its filled columns and then an indicator for each `marked` one."""

    values: Array
    fills: np.ndarray  # for each column; NaN leaves a gap in place, for the backend to refuse
    marked: np.ndarray  # int64, in order

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values), len(self.fills) + len(self.marked)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Array:
        """Those rows as an ordinary block."""
        values, xp, d = self.values[rows], namespace(self.values), len(self.fills)
        by_rows = abs(values.strides[0]) > abs(values.strides[1])  # turning them round is slow
        block = xp.empty((len(values), self.shape[1]), order="C" if by_rows else "F")
        gaps = xp.isnan(values)
        block[:, :d] = xp.where(gaps, to_device_of(values, self.fills), values)
        block[:, d:] = gaps if len(self.marked) == d else gaps[:, to_device_of(values, self.marked)]
        return block


@dataclass(frozen=True)
class Design:
    """Rows whose text is coded, from which blocks with the features of `schema` are made.

    A table with text on a GPU has `columns`, whose numbers also form `matrix`.
    """

    schema: Schema
    rows: int
    matrix: Array  # all the columns, if they are numbers in one array, or else None
    columns: list[Any]  # otherwise each column: numbers, or `Labels` for text
    lazy: bool = False  # whether blocks with gaps are left as `Filled`

    def under(self, schema: Schema, any_level: bool = False) -> "Design":
        """The same rows with a fitted model's features. `any_level` accepts those it never met."""
        if schema.names and self.schema.names and schema.names != self.schema.names:
            return self._reordered(schema.names).under(schema, any_level)
        if not (schema.has_text or self.schema.has_text):
            return Design(schema, self.rows, self.matrix, self.columns)
        columns = list(self.columns or to_host(self.matrix).T)
        for place, (seen, known) in enumerate(zip(self.schema.levels, schema.levels, strict=True)):
            if (seen is None) != (known is None):
                columns[place] = self._retyped(place, columns[place], schema)
            elif seen and known and not (any_level or schema.lenient):
                _check_levels(seen, schema, place)
        return Design(schema, self.rows, self.matrix if self.columns else None, columns)

    def _retyped(self, place: int, column: Any, schema: Schema) -> Any:
        """A column of the wrong type, which is accepted only where gaps hide its true one."""
        if isinstance(column, Labels):
            if self.schema.levels[place] == (MISSING,) or (place, None) in schema.omitted:
                return np.where(column.classes == MISSING, np.nan, 0)[column.codes]
        elif schema.takes_gaps(place) and (
            schema.levels[place] == (MISSING,) or np.isnan(np.asarray(column, float)).all()
        ):
            return Labels(np.array([MISSING]), np.zeros(self.rows, np.uint8))
        now, then = ("text", "numbers") if isinstance(column, Labels) else ("numbers", "text")
        raise InputError(
            f"{argument('X')} has {now} in {self.schema.column(place)}, where the model was fitted "
            f"with {then}. Give a data frame whose columns have the types that they had in fitting."
        )

    def with_gaps(self, weights: Array | None, quick: bool = False) -> "Design":
        """These rows, with each numeric column's gaps marked, and filled by a value of its own.

        A `quick` search looks at a sample, so it may miss columns or mark some that have no gaps.
        """
        columns, places = self.schema.numeric
        step = 1 if self.matrix is None else -(-self.rows // PROBE_ROWS)
        rows = slice(0, min(self.rows, step * PROBE_ROWS), step)
        sample = to_host(self._unfilled(rows))[:, places]
        gapped = np.isnan(sample).any(axis=0)
        if quick and 2 * gapped.sum() > len(gapped):
            gapped[:] = True  # which costs less than a pass that fails on a column with rarer gaps
        elif not quick and len(sample) < self.rows:
            gapped = np.isnan(self.fold_blocks(_column_totals, 0)[places])
        if not gapped.any():
            return self
        sample = sample if weights is None else sample[to_host(weights[rows]) > 0]
        fills = _middle_values(sample[:: max(1, len(sample) // FILL_ROWS)])
        if np.isnan(fills[gapped]).any():
            found = self.fold_blocks(lambda block, rows: _middles(block, rows, weights), 0)
            fills = _middle_values(np.array(found))[places]
        every = np.zeros(len(self.schema.levels))
        every[columns] = np.where(np.isnan(fills), 0, fills)
        gaps = tuple(columns[gapped].tolist())
        return replace(self, schema=replace(self.schema, gaps=gaps, fills=tuple(every.tolist())))

    def take(self, rows: np.ndarray) -> "Design":
        """The rows with those numbers, which keep all the levels."""
        if not self.columns:
            return replace(
                self, rows=len(rows), matrix=self.matrix[to_device_of(self.matrix, rows)]
            )
        columns = [
            Labels(c.classes, c.codes[rows]) if isinstance(c, Labels) else self._numbers(j, rows)
            for j, c in enumerate(self.columns)
        ]
        return replace(self, rows=len(rows), columns=columns)

    def for_backend(self, backend: Any) -> "Design":
        """These rows, with their gaps left for `backend` to fill as it reads, if it can."""
        if not (self.schema.fills_gaps and getattr(backend, "reads_gaps", False)):
            return self
        return replace(self, lazy=self._filling[2] is None and not on_device(self.matrix))

    def _reordered(self, names: tuple[str, ...]) -> "Design":
        order = [(self.schema.names or ()).index(name) for name in names]
        columns = self.columns or list(self.matrix.T)
        schema = replace(
            self.schema, names=names, levels=tuple(self.schema.levels[j] for j in order)
        )
        return Design(schema, self.rows, None, [columns[j] for j in order])

    def block(self, rows: slice | np.ndarray) -> Array:
        """The features of a span of rows, or of the rows with those numbers."""
        if not self.schema.fills_gaps:
            return self._unfilled(rows)
        fills, marked, kept = self._filling
        filled = Filled(self._unfilled(rows), fills, marked)
        if self.lazy:
            return filled
        return filled[:] if kept is None else filled[:][:, to_device_of(filled.values, kept)]

    @cached_property
    def _stored(self) -> Schema:
        """The features of the rows before they are filled, among which is every numeric column."""
        schema = self.schema
        if not schema.gaps:
            return schema
        omitted = frozenset(key for key in schema.omitted if key[1] is not None)
        return replace(schema, gaps=(), omitted=omitted)

    @cached_property
    def _filling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The fills and marks of `Filled`, and which of its columns to keep, unless it is all."""
        schema, keys, gaps = self.schema, self._stored.keys, set(self.schema.gaps)
        fills = [schema.fills[j] if schema.lenient or j in gaps else np.nan for j, _ in keys]
        marked = [
            place
            for place, (j, _) in enumerate(keys)
            if j in gaps and (j, MISSING) not in schema.omitted
        ]
        kept = np.flatnonzero([key not in schema.omitted for key in keys] + [True] * len(marked))
        is_all = len(kept) == len(keys) + len(marked)
        return np.array(fills, float), np.array(marked, np.int64), None if is_all else kept

    def _unfilled(self, rows: slice | np.ndarray) -> Array:
        rows = rows if isinstance(rows, slice) else to_device_of(self.matrix, rows)
        if not self.columns:
            block = self.matrix[rows]
            return block if is_block(block) else as_floats(block, "X")
        length = len(range(self.rows)[rows] if isinstance(rows, slice) else rows)
        features = namespace(self.matrix).empty((self._stored.width, length))
        if self.matrix is None:
            for place, row in zip(*self._stored.numeric, strict=True):
                features[row] = self._numbers(place, rows)
        elif self.matrix.shape[1]:
            features[to_device_of(features, self._stored.numeric[1])] = self.matrix[rows].T
        for codes, table, first, wanted in self._lookups:
            found = codes[rows] if table is None else table.take(codes[rows])
            features[first : first + len(wanted)] = found == wanted[:, None]
        return features.T

    def _numbers(self, place: int, rows: slice | np.ndarray) -> np.ndarray:
        column = self.columns[place]
        values = np.asarray(column[rows]) if isinstance(rows, slice) else np.asarray(column)[rows]
        if values.dtype.kind in "biuf":
            return values
        return as_floats(values, f"X's {self.schema.column(place)}")

    @cached_property
    def _lookups(self) -> list[tuple[Array, Array | None, int, Array]]:
        """Each text column's codes, any recoding, its first feature and each feature's code."""
        lookups = []
        for place, known in self._stored.indicators.items():
            if features := sorted(set(known.values()) - {-1}):
                column, other = self.columns[place], known.get(RARE, -1)
                table = [known.get(plain_level(level), other) for level in column.classes.tolist()]
                code = {feature: k for k, feature in enumerate(table)}
                wanted = [code.get(feature, -1) for feature in features]
                # The levels that share a feature all take the code of the last of them.
                shared = np.array([code[f] for f in table], np.int16) if RARE in known else None
                here = partial(to_device_of, column.codes)
                lookups.append(
                    (column.codes, here(shared), features[0], here(np.array(wanted, np.int16)))
                )
        return lookups

    @property
    def is_whole(self) -> bool:
        """Whether the rows are one block as they stand."""
        is_plain = self.lazy or not self.schema.fills_gaps
        return is_plain and not self.columns and is_block(self.matrix)

    @property
    def typical(self) -> Array:
        """An array of the blocks' type, where they live, for choosing a backend."""
        return self.matrix if self.is_whole or on_device(self.matrix) else _CONVERTED

    def fill(
        self, result: Array, function: Callable[[Array, slice], Array], values: int, cells: int
    ) -> None:
        """Set `result[rows] = function(block, rows)` over the blocks.

        The function works on `values` numbers for each row, with a model of `cells` numbers.
        """

        def store(block: Array, rows: slice) -> None:
            result[rows] = function(block, rows)

        self.fold_values(store, values, cells)

    def fold_values(self, function: Callable[[Array, slice], Sum], values: int, cells: int) -> Sum:
        """The sum of `function(block, rows)` over the blocks that `fill` would take."""
        width = values if self.is_whole else max(values, self.schema.width)
        return self._each(function, width, cells)

    def fold(self, function: Callable[[Array, slice], Sum], cells: int) -> Sum:
        """The sum of `function(block, rows)` over the blocks; each sum holds `cells` numbers."""
        if self.is_whole:
            return function(self.block(rows := slice(0, self.rows)), rows)
        return self.fold_blocks(function, cells)

    def fold_blocks(self, function: Callable[[Array, slice], Sum], cells: int) -> Sum:
        """As `fold`, for a function that does not cut a whole array up by itself."""
        return self._each(function, (self._stored if self.lazy else self.schema).width, cells)

    def _each(self, function: Callable[[Array, slice], Any], width: int, cells: int) -> Any:
        wide = cells > BLOCK_CELLS // 4
        step = max(64, (WIDE_BLOCK_CELLS if wide else BLOCK_CELLS) // max(width, 4))
        if device := on_device(self.matrix):
            step = self.rows if self.is_whole else max(64, DEVICE_BLOCK_CELLS // width)
        pieces = spans(self.rows, step)
        n_runs = 1 if wide or device else min(RUNS, len(pieces))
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


@np.errstate(over="ignore", invalid="ignore")
def _column_totals(block: Array, _: slice) -> np.ndarray:
    return to_host(namespace(block).ones(len(block), block.dtype) @ block)


def _middle_values(block: Array) -> np.ndarray:
    """A median of each column that is one of its numbers, or NaN if it has none."""
    if not len(block):
        return np.full(block.shape[1], np.nan)
    xp = namespace(block)
    ordered = xp.sort(block, axis=0)  # which puts NaN last
    middles = ordered[(ordered == ordered).sum(axis=0) // 2, xp.arange(block.shape[1])]
    return to_host(middles).astype(float)


def _middles(block: Array, rows: slice, weights: Array | None) -> list[np.ndarray]:
    kept = slice(None) if weights is None else to_device_of(block, weights[rows] > 0)
    return [_middle_values(block[kept])]


def _check_levels(seen: tuple[Any, ...], schema: Schema, place: int) -> None:
    known, name = schema.indicators[place], schema.column_names[place]
    unseen = [level for level in seen if plain_level(level) not in known]
    if unseen := [level for level in unseen if (name, plain_level(level)) not in schema.declared]:
        error = InputError(
            f"{argument('X')} has {listed(unseen)} in {schema.column(place)}, not seen in fitting, "
            f"where its levels were {listed(schema.levels[place] or ())}. Drop or recode those "
            "rows, or fit again with them."
        )
        vars(error)["unseen_level"] = "a rare level" if RARE in known else "the first level"
        raise error
