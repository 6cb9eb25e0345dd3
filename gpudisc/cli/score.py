"""`gpudisc score`."""

from typing import Annotated

import typer

from gpudisc.cli import options as o

EXAMPLES = [
    "gpudisc score model.json applicants.csv --keep id --output scores.csv",
    "gpudisc score model.json 'month/*.parquet' --drop-missing --output scores.parquet",
]


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.json", help="A saved model.")],
    file: o.File,
    output: Annotated[str, o.option("--output", "FILE", "The .parquet, .csv or .tsv to write.")],
    keep: Annotated[
        list[str] | None, o.option("--keep", "A,B", "Columns to copy to the output.")
    ] = None,
    drop_missing: Annotated[
        bool, o.option("--drop-missing", None, "Write empty scores for rows with a missing cell.")
    ] = False,
    missing: o.Missing = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    no_header: o.NoHeader = False,
    sheet: o.Sheet = None,
    backend: o.Backend = "auto",
    scheduler: o.Scheduler = None,
    as_json: o.Json = False,
) -> None:
    """Score a file of any length with a saved model.

    Writes one row for each input row, in order: the kept columns, predicted, p_<class> for each
    class and, for two classes, the log_odds of the positive one.
    """
    from gpudisc.cli.outputs import writable
    from gpudisc.cli.predictions import Scoring, input_names, show_scored
    from gpudisc.cli.roles import columns_named, note_reading
    from gpudisc.cli.scheduling import connected, score_files
    from gpudisc.cli.terminal import Journal
    from gpudisc.models.saved import load_model
    from gpudisc.tables.formats.output import writing
    from gpudisc.tables.table import Table

    o.check_backend("auto" if scheduler else backend)  # the workers may have what is missing here
    fitted = load_model(model)
    if isinstance(marks := fitted.extras.get("missing"), list):  # --missing adds to the model's
        missing = [*map(str, marks or [""]), *(missing or ())]
    reading = o.reading(encoding, decimal, sheet, missing, drop_missing, no_header)
    table = Table(file, reading.as_in_model(fitted.extras), input_names(fitted))
    path = writable(output, "--output", [model, *table.paths])
    scoring = Scoring(fitted, table, columns_named(table, keep), backend)

    journal = Journal()
    with connected(scheduler) as client, journal.step("score") as advance, writing(path) as write:
        if client:
            score_files(client, scoring, path, write, advance)
        else:
            for rows in table.batches(scoring.request):
                write(scoring.output(rows))
                advance(rows.progress)
    note_reading(table, journal)
    show_scored(scoring, path, journal, as_json)
