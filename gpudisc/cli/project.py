"""`gpudisc project`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import picture_path
from gpudisc.cli.terminal import journal_on_terminal, note_lines, show, show_json

EXAMPLES = [
    "gpudisc project loans.csv --target default --plot view.png",
    "gpudisc project loans.csv --target default --index huber --components 1 --json",
]

_INDEX = (
    "overlap, collision, repulsion, range, ball or fisher; for two classes also huber, median, t, "
    "sammon, mahalanobis, kullback or bhattacharyya."
)


@o.reads_files
def command(
    context: typer.Context,
    file: o.File,
    target: o.Target,
    index: Annotated[str, o.option("--index", "NAME", _INDEX)] = "overlap",
    plot: Annotated[
        str | None,
        o.option("--plot", "FILE.png", "Draw the view beside Fisher's: PNG, SVG or PDF."),
    ] = None,
    components: Annotated[
        int | None, o.option("--components", "N", "How many directions; 2 if not given.", min=1)
    ] = None,
    resolution: Annotated[
        float,
        o.option(
            "--resolution", "L", "The gap at which rows count as apart, in standard deviations."
        ),
    ] = 0.5,
    search: Annotated[
        str, o.option("--search", "NAME", "stepwise; or frame, to move all directions at once.")
    ] = "stepwise",
    prototypes: Annotated[
        int | None, o.option("--prototypes", "N", "Replace each class by N k-means centres.", min=1)
    ] = None,
    features: o.Features = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    seed: o.Seed = 0,
    backend: o.Backend = "auto",
    as_json: o.Json = False,
) -> None:
    """Find the directions that separate the classes where Fisher's do not."""
    from gpudisc.workflows.project import ProjectOptions, project

    options = o.job_options(ProjectOptions, context)
    table = o.open_table(context)
    path = picture_path(plot, table.paths)
    with journal_on_terminal() as journal:
        result = project(table, options, journal, path)
    if as_json:
        return show_json(result.to_dict() | {"target": table.find(target), "notes": journal.notes})
    show(str(result), note_lines(journal) + [f"The view is in {path}."] * (path is not None))
