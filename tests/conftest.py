"""One list of tests runs over every backend: see the `backend` and `real_backend` fixtures."""

import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import gpudisc as gd
from gpudisc.backends import choice, compiling
from gpudisc.backends.cupy import CudaBackend
from tests.cuda.emulation import COMPILER, EmulatedDevice

EMULATED = "emulated"

compiling.always_compile()  # so that no test depends on what earlier runs left in the cache

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def require(present, what):
    """Skip a test that lacks a tool, except in CI, which must install it."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def pytest_addoption(parser):
    parser.addoption(
        "--backend", action="append", help="test only this backend; may be given more than once"
    )


def pytest_generate_tests(metafunc):
    names = metafunc.config.getoption("backend") or [*gd.available_backends(), EMULATED]
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", names, indirect=True)
    if "real_backend" in metafunc.fixturenames:
        metafunc.parametrize("real_backend", [n for n in names if n != EMULATED], indirect=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (obstacle := choice.obstacle("cupy")):
        pytest.skip(f"needs a real GPU. {obstacle}")


@pytest.fixture(scope="session")
def emulator_folder(pytestconfig, tmp_path_factory):
    """Where the kernels are compiled for the CPU."""
    require(COMPILER, "g++, to run the CUDA kernels on the CPU")
    cache = getattr(pytestconfig, "cache", None)
    return cache.mkdir("emulator") if cache else tmp_path_factory.mktemp("emulator")


@pytest.fixture(scope="session")
def emulated_entry_point(emulator_folder):
    return SimpleNamespace(load=lambda: lambda: CudaBackend(EmulatedDevice(emulator_folder)))


@pytest.fixture
def backend(request, monkeypatch):
    """The name of each backend, the emulated CUDA kernels among them. For small inputs."""
    if request.param == EMULATED:
        point = request.getfixturevalue("emulated_entry_point")
        monkeypatch.setitem(choice._plugins(), EMULATED, point)
    return request.param


@pytest.fixture
def real_backend(request):
    """The name of each backend that runs at full speed. For inputs too large to emulate."""
    return request.param
