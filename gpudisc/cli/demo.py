"""`gpudisc demo`."""

import shlex
from typing import Annotated

import typer

from gpudisc.cli import options as o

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
    from gpudisc.cli.evaluation import Evaluation
    from gpudisc.cli.fitting import Recipe
    from gpudisc.cli.outputs import present, report_path
    from gpudisc.cli.portfolio import portfolio
    from gpudisc.cli.splits import quarter
    from gpudisc.cli.terminal import Journal

    o.check_backend(backend)
    page = report_path(report, [])
    journal = Journal()
    with journal.step("generate"):
        data = portfolio(rows, seed)
    with journal.step("split"):
        data, split = quarter(data, seed)
    evaluation = Evaluation(
        command=shlex.join(context.obj),
        file="a generated credit portfolio",
        target="default",
        feature_sets=(tuple(data.columns),),
        recipe=Recipe(backend=backend),
        threshold=0.2,
        bootstrap=bootstrap,
        seed=seed,
    )
    present(evaluation.run(data, split, journal), page, as_json, timed=True)
