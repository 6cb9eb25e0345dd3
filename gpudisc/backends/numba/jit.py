"""How every Numba kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

# Numba's disk cache watches only a kernel's own file, but kernels inline code and constants from
# their neighbours. So each one's name, by which it is cached, carries a sum of them all.
_HERE = Path(__file__).parent
_SOURCES = *sorted(_HERE.glob("*.py")), _HERE.with_name("draws.py")
_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))

inlined = register_jitable(forceinline=True, error_model="numpy", _nrt=False)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the interpreter lock, cached on disk wherever that can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        function.__qualname__ += f"_{_CHECKSUM:08x}"
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # neither the package nor the user's cache folder is writable
            return numba.njit(**settings)(function)

    return compiled


# For kernels that allocate nothing. Without Numba's runtime they count no references, so threads
# do not fight over the counters of the arrays that they share.
bare_kernel = kernel(_nrt=False)
