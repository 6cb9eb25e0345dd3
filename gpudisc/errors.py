"""The errors that users meet, and the wording that they share."""

from collections.abc import Iterable
from typing import Any

from gpudisc.text import printable, shortened


class InputError(ValueError):
    """Bad input. The message names the cause, the place and the way out."""


class BackendError(InputError, RuntimeError):
    """The backend cannot do the work here: it is not installed, or has no device or memory."""


def quoted(value: Any) -> str:
    """A label or column name as a message shows it: text in quotes, numbers bare."""
    text = printable(shortened(str(value), 300))
    return f'"{text}"' if isinstance(value, str) else text


def listed(values: Iterable[Any], most: int = 8) -> str:
    """Labels or names in a sentence: '"a", "b" and "c"', cut short after `most`."""
    items = list(values)
    shown = [quoted(item) for item in items[:most]]
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
