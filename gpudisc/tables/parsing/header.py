"""Finding the row that names the columns, and making those names distinct."""

from collections.abc import Sequence

from gpudisc.tables.parsing.cells import MISSING_NUMBER, spelling_key, tidy
from gpudisc.tables.parsing.number_formats import looks_numeric

HEADER_SEARCH_ROWS = 100  # rows of titles and remarks that may stand above the header
_JUDGED = 30  # columns that suffice to tell a header from data


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """The index of the row with the most `wanted` names; then with no numbers; then fullest."""
    sought = {spelling_key(name) for name in wanted}

    def likelihood(place: int) -> tuple[int, bool, int]:
        cells = [tidy(cell) for cell in rows[place]]
        filled = [cell for cell in cells if cell]
        # R and pandas leave the name of their row-number column empty, or out.
        width = len(filled) + (len(filled) > 1 and (not cells[0] or len(cells) == usual - 1))
        wordy = 2 * width > usual and not any(map(looks_numeric, filled))
        return len(sought.intersection(map(spelling_key, filled))), wordy, min(width, usual)

    rows = rows[:HEADER_SEARCH_ROWS]
    widths = sorted(sum(bool(cell.strip()) for cell in row) for row in rows if any(row))
    usual = widths[len(widths) * 3 // 4] if widths else 0
    if likelihood(0) == (len(sought), True, usual):  # no row can do better
        return 0
    return max(range(len(rows)), key=likelihood)


def looks_headerless(rows: Sequence[Sequence[str]], top: int, wanted: Sequence[str]) -> bool:
    """Whether the row at `top`, or several rows above it, look like the data below."""
    sought = set(map(spelling_key, wanted))
    judged = [n for n, cell in enumerate(rows[top]) if n < _JUDGED or spelling_key(cell) in sought]

    def comparable(some: Sequence[Sequence[str]]) -> list[list[str]]:
        return [[tidy(row[n]) for n in judged] for row in some if len(row) == len(rows[top])]

    *above, header = comparable(rows[: top + 1])
    below = comparable(rows[top + 1 : top + 1 + HEADER_SEARCH_ROWS])
    below = [row for row in below if row != header] or below
    columns = [set(column) - {"", *MISSING_NUMBER} for column in zip(*below, strict=True)]
    numeric = [2 * sum(map(looks_numeric, column)) > len(column) for column in columns]

    def is_data(row: Sequence[str]) -> bool:
        cells = [
            (cell, looks_numeric(cell) and numbers, cell in column, numbers)
            for cell, column, numbers in zip(row, columns, numeric, strict=False)
            if cell and cell not in MISSING_NUMBER
        ]
        if any(numbers and not (fits or recurs) for _, fits, recurs, numbers in cells):
            return False  # a word stands over a column of numbers
        return 2 * sum(fits or recurs for _, fits, recurs, _ in cells) > len(columns)

    places = [n for n, cell in enumerate(header[: len(columns)]) if spelling_key(cell) in sought]
    if sum(is_data(row) and all(row[n] in columns[n] for n in places) for row in above) > 1:
        return True
    if any(not looks_numeric(header[n]) and header[n] not in columns[n] for n in places):
        return False  # a name such as "class" among years or wavelengths
    named = [cell for cell in header if cell]
    if any(named == [str(n + start) for n in range(len(named))] for start in (0, 1)):
        # pandas numbers the columns that have no names.
        return bool(columns) and all(map(set.__contains__, columns, header))
    return is_data(header)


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
