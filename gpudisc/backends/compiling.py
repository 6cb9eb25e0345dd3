"""When "auto" compiles Numba's kernels: once the time that NumPy loses would have paid for them.

Compiling takes a second or two for each kind of work, and in a fresh container the first call is
often the only one. So NumPy does the work until its expected loss, on the job at hand and the
earlier ones, exceeds that. The losses are kept beside Numba's cache, so a machine that keeps its
cache compiles in the end even if each of its jobs is short. Cached kernels are always used.

The times were measured on one Zen 5 core. Only their ratios matter, and those vary little.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gpudisc.backends.costs import COSTS, Work, is_small
from gpudisc.backends.kernel_cache import KERNELS, cache_folder, is_cached
from gpudisc.threads import thread_count


@dataclass(frozen=True)
class Kernels:
    """The kernels of one kind of work, and what NumPy loses to them for a unit of a job's size."""

    module: str  # the source file of a kernel that every such job needs
    compiling: float  # seconds
    loss: float  # seconds
    product_loss: float = 0  # further seconds for each unit of the job's intensity
    threaded: bool = False  # whether the NumPy backend uses the pool for this work


KINDS: dict[Work, Kernels] = {
    "moments": Kernels("dense/moments.py", 1.2, 2.2e-9, 3e-11),
    "score": Kernels("dense/scoring.py", 1.1, 1e-9, 6e-11, threaded=True),
    "logistic": Kernels("dense/logistic.py", 1.0, 8e-9, 4e-11),  # over all the passes of a fit
    "rank": Kernels("ranking/sorting.py", 1.1, 0, 4e-8),
    "rank_segments": Kernels("ranking/segment_kernels.py", 1.9, 0, 1.4e-7),
    "resample": Kernels("bootstrap/counts.py", 1.6, 1e-8),
    "resample_groups": Kernels("bootstrap/groups.py", 1.5, 3e-8),
    "fits": Kernels("fits/stacks.py", 2.5, 2e-8, 2e-10),
    "close_pairs": Kernels("pairs.py", 0.7, 0, 3.5e-8),
}
NUMBA_START = 0.8  # seconds to import Numba and prepare its compiler, once in a process
WITH_ROWS = 2.5  # the intensity of ranking with row numbers, as weights and pairing need
NOTED = 0.005  # seconds: a loss is written to disk once it is this much greater than the last


class Ledger:
    """The kinds of work that Numba has been given, and the seconds lost on the others."""

    def __init__(self) -> None:
        self.compiled: set[Work] = set()
        self._lost: dict[Work, float] = {}
        self._noted: dict[Work, float] = {}

    def repays(self, work: Work, size: float, intensity: float = 1) -> bool:
        """Whether that job should use the kernels. If it should, so will every later one."""
        if work in self.compiled or _is_cached(work):
            return True
        price = KINDS[work].compiling + NUMBA_START * (not self.compiled)
        if self._lost_on(work) + _loss(work, size, intensity) < price:
            return False
        self.compiled.add(work)
        with suppress(OSError):
            _record(work).unlink()
        return True

    def charge(self, work: Work, size: float, intensity: float = 1) -> None:
        """Note that NumPy does that job."""
        lost = self._lost[work] = self._lost_on(work) + _loss(work, size, intensity)
        if lost >= self._noted.get(work, 0) + NOTED:
            self._noted[work] = lost
            with suppress(OSError):  # then the kernels could not be cached either
                _record(work).parent.mkdir(parents=True, exist_ok=True)
                _record(work).write_text(f"{lost:.4f}")

    def _lost_on(self, work: Work) -> float:
        if work not in self._lost:
            try:
                self._lost[work] = float(_record(work).read_bytes())
            except (OSError, ValueError):  # absent, or being written by another process
                self._lost[work] = 0.0
        return self._lost[work]


ledger = Ledger()


def foresee(backend: str, work: Work, size: float, intensity: float = 1) -> bool:
    """Announce a job that comes in parts, so that the kernels serve its first part or none.

    Gives whether "auto" will use them.
    """
    if backend != "auto" or is_small(work, size, intensity):
        return False
    return ledger.repays(work, size, intensity)


def always_compile() -> None:
    """Have "auto" choose as it does with a full cache, for timings of warm calls."""
    ledger.compiled.update(KINDS)


def _loss(work: Work, size: float, intensity: float) -> float:
    kernels = KINDS[work]
    sharing = thread_count() ** COSTS[work].scaling if kernels.threaded else 1
    return size * (kernels.loss + intensity * kernels.product_loss) / sharing


@cache
def _is_cached(work: Work) -> bool:
    return is_cached(KERNELS / KINDS[work].module)


def _record(work: Work) -> Path:
    return cache_folder((KERNELS / KINDS[work].module).parent) / f"{work}.lost"
