"""Inferring what a column holds from its first rows. Later cells that disagree are refused."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import pairwise

import pyarrow as pa

from gpudisc.tables.parsing.cells import is_number, is_text
from gpudisc.tables.parsing.dates import is_date
from gpudisc.tables.parsing.number_formats import are_bare, is_boolean, looks_numeric


class Kind(Enum):
    """Each value finishes the sentence "The column holds ..."."""

    NUMBER = "numbers"
    TEXT = "text"
    DATE = "dates or times"
    SERIAL = "row numbers or numeric identifiers"
    DAY_NUMBER = "dates written as numbers"
    MIXED = "a few numbers and other values"
    IDENTIFIER = "identifiers or free text"
    NOTHING = "no values in its first rows"
    OTHER = "neither numbers nor text"


_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|key|uuid)|row[\W_]?names?|unnamed: 0)|.*[a-z]I[dD]")
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?(zip|(zip|post|postal)[\W_]?code|phone|ticket))")
# These may also be counts, as education_num is, so hardly any value may repeat.
_SERIAL_NAME = re.compile(r"(?i:(.*[\W_])?(no|nr|code)\.?|.*num(ber)?)|.*[a-z](No|Nr|Code)")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha|dt)([\W_].*)?)|.*[a-z]Date")
# A spreadsheet's count of days, from 1954 to 2064; or 20240131.
_DAY_NUMBER = re.compile(r"[2-5]\d{4}([.,]\d+)?|(19|20)\d\d[01]\d[0-3]\d")
_PADDED = re.compile(r"0\d+")
_NUMBER_AND_UNIT = re.compile(r"""([<>~≤≥] ?|('|=")(?!0\d))?[-+−]?\d[\d., ]*\D{0,12}""")
_BOUND = re.compile(  # as 3+, <1, 2-4, 5more or over 10
    r"([<>≤≥]=?|(?i:over|under|(more|less) than)) ?\d[\d.]*|\d+ ?[-–] ?\d+"
    r"|\d[\d.]* ?(\+|(?i:plus|(or |and )?(more|less|over|under|above)))"
)
_MASKED = re.compile(r"\d{2,}[xX*]{2,}")  # as the postcode 860xx
_CODE = re.compile(r"[A-Z][-A-Z./ \d]*\d")  # as the ticket A/5 21171
_MONTH_AND_YEAR = re.compile(r"[A-Z][a-z]{2}[- ]\d\d(\d\d)?")
_RECURRING = 3  # times that a word among a few numbers must occur, to be a level
_ENOUGH = 20  # distinct values, to tell identifiers and measurements from levels


def mostly_numbers(values: Sequence[str]) -> bool:
    """Whether those distinct labels are really measurements, perhaps with a unit, as "12 kg"."""
    numeric = sum(bool(_NUMBER_AND_UNIT.fullmatch(text)) or looks_numeric(text) for text in values)
    return numeric > _ENOUGH and 2 * numeric > len(values)


def is_mixed(name: str, counts: Mapping[str, int]) -> bool:
    """Whether cells with those counts are a few levels, such as 0, 1, 2 and 3+.

    A rare word among the numbers is a stray cell, and so is the header if it is repeated.
    """
    if len(counts) > min(_ENOUGH, sum(counts.values()) / 2) or name in counts:
        return False
    words = (cell for cell in counts if not (looks_numeric(cell) or is_boolean(cell)))
    return any(
        _BOUND.fullmatch(word) or (counts[word] >= _RECURRING and "inf" not in word.lower())
        for word in words
    )


def infer_kind(name: str, stored: pa.DataType, cells: Sequence[str], first: bool) -> Kind:
    """The kind of a column, from how it is `stored` and its sampled cells that are not missing."""
    if pa.types.is_temporal(stored):
        return Kind.DATE
    if not (is_text(stored) or is_number(stored)):
        return Kind.NOTHING if pa.types.is_null(stored) else Kind.OTHER
    if not cells:
        return Kind.NUMBER if is_number(stored) else Kind.NOTHING
    distinct = set(cells)
    if _DATE_NAME.fullmatch(name) and all(map(_DAY_NUMBER.fullmatch, distinct)):
        return Kind.DAY_NUMBER
    unique = len(distinct) == len(cells) > 2
    named = _ID_NAME.fullmatch(name) and (unique or len(distinct) > _ENOUGH)
    named = named or (unique and name.lower() == "index")  # one that repeats is a measurement
    nearly_unique = len(distinct) > max(_ENOUGH, 0.9 * len(cells))
    named = named or (nearly_unique and bool(_SERIAL_NAME.fullmatch(name)))
    digits = list(filter(str.isdecimal, cells))
    others = distinct.difference(digits)  # such as "Total"
    if 2 * len(digits) > len(cells) and not any(map(looks_numeric, others)):
        padded = nearly_unique and any(map(_PADDED.fullmatch, distinct))  # as 00123
        coded = _CODE_NAME.fullmatch(name) and len(distinct) > _ENOUGH
        if (
            named
            or padded
            or (coded and not pa.types.is_dictionary(stored))
            or (first and _counts_up(digits))
        ):
            return Kind.SERIAL
    if is_number(stored) or (are_bare(cells) and not pa.types.is_dictionary(stored)):
        return Kind.NUMBER
    if len(distinct) > _ENOUGH:
        if all(map(_MONTH_AND_YEAR.fullmatch, distinct)):
            return Kind.DATE
        if _are_codes(distinct, others):
            return Kind.IDENTIFIER
    # Either majority will do: a column may be mostly one word, such as "unknown".
    numeric = {cell for cell in distinct if looks_numeric(cell) or is_boolean(cell)}
    most = 2 * len(numeric) > len(distinct) or 2 * sum(c in numeric for c in cells) > len(cells)
    if 2 * sum(map(is_date, distinct)) > len(distinct):
        return Kind.DATE
    if most and not pa.types.is_dictionary(stored):
        only_numbers = len(numeric) == len(distinct) or not is_mixed(name, Counter(cells))
        return Kind.NUMBER if only_numbers else Kind.MIXED
    if named or (nearly_unique and not mostly_numbers(list(distinct))):
        return Kind.IDENTIFIER
    return Kind.TEXT


def _are_codes(distinct: set[str], others: set[str]) -> bool:
    """Whether those cells, of which `others` are not bare digits, are postcodes or tickets."""
    if 2 * sum(map(bool, map(_MASKED.fullmatch, others))) > len(distinct):
        return True
    if len(others) == len(distinct) or any(map(looks_numeric, others)):
        return False
    return sum(map(bool, map(_CODE.fullmatch, others))) >= max(5, len(distinct) / 100)


def _counts_up(cells: Sequence[str]) -> bool:
    return len(cells) > _ENOUGH and all(b - a == 1 for a, b in pairwise(map(float, cells)))
