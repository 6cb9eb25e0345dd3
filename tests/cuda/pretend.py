"""A stand-in for CuPy's arrays, so that code above the seam is checked without a GPU.

Like CuPy's, they refuse to become NumPy arrays or to mix with them, and each
can be used only while its own card is current. They compute with NumPy, so
they say nothing of where CuPy's functions differ from NumPy's.
"""

from contextlib import nullcontext
from contextvars import ContextVar
from types import ModuleType, SimpleNamespace

import numpy as np

from tests.cuda.emulation import EmulatedDevice, PoisonedNumPy

_entered = ContextVar("cards", default=(0,))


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


def _lifted(function, strict=True):
    return lambda *args, **options: _wrapped(
        function(*_unwrapped(args, strict), **_unwrapped(options, strict))
    )


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host, self.device = host, Card()

    def get(self):
        return self.host.copy()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        value = getattr(self.host, name)
        if callable(value) or isinstance(value, np.ndarray):
            _unwrapped(self)
        return _lifted(value) if callable(value) else _wrapped(value)

    def __array__(self, *args, **options):
        raise TypeError("a device array was taken for a host array")

    def __array_ufunc__(self, ufunc, method, *args, **options):
        return _lifted(getattr(ufunc, method))(*args, **options)

    def __array_function__(self, function, types, args, options):
        return _lifted(function)(*args, **options)

    def __dlpack_device__(self):
        return 2, self.device.id

    def __getitem__(self, index):
        return _wrapped(_unwrapped(self)[_unwrapped(index, strict=False)])

    def __setitem__(self, index, value):
        _unwrapped(self)[_unwrapped(index, strict=False)] = _unwrapped(value)

    def __iter__(self):
        return map(_wrapped, self.host)

    def __len__(self):
        return len(self.host)

    def __bool__(self):
        return bool(self.host)

    def __int__(self):
        return int(self.host)

    def __float__(self):
        return float(self.host)


class PretendCupy(ModuleType):
    __version__ = "14.1.0"
    ndarray = DeviceArray
    cuda = SimpleNamespace(Device=Card, get_current_stream=nullcontext)

    def asarray(self, array, **options):
        host = array.host if isinstance(array, DeviceArray) else np.array(array)
        return DeviceArray(np.asarray(host, **options))

    def __getattr__(self, name):
        value = getattr(PoisonedNumPy(), name)
        return _lifted(value) if callable(value) and not isinstance(value, type) else value


class PretendDevice(EmulatedDevice):
    """The emulator, with memory that is told apart from the host's."""

    xp = PretendCupy("cupy")

    def _run(self, kernel, grid, threads, args, shared):
        super()._run(kernel, grid, threads, _unwrapped(args), shared)

    def holds(self, array):
        return isinstance(array, DeviceArray)

    def working_on(self, data):
        return data.device if self.holds(data) else nullcontext()

    def fetch(self, array):
        return array.get()

    def copier(self):
        card = Card()

        def copy(*arrays):
            (on_device,) = filter(self.holds, arrays)
            assert on_device.flags.c_contiguous
            with card:
                np.copyto(*_unwrapped(arrays, strict=False))

        return copy
