"""The classes of labels: which is the positive one, and how predicted labels match true ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.errors import InputError, keyword, listed, quoted
from gpudisc.inputs.arrays import (
    Array,
    as_vector,
    namespace,
    on_device,
    subject,
    to_device_of,
    to_host,
)
from gpudisc.inputs.labels.coding import code_column
from gpudisc.inputs.labels.numbers import extremes

MAX_CLASSES = 2000  # of a confusion matrix
# The pairs of labels, negative first, whose positive class need not be named.
_KNOWN_PAIRS = [(0, 1), (-1, 1), ("no", "yes"), ("false", "true")]


@dataclass(frozen=True)
class Labels:
    """A column of labels: `classes[codes]` gives it back."""

    classes: np.ndarray  # the distinct labels, sorted, on the host
    codes: Array  # contiguous uint8, or int32 past 256 classes; where the labels live

    def held(self) -> "Labels":
        """These labels, with only the classes that some row has."""
        flags = namespace(self.codes).zeros(len(self.classes), bool)
        flags[self.codes] = True
        used = to_host(flags)
        dtype = np.uint8 if used.sum() <= 256 else np.int32
        if used.all():
            return Labels(self.classes, self.codes.astype(dtype, copy=False))
        codes = to_device_of(flags, (np.cumsum(used) - 1).astype(dtype))
        return Labels(self.classes[used], codes[self.codes])

    def take(self, rows: Array) -> "Labels":
        """Those of the rows with these numbers."""
        return Labels(self.classes, self.codes.take(rows)).held()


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
    for no, yes in _KNOWN_PAIRS:
        if classes.dtype.kind not in "mM" and folded in ([no, yes], [yes, no]):
            return folded.index(yes)
    raise InputError(
        f"The labels of {subject(name)} are {listed(_shown(classes))}, and which is positive "
        f"cannot be told. Name it with {keyword('positive')}."
    )


def completed_pair(classes: np.ndarray, positive: Any, name: str = "y") -> np.ndarray:
    """The negative label and the positive one, where the rows hold only the one in `classes`.

    The absent label is `positive`, or the other of a pair such as 0/1 or no/yes, or else None.
    """
    (label,) = classes.tolist()
    folded = None if classes.dtype.kind in "mM" else _folded(label)
    pair = next((pair for pair in _KNOWN_PAIRS if folded in pair), None)
    absent = None if pair is None else _spelled_like(label, pair[1 - pair.index(folded)])
    if positive is None:
        labels = [absent, label] if pair and folded == pair[1] else [label, absent]
        if pair is None:
            positive_index(classes, None, name)
    elif not np.ndim(positive) and (_equal(label, positive) or _equal(classes[0], positive)):
        labels = [absent, label]
    else:
        # A positive class of another type, or in another spelling, is more likely a slip.
        alike = np.isscalar(positive) and isinstance(positive, str) == isinstance(label, str)
        if not alike or _folded(positive) == folded:
            positive_index(classes, positive, name)
        labels = [label, positive]
    return np.array(labels, object if classes.dtype == object else None)


def _spelled_like(label: Any, other: Any) -> Any:
    if isinstance(other, int):
        return type(label)(other)
    other = other.encode() if isinstance(label, bytes) else other
    return other.upper() if label.isupper() else other.title() if label.istitle() else other


def binary(
    value: Any, positive: Any = None, name: str = "y", *, allow_one: bool = False
) -> tuple[Array, np.ndarray]:
    """Which rows are positive, and the two labels with the negative one first.

    `allow_one` accepts rows of a single class. The mask may share memory with `value`: copy it
    before keeping it.
    """
    if (flags := _as_mask(value, name)) is not None:
        classes = np.array([0, 1], flags.dtype)
        mask = flags.view(np.bool_)
        if positive_index(classes, positive, name) == 1:
            return mask, classes
        return ~mask, classes[::-1]
    classes, codes = code_column(value, name, None)
    if len(classes) == 1 and allow_one:
        pair = completed_pair(classes, positive, name)
        return codes == int(not _equal(pair.tolist()[1], classes.tolist()[0])), pair
    if len(classes) == 1:
        raise InputError(
            f"{subject(name)} has only one class, {listed(_shown(classes))}. "
            "Give rows of both classes."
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
            f"{subject(name)} has {len(classes):,} classes ({listed(_shown(classes))}) "
            f"where two are needed. {remedy}"
        )
    mask = codes.view(np.bool_)
    if positive_index(classes, positive, name) == 1:
        return mask, classes
    return namespace(mask).logical_not(mask, out=mask), classes[::-1]


def _as_mask(value: Any, name: str) -> Array | None:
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
        f"The positive class {quoted(positive)} is not in {subject(name)}, whose labels are "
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


def as_decisions(y: Any, predicted: Any, positive: Any) -> tuple[np.ndarray, Array]:
    """The K classes, and each row's cell: K × its true class + its predicted one."""
    truth = encode(y)
    called = encode(predicted, "predicted", len(truth.codes))
    classes = _negative_first(_all_classes(truth.classes, called.classes), positive)
    place = {label: k for k, label in enumerate(classes.tolist())}
    dtype = np.uint8 if len(classes) <= 16 else np.int32
    parts = []
    for labels in truth, called:
        places = np.array([place[label] for label in labels.classes.tolist()], dtype)
        codes = to_device_of(truth.codes, labels.codes)
        same = (places == np.arange(len(places))).all()
        parts.append(
            codes.astype(dtype, copy=False) if same else to_device_of(codes, places)[codes]
        )
    return classes, parts[0] * dtype(len(classes)) + parts[1]


def _all_classes(true: np.ndarray, called: np.ndarray) -> np.ndarray:
    if (most := max(len(true), len(called))) > MAX_CLASSES:
        raise InputError(
            f"{'y' if len(true) == most else 'predicted'} has {most:,} different values, and the "
            f"limit is {MAX_CLASSES:,} classes. For scores, use roc(y, score).at(threshold=...)."
        )
    known = set(true.tolist())
    new = [label for label in called.tolist() if label not in known]
    if any(isinstance(label, float) and not label.is_integer() for label in new):
        raise InputError(
            f"predicted holds {listed(new, 3)}, which look like scores and are not labels of y. "
            "Give labels, or use roc(y, score).at(threshold=...)."
        )
    if new and _coded_differently(known, new, len(called)):
        raise InputError(
            f"The labels of y are {listed(true.tolist())}, but those of predicted are "
            f"{listed(called.tolist())}. Write both in the same way."
        )
    return np.array(sorted([*known, *new])) if new else true


def _coded_differently(known: set[Any], new: list[Any], called: int) -> bool:
    """Whether the `new` predicted labels are y's classes in another spelling, as 1/2 for 0/1."""
    folded = {label.strip().lower() for label in known if isinstance(label, str)}
    if any(isinstance(label, str) != bool(folded) for label in new):
        return True
    if folded and any(label.strip().lower() in folded for label in new):
        return True
    return len(known) == called == 2 or (len(new) == called and len(known) + called > 2)


def _negative_first(classes: np.ndarray, positive: Any) -> np.ndarray:
    """The classes, with the negative one of two first."""
    if len(classes) == 1:
        return completed_pair(classes, positive)
    if len(classes) == 2:
        return classes if positive_index(classes, positive) else classes[::-1]
    if positive is not None:
        positive_index(classes, positive)
        raise InputError(
            f"positive is for two classes, but there are {len(classes)}: "
            f"{listed(classes.tolist())}. Leave it out to get the rates of each."
        )
    return classes
