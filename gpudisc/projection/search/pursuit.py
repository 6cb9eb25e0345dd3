"""From labelled rows to a fitted projection."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import to_host
from gpudisc.inputs.options import as_generator
from gpudisc.models.covariance import is_constant
from gpudisc.models.moments import ClassMoments
from gpudisc.projection.indices.normal import Normals
from gpudisc.projection.indices.pairwise import all_pairs, class_weights
from gpudisc.projection.options import GAUSSIAN, POOLED, Options
from gpudisc.projection.result import Projection
from gpudisc.projection.rows import Groups, Labelled
from gpudisc.projection.search.from_moments import fisher_axes, normal_axes
from gpudisc.projection.search.joint import Joint, descend
from gpudisc.projection.search.preparation import cluster, guesses, whitening
from gpudisc.projection.search.sphere import LEADERS, PERTURBATIONS
from gpudisc.projection.search.stepwise import Index, one_by_one, search_rows

VIEW_ROWS = 3000  # more points than these only hide one another


def pursue(data: Labelled, options: Options, rng: Any = 0, backend: str = "auto") -> Projection:
    """The components that are best by `options.index`."""
    generator, width = as_generator(rng), data.schema.width
    options.check_classes(data.labels.classes)
    if options.n_components > width:
        raise InputError(
            f"{options.n_components:,} components are asked for, but X has {width:,} feature(s). "
            "Ask for no more components than features."
        )
    moments = data.moments(options.index in POOLED, backend)
    with one_blas_thread():
        if options.index in GAUSSIAN:
            found = normal_axes(moments, options.index, options.n_components, generator)
        else:
            found = _search(data, moments, options, generator, backend)
    return _result(data, moments, options.index, *found)


def fisher_view(data: Labelled, count: int, backend: str = "auto") -> Projection:
    """Fisher's axes to set beside a search's. Like LDA, it drops redundant columns and warns."""
    moments = data.moments(True, backend)
    return _result(data, moments, "fisher", *fisher_axes(moments, "fisher", count))


def _search(
    data: Labelled, moments: ClassMoments, options: Options, rng: np.random.Generator, backend: str
) -> tuple[np.ndarray, np.ndarray]:
    penalty, centres = options.penalties(moments.classes), options.centres(moments.counts)
    groups, normals = data.groups(), Normals.of(moments.final.sums)
    groups = replace(groups, rows=to_host(groups.rows))
    basis = _whitened_basis(groups, moments, options.n_components, rng)
    starts = guesses(groups.sample(search_rows(groups), rng), normals, basis)
    # The backend is chosen by the work of one round, so that a small search awaits no compiler.
    work = len(groups.rows) * (len(groups.sizes) - 1) * max(LEADERS * PERTURBATIONS, 2 * len(basis))
    engine = choose(backend, "close_pairs", work, data.design.typical)
    index = Index(options.index, float(options.resolution), class_weights(groups, penalty), engine)
    if centres:
        groups = cluster(groups, centres, basis, rng)
    frame, values = one_by_one(index, groups, basis, starts, options.n_components, rng)
    if options.search == "stepwise":
        return frame @ basis, values
    pairs = all_pairs(groups, index.weights, rng)
    components = descend(pairs, frame, basis, index.name, index.width) @ basis
    leading = (components[: j + 1] for j in range(len(components)))
    return components, np.array([Joint(pairs, a, index.name, index.width).value for a in leading])


def _whitened_basis(
    groups: Groups, moments: ClassMoments, count: int, rng: np.random.Generator
) -> np.ndarray:
    normals = Normals.of(moments.final.sums)
    covariance = normals.within + normals.between
    varies = ~is_constant(np.sqrt(abs(covariance.diagonal())), abs(moments.means).max(axis=0))
    basis = whitening(groups, covariance * np.outer(varies, varies), rng)
    if count > len(basis):
        raise InputError(
            f"{count:,} components are asked for, but the rows of X vary in only {len(basis):,} "
            "direction(s): the rest are constant or collinear. Ask for fewer, or give more columns."
        )
    return basis


def _result(
    data: Labelled, moments: ClassMoments, index: str, components: np.ndarray, values: np.ndarray
) -> Projection:
    normals = Normals.of(moments.final.sums)
    within = normals.within.diagonal()
    sd = np.sqrt(np.where(within > 0, within, normals.between.diagonal()))
    largest = abs(components * sd).argmax(axis=1, keepdims=True)
    signs = np.where(np.take_along_axis(components, largest, axis=1) < 0, -1, 1)
    components = np.ascontiguousarray(components * signs + 0.0)
    sample = data.sample(VIEW_ROWS)
    view = Groups(sample.rows @ components.T, sample.bounds)
    described = index, moments.classes, moments.counts, data.schema.features
    return Projection(*described, components, components * sd, values, data.schema, view)
