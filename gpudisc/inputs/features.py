"""X at the boundary: an array or a frame, checked but not yet read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from gpudisc.errors import InputError, argument, quoted
from gpudisc.inputs.arrays import (
    Array,
    BadRows,
    as_array,
    described,
    is_a,
    namespace,
    on_device,
    refuse_dask,
    to_device_of,
    to_host,
)
from gpudisc.inputs.blocks import BLOCK_CELLS, Design, as_floats, is_block
from gpudisc.inputs.frames import (
    as_one_block,
    declared_levels,
    encode_with_gaps,
    frame_columns,
    is_frame,
    part,
)
from gpudisc.inputs.labels.classes import Labels, encode
from gpudisc.inputs.schema import Schema, check_levels, plain_level
from gpudisc.threads import spans

SLAB_ROWS = 2**21  # rows coded at a time, which bounds the memory for codes and weights
NUMERIC_SLAB_ROWS = 2**24  # the same with no weights or text, when a row takes one byte
PROBE_ROWS = 2**13  # coded first, so that an identifier is refused before every row is hashed


def _always(answer: bool, _: int) -> bool:
    return answer


_NO_GAPS = partial(_always, False)


@dataclass(frozen=True)
class Features:
    """X's columns. A table with text on a GPU has `columns`, whose numbers also form `matrix`."""

    rows: int
    names: tuple[str, ...] | None
    matrix: Array  # all the columns, if they are numbers in one array, or else None
    columns: list[Any]  # otherwise each column; text may be `Labels` already
    text: list[bool]  # for each column, whether it is text
    takes_gaps: Callable[[int], bool] = _NO_GAPS

    @property
    def is_whole(self) -> bool:
        """Whether the rows are one block as they stand."""
        return not self.columns and is_block(self.matrix)

    def sent(self, send: Callable[[Array], Array]) -> "Features":
        """These rows on the GPU to which `send` copies each array. Any text must be coded."""

        def numbers(values: Any, name: str) -> Array:
            values = np.asarray(values)
            plain = values.dtype.kind in "biuf" and values.dtype.isnative and values.itemsize <= 8
            return send(values if plain else as_floats(values, name))

        if on_device(self.matrix):
            return self
        if not self.columns:
            matrix = numbers(self.matrix, "X")
            return replace(self, matrix=matrix if is_block(matrix) else as_floats(matrix, "X"))
        columns = [
            Labels(c.classes, send(c.codes)) if text else numbers(c, f"X's {self._name(place)}")
            for place, (c, text) in enumerate(zip(self.columns, self.text, strict=True))
        ]
        if parts := [c for c in columns if not isinstance(c, Labels)]:
            return self._with(namespace(parts[0]).stack(parts, dtype=np.float64).T, columns)
        return self._with(namespace(columns[0].codes).empty((self.rows, 0)), columns)

    def take(self, rows: Array) -> "Features":
        """The rows with those numbers, and only the levels that they hold. Text must be coded."""

        def part(column: Any) -> Any:
            if isinstance(column, Labels):
                return column.take(rows)
            return np.asarray(column)[rows] if self.matrix is None else None

        rows = to_device_of(self.matrix, rows)
        matrix = None if self.matrix is None else self.matrix[rows]
        return replace(self, rows=len(rows))._with(matrix, list(map(part, self.columns)))

    def select(self, names: Sequence[str] | None) -> "Features":
        """The columns with those names, in that order."""
        if not (names and self.names) or tuple(names) == self.names:
            return self
        places, matrix = list(map(self.names.index, names)), self.matrix
        if matrix is not None:
            numeric = np.cumsum(np.logical_not(self.text)) - 1
            kept = numeric[[j for j in places if not self.text[j]]]
            matrix = matrix[:, to_device_of(matrix, kept)]
        chosen = replace(self, names=tuple(names), text=[self.text[j] for j in places])
        return chosen._with(matrix, [self.columns[j] for j in places if self.columns])

    def _with(self, matrix: Array | None, columns: list[Any]) -> "Features":
        """With those columns, of which any `matrix` supplies the numeric ones."""
        if matrix is not None and any(self.text):
            numbers = iter(matrix.T)
            columns = [c if isinstance(c, Labels) else next(numbers) for c in columns]
        elif matrix is not None:
            columns = []
        return replace(self, matrix=matrix, columns=columns)

    def slabs(self, weights: int = 0, numeric_labels: bool = False) -> list[slice]:
        """The spans of rows to `read` one after another, beside so many columns of weights."""
        if on_device(self.matrix):
            return spans(self.rows, max(self.rows, 1))
        if numeric_labels and not weights and not any(self.text):
            return spans(self.rows, NUMERIC_SLAB_ROWS)
        return spans(self.rows, SLAB_ROWS // (1 + weights + sum(self.text) // 8))

    def read(self, rows: slice) -> Design:
        """Those rows, with an indicator for each level that they hold."""
        length = rows.stop - rows.start
        matrix = None if self.matrix is None else self.matrix[rows]
        if not self.columns:
            return Design(Schema(self.names, (None,) * len(self.text)), length, matrix, [])
        columns = [
            self._levels(place, rows) if self.text[place] else column[rows]
            for place, column in enumerate(self.columns)
        ]
        levels = tuple(
            tuple(c.classes.tolist()) if isinstance(c, Labels) else None for c in columns
        )
        declared = frozenset(
            (name, plain_level(level))
            for name, column, text in zip(self.names or (), self.columns, self.text, strict=False)
            for level in (declared_levels(column) if text else ())
        )
        return Design(Schema(self.names, levels, declared=declared), length, matrix, columns)

    def _levels(self, place: int, rows: slice) -> Labels:
        column, name = self.columns[place], self._name(place)
        if isinstance(column, Labels):
            return Labels(column.classes, column.codes[rows])
        probe = [slice(0, PROBE_ROWS)] if rows.start == 0 and rows.stop > 8 * PROBE_ROWS else []
        code = encode_with_gaps if self.takes_gaps(place) else encode
        for span in (*probe, rows):
            labels = read_part(
                partial(code, name=f"{argument('X')}'s {name}"), column, span, self.rows
            )
            check_levels(len(labels.classes), name)
        return labels

    def _name(self, place: int) -> str:
        return f"column {quoted(self.names[place]) if self.names else place}"

    def refuse_not_finite(self, single: bool = False) -> NoReturn:
        """Find what made a backend's sums NaN or infinite, in double or `single` precision."""
        for fault, remedy, test in (
            ("missing (NaN or null)", "Drop those rows or fill them in.", "isnan"),
            ("infinite", "Drop those rows or cap the values.", "isinf"),
        ):
            counts, firsts = self._find(test)
            if test == "isnan":
                counts *= [not self.takes_gaps(place) for place in range(len(counts))]
            if counts.any():
                found = {
                    f", in {self._name(place)}": (int(firsts[place]), int(counts[place]))
                    for place in counts.nonzero()[0].tolist()
                }
                raise BadRows("X", fault, remedy, found).error()
        if single:
            raise InputError(
                f"{argument('X')} has values so large or so small that single precision overflows. "
                'Rescale the columns that hold them, or score with dtype="float64".'
            )
        raise InputError(
            f"{argument('X')} has values so large that the arithmetic overflows. "
            "Rescale the columns or weights that hold them."
        )

    def _find(self, test: str) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the count of values that pass NumPy's `test`, and the first row."""
        counts, firsts = np.zeros(len(self.text), int), np.full(len(self.text), self.rows)
        groups = [(slice(j, j + 1), c) for j, c in enumerate(self.columns) if not self.text[j]]
        for places, values in groups if self.columns else [(slice(None), self.matrix)]:
            for rows in spans(self.rows, max(1, BLOCK_CELLS // len(counts[places]))):
                block = as_floats(as_array(values[rows], "X"), "X")
                bad = getattr(namespace(block), test)(block).reshape(len(block), -1)
                if bad.any():
                    found, first = to_host(bad.sum(axis=0)), to_host(bad.argmax(axis=0))
                    counts[places] += found
                    first = np.where(found, rows.start + first, self.rows)
                    firsts[places] = np.minimum(firsts[places], first)
        return counts, firsts


def read_part(convert: Callable[..., Any], column: Any, rows: slice, length: int) -> Any:
    """`convert` applied to a span of a column of `length` rows. Errors count rows in the whole."""
    if rows.stop - rows.start == length:
        return convert(column, rows=length)
    try:
        return convert(part(column, rows), rows=rows.stop - rows.start)
    except InputError as error:
        in_part = error
    convert(column, rows=length)
    raise in_part


def as_features(
    X: Any, schema: Schema | None = None, owner: str = "the model", gaps: bool = False
) -> Features:
    """X checked, with the columns of `schema` if one is given. It may have no rows.

    Any column may have `gaps`, or else only those that `schema` allows. `Features` are taken to be
    checked already.
    """
    takes_gaps = schema.takes_gaps if schema and not gaps else partial(_always, gaps)
    if isinstance(X, Features):
        return replace(X, takes_gaps=takes_gaps) if schema or gaps else X
    refuse_dask(X, "X")
    if is_a(X, "numpy.ma", "MaskedArray") and (gaps or (schema and schema.fills_gaps)):
        X = X.astype(float).filled(np.nan)
    features = _from_frame(X, schema, takes_gaps) if is_frame(X) else _from_array(X, takes_gaps)
    found = len(features.text)
    if found == 0:
        raise InputError(
            f"X has 0 feature(s) (shape=({features.rows}, 0)) while a minimum of 1 is required. "
            "Give at least one column."
        )
    if schema and found != len(schema.levels):
        raise InputError(
            f"X has {found} features, but {owner} is expecting {len(schema.levels)} features as "
            "input. Give the columns that it was fitted with, in the same order."
        )
    return features


def _from_frame(X: Any, schema: Schema | None, takes_gaps: Callable[[int], bool]) -> Features:
    rows, names, columns, text = frame_columns(X, schema, takes_gaps)
    matrix = as_one_block(columns) if columns else None
    return Features(rows, names, matrix, columns if matrix is None else [], text, takes_gaps)


def _from_array(X: Any, takes_gaps: Callable[[int], bool]) -> Features:
    if hasattr(X, "toarray"):
        raise InputError("X is sparse, which is not supported. Make it dense with X.toarray().")
    matrix = as_array(X, "X")
    if matrix.ndim == 0:
        hint = ", such as pandas.DataFrame(X), or pandas.DataFrame([X]) for one row"
        raise InputError(
            f"X is {described(X)}. Give a 2-D array or a data frame{hint * isinstance(X, dict)}."
        )
    if matrix.ndim != 2:
        raise InputError(
            f"X has shape {matrix.shape} where (rows, columns) is needed. Reshape your data: "
            "X.reshape(-1, 1) for a single column, or X.reshape(1, -1) for a single row."
        )
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported. Give X's two parts as separate columns.")
    if matrix.dtype.kind not in "biufO":
        raise InputError(
            f"X is an array of {matrix.dtype}, not of numbers. Convert it, or give text as "
            "columns of a data frame."
        )
    if not is_block(matrix) and on_device(matrix):
        matrix = matrix.astype(np.float64)
    return Features(len(matrix), None, matrix, [], [False] * matrix.shape[1], takes_gaps)
