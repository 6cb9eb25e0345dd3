"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12, 12%, (12) and TRUE."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from gpudisc.errors import keyword
from gpudisc.tables.parsing.cells import Cells

_CURRENCY = r"[A-Z]{0,2}[$]|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|zł|kr"
_UNIT = re.compile(f"{_CURRENCY}|%")
_BOOLEANS = {"true": "1", "false": "0"}
_LOOSE = re.compile(
    rf"[-+−(]?\s*({_CURRENCY})?\s*[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s*({_UNIT.pattern})?[-)]?"
)
_BARE_LINES = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+\n)++")
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # as 1,234, which can be read with either decimal mark
_USUAL_MARK = {",": ".", ";": ","}  # the decimal mark that goes with a separator


def _number_pattern(decimal: str) -> str:
    """The pattern of a number with that decimal mark, and thousands set off in any other way."""
    mark, other = (r"\.", ",") if decimal == "." else (",", r"\.")
    groups = "|".join(rf"[1-9]\d{{0,2}}({gap}\d{{3}})+" for gap in (other, "[ '’]"))
    return rf"[-+]?((\d+|{groups})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?"


_NUMBER_PATTERNS = {mark: re.compile(_number_pattern(mark)) for mark in ".,"}


def looks_numeric(text: str) -> bool:
    """Whether a reader would take that cell for a number, however it is written."""
    return _LOOSE.fullmatch(text) is not None


def are_bare(cells: Sequence[str]) -> bool:
    """Whether every cell is like -12.5 or 1e-3. Most columns are, and can skip slower tests."""
    return _BARE_LINES.fullmatch("\n".join([*cells, ""])) is not None


def is_boolean(text: str) -> bool:
    """Whether that cell is true or false, in any letter case."""
    return text.lower() in _BOOLEANS


@dataclass(frozen=True)
class NumberFormat:
    """How one column writes its numbers."""

    decimal: str | None  # None if it is unknown
    grouped: bool = False  # whether the other mark, as in 1,234, is known to set off thousands
    unit: str = ""  # a currency sign, which is dropped, or "%", which means hundredths
    truth: bool = False  # true and false, for 1 and 0
    assumed: bool = False  # whether 1.234 was given a decimal point only because that is usual
    separator: str = ""  # of the file's cells, if it is text
    origin: str = ""  # the file, as a message names it

    @property
    def is_certain(self) -> bool:
        """Whether the user or some cell has told the decimal mark."""
        return self.decimal is not None and not self.assumed


def _bare(cell: str) -> str:
    return _UNIT.sub("", cell).strip("()−-+ ")


def _decimal_evidence(cells: Sequence[str]) -> tuple[str | None, bool]:
    """The decimal mark that most unambiguous cells have, and whether 1,234 may be thousands."""
    if are_bare(cells):
        shown = any("." in cell and not _NUMBER_PATTERNS[","].fullmatch(cell) for cell in cells)
        return (".", False) if shown else (None, True)
    bare = [_bare(cell) for cell in cells if "," in cell or "." in cell]
    fits = {mark: set(filter(_NUMBER_PATTERNS[mark].fullmatch, bare)) for mark in ".,"}
    only = {".": fits["."] - fits[","], ",": fits[","] - fits["."]}
    if not any(only.values()):
        return None, True
    decimal = max(".,", key=lambda mark: len(only[mark]))
    other = "," if decimal == "." else "."
    return decimal, any(other in cell for cell in only[decimal])


def has_decimal_comma(cells: Sequence[str]) -> bool:
    """Whether most of the unambiguous numbers among those cells have a decimal comma."""
    return _decimal_evidence(cells)[0] == ","


def infer_formats(
    samples: Mapping[str, Sequence[str]],
    known: Mapping[str, NumberFormat],
    decimal: str | None,
    separator: str,
) -> dict[str, NumberFormat]:
    """Each column's number format, from its sampled numbers.

    The decimal mark is the one that the user named, or that the column's own cells show. Failing
    that, it comes from the file's other columns and from the format `known` from another file.
    It stays unknown if those disagree.
    """
    evidence = {name: _decimal_evidence(cells) for name, cells in samples.items()}
    before = {name: form.decimal for name, form in known.items() if form.decimal}
    # The marks shown here that the other files did not show for the same column.
    news = {name: mark for name, (mark, _) in evidence.items() if mark and mark != before.get(name)}
    shown = set(news.values()) or {mark for mark, _ in evidence.values() if mark}
    shared = shown.pop() if len(shown) == 1 else None
    if news.keys() & before.keys():  # this file is plainly written in another way
        before = {}
    found = {}
    for name, cells in samples.items():
        mark, grouped = evidence[name]
        # A column that writes 1234 with no separator is unlikely to write 1,234 for thousands.
        may_group = not any(cell.isdecimal() and len(cell) > 3 for cell in cells)
        assumed = False
        if decimal:
            mark, grouped = decimal, True
        elif mark is None and name in before:
            other = known[name]
            mark, assumed = other.decimal, other.assumed
            grouped = may_group if shared == mark else other.grouped
            usual = None if separator == other.separator else _USUAL_MARK.get(separator)
            suggested = shared if news else None if shared else usual
            if suggested not in (None, mark):
                mark = None
        elif mark is None:
            mark, grouped = shared, may_group
            if mark is None and separator != ";":
                mark, grouped, assumed = ".", False, True
        if mark and not (decimal or evidence[name][0]) and _looks_grouped(cells, mark):
            mark, assumed = None, False
        marked = [] if are_bare(cells) else cells
        units = Counter(_UNIT.findall(" ".join(marked)))
        unit = next((unit for unit, count in units.items() if 2 * count > len(cells)), "")
        truth = 2 * sum(map(is_boolean, marked)) > len(cells)
        found[name] = NumberFormat(mark, grouped, unit, truth, assumed, separator)
        if not cells and name in known:
            found[name] = replace(found[name], unit=known[name].unit, truth=known[name].truth)
    return found


