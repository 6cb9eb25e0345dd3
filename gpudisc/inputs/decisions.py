"""True and predicted labels, brought to one set of classes."""

from typing import Any

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import Array, beside
from gpudisc.inputs.labels import completed_pair, encode, positive_index

MAX_CLASSES = 2000


def as_decisions(y: Any, predicted: Any, positive: Any) -> tuple[np.ndarray, Array]:
    """The K classes, and each row's cell: K × its true class + its predicted one."""
    truth = encode(y)
    called = encode(predicted, "predicted", len(truth.codes))
    classes = _arranged(_all_classes(truth.classes, called.classes), positive)
    place = {label: k for k, label in enumerate(classes.tolist())}
    dtype = np.uint8 if len(classes) <= 16 else np.int32
    parts = []
    for labels in truth, called:
        places = np.array([place[label] for label in labels.classes.tolist()], dtype)
        codes = beside(labels.codes, truth.codes)
        same = (places == np.arange(len(places))).all()
        parts.append(codes.astype(dtype, copy=False) if same else beside(places, codes)[codes])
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


def _arranged(classes: np.ndarray, positive: Any) -> np.ndarray:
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
