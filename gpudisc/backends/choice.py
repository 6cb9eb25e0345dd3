"""Which backend runs a piece of work."""

from functools import cache
from importlib import import_module
from typing import Any, Literal, TypeAlias

from gpudisc.backends.protocol import Backend
from gpudisc.errors import BackendError, InputError, listed, quoted
from gpudisc.inputs.arrays import Array, on_device

Work: TypeAlias = Literal["moments", "score", "logistic", "rank", "resample", "close_pairs"]

ENTRY_POINT_GROUP = "gpudisc.backends"
BUILT_IN = ("numpy", "numba", "cupy")

# Under this much work NumPy is done long before Numba could be loaded, let alone compiled.
_SMALL: dict[Work, float] = {
    "moments": 2e5,
    "score": 2e5,
    "logistic": 2e5,
    "rank": 5e4,
    "resample": 4e6,
    "close_pairs": 2e5,
}

_compiled: set[tuple[Work, Any]] = set()


@cache
def _plugins() -> dict[str, Any]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINT_GROUP)}


@cache
def load(name: str) -> Backend:
    """The backend of that name, or an error that says why it cannot run."""
    if name not in BUILT_IN and name not in _plugins():
        names = listed(["auto", *BUILT_IN, *_plugins()])
        raise InputError(f"There is no backend {quoted(name)}. The choices are {names}.")
    try:
        if name in BUILT_IN:
            return import_module(f"gpudisc.backends.{name}").backend()
        return _plugins()[name].load()()
    except ImportError as error:
        raise BackendError(
            f'The backend "{name}" cannot run: {error}. Install what it lacks, or use "auto".'
        ) from error


def obstacle(name: str) -> str | None:
    """Why that backend cannot run here, or None if it can."""
    try:
        load(name)
    except BackendError as error:
        return str(error)
    return None


def available_backends() -> list[str]:
    """The names of the backends that can run on this machine.

    >>> "numpy" in available_backends()
    True
    """
    return [name for name in (*BUILT_IN, *_plugins()) if obstacle(name) is None]


def resolve(name: str, work: Work, size: float, data: Array, intensity: float = 1) -> str:
    """The name of the backend that `name`, which may be "auto", stands for.

    `size` counts the whole job: the cells of X, the scores to rank, rows × replicates, or rows ×
    directions. `data` is its main array. `intensity` is the multiply-adds for each cell of X.
    """
    if not isinstance(name, str):
        raise InputError(f'backend is {name!r}. Give a name, such as "auto".')
    if name != "auto":
        return name
    if on_device(data):
        return "cupy"
    kind = work, getattr(data, "dtype", None)
    if (size < _SMALL[work] and kind not in _compiled) or obstacle("numba"):
        return "numpy"
    _compiled.add(kind)
    return "numba"


def choose(name: str, work: Work, size: float, data: Array, intensity: float = 1) -> Backend:
    """The backend for a piece of work; see `resolve`."""
    return load(resolve(name, work, size, data, intensity))
