"""What a command shows: its result on standard output, and all else on standard error."""

import json
import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_PATIENCE = 0.5  # seconds of work before a progress bar is worth its import and its flicker


def say(text: str) -> None:
    """One line on standard error."""
    from gpudisc.text import printable

    if sys.stderr is not None:
        print(printable(" ".join(text.splitlines())), file=sys.stderr, flush=True)


def show(text: str) -> None:
    """A command's result."""
    print(text, flush=True)


def show_json(result: Any) -> None:
    """A command's result as strict JSON, with null for NaN and "inf" or "-inf" for infinity."""
    from gpudisc.results import plain

    show(json.dumps(_strict(plain(result)), indent=2, allow_nan=False, default=str))


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


@contextmanager
def progress(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. Long work on a terminal gets a bar."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda share: None
        return
    done = threading.Event()
    shares: list[float] = []

    def draw() -> None:
        if done.wait(_PATIENCE):
            return
        from rich import progress as bars
        from rich.console import Console

        text = bars.TextColumn("{task.description}", markup=False)
        columns = text, bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
        quiet: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
        with bars.Progress(*columns, console=Console(stderr=True), transient=True, **quiet) as bar:
            task = bar.add_task(title, total=None)
            while not done.wait(0.1):
                if shares:
                    bar.update(task, total=1, completed=shares[-1])

    painter = threading.Thread(target=draw, daemon=True)
    painter.start()
    try:
        yield shares.append
    finally:
        done.set()
        painter.join()


class Journal:
    """What a command has to tell besides its result: notes, and the time of each step."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.seconds: dict[str, float] = {}
        self._subjects: list[str] = []

    def note(self, *notes: str) -> None:
        self.notes += [note for note in dict.fromkeys(notes) if note not in self.notes]

    @contextmanager
    def about(self, subject: str) -> Iterator[None]:
        """Name a subject in the warnings of the steps inside."""
        self._subjects.append(subject)
        try:
            yield
        finally:
            self._subjects.pop()

    @contextmanager
    def step(self, title: str, about: str = "") -> Iterator[Callable[[float], None]]:
        """Time a step and show its progress. Its warnings become notes `about` something."""
        from gpudisc.cli.failures import reworded
        from gpudisc.text import printable

        start = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught, progress(printable(title)) as advance:
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("always", RuntimeWarning)
            yield advance
        subjects = "".join(f"{subject}: " for subject in (*self._subjects, about) if subject)
        self.note(*(subjects + reworded(str(warning.message)) for warning in caught))
        self.seconds[title] = self.seconds.get(title, 0.0) + time.perf_counter() - start
