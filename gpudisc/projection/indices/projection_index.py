"""A projection index of given directions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.choice import choose
from gpudisc.backends.sending import minding_memory
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import as_array, refuse_rows, to_host
from gpudisc.inputs.blocks import as_floats
from gpudisc.inputs.cards import on_data_card
from gpudisc.models.mahalanobis import axis_names
from gpudisc.projection.indices.normal import NormalClasses
from gpudisc.projection.indices.pairwise import class_weights
from gpudisc.projection.options import GAUSSIAN, POOLED, IndexName, SearchOptions
from gpudisc.projection.rows import LabelledRows
from gpudisc.projection.search.sphere import unit
from gpudisc.projection.search.stepwise import ProjectionIndex


@on_data_card
def projection_index(
    X: ArrayLike,
    y: ArrayLike,
    directions: ArrayLike,
    index: IndexName = "overlap",
    resolution: float = 0.5,
    backend: str = "auto",
) -> np.ndarray:
    """How well each row of `directions`, scaled to unit length, tells the classes apart.

    X is taken in the units given, and so is the `resolution` L. With D the differences between
    the projections of rows of different classes, these are least for the best direction:

    collision   the share of pairs with |D| ≤ L
    overlap     the mean of (L − |D|)₊ / L²: the integral of the product of two box densities
    repulsion   the mean of L² / (L² + D²)
    range, ball overlap and collision for tuples of one row from every class

    These are greatest for it, and all but the first take two classes:

    fisher, sammon   the variance between the classes over that within them
    t                the gap between the means over the standard deviation
    median, huber    the gap between the medians over the MAD of all rows, or within the classes
    mahalanobis, kullback, bhattacharyya   that distance between two fitted normal laws

    0/0 is 0, and a positive number over 0 is infinite. See Aivazyan, Buchstaber, Enyukov and
    Meshalkin (1989), section 19.4, and Huber, "Projection pursuit" (1985).

    Parameters
    ----------
    X : array-like or table of shape (n, columns)
        The features: an array, or a pandas, polars or Arrow table.
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    directions : array-like of shape (m, d) or (d,)
        The directions to score. Those of a frame or series are matched to the features by name.
    index : str, default="overlap"
        One of "collision", "overlap", "repulsion", "range", "ball", "fisher",
        "sammon", "t", "median", "huber", "mahalanobis", "kullback" or "bhattacharyya".
    resolution : float, default=0.5
        The gap L under which two rows collide, in the units of X.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    ndarray of shape (m,)
        The index of each direction.

    Examples
    --------
    >>> X, y = [[0, 0], [1, 0], [2, 0], [2, 0], [4, 0], [6, 0]], [1, 1, 1, 2, 2, 2]
    >>> projection_index(X, y, [[1, 0], [0, 1]], "collision", resolution=2).round(4).tolist()
    [0.4444, 1.0]
    """
    options = SearchOptions(index, resolution=resolution)
    data = LabelledRows.read(X, y)
    options.check_classes(data.labels.classes)
    directions = _as_directions(directions, data.schema.features)
    if index in GAUSSIAN:
        return NormalClasses.of(data.moments(index in POOLED, backend).coded.sums).index(
            index, directions
        )
    groups = data.groups()
    engine = choose(backend, "close_pairs", len(groups.rows) * len(directions), groups.rows)
    measure = ProjectionIndex(index, float(resolution), class_weights(groups), engine)
    with one_blas_thread(), minding_memory(backend):
        return measure.of_rows(groups.placed(engine), np.random.default_rng(0))(directions)


def _as_directions(value: Any, features: list[str]) -> np.ndarray:
    names, width = axis_names(value), len(features)
    directions = np.atleast_2d(to_host(as_array(value, "directions")))
    if directions.ndim != 2 or directions.shape[1] != width or not directions.size:
        raise InputError(
            f"directions has shape {directions.shape}, and X has {width:,} feature(s). "
            "Give a row for each direction, with a number for each feature."
        )
    if len(set(names)) == width and set(names) == set(features):
        directions = directions[:, [names.index(name) for name in features]]
    if directions.dtype.kind not in "biufO":
        raise InputError(f"directions is an array of {directions.dtype}. Give real numbers.")
    directions = as_floats(directions, "directions")
    refuse_rows(~np.isfinite(directions), "directions", "NaN or infinite", "Give finite numbers.")
    for row in np.flatnonzero(~directions.any(axis=1))[:1]:
        raise InputError(f"Row {row} of directions is zero. Give it a non-zero entry, or drop it.")
    return unit(directions)
