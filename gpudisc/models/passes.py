"""The passes over the rows that a logistic fit makes. Each is a picklable function of a batch."""

import math
from dataclasses import dataclass

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.scorers import Linear
from gpudisc.backends.sums import LogisticSums, Moments, logistic_terms
from gpudisc.inputs.arrays import Array, beside, namespace, to_host
from gpudisc.inputs.batches import Batch
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.schema import Schema

PERFECT = 18.0  # the log-odds of its own class past which a row is predicted perfectly
MOVING = 0.1  # under separation a Newton step adds about 1 to the nearest such row's log-odds


@dataclass(frozen=True)
class Passes:
    schema: Schema
    classes: np.ndarray
    backend: str

    def _read(self, batch: Batch) -> tuple[Design, Array]:
        """The model's features, and codes that are 1 for its second class."""
        # The first pass saw every level and class but those in rows of weight zero.
        design = batch.design.under(self.schema, unseen_as_baseline=True)
        seen, known, codes = (
            batch.labels.classes.tolist(),
            self.classes.tolist(),
            batch.labels.codes,
        )
        if seen != known:
            second = seen.index(known[1]) if known[1] in seen else len(seen)
            codes = (codes == second).view(np.uint8)
        return design, codes

    def sums(
        self, batch: Batch, model: Linear, sandwich: float | None, kept: np.ndarray | None
    ) -> LogisticSums:
        """A Newton pass, or a sandwich's with the weights in units of `sandwich`.

        Those weights are squared, which on their own scale might overflow or underflow. Given
        the `kept` features, the sums leave out all others.
        """
        design, codes = self._read(batch)
        weights, d = batch.weights, self.schema.width
        squared = sandwich is not None
        if squared and weights is not None:
            weights = weights / sandwich
            if batch.counts is not None:  # each of a row's copies adds its own square
                weights /= beside(batch.counts, weights).clip(1) ** 0.5
        engine = choose(self.backend, "logistic", design.rows * d, design.typical, d / 2)
        if kept is not None:
            model = Linear(model.centre[kept], model.weights.take(kept, axis=1), model.offsets)

        def sums(block: Array, rows: slice) -> LogisticSums:
            block = block if kept is None else block.take(beside(kept, block), axis=1)
            own = None if weights is None else weights[rows]
            return engine.logistic(block, codes[rows], own, model, squared)

        return (design.fold if kept is None else design.fold_blocks)(sums, d * d)

    def gradient(self, batch: Batch, model: Linear) -> np.ndarray:
        """The loss and then its gradient, for rows on the host.

        It centres the sums and not the rows, which is quicker, and exact enough for a start.
        """
        design, codes = self._read(batch)
        codes, weights, slopes = to_host(codes), to_host(batch.weights), model.weights[0]
        offset = model.offsets[0] - slopes @ model.centre

        @np.errstate(all="ignore")
        def sums(block: Array, rows: slice) -> np.ndarray:
            x, w = block.astype(float, copy=False), None if weights is None else weights[rows]
            loss, residual, _ = logistic_terms(x @ slopes + offset, codes[rows], w)
            drift = residual.sum()
            return np.concatenate([[loss, drift], residual @ x - drift * model.centre])

        return design.fold_blocks(sums, len(slopes))

    def undecided(self, batch: Batch, model: Linear, step: Linear) -> Moments | None:
        """The moments of the rows that `model` neither predicts perfectly nor is about to.

        `step` is Newton's next step. Each row of positive weight counts once.
        """
        design, codes = self._read(batch)
        weights, d = batch.weights, self.schema.width
        slopes, offsets = np.r_[model.weights, step.weights].T, np.r_[model.offsets, step.offsets]
        engine = choose(self.backend, "moments", design.rows * d, design.typical, d / 2)

        @np.errstate(all="ignore")
        def moments(block: Array, rows: slice) -> Moments | None:
            odds = (block - beside(model.centre, block)) @ beside(slopes, block)
            odds = (odds + beside(offsets, block)) * (2.0 * beside(codes[rows], block) - 1)[:, None]
            kept = (odds[:, 0] < PERFECT) & (odds[:, 1] < MOVING)
            if weights is not None:
                kept &= beside(weights[rows], block) > 0
            if not len(block := block[kept]):
                return None
            return engine.moments(block, np.zeros(len(block), np.uint8), 1, None, True)

        return design.fold_blocks(moments, d * d)

    def sample(self, batch: Batch, strides: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """One row in about every `strides[k]` of class k, weighted to stand for the rest.

        The picks are spread over the whole batch, so sorted rows do no harm.
        """
        design, codes = self._read(batch)
        weights, rng = batch.weights, np.random.default_rng(design.rows)
        parts: list[tuple[np.ndarray, ...]] = []
        for k, stride in enumerate(strides):
            members = codes == k
            if weights is not None:
                members = beside(members, weights) & (weights > 0)
            rows = namespace(members).flatnonzero(members)
            runs = math.ceil(len(rows) / stride)
            picks = ((np.arange(runs) + rng.random(runs)) * stride).astype(int)
            if len(rows := rows[beside(picks[picks < len(rows)], rows)]):
                own = np.ones(len(rows)) if weights is None else to_host(weights[rows])
                block = to_host(design.block(to_host(rows)))
                parts.append((block, np.full(len(rows), k, np.uint8), own))
        return parts
