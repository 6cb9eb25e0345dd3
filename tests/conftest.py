"""One list of tests runs over every backend: see the `backend` and `real_backend` fixtures."""

import pytest
from hypothesis import HealthCheck, settings

import gpudisc as gd

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--backend", action="append", help="test only this backend; may be given more than once"
    )


def pytest_generate_tests(metafunc):
    names = metafunc.config.getoption("backend") or gd.available_backends()
    for fixture in "backend", "real_backend":
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, names, indirect=True)


@pytest.fixture
def backend(request):
    """The name of each backend, the emulated CUDA kernels among them. For small inputs."""
    return request.param


@pytest.fixture
def real_backend(request):
    """The name of each backend that runs at full speed. For inputs too large to emulate."""
    return request.param
