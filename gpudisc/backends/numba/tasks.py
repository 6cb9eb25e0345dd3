"""How the dense kernels' work is handed to threads."""

from collections.abc import Callable
from typing import Any, TypeVar

Task = TypeVar("Task", bound=Callable[..., Any])

TASKS = 64  # wanted for a large block: four each for sixteen threads
LEAST_CYCLES = 250_000  # in a task, to outweigh the time for which it holds the interpreter lock
MOST_CYCLES = 200_000_000  # in a task, so that Ctrl-C is answered promptly


def holding(task: Task, *arrays: Any) -> Task:
    """`task`, keeping alive the arrays that it knows only by address.

    After a second Ctrl-C, a task may still be running when its caller has gone.
    """
    vars(task)["arrays"] = arrays
    return task
