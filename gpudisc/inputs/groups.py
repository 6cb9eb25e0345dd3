"""The groups into which one or more columns of keys divide the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.inputs.arrays import Array, is_a, namespace, native, to_device_of
from gpudisc.inputs.labels.classes import Labels, encode
from gpudisc.inputs.scores import named_columns


@dataclass(frozen=True)
class Groups:
    """The combinations of keys that occur, sorted by the first column, then by the next."""

    keys: dict[str, np.ndarray]  # for each column, each group's key, on the host
    codes: Array | None  # each row's group, uint8 or int32; None if all rows are one group

    def __len__(self) -> int:
        return max(map(len, self.keys.values()), default=1)


def key_columns(by: Any) -> dict[str, Any]:
    """The columns of `by` by name. A single one is called "group", unless it has a name."""
    if by is None:
        return {}
    by = native(by)
    if isinstance(by, list | tuple) and by and len(getattr(by[0], "shape", ())) == 1:
        named = {name_of(column, f"group_{k}"): column for k, column in enumerate(by)}
        return named if len(named) == len(by) else key_columns(dict(enumerate(by)))
    if isinstance(by, Mapping) or len(getattr(by, "shape", ())) == 2:
        columns = named_columns(by, "by") or {}
        return {n if isinstance(n, str) else f"group_{n}": c for n, c in columns.items()}
    return {name_of(by, "group"): by}


def name_of(column: Any, default: str) -> str:
    """A series' own name. An array has none, not even the one that Dask gives to its tasks."""
    name = None if is_a(column, "dask.array", "Array") else getattr(column, "name", None)
    return name if isinstance(name, str) and name else default


def key_name(name: str, columns: Mapping[str, Any]) -> str:
    """What messages call a column of keys."""
    return "by" if len(columns) == 1 else f'by["{name}"]'


def as_groups(
    columns: Mapping[str, Any], rows: int, like: Mapping[str, Any] | None = None
) -> Groups:
    """The groups of some `key_columns`, each of which may be `Labels` already.

    `like` has the columns whose types give the keys' order, if these do not.
    """
    keys: dict[str, np.ndarray] = {}
    codes = None
    for name, column in columns.items():
        labels = column
        if not isinstance(column, Labels):
            labels = encode(column, key_name(name, columns), rows)
            typed = (like or columns)[name]
            labels = _in_own_zone(_in_declared_order(labels, typed), typed)
        if codes is None:
            keys, codes = {name: labels.classes}, labels.codes
            continue
        both = encode(pair_numbers(codes, labels.codes, len(labels.classes)))
        earlier, own = np.divmod(both.classes, len(labels.classes))
        keys = {key: values[earlier] for key, values in keys.items()}
        keys[name], codes = labels.classes[own], both.codes
    return Groups(keys, codes)


def pair_numbers(first: Array, second: Array, size: int) -> Array:
    """One number for each pair of codes, of which the second is less than `size`."""
    numbers = first.astype(np.int64)
    numbers *= size
    numbers += to_device_of(numbers, second)
    return numbers


def pair_codes(first: Array, second: Array, size: int) -> tuple[Array, Array]:
    """The sorted `pair_numbers` that occur, and each row's place among them, on their device."""
    pairs = pair_numbers(first, second, size)
    if namespace(pairs) is not np:  # `encode` would bring a number for each pair to the host
        return namespace(pairs).unique(pairs, return_inverse=True)
    coded = encode(pairs)
    return coded.classes, coded.codes


def _in_declared_order(labels: Labels, column: Any) -> Labels:
    """Ordered categories, such as months' names, keep their own order."""
    dtype: Any = getattr(column, "dtype", None)
    if not (getattr(dtype, "ordered", False) or is_a(dtype, "polars", "Enum")):
        return labels
    places = {level: place for place, level in enumerate(dtype.categories.to_list())}
    order = np.argsort([places.get(label, 0) for label in labels.classes.tolist()], kind="stable")
    return Labels(labels.classes[order], order.argsort().astype(labels.codes.dtype)[labels.codes])


def _in_own_zone(labels: Labels, column: Any) -> Labels:
    """Times keep their zone. As NumPy's, a month that starts in Tokyo would be the one before."""
    dtype = getattr(column, "dtype", None)
    arrow = getattr(dtype, "pyarrow_dtype", None) or getattr(column, "type", None)
    zone = getattr(dtype, "time_zone", None) or getattr(arrow, "tz", None)
    if not zone or labels.classes.dtype.kind != "M":
        return labels
    import pyarrow as pa

    times = pa.array(labels.classes.astype("M8[us]")).cast(pa.timestamp("us", zone))
    return Labels(np.array(times.to_pylist(), object), labels.codes)
