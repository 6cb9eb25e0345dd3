"""`gpudisc fit`."""

from typing import Annotated

from gpudisc.cli import options as o

EXAMPLES = [
    "gpudisc fit loans.csv --target default --output model.json",
    "gpudisc fit 'loans/*.parquet' --target default --model qda --threshold 0.2 --output qda.json",
]


def command(
    file: o.File,
    target: o.Target,
    output: Annotated[str, o.option("--output", "FILE.json", "Where to save the model.")],
    model: Annotated[str, o.option("--model", "NAME", "lda, qda or logistic.")] = "lda",
    features: o.Features = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    positive: o.Positive = None,
    threshold: o.Threshold = None,
    priors: o.Priors = None,
    shrinkage: o.Shrinkage = "0",
    pooling: o.Pooling = 0.0,
    l2: o.L2 = 0.0,
    weights: o.Weights = None,
    counts: o.Counts = None,
    drop_missing: o.DropMissing = False,
    missing: o.Missing = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    no_header: o.NoHeader = False,
    sheet: o.Sheet = None,
    backend: o.Backend = "auto",
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Fit one model to a file of any length, and save it with its threshold."""
    from dataclasses import replace
    from functools import partial

    from gpudisc.cli.fitting import Recipe
    from gpudisc.cli.outputs import writable
    from gpudisc.cli.roles import Roles
    from gpudisc.cli.scheduling import Files, connected
    from gpudisc.cli.streaming import fit_stream, show_fitted
    from gpudisc.cli.terminal import Journal
    from gpudisc.errors import InputError
    from gpudisc.models.saved import save_model
    from gpudisc.tables.table import Table

    name, *others = o.model_names([model])
    if others or len(features or ()) > 1:
        raise InputError("fit saves one model. Give one --model and one list of --features.")
    recipe = Recipe.parse(priors, shrinkage, pooling, l2, backend)
    if unused := recipe.unused([name]):
        raise InputError(f"{unused[0]} Leave it out, or change --model.")
    o.check_backend("auto" if scheduler else backend)  # the workers may have what is missing here
    journal = Journal()
    table = Table(
        file, o.reading(encoding, decimal, sheet, missing, drop_missing, no_header), [target]
    )
    path = writable(output, "--output", table.paths)
    roles = Roles.assign(table, target, weights, counts, None, categorical)
    roles = roles.with_features(features, exclude or (), journal)

    with connected(scheduler) as client:
        spread = client and partial(Files, client, roles)
        fitted = fit_stream(name, roles, recipe, positive, threshold, journal, spread)
    # `score` must read cells alike, or it would take -999 for a number and 45.2 for 45.2%.
    extras = {"target": roles.target} | table.reading.for_model(list(roles.numbers), roles.target)
    fitted = replace(fitted, extras=extras)
    save_model(fitted, path)
    show_fitted(fitted, path, journal, as_json)
