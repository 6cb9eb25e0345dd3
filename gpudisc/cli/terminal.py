"""What a command shows: its result on standard output, and all else on standard error."""

import json
import os
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from gpudisc.errors import InputError, Message, Parameter
from gpudisc.text import printable
from gpudisc.workflows.journal import Journal

_PATIENCE = 0.5  # seconds of work before a progress bar is worth its import and its flicker
_OPTIONS = {  # the parameters whose options have other names
    "sample_weight": "--weights",
    "n_resamples": "--bootstrap",
    "n_components": "--components",
    "rng": "--seed",
    "X": "the data",
    "y": "the target",
}


def say(text: str) -> None:
    """One line on standard error."""
    if sys.stderr is not None:
        print(printable(" ".join(text.splitlines())), file=sys.stderr, flush=True)


def show(result: str, remarks: Sequence[str] = ()) -> None:
    """A command's result, with some lines of remarks under it."""
    print("\n\n".join(filter(None, [result, "\n".join(map(printable, remarks))])), flush=True)


def show_json(result: Any) -> None:
    """A command's result as strict JSON, with null for NaN and "inf" or "-inf" for infinity."""
    from gpudisc.results import plain, strict

    show(json.dumps(strict(plain(result)), indent=2, allow_nan=False, default=str))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    """Yield a function that takes a step's title and the share done. Long work gets a bar."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda title, share: None
        return
    done, latest = threading.Event(), dict[str, Any](description="", share=None)

    def draw() -> None:
        if done.wait(_PATIENCE):
            return
        from rich import progress as bars
        from rich.console import Console

        text = bars.TextColumn("{task.description}", markup=False)
        columns = text, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
        quiet: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
        with bars.Progress(*columns, console=Console(stderr=True), transient=True, **quiet) as bar:
            bar.add_task("", total=None)
            task = bar.tasks[0]
            while not done.is_set():
                share, task.description = latest["share"], latest["description"]
                task.total, task.completed = (None, 0) if share is None else (1, share)
                done.wait(0.1)

    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield lambda title, share: latest.update(description=title, share=share)
    finally:
        done.set()
        painter.join()


@contextmanager
def journal_on_terminal() -> Iterator[Journal]:
    """A job's journal that shows a progress bar, and words its notes for the command line."""
    with progress_bar() as progress:
        yield Journal(progress, with_options)


def note_lines(journal: Journal) -> list[str]:
    return [f"Note: {note}" for note in journal.notes]


def with_options(message: Message) -> str:
    """A message with the command line's options in place of Python's parameters."""
    text = message.spelled(_option)
    return text[:1].upper() + text[1:] if text.startswith("the ") else text


def _option(parameter: Parameter) -> str:
    name = _OPTIONS.get(parameter.name, f"--{parameter.name.replace('_', '-')}")
    if parameter.value in (None, "", "True"):
        return name
    word = re.fullmatch(r'"(\w[-\w.]*)"', str(parameter.value))  # the shell needs no quotes for it
    return f"{name} {word[1] if word else parameter.value}"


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
