"""Any number of scores of the same rows, as a few matrices that a backend can rank."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpudisc.errors import quoted
from gpudisc.inputs.arrays import Array, as_array, is_a, namespace, refuse_missing, to_device_of
from gpudisc.inputs.frames import is_frame
from gpudisc.inputs.scores import as_scores, named_columns, ranked_type
from gpudisc.threads import spans

BATCH_CELLS = 2**24  # scores at a time, which bounds the memory for their copies and placements
DEVICE_BATCH_CELLS = 2**26
WORKING_CELLS = 2**22  # likewise for a chain of array operations, of which so many fill a card
SHORTEST = 2**11  # vectors count as this long, so that a batch's Gram matrix fits that bound too
LONG = 2**17  # rows from which a column on the host is worth a call of its own, and is not copied


@dataclass(frozen=True)
class ScoreColumns:
    """Named scores. NaN is left for the backend, which finds it for free."""

    names: Sequence[Any]
    columns: Array | list[Array]  # a (scores, rows) matrix, or vectors of any types
    argument: str  # what messages call a column, before its name; alone, if `single`
    single: bool = False
    matrices: list[tuple[np.ndarray, Array]] | None = None  # the `batches`, once they are kept

    @classmethod
    def of(cls, value: Any, argument: str, rows: int, each: str = "score") -> "ScoreColumns":
        """From one score, a mapping, a frame or a 2-D array."""
        if (whole := _as_one_matrix(value, argument, rows)) is not None:
            return cls(*whole, each)
        named = named_columns(value, argument, rows)
        if named is None:
            return cls([each], [as_scores(value, argument, rows).values], argument, single=True)
        return cls.of_named(named, rows, each)

    @classmethod
    def of_named(cls, named: Mapping[Any, Any], rows: int, each: str = "score") -> "ScoreColumns":
        checked = (
            as_scores(c, f"{each} {quoted(n)}", rows, batched=True) for n, c in named.items()
        )
        return cls(list(named), [scores.values for scores in checked], each)

    def batches(self) -> Iterator[tuple[np.ndarray, Array]]:
        """Matrices of shape (scores, rows), each after the places of its scores among `names`."""
        if self.matrices is not None:
            yield from self.matrices
            return
        kinds: dict[Any, list[int]] = {}
        if isinstance(self.columns, list):
            for place, column in enumerate(self.columns):
                kinds.setdefault((type(column), column.dtype), []).append(place)
        for places in map(np.array, kinds.values()) if kinds else [np.arange(len(self.names))]:
            first = self.columns[places[0]]
            xp, rows = namespace(first), len(first)
            size = (BATCH_CELLS if xp is np else DEVICE_BATCH_CELLS) // rows
            size = 1 if kinds and xp is np and rows > LONG else max(size, 1)
            for part in spans(len(places), size):
                if not kinds:
                    yield places[part], self.columns[part]
                    continue
                chosen = [self.columns[place] for place in places[part].tolist()]
                batch = xp.stack(chosen) if len(chosen) > 1 else chosen[0][None]
                yield places[part], batch.astype(ranked_type(batch.dtype), copy=False)

    def mapped(self, function: Callable[[Array], Array]) -> "ScoreColumns":
        """What the function makes of each of the `batches`."""
        matrices = [(places, function(batch)) for places, batch in self.batches()]
        lines = {p: line for ps, batch in matrices for p, line in zip(ps, batch, strict=True)}
        return replace(self, columns=[lines[p] for p in range(len(lines))], matrices=matrices)

    def take(self, rows: Array) -> "ScoreColumns":
        """Some rows of every score."""

        def taken(batch: Array) -> Array:
            own = to_device_of(batch, rows)  # `take` would first copy a column that has a stride
            return batch.take(own, axis=1) if len(batch) > 1 else batch[0][own][None]

        return self.mapped(taken)

    def refuse_missing(self, places: np.ndarray, batch: Array) -> None:
        """Raise for the first score of a batch that holds NaN, if any does."""
        missing = batch != batch
        first = int(missing.any(axis=1).argmax())
        name = "" if self.single else f" {quoted(self.names[places[first]])}"
        refuse_missing(missing[first], self.argument + name)


def working_batches(count: int, like: Array) -> list[slice]:
    """Which of so many vectors to work on together: one on the host, or enough to fill a card."""
    if namespace(like) is np:
        return spans(count, 1)
    return spans(count, max(WORKING_CELLS // max(len(like), SHORTEST), 1))


def stacked(vectors: Sequence[Array]) -> Array:
    """Several vectors as a matrix. A single one stays as it is."""
    return namespace(vectors[0]).stack(vectors) if len(vectors) > 1 else vectors[0]


def _as_one_matrix(value: Any, argument: str, rows: int) -> tuple[Sequence[Any], Array] | None:
    """The names and the transposed matrix, where no column needs a look of its own.

    Twenty thousand columns would otherwise take longer to check than to rank.
    """
    shape: Any = getattr(value, "shape", ())
    if isinstance(value, Mapping) or len(shape) != 2 or shape[0] != rows or not shape[1]:
        return None
    names: Sequence[Any] = range(shape[1])
    if is_frame(value):
        if rows > LONG or not _is_of_one_plain_type(value):
            return None
        names = value.columns if isinstance(value.columns, list) else value.columns.tolist()
        value = value.to_numpy()
    elif is_a(value, "numpy.ma", "MaskedArray"):
        return None
    matrix = as_array(value, argument)
    dtype = ranked_type(matrix.dtype)
    if dtype is None or (isinstance(names, list) and len(set(names)) < len(names)):
        return None
    return names, matrix.T.astype(dtype, copy=False)


def _is_of_one_plain_type(frame: Any) -> bool:
    if is_a(frame, "pandas", "DataFrame"):
        first, *others = set(frame.dtypes.tolist())
        return not others and isinstance(first, np.dtype) and first.kind in "biuf"
    if is_a(frame, "polars", "DataFrame"):
        first, *others = set(frame.dtypes)
        return not others and (first.is_float() or str(first) in ("Int32", "Int64"))
    return False
