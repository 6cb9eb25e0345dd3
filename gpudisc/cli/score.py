"""`gpudisc score`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o
from gpudisc.cli.outputs import decision_rule
from gpudisc.cli.terminal import journal_on_terminal, note_lines, show, show_json
from gpudisc.files import writable

EXAMPLES = [
    "gpudisc score model.json applicants.csv --keep id --output scores.csv",
    "gpudisc score model.json 'month/*.parquet' --drop-missing --output scores.parquet",
]


@o.reads_files
def command(
    context: typer.Context,
    model: Annotated[str, typer.Argument(metavar="MODEL.json", help="A saved model.")],
    file: o.File,
    output: Annotated[str, o.option("--output", "FILE", "The .parquet, .csv or .tsv to write.")],
    keep: Annotated[
        list[str] | None, o.option("--keep", "A,B", "Columns to copy to the output.")
    ] = None,
    drop_missing: Annotated[
        bool, o.option("--drop-missing", None, "Write empty scores for rows with a missing cell.")
    ] = False,
    fill_missing: Annotated[
        bool, o.option("--fill-missing", None, "Accept gaps and levels that training never met.")
    ] = False,
    backend: o.Backend = "auto",
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Score a file of any length with a saved model.

    Writes one row for each input row, in order: the kept columns, predicted, p_<class> for each
    class and, for two classes, the log_odds of the positive one.
    """
    from gpudisc.models.saved import load_model
    from gpudisc.text import table as as_columns
    from gpudisc.workflows.score import open_for_model, score

    fitted = load_model(model)
    table = open_for_model(fitted, file, o.reading(context))
    path = writable(output, "--output", [model, *table.paths])
    with o.dask_client(scheduler) as client, journal_on_terminal() as journal:
        counts = score(
            fitted,
            table,
            path,
            journal,
            keep=keep or (),
            fill_missing=fill_missing,
            backend=backend,
            client=client,
        )

    predicted = {str(label): count for label, count in counts.items()}
    rows = sum(counts.values()) + table.dropped
    if as_json:
        facts = {"output": str(path), "rows": rows, "unscored": table.dropped}
        rule = {"positive": fitted.positive, "threshold": fitted.threshold, "predicted": predicted}
        return show_json(facts | rule | {"notes": journal.notes, "seconds": journal.seconds})
    wrote = f"Wrote {rows:,} row{'s' * (rows != 1)} to {path}. The model {decision_rule(fitted)}."
    show(as_columns(predicted.items(), ["predicted", "rows"]), [wrote, *note_lines(journal)])
