"""Users' arrays of any library: where they live, their conversion, and the refusal of bad rows.

Inside the package an array is NumPy's or CuPy's.
"""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from gpudisc.errors import BackendError, InputError, Message, argument, quoted

Array: TypeAlias = Any
"""A `numpy.ndarray` on the host or a `cupy.ndarray` on a device."""

OLDEST_CUPY = 14, 1  # before this, a sort that runs out of memory can return a wrong order
_COMMAND_INPUTS = {
    *("X", "y", "sample_weight", "counts", "cluster", "level", "threshold", "cost_fp", "cost_fn"),
    *("n_resamples", "shrinkage", "pooling", "l2", "index", "search", "prototypes", "n_components"),
}
_DLPACK_CUDA = (2, 13)  # device memory and managed memory


def subject(name: str) -> str:
    """An input's name for a message, marked if the command line calls it something else."""
    return argument(name) if name in _COMMAND_INPUTS else name


def is_a(value: Any, library: str, name: str) -> bool:
    """Whether `value` is a `library.name`, without importing the library."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name, ()))


def is_dask(*values: Any) -> bool:
    """Whether any of the values is a Dask array, frame or series."""
    return "dask" in sys.modules and any(
        is_a(value, "dask.array", "Array")
        or is_a(value, "dask.dataframe", "DataFrame")
        or is_a(value, "dask.dataframe", "Series")
        for value in values
    )


def refuse_dask(value: Any, name: str) -> None:
    """Raise rather than bring a Dask collection's rows to this machine unasked."""
    if is_dask(value):
        raise InputError(
            f"{name} is a Dask collection, but this needs all the rows on one machine. If they "
            f"fit there, call .compute() on it first; if not, take a sample."
        )


def on_device(value: Any) -> bool:
    """Whether `value` is an array, of any library, in a CUDA device's memory."""
    if isinstance(value, np.ndarray) or not hasattr(type(value), "__dlpack_device__"):
        return False
    if is_a(value, "pyarrow", "Array"):  # which refuses the question for most of its types
        return False
    try:
        return value.__dlpack_device__()[0] in _DLPACK_CUDA
    except BufferError:  # a JAX array that is sharded or on a TPU, which NumPy can gather
        return False


def import_cupy() -> ModuleType:
    """CuPy, or an error that says what to install."""
    advice = 'Install gpudisc\'s "cuda12" or "cuda13" extra, whichever matches the NVIDIA driver.'
    try:
        import cupy
    except ImportError as error:
        raise BackendError(f"The GPU needs CuPy, which could not be imported. {advice}") from error
    if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < OLDEST_CUPY:
        raise BackendError(
            f"CuPy {cupy.__version__} can sort wrongly when the GPU's memory runs out, so "
            f"gpudisc needs 14.1 or later. {advice}"
        )
    return cupy


def namespace(array: Array) -> ModuleType:
    """`cupy` for a CuPy array, and otherwise `numpy`."""
    if type(array) is np.ndarray:
        return np
    return sys.modules["cupy"] if is_a(array, "cupy", "ndarray") else np


def to_host(array: Array) -> Any:
    """A CuPy array copied to the host; anything else, None too, as it is."""
    return array.get() if "cupy" in sys.modules and is_a(array, "cupy", "ndarray") else array


def to_device_of(other: Array, array: Array) -> Array:
    """`array` where `other` lives, copied only if it is elsewhere. None stays None."""
    if type(array) is type(other) is np.ndarray:
        return array
    if array is None or namespace(other) is np:
        return to_host(array)
    with other.device:
        return namespace(other).asarray(array)


