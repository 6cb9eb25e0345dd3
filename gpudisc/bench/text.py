"""The result of `gpudisc bench`, as text."""

from typing import Any

from gpudisc.text import printable, table


def duration(seconds: float) -> str:
    """A time to three figures.

    >>> duration(0.0123), duration(0.9996)
    ('12.3 ms', '1 s')
    """
    seconds = float(f"{seconds:.3g}")
    if seconds >= 1:
        return f"{seconds:g} s"
    return f"{seconds * 1e3:g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:g} µs"


def variant(timing: dict[str, Any]) -> str:
    """The name of a timing's column or line."""
    gpu = timing["backend"] == "cupy"
    return f"cupy, {timing['data']} data" if gpu else timing["backend"]


def as_text(result: dict[str, Any]) -> str:
    parts = [_heading(result), *(_work(result, work) for work in result["workloads"])]
    return "\n\n".join([*parts, _first_calls(result), _crossovers(result), _notes(result)])


def _heading(result: dict[str, Any]) -> str:
    machine, shape = result["hardware"], result["shape"]
    gpu = machine["gpu"] or f"none, so only the CPU backends are compared. {machine['no_gpu']}"
    lines = [
        f"CPU   {machine['cpu']}, {machine['threads']} thread{'s' * (machine['threads'] > 1)}",
        f"GPU   {gpu}",
        f"Data  float64, {shape['columns']:,} columns, {shape['classes']:,} classes, "
        f"{shape['replicates']:,} bootstrap replicates",
    ]
    return "\n".join(map(printable, lines))


def _time(timing: dict[str, Any], which: str) -> str:
    if timing["skipped"]:
        return "skipped"
    return duration(timing[which]) + " (differs)" * (not timing["agrees"])


def _work(result: dict[str, Any], work: str) -> str:
    timings = [timing for timing in result["timings"] if timing["work"] == work]
    autos = {auto["rows"]: auto for auto in result["auto"] if auto["work"] == work}
    lines = [
        [
            rows,
            *(_time(timing, "warm") for timing in timings if timing["rows"] == rows),
            f"{autos[rows]['ratio']:.2f}× {autos[rows]['best']}" if rows in autos else "",
        ]
        for rows in dict.fromkeys(timing["rows"] for timing in timings)
    ]
    header = ["rows", *dict.fromkeys(map(variant, timings)), "auto against best"]
    return f"{result['workloads'][work]}, once warm\n{table(lines, header)}"


def _first_calls(result: dict[str, Any]) -> str:
    rows = result["timings"][0]["rows"]
    # The later variants find their backend already compiled.
    on_host = (t for t in result["timings"] if t["rows"] == rows and t["data"] == "host")
    firsts = [timing for timing in on_host if timing["backend"] != "auto"]
    lines = [
        [title, *(_time(timing, "first") for timing in firsts if timing["work"] == work)]
        for work, title in result["workloads"].items()
    ]
    lines.insert(0, ["loading", *map(duration, result["loading"].values())])
    heading = f"First call, on {rows:,} rows: kernels are compiled, or read from the disk cache"
    return f"{heading}\n{table(lines, ['', *result['loading']])}"


def _crossovers(result: dict[str, Any]) -> str:
    def comparison(found: dict[str, Any]) -> str:
        return f"{variant(found)} over {'numpy' if found['beats'] == ['numpy'] else 'the CPU'}"

    def size(rows: int | None) -> str:
        if rows is None:
            return "not in this range"
        return f"{rows:,} or fewer" if rows == result["timings"][0]["rows"] else f"about {rows:,}"

    crossovers = result["crossovers"]
    lines = [
        [title, *(size(found["rows"]) for found in crossovers if found["work"] == work)]
        for work, title in result["workloads"].items()
    ]
    header = ["", *dict.fromkeys(map(comparison, crossovers))]
    return f"Crossover: the rows from which a backend wins, once warm\n{table(lines, header)}"


def _notes(result: dict[str, Any]) -> str:
    reasons = dict.fromkeys(timing["skipped"] for timing in result["timings"] if timing["skipped"])
    slow = "a call at that size would take seconds."
    notes = [f"Skipped: {slow if reason == 'slow' else reason}" for reason in reasons]
    if result["hardware"]["gpu"]:
        notes.append("Host data crosses to the GPU within each call; device data is there already.")
    if result["auto"]:
        worst = max(result["auto"], key=lambda auto: auto["ratio"])
        notes.append(
            f'At worst "auto" took {worst["ratio"]:.2f} times as long as the best backend '
            f"({result['workloads'][worst['work']]}, {worst['rows']:,} rows)."
        )
    notes.append("The answers agree." if result["agree"] else "THE ANSWERS DIFFER where marked.")
    return "\n".join(map(printable, notes))
