"""`gpudisc monitor`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.terminal import journal_on_terminal, show, show_json
from gpudisc.files import report_path

FLAGGED = 3  # the exit status with --fail-on-flag; 1 is an error, and 2 a mistyped command

EXAMPLES = [
    "gpudisc monitor book.parquet --target bad --score pd --period month --report review.html",
    "gpudisc monitor book.csv --target bad --score old,new --period opened --every quarter",
    "gpudisc monitor book.csv --target bad --score pd --period year --probability pd --grade band",
]


@o.reads_files
def command(
    context: typer.Context,
    file: o.File,
    target: o.Target,
    score: Annotated[list[str], o.option("--score", "A,B", "The scores, the champion first.")],
    period: Annotated[
        str, o.option("--period", "COL", "Numbers, dates or labels such as 2024-Q1.")
    ],
    every: Annotated[
        str | None, o.option("--every", "STEP", "Gather dates by month, quarter or year.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        o.option("--reference", "A,B", "The periods to hold the others against; else the first."),
    ] = None,
    reference_file: Annotated[
        str | None, o.option("--reference-file", "FILE", "Hold every period against this sample.")
    ] = None,
    probability: Annotated[
        str | None, o.option("--probability", "COL", "Predicted probabilities, for calibration.")
    ] = None,
    grade: Annotated[
        str | None, o.option("--grade", "COL", "Rating grades; else the reference's deciles.")
    ] = None,
    by: Annotated[
        list[str] | None, o.option("--by", "A,B", "Monitor each segment of these columns apart.")
    ] = None,
    margin: Annotated[
        float, o.option("--margin", "M", "Flag only a fall in AUC of surely more than this.")
    ] = 0.0,
    positive: o.Positive = None,
    lower: Annotated[
        list[str] | None, o.option("--lower", "A,B", "The scores on which low means positive.")
    ] = None,
    categorical: o.Categorical = None,
    weights: o.Weights = None,
    counts: o.Counts = None,
    cluster: o.Cluster = None,
    level: o.Level = 0.95,
    backend: o.Backend = "auto",
    report: o.Report = None,
    as_json: o.Json = False,
    fail_on_flag: Annotated[
        bool,
        o.option("--fail-on-flag", None, f"Exit with status {FLAGGED} if anything is flagged."),
    ] = False,
) -> None:
    """Follow scores over time, and flag falls in AUC, miscalibrated grades and drift.

    A period with missing outcomes has not matured, and only its stability is assessed.
    """
    from gpudisc.tables.formats.folders import find_files
    from gpudisc.workflows.monitor import MonitorOptions, monitor_table

    options = o.job_options(MonitorOptions, context)
    table = o.open_table(context)
    others = [] if reference_file is None else [one.path for one in find_files(reference_file)[0]]
    page = report_path(report, [*table.paths, *others])
    with journal_on_terminal() as journal:
        result = monitor_table(table, options, journal, context.obj)
        if page is not None:
            journal.progress("report", None)
            result.report(page)
    if as_json:
        show_json(result)
    else:
        show(str(result), [f"The report is in {page}."] * (page is not None))
    if fail_on_flag and result.flagged:
        raise typer.Exit(FLAGGED)
