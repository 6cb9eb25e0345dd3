"""The optimism of a model's apparent performance, by Efron and Harrell's bootstrap."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.shared.stacks import Stack
from gpudisc.errors import InputError, Message
from gpudisc.inputs import options
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.labels.classes import positive_index
from gpudisc.metrics.estimates import read_only
from gpudisc.metrics.long_runs import check_run, reporter
from gpudisc.metrics.parameter_types import Progress, Seed
from gpudisc.models.logistic.newton import solve
from gpudisc.models.many_fits import ManyMoments, fit_many_logistic, logistic_start
from gpudisc.models.moments import class_sizes
from gpudisc.results import Columns, TableResult, plain
from gpudisc.validation.batches import batch_cells, run_batches
from gpudisc.validation.folds import replicate_keys
from gpudisc.validation.refits import FAILED, Learner, Refits, Troubles, mean_of_defined, summed_up
from gpudisc.validation.rows import Rows

if TYPE_CHECKING:
    from gpudisc.models.estimators import LDA, QDA, Logistic

MOST_RESAMPLES = 10**7
FEW_REPLICATES = 12  # in a batch, if memory allows: enough to repay gathering the rows
MOST_CELLS = 2**24  # in a batch that is enlarged for that reason
SLOPE_TOLERANCE = 5e-10
STATISTICS = "auc", "brier", "slope"


@dataclass(frozen=True)
class Replicates:
    """The job of refitting a model to bootstrap samples. Its entries are sorted by class."""

    refits: Refits
    rows: np.ndarray  # of each entry
    count: int
    seed: int
    room: int  # cells in a batch
    # The logistic fit to all the rows: its coefficients and inverse Hessian.
    whole_fit: tuple[np.ndarray, ...] = ()

    @cached_property
    def labels(self) -> np.ndarray:
        return self.refits.rows.labels[self.rows]

    @cached_property
    def bounds(self) -> np.ndarray:
        return self.labels.searchsorted(np.arange(len(self.refits.rows.classes) + 1))

    @cached_property
    def counts(self) -> np.ndarray | None:
        counts = self.refits.rows.counts
        return None if counts is None else counts[self.rows]

    @cached_property
    def clusters(self) -> np.ndarray | None:
        clusters = self.refits.rows.clusters
        return None if clusters is None else np.unique(clusters[self.rows], return_inverse=True)[1]

    @cached_property
    def step(self) -> int:
        k, terms = len(self.refits.rows.classes), self.refits.rows.cells.shape[2] + 1
        each = 4 * len(self.rows) * (1 if k == 2 else k) + 3 * k * terms**2
        most = max(self.room // each, min(FEW_REPLICATES, MOST_CELLS // each), 1)
        return most if self.refits.can_batch(1) else 1

    def __len__(self) -> int:
        return -(-self.count // self.step)

    def drawn(self, cells: Array, numbers: range) -> Array:
        """(replicates, entries): the copies of each entry in each replicate."""
        keys, engine = replicate_keys(self.seed, numbers), self.refits.engine
        if self.clusters is not None:
            drawn = engine.draw_counts(to_device_of(cells, keys), int(self.clusters.max()) + 1)
            drawn = drawn.take(to_device_of(cells, self.clusters), axis=1)
            return drawn if self.counts is None else drawn * to_device_of(cells, self.counts)
        if self.counts is None:
            return engine.draw_counts(to_device_of(cells, keys), len(self.rows))
        total, shares = int(self.counts.sum()), self.counts / self.counts.sum()
        drawn = [np.random.default_rng(key).multinomial(total, shares) for key in keys.tolist()]
        return to_device_of(cells, np.array(drawn, float))

    def run(self, cells: Array, batch: int, stop: threading.Event) -> tuple[np.ndarray, Troubles]:
        numbers = range(self.count)[batch * self.step : (batch + 1) * self.step]
        return self.assessed(cells, self.drawn(cells, numbers), stop)[:2]

    def assessed(
        self, cells: Array, drawn: Array, stop: threading.Event
    ) -> tuple[np.ndarray, Troubles, Array]:
        """Each refit's statistics (replicates, 2, 3), in its own sample and in the original one."""
        refits, xp, k = self.refits, namespace(cells), len(self.refits.rows.classes)
        weights, troubles = refits.rows.weights(self.rows, drawn), Troubles()
        if refits.can_batch(1):
            scores, usual, coefficients = self._batched(cells, drawn, weights)
        else:
            scores = xp.zeros((len(drawn), 1 if k == 2 else k, len(self.rows)))
            usual, coefficients = np.zeros(len(drawn), bool), None
        failed = np.zeros(len(drawn), bool)
        for replicate in np.flatnonzero(~usual).tolist():
            if stop.is_set():
                break
            copies = to_host(drawn[replicate])
            training = self.rows[copies > 0], self.labels[copies > 0], copies[copies > 0]
            own = refits.single(0, training, self.rows, troubles)
            failed[replicate] = own is None
            scores[replicate] = 0 if own is None else to_device_of(scores, own)
        original = refits.rows.weights(self.rows, self.counts)
        samples = weights, None if original is None else to_device_of(cells, original)[None]
        values = np.full((len(drawn), 2, len(STATISTICS)), np.nan)
        errors = self._squared_errors(scores)
        for side, own in enumerate(samples):
            values[:, side, 0] = refits.aucs(scores, self.bounds, own)[:, 0]
            values[:, side, 1] = to_host(_mean(errors, own))
            if side == 0 and refits.learner.name == "Logistic" and not refits.learner.l2:
                values[:, side, 2] = 1  # the likelihood is already at its greatest
            elif k == 2:
                values[:, side, 2] = to_host(self._slopes(scores[:, 0], own))
        values[failed] = np.nan
        return values, troubles, coefficients

    def _batched(
        self, cells: Array, drawn: Array, weights: Array
    ) -> tuple[Array, np.ndarray, Array]:
        """The scores (replicates, values, entries), the usual replicates and their coefficients."""
        refits, xp, l2 = self.refits, namespace(cells), self.refits.learner.l2
        stack = refits.stack(cells, self.rows, self.bounds)
        whole = replace(stack, bounds=self.bounds[[0, -1]])
        if refits.learner.name == "Logistic":
            positive, penalty = to_device_of(cells, self.labels), 0.0
            start = self._first_step(whole, positive, weights) if self.whole_fit else None
            if start is None or l2:  # the penalty is on the scale of each replicate's own columns
                moments = self._moments(stack, drawn, weights)
                own, penalty = (
                    a[None, None, :, 0] for a in logistic_start(refits.engine, moments, l2)
                )
                start = own if start is None else xp.where(xp.isnan(own), own, start)
            found = fit_many_logistic(refits.engine, whole, positive, weights[None], start, penalty)
            coefficients, usual = found[:, :, :, None, None], ~xp.isnan(found[..., 0])
        else:
            found, usual = refits.gaussian(self._moments(stack, drawn, weights))
            coefficients, usual = found[None, None, :, 0], usual[None, None, :, 0]

        def tally(codes: np.ndarray, count: int) -> np.ndarray:
            return to_host(_tally(drawn, codes[self.rows], count))

        scores = refits.scores(whole, coefficients, usual)[0]
        return scores, to_host(usual)[0, 0] & refits.has_same_features(tally), found

    def starting_from(self, cells: Array, once: Array, coefficients: Array) -> Replicates:
        """This job, with the logistic `coefficients` of all the rows for each replicate's start."""
        stack = self.refits.stack(cells, self.rows, self.bounds[[0, -1]])
        positive, weights = (
            to_device_of(cells, self.labels),
            self.refits.rows.weights(self.rows, once),
        )
        sums = self.refits.engine.stack_logistic(stack, positive, weights[None], coefficients, True)
        point, hessian = (to_host(a)[0, 0, 0] for a in (coefficients, sums[1]))
        if np.isnan(point).any():
            return self
        return replace(self, whole_fit=(point, solve(hessian, np.eye(len(point)))))

    def _first_step(self, stack: Stack, positive: Array, weights: Array) -> Array:
        """Newton's step from the whole fit, whose Hessian saves each replicate making its own."""
        point, inverse = (to_device_of(weights, a) for a in self.whole_fit)
        start = namespace(point).broadcast_to(point, (1, 1, len(weights), len(point)))
        if self.refits.learner.l2:
            return start
        gradient = self.refits.engine.stack_logistic(stack, positive, weights[None], start, False)[
            0
        ]
        return start - gradient @ inverse

    def _moments(self, stack: Stack, drawn: Array, weights: Array) -> ManyMoments:
        totals, products = self.refits.engine.stack_moments(stack, weights[None], True)
        xp, totals = namespace(drawn), totals[0].swapaxes(0, 1)[:, None]
        sizes = totals[..., 0]
        if self.refits.rows.sampling is not None:
            sizes = class_sizes(sizes, _tally(drawn, self.labels, sizes.shape[2])[:, None])
        centre = stack.centre.repeat(len(drawn), axis=0)[:, None]
        products = products[0].swapaxes(0, 1)[:, None]
        return ManyMoments(centre, sizes, totals, products, xp.ones((1, 1)))

    def _squared_errors(self, scores: Array) -> Array:
        """Each entry's term in the Brier score; with more than two classes, half of Brier's own."""
        xp = namespace(scores)
        if scores.shape[1] > 1:
            truth = to_device_of(scores, self.labels) == xp.arange(scores.shape[1])[:, None]
            return ((scores - truth) ** 2).sum(axis=1) / 2
        errors = scores[:, 0] * to_device_of(scores, 2.0 * self.labels - 1)
        xp.exp(errors, out=errors)
        errors += 1
        errors *= errors
        return xp.divide(1, errors, out=errors)

    def _slopes(self, odds: Array, weights: Array | None) -> Array:
        """The calibration slopes, each a logistic fit of which the log-odds are the only column."""
        xp, (count, n) = namespace(odds), odds.shape
        stack = self.refits.stack(odds[:, :, None], np.arange(n), self.bounds[[0, -1]])
        positive, weights = (
            to_device_of(odds, self.labels),
            None if weights is None else weights[:, None],
        )
        start = xp.stack([stack.centre, xp.ones((count, 1))], axis=2)[:, None]
        fit = partial(fit_many_logistic, self.refits.engine, stack, positive, weights)
        slopes = fit(start, tolerance=SLOPE_TOLERANCE)[:, 0, 0, 1]
        if (lost := xp.isnan(slopes)).any():  # scores that are far too extreme are a poor start
            again = fit(xp.where(lost[:, None, None, None], xp.zeros_like(start), np.nan))
            slopes = xp.where(lost, again[:, 0, 0, 1], slopes)
        return slopes


