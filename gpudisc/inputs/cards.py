"""Running each public call on the GPU that holds its data.

CuPy computes on the thread's current card, wherever its operands are. So the public functions,
the estimators and the results that keep device arrays enter the data's card once, at the boundary.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial, wraps
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from gpudisc.errors import BackendError, InputError, keyword, listed
from gpudisc.inputs.arrays import import_cupy, is_a, on_device
from gpudisc.threads import shared_with_pool

Decorated = TypeVar("Decorated", bound=Callable[..., Any])


_current: ContextVar[int | None] = ContextVar("card", default=None)


@contextmanager
def explaining_memory() -> Iterator[None]:
    """Turn CuPy's `MemoryError`s, of which a sort raises the plain kind, into advice."""
    try:
        yield
    except MemoryError as error:
        if type(error).__module__.startswith(("numpy", "pyarrow")):  # the host's memory ran out
            raise
        raise BackendError(
            f"The GPU has too little free memory for this call ({str(error).rstrip('.')}). "
            f"Free some, or use {keyword('backend', 'numba')} with the data on the host."
        ) from None


@contextmanager
def _entered(card: int, stream: Any = None) -> Iterator[None]:
    """Make `card` current in this thread, and in the pool's threads while they work for it."""
    cuda, token = import_cupy().cuda, _current.set(card)
    try:
        with cuda.Device(card), explaining_memory():
            stream = cuda.get_current_stream() if stream is None else stream
            with stream, shared_with_pool(partial(_entered, card, stream)):
                yield
    finally:
        _current.reset(token)


def _run_on(card: int | None, function: Callable[..., Any], args: Any, options: Any) -> Any:
    if card is None or card == _current.get():
        return function(*args, **options)
    with _entered(card):
        return function(*args, **options)


@lru_cache(256)
def _may_hold_device_data(kind: type) -> bool:
    return issubclass(kind, dict) or (kind is not np.ndarray and hasattr(kind, "__dlpack_device__"))


def on_data_card(function: Decorated) -> Decorated:
    """Decorate a public function, so that it runs on the card of its array arguments."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if not any(map(_may_hold_device_data, map(type, (*args, *options.values())))):
            return function(*args, **options)
        cards = {
            int(value.__dlpack_device__()[1])
            for argument in (*args, *options.values())
            for value in (argument.values() if isinstance(argument, dict) else (argument,))
            if on_device(value)
        }
        if len(cards) > 1:
            raise InputError(f"The arrays are on GPUs {listed(sorted(cards))}. Move them to one.")
        return _run_on(cards.pop() if cards else None, function, args, options)

    return cast(Decorated, call)


def _held_card(value: Any) -> int | None:
    """The card of the first device array in a tuple, or in a class marked `on_own_card`."""
    if isinstance(value, tuple):
        return _held_card(value[0]) if value else None
    if hasattr(type(value), "_on_own_card"):
        cards = map(_held_card, list(vars(value).values()))
        return next((card for card in cards if card is not None), None)
    return value.device.id if is_a(value, "cupy", "ndarray") else None


def on_own_card(cls: Decorated) -> Decorated:
    """Decorate a class that may keep device arrays, so that its methods run on their card."""

    def entering(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*args: Any, **options: Any) -> Any:
            if "cupy" not in sys.modules:
                return method(*args, **options)
            return _run_on(_held_card(args[0]), method, args, options)

        return call

    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name != "__str__":
            continue
        if isinstance(member, cached_property):
            member.func = entering(member.func)
        elif isinstance(member, property) and member.fget:
            setattr(cls, name, member.getter(entering(member.fget)))
        elif isinstance(member, FunctionType):
            setattr(cls, name, entering(member))
    cls._on_own_card = True  # type: ignore[attr-defined]
    return cls
