"""The CUDA source files, the list of kernels in them, and each kernel's parameter types."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

_PACKAGE = Path(__file__).parents[2]
# A wheel has the kernels inside the package; a checkout has them beside it.
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
OPTIONS = ("--std=c++17",)

_TYPES = {
    "u8": np.uint8,
    "int": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "float": np.float32,
    "double": np.float64,
}


class Parameter(NamedTuple):
    name: str
    dtype: np.dtype
    pointer: bool


def c_type(dtype: np.dtype) -> str:
    """The kernels' name for a NumPy type."""
    return next(name for name, known in _TYPES.items() if dtype == known)


@cache
def instances() -> dict[str, str]:
    """The file that holds each kernel, such as "gram" for "moments<double,4>"."""
    lines = (FOLDER / "instances.txt").read_text(encoding="utf-8").splitlines()
    return {line.split()[1]: line.split()[0] for line in lines if line[:1].isalpha()}


@cache
def source(file: str) -> str:
    """A file with its headers written into it, as CuPy's cache does not notice their changes."""
    seen = set()

    def text(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        code = (FOLDER / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
        return re.sub(r'#include "(.+)"', lambda match: text(match[1]), code)

    return text(f"{file}.cu")


@cache
def parameters(kernel: str) -> tuple[Parameter, ...]:
    """What an instance takes, read from its declaration."""
    name, *arguments = re.findall(r"\w+", kernel)
    code = re.sub(r"//.*|/\*.*?\*/", "", source(instances()[kernel])).replace("\\\n", "")
    pattern = rf"(?:template <([^>]*)>\s*)?__global__[^{{]*?\b{name}\(([^)]*)\)"
    template, declared = re.findall(pattern, code)[0]
    for macro, body in reversed(re.findall(r"#define (\w+) +(.+)", code)):
        declared = re.sub(rf"\b{macro}\b", body, declared)
    actual = dict(zip(re.findall(r"\w+ (\w+)", template), arguments, strict=True))
    return tuple(
        Parameter(word, np.dtype(_TYPES[actual.get(kind, kind)]), bool(star))
        for kind, star, word in re.findall(r"(\w+)(\*?) (\w+)\s*(?:,|$)", declared)
    )
