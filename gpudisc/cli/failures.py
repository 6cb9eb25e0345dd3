"""Errors and warnings as a sentence or two, in the command line's own words."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gpudisc.cli.terminal import say
from gpudisc.errors import InputError

_OPTIONS = {
    "sample_weight": "--weights",
    "n_resamples": "--bootstrap",
    "rng": "--seed",
    "X": "the data",
    "y": "the target",
    "cost_fp": "--cost-fp",
    "cost_fn": "--cost-fn",
    **{name: f"--{name}" for name in ("positive", "shrinkage", "pooling", "l2", "priors", "index")},
    **{name: f"--{name}" for name in ("backend", "counts", "cluster", "level", "threshold")},
}
# Text in quotes is the user's own, and stays as it is.
_WORDS = re.compile(
    rf'"[^"]*"|(?<![-\w])(?P<keyword>{"|".join(_OPTIONS)})=(?P<value>"\w+"|[\d.]*\d)?'
    r"|(?<![-\w])(?P<bare>sample_weight|n_resamples|shrinkage|pooling|l2|X|y)\b"
    r"|(?:^|(?<=leave ))(?P<column>cluster|counts)\b"
)


def reworded(message: str) -> str:
    """A message of the library's with options in place of keywords: `--positive`."""

    def option(match: re.Match[str]) -> str:
        name = match["keyword"] or match["bare"] or match["column"]
        value = (match["value"] or "").strip('"')
        return f"{_OPTIONS[name]} {value}".rstrip() if name else match[0]

    text = _WORDS.sub(option, message)
    return text[:1].upper() + text[1:] if text.startswith("the ") else text


def explanation(error: InputError) -> str:
    """An error's message, reworded unless it was written for the command line."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    own = frame.f_globals["__name__"].startswith(("gpudisc.cli", "gpudisc.tables"))
    return str(error) if own else reworded(str(error))


def _describe(error: BaseException) -> str:
    if isinstance(error, InputError):
        return explanation(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns; fit and score need little."
    if isinstance(error, ModuleNotFoundError):
        return f"This needs the package {error.name}, which is not installed. Install it with pip."
    if isinstance(error, OSError):
        cause = os.strerror(error.errno) if error.errno else str(error)
        return f"{error.filename}: {cause}." if error.filename else f"{cause}."
    return (
        f"gpudisc failed unexpectedly ({type(error).__name__}: {error}). "
        "Set GPUDISC_TRACEBACK=1 to see where."
    )


@contextmanager
def explained() -> Iterator[None]:
    """Turn whatever goes wrong into a message and an exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(
                f"Warning: {reworded(str(message))}"
            )
            yield
    except KeyboardInterrupt:
        sys.exit(130)
    except SystemExit as end:
        if end.code == 130:  # Typer's answer to Ctrl-C
            say("Interrupted.")
        raise
    except Exception as error:
        if os.environ.get("GPUDISC_TRACEBACK"):
            raise
        say(f"Error: {_describe(error)}")
        sys.exit(1)
    finally:
        _settle_output()


def _settle_output() -> None:
    """Drop output that cannot be written, or Python complains of it again as it exits."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
