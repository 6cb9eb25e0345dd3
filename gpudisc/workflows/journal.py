"""What a job has to tell besides its result: its progress, its notes and the time of each step."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from gpudisc.errors import Message


@dataclass
class Journal:
    """The record of one job.

    `progress` is called with a step's title and the share of it that is done, which is None when
    the step starts. `wording` turns a message into the text that the user is to read.
    """

    progress: Callable[[str, float | None], None] = lambda title, share: None
    wording: Callable[[Message], str] = str
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    _subjects: dict[str, list[str]] = field(default_factory=dict)  # of each warning

    def text(self, message: str | BaseException) -> str:
        """A message, error or warning in the user's words."""
        return self.wording(Message(message))

    def note(self, *notes: str) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *map(self.text, notes)]))

    def note_about(self, subject: str, message: str | BaseException) -> None:
        """Note a message about a model or a segment. Those that have the same one share a note."""
        text = self.text(message)
        if not subject:
            return self.note(text)
        subjects = self._subjects.setdefault(text, [])
        earlier = f"{', '.join(subjects)}: {text}"
        subjects += [subject] * (subject not in subjects)
        self.notes = [note for note in self.notes if note != earlier]
        self.note(f"{', '.join(subjects)}: {text}")

    @contextmanager
    def step(self, title: str, about: str = "") -> Iterator[Callable[[float], None]]:
        """Time a step, and yield a function that takes the share done. Warnings become notes."""
        start = time.perf_counter()
        self.progress(title, None)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("always", RuntimeWarning)
            yield partial(self.progress, title)
        for one in caught:
            self.note_about(about, one.message)
        self.seconds[title] = self.seconds.get(title, 0.0) + time.perf_counter() - start