def _tally(drawn: Array, codes: np.ndarray, count: int) -> Array:
    """(replicates, count): the copies that were drawn of the entries with each code."""
    xp = namespace(drawn)
    cells = to_device_of(drawn, codes) + count * xp.arange(len(drawn))[:, None]
    return xp.bincount(cells.ravel(), drawn.ravel(), count * len(drawn)).reshape(-1, count)


def _mean(values: Array, weights: Array | None) -> Array:
    if weights is None:
        return values.mean(axis=1)
    return (values[:, None] @ weights[:, :, None])[:, 0, 0] / weights.sum(axis=1)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Optimism(TableResult):
    """How far a model's performance on its own rows overstates that on new ones.

    The table has rows for the AUC, the Brier score and, with two classes, the calibration slope.
    Its columns `training` and `test` are the refits' means in their own samples and in the
    original one. Their difference is `optimism`, and `se` is its simulation error.

    Attributes
    ----------
    model : str
        "LDA", "QDA" or "Logistic".
    apparent : float
        The AUC on the rows that the model was fitted to. With more classes, Hand and Till's.
    optimism : float
        How much higher a refit's AUC is in its own sample than in the original one, on average.
    corrected : float
        `apparent` less `optimism`.
    n_resamples : int
        The replicates that were drawn.
    n_failed : int
        Those that could not be fitted, and are left out.
    failures : dict
        Each reason for which they failed, with their number.

    Examples
    --------
    >>> import gpudisc as gd
    >>> noise, y = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 2
    >>> list(gd.optimism(gd.LDA(), noise, y, 50).to_frame()["statistic"])
    ['auc', 'brier', 'slope']
    """

    model: str
    apparent: float
    optimism: float
    corrected: float
    n_resamples: int
    n_failed: int
    failures: dict[str, int]
    _table: dict[str, np.ndarray]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python data, with the table's rows under "statistics".

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> noise, y = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 2
        >>> gd.optimism(gd.Logistic(), noise, y, 50).to_dict()["statistics"]["slope"]["training"]
        1.0
        """
        rows = zip(STATISTICS, zip(*plain(self._table).values(), strict=True), strict=False)
        statistics = {name: dict(zip(self._table, row, strict=True)) for name, row in rows}
        return super().to_dict() | {"statistics": statistics}

    def _columns(self) -> Columns:
        return {"statistic": STATISTICS[: len(self._table["apparent"])], **self._table}

    def _caption(self) -> str:
        failed = summed_up(self.failures, self.n_resamples, f"replicates {FAILED}")
        return "\n".join(
            [f"{self.model}, refitted to {self.n_resamples:,} bootstrap samples", *failed]
        )


@on_data_card
def optimism(
    model: LDA | QDA | Logistic,
    X: ArrayLike,
    y: ArrayLike,
    n_resamples: int = 1000,
    *,
    rng: Seed = 0,
    positive: Hashable = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    executor: Executor | None = None,
    progress: Progress = False,
    backend: str = "auto",
) -> Optimism:
    """A model's performance corrected for overfitting, as by R's `rms::validate`.

    The model is refitted to each bootstrap sample, and scored there and on the original rows
    (Efron, 1983; Harrell, Lee and Mark, 1996). Classes are drawn together, and clusters whole.
    A replicate that cannot be fitted is left out, and the call warns once.

    Parameters
    ----------
    model : LDA, QDA or Logistic
        The model to refit, with any of its options. It is not changed.
    X : array-like or table of shape (n, columns)
        The features: an array, or a pandas, polars or Arrow table.
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    n_resamples : int, default=1000
        The number of replicates, from 2 to 10 million.
    rng : int or numpy.random.Generator, default=0
        The seed. It gives the same draws on every backend and for any number of threads.
    positive : label, optional
        The positive class. The figures are the same for either of two classes.
    sample_weight : array-like of shape (n,), optional
        Sampling weights.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    executor : Dask client or concurrent.futures.Executor, optional
        Workers to spread the replicates over.
    progress : bool or callable, default=False
        True shows a bar if standard error is a terminal. A function is called with the
        replicates done and their total.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Optimism

    Examples
    --------
    >>> import gpudisc as gd
    >>> noise, y = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 2
    >>> result = gd.optimism(gd.Logistic(), noise, y)
    >>> round(result.apparent, 2), round(result.corrected, 2)
    (0.7, 0.6)
    """
    learner, seed = Learner.of(model), options.as_seed(rng)
    count = options.whole(n_resamples, "n_resamples", 2, MOST_RESAMPLES)
    check_run(executor, progress)
    rows = Rows.read(X, y, sample_weight, counts, cluster, learner.treatment)
    if rows.stack is not None:
        raise InputError("X has three axes, and optimism takes one problem. Give X[:, :, problem].")
    if positive is not None:
        positive_index(rows.classes, positive)
    refits = Refits.planned(learner, rows, model.backend if backend == "auto" else backend, count)
    result, troubles = estimate_optimism(refits, count, seed, executor, progress)
    troubles.warn(count, "replicates")
    return result


def estimate_optimism(
    refits: Refits, count: int, seed: int, executor: Any, progress: Any
) -> tuple[Optimism, Troubles]:
    rows = refits.rows
    order = rows.labels.argsort(kind="stable")
    if (
        weights := rows.weights(order, None if rows.counts is None else rows.counts[order])
    ) is not None:
        order = order[weights > 0]
    replicates, done = np.empty((count, 2, len(STATISTICS))), 0
    with refits.engine.resident(rows.cells) as cells, reporter(progress, "bootstrap") as report:
        job = Replicates(refits, order, count, seed, batch_cells(cells))
        once = to_device_of(cells, np.ones(len(order)) if job.counts is None else job.counts)[None]
        with np.errstate(all="ignore"):
            apparent, troubles, coefficients = job.assessed(cells, once, threading.Event())
        if troubles.failures:
            raise InputError(next(iter(troubles.failures)))
        if refits.learner.name == "Logistic" and coefficients is not None:
            job = job.starting_from(cells, once, coefficients)
        troubles = Troubles()
        with closing(run_batches(job, cells, executor)) as outcomes:
            for values, more in outcomes:
                replicates[done : done + len(values)] = values
                troubles.add(more)
                report(done := done + len(values), count)
    if troubles.failures.total() == count:
        reason = Message(troubles.failures.most_common(1)[0][0])
        raise InputError(f"No replicate can be fitted. {reason.template}")
    shown = slice(None if len(rows.classes) == 2 else -1)
    table = _table(apparent[0, 1, shown], replicates[..., shown])
    result = Optimism(
        model=refits.learner.name,
        **{name: float(table[name][0]) for name in ("apparent", "optimism", "corrected")},
        n_resamples=count,
        n_failed=troubles.failures.total(),
        failures=dict(troubles.failures),
        _table=table,
    )
    return result, troubles


def _table(apparent: np.ndarray, replicates: np.ndarray) -> dict[str, np.ndarray]:
    """A replicate counts toward a statistic only if it has it in both samples."""
    replicates = np.where(np.isnan(replicates).any(axis=1, keepdims=True), np.nan, replicates)
    training, test = mean_of_defined(replicates, 0)
    gaps, mean = replicates[:, 0] - replicates[:, 1], training - test
    variance = mean_of_defined((gaps - mean) ** 2, 0) / np.maximum(
        (gaps == gaps).sum(axis=0) - 1, 1
    )
    columns = {"apparent": apparent, "training": training, "test": test, "optimism": mean}
    columns |= {"corrected": apparent - mean, "se": np.sqrt(variance)}
    return {name: read_only(values) for name, values in columns.items()}
