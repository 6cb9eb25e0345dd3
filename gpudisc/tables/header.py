"""Which row of a file names the columns."""

from collections.abc import Sequence

from gpudisc.tables.cells import likeness, tidy
from gpudisc.tables.numerals import looks_numeric

HEADER_WITHIN = 100  # rows of titles and remarks that may stand above the header


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """The first row that has the most of the `wanted` names, no numbers, and fewest gaps."""
    sought = {likeness(name) for name in wanted}

    def merit(place: int) -> tuple[int, bool, int]:
        cells = [tidy(cell) for cell in rows[place]]
        filled = [cell for cell in cells if cell]
        # R and pandas leave the name of their row-number column empty, or out.
        width = len(filled) + (len(filled) > 1 and (not cells[0] or len(cells) == usual - 1))
        wordy = 2 * width > usual and not any(map(looks_numeric, filled))
        return len(sought.intersection(map(likeness, filled))), wordy, min(width, usual)

    rows = rows[:HEADER_WITHIN]
    widths = sorted(sum(bool(cell.strip()) for cell in row) for row in rows if any(row))
    usual = widths[len(widths) * 3 // 4] if widths else 0
    return max(range(len(rows)), key=merit)


def column_names(header: Sequence[str]) -> tuple[list[str], set[str], list[str]]:
    """A distinct name for each column, those made up for empty cells, and the repeated ones."""
    names: dict[str, None] = {}
    unnamed, repeated = set(), []
    for number, cell in enumerate(header, 1):
        name = given = tidy(cell)
        if given in names:
            repeated.append(given)
        while not name or name in names:
            name = f"{name} (column {number})" if name else f"column {number}"
        if not given:
            unnamed.add(name)
        names[name] = None
    return list(names), unnamed, repeated
