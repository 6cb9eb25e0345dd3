"""Leave-one-out posteriors in closed form (Ripley, Pattern Recognition and Neural Networks, 1996).

Taking row x out of its class c, of n rows, moves that class's mean and takes a·uu′ from the
scatter, where u = x − mean and a = n / (n − 1). The Sherman–Morrison formula then gives every new
distance from the old ones. Arrays here are (classes, rows), so that sums over classes vectorise.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import Array, beside, namespace
from gpudisc.inputs.batches import Data
from gpudisc.models.gaussian import GaussianModel
from gpudisc.models.linear import LinearModel
from gpudisc.models.options import Options
from gpudisc.models.scoring import scorer_cells, scoring_function

_NOTHING_LEFT = 1e-9  # of the variance along u, once the row is out


def check_options(options: Options) -> None:
    for name in "shrinkage", "pooling":
        if getattr(options, name):
            raise InputError(
                f"leave_one_out has no closed form with {name}. Set {name}=0, or use "
                "scikit-learn's cross_val_predict."
            )


def leave_one_out(model: GaussianModel, data: Data, lost: int, backend: str) -> Array:
    """Each row's posteriors from the other rows. `model` is the fit to all of `data`."""
    fewest = 2 if isinstance(model, LinearModel) else model.schema.width + 2
    if (small := model.counts < fewest).any():
        raise InputError(
            f"leave_one_out needs {fewest:,} rows in each class, and there are fewer in "
            f"{listed(model.classes[small].tolist())}. Give more rows, or merge classes."
        )
    scores = _linear(model, lost) if isinstance(model, LinearModel) else _quadratic(model, lost)
    k, place = len(model.classes), {label: c for c, label in enumerate(model.classes.tolist())}
    result = namespace(data.features.matrix).empty((data.features.rows, k))
    for slab, batch in data.batches():
        design = batch.design.under(model.schema)
        distances = scoring_function(design, model.distances, "raw", backend, np.dtype(float))
        places = beside(np.array([place[label] for label in batch.labels.classes.tolist()]), result)
        codes = beside(batch.labels.codes, result)
        design.fill(
            result[slab],
            partial(_posteriors, distances, scores, places, codes, slab.start),
            4 * k,
            scorer_cells(model.distances),
        )
    return result


def _posteriors(
    distances: Callable,
    scores: Callable,
    places: Array,
    codes: Array,
    first: int,
    block: Array,
    rows: slice,
) -> Array:
    xp = namespace(block)
    old, own = xp.ascontiguousarray(distances(block).T), places.take(codes[rows])
    at = own * len(own) + xp.arange(len(own))
    new, left = scores(old, own, at)
    if left.min() < _NOTHING_LEFT:
        raise InputError(
            f"Row {first + rows.start + int(left.argmin())} cannot be left out: without it the "
            "covariance is singular, as when it alone has some level or varies in some "
            "column. Drop that row or column, or merge rare levels."
        )
    new -= new.max(axis=0)
    xp.exp(new, out=new)
    new /= new.sum(axis=0)
    return new.T


def _linear(model: LinearModel, lost: int) -> Callable:
    divisor = model.counts.sum() - lost * len(model.counts)
    whitened = (model.means - model.scorer.centre) @ model.whitener.T
    between = np.array([((whitened - mean) ** 2).sum(axis=1) for mean in whitened])
    tables = model.counts / (model.counts - 1), between, np.log(model.priors)

    def scores(old: Array, own: Array, at: Array) -> tuple[Array, Array]:
        ratio, apart, log_priors = (beside(table, old) for table in tables)
        a, near = ratio.take(own), old.take(at)
        left = 1 - a * near / divisor
        gain = a / left.clip(_NOTHING_LEFT / 2)
        new = old + near
        new -= apart.take(own, axis=1)  # twice the whitened product of u and x − mean[k]
        new *= new
        new *= gain / (4 * divisor)
        new += old
        new.ravel()[at] = a * near * gain
        new *= -0.5 * (divisor - 1) / divisor
        new += log_priors[:, None]
        return new, left

    return scores


def _quadratic(model: GaussianModel, lost: int) -> Callable:
    divisor, a = model.counts - lost, model.counts / (model.counts - 1)
    shrunk, offsets = (divisor - 1) / divisor, model.scorer.offsets
    tables = a / divisor, a * a * shrunk, offsets + model.schema.width * np.log(shrunk) / 2, offsets

    def scores(old: Array, own: Array, at: Array) -> tuple[Array, Array]:
        taken, stretch, level, others = (beside(table, old) for table in tables)
        near = old.take(at)
        left = 1 - taken.take(own) * near
        safe = left.clip(_NOTHING_LEFT / 2)
        new = others[:, None] - old / 2
        new.ravel()[at] = (
            level.take(own) - (namespace(old).log(safe) + stretch.take(own) * near / safe) / 2
        )
        return new, left

    return scores
