"""What every result object has: it prints as a table and turns into plain data."""

import dataclasses
import html
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any, Literal, TypeAlias

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.text import cell, table

Columns: TypeAlias = Mapping[str, np.ndarray | Sequence[Any]]
"""A table's columns by name: host arrays or lists, all of one length."""

FRAME_KINDS = "pandas", "polars", "pyarrow"
MOST_ROWS_SHOWN = 60  # a longer table shows only its two ends
END_ROWS_SHOWN = 10
_ARROW_TYPES = str, bytes, int, float, Decimal, date, time, timedelta


def plain(value: Any) -> Any:
    """`value` as Python lists, dictionaries, numbers and text."""
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype in ("M8[ns]", "m8[ns]"):  # which would become whole numbers
            value = value.astype(f"{value.dtype.kind}8[us]")
        return value.tolist()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value


def plain_data(value: Any) -> Any:
    """As `plain`, with text for the labels that JSON has no type for, such as dates."""
    if isinstance(value, Mapping):
        return {plain(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, Result) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufU"):
        return plain(value)
    value = plain(value) if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)


def strict(value: Any) -> Any:
    """Plain data as JSON allows it: None for NaN, "inf" and "-inf", and text for keys."""
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


class Result:
    """Base of the results. Each is a `dataclass(frozen=True, repr=False, eq=False)`."""

    def to_dict(self) -> dict[str, Any]:
        """The public fields as plain Python data."""
        names = [field.name for field in dataclasses.fields(self)]  # type: ignore[arg-type]
        return plain_data({name: getattr(self, name) for name in names if name[0] != "_"})

    def __str__(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self)


class TableResult(Result):
    """Base of the results that are tables. Each gives `_columns`, and perhaps a `_caption`."""

    def _columns(self) -> Columns:
        raise NotImplementedError

    def _label_columns(self) -> Collection[str]:
        """The columns whose numbers are names, such as years, and are shown as they are."""
        return ()

    def _caption(self) -> str:
        """What a reader must know beside the table, such as the method of its intervals."""
        return ""

    def _other_tables(self) -> list[tuple[list[Any], list[Any]]]:
        """The header and the rows of each small table that a notebook shows below this one."""
        return []

    def to_frame(self, kind: Literal["pandas", "polars", "pyarrow"] = "pandas") -> Any:
        """The table as a data frame, which shares no memory with this result.

        Parameters
        ----------
        kind : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library whose frame is wanted.

        Returns
        -------
        pandas.DataFrame, polars.DataFrame or pyarrow.Table

        Examples
        --------
        >>> import gpudisc as gd
        >>> gains = gd.roc([0, 0, 1, 1], [1, 3, 2, 4]).gains(2)
        >>> gains.to_frame("pyarrow")["positives"].to_pylist()
        [1, 1]
        """
        if not isinstance(kind, str) or kind not in FRAME_KINDS:
            raise InputError(f"kind is {quoted(kind)}. The choices are {listed(FRAME_KINDS)}.")
        try:
            library = import_module(kind)
        except ImportError as error:
            raise InputError(
                f'{kind} is not installed. Install it, or ask for kind="pyarrow".'
            ) from error
        columns = {name: _for_frame(values, kind) for name, values in self._columns().items()}
        return library.table(columns) if kind == "pyarrow" else library.DataFrame(columns)

    def _shown(self) -> tuple[list[str], list[list[Any]], list[str]]:
        """The header, the rows that are shown, and the lines below them."""
        columns, labels = self._columns(), self._label_columns()
        length = len(next(iter(columns.values())))
        notes = self._caption().splitlines()

        def rows(places: range) -> list[list[Any]]:
            return [
                [
                    label_text(v[place]) if name in labels else v[place]
                    for name, v in columns.items()
                ]
                for place in places
            ]

        if length <= MOST_ROWS_SHOWN:
            return list(columns), rows(range(length)), notes
        head, tail = rows(range(END_ROWS_SHOWN)), rows(range(length - END_ROWS_SHOWN, length))
        notes.insert(0, f"{2 * END_ROWS_SHOWN} of {length:,} rows; to_frame() has them all")
        return list(columns), [*head, ["..."] * len(columns), *tail], notes

    def __str__(self) -> str:
        header, rows, notes = self._shown()
        return "\n".join([table(rows, header), *map(cell, notes)])

    def _repr_html_(self) -> str:
        """What a notebook shows. Its MathJax would take a label's dollar signs for a formula."""
        header, rows, notes = self._shown()

        def tagged(tag: str, values: Sequence[Any]) -> str:
            return "".join(f"<{tag}>{html.escape(cell(value))}</{tag}>" for value in values)

        tables = ""
        for names, lines in (header, rows), *self._other_tables():
            body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in lines)
            tables += f"<table><thead><tr>{tagged('th', names)}</tr></thead>"
            tables += f"<tbody>{body}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{tagged("p", notes)}</div>'


def columns_by_label(prefix: str, labels: Iterable[Any], values: np.ndarray) -> dict[str, Any]:
    """A column for each label, from a row of `values` each. The prefix keeps their names apart."""
    return {f"{prefix}_{label_text(k)}": row for k, row in zip(labels, values, strict=True)}


def label_text(label: Any) -> str:
    """A key as it is written: a year has no comma, and a date no midnight."""
    if isinstance(label, np.datetime64):
        return str(np.datetime_as_string(label, "auto"))
    return str(label)


def _for_frame(values: np.ndarray | Sequence[Any], kind: str) -> np.ndarray | list[Any]:
    """A copy that the library takes. Objects of mixed or unknown types become text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values.copy()
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        unit = np.datetime_data(values.dtype)[0]
        if unit not in ("ms", "us", "ns"):
            unit = "D" if values.dtype.kind == "M" and unit in "YMWD" else "ms"
        return values.astype(f"{values.dtype.kind}8[{unit}]")
    items = values.tolist() if isinstance(values, np.ndarray) else plain(values)
    types = set(map(type, items)) - {type(None)}
    if types == {int, float}:
        return [None if item is None else float(item) for item in items]
    if kind == "pandas" or (len(types) < 2 and all(issubclass(t, _ARROW_TYPES) for t in types)):
        return items
    return [None if item is None else str(item) for item in items]
