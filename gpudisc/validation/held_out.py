"""Held-out scores and their AUCs, for many labellings of the same rows at once.

A *trial* is one repeat's folds under one labelling: the given one, or a permutation. A batch lists
the entries of its trials one after another, each sorted by fold and then by class. The moments of
those *cells* are taken in one pass, and a training set's are the sum of the other folds'.
"""

import threading
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.shared.stacks import Stack
from gpudisc.errors import InputError, Message
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.metrics.long_runs import reporter
from gpudisc.models.many_fits import ManyMoments, fit_many_logistic
from gpudisc.models.moments import class_sizes
from gpudisc.threads import spans
from gpudisc.validation.batches import Job, run_batches
from gpudisc.validation.folds import Folds, Shuffles, one_by_one, replicate_keys
from gpudisc.validation.refits import Refits, Troubles, class_of_entries, for_entries, tallied
from gpudisc.validation.rows import weighed

FEW_PROBLEMS = 8  # in a batch of many trials: enough to repay listing their entries
LACKS_A_CLASS = "The held-out fold lacks a class, so it has no AUC."
WEIGHT_CELLS = 2**24  # folds × entries, in the weights of logistic fits


@dataclass(frozen=True)
class Entries:
    """The entries of T trials."""

    order: Array  # (T, N): which entry of `Folds` each is
    rows: Array  # (T N,), like the next two
    counts: Array | None
    sampling: Array | None
    sizes: np.ndarray  # (T, F, K), on the host: the entries in each cell

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def labels(self) -> Array:
        return class_of_entries(self.sizes.shape[2], self.bounds, self.rows)

    @cached_property
    def weights(self) -> Array | None:
        """(1, T N)."""
        weights = weighed(self.sampling, self.counts)
        return None if weights is None else weights[None]

    def in_training(self, codes: Array, count: int) -> Array:
        """(T, F, count): each training set's rows of positive weight, by the entries' codes."""
        trials, f, k = self.sizes.shape
        cells = for_entries(np.arange(trials * f) * count, self.bounds[::k], codes) + codes
        copies = weighed(None if self.sampling is None else 1.0 * (self.sampling > 0), self.counts)
        own = tallied(cells, copies, trials * f * count).reshape(trials, f, -1)
        return own.sum(axis=1, keepdims=True) - own


@dataclass(frozen=True)
class Outcome:
    """The results of one batch, and where they belong."""

    problems: slice
    labellings: slice
    repeats: slice
    aucs: np.ndarray  # (problems, labellings, repeats, folds)
    scores: Array | None  # (problems, values, repeats, entries), under the given labels alone
    troubles: Troubles


