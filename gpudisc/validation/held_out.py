"""Held-out scores and their AUCs, for many labellings of the same rows at once.

A *trial* is one repeat's folds under one labelling: the given one, or a permutation. A batch lists
the entries of its trials one after another, each sorted by fold and then by class. The moments of
those *cells* are taken in one pass, and a training set's are the sum of the other folds'.
"""

import threading
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpudisc.backends.shared.stacks import Stack
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.models.many_fits import ManyMoments, fit_many_logistic, logistic_start
from gpudisc.models.moments import class_sizes
from gpudisc.threads import spans
from gpudisc.validation.folds import Folds, Shuffles, replicate_keys
from gpudisc.validation.refits import Refits, Troubles

FEW_PROBLEMS = 8  # in a batch of many trials: enough to repay listing their entries
LACKS_A_CLASS = "The held-out fold lacks a class, so it has no AUC."
WEIGHT_CELLS = 2**24  # folds × entries, in the weights of logistic fits


@dataclass(frozen=True)
class Entries:
    """The entries of T trials."""

    order: np.ndarray  # (T, N): which entry of `Folds` each is
    rows: np.ndarray  # (T N,)
    counts: np.ndarray | None  # (T N,)
    sizes: np.ndarray  # (T, F, K): the entries in each cell

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def cells(self) -> np.ndarray:
        return np.arange(self.sizes.size).repeat(self.sizes.ravel())

    @cached_property
    def labels(self) -> np.ndarray:
        k = self.sizes.shape[2]
        return np.resize(np.arange(k, dtype=np.min_scalar_type(k)), self.sizes.size).repeat(
            self.sizes.ravel()
        )

    def in_training(self, values: np.ndarray | None) -> np.ndarray:
        """(T, F, K): the sum of the entries' `values` over the other folds."""
        own = self.sizes
        if values is not None:
            own = np.bincount(self.cells, values, own.size).reshape(own.shape)
        return (1 - np.eye(own.shape[1])) @ own


@dataclass(frozen=True)
class Outcome:
    """The results of one batch, and where they belong."""

    problems: slice
    labellings: slice
    repeats: slice
    aucs: np.ndarray  # (problems, labellings, repeats, folds)
    scores: Array | None  # (problems, values, repeats, entries), under the given labels alone
    troubles: Troubles


