"""Each benchmark fills in a row, which `python -m benchmarks` gathers into its tables."""

import os
import tempfile
from pathlib import Path

import pytest

from gpudisc.backends.compiling import always_compile

os.environ.setdefault("MPLBACKEND", "agg")
always_compile()


@pytest.fixture
def row(request, benchmark):
    """The benchmark's `extra_info`: its name, our `value`, and what that stands `against`."""
    benchmark.group = request.path.stem.removeprefix("test_")
    benchmark.extra_info.update(name=request.node.name, unit="s", against=[])
    request.node.row = benchmark.extra_info
    return benchmark.extra_info


def pytest_runtest_setup(item):
    from gpudisc.backends.choice import obstacle

    if item.get_closest_marker("gpu") and (reason := obstacle("cupy")):
        pytest.skip(f"needs a real GPU. {reason}")


@pytest.fixture(scope="session")
def folder():
    """For data files, which are too large to leave behind as pytest's own folders do."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
