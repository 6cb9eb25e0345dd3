"""The tuned CPU backend: Numba kernels that release the interpreter lock, on the thread pool."""

from importlib import import_module
from typing import Any, cast

from gpudisc.backends.protocol import Backend
from gpudisc.errors import BackendError

_HOMES = {
    "moments": "dense.moments",
    "score": "dense.scoring",
    "logistic": "dense.logistic",
    "rank": "ranking.sorting",
    "placement_sums": "ranking.placements",
    "placements": "ranking.placements",
    "table": "ranking.placements",
    "rank_segments": "ranking.segments",
    "resample": "bootstrap.packs",
    "resident": "fits.stacks",
    "stack_moments": "fits.stacks",
    "stack_logistic": "fits.stacks",
    "stack_scores": "fits.stacks",
    "draw_counts": "fits.stacks",
    "solve_systems": "fits.cholesky",
    "close_pairs": "pairs",
}


class _Numba:
    """Imports each primitive on first use, so that a call loads only the kernels it needs."""

    reads_gaps = True

    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(name)
        primitive = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        setattr(self, name, primitive)
        return primitive


def backend() -> Backend:
    if import_module("numba").config.DISABLE_JIT:
        raise BackendError(
            'The backend "numba" cannot run under NUMBA_DISABLE_JIT. Unset it, or use "auto".'
        )
    return cast(Backend, _Numba())
