"""`gpudisc bench`."""

from functools import partial
from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import picture_path
from gpudisc.cli.terminal import progress_bar, say, show, show_json

EXAMPLES = [
    "gpudisc bench",
    "gpudisc bench --rows 5000000 --columns 40 --classes 2 --plot speeds.png",
]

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
    from gpudisc.bench.compare import compare_backends
    from gpudisc.bench.text import as_text
    from gpudisc.bench.workloads import growing_shapes

    picture = picture_path(plot, [])
    shapes = growing_shapes(rows, columns, classes, replicates)
    with progress_bar() as progress:
        advance = partial(progress, "timing")
        result = compare_backends(
            shapes, PATIENCE_WITH_ROWS if rows else PATIENCE, rows is not None, advance
        )
    show_json(result) if as_json else show(as_text(result))
    if picture:
        from gpudisc.report.plots.speeds import save_speeds

        save_speeds(result, picture)
    if not result["agree"]:
        say("Error: the backends' answers differ, which is a fault in gpudisc or in a driver.")
        raise typer.Exit(1)
