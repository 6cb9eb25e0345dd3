"""Checks of options: numbers, proportions and choices."""

import math
import sys
from collections.abc import Collection
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpudisc.errors import InputError, argument, listed, quoted
from gpudisc.inputs.arrays import as_array, subject, to_host


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        known = listed(choices, len(choices))
        raise InputError(f"{subject(name)} is {quoted(value)}. The choices are {known}.")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{subject(name)} is {quoted(value)}. Give True or False.")
    return bool(value)


def exact_number(value: Any, name: str) -> Any:
    """A number other than NaN, in a Python type, which compares exactly with any other."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if not isinstance(value, Real | Decimal) or value != value:
        raise InputError(f"{subject(name)} is {quoted(value)}. Give a number.")
    return value


def non_negative(value: Any, name: str) -> float:
    if not 0 <= exact_number(value, name) <= sys.float_info.max:
        raise InputError(f"{subject(name)} is {value}. Give a finite number, zero or more.")
    return float(value)


def is_number(value: Any, low: float, high: float) -> bool:
    """Whether the value is a real number in [low, high], and not a boolean."""
    # A float32 would round the bounds to its own type.
    number: Any = float(value) if isinstance(value, np.floating) else value
    return isinstance(value, Real) and not isinstance(value, bool) and low <= number <= high


def whole(value: Any, name: str, least: int, most: float = math.inf) -> int:
    if not (isinstance(value, Integral) and is_number(value, least, most)):
        span = f"from {least} up" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{subject(name)} is {quoted(value)}. Give a whole number {span}.")
    return int(value)


def as_level(value: Any) -> float:
    level = float(value if isinstance(value, float) else exact_number(value, "level"))
    if not 0 < level < 1:
        raise InputError(
            f"{subject('level')} is {value}. Give a number between 0 and 1, such as 0.95."
        )
    return level


def numbers(value: Any, name: str) -> list[Any]:
    """One number or a sequence of them, as a list of exact numbers."""
    array = to_host(as_array(value, name))
    if array.ndim > 1 or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}. Give a number, or a list of numbers.")
    items = value if isinstance(value, list | tuple) else array.ravel().tolist()
    return [exact_number(item, name) for item in items]


def proportions(value: Any, name: str) -> np.ndarray:
    """One or more numbers in [0, 1], as a vector."""
    shares = np.array(numbers(value, name), float)
    if (given := to_host(as_array(value, name))).dtype in (np.float16, np.float32):
        shares = given.ravel().astype(str).astype(float)  # 8 in 10 must meet a float32 0.8
    outside = shares[(shares < 0) | (shares > 1)]
    if len(outside):
        raise InputError(f"{name} has {outside[0]:g}, outside [0, 1]. Give a share, such as 0.9.")
    return shares


def only_one(**options: Any) -> tuple[str, Any]:
    """The name and value of the one option that is not None."""
    given = [(name, value) for name, value in options.items() if value is not None]
    if len(given) != 1:
        raise InputError(f"Give exactly one of {listed(options)}.")
    return given[0]


def as_generator(rng: Any) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{argument('rng')} is {quoted(rng)}. Give a whole number from 0 up, a NumPy "
            "Generator or None."
        ) from error


def as_seed(rng: Any) -> int:
    """A 64-bit seed from what `numpy.random.default_rng` takes."""
    return int(as_generator(rng).integers(2**64, dtype=np.uint64))