@dataclass(frozen=True)
class Trials:
    """The job of fitting every fold under the given labels, or under many permutations."""

    refits: Refits
    folds: Folds
    room: int  # cells in a batch
    shuffles: Shuffles | None = None
    labellings: int = 1
    seed: int = 0

    @property
    def shares_scatter(self) -> bool:
        """Whether the trials differ only in their class means."""
        same_rows = self.shuffles is not None and len(self.folds.codes) == 1
        return same_rows and self.refits.learner.name != "QDA" and self.refits.rows.sampling is None

    @cached_property
    def _cuts(self) -> list[list[slice]]:
        """The spans of problems, of labellings and of repeats."""
        (problems, _, d), k = self.refits.rows.cells.shape, len(self.refits.rows.classes)
        (repeats, n), f, name = self.folds.codes.shape, self.folds.count, self.refits.learner.name
        matrices = f * (d + 1) ** 2 * {"LDA": k, "QDA": 3 * k, "Logistic": 2}[name]
        if name == "LDA" and self.shares_scatter:
            matrices = 2 * f * k * (d + 1)
        each = n * (f if name == "Logistic" else 2 if k == 2 else 4 * k) + matrices
        left = max(1, self.room // each) if self.refits.can_batch(f) else 1
        across = min(problems, left, max(FEW_PROBLEMS, left // (repeats * self.labellings)))
        along = min(repeats, left // across)
        steps = across, left // across // along, along
        return list(map(spans, (problems, self.labellings, repeats), steps))

    def __len__(self) -> int:
        return int(np.prod([len(cut) for cut in self._cuts]))

    def run(self, cells: Array, batch: int, stop: threading.Event) -> Outcome:
        places = np.unravel_index(batch, [len(cut) for cut in self._cuts])
        problems, labellings, repeats = (cut[i] for cut, i in zip(self._cuts, places, strict=True))
        refits, entries = self.refits, self._entries(labellings, repeats)
        cells, k, troubles = cells[problems], entries.sizes.shape[2], Troubles()
        xp, weights = namespace(cells), refits.rows.weights(entries.rows, entries.counts)
        weights = None if weights is None else to_device_of(cells, weights)[None]
        if len(cells) > 1 and not on_device(cells) and cells.strides[0] < min(cells.strides[1:]):
            cells = np.ascontiguousarray(cells)  # or each pass would fetch a cache line for a cell
        if refits.can_batch(self.folds.count):
            scores, usual = self._batched(cells, entries, weights)
        else:
            scores = xp.zeros((len(cells), 1 if k == 2 else k, len(entries.rows)))
            usual = np.zeros((len(cells), entries.sizes.size // k), bool)
        ends, failed = entries.bounds[::k], np.zeros_like(usual)
        for problem, part in np.argwhere(~usual & (ends[1:] > ends[:-1])).tolist():
            if stop.is_set():
                break
            own = self._single(problems.start + problem, part, entries, troubles)
            failed[problem, part] = own is None
            scores[problem, :, ends[part] : ends[part + 1]] = (
                0 if own is None else to_device_of(scores, own)
            )
        aucs = refits.aucs(scores, entries.bounds, weights)
        if lacking := int((np.isnan(aucs) & ~failed).sum()):
            troubles.failures[LACKS_A_CLASS] += lacking
        shape = len(cells), labellings.stop - labellings.start, -1, self.folds.count
        aucs = np.where(failed, np.nan, aucs).reshape(shape)
        kept = None if self.shuffles else _in_order(scores, entries, failed)
        return Outcome(problems, labellings, repeats, aucs, kept, troubles)

    def _entries(self, labellings: slice, repeats: slice) -> Entries:
        folds, k = self.folds, len(self.refits.rows.classes)
        width = folds.count * k
        cells = folds.codes[repeats].astype(np.min_scalar_type(width)) * k
        cells += folds.of_entries(self.refits.rows.labels).astype(cells.dtype)
        if self.shuffles:
            donors = self.shuffles.donors(
                replicate_keys(self.seed, range(self.labellings)[labellings])
            )
            cells = cells.take(donors, axis=1).swapaxes(0, 1).reshape(-1, cells.shape[1])
        order, counts = cells.argsort(axis=1, kind="stable"), None
        if folds.counts is not None:
            counts = np.take_along_axis(folds.counts[repeats], order, axis=1).ravel()
        numbered = cells + width * np.arange(len(cells))[:, None]
        sizes = np.bincount(numbered.ravel(), minlength=len(cells) * width).reshape(
            len(cells), -1, k
        )
        rows = order if folds.rows is None else folds.rows[order]
        return Entries(order, rows.ravel(), counts, sizes)

    def _batched(
        self, cells: Array, entries: Entries, weights: Array | None
    ) -> tuple[Array, np.ndarray]:
        """The scores (P, values, T N), and which of the (P, T F) members are usual."""
        refits, (trials, f, k), problems = self.refits, entries.sizes.shape, len(cells)
        stack = refits.stack(cells, entries.rows, entries.bounds)
        moments = self._moments(stack, entries, weights)

        def by_trial(members: Array) -> Array:
            if self.shares_scatter:
                members = members.reshape(problems, f, *members.shape[1:]).swapaxes(1, 2)
                return members.reshape(problems, trials * f, 1, *members.shape[3:])
            return members.reshape(problems, trials * f, 1, *members.shape[2:])

        if refits.learner.name == "Logistic":
            start, penalty = map(
                by_trial, logistic_start(refits.engine, moments, refits.learner.l2)
            )
            coefficients = self._logistic(stack, entries, weights, start, penalty)
            usual = ~namespace(cells).isnan(coefficients[..., 0])
            coefficients = coefficients[:, :, :, None, None]
        else:
            coefficients, usual = map(by_trial, refits.gaussian(moments, self.shuffles is None))
        scores = refits.scores(
            replace(stack, bounds=entries.bounds[::k].copy()), coefficients, usual
        )

        def tally(codes: np.ndarray, count: int) -> np.ndarray:
            parts = entries.cells // k * count + codes[entries.rows]
            own = np.bincount(parts, self._copies(entries), trials * f * count).reshape(
                trials, f, -1
            )
            return (own.sum(axis=1, keepdims=True) - own).reshape(trials * f, -1)

        return scores[:, 0], to_host(usual)[:, :, 0] & refits.has_same_features(tally)

    def _copies(self, entries: Entries) -> np.ndarray | None:
        """The rows of positive weight that each entry stands for."""
        if (sampling := self.refits.rows.sampling) is None:
            return entries.counts
        return (sampling[entries.rows] > 0) * (1.0 if entries.counts is None else entries.counts)

    def _moments(self, stack: Stack, entries: Entries, weights: Array | None) -> ManyMoments:
        engine, (trials, f, k), problems = self.refits.engine, entries.sizes.shape, len(stack.cells)
        trains = 1 - namespace(stack.cells).eye(f)
        weights = None if weights is None else weights[None]
        totals, products = engine.stack_moments(stack, weights, not self.shares_scatter)
        terms = totals.shape[-1]
        totals = (trains @ totals.reshape(problems, trials, f, -1)).reshape(
            problems, trials, f, k, -1
        )
        sizes = totals[..., 0]
        if self.refits.rows.sampling is not None:
            sizes = class_sizes(
                sizes, to_device_of(sizes, entries.in_training(self._copies(entries)))
            )
        if products is None:
            first = replace(stack, bounds=stack.bounds[: f * k + 1])
            products = engine.stack_moments(first, weights, True)[1]
            totals, sizes = totals.swapaxes(1, 2), sizes.swapaxes(1, 2)
        sharing = trials if self.shares_scatter else 1
        return ManyMoments(
            centre=stack.centre.repeat(trials * f // sharing, axis=0)[:, None],
            sizes=sizes.reshape(-1, sharing, k),
            totals=totals.reshape(-1, sharing, k, terms),
            products=products.reshape(-1, f, k, terms, terms),
            trains=trains,
        )

    def _logistic(
        self, stack: Stack, entries: Entries, weights: Array | None, start: Array, penalty: Array
    ) -> Array:
        """Each trial is one part, and a fold's fit is a weighting with zeros for that fold."""
        xp, (trials, f, k) = namespace(start), entries.sizes.shape
        whole = replace(stack, bounds=entries.bounds[:: f * k].copy())
        numbers = np.resize(np.arange(f, dtype=np.min_scalar_type(f)), trials * f)
        fold = to_device_of(start, numbers.repeat(entries.sizes.sum(axis=2).ravel()))
        positive, shape = to_device_of(start, entries.labels), (len(start), trials, f, -1)
        parts = []
        for some in spans(f, max(1, max(WEIGHT_CELLS, self.room) // len(fold))):
            kept = fold != to_device_of(fold, numbers[some])[:, None]
            own = kept.astype(np.float64) if weights is None else kept * weights
            given = (values.reshape(shape)[:, :, some] for values in (start, penalty))
            parts.append(fit_many_logistic(self.refits.engine, whole, positive, own[None], *given))
        return xp.concatenate(parts, axis=2).reshape(start.shape)

    def _single(
        self, problem: int, part: int, entries: Entries, troubles: Troubles
    ) -> Array | None:
        _, f, k = entries.sizes.shape
        ends, trial = entries.bounds[::k], part // f
        others = np.r_[ends[trial * f] : ends[part], ends[part + 1] : ends[(trial + 1) * f]]
        counts = None if entries.counts is None else entries.counts[others]
        training = entries.rows[others], entries.labels[others], counts
        return self.refits.single(
            problem, training, entries.rows[ends[part] : ends[part + 1]], troubles
        )


def _in_order(scores: Array, entries: Entries, failed: np.ndarray) -> Array:
    """The scores in the order of the entries of `Folds`, with NaN from the fits that failed."""
    xp, (trials, n) = namespace(scores), entries.order.shape
    if failed.any():
        lost = to_device_of(scores, failed.repeat(entries.sizes.sum(axis=2).ravel(), axis=1))
        scores = xp.where(lost[:, None], np.nan, scores)
    places = np.empty(trials * n, np.int64)
    places[(entries.order + n * np.arange(trials)[:, None]).ravel()] = np.arange(trials * n)
    return scores.take(to_device_of(scores, places), axis=2).reshape(*scores.shape[:2], trials, n)
