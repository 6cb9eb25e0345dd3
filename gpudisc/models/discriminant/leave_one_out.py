"""Leave-one-out posteriors in closed form (Ripley, Pattern Recognition and Neural Networks, 1996).

Taking row x out of its class c, of n rows, moves that class's mean and takes a·uu′ from the
scatter, where u = x − mean and a = n / (n − 1). The Sherman–Morrison formula then gives every new
distance from the old ones. Arrays here are (classes, rows), so that arithmetic runs along rows.

The fill of a gap needs no update, since beside its indicator it changes no posterior. But a row
may decide whether a level is merged or an indicator exists, and for each such row there is a refit.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from gpudisc.backends.shared.dense import Linear
from gpudisc.errors import InputError, Message, listed, quietly
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.blocks import total
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.sources import Batch, Data
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import LinearModel, fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.moments import ClassSums, batch_moments
from gpudisc.models.options import AS_GIVEN, Options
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
                "cross_validate."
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

    refitted = _at_edge_of_rarity(model.moments, data)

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
            if model.moments.treatment != AS_GIVEN:
                refitted[first:][rows] |= to_host(left <= _NOTHING_LEFT)
            elif left.min() <= _NOTHING_LEFT:
                raise InputError(
                    f"Row {first + rows.start + int(left.argmin())} cannot be left out: without it "
                    "the covariance is singular, as when it alone has some level, varies in some "
                    "column or is far out in one. Drop that row or column, or merge rare levels."
                )
            return finish(table.T)

        design.fill(result[first:], posteriors, 2 * k, scorer_cells(model.distances))

    for slab, batch in data.batches():
        fill(slab.start, batch)
    if refitted.any():
        _refit(model, data, refitted, result, backend)
    return result


def _at_edge_of_rarity(moments: ClassSums, data: Data) -> np.ndarray:
    """Which rows have a level that would be rare without them."""
    found, rare = np.zeros(data.features.rows, bool), moments.treatment.rare
    if rare and (edge := {key for key, rows in moments.level_rows.items() if rows == rare}):
        for slab, batch in data.batches():
            for name, column in zip(moments.schema.column_names, batch.design.columns, strict=True):
                if isinstance(column, Labels):
                    levels = column.classes.tolist()
                    found[slab] |= np.array([(name, v) in edge for v in levels])[column.codes]
    return found


def _refit(
    model: GaussianModel, data: Data, chosen: np.ndarray, result: Array, backend: str
) -> None:
    """Set each `chosen` row of `result` from a fit to the other rows, after one more pass."""
    is_linear, treatment = isinstance(model, LinearModel), model.moments.treatment
    options = Options(model.priors, covariance=model.parameters["covariance"])

    def moments_of(batch: Batch, kept: np.ndarray) -> ClassSums | None:
        counted = replace(batch, counts=kept.astype(float))
        return batch_moments(counted, is_linear, backend, None, treatment)

    rest, parts = None, []
    for slab, batch in data.batches():
        rest = total([rest, moments_of(batch, ~chosen[slab])])
        if len(rows := np.flatnonzero(chosen[slab])):
            labels = Labels(batch.labels.classes, to_host(batch.labels.codes)[rows])
            parts.append((slab.start + rows, Batch(batch.design.take(rows), labels, None, None)))
    for numbers, part in parts:
        for place, row in enumerate(numbers.tolist()):
            moments = total([rest, *(moments_of(batch, rows != row) for rows, batch in parts)])
            try:
                with quietly():  # the fit to all rows has warned
                    fitted = (fit_lda if is_linear else fit_qda)(moments, options).lenient
            except InputError as error:
                raise InputError(
                    f"Row {row} cannot be left out. Without it, {Message(error).template}"
                ) from None
            design = part.design.under(fitted.schema)
            score = scoring_function(design, fitted.distances, "proba", backend, np.dtype(float))
            result[row] = score(design.block(slice(place, place + 1)))[0]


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
