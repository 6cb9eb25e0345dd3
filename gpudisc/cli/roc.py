"""`gpudisc roc`."""

import shlex
from typing import Annotated

import typer

from gpudisc.cli import options as o

EXAMPLES = [
    "gpudisc roc scored.parquet --target default --score ours,bureau --lower bureau",
    "gpudisc roc visits.csv --target ill --score marker --cluster patient --by site",
]


def command(
    context: typer.Context,
    file: o.File,
    target: o.Target,
    score: Annotated[list[str], o.option("--score", "A,B", "The columns of scores.")],
    positive: o.Positive = None,
    lower: Annotated[
        list[str] | None, o.option("--lower", "A,B", "The scores on which low means positive.")
    ] = None,
    by: Annotated[str | None, o.option("--by", "COL", "Also assess each of its segments.")] = None,
    threshold: o.ScoreThreshold = None,
    categorical: o.Categorical = None,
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
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
) -> None:
    """Assess and compare scores that came from any model."""
    from gpudisc import __version__
    from gpudisc.backends.choice import recording
    from gpudisc.cli.assessing import Assessor, replicates_for
    from gpudisc.cli.outputs import present, report_path
    from gpudisc.cli.roles import Roles, columns_named
    from gpudisc.cli.scheduling import connected
    from gpudisc.cli.segments import Scores, two_classes
    from gpudisc.cli.terminal import Journal
    from gpudisc.errors import InputError, listed
    from gpudisc.report.findings import Findings, Setting
    from gpudisc.tables.table import Table

    o.check_backend(backend)
    table = Table(
        file, o.reading(encoding, decimal, sheet, missing, drop_missing, no_header), [target]
    )
    page = report_path(report, table.paths)
    names, reversed_names = columns_named(table, score), columns_named(table, lower)
    if odd := [name for name in reversed_names if name not in names]:
        raise InputError(f"--lower names {listed(odd)}, which --score does not. List it in both.")
    by = None if by is None else table.find(by)
    roles = Roles.assign(table, target, weights, counts, cluster, categorical).with_scores(names)

    journal, client = Journal(), context.with_resource(connected(scheduler))
    rows = roles.read(roles.request(labels=[by] if by else []), backend, journal)
    data = roles.dataset(rows)
    label = two_classes(data, positive, roles.target)
    replicates = replicates_for(bootstrap, len(data), journal)
    if client and not replicates:
        journal.note("--scheduler shares only the bootstrap, so it was not used.")
    assessor = Assessor(replicates, level, seed, backend, journal, client)
    scores = Scores(label, reversed_names, threshold, assessor)
    with recording() as backends:
        segments = scores.by_segment(data, rows.labels[by], by) if by else ()
        overall = scores.overall(data)
    setting = Setting(
        command=shlex.join(context.obj),
        version=__version__,
        file=file,
        target=roles.target,
        positive=label,
        weights=roles.weights,
        counts=roles.counts,
        cluster=roles.cluster,
        by=by,
        level=level,
        replicates=replicates,
        seed=seed,
        backend=" and ".join(sorted(backends)),
    )
    findings = Findings(
        setting=setting,
        **data.fields,
        overall=overall,
        backend=backend,
        segments=segments,
        notes=tuple(journal.notes),
        seconds=journal.seconds,
    )
    present(findings, page, as_json)
