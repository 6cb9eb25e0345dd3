"""How every Numba kernel is compiled."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import register_jitable

from gpudisc.backends.kernel_cache import checksum

inlined = register_jitable(forceinline=True, error_model="numpy", _nrt=False)


class _CheckedFiles:
    """A kernel's cache files, in which a damaged entry counts as absent.

    An entry carries a checksum, and also its own key: Numba writes the index first, so after a
    failed write the index can name a file that holds the code for other argument types.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def load(self, key: Any) -> Any:
        try:
            if (entry := self._files.load(key)) is not None:
                owner, crc, code = entry
                if owner == key and crc == zlib.crc32(code):
                    return pickle.loads(code)
        except Exception:  # unpickling a damaged file can raise nearly anything
            with suppress(OSError):
                self.flush()
        return None

    def save(self, key: Any, data: Any) -> None:
        code = dumps(data)
        self._files.save(key, (key, zlib.crc32(code), code))


class _DiskCache(FunctionCache):
    """Numba's disk cache, except that a fault in it only costs a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that cannot be replaced
            super().save_overload(sig, data)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the interpreter lock, cached on disk wherever that can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        function.__qualname__ += f"_{checksum(Path(function.__code__.co_filename).parent)}"
        dispatcher = numba.njit(**settings)(function)
        with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
            dispatcher._cache = _DiskCache(function)
        return dispatcher

    return compiled


# For kernels that allocate nothing. Without Numba's runtime they count no references, so threads
# do not fight over the counters of the arrays that they share.
bare_kernel = kernel(_nrt=False)
