"""Labels as small integer codes, and which of two classes is the positive one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed, quoted
from gpudisc.inputs.arrays import Array, as_vector, namespace, refuse_missing, to_host

_UNDERSTOOD = [(0, 1), (-1, 1), ("no", "yes"), ("false", "true")]


@dataclass(frozen=True)
class Labels:
    """A column of labels: `classes[codes]` gives it back."""

    classes: np.ndarray  # the distinct labels, sorted, on the host
    codes: Array  # contiguous uint8, or int32 past 256 classes; where the labels live


def encode(value: Any, name: str = "y", rows: int | None = None) -> Labels:
    """Labels, levels or cluster names of any type, from an array, series or list."""
    labels = as_vector(value, name, rows)
    refuse_missing(labels != labels, name)
    classes, codes = namespace(labels).unique(labels, return_inverse=True)
    return Labels(to_host(classes), codes.astype(np.uint8 if len(classes) <= 256 else np.int32))


def positive_index(classes: np.ndarray, positive: Any = None, name: str = "y") -> int:
    """The place of the positive class among `classes`, inferred only where that is safe."""
    labels = classes.tolist()
    if positive is not None:
        if positive not in labels:
            raise InputError(
                f"The positive class {quoted(positive)} is not in {name}, whose labels are "
                f"{listed(labels)}. Name one of those."
            )
        return labels.index(positive)
    folded = [label.lower() if isinstance(label, str) else label for label in labels]
    for no, yes in _UNDERSTOOD:
        if folded in ([no, yes], [yes, no]):
            return folded.index(yes)
    raise InputError(
        f"The labels of {name} are {listed(labels)}, and which is positive cannot be told. "
        "Name it with positive=."
    )


def binary(value: Any, positive: Any = None, name: str = "y") -> tuple[Array, np.ndarray]:
    """Which rows are positive, and the two labels with the negative one first.

    The mask may share memory with `value`: copy it before keeping it.
    """
    labels = encode(value, name)
    if len(labels.classes) == 1:
        raise InputError(
            f"{name} has only one class, {listed(labels.classes.tolist())}. "
            "Give rows of both classes."
        )
    if len(labels.classes) > 2:
        raise InputError(
            f"{name} has {len(labels.classes):,} classes ({listed(labels.classes.tolist())}) "
            "where two are needed. Merge them into two, or use multiclass_auc."
        )
    mask = labels.codes.view(np.bool_)
    if positive_index(labels.classes, positive, name) == 1:
        return mask, labels.classes
    return ~mask, labels.classes[::-1]
