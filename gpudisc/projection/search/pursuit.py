"""From labelled rows to a fitted projection."""

from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.sending import demands_gpu, minding_memory
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.errors import InputError, argument
from gpudisc.inputs.options import as_generator
from gpudisc.models.covariance import is_constant
from gpudisc.models.moments import ClassSums
from gpudisc.projection.indices.normal import NormalClasses
from gpudisc.projection.indices.pairwise import all_pairs, class_weights
from gpudisc.projection.options import GAUSSIAN, POOLED, SearchOptions
from gpudisc.projection.result import Projection
from gpudisc.projection.rows import ClassRows, LabelledRows
from gpudisc.projection.search.from_moments import fisher_axes, normal_axes
from gpudisc.projection.search.joint import JointIndex, descend
from gpudisc.projection.search.preparation import cluster, guesses, whitening
from gpudisc.projection.search.sphere import LEADERS, PERTURBATIONS
from gpudisc.projection.search.stepwise import ProjectionIndex, one_by_one, search_rows

VIEW_ROWS = 3000  # more points than these only hide one another
ROUNDS = 10  # a typical search takes this many times the work of its first round on all the rows


def pursue(
    data: LabelledRows, options: SearchOptions, rng: Any = 0, backend: str = "auto"
) -> Projection:
    """The components that are best by `options.index`."""
    generator, width = as_generator(rng), data.schema.width
    options.check_classes(data.labels.classes)
    if options.n_components > width:
        raise InputError(
            f"{options.n_components:,} components are asked for, but {argument('X')} has {width:,} "
            "feature(s). Ask for no more components than features."
        )
    # Host rows that a search will send are summed on the host, so that they cross only once.
    sent = demands_gpu(backend) and options.index not in GAUSSIAN
    sent = sent and not options.centres(np.diff(data.bounds))
    moments = data.moments(options.index in POOLED, "auto" if sent else backend)
    with one_blas_thread(), minding_memory(backend):
        if options.index in GAUSSIAN:
            found = normal_axes(moments, options.index, options.n_components, generator)
        else:
            found = _search(data, moments, options, generator, backend)
    return _result(data, moments, options.index, *found)


def fisher_view(data: LabelledRows, count: int, backend: str = "auto") -> Projection:
    """Fisher's axes to set beside a search's. Like LDA, it drops redundant columns and warns."""
    moments = data.moments(True, backend)
    return _result(data, moments, "fisher", *fisher_axes(moments, "fisher", count))


def _search(
    data: LabelledRows,
    moments: ClassSums,
    options: SearchOptions,
    rng: np.random.Generator,
    backend: str,
) -> tuple[np.ndarray, np.ndarray]:
    penalty, centres = options.penalties(moments.classes), options.centres(moments.sums.count)
    groups, normals = data.groups(), NormalClasses.of(moments.coded.sums)
    covariance = normals.within + normals.between
    varies = ~is_constant(np.sqrt(abs(covariance.diagonal())), abs(moments.means).max(axis=0))
    basis = whitening(groups, covariance * np.outer(varies, varies), rng)
    if options.n_components > len(basis):
        raise InputError(
            f"{options.n_components:,} components are asked for, but the rows of {argument('X')} "
            f"vary in only {len(basis):,} direction(s): the rest are constant or collinear. Ask "
            "for fewer, or give more columns."
        )
    starts = guesses(groups.sample(search_rows(groups), rng).placed(), normals, basis)
    # The backend is chosen by the work of one round, so that a small search awaits no compiler.
    work = len(groups.rows) * (len(groups.sizes) - 1) * max(LEADERS * PERTURBATIONS, 2 * len(basis))
    engine = choose(backend, "close_pairs", work, data.design.typical, ROUNDS)
    index = ProjectionIndex(
        options.index, float(options.resolution), class_weights(groups, penalty), engine
    )
    groups = cluster(groups, centres, basis, rng) if centres else groups.placed(engine)
    frame, values = one_by_one(index, groups, basis, starts, options.n_components, rng)
    if options.search == "stepwise":
        return frame @ basis, values
    pairs = all_pairs(groups, index.weights, rng)
    components = descend(pairs, frame, basis, index.name, index.width) @ basis
    leading = (components[: j + 1] for j in range(len(components)))
    return components, np.array(
        [JointIndex(pairs, a, index.name, index.width).value for a in leading]
    )


def _result(
    data: LabelledRows, moments: ClassSums, index: str, components: np.ndarray, values: np.ndarray
) -> Projection:
    normals = NormalClasses.of(moments.coded.sums)
    within = normals.within.diagonal()
    sd = np.sqrt(np.where(within > 0, within, normals.between.diagonal()))
    largest = abs(components * sd).argmax(axis=1, keepdims=True)
    signs = np.where(np.take_along_axis(components, largest, axis=1) < 0, -1, 1)
    components = np.ascontiguousarray(components * signs + 0.0)
    sample = data.sample(VIEW_ROWS)
    view = ClassRows(sample.rows @ components.T, sample.bounds)
    return Projection(
        index=index,
        classes=moments.classes,
        counts=moments.sums.count,
        features=data.schema.features,
        components=components,
        standardized=components * sd,
        index_values=values,
        _schema=data.schema,
        _view=view,
    )
