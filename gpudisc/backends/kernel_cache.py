"""Numba's disk cache, looked at without importing Numba, which takes longer than many a job."""

import os
import sys
import zlib
from functools import cache
from hashlib import sha1
from pathlib import Path

KERNELS = Path(__file__).parent / "numba"


@cache
def checksum(sources: Path) -> str:
    """A sum of the sources that a folder's kernels may inline: its own, and the shared ones.

    Numba's disk cache watches only a kernel's own file, so each kernel's name carries this sum.
    """
    paths = {*sources.glob("*.py"), *KERNELS.glob("*.py"), KERNELS.parent / "shared" / "draws.py"}
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sorted(paths))):08x}"


def cache_folder(sources: Path) -> Path:
    """Where Numba caches the kernels of a folder of sources. It may not exist yet."""
    digest = sha1(os.path.abspath(sources).encode(), usedforsecurity=False).hexdigest()
    name, beside = f"{sources.name}_{digest}", sources / "__pycache__"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen, name)
    if os.access(beside if beside.exists() else sources, os.W_OK):
        return beside
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", ""), "numba", "Cache", name)
    if sys.platform == "darwin":
        return Path(os.path.expanduser("~/Library/Caches"), "numba", name)
    return Path(os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache")), "numba", name)


def is_cached(module: Path) -> bool:
    """Whether a kernel of that source file has been compiled as it now stands, by this Python."""
    python = f"py{sys.version_info.major}{sys.version_info.minor}"
    pattern = f"{module.stem}.*_{checksum(module.parent)}-*.{python}*.nbi"
    try:
        return any(cache_folder(module.parent).glob(pattern))
    except OSError:
        return False
