"""`gpudisc roc`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import show_findings
from gpudisc.cli.terminal import journal_on_terminal
from gpudisc.files import report_path, writable

EXAMPLES = [
    "gpudisc roc scored.parquet --target default --score ours,bureau --lower bureau",
    "gpudisc roc visits.csv --target ill --score marker --cluster patient --by site",
    "gpudisc roc paid.parquet --target fraud --score risk --by month,shop --output auc.csv",
]


@o.reads_files
def command(
    context: typer.Context,
    file: o.File,
    target: o.Target,
    score: Annotated[list[str], o.option("--score", "A,B", "The columns of scores.")],
    positive: o.Positive = None,
    lower: Annotated[
        list[str] | None, o.option("--lower", "A,B", "The scores on which low means positive.")
    ] = None,
    by: Annotated[
        list[str] | None, o.option("--by", "A,B", "Also assess each segment of these columns.")
    ] = None,
    output: Annotated[
        str | None, o.option("--output", "FILE", "Write the segments' table: .csv or .parquet.")
    ] = None,
    threshold: o.ScoreThreshold = None,
    categorical: o.Categorical = None,
    weights: o.Weights = None,
    counts: o.Counts = None,
    cluster: o.Cluster = None,
    bootstrap: o.Bootstrap = None,
    level: o.Level = 0.95,
    seed: o.Seed = 0,
    backend: o.Backend = "auto",
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Assess and compare scores that came from any model."""
    from gpudisc.tables.formats.output import format_of
    from gpudisc.workflows.roc import RocOptions, assess_scores

    options = o.job_options(RocOptions, context)
    table = o.open_table(context)
    page = report_path(report, table.paths)
    path = None if output is None else writable(output, "--output", table.paths)
    if path:
        format_of(path)
    with o.dask_client(scheduler) as client:  # the report's bands use it too
        with journal_on_terminal() as journal:
            findings = assess_scores(table, options, journal, context.obj, client, path)
        show_findings(findings, page, as_json, output=path)
