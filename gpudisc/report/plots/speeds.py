"""The times of `gpudisc bench`, against the rows."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gpudisc.files import replacing
from gpudisc.report.plots import style

LINES = {
    ("numpy", "host"): "NumPy",
    ("numba", "host"): "Numba",
    ("cupy", "host"): "CuPy, host data",
    ("cupy", "device"): "CuPy, device data",
    ("auto", "host"): "auto",
}


def speeds(result: Mapping[str, Any], ax: Axes | None = None, work: str = "fit") -> Axes:
    """One workload's warm times, from what `gpudisc bench --json` prints."""
    ax = style.axes(ax, "rows", "time, once warm")
    timings = [timing for timing in result["timings"] if timing["work"] == work and timing["warm"]]
    for place, (entrant, label) in enumerate(LINES.items()):
        points = [(t["rows"], t["warm"]) for t in timings if (t["backend"], t["data"]) == entrant]
        look: dict[str, Any] = {"color": style.colour(place), "marker": style.marker(place)}
        if label == "auto":  # which lies on another line
            look = {"color": style.GREY, "marker": "x", "linestyle": ":"}
        if points:
            ax.loglog(*zip(*points, strict=True), label=label, markersize=4.5, **look)
    for found in result["crossovers"]:
        if found["work"] == work and (found["rows"] or 0) > timings[0]["rows"]:
            colour = style.colour(list(LINES).index((found["backend"], found["data"])))
            ax.axvline(found["rows"], color=colour, linestyle=style.dashes(1), linewidth=0.8)
    decades = np.log10([timing["warm"] for timing in timings])
    ax.set_ylim(10 ** np.floor(decades.min()), 10 ** np.ceil(decades.max()))
    ax.set_title(style.plain_label(result["workloads"][work]), fontsize="medium")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.yaxis.set_major_formatter(EngFormatter("s"))
    ax.minorticks_off()
    style.legend(ax, "upper left")
    return ax


def save_speeds(result: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Draw every workload into a PNG, SVG or PDF file.

    To draw a saved run again: `save_speeds(json.loads(Path("run.json").read_text()), "run.png")`.
    """
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    for ax, work in zip(figure.subplots(2, 2).flat, result["workloads"], strict=True):
        speeds(result, ax, work)
    machine, shape = result["hardware"], result["shape"]
    lines = [
        f"{machine['cpu']}, {machine['threads']} threads; {machine['gpu'] or 'no GPU'}",
        f"{shape['columns']:,} columns, {shape['classes']:,} classes, {shape['replicates']:,} "
        "replicates. A dashed upright marks where a backend starts to win.",
    ]
    figure.suptitle("\n".join(style.plain_label(line, 140) for line in lines), fontsize="medium")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=130)
