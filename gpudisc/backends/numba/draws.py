"""The random words of `shared.draws`, for kernels."""

import numpy as np

from gpudisc.backends.numba.jit import inlined
from gpudisc.backends.shared.draws import GOLDEN, MIXERS


@inlined
def stream_word(stream: np.uint64, index: int) -> np.uint64:
    z = stream + np.uint64(index) * GOLDEN
    z = (z ^ (z >> np.uint64(30))) * MIXERS[0]
    z = (z ^ (z >> np.uint64(27))) * MIXERS[1]
    return z ^ (z >> np.uint64(31))
