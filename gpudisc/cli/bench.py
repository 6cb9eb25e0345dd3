"""`gpudisc bench`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o

EXAMPLES = [
    "gpudisc bench",
    "gpudisc bench --rows 5000000 --columns 40 --classes 2 --plot speeds.png",
]

PICTURES = (".png", ".svg", ".pdf")
PATIENCE = 1.5  # seconds for one call
PATIENCE_WITH_ROWS = 5.0


def command(
    rows: Annotated[
        int | None,
        o.option("--rows", "N", "The largest size. By default, up to 10 million.", min=1),
    ] = None,
    columns: Annotated[int, o.option("--columns", "N", "Features.", min=1, max=10_000)] = 16,
    classes: Annotated[int, o.option("--classes", "N", "Classes.", min=2, max=10_000)] = 4,
    replicates: Annotated[
        int, o.option("--replicates", "N", "Bootstrap replicates.", min=2, max=o.MOST_REPLICATES)
    ] = 1000,
    plot: Annotated[
        str | None, o.option("--plot", "FILE.png", "Also draw the times: PNG, SVG or PDF.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Time the backends side by side, to see whether a GPU pays."""
    from gpudisc.bench.race import race
    from gpudisc.bench.text import as_text
    from gpudisc.bench.workloads import ladder
    from gpudisc.cli.outputs import writable
    from gpudisc.cli.terminal import progress, say, show, show_json
    from gpudisc.errors import InputError, listed

    picture = None if plot is None else writable(plot, "--plot", [])
    if picture and picture.suffix.lower() not in PICTURES:
        raise InputError(f"--plot {plot} is no picture's name. The endings are {listed(PICTURES)}.")
    shapes = ladder(rows, columns, classes, replicates)
    with progress("timing") as advance:
        result = race(shapes, PATIENCE_WITH_ROWS if rows else PATIENCE, rows is not None, advance)
    show_json(result) if as_json else show(as_text(result))
    if picture:
        from gpudisc.report.plots.speeds import save_speeds

        save_speeds(result, picture)
    if not result["agree"]:
        say("Error: the backends' answers differ, which is a fault in gpudisc or in a driver.")
        raise typer.Exit(1)
