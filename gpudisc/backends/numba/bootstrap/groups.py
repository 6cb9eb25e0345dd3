"""How often each group of equal rows is drawn, by the tree of binomials in `draws`."""

import numpy as np

from gpudisc.backends.numba.bootstrap.counts import PACK
from gpudisc.backends.numba.draws import stream_word
from gpudisc.backends.numba.jit import bare_kernel, inlined
from gpudisc.backends.shared import draws

for _shared in draws.uniform, draws.proposal, draws.log_ratio, draws.stirling, draws.two_terms:
    inlined(_shared)


@inlined
def _binomial(stream: np.uint64, n: float, p: float) -> float:
    if n * p < draws.LEAST_MEAN:
        u, k = draws.uniform(stream_word(stream, 0)), 0.0
        mass, odds = np.exp(n * np.log1p(-p)), p / (1 - p)
        while u > mass > 0 and k < n:
            u, mass, k = u - mass, mass * (odds * (n - k) / (k + 1)), k + 1
        return k
    word = 0
    while True:
        u, v = stream_word(stream, word), stream_word(stream, word + 1)
        k, sure, height, mode = draws.proposal(n, p, draws.uniform(u), draws.uniform(v))
        if sure or (0 <= k <= n and np.log(height) <= draws.log_ratio(n, p, k, mode)):
            return k
        word += 2


@bare_kernel
def split_groups(
    counts: np.ndarray,  # (packs, units, PACK) int64: the draws that each unit holds
    keys: np.ndarray,  # (replicates,); lanes past the last replicate are left as they are
    halves: np.ndarray,  # as in a `Tree`
    chances: np.ndarray,
    start: int,  # the splits to make
    stop: int,
) -> None:
    for split in range(start, stop):
        fewer, more = halves[0, split], halves[1, split]
        for replicate in range(len(keys)):
            pack, lane = replicate // PACK, replicate % PACK
            n = counts[pack, min(fewer, more), lane]
            drawn = int(_binomial(stream_word(keys[replicate], split), float(n), chances[split]))
            counts[pack, fewer, lane], counts[pack, more, lane] = drawn, n - drawn
