"""Leave-one-out posteriors in closed form (Ripley, Pattern Recognition and Neural Networks, 1996).

Taking row x out of its class c, of n rows, moves that class's mean and takes a·uu′ from the
scatter, where u = x − mean and a = n / (n − 1). The Sherman–Morrison formula then gives every new
distance from the old ones. Arrays here are (classes, rows), so that arithmetic runs along rows.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gpudisc.backends.shared.dense import Linear
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import Array, namespace, to_device_of
from gpudisc.inputs.sources import Batch, Data
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import LinearModel
from gpudisc.models.options import Options
from gpudisc.models.scoring import scorer_cells, scoring_function

Update: TypeAlias = Callable[[Array, Array, Array], Array]
"""Changes the distances in place, given each row's class and that entry's flat index.

Returns the share of the scatter along u that is left.
"""

_NOTHING_LEFT = 1e-9


def check_closed_form(options: Options) -> None:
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
    update = _linear(model, lost) if isinstance(model, LinearModel) else _quadratic(model, lost)
    k, place = len(model.classes), {label: c for c, label in enumerate(model.classes.tolist())}
    offsets = model.distances.offsets
    softmax = Linear(np.zeros(k), -np.eye(k) / 2, offsets)  # of offsets − distances / 2
    result = namespace(data.features.matrix).empty((data.features.rows, k))

    def fill(first: int, batch: Batch) -> None:
        design, double = batch.design.under(model.schema), np.dtype(np.float64)
        distances = scoring_function(design, model.distances, "raw", backend, double)
        finish = scoring_function(design, softmax, "proba", backend, double)
        places = to_device_of(
            result, np.array([place[label] for label in batch.labels.classes.tolist()])
        )
        codes = to_device_of(result, batch.labels.codes)

        def posteriors(block: Array, rows: slice) -> Array:
            xp = namespace(block)
            table, own = xp.ascontiguousarray(distances(block).T), places.take(codes[rows])
            left = update(table, own, own * len(own) + xp.arange(len(own)))
            if left.min() <= _NOTHING_LEFT:
                raise InputError(
                    f"Row {first + rows.start + int(left.argmin())} cannot be left out: without it "
                    "the covariance is singular, as when it alone has some level, varies in some "
                    "column or is far out in one. Drop that row or column, or merge rare levels."
                )
            return finish(table.T)

        design.fill(result[first:], posteriors, 2 * k, scorer_cells(model.distances))

    for slab, batch in data.batches():
        fill(slab.start, batch)
    return result


def _linear(model: LinearModel, lost: int) -> Update:
    divisor = model.counts.sum() - lost * len(model.counts)
    whitened = (model.means - model.scorer.centre) @ model.whitener.T
    between = np.array([((whitened - mean) ** 2).sum(axis=1) for mean in whitened])
    tables = model.counts / (model.counts - 1), between

    def update(distances: Array, own: Array, at: Array) -> Array:
        ratio, apart = (to_device_of(distances, table) for table in tables)
        a, near = ratio.take(own), distances.take(at)
        stretched = a * near
        left = (1 - stretched * (1 / divisor)).clip(_NOTHING_LEFT)
        gain = a / left
        rise = distances + near
        rise -= apart.take(own, axis=1)  # twice the whitened product of u and x − mean[k]
        rise *= rise
        rise *= gain * (0.25 / divisor)
        distances += rise
        distances.ravel()[at] = stretched * gain
        distances *= (divisor - 1) / divisor
        return left

    return update


def _quadratic(model: GaussianModel, lost: int) -> Update:
    divisor, a = model.counts - lost, model.counts / (model.counts - 1)
    shrunk = (divisor - 1) / divisor
    tables = a / divisor, a * a * shrunk, model.schema.width * np.log(shrunk)

    def update(distances: Array, own: Array, at: Array) -> Array:
        taken, stretch, rescaled = (to_device_of(distances, table).take(own) for table in tables)
        near = distances.take(at)
        left = (1 - taken * near).clip(_NOTHING_LEFT)
        determinant = namespace(left).log(left) - rescaled  # the change in its logarithm
        distances.ravel()[at] = stretch * near / left + determinant
        return left

    return update
