"""Errors and warnings as a sentence or two, in the command line's own words."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gpudisc.cli.terminal import say, with_options
from gpudisc.errors import InputError, Message


def _describe(error: BaseException) -> str:
    if isinstance(error, InputError):
        return with_options(Message(error))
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
                f"Warning: {with_options(Message(message))}"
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
