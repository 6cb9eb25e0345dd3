"""The errors that users meet, and the wording that errors, warnings and notes share.

A message names a parameter through `keyword` or `argument`. Python then shows `pooling=` where
the command line shows `--pooling`.
"""

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple, Self

from gpudisc.text import printable, shortened

# Unicode reserves these two characters for a program's internal use.
_MARKED = re.compile("\ufdd0(\\w+)(?:=([^\ufdd1]*))?\ufdd1")
_quiet = ContextVar("quiet", default=False)


class Parameter(NamedTuple):
    """A parameter that a message names."""

    name: str
    value: str | None  # as Python writes it; empty if none is suggested, and None for an argument

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


def keyword(name: str, value: Any = ...) -> str:
    """Name an option in a message: `pooling=` or `--pooling`, with a value if one is given."""
    return f"\ufdd0{name}={'' if value is ... else quoted(value)}\ufdd1"


def argument(name: str) -> str:
    """Name an input in a message: `sample_weight` or `--weights`, `X` or "the data"."""
    return f"\ufdd0{name}\ufdd1"


class Message(str):
    """A message in Python's words, which remembers the parameters that it names.

    Make one from text that uses `keyword` or `argument`, or from an error or a warning. To quote
    one message inside another, use its `template`.
    """

    template: str

    def __new__(cls, source: str | BaseException) -> Self:
        if isinstance(source, BaseException):
            first = source.args[0] if source.args else None
            source = first if isinstance(first, Message) else str(source)
        template = getattr(source, "template", source)
        message = super().__new__(cls, _spelled(template, str))
        message.template = template
        return message

    @property
    def parameters(self) -> list[Parameter]:
        return [Parameter(*found.groups()) for found in _MARKED.finditer(self.template)]

    def spelled(self, spell: Callable[[Parameter], str]) -> str:
        """The message with each parameter as `spell` writes it."""
        return _spelled(self.template, spell)


def _spelled(template: str, spell: Callable[[Parameter], str]) -> str:
    return _MARKED.sub(lambda found: spell(Parameter(*found.groups())), template)


class InputError(ValueError):
    """Bad input. The message names the cause, the place and the remedy.

    Parameters
    ----------
    message : str
        What is wrong, and how to correct it.

    Examples
    --------
    >>> import gpudisc as gd
    >>> try:
    ...     gd.auc([0, 1], [0.2, float("nan")])
    ... except gd.InputError as error:
    ...     print(isinstance(error, ValueError))
    True
    """

    def __init__(self, message: str) -> None:
        super().__init__(Message(message))


class BackendError(InputError, RuntimeError):
    """The backend cannot do the work here: it is not installed, or has no device or memory.

    Parameters
    ----------
    message : str
        What the backend lacks, and what to use instead.

    Examples
    --------
    >>> import gpudisc as gd
    >>> issubclass(gd.BackendError, gd.InputError)
    True
    """


class Refusals:
    """Collects the errors of independent checks, so that the user learns of them all at once."""

    def __init__(self) -> None:
        self.errors: list[InputError] = []

    @contextmanager
    def collected(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.errors.append(error)

    def raise_any(self) -> None:
        if len(self.errors) == 1:
            raise self.errors[0]
        if self.errors:
            lines = (line for e in self.errors for line in Message(e).template.split("\n"))
            raise InputError("\n".join(dict.fromkeys(lines)))


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's own code that called gpudisc."""
    if _quiet.get():
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("gpudisc.", "functools")):
        level, frame = level + 1, frame.f_back
    warnings.warn(Message(message), category, stacklevel=level)


@contextmanager
def quietly() -> Iterator[None]:
    """Silence `warn` in this thread, for a caller that reports the same things its own way."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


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
