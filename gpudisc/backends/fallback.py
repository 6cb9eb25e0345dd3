"""What "auto" runs on the CPU: the Numba backend, and NumPy's once a kernel has failed.

Kernels are compiled on first use, so a Numba release that cannot compile one shows only then.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.protocol import Backend, NotFinite
from gpudisc.backends.shared.ordering import Ordering
from gpudisc.backends.shared.resampling import CurveQuery, Plan, Reductions
from gpudisc.errors import InputError, warn


class NumbaOrNumPy:
    """A backend whose calls go to `numba` until one fails, and from then on to `plain()`."""

    reads_gaps = True  # NumPy's backend slices a block, which fills it

    def __init__(self, numba: Backend, plain: Callable[[], Backend]) -> None:
        self._numba, self._plain, self.failed = numba, plain, False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Backend, name):
            raise AttributeError(name)
        return partial(self._call, name)

    def _call(self, name: str, first: Any, *args: Any, **options: Any) -> Any:
        if not self.failed:
            try:
                return getattr(self._numba, name)(first, *args, **options)
            except Exception as error:
                self._give_up(error)
        first = _with_plain_keys(first) if isinstance(first, Ordering) else first
        return getattr(self._plain(), name)(first, *args, **options)

    def resample(
        self, plan: Plan, query: CurveQuery, seed: int, replicates: range
    ) -> Iterator[Reductions]:
        if not self.failed:
            try:
                for batch in self._numba.resample(plan, query, seed, replicates):
                    replicates = replicates[len(batch.area) :]
                    yield batch
                return
            except Exception as error:
                self._give_up(error)
        yield from self._plain().resample(plan, query, seed, replicates)

    def _give_up(self, error: Exception) -> None:
        if isinstance(error, NotFinite | InputError | MemoryError):  # no fault of Numba's
            raise error
        self.failed, reason = True, str(error).strip().partition("\n")[0]
        warn(
            f"Numba could not run gpudisc's kernels ({type(error).__name__}: {reason}), so NumPy "
            "does the work, more slowly. Upgrade gpudisc, or install another version of Numba.",
            RuntimeWarning,
        )


def _with_plain_keys(ordering: Ordering) -> Ordering:
    """An ordering that Numba may have made, with its integer keys turned back into floats."""
    if ordering.keys[0].dtype == ordering.dtype:
        return ordering
    signed = (keys + ordering.reverse for keys in ordering.keys)
    low, high = (np.copysign(abs(k).view(ordering.dtype), k, dtype=ordering.dtype) for k in signed)
    return replace(ordering, keys=(low, high))
