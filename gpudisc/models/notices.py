"""Warnings that point at the user's own line."""

import sys
import warnings
from types import FrameType
from typing import Any

from gpudisc.errors import listed, quoted
from gpudisc.inputs.frames import has_names, is_frame
from gpudisc.inputs.schema import Schema, plain_level


def warn(message: str) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("gpudisc.", "functools")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def warn_of_names(X: Any, schema: Schema, owner: str) -> None:
    """Warn, in scikit-learn's words, if only one of X and the model has names to match by."""
    if not schema.names:
        if not has_names(X):
            return
        fault = f"X has feature names, but {owner} was fitted without feature names"
    elif is_frame(X) or all(name.isdecimal() for name in schema.names):
        return
    else:
        fault = f"X does not have valid feature names, but {owner} was fitted with feature names"
    warn(f"{fault}. Its columns are taken by position.")


def warn_of_unfitted(found: Schema, fitted: Schema) -> None:
    """Warn of levels that a categorical column declared in fitting, but that no row then held."""
    for column, (seen, known) in enumerate(zip(found.levels, fitted.levels, strict=True)):
        plain = set(map(plain_level, known or ()))
        if known and (unfitted := [v for v in seen or () if plain_level(v) not in plain]):
            warn(
                f"No row had {listed(unfitted)} in {fitted.column(column)} when the model was "
                f"fitted, so such rows are scored as the first level, {quoted(known[0])}. "
                "Merge rare levels to choose how they are scored."
            )
