"""Plain text tables, for results that print themselves."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def cell(value: Any) -> str:
    """One value as a table shows it: counts with commas, other numbers to four figures."""
    if value is None:
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return printable(str(value))
    if isinstance(value, Integral):
        return f"{int(value):,}"
    number = float(value)
    if 1000 <= abs(number) < 1e15:
        return f"{number:,.1f}"
    return f"{number:.4f}" if number == 0 or 0.01 <= abs(number) < 1000 else f"{number:.4g}"


def table(rows: Iterable[Sequence[Any]], header: Sequence[Any] | None = None) -> str:
    """Rows in aligned columns, the first to the left and the others to the right."""
    lines = [[cell(value) for value in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if place else text.ljust(width)
            for place, (text, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )
