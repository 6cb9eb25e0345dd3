"""The job of `project`: the directions that separate a table's classes, and a picture of them."""

from dataclasses import dataclass, replace
from pathlib import Path

from gpudisc.errors import InputError, keyword
from gpudisc.projection.options import SearchOptions
from gpudisc.projection.result import Projection
from gpudisc.projection.rows import LabelledRows
from gpudisc.projection.search.pursuit import fisher_view, pursue
from gpudisc.tables.table import Table
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import JobOptions
from gpudisc.workflows.roles import Roles, check_class_count


@dataclass(frozen=True, kw_only=True)
class ProjectOptions(JobOptions):
    index: str = "overlap"
    components: int | None = None  # by default two, or one if there is only one feature
    resolution: float = 0.5
    search: str = "stepwise"
    prototypes: int | None = None


def project(
    table: Table, options: ProjectOptions, journal: Journal, plot: Path | None = None
) -> Projection:
    """Search for the projection. With `plot`, draw it beside Fisher's, if LDA can be fitted."""
    index, method, backend = options.index.lower(), options.search.lower(), options.backend
    search = SearchOptions(
        index, options.components or 2, options.resolution, None, method, options.prototypes
    )
    if len(options.features) > 1:
        raise InputError(f"project finds one view. Give one list of {keyword('features')}.")
    roles = Roles.assign(table, options).with_features(options, journal)
    rows = roles.dataset(roles.read(roles.request(), backend, journal))
    check_class_count(rows.labels, roles.target)
    data = LabelledRows(rows.design(roles.feature_sets[0]), rows.labels)
    if options.components is None and data.schema.width == 1:
        search = replace(search, n_components=1)
    with journal.step("search"):
        result = pursue(data, search, options.seed, backend)
    if plot is not None:
        from gpudisc.report.plots.projections import write_views

        views = [result]
        with journal.step("plot"):
            try:
                if result.index != "fisher":
                    views.append(fisher_view(data, min(2, len(result.components)), backend))
            except InputError as error:
                journal.note(f"Fisher's view is left out. {journal.text(error)}")
            write_views(views, plot)
    return result
