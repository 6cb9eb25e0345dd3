"""A `Device` that runs the real kernels on the CPU, through `emulator.h` and g++."""

import ctypes
import hashlib
import shutil
import subprocess
import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from gpudisc.backends.cupy import kernels
from gpudisc.backends.cupy.device import Device
from gpudisc.files import replacing

HEADER = Path(__file__).with_name("emulator.h")
COMPILER = shutil.which("g++")
# Fibers jump between stacks, which the fortified longjmp and shadow stacks would refuse.
FLAGS = "-std=c++17 -O1 -shared -fPIC -ffp-contract=off -fno-strict-aliasing -U_FORTIFY_SOURCE"
# A card faults on a misaligned load, where a CPU would carry on.
FLAGS += " -fsanitize=alignment -fsanitize-undefined-trap-on-error"
FAULTS = {1: "the lanes of a warp stopped at different places", 2: "shared memory was overrun"}

_one_launch = threading.Lock()


class PoisonedNumPy:
    """NumPy, but with `empty` filled with NaN bits, so that an unwritten output shows."""

    def __getattr__(self, name):
        return getattr(np, name)

    @staticmethod
    def empty(*args, **options):
        array = np.empty(*args, **options)
        array.reshape(-1, order="A").view(np.uint8).fill(0xFF)
        return array


class EmulatedDevice(Device):
    """`edit` may change each file's text. With `resident`, every array counts as the device's."""

    xp = PoisonedNumPy()

    def __init__(self, folder, edit=str, resident=False, shared_limit=99 * 1024):
        self.folder, self.edit, self.resident, self.limit = folder, edit, resident, shared_limit
        self.libraries = {}
        self.launches = 0

    def _library(self, file):
        if file not in self.libraries:
            names = [name for name, home in kernels.instances().items() if home == file]
            cases = "".join(
                f'if (!strcmp(name, "{name}")) return emulator::launch({name}, args, shape);\n'
                for name in names
            )
            code = (
                HEADER.read_text().replace("#pragma once", "")
                + self.edit(kernels.source(file))
                + 'extern "C" int run(const char* name, void** args, const unsigned* shape) {\n'
                + f"{cases}return -1; }}"
            )
            path = (
                self.folder
                / f"{file}-{hashlib.sha256((FLAGS + code).encode()).hexdigest()[:16]}.so"
            )
            if not path.exists():
                with replacing(path) as draft:
                    command = [COMPILER, *FLAGS.split(), "-o", draft, "-x", "c++", "-"]
                    subprocess.run(command, input=code.encode(), check=True)
            self.libraries[file] = ctypes.CDLL(str(path))
        return self.libraries[file]

    def _run(self, kernel, grid, threads, args, shared):
        assert threads % 32 == 0 and threads <= 1024 and grid[1] < 2**16
        assert shared <= self.limit
        values = [np.array(a.ctypes.data if isinstance(a, np.ndarray) else a) for a in args]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        with _one_launch:
            self.launches += 1
            shape = (ctypes.c_uint * 5)(*grid, threads, shared, self.launches)
            fault = self._library(kernels.instances()[kernel]).run(kernel.encode(), pointers, shape)
        assert not fault, f"{kernel}: {FAULTS[fault]}"

    def resident_blocks(self, kernel, threads, shared=0):
        return 3  # few, so that each takes several tiles, and one for each order of turns

    def is_supported(self):
        return True

    def shared_limit(self):
        return self.limit

    def free_bytes(self):
        return 2**28

    def float64_slowness(self):
        return 1

    def holds(self, array):
        return self.resident

    def fetch(self, array):
        return array.copy()

    def copier(self):
        return np.copyto

    def working_on(self, data):
        return nullcontext()

    def describe(self):
        return "CUDA kernels emulated on the CPU"
