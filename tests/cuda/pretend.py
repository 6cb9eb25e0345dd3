"""A stand-in for CuPy's arrays, so that code above the seam is checked without a GPU.

Like CuPy's, they refuse to become NumPy arrays or to mix with them, and each
can be used only while its own card is current. They compute with NumPy, so
they say nothing of where CuPy's functions differ from NumPy's.

They also count what a card would be asked to do: see `counting`.
"""

import threading
from collections import Counter
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.cuda.emulation import EmulatedDevice, PoisonedNumPy

_entered = ContextVar("cards", default=(0,))
_counts, _counting = Counter(), threading.Lock()

# The size of their result depends on the values, so CuPy waits for the card to learn it.
WAITING = {"nonzero", "flatnonzero", "argwhere", "unique", "bincount", "compress"}
# These read only the values that they return, and the indices.
GATHERING = {"take", "take_along_axis", "getitem", "searchsorted"}
ALLOCATING = {"empty", "empty_like"}


@contextmanager
def counting():
    """What the block asks of the card, as attributes that are set when it ends.

    launches  kernels, and array operations that are more than a view
    sent      bytes from the host
    fetched   bytes to the host
    waits     times that the host waits for the card
    moved     bytes read and written on the card: each array once for each launch that is given it

    A sort counts as one pass, and reads that a kernel expects to find in cache are not counted.
    """
    before, result = _counts.copy(), SimpleNamespace()
    yield result
    for name in "launches", "sent", "fetched", "waits", "moved":
        setattr(result, name, _counts[name] - before[name])


def _count(**amounts):
    with _counting:
        _counts.update(amounts)


def _arrays(value):
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return [array for item in items for array in _arrays(item)]
    return [value] if isinstance(value, np.ndarray | np.generic) else []


def _bytes(arrays):
    """Not counting the repeats of a broadcast."""
    return sum(a[tuple(slice(None if s else 1) for s in a.strides)].nbytes for a in arrays)


def _count_operation(name, args, options, result):
    given, made = _arrays([args, {**options, "out": None}]), _arrays(result)
    in_place = "out" in options or name in ("sort", "fill", "copyto", "at")
    if name in ("item", "tolist"):
        return _count(waits=1, fetched=_bytes(given))
    views = all(any(np.may_share_memory(a, b) for b in given) for a in made)
    if name in ALLOCATING or (views and not in_place):
        return None
    read = _bytes(given[1:] + made) if name in GATHERING else _bytes(given)
    masked = name == "getitem" and any(index.dtype == bool for index in given[1:])
    waits = name in WAITING or masked
    return _count(launches=1, waits=waits, moved=read + _bytes(made or given[:1]))


class Card:
    """As `cupy.cuda.Device`: each thread starts on card 0."""

    def __init__(self, number=None):
        self.id = _entered.get()[-1] if number is None else number

    def __enter__(self):
        _entered.set((*_entered.get(), self.id))

    def __exit__(self, *_):
        _entered.set(_entered.get()[:-1])


def _unwrapped(value, strict=True):
    if isinstance(value, DeviceArray):
        if value.device.id != Card().id:
            raise ValueError(f"an array on card {value.device.id} was used on card {Card().id}")
        return value.host
    if isinstance(value, list | tuple):
        return type(value)(_unwrapped(item, strict) for item in value)
    if isinstance(value, dict):
        return {name: _unwrapped(item, strict) for name, item in value.items()}
    if strict and isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("a host array was mixed with device arrays")
    return value


def _wrapped(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    return tuple(map(_wrapped, value)) if isinstance(value, tuple) else value


def _lifted(function, name=None, own=()):
    """`function` on device arrays; `own` holds the array whose method it is."""

    def call(*args, **options):
        args, options = _unwrapped(args), _unwrapped(options)
        if own and name in ("sort", "partition") and not own[0].flags.c_contiguous:
            raise NotImplementedError("CuPy reorders only contiguous arrays in place")
        result = function(*args, **options)
        _count_operation(name or getattr(function, "__name__", ""), own + args, options, result)
        return _wrapped(result)

    return call


def _index(index):
    """An index for NumPy. CuPy sends the host arrays in one to the card."""
    _count(sent=_bytes(_arrays(index)))
    return _unwrapped(index, strict=False)


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host, self.device = host, Card()

    def get(self):
        _count(waits=1, fetched=self.host.nbytes)
        return self.host.copy()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self.host, name)
        if callable(value) or isinstance(value, np.ndarray):
            _unwrapped(self)
        return _lifted(value, name, (self.host,)) if callable(value) else _wrapped(value)

    def __array__(self, *args, **options):
        raise TypeError("a device array was taken for a host array")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        return _lifted(getattr(ufunc, method))(*args, **options)

    def __array_function__(self, function, types, args, options):
        return _lifted(function)(*args, **options)

    def __dlpack_device__(self):
        return 2, self.device.id

    def __getitem__(self, index):
        host, index = _unwrapped(self), _index(index)
        result = host[index]
        if _arrays(index):
            _count_operation("getitem", (host, index), {}, result)
        return _wrapped(result)

    def __setitem__(self, index, value):
        host, index, value = _unwrapped(self), _index(index), _unwrapped(value)
        # `a[i] += b` ends by assigning a view to itself, which CuPy skips.
        if not (isinstance(value, np.ndarray) and np.may_share_memory(host[index], value)):
            _count(launches=1, moved=_bytes(_arrays([index, value, host[index]])))
        host[index] = value

    def __iter__(self):
        return map(_wrapped, self.host)

    def __len__(self):
        return len(self.host)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


class PretendCupy(ModuleType):
    __version__ = "14.1.0"
    ndarray = DeviceArray
    cuda = SimpleNamespace(Device=Card, get_current_stream=nullcontext)

    def asarray(self, array, **options):
        if isinstance(array, DeviceArray):
            return DeviceArray(np.asarray(array.host, **options))
        result = DeviceArray(np.array(array, **options))
        _count(sent=result.nbytes)
        return result

    def bincount(self, x, *args, **options):
        x.max()  # as CuPy's does, which so refuses an empty array
        return _lifted(np.bincount)(x, *args, **options)

    def __getattr__(self, name):
        value = getattr(PoisonedNumPy(), name)
        return _lifted(value) if callable(value) and not isinstance(value, type) else value


class PretendDevice(EmulatedDevice):
    """The emulator, with memory that is told apart from the host's."""

    xp = PretendCupy("cupy")

    def _run(self, kernel, grid, threads, args, shared):
        args = _unwrapped(args)
        passes = grid[1] if kernel.startswith("moments") else 1  # each over all of the rows
        _count(launches=1, moved=_bytes(_arrays(args)) + (passes - 1) * _bytes(_arrays(args[:1])))
        super()._run(kernel, grid, threads, args, shared)

    def free_bytes(self):
        return 2**32

    def holds(self, array):
        return isinstance(array, DeviceArray)

    def working_on(self, data):
        return data.device if self.holds(data) else nullcontext()

    def fetch(self, array):
        return array.get()

    def copier(self):
        card = Card()
        _count(waits=1)

        def copy(*arrays):
            (on_device,) = filter(self.holds, arrays)
            assert on_device.flags.c_contiguous
            _count(**{"sent" if on_device is arrays[0] else "fetched": on_device.nbytes})
            with card:
                np.copyto(*_unwrapped(arrays, strict=False))

        return copy
