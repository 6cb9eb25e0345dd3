"""NVRTC compiles every kernel as CuPy will. (CMake builds them with nvcc: see `.ci/run`.)"""

import importlib.util
import re

import numpy as np
import pytest

from gpudisc.backends.cupy import bootstrap, gram, kernels, panels, ranking, scoring, segments
from gpudisc.backends.shared import draws
from tests.conftest import require

FILES = sorted(set(kernels.instances().values()))


@pytest.mark.parametrize("architecture", [75, 90])
@pytest.mark.parametrize("file", FILES)
def test_nvrtc_compiles_every_instance_without_a_warning(file, architecture):
    require(importlib.util.find_spec("cuda"), "cuda-bindings and nvidia-cuda-nvrtc")
    from cuda.bindings import nvrtc

    names = [name.encode() for name, home in kernels.instances().items() if home == file]
    _, program = nvrtc.nvrtcCreateProgram(kernels.source(file).encode(), b"kernels.cu", 0, [], [])
    for name in names:
        nvrtc.nvrtcAddNameExpression(program, name)
    options = [o.encode() for o in (*kernels.OPTIONS, "-ftz=true", f"-arch=compute_{architecture}")]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert log.strip(b"\0").decode() == ""
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS
    assert all(nvrtc.nvrtcGetLoweredName(program, name)[1] for name in names)
    nvrtc.nvrtcDestroyProgram(program)


def test_every_kernel_in_the_sources_is_in_the_list():
    written = set()
    for path in kernels.FOLDER.glob("*.cu"):
        code = re.sub(r"__launch_bounds__\(.*\)", "", path.read_text())
        written |= {(path.stem, name) for name in re.findall(r"__global__ void\s+(\w+)", code)}
    assert written == {(file, name.split("<")[0]) for name, file in kernels.instances().items()}


def test_cmake_reads_every_instance_in_the_list():
    script = (kernels.FOLDER.parent / "CMakeLists.txt").read_text()
    (pattern,) = re.findall(r'string\(REGEX MATCH "(.+?)"', script)
    for name, file in kernels.instances().items():
        assert re.findall(pattern, f"{file} {name}") == [(file, name)]


def test_parameters_are_read_through_macros_and_templates():
    found = {p.name: (p.dtype, p.pointer) for p in kernels.parameters("linear<float,double,4>")}
    assert len(found) == 15
    assert found["x"] == (np.float32, True)
    assert found["rows"] == (np.int64, False)
    assert found["result"] == (np.float64, True)


@pytest.mark.parametrize(
    ("file", "name", "value"),
    [
        ("draw", "TILE_BITS", draws.TILE_BITS),
        ("draw", "BLOCK_TILES", draws.BLOCK_TILES),
        ("draw", "LEAST_MEAN", draws.LEAST_MEAN),
        ("draw", "TABLED", draws.TABLED),
        ("draw", "GROUP", bootstrap.GROUP),
        ("walk", "UNITS_TOGETHER", bootstrap.UNITS_TOGETHER),
        ("gram", "GRAM_WARPS", gram.WARPS),
        ("score", "SCORE_WARPS", scoring.THREADS // 32),
        ("panels", "PANEL", panels.PANEL),
        ("panels", "PANEL_WARPS", panels.WARPS),
        ("rank", "RANK_THREADS", ranking.THREADS),
        ("segments", "TILE", segments.TILE),
        ("rank", "SPLIT_ROWS", ranking.SPLIT_ROWS),
    ],
)
def test_host_and_kernels_agree_on_sizes(file, name, value):
    assert re.search(rf"\b{name} = {value}\b", kernels.source(file))
