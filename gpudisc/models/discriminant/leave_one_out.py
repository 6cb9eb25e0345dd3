"""Leave-one-out posteriors in closed form (Ripley, Pattern Recognition and Neural Networks, 1996).

Taking row x out of its class c, of n rows, moves that class's mean and takes a·uu′ from the
scatter, where u = x − mean and a = n / (n − 1). The Sherman–Morrison formula then gives every new
distance from the old ones.

The fill of a gap needs no update, since beside its indicator it changes no posterior. But a row
may decide whether a level is merged or an indicator exists, and for each such row there is a refit.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from gpudisc.backends.shared.dense import Downdate, Linear
from gpudisc.errors import InputError, Message, listed, quietly
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.blocks import Design, total
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.sources import Batch, Data
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import LinearModel, fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.moments import ClassSums, batch_moments
from gpudisc.models.options import AS_GIVEN, Options
from gpudisc.models.scoring import scorer_cells, scoring_engine, scoring_function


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
    change = _linear(model, lost) if isinstance(model, LinearModel) else _quadratic(model, lost)
    result = namespace(data.features.matrix).empty((data.features.rows, len(model.classes)))
    refitted: set[int] = set()
    for slab, batch in data.batches():
        design, codes = batch.design.under(model.schema), batch.labels.codes
        if len(batch.labels.classes) < len(model.classes):
            place = {label: c for c, label in enumerate(model.classes.tolist())}
            places = np.array([place[label] for label in batch.labels.classes.tolist()], np.int32)
            codes = to_device_of(codes, places).take(codes)
        singular = _fill(result[slab], design, to_device_of(result, codes), model, change, backend)
        if singular and model.moments.treatment == AS_GIVEN:
            raise InputError(
                f"Row {slab.start + singular[0]} cannot be left out: without it "
                "the covariance is singular, as when it alone has some level, varies in some "
                "column or is far out in one. Drop that row or column, or merge rare levels."
            )
        refitted.update(slab.start + row for row in singular)
        refitted.update((slab.start + _at_edge_of_rarity(model.moments, batch)).tolist())
    if refitted:
        _refit(model, data, np.array(sorted(refitted)), result, backend)
    return result


def _fill(
    result: Array,
    design: Design,
    codes: Array,
    model: GaussianModel,
    change: Downdate,
    backend: str,
) -> list[int]:
    """Set the posteriors, and give the rows without which a covariance is singular."""
    scorer, k = model.distances, len(model.classes)
    leave_out = getattr(scoring_engine(design, scorer, backend), "leave_out", None)
    if leave_out is None:
        softmax = Linear(np.zeros(k), -change.scale / 2 * np.eye(k), scorer.offsets)
        function = partial(scoring_function, design, backend=backend, dtype=np.dtype(np.float64))
        distances, finish = function(scorer, "raw"), function(softmax, "proba")

    def posteriors(block: Array, rows: slice) -> list[int]:
        if leave_out is not None:
            singular = leave_out(block, codes[rows], scorer, change, result[rows])
        else:
            table, singular = updated(distances(block), codes[rows], change)
            result[rows] = finish(table)
        return (rows.start + singular).tolist()

    return design.fold_values(posteriors, 2 * k, scorer_cells(scorer))


def updated(distances: Array, codes: Array, change: Downdate) -> tuple[Array, np.ndarray]:
    """The (rows, K) distances after `change`, which it may overwrite, and the singular rows."""
    xp, here, (n, k) = namespace(distances), partial(to_device_of, distances), distances.shape
    own = codes.astype(np.intp)
    if change.apart is None:
        table, at = distances, xp.arange(0, n * k, k) + own
    else:  # as (K, rows), so that arithmetic runs along the rows
        table, at = xp.ascontiguousarray(distances.T), own * n + xp.arange(n)
    near, taken = table.take(at), here(change.taken).take(own)
    left = xp.maximum(1 - taken * near, change.least)
    moved = here(change.stretch).take(own) * near / left
    if change.apart is None:
        moved += xp.log(left) - here(change.rescaled).take(own)
    else:
        rise = table + near
        rise -= here(change.apart).take(own, axis=1)  # twice the whitened u′(x − mean[k])
        rise *= rise
        rise *= taken / (4 * left)
        table += rise
    table.ravel()[at] = moved
    singular = to_host(xp.flatnonzero(left <= change.least))
    return table if change.apart is None else table.T, singular


def _at_edge_of_rarity(moments: ClassSums, batch: Batch) -> np.ndarray:
    """The rows that have a level which would be rare without them."""
    found, rare = [np.empty(0, int)], moments.treatment.rare
    if rare and (edge := {key for key, rows in moments.level_rows.items() if rows == rare}):
        for name, column in zip(moments.schema.column_names, batch.design.columns, strict=True):
            if isinstance(column, Labels):
                is_edge = np.array([(name, level) in edge for level in column.classes.tolist()])
                found.append(np.flatnonzero(is_edge[column.codes]))
    return np.concatenate(found)


def _refit(
    model: GaussianModel, data: Data, chosen: np.ndarray, result: Array, backend: str
) -> None:
    """Set the rows of `result` with those rising numbers from fits to the others, in one pass."""
    is_linear, treatment = isinstance(model, LinearModel), model.moments.treatment
    options = Options(model.priors, covariance=model.parameters["covariance"])

    def moments_of(batch: Batch, kept: Array) -> ClassSums | None:
        counted = replace(batch, counts=kept.astype(float, copy=False))
        return batch_moments(counted, is_linear, backend, None, treatment)

    rest, parts = None, []
    for slab, batch in data.batches():
        rows = chosen[(chosen >= slab.start) & (chosen < slab.stop)] - slab.start
        kept, codes = namespace(result).ones(batch.design.rows), batch.labels.codes
        kept[to_device_of(kept, rows)] = 0
        rest = total([rest, moments_of(batch, kept)])
        if len(rows):
            labels = Labels(batch.labels.classes, to_host(codes[to_device_of(codes, rows)]))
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


def _linear(model: LinearModel, lost: int) -> Downdate:
    divisor, a = model.counts.sum() - lost * len(model.counts), model.counts / (model.counts - 1)
    whitened = (model.means - model.scorer.centre) @ model.whitener.T
    between = np.array([((whitened - mean) ** 2).sum(axis=1) for mean in whitened])
    return Downdate(a / divisor, a * a, 0 * a, between, scale=(divisor - 1) / divisor)


def _quadratic(model: GaussianModel, lost: int) -> Downdate:
    divisor, a = model.counts - lost, model.counts / (model.counts - 1)
    shrunk = (divisor - 1) / divisor
    return Downdate(a / divisor, a * a * shrunk, model.schema.width * np.log(shrunk))
