"""Warnings that point at the user's own line."""

import sys
import warnings
from types import FrameType


def warn(message: str) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("gpudisc.", "functools")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)
