"""Recognising a table's footer: the rows of totals and the remarks that people put under it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from gpudisc.tables.formats.reader import RawBatch
from gpudisc.tables.parsing.cells import MISSING_NUMBER, as_text, tidy
from gpudisc.tables.parsing.dates import is_date
from gpudisc.tables.parsing.number_formats import is_boolean, looks_numeric

_WORD = re.compile(
    r"\s*((grand |sub-?)?total[es]?|totaal|sum|summe|gesamt\w*|average|mean"
    r"|итого|合計|合计|总计):?\s*",
    re.I,
)
_FOOT = 1000  # rows at the end in which such a word must not be an ordinary label
_FEWEST = 10  # nonzero values needed before a matching sum is unlikely to be chance


def remark_detector(sample: Mapping[str, list[str]]) -> Callable[[str], bool]:
    """A test of whether text that stands alone in the first column is a remark, not a value.

    A remark is unlike that column's cells: words under numbers, or more words than any label has.
    A row that was cut short is therefore no remark.
    """
    cells = {tidy(row[0]) for row in zip(*sample.values(), strict=False) if any(row[1:])}
    cells -= {"", *MISSING_NUMBER}

    def is_value(text: str) -> bool:
        return looks_numeric(text) or is_date(text) or is_boolean(text)

    numeric = 2 * sum(map(is_value, cells)) > len(cells)
    words = max((len(cell.split()) for cell in cells), default=math.inf)

    def is_remark(text: str) -> bool:
        text = tidy(text)
        if not text or text in MISSING_NUMBER or is_value(text):
            return False
        return len(text.split()) > words or (numeric and not any(c.startswith(text) for c in cells))

    return is_remark


def closing_remarks(columns: Sequence[list[str]], sample: Mapping[str, list[str]]) -> list[str]:
    """The remarks in the last rows of `columns`, which have only their first cell filled."""
    alone = []
    for first, *others in zip(*map(reversed, columns), strict=False):
        if not others or "".join(others).strip():
            break
        alone.append(first.strip())
    return list(takewhile(remark_detector(sample), alone))[::-1] if alone else []


def closing_words(
    raw: RawBatch, names: Sequence[str], sample: Mapping[str, list[str]]
) -> list[str]:
    """The words, such as "Total", with which the closing rows of a file's last batch start."""
    read = set(raw.cells.column_names)
    texts = {name: as_text(raw.cells[name][-_FOOT:]) for name in names if name in read}
    words = []
    for back in range(1, min(len(raw.records), _FOOT) + 1):
        filled = (name for name, cells in texts.items() if cells[-back].strip())
        if (name := next(filled, None)) is None:
            break
        word = texts[name][-back]
        if not _WORD.fullmatch(word) or max(texts[name].count(word), sample[name].count(word)) > 1:
            break
        words.append(word.strip())
    return words[::-1]


@dataclass(frozen=True)
class RunningSums:
    """Running sums of a file's columns, by which a row of totals is recognised."""

    totals: dict[str, float] = field(default_factory=dict)
    rows: int = 0

    def plus(self, numbers: Mapping[str, np.ndarray]) -> "RunningSums":
        totals, rows = {}, 0
        for name, values in numbers.items():
            with np.errstate(all="ignore"):
                total, rows = values.sum(), len(values)
                total = np.nansum(values) if np.isnan(total) else total
            totals[name] = self.totals.get(name, 0.0) + float(total)
        return RunningSums(totals, self.rows + rows)

    def match_row(self, row: Mapping[str, np.ndarray]) -> bool:
        """Whether `row` holds these sums or their means in most columns, allowing for rounding."""

        def shows(name: str) -> bool:
            value, total = float(row[name][0]), self.totals[name]
            places = next((n for n in range(9) if round(value, n) == value), 9)
            near = 0.501 * 10.0**-places
            figures = total, total / self.rows
            return any(math.isclose(value, one, rel_tol=1e-3, abs_tol=near) for one in figures)

        return self.rows > 1 and 2 * sum(map(shows, row)) > len(row)

    def end_in_totals(self, numbers: Mapping[str, np.ndarray]) -> bool:
        """Whether the last row added is, in half its columns, the sum of all those above."""

        def is_total(name: str) -> bool:
            last, above = float(numbers[name][-1]), numbers[name][-_FOOT:-1]
            telling = last not in above and int(np.count_nonzero(above)) >= _FEWEST
            return telling and math.isclose(self.totals[name] - last, last, rel_tol=1e-6)

        found = sum(map(is_total, numbers))
        return found > 0 and 2 * found >= len(numbers)
