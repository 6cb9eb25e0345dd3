"""Loading backends by name, and the one that "auto" stands for in each job.

Data on a GPU stays there. Host data goes to the GPU if `costs` expects a gain, to NumPy if the job
would be over before Numba's kernels had loaded or would not repay `compiling` them, and otherwise
to Numba.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, cast

from gpudisc.backends import compiling
from gpudisc.backends.costs import COSTS, CUDA_START, Work, gpu_saving, is_small
from gpudisc.backends.fallback import NumbaOrNumPy
from gpudisc.backends.protocol import Backend, GpuBackend
from gpudisc.errors import BackendError, InputError, Message, listed, quoted
from gpudisc.inputs.arrays import Array, on_device
from gpudisc.threads import thread_count

ENTRY_POINT_GROUP = "gpudisc.backends"
BUILT_IN = ("numpy", "numba", "cupy")
AUTO_CPU = "numba or numpy"  # how "auto" names Numba, so that NumPy takes over if it fails

_compiled: set[tuple[Work, Any]] = set()  # the work that Numba has been given
_missed_saving = 0.0  # seconds that a GPU would have saved, had it been started
_started: set[str] = set()
_records: dict[object, set[str]] = {}


@cache
def _plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


@cache
def load(name: str) -> Backend:
    """The backend of that name, or an error that says why it cannot run."""
    if name == AUTO_CPU:
        return cast(Backend, _auto_cpu())
    if name not in BUILT_IN and name not in _plugins():
        names = listed(["auto", *BUILT_IN, *_plugins()])
        raise InputError(f"There is no backend {quoted(name)}. The choices are {names}.")
    try:
        if name in BUILT_IN:
            backend = import_module(f"gpudisc.backends.{name}").backend()
        else:
            backend = _plugins()[name].load()()
    except BackendError:
        raise
    except Exception as error:  # a broken installation raises more kinds than ImportError
        raise BackendError(
            f'The backend "{name}" cannot run: {error}. Install what it lacks, or use "auto".'
        ) from error
    _started.add(name)
    return backend


@cache
def _auto_cpu() -> NumbaOrNumPy:
    return NumbaOrNumPy(load("numba"), lambda: choose("numpy", "rank", 0, None))


def load_gpu() -> GpuBackend:
    """The "cupy" backend, or an error that says why it cannot run."""
    return cast(GpuBackend, load("cupy"))


@cache
def obstacle(name: str) -> str | None:
    """Why that backend cannot run here, or None if it can."""
    try:
        load(name)
    except BackendError as error:
        return Message(error)
    return None


def available_backends() -> list[str]:
    """The names of the backends that can run on this machine.

    Any of them may be given as `backend`. The default, "auto", chooses among the built-in ones.
    `gpudisc info` says why the GPU is missing, if it is.

    Returns
    -------
    list of str
        Those of "numpy", "numba" and "cupy" that work here, then any that other packages add.

    Examples
    --------
    >>> "numpy" in available_backends()
    True
    """
    return [name for name in (*BUILT_IN, *_plugins()) if obstacle(name) is None]


def resolve(name: str, work: Work, size: float, data: Array, intensity: float = 1) -> str:
    """The name of the backend that `name`, which may be "auto", stands for.

    `size` counts the whole job: the cells of X, the scores to rank, rows × replicates, or rows ×
    directions. `data` is its main array. `intensity` is the multiply-adds for each cell of X
    or, for other work, how many times as long as usual a unit of the size takes.
    A job with several passes, such as a fit, chooses once and keeps the result.
    """
    if not isinstance(name, str):
        raise InputError(f'backend is {name!r}. Give a name, such as "auto".')
    if name == "auto":
        name = _best(work, size, data, intensity)
    shown = "numba" if name == AUTO_CPU else name
    if shown == "numba":
        _compiled.add((work, getattr(data, "dtype", None)))
        compiling.ledger.compiled.add(work)
    for record in list(_records.values()):
        record.add(shown)
    return name


def _best(work: Work, size: float, data: Array, intensity: float) -> str:
    if on_device(data) and not obstacle("cupy") and load_gpu().is_supported():
        return "cupy"
    small = is_small(work, size, intensity)
    # A frame's blocks, for which `data` is empty, are too small to be worth sending.
    if not small and len(data) and _gpu_is_faster(work, size, len(data), intensity):
        return "cupy"
    if (work, getattr(data, "dtype", None)) not in _compiled:
        if small:
            return "numpy"
        if not compiling.ledger.repays(work, size, intensity):
            compiling.ledger.charge(work, size, intensity)
            return "numpy"
    return "numpy" if obstacle("numba") or _auto_cpu().failed else AUTO_CPU


@cache
def _has_cupy() -> bool:
    return find_spec("cupy") is not None


def prefers_gpu(name: str, work: Work, size: float, intensity: float, passes: int) -> bool:
    """Whether a job on host data belongs on the GPU, if its rows are sent once for all `passes`."""
    if not isinstance(name, str) or name != "auto":
        return isinstance(name, str) and name == "cupy"
    return not is_small(work, size, intensity) and _gpu_is_faster(work, size, 0, intensity, passes)


def _gpu_is_faster(work: Work, size: float, rows: int, intensity: float, passes: int = 1) -> bool:
    """Whether to send host data to a GPU, which must have room for that many rows.

    CUDA is started only once the time that it would have saved so far exceeds its start-up time.
    """
    global _missed_saving
    if not _has_cupy():
        return False
    saving = partial(gpu_saving, work, size, intensity, thread_count(), passes=passes)
    if saving(1) <= 0:
        return False
    missed = _missed_saving + saving(1)
    if rows or passes > 1:  # any other job is about to be counted by `resolve`
        _missed_saving = missed
    if ("cupy" not in _started and missed < CUDA_START) or obstacle("cupy"):
        return False
    slowness = load_gpu().float64_slowness(rows * COSTS[work].memory)
    return slowness is not None and saving(slowness) > 0


@contextmanager
def recording() -> Iterator[set[str]]:
    """The names of the backends that are chosen, in any thread, while this is open."""
    key = object()
    try:
        yield _records.setdefault(key, set())
    finally:
        del _records[key]


def choose(name: str, work: Work, size: float, data: Array, intensity: float = 1) -> Backend:
    """The backend for a piece of work; see `resolve`."""
    return load(resolve(name, work, size, data, intensity))
