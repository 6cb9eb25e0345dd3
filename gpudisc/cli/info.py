"""`gpudisc info`."""

from typing import Any

from gpudisc.cli import options as o
from gpudisc.cli.terminal import show, show_json

EXAMPLES = ["gpudisc info", "gpudisc info --json"]

_PACKAGES = ["numpy", "scipy", "numba", "scikit-learn", "pyarrow", "dask"]


def command(as_json: o.Json = False) -> None:
    """Show versions, threads, and why a GPU is or is not in use."""
    from gpudisc.text import printable

    facts = _facts()
    if as_json:
        return show_json(facts)
    lines = {
        **{name: version or "not installed" for name, version in facts["versions"].items()},
        "platform": facts["platform"],
        "threads": f"{facts['threads']} (GPUDISC_THREADS changes it)",
        "backends": ", ".join(facts["backends"]),
        "GPU": facts["gpu"]["device"] or f"not in use. {facts['gpu']['obstacle']}",
    }
    show("\n".join(f"{name:<14}{printable(text)}" for name, text in lines.items()))


def _facts() -> dict[str, Any]:
    import platform

    import gpudisc
    from gpudisc.backends.choice import available_backends, load_gpu, obstacle
    from gpudisc.threads import thread_count

    reason = obstacle("cupy")
    versions = {"gpudisc": gpudisc.__version__, "python": platform.python_version()}
    return {
        "versions": versions | {name: _version(name) for name in _PACKAGES},
        "platform": f"{platform.system()} {platform.machine()}",
        "threads": thread_count(),
        "backends": available_backends(),
        "gpu": {"device": None if reason else load_gpu().describe(), "obstacle": reason},
    }


def _version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
