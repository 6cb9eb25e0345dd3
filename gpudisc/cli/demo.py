"""`gpudisc demo`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import show_findings
from gpudisc.cli.terminal import journal_on_terminal
from gpudisc.files import report_path

EXAMPLES = ["gpudisc demo", "gpudisc demo --rows 100000 --report report.html"]

MOST_ROWS = 100_000_000


def command(
    context: typer.Context,
    rows: Annotated[
        int, o.option("--rows", "N", "Accounts to generate.", min=1000, max=MOST_ROWS)
    ] = 2_000_000,
    bootstrap: Annotated[
        int,
        o.option("--bootstrap", "N", "Replicates for each model.", min=0, max=o.MOST_REPLICATES),
    ] = 2000,
    seed: o.Seed = 0,
    backend: o.Backend = "auto",
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Run evaluate on a generated credit portfolio, and time each step."""
    from gpudisc.workflows.demo import demo

    page = report_path(report, [])
    with journal_on_terminal() as journal:
        findings = demo(rows, journal, context.obj, bootstrap=bootstrap, seed=seed, backend=backend)
    show_findings(findings, page, as_json, timed=True)
