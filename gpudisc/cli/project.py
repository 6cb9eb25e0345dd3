"""`gpudisc project`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from gpudisc.cli import options as o

if TYPE_CHECKING:
    from gpudisc.cli.terminal import Journal
    from gpudisc.projection.result import Projection
    from gpudisc.projection.rows import Labelled

EXAMPLES = [
    "gpudisc project loans.csv --target default --plot view.png",
    "gpudisc project loans.csv --target default --index huber --components 1 --json",
]

_PICTURES = (".png", ".svg", ".pdf")
_INDEX = (
    "overlap, collision, repulsion, range, ball or fisher; for two classes also huber, median, t, "
    "sammon, mahalanobis, kullback or bhattacharyya."
)


def command(
    file: o.File,
    target: o.Target,
    index: Annotated[str, o.option("--index", "NAME", _INDEX)] = "overlap",
    plot: Annotated[
        str | None,
        o.option("--plot", "FILE.png", "Draw the view beside Fisher's: PNG, SVG or PDF."),
    ] = None,
    components: Annotated[
        int | None, o.option("--components", "N", "How many directions; 2 if not given.", min=1)
    ] = None,
    resolution: Annotated[
        float, o.option("--resolution", "L", "The gap that parts two rows, in standard deviations.")
    ] = 0.5,
    search: Annotated[
        str, o.option("--search", "NAME", "stepwise; or frame, to move all directions at once.")
    ] = "stepwise",
    prototypes: Annotated[
        int | None, o.option("--prototypes", "N", "Replace each class by N k-means centres.", min=1)
    ] = None,
    features: o.Features = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    seed: o.Seed = 0,
    drop_missing: o.DropMissing = False,
    missing: o.Missing = None,
    encoding: o.Encoding = None,
    decimal: o.Decimal = None,
    no_header: o.NoHeader = False,
    sheet: o.Sheet = None,
    backend: o.Backend = "auto",
    as_json: o.Json = False,
) -> None:
    """Find the directions that separate the classes where Fisher's do not."""
    from dataclasses import replace

    from gpudisc.cli.outputs import writable
    from gpudisc.cli.roles import Roles, check_two_classes
    from gpudisc.cli.terminal import Journal, show, show_json
    from gpudisc.errors import InputError, listed
    from gpudisc.projection.options import Options
    from gpudisc.projection.rows import Labelled
    from gpudisc.projection.search.pursuit import pursue
    from gpudisc.tables.table import Table
    from gpudisc.text import printable

    options = Options(index.lower(), components or 2, resolution, None, search.lower(), prototypes)
    if len(features or ()) > 1:
        raise InputError("project finds one view. Give one list of --features.")
    if plot is not None and Path(plot).suffix.lower() not in _PICTURES:
        raise InputError(f"--plot {plot} is no picture. The endings are {listed(_PICTURES)}.")
    o.check_backend(backend)
    journal = Journal()
    table = Table(
        file, o.reading(encoding, decimal, sheet, missing, drop_missing, no_header), [target]
    )
    path = None if plot is None else writable(plot, "--plot", table.paths)
    roles = Roles.assign(table, target, categorical=categorical)
    roles = roles.with_features(features, exclude or (), journal)
    rows = roles.dataset(roles.read(roles.request(), backend, journal))
    check_two_classes(rows.labels, roles.target)
    data = Labelled(rows.design(roles.feature_sets[0]), rows.labels)
    if components is None and data.schema.width == 1:
        options = replace(options, n_components=1)

    with journal.step("search"):
        result = pursue(data, options, seed, backend)
    if path is not None:
        _draw(result, data, path, backend, journal)
    if as_json:
        return show_json(result.to_dict() | {"target": roles.target, "notes": journal.notes})
    lines = [f"Note: {note}" for note in journal.notes]
    lines += [f"The view is in {path}."] * (path is not None)
    show("\n\n".join(filter(None, [str(result), "\n".join(map(printable, lines))])))


def _draw(
    result: "Projection", data: "Labelled", path: Path, backend: str, journal: "Journal"
) -> None:
    """Write the view beside Fisher's, or alone if LDA cannot be fitted."""
    from gpudisc.cli.failures import explanation
    from gpudisc.errors import InputError
    from gpudisc.projection.search.pursuit import fisher_view
    from gpudisc.report.plots.projections import write_views

    views = [result]
    with journal.step("plot"):
        try:
            if result.index != "fisher":
                views.append(fisher_view(data, min(2, len(result.components)), backend))
        except InputError as error:
            journal.note(f"Fisher's view is left out. {explanation(error)}")
        write_views(views, path)