@dataclass(kw_only=True)
class Trials(Job):
    """The job of fitting every fold under the given labels, or under many permutations."""

    folds: Folds
    shuffles: Shuffles | None = None
    labellings: int = 1
    seed: int = 0

    @property
    def shares_scatter(self) -> bool:
        """Whether the trials differ only in their class means."""
        same_rows = self.shuffles is not None and len(self.folds.codes) == 1
        return same_rows and self.refits.learner.name != "QDA" and self.refits.rows.sampling is None

    @cached_property
    def _cuts(self) -> list[range]:
        """Where the batches start among the problems, the labellings and the repeats."""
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
        return list(map(range, (0, 0, 0), (problems, self.labellings, repeats), steps))

    def __len__(self) -> int:
        return int(np.prod([len(cut) for cut in self._cuts]))

    def run(self, batch: int, stop: threading.Event) -> Outcome:
        places = np.unravel_index(batch, [len(cut) for cut in self._cuts])
        problems, labellings, repeats = (
            slice(cut[i], min(cut[i] + cut.step, cut.stop))
            for cut, i in zip(self._cuts, places, strict=True)
        )
        refits, entries = self.refits, self._entries(labellings, repeats)
        cells, k, troubles = self.cells[problems], entries.sizes.shape[2], Troubles()
        if len(cells) > 1 and not on_device(cells) and cells.strides[0] < min(cells.strides[1:]):
            cells = np.ascontiguousarray(cells)  # or each pass would fetch a cache line for a cell
        if refits.can_batch(self.folds.count):
            scores, usual = self._batched(cells, entries)
        else:
            scores = namespace(cells).zeros((len(cells), 1 if k == 2 else k, len(entries.rows)))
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
        aucs = refits.aucs(scores, entries.bounds, entries.weights)
        if lacking := int((np.isnan(aucs) & ~failed).sum()):
            troubles.failures[LACKS_A_CLASS] += lacking
        shape = len(cells), labellings.stop - labellings.start, -1, self.folds.count
        aucs = np.where(failed, np.nan, aucs).reshape(shape)
        kept = None if self.shuffles else _in_order(scores, entries, failed)
        return Outcome(problems, labellings, repeats, aucs, kept, troubles)

    @cached_property
    def _numbered(self) -> Array:
        """(R, N): the cell of each entry of `Folds`, under the given labels."""
        k = len(self.refits.rows.classes)
        cells = self.folds.codes.astype(np.min_scalar_type(self.folds.count * k)) * k
        return cells + self.folds.of_entries(self.refits.rows.labels).astype(cells.dtype)

    def _entries(self, labellings: slice, repeats: slice) -> Entries:
        xp, folds, k = namespace(self.cells), self.folds, len(self.refits.rows.classes)
        cells, width = self._numbered[repeats], folds.count * k
        if self.shuffles:
            keys = replicate_keys(self.seed, range(self.labellings)[labellings])
            donors = self.shuffles.donors(keys)
            cells = cells.take(donors, axis=1).swapaxes(0, 1).reshape(-1, cells.shape[1])
        order = xp.argsort(cells, axis=1, kind="stable")
        numbered = (cells + width * xp.arange(len(cells))[:, None]).ravel()
        sizes = to_host(tallied(numbered, None, len(cells) * width))
        rows = (order if folds.rows is None else folds.rows[order]).ravel()
        counts, sampling = folds.counts, self.refits.rows.sampling
        return Entries(
            order=order,
            rows=rows,
            counts=None
            if counts is None
            else xp.take_along_axis(counts[repeats], order, 1).ravel(),
            sampling=None if sampling is None else sampling[rows],
            sizes=sizes.reshape(len(cells), -1, k),
        )

    def _batched(self, cells: Array, entries: Entries) -> tuple[Array, np.ndarray]:
        """The scores (P, values, T N), and which of the (P, T F) members are usual."""
        refits, (trials, f, k), problems = self.refits, entries.sizes.shape, len(cells)
        stack = refits.stack(cells, entries.rows, entries.bounds)
        moments = self._moments(stack, entries)

        def by_trial(members: Array) -> Array:
            if self.shares_scatter:
                members = members.reshape(problems, f, *members.shape[1:]).swapaxes(1, 2)
                return members.reshape(problems, trials * f, 1, *members.shape[3:])
            return members.reshape(problems, trials * f, 1, *members.shape[2:])

        if refits.learner.name == "Logistic":
            start, penalty = map(by_trial, refits.logistic(moments))
            coefficients = self._logistic(stack, entries, start, penalty)
            usual = ~namespace(cells).isnan(coefficients[..., 0])
            coefficients = coefficients[:, :, :, None, None]
        else:
            coefficients, usual = map(by_trial, refits.gaussian(moments, self.shuffles is None))
        scores = refits.scores(
            replace(stack, bounds=entries.bounds[::k].copy()), coefficients, usual
        )

        same = self.has_same_features(entries.rows, entries.in_training, len(entries.rows))
        return scores[:, 0], to_host(usual)[:, :, 0] & same

    def _moments(self, stack: Stack, entries: Entries) -> ManyMoments:
        engine, (trials, f, k), problems = self.refits.engine, entries.sizes.shape, len(stack.cells)
        trains = 1 - namespace(stack.cells).eye(f)
        weights = None if entries.weights is None else entries.weights[None]
        totals, products = engine.stack_moments(stack, weights, not self.shares_scatter)
        terms = totals.shape[-1]
        totals = trains @ totals.reshape(problems, trials, f, -1)
        totals = totals.reshape(problems, trials, f, k, terms)
        sizes = totals[..., 0]
        if entries.sampling is not None:
            sizes = class_sizes(sizes, entries.in_training(entries.labels, k))
        if products is None:
            first = replace(stack, bounds=stack.bounds[: f * k + 1])
            products = engine.stack_moments(first, weights, True)[1]
            assert products is not None
            totals, sizes = totals.swapaxes(1, 2), sizes.swapaxes(1, 2)
        sharing = trials if self.shares_scatter else 1
        return ManyMoments(
            centre=stack.centre.repeat(trials * f // sharing, axis=0)[:, None],
            sizes=sizes.reshape(-1, sharing, k),
            totals=totals.reshape(-1, sharing, k, terms),
            products=products.reshape(-1, f, k, terms, terms),
            trains=trains,
        )

    def _logistic(self, stack: Stack, entries: Entries, start: Array, penalty: Array) -> Array:
        """Each trial is one part, and a fold's fit is a weighting with zeros for that fold."""
        xp, (trials, f, k) = namespace(start), entries.sizes.shape
        whole = replace(stack, bounds=entries.bounds[:: f * k].copy())
        numbers = np.resize(np.arange(f, dtype=np.min_scalar_type(f)), trials * f)
        fold, weights = for_entries(numbers, entries.bounds[::k], start), entries.weights
        positive, shape = entries.labels, (len(start), trials, f, -1)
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
        first, last, held = ends[trial * f], ends[(trial + 1) * f], slice(*ends[part : part + 2])

        def others(values: Array) -> Array:
            parts = values[first : held.start], values[held.stop : last]
            return namespace(values).concatenate(parts)

        counts = None if entries.counts is None else others(entries.counts)
        training = others(entries.rows), others(entries.labels), counts
        return self.refits.single(problem, training, entries.rows[held], troubles)


def fit_folds(
    refits: Refits, folds: Folds, permutations: int, seed: int, executor: Any, progress: Any
) -> tuple[np.ndarray, Array, np.ndarray, Troubles]:
    """The AUCs (P, R, F), the scores (P, values, R, N) and the null AUCs (P, permutations)."""
    rows, (repeats, n), k = refits.rows, folds.codes.shape, len(refits.rows.classes)
    xp, problems, troubles = namespace(rows.cells), len(rows.cells), Troubles()
    aucs = np.empty((problems, repeats, folds.count))
    scores = xp.empty((problems, 1 if k == 2 else k, repeats, n))
    null, defined = np.zeros((problems, permutations)), np.zeros((problems, permutations), np.int32)
    done, total = 0, aucs.size * (1 + permutations)
    with reporter(progress, "fits") as report:
        jobs = [Trials(refits=refits, folds=folds)]
        if permutations:
            counted = (
                xp.ones(len(rows.labels), bool) if rows.sampling is None else rows.sampling > 0
            )
            copies = one_by_one(folds, counted, seed)
            clusters = None if rows.clusters is None else copies.of_entries(rows.clusters)
            shuffles = Shuffles.of(copies.of_entries(rows.labels), copies, clusters)
            jobs.append(
                replace(
                    jobs[0], folds=copies, shuffles=shuffles, labellings=permutations, seed=seed
                )
            )
        for job in jobs:
            with closing(run_batches(job, executor)) as outcomes:
                for outcome in outcomes:
                    if outcome.scores is None:
                        place = outcome.problems, outcome.labellings
                        null[place] += np.nansum(outcome.aucs, axis=(2, 3))
                        defined[place] += (~np.isnan(outcome.aucs)).sum(axis=(2, 3))
                    else:
                        aucs[outcome.problems, outcome.repeats] = outcome.aucs[:, 0]
                        scores[outcome.problems, :, outcome.repeats] = outcome.scores
                    troubles.add(outcome.troubles)
                    report(done := done + outcome.aucs.size, total)
            if np.isnan(aucs).all():
                reason = Message(troubles.failures.most_common(1)[0][0])
                raise InputError(f"No fold has an AUC. {reason.template}")
    null[defined == 0] = np.nan
    return aucs, scores, np.divide(null, defined, out=null), troubles


def _in_order(scores: Array, entries: Entries, failed: np.ndarray) -> Array:
    """The scores in the order of the entries of `Folds`, with NaN from the fits that failed."""
    xp, (trials, n) = namespace(scores), entries.order.shape
    if failed.any():
        lost = for_entries(failed, entries.bounds[:: entries.sizes.shape[2]], scores)
        scores = xp.where(lost[:, None], np.nan, scores)
    places = xp.empty(trials * n, np.int64)
    places[(entries.order + n * xp.arange(trials)[:, None]).ravel()] = xp.arange(trials * n)
    return scores.take(places, axis=2).reshape(*scores.shape[:2], trials, n)
