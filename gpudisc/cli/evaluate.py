"""`gpudisc evaluate`."""

import shlex
from typing import Annotated, Any

import typer

from gpudisc.cli import options as o

EXAMPLES = [
    "gpudisc evaluate loans.csv --target default",
    "gpudisc evaluate loans.csv --target default --cost-fn 5 --report report.html",
    "gpudisc evaluate loans.csv --target default --features balance --features balance,income",
    "gpudisc evaluate market.csv --target Direction --positive Up --test-from Year=2005",
    "gpudisc evaluate visits.xlsx --target ill --cluster patient --folds 5 --json",
]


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
    threshold: o.Threshold = None,
    cost_fp: o.CostFp = None,
    cost_fn: o.CostFn = None,
    priors: o.Priors = None,
    shrinkage: o.Shrinkage = "0",
    pooling: o.Pooling = 0.0,
    l2: o.L2 = 0.0,
    weights: o.Weights = None,
    counts: o.Counts = None,
    cluster: o.Cluster = None,
    bootstrap: o.Bootstrap = None,
    level: o.Level = 0.95,
    seed: o.Seed = 0,
    drop_missing: o.DropMissing = False,
    missing: o.Missing = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    no_header: o.NoHeader = False,
    sheet: o.Sheet = None,
    backend: o.Backend = "auto",
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Fit LDA, QDA and logistic regression, and compare them on held-out rows.

    A seeded, stratified quarter of the rows is held out, unless an option says otherwise. Repeat
    --features to compare sets of features.
    """
    o.one_of(in_sample=in_sample, test=test, test_from=test_from, folds=folds)
    o.one_of(threshold=threshold, cost_fp=cost_fp)
    o.one_of(threshold=threshold, cost_fn=cost_fn)
    kinds = o.model_names(model) if model else None

    from gpudisc.cli.evaluation import Evaluation, read_and_split
    from gpudisc.cli.fitting import Recipe
    from gpudisc.cli.outputs import present, report_path
    from gpudisc.cli.roles import Roles
    from gpudisc.cli.splits import IN_SAMPLE, Boundary
    from gpudisc.cli.terminal import Journal
    from gpudisc.errors import InputError
    from gpudisc.tables.table import Table

    recipe = Recipe.parse(priors, shrinkage, pooling, l2, backend)
    o.check_backend(backend)
    reading = o.reading(encoding, decimal, sheet, missing, drop_missing, no_header)
    table = Table(file, reading, [target])
    how: Any = IN_SAMPLE if in_sample else folds
    inputs, excluded = list(table.paths), list(exclude or ())
    if test is not None:
        how = Table(test, reading, [target])
        if both := {path.resolve() for path in inputs} & {path.resolve() for path in how.paths}:
            raise InputError(f"{min(both)} would both train and test. For that, give --in-sample.")
        inputs += how.paths
    if test_from is not None:
        how = Boundary.parse(test_from, table)
        excluded += [] if features else [how.column]
    page = report_path(report, inputs)

    journal = Journal()
    roles = Roles.assign(table, target, weights, counts, cluster, categorical)
    roles = roles.with_features(features, excluded, journal)
    evaluation = Evaluation(
        command=shlex.join(context.obj),
        file=file,
        target=roles.target,
        feature_sets=roles.feature_sets,
        recipe=recipe,
        kinds=kinds,
        positive=positive,
        threshold=threshold,
        costs=(cost_fp or 1.0, cost_fn or 1.0) if cost_fp or cost_fn else None,
        weights=roles.weights,
        counts=roles.counts,
        cluster=roles.cluster,
        bootstrap=bootstrap,
        level=level,
        seed=seed,
    )
    data, split = read_and_split(roles, how, seed, backend, journal)
    present(evaluation.run(data, split, journal), page, as_json)
