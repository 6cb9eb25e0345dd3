"""Columns of labels: classes, levels of a feature, clusters and segments."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MISSING
from gpudisc.tables.parsing.cells import Cells, as_mask, as_numpy, spelling_key, tidy
from gpudisc.threads import spans

_RECODED_ROWS = 2**16  # rows at a time, since `take` first widens its indices to 64 bits
_WHOLE = re.compile(r"0|-?[1-9]\d{0,17}")
_FRACTION = re.compile(r"-?(0|[1-9]\d*)\.\d+")
_POINT_ZERO = re.compile(r"(-?\d+)[.,]0{1,2}")
_CODES = re.compile(r"[\w\n:/#-]*", re.ASCII)
_UNTIDY = r'[^ -~]|^[ "]| $|[.,]00?$'  # in every text that `normalize_label` would change


def normalize_label(text: str) -> str:
    """A label in the form in which it is compared: tidied, and with 1.0 written as 1."""
    text = tidy(text)
    whole = text.endswith("0") and _POINT_ZERO.fullmatch(text)
    return whole[1] if whole else text


def encode_labels(cells: Cells, missing: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The sorted labels of a column, and each row's place among them, or -1 where missing."""
    if not pa.types.is_dictionary(cells.type):
        cells = pc.dictionary_encode(cells)
    column = cells.combine_chunks()
    labels, recode = _sorted_labels(column.dictionary.cast(pa.string()), missing)
    indices = column.indices
    if indices.null_count:
        indices = indices.cast(pa.int32()).fill_null(len(column.dictionary))
    codes = as_numpy(pa.chunked_array([indices])).astype(np.int32, copy=False)
    for rows in spans(len(codes), _RECODED_ROWS):
        codes[rows] = recode.take(codes[rows])
    return labels, codes


def _sorted_labels(texts: pa.Array, missing: Collection[str]) -> tuple[list[str], np.ndarray]:
    """The distinct labels, and the place of each text, then of a null, among them or -1.

    There may be millions, so Arrow sorts them and finds the few that Python must look at.
    """
    order = pc.sort_indices(texts)
    texts = pa.chunked_array([texts.take(order)])
    found = np.array([*texts.to_pylist(), None], object)
    doubtful = pc.or_kleene(texts.is_null(), pc.match_substring_regex(texts, _UNTIDY))
    for place in [*as_mask(doubtful).nonzero()[0].tolist(), -1]:
        found[place] = normalize_label(found[place] or "")
    again = found.argsort(kind="stable")  # which is quick, as nearly all are in order
    found, absent = found[again], np.zeros(len(found), bool)
    for mark in missing:
        absent[bisect_left(found, mark) : bisect_right(found, mark)] = True
    first = np.append(True, found[1:] != found[:-1]) & ~absent
    places, own = np.empty(len(found), np.int32), as_numpy(pa.chunked_array([order])).astype(int)
    places[np.append(own, len(own))[again]] = np.where(absent, -1, first.cumsum() - 1)
    return found[first].tolist(), places


def with_gaps(classes: Sequence[str], codes: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """What `encode_labels` gave, with the missing cells as a last level."""
    return [*classes, MISSING], np.where(codes < 0, len(classes), codes)


def respellings(classes: Sequence[str], codes: np.ndarray, known: dict[str, str]) -> dict[str, str]:
    """The labels that differ from another only as "YES." does from "Yes", each with that other.

    `known` has the labels met so far, by `spelling_key`. Of new ones, it takes the commonest.
    """
    keys = _spelling_keys(classes)
    if len(set(keys)) < len(keys):
        order = np.argsort(-np.bincount(codes + 1, minlength=len(keys) + 1)[1:], kind="stable")
        keys, classes = ([each[place] for place in order.tolist()] for each in (keys, classes))
    usual = zip(classes, map(known.setdefault, keys, classes), strict=True)
    return {label: other for label, other in usual if other != label}


def _spelling_keys(labels: Sequence[str]) -> list[str]:
    """The `spelling_key` of each. Codes such as "M-1042" need only their case changed, at once."""
    joined = "\n".join(labels)
    if _CODES.fullmatch(joined) and joined.count("\n") == len(labels) - 1:
        return joined.lower().split("\n")
    return list(map(spelling_key, labels))


def recoded(labels: Sequence[Any], codes: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct `labels` in order, and the codes as places among them; -1 stays -1."""
    classes = sorted(set(labels))
    places = {label: place for place, label in enumerate(classes)}
    return classes, np.array([*map(places.get, labels), -1], np.int32)[codes]


def drop_unused_classes(classes: Sequence[Any] | np.ndarray, codes: np.ndarray) -> Labels:
    """Labels with only those of `classes` that some row has."""
    classes = classes if isinstance(classes, np.ndarray) else np.array(classes, dtype=object)
    return Labels(classes, codes).held()


def as_natural_type(texts: Sequence[str]) -> np.ndarray:
    """Labels as numbers or booleans if all of them are, and otherwise as they are."""
    if all(map(_WHOLE.fullmatch, texts)):
        return np.fromiter(map(int, texts), np.int64, len(texts))
    if all(_WHOLE.fullmatch(text) or _FRACTION.fullmatch(text) for text in texts):
        numbers = np.array([float(text) for text in texts])
        if len(set(numbers)) == len(texts):  # 1.1 and 1.10 may be two versions
            return numbers
    if set(texts) <= {"false", "true"}:
        return np.array([text == "true" for text in texts])
    return np.array(texts, dtype=object)


def typed_labels(labels: Labels) -> Labels:
    """Labels that were read as text, converted by `as_natural_type` and sorted in that type."""
    classes = as_natural_type(labels.classes.tolist())
    order = np.argsort(classes, kind="stable")
    if (order == np.arange(len(order))).all():
        return Labels(classes, labels.codes)
    return Labels(classes[order], np.argsort(order).astype(labels.codes.dtype)[labels.codes])


def typed_levels(levels: Labels) -> Labels:
    """As `typed_labels`, for the levels of a feature, of which the last may be `MISSING`."""
    texts = [level for level in levels.classes if level is not MISSING]
    typed = [*as_natural_type(texts).tolist(), *levels.classes[len(texts) :]]
    return drop_unused_classes(*recoded(typed, levels.codes))


def find_label(text: str, known: Sequence[Any]) -> int | None:
    """The place of the one label among `known`, of any type, that `text` spells."""
    labels = [(place, label) for place, label in enumerate(known) if label is not MISSING]
    for form in normalize_label, lambda label: spelling_key(normalize_label(label)):
        places = [place for place, label in labels if form(str(label)) == form(text)]
        if len(places) == 1:
            return places[0]
    return None
