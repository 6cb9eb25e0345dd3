"""Plain text tables, for results that print themselves."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

WIDEST_CELL = 80  # characters, so that one long name does not pad every row of its table


def printable(text: str) -> str:
    """`text` with control and bidirectional characters spelled out, so that it stays text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def shortened(text: str, most: int) -> str:
    """`text` without its middle if it is too long, since long names often differ at the end."""
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def short_names(names: Iterable[str], most: int) -> list[str]:
    """Each name shortened, with a number after those that would then be mistaken for another."""
    alike: dict[str, dict[str, int]] = {}
    shown = []
    for name in names:
        short = shortened(name, most)
        numbers = alike.setdefault(short, {})
        number = numbers.setdefault(name, len(numbers) + 1)
        shown.append(short if number == 1 else f"{short} ({number})")
    return shown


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
    texts = iter(short_names((text for line in lines for text in line), WIDEST_CELL))
    lines = [[next(texts) for _ in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if place else text.ljust(width)
            for place, (text, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )
