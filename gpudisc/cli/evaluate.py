"""`gpudisc evaluate`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import show_findings
from gpudisc.cli.terminal import journal_on_terminal
from gpudisc.files import report_path

EXAMPLES = [
    "gpudisc evaluate loans.csv --target default",
    "gpudisc evaluate loans.csv --target default --cost-fn 5 --report report.html",
    "gpudisc evaluate loans.csv --target default --features balance --features balance,income",
    "gpudisc evaluate market.csv --target Direction --positive Up --test-from Year=2005",
    "gpudisc evaluate visits.xlsx --target ill --cluster patient --folds 5 --json",
]


@o.reads_files
def command(
    context: typer.Context,
    file: o.File,
    target: o.Target,
    positive: o.Positive = None,
    features: o.Features = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    model: Annotated[
        list[str] | None, o.option("--model", "A,B", "Of lda, qda and logistic; by default all.")
    ] = None,
    in_sample: Annotated[bool, o.option("--in-sample", None, "Test on the training rows.")] = False,
    test: Annotated[str | None, o.option("--test", "FILE", "Test on another file.")] = None,
    test_from: Annotated[
        str | None, o.option("--test-from", "COL=VALUE", "Test on the rows from that value up.")
    ] = None,
    folds: Annotated[
        int | None, o.option("--folds", "K", "Cross-validate in K folds.", min=2, max=100)
    ] = None,
    repeats: Annotated[
        int | None,
        o.option("--repeats", "N", "Cross-validate N times, in new folds.", min=1, max=1000),
    ] = None,
    optimism: Annotated[
        int | None,
        o.option(
            "--optimism", "N", "Correct the training AUC by N bootstrap refits.", min=2, max=10**7
        ),
    ] = None,
    threshold: o.Threshold = None,
    cost_fp: o.CostFp = None,
    cost_fn: o.CostFn = None,
    priors: o.Priors = None,
    shrinkage: o.Shrinkage = None,
    pooling: o.Pooling = None,
    l2: o.L2 = 0.0,
    rare: o.Rare = o.RARE_ROWS,
    weights: o.Weights = None,
    counts: o.Counts = None,
    cluster: o.Cluster = None,
    bootstrap: o.Bootstrap = None,
    level: o.Level = 0.95,
    seed: o.Seed = 0,
    backend: o.Backend = "auto",
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Fit LDA, QDA and logistic regression, and compare them on held-out rows.

    A seeded, stratified quarter of the rows is held out, unless an option says otherwise. Repeat
    --features to compare sets of features.
    """
    from gpudisc.tables.formats.folders import find_files
    from gpudisc.workflows.evaluate import evaluate
    from gpudisc.workflows.options import EvaluateOptions

    options = o.job_options(EvaluateOptions, context)
    table = o.open_table(context)
    tested = [one.path for one in find_files(test)[0]] if test is not None else []
    page = report_path(report, [*table.paths, *tested])
    with journal_on_terminal() as journal:
        findings = evaluate(table, options, journal, context.obj)
    show_findings(findings, page, as_json)
