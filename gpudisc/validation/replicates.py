"""A model's refits to bootstrap samples, and their figures there and in the original sample."""

import threading
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpudisc.backends.shared.stacks import Stack
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.models.logistic.newton import solve
from gpudisc.models.many_fits import ManyMoments, fit_many_logistic
from gpudisc.models.moments import class_sizes
from gpudisc.validation.batches import Job
from gpudisc.validation.folds import MOST_COPIES, replicate_keys
from gpudisc.validation.refits import Troubles, class_of_entries, tallied
from gpudisc.validation.rows import weighed

FEW_REPLICATES = 12  # in a batch, if memory allows: enough to repay gathering the rows
MOST_CELLS = 2**24  # in a batch that is enlarged for that reason
SLOPE_TOLERANCE = 5e-10
STATISTICS = "auc", "brier", "slope"


@dataclass(kw_only=True)
class Replicates(Job):
    """The job of refitting to `count` samples. Its entries are the rows of any weight, by class."""

    count: int
    seed: int
    # The logistic fit to all the rows: its coefficients and inverse Hessian.
    whole_fit: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        xp, data, k = namespace(self.cells), self.refits.rows, len(self.refits.rows.classes)
        rows = xp.argsort(data.labels, kind="stable")
        weights = data.weights(slice(None), data.counts)
        self.rows = rows if weights is None else rows[weights[rows] > 0]
        self.bounds = to_host(xp.searchsorted(data.labels[self.rows], xp.arange(k + 1)))
        self.counts, self.sampling, clusters = (
            None if values is None else values[self.rows]
            for values in (data.counts, data.sampling, data.clusters)
        )
        self.clusters = None if clusters is None else xp.unique(clusters, return_inverse=True)[1]
        each = 4 * len(self.rows) * (1 if k == 2 else k) + 3 * k * (self.cells.shape[2] + 1) ** 2
        step = max(self.room // each, min(FEW_REPLICATES, MOST_CELLS // each), 1)
        self.step = step if self.refits.can_batch(1) else 1

    def __len__(self) -> int:
        return -(-self.count // self.step)

    def apparent(self) -> np.ndarray:
        """The statistics of the fit to all the rows. A logistic one becomes the refits' start."""
        xp = namespace(self.cells)
        once = (xp.ones(len(self.rows)) if self.counts is None else self.counts)[None]
        with np.errstate(all="ignore"):
            values, troubles, coefficients = self._assessed(once, threading.Event())
        if troubles.failures:
            raise InputError(next(iter(troubles.failures)))
        if self.refits.learner.name == "Logistic" and coefficients is not None:
            weights = weighed(self.sampling, once)[None]
            given = self._stack(by_class=False), self._labels(), weights, coefficients
            hessian = to_host(self.refits.engine.stack_logistic(*given, True)[1])[0, 0, 0]
            if not np.isnan(point := to_host(coefficients)[0, 0, 0]).any():
                self.whole_fit = point, solve(hessian, np.eye(len(point)))
        return values[0, 1]

    def run(self, batch: int, stop: threading.Event) -> tuple[np.ndarray, Troubles]:
        numbers = range(self.count)[batch * self.step : (batch + 1) * self.step]
        return self._assessed(self.drawn(numbers), stop)[:2]

    def drawn(self, numbers: range) -> Array:
        """(replicates, entries): the copies of each entry in each replicate."""
        keys, xp = replicate_keys(self.seed, numbers), namespace(self.cells)
        draw = partial(self.refits.engine.draw_counts, to_device_of(self.cells, keys))
        if self.clusters is not None:
            drawn = draw(int(self.clusters.max()) + 1).take(self.clusters, axis=1)
            return weighed(self.counts, drawn)
        if self.counts is None:
            return draw(len(self.rows))
        if (total := int(self.counts.sum())) <= MOST_COPIES * len(self.rows):
            last = self.counts.cumsum().astype(np.int64) - 1
            return xp.diff(draw(total).cumsum(axis=1).take(last, axis=1), axis=1, prepend=0)
        generators = map(np.random.default_rng, keys.tolist())
        drawn = [rng.multinomial(total, self._chances) for rng in generators]
        return to_device_of(self.cells, np.array(drawn, float))

    @cached_property
    def _chances(self) -> np.ndarray:
        counts = to_host(self.counts)
        return counts / counts.sum()

    def _labels(self) -> Array:
        return class_of_entries(len(self.bounds) - 1, self.bounds, self.cells)

    def _stack(self, by_class: bool) -> Stack:
        bounds = self.bounds if by_class else self.bounds[[0, -1]]
        return self.refits.stack(self.cells, self.rows, bounds)

    def _assessed(self, drawn: Array, stop: threading.Event) -> tuple[np.ndarray, Troubles, Array]:
        """Each refit's statistics (replicates, 2, 3), in its own sample and in the original one."""
        refits, k, labels = self.refits, len(self.bounds) - 1, self._labels()
        weights, troubles = weighed(self.sampling, drawn), Troubles()
        if refits.can_batch(1):
            scores, usual, coefficients = self._batched(drawn, weights, labels)
        else:
            scores = namespace(drawn).zeros((len(drawn), 1 if k == 2 else k, len(self.rows)))
            usual, coefficients = np.zeros(len(drawn), bool), None
        failed = np.zeros(len(drawn), bool)
        for replicate in np.flatnonzero(~usual).tolist():
            if stop.is_set():
                break
            kept = drawn[replicate] > 0
            training = self.rows[kept], labels[kept], drawn[replicate][kept]
            own = refits.single(0, training, self.rows, troubles)
            failed[replicate] = own is None
            scores[replicate] = 0 if own is None else to_device_of(scores, own)
        original = weighed(self.sampling, self.counts)
        values = np.full((len(drawn), 2, len(STATISTICS)), np.nan)
        errors = _squared_errors(scores, labels)
        for side, own in enumerate([weights, None if original is None else original[None]]):
            values[:, side, 0] = refits.aucs(scores, self.bounds, own)[:, 0]
            values[:, side, 1] = to_host(_mean(errors, own))
            if side == 0 and refits.learner.name == "Logistic" and not refits.learner.l2:
                values[:, side, 2] = 1  # the likelihood is already at its greatest
            elif k == 2:
                values[:, side, 2] = to_host(self._slopes(scores[:, 0], labels, own))
        values[failed] = np.nan
        return values, troubles, coefficients

    def _batched(self, drawn: Array, weights: Array, labels: Array) -> tuple[Array, Any, Array]:
        """The scores (replicates, values, entries), the usual replicates and their coefficients."""
        refits, xp, l2 = self.refits, namespace(drawn), self.refits.learner.l2
        whole = self._stack(by_class=False)
        if refits.learner.name == "Logistic":
            start = self._first_step(whole, labels, weights) if self.whole_fit else None
            penalty = 0.0
            if start is None or l2 or refits.droppable.any():  # each replicate has its own penalty
                both = refits.logistic(self._moments(drawn, weights, labels))
                own, penalty = (values[None, None, :, 0] for values in both)
                start = own if start is None else xp.where(xp.isnan(own), own, start)
            found = fit_many_logistic(refits.engine, whole, labels, weights[None], start, penalty)
            coefficients, usual = found[:, :, :, None, None], ~xp.isnan(found[..., 0])
        else:
            found, usual = refits.gaussian(self._moments(drawn, weights, labels))
            coefficients, usual = found[None, None, :, 0], usual[None, None, :, 0]
        same = self.has_same_features(self.rows, partial(_tally, drawn), drawn.size)
        return refits.scores(whole, coefficients, usual)[0], to_host(usual)[0, 0] & same, found

    def _first_step(self, stack: Stack, labels: Array, weights: Array) -> Array:
        """Newton's step from the whole fit, whose Hessian saves each replicate making its own."""
        point, inverse = (to_device_of(weights, values) for values in self.whole_fit)
        start = namespace(point).broadcast_to(point, (1, 1, len(weights), len(point)))
        if self.refits.learner.l2:
            return start
        gradient, _ = self.refits.engine.stack_logistic(stack, labels, weights[None], start, False)
        return start - gradient @ inverse

    def _moments(self, drawn: Array, weights: Array, labels: Array) -> ManyMoments:
        stack = self._stack(by_class=True)
        sums: Any = self.refits.engine.stack_moments(stack, weights[None], True)
        totals, products = (values[0].swapaxes(0, 1)[:, None] for values in sums)
        sizes = totals[..., 0]
        if self.sampling is not None:
            sizes = class_sizes(sizes, _tally(drawn, labels, sizes.shape[2])[:, None])
        centre = stack.centre.repeat(len(drawn), axis=0)[:, None]
        return ManyMoments(centre, sizes, totals, products, namespace(drawn).ones((1, 1)))

    def _slopes(self, odds: Array, labels: Array, weights: Array | None) -> Array:
        """The calibration slopes, each a logistic fit of which the log-odds are the only column."""
        xp, (count, n) = namespace(odds), odds.shape
        stack = self.refits.stack(odds[:, :, None], xp.arange(n), self.bounds[[0, -1]])
        weights = None if weights is None else weights[:, None]
        fit = partial(fit_many_logistic, self.refits.engine, stack, labels, weights)
        start = xp.stack([stack.centre, xp.ones((count, 1))], axis=2)[:, None]
        slopes = fit(start, tolerance=SLOPE_TOLERANCE)[:, 0, 0, 1]
        if (lost := xp.isnan(slopes)).any():  # scores that are far too extreme are a poor start
            again = fit(xp.where(lost[:, None, None, None], xp.zeros_like(start), np.nan))
            slopes = xp.where(lost, again[:, 0, 0, 1], slopes)
        return slopes


def _squared_errors(scores: Array, labels: Array) -> Array:
    """Each entry's term in the Brier score; with more than two classes, half of Brier's own."""
    xp = namespace(scores)
    if scores.shape[1] > 1:
        return ((scores - (labels == xp.arange(scores.shape[1])[:, None])) ** 2).sum(axis=1) / 2
    errors = scores[:, 0] * (2.0 * labels - 1)
    xp.exp(errors, out=errors)
    errors += 1
    errors *= errors
    return xp.divide(1, errors, out=errors)


def _tally(drawn: Array, codes: Array, count: int) -> Array:
    """(replicates, count): the copies that were drawn of the entries with each code."""
    cells = codes[..., None, :] + count * namespace(drawn).arange(len(drawn))[:, None]
    return tallied(cells, drawn, count * len(drawn)).reshape(-1, count)


def _mean(values: Array, weights: Array | None) -> Array:
    if weights is None:
        return values.mean(axis=1)
    return (values[:, None] @ weights[:, :, None])[:, 0, 0] / weights.sum(axis=1)
