"""The CUDA backend."""

from gpudisc.backends.protocol import Backend


def backend() -> Backend:
    raise ImportError("the CUDA kernels are not written yet")