def _looks_grouped(cells: Sequence[str], mark: str) -> bool:
    """Whether whole numbers stand among ones with three digits after `mark`, as 850 and 1.200."""
    distinct = set(cells) - {"0"}
    marked = sum(mark in cell for cell in distinct)
    return marked > 4 and sum(_bare(cell).isdecimal() for cell in distinct) > 1


def conflict(known: NumberFormat, found: NumberFormat) -> str | None:
    """Why a column's numbers cannot be compared with those of another file, and the remedy."""
    units = {known.unit, found.unit}
    if len(units) > 1 and ("%" in units or "" not in units):
        here, there = (f'with "{one.unit}"' if one.unit else "bare" for one in (found, known))
        return (
            f"has its numbers {here}, but {known.origin} has them {there}, so they may be on "
            "different scales. Write them alike in both files."
        )
    if known.assumed and found.decimal == ",":
        return (
            f"has decimal commas, but numbers such as 1.234 in {known.origin} were taken to have "
            f"a decimal point. If that was right, give {keyword('decimal', ',')}. If not, fit "
            "again with it."
        )
    return None


def is_plain(cells: Sequence[str], decimal: str) -> bool:
    """Whether Arrow can parse such a column by itself, which is several times faster."""
    if decimal == "." and are_bare(cells):
        return True
    pattern = re.compile(rf"[-+]?\d*{re.escape(decimal)}?\d*([eE][-+]?\d+)?|-?inf", re.I)
    return all(map(pattern.fullmatch, cells))


def _matches(text: Cells, pattern: str) -> Cells:
    return pc.match_substring_regex(text, f"^({pattern})$")


def _without_symbols(text: Cells, form: NumberFormat) -> Cells:
    """The cells with an ordinary minus sign in front, and without the column's unit."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    if form.truth:
        for word, digit in _BOOLEANS.items():
            text = pc.replace_substring_regex(text, f"(?i)^{word}$", digit)
    if form.unit:
        bare = pc.replace_substring_regex(
            text, f" ?{re.escape(form.unit)} ?", "", max_replacements=1
        )
        # Among percentages a bare 12 may be 12 or 0.12, so it is turned into a stray cell.
        text = pc.if_else(pc.equal(bare, text), "%", bare) if form.unit == "%" else bare
    if pc.any(pc.or_(pc.ends_with(text, ")"), pc.ends_with(text, "-"))).as_py():
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    return text


def _parsed(text: Cells, decimal: str) -> Cells:
    """The cells that are numbers with that decimal mark; null for the others."""
    valid = pc.if_else(
        _matches(text, f"{_number_pattern(decimal)}|(?i:[-+]?inf(inity)?)"), text, None
    )
    for gap in ("," if decimal == "." else "."), " ", "'", "’":
        valid = pc.replace_substring(valid, gap, "")
    return pc.replace_substring(valid, ",", ".").cast(pa.float64())


def parse(cells: Cells, form: NumberFormat, missing: Collection[str]) -> tuple[Cells, int]:
    """Text as float64, null where missing; and the first cell that is neither, or -1."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    text = pc.if_else(pc.is_in(text, pa.array(list(missing), pa.string())), None, text)
    if form.decimal == "." and form.unit != "%":
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64()), -1
    text = _without_symbols(text, form)
    if form.decimal:
        numbers = _parsed(text, form.decimal)
    else:
        numbers = pc.coalesce(_parsed(text, "."), _parsed(text, ","))
    if form.decimal is None or not form.grouped:
        doubtful = _AMBIGUOUS.replace("[.,]", "[.,]".replace(form.decimal or " ", ""))
        numbers = pc.if_else(_matches(text, doubtful), None, numbers)
    stray = pc.and_(numbers.is_null(), text.is_valid())
    if form.unit == "%":
        numbers = pc.divide(numbers, 100.0)
    return numbers, pc.index(stray, True).as_py()


def is_ambiguous(text: str) -> bool:
    """Whether that cell is a number with either decimal mark, as 1,234 is."""
    return re.fullmatch(_AMBIGUOUS, _bare(text)) is not None