def as_array(value: Any, name: str) -> Array:
    """A user's array, tensor, series or list as an array, left where it lives.

    Masked entries are refused; NaN is left for the caller, who can often find it for free.
    """
    if type(value) is np.ndarray and value.dtype.kind != "V":
        return value
    refuse_dask(value, name)
    if is_bfloat16(value):
        value = value.float() if is_a(value, "torch", "Tensor") else value.astype(np.float32)
    if is_a(value, "cupy", "ndarray"):
        return value
    if is_a(value, "numpy.ma", "MaskedArray"):
        refuse_missing(np.ma.getmaskarray(value), name)
    if is_a(value, "torch", "Tensor"):
        value = value.detach()
        if not value.is_cuda:
            value = value.cpu()
    if on_device(value):
        cupy = import_cupy()
        with cupy.cuda.Device(value.__dlpack_device__()[1]):
            return cupy.from_dlpack(value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(
            f"{name} has rows of different lengths. Give every row the same number of values."
        ) from error


def is_bfloat16(value: Any) -> bool:
    """Whether an array has the 16-bit type of torch and JAX, which NumPy lacks."""
    dtype = getattr(value, "dtype", None)
    return getattr(dtype, "itemsize", 2) == 2 and str(dtype).endswith("bfloat16")


def arrow_numbers(column: Any) -> np.ndarray:
    """A ChunkedArray of numbers or booleans with no nulls, as an array, without loading pandas."""
    kind = sys.modules["pyarrow"].types
    if not (kind.is_integer(column.type) or kind.is_floating(column.type)):
        column = column.cast("uint8" if kind.is_boolean(column.type) else "float64")
    parts = [np.from_dlpack(chunk) for chunk in column.chunks if len(chunk)]
    return np.concatenate(parts) if len(parts) > 1 else parts[0]


def as_vector(value: Any, name: str, rows: int | None = None) -> Array:
    """One value for each row, as a one-dimensional array; a single column is accepted."""
    array = as_array(value, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 0:
        column = f"the column itself, as in data[{quoted(value)}]" if isinstance(value, str) else ""
        raise InputError(
            f"{name} is {described(value)}. Give {column or 'one value for each row'}."
        )
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}. Give one value for each row.")
    check_length(len(array), name, rows)
    return array


def described(value: Any) -> str:
    """Something that NumPy takes for a single value, as a message names it."""
    if isinstance(value, str):
        return f"the text {quoted(value)}"
    if value is None:
        return "None"
    single = np.isscalar(value) or getattr(value, "ndim", None) == 0
    return "a single value" if single else f"of type {type(value).__name__}"


def check_length(length: int, name: str, rows: int | None) -> None:
    """Refuse a column that is empty, or whose length is not the expected `rows`."""
    if rows is not None and length != rows:
        raise InputError(
            f"{name} has {length:,} values for {rows:,} rows. Give one value for each row."
        )
    if length == 0:
        raise InputError(f"{subject(name)} is empty. Give at least one row.")


def check_aligned(**arguments: Any) -> None:
    """Refuse pandas arguments whose indexes hold the same labels in different orders.

    Rows are matched by position, and pandas itself would match such rows by label.
    """
    indexes: dict[str, Any] = {}
    for name, value in arguments.items():
        if value is None or type(value) is np.ndarray:
            continue
        columns = value.items() if isinstance(value, Mapping) else [(None, value)]
        for key, column in columns:
            column = native(column)
            is_pandas = is_a(column, "pandas", "Series") or is_a(column, "pandas", "DataFrame")
            if is_pandas and not any(map(column.index.equals, indexes.values())):
                indexes[name if key is None else f"{name}[{quoted(key)}]"] = column.index
    for first, second in combinations(indexes, 2):
        if _same_labels(indexes[first], indexes[second]):
            by_label = f"To match the rows by label, give {second}.loc[{first}.index]."
            if not indexes[second].is_unique:
                by_label = "If one was sorted or shuffled alone, take both from the same frame."
            raise InputError(
                f"The pandas indexes of {first} and {second} hold the same labels in different "
                f"orders. {by_label} To match them by position, give "
                f"{second}.set_axis({first}.index)."
            )


def _same_labels(a: Any, b: Any) -> bool:
    if len(a) != len(b) or a.nlevels != b.nlevels:
        return False
    # A test split beside a fresh RangeIndex is common, and is told apart without hashing.
    if a.dtype.kind == b.dtype.kind == "i" and (a.min(), a.max()) != (b.min(), b.max()):
        return False
    return bool(a.isin(b).all() and b.isin(a).all())


def native(value: Any) -> Any:
    """The frame or series that a Narwhals object wraps; anything else as it is."""
    return value.to_native() if type(value).__module__.startswith("narwhals") else value


@dataclass(frozen=True)
class BadRows:
    """Bad values, counted and located in a form that adds up over the chunks of a table."""

    name: str
    fault: str
    remedy: str
    found: dict[str, tuple[int, int]]  # by the words that name a column: its first row and count

    def error(self) -> InputError:
        place = min(self.found, key=lambda place: self.found[place][0])
        row, count = self.found[place]
        values = "value, at" if count == 1 else "values, the first at"
        rest = sum(count for _, count in self.found.values()) - count
        more = f", and {rest:,} more in other columns" if rest else ""
        error = InputError(
            f"{subject(self.name)} has {count:,} {self.fault} {values} row {row}{place}{more}. "
            f"{self.remedy}"
        )
        vars(error)["bad_rows"] = self
        return error


def advised(error: InputError, on_gaps: str, on_levels: str = "") -> InputError:
    """The error, with one more remedy if it refuses gaps in X or an unseen level.

    In `on_levels`, {} stands for the level that would take the unseen one's place.
    """
    bad, level = vars(error).get("bad_rows"), vars(error).get("unseen_level")
    if bad and bad.fault.startswith("missing") and Message(bad.name).startswith("X"):
        return replace(bad, remedy=f"{bad.remedy} {on_gaps}").error()
    if level and on_levels:
        return InputError(f"{Message(error).template} {on_levels.format(level)}")
    return error


def shifted(error: InputError, rows: int) -> InputError:
    """An error about a chunk, with its rows numbered as if that many came before."""
    bad = vars(error).get("bad_rows")
    if bad is None:
        return error
    found = {place: (row + rows, count) for place, (row, count) in bad.found.items()}
    return replace(bad, found=found).error()


def combined(earlier: InputError, later: InputError) -> InputError:
    """The earlier error, which counts the later one's values too if their fault is the same."""
    first, second = (vars(error).get("bad_rows") for error in (earlier, later))
    if not (first and second and (first.name, first.fault) == (second.name, second.fault)):
        return earlier
    found = dict(first.found)
    for place, (row, count) in second.found.items():
        row, before = found.get(place, (row, 0))
        found[place] = row, before + count
    return replace(first, found=found).error()


def refuse_rows(bad: Array, name: str, fault: str, remedy: str) -> None:
    """Raise if any of `bad` is true, with the count and the first place, counted from 0."""
    count = int(bad.sum())
    if count:
        row, *column = np.unravel_index(int(bad.argmax()), bad.shape or (1,))
        place = f", column {column[0]}" if column else ""
        raise BadRows(name, fault, remedy, {place: (int(row), count)}).error()


def refuse_missing(missing: Array, name: str) -> None:
    """Raise if any of `missing` is true."""
    refuse_rows(missing, name, "missing (NaN or null)", "Drop those rows or fill them in.")


def missing_objects(array: np.ndarray) -> np.ndarray:
    """Which entries of a one-dimensional object array are None, NaN, NaT or pandas' NA."""
    absent = getattr(sys.modules.get("pandas"), "NA", None)
    flags = (item is None or item is absent or bool(item != item) for item in array)
    return np.fromiter(flags, np.bool_, len(array))


def like_input(result: Array, original: Any) -> Any:
    """A per-row result where the user's input lives: CuPy in, CuPy out; torch in, torch out."""
    if is_a(original, "torch", "Tensor"):
        return sys.modules["torch"].from_dlpack(result).to(original.device)
    if is_a(original, "jax", "Array") and on_device(original):
        return sys.modules["jax"].numpy.from_dlpack(to_device_of(as_array(original, "X"), result))
    return to_device_of(original, result)
