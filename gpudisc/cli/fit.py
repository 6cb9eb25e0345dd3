"""`gpudisc fit`."""

from dataclasses import replace
from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import decision_rule
from gpudisc.cli.terminal import journal_on_terminal, note_lines, show, show_json
from gpudisc.files import writable

EXAMPLES = [
    "gpudisc fit loans.csv --target default --output model.json",
    "gpudisc fit 'loans/*.parquet' --target default --model qda --threshold 0.2 --output qda.json",
]


@o.reads_files
def command(
    context: typer.Context,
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
    shrinkage: o.Shrinkage = None,
    pooling: o.Pooling = None,
    l2: o.L2 = 0.0,
    rare: o.Rare = o.RARE_ROWS,
    weights: o.Weights = None,
    counts: o.Counts = None,
    backend: o.Backend = "auto",
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Fit one model to a file of any length, and save it with its threshold."""
    from gpudisc.models.saved import save_model
    from gpudisc.workflows.fit import fit
    from gpudisc.workflows.options import ModelOptions

    options = o.job_options(ModelOptions, context)
    table = o.open_table(context)
    path = writable(output, "--output", table.paths)
    with o.dask_client(scheduler) as client, journal_on_terminal() as journal:
        fitted = fit(table, options, journal, client)
    save_model(fitted, path)

    summary = fitted.summary()
    if as_json:
        facts = {"model": fitted.name.lower(), "output": str(path), "features": fitted.schema.names}
        rule = {"positive": fitted.positive, "threshold": fitted.threshold}
        told = {"summary": summary, "notes": journal.notes, "seconds": journal.seconds}
        return show_json(facts | rule | told)
    text = str(replace(summary, warnings=()))  # type: ignore[type-var]  # they are among the notes
    show(text, [*note_lines(journal), f"Saved to {path}: it {decision_rule(fitted)}."])
