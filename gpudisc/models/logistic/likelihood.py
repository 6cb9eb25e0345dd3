"""The logistic loss of a source's rows: every pass that a fit makes over them."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.dense import Linear, LogisticSums, Moments, logistic_terms
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.blocks import BLOCK_CELLS, Design
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import Batch, BatchSource
from gpudisc.inputs.stretches import rows_where
from gpudisc.models.logistic.standardization import Standardization
from gpudisc.models.moments import ClassSums
from gpudisc.threads import parallel_map, spans

PICKED_ROWS = 2**12  # of the starting sample, in a task
SENT_CELLS = 2**24  # made on the host at a time, on their way to a GPU
PERFECT = 18.0  # a row is predicted perfectly once its own class has these log-odds
MOVING = 0.1  # under separation a Newton step adds about 1 to the nearest separated row's log-odds


@dataclass
class Likelihood:
    """The loss with ½ Σ penalty × coefficient², as a function of standardized coefficients."""

    source: BatchSource
    moments: ClassSums
    penalty: np.ndarray
    backend: str
    passes: int = 0  # the calls of `sums` so far
    kept: Batch | None = None  # all the rows, with the model's features

    def keep(self, send: Callable[[Any], Any]) -> None:
        """Make the features once, and keep them where `send` puts them for the later passes."""
        columns = zip(*self._fold(_sent, send), strict=True)
        block, codes, *weights = map(_joined, columns)
        design = Design(Schema(None, (None,) * block.shape[1]), len(block), block, [])
        self.kept = Batch(design, Labels(np.arange(2), codes), *weights)

    def _fold(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """One pass. Dask pickles the function, so it is given only what it needs."""
        if self.kept is not None:
            with suppress(NotFinite):  # which the source will meet again, and explain
                return function(self.kept, *arguments)
        layout = self.moments.coded.schema, self.moments.classes.tolist()
        return self.source.fold(partial(_on_batch, *layout, function, arguments))

    def sums(
        self, scale: Standardization, point: np.ndarray, sandwich: float | None = None
    ) -> LogisticSums:
        """The loss, gradient and Hessian; or a sandwich's sums, for weights in that unit."""
        self.passes += 1
        kept = scale.kept if 2 * len(scale.kept) < len(scale.centre) else None
        sums = self._fold(_sums, scale.scorer(point), kept, sandwich, self.backend)
        if sums is None:
            raise InputError("A second pass found no rows. Give batches that can be read again.")
        sums = scale.rescaled(sums)
        return sums if sandwich else penalised(sums, point, self.penalty)

    def gradient(self, scale: Standardization, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient alone, for rows on the host."""
        sums, pull = self._fold(_gradient, scale.scorer(point)), self.penalty * point
        return sums[0] + pull @ point / 2, scale.gradient(sums[1:]) + pull

    def undecided(self, model: Linear, step: Linear) -> Moments | None:
        """The moments of the rows that are not predicted perfectly, nor moved there by `step`."""
        return self._fold(_undecided, model, step, self.backend)

    def sample(self, strides: np.ndarray) -> list[Array]:
        """The features, codes and weights of about one row in every `strides[k]` of class k.

        Features that are on this machine's GPU stay there. All else is on the host.
        """
        parts = self._fold(_sample, strides, getattr(self.source, "remote", False)) or []
        return [_joined(column) for column in zip(*parts, strict=True)]


def _joined(parts: Sequence[Array]) -> Array:
    return (
        parts[0] if len(parts) == 1 or parts[0] is None else namespace(parts[0]).concatenate(parts)
    )


def penalised(sums: LogisticSums, point: np.ndarray, penalty: np.ndarray) -> LogisticSums:
    if not penalty.any():
        return sums
    return sums + LogisticSums(float(penalty @ point**2) / 2, penalty * point, np.diag(penalty))


def _on_batch(
    schema: Schema, classes: list[Any], function: Callable[..., Any], arguments: Any, batch: Batch
) -> Any:
    """Call `function` on the batch with the model's features, and code 1 for its second class."""
    seen, codes = batch.labels.classes.tolist(), batch.labels.codes
    if seen != classes:
        second = seen.index(classes[1]) if classes[1] in seen else len(seen)
        codes = (codes == second).view(np.uint8)
    # A class that the moments lack occurs only in rows of weight zero.
    design = batch.under(schema)
    return function(replace(batch, design=design, labels=Labels(np.arange(2), codes)), *arguments)


def _sent(batch: Batch, send: Callable[[Any], Any]) -> list[list[Array]]:
    """Parts of the batch after `send`: each one's features, codes, sampling weights and counts."""
    design, d = batch.design, batch.design.schema.width

    def features(rows: slice) -> np.ndarray:
        block = np.empty((d, rows.stop - rows.start)).T

        def fill(part: slice) -> None:
            block[part] = design.block(slice(rows.start + part.start, rows.start + part.stop))

        parallel_map(fill, spans(len(block), max(64, BLOCK_CELLS // d)))
        return block

    columns = batch.labels.codes, batch.sample_weight, batch.counts
    if design.is_whole or on_device(design.matrix):
        return [list(map(send, (design.block(slice(0, design.rows)), *columns)))]
    return [
        [send(features(rows)), *(None if c is None else send(c[rows]) for c in columns)]
        for rows in spans(design.rows, max(64, SENT_CELLS // d))
    ]


def _sums(
    batch: Batch, model: Linear, kept: np.ndarray | None, sandwich: float | None, backend: str
) -> LogisticSums:
    design, weights, d = batch.design, batch.weights, batch.design.schema.width
    if sandwich and weights is not None:
        weights = weights / sandwich  # so that their squares neither overflow nor underflow
        if batch.counts is not None:  # each of a row's copies adds its own square
            weights /= to_device_of(weights, batch.counts).clip(1) ** 0.5
    if kept is not None:
        model = Linear(model.centre[kept], model.weights.take(kept, axis=1), model.offsets)
    engine = choose(backend, "logistic", design.rows * d, design.typical, d / 2)

    def sums(block: Array, rows: slice) -> LogisticSums:
        block = block if kept is None else block.take(to_device_of(block, kept), axis=1)
        own = None if weights is None else weights[rows]
        return engine.logistic(block, batch.labels.codes[rows], own, model, bool(sandwich))

    return (design.for_backend(engine).fold if kept is None else design.fold_blocks)(sums, d * d)


def _gradient(batch: Batch, model: Linear) -> np.ndarray:
    # Centring the sums is quicker than centring the rows, and exact enough for a start.
    codes, weights, slopes = to_host(batch.labels.codes), to_host(batch.weights), model.weights[0]
    offset = model.offsets[0] - slopes @ model.centre

    @np.errstate(all="ignore")
    def sums(block: Array, rows: slice) -> np.ndarray:
        x, w = block.astype(float, copy=False), None if weights is None else weights[rows]
        loss, residual, _ = logistic_terms(x @ slopes + offset, codes[rows], w)
        drift = residual.sum()
        return np.concatenate([[loss, drift], residual @ x - drift * model.centre])

    return batch.design.fold_blocks(sums, len(slopes))


def _undecided(batch: Batch, model: Linear, step: Linear, backend: str) -> Moments | None:
    design, weights, d = batch.design, batch.weights, batch.design.schema.width
    slopes, offsets = np.r_[model.weights, step.weights].T, np.r_[model.offsets, step.offsets]
    engine = choose(backend, "moments", design.rows * d, design.typical, d / 2)

    @np.errstate(all="ignore")
    def moments(block: Array, rows: slice) -> Moments | None:
        here = partial(to_device_of, block)
        odds = (block - here(model.centre)) @ here(slopes) + here(offsets)
        odds *= (2.0 * here(batch.labels.codes[rows]) - 1)[:, None]
        kept = (odds[:, 0] < PERFECT) & (odds[:, 1] < MOVING)
        block = block[kept if weights is None else kept & (here(weights[rows]) > 0)]
        one_class = namespace(block).zeros(len(block), np.uint8)
        return engine.moments(block, one_class, 1, None, True) if len(block) else None

    return design.fold_blocks(moments, d * d)


def _sample(batch: Batch, strides: np.ndarray, remote: bool) -> list[Any]:
    # The picks are spread over the whole batch, so sorted rows do no harm.
    weights, rng, parts = batch.weights, np.random.default_rng(batch.design.rows), []
    codes = batch.labels.codes if weights is None else to_device_of(weights, batch.labels.codes)
    for k, stride in enumerate(strides):
        rows = rows_where(partial(_is_member, k), codes, weights)
        runs = math.ceil(len(rows) / stride)
        picks = ((np.arange(runs) + rng.random(runs)) * stride).astype(int)
        picks = picks[picks < len(rows)]
        pieces = spans(len(picks), PICKED_ROWS if namespace(rows) is np else max(len(picks), 1))
        parts += parallel_map(
            partial(_picked, batch, weights, k, rows), [picks[piece] for piece in pieces]
        )
    return [tuple(map(to_host, part)) for part in parts] if remote else parts


def _is_member(k: int, codes: Array, weights: Array | None) -> Array:
    return codes == k if weights is None else (codes == k) & (weights > 0)


def _picked(
    batch: Batch, weights: Array | None, k: int, members: Array, picks: np.ndarray
) -> tuple[Array, ...]:
    """The features, codes and weights of those among a class's rows."""
    rows = members[to_device_of(members, picks)]
    own = np.ones(len(rows)) if weights is None else to_host(weights[rows])
    block = batch.design.block(to_device_of(batch.design.matrix, rows))
    return block, np.full(len(rows), k, np.uint8), own
