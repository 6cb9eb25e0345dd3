"""The rows of totals that people put under a table."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from gpudisc.tables.cells import as_text, is_text
from gpudisc.tables.source import Raw

_WORD = re.compile(
    r"\s*((grand |sub-?)?total[es]?|totaal|sum|summe|gesamt\w*|average|mean"
    r"|итого|合計|合计|总计):?\s*",
    re.I,
)
_FOOT = 1000  # rows at the end in which such a word must not be an ordinary label
_FEWEST = 10  # values whose sum another would hardly equal by chance


def with_last_marked(batches: Iterator[Raw]) -> Iterator[tuple[Raw, bool]]:
    """Each batch that has rows, and whether it is the file's last."""
    held = None
    for raw in batches:
        if len(raw.records):
            if held is not None:
                yield held, False
            held = raw
    if held is not None:
        yield held, True


def without_named_totals(raw: Raw, sample: Mapping[str, list[str]]) -> tuple[Raw, list[str]]:
    """A file's last batch without its closing rows that say "Total", and what they said."""
    texts = {
        name: as_text(raw.cells[name][-_FOOT:])
        for name in raw.cells.column_names
        if is_text(raw.cells[name].type)
    }
    words: list[str] = []
    while len(words) < min(len(raw.records), _FOOT):
        last = {name: cells[-1 - len(words)] for name, cells in texts.items()}
        said = [
            word
            for name, word in last.items()
            if _WORD.fullmatch(word) and texts[name].count(word) == 1 >= sample[name].count(word)
        ]
        if not said:
            break
        words.append(said[0].strip())
    rows = len(raw.records) - len(words)
    return replace(raw, cells=raw.cells[:rows], records=raw.records[:rows]), words


class Sums:
    """Running sums of a file's columns, to know a row of totals that has no name."""

    def __init__(self) -> None:
        self.sums: dict[str, float] = {}

    def add(self, numbers: Mapping[str, np.ndarray]) -> None:
        for name, values in numbers.items():
            with np.errstate(all="ignore"):
                total = values.sum()
                self.sums[name] = self.sums.get(name, 0.0) + float(
                    np.nansum(values) if np.isnan(total) else total
                )

    def end_in_totals(self, numbers: Mapping[str, np.ndarray]) -> bool:
        """Whether the last row added is, in half its columns, the sum of all those above."""

        def is_total(name: str) -> bool:
            last, above = float(numbers[name][-1]), numbers[name][-_FOOT:-1]
            telling = last not in above and int(np.count_nonzero(above)) >= _FEWEST
            return telling and math.isclose(self.sums[name] - last, last, rel_tol=1e-6)

        found = sum(map(is_total, numbers))
        return found > 0 and 2 * found >= len(numbers)
