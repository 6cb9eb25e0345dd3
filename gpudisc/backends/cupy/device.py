"""The card: its memory, its copies and its launches. Nothing else in the backend calls CuPy."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpudisc.backends.cupy import kernels
from gpudisc.errors import BackendError, keyword
from gpudisc.inputs.arrays import Array, import_cupy
from gpudisc.inputs.cards import explaining_memory

OLDEST_CAPABILITY = 7, 5


class Device:
    """Where kernels run. The tests override this with an emulator, under the same host code."""

    def __init__(self) -> None:
        cupy = import_cupy()
        try:
            numbers = range(cupy.cuda.runtime.getDeviceCount())
            self._cards = [cupy.cuda.runtime.getDeviceProperties(number) for number in numbers]
        except RuntimeError as error:
            raise BackendError(
                f'The backend "cupy" found no usable GPU ({error}). Install or update the NVIDIA '
                'driver, or use "auto".'
            ) from error
        if not any(map(_is_supported, self._cards)):
            raise _too_old(self._cards[0])
        self.xp: Any = cupy  # the array module, through which all device memory is taken
        self._process = os.getpid()
        self._kernels: dict[tuple[int, str], Any] = {}

    def launch(
        self, kernel: str, grid: int | tuple[int, int], threads: int, *args: Any, shared: int = 0
    ) -> None:
        """Start a kernel, once its arguments are checked against its declaration.

        CuPy checks nothing. Only the parameter named `x` may be strided; None is a null pointer.
        """
        checked: list[Any] = []
        for parameter, value in zip(kernels.parameters(kernel), args, strict=True):
            if not parameter.pointer:
                checked.append(parameter.dtype.type(value))
            elif value is None:
                checked.append(np.uint64(0))
            elif (
                isinstance(value, self.xp.ndarray)
                and value.dtype == parameter.dtype
                and (value.flags.c_contiguous or parameter.name == "x")
            ):
                checked.append(value)
            else:
                raise TypeError(f"{kernel} needs a contiguous {parameter} on the device")
        shape = grid if isinstance(grid, tuple) else (grid, 1)
        if min(shape) > 0:  # CuPy would run an empty grid as one block
            self._run(kernel, shape, threads, checked, shared)

    def _card(self) -> dict[str, Any]:
        return self._cards[self.xp.cuda.runtime.getDevice()]

    def is_supported(self) -> bool:
        """Whether the kernels can run on the current card."""
        return _is_supported(self._card())

    def _kernel(self, name: str) -> Any:
        """One instance, compiled alone so that a call waits only for what it uses."""
        key = self.xp.cuda.runtime.getDevice(), name
        if key not in self._kernels:
            code = kernels.source(kernels.instances()[name])
            module = self.xp.RawModule(code=code, options=kernels.OPTIONS, name_expressions=[name])
            kernel = module.get_function(name)
            kernel.max_dynamic_shared_size_bytes = self.shared_limit() - kernel.shared_size_bytes
            self._kernels[key] = kernel
        return self._kernels[key]

    def _run(
        self, kernel: str, grid: tuple[int, int], threads: int, args: list[Any], shared: int
    ) -> None:
        self._kernel(kernel)(grid, (threads,), tuple(args), shared_mem=shared)

    def resident_blocks(self, kernel: str, threads: int, shared: int = 0) -> int:
        """The thread blocks of that kernel that the card runs at once."""
        occupancy = self.xp.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
        each = occupancy(self._kernel(kernel).kernel.ptr, threads, shared)
        return each * self._card()["multiProcessorCount"]

    def shared_limit(self) -> int:
        """The most bytes of shared memory that a block can have."""
        return self._card()["sharedMemPerBlockOptin"]

    def free_bytes(self) -> int:
        """The device memory that could be taken now."""
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    def float64_slowness(self) -> float:
        """1 where float64 runs at half the rate of float32, and 32 on most other cards."""
        return 1 if self._card()["minor"] == 0 and self._card()["major"] in (8, 9, 10) else 32

    def holds(self, array: Array) -> bool:
        """Whether `array` is in device memory."""
        return isinstance(array, self.xp.ndarray)

    def fetch(self, array: Array) -> np.ndarray:
        """A device array on the host, once the work that makes it is done."""
        return array.get()

    def copier(self) -> Callable[[Array, Array], None]:
        """copy(target, source) between host and C-ordered device arrays, through pinned memory.

        It follows this thread's earlier work. Any thread may call it, and it returns when done.
        """
        cuda = self.xp.cuda
        number, stream = cuda.runtime.getDevice(), cuda.get_current_stream()
        stream.synchronize()  # a per-thread default stream is another stream in each thread

        def copy(target: Array, source: Array) -> None:
            cuda.runtime.setDevice(number)  # or a thread of the pool would start card 0
            host = source if self.holds(target) else target
            memory = cuda.alloc_pinned_memory(host.nbytes)
            staged = np.frombuffer(memory, host.dtype, host.size).reshape(host.shape)
            if host is source:
                np.copyto(staged, source)
                target.data.copy_from_host_async(memory.ptr, host.nbytes, stream)
            else:
                source.data.copy_to_host_async(memory.ptr, host.nbytes, stream)
            done = cuda.Event(disable_timing=True)
            done.record(stream)
            done.synchronize()
            if host is target:
                np.copyto(target, staged)

        return copy

    @contextmanager
    def working_on(self, data: Array) -> Iterator[None]:
        """Make current the card that holds `data`, and explain running out of its memory."""
        if os.getpid() != self._process:
            raise BackendError(
                "CUDA cannot be used in a process forked from one that has used it. Start "
                f'processes with the "spawn" method, or use {keyword("backend", "numba")} in them.'
            )
        with data.device if self.holds(data) else self.xp.cuda.Device(), explaining_memory():
            if not self.is_supported():
                raise _too_old(self._card())
            yield

    def describe(self) -> str:
        card = self._card()
        return (
            f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB, compute "
            f"capability {card['major']}.{card['minor']}, CuPy {self.xp.__version__}"
        )


def _is_supported(card: dict[str, Any]) -> bool:
    return (card["major"], card["minor"]) >= OLDEST_CAPABILITY


def _too_old(card: dict[str, Any]) -> BackendError:
    return BackendError(
        f"The GPU, {card['name'].decode()}, has compute capability {card['major']}."
        f"{card['minor']}, and gpudisc needs 7.5 or higher. Use a newer card, or "
        f"{keyword('backend', 'auto')}."
    )
