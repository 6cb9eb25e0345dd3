"""Labels as small integer codes, and which of two classes is the positive one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array, as_vector, namespace, on_device
from gpudisc.inputs.coding import code_column
from gpudisc.inputs.counting import extremes

_UNDERSTOOD = [(0, 1), (-1, 1), ("no", "yes"), ("false", "true")]


@dataclass(frozen=True)
class Labels:
    """A column of labels: `classes[codes]` gives it back."""

    classes: np.ndarray  # the distinct labels, sorted, on the host
    codes: Array  # contiguous uint8, or int32 past 256 classes; where the labels live


def encode(value: Any, name: str = "y", rows: int | None = None) -> Labels:
    """Labels, levels or cluster names of any type, from an array, series or list.

    The classes keep the labels' type, and text from a frame becomes an object array. The result
    shares no memory with `value`. Missing labels are refused.

    >>> encode(["b", "a", "b"])
    Labels(classes=array(['a', 'b'], dtype='<U1'), codes=array([1, 0, 1], dtype=uint8))
    """
    return Labels(*code_column(value, name, rows))


def positive_index(classes: np.ndarray, positive: Any = None, name: str = "y") -> int:
    """The place of the positive class among `classes`, inferred only where that is safe."""
    if positive is not None:
        return _named_index(classes, positive, name)
    folded = [_folded(label) for label in _shown(classes[:3])]
    for no, yes in _UNDERSTOOD:
        if classes.dtype.kind not in "mM" and folded in ([no, yes], [yes, no]):
            return folded.index(yes)
    raise InputError(
        f"The labels of {name} are {listed(_shown(classes))}, and which is positive cannot be "
        "told. Name it with positive=."
    )


def binary(value: Any, positive: Any = None, name: str = "y") -> tuple[Array, np.ndarray]:
    """Which rows are positive, and the two labels with the negative one first.

    The mask may share memory with `value`: copy it before keeping it.
    """
    if (flags := _flags(value, name)) is not None:
        classes = np.array([0, 1], flags.dtype)
        mask = flags.view(np.bool_)
        if positive_index(classes, positive, name) == 1:
            return mask, classes
        return ~mask, classes[::-1]
    classes, codes = code_column(value, name, None)
    if len(classes) == 1:
        raise InputError(
            f"{name} has only one class, {listed(_shown(classes))}. Give rows of both classes."
        )
    if len(classes) > 2:
        remedy = "Merge them into two, or use multiclass_auc."
        if classes.dtype.kind in "iuf":
            fractional = (classes != classes.round()).any()
            swapped = f"{name}, the labels, comes first and the score second."
            remedy = (
                f"They look like scores: {swapped}"
                if fractional
                else f"{remedy} If they are scores: {swapped}"
            )
        raise InputError(
            f"{name} has {len(classes):,} classes ({listed(_shown(classes))}) "
            f"where two are needed. {remedy}"
        )
    mask = codes.view(np.bool_)
    if positive_index(classes, positive, name) == 1:
        return mask, classes
    return namespace(mask).logical_not(mask, out=mask), classes[::-1]


def _flags(value: Any, name: str) -> Array | None:
    """`value` if it is a mask already: contiguous bytes that hold 0 and 1, and both of them."""
    if type(value) is not np.ndarray and not on_device(value):
        return None
    flags = as_vector(value, name)
    if flags.dtype.kind in "biu" and flags.itemsize == 1 and flags.flags.c_contiguous:
        return flags if extremes(flags.view(np.uint8)) == (0, 1) else None
    return None


def _named_index(classes: np.ndarray, positive: Any, name: str) -> int:
    if not isinstance(positive, list | tuple | set | dict) and not getattr(positive, "ndim", 0):
        # NumPy's scalars know that float32 0.1 is 0.1, and Python's that a date is that date.
        for index, (scalar, plain) in enumerate(zip(classes, classes.tolist(), strict=True)):
            if _equal(plain, positive) or _equal(scalar, positive):
                return index
    raise InputError(
        f"The positive class {quoted(positive)} is not in {name}, whose labels are "
        f"{listed(_shown(classes))}. Name one of those."
    )


def _equal(label: Any, other: Any) -> bool:
    try:
        return bool(label == other)
    except (TypeError, ValueError):  # pandas' NA, or a sequence
        return False


def _folded(label: Any) -> Any:
    text = label.decode("latin-1") if isinstance(label, bytes) else label
    return text.lower() if isinstance(text, str) else text


def _shown(classes: np.ndarray) -> list[Any]:
    """The labels as users know them: `tolist` would turn times into integers."""
    return list(classes) if classes.dtype.kind in "mMf" else classes.tolist()
