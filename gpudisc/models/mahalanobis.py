"""Mahalanobis distances to given means."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.shared.dense import Quadratic
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import Array, as_array, is_a, is_dask, to_host
from gpudisc.inputs.blocks import BLOCK_CELLS, as_floats
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.features import as_features
from gpudisc.inputs.frames import is_frame
from gpudisc.inputs.schema import Schema
from gpudisc.models.covariance import collinear, correlation, inverse_factor, whiten
from gpudisc.models.scoring import score_rows
from gpudisc.threads import spans


@on_data_card
def mahalanobis(
    X: ArrayLike, means: ArrayLike, covariances: ArrayLike, *, backend: str = "auto"
) -> Array:
    """The squared distance (x − m)′ S⁻¹ (x − m) from each row to each mean (Mahalanobis, 1936).

    The columns of X must be numbers. They go by position, unless X, the means or the covariances
    are frames or series that bear the same names.

    Parameters
    ----------
    X : array-like or table of shape (n, columns)
        The features: an array, or a pandas, polars or Arrow table.
    means : array-like of shape (K, d) or (d,)
        The points to measure from.
    covariances : array-like of shape (d, d) or (K, d, d)
        One shared covariance, or one for each mean. Each must have full rank.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    ndarray of shape (n, K)

    Examples
    --------
    >>> mahalanobis([[2.0, 3.0]], [[0, 0], [2, 0]], [[4, 0], [0, 1]]).tolist()
    [[10.0, 9.0]]
    """
    if is_dask(X):
        from gpudisc.distributed.graphs import no_rows

        features = as_features(no_rows(X))
    else:
        features = as_features(X)
    if any(features.text):
        text = [
            name for name, flag in zip(features.names or (), features.text, strict=True) if flag
        ]
        raise InputError(
            f"X has text in {listed(text)}. Give numbers, or use LDA or QDA's mahalanobis."
        )
    columns = features.names or axis_names(means)
    centres = np.atleast_2d(_finite(means, "means", columns))
    matrices = _finite(covariances, "covariances", columns)
    k, d = len(centres), len(features.text)
    if centres.shape != (k, d) or k == 0:
        raise InputError(f"means has shape {centres.shape}. For this X give (K, {d}).")
    if matrices.shape not in ((d, d), (1, d, d), (k, d, d)):
        raise InputError(
            f"covariances has shape {matrices.shape}. Give ({d}, {d}), or ({k}, {d}, {d})."
        )
    schema, stack = Schema(None, (None,) * d), matrices.reshape(-1, d, d)
    factors = np.empty(stack.shape)
    for part in spans(len(stack), max(1, BLOCK_CELLS // d**2)):
        if (found := _factors(stack[part])) is None:
            c = next(c for c in range(part.start, part.stop) if _factors(stack[c]) is None)
            _refuse(stack[c], f"covariances[{c}]" if matrices.ndim == 3 else "covariances", schema)
        factors[part] = found
    return score_rows(X, schema, Quadratic(centres, factors, np.zeros(k)), "raw", backend=backend)


def axis_names(value: Any) -> tuple[str, ...]:
    """The names along the last axis of a frame or a pandas series."""
    if is_frame(value):
        return tuple(map(str, getattr(value, "column_names", value.columns)))
    return tuple(map(str, value.index)) if is_a(value, "pandas", "Series") else ()


def _finite(value: Any, name: str, columns: tuple[str, ...]) -> np.ndarray:
    array = to_host(as_array(value, name))
    labels = axis_names(value)
    if columns and labels != columns and sorted(labels) == sorted(columns):
        order = [labels.index(column) for column in columns]
        array = array[..., order]
        array = array[order] if name == "covariances" and len(array) == len(order) else array
    if array.dtype.kind not in "biufO" or not np.isfinite(array := as_floats(array, name)).all():
        raise InputError(f"{name} holds a NaN, an infinity or no real number. Give finite numbers.")
    return np.ascontiguousarray(array)


def _factors(covariances: np.ndarray) -> np.ndarray | None:
    """The inverse of each Cholesky factor, or None if any matrix is no covariance of full rank."""
    variances = covariances.diagonal(axis1=-2, axis2=-1)
    if variances.min() <= 0:
        return None
    sd = np.sqrt(variances)
    correlations = correlation(covariances, sd)
    factors = inverse_factor(correlations) if _is_symmetric(correlations) else None
    return None if factors is None else factors / sd[..., None, :]


def _is_symmetric(correlations: np.ndarray) -> bool:
    return bool((correlations - correlations.mT).max() <= 1e-6)


def _refuse(covariance: np.ndarray, name: str, schema: Schema) -> NoReturn:
    columns = np.flatnonzero(covariance.diagonal() <= 0)
    if len(columns) == 0:
        correlations = correlation(covariance, np.sqrt(covariance.diagonal()))
        if not _is_symmetric(correlations):
            raise InputError(f"{name} is not symmetric. Give a covariance matrix, not its factor.")
        columns = collinear(whiten(correlations))
    raise InputError(
        f"{name} is singular or not positive definite, in {schema.describe(columns)}. "
        "Drop what is constant or collinear, or shrink the matrix toward its diagonal."
    )
